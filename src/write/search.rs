//! Finds how much of an app can be written: all of its workloads at once if that proves, and else as many as do, one
//! by one, down to one of a workload's two resources.

use std::borrow::Cow;

use crate::layouts::{Draft, Failure, Method, declined};
use crate::model::{Code, Decision, Field, Finding, Resource};

type Best<P> = Option<(Draft, P)>;

/// `attempt` drafts and proves. The search gives up on the app at once if the renderer gives no answer, since each
/// further try could take as long.
pub fn search<P>(
    wanted: &[&Decision],
    methods: &[Method],
    attempt: impl Fn(&[(&Decision, Method)]) -> Result<(Draft, P), Failure>,
) -> Result<(Best<P>, Vec<Finding>), Failure> {
    let attempt = |wanted: &[(Cow<Decision>, Method)]| match attempt(&Vec::from_iter(
        wanted.iter().map(|(decision, method)| (&**decision, *method)),
    )) {
        Err(failure) if failure.code == Code::RenderFailed => Err(failure),
        outcome => Ok(outcome),
    };
    let is_left_to_next_layout = |draft: &Draft, decision: &Decision, method: Method| {
        methods.iter().any(|later| later.layout > method.layout)
            && draft.changes.iter().all(|change| change.workload != decision.workload)
    };
    if let ([_, _, ..], Some(&first)) = (wanted, methods.first())
        && let Ok(proven) = attempt(&Vec::from_iter(wanted.iter().map(|&each| (Cow::Borrowed(each), first))))?
        && !wanted.iter().any(|decision| is_left_to_next_layout(&proven.0, decision, first))
    {
        return Ok((Some(proven), Vec::new()));
    }
    let (mut accepted, mut best, mut findings) = (Vec::new(), None, Vec::new());
    'workloads: for &decision in wanted {
        let mut first_failure = None;
        for (part, rest) in parts(decision) {
            for &method in methods {
                accepted.push((part.clone(), method));
                match attempt(&accepted)? {
                    Ok((draft, _)) if is_left_to_next_layout(&draft, decision, method) => {}
                    Ok(proven) => {
                        best = Some(proven);
                        let refusal = |(rest, failure)| declined(&only(decision, rest), &failure).resource(rest);
                        findings.extend(rest.zip(first_failure).map(refusal));
                        continue 'workloads;
                    }
                    Err(failure) => drop(first_failure.get_or_insert(failure)),
                }
                accepted.pop();
            }
        }
        findings.extend(first_failure.map(|failure| declined(decision, &failure)));
    }
    Ok((best, findings))
}

/// The whole decision, and then each resource alone, with the resource that it leaves out. A resource is not split
/// further, since one container's cut may be what makes room for another's rise.
fn parts(decision: &Decision) -> impl Iterator<Item = (Cow<'_, Decision>, Option<Resource>)> {
    let halves = [(Resource::Memory, Resource::Cpu), (Resource::Cpu, Resource::Memory)]
        .into_iter()
        .filter(|_| Resource::ALL.iter().all(|&resource| only(decision, resource).changes_anything()))
        .map(|(kept, rest)| (Cow::Owned(only(decision, kept)), Some(rest)));
    std::iter::once((Cow::Borrowed(decision), None)).chain(halves)
}

fn only(decision: &Decision, resource: Resource) -> Decision {
    let mut part = decision.clone();
    for container in &mut part.containers {
        for field in Field::ALL.into_iter().filter(|field| field.resource != resource) {
            container.new[field] = container.current[field];
        }
    }
    part
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{ContainerDecision, WorkloadId};

    #[test]
    fn a_workload_that_one_layout_declines_goes_to_the_next() {
        let mut container = ContainerDecision::default();
        container.new.requests.cpu = "1".parse().ok();
        let decisions = ["near", "far", "nowhere"].map(|name| {
            let workload = WorkloadId { name: name.to_owned(), ..WorkloadId::default() };
            Decision { workload, containers: vec![container.clone()], ..Decision::default() }
        });
        let attempt = |wanted: &[(&Decision, Method)]| {
            let written = wanted.iter().filter(|(it, method)| it.workload.name == ["near", "far"][method.layout]);
            let draft = Draft { changes: written.flat_map(|(it, _)| it.changes()).collect(), ..Draft::default() };
            Ok((draft, Vec::from_iter(wanted.iter().map(|(_, method)| method.layout))))
        };
        let methods = [0, 1].map(|layout| Method { layout, ..Method::default() });
        let (draft, layouts) = search(&decisions.each_ref(), &methods, attempt).unwrap().0.unwrap();
        assert_eq!((draft.changes.len(), layouts), (2, vec![0, 1, 1]));
    }
}
