//! The stages of a run, in order.

use anyhow::Result;
use jiff::Timestamp;
use tracing::{info, warn};

use super::dashboard::{self, Dashboard};
use super::outcome::Run;
use super::pass::{Pass, RunSettings};
use super::{execute, observe, prepare, record};
use crate::config::{self, Config};
use crate::forge::{self, Forge};
use crate::git::{Mirror, Remote};
use crate::history::Ledger;
use crate::model::{BRANCH_PREFIX, BadInput, Cluster, RepoPath};
use crate::report::Templates;
use crate::sizing::{self, Mode};
use crate::tree::Tree;
use crate::{cluster, plan};

/// How often a run plans before it settles for a base that keeps moving. The next run rebuilds what is then behind.
const PASSES: usize = 3;
/// Nothing collects a clone's garbage, so it is replaced after this many runs.
const RUNS_PER_CLONE: usize = 200;

/// Runs the job as often as it is asked to, and keeps its clone in between.
pub struct Publisher {
    settings: RunSettings,
    remote: Remote,
    /// With the number of runs that it has served.
    clone: Option<(Mirror, usize)>,
}

impl Publisher {
    /// Checks the settings, and calls no server.
    pub fn new(settings: RunSettings) -> Result<Self> {
        let publisher = Self { remote: Remote::locate(&settings.repo)?, settings, clone: None };
        publisher.connect()?;
        forge::signing_key(&forge::EnvVariables::from_env())?;
        Ok(publisher)
    }

    /// `Err` means that nothing was published. A group that fails is in [`Run::errors`], and the others are done.
    pub fn run(&mut self, now: Timestamp) -> Result<Run> {
        let forge = self.connect()?;
        let (mirror, runs) = match self.clone.take().filter(|(_, runs)| *runs < RUNS_PER_CLONE) {
            Some(kept) => kept,
            None => (Mirror::new(self.remote.clone())?, 0),
        };
        mirror.authenticate(forge::git_token(&self.remote, forge.as_deref())?);
        let branch = mirror.base_branch(self.settings.base.as_deref())?;
        let (mut passes_left, mut clusters) = (PASSES, None);
        let run = loop {
            passes_left -= 1;
            match self.pass(&mirror, forge.as_deref(), &branch, &mut clusters, now, passes_left == 0)? {
                Some(run) => break run,
                None => info!("{branch} has moved during this run; planning again"),
            }
        };
        // A clone that was there when something failed is not trusted again.
        self.clone = run.errors.is_empty().then_some((mirror, runs + 1));
        Ok(run)
    }

    /// Anew for each run, since a key or a token in a mounted file may have been rotated.
    fn connect(&self) -> Result<Option<Box<dyn Forge>>> {
        forge::connect(&self.remote, &self.settings.forge, &forge::EnvVariables::from_env())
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
        mirror.sign_with(forge::signer(
            &forge::EnvVariables::from_env(),
            forge,
            config.pull_requests.author.is_some(),
        )?);
        let clusters: &[Cluster] = match clusters {
            Some(read) => read,
            None => clusters.insert(self.clusters(&config)?),
        };
        let look_back =
            policies(&config).map(|policy| sizing::most_history(&policy, clusters)).max().unwrap_or_default();
        let look_back = if config.pull_requests.dashboard { look_back.max(dashboard::FREED_WITHIN) } else { look_back };
        mirror.reach(&base, now.checked_sub(look_back).unwrap_or(Timestamp::MIN))?;

        let checkout = plan::Checkout {
            git_dir: mirror.git_dir().to_owned(),
            head: base.head,
            within: RepoPath::root(),
            identity: plan::Identity {
                remotes: self.remote.url().map(ToString::to_string).into_iter().collect(),
                branch: Some(base.branch.clone()),
                default_branch: self.settings.base.is_none().then(|| base.branch.clone()),
            },
        };
        let ledger = Ledger::local(mirror.git_dir());
        let mut survey = plan::survey(plan::Request {
            tree: &tree,
            config: &config,
            clusters,
            checkout: Some(checkout),
            ledger: &ledger,
            scope: self.settings.scope.clone(),
            mode: Mode { now, preview: false, require_soak: true },
        })?;
        let me = forge.map(Forge::me).transpose()?.unwrap_or_default();
        let pass = Pass { settings: &self.settings, mirror, forge, me, base, config: &config, now };
        // The pull requests matter more than the dashboard, so they go ahead without it.
        let mut errors = Vec::new();
        let dashboard =
            Dashboard::find(&pass, clusters).map_err(|error| errors.push(format!("{error:#}"))).ok().flatten();
        let ticks = dashboard.as_ref().map(|dashboard| &dashboard.ticks);
        let prepared = prepare::prepare(&pass, &mut survey, observe::branches(&pass, open)?, &templates, ticks)?;
        let (dry_run, built) = (self.settings.dry_run, || prepared.tasks.iter().flat_map(|task| &task.built));
        if !is_last && !dry_run && pass.base_has_changed(built().flat_map(|built| &built.reads))? {
            return Ok(None);
        }

        if let Some(forge) = forge.filter(|_| config.has_automerge() && built().next().is_some()) {
            match forge.automerge_warnings() {
                Ok(warnings) => warnings.iter().for_each(|warning| warn!("{warning}")),
                Err(error) => warn!("{error:#}"),
            }
        }
        let soak = policies(&config).map(|policy| policy.soak).max().unwrap_or_default();
        if !dry_run {
            errors.extend(record::record(&pass, &survey, clusters, soak));
        }
        let pull_requests = execute::perform(&pass, &prepared, &mut errors);
        let shown = dashboard.map(|dashboard| dashboard.show(&survey, &prepared, &pull_requests));
        let dashboard = shown.and_then(|shown| shown.map_err(|error| errors.push(format!("{error:#}"))).ok());
        Ok(Some(Run { plan: prepared.plan, pull_requests, errors, dashboard, prices: config.prices.clone(), dry_run }))
    }

    fn clusters(&self, config: &Config) -> Result<Vec<Cluster>> {
        let configured = config.cluster_globs(|name| self.settings.scope.has_environment(name));
        cluster::observe(&cluster::Access { configured, described: config.servers(), ..self.settings.access.clone() })
    }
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
