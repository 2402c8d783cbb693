//! When the next run is due. Pure.

use anyhow::Result;
use chrono::DateTime;
use croner::Cron;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use crate::model::BadInput;

/// No zone's clock changes by more, so a time further off cannot be the next one.
const CLOCK_CHANGE: SignedDuration = SignedDuration::from_hours(3);

pub enum Schedule {
    Cron { cron: Box<Cron>, zone: TimeZone, is_hourly: bool },
    Every(SignedDuration),
}

impl Schedule {
    /// Reads what a Kubernetes CronJob takes: five fields, a name such as `@daily`, or `@every 6h`.
    pub fn parse(text: &str, zone: &str) -> Result<Self> {
        let bad = |cause: &str| BadInput(format!("--schedule `{text}`: {cause}"));
        let zone = if zone == "UTC" { Ok(TimeZone::UTC) } else { TimeZone::get(zone) }.map_err(|_| {
            BadInput(format!("--timezone `{zone}` is not in this machine's tzdata; write a name such as Europe/Berlin"))
        })?;
        if let Some(interval) = text.trim().strip_prefix("@every ") {
            let interval = interval.trim().parse::<SignedDuration>().ok().filter(|interval| interval.as_secs() > 0);
            return Ok(Self::Every(interval.ok_or_else(|| bad("write an interval such as `@every 6h`"))?));
        }
        let fields = five_fields(text)
            .ok_or_else(|| bad("write minute, hour, day of month, month and day of week, such as `17 */6 * * *`"))?;
        let cron = fields.join(" ").parse::<Cron>().map_err(|error| bad(&error.to_string()))?;
        let [_, hour, ..] = fields;
        Ok(Self::Cron { cron: Box::new(cron), zone, is_hourly: hour == "*" })
    }

    /// The first whole second after `now` on which a run is due.
    ///
    /// A time that a clock change skips is made up right after it. A time that comes twice is used once, unless the
    /// schedule is for every hour.
    pub fn next_after(&self, now: Timestamp) -> Option<Timestamp> {
        let (cron, zone, is_hourly) = match self {
            Self::Every(interval) => {
                return Timestamp::from_second(now.as_second().checked_add(interval.as_secs())?).ok();
            }
            Self::Cron { cron, zone, is_hourly } => (cron, zone, *is_hourly),
        };
        // croner is shown the wall clock as if it were UTC, so it never meets a clock change.
        let wall_clock = now.as_second() + i64::from(zone.to_offset(now).seconds());
        let start = DateTime::from_timestamp(wall_clock - CLOCK_CHANGE.as_secs(), 0)?;
        let mut next: Option<Timestamp> = None;
        for reading in cron.iter_after(start) {
            let reading = TimeZone::UTC.to_datetime(Timestamp::from_second(reading.timestamp()).ok()?);
            let moment = zone.to_ambiguous_timestamp(reading);
            let first = moment.compatible().ok()?;
            if next.is_some_and(|next| next.duration_until(first) > CLOCK_CHANGE) {
                break;
            }
            let comes_twice = matches!(moment.offset(), AmbiguousOffset::Fold { .. });
            let second = moment.later().ok().filter(|_| comes_twice && is_hourly);
            next = [next, Some(first), second].into_iter().flatten().filter(|due| *due > now).min();
        }
        next
    }
}

/// The fields, spelled so that croner gives them Kubernetes' meaning.
fn five_fields(text: &str) -> Option<[String; 5]> {
    let text = match text.trim() {
        "@yearly" | "@annually" => "0 0 1 1 *",
        "@monthly" => "0 0 1 * *",
        "@weekly" => "0 0 * * 0",
        "@daily" | "@midnight" => "0 0 * * *",
        "@hourly" => "0 * * * *",
        fields => fields,
    };
    let plain = |field: &str| field.replace('?', "*").trim_end_matches("/1").to_owned();
    let fields = text.split_whitespace().map(|field| if plain(field) == "*" { plain(field) } else { field.to_owned() });
    let [minute, hour, day, month, weekday] = fields.collect::<Vec<_>>().try_into().ok()?;
    // `1/2` runs to the end of the week, which for Kubernetes is day 6, and for croner a second Sunday.
    let to_saturday = |part: &str| match part.split_once('/') {
        Some((from, step)) if !from.contains(['*', '?', '-']) => format!("{from}-6/{step}"),
        _ => part.to_owned(),
    };
    Some([minute, hour, day, month, weekday.split(',').map(to_saturday).collect::<Vec<_>>().join(",")])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Berlin's rules, so that the tests need no tzdata.
    const BERLIN: &str = "CET-1CEST,M3.5.0,M10.5.0/3";

    /// The next three runs, in UTC and without the year.
    fn runs(text: &str, rules: &str, after: &str) -> Vec<String> {
        let mut schedule = Schedule::parse(text, "UTC").unwrap();
        if let Schedule::Cron { zone, .. } = &mut schedule {
            *zone = TimeZone::posix(rules).unwrap();
        }
        let times = std::iter::successors(after.parse().ok(), |now| schedule.next_after(*now));
        times.skip(1).take(3).map(|time| time.strftime("%m-%d %H:%M").to_string()).collect()
    }

    #[test]
    fn fields_mean_what_they_do_in_a_cron_job() {
        // A Thursday.
        let runs = |text| runs(text, "UTC0", "2026-01-01T00:00:00Z");
        assert_eq!(runs("17 */6 * * *"), ["01-01 00:17", "01-01 06:17", "01-01 12:17"]);
        assert_eq!(runs("0 6 7 * mon"), ["01-05 06:00", "01-07 06:00", "01-12 06:00"], "either day will do");
        assert_eq!(runs("0 6 */1 * 0"), ["01-04 06:00", "01-11 06:00", "01-18 06:00"]);
        assert_eq!(runs("0 6 ? * 1/2"), ["01-02 06:00", "01-05 06:00", "01-07 06:00"]);
        assert_eq!(runs("5/20 0 * * *"), ["01-01 00:05", "01-01 00:25", "01-01 00:45"]);
        assert_eq!(runs("@midnight"), ["01-02 00:00", "01-03 00:00", "01-04 00:00"]);
        assert_eq!(runs("@every 1h30m"), ["01-01 01:30", "01-01 03:00", "01-01 04:30"]);
        assert!(runs("0 0 30 2 *").is_empty());
    }

    #[test]
    fn follows_the_wall_clock_across_a_change() {
        assert_eq!(runs("0 6 * * *", BERLIN, "2026-03-28T00:00:00Z"), ["03-28 05:00", "03-29 04:00", "03-30 04:00"]);
        assert_eq!(runs("0 6 * * *", BERLIN, "2026-10-24T00:00:00Z"), ["10-24 04:00", "10-25 05:00", "10-26 05:00"]);
    }

    #[test]
    fn a_daily_run_is_neither_lost_nor_doubled() {
        assert_eq!(runs("30 2 * * *", BERLIN, "2026-03-28T00:00:00Z"), ["03-28 01:30", "03-29 01:30", "03-30 00:30"]);
        assert_eq!(runs("30 2 * * *", BERLIN, "2026-10-24T00:00:00Z"), ["10-24 00:30", "10-25 00:30", "10-26 01:30"]);
    }

    #[test]
    fn an_hourly_run_keeps_its_pace() {
        assert_eq!(runs("30 * * * *", BERLIN, "2026-03-29T00:00:00Z"), ["03-29 00:30", "03-29 01:30", "03-29 02:30"]);
        assert_eq!(runs("30 * * * *", BERLIN, "2026-10-25T00:00:00Z"), ["10-25 00:30", "10-25 01:30", "10-25 02:30"]);
    }

    #[test]
    fn refuses_what_is_no_schedule() {
        for text in
            ["", "* * * *", "0 0 6 * * *", "61 * * * *", "*/0 * * * *", "@often", "@every 0s", "TZ=UTC 0 6 * * *"]
        {
            assert!(Schedule::parse(text, "UTC").err().unwrap().is::<BadInput>(), "{text}");
        }
        assert!(Schedule::parse("@daily", "Mars/Olympus").err().unwrap().to_string().contains("--timezone"));
    }
}
