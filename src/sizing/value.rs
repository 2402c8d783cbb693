//! Step 4: from an estimate to a request, by headroom, rounding, the minimum and maximum, and `maxDecrease`.

use super::draft::ResourceDraft;
use super::facts::{ClusterView, WorkloadFacts};
use crate::evidence::Cap;
use crate::model::units::{at_least, at_most, lower};
use crate::model::{Code, Note, Quantity};

pub struct Rounded {
    target: Quantity,
    /// The upper bound, where the policy starts from that.
    upper_bound: Option<Quantity>,
    /// With headroom, rounded up.
    padded: Quantity,
    /// The last cap that moved it, or that it sits on.
    cap: Option<Cap>,
    pub request: Quantity,
    /// The lowest maximum that is in force.
    pub ceiling: Option<Quantity>,
}

impl Rounded {
    pub fn of(draft: &ResourceDraft, target: Quantity, upper_bound: Option<Quantity>, caps: &[Cap]) -> Self {
        let padded = padded(draft, upper_bound.unwrap_or(target));
        Self { target, upper_bound, ..Self::capped(draft, padded, caps) }
    }

    /// For a value that already has its headroom.
    pub fn capped(draft: &ResourceDraft, amount: Quantity, caps: &[Cap]) -> Self {
        let resource = draft.resource;
        let padded = at_least(amount, resource);
        let mut value = Self { target: amount, upper_bound: None, padded, cap: None, request: padded, ceiling: None };
        let own = |amount: Option<Quantity>, is_max, name| {
            let (amount, setting) = (amount?, draft.key(name));
            Some(Cap { amount, is_max, is_in_target: false, owner: format!("`{setting}`"), setting })
        };
        let own = [own(draft.policy.min, false, "min"), own(draft.policy.max, true, "max")].into_iter().flatten();
        // A bound of zero is none, as VPA reads it.
        for cap in caps.iter().cloned().chain(own).filter(|cap| cap.amount > Quantity::ZERO) {
            let whole = if cap.is_max { at_most(cap.amount, resource) } else { at_least(cap.amount, resource) };
            value.ceiling = lower(value.ceiling, cap.is_max.then_some(whole));
            let applies = if cap.is_max { value.request >= whole } else { value.request <= whole };
            if applies {
                (value.request, value.cap) = (whole, Some(cap));
            }
        }
        value.ceiling = value.ceiling.map(|ceiling| ceiling.max(value.request));
        value
    }

    pub fn is_capped(&self) -> bool {
        self.request != self.padded
    }

    /// The request if there were no maximum. `target` is the source's before its own caps.
    pub fn uncapped(&self, draft: &ResourceDraft, target: Option<Quantity>) -> Quantity {
        self.request.max(self.padded).max(target.map_or(Quantity::ZERO, |target| padded(draft, target)))
    }

    /// Whether a minimum, and not the estimate, decides it.
    pub fn is_minimum(&self) -> bool {
        self.request > self.padded
    }

    /// Puts the value into the draft, with a line for each thing that moved it.
    pub fn trace(&self, draft: &mut ResourceDraft) {
        if let Some(upper_bound) = self.upper_bound {
            draft.request = Some(upper_bound);
            draft.trace("bound", "The policy starts from the upper bound.".to_owned(), Some("policy.bound".to_owned()));
        }
        let estimate = self.upper_bound.unwrap_or(self.target);
        let headroom = draft.policy.headroom;
        if headroom.of(estimate) > Quantity::ZERO {
            draft.request = Some(estimate + headroom.of(estimate));
            draft.trace("headroom", format!("Plus {headroom}."), Some(draft.key("headroom")));
        }
        if draft.request != Some(self.padded) {
            draft.request = Some(self.padded);
            let reason = format!("Up to a multiple of {}.", draft.show(draft.policy.round_to));
            draft.trace("round", reason, Some(draft.key("roundTo")));
        }
        draft.request = Some(self.request);
    }

    /// `uncapped` is the source's target before its own caps, which are already in the target that it reports.
    pub fn report_cap(&self, draft: &mut ResourceDraft, uncapped: Option<Quantity>) {
        let Some(Cap { is_max, is_in_target, owner, setting, .. }) = &self.cap else { return };
        let wanted = match uncapped.filter(|_| *is_in_target) {
            Some(uncapped) if *is_max => self.padded.max(uncapped),
            Some(uncapped) if self.padded == self.request => padded(draft, uncapped),
            _ => self.padded,
        };
        if wanted == self.request {
            return;
        }
        let verb = if wanted < self.request { "raises it to" } else { "caps it at" };
        let (resource, from, to) = (draft.resource, draft.show(wanted), draft.show(self.request));
        let message = format!("The need for {resource} is {from}, and {owner} {verb} {to}.");
        draft.set(Some(self.request), Note::new(Code::Capped, message).setting(setting));
    }
}

/// An estimate plus headroom, rounded up.
pub fn padded(draft: &ResourceDraft, estimate: Quantity) -> Quantity {
    rounded(draft, estimate + draft.policy.headroom.of(estimate))
}

pub fn rounded(draft: &ResourceDraft, amount: Quantity) -> Quantity {
    at_least(amount.round_up_to(draft.policy.round_to), draft.resource)
}

/// Each step down is only as safe as the last one proved, so it waits until that one runs.
pub fn limit_decrease<'a>(facts: &WorkloadFacts<'a>, draft: &mut ResourceDraft) {
    let (Some(most), Some(current), true) = (draft.policy.max_decrease, draft.current, draft.direction().is_lt())
    else {
        return;
    };
    let running = |view: &ClusterView<'a>| {
        // Some operators make pods with no template.
        let pods = facts.pods_in(view).filter(|_| facts.subject.workload.operated.is_some()).map(|it| &it.containers);
        let mut containers = facts.templates(view).map(|it| &it.pod.containers).chain(pods).flatten();
        let request = containers.find(|it| it.name == draft.name())?.sizes.effective_request(draft.resource);
        request.or(facts.rules.defaults[draft.resource].request)
    };
    let key = draft.key("maxDecrease");
    // A cluster that runs more than git is the live-drift guard's to report.
    if let Some(view) = facts.views.iter().find(|view| running(view) < draft.current) {
        let message = format!(
            "{}: with `{key}`, each step down waits until the workload{} is seen to run the value in git. \
             Let it deploy; a snapshot must include the workload.",
            draft.stays(draft.request),
            view.cluster.place()
        );
        return draft.hold(Note::new(Code::Capped, message).setting(key));
    }
    let floor = Some(rounded(draft, current - most.of(current)).min(current));
    if draft.request < floor {
        let opening = draft.ends_at(floor, draft.request);
        let message = format!("{opening}: one step down is at most {most}. The next follows once this one runs.");
        draft.set(floor, Note::new(Code::Capped, message).setting(key));
    }
}
