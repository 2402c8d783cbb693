//! Whether a source is this repository, on the branch that pull requests go to.

use crate::git::GitUrl;
use crate::specs::flux;

const USUAL_DEFAULTS: [&str; 2] = ["main", "master"];

#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub remotes: Vec<String>,
    /// The one that is checked out, or that pull requests go to.
    pub branch: Option<String>,
    pub default_branch: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Revision<'a> {
    /// Whichever branch is the repository's default.
    Default,
    Branch(&'a str),
    /// A commit, a tag or a range of versions.
    Pinned(&'a str),
}

impl<'a> Revision<'a> {
    /// Argo CD has one field for all three, so a commit or a version is known by its look.
    pub fn of_argo(name: &'a str) -> Self {
        let is_commit = name.len() >= 7 && name.chars().all(|c| c.is_ascii_hexdigit());
        let is_version = name.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit() || "*^~<>=".contains(c));
        match name {
            "" | "HEAD" => Self::Default,
            _ if is_commit || is_version => Self::Pinned(name),
            _ => Self::of_name(name),
        }
    }

    /// In Flux's order of precedence. A GitRepository with no `ref` follows `master`.
    pub fn of_flux(revision: &'a flux::GitRef) -> Self {
        let field = |name: &'a String| Some(name.as_str()).filter(|name| !name.is_empty());
        (field(&revision.commit).map(Self::Pinned))
            .or(field(&revision.name).map(Self::of_name))
            .or(field(&revision.semver).or(field(&revision.tag)).map(Self::Pinned))
            .unwrap_or(Self::Branch(field(&revision.branch).unwrap_or("master")))
    }

    /// Empty for the default branch.
    pub fn name(self) -> &'a str {
        match self {
            Self::Default => "",
            Self::Branch(name) | Self::Pinned(name) => name,
        }
    }

    fn of_name(name: &'a str) -> Self {
        match name.strip_prefix("refs/heads/") {
            None if name.starts_with("refs/") => Self::Pinned(name),
            branch => Self::Branch(branch.unwrap_or(name)),
        }
    }
}

/// Why a commit here does not reach a source. Each holds the rest of a sentence whose subject reads from it.
#[derive(Debug, PartialEq, Eq)]
pub enum Elsewhere {
    Repository(String),
    Revision(String),
}

impl Elsewhere {
    pub fn cause(&self) -> &str {
        match self {
            Self::Repository(cause) | Self::Revision(cause) => cause,
        }
    }
}

/// An [`Identity`], with the branch settled against what the deployers follow.
#[derive(Debug, Default)]
pub struct Tracking {
    /// Empty where no remote has a host, so that URLs cannot be compared.
    remotes: Vec<Address>,
    /// `None` stands for the default branch, whatever it is called.
    branch: Option<String>,
    is_default: bool,
    /// Whether a commit or a tag counts as this branch, which it will be once its pin has moved.
    pub accepts_pins: bool,
}

impl Tracking {
    /// A branch that no deployer follows is someone's work in progress, which is meant for the default branch.
    /// `sources` are URLs, each with the name of a revision.
    pub fn new(identity: &Identity, sources: impl Iterator<Item = (String, String)>) -> Self {
        let remotes = identity.remotes.iter().filter_map(|url| Address::parse(url)).collect();
        let repository = Self { remotes, ..Self::default() };
        let followed = sources.filter(|(url, _)| repository.is_repository(url, true));
        let followed = Vec::from_iter(followed.map(|(_, revision)| revision));
        let is_followed = |name: &&String| followed.contains(name);
        let branch = identity.branch.iter().chain(&identity.default_branch).find(is_followed).cloned();
        let is_default = branch.as_ref().is_none_or(|branch| match &identity.default_branch {
            Some(default) => branch == default,
            None => USUAL_DEFAULTS.contains(&branch.as_str()),
        });
        Self { branch, is_default, ..repository }
    }

    /// `has_path` says whether this checkout has the path that the source names.
    pub fn check(&self, url: &str, revision: Revision, has_path: bool) -> Result<(), Elsewhere> {
        if !self.is_repository(url, has_path) {
            let shown = Address::parse(url).map(|Address { host, path }| format!(", {host}/{path}"));
            return Err(Elsewhere::Repository(format!("reads another repository{}", shown.unwrap_or_default())));
        }
        let own = self.branch.as_deref();
        match revision {
            Revision::Branch(name) | Revision::Pinned(name) if Some(name) == own => Ok(()),
            Revision::Branch(name) if own.is_none() && USUAL_DEFAULTS.contains(&name) => Ok(()),
            Revision::Default if self.is_default => Ok(()),
            Revision::Pinned(_) if self.accepts_pins => Ok(()),
            Revision::Default => Err(Elsewhere::Revision("follows the default branch, not this one".to_owned())),
            Revision::Branch(name) => Err(Elsewhere::Revision(format!("follows another branch, `{name}`"))),
            Revision::Pinned(name) => Err(Elsewhere::Revision(format!("is pinned to `{name}`"))),
        }
    }

    /// Whether two URLs are of different repositories, where no remote tells which of them is this one.
    pub fn tells_apart(&self, one: &str, other: &str) -> bool {
        let addresses = Address::parse(one).zip(Address::parse(other));
        self.remotes.is_empty() && addresses.is_some_and(|(one, other)| !one.is_same(&other))
    }

    fn is_repository(&self, url: &str, has_path: bool) -> bool {
        match Address::parse(url) {
            Some(address) if !self.remotes.is_empty() => self.remotes.iter().any(|remote| remote.is_same(&address)),
            _ => has_path,
        }
    }
}

/// What is left of a git URL without its scheme, user, port and a forge's ways of spelling a path.
#[derive(Debug, PartialEq, Eq)]
struct Address {
    host: String,
    path: String,
}

impl Address {
    /// `None` for a local path, and for a URL with a variable in it.
    fn parse(url: &str) -> Option<Self> {
        let url = GitUrl::parse(&url.to_lowercase()).filter(|_| !url.contains("${"))?;
        let (host, path) = (url.host(), url.path());
        let host = ["ssh.", "altssh.", "www."].iter().find_map(|prefix| host.strip_prefix(prefix)).unwrap_or(host);
        // Bitbucket Server puts `scm` in its HTTPS paths; Azure DevOps `_git` there, and `v3` in its SSH paths.
        let path = ["scm/", "v3/"].iter().find_map(|prefix| path.strip_prefix(prefix)).unwrap_or(path);
        Some(Self { host: host.to_owned(), path: path.replace("/_git/", "/") })
    }

    /// An SSH alias, a tunnel or a Service's name says nothing about which server it is.
    fn is_same(&self, other: &Self) -> bool {
        let is_alias = |host: &str| {
            !host.contains('.')
                || host.starts_with("127.")
                || host.ends_with(".svc")
                || host.ends_with(".cluster.local")
        };
        // `github.com-work` is the usual name for an SSH alias with a key of its own.
        let extends = |long: &str, short: &str| long.strip_prefix(short).is_some_and(|rest| rest.starts_with('-'));
        let (a, b) = (self.host.as_str(), other.host.as_str());
        self.path == other.path && (a == b || is_alias(a) || is_alias(b) || extends(a, b) || extends(b, a))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const URL: &str = "https://git.example.com/acme/gitops.git";

    fn tracking(remote: &str, branch: &str, followed: &[&str]) -> Tracking {
        let identity =
            Identity { remotes: vec![remote.to_owned()], branch: Some(branch.to_owned()), default_branch: None };
        Tracking::new(&identity, followed.iter().map(|name| (URL.to_owned(), name.to_string())))
    }

    #[test]
    fn one_repository_has_many_spellings() {
        for (remote, source) in [
            (URL, "git@git.example.com:Acme/GitOps.git"),
            (URL, "git@git.example.com/acme/gitops"),
            (URL, "ssh://git@ssh.git.example.com:443/acme/gitops/"),
            (URL, "http://gitea-http.gitea.svc:3000/acme/gitops"),
            ("git@git.example.com-work:acme/gitops", URL),
            ("https://token@dev.azure.com/acme/shop/_git/gitops", "git@ssh.dev.azure.com:v3/acme/shop/gitops"),
            ("https://git.example.com/scm/acme/gitops.git", "ssh://git@git.example.com:7999/acme/gitops.git"),
        ] {
            assert_eq!(tracking(remote, "main", &[]).check(source, Revision::Default, false), Ok(()), "{source}");
        }
        let other = |url| tracking(URL, "main", &[]).check(url, Revision::Default, true).unwrap_err();
        assert_eq!(
            other("https://a:b@git.example.com/acme/app").cause(),
            "reads another repository, git.example.com/acme/app"
        );
        assert!(matches!(other("git@git.example.com/acme/app"), Elsewhere::Repository(_)));
        assert!(matches!(other("https://other.example.com/acme/gitops"), Elsewhere::Repository(_)));
    }

    #[test]
    fn without_a_hosted_remote_the_path_decides() {
        let local = tracking("/srv/git/gitops.git", "main", &[]);
        assert!(local.check(URL, Revision::Default, true).is_ok());
        assert!(local.check(URL, Revision::Default, false).is_err());
    }

    #[test]
    fn a_branch_counts_if_a_deployer_follows_it() {
        let reached = |branch| {
            let tracking = tracking(URL, branch, &["main", "staging"]);
            let revisions = [Revision::Default, Revision::Branch("main"), Revision::Branch("staging")];
            revisions.map(|revision| tracking.check(URL, revision, true).is_ok())
        };
        assert_eq!(reached("main"), [true, true, false]);
        assert_eq!(reached("fix-typo"), [true, true, false]);
        assert_eq!(reached("staging"), [false, false, true]);
    }

    #[test]
    fn the_default_branch_may_have_any_name() {
        for branch in ["develop", "fix-typo"] {
            let (remotes, default_branch) = (vec![URL.to_owned()], Some("develop".to_owned()));
            let identity = Identity { remotes, branch: Some(branch.to_owned()), default_branch };
            let revisions = [Revision::Default, Revision::Branch("develop"), Revision::Branch("main")];
            let tracking = Tracking::new(
                &identity,
                revisions.into_iter().map(|revision| (URL.to_owned(), revision.name().to_owned())),
            );
            assert_eq!(revisions.map(|revision| tracking.check(URL, revision, true).is_ok()), [true, true, false]);
        }
    }

    #[test]
    fn tells_pins_from_branches() {
        for name in ["v1.2.0", "1.x", "0a1b2c3", ">=1.0", "refs/tags/stable"] {
            assert_eq!(Revision::of_argo(name), Revision::Pinned(name));
        }
        assert_eq!(Revision::of_argo("vnext"), Revision::Branch("vnext"));
        let named = flux::GitRef { name: "refs/heads/main".into(), ..Default::default() };
        assert_eq!(Revision::of_flux(&named), Revision::Branch("main"));
        assert_eq!(Revision::of_flux(&flux::GitRef { commit: "0a1".into(), ..named }), Revision::Pinned("0a1"));
    }
}
