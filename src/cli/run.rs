//! `rightsizer run`.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;

use super::common::{Common, Output};
use super::output::{Outcome, print, print_json};
use super::saved::Saved;
use crate::config::Config;
use crate::model::{ContainerDecision, Severity};
use crate::plan::{Scope, Shard};
use crate::publish::{Publisher, Run, RunSettings};
use crate::{daemon, forge, log};

const AFTER_HELP: &str = "\
Examples:
  rightsizer run --dry-run
  GITHUB_TOKEN=... rightsizer run --repo https://github.com/acme/deploy
  RIGHTSIZER_TOKEN=... rightsizer run --forge gitea --env prod --cluster eu
  rightsizer run --schedule '17 */6 * * *' --timezone Europe/Berlin

The token is RIGHTSIZER_TOKEN, else GITHUB_TOKEN, GITEA_TOKEN or GITLAB_TOKEN.
Over SSH, git uses the agent or RIGHTSIZER_SSH_KEY_FILE. RIGHTSIZER_SIGNING_KEY_FILE signs the commits.";

/// Open pull requests with the changes, and keep the open ones true
///
/// It plans on the remote's base branch, in a clone of its own, and never touches your working tree.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    forge: forge::ForgeOptions,

    /// The branch that pull requests go into [default: the remote's default branch]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,

    /// Print what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Do only part I of N of the apps, counting from 0
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,

    #[command(flatten)]
    saved: Saved,

    /// The form of the messages on stderr. With json, they replace the text report
    #[arg(long, value_enum, value_name = "FORM", default_value_t)]
    log_format: log::Format,

    #[command(flatten)]
    scheduler: daemon::Options,
}

pub fn run(args: Args) -> Result<Outcome> {
    let settings = args.settings();
    let (stop, scheduler) = (settings.stop.clone(), args.scheduler.clone());
    let mut publisher = Publisher::new(settings)?;
    let mut job = move || {
        let run = publisher.run(Timestamp::now())?;
        show(&run, &args)?;
        Ok(summary(&run))
    };
    match &scheduler.schedule {
        Some(schedule) => daemon::run(schedule, &scheduler, stop, job).map(|()| Outcome::Done),
        None => Ok(if job()?.succeeded { Outcome::Done } else { Outcome::Failed }),
    }
}

impl Args {
    fn settings(&self) -> RunSettings {
        RunSettings {
            repo: self.common.repo.clone(),
            base: self.base.clone(),
            config: self.common.config.clone(),
            access: self.common.access(&Config::default()),
            scope: Scope { shard: self.shard, ..self.common.scope() },
            forge: self.forge.clone(),
            dry_run: self.dry_run,
            ..RunSettings::default()
        }
    }
}

fn show(run: &Run, args: &Args) -> Result<()> {
    let common = &args.common;
    match common.output {
        Output::Json => print_json(&run.json()),
        Output::Markdown => print(&run.markdown()?),
        Output::Text if args.log_format == log::Format::Json => log_outcome(run),
        Output::Text => {
            common.show(&run.report())?;
            print(&format!("\n{}", run.table()));
        }
    }
    run.errors.iter().for_each(|error| tracing::error!("{error}"));
    let open: Vec<&str> =
        run.pull_requests.iter().filter(|it| it.is_open()).filter_map(|it| it.url.as_deref()).collect();
    args.saved.save(|| run.json(), &open)?;
    args.saved.summarise(|| run.markdown())
}

/// A pod's two streams end up in one log, where a table would break the JSON.
fn log_outcome(run: &Run) {
    for finding in &run.plan.findings {
        let subject = finding.workload.as_ref().map(|workload| format!("{workload}: ")).unwrap_or_default();
        let message = format!("{}: {subject}{}", finding.code, finding.message);
        match finding.severity {
            Severity::Error => tracing::error!("{message}"),
            Severity::Warning => tracing::warn!("{message}"),
            Severity::Info => {}
        }
    }
    for one in &run.pull_requests {
        let parts = [Some(one.action.name()), Some(one.branch.clone()), one.url.clone(), one.reason.clone()];
        tracing::info!("{}", parts.into_iter().flatten().collect::<Vec<_>>().join(" "));
    }
}

fn summary(run: &Run) -> daemon::Summary {
    let mut findings = BTreeMap::new();
    run.plan.findings.iter().for_each(|finding| *findings.entry(finding.code).or_default() += 1);
    let has_regressed = |it: &ContainerDecision| it.reasoning.cpu.regressed || it.reasoning.memory.regressed;
    daemon::Summary {
        regressions: run.plan.decisions.iter().filter(|it| it.containers.iter().any(has_regressed)).count(),
        coverage: run.plan.coverage.clone(),
        held: run.held().into_iter().map(|row| (row.code, row.totals)).collect(),
        urgent_pull_requests: run.pull_requests.iter().filter(|it| it.is_open() && it.urgent).count(),
        succeeded: !run.has_failed(),
        changes: run.plan.changes.len(),
        findings,
        open_pull_requests: run.pull_requests.iter().filter(|it| it.is_open()).count(),
    }
}
