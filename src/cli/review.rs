//! `rightsizer review`.

mod actions;
mod annotation;
mod code_quality;
mod comment;

use anyhow::Result;
use jiff::Timestamp;

use super::common::{Common, Output, OutputForm};
use super::output::{Outcome, print, print_json};
use super::saved::Saved;
use crate::cluster;
use crate::history::Ledger;
use crate::report::{Report, ReportPurpose, Templates};
use crate::review::{self, Review, ReviewRequest, Revisions};

const EXAMPLES: &str = "\
Examples:
  # What the working tree does to each environment's sizes
  rightsizer review --base main
  # Also compare with what the containers use
  rightsizer review --base main --snapshot vpas.yaml
  # In a pull request's workflow
  rightsizer review --base origin/main --comment
  # In a merge request's pipeline on GitLab
  rightsizer review --base origin/main --output codequality >gl-code-quality-report.json";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ReviewOutput {
    Text,
    Json,
    Markdown,
    // GitLab's Code Quality report. A doc comment would make `--help` list the values at length.
    Codequality,
}

impl OutputForm for ReviewOutput {}

/// Check what a change does to sizes, with no cluster; exits 3 if it finds an error
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The branch or commit that the change will be merged into
    #[arg(long, value_name = "REF")]
    base: String,

    #[command(flatten)]
    common: Common<ReviewOutput>,

    #[command(flatten)]
    comment: comment::CommentFlags,

    #[command(flatten)]
    saved: Saved,
}

pub fn run(args: Args) -> Result<Outcome> {
    let common = &args.common;
    common.warn_of_subdirectory();
    let revisions = Revisions::open(common.directory()?, &args.base)?;
    let config = revisions.config(common.config.as_deref())?;
    // A change under review must not make a job reach for whatever cluster its machine can see.
    let has_cluster = !common.snapshots.is_empty() || !common.contexts.is_empty();
    let access = common.access(&config);
    let clusters = if has_cluster { cluster::observe(&access)? } else { cluster::history_only(&access)? };
    let Review { plan, incomplete } = review::review(ReviewRequest {
        revisions: &revisions,
        config: &config,
        clusters: &clusters,
        ledger: &Ledger::local(&revisions.checkout.git_dir),
        scope: common.scope(),
        now: Timestamp::now(),
    })?;

    let purpose = if common.scope().is_narrowed() { ReportPurpose::NarrowedReview } else { ReportPurpose::Review };
    let report = Report::for_purpose(purpose, &plan, config.prices.as_ref());
    match common.output {
        ReviewOutput::Text => common.show_as(Output::Text, &report)?,
        ReviewOutput::Json => common.show_as(Output::Json, &report)?,
        ReviewOutput::Markdown => print(&report.review_markdown(&Templates::builtin(), usize::MAX)?),
        ReviewOutput::Codequality => print_json(&code_quality::report(&plan.findings, &revisions.checkout.within)),
    }
    let deliveries = [
        args.saved.save(|| report.json(), &[]),
        actions::report(&plan, &report, &revisions.checkout.within, common.output == ReviewOutput::Text),
        comment::keep_current(&args.comment, common, &plan, &report),
    ];
    let mut failed = incomplete;
    for error in deliveries.into_iter().filter_map(Result::err) {
        tracing::error!("{error:#}");
        failed = true;
    }
    Ok(match (plan.has_errors(), failed) {
        (true, _) => Outcome::Found,
        (false, true) => Outcome::Failed,
        (false, false) => Outcome::Done,
    })
}
