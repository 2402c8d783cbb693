//! The whole job on a built-in example: a checkout, its remote and a snapshot, all made afresh in one directory.

mod usage;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::build::RepoBuilder;
use git2::{Repository, RepositoryInitOptions, Signature, Time};
use jiff::Timestamp;

use crate::backtest::{self, Backtest, BacktestRequest};
use crate::cluster::{self, Access};
use crate::config::{self, Policy};
use crate::forge::ForgeOptions;
use crate::git::{Author, Mirror, Remote};
use crate::history::Ledger;
use crate::model::units::{date, days, later, midnight};
use crate::model::{COMMIT_TRAILER, Resource};
use crate::plan::Scope;
use crate::publish::{Publisher, Run, RunSettings};
use crate::tree::Tree;

macro_rules! example {
    ($($path:literal,)*) => { [$(($path, include_str!(concat!("demo/example/", $path))),)*] };
}

const MANIFESTS: [(&str, &str); 9] = example![
    "base/kustomization.yaml",
    "base/web.yaml",
    "base/worker.yaml",
    "overlays/prod/autoscaler.yaml",
    "overlays/prod/kustomization.yaml",
    "overlays/prod/search.yaml",
    "overlays/prod/worker.yaml",
    "overlays/staging/kustomization.yaml",
    "payments/prod/payments.yaml",
];
const CUT_FILE: &str = "payments/prod/payments.yaml";
const CONFIG: &str = include_str!("demo/example/rightsizer.yaml");
const SNAPSHOT: &str = include_str!("demo/example/cluster.yaml");

/// Each earlier day's recommendations, in per cent of today's, oldest first. Weekends are quiet.
const CPU_LOAD: [i128; 13] = [96, 88, 93, 62, 55, 90, 100, 97, 91, 95, 60, 57, 92];
const MEMORY_LOAD: [i128; 13] = [90, 92, 92, 85, 78, 91, 96, 98, 97, 98, 88, 80, 95];

pub struct Demo {
    pub checkout: PathBuf,
    pub remote: PathBuf,
    pub snapshot: PathBuf,
    /// Where the backtest is drawn.
    pub page: PathBuf,
}

impl Demo {
    /// Dates count back from `now`, so the example never ages.
    pub fn create(directory: &Path, now: Timestamp) -> Result<Self> {
        let [checkout, remote, snapshot] = ["shop", "remote.git", "cluster.yaml"].map(|name| directory.join(name));
        let demo = Self { checkout, remote, snapshot, page: directory.join("backtest.html") };
        let month_ago = later(now, -days(30)).strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        fs::write(&demo.snapshot, SNAPSHOT.replace("MONTH_AGO", &month_ago))?;
        demo.commit_example(now).context("cannot make the example repository")?;
        demo.record_earlier_days(now).context("cannot record the example's ledger")?;
        Ok(demo)
    }

    /// What `rightsizer run --forge none` does. The checkout then fetches the branches, for a person to look at.
    pub fn run(&self, now: Timestamp) -> Result<Run> {
        let forge = ForgeOptions { forge: Some("none".to_owned()), api_url: None };
        let settings = RunSettings {
            repo: text(&self.remote)?.to_owned(),
            access: self.access(),
            forge,
            ..RunSettings::default()
        };
        let run = Publisher::new(settings)?.run(now)?;
        let refspecs = ["+refs/heads/*:refs/remotes/origin/*", "+refs/rightsizer/*:refs/rightsizer/*"];
        Repository::open(&self.checkout)?.find_remote("origin")?.fetch(&refspecs, None, None)?;
        Ok(run)
    }

    /// What `rightsizer backtest --html` does, on made-up history in place of a server's.
    pub fn backtest(&self, now: Timestamp) -> Result<Backtest> {
        let (tree, to, length) = (&Tree::working(&self.checkout)?, midnight(date(now)), days(42));
        let (config, clusters) = (&config::load(tree, None)?, cluster::observe(&self.access())?);
        let histories = &Vec::from_iter(clusters.iter().map(|cluster| (None, usage::generate(cluster, to, length))));
        let (scope, from) = (Scope::default(), later(to, -length));
        let backtest = backtest::run(&BacktestRequest { tree, config, scope, histories, from, to })?;
        fs::write(&self.page, backtest.html()?).with_context(|| format!("cannot write {}", self.page.display()))?;
        Ok(backtest)
    }

    fn access(&self) -> Access {
        Access { snapshots: vec![(None, self.snapshot.clone())], ..Access::default() }
    }

    /// The shop two months ago, and a cut of the bot's that was merged three days ago.
    fn commit_example(&self, now: Timestamp) -> Result<()> {
        let repository = Repository::init_opts(&self.checkout, RepositoryInitOptions::new().initial_head("main"))?;
        let commit = |files: &[(&str, &str)], message: &str, days_ago| -> Result<()> {
            let mut index = repository.index()?;
            for (path, text) in files {
                let file = self.checkout.join(path);
                fs::create_dir_all(file.parent().unwrap_or(&self.checkout))?;
                fs::write(file, text)?;
                index.add_path(Path::new(path))?;
            }
            index.write()?;
            let (tree, at) = (repository.find_tree(index.write_tree()?)?, later(now, -days(days_ago)));
            let author = Signature::new("rightsizer demo", "demo@example.com", &Time::new(at.as_second(), 0))?;
            let parent = repository.head().and_then(|head| head.peel_to_commit()).ok();
            Ok(repository.commit(Some("HEAD"), &author, &author, message, &tree, &Vec::from_iter(&parent)).map(drop)?)
        };
        commit(&[&MANIFESTS[..], &[(config::FILE_NAME, CONFIG)]].concat(), "Deploy the shop to staging and prod", 60)?;
        let cut = fs::read_to_string(self.checkout.join(CUT_FILE))?.replace("1500m", "400m").replace("2Gi", "1Gi");
        commit(&[(CUT_FILE, &cut)], &format!("Resize payments in prod\n\n{COMMIT_TRAILER}\n"), 3)?;
        RepoBuilder::new().bare(true).clone(text(&self.checkout)?, &self.remote)?.remote_delete("origin")?;
        repository.remote("origin", text(&self.remote)?)?;
        Ok(())
    }

    /// A first run makes no cut, since the soak has yet to start. This is the ledger of two weeks of daily runs.
    fn record_earlier_days(&self, now: Timestamp) -> Result<()> {
        let mirror = Mirror::new(Remote::locate(text(&self.remote)?)?)?;
        mirror.fetch_base("main")?;
        for today in cluster::observe(&self.access())? {
            for ((cpu, memory), days_ago) in
                CPU_LOAD.into_iter().zip(MEMORY_LOAD).zip((1..=CPU_LOAD.len() as i64).rev())
            {
                let mut then = today.clone();
                for advice in then.objects.vpas.iter_mut().flat_map(|vpa| &mut vpa.recommendations) {
                    for (resource, load) in [(Resource::Cpu, cpu), (Resource::Memory, memory)] {
                        advice.target[resource] = advice.target[resource].map(|target| target.scale(load, 100));
                    }
                }
                let day = later(now, -days(days_ago));
                Ledger::publish(
                    &mirror,
                    &Author::default(),
                    &then,
                    |_| true,
                    &Default::default(),
                    day,
                    Policy::default().soak,
                )?;
            }
        }
        Ok(())
    }
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("the path {} is not UTF-8; choose another with --dir", path.display()))
}
