//! `rightsizer review`.

mod actions;
mod comment;

use anyhow::Result;
use jiff::Timestamp;

use super::common::{Common, Outcome, Output, print};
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
  rightsizer review --base origin/main --comment";

/// Check what a change does to sizes, with no cluster; exits 3 if it finds an error
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The branch or commit that the change will be merged into
    #[arg(long, value_name = "REF")]
    base: String,

    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    comment: comment::CommentFlags,

    #[command(flatten)]
    saved: Saved,
}

pub fn run(args: Args) -> Result<Outcome> {
    let common = &args.common;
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
        Output::Markdown => print(&report.review_markdown(&Templates::builtin(), usize::MAX)?),
        Output::Text | Output::Json => common.show(&report)?,
    }
    let deliveries = [
        args.saved.save(|| report.json(), &[]),
        actions::report(&plan, &report, &revisions.checkout.within, common.output),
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
