//! `rightsizer apply`.

use anyhow::Result;

use super::common::Common;
use super::local::{Local, Sources};
use super::output::Outcome;
use crate::model::{Code, Finding, Plan, Severity};
use crate::plan::{Proposal, Survey};
use crate::report::{Report, ReportPurpose};
use crate::tree;

const EXAMPLES: &str = "\
Examples:
  # Write one environment's values, and look at them
  rightsizer apply --env staging && git diff
  # Fix what `review` calls stale-overlay or overridden
  rightsizer apply --offline";

/// Write the proven changes to the working tree; commits nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    common: Common,

    /// Read no cluster: only prune overrides of what has left git, and let overrides yield to raises beneath them
    #[arg(long, conflicts_with_all = ["snapshots", "contexts"])]
    offline: bool,
}

pub fn run(args: Args) -> Result<Outcome> {
    let sources = if args.offline { Sources::RepositoryOnly } else { Sources::WithClusters };
    let mut local = Local::read(&args.common, sources)?;
    local.repair()?;
    let survey = local.survey(false)?;
    let (purpose, proposal) = match args.offline {
        true => (ReportPurpose::Upkeep, upkeep(&survey)),
        false => (ReportPurpose::Plan, survey.propose_all()),
    };
    let mut plan = proposal.plan;
    let mut written = Vec::new();
    let root = args.common.directory()?.canonicalize()?;
    let ignored = tree::Ignored::open(&root);
    for edits in &proposal.edits {
        let to_write = edits.iter().filter(|(_, text)| text.is_some()).map(|(file, _)| file);
        match ignored.check_committable(to_write).and_then(|()| tree::write(&root, edits)) {
            Ok(()) => written.extend(edits.iter().map(|(file, text)| (file, text.is_some()))),
            Err(error) => forget(&mut plan, edits, &error),
        }
    }
    args.common.show(&Report::for_purpose(purpose, &plan, local.config.prices.as_ref()))?;
    for (file, exists) in written {
        tracing::info!("{} {file}", if exists { "wrote" } else { "removed" });
    }
    Ok(if plan.has_errors() { Outcome::Failed } else { Outcome::Done })
}

fn upkeep(survey: &Survey) -> Proposal {
    let mut proposal = survey.propose(&[], &survey.upkeep);
    // With no cluster it is no news that there is no VPA.
    let findings = survey.findings.iter().filter(|finding| !matches!(finding.code, Code::NoVpa | Code::NoData));
    proposal.plan.findings.extend(findings.cloned());
    // They give the totals their replicas.
    proposal.plan.decisions.clone_from(&survey.decisions);
    proposal
}

/// The report lists what is in the working tree, so changes that could not be written leave it.
fn forget(plan: &mut Plan, edits: &tree::Edits, error: &anyhow::Error) {
    plan.changes.retain(|change| !edits.contains_key(&change.file));
    plan.pruned.retain(|pruned| !edits.contains_key(&pruned.file));
    let files: Vec<&str> = edits.keys().map(|file| file.as_str()).collect();
    let message = format!("Nothing was written to {}: {error:#}", files.join(", "));
    plan.findings.push(Finding::new(Code::Unwritable, message).severity(Severity::Error));
}
