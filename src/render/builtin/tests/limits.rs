//! Input that is small to write and large to build.

use super::Files;
use crate::model::RepoPath;
use crate::render::builtin::budget::{MAX_STEPS, MAX_VALUES};
use crate::render::builtin::{Error, build};
use crate::render::builtin::{MAX_BUILDS, MAX_DEPTH};
use crate::tree::Tree;

const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: map}, data: {a: b}}";

fn refusal(files: Files) -> String {
    match build(&Tree::memory(files), &RepoPath::new("0").unwrap(), false) {
        Err(Error::PastLimit(reason)) => reason,
        other => panic!("{:?}", other.map(|objects| objects.len())),
    }
}

/// Each level includes the next one `width` times.
fn levels(depth: usize, width: usize) -> Files {
    let level = |index: usize| {
        let bases = vec![format!("../{}", index + 1); if index + 1 < depth { width } else { 0 }];
        (format!("{index}/kustomization.yaml"), format!("resources: [{}]", bases.join(", ")))
    };
    (0..depth).map(level).collect()
}

fn patched(operations: impl Iterator<Item = String>) -> Files {
    let kustomization = "{resources: [map.yaml], patches: [{path: patch.yaml, target: {kind: ConfigMap}}]}";
    let files = [
        ("0/kustomization.yaml", kustomization),
        ("0/map.yaml", MAP),
        ("0/patch.yaml", &operations.collect::<String>()),
    ];
    files.into_iter().map(|(name, text)| (name.into(), text.into())).collect()
}

#[test]
fn a_chain_of_bases_may_be_as_long_as_the_limit_and_no_longer() {
    assert_eq!(build(&Tree::memory(levels(MAX_DEPTH, 1)), &RepoPath::new("0").unwrap(), false), Ok(Vec::new()));
    let reason = refusal(levels(MAX_DEPTH + 1, 1));
    assert!(reason.contains("/kustomization.yaml") && reason.contains(&format!("limit of {MAX_DEPTH}")), "{reason}");
}

#[test]
fn bases_that_double_at_each_level() {
    let reason = refusal(levels(40, 2));
    assert!(reason.contains("/kustomization.yaml") && reason.contains(&format!("limit of {MAX_BUILDS}")), "{reason}");
}

#[test]
fn a_patch_that_doubles_an_object_again_and_again() {
    let start = format!("- {{op: add, path: /data/a, value: {}}}\n", "x".repeat(100_000));
    let copies = (0..40).map(|index| format!("- {{op: copy, from: /data, path: /data/{index}}}\n"));
    let reason = refusal(patched([start].into_iter().chain(copies)));
    assert!(reason.contains("0/patch.yaml") && reason.contains(&format!("limit of {MAX_VALUES} values")), "{reason}");
}

#[test]
fn a_patch_that_nests_an_object_ever_deeper() {
    let wrap = "- {op: add, path: /new, value: {}}\n- {op: move, from: /data, path: /new/data}\n- {op: move, from: /new, path: /data}\n";
    let reason = refusal(patched(std::iter::repeat_n(wrap.into(), 1000)));
    assert!(reason.contains("0/patch.yaml") && reason.contains("levels"), "{reason}");
}

#[test]
fn a_merge_of_a_very_long_list() {
    let containers: String = (0..30_000).map(|index| format!("  - name: c{index}\n")).collect();
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: pod}\n";
    let reason = refusal(Files::from([
        ("0/kustomization.yaml".into(), "{resources: [pod.yaml], patches: [{path: patch.yaml}]}".into()),
        ("0/pod.yaml".into(), format!("{pod}spec:\n  containers:\n{containers}")),
        ("0/patch.yaml".into(), pod.into()),
    ]));
    assert!(reason.contains("0/patch.yaml") && reason.contains(&format!("limit of {MAX_STEPS} steps")), "{reason}");
}

#[test]
fn a_very_long_list_of_field_specs() {
    let specs: String = (0..11_000).map(|index| format!("- path: a/b{index}\n")).collect();
    let reason = refusal(Files::from([
        ("0/kustomization.yaml".into(), "configurations: [specs.yaml]".into()),
        ("0/specs.yaml".into(), format!("namespace:\n{specs}")),
    ]));
    assert!(reason.contains("0/specs.yaml") && reason.contains(&format!("limit of {MAX_STEPS} steps")), "{reason}");
}
