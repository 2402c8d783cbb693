//! `run` with no forge, against repositories on this machine.

use serde_json::Value;

use super::site::{CONFIG, actions, repository, wants};
use crate::harness::{Repo, Run, git};

fn run(repo: &Repo, cluster: &[Value]) -> Vec<String> {
    actions(&repo.run(&["run", "--forge", "none", "-o", "json", "--snapshot", &repo.snapshot(cluster)]).exits(0))
}

fn branch(repo: &Repo) -> String {
    repo.git(&["for-each-ref", "--format=%(refname:short)", "refs/heads/rightsizer"])
}

#[test]
fn a_branch_is_pushed_kept_still_updated_and_withdrawn() {
    let repo = repository(&["web"], CONFIG);
    let remote = repo.beside("a remote.git");
    repo.git(&["clone", "-q", "--bare", ".", remote.to_str().unwrap()]);
    repo.git(&["remote", "add", "origin", "../a remote.git"]);
    let heads = || git(&remote, &["for-each-ref", "refs/heads"]);
    let start = heads();

    assert_eq!(run(&repo, &[wants("web", "500m/1Gi")]), ["pushed prod/web"]);
    let pushed = heads();
    assert_eq!(run(&repo, &[wants("web", "530m/1Gi")]), ["unchanged prod/web"]);
    assert_eq!(heads(), pushed);
    assert_eq!(run(&repo, &[wants("web", "700m/1Gi")]), ["updated prod/web"]);
    git(&remote, &["fsck", "--strict"]);
    assert_eq!(run(&repo, &[wants("web", "1/1Gi")]), ["deleted prod/web"]);
    assert_eq!((heads(), branch(&repo)), (start, String::new()));
}

#[test]
fn a_persons_commit_is_never_overwritten_until_it_is_merged() {
    let repo = repository(&["web"], CONFIG);
    run(&repo, &[wants("web", "2/1Gi")]);
    let name = branch(&repo);
    assert!(repo.is_clean());
    repo.git(&["switch", "-q", &name]);
    let theirs = repo.write("NOTES", "mine").commit("Add a note");
    repo.git(&["switch", "-q", "main"]);
    for target in ["4/1Gi", "1/1Gi"] {
        assert!(run(&repo, &[wants("web", target)]).iter().all(|action| action == "edited prod/web"));
        assert_eq!(repo.git(&["rev-parse", &name]), theirs);
    }
    repo.git(&["merge", "-q", &name]);
    assert_eq!(run(&repo, &[wants("web", "4/1Gi")]), ["pushed prod/web"]);
    assert_eq!(repo.git(&["rev-parse", &format!("{name}^")]), theirs);
}

#[test]
fn a_rise_that_was_merged_and_reverted_comes_back_as_a_new_commit() {
    let repo = repository(&["web"], CONFIG);
    run(&repo, &[wants("web", "2/1Gi")]);
    repo.git(&["merge", "-q", &branch(&repo)]);
    repo.git(&["revert", "--no-edit", "HEAD"]);
    assert_eq!(run(&repo, &[wants("web", "2/1Gi")]), ["pushed prod/web"]);
    assert_eq!(repo.git(&["rev-list", "--count", &format!("main..{}", branch(&repo))]), "1");
}

#[test]
fn an_app_that_does_not_render_fails_the_run_and_the_others_are_done() {
    let repo = repository(&["api", "web"], CONFIG);
    repo.write("apps/api/base/app.yaml", "kind: [").commit("Break an app");
    let snapshot = repo.snapshot(&[wants("api", "2/1Gi"), wants("web", "2/1Gi")]);
    let run = repo.run(&["run", "-o", "json", "--snapshot", &snapshot]).exits(1).says(&["render-failed"]);
    assert_eq!(actions(&run), ["pushed prod/web"]);
}

#[test]
fn a_file_that_cannot_be_written_fails_the_run_and_the_next_heals() {
    let repo = repository(&["api", "web"], CONFIG);
    let cluster = [wants("api", "2/1Gi"), wants("web", "2/1Gi")];
    let command = || repo.command(&["run", "-o", "json", "--snapshot", &repo.snapshot(&cluster)]);
    Run::of(command().env("TMPDIR", repo.beside("missing"))).exits(1).says(&["set TMPDIR"]);
    assert_eq!(branch(&repo), "");

    let lock = ".git/refs/heads/rightsizer/prod/apps-web-prod-8bc9d784.lock";
    repo.write(lock, "");
    let failed = Run::of(&mut command()).exits(1).says(&["8bc9d784.lock"]);
    assert_eq!(actions(&failed), ["failed prod/web", "pushed prod/api"]);
    std::fs::remove_file(repo.path().join(lock)).unwrap();
    assert_eq!(run(&repo, &cluster), ["pushed prod/web", "unchanged prod/api"]);
}

#[test]
fn bad_usage_exits_2_and_says_what_to_do() {
    let repo = Repo::new();
    let run = |args: &[&str]| Run::of(repo.command(&["run", "--snapshot", &repo.snapshot(&[])]).args(args)).exits(2);
    run(&[]).says(&["no default branch"]);
    run(&["--repo", repo.beside("nothing").to_str().unwrap()]).says(&["not a git repository"]);
    run(&["--shard", "2/2"]).says(&["0/4"]);
    repo.write(".rightsizer.yaml", "pullRequests:\n  maxOpne: 1\n").commit("Misspell a key");
    run(&[]).says(&[".rightsizer.yaml:2", "maxOpen"]);
}
