//! A live template that asks for more than git is someone's emergency raise, a cut that has not been deployed, or a
//! layer that was not read. Whichever it is, a value below it is a fall for the pods.
//!
//! Templates are compared, never pods: a VPA that mutates changes pods only.

use super::change::{Move, Objection};
use crate::model::units::show;
use crate::model::{Code, Container, Field, Note, Quantity, Side, Sizes};
use crate::sizing::case::{Case, Site};
use crate::sizing::slot::{Slot, Slots};

/// No limit is the highest one.
const NO_LIMIT: Quantity = Quantity::MAX;

/// A field in which a live template has more than the given sizes.
pub struct Excess<'c> {
    site: &'c Site<'c>,
    container: &'c str,
    pub field: Field,
    live: Quantity,
    git: Option<Quantity>,
}

pub(super) fn raised_on_the_cluster(change: &Move) -> Option<Objection> {
    let Move { case, slot, .. } = change;
    let excess = if change.falls() {
        let mut all = case.subject.workload.pod.containers.iter().flat_map(|it| excesses(case, it, it.sizes));
        all.find(|excess| excess.live != NO_LIMIT)
    } else {
        own_excesses(case, slot).find(|excess| excess.field.side == Side::Requests && excess.live > change.to)
    };
    change.hold(Note::new(Code::LiveDrift, excess?.cause()))
}

/// Set where a finished draft writes less than runs. Only there are the limits and the caps known.
pub fn undercut(case: &Case, slots: &Slots, slot: &Slot) -> Option<Note> {
    let (old, new) = (slot.container.sizes, slot.changes().then(|| slots.sizes(slot.at))?);
    let is_undercut = |Excess { field, live, .. }: &Excess| {
        let is_written = old[*field] != new[*field] || level(case, old, *field) != level(case, new, *field);
        is_written && stored(level(case, new, *field)) < *live
    };
    let excess = own_excesses(case, slot).find(is_undercut)?;
    let (resource, wanted, cause) = (slot.resource, slot.show(new[excess.field]), excess.cause());
    Some(Note::new(
        Code::LiveDrift,
        format!("The {resource} request and limit stay, as {wanted} would be a fall: {cause}"),
    ))
}

/// Where the slot's own request or limit runs with more than git has.
pub fn own_excesses<'c>(case: &'c Case<'c>, slot: &'c Slot<'c>) -> impl Iterator<Item = Excess<'c>> {
    excesses(case, slot.container, slot.container.sizes).filter(|excess| excess.field.resource == slot.resource)
}

pub fn excesses<'c>(case: &'c Case<'c>, container: &'c Container, git: Sizes) -> impl Iterator<Item = Excess<'c>> {
    let running = case.sites.iter().filter_map(|site| {
        let live = site.live.workload(&case.subject.workload.id)?.pod.container(&container.name)?;
        Some((site, live.submitted.unwrap_or(live.sizes)))
    });
    running.flat_map(move |(site, live)| {
        Field::ALL.into_iter().filter_map(move |field| {
            let live = level(case, live, field);
            let excess = Excess { site, container: &container.name, field, live, git: git[field] };
            (live > stored(level(case, git, field))).then_some(excess)
        })
    })
}

/// What a pod with these sizes gets.
fn level(case: &Case, sizes: Sizes, field: Field) -> Quantity {
    let (resource, defaults) = (field.resource, case.rules.defaults[field.resource]);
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
        let Self { site, container, field, live, git } = self;
        let live = match *live {
            NO_LIMIT => format!("no `{field}`"),
            amount => format!("`{field}` {}", show(amount, field.resource)),
        };
        let git = git.map_or_else(|| "none".to_owned(), |git| show(git, field.resource));
        format!("the live workload{} has {live} for container `{container}`, and git has {git}", site.cluster.place())
    }

    fn cause(&self) -> String {
        let fact = self.fact();
        format!("{fact}. If that is a raise made by hand, put it in git; if git has just changed, let it deploy.")
    }
}
