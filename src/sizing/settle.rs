//! One change can free another, as a rise that catches up with the cluster frees the cuts beside it. The next run
//! would then open a second pull request, so the pod goes through the steps again until it is at rest.

use super::facts::WorkloadFacts;
use super::fit::quota::Overruns;
use super::steps;
use super::subject::Subject;
use crate::model::{Code, Decision, ExplainStep, Finding, Reasoning, Resource, Sizes};

/// Only amounts that no machine has can keep a pod moving for longer.
const MOST_ROUNDS: usize = 8;

pub fn decide(facts: &WorkloadFacts, parent: Option<&Decision>, overruns: &Overruns) -> Decision {
    resume(facts, parent, overruns, steps::decide(facts, parent, overruns))
}

/// Adds to a decision what the next runs would.
pub fn resume(
    facts: &WorkloadFacts,
    parent: Option<&Decision>,
    overruns: &Overruns,
    mut decision: Decision,
) -> Decision {
    for _ in 1..MOST_ROUNDS {
        let Some(resized) = resized(facts.subject, &decision) else { break };
        let next = steps::decide(&facts.about(&resized), parent, overruns);
        if !next.changes_anything() {
            break;
        }
        continue_with(&mut decision, next);
    }
    decision
}

/// The subject as git will have it, unless that is as it is.
fn resized(subject: &Subject, decision: &Decision) -> Option<Subject> {
    let mut subject = decision.changes_anything().then(|| subject.clone())?;
    subject.past.remember(&subject.workload.pod);
    for (container, decided) in subject.workload.pod.containers.iter_mut().zip(&decision.containers) {
        container.sizes = decided.new;
        // Once it is merged, the cooldown holds it. Here git has no such commit yet.
        let is_undone =
            |resource: &Resource| decided.reasoning[*resource].regressed && decided.reasoning[*resource].urgent;
        subject.withheld.extend(Resource::ALL.into_iter().filter(is_undone).map(|it| (container.name.clone(), it)));
    }
    Some(subject)
}

fn continue_with(decision: &mut Decision, next: Decision) {
    for (container, later) in decision.containers.iter_mut().zip(next.containers) {
        for resource in Resource::ALL {
            let pair = |sizes: Sizes| (sizes.requests[resource], sizes.limits[resource]);
            let is_its_own =
                |it: &Finding| it.container.as_ref() == Some(&container.name) && it.resource == Some(resource);
            let (reasoning, sequel) = (&mut container.reasoning[resource], later.reasoning[resource].clone());
            // To the later round, a cut of the earlier one looks like a raise on the cluster.
            let sequel = Reasoning { fall_barred_by: reasoning.fall_barred_by.and(sequel.fall_barred_by), ..sequel };
            let moves_now = pair(later.current) != pair(later.new);
            let is_freed = moves_now || reasoning.held_by == Some(Code::LiveDrift);
            if is_freed && pair(container.current) == pair(container.new) {
                // It has not moved yet, so the later round has the whole story.
                decision.findings.retain(|it| !is_its_own(it));
                *reasoning = sequel;
            } else if moves_now {
                decision.findings.retain(|it| !is_its_own(it) || Some(it.code) != reasoning.held_by);
                let reason = "With the pod's other changes made, the steps allow more.".to_owned();
                let value = later.current.effective_request(resource).or(later.default_requests[resource]);
                let again = ExplainStep { rule: "again", value, reason, setting: None };
                let steps = [std::mem::take(&mut reasoning.steps), vec![again], sequel.steps].concat();
                let (held_by, pinned) = (reasoning.held_by.and(sequel.held_by), reasoning.pinned && sequel.pinned);
                let (urgent, too_near) = (reasoning.urgent || sequel.urgent, reasoning.too_near.or(sequel.too_near));
                *reasoning = Reasoning { steps, held_by, pinned, urgent, too_near, ..sequel };
            } else {
                continue;
            }
            decision.findings.extend(next.findings.iter().filter(|it| is_its_own(it)).cloned());
        }
        container.new = later.new;
    }
    decision.findings.extend(next.findings.into_iter().filter(|it| it.code == Code::QosChange));
}

/// What is said of both of a container's resources in the same words is said once.
pub fn without_repeats(decision: Decision) -> Decision {
    let mut merged: Vec<Finding> = Vec::new();
    for finding in decision.findings {
        let repeats = |said: &&mut Finding| {
            (said.code, &said.container, &said.message) == (finding.code, &finding.container, &finding.message)
        };
        match merged.iter_mut().find(repeats) {
            Some(said) => said.resource = said.resource.filter(|_| said.resource == finding.resource),
            None => merged.push(finding),
        }
    }
    Decision { findings: merged, ..decision }
}
