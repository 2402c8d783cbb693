//! `after`: a workload's cuts wait while its namesake in an earlier environment has one that is not proven. Pure.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::config::{Config, Policy};
use crate::model::{Cluster, ContainerDecision, Decision, MergedCut, Resource, WorkloadId};
use crate::sizing::{self, Mode, Subject};

/// A workload of an earlier environment that has a cut, decided as if it waited for nothing itself.
pub struct Precedent {
    pub decision: Decision,
    policy: Arc<Policy>,
}

/// A cut in an open pull request, or the undoing of one.
pub struct OpenChange {
    pub environment: String,
    pub workload: WorkloadId,
    pub undoes: bool,
}

/// The environment, the kind and the name.
type Namesake<'a> = (&'a str, &'a str, &'a str);

const REGRESSED: &str = "has regressed";

fn namesake<'a>(environment: &'a str, id: &'a WorkloadId) -> Namesake<'a> {
    (environment, &id.kind, &id.name)
}

/// The subjects that the `chosen` ones come after.
pub fn counterparts(subjects: &[Subject], config: &Config, chosen: impl Fn(usize) -> bool) -> Vec<usize> {
    let followers = subjects.iter().enumerate().filter_map(|(index, subject)| {
        let earlier = config.after(&subject.environment).filter(|_| chosen(index))?;
        Some(namesake(earlier, &subject.workload.id))
    });
    let wanted: BTreeSet<Namesake> = followers.collect();
    let is_wanted = |subject: &Subject| wanted.contains(&namesake(&subject.environment, &subject.workload.id));
    (0..subjects.len()).filter(|&index| is_wanted(&subjects[index])).collect()
}

/// One decision for each subject, where no pull request is open or refused.
pub fn decide_in_order(subjects: &mut [Subject], config: &Config, clusters: &[Cluster], mode: Mode) -> Vec<Decision> {
    subjects.iter_mut().for_each(|subject| subject.waits_for = None);
    let decisions = sizing::decide(subjects, clusters, mode);
    let precedents = precedents(subjects, &decisions, config);
    match apply(subjects, config, &precedents, &[], |_, _, _, _| false) {
        true => sizing::decide(subjects, clusters, mode),
        false => decisions,
    }
}

/// `decisions` has one for each subject.
pub fn precedents(subjects: &[Subject], decisions: &[Decision], config: &Config) -> Vec<Precedent> {
    let has_cut = |(container, resource): (&ContainerDecision, Resource)| {
        container.is_cut(resource) || container.reasoning[resource].merged_cut.is_some()
    };
    let earlier = counterparts(subjects, config, |_| true).into_iter();
    let with_cuts = earlier.filter(|&index| decisions[index].values().any(has_cut));
    with_cuts.map(|at| Precedent { decision: decisions[at].clone(), policy: subjects[at].policy.clone() }).collect()
}

/// Tells each subject what it waits for. Whether that changed anything.
pub fn apply(
    subjects: &mut [Subject],
    config: &Config,
    precedents: &[Precedent],
    open: &[OpenChange],
    is_refused: impl Fn(&Decision, &ContainerDecision, Resource, &Policy) -> bool,
) -> bool {
    // A later entry replaces an earlier one, so the most telling comes last.
    let mut states: BTreeMap<Namesake, String> = BTreeMap::new();
    for Precedent { decision, policy } in precedents {
        if decision.values().any(|(it, resource)| it.is_cut(resource) && !is_refused(decision, it, resource, policy)) {
            states.insert(namesake(&decision.environment, &decision.workload), "is due".to_owned());
        }
    }
    for OpenChange { environment, workload, undoes } in open {
        let state = if *undoes { REGRESSED } else { "is in an open pull request" };
        states.insert(namesake(environment, workload), state.to_owned());
    }
    for Precedent { decision, .. } in precedents {
        let merged = decision.values().filter_map(|(container, resource)| container.reasoning[resource].merged_cut);
        let state = match merged.min_by_key(|cut| (*cut != MergedCut::Regressed, *cut != MergedCut::Undeployed)) {
            Some(MergedCut::Regressed) => REGRESSED.to_owned(),
            Some(MergedCut::Undeployed) => "has not been deployed".to_owned(),
            Some(MergedCut::NewUntil(time)) => format!("is too new until {}", time.strftime("%Y-%m-%d %H:%M UTC")),
            None => continue,
        };
        states.insert(namesake(&decision.environment, &decision.workload), state);
    }
    let mut has_changed = false;
    for subject in subjects {
        let Some(earlier) = config.after(&subject.environment) else { continue };
        let state = states.get(&namesake(earlier, &subject.workload.id));
        let cause =
            state.map(|state| format!("it comes after `{earlier}`, where this workload has a cut that {state}"));
        has_changed |= subject.waits_for != cause;
        subject.waits_for = cause;
    }
    has_changed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Quantity, Workload};

    fn id(environment: &str, name: &str) -> WorkloadId {
        WorkloadId { namespace: environment.into(), kind: "Deployment".into(), name: name.into() }
    }

    /// What `web` and `api` in prod wait for, given staging's `web`.
    fn waits(edit: impl Fn(&mut ContainerDecision), open: &[OpenChange], is_refused: bool) -> Option<String> {
        let config: Config = serde_yaml::from_str("environments: {prod: {after: staging}, staging: {}}").unwrap();
        let mut subjects = [("staging", "web"), ("prod", "web"), ("prod", "api")].map(|(environment, name)| Subject {
            environment: environment.into(),
            workload: Workload { id: id(environment, name), ..Workload::default() },
            ..Subject::default()
        });
        let mut container = ContainerDecision::default();
        container.current.requests.cpu = Some(Quantity::millis(500));
        container.new = container.current;
        edit(&mut container);
        let (environment, workload) = ("staging".into(), id("staging", "web"));
        let staging = Decision { environment, workload, containers: vec![container], ..Decision::default() };
        let precedents = precedents(&subjects, &[staging, Decision::default(), Decision::default()], &config);
        apply(&mut subjects, &config, &precedents, open, |_, _, _, _| is_refused);
        let [first, web, api] = subjects.map(|subject| subject.waits_for);
        assert_eq!((first, api), (None, None));
        web.map(|cause| cause.rsplit(" that ").next().unwrap().to_owned())
    }

    #[test]
    fn only_a_cut_that_is_not_refused_or_proven_holds_its_namesake() {
        let to = |millis| move |it: &mut ContainerDecision| it.new.requests.cpu = Some(Quantity::millis(millis));
        let merged = |cut| move |it: &mut ContainerDecision| it.reasoning.memory.merged_cut = Some(cut);
        let open = |undoes| [OpenChange { environment: "staging".into(), workload: id("other", "web"), undoes }];
        assert_eq!(waits(to(500), &[], false), None);
        assert_eq!(waits(to(900), &[], false), None);
        assert_eq!(waits(to(100), &[], true), None);
        assert_eq!(waits(to(100), &[], false).unwrap(), "is due");
        assert_eq!(waits(to(500), &open(false), false).unwrap(), "is in an open pull request");
        assert_eq!(waits(to(500), &open(true), false).unwrap(), "has regressed");
        assert_eq!(waits(merged(MergedCut::Undeployed), &[], true).unwrap(), "has not been deployed");
        assert_eq!(waits(merged(MergedCut::Regressed), &open(false), false).unwrap(), "has regressed");
    }
}
