//! The dashboard, and the boxes that people tick on it.

use serde_json::json;

use crate::publish::site::{Site, actions, wants};
use crate::support::forge::TestForge;
use crate::support::github::Fault;

crate::on_every_forge!(
    a_tick_opens_retries_or_hands_back_and_is_then_cleared,
    each_job_keeps_its_part_until_it_is_closed
);

const PRICES: &str = "prices: {perCoreMonth: 20, perGiBMonth: 2, currency: USD}";

/// The bot's is the newest issue.
fn dashboard(forge: &TestForge) -> (u64, String) {
    let (number, title, body) = forge.issues().pop().unwrap();
    assert_eq!(title, "rightsizer dashboard");
    (number, body)
}

/// As the web page does it, which also changes the line ends.
fn tick(forge: &TestForge, names: &[&str]) {
    let (number, body) = dashboard(forge);
    let is_named = |line: &str| names.iter().any(|name| line.contains(&format!("`prod/{name}`")));
    let lines = body.lines().map(|line| if is_named(line) { line.replace("- [ ]", "- [x]") } else { line.to_owned() });
    let ticked = Vec::from_iter(lines).join("\r\n");
    assert_eq!(ticked.matches("[x]").count(), names.len(), "{body}");
    forge.edit_issue(number, json!({"body": ticked}));
}

fn a_tick_opens_retries_or_hands_back_and_is_then_cleared(forge: &TestForge) {
    let site = Site::new(forge, &["a", "b", "c", "d", "e"], "pullRequests: {dashboard: true, maxOpen: 3}");
    let cluster =
        [("a", 9), ("b", 8), ("c", 7), ("d", 3), ("e", 2)].map(|(name, cores)| wants(name, &format!("{cores}/1Gi")));
    site.run(&cluster[..3]);
    let [a, b, c] = &forge.pulls()[..] else { panic!("three are open") };
    forge.close(a.number);
    forge.close(b.number);
    let theirs = site.write(&c.branch, "NOTES", "mine");
    site.write("main", ".rightsizer.yaml", &site.repo.read(".rightsizer.yaml").replace("maxOpen: 3", "maxOpen: 1"));
    let before = ["edited prod/c", "refused prod/a", "refused prod/b", "waiting prod/d", "waiting prod/e"];
    assert_eq!(site.run(&cluster), before);

    tick(forge, &["a", "c", "e"]);
    let ticked = dashboard(forge);
    site.run_with(&cluster, &["--dry-run"]).exits(0).says(&["it was handed back"]);
    assert_eq!(dashboard(forge), ticked);
    let after = ["opened prod/a", "opened prod/e", "refused prod/b", "updated prod/c", "waiting prod/d"];
    assert_eq!(site.run(&cluster), after);
    assert!(site.refs().contains(&format!("{theirs}\trefs/rightsizer/saved/{theirs}")));
    assert!(!site.diff(&c.branch).contains("NOTES") && !dashboard(forge).1.contains("[x]"));

    // The refusal stays taken back, also once the pull request that followed it has been withdrawn.
    assert!(site.run(&[wants("a", "1/1Gi")]).contains(&"closed prod/a".to_owned()));
    assert!(site.run(&cluster).contains(&"waiting prod/a".to_owned()));
}

fn each_job_keeps_its_part_until_it_is_closed(forge: &TestForge) {
    let site = Site::new(forge, &["api", "web"], &format!("pullRequests: {{dashboard: true, maxOpen: 1}}\n{PRICES}"));
    forge.open_issue("rightsizer dashboard", "A person's issue of the same name.");
    let staging = crate::harness::vpa("staging", "api", &[("app", "2/1Gi")]);
    let cluster = [wants("api", "500m/1Gi"), wants("web", "250m/512Mi"), staging];
    let run = |environment| actions(&site.run_with(&cluster, &["--env", environment]).exits(0));
    run("prod");
    let (number, body) = dashboard(forge);
    // Only a tick in its own issue counts.
    forge.edit_issue(forge.issues()[0].0, json!({"body": body.replace("[ ]", "[x]")}));
    assert_eq!((run("prod"), dashboard(forge).1), (vec!["unchanged prod/web".into(), "waiting prod/api".into()], body));

    forge.merge(site.only_open().number);
    run("staging");
    run("prod");
    let (_, body) = dashboard(forge);
    let freed = "frees 0.75 cores and 512 MiB across all replicas, which saves about 16.00 USD a month";
    assert!(body.contains("`staging/api`") && body.contains("`prod/api`") && body.contains(freed), "{body}");

    forge.edit_issue(number, json!({"state": "closed"}));
    site.run(&cluster);
    assert_eq!(dashboard(forge), (number, body));
    forge.edit_issue(number, json!({"state": "open"}));
    site.run(&cluster);
    assert!(!dashboard(forge).1.contains("## For") && forge.issues().len() == 2);
}

#[test]
fn it_is_opened_once_and_then_only_read_and_its_failure_stops_no_pull_request() {
    let forge = TestForge::github();
    let site = Site::new(&forge, &["api", "web"], "pullRequests: {dashboard: true}");
    forge.fake().play("POST", "/issues", Fault::ErrorAfter);
    site.run(&[wants("web", "2/1Gi")]);
    forge.fake().take_requests();
    site.run(&[wants("web", "2/1Gi")]);
    assert!(forge.issues().len() == 1 && forge.fake().take_requests().iter().all(|call| call.starts_with("GET")));

    (0..4).for_each(|_| forge.fake().play("GET", "/issues", Fault::ErrorBefore));
    let run = site.run_with(&[wants("api", "2/1Gi"), wants("web", "2/1Gi")], &[]);
    assert_eq!(actions(&run.exits(1).says(&["cannot read the dashboard"])), ["opened prod/api", "unchanged prod/web"]);
}

#[test]
fn a_tick_whose_action_fails_is_shown_and_stays_for_the_next_run() {
    let forge = TestForge::github();
    let site = Site::new(&forge, &["api", "web"], "pullRequests: {dashboard: true, maxOpen: 1}");
    let cluster = [wants("api", "4/1Gi"), wants("web", "2/1Gi")];
    site.run(&cluster);
    tick(&forge, &["web"]);
    (0..4).for_each(|_| forge.fake().play("POST", "/pulls", Fault::ErrorBefore));
    assert_eq!(actions(&site.run_with(&cluster, &[]).exits(1)), ["failed prod/web", "unchanged prod/api"]);
    assert!(dashboard(&forge).1.contains("- [x] **Failed:**"), "{}", dashboard(&forge).1);
    assert_eq!(site.run(&cluster), ["opened prod/web", "unchanged prod/api"]);
    assert!(!dashboard(&forge).1.contains("[x]"));
}
