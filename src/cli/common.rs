//! The flags that commands share.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::ValueEnum;

use super::output::{print, print_json};
use crate::cluster;
use crate::config::{self, Config};
use crate::model::BadInput;
use crate::plan::{Checkout, Scope};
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

    /// Unlike git, a command does not look upwards. A directory with a config of its own is meant as the root.
    pub fn warn_of_subdirectory(&self) {
        let has_config = config::FILE_NAMES.iter().any(|name| Path::new(name).exists());
        if self.repo != "." || has_config {
            return;
        }
        if let Some(within) = Checkout::of(Path::new(".")).map(|it| it.within).filter(|it| !it.is_root()) {
            let root = vec![".."; within.as_str().split('/').count()].join("/");
            tracing::warn!(
                "{within} is not the repository's root, so the config, bases and apps outside it are not seen; \
                 run this from the root, or pass `--repo {root}`"
            );
        }
    }

    /// The working tree and its config.
    pub fn open(&self) -> Result<(Tree, Config)> {
        self.warn_of_subdirectory();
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
