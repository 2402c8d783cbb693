//! Trees over real directories and real commits.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use git2::{IndexAddOption, Repository, Signature};
use serde_json::json;
use tempfile::TempDir;

use super::store::MAX_FILE_BYTES;
use super::*;

fn path(text: &str) -> RepoPath {
    RepoPath::new(text).unwrap()
}

fn names(paths: &[RepoPath]) -> Vec<&str> {
    paths.iter().map(RepoPath::as_str).collect()
}

fn edits(files: &[(&str, Option<&str>)]) -> Edits {
    files.iter().map(|(name, text)| (path(name), text.map(str::to_owned))).collect()
}

/// A text that starts with `->` makes a link.
fn directory(files: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (name, text) in files {
        let file = root.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        match text.strip_prefix("->") {
            Some(target) => symlink(target, file).unwrap(),
            None => fs::write(file, text).unwrap(),
        }
    }
    root
}

fn commit(root: &Path) -> git2::Oid {
    let repository = Repository::init(root).unwrap();
    let mut index = repository.index().unwrap();
    index.add_all(["*"], IndexAddOption::DEFAULT, None).unwrap();
    index.write().unwrap();
    let tree = repository.find_tree(index.write_tree().unwrap()).unwrap();
    let author = Signature::now("Test", "test@example.com").unwrap();
    repository.commit(None, &author, &author, "Update", &tree, &[]).unwrap()
}

fn both_kinds(root: &TempDir) -> [Tree; 2] {
    let id = commit(root.path());
    [Tree::working(root.path()).unwrap(), Tree::commit(root.path(), id).unwrap()]
}

#[test]
fn a_directory_and_its_commit_read_alike() {
    let root = directory(&[("my apps/web.yaml", "\u{feff}a: 1\r\n"), ("my apps/db/db.yaml", "b: 2"), ("top", "")]);
    for tree in both_kinds(&root) {
        assert_eq!(names(tree.files()), ["my apps/db/db.yaml", "my apps/web.yaml", "top"]);
        assert_eq!(names(&tree.list(&path("my apps"))), ["my apps/db", "my apps/web.yaml"]);
        assert_eq!(tree.text(&path("my apps/web.yaml")).unwrap(), "\u{feff}a: 1\r\n");
        assert_eq!(*tree.documents(&path("my apps/web.yaml")).unwrap(), [json!({"a": 1})]);
        assert!(tree.is_dir(&path("my apps")) && !tree.is_file(&path("my apps")) && !tree.is_dir(&path("top")));
        assert_eq!(tree.text(&path("top/gone")).unwrap_err().to_string(), "top/gone does not exist");
        assert!(!tree.is_file(&path(".git/config")));
    }
}

#[test]
fn links_are_followed_only_inside() {
    let root = directory(&[
        ("base/web.yaml", "a: 1"),
        ("prod/base", "->../base"),
        ("prod/web.yaml", "->base/web.yaml"),
        ("up", "->../elsewhere"),
        ("absolute", "->/nowhere"),
        ("circle", "->circle"),
        ("config", "->.git/config"),
    ]);
    for tree in both_kinds(&root) {
        assert_eq!(tree.resolve(&path("prod/web.yaml")), Some(path("base/web.yaml")));
        assert_eq!(tree.resolve(&path("prod/base/new/file")), Some(path("base/new/file")));
        assert_eq!(names(tree.files()), ["base/web.yaml", "prod/web.yaml"]);
        assert_eq!(names(&tree.walk(&path("prod"))), ["prod/base/web.yaml", "prod/web.yaml"]);
        for refused in ["up", "up/file", "absolute", "circle"] {
            assert!(tree.text(&path(refused)).unwrap_err().is::<Refused>(), "{refused}");
        }
        assert!(tree.text(&path("config")).is_err());

        let edited = tree.with(&edits(&[("prod/web.yaml", Some("a: 2"))]));
        let scratch = TempDir::new().unwrap();
        edited.export([path("prod/web.yaml")], scratch.path()).unwrap();
        assert!(scratch.path().join("prod/web.yaml").is_symlink());
        assert_eq!(fs::read_to_string(scratch.path().join("prod/web.yaml")).unwrap(), "a: 2");
        assert!(edited.export([path("up")], scratch.path()).is_err());
    }
}

#[test]
fn edits_lie_over_the_files() {
    let tree = Tree::memory([("a/one", "1"), ("a/two", "2"), ("a-b/other", "")]);
    let edited = tree.with(&edits(&[("a/one", None), ("a/new/three", Some("3")), ("a/two", Some("4"))]));
    assert_eq!(names(edited.files()), ["a-b/other", "a/new/three", "a/two"]);
    assert_eq!(names(&edited.list(&path("a"))), ["a/new", "a/two"]);
    assert_eq!(*edited.documents(&path("a/two")).unwrap(), [json!(4)]);
    assert_eq!(*tree.documents(&path("a/two")).unwrap(), [json!(2)]);
}

#[test]
fn ignored_files_are_not_listed_but_can_be_read() {
    let root = directory(&[("deploy/tracked.tmp", ""), ("deploy/web.yaml", "")]);
    commit(root.path());
    let later = [(".gitignore", Some("*.tmp\nout/\n")), ("deploy/new.tmp", Some("")), ("deploy/new.yaml", Some(""))];
    write(root.path(), &edits(&later)).unwrap();
    write(root.path(), &edits(&[("deploy/out/built.yaml", Some("")), ("deploy/vendor/theirs.yaml", Some(""))]))
        .unwrap();
    Repository::init(root.path().join("deploy/vendor")).unwrap();

    let tree = Tree::working(&root.path().join("deploy")).unwrap();
    assert_eq!(names(tree.files()), ["new.yaml", "tracked.tmp", "web.yaml"]);
    assert!(tree.is_file(&path("out/built.yaml")));
    assert_eq!(names(Tree::working(&root.path().join("deploy/out")).unwrap().files()), ["built.yaml"]);
}

#[test]
fn commits_share_what_they_parsed() {
    let root = directory(&[("same.yaml", "a: 1"), ("changed.yaml", "b: 1")]);
    let first = Tree::commit(root.path(), commit(root.path())).unwrap();
    fs::write(root.path().join("changed.yaml"), "b: 22").unwrap();
    let second = first.at(commit(root.path())).unwrap();
    let documents = |tree: &Tree, name| tree.documents(&path(name)).unwrap();
    assert!(Arc::ptr_eq(&documents(&first, "same.yaml"), &documents(&second, "same.yaml")));
    assert_ne!(documents(&first, "changed.yaml"), documents(&second, "changed.yaml"));
}

#[test]
fn a_file_past_the_size_limit_is_refused() {
    let root = directory(&[]);
    fs::File::create(root.path().join("huge.yaml")).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();
    let error = Tree::working(root.path()).unwrap().documents(&path("huge.yaml")).unwrap_err();
    assert!(error.is::<Refused>());
    assert_eq!(error.to_string(), "huge.yaml is larger than the limit of 32 MiB for a file");
}

#[test]
fn writing_keeps_modes_and_links() {
    let root = directory(&[("real.yaml", "old"), ("link.yaml", "->real.yaml"), ("gone.yaml", "")]);
    fs::set_permissions(root.path().join("real.yaml"), fs::Permissions::from_mode(0o775)).unwrap();
    write(root.path(), &edits(&[("link.yaml", Some("new")), ("gone.yaml", None), ("a b/c.yaml", Some(""))])).unwrap();
    let tree = Tree::working(root.path()).unwrap();
    assert_eq!(names(tree.files()), ["a b/c.yaml", "link.yaml", "real.yaml"]);
    assert_eq!(tree.text(&path("real.yaml")).unwrap(), "new");
    assert_eq!(root.path().join("real.yaml").metadata().unwrap().permissions().mode() & 0o777, 0o775);
}

#[test]
fn one_file_that_cannot_be_written_stops_them_all() {
    let outer =
        directory(&[("repo/a.yaml", "old"), ("repo/out", "->../other"), ("other/x", ""), ("repo/z/locked", "")]);
    let root = outer.path().join("repo");
    fs::set_permissions(root.join("z/locked"), fs::Permissions::from_mode(0o444)).unwrap();
    // `m` fails only when it is renamed, after `a.yaml` has been.
    for bad in ["out/x", "z", "z/locked", "z/.git/config", "m"] {
        let all = edits(&[("a.yaml", Some("new")), ("m/n/new.yaml", Some("")), (bad, Some("new"))]);
        let error = write(&root, &all).unwrap_err().to_string();
        assert!(error.contains(bad), "{error}");
        assert_eq!(fs::read_to_string(root.join("a.yaml")).unwrap(), "old");
        assert_eq!(names(&Tree::working(&root).unwrap().list(&RepoPath::root())), ["a.yaml", "out", "z"], "{bad}");
    }
    assert_eq!(fs::read_to_string(outer.path().join("other/x")).unwrap(), "");
}
