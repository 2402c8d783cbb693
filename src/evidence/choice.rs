//! Which source gives the need, where a workload has both a VPA and usage history.

use super::advice::{Advice, Question, Recommender};
use crate::config::SourceChoice;
use crate::model::SourceKind;

/// The advice of one workload's recommenders in one cluster. A VPA gives its policy even where it gives no need.
pub fn consult<'a>(recommenders: &[&'a dyn Recommender], question: &Question) -> Vec<(&'a dyn Recommender, Advice)> {
    let all = recommenders.iter().map(|&it| (it, it.advise(question)));
    let (mut vpas, mut histories): (Vec<_>, Vec<_>) = all.partition(|(it, _)| it.kind() == SourceKind::Vpa);
    let unused = |advised: Vec<(&'a dyn Recommender, Advice)>, why: &str| -> Vec<_> {
        let need = || Err(format!("is not used, as `policy.source` is {why}"));
        advised.into_iter().map(|(it, advice)| (it, Advice { need: need(), ..advice })).collect()
    };
    let choice = question.policy.source;
    if vpas.is_empty() {
        return match choice {
            SourceChoice::Vpa => unused(histories, "`vpa`, and no VPA targets this workload"),
            SourceChoice::Auto | SourceChoice::Prometheus => histories,
        };
    }
    histories.retain(|(_, advice)| advice.need.is_ok());
    match choice {
        SourceChoice::Prometheus if histories.is_empty() => {
            unused(vpas, "`prometheus`, and no history of this container was read from there")
        }
        _ if choice == SourceChoice::Vpa || histories.is_empty() => {
            // A VPA sees the same throttled use.
            let understated = histories.iter().find_map(|(_, advice)| advice.need.as_ref().ok()?.understated.clone());
            for need in vpas.iter_mut().filter_map(|(_, advice)| advice.need.as_mut().ok()) {
                need.understated.clone_from(&understated);
            }
            vpas
        }
        _ => {
            let pairs = histories.iter().flat_map(|(history, _)| vpas.iter().map(move |(vpa, _)| (*history, *vpa)));
            pairs
                .map(|(history, vpa)| (history, under_policy(history.advise(question), vpa.advise(question))))
                .collect()
        }
    }
}

fn under_policy(history: Advice, mut vpa: Advice) -> Advice {
    vpa.policy.caps.iter_mut().for_each(|cap| cap.is_in_target = false);
    Advice { need: history.need, ..vpa }
}
