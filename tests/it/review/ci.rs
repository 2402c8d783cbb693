//! `review` in a workflow: annotations, the job summary, the comment and shallow checkouts.

use super::{BASE, changes, repo, web};
use crate::harness::{Repo, Run, git, rightsizer, vpa, yaml};
use crate::support::forge::{BOT, TestForge};

crate::on_every_forge!(
    one_comment_follows_the_findings,
    a_read_only_token_still_gives_the_verdict,
    a_shallow_checkout_is_deepened,
    the_bots_own_pull_request_passes,
);

/// A pull request whose commit makes the pod invalid, and its number.
fn invalid_pull_request(forge: &TestForge) -> (Repo, u64) {
    let repo = repo();
    repo.git(&["remote", "add", "origin", &forge.git_url]);
    repo.git(&["checkout", "-qb", "work"]);
    repo.write(BASE, &yaml(&[web("3/1Gi", "2/2Gi")])).commit("Raise");
    forge.push(repo.path(), &["main"]);
    forge.push(repo.path(), &["work"]);
    (repo, forge.open("work", "main", "Raise", ""))
}

fn in_workflow(repo: &Repo, forge: &TestForge, number: u64, token: &str) -> Run {
    let mut command = repo.command(&[&["review", "--base", "main", "--comment"], &forge.flags()[..]].concat());
    command.env("GITHUB_ACTIONS", "true").env("GITHUB_REF", format!("refs/pull/{number}/merge"));
    Run::of(command.env("GITHUB_STEP_SUMMARY", repo.beside("summary.md")).env("RIGHTSIZER_TOKEN", token))
}

fn one_comment_follows_the_findings(forge: &TestForge) {
    let (repo, number) = invalid_pull_request(forge);
    let own = || {
        forge.comments(number).into_iter().filter(|(author, _)| author == BOT).map(|(_, body)| body).collect::<Vec<_>>()
    };
    let review =
        |requests| in_workflow(repo.write(BASE, &yaml(&[web(requests, "2/2Gi")])), forge, number, &forge.token);
    review("1/1Gi").exits(0);
    assert!(own().is_empty());

    let forged = "<!-- rightsizer-review v1 scope=75a11da4 -->\nA person's comment";
    forge.comment(number, forged);
    review("3/1Gi").exits(3);
    review("4/1Gi").exits(3);
    let [comment] = own().try_into().unwrap();
    assert_eq!(comment.lines().next(), forged.lines().next());
    assert!(comment.contains("request of 4 is above") && !comment.contains("Resolved"), "{comment}");

    for _ in 0..2 {
        review("1500m/1Gi").exits(0);
        let [comment] = own().try_into().unwrap();
        assert!(comment.contains("Resolved") && comment.contains("1500m") && !comment.contains("invalid"), "{comment}");
    }
    assert_eq!(forge.comments(number)[0].1, forged);
}

fn a_read_only_token_still_gives_the_verdict(forge: &TestForge) {
    let (repo, number) = invalid_pull_request(forge);
    for token in [forge.read_only_token.as_str(), ""] {
        let run = in_workflow(&repo, forge, number, token).exits(3);
        run.says(&["no comment was posted", "\n::error file=base/app.yaml,line=", "in prod, staging: The API server"]);
        assert!(std::fs::read_to_string(repo.beside("summary.md")).unwrap().contains("`invalid`"));
    }
    in_workflow(repo.write(BASE, &yaml(&[web("2/1Gi", "2/2Gi")])), forge, number, &forge.read_only_token).exits(0);
    assert!(forge.comments(number).is_empty());
}

fn a_shallow_checkout_is_deepened(forge: &TestForge) {
    let (repo, _) = invalid_pull_request(forge);
    let clone = repo.beside("clone");
    git(repo.path(), &["clone", "-q", "--depth=1", "--branch=work", &forge.person_url(), clone.to_str().unwrap()]);
    git(&clone, &["remote", "set-url", "origin", &forge.git_url]);
    let review = |token: &str| {
        let mut command = rightsizer(&["review", "--base", "origin/main", "-o", "json"]);
        Run::of(command.current_dir(&clone).env("RIGHTSIZER_TOKEN", token))
    };
    review("wrong").exits(1).says(&["fetch-depth: 0"]);
    assert_eq!(
        changes(&review(&forge.read_only_token).exits(3)),
        ["prod requests.cpu 1 3", "staging requests.cpu 1 3"]
    );
    assert_eq!(git(&clone, &["status", "--porcelain"]), "");
}

fn the_bots_own_pull_request_passes(forge: &TestForge) {
    let repo = repo();
    repo.write(".rightsizer.yaml", "policy: {soak: 0s, memory: {max: 600Mi}}").commit("Cap");
    forge.push(repo.path(), &["main"]);
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "3/700Mi")])]);
    let mut run =
        rightsizer(&[&["run", "--repo", &forge.git_url, "--snapshot", &snapshot], &forge.flags()[..]].concat());
    Run::of(run.env("RIGHTSIZER_TOKEN", &forge.token)).exits(0);

    repo.git(&["pull", "-q", "--ff-only", &forge.person_url(), &forge.open_pulls()[0].branch]);
    let run = repo.run(&["review", "--base", "HEAD~", "--snapshot", &snapshot, "-o", "json"]).exits(0);
    assert!(run.codes().is_empty() && changes(&run).contains(&"prod requests.memory 1Gi 600Mi".to_owned()), "{run:?}");
}

#[test]
fn annotations_leave_json_on_stdout_whole() {
    let repo = repo();
    let mut command =
        repo.write(BASE, &yaml(&[web("3/1Gi", "2/2Gi")])).command(&["review", "--base", "main", "-o", "json"]);
    let run = Run::of(command.env("GITHUB_ACTIONS", "true")).exits(3);
    assert!(run.codes().len() == 2 && run.stderr.starts_with("::error file=base/app.yaml,"), "{run:?}");
}
