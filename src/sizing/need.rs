//! Step 3: which recommendation wins, and whether it is sound enough for the change that it calls for.

use std::cmp::Ordering;

use super::draft::{Basis, ResourceDraft};
use super::facts::{ClusterView, WorkloadFacts};
use super::guards::soak;
use super::scope::{Advisor, Control};
use super::value::Rounded;
use crate::config::Bound;
use crate::evidence::Need;
use crate::model::units::lower;
use crate::model::{Code, Evidence, Note, Quantity, WorkloadId};

/// What every recommender of every cluster says of one draft.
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
    value: Rounded,
    /// A request of this much is not raised.
    enough: Option<Quantity>,
    against_rise: Option<&'s Note>,
    against_fall: Option<&'s Note>,
}

pub fn gather<'s>(facts: &WorkloadFacts, draft: &ResourceDraft, control: &'s Control<'s>) -> Estimates<'s> {
    let ceilings = control.policies().map(|policy| Rounded::capped(draft, Quantity::ZERO, &policy.caps).ceiling);
    let (mut known, mut missing) = (Vec::new(), Vec::new());
    for source in &control.sources {
        let none = |why: &str| Note::new(Code::NoRecommendation, format!("{} {why}.", source.recommender.label()));
        match &source.advice.need {
            _ if source.recommender.is_idle() => missing.push(none("matches no running pod")),
            Ok(need) => known.push(Estimate::new(facts, draft, source, need)),
            Err(why) => missing.push(none(why)),
        }
    }
    missing.extend(control.exclusions.iter().cloned());
    let lacks_one = |view: &&ClusterView| view.recommenders.is_empty() && view.cluster.covers(facts.namespace());
    for view in facts.views.iter().filter(lacks_one).filter(|_| facts.has_recommender()) {
        let message =
            format!("No VPA targets this workload{}, and no usage history was read there.", view.cluster.place());
        missing.push(Note::new(Code::NoRecommendation, message));
    }
    missing.extend(facts.views.iter().filter_map(|view| unwatched_sibling(facts, view, draft.name())));
    Estimates { known, missing, ceiling: ceilings.fold(None, lower) }
}

/// One field of an operator's object can size several workloads, such as shards, or a leader and its followers.
fn unwatched_sibling<'a>(facts: &WorkloadFacts<'a>, view: &ClusterView<'a>, container: &str) -> Option<Note> {
    let object = &facts.subject.workload;
    let is_watched = |id: &WorkloadId| view.recommenders.iter().any(|it| it.target() == id);
    if object.operated.is_none() || view.recommenders.is_empty() || is_watched(&object.id) {
        return None;
    }
    let mut running = facts.templates(view).filter(|it| it.operated.is_none() && it.replicas != Some(0));
    let WorkloadId { kind, name, .. } =
        &running.find(|it| it.pod.container(container).is_some() && !is_watched(&it.id))?.id;
    let message = format!("{kind} `{name}`{} takes this size, and has no VPA or usage history.", view.cluster.place());
    Some(Note::new(Code::NoRecommendation, message))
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

pub fn apply(facts: &WorkloadFacts, draft: &mut ResourceDraft, estimates: &Estimates) {
    let Estimates { known, missing, ceiling } = estimates;
    let Some(largest) = known.iter().max_by_key(|it| it.value.request) else {
        return without_an_estimate(draft, estimates);
    };
    let trusted =
        |it: &&Estimate| it.against_rise.is_none() && Some(it.enough.unwrap_or(it.value.request)) > draft.current;
    let winner = known.iter().filter(trusted).max_by_key(|it| it.value.request).unwrap_or(largest);
    let understated = known.iter().find_map(|it| it.need.understated.as_ref());
    let against_fall = understated.or_else(|| known.iter().find_map(|it| it.against_fall));
    let window = |it: &Estimate| it.need.history.daily_use.as_ref().map(|_| it.need.history.length);
    draft.basis = Some(Basis {
        need: (winner.against_rise.is_none() || winner.against_fall.is_none()).then_some(winner.value.request),
        uncapped: known.iter().map(|it| it.value.uncapped(draft, it.need.uncapped)).max(),
        ceiling: *ceiling,
        upper_bound: known.iter().filter_map(|it| it.need.upper_bound).max(),
        windowed: known.iter().map(window).min().flatten(),
        may_fall: against_fall.is_none() && missing.is_empty(),
        ..Basis::default()
    });
    winner.record(facts, draft, known.len());
    winner.value.trace(draft);
    let objection = match draft.direction() {
        Ordering::Equal => None,
        Ordering::Greater => winner.against_rise.cloned().or_else(|| winner.has_enough(draft)),
        Ordering::Less => against_fall.cloned().or_else(|| {
            let why = missing.first()?;
            let message =
                format!("{}: a fall needs every VPA and cluster. {}", draft.stays(draft.request), why.message);
            Some(Note { message, ..why.clone() })
        }),
    };
    if let Some(note) = understated.filter(|_| draft.direction().is_ge()) {
        draft.report(note.clone());
    }
    match objection {
        Some(note) => draft.hold(note),
        None => winner.value.report_cap(draft, winner.need.uncapped),
    }
    if let Some(note) = largest.against_rise.filter(|_| largest.value.request > winner.value.request) {
        draft.report(note.clone());
    }
}

fn without_an_estimate(draft: &mut ResourceDraft, estimates: &Estimates) {
    match estimates.missing.first() {
        Some(why) => {
            draft.basis = Some(Basis { ceiling: estimates.ceiling, ..Basis::default() });
            draft.hold(Note { message: format!("{} Git keeps what it has.", why.message), ..why.clone() });
        }
        None => {
            draft.reasoning.held_by = Some(Code::NoVpa);
            let reason = "No VPA that was read targets this workload. `rightsizer init --with-vpas` adds one, and `--prometheus` needs none.";
            draft.trace(Code::NoVpa.name(), reason.to_owned(), None);
        }
    }
}

impl<'s> Estimate<'s> {
    fn new(facts: &WorkloadFacts, draft: &ResourceDraft, source: &'s Advisor<'s>, need: &'s Need) -> Self {
        let padded_bound = facts.policy.bound == Bound::UpperBound && !facts.mode.preview;
        let upper_bound = need.upper_bound.filter(|upper| padded_bound && *upper > need.target);
        let value = Rounded::of(draft, need.target, upper_bound, &source.advice.policy.caps);
        let against =
            |own: &'s Option<Note>| need.history.unreadable.as_ref().or(own.as_ref()).filter(|_| !facts.mode.preview);
        // A minimum above the floor is a person's choice, and stands without any evidence of need.
        let at_floor = need.at_floor.as_ref().filter(|_| !value.is_minimum());
        let against_rise = against(&need.history.against_rise).or(at_floor);
        // With its headroom and its minimum, so that a change of either still takes effect.
        let enough = need.enough.filter(|_| !padded_bound);
        let enough = enough.map(|it| Rounded::of(draft, it, None, &source.advice.policy.caps).request);
        Self { source, need, value, enough, against_rise, against_fall: against(&need.history.against_fall) }
    }

    fn has_enough(&self, draft: &ResourceDraft) -> Option<Note> {
        let enough = draft.show(self.enough.filter(|enough| draft.current >= Some(*enough))?);
        let message =
            format!("{}: it still covers its use, and rises only from under {enough}.", draft.stays(draft.request));
        Some(Note::new(Code::WithinBounds, message))
    }

    fn record(&self, facts: &WorkloadFacts, draft: &mut ResourceDraft, count: usize) {
        let &Need { target, lower_bound, upper_bound, ref history, .. } = self.need;
        draft.reasoning.evidence = Some(Evidence {
            source: self.source.recommender.kind(),
            vpa: self.source.advice.name.clone(),
            cluster: self.source.cluster.name.clone(),
            target,
            lower_bound,
            upper_bound,
            history: history.length,
            recent_days: history.daily_use.clone().unwrap_or_else(|| soak::recent_days(facts, draft)),
        });
        draft.request = Some(target);
        let among = if count > 1 { format!(" The largest usable need of {count} wins.") } else { String::new() };
        let (label, target) = (self.source.recommender.label(), draft.show(target));
        draft.trace("target", format!("{label} recommends {target}, {}.{among}", history.words), None);
    }
}
