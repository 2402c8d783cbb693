//! Fleets: the examples of them, and what happens when they are changed as teams change theirs.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Repo, Run, vpa, yaml};

const PROD: &[&str] = &["prod"];
const PROD_VALUES: &str = "charts/apps/values-prod.yaml";

fn example(name: &str) -> Repo {
    let (repo, examples) = (Repo::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("examples"));
    Run::of(Command::new("cp").arg("-R").arg(examples.join(name).join(".")).arg(repo.path())).exits(0);
    repo.commit("Copy the example");
    repo
}

fn edit(repo: &Repo, file: &str, old: &str, new: &str) {
    assert!(repo.read(file).contains(old), "{file} has no {old}");
    repo.write(file, &repo.read(file).replace(old, new));
}

/// Edits as if the example had always been so.
fn amend(repo: &Repo) {
    repo.git(&["add", "-A"]);
    repo.git(&["commit", "-q", "--amend", "--no-edit"]);
}

fn run(repo: &Repo, command: &str, clusters: &[&str]) -> Run {
    let snapshots = Vec::from_iter(clusters.iter().map(|name| format!("--snapshot={name}=snapshots/{name}.yaml")));
    repo.run(&Vec::from_iter(command.split(' ').chain(["-o", "json"]).chain(snapshots.iter().map(String::as_str))))
}

/// Each as `ENVIRONMENT NAME TO FILE`.
fn changes(run: &Run) -> Vec<String> {
    let row =
        |change: &Value| ["environment", "name", "to", "file"].map(|it| change[it].as_str().unwrap_or("-")).join(" ");
    run.json()["changes"].as_array().unwrap().iter().map(row).collect()
}

/// Applies, and checks that nothing is left for a second run.
fn apply(repo: &Repo, clusters: &[&str]) -> Vec<String> {
    let made = changes(&run(repo, "apply", clusters).exits(0));
    repo.commit("Resize");
    assert_eq!(changes(&run(repo, "plan", clusters).exits(0)), [""; 0]);
    made
}

fn rows(environment: &str, file: &str, sizes: &[&str]) -> Vec<String> {
    sizes.iter().map(|size| format!("{environment} {size} {file}")).collect()
}

#[test]
fn spokes_of_one_environment_share_the_largest_need() {
    let prod = rows("prod", "shop/prod/rightsized.yaml", &["web 600m", "web 1536Mi"]);
    let test = rows("test", "shop/test/rightsized.yaml", &["web 80m", "web 320Mi"]);
    assert_eq!(apply(&example("hub-and-spokes"), &["prod-eu", "prod-us", "test-eu"]), [prod, test].concat());
}

#[test]
fn one_spoke_alone_only_raises_what_it_shares() {
    let done = run(&example("hub-and-spokes"), "plan", &["prod-eu"]).exits(0).says(&["unread-cluster", "`prod-us`"]);
    assert_eq!(changes(&done), ["prod web 1536Mi shop/prod/rightsized.yaml"]);
}

#[test]
fn a_directory_that_a_set_sends_to_two_environments_is_shared() {
    let repo = example("hub-and-spokes");
    edit(&repo, "argocd/shop.yaml", "{{metadata.labels.env}}", "prod");
    assert_eq!(changes(&run(&repo, "plan", &["test-eu"]).exits(0).says(&["shared"])), [""; 0]);
}

#[test]
fn a_directory_that_no_deployer_tells_apart_is_shared() {
    let repo =
        Repo::with_overlays(&[crate::harness::deployment("web", &[crate::harness::container("app", "1/1Gi", "")])]);
    repo.write(".rightsizer.yaml", "environments: {live: {clusters: [a]}, trial: {clusters: [b]}}");
    for name in ["a", "b"] {
        repo.write(&format!("snapshots/{name}.yaml"), &yaml(&[vpa("prod", "web", &[("app", "2/2Gi")])]));
    }
    assert_eq!(changes(&run(&repo, "plan", &["a", "b"]).exits(0).says(&["`live` and `trial`"])), [""; 0]);
}

#[test]
fn what_is_excluded_is_neither_sized_nor_reported() {
    for exclude in ["{paths: [shop/test/**]}", "{namespaces: [sh*]}"] {
        let repo = example("hub-and-spokes");
        repo.write(".rightsizer.yaml", &format!("{}exclude: {exclude}\n", repo.read(".rightsizer.yaml")));
        let done = run(&repo, "plan", &["test-eu"]).exits(0);
        assert!(changes(&done).is_empty() && !done.stdout.contains("not-in-git"), "{}", done.stdout);
    }
}

#[test]
fn flux_takes_a_variable_or_a_patch_of_its_own() {
    let (repo, file) = (example("flux-clusters"), "clusters/prod/shop.yaml");
    assert_eq!(apply(&repo, PROD), rows("prod", file, &["web 1200m", "web 1536Mi", "worker 400m", "worker 700Mi"]));
    assert_eq!(repo.git(&["diff", "--name-only", "HEAD~"]), file);
    assert!(repo.read(file).contains("WEB_CPU: 1200m # a guess from launch day"));

    // The patch that is there now is edited, and no second one is added.
    repo.write("snapshots/prod.yaml", &yaml(&[vpa("shop", "worker", &[("app", "2/700Mi")])]));
    assert_eq!(apply(&repo, PROD), rows("prod", file, &["worker 2"]));
    assert_eq!(repo.read(file).matches("target:").count(), 1);
}

#[test]
fn a_variable_that_another_workload_takes_is_not_moved() {
    let repo = example("flux-clusters");
    edit(&repo, "apps/shop/worker.yaml", "cpu: 1", "cpu: ${WEB_CPU}");
    repo.write("snapshots/prod.yaml", &yaml(&[vpa("shop", "web", &[("app", "2/1Gi")])]));
    assert_eq!(apply(&repo, PROD), ["prod web 2 clusters/prod/shop.yaml"]);
    assert!(repo.read("clusters/prod/shop.yaml").contains("WEB_CPU: 500m"));
}

#[test]
fn a_raise_by_hand_in_a_variable_is_not_undone() {
    let repo = example("flux-clusters");
    edit(&repo, "clusters/prod/shop.yaml", "500m", "3000m");
    repo.commit("Raise it for the sale");
    let done = run(&repo, "plan", PROD).exits(0).says(&["cooldown"]);
    assert!(changes(&done).iter().all(|change| !change.contains("1200m")));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_release_that_two_clusters_share_is_patched_by_its_kustomization() {
    let repo = example("flux-clusters");
    let charts = example("app-of-apps");
    Run::of(Command::new("cp").arg("-R").arg(charts.path().join("charts/service")).arg(repo.path())).exits(0);
    let chart = json!({"spec": {"chart": "./service", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}});
    let release = |name: &str| {
        let spec = json!({"releaseName": name, "chart": chart});
        json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": name}, "spec": spec})
    };
    repo.write("apps/shop/web.yaml", &yaml(&[release("web")]))
        .write("apps/shop/worker.yaml", &yaml(&[release("worker")]));
    amend(&repo);
    let sizes = ["web 1200m", "web 1536Mi", "worker 400m", "worker 700Mi"];
    assert_eq!(apply(&repo, PROD), rows("prod", "clusters/prod/shop.yaml", &sizes));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_parents_values_take_its_childrens_sizes_and_review_shows_them() {
    let repo = example("app-of-apps");
    let expected = rows("prod", PROD_VALUES, &["api 400m", "api 700Mi", "web 1200m", "web 1536Mi"]);
    assert_eq!(apply(&repo, PROD), expected);
    assert_eq!(repo.git(&["diff", "--name-only", "HEAD~"]), PROD_VALUES);
    assert!(repo.read(PROD_VALUES).contains("cpu: 1200m # a guess from launch day"));

    let review = run(&repo, "review --base HEAD~", &[]).exits(0);
    assert_eq!((changes(&review), review.codes().contains(&"ineffective".to_owned())), (expected, false));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_value_that_siblings_share_stays() {
    let repo = example("app-of-apps");
    edit(&repo, "charts/apps/templates/applications.yaml", "(.values | default dict)", "$.Values.common");
    repo.write(PROD_VALUES, "common: {resources: {requests: {cpu: 4}}}\napps: [{name: web}, {name: other}]\n");
    amend(&repo);
    run(&repo, "apply", PROD).exits(0).says(&["shared"]);
    assert!(repo.is_clean());
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_loop_is_refused_and_the_apps_beside_it_are_sized() {
    let repo = example("app-of-apps");
    let again = |side: &str| {
        let helm = json!({"values": format!("depth: {{{{ .Values.depth }}}}{side}")});
        let source = json!({"repoURL": "https://git.example.com/acme/gitops.git", "path": "charts/apps", "helm": helm});
        let metadata = json!({"name": format!("again{{{{ .Values.depth }}}}{side}")});
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": {"source": source}})
    };
    repo.write("charts/apps/templates/again.yaml", &yaml(&[again("a"), again("b")]));
    amend(&repo);
    let done = run(&repo, "plan", PROD).exits(0).says(&["it loops, and comes back to charts/apps"]);
    assert_eq!(changes(&done).len(), 4);
}

/// The messages of the cautions.
fn cautions(run: &Run) -> String {
    let report = run.json();
    let all = report["findings"].as_array().unwrap().iter().filter(|finding| finding["code"] == "caution");
    all.map(|finding| format!("{} {}\n", finding["name"], finding["message"])).collect()
}

fn application(name: &str, source: Value, policy: Value) -> Value {
    let mut spec =
        json!({"source": source, "syncPolicy": policy, "destination": {"name": "in-cluster", "namespace": "shop"}});
    spec["source"]["repoURL"] = "https://git.example.com/acme/gitops.git".into();
    let metadata = json!({"name": name, "namespace": "argocd"});
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": spec})
}

fn kustomization(name: &str, source: &str, path: &str, more: Value) -> Value {
    let mut spec = more;
    (spec["path"], spec["sourceRef"]) = (path.into(), json!({"kind": "GitRepository", "name": source}));
    let metadata = json!({"name": name, "namespace": "flux-system"});
    json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": metadata, "spec": spec})
}

fn append(repo: &Repo, file: &str, text: &str) {
    repo.write(file, &format!("{}{text}", repo.read(file)));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_suspended_parent_is_a_caution_for_an_edit_of_its_own_values() {
    let repo = example("app-of-apps");
    let plan = |values: &str| {
        let source = json!({"path": "charts/apps", "helm": {"valueFiles": [values]}});
        repo.write("root.yaml", &yaml(&[application("root", source, json!({"automated": {"enabled": false}}))]));
        cautions(&run(&repo, "plan", PROD).exits(0))
    };
    assert_eq!(plan("values-staging.yaml"), "");
    assert_eq!(plan("values-prod.yaml").matches("`root` has its automated sync turned off").count(), 2);
    repo.write(".rightsizer.yaml", "{}");
    assert_eq!(plan("values-prod.yaml").matches("`root` has its automated sync turned off").count(), 2);
}

#[test]
fn a_suspended_parent_holds_back_only_what_passes_through_it() {
    let repo = example("flux-clusters");
    let root = kustomization("flux-system", "flux-system", "clusters/prod", json!({}));
    repo.write("clusters/prod/root.yaml", &yaml(&[root]));
    amend(&repo);
    assert_eq!(cautions(&run(&repo, "plan", PROD).exits(0)), "");
    let live = kustomization("flux-system", "flux-system", "clusters/prod", json!({"suspend": true}));
    append(&repo, "snapshots/prod.yaml", &format!("---\n{}", yaml(&[live])));
    assert_eq!(cautions(&run(&repo, "plan", PROD).exits(0)).matches("`flux-system` is suspended").count(), 2);

    // With the directory to itself, prod's `worker` is edited there.
    repo.git(&["rm", "-rq", "clusters/staging"]);
    repo.write(".rightsizer.yaml", "environments: {prod: {clusters: [prod], roots: [{path: clusters/prod}]}}");
    let done = run(&repo, "plan", PROD).exits(0).says(&["apps/shop/worker.yaml"]);
    assert!(!cautions(&done).contains("worker"), "{done:?}");
}

#[test]
fn a_forced_replace_is_a_caution() {
    let (repo, message) = (example("hub-and-spokes"), "takes all of its pods down at once");
    let plan = || cautions(&run(&repo, "plan", &["test-eu"]).exits(0));
    append(&repo, "argocd/shop.yaml", "      syncPolicy: {syncOptions: [Replace=true]}\n");
    assert_eq!(plan(), "");
    append(&repo, "shop/test/kustomization.yaml", "commonAnnotations: {argocd.argoproj.io/sync-options: Force=true}\n");
    assert!(plan().contains(message));
    repo.git(&["checkout", "shop"]);
    edit(&repo, "argocd/shop.yaml", "[Replace=true]", "[Replace=true, Force=true]");
    assert!(plan().contains(message));
}

#[test]
fn a_spoke_whose_labels_are_missing_sizes_no_other_environment_and_holds_cuts() {
    let repo = example("hub-and-spokes");
    edit(&repo, ".rightsizer.yaml", "  prod-us: {labels: {env: prod}}\n", "");
    let done = run(&repo, "plan", &["prod-eu", "prod-us"]).exits(0).says(&["the labels of cluster `prod-us`"]);
    assert_eq!(changes(&done), ["prod web 1536Mi shop/prod/rightsized.yaml"]);
    assert!(changes(&run(&repo, "plan", &["prod-us"]).exits(0)).iter().all(|change| !change.contains("shop/test")));
}

#[test]
fn a_spoke_whose_label_is_mistyped_holds_cuts() {
    let repo = example("hub-and-spokes");
    edit(&repo, ".rightsizer.yaml", "prod-eu: {labels: {env: prod}}", "prod-eu: {labels: {env: Prod}}");
    let done = run(&repo, "plan", &["prod-eu", "prod-us"]).exits(0).says(&["unread-cluster", "`shop-prod-eu`"]);
    assert_eq!(changes(&done), [""; 0]);
}

#[test]
fn a_set_that_does_not_parse_is_named() {
    let repo = example("hub-and-spokes");
    edit(&repo, "argocd/shop.yaml", "  name: shop\n", "\tname: shop\n");
    run(&repo, "plan", &["prod-eu"]).exits(0).says(&["argocd/shop.yaml:4", "not valid YAML"]);
}

#[test]
fn a_workload_is_counted_in_each_environment() {
    let report = run(&example("hub-and-spokes"), "plan", &["prod-eu", "prod-us", "test-eu"]).exits(0).json();
    assert_eq!([&report["coverage"]["workloads"], &report["coverage"]["reached"]], [2, 2]);
}

#[test]
fn a_set_whose_other_clusters_are_unknown_is_a_caution() {
    let repo = example("hub-and-spokes");
    edit(&repo, "argocd/shop.yaml", "{{metadata.labels.env}}", "prod");
    edit(&repo, "argocd/shop.yaml", "key: env", "key: argocd.argoproj.io/secret-type");
    repo.write(".rightsizer.yaml", "{}");
    assert!(cautions(&run(&repo, "plan", &["prod-eu"]).exits(0)).contains("to other clusters than `prod-eu`"));
    repo.write(".rightsizer.yaml", "clusters: {prod-eu: {}}");
    assert_eq!(cautions(&run(&repo, "plan", &["prod-eu"]).exits(0)), "");
    edit(&repo, "argocd/shop.yaml", "  generators:\n", "  generators:\n    - scmProvider: {}\n");
    assert!(cautions(&run(&repo, "plan", &["prod-eu"]).exits(0)).contains("not all of its apps are known"));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_sets_template_is_edited_only_if_git_shows_all_of_its_apps() {
    let repo = example("app-of-apps");
    let helm = json!({"valuesObject": {"resources": {"requests": {"cpu": "4", "memory": "4Gi"}}}});
    let mut set = application("{{app}}", json!({"path": "charts/service", "helm": helm}), json!({}));
    let template = json!({"metadata": set["metadata"], "spec": set["spec"]});
    (set["kind"], set["metadata"]["name"]) = ("ApplicationSet".into(), "all".into());
    set["spec"] = json!({"generators": [{"list": {"elements": [{"app": "web"}]}}], "template": template});
    set["spec"]["syncPolicy"] = json!({"applicationsSync": "create-only"});
    repo.write(".rightsizer.yaml", "{}").write("set.yaml", &yaml(std::slice::from_ref(&set)));
    amend(&repo);
    let done = run(&repo, "plan", PROD).exits(0);
    assert!(changes(&done).len() == 2 && cautions(&done).contains("create-only"), "{done:?}");
    set["spec"]["generators"].as_array_mut().unwrap().push(json!({"scmProvider": {}}));
    repo.write("set.yaml", &yaml(&[set]));
    assert_eq!(changes(&run(&repo, "plan", PROD).exits(0).says(&["shared"])), [""; 0]);
}

#[test]
fn a_variable_that_another_repository_may_take_is_not_moved() {
    let (repo, from) = (example("flux-clusters"), json!({"substituteFrom": [{"kind": "ConfigMap", "name": "sizes"}]}));
    let reading =
        |name, source, path| kustomization(name, source, path, json!({"postBuild": from, "targetNamespace": name}));
    let metadata = json!({"name": "sizes", "namespace": "flux-system"});
    let data = json!({"WEB_CPU": "4", "WEB_MEMORY": "1Gi"});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
    repo.write("clusters/prod/shop.yaml", &yaml(&[reading("shop", "flux-system", "apps/shop")]));
    repo.write("clusters/prod/sizes.yaml", &yaml(&[map]));
    amend(&repo);
    assert!(changes(&run(&repo, "plan", PROD)).contains(&"prod web 1200m clusters/prod/sizes.yaml".to_owned()));
    repo.write("clusters/prod/team.yaml", &yaml(&[reading("team", "team", "deploy")]));
    assert!(changes(&run(&repo, "plan", PROD)).contains(&"prod web 1200m clusters/prod/shop.yaml".to_owned()));
}

#[test]
fn a_directory_stays_shared_while_its_other_cluster_does_not_render() {
    for (name, listed) in [("kustomization.yaml", "shop.yaml, gone.yaml"), ("kustomisation.yaml", "shop.yaml")] {
        let repo = example("flux-clusters");
        repo.write(&format!("clusters/staging/{name}"), &format!("resources: [{listed}]\n"));
        let done = run(&repo, "plan", PROD).exits(0).says(&["clusters/staging does not render, and may deploy"]);
        assert!(changes(&done).iter().all(|change| change.ends_with("clusters/prod/shop.yaml")), "{done:?}");
    }
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_childs_files_stay_shared_while_another_root_of_its_parent_does_not_render() {
    let repo = example("app-of-apps");
    edit(
        &repo,
        "charts/apps/templates/applications.yaml",
        "    helm:\n",
        "    helm:\n      valueFiles: [/{{ .name }}.yaml]\n",
    );
    repo.write("api.yaml", "{}\n").write("web.yaml", "{}\n").write("charts/apps/values-staging.yaml", "apps: [");
    amend(&repo);
    let made = changes(&run(&repo, "plan", PROD).exits(0));
    assert!(made.len() == 4 && made.iter().all(|change| change.ends_with(PROD_VALUES)), "{made:?}");
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_parents_defaults_are_not_edited_for_one_environment() {
    let repo = example("app-of-apps");
    let config = repo.read(".rightsizer.yaml");
    repo.write("charts/apps/values.yaml", &repo.read(PROD_VALUES));
    repo.write(PROD_VALUES, "env: prod\n").write("charts/apps/values-staging.yaml", "env: staging\n");
    repo.write(".rightsizer.yaml", config.split("  staging:").next().unwrap());
    amend(&repo);
    let done = run(&repo, "plan", PROD).exits(0).says(&["No known app is made from charts/apps/values-staging.yaml"]);
    assert_eq!(changes(&done), [""; 0]);

    // Helm merges a mapping of apps, so the environment's own file can hold the sizes.
    let template = "charts/apps/templates/applications.yaml";
    edit(&repo, template, "range .Values.apps", "range $name, $_ := .Values.apps");
    edit(&repo, template, "{{ .name }}", "{{ $name }}");
    repo.write("charts/apps/values.yaml", "apps: {web: {values: {resources: {requests: {cpu: 4}}}}}\n");
    amend(&repo);
    let expected = rows("prod", PROD_VALUES, &["web 1200m", "web 1536Mi"]);
    assert_eq!(changes(&run(&repo, "plan", PROD).exits(0)), expected);
    repo.write(".rightsizer.yaml", &config);
    assert_eq!(apply(&repo, PROD), expected);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_variable_in_values_that_another_release_takes_is_not_moved() {
    let (repo, charts) = (example("flux-clusters"), example("app-of-apps"));
    Run::of(Command::new("cp").arg("-R").arg(charts.path().join("charts/service")).arg(repo.path())).exits(0);
    let chart = json!({"spec": {"chart": "./service", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}});
    let release = |name: &str| {
        let spec = json!({"releaseName": name, "chart": chart, "valuesFrom": [{"kind": "ConfigMap", "name": "sizes"}]});
        json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": name}, "spec": spec})
    };
    let data = json!({"values.yaml": "resources:\n  requests:\n    cpu: ${WEB_CPU}\n    memory: 1Gi\n"});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "sizes"}, "data": data});
    repo.write("apps/shop/web.yaml", &yaml(&[release("web")])).write("apps/shop/worker.yaml", &yaml(&[map]));
    repo.write("apps/api/api.yaml", &yaml(&[release("api")]));
    let api = kustomization("api", "flux-system", "apps/api", json!({"targetNamespace": "shop"}));
    repo.write("clusters/prod/api.yaml", &yaml(&[api]));
    repo.write("snapshots/prod.yaml", &yaml(&[vpa("shop", "web", &[("app", "2/1Gi")])]));
    amend(&repo);
    assert_eq!(apply(&repo, PROD), ["prod web 2 clusters/prod/shop.yaml"]);
    assert!(repo.read("clusters/prod/shop.yaml").contains("WEB_CPU: 500m"));
}

#[test]
fn a_live_bootstrap_tells_which_of_two_roots_a_cluster_runs() {
    let repo = Repo::new();
    let config = "environments: {prod: {clusters: [a, b], roots: [{path: clusters/a}, {path: clusters/b}]}}";
    repo.write(".rightsizer.yaml", config);
    for (name, need) in [("a", "2/1Gi"), ("b", "3/1Gi")] {
        let root = kustomization("flux-system", "flux-system", &format!("clusters/{name}"), json!({}));
        let mut web = crate::harness::deployment("web", &[crate::harness::container("app", "1/1Gi", "")]);
        web["metadata"]["namespace"] = "shop".into();
        repo.write(&format!("clusters/{name}/all.yaml"), &yaml(&[root.clone(), web]));
        repo.write(&format!("snapshots/{name}.yaml"), &yaml(&[root, vpa("shop", "web", &[("app", need)])]));
    }
    repo.commit("Bootstrap");
    assert_eq!(apply(&repo, &["a", "b"]), ["prod web 2 clusters/a/all.yaml", "prod web 3 clusters/b/all.yaml"]);
}
