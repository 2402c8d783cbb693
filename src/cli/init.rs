//! `rightsizer init`.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde_json::json;

use super::common::{Common, Output};
use super::output::{Outcome, print, print_json};
use crate::cluster::{self, Required};
use crate::config::{self, Config};
use crate::model::{BadInput, Cluster};
use crate::report;
use crate::setup::init::{self, Added, FirstConfig};
use crate::tree::{self, Edits};

const EXAMPLES: &str = "\
Examples:
  rightsizer init               Write .rightsizer.yaml from the repository and the current cluster
  rightsizer init --dry-run     Print it instead
  rightsizer init --with-vpas   Also add a VPA in mode Off for each workload that has none";

/// Write a first .rightsizer.yaml from what is discovered; never overwrites one
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Add a VPA in mode Off to the working tree for each workload that has none. An existing config is kept
    #[arg(long)]
    with_vpas: bool,

    /// Print the config, or with --with-vpas every file, and write nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    common: Common,
}

pub fn run(Args { with_vpas, dry_run, common }: Args) -> Result<Outcome> {
    let root = common.directory()?;
    let (tree, config) = common.open()?;
    // A file that git ignores, or a link that leads nowhere, is not overwritten either.
    let is_there = root.join(config::FILE_NAME).symlink_metadata().is_ok();
    let has_config = is_there || common.config.is_some() || config::find(&tree)?.is_some();
    if has_config && !with_vpas && !dry_run {
        bail!(BadInput("there is a config already, and it is kept; `--dry-run` prints a fresh one".to_owned()));
    }
    let clusters = clusters(&common, &config)?;
    let draft = (!has_config || !with_vpas).then(|| init::draft(root, &tree, &clusters)).transpose()?;
    let config = draft.as_ref().map_or(&config, |draft| &draft.config);
    let added = with_vpas.then(|| init::add_vpas(root, &tree, config, &clusters, &common.scope()));

    let edits: Edits =
        draft.iter().flat_map(FirstConfig::edits).chain(added.iter().flat_map(|each| each.edits.clone())).collect();
    let notes: BTreeSet<&String> =
        draft.iter().flat_map(|each| &each.notes).chain(added.iter().flat_map(|each| &each.notes)).collect();
    if !dry_run {
        tree::write(root, &edits)?;
    }
    notes.iter().for_each(|note| tracing::warn!("{note}"));
    match common.output {
        Output::Json => {
            let files = Vec::from_iter(edits.iter().map(|(file, text)| json!({"file": file, "text": text})));
            let vpas = added.as_ref().map_or(&[][..], |added| &added.workloads);
            print_json(&json!({"version": 1, "written": !dry_run, "files": files, "vpas": vpas, "notes": notes}));
        }
        _ if dry_run => preview(&edits, with_vpas),
        Output::Text => print(&summary(draft.as_ref(), added.as_ref(), &clusters)),
        Output::Markdown => print(&report::escape(&summary(draft.as_ref(), added.as_ref(), &clusters))),
    }
    Ok(Outcome::Done)
}

/// A cluster adds to what git shows, but is needed only if a flag asks for one.
fn clusters(common: &Common, config: &Config) -> Result<Vec<Cluster>> {
    let access = common.access(config);
    let read = || {
        cluster::attempt(&access, Required::Anything)?.into_iter().map(|each| each.result).collect::<Result<Vec<_>>>()
    };
    let clusters = match read() {
        Ok(clusters) => clusters,
        Err(error) if access.snapshots.is_empty() && access.contexts.is_empty() => {
            tracing::warn!("no cluster was read, so plain Helm releases and live VPAs are not seen: {error:#}");
            cluster::history_only(&access)?
        }
        Err(error) => return Err(error),
    };
    clusters.iter().flat_map(|cluster| &cluster.unreadable).for_each(|gap| tracing::warn!("{}", gap.reason));
    Ok(clusters)
}

fn preview(edits: &Edits, with_names: bool) {
    for (file, text) in edits {
        if with_names {
            print(&format!("==> {file} <=="));
        }
        print(text.as_deref().unwrap_or_default());
    }
}

fn summary(draft: Option<&FirstConfig>, added: Option<&Added>, clusters: &[Cluster]) -> String {
    let histories: usize = clusters.iter().map(|cluster| cluster.usage.len()).sum();
    let mut lines = Vec::new();
    if let Some(draft) = draft {
        lines.push(format!("Wrote {}.", config::FILE_NAME));
        lines.push(match draft.apps {
            0 => "Found no app. List yours under `environments`.".to_owned(),
            apps => format!("Apps found: {apps}, in {}.", draft.environments.join(", ")),
        });
        if !draft.remote_hosts.is_empty() {
            lines
                .push(format!("It allows fetching from {}; check that you trust them.", draft.remote_hosts.join(", ")));
        }
    }
    match added {
        Some(added) if !added.edits.is_empty() => {
            lines.push(format!("VPAs added, and proven by rendering: {}, in", added.workloads.len()));
            lines.extend(added.edits.keys().map(|file| format!("  {file}")));
            lines.push(
                "\nNext: check with `rightsizer doctor` that VPA is installed, then commit and deploy these files."
                    .to_owned(),
            );
        }
        Some(_) => lines.push("No VPA was added.\n\nNext: `rightsizer plan`.".to_owned()),
        None if histories > 0 => lines.push(format!(
            "Workloads with history in Prometheus: {histories}. They need no VPA.\n\n\
             Next: `rightsizer backtest`, then `rightsizer plan`, each with the same `--prometheus`."
        )),
        None => lines.push("\nNext: `rightsizer doctor`, then `rightsizer plan`.".to_owned()),
    }
    lines.join("\n")
}
