//! What the clients do alike, whatever their requests look like.

use super::types::PullRequest;
use crate::config::MergeMethod;
use crate::git::GitUrl;

/// For the labels that have to be created.
pub const LABEL_COLOUR: &str = "0e8a16";

pub fn with_lf(text: Option<String>) -> String {
    text.unwrap_or_default().replace("\r\n", "\n")
}

/// Each once: a listing shifts when a pull request is opened between two pages.
pub fn oldest_first(mut pulls: Vec<PullRequest>) -> Vec<PullRequest> {
    pulls.sort_by_key(|pull| pull.number);
    pulls.dedup_by_key(|pull| pull.number);
    pulls
}

/// Those that `me` opened from one of these branches of the repository itself, newest first.
pub fn own(pulls: Vec<PullRequest>, me: &str, branches: &[&str]) -> Vec<PullRequest> {
    let is_own = |pull: &PullRequest| pull.author == me && !pull.from_fork && branches.contains(&pull.branch.as_str());
    oldest_first(pulls).into_iter().rev().filter(is_own).collect()
}

/// The rest of a title that starts with one of the `prefixes` that mark a draft.
pub fn without_draft_prefix<'a>(title: &'a str, prefixes: &[&str]) -> Option<&'a str> {
    let rest =
        |prefix: &&str| title.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix));
    prefixes.iter().find_map(rest).map(|(_, rest)| rest.trim_start())
}

/// The names without their `@`, and without `me`.
pub fn other_reviewers<'a>(reviewers: &'a [String], me: &str) -> Vec<&'a str> {
    reviewers.iter().map(|name| name.trim_start_matches('@')).filter(|name| !name.eq_ignore_ascii_case(me)).collect()
}

/// The people, and the teams without their organisation.
pub fn people_and_teams(reviewers: &[&str]) -> (Vec<String>, Vec<String>) {
    let people = reviewers.iter().filter(|name| !name.contains('/')).map(|name| (*name).to_owned());
    let teams = reviewers.iter().filter_map(|name| Some(name.rsplit_once('/')?.1.to_owned()));
    (people.collect(), teams.collect())
}

pub fn method_name(method: MergeMethod) -> String {
    format!("{method:?}").to_lowercase()
}

/// The scheme, host and port of the web server that goes with a remote.
pub fn origin_of(remote: &GitUrl) -> String {
    if !remote.is_http() {
        return format!("https://{}", remote.host());
    }
    let port = remote.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}", remote.scheme(), remote.host())
}

/// The server's own URL: all of the remote's but `OWNER/REPOSITORY`, since a forge may be served under a path.
pub fn server_of(remote: &GitUrl) -> String {
    let prefix = remote.path().rsplitn(3, '/').nth(2).filter(|_| remote.is_http());
    origin_of(remote) + &prefix.map(|prefix| format!("/{prefix}")).unwrap_or_default()
}
