//! Signed commits, as git and a real Gitea judge them.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::site::{Site, actions, wants};
use crate::harness::{Repo, Run, container, deployment, yaml};
use crate::support::forge::{BOT, TestForge};
use crate::support::keys;

const KEY_FILE: &str = "RIGHTSIZER_SIGNING_KEY_FILE";

crate::on_every_forge!(an_unsigned_branch_is_signed_at_its_next_rebuild_and_stays_the_bots);

fn new_key(site: &Site<'_>, name: &str, options: &[&str]) -> PathBuf {
    keys::generate(&site.repo.beside(name), options)
}

fn signed_run(site: &Site<'_>, key: &Path, target: &str) -> Run {
    let run = Run::of(site.command(&[wants("web", target)], &[]).env(KEY_FILE, key));
    site.forge.settle();
    run
}

/// Has git verify the commit at a ref, and gives the addresses of its author and its committer.
fn verified(site: &Site<'_>, name: &str, key: &Path) -> String {
    keys::verify(site.repo.path(), &site.visit(name), key);
    site.repo.git(&["log", "-1", "--format=%ae %ce"])
}

fn an_unsigned_branch_is_signed_at_its_next_rebuild_and_stays_the_bots(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    let key = new_key(&site, "key", &["-t", "ecdsa"]);
    let run = |target| actions(&signed_run(&site, &key, target).exits(0)).concat();
    site.run(&[wants("web", "2/1Gi")]);
    assert_eq!(["2/1Gi", "4/1Gi"].map(run), ["unchanged prod/web", "updated prod/web"]);
    let account = if forge.kind == "github" {
        format!("1+{BOT}@users.noreply.github.example")
    } else {
        format!("{BOT}@example.com")
    };
    let (branch, refs) = (site.only_open().branch, site.refs());
    for name in [&*branch, "refs/rightsizer/ledger/default"] {
        assert_eq!(verified(&site, name, &key), format!("rightsizer@noreply.invalid {account}"));
    }
    assert_eq!((run("4/1Gi"), site.refs()), ("unchanged prod/web".to_owned(), refs));

    // A person's signature does not mend the seal, even with the same key.
    site.visit(&branch);
    let signing_key = format!("user.signingKey={}", key.display());
    site.repo.git(&["-c", "gpg.format=ssh", "-c", &signing_key, "commit", "-q", "--amend", "--no-edit", "-S"]);
    forge.push(site.repo.path(), &[&format!("+HEAD:refs/heads/{branch}")]);
    assert_eq!(run("8/1Gi"), "edited prod/web");
}

#[test]
fn a_configured_author_is_the_committer_too() {
    let forge = TestForge::github();
    let site = Site::new(&forge, &["web"], "pullRequests: {author: {name: Sizer, email: sizer@example.com}}");
    let key = new_key(&site, "key", &["-t", "ed25519"]);
    signed_run(&site, &key, "2/1Gi").exits(0);
    assert_eq!(verified(&site, &site.only_open().branch, &key), "sizer@example.com sizer@example.com");
}

#[test]
fn a_key_that_cannot_sign_is_bad_usage_and_is_never_shown() {
    let forge = TestForge::github();
    let site = Site::new(&forge, &["web"], "");
    let (before, good) = (site.refs(), new_key(&site, "good", &["-t", "ed25519"]));
    let secret = std::fs::read_to_string(&good).unwrap();
    for (key, words) in [
        (site.repo.beside("absent"), "cannot read"),
        (PathBuf::from(&secret), "cannot read"),
        (good.with_extension("pub"), "is a public key"),
        (site.repo.path().join(".rightsizer.yaml"), "is not an OpenSSH private key"),
        (new_key(&site, "locked", &["-t", "ed25519", "-N", "a passphrase"]), "has a passphrase"),
        (new_key(&site, "rsa", &["-t", "rsa", "-b", "1024"]), "2048 to 8192 bits"),
    ] {
        let run = signed_run(&site, &key, "2/1Gi").exits(2).says(&[KEY_FILE, words]);
        let text = std::fs::read_to_string(&key).unwrap_or(secret.clone());
        assert!(text.lines().all(|line| line.len() < 20 || !run.stderr.contains(line)), "{run:?}");
    }
    assert_eq!(site.refs(), before);
}

#[test]
#[ignore = "needs gitea; run scripts/test"]
fn a_gitea_that_requires_signed_commits_merges_only_the_signed_pull_request() {
    let (forge, repo) = (TestForge::gitea(), Repo::new());
    repo.write("apps/web/app.yaml", &yaml(&[deployment("web", &[container("app", "1/1Gi", "")])]));
    let config = "environments: {prod: {apps: [{path: apps/web, namespace: prod}]}}
pullRequests: {automerge: rises, mergeDirectly: true}";
    repo.write(".rightsizer.yaml", config).commit("Add an app");
    let site = Site::of(&forge, repo);
    let rule = json!({"rule_name": "main", "require_signed_commits": true});
    assert_eq!(forge.request("POST", "branch_protections", rule).0, 201);

    let unsigned = site.run_with(&[wants("web", "2/1Gi")], &[]);
    assert!(site.only_open().open && unsigned.stdout.contains("sign"), "{unsigned:?}");
    let key = &crate::support::gitea::Gitea::shared().trusted_key;
    let signed = signed_run(&site, key, "4/1Gi").exits(0);
    assert_eq!(actions(&signed), ["merged prod/web"], "{signed:?}");
}
