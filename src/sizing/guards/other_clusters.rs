//! A size that several clusters share falls only as far as each of them allows. One that this run does not read speaks
//! through its ledger.

use super::change::{Move, Objection};
use crate::model::{Code, Floor, Note};

pub(super) fn strictest_floor(change: &Move) -> Option<Objection> {
    let unread = change.facts.subject.unread.iter().filter(|_| change.falls());
    unread.filter_map(|cluster| floor_of(change, cluster)).rev().max_by_key(|objection| objection.value)
}

fn floor_of(change: &Move, cluster: &str) -> Option<Objection> {
    let Move { facts, draft, .. } = change;
    let note =
        |code, cause| Note::new(code, cause).setting(format!("environments.{}.clusters", facts.subject.environment));
    let Some(allowance) = facts.subject.past.allowances.get(cluster).and_then(|all| all.get(draft.name())) else {
        let cause = format!(
            "cluster `{cluster}` was not read, and may need more. Read it in this run, or let its own job record it."
        );
        return change.hold(note(Code::UnreadCluster, cause));
    };
    let recorded = |what: String| format!("on {} the job of cluster `{cluster}` {what}.", allowance.day);
    match allowance.floors[draft.resource] {
        Floor::Held(code) => {
            change.hold(note(code, recorded(format!("held it (`{code}`); that job's report says why"))))
        }
        // It is the limit that would come down to the request.
        Floor::At { limit, .. } if change.from != draft.current => {
            let stays = limit.is_none_or(|limit| limit > change.to);
            change.hold(note(Code::Shared, recorded("needed a higher limit".to_owned()))).filter(|_| stays)
        }
        Floor::At { request, .. } => {
            change.no_lower_than(request, note(Code::Shared, recorded(format!("needed {}", draft.show(request)))))
        }
    }
}
