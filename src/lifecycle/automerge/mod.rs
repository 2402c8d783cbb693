//! Whether a pull request may merge with no person's approval. A dry run prints this decision, and a real one acts on it.

#[cfg(test)]
mod property;
mod rises;
#[cfg(test)]
mod tests;

use crate::config::Automerge;
use crate::model::{Cluster, Code, Engine, Finding, Plan};
use crate::sizing::Subject;

/// The findings that bar the workload that they are about.
const WARNING_SIGNS: [(Code, &str); 2] =
    [(Code::Leak, "its memory looks like a leak"), (Code::UndoesRaise, "it undoes a person's raise")];

/// All that the decision on one pull request depends on.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub mode: Automerge,
    /// Its proven content.
    pub plan: &'a Plan,
    /// Those of the run that belong to no decision.
    pub findings: &'a [Finding],
    /// Every workload of the apps that it changes.
    pub subjects: &'a [&'a Subject],
    pub clusters: &'a [Cluster],
    /// Why its values need a person, whatever their proof shows.
    pub needs_person: Option<&'static str>,
    pub is_draft: bool,
    /// It holds a cut that another run found against.
    pub is_disputed: bool,
    /// A person turned the forge's auto-merge off.
    pub is_cancelled: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Off,
    Allowed,
    /// The config asks for it, but this pull request needs a person.
    Barred(Bar),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bar {
    pub rule: &'static str,
    /// Plain text that names the case. It may differ from run to run while the rule stays the same.
    pub detail: Option<String>,
}

pub fn decide(facts: &Facts<'_>) -> Verdict {
    if facts.mode == Automerge::Off {
        return Verdict::Off;
    }
    let proofs = &facts.plan.proofs;
    let is_unproven = proofs.is_empty() || proofs.iter().any(|proof| proof.renderer == Engine::BuiltIn);
    let others = [
        is_unproven.then_some("only the built-in reader proved it; put `kustomize` on PATH"),
        facts.is_draft.then_some("it is a draft"),
        facts.is_disputed.then_some("another run found against its cut"),
        facts.needs_person,
        facts.is_cancelled.then_some("a person turned it off"),
    ];
    unused_config(facts)
        .or_else(|| warning_sign(facts))
        .or_else(|| caution(facts))
        .or_else(|| (facts.mode == Automerge::Rises).then(|| rises::bar(facts))?)
        .or_else(|| others.into_iter().flatten().next().map(Bar::new))
        .map_or(Verdict::Allowed, Verdict::Barred)
}

/// That environment's settings may have been meant for this pull request.
fn unused_config(facts: &Facts<'_>) -> Option<Bar> {
    let unused = facts.findings.iter().find(|finding| finding.code == Code::UnusedConfig)?;
    let detail = unused.environment.as_ref().map(|name| format!("`{name}`"));
    Some(Bar { rule: "an environment in the config matches nothing", detail })
}

fn warning_sign(facts: &Facts<'_>) -> Option<Bar> {
    WARNING_SIGNS.into_iter().find_map(|(code, rule)| facts.findings_on_changes(code).next().map(|_| Bar::new(rule)))
}

/// Any in its plan counts, since a side effect may fall on a workload whose sizes do not change.
fn caution(facts: &Facts<'_>) -> Option<Bar> {
    let in_plan = facts.plan.findings.iter().filter(|finding| finding.code == Code::Caution);
    let finding = in_plan.chain(facts.findings_on_changes(Code::Caution)).next()?;
    let about = finding.workload.as_ref().map(|workload| format!("{workload}: ")).unwrap_or_default();
    Some(Bar { rule: "it has a side effect or may not arrive", detail: Some(format!("{about}{}", finding.message)) })
}

impl Facts<'_> {
    /// Those of this code that are about a workload of the pull request, or about all of its app.
    fn findings_on_changes(&self, code: Code) -> impl Iterator<Item = &Finding> {
        let plan = self.plan;
        plan.findings.iter().chain(self.findings).filter(move |finding| finding.code == code).filter(move |finding| {
            let changed = plan.changes.iter().map(|it| (&it.environment, &it.app, &it.workload));
            let pruned = plan.pruned.iter().map(|it| (&it.environment, &it.app, &it.workload));
            changed.chain(pruned).any(|(environment, app, workload)| {
                finding.environment.as_ref().is_none_or(|it| it == environment)
                    && finding
                        .workload
                        .as_ref()
                        .map_or(finding.app.as_ref().is_none_or(|it| it == app), |it| it == workload)
            })
        })
    }
}

impl Bar {
    fn new(rule: &'static str) -> Self {
        Self { rule, detail: None }
    }
}

impl std::fmt::Display for Bar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.detail {
            Some(detail) => write!(f, "{} ({})", self.rule, detail.trim_end_matches('.')),
            None => f.write_str(self.rule),
        }
    }
}
