//! Whether an open pull request may stay as it is, and what it holds if not.

use std::collections::BTreeMap;

use super::group::Group;
use super::marker::Marker;
use super::refusal::Withheld;
use super::state::RunState;
use super::value::{Allocation, Resize, ResizeKey};
use crate::config::ResourcePolicy;
use crate::model::{Code, Decision, Evidence, Reasoning, WorkloadKey};

#[derive(Default)]
pub struct Revised {
    /// What it holds if it is rebuilt.
    pub values: BTreeMap<ResizeKey, Resize>,
    /// Why it must be rebuilt.
    pub moved: Option<&'static str>,
    /// Why a value was dropped.
    pub dropped: Option<String>,
    /// Why a cut was dropped or made smaller.
    pub objection: Option<String>,
    /// A workload of which this run has no decision, though it may still be in git. `values` has none of it.
    pub unseen: Option<WorkloadKey>,
}

enum Judgement {
    /// Sizing wants about the same, or has nothing to say against it.
    Still(Resize),
    Moved(Resize),
    Dropped(String),
    Unseen,
}

/// With `only_raise`, no value ends up lower than the pull request or git has it, but for a cut that the ledgers
/// of all clusters allow.
pub fn revise(
    state: &RunState<'_>,
    withheld: &Withheld,
    branch: &str,
    group: &Group<'_>,
    marker: &Marker,
    only_raise: bool,
) -> Revised {
    let mut added = group.wanted();
    let mut revision = Revised::default();
    let may_cut = !only_raise || state.relies_on_ledgers(marker);
    for (key, old) in &marker.values {
        added.remove(key);
        let judgement = judge(state, withheld, branch, group, key, old);
        revision.objection = revision.objection.or_else(|| objection(group, key, old, &judgement));
        let kept = match judgement {
            Judgement::Still(new) | Judgement::Moved(new)
                if only_raise && !(may_cut && old.is_cut()) && new.from == old.from && new.to.is_below(old.to) =>
            {
                *old
            }
            Judgement::Dropped(_) if only_raise && !old.is_cut() && is_unchanged_in_git(group, key, old) => *old,
            Judgement::Still(new) => new,
            Judgement::Moved(new) => {
                revision.moved.get_or_insert("its values have moved");
                new
            }
            Judgement::Dropped(reason) => {
                revision.moved = Some("a value was withdrawn");
                revision.dropped.get_or_insert(reason);
                continue;
            }
            Judgement::Unseen => {
                revision.unseen.get_or_insert_with(|| key.target.clone());
                continue;
            }
        };
        revision.values.insert(key.clone(), kept);
    }
    added.retain(|_, value| may_cut || !value.is_cut());
    let urgent = revision.values.values().chain(added.values()).any(|value| value.urgent);
    if urgent {
        added.retain(|_, value| value.urgent || !value.is_cut());
        revision.values.retain(|_, value| value.urgent || !value.is_cut());
    }
    if !added.is_empty() {
        revision.moved.get_or_insert("it has new values");
    }
    revision.values.extend(added);
    revision
}

fn objection(group: &Group<'_>, key: &ResizeKey, old: &Resize, judgement: &Judgement) -> Option<String> {
    match judgement {
        _ if !old.is_cut() || old.unwritten || !group.members.contains_key(&key.target) => None,
        Judgement::Dropped(reason) => Some(reason.clone()),
        Judgement::Moved(new) if old.overshoots(new) => {
            Some(format!("{} needs more {} than it would get", key.target.workload, key.resource))
        }
        _ => None,
    }
}

fn is_unchanged_in_git(group: &Group<'_>, key: &ResizeKey, old: &Resize) -> bool {
    let container = group.members.get(&key.target).and_then(|(decision, _)| decision.container(&key.container));
    container.is_some_and(|container| Allocation::of(&container.current, key.resource) == old.from)
}

fn judge(
    state: &RunState<'_>,
    withheld: &Withheld,
    branch: &str,
    group: &Group<'_>,
    key: &ResizeKey,
    old: &Resize,
) -> Judgement {
    let workload = &key.target.workload;
    let Some((decision, policy)) = group.members.get(&key.target) else {
        return if state.gone.contains(&key.target) {
            Judgement::Dropped(format!("`{}` in `{}` no longer has {workload}", key.target.app, key.target.environment))
        } else if state.branch_of(&key.target) != branch && is_decided(state, &key.target) {
            Judgement::Dropped(match state.joins.has(branch) {
                true => {
                    format!("{workload} shares a chart key with a workload of another pull request, and goes there")
                }
                false => "`groupBy` has changed".to_owned(),
            })
        } else {
            Judgement::Unseen
        };
    };
    let Some(container) = decision.container(&key.container) else {
        return Judgement::Dropped(format!("container `{}` of {workload} has left git", key.container));
    };
    let (policy, reasoning) = (&policy.resources[key.resource], &container.reasoning[key.resource]);
    let bar = reasoning.fall_barred_by.filter(|_| old.is_cut());
    match Resize::of(container, key.resource) {
        // The pod that showed the harm may be gone, or the watch over, before anyone has looked.
        new if old.undoes
            && is_unchanged_in_git(group, key, old)
            && new.is_none_or(|new| !new.undoes && !old.to.is_below(new.to)) =>
        {
            Judgement::Still(*old)
        }
        Some(new) if new.from != old.from || !old.is_like(&new, policy) => Judgement::Moved(new),
        Some(new)
            if (new.urgent && !old.urgent)
                || (new.undoes && !old.undoes)
                || crosses_bound(decision, key, old, &new) =>
        {
            Judgement::Moved(new)
        }
        Some(new) => Judgement::Still(new),
        None if !is_unchanged_in_git(group, key, old) => {
            Judgement::Dropped(format!("the {} of {workload} has changed in git", key.resource))
        }
        // Sizing was told to leave it out, so the decision has no evidence against the old value.
        None if withheld.values.get(key).is_some_and(|(wanted, _)| old.overshoots(wanted)) => {
            Judgement::Dropped(format!("the {} of {workload} has moved to a value that stays out", key.resource))
        }
        None if bar.is_none() && stands(reasoning, old, policy) => Judgement::Still(*old),
        None => Judgement::Dropped(match bar.or(reasoning.held_by) {
            None | Some(Code::SmallChange) => format!("the {} of {workload} no longer needs to change", key.resource),
            Some(code) => format!("the {} of {workload} is now held (`{code}`)", key.resource),
        }),
    }
}

fn is_decided(state: &RunState<'_>, target: &WorkloadKey) -> bool {
    state
        .decisions
        .iter()
        .any(|(decision, _)| decision.workload == target.workload && WorkloadKey::of(decision) == *target)
}

/// A floor or a cap is exact: a value past it is wrong, however near it is.
fn crosses_bound(decision: &Decision, key: &ResizeKey, old: &Resize, new: &Resize) -> bool {
    let bounded = decision.findings.iter().any(|finding| {
        matches!(finding.code, Code::Capped | Code::Heap | Code::AtLimit)
            && finding.container.as_ref().is_none_or(|container| *container == key.container)
            && finding.resource.is_none_or(|resource| resource == key.resource)
    });
    bounded && old.overshoots(new)
}

/// Whether a value may stay although sizing would not propose it today.
fn stands(reasoning: &Reasoning, old: &Resize, policy: &ResourcePolicy) -> bool {
    let is_near = |request| old.to.is_near(Allocation { request: Some(request), ..old.to }, policy);
    if let Some(pending) = reasoning.soaking {
        return old.is_cut() && is_near(pending.to);
    }
    match (reasoning.held_by, &reasoning.evidence) {
        (Some(Code::NoRecommendation | Code::NoVpa), _) | (None, None) => true,
        // Evidence that is too thin to act on counts only against a cut that it contradicts.
        (Some(Code::Young | Code::Stale | Code::Unreadable | Code::UnreadCluster), evidence) => {
            let agrees = |it: &Evidence| it.target <= old.to.reserved() || is_near(it.target);
            !old.is_cut() || evidence.as_ref().is_none_or(agrees)
        }
        // Or a change that hovers around `minChange` would be closed one day and opened the next.
        (Some(Code::SmallChange), _) => reasoning.too_near.is_some_and(is_near),
        _ => false,
    }
}
