//! Step 3: which recommendation wins, and whether it is sound enough for the change that it calls for.

use std::cmp::Ordering;

use jiff::SignedDuration;

use super::case::{Case, Site};
use super::guards::soak;
use super::scope::{Scope, Source};
use super::slot::{Basis, Note, Slot};
use super::trust::{Doubt, Trust, is_floor};
use super::value::Value;
use crate::config::Bound;
use crate::model::units::{date, later, lower, span, when};
use crate::model::{Code, Evidence, Quantity, Recommendation, Recommender, Role, Topic};

/// What every VPA of every cluster says of one slot.
pub struct Poll<'s> {
    votes: Vec<Vote<'s>>,
    /// Why a VPA or a cluster has no vote. Each stops a fall.
    silences: Vec<Note>,
    /// The lowest of `maxAllowed` and `max`, which hold also where there is no vote.
    ceiling: Option<Quantity>,
}

struct Vote<'s> {
    source: &'s Source<'s, 's>,
    advice: &'s Recommendation,
    target: Quantity,
    value: Value,
    trust: Trust,
    against_rise: Option<Doubt>,
    against_fall: Option<Doubt>,
}

pub fn poll<'s>(case: &'s Case<'s>, slot: &Slot, scope: &'s Scope<'s, 's>) -> Poll<'s> {
    let ceilings = scope.sources.iter().map(|source| Value::capped(slot, Quantity::ZERO, source.policy).ceiling);
    let mut poll = Poll { votes: Vec::new(), silences: Vec::new(), ceiling: ceilings.fold(None, lower) };
    for source in &scope.sources {
        match Vote::cast(case, slot, source) {
            Ok(vote) => poll.votes.push(vote),
            Err(silence) => poll.silences.push(silence),
        }
    }
    poll.silences.extend(scope.exclusions.iter().cloned());
    let lacks_a_vpa = |site: &&Site| case.has_vpa() && site.vpas.is_empty() && site.cluster.covers(case.namespace());
    poll.silences.extend(case.sites.iter().filter(lacks_a_vpa).map(|site| {
        Note::new(Code::NoRecommendation, format!("No VPA targets this workload{}; add one there.", site.place()))
    }));
    poll
}

impl Poll<'_> {
    /// Whether some recommendation is good for either direction. It does not depend on the value in git,
    /// so that a container cannot swing between its own recommendation and an inherited value.
    pub fn is_usable(&self) -> bool {
        self.votes
            .iter()
            .any(|vote| matches!(vote.against_rise, None | Some(Doubt::AtFloor)) || vote.against_fall.is_none())
    }
}

pub fn apply(case: &Case, slot: &mut Slot, poll: &Poll) {
    let Some(largest) = poll.votes.iter().max_by_key(|vote| vote.value.request) else {
        return without_a_vote(slot, poll);
    };
    let trusted = |vote: &&Vote| vote.against_rise.is_none() && Some(vote.value.request) > slot.current;
    let winner = poll.votes.iter().filter(trusted).max_by_key(|vote| vote.value.request).unwrap_or(largest);
    let doubted = poll.votes.iter().find_map(|vote| Some((vote, vote.against_fall?)));
    slot.basis = Some(Basis {
        need: (winner.against_rise.is_none() || winner.against_fall.is_none()).then_some(winner.value.request),
        ceiling: poll.ceiling,
        upper_bound: poll.votes.iter().filter_map(|vote| vote.advice.upper_bound[slot.resource]).max(),
        may_fall: doubted.is_none() && poll.silences.is_empty(),
        ..Basis::default()
    });
    winner.record(case, slot, poll.votes.len());
    winner.value.trace(slot);
    let objection = match slot.direction() {
        Ordering::Equal => None,
        Ordering::Greater => winner.against_rise.map(|doubt| winner.explain(case, slot, doubt)),
        Ordering::Less => doubted.map(|(vote, doubt)| vote.explain(case, slot, doubt)).or_else(|| {
            let silence = poll.silences.first()?;
            let message =
                format!("{}: a fall needs every VPA and cluster. {}", slot.stays(slot.request), silence.message);
            Some(Note { message, ..silence.clone() })
        }),
    };
    match objection {
        Some(note) => slot.hold(note),
        None => winner.value.report_cap(slot, winner.advice.uncapped_target[slot.resource]),
    }
    if let Some(doubt) = largest.against_rise.filter(|_| largest.value.request > winner.value.request) {
        slot.report(largest.explain(case, slot, doubt));
    }
}

fn without_a_vote(slot: &mut Slot, poll: &Poll) {
    match poll.silences.first() {
        Some(silence) => {
            slot.basis = Some(Basis { ceiling: poll.ceiling, ..Basis::default() });
            slot.hold(Note { message: format!("{} Git keeps what it has.", silence.message), ..silence.clone() });
        }
        None => {
            slot.reasoning.held_by = Some(Code::NoVpa);
            let reason = "No VPA that was read targets this workload. `rightsizer init --with-vpas` adds one.";
            slot.trace(Code::NoVpa.name(), reason.to_owned(), None);
        }
    }
}

impl<'s> Vote<'s> {
    fn cast(case: &Case, slot: &Slot, source: &'s Source<'s, 's>) -> Result<Self, Note> {
        let (vpa, resource) = (source.vpa, slot.resource);
        let silent = |why: &str| Note::new(Code::NoRecommendation, format!("{} {why}.", source.label()));
        if vpa.is_idle() {
            return Err(silent("matches no running pod"));
        }
        let advice = vpa.advice(slot.name()).ok_or_else(|| match slot.container.role {
            _ if vpa.has("ConfigUnsupported") => silent("is `ConfigUnsupported`; check its `targetRef`"),
            _ if vpa.recommendations.is_empty() => {
                silent("has no recommendation; `rightsizer doctor` checks the recommender")
            }
            Role::App => silent("has no recommendation for this container"),
            Role::Init | Role::Sidecar => silent("does not measure init containers or native sidecars"),
        })?;
        let target = advice.target[resource].filter(|target| *target > Quantity::ZERO);
        let target = target.ok_or_else(|| silent(&format!("recommends no {resource} for this container")))?;

        let padded_bound = case.policy.bound == Bound::UpperBound && !case.mode.preview;
        let upper_bound = advice.upper_bound[resource].filter(|upper| padded_bound && *upper > target);
        let value = Value::of(slot, target, upper_bound, source.policy);
        let checkpoint = source.site.live.checkpoint(&vpa.name, &advice.container);
        let trust = Trust::of(vpa, advice, checkpoint, case.mode.now);
        let doubt = |needed| match source.site.cluster.unreadable(Topic::Checkpoints, case.namespace()) {
            _ if case.mode.preview => None,
            Some(_) => Some(Doubt::Unreadable),
            None => trust.doubt(needed),
        };
        // A minimum above the floor is a person's choice, and stands without any evidence of need.
        let seen = &source.site.cluster.objects.recommenders;
        let at_floor = is_floor(case.policy, seen, vpa.recommendations.len(), resource, target) && !value.is_minimum();
        let against_rise = doubt(case.policy.min_history.increase).or(at_floor.then_some(Doubt::AtFloor));
        Ok(Self {
            source,
            advice,
            target,
            value,
            trust,
            against_rise,
            against_fall: doubt(case.policy.min_history.decrease),
        })
    }

    fn record(&self, case: &Case, slot: &mut Slot, votes: usize) {
        let resource = slot.resource;
        slot.reasoning.evidence = Some(Evidence {
            vpa: self.source.vpa.name.clone(),
            cluster: self.source.site.cluster.name.clone(),
            target: self.target,
            lower_bound: self.advice.lower_bound[resource],
            upper_bound: self.advice.upper_bound[resource],
            history: self.trust.history(),
            recent_days: soak::recent_days(case, slot),
        });
        slot.request = Some(self.target);
        let among = if votes > 1 { format!(" The largest usable need of {votes} wins.") } else { String::new() };
        let reason =
            format!("{} recommends {}, {}.{among}", self.source.label(), slot.show(self.target), self.trust.words());
        slot.trace("target", reason, None);
    }

    fn explain(&self, case: &Case, slot: &Slot, doubt: Doubt) -> Note {
        let (label, target, resource) = (self.source.label(), slot.show(self.target), slot.resource);
        let (needed, direction, key) = if Some(self.value.request) > slot.current {
            (case.policy.min_history.increase, "rise", "policy.minHistory.increase")
        } else {
            (case.policy.min_history.decrease, "fall", "policy.minHistory.decrease")
        };
        let opening = format!("{label} recommends a {resource} request of {target}");
        let wait = needed.saturating_sub(self.trust.history()).max(SignedDuration::ZERO);
        let ready = when(later(case.mode.now, wait), case.mode.now);
        match doubt {
            Doubt::Young => {
                let (history, needed) = (self.trust.words(), span(needed));
                let message = format!(
                    "{opening}, {history}. A {direction} needs {needed}, so it can be used from {ready}. \
                     `plan --preview` shows provisional values now."
                );
                Note::new(Code::Young, message).setting(key)
            }
            Doubt::LowConfidence => Note::new(
                Code::Young,
                format!(
                    "{opening}, but reports `LowConfidence`. It can be used once that clears, from {ready} at the earliest."
                ),
            ),
            Doubt::Stale(last) => {
                let message = format!(
                    "{opening}, but its last sample is from {}, so it is not used. \
                     Check that the workload, the VPA recommender and metrics-server are running.",
                    date(last)
                );
                Note::new(Code::Stale, message)
            }
            Doubt::AtFloor => {
                let flag = Recommender::floor_flag(resource);
                let key = format!("policy.recommenderFloor.{resource}");
                let message = format!(
                    "{opening}, which is the least that it ever recommends and no reason for a rise. \
                     To size containers this small, lower the recommender's `{flag}`. \
                     Where its Deployment is not read, set `{key}` to the same."
                );
                Note::new(Code::AtFloor, message).setting(key)
            }
            Doubt::Unreadable => {
                let gap = self.source.site.cluster.unreadable(Topic::Checkpoints, case.namespace());
                let reason = gap.map_or("", |gap| &gap.reason);
                let message = format!(
                    "{opening}, but its checkpoints, which show how sound that is, could not be read: {reason}"
                );
                Note::new(Code::Unreadable, message)
            }
        }
    }
}
