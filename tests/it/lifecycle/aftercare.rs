//! What follows a merge, and which pull requests an environment gets.

use serde_json::{Value, json};

use crate::harness::{Repo, Run, container, deployment, hours_ago, vpa, yaml};
use crate::publish::site::{Site, actions, add_app, wants};
use crate::support::forge::{PERSON, TestForge};

crate::on_every_forge!(
    a_cut_that_does_harm_is_undone_past_the_cap_and_stays_undone,
    a_cut_waits_for_the_environment_that_it_comes_after,
    an_environment_routes_its_own_pull_requests_under_one_cap,
    a_merge_of_the_base_alone_leaves_the_branch_the_bots,
);

fn commit(repo: &Repo, days_ago: i64) -> String {
    commit_saying(repo, days_ago, "Change something")
}

fn commit_saying(repo: &Repo, days_ago: i64, message: &str) -> String {
    repo.git(&["add", "-A"]);
    let mut git = std::process::Command::new("git");
    git.current_dir(repo.path()).args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_COMMITTER_DATE", hours_ago(24 * days_ago));
    Run::of(git.args(["commit", "-qm", message])).exits(0);
    repo.git(&["rev-parse", "HEAD"])
}

/// The apps as they were committed two months ago. `prod` has further keys of that environment.
fn old_repository(apps: &[&str], prod: &str, more: &str) -> Repo {
    let repo = Repo::new();
    apps.iter().for_each(|name| add_app(&repo, name));
    let environments =
        format!("prod: {{apps: [{{path: apps/*/prod}}], {prod}}}, staging: {{apps: [{{path: apps/*/staging}}]}}");
    commit(
        repo.write(".rightsizer.yaml", &format!("policy: {{soak: 0s}}\nenvironments: {{{environments}}}\n{more}")),
        60,
    );
    repo
}

fn sized(namespace: &str, name: &str, requests: &str, limits: &str) -> Value {
    let mut workload = deployment(name, &[container("app", requests, limits)]);
    workload["metadata"]["namespace"] = json!(namespace);
    workload
}

/// Gives the app sizes of its own in one environment.
fn resize(repo: &Repo, workload: &Value, days_ago: i64) -> String {
    let [name, environment] = ["name", "namespace"].map(|key| workload["metadata"][key].as_str().unwrap());
    repo.write(&format!("apps/{name}/{environment}/app.yaml"), &yaml(std::slice::from_ref(workload)));
    commit(repo.write(&format!("apps/{name}/{environment}/kustomization.yaml"), "resources: [app.yaml]\n"), days_ago)
}

fn a_cut_that_does_harm_is_undone_past_the_cap_and_stays_undone(forge: &TestForge) {
    let repo = old_repository(&["api", "web"], "", "pullRequests: {maxOpen: 1}");
    let (old, cut) = (sized("prod", "web", "1/1Gi", "-/2Gi"), sized("prod", "web", "1/512Mi", "-/768Mi"));
    let culprit = resize(&repo, &cut, 2);
    commit(repo.write("README.md", "A later commit, which is not to blame.\n"), 1);
    let site = Site::of(forge, repo);
    let quiet = [wants("api", "2/1Gi"), wants("web", "1/512Mi")];

    let undeployed = site.run_with(&[&quiet[..], std::slice::from_ref(&old)].concat(), &[]).exits(0);
    assert!(undeployed.codes().contains(&"not-deployed".to_owned()) && actions(&undeployed) == ["opened prod/api"]);

    let mut killed = super::oom_kill("web");
    killed["spec"] = cut["spec"]["template"]["spec"].clone();
    let harmed = [&quiet[..], &[cut.clone(), killed]].concat();
    assert_eq!(site.run(&harmed), ["opened prod/web", "unchanged prod/api"]);
    let pull = forge.pull(2);
    let diff = site.diff(&pull.branch);
    assert!(diff.contains("memory: 1Gi") && diff.contains("memory: 2Gi"), "{diff}");
    assert!(pull.title == "Undo a cut of web in prod" && pull.body.contains(&culprit[..12]), "{pull:#?}");
    assert_eq!(pull.labels, ["urgent"]);
    assert_eq!(site.run(&[&quiet[..], &[cut]].concat()), ["unchanged prod/api", "unchanged prod/web"]);

    forge.merge(2);
    let after = site.run_with(&[&quiet[..], &[old]].concat(), &[]).exits(0);
    assert!(after.codes().contains(&"cooldown".to_owned()));
    assert!(!after.codes().contains(&"regressed".to_owned()) && forge.open_pulls().len() == 1);
}

#[test]
fn plan_and_explain_show_the_undoing_of_a_cut_after_an_eviction() {
    let repo = old_repository(&["web"], "", "");
    let culprit = resize(&repo, &sized("prod", "web", "1/512Mi", "-/2Gi"), 2);
    let mut pod = super::oom_kill("web");
    pod["status"] = json!({
        "phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory. Container app was using 900Mi.",
        "conditions": [{"type": "DisruptionTarget", "lastTransitionTime": hours_ago(3)}],
    });
    let (whole, saved) = (repo.snapshot(&[wants("web", "1/512Mi"), pod]), repo.beside("saved.json"));
    std::fs::write(&saved, repo.run(&["snapshot", "--snapshot", &whole]).exits(0).stdout).unwrap();
    for command in [&["plan"][..], &["explain", "prod/web"]] {
        let run = repo.run(&[command, &["--snapshot", saved.to_str().unwrap()]].concat());
        run.exits(0).says(&["regressed", "evicted", &culprit[..12], "1Gi"]);
    }
}

fn a_cut_waits_for_the_environment_that_it_comes_after(forge: &TestForge) {
    let repo = old_repository(&["api", "db", "web"], "after: staging", "");
    let proven = sized("staging", "db", "250m/1Gi", "-/2Gi");
    resize(&repo, &proven, 3);
    let site = Site::of(forge, repo);
    let both = |name, target| ["prod", "staging"].map(|namespace| vpa(namespace, name, &[("app", target)]));
    let cuts = [both("api", "500m/1Gi"), both("web", "100m/1Gi"), both("db", "250m/1Gi")].concat();

    let undeployed = [&cuts[..], &[sized("staging", "db", "1/1Gi", "-/2Gi")]].concat();
    let first =
        site.run_with(&undeployed, &[]).exits(0).says(&["waiting-on", "that has not been deployed", "that is due"]);
    assert_eq!(actions(&first), ["opened staging/api", "opened staging/web"]);
    // A job that does not look at staging goes by its pull requests and by git.
    let cluster = [&cuts[..], &[proven]].concat();
    assert_eq!(actions(&site.run_with(&cluster, &["--env", "prod"]).exits(0)), ["opened prod/db"]);

    forge.merge(1);
    forge.close(2);
    let last = site.run_with(&cluster, &[]).exits(0).says(&["that is too new until"]);
    let prod = Vec::from_iter(actions(&last).into_iter().filter(|action| action.contains("prod/")));
    assert_eq!(prod, ["opened prod/api", "unchanged prod/db"]);
}

fn an_environment_routes_its_own_pull_requests_under_one_cap(forge: &TestForge) {
    let own = format!("pullRequests: {{labels: [careful], reviewers: [{PERSON}], draft: true, groupBy: environment}}");
    let site =
        Site::of(forge, old_repository(&["api", "web"], &own, "pullRequests: {labels: [sizing], maxOpenTotal: 2}"));
    let staging = |name, target| vpa("staging", name, &[("app", target)]);
    let cluster = [wants("api", "4/1Gi"), wants("web", "4/1Gi"), staging("api", "3/1Gi"), staging("web", "2/1Gi")];
    let first = site.run_with(&cluster, &[]).exits(0).says(&["`maxOpenTotal` is 2"]);
    assert_eq!(actions(&first), ["opened prod/all", "opened staging/api", "waiting staging/web"]);
    let routes = forge.pulls().into_iter().map(|pull| (pull.labels.concat(), pull.reviewers.concat(), pull.draft));
    assert_eq!(
        Vec::from_iter(routes),
        [("careful".into(), PERSON.into(), true), ("sizing".into(), String::new(), false)]
    );
    forge.close(1);
    assert_eq!(site.run(&cluster), ["opened staging/web", "refused prod/all", "unchanged staging/api"]);
}

fn a_merge_of_the_base_alone_leaves_the_branch_the_bots(forge: &TestForge) {
    let site = Site::new(forge, &["api", "db", "web"], "");
    let cluster = |cores: &str| [wants("api", "9/1Gi"), wants("db", "8/1Gi"), wants("web", &format!("{cores}/1Gi"))];
    site.run(&cluster("2"));
    let [api, db, web] = [1, 2, 3].map(|number| forge.pull(number).branch);
    let base = site.write("main", "README.md", "The base moves on.\n");
    site.write(&api, "NOTES", "mine");
    site.change(&db, |repo| {
        repo.git(&["merge", "-q", "--no-commit", &base]);
        repo.write("NOTES", "mine, inside the merge");
    });
    forge.update_branch(1);
    forge.update_branch(3);
    let updated = site.visit(&web);
    assert_eq!(site.repo.git(&["rev-parse", "HEAD^2"]), base);
    assert_eq!(site.run(&cluster("2")), ["edited prod/api", "edited prod/db", "unchanged prod/web"]);
    assert_eq!(site.visit(&web), updated);
    assert_eq!(site.run(&cluster("4")), ["edited prod/api", "edited prod/db", "updated prod/web"]);
}

#[test]
fn the_dashboard_adds_up_a_year_of_the_bots_changes_and_none_of_a_persons() {
    let (forge, repo) = (TestForge::github(), Repo::new());
    let config = "environments: {prod: {apps: [{path: web, namespace: prod}]}}\npullRequests: {dashboard: true}";
    repo.write(".rightsizer.yaml", config);
    let (own, theirs) = ("Resize\n\nGenerated-by: rightsizer", "Resize");
    let history = [(500, 40, theirs), (400, 20, own), (300, 18, own), (200, 15, own), (100, 8, theirs), (50, 7, own)];
    for (days_ago, cores, message) in history {
        repo.write("web/app.yaml", &yaml(&[sized("prod", "web", &format!("{cores}/1Gi"), "")]));
        commit_saying(&repo, days_ago, message);
    }
    Site::of(&forge, repo).run(&[wants("web", "7/1Gi")]);
    let (_, _, body) = forge.issues().remove(0);
    assert!(body.contains("frees 6 cores"), "{body}");
}
