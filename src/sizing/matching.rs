//! Step 1: which of a workload's containers may be sized at all.

use std::collections::BTreeMap;

use super::draft::ResourceDraft;
use super::facts::WorkloadFacts;
use crate::model::units::show;
use crate::model::{
    Code, Finding, IGNORE_ANNOTATION, Note, Recommendation, Resource, Role, Severity, Workload, WorkloadId,
};
use crate::shapes::PodSchedule;

/// Whether the draft goes on to the other steps.
pub fn admits(facts: &WorkloadFacts, draft: &mut ResourceDraft, inherits: bool) -> bool {
    if draft.is_among(&facts.subject.withheld) {
        draft.reasoning.pinned = true;
        draft.trace("withheld", "This value is left out of this proposal.".to_owned(), None);
        return false;
    }
    let excluded = opted_out(facts, draft.name()).or_else(|| placeholder(facts));
    let Some(note) = excluded.or_else(|| unsupported(facts, draft.name())) else { return true };
    if facts.has_recommender() || inherits {
        draft.leave_alone(note);
    } else {
        draft.reasoning.pinned = true;
        draft.reasoning.fall_barred_by = Some(note.code);
        draft.trace(note.code.name(), note.message, note.setting);
    }
    false
}

fn opted_out(facts: &WorkloadFacts, container: &str) -> Option<Note> {
    let exists = |name: &str| facts.has_container(name);
    let opts_out = |owner: &&Workload| owner.opt_out.covers(container, exists);
    let (owner, place) = match facts.owners().find(opts_out) {
        Some(declared) => (declared, ""),
        None => (facts.live_owners().find(opts_out)?, "the live "),
    };
    let WorkloadId { kind, name, .. } = &owner.id;
    if owner.opt_out.is_mistyped(exists) {
        let message = format!(
            "The annotation `{IGNORE_ANNOTATION}` on {place}{kind} `{name}` is neither \"true\", \"false\" nor names of \
             the pod's containers, so the whole workload is left alone. Correct it."
        );
        return Some(Note::new(Code::Ignored, message).severity(Severity::Warning).setting(IGNORE_ANNOTATION));
    }
    let message = format!("The annotation `{IGNORE_ANNOTATION}` on {place}{kind} `{name}` opts this container out.");
    Some(Note::new(Code::Ignored, message).setting(IGNORE_ANNOTATION))
}

fn placeholder(facts: &WorkloadFacts) -> Option<Note> {
    let apps = || facts.subject.workload.pod.containers.iter().filter(|container| container.role == Role::App);
    let message = "The pod runs the `pause` image. It only holds room, so its size is its purpose.";
    (apps().next().is_some() && apps().all(|app| app.is_pause)).then(|| Note::new(Code::Placeholder, message))
}

fn unsupported(facts: &WorkloadFacts, container: &str) -> Option<Note> {
    let workload = &facts.subject.workload;
    let advice =
        || facts.recommenders().find_map(|it| it.recommendation(container)).map(recommended).unwrap_or_default();
    let reason = if workload.id.runs() == PodSchedule::Once {
        "A Job's pod template cannot be changed once the Job exists"
    } else if let Some(path) = workload.operated.as_ref().and_then(|it| it.unlisted.get(container)) {
        let message = format!(
            "Its sizes go in `{path}`, but that list has no such item. Add one with just `name: {container}` to have \
             it sized.{}",
            advice()
        );
        return Some(Note::new(Code::Unsupported, message));
    } else if workload.pod.has_pod_resources {
        "The pod has pod-level `resources`, which take precedence over its containers' and which VPA does not support"
    } else {
        return None;
    };
    let message = format!("{reason}, so size it by hand.{}", advice());
    Some(Note::new(Code::Unsupported, message))
}

/// A finding for each container that a recommender sees and git does not have.
pub fn not_in_git(facts: &WorkloadFacts) -> Vec<Finding> {
    let workload = &facts.subject.workload;
    let advised = facts.recommenders().flat_map(|it| it.recommendations());
    let lacking = advised.filter(|advice| workload.pod.container(&advice.container).is_none());
    let by_name: BTreeMap<&str, &Recommendation> = lacking.map(|advice| (advice.container.as_str(), advice)).collect();
    let finding = |(name, advice)| {
        let cause = match workload.operated {
            Some(_) => format!(
                "No field of this {} is known to size container `{name}`: the operator or an injector adds it, or it is \
                 one more of the object's own. Size it there by hand.",
                workload.id.kind
            ),
            None => format!(
                "Git has no container `{name}` in this workload: it is injected, or was renamed or removed. \
                 An injected one is sized in its injector's settings."
            ),
        };
        let message = format!("{cause}{}", recommended(advice));
        Finding::new(Code::NotInGit, message).container(name)
    };
    by_name.into_iter().filter(|(name, _)| opted_out(facts, name).is_none()).map(finding).collect()
}

/// For a Canary's target that has a recommender, while its primary has none.
pub fn misdirected(facts: &WorkloadFacts) -> Option<Finding> {
    let recommender =
        facts.views.iter().find_map(|view| view.misdirected.first().filter(|_| view.recommenders.is_empty()))?;
    let message = format!(
        "{} sees pods only during one of Flagger's rollouts, so it is not used. Point it at `{}`.",
        recommender.label(),
        facts.subject.workload.primary().name
    );
    Some(Finding::new(Code::NoRecommendation, message))
}

/// A sentence to append, or nothing.
fn recommended(advice: &Recommendation) -> String {
    let each = |resource| Some(format!("{resource} {}", show(advice.target[resource]?, resource)));
    let parts: Vec<String> = Resource::ALL.into_iter().filter_map(each).collect();
    if parts.is_empty() { String::new() } else { format!(" The recommendation is {}.", parts.join(" and ")) }
}
