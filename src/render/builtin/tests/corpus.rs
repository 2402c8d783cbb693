//! Every purely local kustomization of some directories.
//!
//! `RIGHTSIZER_CORPUS` names the directories, separated as in `PATH`. Without it, the written cases are the corpus.

use std::path::{Path, PathBuf};

use super::{Verdict, cases, judge, tally};
use crate::model::RepoPath;
use crate::render::builtin::{Error, build};
use crate::render::{KUSTOMIZATION_FILES, inputs};
use crate::tree::Tree;

/// It needs no remote, chart or plugin.
fn is_local(tree: &Tree, directory: &RepoPath) -> bool {
    inputs::of_kustomization(tree, directory).is_ok_and(|inputs| {
        inputs.remotes.is_empty() && inputs.kustomizations.iter().all(|each| !each.uses_helm && each.obstacle.is_none())
    })
}

fn compare(root: &Path, disagreements: &mut Vec<String>) -> Vec<Verdict> {
    let tree = Tree::working(root).unwrap();
    let files = tree.files().iter().filter(|file| KUSTOMIZATION_FILES.contains(&file.file_name()));
    let (local, others): (Vec<_>, Vec<_>) = files.map(RepoPath::parent).partition(|each| is_local(&tree, each));
    let mut verdicts = Vec::new();
    for directory in &local {
        let (ours, path) = (build(&tree, directory, true), root.join(directory.as_str()));
        if let Err(Error::Declined(reason)) = &ours {
            println!("declined {directory}: {reason}");
        }
        match judge(&ours, &path, true) {
            Ok(verdict) => verdicts.push(verdict),
            Err(difference) => disagreements.push(format!("{}: {difference}", path.display())),
        }
    }
    for directory in others.iter().filter(|directory| build(&tree, directory, true).is_ok()) {
        disagreements.push(format!("{directory} is not local, but was accepted"));
    }
    println!(
        "{}: {} local of {}, {:?}",
        root.display(),
        local.len(),
        local.len() + others.len(),
        tally(verdicts.clone())
    );
    verdicts
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn agrees_with_kustomize_on_the_corpus() {
    let own = tempfile::tempdir().unwrap();
    cases::write_all(own.path());
    let named = std::env::var_os("RIGHTSIZER_CORPUS").map(|list| std::env::split_paths(&list).collect());
    let roots: Vec<PathBuf> = named.unwrap_or_else(|| vec![own.path().into()]);
    let mut disagreements = Vec::new();
    let counts = tally(roots.iter().flat_map(|root| compare(root, &mut disagreements)));
    println!("in all: {counts:?}");
    assert!(disagreements.is_empty(), "{} disagreements:\n{}", disagreements.len(), disagreements.join("\n"));
    assert!(counts.contains_key(&Verdict::Same), "nothing was compared");
}
