//! What the fake remembers, and how pull requests follow their branches.

use git2::{Oid, Repository};
use jiff::Timestamp;
use tempfile::TempDir;

use super::{Dialect, Fault, Requirement};
use crate::support::forge::PERSON;

/// GitHub counts issues and pull requests together. Here a pull request's number is also its position.
pub const FIRST_ISSUE: u64 = 1_000_000;

pub struct State {
    pub url: String,
    pub dialect: Dialect,
    /// The bare repository.
    pub directory: TempDir,
    /// Number 1 first.
    pub pulls: Vec<Pull>,
    /// Numbered from `FIRST_ISSUE`, with the fields that an issue shares with a pull request.
    pub issues: Vec<Pull>,
    /// Id 1 first.
    pub comments: Vec<Comment>,
    pub labels: Vec<String>,
    pub requirement: Option<Requirement>,
    /// Every pull request has the check or the approval that is required.
    pub is_requirement_met: bool,
    pub allows_auto_merge: bool,
    pub app_key: Option<jsonwebtoken::DecodingKey>,
    pub page_size: usize,
    pub faults: Vec<(String, String, Fault)>,
    pub writes_left: Option<usize>,
    pub requests: Vec<String>,
    /// The person closes this pull request, or merges it, as the next push to its branch arrives.
    pub ends_at_push: Option<(usize, bool)>,
    pub mismatches: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Pull {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub author: &'static str,
    pub branch: String,
    pub head_sha: String,
    pub from_fork: bool,
    pub base: String,
    pub labels: Vec<String>,
    pub reviewers: Vec<String>,
    pub draft: bool,
    /// The method.
    pub auto_merge: Option<String>,
    pub created_at: Timestamp,
    pub closed: Option<(&'static str, Timestamp)>,
    pub merged: bool,
    pub merge_commit: Option<String>,
}

pub struct Comment {
    pub id: u64,
    pub pull: u64,
    pub author: &'static str,
    pub body: String,
}

impl Pull {
    pub fn close(&mut self, by: &'static str) {
        self.closed.get_or_insert((by, Timestamp::now()));
        self.auto_merge = None;
    }
}

impl State {
    pub fn new(url: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        Repository::init_opts(directory.path(), git2::RepositoryInitOptions::new().bare(true).initial_head("main"))
            .unwrap();
        Self {
            url: url.into(),
            dialect: Dialect::default(),
            directory,
            pulls: Vec::new(),
            issues: Vec::new(),
            comments: Vec::new(),
            labels: Vec::new(),
            requirement: None,
            is_requirement_met: false,
            allows_auto_merge: true,
            app_key: None,
            page_size: 100,
            faults: Vec::new(),
            writes_left: None,
            requests: Vec::new(),
            ends_at_push: None,
            mismatches: Vec::new(),
        }
    }

    pub fn blocks_merges(&self) -> bool {
        self.requirement.is_some() && !self.is_requirement_met
    }

    pub fn git(&self) -> Repository {
        Repository::open_bare(self.directory.path()).unwrap()
    }

    pub fn add_pull(&mut self, author: &'static str, branch: &str, base: &str) -> &mut Pull {
        let number = self.pulls.len() as u64 + 1;
        let (branch, base, created_at) = (branch.into(), base.into(), Timestamp::now());
        self.pulls.push(Pull { number, author, branch, base, created_at, head_sha: "0".repeat(40), ..Pull::default() });
        self.pulls.last_mut().unwrap()
    }

    pub fn add_history(&mut self, pulls: usize) {
        for index in 0..pulls {
            let pull = self.add_pull(PERSON, &format!("feature/{index}"), "main");
            pull.close(PERSON);
            pull.merged = true;
        }
    }

    /// As on GitHub, a pull request closes when its branch is deleted or has nothing that its base lacks.
    pub fn follow_branches(&mut self, pusher: &'static str) {
        let git = self.git();
        for pull in self.pulls.iter_mut().filter(|pull| pull.closed.is_none() && !pull.from_fork) {
            let (Some(head), Some(base)) = (tip(&git, &pull.branch), tip(&git, &pull.base)) else {
                pull.close(pusher);
                continue;
            };
            if !is_ahead(&git, head, base) {
                pull.merged = pull.head_sha == head.to_string();
                pull.close(pusher);
            }
            pull.auto_merge.take_if(|_| self.dialect.push_ends_auto_merge && pull.head_sha != head.to_string());
            pull.head_sha = head.to_string();
            git.reference(&format!("{}/{}/head", self.dialect.head_refs, pull.number), head, true, "").unwrap();
        }
    }

    /// `commands` is the body of a push.
    pub fn before_push(&mut self, commands: &[u8]) {
        let commands = String::from_utf8_lossy(commands);
        match self.ends_at_push.take_if(|(index, _)| commands.contains(&self.pulls[*index].branch)) {
            Some((index, true)) => assert!(self.merge(index, PERSON, false, None)),
            Some((index, false)) => self.pulls[index].close(PERSON),
            None => {}
        }
    }

    /// Merges the base into the branch.
    pub fn update_branch(&mut self, index: usize, by: &'static str) {
        let (git, pull) = (self.git(), &self.pulls[index]);
        let [head, base] = [&pull.branch, &pull.base].map(|name| git.find_commit(tip(&git, name).unwrap()).unwrap());
        let tree = git.merge_commits(&head, &base, None).unwrap().write_tree_to(&git).unwrap();
        let (person, name) =
            (git2::Signature::now(by, "person@users.example").unwrap(), format!("refs/heads/{}", pull.branch));
        git.commit(Some(&name), &person, &person, "Merge the base", &git.find_tree(tree).unwrap(), &[&head, &base])
            .unwrap();
        self.follow_branches(by);
    }

    /// False on a conflict.
    pub fn merge(&mut self, index: usize, by: &'static str, keep_commits: bool, message: Option<&str>) -> bool {
        let (git, pull) = (self.git(), &mut self.pulls[index]);
        let commit = |branch| git.find_commit(tip(&git, branch).unwrap()).unwrap();
        let (base, head) = (commit(&pull.base), commit(&pull.branch));
        let Ok(tree) = git.merge_commits(&base, &head, None).unwrap().write_tree_to(&git) else { return false };
        let committer = git2::Signature::now("GitHub", "noreply@github.com").unwrap();
        let message = format!("{} (#{})\n\n{}", pull.title, pull.number, message.unwrap_or(head.message().unwrap()));
        // A squash is credited to the account that opened the pull request.
        let opener = git2::Signature::now(pull.author, &format!("{}@users.example", pull.author)).unwrap();
        let (author, parents) =
            if keep_commits { (committer.clone(), vec![&base, &head]) } else { (opener, vec![&base]) };
        let name = format!("refs/heads/{}", pull.base);
        let commit = git.commit(Some(&name), &author, &committer, &message, &git.find_tree(tree).unwrap(), &parents);
        pull.merge_commit = Some(commit.unwrap().to_string());
        pull.close(by);
        pull.merged = true;
        true
    }
}

pub fn tip(git: &Repository, branch: &str) -> Option<Oid> {
    git.refname_to_id(&format!("refs/heads/{branch}")).ok()
}

pub fn is_ahead(git: &Repository, head: Oid, base: Oid) -> bool {
    git.graph_ahead_behind(head, base).unwrap().0 > 0
}
