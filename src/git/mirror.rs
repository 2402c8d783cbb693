//! A bare clone in a temporary directory. It holds the refs that were asked for, under the remote's own names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow};
use git2::{Oid, Repository, RepositoryInitOptions};
use jiff::Timestamp;
use secrecy::SecretString;
use tracing::debug;

use super::author::Signer;
use super::local;
use super::network::{Connection, TOKEN_HINT, WHOLE_HISTORY};
use super::remote::{Pushed, RefListing, Remote};
use super::url::GitUrl;
use crate::model::{BRANCH_PREFIX, BadInput, LEDGER_PREFIX};
use crate::shutdown::TemporaryDirectory;

/// The depths to fetch, in turn, until history reaches back far enough.
const DEPTHS: [i32; 3] = [256, 4096, WHOLE_HISTORY];

pub struct Mirror {
    directory: TemporaryDirectory,
    remote: Remote,
    token: Mutex<Option<SecretString>>,
    signer: Mutex<Option<Signer>>,
}

/// The branch that pull requests go into, as it was fetched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Base {
    pub branch: String,
    pub head: Oid,
}

impl Mirror {
    pub fn new(remote: Remote) -> Result<Self> {
        let directory = TemporaryDirectory::new("rightsizer-clone-");
        let directory = directory.context("cannot make a directory for the clone; set TMPDIR to a writable one")?;
        Repository::init_opts(directory.path(), RepositoryInitOptions::new().bare(true).external_template(false))?;
        Ok(Self { directory, remote, token: Mutex::default(), signer: Mutex::default() })
    }

    /// The token for HTTPS. Without one, the URL's own login is used, or else git's credential helper.
    pub fn authenticate(&self, token: Option<SecretString>) {
        *self.token.lock().unwrap_or_else(PoisonError::into_inner) = token;
    }

    /// Signs every commit from now on.
    pub fn sign_with(&self, signer: Option<Signer>) {
        *self.signer.lock().unwrap_or_else(PoisonError::into_inner) = signer;
    }

    pub(super) fn signer(&self) -> Option<Signer> {
        self.signer.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn git_dir(&self) -> &Path {
        self.directory.path()
    }

    pub fn remote(&self) -> &Remote {
        &self.remote
    }

    /// Opened anew each time, since an open repository does not notice that its history has been deepened.
    pub(super) fn open(&self) -> Result<Repository> {
        // Not `open_bare`, which ignores where a shallow history ends.
        Repository::open(self.git_dir()).context("cannot open the clone")
    }

    /// The name of the base branch: `wanted`, or else the remote's default.
    pub fn base_branch(&self, wanted: Option<&str>) -> Result<String> {
        let listing = self.list()?;
        let remote = &self.remote;
        let branch = wanted.or(listing.head.as_deref()).map(|name| name.strip_prefix("refs/heads/").unwrap_or(name));
        let exists = |branch: &&str| listing.refs.contains_key(&format!("refs/heads/{branch}"));
        // `git init --bare` leaves HEAD on a branch that may never be pushed.
        let branches = listing.refs.keys().filter_map(|name| name.strip_prefix("refs/heads/"));
        let people: Vec<&str> = branches.filter(|branch| !branch.starts_with(BRANCH_PREFIX)).collect();
        match (branch.filter(exists), wanted, &people[..]) {
            (Some(branch), ..) | (None, None, &[branch]) => Ok(branch.to_owned()),
            (None, Some(wanted), _) => Err(BadInput(format!("{remote} has no branch `{wanted}`; check --base")).into()),
            (None, None, []) => {
                Err(BadInput(format!("{remote} has no default branch, and no other; commit and push first")).into())
            }
            (None, None, _) => Err(BadInput(format!("{remote} has no default branch; name one with --base")).into()),
        }
    }

    /// Brings the base branch, the bot's branches and the ledgers up to date.
    pub fn fetch_base(&self, branch: &str) -> Result<Base> {
        let name = format!("refs/heads/{branch}");
        let depth = if self.open()?.refname_to_id(&name).is_ok() { 0 } else { DEPTHS[0] };
        self.fetch_to(&[name.clone(), format!("refs/heads/{BRANCH_PREFIX}*"), format!("{LEDGER_PREFIX}*")], depth)?;
        let head = self.open()?.refname_to_id(&name).with_context(|| format!("{} has no {name}", self.remote))?;
        Ok(Base { branch: branch.to_owned(), head })
    }

    /// Brings one ref up to date, and gives its commit.
    pub fn fetch(&self, name: &str) -> Result<Option<Oid>> {
        self.fetch_to(&[name.to_owned()], 0)?;
        Ok(self.open()?.refname_to_id(name).ok())
    }

    /// Deepens the clone until the base branch's history reaches back to `since`.
    pub fn reach(&self, base: &Base, since: Timestamp) -> Result<()> {
        for depth in &DEPTHS[1..] {
            let repository = self.open()?;
            let line = std::iter::successors(repository.find_commit(base.head).ok(), |commit| commit.parent(0).ok());
            // The oldest commit of a shallow clone cannot be compared with its parent.
            let reaches = line.skip(1).any(|commit| commit.time().seconds() < since.as_second());
            if reaches || !repository.is_shallow() {
                break;
            }
            self.fetch_to(&[format!("refs/heads/{}", base.branch)], *depth)?;
        }
        Ok(())
    }

    /// Whether the remote's base branch is no longer the one that was fetched.
    pub fn has_moved(&self, base: &Base) -> Result<bool> {
        Ok(self.list()?.refs.get(&format!("refs/heads/{}", base.branch)) != Some(&base.head))
    }

    /// Those of these branches that the remote has now.
    pub fn existing(&self, mut branches: BTreeSet<String>) -> Result<BTreeSet<String>> {
        if !branches.is_empty() {
            let refs = self.list()?.refs;
            branches.retain(|branch| refs.contains_key(&format!("refs/heads/{branch}")));
        }
        Ok(branches)
    }

    /// The bot's branches as they were last fetched or pushed.
    pub fn branches(&self) -> Result<BTreeMap<String, Oid>> {
        let repository = self.open()?;
        let refs = repository.references_glob(&format!("refs/heads/{BRANCH_PREFIX}*"))?;
        Ok(refs.flatten().filter_map(|branch| Some((branch.shorthand().ok()?.to_owned(), branch.target()?))).collect())
    }

    /// Moves the remote's ref to `new`, provided that it still holds `expected`. `None` is a ref that does not exist.
    pub fn push(&self, name: &str, expected: Option<Oid>, new: Option<Oid>) -> Result<Pushed> {
        debug!("git push {name} to {}, from {expected:?} to {new:?}", self.remote);
        let repository = self.open()?;
        let pushed = match &self.remote {
            Remote::Local(remote) => local::push(&repository, remote, name, expected, new),
            Remote::Network(url) => self.connect(url)?.push(name, expected, new),
        };
        let pushed = pushed.map_err(|error| self.obstacle_to(name).unwrap_or(error))?;
        if pushed == Pushed::Done {
            set_ref(&repository, name, new)?;
        }
        Ok(pushed)
    }

    /// Git cannot have both `a` and `a/b`, and `rightsizer` is a likely name for the branch that installs the bot.
    fn obstacle_to(&self, name: &str) -> Option<anyhow::Error> {
        let is_above = |other: &String| name.strip_prefix(other).is_some_and(|rest| rest.starts_with('/'));
        let other = self.list().ok()?.refs.into_keys().find(is_above)?;
        Some(anyhow!("{} has {other}, so git cannot have {name} too; rename or delete the former", self.remote))
    }

    /// Whether the credentials may push at all. It changes nothing, so it cannot tell what a hook would say.
    pub fn check_push(&self) -> Result<()> {
        match &self.remote {
            Remote::Local(_) => Ok(()),
            Remote::Network(url) => self.connect(url)?.check_push(),
        }
    }

    fn list(&self) -> Result<RefListing> {
        match &self.remote {
            Remote::Local(remote) => local::list(remote),
            Remote::Network(url) => self.connect(url)?.list(),
        }
    }

    /// Each pattern is a ref's full name, or a prefix and `*`. Refs that the remote has lost are dropped.
    fn fetch_to(&self, patterns: &[String], depth: i32) -> Result<()> {
        let remote = match &self.remote {
            Remote::Local(remote) => remote,
            Remote::Network(url) => {
                let refspecs: Vec<String> = patterns.iter().map(|pattern| format!("+{pattern}:{pattern}")).collect();
                return self.connect(url)?.fetch(&refspecs, depth);
            }
        };
        debug!("git fetch {} from {}", patterns.join(" "), self.remote);
        local::borrow_objects(self.git_dir(), remote)?;
        let (repository, theirs, ours) = (self.open()?, local::list(remote)?.refs, local::list(self.git_dir())?.refs);
        let matches =
            |name: &str, pattern: &str| pattern.strip_suffix('*').map_or(name == pattern, |p| name.starts_with(p));
        for name in ours.keys().chain(theirs.keys()).filter(|name| patterns.iter().any(|p| matches(name, p))) {
            set_ref(&repository, name, theirs.get(name).copied())?;
        }
        Ok(())
    }

    fn connect(&self, url: &GitUrl) -> Result<Connection> {
        let token = self.token.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Ok(Connection { repository: self.open()?, url: url.clone(), token, login_hint: TOKEN_HINT })
    }
}

fn set_ref(repository: &Repository, name: &str, target: Option<Oid>) -> Result<(), git2::Error> {
    match target {
        Some(target) => repository.reference(name, target, true, "").map(drop),
        None => repository.find_reference(name).map_or(Ok(()), |mut reference| reference.delete()),
    }
}
