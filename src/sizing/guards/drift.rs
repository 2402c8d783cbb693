//! A live template that asks for more than git is someone's emergency raise, a cut that has not been deployed, or a
//! layer that was not read. Whichever it is, a value below it is a fall for the pods.
//!
//! Templates are compared wherever there are any, and not pods: a VPA that mutates changes pods only.

use super::change::{Move, Objection};
use crate::model::units::show;
use crate::model::{Code, Container, Field, Note, Quantity, Side, Sizes};
use crate::sizing::draft::{PodDraft, ResourceDraft};
use crate::sizing::facts::{ClusterView, WorkloadFacts};

/// No limit is the highest one.
const NO_LIMIT: Quantity = Quantity::MAX;

/// A field in which a live template has more than the given sizes.
pub struct Excess<'c> {
    view: &'c ClusterView<'c>,
    container: &'c str,
    pub field: Field,
    live: Quantity,
    git: Option<Quantity>,
}

pub(super) fn raised_on_the_cluster(change: &Move) -> Option<Objection> {
    let Move { facts, draft, .. } = change;
    let excess = if change.falls() {
        let mut all = facts.subject.workload.pod.containers.iter().flat_map(|it| excesses(facts, it, it.sizes));
        all.find(|excess| excess.live != NO_LIMIT)
    } else {
        own_excesses(facts, draft).find(|excess| excess.field.side == Side::Requests && excess.live > change.to)
    };
    change.hold(Note::new(Code::LiveDrift, excess?.cause()))
}

/// Set where a finished draft writes less than runs. Only there are the limits and the caps known.
pub fn undercut(facts: &WorkloadFacts, drafts: &PodDraft, draft: &ResourceDraft) -> Option<Note> {
    let (old, new) = (draft.container.sizes, draft.changes().then(|| drafts.sizes(draft.at))?);
    let is_undercut = |Excess { field, live, .. }: &Excess| {
        let is_written = old[*field] != new[*field] || level(facts, old, *field) != level(facts, new, *field);
        is_written && stored(level(facts, new, *field)) < *live
    };
    let excess = own_excesses(facts, draft).find(is_undercut)?;
    let (resource, wanted, cause) = (draft.resource, draft.show(new[excess.field]), excess.cause());
    Some(Note::new(
        Code::LiveDrift,
        format!("The {resource} request and limit stay, as {wanted} would be a fall: {cause}"),
    ))
}

/// Where the draft's own request or limit runs with more than git has.
pub fn own_excesses<'c>(
    facts: &'c WorkloadFacts<'c>,
    draft: &'c ResourceDraft<'c>,
) -> impl Iterator<Item = Excess<'c>> {
    excesses(facts, draft.container, draft.container.sizes).filter(|excess| excess.field.resource == draft.resource)
}

pub fn excesses<'c>(
    facts: &'c WorkloadFacts<'c>,
    container: &'c Container,
    git: Sizes,
) -> impl Iterator<Item = Excess<'c>> {
    let all = facts.views.iter().flat_map(|view| facts.live_containers(view).map(move |it| (view, it)));
    let own = all.filter(|(_, live)| live.name == container.name);
    let running = own.map(|(view, live)| (view, live.submitted.unwrap_or(live.sizes)));
    running.flat_map(move |(view, live)| {
        Field::ALL.into_iter().filter_map(move |field| {
            let live = level(facts, live, field);
            let excess = Excess { view, container: &container.name, field, live, git: git[field] };
            (live > stored(level(facts, git, field))).then_some(excess)
        })
    })
}

/// What a pod with these sizes gets.
fn level(facts: &WorkloadFacts, sizes: Sizes, field: Field) -> Quantity {
    let (resource, defaults) = (field.resource, facts.rules.defaults[field.resource]);
    match (field.side, sizes[field]) {
        (Side::Requests, _) => sizes.effective_request(resource).or(defaults.request).unwrap_or_default(),
        (Side::Limits, Some(_)) => sizes.ceiling(resource).unwrap_or(NO_LIMIT),
        (Side::Limits, None) => defaults.highest_limit.unwrap_or(NO_LIMIT),
    }
}

/// The API server rounds every amount up to a thousandth.
fn stored(amount: Quantity) -> Quantity {
    amount.round_up_to(Quantity::millis(1))
}

impl Excess<'_> {
    /// Such as ``the live workload has `limits.cpu` 2 for container `app`, and git has 1``.
    pub fn fact(&self) -> String {
        let Self { view, container, field, live, git } = self;
        let live = match *live {
            NO_LIMIT => format!("no `{field}`"),
            amount => format!("`{field}` {}", show(amount, field.resource)),
        };
        let git = git.map_or_else(|| "none".to_owned(), |git| show(git, field.resource));
        format!("the live workload{} has {live} for container `{container}`, and git has {git}", view.cluster.place())
    }

    fn cause(&self) -> String {
        let fact = self.fact();
        format!("{fact}. If that is a raise made by hand, put it in git; if git has just changed, let it deploy.")
    }
}
