//! Shares scarce room among a pod's containers, in proportion to the change that each wants.

use crate::model::units::{CORE, unit};
use crate::model::{Note, Quantity};
use crate::sizing::noise;
use crate::sizing::slot::Slot;

/// A share is a fraction of this.
const WHOLE: i128 = 1 << 40;

/// One container's way from what it has to what it wants.
struct Claim {
    at: usize,
    granted: Option<Quantity>,
    /// What a missing request counts as.
    default: Quantity,
    wanted: Quantity,
    /// What it has been granted is near enough that the next run would ask for no more.
    is_content: bool,
}

/// Those of `members` whose admitted request rises, and those whose request falls.
pub fn movers(slots: &[Slot], members: impl Iterator<Item = usize>) -> (Vec<usize>, Vec<usize>) {
    let rises = |slot: &Slot| slot.request > slot.current.or(slot.rules.defaults[slot.resource].request);
    members.filter(|&at| slots[at].moves()).partition(|&at| rises(&slots[at]))
}

/// Takes back as much of the `movers`' changes as it needs to for the pod to fit.
pub fn among(slots: &mut [Slot], movers: &[usize], fits: impl Fn(&[Slot]) -> bool, note: impl Fn(String) -> Note) {
    if movers.is_empty() || fits(slots) {
        return;
    }
    let claim = |&at: &usize| {
        let slot = &slots[at];
        let default = slot.rules.defaults[slot.resource].request.unwrap_or_default();
        Some(Claim { at, granted: slot.current, default, wanted: slot.request?, is_content: false })
    };
    let mut claims: Vec<Claim> = movers.iter().filter_map(claim).collect();
    let first_shares = shares(slots, &claims, &fits);
    // A share that is noise is dropped. The next run would offer that room to the others, so do that now.
    let mut offered = first_shares.clone();
    while grant(slots, &mut claims, &offered) {
        offered = shares(slots, &claims, &fits);
    }
    for (claim, first_share) in claims.iter().zip(first_shares) {
        let slot = &mut slots[claim.at];
        let share = if claim.granted == slot.current { first_share } else { claim.granted };
        slot.request = share;
        if share != Some(claim.wanted) {
            slot.set(share, note(slot.ends_at(share, claim.wanted)));
            noise::apply(slot);
        }
    }
}

fn grant(slots: &[Slot], claims: &mut [Claim], shares: &[Option<Quantity>]) -> bool {
    let mut any = false;
    for (claim, &share) in claims.iter_mut().zip(shares) {
        let slot = &slots[claim.at];
        if share != claim.granted && (slot.limit.needs_request || noise::is_significant(slot, claim.granted, share)) {
            (claim.granted, any) = (share, true);
            let is_in_bounds = share > Some(claim.wanted) && share <= slot.basis.and_then(|basis| basis.upper_bound);
            claim.is_content = is_in_bounds || !noise::is_significant(slot, share, Some(claim.wanted));
        }
    }
    any
}

/// Each claim's request at the largest common fraction that fits, found by bisection, since limits follow
/// requests by rules that are not linear.
fn shares(slots: &mut [Slot], claims: &[Claim], fits: &impl Fn(&[Slot]) -> bool) -> Vec<Option<Quantity>> {
    let mut try_out = |fraction: i128, whole_units: bool| {
        for claim in claims {
            let slot = &mut slots[claim.at];
            slot.request = match (claim.is_content, whole_units) {
                (true, _) => claim.granted,
                (false, true) => claim.whole(slot, fraction),
                (false, false) => claim.exact(fraction),
            };
        }
        fits(slots).then(|| claims.iter().map(|claim| slots[claim.at].request).collect())
    };
    let (mut low, mut high) = (0, WHOLE);
    while high - low > 1 {
        let middle = (low + high) / 2;
        if try_out(middle, false).is_some() { low = middle } else { high = middle }
    }
    // The true fraction lies between the two, and only `high` reaches a share that is exactly whole.
    let found = try_out(high, true).or_else(|| try_out(low, true));
    found.unwrap_or_else(|| claims.iter().map(|claim| claim.granted).collect())
}

impl Claim {
    fn start(&self) -> Quantity {
        self.granted.unwrap_or(self.default)
    }

    fn exact(&self, fraction: i128) -> Option<Quantity> {
        Some(self.start() + (self.wanted - self.start()).scale(fraction, WHOLE))
    }

    /// Rounded back towards where it starts.
    fn whole(&self, slot: &Slot, fraction: i128) -> Option<Quantity> {
        if fraction == WHOLE {
            return Some(self.wanted);
        }
        let step = if slot.limit.whole_cores { CORE } else { unit(slot.resource) };
        let (start, exact) = (self.start(), self.exact(fraction)?);
        let share = if self.wanted > start { exact.round_down_to(step) } else { exact.round_up_to(step) };
        let advances = share.cmp(&start) == self.wanted.cmp(&start);
        if advances && slot.rules.allows_request(slot.resource, share, slot.current.is_none()) {
            Some(share)
        } else {
            self.granted
        }
    }
}
