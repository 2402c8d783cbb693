//! Shares scarce room among a pod's containers, in proportion to the change that each wants.

use crate::model::units::{CORE, unit};
use crate::model::{Note, Quantity};
use crate::sizing::draft::ResourceDraft;
use crate::sizing::noise;

/// A share is a fraction of this.
const WHOLE: i128 = 1 << 40;

/// One container's way from what it has to what it wants.
struct Portion {
    at: usize,
    granted: Option<Quantity>,
    /// What a missing request counts as.
    default: Quantity,
    wanted: Quantity,
    /// What it has been granted is near enough that the next run would ask for no more.
    is_content: bool,
}

/// Those of `members` whose admitted request rises, and those whose request falls.
pub fn movers(drafts: &[ResourceDraft], members: impl Iterator<Item = usize>) -> (Vec<usize>, Vec<usize>) {
    let rises = |draft: &ResourceDraft| draft.request > draft.current.or(draft.rules.defaults[draft.resource].request);
    members.filter(|&at| drafts[at].moves()).partition(|&at| rises(&drafts[at]))
}

/// Takes back as much of the `movers`' changes as it needs to for the pod to fit.
pub fn among(
    drafts: &mut [ResourceDraft],
    movers: &[usize],
    fits: impl Fn(&[ResourceDraft]) -> bool,
    note: impl Fn(String) -> Note,
) {
    if movers.is_empty() || fits(drafts) {
        return;
    }
    let portion = |&at: &usize| {
        let draft = &drafts[at];
        let default = draft.rules.defaults[draft.resource].request.unwrap_or_default();
        Some(Portion { at, granted: draft.current, default, wanted: draft.request?, is_content: false })
    };
    let mut portions: Vec<Portion> = movers.iter().filter_map(portion).collect();
    let first_shares = shares(drafts, &portions, &fits);
    // A share that is noise is dropped. The next run would offer that room to the others, so do that now.
    let mut offered = first_shares.clone();
    while grant(drafts, &mut portions, &offered) {
        offered = shares(drafts, &portions, &fits);
    }
    for (portion, first_share) in portions.iter().zip(first_shares) {
        let draft = &mut drafts[portion.at];
        let share = if portion.granted == draft.current { first_share } else { portion.granted };
        draft.request = Some(portion.wanted);
        if share != Some(portion.wanted) {
            draft.set(share, note(draft.ends_at(share, portion.wanted)));
            noise::apply(draft);
        }
    }
}

fn grant(drafts: &[ResourceDraft], portions: &mut [Portion], shares: &[Option<Quantity>]) -> bool {
    let mut any = false;
    for (portion, &share) in portions.iter_mut().zip(shares) {
        let draft = &drafts[portion.at];
        if share != portion.granted
            && (draft.limit.needs_request || noise::is_significant(draft, portion.granted, share))
        {
            (portion.granted, any) = (share, true);
            let is_in_bounds = share > Some(portion.wanted) && share <= draft.basis.and_then(|basis| basis.upper_bound);
            portion.is_content = is_in_bounds || !noise::is_significant(draft, share, Some(portion.wanted));
        }
    }
    any
}

/// Each portion's request at the largest common fraction that fits, found by bisection, since limits follow
/// requests by rules that are not linear.
fn shares(
    drafts: &mut [ResourceDraft],
    portions: &[Portion],
    fits: &impl Fn(&[ResourceDraft]) -> bool,
) -> Vec<Option<Quantity>> {
    let mut try_out = |fraction: i128, whole_units: bool| {
        for portion in portions {
            let draft = &mut drafts[portion.at];
            draft.request = match (portion.is_content, whole_units) {
                (true, _) => portion.granted,
                (false, true) => portion.whole(draft, fraction),
                (false, false) => portion.exact(fraction),
            };
        }
        fits(drafts).then(|| portions.iter().map(|portion| drafts[portion.at].request).collect())
    };
    let (mut low, mut high) = (0, WHOLE);
    while high - low > 1 {
        let middle = (low + high) / 2;
        if try_out(middle, false).is_some() { low = middle } else { high = middle }
    }
    // The true fraction lies between the two, and only `high` reaches a share that is exactly whole.
    let found = try_out(high, true).or_else(|| try_out(low, true));
    found.unwrap_or_else(|| portions.iter().map(|portion| portion.granted).collect())
}

impl Portion {
    fn start(&self) -> Quantity {
        self.granted.unwrap_or(self.default)
    }

    fn exact(&self, fraction: i128) -> Option<Quantity> {
        Some(self.start() + (self.wanted - self.start()).scale(fraction, WHOLE))
    }

    /// Rounded back towards where it starts.
    fn whole(&self, draft: &ResourceDraft, fraction: i128) -> Option<Quantity> {
        if fraction == WHOLE {
            return Some(self.wanted);
        }
        let step = if draft.limit.whole_cores { CORE } else { unit(draft.resource) };
        let (start, exact) = (self.start(), self.exact(fraction)?);
        let share = if self.wanted > start { exact.round_down_to(step) } else { exact.round_up_to(step) };
        let advances = share.cmp(&start) == self.wanted.cmp(&start);
        if advances && draft.rules.allows_request(draft.resource, share, draft.current.is_none()) {
            Some(share)
        } else {
            self.granted
        }
    }
}
