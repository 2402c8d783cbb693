//! The life of a pull request after it is opened: each rule, on every forge.

mod aftercare;
mod automerge;
mod dashboard;
mod partial_reads;
mod people;

use serde_json::{Value, json};

use crate::harness::{container, deployment, hours_ago, vpa, yaml};
use crate::publish::site::{CONFIG, Site, repository, wants};
use crate::support::forge::{BOT, TestForge};

crate::on_every_forge!(
    the_cap_admits_rises_before_the_largest_savings,
    an_answer_to_an_oom_kill_is_labelled_passes_the_cap_and_carries_no_cut,
    it_stays_still_until_its_values_move,
    it_is_rebuilt_when_the_base_changes_what_it_renders,
    it_is_rebuilt_when_the_file_that_it_edits_becomes_shared,
    a_cut_that_a_guard_forbids_is_withdrawn_and_that_is_no_refusal,
    two_pull_requests_of_one_app_are_each_right_alone,
    an_override_whose_workload_has_left_git_is_pruned,
);

/// A pod of the Deployment, whose container was killed an hour ago at the limit that git holds.
fn oom_kill(name: &str) -> Value {
    let killed = json!({"terminated": {"reason": "OOMKilled", "finishedAt": hours_ago(1)}});
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{name}-5d8f7"), "controller": true});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "pod", "namespace": "prod", "labels": {"pod-template-hash": "5d8f7"}, "ownerReferences": [owner]},
        "spec": {"containers": [container("app", "1/1Gi", "-/2Gi")]},
        "status": {"containerStatuses": [{"name": "app", "lastState": killed}]},
    })
}

fn cpu_scaler(name: &str) -> Value {
    let metric = json!({"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}});
    json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": name, "namespace": "prod"},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            "maxReplicas": 4, "metrics": [{"type": "Resource", "resource": metric}],
        },
    })
}

fn the_cap_admits_rises_before_the_largest_savings(forge: &TestForge) {
    let site = Site::new(forge, &["a", "b", "c"], "pullRequests: {maxOpen: 2}");
    let staging = vpa("staging", "a", &[("app", "700m/1Gi")]);
    let cluster = [wants("a", "700m/1Gi"), wants("b", "100m/1Gi"), wants("c", "1200m/1Gi"), staging];
    assert_eq!(site.run(&cluster), ["opened prod/b", "opened prod/c", "opened staging/a", "waiting prod/a"]);
    assert!(!site.refs().contains("prod/apps-a"));
    forge.merge(1);
    assert_eq!(site.run(&cluster), ["deleted prod/c", "opened prod/a", "unchanged prod/b", "unchanged staging/a"]);
}

fn an_answer_to_an_oom_kill_is_labelled_passes_the_cap_and_carries_no_cut(forge: &TestForge) {
    let site = Site::new(forge, &["api", "web"], "pullRequests: {maxOpen: 1}");
    let mut cluster = vec![wants("api", "300m/1Gi"), wants("web", "500m/1Gi")];
    assert_eq!(site.run(&cluster), ["opened prod/api", "waiting prod/web"]);
    cluster.extend([oom_kill("api"), oom_kill("web")]);
    assert_eq!(site.run(&cluster), ["opened prod/web", "updated prod/api"]);
    for pull in forge.pulls() {
        let diff = site.diff(&pull.branch);
        assert!(diff.contains("2560Mi") && !diff.contains("00m"), "{diff}");
        assert_eq!(pull.labels, ["urgent"]);
        assert!(pull.body.contains("`deferred`"), "{}", pull.body);
    }
    // The ledger remembers a kill whose pod has gone.
    assert_eq!(site.run(&cluster[..2]), ["unchanged prod/api", "unchanged prod/web"]);
    forge.merge(1);
    forge.merge(2);
    assert_eq!(site.run(&cluster), ["opened prod/api", "waiting prod/web"]);
    assert!(site.only_open().labels.is_empty());
}

fn it_stays_still_until_its_values_move(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    site.run(&[wants("web", "800m/1Gi")]);
    let first = site.only_open();
    // At 880m sizing would propose nothing, since that is within `minChange` of git's one core.
    for target in ["700m/1100Mi", "880m/1Gi"] {
        assert_eq!(site.run(&[wants("web", target)]), ["unchanged prod/web"]);
        assert_eq!(site.only_open(), first);
    }
    assert_eq!(site.run(&[wants("web", "600m/1Gi")]), ["updated prod/web"]);
    let second = site.only_open();
    assert!(
        second.number == first.number && second.body.contains("600m") && site.diff(&second.branch).contains("600m")
    );
    assert_eq!(site.repo.git(&["rev-parse", "HEAD^"]), site.visit("main"));
}

fn it_is_rebuilt_when_the_base_changes_what_it_renders(forge: &TestForge) {
    let site = Site::new(forge, &["api", "web"], "");
    let cluster = [wants("web", "2/1Gi")];
    site.run(&cluster);
    let release = |app: &str| {
        let file = format!("apps/{app}/base/app.yaml");
        site.write("main", &file, &site.repo.read(&file).replace("app:1", "app:2"))
    };
    release("api");
    assert_eq!(site.run(&cluster), ["unchanged prod/web"]);
    let main = release("web");
    assert_eq!(site.run(&cluster), ["updated prod/web"]);
    site.visit(&site.only_open().branch);
    assert_eq!(site.repo.git(&["rev-parse", "HEAD^"]), main);
    assert_eq!(site.run(&cluster), ["unchanged prod/web"]);
}

fn it_is_rebuilt_when_the_file_that_it_edits_becomes_shared(forge: &TestForge) {
    let repo = repository(&[], CONFIG);
    repo.write("apps/web/prod/own/app.yaml", &yaml(&[deployment("web", &[container("app", "1/1Gi", "")])]));
    repo.write("apps/web/prod/own/kustomization.yaml", "resources: [app.yaml]\n");
    repo.write("apps/web/prod/kustomization.yaml", "namespace: prod\nresources: [own]\n");
    crate::publish::site::add_app(&repo, "api");
    repo.commit("Add an app");
    let site = Site::of(forge, repo);
    site.run(&[wants("web", "2/1Gi")]);
    assert!(site.diff(&site.only_open().branch).contains("own/app.yaml"));
    site.write("main", "apps/web/staging/kustomization.yaml", "namespace: staging\nresources: [../prod/own]\n");
    assert_eq!(site.run(&[wants("web", "2/1Gi")]), ["updated prod/web"]);
    assert!(!site.diff(&site.only_open().branch).contains("own/app.yaml"));
}

fn a_cut_that_a_guard_forbids_is_withdrawn_and_that_is_no_refusal(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    site.run(&[wants("web", "500m/512Mi")]);
    assert_eq!(site.run(&[wants("web", "500m/512Mi"), cpu_scaler("web")]), ["updated prod/web"]);
    let diff = site.diff(&site.only_open().branch);
    assert!(diff.contains("512Mi") && !diff.contains("500m"), "{diff}");

    assert_eq!(site.run(&[wants("web", "500m/1Gi"), cpu_scaler("web")]), ["closed prod/web"]);
    let comments = forge.comments(1);
    assert!(comments.len() == 1 && comments[0].0 == BOT && comments[0].1.contains("no longer needs"), "{comments:?}");
    assert!(forge.open_pulls().is_empty() && !site.refs().contains("refs/heads/rightsizer"));
    assert_eq!(site.run(&[wants("web", "500m/512Mi")]), ["opened prod/web"]);
}

fn two_pull_requests_of_one_app_are_each_right_alone(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "pullRequests: {groupBy: workload}");
    let workloads = ["web", "worker"].map(|name| deployment(name, &[container("app", "1/1Gi", "")]));
    site.write("main", "apps/web/base/app.yaml", &yaml(&workloads));
    let cluster = [wants("web", "3100m/1Gi"), wants("worker", "2100m/1Gi")];
    site.run(&cluster);
    let diffs: Vec<String> = forge.pulls().iter().map(|pull| site.diff(&pull.branch)).collect();
    let holds = |diff: &String| ["transformers", "3100m", "2100m"].map(|text| diff.contains(text));
    assert_eq!(diffs.iter().map(holds).collect::<Vec<_>>(), [[true, true, false], [true, false, true]]);

    forge.merge(1);
    site.run(&cluster);
    forge.merge(2);
    site.visit("main");
    site.repo.run(&["plan", "--check", "--snapshot", &site.repo.snapshot(&cluster)]).exits(0);
}

fn an_override_whose_workload_has_left_git_is_pruned(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    site.run(&[wants("web", "2/1Gi")]);
    forge.merge(1);
    site.run(&[wants("web", "4/1Gi")]);
    site.write("main", "apps/web/base/app.yaml", &yaml(&[deployment("renamed", &[container("app", "1/1Gi", "")])]));
    assert_eq!(site.run(&[]), ["updated prod/web"]);
    let pull = site.only_open();
    assert!(site.diff(&pull.branch).contains("deleted file") && pull.body.contains("left git"), "{}", pull.body);
    assert_eq!(site.run(&[]), ["unchanged prod/web"]);
    forge.close(pull.number);
    assert_eq!(site.run(&[]), ["refused prod/web"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn workloads_that_one_chart_key_sizes_share_a_pull_request() {
    let app = "{chart: shop, release: shop, namespace: prod, values: [prod.yaml]}";
    let config = format!("pullRequests: {{groupBy: workload}}\nenvironments: {{prod: {{apps: [{app}]}}}}");
    let repo = repository(&[], &config);
    repo.write("shop/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    repo.write("prod.yaml", "shared: {requests: {cpu: 1}}\nown: {requests: {cpu: 1}}\n");
    for (name, key) in [("api", "own"), ("web", "shared"), ("worker", "shared")] {
        let text = yaml(&[deployment(name, &[json!({"name": "app", "image": "app:1", "resources": "SIZE"})])]);
        repo.write(
            &format!("shop/templates/{name}.yaml"),
            &text.replace("SIZE", &format!("{{{{ toJson .Values.{key} }}}}")),
        );
    }
    repo.commit("Add a chart");
    let forge = TestForge::github();
    let site = Site::of(&forge, repo);
    let cluster = [wants("api", "4/-"), wants("web", "2/-"), wants("worker", "3/-")];
    assert_eq!(site.run(&cluster), ["opened prod/prod"; 2]);
    assert_eq!(site.run(&cluster), ["unchanged prod/prod"; 2]);
    let shared = forge.pulls().into_iter().find(|pull| pull.title.contains("web and worker")).unwrap();
    forge.close(shared.number);
    assert_eq!(site.run(&cluster), ["refused prod/prod", "unchanged prod/prod"]);
}
