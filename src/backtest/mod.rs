//! What daily runs would have done: the real sizing, ledger and lifecycle code on past usage, with every pull request
//! merged at once. Nothing is written or proven.

mod chart;
mod days;
mod figures;
mod outcome;

use anyhow::{Result, bail};
use jiff::Timestamp;

use crate::config::Config;
use crate::history::Ledger;
use crate::model::{Cluster, Code, Severity};
use crate::plan::{self, Scope};
use crate::prometheus::ClusterSeries;
use crate::sizing::Mode;
use crate::tree::Tree;

pub use outcome::Backtest;

pub struct BacktestRequest<'a> {
    pub tree: &'a Tree,
    pub config: &'a Config,
    pub scope: Scope,
    /// Each with its cluster's name.
    pub histories: &'a [(Option<String>, ClusterSeries)],
    /// The first midnight and the last.
    pub from: Timestamp,
    pub to: Timestamp,
}

pub fn run(request: &BacktestRequest) -> Result<Backtest> {
    let &BacktestRequest { tree, config, histories, from, to, .. } = request;
    let cluster = |(name, series): &(Option<String>, ClusterSeries)| Cluster {
        usage: series.summary(to),
        ..Cluster::unseen(name.clone())
    };
    let clusters = Vec::from_iter(histories.iter().map(cluster));
    let mode = Mode { now: to, preview: false, require_soak: true };
    let (ledger, scope) = (&Ledger::default(), request.scope.clone());
    let survey =
        plan::survey(plan::Request { tree, config, clusters: &clusters, checkout: None, ledger, scope, mode })?;
    // The others are about today's sizes, or about the cluster that is not read.
    let is_told = |code, severity| severity > Severity::Info || matches!(code, Code::UnreadCluster | Code::NotInGit);
    let findings = Vec::from_iter(survey.findings.iter().filter(|it| is_told(it.code, it.severity)).cloned());

    let replayed = days::replay(&survey, config, histories, from, to);
    let backtest = Backtest::new(replayed, histories, (from, to), findings);
    if backtest.containers.is_empty() {
        let cause = backtest.findings.first().map(|it| format!(" {}", it.message)).unwrap_or_default();
        bail!(
            "no container in the repository has history in those days; check `--from`, `--to` and the selector.{cause}"
        );
    }
    Ok(backtest)
}
