//! Which of the workloads with a recommendation a run can write to, and which clusters a change is deployed to.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::evidence::Recommenders;
use crate::model::{Change, Cluster, Code, Coverage, Decision, Finding, Reach, WorkloadId};
use crate::sizing::Subject;

/// Rules that leave a container alone whatever it needs.
const LEFT_OUT: [Code; 3] = [Code::Ignored, Code::Unsupported, Code::Placeholder];
/// Of the findings on live workloads that match no app.
const UNMATCHED: [Code; 6] =
    [Code::NotInGit, Code::Ambiguous, Code::Unwritable, Code::Unsupported, Code::RemoteHost, Code::RenderFailed];

/// `decisions` and `findings` are those in scope. Whether an edit can be made shows only once it is tried.
pub fn count(
    coverage: &mut Coverage,
    subjects: &[Subject],
    decisions: &[Decision],
    findings: &[Finding],
    clusters: &[Cluster],
) {
    let recommenders = Vec::from_iter(clusters.iter().map(Recommenders::new));
    let mut recommends: HashMap<&WorkloadId, bool> = HashMap::new();
    for each in recommenders.iter().flat_map(Recommenders::all) {
        *recommends.entry(each.target()).or_default() |= !each.recommendations().is_empty();
    }
    let subjects: HashMap<_, _> = subjects.iter().map(|it| ((&it.environment, &it.app, &it.workload.id), it)).collect();
    let withheld = findings.iter().filter(|it| matches!(it.code, Code::Shared | Code::Unwritable));
    let withheld: HashMap<_, _> =
        withheld.filter_map(|it| Some(((it.app.as_ref()?, it.workload.as_ref()?), it.code))).collect();
    let mut causes = Vec::new();
    for decision in decisions {
        let Some(subject) = subjects.get(&(&decision.environment, &decision.app, &decision.workload)) else { continue };
        let mut ids = [&subject.workload].into_iter().chain(&subject.rollouts).map(|it| &it.id);
        // What is left alone has no evidence in its decision.
        if decision.has_evidence() || ids.any(|id| recommends.get(id) == Some(&true)) {
            causes
                .push(withheld.get(&(&decision.app, &decision.workload)).copied().or_else(|| cause(subject, decision)));
        }
    }
    let unmatched =
        findings.iter().filter(|it| it.app.is_none() && it.container.is_none() && UNMATCHED.contains(&it.code));
    // One that nothing targets by this name lends its template to a Rollout.
    let unmatched = unmatched.filter(|it| it.workload.as_ref().is_some_and(|id| recommends.get(id) != Some(&false)));
    causes.extend(unmatched.map(|it| Some(it.code)));
    for cause in causes {
        match cause {
            Some(code) => *coverage.unreached.entry(code).or_default() += 1,
            None => coverage.reached += 1,
        }
    }
}

/// Why none of its values may be written.
fn cause(subject: &Subject, decision: &Decision) -> Option<Code> {
    let causes = decision.values().map(|(it, resource)| {
        let is_uncertain = subject.withheld.contains(&(it.name.clone(), resource));
        it.reasoning[resource]
            .fall_barred_by
            .filter(|code| LEFT_OUT.contains(code))
            .or(is_uncertain.then_some(Code::SecretValues))
    });
    causes.collect::<Option<Vec<Code>>>()?.first().copied()
}

pub fn reach(changes: &[Change], subjects: &[Subject], clusters: &[Cluster]) -> Reach {
    let changed: HashSet<_> = changes.iter().map(|it| (&it.environment, &it.app, &it.workload)).collect();
    let environments: HashSet<_> = changes.iter().map(|it| &it.environment).collect();
    let (mut own, mut all) = (BTreeSet::new(), BTreeSet::new());
    for subject in subjects.iter().filter(|it| environments.contains(&it.environment)) {
        let names =
            subject.clusters.iter().filter_map(|&index| clusters.get(index)?.name.as_ref()).chain(&subject.unread);
        if changed.contains(&(&subject.environment, &subject.app, &subject.workload.id)) {
            own.extend(names.clone());
        }
        all.extend(names);
    }
    Reach { is_partial: own.len() < all.len(), clusters: own.into_iter().cloned().collect() }
}
