//! `rightsizer plan`.

use anyhow::Result;

use super::common::Common;
use super::local::{Local, Sources};
use super::output::Outcome;
use super::saved::Saved;
use crate::report::{Report, Templates};

const EXAMPLES: &str = "\
Examples:
  # The current directory against the current kube context
  rightsizer plan
  # One environment, from `kubectl get vpa -A -o yaml`
  rightsizer plan --snapshot vpas.yaml --env prod
  # For scripts: exits 3 if there are changes
  rightsizer plan --check --output json";

/// Show what would change and why; writes nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    saved: Saved,

    /// Exit 3 if there are changes
    #[arg(long)]
    check: bool,

    /// Ignore the age of the evidence and VPA's upper bound, and mark the values provisional
    #[arg(long)]
    preview: bool,
}

pub fn run(args: Args) -> Result<Outcome> {
    let local = Local::read(&args.common, Sources::WithClusters)?;
    let plan = local.survey(args.preview)?.propose_all().plan;
    let report = Report::new(&plan, local.config.prices.as_ref());
    args.common.show(&report)?;
    args.saved.save(|| report.json(), &[])?;
    args.saved.summarise(|| report.markdown(&Templates::builtin()))?;
    Ok(match plan.has_errors() {
        true => Outcome::Failed,
        false if args.check && !plan.is_empty() => Outcome::Found,
        false => Outcome::Done,
    })
}
