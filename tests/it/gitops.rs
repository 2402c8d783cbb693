//! Apps that Argo CD and Flux deploy are sized with no config, or the report says why not.

use serde_json::{Value, json};

use crate::harness::{Repo, Run, container, deployment, vpa, yaml};

const URL: &str = "https://git.example.com/acme/gitops.git";

fn web() -> Value {
    deployment("web", &[container("app", "1/1Gi", "")])
}

fn repo() -> Repo {
    let repo = Repo::with_overlays(&[web()]);
    repo.git(&["remote", "add", "origin", "git@git.example.com:acme/gitops.git"]);
    repo
}

fn application(name: &str, path: &str, revision: &str) -> Value {
    json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": { "name": name, "namespace": "argocd" },
        "spec": {
            "destination": { "server": "https://kubernetes.default.svc", "namespace": "prod" },
            "source": { "repoURL": URL, "path": path, "targetRevision": revision },
        },
    })
}

fn flux(path: &str, mut spec: Value) -> String {
    spec["path"] = path.into();
    spec["sourceRef"] = json!({ "kind": "GitRepository", "name": "flux-system" });
    let metadata = json!({ "name": "apps", "namespace": "flux-system" });
    yaml(&[
        json!({ "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": metadata, "spec": spec }),
    ])
}

fn tracked_by(application: &str) -> Value {
    let mut live = web();
    live["metadata"]["namespace"] = "prod".into();
    let id = format!("{application}:apps/Deployment:prod/web");
    live["metadata"]["annotations"] = json!({ "argocd.argoproj.io/tracking-id": id });
    live
}

fn recommendation(namespace: &str, name: &str) -> Value {
    vpa(namespace, name, &[("app", "250m/1Gi")])
}

fn run(repo: &Repo, command: &str, cluster: &[Value]) -> Run {
    repo.run(&[command, "--snapshot", &repo.snapshot(cluster), "--output", "json"])
}

/// Each change as `FILE FROM TO`.
fn changes(run: &Run) -> Vec<String> {
    let row = |change: &Value| ["file", "from", "to"].map(|key| change[key].as_str().unwrap_or("-")).join(" ");
    run.json()["changes"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_live_application_tells_twin_overlays_apart() {
    let repo = repo();
    repo.write("overlays/prod-us/kustomization.yaml", "namespace: prod\nresources: [../../base]\n");
    let apps = [application("eu", "overlays/prod", "main"), application("us", "overlays/prod-us", "HEAD")];
    let cluster = [&apps[..], &[recommendation("prod", "web"), tracked_by("us")]].concat();
    assert_eq!(changes(&run(&repo, "plan", &cluster).exits(0)), ["overlays/prod-us/rightsized.yaml 1 250m"]);
}

#[test]
fn a_pinned_application_gets_its_values_in_a_finding() {
    let repo = repo();
    repo.write("argocd/prod.yaml", &yaml(&[application("prod", "overlays/prod", "v1.4.0")])).commit("Pin prod");
    for live in [vec![], vec![tracked_by("prod")]] {
        let cluster = [vec![recommendation("prod", "web")], live].concat();
        run(&repo, "apply", &cluster).exits(0).says(&["unwritable", "pinned to `v1.4.0`", "250m"]);
        assert!(repo.is_clean());
    }
}

#[test]
fn a_directory_of_manifests_is_edited_in_place() {
    let repo = Repo::new();
    repo.write("shop/web/app.yaml", &yaml(&[web()])).commit("Add the app");
    let mut app = application("shop", "shop", "HEAD");
    app["spec"]["source"]["directory"] = json!({ "recurse": true });
    let done = run(&repo, "apply", &[app, recommendation("prod", "web")]).exits(0);
    assert_eq!(changes(&done), ["shop/web/app.yaml 1 250m"]);
    assert!(repo.read("shop/web/app.yaml").contains("250m"));
}

#[test]
fn what_flux_changes_is_what_is_sized() {
    let repo = repo();
    let patch = "- op: replace\n  path: /spec/template/spec/containers/0/resources/requests/cpu\n  value: ${CPU}\n";
    let spec = json!({
        "targetNamespace": "shop",
        "namePrefix": "eu-",
        "patches": [{ "target": { "kind": "Deployment" }, "patch": patch }],
        "postBuild": { "substitute": { "CPU": "3" } },
    });
    repo.write("clusters/eu/apps.yaml", &flux("./overlays/prod", spec)).commit("Deploy with Flux");
    let cluster = [recommendation("shop", "eu-web")];
    assert_eq!(changes(&run(&repo, "apply", &cluster).exits(0)), ["overlays/prod/rightsized.yaml 3 250m"]);
    assert_eq!(changes(&run(&repo, "plan", &cluster).exits(0)), [""; 0]);
}

#[test]
fn a_kustomization_under_a_generated_one_takes_an_override() {
    let repo = repo();
    repo.write("apps/eu/web/kustomization.yaml", "resources: [../../../base]\n");
    repo.write("clusters/eu/apps.yaml", &flux("./apps/eu", json!({ "targetNamespace": "shop" })));
    let done = run(&repo, "plan", &[recommendation("shop", "web")]).exits(0);
    assert_eq!(changes(&done), ["apps/eu/web/rightsized.yaml 1 250m"]);
}

#[test]
fn a_deployed_app_that_does_not_render_is_an_error() {
    let repo = repo();
    repo.write("overlays/prod/kustomization.yaml", "resources: [gone.yaml]\n");
    let cluster = [application("prod", "overlays/prod", "HEAD"), recommendation("staging", "web")];
    let done = run(&repo, "plan", &cluster).exits(1).says(&["render-failed", "gone.yaml"]);
    assert_eq!(changes(&done), ["overlays/staging/rightsized.yaml 1 250m"]);
}

#[test]
fn a_remote_base_names_its_host_and_the_setting() {
    let repo = repo();
    repo.write("overlays/prod/kustomization.yaml", "resources: ['https://bases.invalid/acme/web?ref=v1']\n");
    let cluster = [application("prod", "overlays/prod", "HEAD"), recommendation("prod", "web")];
    let done = run(&repo, "plan", &cluster).exits(0).says(&["bases.invalid", "remoteHosts"]);
    assert_eq!(done.json()["coverage"]["unreached"], json!({"remote-host": 1}));
}

#[test]
fn a_workload_of_a_remote_chart_names_the_release_that_it_is_called_after() {
    let repo = repo();
    let remote = |name: &str| {
        let mut app = application(name, "", "");
        app["spec"]["source"] = json!({"repoURL": "https://charts.invalid", "chart": name, "targetRevision": "1.0.0"});
        app
    };
    repo.write("argocd/all.yaml", &yaml(&["cache", "queue", "search"].map(remote)));
    let done = run(&repo, "plan", &[recommendation("prod", "queue-broker")]).exits(0).says(&["come from queue:queue,"]);
    assert_eq!(done.json()["coverage"]["unreached"], json!({"remote-host": 1}));
}

#[test]
fn an_application_whose_directory_is_gone_fails_the_run_only_if_it_is_live() {
    let (repo, old) = (repo(), application("old", "overlays/old", "HEAD"));
    repo.write("argocd/old.yaml", &yaml(std::slice::from_ref(&old)));
    let done = run(&repo, "plan", &[recommendation("prod", "web")]).exits(0);
    assert_eq!(changes(&done.says(&["`old` deploys overlays/old, which does not exist"])).len(), 1);
    run(&repo, "plan", &[recommendation("prod", "web"), old]).exits(1).says(&["render-failed"]);
}

/// With one snapshot for each cluster.
fn plan_for(repo: &Repo, clusters: &[Vec<Value>]) -> Run {
    let mut command = repo.command(&["plan", "--output", "json"]);
    for (index, objects) in clusters.iter().enumerate() {
        let file = repo.beside(&format!("{index}.yaml"));
        std::fs::write(&file, yaml(objects)).unwrap();
        command.arg(format!("--snapshot=c{index}={}", file.display()));
    }
    Run::of(&mut command).exits(0)
}

#[test]
fn a_directory_that_two_clusters_deploy_falls_only_when_both_are_read() {
    let mut remote = application("us", "overlays/prod", "HEAD");
    remote["spec"]["destination"]["server"] = "https://us.example.com".into();
    let by_argo = [yaml(&[application("eu", "overlays/prod", "HEAD")]), yaml(&[remote])];
    for [eu, us] in [by_argo, [flux("./overlays/prod", json!({})), flux("./overlays/prod", json!({}))]] {
        let repo = repo();
        repo.write("clusters/eu/apps.yaml", &eu).write("clusters/us/apps.yaml", &us);
        let cut = vec![recommendation("prod", "web")];
        let held = plan_for(&repo, std::slice::from_ref(&cut)).says(&["unread-cluster", "clusters/eu"]);
        assert_eq!(changes(&held), [""; 0]);
        assert_eq!(changes(&plan_for(&repo, &[cut.clone(), cut])), ["overlays/prod/rightsized.yaml 1 250m"]);
        let rise = vec![vpa("prod", "web", &[("app", "2/1Gi")])];
        assert_eq!(changes(&plan_for(&repo, &[rise])), ["overlays/prod/rightsized.yaml 1 2"]);
    }
}

#[test]
fn each_cluster_runs_what_its_own_objects_deploy() {
    let repo = repo();
    repo.write("overlays/staging/kustomization.yaml", "namespace: prod\nresources: [../../base]\n");
    let cluster =
        |path, size| vec![serde_yaml::from_str(&flux(path, json!({}))).unwrap(), vpa("prod", "web", &[("app", size)])];
    let done = plan_for(&repo, &[cluster("./overlays/prod", "3/1Gi"), cluster("./overlays/staging", "250m/1Gi")]);
    assert_eq!(changes(&done), ["overlays/prod/rightsized.yaml 1 3", "overlays/staging/rightsized.yaml 1 250m"]);
}

#[test]
fn a_directory_that_a_pinned_application_deploys_too_is_left_alone() {
    let repo = Repo::new();
    let mut staging = application("staging", "shop", "HEAD");
    staging["spec"]["destination"]["namespace"] = "staging".into();
    repo.write("shop/app.yaml", &yaml(&[web()]));
    repo.write("argocd/apps.yaml", &yaml(&[staging, application("prod", "shop", "v1.4.0")])).commit("Pin prod");
    run(&repo, "apply", &[recommendation("staging", "web")]).exits(0).says(&["shared", "shop in prod also reads"]);
    assert!(repo.is_clean());
}

#[test]
fn a_deployed_base_is_left_alone_while_overlays_build_on_it() {
    let repo = repo();
    repo.write("clusters/dev/apps.yaml", &flux("./base", json!({"targetNamespace": "dev"}))).commit("Deploy the base");
    let cluster = [recommendation("dev", "web")];
    run(&repo, "apply", &cluster).exits(0).says(&["shared", "overlays/prod also reads"]);
    assert!(repo.is_clean());

    repo.git(&["rm", "-rq", "overlays"]);
    repo.write("lint/kustomization.yaml", "resources: [../base]\n");
    assert_eq!(changes(&run(&repo, "plan", &cluster).exits(0)), ["base/app.yaml 1 250m"]);
}

#[test]
fn a_listed_app_may_reach_the_cluster_through_a_deployed_directory() {
    let repo = repo();
    repo.write(".rightsizer.yaml", "environments:\n  prod: {apps: [{path: overlays/prod}]}\n");
    repo.write("clusters/eu/apps.yaml", &flux("./all", json!({})));
    for (more, expected) in [("", &["overlays/prod/rightsized.yaml 1 250m"][..]), ("namespace: staging\n", &[])] {
        repo.write("all/kustomization.yaml", &format!("resources: [../overlays/prod]\n{more}"));
        assert_eq!(changes(&run(&repo, "plan", &[recommendation("prod", "web")]).exits(0)), expected);
    }
}

#[test]
fn what_flux_is_told_to_ignore_is_not_read() {
    let repo = Repo::new();
    for file in ["apps/web.yaml", "apps/old/web.yaml", "apps/web.example.yaml"] {
        repo.write(file, &yaml(&[web()]));
    }
    repo.write(".sourceignore", "# Kept for reference\n/apps/old/\n").write("apps/.sourceignore", "*.example.yaml\n");
    repo.write("clusters/eu/apps.yaml", &flux("./apps", json!({"targetNamespace": "prod"})));
    assert_eq!(changes(&run(&repo, "plan", &[recommendation("prod", "web")]).exits(0)), ["apps/web.yaml 1 250m"]);
}

#[test]
fn the_branch_that_is_checked_out_counts_if_a_deployer_follows_it() {
    let repo = repo();
    repo.git(&["checkout", "-qb", "live"]);
    let cluster = [application("prod", "overlays/prod", "live"), recommendation("prod", "web")];
    assert_eq!(changes(&run(&repo, "plan", &cluster).exits(0)), ["overlays/prod/rightsized.yaml 1 250m"]);
}

/// `web`, with this text for its CPU request.
fn with_cpu(text: &str) -> String {
    let mut web = web();
    web["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = text.into();
    yaml(&[web])
}

#[test]
fn a_size_from_a_variable_stays_while_a_source_is_unread() {
    let secret = json!([{"kind": "Secret", "name": "settings"}]);
    for (substitute, cpu_changes) in [(json!({}), false), (json!({"CPU": "1"}), true)] {
        let repo = Repo::new();
        repo.write("web/web.yaml", &with_cpu("${CPU:=1}")).write("web/kustomization.yaml", "resources: [web.yaml]\n");
        let spec =
            json!({"targetNamespace": "prod", "postBuild": {"substituteFrom": secret, "substitute": substitute}});
        repo.write("clusters/eu/apps.yaml", &flux("./web", spec));
        let done = run(&repo, "plan", &[vpa("prod", "web", &[("app", "2/2Gi")])]).exits(0);
        assert!(changes(&done).contains(&"web/web.yaml 1Gi 2Gi".to_owned()));
        assert_eq!(changes(&done).len(), 1 + usize::from(cpu_changes));
        assert_eq!(done.codes().contains(&"secret-values".to_owned()), !cpu_changes);
    }
}

#[test]
fn a_broken_overlay_does_not_send_the_edit_to_its_base() {
    let repo = repo();
    repo.git(&["rm", "-rq", "overlays/staging"]);
    repo.write(
        "overlays/prod/kustomization.yaml",
        "<<<<<<< HEAD\nnamespace: prod\nresources:\n- ../../base\n=======\n",
    );
    let cluster = [recommendation("prod", "web")];
    assert_eq!(changes(&run(&repo, "plan", &cluster).exits(0).says(&["overlays/prod/kustomization.yaml"])), [""; 0]);
    repo.write("clusters/dev/apps.yaml", &flux("./base", json!({"targetNamespace": "dev"})));
    assert_eq!(changes(&run(&repo, "plan", &[recommendation("dev", "web")]).exits(0).says(&["shared"])), [""; 0]);
}

#[test]
fn what_a_deployer_that_does_not_parse_names_is_not_written() {
    let repo = repo();
    let cluster = [recommendation("prod", "web"), recommendation("staging", "web")];
    for deployer in [flux("./overlays/prod", json!({})), yaml(&[application("shop", "overlays/prod", "HEAD")])] {
        repo.write("clusters/prod/apps.yaml", &format!("{deployer}<<<<<<< HEAD\n"));
        let done = run(&repo, "plan", &cluster).says(&["clusters/prod/apps.yaml does not parse, and may deploy"]);
        assert_eq!(changes(&done), ["overlays/staging/rightsized.yaml 1 250m"]);
    }
}

#[test]
fn of_an_object_that_is_there_twice_the_last_is_sized() {
    let repo = Repo::new();
    repo.write("shop/a.yaml", &with_cpu("3")).write("shop/b.yaml", &with_cpu("2")).write("more/c.yaml", &with_cpu("4"));
    let mut cluster = [application("shop", "shop", "HEAD"), recommendation("prod", "web")];
    let done = run(&repo, "plan", &cluster).exits(0).says(&["defined twice, in shop/a.yaml and in shop/b.yaml"]);
    assert_eq!(changes(&done), ["shop/b.yaml 2 250m"]);

    repo.write("shop/a.yaml", &yaml(&[tracked_by("shop")]));
    assert_eq!(changes(&run(&repo, "plan", &cluster).exits(0).says(&["renders it twice"])), [""; 0]);

    cluster[0]["spec"]["sources"] = json!([{"repoURL": URL, "path": "shop"}, {"repoURL": URL, "path": "more"}]);
    assert_eq!(changes(&run(&repo, "plan", &cluster).exits(0)), ["more/c.yaml 4 250m"]);
}

#[test]
fn an_override_that_flux_would_not_see_is_not_written() {
    let repo = repo();
    repo.write("clusters/eu/apps.yaml", &flux("./overlays/prod", json!({})));
    repo.write(".sourceignore", "/overlays/prod/*\n!kustomization.yaml\n");
    let done = run(&repo, "plan", &[recommendation("prod", "web")]).exits(0);
    assert_eq!(changes(&done.says(&["Flux does not see overlays/prod/rightsized.yaml"])), [""; 0]);
}

#[test]
fn a_change_that_may_not_arrive_is_made_with_a_caution() {
    let ignoring = |pointer: &str| {
        let mut app = application("prod", "overlays/prod", "HEAD");
        app["spec"]["ignoreDifferences"] = json!([{"group": "apps", "kind": "Deployment", "jsonPointers": [pointer]}]);
        yaml(&[app])
    };
    let once = json!({"commonMetadata": {"annotations": {"kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent"}}});
    for (deployer, cause) in [
        (ignoring("/spec/template/spec/containers/0/resources"), Some("ignoreDifferences")),
        (ignoring("/spec/replicas"), None),
        (flux("./overlays/prod", json!({"suspend": true})), Some("is suspended")),
        (flux("./overlays/prod", once), Some("IfNotPresent")),
    ] {
        let repo = repo();
        repo.write("clusters/eu/apps.yaml", &deployer);
        let done = run(&repo, "plan", &[recommendation("prod", "web")]).exits(0).says(cause.as_slice());
        assert_eq!((changes(&done).len(), done.codes().contains(&"caution".to_owned())), (1, cause.is_some()));
    }
}

#[test]
fn a_root_keeps_its_clusters_evidence_out_of_another_clusters_directory() {
    let repo = repo();
    repo.write("apps/eu/api.yaml", &yaml(&[deployment("api", &[container("app", "1/1Gi", "")])]));
    repo.write("clusters/eu/apps.yaml", &flux("apps/eu", json!({"targetNamespace": "prod"})));
    repo.write("clusters/us/apps.yaml", &flux("overlays/prod", json!({})));
    repo.write(".rightsizer.yaml", "environments: {europe: {clusters: [eu], roots: [{path: clusters/eu}]}}");
    // On `eu`, something that is not in git has the name of the other cluster's workload.
    let vpas = repo.snapshot(&["api", "web"].map(|name| vpa("prod", name, &[("app", "2/1Gi")])));
    let plan = |cluster: &str| repo.run(&["plan", "-o", "json", "--snapshot", &format!("{cluster}={vpas}")]).exits(0);
    assert_eq!(changes(&plan("eu").says(&["`clusters/us` are left alone"])), ["apps/eu/api.yaml 1 2"]);
    assert_eq!(changes(&plan("us")), ["overlays/prod/rightsized.yaml 1 2"]);
}
