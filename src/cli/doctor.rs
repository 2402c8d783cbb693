//! `rightsizer doctor`.

use anyhow::Result;
use console::Style;
use jiff::Timestamp;
use serde_json::json;

use super::common::{Common, Output};
use super::output::{Outcome, print, print_json};
use crate::config::Config;
use crate::setup::doctor::{self, CheckResult, CheckStatus, Setup};
use crate::{forge, inert, report};

const EXAMPLES: &str = "\
Examples:
  rightsizer doctor                           Check this checkout, the current cluster and the token
  rightsizer doctor -n shop --forge gitea     Check for the flags that `run` will get";

/// Check the cluster, RBAC, the recommender, the tools, the remote and the token; changes nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    forge: forge::ForgeOptions,

    /// The branch that pull requests go into [default: the remote's]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
}

pub fn run(Args { common, forge, base }: Args) -> Result<Outcome> {
    let checkout = common.directory().is_ok().then(|| common.open());
    let access = match &checkout {
        Some(Ok((_, config))) => common.access(config),
        _ => common.access(&Config::default()),
    };
    let setup = Setup {
        repo: &common.repo,
        checkout: checkout.as_ref(),
        access,
        scope: common.scope(),
        forge: &forge,
        base: base.as_deref(),
    };
    let checks = doctor::examine(&setup, Timestamp::now());
    match common.output {
        Output::Text => print(&String::from_iter(checks.iter().map(line))),
        Output::Json => print_json(&json!({"version": 1, "checks": checks})),
        Output::Markdown => print(&String::from_iter(checks.iter().map(item))),
    }
    Ok(if checks.iter().any(|check| check.status == CheckStatus::Failed) { Outcome::Failed } else { Outcome::Done })
}

fn mark(status: CheckStatus) -> (&'static str, Style) {
    match status {
        CheckStatus::Ok => ("ok", Style::new().green()),
        CheckStatus::Warning => ("warning", Style::new().yellow()),
        CheckStatus::Failed => ("failed", Style::new().red()),
    }
}

fn line(check: &CheckResult) -> String {
    let (word, style) = mark(check.status);
    let message = report::paragraph(&inert::line(&check.message), 22);
    format!("{:9}{:13}{}\n", style.apply_to(word), check.name, message.trim())
}

fn item(check: &CheckResult) -> String {
    format!("- **{}** {}: {}\n", mark(check.status).0, check.name, report::escape(&check.message))
}
