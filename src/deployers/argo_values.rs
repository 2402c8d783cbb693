//! The files that an Application's `valueFiles` stand for.

use globset::GlobBuilder;

use super::expander::ExpandContext;
use super::identity::Revision;
use crate::model::{Build, ChartLocation, Layer, RepoPath};
use crate::specs::{self, argo};
use crate::tree::Tree;

const WILDCARDS: [char; 3] = ['*', '?', '['];

pub struct ValuesFiles<'a> {
    pub context: ExpandContext<'a>,
    pub application: &'a argo::Application,
    pub chart: &'a ChartLocation,
    pub helm: &'a argo::Helm,
    pub build: &'a Build,
}

impl ValuesFiles<'_> {
    /// The layers that are certain, weakest first, and why others are not, as the rest of a sentence.
    pub fn layers(&self) -> (Vec<Layer>, Vec<String>) {
        let (mut entries, mut layers, mut doubts) = (Vec::new(), Vec::new(), Vec::new());
        for entry in &self.helm.value_files {
            match self.entry(entry) {
                Ok(layer) => entries.push(layer),
                Err(doubt) => doubts.push(doubt),
            }
        }
        for entry in &entries {
            match entry {
                // A pattern passes over a file that is listed by name, or that an earlier one took.
                Layer::File { path, optional } if let Some(files) = matching(self.context.tree, path) => {
                    let found = files.into_iter().map(|path| Layer::File { path, optional: *optional });
                    layers.extend(Vec::from_iter(found.filter(|it| !entries.contains(it) && !layers.contains(it))));
                }
                _ if !layers.contains(entry) => layers.push(entry.clone()),
                Layer::File { path, .. } | Layer::Packed { path, .. } if layers.last() != Some(entry) => {
                    doubts.push(format!(
                        "lists {path} twice in `valueFiles`, and which place counts depends on Argo CD's version; keep one"
                    ));
                }
                _ => {}
            }
        }
        (layers, doubts)
    }

    fn entry(&self, written: &str) -> Result<Layer, String> {
        let (tree, optional) = (self.context.tree, self.helm.ignore_missing_value_files);
        let (holder, entry) = self.holder(written).map_or((None, written), |(source, rest)| (Some(source), rest));
        let entry = argo::expand(entry, |name| self.build.variables.get(name).map(String::as_str)).map_err(|name| {
            format!("has `${name}` in the path of a values file, which is no source's `ref` and has no fixed value")
        })?;
        if entry.contains("://") {
            return Err("reads a values file from a URL, which is not fetched".to_owned());
        }
        let outside = || format!("reads the values file `{entry}`, which is not in this repository");
        let path = match self.chart {
            _ if holder.is_some() => RepoPath::from_root(&entry),
            ChartLocation::Local(_) if entry.starts_with('/') => RepoPath::from_root(&entry),
            ChartLocation::Local(directory) => directory.join(&entry),
            ChartLocation::Git { path, .. } => {
                let path = if entry.starts_with('/') { RepoPath::from_root(&entry) } else { path.join(&entry) };
                let path = path.filter(|_| !entry.contains(WILDCARDS)).ok_or_else(outside)?;
                return Ok(Layer::Packed { path, optional });
            }
            ChartLocation::Remote { .. } => {
                let path = RepoPath::new(&entry).filter(|_| !entry.contains(WILDCARDS)).ok_or_else(outside)?;
                return Ok(Layer::Packed { path, optional });
            }
        };
        let path = path.ok_or_else(outside)?;
        if let Some(holder) = holder {
            let is_here = optional || tree.is_file(&path) || matching(tree, &path).is_some_and(|all| !all.is_empty());
            let revision = Revision::of_argo(&holder.target_revision);
            let checked = self.context.known.tracking.check(&holder.repo_url, revision, is_here);
            checked.map_err(|elsewhere| format!("takes its values from a source that {}", elsewhere.cause()))?;
        }
        Ok(Layer::File { path, optional })
    }

    /// The source that `$ALIAS/PATH` names, and the path within it.
    fn holder<'e>(&self, entry: &'e str) -> Option<(argo::ApplicationSource, &'e str)> {
        let (alias, path) = entry.strip_prefix('$')?.split_once('/')?;
        let sources = self.application.sources().into_iter();
        let mut sources = sources.filter_map(|(_, source)| specs::read::<argo::ApplicationSource>(source).ok());
        Some((sources.find(|source| source.alias == alias)?, path))
    }
}

/// The files that a pattern stands for, in lexical order. `None` if it is no pattern.
fn matching(tree: &Tree, pattern: &RepoPath) -> Option<Vec<RepoPath>> {
    if !pattern.as_str().contains(WILDCARDS) || tree.is_file(pattern) {
        return None;
    }
    let glob = GlobBuilder::new(pattern.as_str()).literal_separator(true).build().ok()?.compile_matcher();
    let mut files = Vec::from_iter(tree.files().iter().filter(|file| glob.is_match(file.as_str())).cloned());
    files.sort_by(|a, b| a.parts().cmp(b.parts()));
    Some(files)
}
