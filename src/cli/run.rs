//! `rightsizer run`.

use anyhow::Result;
use jiff::Timestamp;

use super::common::{Common, Outcome, Output, print, print_json};
use crate::config::Config;
use crate::plan::{Scope, Shard};
use crate::publish::{Publisher, Run, Settings};
use crate::{forge, log};

const AFTER_HELP: &str = "\
Examples:
  rightsizer run --dry-run
  GITHUB_TOKEN=... rightsizer run --repo https://github.com/acme/deploy
  RIGHTSIZER_TOKEN=... rightsizer run --forge gitea --env prod --cluster eu

The token is RIGHTSIZER_TOKEN, else GITHUB_TOKEN or GITEA_TOKEN. Over SSH, git uses the agent or RIGHTSIZER_SSH_KEY_FILE.";

/// Open pull requests with the changes, and keep the open ones true
///
/// It plans on the remote's base branch, in a clone of its own, and never touches your working tree.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    forge: forge::Options,

    /// The branch that pull requests go into [default: the remote's default branch]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,

    /// Print what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Do only part I of N of the apps, counting from 0
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

pub fn run(args: Args) -> Result<Outcome> {
    let run = Publisher::new(args.settings())?.run(Timestamp::now())?;
    show(&run, &args.common)?;
    Ok(if run.has_failed() { Outcome::Failed } else { Outcome::Done })
}

impl Args {
    fn settings(&self) -> Settings {
        Settings {
            repo: self.common.repo.clone(),
            base: self.base.clone(),
            config: self.common.config.clone(),
            access: self.common.access(&Config::default()),
            scope: Scope { shard: self.shard, ..self.common.scope() },
            forge: self.forge.clone(),
            dry_run: self.dry_run,
            ..Settings::default()
        }
    }
}

fn show(run: &Run, common: &Common) -> Result<()> {
    match common.output {
        Output::Json => print_json(&run.json()),
        Output::Markdown => print(&run.markdown()?),
        Output::Text => {
            common.show(&run.report())?;
            print(&format!("\n{}", run.table()));
        }
    }
    run.errors.iter().for_each(|error| log::error(error));
    Ok(())
}
