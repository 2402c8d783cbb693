//! Fetching and pushing over HTTPS and SSH.

use std::cell::RefCell;
use std::fs;
use std::path::Path;
use std::sync::Once;

use anyhow::{Context, Result, anyhow, bail};
use git2::{
    AutotagOption, ConfigLevel, Cred, CredentialType, Direction, ErrorClass, ErrorCode, FetchOptions, FetchPrune, Oid,
    ProxyOptions, PushOptions, RemoteCallbacks, RemoteConnection, RemoteRedirect, Repository,
};
use secrecy::{ExposeSecret, SecretString};
use tempfile::NamedTempFile;
use tracing::debug;

use super::remote::{Pushed, RefListing, Remote, remote_url};
use super::ssh;
use super::url::GitUrl;

/// As a depth, asks for all that a shallow clone lacks.
pub const WHOLE_HISTORY: i32 = i32::MAX;
const CONNECT_TIMEOUT_MS: i32 = 30_000;
/// For each read or write, not for the whole transfer.
const IDLE_TIMEOUT_MS: i32 = 120_000;

pub struct Connection {
    pub repository: Repository,
    pub url: GitUrl,
    pub token: Option<SecretString>,
    /// What to try where access over HTTP is refused.
    pub login_hint: &'static str,
}

pub const TOKEN_HINT: &str = "set RIGHTSIZER_TOKEN to a token that may read and write its contents";

/// Gives the token that may be sent to a URL.
type TokenFor = fn(&GitUrl) -> Option<SecretString>;

/// Fetches the history that a shallow checkout lacks. It moves no branch and touches no file of the working tree.
pub fn deepen(git_dir: &Path, token_for: TokenFor) -> Result<()> {
    let repository = Repository::open(git_dir)?;
    if !repository.is_shallow() {
        return Ok(());
    }
    remote_url(&repository).context("the clone is shallow and has no remote")?;
    let connection =
        Connection::of(repository, token_for)?.context("the clone is shallow; run `git fetch --unshallow`")?;
    // A server completes every commit that the clone has, whichever branch is asked for.
    let RefListing { refs, head } = connection.list()?;
    let branch = head.filter(|name| refs.contains_key(name));
    let branch = branch.or_else(|| refs.into_keys().find(|name| name.starts_with("refs/heads/")));
    connection.fetch(&[branch.context("the remote has no branch")?], WHOLE_HISTORY)
}

/// Fetches a branch from a checkout's remote, and gives its tip. No ref moves. `None` if there is no such branch, or
/// no remote over the network.
pub fn fetch_branch(git_dir: &Path, branch: &str, token_for: TokenFor) -> Result<Option<Oid>> {
    let Some(connection) = Connection::of(Repository::open(git_dir)?, token_for)? else { return Ok(None) };
    let name = format!("refs/heads/{branch}");
    connection.list()?.refs.remove(&name).map(|tip| connection.fetch(&[name], 0).map(|()| tip)).transpose()
}

impl Connection {
    /// To a checkout's remote, if it has one over the network.
    fn of(repository: Repository, token_for: TokenFor) -> Result<Option<Self>> {
        let remote = remote_url(&repository).map(|url| Remote::parse(&url)).transpose()?;
        Ok(remote.as_ref().and_then(Remote::url).map(|url| Self {
            repository,
            url: url.clone(),
            token: token_for(url),
            login_hint: TOKEN_HINT,
        }))
    }

    /// Starts a push and hangs up. A server turns a read-only token or key away at that point.
    pub fn check_push(&self) -> Result<()> {
        self.connected(Direction::Push, |_| Ok(()))
    }

    pub fn list(&self) -> Result<RefListing> {
        self.connected(Direction::Fetch, |connection| {
            let refs = connection.list()?.iter().map(|head| (head.name().to_owned(), head.oid())).collect();
            let head = connection.default_branch().ok().and_then(|name| name.as_str().ok().map(str::to_owned));
            Ok(RefListing { refs, head })
        })
    }

    fn connected<T>(
        &self,
        direction: Direction,
        read: impl FnOnce(&RemoteConnection<'_, '_, '_>) -> Result<T, git2::Error>,
    ) -> Result<T> {
        // A bare connection takes the token along to whichever host a redirect names, and only the config can forbid
        // that. The repository may be the user's, so the setting is laid over its config and not written to it.
        let overlay =
            NamedTempFile::new().context("cannot make a temporary file; set TMPDIR to a writable directory")?;
        fs::write(&overlay, "[http]\nfollowRedirects = false\n")?;
        self.repository.config()?.add_file(overlay.path(), ConfigLevel::App, true)?;

        let mut remote = self.repository.remote_anonymous(&self.url.to_string())?;
        let connection = remote.connect_auth(direction, Some(self.callbacks()), Some(proxy()));
        let verb = if matches!(direction, Direction::Push) { "push to" } else { "read" };
        connection.and_then(|connection| read(&connection)).map_err(|error| self.explain(verb, &error))
    }

    /// A `depth` of zero leaves the clone as shallow as it is.
    pub fn fetch(&self, refspecs: &[String], depth: i32) -> Result<()> {
        debug!("git fetch {} from {}", refspecs.join(" "), self.url);
        let mut options = FetchOptions::new();
        options.remote_callbacks(self.callbacks()).proxy_options(proxy()).follow_redirects(RemoteRedirect::None);
        options.download_tags(AutotagOption::None).update_fetchhead(false).prune(FetchPrune::On).depth(depth);
        let mut remote = self.repository.remote_anonymous(&self.url.to_string())?;
        remote.fetch(refspecs, Some(&mut options), None).map_err(|error| self.explain("fetch from", &error))
    }

    pub fn push(&self, name: &str, expected: Option<Oid>, new: Option<Oid>) -> Result<Pushed> {
        let Err(error) = self.send(name, expected, new) else { return Ok(Pushed::Done) };
        // A lost race, a refusal and a lost answer look alike, so the ref itself is asked.
        match self.list().map(|listing| listing.refs.get(name).copied()) {
            Ok(actual) if actual == new => Ok(Pushed::Done),
            Ok(actual) if actual != expected => Ok(Pushed::Overtaken),
            _ => Err(error),
        }
    }

    fn send(&self, name: &str, expected: Option<Oid>, new: Option<Oid>) -> Result<()> {
        let (answer, said) = (RefCell::new(None), RefCell::new(Vec::new()));
        let mut callbacks = self.callbacks();
        // The server then checks that the ref still holds what it has just advertised.
        callbacks.push_negotiation(|updates| {
            let as_expected = updates.iter().all(|update| Some(update.src()).filter(|oid| !oid.is_zero()) == expected);
            if as_expected { Ok(()) } else { Err(git2::Error::from_str("the ref has moved")) }
        });
        // `push` succeeds even where the server refuses a ref. Only this callback hears of it.
        callbacks.push_update_reference(|_, refusal| {
            answer.replace(Some(refusal.map(str::to_owned)));
            Ok(())
        });
        callbacks.sideband_progress(|text| {
            said.borrow_mut().extend_from_slice(text);
            true
        });
        let mut options = PushOptions::new();
        options.remote_callbacks(callbacks).proxy_options(proxy()).follow_redirects(RemoteRedirect::None);
        let refspec = new.map_or(format!(":{name}"), |new| format!("+{new}:{name}"));
        let mut remote = self.repository.remote_anonymous(&self.url.to_string())?;
        remote.push(&[refspec], Some(&mut options)).map_err(|error| self.explain("push to", &error))?;
        let url = &self.url;
        match answer.take() {
            Some(None) => Ok(()),
            Some(Some(refusal)) => {
                let words = self.printable(&format!("{refusal}: {}", String::from_utf8_lossy(&said.borrow())));
                bail!("{url} refused {name} ({}); check its hooks and protection rules", words.trim_end_matches(':'))
            }
            None => bail!("{url} did not say whether it took {name}"),
        }
    }

    fn callbacks(&self) -> RemoteCallbacks<'_> {
        set_timeouts();
        let mut callbacks = RemoteCallbacks::new();
        let mut keys = ssh::SshKey::candidates().into_iter();
        let mut password_sent = false;
        // libgit2 asks again after each refusal, for as long as it gets an answer.
        callbacks.credentials(move |url, user, wanted| {
            let refused = || git2::Error::new(ErrorCode::Auth, ErrorClass::Callback, "access was refused");
            if wanted.contains(CredentialType::USERNAME) {
                Cred::username("git")
            } else if wanted.contains(CredentialType::SSH_KEY) {
                keys.next().ok_or_else(refused)?.credential(user.unwrap_or("git"))
            } else if wanted.contains(CredentialType::USER_PASS_PLAINTEXT) && self.url.is_http() && !password_sent {
                password_sent = true;
                self.password(url).map_err(|_| refused())
            } else {
                Err(refused())
            }
        });
        callbacks.certificate_check(ssh::check_host);
        callbacks
    }

    fn password(&self, url: &str) -> Result<Cred, git2::Error> {
        match (&self.token, &self.url.login) {
            (Some(token), _) => Cred::userpass_plaintext("x-access-token", token.expose_secret()),
            (None, Some((user, password))) => Cred::userpass_plaintext(user.expose_secret(), password.expose_secret()),
            (None, None) => Cred::credential_helper(&self.repository.config()?, url, None),
        }
    }

    fn explain(&self, verb: &str, error: &git2::Error) -> anyhow::Error {
        // libgit2 gives several of these no code of their own.
        let says = |words: &[&str]| words.iter().any(|word| error.message().contains(word));
        let denied = error.code() == ErrorCode::Auth || says(&["code: 403", "code: 404", "authenticate SSH"]);
        let remedy = if denied && self.url.is_http() {
            format!("check the URL, and {}", self.login_hint)
        } else if denied {
            format!("add a key with write access to the SSH agent, or name its file in {}", ssh::KEY_FILE)
        } else if says(&["hostkey"]) {
            let variable = ssh::KNOWN_HOSTS_FILE;
            format!("add the lines of `ssh-keyscan` to ~/.ssh/known_hosts, or to the file that {variable} names")
        } else if says(&["cannot redirect"]) {
            "give the URL that it has moved to".to_owned()
        } else if says(&["certificate"]) {
            "for a private certificate authority, set SSL_CERT_FILE".to_owned()
        } else {
            "check the URL, the network and any proxy".to_owned()
        };
        // libgit2 words a refused password as a kind of authentication that it does not support.
        let is_refusal = error.code() == ErrorCode::Auth && self.url.is_http();
        let cause = if is_refusal { "access was refused".to_owned() } else { self.printable(error.message()) };
        anyhow!("cannot {verb} {}: {cause}; {remedy}", self.url)
    }

    /// A server's words on one line, without the secret that it was sent.
    fn printable(&self, text: &str) -> String {
        let in_url =
            self.url.login.iter().map(|(user, password)| {
                if password.expose_secret().is_empty() { user.clone() } else { password.clone() }
            });
        let secrets = in_url.chain(self.token.clone()).filter(|secret| !secret.expose_secret().is_empty());
        let hidden = secrets.fold(text.to_owned(), |text, secret| text.replace(secret.expose_secret(), "***"));
        let words = hidden.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join(" ").chars().take(500).collect()
    }
}

fn proxy() -> ProxyOptions<'static> {
    let mut options = ProxyOptions::new();
    options.auto();
    options
}

#[expect(unsafe_code, reason = "libgit2 has no timeout by default, and no safe way to set one")]
fn set_timeouts() {
    static ONCE: Once = Once::new();
    // SAFETY: each call stores one integer that only connections read, and `Once` finishes before the first is made.
    ONCE.call_once(|| unsafe {
        let _ = git2::opts::set_server_connect_timeout_in_milliseconds(CONNECT_TIMEOUT_MS);
        let _ = git2::opts::set_server_timeout_in_milliseconds(IDLE_TIMEOUT_MS);
    });
}
