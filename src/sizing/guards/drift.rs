//! A live template that asks for more than git is someone's emergency raise, or a cut that has not been deployed.
//!
//! Templates are compared, never pods: a VPA that mutates changes pods only.

use super::{Move, Verdict};
use crate::model::{Code, Field, Quantity, Side};
use crate::sizing::case::{Case, Site};
use crate::sizing::slot::Note;
use crate::sizing::units::show;

struct Excess<'c> {
    site: &'c Site<'c>,
    container: &'c str,
    field: Field,
    live: Quantity,
    git: Option<Quantity>,
}

pub(super) fn raised_on_the_cluster(change: &Move) -> Option<Verdict> {
    let Move { case, slot, .. } = change;
    if !change.falls() && change.from.is_some() {
        return None;
    }
    // Git's first value for a request is a fall for the pods, if they run with more.
    let undoes = |excess: &Excess| {
        (excess.container, excess.field) == (slot.name(), Field::request(slot.resource)) && excess.live > change.to
    };
    let Excess { site, container, field, live, git } =
        excesses(case).find(|excess| change.falls() || undoes(excess))?;
    let cause = format!(
        "the live workload{} has `{field}` {} for container `{container}`, and git has {}. \
         If that is a raise made by hand, put it in git; if git has just changed, let it deploy.",
        site.place(),
        show(live, field.resource),
        git.map_or_else(|| "none".to_owned(), |git| show(git, field.resource))
    );
    change.hold(Note::new(Code::LiveDrift, cause))
}

fn excesses<'c>(case: &'c Case<'c>) -> impl Iterator<Item = Excess<'c>> {
    let workload = &case.subject.workload;
    let templates = case.sites.iter().filter_map(|site| Some((site, &site.live.workload(&workload.id)?.pod)));
    templates.flat_map(move |(site, template)| {
        let pairs = workload.pod.containers.iter().filter_map(move |container| {
            Some((container.name.as_str(), template.container(&container.name)?.sizes, container.sizes))
        });
        pairs.flat_map(move |(container, live, git)| {
            Field::ALL.into_iter().filter_map(move |field| {
                let (live, git) = match field.side {
                    Side::Requests => (live.effective_request(field.resource)?, git.effective_request(field.resource)),
                    Side::Limits => (live[field]?, Some(git[field]?)),
                };
                // The API server rounds every amount up to a thousandth.
                let stored = git.unwrap_or_default().round_up_to(Quantity::millis(1));
                (live > stored).then_some(Excess { site, container, field, live, git })
            })
        })
    })
}
