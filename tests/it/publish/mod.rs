//! `run`, from a plan to branches and pull requests. `lifecycle` has what happens to them afterwards.

mod cost;
mod faults;
mod local;
mod renderers;
mod shards;
mod signing;
pub mod site;
mod transport;

use serde_json::json;

use crate::harness::{Run, vpa};
use crate::support::forge::{BOT, PERSON, TestForge, git};
use site::{Site, actions, wants};

crate::on_every_forge!(
    each_environment_gets_a_pull_request_and_a_second_run_writes_nothing,
    a_dry_run_writes_nothing,
    a_checkout_is_only_asked_for_its_remote,
    labels_reviewers_drafts_authors_and_templates_are_configurable,
    another_base_has_its_own_config_and_pull_requests,
    a_renamed_base_keeps_its_refusals_and_frees_its_merged_branches,
    a_name_can_neither_break_a_branch_nor_mention_anyone,
    cuts_soak_in_the_ledger_and_rises_do_not_wait,
);

fn each_environment_gets_a_pull_request_and_a_second_run_writes_nothing(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    let cluster = [wants("web", "2/1Gi"), vpa("staging", "web", &[("app", "100m/512Mi")])];
    let run = site.run_with(&cluster, &[]).exits(0);
    assert_eq!(actions(&run), ["opened prod/web", "opened staging/web"]);
    assert_eq!(run.json()["changes"].as_array().unwrap().len(), 3);

    let (pulls, refs) = (forge.pulls(), site.refs());
    for (pull, (environment, value)) in pulls.iter().zip([("prod", "cpu: \"2\""), ("staging", "cpu: 100m")]) {
        assert!(pull.branch.starts_with(&format!("rightsizer/{environment}/")), "{}", pull.branch);
        assert!(pull.author == BOT && pull.base == "main" && pull.title.contains(environment), "{pull:#?}");
        let diff = site.diff(&pull.branch);
        assert!(diff.contains(value) && diff.contains(&format!("apps/web/{environment}/rightsized.yaml")), "{diff}");
        assert!(run.stdout.contains(&format!("/{}\"", pull.number)));
    }
    let again = site.run_with(&cluster, &[]).exits(0);
    assert_eq!(actions(&again), ["unchanged prod/web", "unchanged staging/web"]);
    assert_eq!(again.json()["changes"], run.json()["changes"]);
    assert_eq!((forge.pulls(), site.refs()), (pulls, refs));
}

fn a_dry_run_writes_nothing(forge: &TestForge) {
    let site = Site::new(forge, &["api", "web"], "");
    site.run(&[wants("web", "2/1Gi")]);
    let before = (forge.pulls(), site.refs());
    let mut command = site.command(&[wants("api", "2/1Gi"), wants("web", "1/1Gi")], &["--dry-run"]);
    let run = Run::of(command.env("RIGHTSIZER_TOKEN", &forge.read_only_token)).exits(0);
    assert_eq!(actions(&run), ["closed prod/web", "opened prod/api"]);
    assert_eq!(run.json()["dryRun"], true);
    assert_eq!((forge.pulls(), site.refs()), before);
}

fn a_checkout_is_only_asked_for_its_remote(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    site.repo.git(&["remote", "add", "origin", &forge.git_url]);
    site.repo.write(".rightsizer.yaml", "not: [committed");
    let state = || [["status", "--porcelain"], ["for-each-ref", "refs"]].map(|args| site.repo.git(&args));
    let before = state();
    let mut command = site.repo.command(&["run", "--snapshot", &site.repo.snapshot(&[wants("web", "2/1Gi")])]);
    command.args(forge.flags()).env("RIGHTSIZER_TOKEN", &forge.token);
    Run::of(&mut command).exits(0).says(&["requests.cpu", "opened", &site.only_open().branch]);
    Run::of(command.args(["--output", "markdown"])).exits(0).says(&["| unchanged |", "[1](<http://"]);
    assert_eq!(state(), before);
}

fn labels_reviewers_drafts_authors_and_templates_are_configurable(forge: &TestForge) {
    let settings = json!({
        "labels": ["sizing", "bot"], "reviewers": [PERSON], "draft": true,
        "author": {"name": "Sizer", "email": "sizer@example.com"},
        "templates": {"title": "t.txt", "body": "b.md", "commitMessage": "c.txt"},
    });
    let site = Site::new(forge, &["web"], &format!("pullRequests: {settings}"));
    let cluster = [wants("web", "2/1Gi")];
    site.run_with(&cluster, &[]).exits(2).says(&["pullRequests.templates.title", "t.txt"]);
    site.change("main", |repo| {
        repo.write("t.txt", "chore({{ environment }}): resize").write("b.md", "To {{ changes[0].to }} cores");
        repo.write("c.txt", "Resize\n\nSigned-off-by: Sizer <sizer@example.com>");
    });
    site.run(&cluster);
    let mut pull = site.only_open();
    pull.labels.sort();
    assert!(pull.title.ends_with("chore(prod): resize") && pull.body.contains("To 2 cores") && pull.draft, "{pull:#?}");
    assert_eq!((pull.labels.join(" "), pull.reviewers.join(" ")), ("bot sizing".into(), PERSON.into()));
    site.visit(&pull.branch);
    let commit = site.repo.git(&["log", "-1", "--format=%an %ce %s %(trailers:keyonly,separator=%x2C)"]);
    assert_eq!(commit, "Sizer sizer@example.com Resize Signed-off-by,Generated-by");

    forge.edit(pull.number, json!({"title": "WIP: my own title"}));
    assert_eq!(site.run(&cluster), ["unchanged prod/web"]);
    assert_eq!(site.only_open().title, "WIP: my own title");
}

fn another_base_has_its_own_config_and_pull_requests(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    site.repo.write(".rightsizer.yaml", &format!("{}pullRequests: {{groupBy: environment}}", site::CONFIG));
    site.repo.commit("Group by environment");
    forge.push(site.repo.path(), &["HEAD:refs/heads/release/1"]);
    let cluster = [wants("web", "2/1Gi")];
    site.run_with(&cluster, &["--base", "relaese"]).exits(2).says(&["no branch `relaese`"]);
    assert_eq!(actions(&site.run_with(&cluster, &["--base", "release/1"]).exits(0)), ["opened prod/all"]);
    assert_eq!(site.run(&[wants("web", "1/1Gi")]), [""; 0]);
    assert_eq!(site.only_open().base, "release/1");
}

fn a_renamed_base_keeps_its_refusals_and_frees_its_merged_branches(forge: &TestForge) {
    let site = Site::new(forge, &["api", "web"], "");
    site.run(&[wants("api", "3/1Gi"), wants("web", "2/1Gi")]);
    forge.close(1);
    forge.merge(2);
    site.visit("main");
    forge.push(site.repo.path(), &["HEAD:refs/heads/trunk"]);
    forge.set_default_branch("trunk");
    let cluster = [wants("api", "3/1Gi"), wants("web", "4/1Gi")];
    assert_eq!(site.run(&cluster), ["opened prod/web", "skipped prod/api"]);
    assert_eq!(site.only_open().base, "trunk");
    forge.delete_branch("main");
    assert_eq!(site.run(&cluster), ["refused prod/api", "unchanged prod/web"]);
}

fn a_name_can_neither_break_a_branch_nor_mention_anyone(forge: &TestForge) {
    let config = json!({"environments": {"Pröd @maintainer --> <b>..lock": {"apps": [{"path": "apps/*/prod"}]}}});
    let site = Site::of(forge, site::repository(&["web"], &config.to_string()));
    site.run(&[wants("web", "2/1Gi")]);
    let pull = site.only_open();
    git(site.repo.path(), &["check-ref-format", "--branch", &pull.branch]);
    let outside_code: String = pull.body.split('`').step_by(2).collect();
    assert!(!outside_code.contains("@maintainer") && !outside_code.contains("<b>"), "{}", pull.body);
    assert!(site.run(&[wants("web", "2/1Gi")])[0].starts_with("unchanged"));
}

fn cuts_soak_in_the_ledger_and_rises_do_not_wait(forge: &TestForge) {
    const LEDGER: &str = "refs/rightsizer/ledger/default";
    let site = Site::of(forge, site::repository(&["web"], &site::CONFIG.replace("0s", "8d")));
    let cluster = [wants("web", "300m/1536Mi"), wants("not-ours", "1/1Gi")];
    let run = site.run_with(&cluster, &[]).exits(0);
    assert!(run.codes().contains(&"soaking".to_owned()));
    let diff = site.diff(&site.only_open().branch);
    assert!(diff.contains("1536Mi") && !diff.contains("300m"), "{diff}");

    // The same ledger, as nine more days of runs would have left it, with a peak five days ago.
    site.visit(LEDGER);
    let mut ledger: serde_json::Value = serde_json::from_str(&site.repo.read("ledger.json")).unwrap();
    assert_eq!(ledger["containers"].as_array().unwrap().len(), 1);
    for days in 1..=9 {
        let cpu = if days == 5 { "600m" } else { "300m" };
        ledger["containers"][0]["days"][&crate::harness::hours_ago(24 * days)[..10]] = json!([cpu, "1536Mi"]);
    }
    site.repo.write("ledger.json", &ledger.to_string()).commit("Age the ledger");
    forge.push(site.repo.path(), &[&format!("+HEAD:{LEDGER}")]);
    assert_eq!(site.run(&cluster), ["updated prod/web"]);
    let pull = site.only_open();
    assert!(site.diff(&pull.branch).contains("600m") && pull.body.contains('█'), "{}", pull.body);

    // A lost ledger is started again, and the pull request settles at once.
    forge.push(site.repo.path(), &[&format!(":{LEDGER}")]);
    site.run(&cluster);
    assert!(site.refs().contains(LEDGER));
    assert_eq!(site.run(&cluster), ["unchanged prod/web"]);
}

#[test]
fn the_default_token_of_a_workflow_gets_a_warning_about_checks() {
    let forge = TestForge::github();
    let site = Site::new(&forge, &["web"], "");
    let mut command = site.command(&[wants("web", "2/1Gi")], &[]);
    command.env("RIGHTSIZER_TOKEN", crate::support::github::Github::ACTIONS_TOKEN).env("GITHUB_ACTIONS", "true");
    Run::of(&mut command).exits(0).says(&["warning", "checks"]);
    assert_eq!(actions(&Run::of(&mut command).exits(0)), ["unchanged prod/web"]);
}
