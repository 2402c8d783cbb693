//! One revision of a repository that is only read, as Argo CD and Flux name it.

use std::path::Path;

use anyhow::{Context, Result};
use git2::{Oid, Repository, RepositoryInitOptions};
use semver::{Version, VersionReq};

use super::network::Connection;
use super::remote::RefListing;
use super::url::GitUrl;

const FETCHED: &str = "refs/fetched";

/// Makes a bare repository whose `HEAD` is the revision: a branch, a tag, a ref, a commit or a range of tags.
pub fn clone_revision(url: GitUrl, revision: &str, into: &Path, login_hint: &'static str) -> Result<()> {
    let repository = Repository::init_opts(into, RepositoryInitOptions::new().bare(true).external_template(false))?;
    let connection = Connection { repository, url, token: None, login_hint };
    let absent = || format!("{} has no branch, tag or commit `{revision}`", connection.url);
    let name = match ref_for(&connection.list()?, revision) {
        Some(name) => connection.fetch(&[format!("+{name}:{FETCHED}")], 1).map(|()| FETCHED)?,
        None => {
            Oid::from_str(revision).ok().with_context(absent)?;
            // Not every server gives out a commit by its id, and none does by a short one.
            if revision.len() < 40 || connection.fetch(&[revision.to_owned()], 1).is_err() {
                connection.fetch(&["heads", "tags"].map(|kind| format!("+refs/{kind}/*:refs/{kind}/*")), 0)?;
            }
            revision
        }
    };
    let repository = Repository::open(into)?;
    let commit = repository.revparse_single(name).and_then(|found| found.peel_to_commit()).ok().with_context(absent)?;
    repository.reference("HEAD", commit.id(), true, "")?;
    Ok(())
}

pub fn cloned_commit(git_dir: &Path) -> Result<Oid> {
    Ok(Repository::open(git_dir)?.refname_to_id("HEAD")?)
}

fn ref_for(listing: &RefListing, revision: &str) -> Option<String> {
    if matches!(revision, "" | "HEAD") {
        return listing.head.clone();
    }
    let spellings = ["", "refs/heads/", "refs/tags/"].map(|prefix| format!("{prefix}{revision}"));
    spellings.into_iter().find(|name| listing.refs.contains_key(name)).or_else(|| {
        let ranges = ranges(revision)?;
        let version = |name: &str| Version::parse(name.strip_prefix("refs/tags/")?.trim_start_matches('v')).ok();
        let tags = listing.refs.keys().filter_map(|name| Some((version(name)?, name)));
        tags.filter(|(version, _)| ranges.iter().any(|range| range.matches(version)))
            .max()
            .map(|(_, name)| name.clone())
    })
}

/// The alternatives of a range in the syntax of Go's Masterminds/semver, which both deployers use. `None` for one that
/// the semver crate would judge otherwise: with a hyphen, since the two admit other pre-releases, or with `!=`.
fn ranges(text: &str) -> Option<Vec<VersionReq>> {
    let range = |text: &str| {
        let (mut comparators, mut operator) = (Vec::new(), "");
        for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
            let version = word.trim_start_matches(['<', '>', '=', '~', '^']);
            operator = if version == word { operator } else { word.strip_suffix(version)? };
            match version.trim_start_matches('v') {
                "" => continue,
                "*" | "x" | "X" => comparators.push(">=0.0.0".to_owned()),
                // To Cargo a bare version is `^`, and to Masterminds it is `=`.
                version => comparators.push(format!("{}{version}", if operator.is_empty() { "=" } else { operator })),
            }
            operator = "";
        }
        VersionReq::parse(&comparators.join(", ")).ok()
    };
    text.split("||").map(|text| range(text).filter(|_| !text.contains('-'))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revision_is_a_ref_or_the_newest_tag_in_a_range() {
        let names =
            ["heads/main", "heads/1.x", "tags/v1.2.0", "tags/1.2.5", "tags/v1.10.0", "tags/2.0.0", "tags/3.0.0-rc"];
        let refs = names.map(|name| (format!("refs/{name}"), Oid::from_str("1").unwrap())).into();
        let listing = RefListing { refs, head: Some("refs/heads/main".into()) };
        for (revision, expected) in [
            ("HEAD", "heads/main"),
            ("1.x", "heads/1.x"),
            ("refs/tags/2.0.0", "tags/2.0.0"),
            ("1.2.0", "tags/v1.2.0"),
            ("1.2.*", "tags/1.2.5"),
            ("1.2", "tags/1.2.5"),
            ("^v1.2", "tags/v1.10.0"),
            (">= 1.0.0 <1.3", "tags/1.2.5"),
            ("~1.2 || 2.x", "tags/2.0.0"),
            ("*", "tags/2.0.0"),
        ] {
            assert_eq!(ref_for(&listing, revision), Some(format!("refs/{expected}")), "{revision}");
        }
        for revision in ["next", "4.x", ">=1.0.0-0", "!=2.0.0", "0a1b2c3", ">="] {
            assert_eq!(ref_for(&listing, revision), None, "{revision}");
        }
    }
}
