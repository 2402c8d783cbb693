//! `rightsizer snapshot`: saves what the other commands read from a cluster.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use super::common::{Common, Output};
use super::output::{Outcome, print_verbatim};
use crate::config::Config;
use crate::model::{BadInput, Unreadable};
use crate::{cluster, yaml};

const EXAMPLES: &str = "\
Examples:
  rightsizer snapshot cluster.yaml                     Save the current cluster
  rightsizer snapshot --context eu -n shop eu.json     Save one namespace of another, as JSON
  rightsizer snapshot --snapshot dump.yaml clean.yaml  Reduce what `kubectl get -o yaml` printed
  rightsizer plan --snapshot cluster.yaml              Plan from a saved file";

/// Save the fields that are read from a cluster, and no secret, to plan from elsewhere
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Where to save it, as JSON if it ends in .json [default: stdout]
    file: Option<PathBuf>,

    #[command(flatten)]
    common: Common,
}

pub fn run(Args { file, common }: Args) -> Result<Outcome> {
    if common.output == Output::Markdown {
        bail!(BadInput("a snapshot is YAML or JSON; leave `--output` out, or pass `--output json`".to_owned()));
    }
    // The repository matters only if `--env` is to pick the cluster.
    let config = if common.environments.is_empty() { Config::default() } else { common.open()?.1 };
    let saved = cluster::save(&common.access(&config), Timestamp::now())?;

    let file = file.filter(|file| file != Path::new("-"));
    let is_json =
        common.output == Output::Json || file.as_ref().is_some_and(|f| f.extension() == Some("json".as_ref()));
    let text = if is_json { format!("{:#}\n", saved.list) } else { yaml::emit(&saved.list) };
    match &file {
        Some(file) => {
            replace(file, &text).with_context(|| format!("cannot write {}", file.display()))?;
            let objects = saved.list["items"].as_array().map_or(0, Vec::len);
            tracing::info!("Saved {objects} objects, {} of them VPAs, to {}.", saved.vpas, file.display());
            if saved.histories > 0 {
                tracing::info!("It has the usage history of {} workloads.", saved.histories);
            }
        }
        None => print_verbatim(&text),
    }
    for gap in &saved.unreadable {
        tracing::warn!("{}", gap.reason);
    }
    if let Some(first) = saved.withheld.first() {
        tracing::warn!(
            "text that may be secret is withheld from {} Argo CD or Flux objects, such as {first}; where git does \
             not spell those out, their apps may render otherwise than on the cluster",
            saved.withheld.len()
        );
    }
    Ok(if saved.unreadable.iter().any(Unreadable::is_failure) { Outcome::Failed } else { Outcome::Done })
}

fn replace(file: &Path, text: &str) -> Result<()> {
    if file.exists() && !file.is_file() {
        bail!(BadInput("it is not a regular file; name one, or none to print the snapshot".to_owned()));
    }
    Ok(super::file::save_private(file, text)?)
}
