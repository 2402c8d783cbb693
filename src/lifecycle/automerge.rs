//! Whether a pull request may merge with no person's approval.

use crate::config::{Automerge, Config};
use crate::model::{Change, Code, Engine, Plan, Side};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Off,
    Allowed,
    /// The config asks for it, but this pull request needs a person.
    Barred(&'static str),
}

/// `plan` is the proven content of one pull request.
pub fn verdict(config: &Config, environment: &str, plan: &Plan) -> Verdict {
    let mode = config.automerge(environment);
    let flagged = |code| {
        plan.findings.iter().filter(|finding| finding.code == code).any(|finding| {
            plan.changes.iter().any(|change| finding.workload.as_ref().is_none_or(|id| *id == change.workload))
        })
    };
    if mode == Automerge::Off {
        Verdict::Off
    } else if flagged(Code::Leak) {
        Verdict::Barred("its memory looks like a leak")
    } else if flagged(Code::UndoesRaise) {
        Verdict::Barred("it undoes a person's raise")
    } else if mode == Automerge::Rises
        && (!plan.pruned.is_empty() || !plan.changes.iter().all(|one| is_rise(plan, one)))
    {
        Verdict::Barred("it holds more than rises")
    } else if plan.proofs.is_empty() || plan.proofs.iter().any(|proof| proof.renderer == Engine::BuiltIn) {
        Verdict::Barred("only the built-in reader proved it; put `kustomize` on PATH")
    } else {
        Verdict::Allowed
    }
}

fn is_rise(plan: &Plan, change: &Change) -> bool {
    match (change.field.side, change.from, change.to) {
        (_, Some(from), Some(to)) => to > from,
        (Side::Limits, _, to) => to.is_none(),
        (Side::Requests, _, None) => false,
        // A missing request counted as the limit or a default, if there was one.
        (Side::Requests, None, to) => {
            let decisions =
                plan.decisions.iter().filter(|one| one.app == change.app && one.workload == change.workload);
            let mut containers = decisions.filter_map(|decision| decision.container(&change.container));
            let resource = change.field.resource;
            containers.next().is_some_and(|it| it.current.limits[resource].or(it.default_requests[resource]) <= to)
        }
    }
}
