//! `rightsizer init`: the first config, and VPAs for a team that has none.

use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::harness::{Repo, Run, container, deployment, vpa, yaml};

const CONFIG: &str = ".rightsizer.yaml";

fn app(name: &str) -> Value {
    deployment(name, &[container("app", "1/1Gi", "")])
}

fn parse(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

/// Each VPA that a real renderer prints, as `NAME for KIND NAME`.
fn rendered_vpas(repo: &Repo, command: &str) -> Vec<String> {
    let words: Vec<&str> = command.split(' ').collect();
    let output = Run::of(Command::new(words[0]).args(&words[1..]).current_dir(repo.path())).exits(0).stdout;
    let objects = serde_yaml::Deserializer::from_str(&output).map(|document| Value::deserialize(document).unwrap());
    let describe = |vpa: Value| {
        assert_eq!(vpa["spec"]["updatePolicy"]["updateMode"], "Off");
        let target = &vpa["spec"]["targetRef"];
        format!("{} for {} {}", vpa["metadata"]["name"], target["kind"], target["name"]).replace('"', "")
    };
    objects.filter(|object| object["kind"] == "VerticalPodAutoscaler").map(describe).collect()
}

#[test]
fn the_config_changes_no_plan_and_is_never_overwritten() {
    let repo = Repo::with_overlays(&[app("web")]);
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "250m/512Mi")])]);
    let changes = || repo.run(&["plan", "-o", "json", "--snapshot", &snapshot]).exits(0).json()["changes"].take();
    let expected = changes();
    assert_eq!(expected.as_array().unwrap().len(), 2);

    let preview = repo.run(&["init", "--dry-run"]).exits(0).stdout;
    assert!(repo.is_clean());
    repo.run(&["init"]).exits(0).says(&["Wrote .rightsizer.yaml", "2, in prod, staging"]);
    assert_eq!((repo.read(CONFIG), changes()), (preview.clone(), expected.clone()));

    // What the comments show is valid, and is what happens anyway.
    let uncommented: String = preview.lines().map(|line| format!("{}\n", line.trim_start_matches("# "))).collect();
    assert_eq!(parse(&uncommented)["environments"]["prod"], json!({"namespaces": ["prod"]}));
    repo.write(CONFIG, &uncommented).run(&["init"]).exits(2).says(&["config already"]);
    assert_eq!((repo.read(CONFIG), changes()), (uncommented, expected));
}

#[test]
fn a_chart_of_applications_is_suggested_as_a_root() {
    let repo = Repo::with_overlays(&[app("web")]);
    repo.write("charts/apps/Chart.yaml", "apiVersion: v2\nname: apps\nversion: 1.0.0\n");
    repo.write("charts/apps/templates/app.yaml", "{{ range .Values.apps }}\r\nkind: Application\r\n{{ end }}\r\n");
    repo.write("charts/apps/values-live.yaml", "apps: []\n");
    let preview = repo.run(&["init", "--dry-run"]).exits(0).says(&["Check the `roots`"]).stdout;
    assert!(parse(&preview)["environments"]["live"].is_null());
    let uncommented: String =
        preview.lines().map(|line| format!("{}\n", line.strip_prefix("# ").unwrap_or(line))).collect();
    let root = json!({"chart": "charts/apps", "release": "apps", "values": ["charts/apps/values-live.yaml"]});
    assert_eq!(parse(&uncommented)["environments"]["live"], json!({"roots": [root]}));
}

#[test]
fn remote_hosts_are_listed_and_not_contacted() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/base.yaml", listener.local_addr().unwrap());
    let repo = Repo::new();
    repo.write("prod/kustomization.yaml", &format!("namespace: prod\nresources: [{url:?}]\n"));
    repo.run(&["init", "--with-vpas"]).exits(0).says(&["check that you trust", "run this again"]);
    assert_eq!(parse(&repo.read(CONFIG))["remoteHosts"], json!(["127.0.0.1"]));
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

fn chart_repo() -> Repo {
    let repo = Repo::with_overlays(&[app("api")]);
    let mut template = deployment("NAME", &[container("app", "", "")]);
    template["spec"]["template"]["spec"]["containers"][0]["resources"] = "SIZES".into();
    let template =
        yaml(&[template]).replace("NAME", "{{ .Release.Name }}-web").replace("SIZES", "{{ toJson .Values.resources }}");
    repo.write("charts/shop/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.2.0\n");
    repo.write("charts/shop/values.yaml", "resources:\n  requests: {cpu: 1, memory: 1Gi}\n");
    repo.write("charts/shop/templates/web.yaml", &template).commit("Add the chart");
    repo
}

fn installed(namespace: &str, release: &str, chart: &str) -> Value {
    let mut live = app(&format!("{release}-web"));
    live["metadata"]["namespace"] = namespace.into();
    live["metadata"]["labels"] = json!({"helm.sh/chart": chart, "app.kubernetes.io/instance": release});
    live["metadata"]["annotations"] =
        json!({"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace});
    live
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn plain_helm_releases_are_found_from_their_live_workloads() {
    let repo = chart_repo();
    let mut resized = installed("west", "store", "shop-1.1.0");
    resized["spec"]["template"]["spec"]["containers"][0] = container("app", "500m/1Gi", "");
    let mut by_flux = installed("north", "shop", "shop-1.2.0");
    by_flux["metadata"]["labels"]["helm.toolkit.fluxcd.io/name"] = "shop".into();
    let snapshot = repo.snapshot(&[
        installed("east", "shop", "shop-1.2.0"),
        resized,
        by_flux,
        installed("cache", "redis", "shop-redis-7.0.0"),
        vpa("east", "shop-web", &[("app", "2/3Gi")]),
        vpa("prod", "api", &[("app", "2/3Gi")]),
    ]);
    repo.run(&["init", "--snapshot", &snapshot]).exits(0).says(&["west/store runs", "releases: cache/redis."]);

    let environments = parse(&repo.read(CONFIG))["environments"].take();
    assert_eq!(environments.as_object().unwrap().keys().collect::<Vec<_>>(), ["east", "prod", "staging", "west"]);
    let entry = json!({"chart": "charts/shop", "release": "store", "namespace": "west", "values": ["charts/shop/values-west.yaml"]});
    assert_eq!(environments["west"]["apps"], json!([entry]));

    repo.run(&["apply", "--snapshot", &snapshot]).exits(0).says(&["overlays/prod"]);
    assert_eq!(parse(&repo.read("charts/shop/values-east.yaml"))["resources"]["requests"]["memory"], "3Gi");
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn each_release_of_a_chart_gets_its_own_vpas() {
    let repo = chart_repo();
    let snapshot = repo.snapshot(&[installed("east", "shop", "shop-1.2.0"), installed("west", "store", "shop-1.2.0")]);
    repo.run(&["init", "--with-vpas", "--snapshot", &snapshot]).exits(0);
    assert_eq!(rendered_vpas(&repo, "helm template shop charts/shop -n east"), ["shop-web for Deployment shop-web"]);
    assert_eq!(rendered_vpas(&repo, "helm template store charts/shop -n west"), ["store-web for Deployment store-web"]);
    assert_eq!(rendered_vpas(&repo, "helm template other charts/shop"), [""; 0]);
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn only_workloads_without_a_vpa_get_one_and_only_once() {
    let mut ignored = app("ignored");
    ignored["metadata"]["annotations"] = json!({"rightsizer.dev/ignore": "true"});
    let rollout = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": {"name": "canary"},
        "spec": {"workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "borrowed"}}});
    let repo = Repo::with_overlays(&[app("web"), app("borrowed"), rollout, ignored]);
    repo.write(
        "overlays/staging/kustomization.yaml",
        "\u{feff}namespace: staging\r\nnameSuffix: -v2\r\nresources: [../../base]  # shared",
    );
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[])]);
    let init = || repo.run(&["init", "--with-vpas", "--snapshot", &snapshot]).exits(0);

    init().says(&["overlays/prod/rightsizer-vpas.yaml"]);
    assert_eq!(rendered_vpas(&repo, "kustomize build overlays/prod"), ["canary-rollout for Rollout canary"]);
    assert!(
        rendered_vpas(&repo, "kustomize build overlays/staging").contains(&"web-v2 for Deployment web-v2".to_owned())
    );
    assert_eq!(rendered_vpas(&repo, "kustomize build base"), [""; 0]);

    repo.commit("Add VPAs");
    init().says(&["No VPA was added"]);
    assert!(repo.is_clean());
}

#[test]
fn plain_manifests_get_vpas_in_their_own_namespaces() {
    let repo = Repo::new();
    let mut web = app("web");
    web["metadata"]["namespace"] = "shop".into();
    repo.write("prod/web.yaml", &yaml(&[web])).write(CONFIG, "environments: {prod: {apps: [{path: prod}]}}\n");
    let added = repo.run(&["init", "--with-vpas", "-o", "json"]).exits(0).json();
    assert_eq!(added["vpas"], json!([{"namespace": "shop", "kind": "Deployment", "name": "web"}]));
    assert_eq!(parse(&repo.read("prod/rightsizer-vpas.yaml"))["metadata"], json!({"name": "web", "namespace": "shop"}));
}

#[test]
fn a_vpa_that_a_patch_would_turn_on_is_not_added() {
    let repo = Repo::with_overlays(&[app("web")]);
    let patch = "- {op: replace, path: /spec/updatePolicy/updateMode, value: Recreate}";
    let patches = json!([{"target": {"kind": "VerticalPodAutoscaler"}, "patch": patch}]);
    repo.write(
        "overlays/prod/kustomization.yaml",
        &yaml(&[json!({"namespace": "prod", "resources": ["../../base"], "patches": patches})]),
    );
    repo.commit("Patch VPAs");
    repo.run(&["init", "--with-vpas"]).exits(0).says(&["overlays/prod gets no VPAs", "out of mode Off"]);
    let changed = repo.git(&["status", "--porcelain"]);
    assert!(
        changed.contains("overlays/staging/rightsizer-vpas.yaml") && !changed.contains("overlays/prod"),
        "{changed}"
    );
}
