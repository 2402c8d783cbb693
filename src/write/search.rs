//! Finds how much of an app can be written: all of its workloads at once if that proves, and else as many as do, one
//! by one, down to one of a workload's two resources.

use std::borrow::Cow;

use crate::layouts::{Draft, Failure, Method, declined};
use crate::model::{Change, Code, Decision, Field, Finding, Resource};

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
    if let ([_, _, ..], Some(&first)) = (wanted, methods.first())
        && let Ok(proven) = attempt(&Vec::from_iter(wanted.iter().map(|&each| (Cow::Borrowed(each), first))))?
        && !leaves_any_to_next_layout(wanted, methods, &proven.0.changes)
    {
        return Ok((Some(proven), Vec::new()));
    }
    let (mut accepted, mut best, mut findings) = (Vec::new(), None, Vec::new());
    'workloads: for &decision in wanted {
        let (mut first_failure, mut first_decline) = (None, None);
        for (part, rest) in parts(decision) {
            for (position, &method) in methods.iter().enumerate() {
                accepted.push((part.clone(), method));
                match attempt(&accepted)? {
                    Ok(proven) if leaves_any_to_next_layout(&[decision], &methods[position..], &proven.0.changes) => {
                        if first_failure.is_none() {
                            first_decline.get_or_insert((part.clone(), method, proven));
                        }
                    }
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
        // The layout that is nearest to the pods says best why it cannot be written.
        match first_decline {
            Some((part, method, proven)) => {
                accepted.push((part, method));
                best = Some(proven);
            }
            None => findings.extend(first_failure.map(|failure| declined(decision, &failure))),
        }
    }
    Ok((best, findings))
}

/// Whether the first of the `methods`, which made these `changes`, declined a workload that another layout may take.
pub fn leaves_any_to_next_layout(wanted: &[&Decision], methods: &[Method], changes: &[Change]) -> bool {
    methods.first().map(|it| it.layout) < methods.last().map(|it| it.layout)
        && wanted.iter().any(|decision| changes.iter().all(|change| change.workload != decision.workload))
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
