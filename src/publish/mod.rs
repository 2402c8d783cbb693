//! One `run`: plan on the remote's base branch, select, write and prove each group, then perform the actions.

mod automerge;
mod build;
mod execute;
mod notices;
mod observe;
mod outcome;
mod prepare;
mod record;
mod shared_keys;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use jiff::Timestamp;

pub use outcome::{Published, Run};

use crate::config::{self, Config};
use crate::forge::{self, Forge};
use crate::git::{Author, Base, Mirror, Remote};
use crate::history::Ledger;
use crate::model::{BRANCH_PREFIX, BadInput, Cluster, RepoPath};
use crate::plan::{self, Checkout, Scope};
use crate::report::Templates;
use crate::sizing::{self, Mode};
use crate::tree::Tree;
use crate::{cluster, log};
use execute::Executor;
use observe::Observed;

/// How often a run plans before it settles for a base that keeps moving. The next run rebuilds what is then behind.
const PASSES: usize = 3;
/// Nothing collects a clone's garbage, so it is replaced after this many runs.
const RUNS_PER_CLONE: usize = 200;

#[derive(Clone, Default)]
pub struct Settings {
    /// A URL, a bare repository or a checkout.
    pub repo: String,
    /// `None` is the remote's default branch.
    pub base: Option<String>,
    /// A file on this machine, in place of the base branch's config.
    pub config: Option<PathBuf>,
    /// Its `configured` is filled in from the config, on each run.
    pub access: cluster::Access,
    pub scope: Scope,
    pub forge: forge::ForgeOptions,
    pub dry_run: bool,
    /// Once it is set, a run finishes the pull request that it is at and leaves the rest to the next.
    pub stop: Arc<AtomicBool>,
}

/// Runs the job as often as it is asked to, and keeps its clone in between.
pub struct Publisher {
    settings: Settings,
    origin: Remote,
    /// With the number of runs that it has served.
    clone: Option<(Mirror, usize)>,
}

/// What the stages of one pass share.
struct Job<'a> {
    settings: &'a Settings,
    mirror: &'a Mirror,
    forge: Option<&'a dyn Forge>,
    base: Base,
    config: &'a Config,
    now: Timestamp,
}

impl Publisher {
    /// Checks the settings, and calls no server.
    pub fn new(settings: Settings) -> Result<Self> {
        let publisher = Self { origin: Remote::locate(&settings.repo)?, settings, clone: None };
        publisher.connect()?;
        Ok(publisher)
    }

    /// `Err` means that nothing was published. A group that fails is in [`Run::errors`], and the others are done.
    pub fn run(&mut self, now: Timestamp) -> Result<Run> {
        let forge = self.connect()?;
        let (mirror, runs) = match self.clone.take().filter(|(_, runs)| *runs < RUNS_PER_CLONE) {
            Some(kept) => kept,
            None => (Mirror::new(self.origin.clone())?, 0),
        };
        authenticate(&mirror, forge.as_deref())?;
        let branch = mirror.base_branch(self.settings.base.as_deref())?;
        let (mut passes_left, mut clusters) = (PASSES, None);
        let run = loop {
            passes_left -= 1;
            match self.pass(&mirror, forge.as_deref(), &branch, &mut clusters, now, passes_left == 0)? {
                Some(run) => break run,
                None => log::info(&format!("{branch} has moved during this run; planning again")),
            }
        };
        // A clone that was there when something failed is not trusted again.
        self.clone = run.errors.is_empty().then_some((mirror, runs + 1));
        Ok(run)
    }

    /// Anew for each run, since a key or a token in a mounted file may have been rotated.
    fn connect(&self) -> Result<Option<Box<dyn Forge>>> {
        forge::connect(&self.origin, &self.settings.forge, &forge::Variables::from_env())
    }

    /// `None` if the base has moved under the plan, in which case nothing was written. The first pass reads the
    /// clusters for all, since a snapshot may be a pipe.
    fn pass(
        &self,
        mirror: &Mirror,
        forge: Option<&dyn Forge>,
        branch: &str,
        clusters: &mut Option<Vec<Cluster>>,
        now: Timestamp,
        is_last: bool,
    ) -> Result<Option<Run>> {
        // Listed before the fetch, so that a pull request which merges in between is never opened a second time.
        let open = forge.map(|forge| forge.open_pull_requests(BRANCH_PREFIX)).transpose()?.unwrap_or_default();
        let base = mirror.fetch_base(branch)?;
        let tree = Tree::commit(mirror.git_dir(), base.head)?;
        let config = config::load(&tree, self.settings.config.as_deref())?;
        let templates = templates(&tree, &config)?;
        let look_back = policies(&config).map(|policy| sizing::look_back(&policy)).max().unwrap_or_default();
        mirror.reach(&base, now.checked_sub(look_back).unwrap_or(Timestamp::MIN))?;
        let clusters: &[Cluster] = match clusters {
            Some(read) => read,
            None => clusters.insert(self.clusters(&config)?),
        };
        let ledger = Ledger::local(mirror.git_dir());

        let checkout = Checkout {
            git_dir: mirror.git_dir().to_owned(),
            head: base.head,
            within: RepoPath::root(),
            identity: plan::Identity {
                remotes: self.origin.url().map(ToString::to_string).into_iter().collect(),
                branch: Some(base.branch.clone()),
                default_branch: self.settings.base.is_none().then(|| base.branch.clone()),
            },
        };
        let mut survey = plan::survey(plan::Request {
            tree: &tree,
            config: &config,
            clusters,
            checkout: Some(checkout),
            ledger: &ledger,
            scope: self.settings.scope.clone(),
            mode: Mode { now, preview: false, require_soak: true },
        })?;
        let job = Job { settings: &self.settings, mirror, forge, base, config: &config, now };
        let observed = Observed::read(&job, open)?;
        let prepared = prepare::prepare(&job, &mut survey, &observed, &templates)?;
        if !is_last && !self.settings.dry_run && job.base_has_changed(prepared.reads())? {
            return Ok(None);
        }

        if let Some(forge) = forge.filter(|_| config.has_automerge() && prepared.reads().next().is_some()) {
            match forge.automerge_warnings() {
                Ok(warnings) => warnings.iter().for_each(|warning| log::warn(warning)),
                Err(error) => log::warn(&format!("{error:#}")),
            }
        }
        let mut errors = if self.settings.dry_run { Vec::new() } else { record::record(&job, &survey, clusters) };
        let pull_requests = Executor { job: &job, observed: &observed }.perform(prepared.tasks, &mut errors);
        let (prices, dry_run) = (config.prices.clone(), self.settings.dry_run);
        Ok(Some(Run { plan: prepared.plan, pull_requests, errors, prices, dry_run }))
    }

    fn clusters(&self, config: &Config) -> Result<Vec<Cluster>> {
        let selected = config.environments.iter().filter(|(name, _)| self.settings.scope.has_environment(name));
        let configured = selected.flat_map(|(_, environment)| environment.clusters.clone()).collect();
        cluster::observe(&cluster::Access { configured, ..self.settings.access.clone() })
    }
}

impl Job<'_> {
    fn author(&self) -> Author {
        let configured = self.config.pull_requests.author.clone();
        configured.map_or_else(Author::default, |author| Author { name: author.name, email: author.email })
    }

    /// Whether the remote's base branch now differs from the planned one in the config or in any of these files.
    fn base_has_changed<'f>(&self, mut files: impl Iterator<Item = &'f RepoPath>) -> Result<bool> {
        if !self.mirror.has_moved(&self.base)? {
            return Ok(false);
        }
        let Some(head) = self.mirror.fetch(&format!("refs/heads/{}", self.base.branch))? else { return Ok(true) };
        let changed = self.mirror.changed_files(self.base.head, head)?;
        let is_config = |file: &RepoPath| file.as_str().starts_with(".rightsizer.");
        Ok(files.any(|file| changed.contains(file)) || changed.iter().any(is_config))
    }
}

/// An App's token lasts an hour, and a run that waits out rate limits can last longer.
fn authenticate(mirror: &Mirror, forge: Option<&dyn Forge>) -> Result<()> {
    mirror.authenticate(forge::git_token(mirror.remote(), forge)?);
    Ok(())
}

fn templates(tree: &Tree, config: &Config) -> Result<Templates> {
    let read = |(name, path): (&'static str, &str)| {
        let text = RepoPath::new(path).and_then(|file| tree.text(&file).ok());
        let missing = || BadInput(format!("pullRequests.templates.{name}: the base branch has no text file `{path}`"));
        Ok((name, text.ok_or_else(missing)?))
    };
    Templates::with(&config.pull_requests.templates.named().map(read).collect::<Result<Vec<_>>>()?)
}

fn policies(config: &Config) -> impl Iterator<Item = config::Policy> {
    let of_environment = move |(name, environment): (&String, &config::Environment)| {
        let entries = (0..environment.apps.len()).map(Some).chain([None]);
        entries.map(|entry| config.policy(name, entry)).collect::<Vec<_>>()
    };
    config.environments.iter().flat_map(of_environment).chain([config.policy("", None)])
}
