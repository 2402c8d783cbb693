//! Step 3: which recommendation wins, and whether it is sound enough for the change that it calls for.

use std::cmp::Ordering;

use super::case::{Case, Site};
use super::guards::soak;
use super::scope::{Advisor, Control};
use super::slot::{Basis, Slot};
use super::value::Value;
use crate::config::Bound;
use crate::evidence::Need;
use crate::model::units::lower;
use crate::model::{Code, Evidence, Note, Quantity};

/// What every recommender of every cluster says of one slot.
pub struct Estimates<'s> {
    known: Vec<Estimate<'s>>,
    /// Why a recommender or a cluster has none. Each stops a fall.
    missing: Vec<Note>,
    /// The lowest of the sources' maxima and the policy's, which hold also where there is no estimate.
    ceiling: Option<Quantity>,
}

struct Estimate<'s> {
    source: &'s Advisor<'s>,
    need: &'s Need,
    value: Value,
    against_rise: Option<&'s Note>,
    against_fall: Option<&'s Note>,
}

pub fn gather<'s>(case: &Case, slot: &Slot, control: &'s Control<'s>) -> Estimates<'s> {
    let ceilings = control.policies().map(|policy| Value::capped(slot, Quantity::ZERO, &policy.caps).ceiling);
    let (mut known, mut missing) = (Vec::new(), Vec::new());
    for source in &control.sources {
        let none = |why: &str| Note::new(Code::NoRecommendation, format!("{} {why}.", source.recommender.label()));
        match &source.advice.need {
            _ if source.recommender.is_idle() => missing.push(none("matches no running pod")),
            Ok(need) => known.push(Estimate::new(case, slot, source, need)),
            Err(why) => missing.push(none(why)),
        }
    }
    missing.extend(control.exclusions.iter().cloned());
    let lacks_one = |site: &&Site| site.recommenders.is_empty() && site.cluster.covers(case.namespace());
    for site in case.sites.iter().filter(lacks_one).filter(|_| case.has_recommender()) {
        let message = format!("No VPA targets this workload{}; add one there.", site.cluster.place());
        missing.push(Note::new(Code::NoRecommendation, message));
    }
    Estimates { known, missing, ceiling: ceilings.fold(None, lower) }
}

impl Estimates<'_> {
    /// Whether some recommendation is good for either direction. It does not depend on the value in git,
    /// so that a container cannot swing between its own recommendation and an inherited value.
    pub fn is_usable(&self) -> bool {
        self.known
            .iter()
            .any(|it| it.against_rise.is_none_or(|why| why.code == Code::AtFloor) || it.against_fall.is_none())
    }
}

pub fn apply(case: &Case, slot: &mut Slot, estimates: &Estimates) {
    let Estimates { known, missing, ceiling } = estimates;
    let Some(largest) = known.iter().max_by_key(|it| it.value.request) else {
        return without_an_estimate(slot, estimates);
    };
    let trusted = |it: &&Estimate| it.against_rise.is_none() && Some(it.value.request) > slot.current;
    let winner = known.iter().filter(trusted).max_by_key(|it| it.value.request).unwrap_or(largest);
    let against_fall = known.iter().find_map(|it| it.against_fall);
    slot.basis = Some(Basis {
        need: (winner.against_rise.is_none() || winner.against_fall.is_none()).then_some(winner.value.request),
        ceiling: *ceiling,
        upper_bound: known.iter().filter_map(|it| it.need.upper_bound).max(),
        may_fall: against_fall.is_none() && missing.is_empty(),
        ..Basis::default()
    });
    winner.record(case, slot, known.len());
    winner.value.trace(slot);
    let objection = match slot.direction() {
        Ordering::Equal => None,
        Ordering::Greater => winner.against_rise.cloned(),
        Ordering::Less => against_fall.cloned().or_else(|| {
            let why = missing.first()?;
            let message = format!("{}: a fall needs every VPA and cluster. {}", slot.stays(slot.request), why.message);
            Some(Note { message, ..why.clone() })
        }),
    };
    match objection {
        Some(note) => slot.hold(note),
        None => winner.value.report_cap(slot, winner.need.uncapped),
    }
    if let Some(note) = largest.against_rise.filter(|_| largest.value.request > winner.value.request) {
        slot.report(note.clone());
    }
}

fn without_an_estimate(slot: &mut Slot, estimates: &Estimates) {
    match estimates.missing.first() {
        Some(why) => {
            slot.basis = Some(Basis { ceiling: estimates.ceiling, ..Basis::default() });
            slot.hold(Note { message: format!("{} Git keeps what it has.", why.message), ..why.clone() });
        }
        None => {
            slot.reasoning.held_by = Some(Code::NoVpa);
            let reason = "No VPA that was read targets this workload. `rightsizer init --with-vpas` adds one.";
            slot.trace(Code::NoVpa.name(), reason.to_owned(), None);
        }
    }
}

impl<'s> Estimate<'s> {
    fn new(case: &Case, slot: &Slot, source: &'s Advisor<'s>, need: &'s Need) -> Self {
        let padded_bound = case.policy.bound == Bound::UpperBound && !case.mode.preview;
        let upper_bound = need.upper_bound.filter(|upper| padded_bound && *upper > need.target);
        let value = Value::of(slot, need.target, upper_bound, &source.advice.policy.caps);
        let against =
            |own: &'s Option<Note>| need.history.unreadable.as_ref().or(own.as_ref()).filter(|_| !case.mode.preview);
        // A minimum above the floor is a person's choice, and stands without any evidence of need.
        let at_floor = need.at_floor.as_ref().filter(|_| !value.is_minimum());
        let against_rise = against(&need.history.against_rise).or(at_floor);
        Self { source, need, value, against_rise, against_fall: against(&need.history.against_fall) }
    }

    fn record(&self, case: &Case, slot: &mut Slot, count: usize) {
        let &Need { target, lower_bound, upper_bound, ref history, .. } = self.need;
        slot.reasoning.evidence = Some(Evidence {
            vpa: self.source.advice.name.clone(),
            cluster: self.source.cluster.name.clone(),
            target,
            lower_bound,
            upper_bound,
            history: history.length,
            recent_days: soak::recent_days(case, slot),
        });
        slot.request = Some(target);
        let among = if count > 1 { format!(" The largest usable need of {count} wins.") } else { String::new() };
        let (label, target) = (self.source.recommender.label(), slot.show(target));
        slot.trace("target", format!("{label} recommends {target}, {}.{among}", history.words), None);
    }
}
