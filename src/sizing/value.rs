//! Step 4: from an estimate to a request, by headroom, rounding, the minimum and maximum, and `maxDecrease`.

use super::case::{Case, Site};
use super::slot::Slot;
use crate::evidence::Cap;
use crate::model::units::{at_least, at_most, lower};
use crate::model::{Code, Note, Quantity};

pub struct Value {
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

impl Value {
    pub fn of(slot: &Slot, target: Quantity, upper_bound: Option<Quantity>, caps: &[Cap]) -> Self {
        let padded = padded(slot, upper_bound.unwrap_or(target));
        Self { target, upper_bound, ..Self::capped(slot, padded, caps) }
    }

    /// For a value that already has its headroom.
    pub fn capped(slot: &Slot, amount: Quantity, caps: &[Cap]) -> Self {
        let resource = slot.resource;
        let padded = at_least(amount, resource);
        let mut value = Self { target: amount, upper_bound: None, padded, cap: None, request: padded, ceiling: None };
        let own = |amount: Option<Quantity>, is_max, name| {
            let (amount, setting) = (amount?, slot.key(name));
            Some(Cap { amount, is_max, is_in_target: false, owner: format!("`{setting}`"), setting })
        };
        let own = [own(slot.policy.min, false, "min"), own(slot.policy.max, true, "max")].into_iter().flatten();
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

    /// Whether a minimum, and not the estimate, decides it.
    pub fn is_minimum(&self) -> bool {
        self.request > self.padded
    }

    /// Puts the value into the slot, with a line for each thing that moved it.
    pub fn trace(&self, slot: &mut Slot) {
        if let Some(upper_bound) = self.upper_bound {
            slot.request = Some(upper_bound);
            slot.trace(
                "bound",
                "The policy starts from VPA's upper bound.".to_owned(),
                Some("policy.bound".to_owned()),
            );
        }
        let estimate = self.upper_bound.unwrap_or(self.target);
        let headroom = slot.policy.headroom;
        if headroom.of(estimate) > Quantity::ZERO {
            slot.request = Some(estimate + headroom.of(estimate));
            slot.trace("headroom", format!("Plus {headroom}."), Some(slot.key("headroom")));
        }
        if slot.request != Some(self.padded) {
            slot.request = Some(self.padded);
            let reason = format!("Up to a multiple of {}.", slot.show(slot.policy.round_to));
            slot.trace("round", reason, Some(slot.key("roundTo")));
        }
        slot.request = Some(self.request);
    }

    /// `uncapped` is the source's target before its own caps, which are already in the target that it reports.
    pub fn report_cap(&self, slot: &mut Slot, uncapped: Option<Quantity>) {
        let Some(Cap { is_max, is_in_target, owner, setting, .. }) = &self.cap else { return };
        let wanted = match uncapped.filter(|_| *is_in_target) {
            Some(uncapped) if *is_max => self.padded.max(uncapped),
            Some(uncapped) if self.padded == self.request => padded(slot, uncapped),
            _ => self.padded,
        };
        if wanted == self.request {
            return;
        }
        let verb = if wanted < self.request { "raises it to" } else { "caps it at" };
        let (resource, from, to) = (slot.resource, slot.show(wanted), slot.show(self.request));
        let message = format!("The need for {resource} is {from}, and {owner} {verb} {to}.");
        slot.set(Some(self.request), Note::new(Code::Capped, message).setting(setting));
    }
}

/// An estimate plus headroom, rounded up.
pub fn padded(slot: &Slot, estimate: Quantity) -> Quantity {
    rounded(slot, estimate + slot.policy.headroom.of(estimate))
}

pub fn rounded(slot: &Slot, amount: Quantity) -> Quantity {
    at_least(amount.round_up_to(slot.policy.round_to), slot.resource)
}

/// Each step down is only as safe as the last one proved, so it waits until that one runs.
pub fn limit_decrease(case: &Case, slot: &mut Slot) {
    let (Some(most), Some(current), true) = (slot.policy.max_decrease, slot.current, slot.direction().is_lt()) else {
        return;
    };
    let running = |site: &Site| {
        let template = &site.live.workload(&case.subject.workload.id)?.pod;
        let request = template.container(slot.name())?.sizes.effective_request(slot.resource);
        request.or(case.rules.defaults[slot.resource].request)
    };
    let key = slot.key("maxDecrease");
    // A cluster that runs more than git is the live-drift guard's to report.
    if let Some(site) = case.sites.iter().find(|site| running(site) < slot.current) {
        let message = format!(
            "{}: with `{key}`, each step down waits until the workload{} is seen to run the value in git. \
             Let it deploy; a snapshot must include the workload.",
            slot.stays(slot.request),
            site.cluster.place()
        );
        return slot.hold(Note::new(Code::Capped, message).setting(key));
    }
    let floor = Some(rounded(slot, current - most.of(current)).min(current));
    if slot.request < floor {
        let opening = slot.ends_at(floor, slot.request);
        let message = format!("{opening}: one step down is at most {most}. The next follows once this one runs.");
        slot.set(floor, Note::new(Code::Capped, message).setting(key));
    }
}
