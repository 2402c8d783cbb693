//! VPA forgets Monday's peak by Sunday. The ledger does not, once it has run for long enough.

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};

use super::change::{Move, Objection};
use crate::model::units::{date, later, lower, span};
use crate::model::{Code, Note, PendingCut, Quantity};
use crate::sizing::case::Case;
use crate::sizing::slot::Slot;
use crate::sizing::value::padded;

const SETTING: &str = "policy.soak";
/// The shortest and the longest sparkline.
const DAYS_SHOWN: (i64, i64) = (14, 35);

pub(super) fn recent_peak(change: &Move) -> Option<Objection> {
    let Move { case, slot, .. } = change;
    if !change.falls() || change.is_inherited() || case.policy.soak.is_zero() {
        return None;
    }
    let days = case.past(slot.name())?.daily_peaks.range(date(later(case.mode.now, -case.policy.soak))..);
    let (peak, day) = days.filter_map(|(day, amounts)| Some((amounts[slot.resource]?, *day))).max()?;
    // The request that the peak would get if it came back tomorrow.
    let floor = lower(Some(padded(slot, peak)), slot.basis?.ceiling)?;
    let cause = format!(
        "VPA recommended {} on {day}, which counts until {}.",
        slot.show(peak),
        date(later(midnight(day), case.policy.soak))
    );
    change.no_lower_than(floor, Note::new(Code::Soaking, cause).setting(SETTING))
}

/// When the ledger will span the soak, if a cut has to wait for that.
pub fn opens(case: &Case, slot: &Slot) -> Option<Timestamp> {
    let exempt = case.policy.soak.is_zero() || case.mode.preview || slot.basis.is_some_and(|basis| basis.inherited);
    if !case.mode.require_soak || exempt {
        return None;
    }
    let since = case.past(slot.name()).and_then(|past| past.recorded_since);
    let opens = later(midnight(since.unwrap_or_else(|| date(case.mode.now))), case.policy.soak);
    (since.is_none() || opens > case.mode.now).then_some(opens.max(case.mode.now))
}

/// Set where a finished draft has a cut that must wait. Only there is it known what the cut is worth.
pub fn waiting_cut(case: &Case, slot: &Slot) -> Option<PendingCut> {
    let to = slot.request.filter(|_| slot.direction().is_lt() && slot.reasoning.soaking.is_none())?;
    Some(PendingCut { to, opens: opens(case, slot)? })
}

pub fn wait(case: &Case, slot: &mut Slot, cut: PendingCut) {
    slot.reasoning.soaking = Some(cut);
    let message = format!(
        "{}: a cut waits until {} of recommendations are on record, so that it allows for a recurring peak. \
         It opens on {}.",
        slot.stays(cut.to),
        span(case.policy.soak),
        date(cut.opens)
    );
    slot.hold(Note::new(Code::Soaking, message).setting(SETTING));
}

/// The daily peaks up to today, oldest first. Empty where the ledger has none.
pub fn recent_days(case: &Case, slot: &Slot) -> Vec<Option<Quantity>> {
    let Some(past) = case.past(slot.name()).filter(|past| !past.daily_peaks.is_empty()) else { return Vec::new() };
    let today = date(case.mode.now);
    let count = (case.policy.soak.as_hours() / 24).clamp(DAYS_SHOWN.0, DAYS_SHOWN.1);
    (0..count).rev().map(|ago| past.daily_peaks.get(&today.checked_sub(ago.days()).ok()?)?[slot.resource]).collect()
}

fn midnight(day: Date) -> Timestamp {
    Offset::UTC.to_timestamp(day.into()).unwrap_or(Timestamp::MAX)
}
