//! VPA forgets Monday's peak by Sunday. The ledger does not, once it has run for long enough.

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp, ToSpan};

use super::change::{Move, Objection};
use crate::model::units::{date, later, lower, midnight, span};
use crate::model::{Code, Note, PendingCut, Quantity, USAGE_WINDOW};
use crate::sizing::draft::ResourceDraft;
use crate::sizing::facts::WorkloadFacts;
use crate::sizing::value::padded;

const SETTING: &str = "policy.soak";
/// The shortest and the longest sparkline.
const DAYS_SHOWN: (i64, i64) = (14, 35);

pub(super) fn recent_peak(change: &Move) -> Option<Objection> {
    let Move { facts, draft, .. } = change;
    if !change.falls() || change.is_inherited() {
        return None;
    }
    let (peak, day, soak) = peak(facts, draft)?;
    // The request that the peak would get if it came back tomorrow.
    let floor = lower(Some(padded(draft, peak)), draft.basis?.ceiling)?;
    let cause = format!(
        "{} was recommended on {day}, which counts until {}.",
        draft.show(peak),
        date(later(midnight(day), soak))
    );
    change.no_lower_than(floor, Note::new(Code::Soaking, cause).setting(SETTING))
}

/// The highest recommendation of the soak, its day, and how long it counts.
pub fn peak(facts: &WorkloadFacts, draft: &ResourceDraft) -> Option<(Quantity, Date, SignedDuration)> {
    if facts.policy.soak.is_zero() {
        return None;
    }
    let ago = |length: SignedDuration| date(later(facts.mode.now, -length));
    // Within its windows, usage history lacks only the days that the server has dropped.
    let (soak, known_since) = match draft.basis?.windowed {
        Some(length) if facts.policy.soak <= USAGE_WINDOW => (USAGE_WINDOW, ago(length)),
        _ => (facts.policy.soak, Date::MAX),
    };
    let days = facts.past(draft.name())?.daily_peaks.range(ago(soak)..).filter(|(day, _)| **day < known_since);
    days.filter_map(|(day, amounts)| Some((amounts[draft.resource]?, *day, soak))).max()
}

/// When the ledger will span the soak, if a cut has to wait for that.
pub fn opens(facts: &WorkloadFacts, draft: &ResourceDraft) -> Option<Timestamp> {
    let windowed = draft.basis.and_then(|basis| basis.windowed).unwrap_or_default();
    let wait = facts.policy.soak - windowed.min(USAGE_WINDOW);
    let exempt = !wait.is_positive() || facts.mode.preview || draft.basis.is_some_and(|basis| basis.inherited);
    if !facts.mode.require_soak || exempt {
        return None;
    }
    let since = facts.past(draft.name()).and_then(|past| past.recorded_since);
    let opens = later(midnight(since.unwrap_or_else(|| date(facts.mode.now))), wait);
    (since.is_none() || opens > facts.mode.now).then_some(opens.max(facts.mode.now))
}

/// Set where a finished draft has a cut that must wait. Only there is it known what the cut is worth.
pub fn waiting_cut(facts: &WorkloadFacts, draft: &ResourceDraft) -> Option<PendingCut> {
    let to = draft.request.filter(|_| draft.direction().is_lt() && draft.reasoning.soaking.is_none())?;
    Some(PendingCut { to, opens: opens(facts, draft)? })
}

pub fn wait(facts: &WorkloadFacts, draft: &mut ResourceDraft, cut: PendingCut) {
    draft.reasoning.soaking = Some(cut);
    let message = format!(
        "{}: a cut waits until {} of recommendations are on record, so that it allows for a recurring peak. \
         It opens on {}.",
        draft.stays(cut.to),
        span(facts.policy.soak),
        date(cut.opens)
    );
    draft.hold(Note::new(Code::Soaking, message).setting(SETTING));
}

/// The daily peaks up to today, oldest first. Empty where the ledger has none.
pub fn recent_days(facts: &WorkloadFacts, draft: &ResourceDraft) -> Vec<Option<Quantity>> {
    let Some(past) = facts.past(draft.name()).filter(|past| !past.daily_peaks.is_empty()) else { return Vec::new() };
    let today = date(facts.mode.now);
    let count = (facts.policy.soak.as_hours() / 24).clamp(DAYS_SHOWN.0, DAYS_SHOWN.1);
    (0..count).rev().map(|ago| past.daily_peaks.get(&today.checked_sub(ago.days()).ok()?)?[draft.resource]).collect()
}
