//! A team's repository on a forge, a cluster as a snapshot, and the bot's runs against both.

use std::fs::File;
use std::io::Write;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Repo, Run, container, deployment, rightsizer, vpa, yaml};
use crate::support::forge::{Pull, TestForge, git};

/// Each app of `apps/` in `prod` and `staging`. The soak is off, so that cuts need no ledger.
pub const CONFIG: &str = "\
policy: {soak: 0s}
environments:
  prod: {apps: [{path: apps/*/prod}]}
  staging: {apps: [{path: apps/*/staging}]}
";

/// Adds an app whose one container, `app`, requests 1 core and 1Gi, with a limit of 2Gi.
pub fn add_app(repo: &Repo, name: &str) {
    let workload = deployment(name, &[container("app", "1/1Gi", "-/2Gi")]);
    repo.write(&format!("apps/{name}/base/app.yaml"), &yaml(&[workload]));
    repo.write(&format!("apps/{name}/base/kustomization.yaml"), "resources:\n- app.yaml\n");
    for environment in ["prod", "staging"] {
        let kustomization = format!("namespace: {environment}\nresources:\n- ../base\n");
        repo.write(&format!("apps/{name}/{environment}/kustomization.yaml"), &kustomization);
    }
}

pub fn repository(apps: &[&str], config: &str) -> Repo {
    let repo = Repo::new();
    apps.iter().for_each(|name| add_app(&repo, name));
    repo.write(".rightsizer.yaml", config).commit("Add the apps");
    repo
}

/// A VPA in `prod` with a target such as `500m/1Gi`.
pub fn wants(name: &str, target: &str) -> Value {
    vpa("prod", name, &[("app", target)])
}

/// Each entry of a run's `pullRequests` as `action environment/app`, sorted.
pub fn actions(run: &Run) -> Vec<String> {
    let json = run.json();
    let tell = |entry: &Value| {
        let group = entry["branch"].as_str().unwrap().rsplit('/').next().unwrap();
        let app = group.trim_start_matches("apps-").split('-').next().unwrap();
        format!("{} {}/{app}", entry["action"].as_str().unwrap(), entry["environment"].as_str().unwrap())
    };
    let mut actions: Vec<String> = json["pullRequests"].as_array().unwrap().iter().map(tell).collect();
    actions.sort();
    actions
}

pub struct Site<'a> {
    pub forge: &'a TestForge,
    /// A person's checkout.
    pub repo: Repo,
}

impl<'a> Site<'a> {
    /// `more` is appended to [`CONFIG`].
    pub fn new(forge: &'a TestForge, apps: &[&str], more: &str) -> Self {
        Self::of(forge, repository(apps, &format!("{CONFIG}{more}\n")))
    }

    pub fn of(forge: &'a TestForge, repo: Repo) -> Self {
        forge.push(repo.path(), &["main"]);
        Self { forge, repo }
    }

    /// `run` against the forge, with JSON output and no cluster yet.
    pub fn bot(&self, args: &[&str]) -> Command {
        let mut command = rightsizer(&["run", "--output", "json", "--repo", &self.forge.git_url]);
        command.args(self.forge.flags()).args(args).env("RIGHTSIZER_TOKEN", &self.forge.token);
        command
    }

    pub fn command(&self, cluster: &[Value], args: &[&str]) -> Command {
        self.bot(&[&["--snapshot", &self.repo.snapshot(cluster)], args].concat())
    }

    pub fn run_with(&self, cluster: &[Value], args: &[&str]) -> Run {
        let run = Run::of(&mut self.command(cluster, args));
        self.forge.settle();
        run
    }

    /// A run during which something happens: after it has read the forge, and before it has decided anything.
    pub fn run_during(&self, cluster: &[Value], args: &[&str], meanwhile: impl FnOnce()) -> Run {
        let (snapshot, pipe) = (std::fs::read(self.repo.snapshot(cluster)).unwrap(), self.repo.beside("pipe"));
        assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        let mut command = self.bot(&[&["--snapshot", pipe.to_str().unwrap()], args].concat());
        let ended = pipe.clone();
        let run = std::thread::spawn(move || {
            let run = Run::of(&mut command);
            // Wakes the test if the run has ended before it read the snapshot.
            (run, File::options().read(true).write(true).open(ended).unwrap())
        });
        let mut writer = File::options().write(true).open(&pipe).unwrap();
        meanwhile();
        writer.write_all(&snapshot).unwrap();
        drop(writer);
        let (run, _) = run.join().unwrap();
        std::fs::remove_file(pipe).unwrap();
        self.forge.settle();
        run
    }

    /// A run that succeeds, as its actions.
    #[track_caller]
    pub fn run(&self, cluster: &[Value]) -> Vec<String> {
        actions(&self.run_with(cluster, &[]).exits(0))
    }

    #[track_caller]
    pub fn only_open(&self) -> Pull {
        let mut open = self.forge.open_pulls();
        assert_eq!(open.len(), 1, "{open:#?}");
        open.remove(0)
    }

    /// What `git ls-remote` prints for the branches and the ledgers.
    pub fn refs(&self) -> String {
        git(self.repo.path(), &["ls-remote", &self.forge.person_url(), "refs/heads/*", "refs/rightsizer/*"])
    }

    /// Checks out a ref as the forge has it now, and gives its commit.
    pub fn visit(&self, name: &str) -> String {
        git(self.repo.path(), &["fetch", "-q", &self.forge.person_url(), name]);
        self.repo.git(&["checkout", "-q", "--detach", "FETCH_HEAD"]);
        self.repo.git(&["rev-parse", "HEAD"])
    }

    /// What a branch's last commit adds and removes.
    pub fn diff(&self, branch: &str) -> String {
        self.visit(branch);
        self.repo.git(&["diff", "HEAD^", "HEAD"])
    }

    /// A person commits a change to a branch, and pushes it. Gives the commit.
    pub fn change(&self, branch: &str, change: impl FnOnce(&Repo)) -> String {
        self.visit(branch);
        change(&self.repo);
        let commit = self.repo.commit("Change something");
        self.forge.push(self.repo.path(), &[&format!("HEAD:refs/heads/{branch}")]);
        commit
    }

    pub fn write(&self, branch: &str, file: &str, text: &str) -> String {
        self.change(branch, |repo| {
            repo.write(file, text);
        })
    }
}
