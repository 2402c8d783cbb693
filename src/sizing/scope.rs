//! Step 2: what the recommenders' own policies allow to be changed.

use super::draft::ResourceDraft;
use super::facts::WorkloadFacts;
use crate::evidence::{self, Advice, Question, Recommender, SourcePolicy};
use crate::model::{Cluster, Note};

/// The recommenders of one resource of one container.
pub struct Control<'a> {
    /// Those that control it.
    pub sources: Vec<Advisor<'a>>,
    /// Why the others do not. Their pods' need is unknown, so they stop a fall.
    pub exclusions: Vec<Note>,
}

pub struct Advisor<'a> {
    pub cluster: &'a Cluster,
    pub recommender: &'a dyn Recommender,
    pub advice: Advice,
}

impl Control<'_> {
    pub fn policies(&self) -> impl Iterator<Item = &SourcePolicy> {
        self.sources.iter().map(|source| &source.advice.policy)
    }
}

/// `None` if every recommender leaves the draft alone.
pub fn of<'a>(facts: &WorkloadFacts<'a>, draft: &mut ResourceDraft) -> Option<Control<'a>> {
    let (policy, declared, now) = (facts.policy, facts.declared_recommenders, facts.mode.now);
    let question = Question { container: draft.container, resource: draft.resource, policy, declared, now };
    let (mut sources, mut excluded) = (Vec::new(), Vec::new());
    for view in &facts.views {
        // An operator may run each container in a workload of its own.
        let lacks_it = |it: &dyn Recommender| {
            let live =
                facts.templates(view).find(|live| live.id == *it.target() && live.id != facts.subject.workload.id);
            facts.subject.workload.operated.is_some()
                && live.is_some_and(|live| live.pod.container(draft.name()).is_none())
        };
        let watching = Vec::from_iter(view.recommenders.iter().copied().filter(|it| !lacks_it(*it)));
        let all = evidence::consult(&watching, &question).into_iter();
        let all = all.map(|(recommender, advice)| Advisor { cluster: view.cluster, recommender, advice });
        let (own, others): (Vec<_>, Vec<_>) = all.partition(|it| it.advice.policy.exclusion.is_none());
        // One for CPU and another for memory is a division of labour, and no disagreement.
        let is_divided = own.iter().any(|it| it.advice.policy.lists_resources);
        excluded.extend(others.into_iter().map(|it| it.advice.policy).filter(|it| !(is_divided && it.lists_resources)));
        sources.extend(own);
    }
    if let (true, Some(first)) = (sources.is_empty(), excluded.first()) {
        draft.leave_alone(first.exclusion.clone()?);
        first.drift.iter().for_each(|drift| draft.report(drift.clone()));
        return None;
    }
    Some(Control { sources, exclusions: excluded.into_iter().filter_map(|it| it.exclusion).collect() })
}
