//! Whole units, and how amounts and times are put into messages.

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::{Quantity, Resource};

pub const CORE: Quantity = Quantity::units(1);

/// How long evidence says something of today: as long as VPA remembers a container that has stopped reporting.
pub const RECENT: SignedDuration = days(8);

/// The smallest step of a value that is written.
pub fn unit(resource: Resource) -> Quantity {
    match resource {
        Resource::Cpu => Quantity::millis(1),
        Resource::Memory => Quantity::mebibytes(1),
    }
}

pub fn at_least(amount: Quantity, resource: Resource) -> Quantity {
    amount.round_up_to(unit(resource))
}

/// The largest whole amount under a cap, or the cap itself where that would be nothing.
pub fn at_most(cap: Quantity, resource: Resource) -> Quantity {
    if cap < unit(resource) { cap } else { cap.round_down_to(unit(resource)) }
}

/// The lower of two caps, either of which may be missing.
pub fn lower(a: Option<Quantity>, b: Option<Quantity>) -> Option<Quantity> {
    a.into_iter().chain(b).min()
}

/// Memory in odd bytes, as VPA reports it, is shown in whole Mi.
pub fn show(amount: Quantity, resource: Resource) -> String {
    let exact = amount.canonical(resource);
    if exact.len() <= 5 { exact } else { at_least(amount, resource).canonical(resource) }
}

pub const fn days(count: i64) -> SignedDuration {
    SignedDuration::from_hours(24 * count)
}

pub fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(if by.is_negative() { Timestamp::MIN } else { Timestamp::MAX })
}

/// In UTC, like the ledger's days.
pub fn date(time: Timestamp) -> Date {
    Offset::UTC.to_datetime(time).date()
}

pub fn midnight(day: Date) -> Timestamp {
    Offset::UTC.to_timestamp(day.into()).unwrap_or(Timestamp::MAX)
}

/// The date, with the time too if that is later today.
pub fn when(time: Timestamp, now: Timestamp) -> String {
    let is_later_today = time > now && date(time) == date(now);
    time.strftime(if is_later_today { "%Y-%m-%d %H:%M UTC" } else { "%Y-%m-%d" }).to_string()
}

/// In its largest whole unit, rounded down.
pub fn span(length: SignedDuration) -> String {
    let (count, unit) = match length.as_mins().max(0) {
        minutes @ ..60 => (minutes, "minute"),
        minutes if minutes % 1440 != 0 && minutes < 2880 => (minutes / 60, "hour"),
        minutes => (minutes / 1440, "day"),
    };
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}
