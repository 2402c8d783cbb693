//! The flags that commands share, and the one way to stdout.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Result, bail};
use clap::ValueEnum;
use serde_json::Value;

use crate::cluster;
use crate::config::{self, Config};
use crate::inert;
use crate::model::BadInput;
use crate::plan::Scope;
use crate::prometheus::PrometheusFlags;
use crate::report::{Report, Templates};
use crate::tree::Tree;

#[derive(Clone, Debug, clap::Args)]
pub struct Common<Form: OutputForm = Output> {
    /// The repository's directory; `run` also takes a URL
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub repo: String,

    /// Use this config instead of the repository's .rightsizer.yaml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Only this environment; repeatable
    #[arg(long = "env", value_name = "NAME", value_delimiter = ',')]
    pub environments: Vec<String>,

    /// Only this namespace, which needs no cluster-wide access; repeatable
    #[arg(long = "namespace", short = 'n', value_name = "NAME", value_delimiter = ',')]
    pub namespaces: Vec<String>,

    /// Read this kube context instead of the current one; repeatable
    #[arg(long = "context", value_name = "NAME")]
    pub contexts: Vec<String>,

    /// What the config calls the current cluster
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<String>,

    /// Read a file from `rightsizer snapshot` or `kubectl get -o yaml` instead of a cluster; repeatable
    #[arg(long = "snapshot", value_name = "[CLUSTER=]FILE")]
    pub snapshots: Vec<String>,

    #[command(flatten)]
    pub prometheus: PrometheusFlags,

    /// The form of the result on stdout
    #[arg(long, short, value_enum, value_name = "FORM", default_value = "text")]
    pub output: Form,

    /// List every finding in text output, however many there are; twice, log each request and render too
    #[arg(long, short, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

/// The values of `--output`. A command that has more of them than `Output` brings its own.
pub trait OutputForm: ValueEnum + Send + Sync + 'static {}

impl OutputForm for Output {}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Output {
    #[default]
    Text,
    Json,
    Markdown,
}

/// How a command ended, short of an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Exit 0.
    Done,
    /// Exit 1: a part failed, and the rest was done.
    Failed,
    /// Exit 3: a check found what it looks for.
    Found,
}

impl<Form: OutputForm> Common<Form> {
    /// `--repo`, for the commands that work on a checkout.
    pub fn directory(&self) -> Result<&Path> {
        let directory = Path::new(&self.repo);
        if directory.is_dir() {
            Ok(directory)
        } else if self.repo.contains("://") || self.repo.contains('@') {
            // A URL may hold a token, so it is not repeated.
            bail!(BadInput("only `run` takes a URL as --repo; clone the repository and give its directory".to_owned()))
        } else {
            bail!(BadInput(format!("--repo {} is not a directory", self.repo)))
        }
    }

    /// The working tree and its config.
    pub fn open(&self) -> Result<(Tree, Config)> {
        let tree = Tree::working(self.directory()?)?;
        let config = config::load(&tree, self.config.as_deref())?;
        self.check_environments(&config)?;
        Ok((tree, config))
    }

    /// A misspelt `--env` would otherwise select nothing, and look like good news.
    pub fn check_environments(&self, config: &Config) -> Result<()> {
        // Where apps are discovered, the config may name only some of the environments.
        if config.environments.values().all(|environment| environment.apps.is_empty()) {
            return Ok(());
        }
        for name in self.environments.iter().filter(|name| !config.environments.contains_key(*name)) {
            if let Some(nearest) = config::nearest(name, config.environments.keys().map(String::as_str)) {
                bail!(BadInput(format!("--env {name}: the config has no such environment; did you mean `{nearest}`?")));
            }
        }
        Ok(())
    }

    pub fn scope(&self) -> Scope {
        Scope { environments: self.environments.clone(), namespaces: self.namespaces.clone(), shard: None }
    }

    /// The clusters to read.
    pub fn access(&self, config: &Config) -> cluster::Access {
        cluster::Access {
            snapshots: self.snapshot_files(),
            contexts: self.contexts.clone(),
            cluster: self.cluster.clone(),
            namespaces: self.namespaces.clone(),
            configured: config.cluster_globs(|name| self.scope().has_environment(name)),
            described: config.servers(),
            prometheus: self.prometheus.clone(),
        }
    }

    /// Each `--snapshot`, with its cluster's name if it has one.
    pub fn snapshot_files(&self) -> Vec<(Option<String>, PathBuf)> {
        let labelled = |given: &String| match given.split_once('=') {
            Some((cluster, file)) if !Path::new(given).exists() => (Some(cluster.to_owned()), file.into()),
            _ => (None, given.into()),
        };
        self.snapshots.iter().map(labelled).collect()
    }

    pub fn show_as(&self, output: Output, report: &Report) -> Result<()> {
        match output {
            Output::Text if self.verbose > 0 => print(&report.full_text()),
            Output::Text => print(&report.text()),
            Output::Json => print_json(&report.json()),
            Output::Markdown => print(&report.markdown(&Templates::builtin())?),
        }
        Ok(())
    }
}

impl Common {
    /// Prints a report in the form that `--output` asks for.
    pub fn show(&self, report: &Report) -> Result<()> {
        self.show_as(self.output, report)
    }
}

/// Prints text, and ends its last line. Of escape sequences, only colours pass, and only where they are wanted.
pub fn print(text: &str) {
    let mut pieces = text.split('\u{1b}');
    let mut shown = inert::text(pieces.next().unwrap_or_default());
    for piece in pieces {
        let code = piece.strip_prefix('[').and_then(|rest| rest.split_once('m')).map(|(code, _)| code);
        let is_ours = matches!(code, Some("0" | "1" | "2" | "31" | "32" | "33" | "34" | "35" | "36"));
        shown.push(if is_ours && console::colors_enabled() { '\u{1b}' } else { char::REPLACEMENT_CHARACTER });
        shown += &inert::text(piece);
    }
    if !shown.is_empty() && !shown.ends_with('\n') {
        shown.push('\n');
    }
    print_verbatim(&shown);
}

pub fn print_json(value: &Value) {
    print_verbatim(&inert::json(&format!("{value:#}\n")));
}

static LOST_OUTPUT: OnceLock<std::io::Error> = OnceLock::new();

/// For text that is already escaped for its reader.
pub fn print_verbatim(text: &str) {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // The reader has seen enough, as `head` does.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        Err(error) => drop(LOST_OUTPUT.set(error)),
        Ok(()) => {}
    }
}

/// A command goes on when its output cannot be written, as on a full disk, but it does not then succeed.
pub(super) fn unless_output_was_lost(outcome: Outcome) -> Result<Outcome> {
    match LOST_OUTPUT.get() {
        Some(error) => bail!("cannot write to stdout: {error}"),
        None => Ok(outcome),
    }
}
