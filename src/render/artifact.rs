//! The files that Flux sees. It builds from an artifact, from which its source's rules have dropped some.

use std::collections::HashMap;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::model::{Artifact, RepoPath};
use crate::tree::{Edits, Tree};

const IGNORE_FILE: &str = ".sourceignore";
/// Those that could hold YAML, of the names that Flux drops while no rule says what to drop.
const DROPPED_BY_DEFAULT: [&str; 12] = [
    ".github",
    ".circleci",
    ".travis.yml",
    ".gitlab-ci.yml",
    "appveyor.yml",
    ".drone.yml",
    "cloudbuild.yaml",
    "codeship-services.yml",
    "codeship-steps.yml",
    ".goreleaser.yml",
    ".sops.yaml",
    ".flux.yaml",
];

pub struct Filter<'a> {
    tree: &'a Tree,
    artifact: &'a Artifact,
    own: Vec<Gitignore>,
    by_directory: HashMap<RepoPath, Vec<Gitignore>>,
}

impl<'a> Filter<'a> {
    pub fn new(tree: &'a Tree, artifact: &'a Artifact) -> Self {
        Self { tree, artifact, own: rules(&artifact.ignore), by_directory: HashMap::new() }
    }

    /// Whether a rule that someone wrote drops the file.
    pub fn drops(&mut self, file: &RepoPath) -> bool {
        self.verdict(file).0
    }

    pub fn drops_even_by_default(&mut self, file: &RepoPath) -> bool {
        let (is_dropped, has_rules) = self.verdict(file);
        is_dropped || !has_rules && file.parts().any(|part| DROPPED_BY_DEFAULT.contains(&part))
    }

    /// The tree without those of `files` that are dropped.
    pub fn apply(&mut self, files: impl IntoIterator<Item = RepoPath>) -> Tree {
        let dropped: Edits = files.into_iter().filter(|file| self.drops(file)).map(|file| (file, None)).collect();
        self.tree.with(&dropped)
    }

    /// Whether it is dropped, and whether any rule applies where it is. Unlike in git, the last rule that matches the
    /// file or a directory above it decides, so `!` can bring back a file from a dropped directory.
    fn verdict(&mut self, file: &RepoPath) -> (bool, bool) {
        let Self { tree, artifact, own, by_directory } = self;
        let is_in_any = |directories: &[RepoPath]| directories.iter().any(|each| file.is_within(each));
        if is_in_any(&artifact.included) || !artifact.sparse.is_empty() && !is_in_any(&artifact.sparse) {
            return (true, true);
        }
        let last_match = |rules: &[Gitignore], path: &str| {
            let mut matches = rules.iter().rev().map(|rule| rule.matched_path_or_any_parents(path, false));
            matches.find(|it| !it.is_none()).map(|it| it.is_ignore())
        };
        let (mut verdict, mut has_rules) = (last_match(own, file.as_str()), !own.is_empty());
        for directory in file.parent().ancestors() {
            let path = file.relative_to(&directory);
            let read = |directory: &RepoPath| rules(&tree.text(&directory.child(IGNORE_FILE)).unwrap_or_default());
            let rules = by_directory.entry(directory).or_insert_with_key(read);
            verdict = verdict.or_else(|| last_match(rules, path));
            has_rules |= !rules.is_empty();
        }
        (verdict == Some(true), has_rules)
    }
}

/// One matcher for each line. As in git, a line that is no pattern matches nothing.
fn rules(text: &str) -> Vec<Gitignore> {
    let rule = |line| GitignoreBuilder::new(".").add_line(None, line).ok()?.build().ok();
    text.trim_start_matches('\u{feff}').lines().filter_map(rule).filter(|rule| !rule.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dropped(artifact: &Artifact, ignore_file: &str) -> Vec<&'static str> {
        let tree = Tree::memory([("apps/.sourceignore", ignore_file)]);
        let mut filter = Filter::new(&tree, artifact);
        let files = ["apps/.github/a.yaml", "apps/old/a.yaml", "apps/prod/a.yaml", "docs/a.yaml"];
        files.into_iter().filter(|file| filter.drops_even_by_default(&RepoPath::new(file).unwrap())).collect()
    }

    #[test]
    fn the_last_rule_decides_and_any_rule_ends_the_defaults() {
        let ignoring = |ignore: &str| Artifact { ignore: ignore.to_owned(), ..Artifact::default() };
        assert_eq!(dropped(&ignoring(""), ""), ["apps/.github/a.yaml"]);
        assert_eq!(dropped(&ignoring(""), "/old/\r\n"), ["apps/old/a.yaml"]);
        assert_eq!(dropped(&ignoring("!old/"), "/old/"), [""; 0]);
        assert_eq!(
            dropped(&ignoring("/*\n!/apps/prod"), ""),
            ["apps/.github/a.yaml", "apps/old/a.yaml", "docs/a.yaml"]
        );
        let sparse = Artifact { sparse: vec![RepoPath::new("apps").unwrap()], ..ignoring("*.md") };
        assert_eq!(dropped(&sparse, ""), ["docs/a.yaml"]);
    }
}
