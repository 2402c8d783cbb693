//! A chart's files and dependencies, and their copy in a scratch directory.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::Context;
use serde_json::Value;

use super::fetch::{Charts, is_range};
use super::package::{self, MAX_UNPACKED_BYTES};
use super::pull::Wanted;
use crate::model::RepoPath;
use crate::render::error::Error;
use crate::render::remote::is_url;
use crate::shutdown::TemporaryDirectory;
use crate::tree::{Refused, Tree};
use crate::yaml::{list, text, word};

/// How many charts one may bring in through `dependencies`, counting each time that one is included.
const MAX_DEPENDENCIES: usize = 200;
/// What Helm parses itself.
const OWN_FILES: [&str; 5] = ["Chart.yaml", "Chart.lock", "values.yaml", "requirements.yaml", "requirements.lock"];

/// A dependency that is not in the chart's `charts` directory.
#[derive(PartialEq)]
enum Dependency {
    Local(RepoPath),
    /// `repository` is a URL, or an alias that no lock file resolves.
    Remote {
        repository: String,
        name: String,
        version: Option<String>,
    },
}

fn dependencies(tree: &Tree, chart: &RepoPath) -> Result<Vec<Dependency>, Error> {
    let listed_in = |names: [&str; 2]| -> Result<Vec<Value>, Error> {
        let mut entries = Vec::new();
        for file in names.map(|name| chart.child(name)).iter().filter(|file| tree.is_file(file)) {
            entries.extend(tree.documents(file)?.iter().flat_map(|document| list(&document["dependencies"])).cloned());
        }
        Ok(entries)
    };
    let locked = listed_in(["Chart.lock", "requirements.lock"])?;
    let mut missing = Vec::new();
    for (index, entry) in listed_in(["Chart.yaml", "requirements.yaml"])?.iter().enumerate() {
        let (name, repository) = (text(&entry["name"]), text(&entry["repository"]));
        // With no repository there is nothing to fetch, and Helm says what it lacks.
        if repository.is_empty() || is_vendored(tree, chart, name) {
            continue;
        }
        let dependency = match repository.strip_prefix("file://") {
            Some(path) => Dependency::Local(chart.join(path).filter(|_| !path.starts_with('/')).ok_or_else(|| {
                Error::Failed(format!("the dependency `{name}` of {chart} is outside the repository"))
            })?),
            None => {
                let lock = locked.get(index).filter(|lock| lock["name"] == name);
                let version = word(&lock.filter(|_| is_range(text(&entry["version"]))).unwrap_or(entry)["version"]);
                // Helm writes the URL of an alias to the lock file.
                let mut spellings = [repository].into_iter().chain(lock.map(|lock| text(&lock["repository"])));
                let repository = spellings.find(|each| is_url(each)).unwrap_or(repository).to_owned();
                Dependency::Remote { repository, name: name.to_owned(), version }
            }
        };
        // One chart may be listed under several aliases.
        if !missing.contains(&dependency) {
            missing.push(dependency);
        }
    }
    Ok(missing)
}

fn is_vendored(tree: &Tree, chart: &RepoPath, name: &str) -> bool {
    tree.list(&chart.child("charts")).iter().any(|entry| {
        let packaged = entry.file_name().strip_suffix(".tgz").and_then(|stem| stem.strip_prefix(name));
        let version = packaged.and_then(|rest| rest.strip_prefix('-')).map(|rest| rest.trim_start_matches('v'));
        let is_named = |documents: &[Value]| documents.iter().any(|document| document["name"] == name);
        version.is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit()))
            || tree.documents(&entry.child("Chart.yaml")).is_ok_and(|documents| is_named(&documents))
    })
}

/// Adds the files that rendering a local chart may read, and the repositories that it may fetch from.
pub fn survey(tree: &Tree, chart: &RepoPath, files: &mut BTreeSet<RepoPath>, remotes: &mut BTreeSet<String>) {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![chart.clone()]);
    while let Some(chart) = pending.pop() {
        if !tree.resolve(&chart).is_some_and(|real| seen.insert(real)) {
            continue;
        }
        if tree.is_file(&chart) {
            files.extend(tree.resolve(&chart).into_iter().chain([chart]));
            continue;
        }
        // Each environment's values often lie in the chart's directory, and only a template could read another's.
        let (essential, others): (Vec<_>, Vec<_>) =
            tree.walk(&chart).into_iter().partition(|file| is_essential(&chart, file));
        let reads_files = |file: &RepoPath| tree.text(file).is_ok_and(|template| template.contains(".Files"));
        let reads_others = !others.is_empty() && essential.iter().any(reads_files);
        for file in essential.into_iter().chain(others.into_iter().filter(|_| reads_others)) {
            files.extend(tree.resolve(&file).into_iter().chain([file]));
        }
        for dependency in dependencies(tree, &chart).unwrap_or_default() {
            match dependency {
                Dependency::Local(path) => pending.push(path),
                Dependency::Remote { repository, .. } => drop(remotes.insert(repository)),
            }
        }
    }
}

fn is_essential(chart: &RepoPath, file: &RepoPath) -> bool {
    let first = file.parts().nth(chart.parts().count());
    first.is_none_or(|first| {
        OWN_FILES.contains(&first) || ["templates", "charts", "values.schema.json", ".helmignore"].contains(&first)
    })
}

/// Copies charts with their dependencies, as `helm dependency build` would leave them.
pub struct Stager<'a> {
    charts: Charts<'a>,
    dependencies_left: usize,
    /// Whether a schema has a part in another file, which the copy lacks.
    pub has_open_schema: bool,
}

impl<'a> Stager<'a> {
    pub fn new(charts: Charts<'a>) -> Self {
        Self { charts, dependencies_left: MAX_DEPENDENCIES, has_open_schema: false }
    }

    /// A chart in a git repository: a directory, or a package.
    pub fn local(&mut self, tree: &Tree, chart: &RepoPath, into: &Path) -> Result<(), Error> {
        tree.inside(chart).map_err(anyhow::Error::from)?;
        if tree.is_file(chart) {
            return self.package(tree, chart, into);
        }
        if !tree.is_chart(chart) {
            return Err(Error::Failed(format!("{chart} has no Chart.yaml; check the chart's path")));
        }
        self.copy(tree, chart, into)?;
        for (index, dependency) in dependencies(tree, chart)?.into_iter().enumerate() {
            self.dependencies_left = self.dependencies_left.checked_sub(1).ok_or_else(|| {
                Error::Failed(format!(
                    "{chart} depends on itself, or on more than the limit of {MAX_DEPENDENCIES} charts"
                ))
            })?;
            // Helm knows a subchart by the name in its Chart.yaml.
            let into = into.join("charts").join(format!("dependency-{index}"));
            match dependency {
                Dependency::Local(path) => self.local(tree, &path, &into)?,
                Dependency::Remote { repository, name, version } => {
                    let repository = self.url_of(repository, &name, chart)?;
                    self.pulled(&self.charts.pull(&Wanted { repository, name, version, plain_http: false })?, &into)?;
                }
            }
        }
        Ok(())
    }

    fn url_of(&self, repository: String, name: &str, chart: &RepoPath) -> Result<String, Error> {
        if is_url(&repository) {
            return Ok(repository);
        }
        let alias = repository.trim_start_matches('@').trim_start_matches("alias:");
        self.charts.repositories().url_of(alias).map(str::to_owned).ok_or_else(|| {
            Error::Unsupported(format!(
                "the dependency `{name}` of {chart} names its repository by the alias `{alias}`; commit Chart.lock, \
                 or run `helm repo add` with that name first"
            ))
        })
    }

    /// A chart from a repository or a registry, which has its dependencies in it.
    pub fn pulled(&mut self, files: &Tree, into: &Path) -> Result<(), Error> {
        self.copy(files, &RepoPath::root(), into)
    }

    fn package(&mut self, tree: &Tree, chart: &RepoPath, into: &Path) -> Result<(), Error> {
        let invalid = |cause: String| Error::Failed(format!("{chart} is not a packaged chart: {cause}"));
        let mut bytes_left = MAX_UNPACKED_BYTES;
        let files = package::files(&tree.bytes(chart)?, &mut bytes_left).map_err(|error| invalid(error.to_string()))?;
        let unpacked = TemporaryDirectory::new("rightsizer-").map_err(|error| Error::aborted(error.into()))?;
        for (path, bytes) in files {
            // As in Helm, the first directory may have any name.
            let inner = path.split_once('/').and_then(|(_, inner)| RepoPath::new(inner)).filter(|it| !it.is_root());
            let inner = inner.ok_or_else(|| invalid("it has a file outside the chart's directory".to_owned()))?;
            write(&unpacked.path().join(inner.as_str()), &bytes)?;
        }
        self.pulled(&Tree::working(unpacked.path())?, into)
    }

    fn copy(&mut self, tree: &Tree, chart: &RepoPath, into: &Path) -> Result<(), Error> {
        for file in tree.walk(chart) {
            // A syntax error is left for Helm to judge.
            if OWN_FILES.contains(&file.file_name())
                && let Err(error) = tree.documents(&file)
                && error.is::<Refused>()
            {
                return Err(error.into());
            }
            let bytes = tree.bytes(&file)?;
            let replaced = super::schema::self_contained(file.file_name(), &bytes);
            self.has_open_schema |= replaced.is_some();
            let bytes = replaced.unwrap_or(bytes);
            let path = file.parts().skip(chart.parts().count()).fold(into.to_owned(), |path, part| path.join(part));
            write(&path, &bytes)?;
        }
        Ok(())
    }
}

pub fn write(file: &Path, content: &(impl AsRef<[u8]> + ?Sized)) -> Result<(), Error> {
    let written = file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, content));
    written.context("cannot write to a temporary directory").map_err(Error::aborted)
}
