//! Where values are written, and what becomes of `rightsized.yaml` as the repository moves on.

use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::harness::{Repo, Run, amounts, container, deployment, vpa, yaml};

const OVERRIDES: &str = "overlays/prod/rightsized.yaml";

fn web(containers: &[&str]) -> Value {
    deployment("web", &Vec::from_iter(containers.iter().map(|name| container(name, "1/1Gi", ""))))
}

fn as_rollout(mut object: Value) -> Value {
    let target = if object["kind"] == "Deployment" { &mut object } else { &mut object["spec"]["targetRef"] };
    target["apiVersion"] = "argoproj.io/v1alpha1".into();
    target["kind"] = "Rollout".into();
    object
}

fn apply(repo: &Repo, cluster: &[Value]) -> Run {
    repo.run(&["apply", "--output", "json", "--snapshot", &repo.snapshot(cluster)]).exits(0)
}

/// Applies, commits, and checks that a second apply has nothing to do.
fn learn(repo: &Repo, cluster: &[Value]) -> Run {
    let run = apply(repo, cluster);
    repo.commit("Learn sizes");
    apply(repo, cluster);
    assert!(repo.is_clean(), "a second apply changed files");
    run
}

/// The containers of the first workload, as the real kustomize builds them.
fn built(repo: &Repo, directory: &str) -> Vec<Value> {
    let output = Run::of(Command::new("kustomize").arg("build").arg(repo.path().join(directory))).exits(0).stdout;
    let mut objects = serde_yaml::Deserializer::from_str(&output).map(|each| Value::deserialize(each).unwrap());
    objects.find_map(|object| object["spec"]["template"]["spec"]["containers"].as_array().cloned()).unwrap()
}

#[test]
fn the_override_file_has_its_released_format() {
    let repo = Repo::with_overlays(&[web(&["log", "app"])]);
    learn(&repo, &[vpa("prod", "web", &[("app", "2/512Mi")])]);
    assert_eq!(repo.read(OVERRIDES), include_str!("../formats/rightsized-v1.yaml"));
    let kustomization = "namespace: prod\nresources:\n- ../../base\ntransformers:\n- rightsized.yaml\n";
    assert_eq!(repo.read("overlays/prod/kustomization.yaml"), kustomization);
}

#[test]
fn an_update_keeps_what_a_person_wrote_in_the_override() {
    let repo = Repo::with_overlays(&[web(&["log", "app"])]);
    repo.write(
        "overlays/prod/kustomization.yaml",
        "namespace: prod\nresources: [../../base]\ntransformers: [rightsized.yaml]\n",
    );
    let edited = include_str!("../formats/rightsized-v1.yaml")
        .replace("memory: 512Mi", "memory: 512Mi  # sale season")
        .replace('\n', "\r\n");
    repo.write(OVERRIDES, &edited).commit("Note the season");
    learn(&repo, &[vpa("prod", "web", &[("app", "2/900Mi")])]);
    assert_eq!(repo.read(OVERRIDES), edited.replace("512Mi", "900Mi"));
}

#[test]
fn a_later_format_is_refused_and_left_alone() {
    let repo = Repo::with_overlays(&[web(&["app"])]);
    learn(&repo, &[vpa("prod", "web", &[("app", "2/512Mi")])]);
    repo.write(OVERRIDES, &repo.read(OVERRIDES).replace("format: \"1\"", "format: \"2\"")).commit("Upgrade");
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "4/512Mi")])]);
    repo.run(&["apply", "--snapshot", &snapshot]).says(&["rightsized.yaml", "upgrade rightsizer"]);
    assert!(repo.is_clean());
}

#[test]
fn missing_fields_go_beside_the_overlays_own() {
    let repo = Repo::with_overlays(&[web(&["app"])]);
    let patch = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  template:\n    spec:\n      containers:\n      - name: app\n        resources:\n          requests:\n            cpu: '3' # launch\n";
    repo.write("overlays/prod/size.yaml", patch);
    repo.write(
        "overlays/prod/kustomization.yaml",
        "namespace: prod\nresources: [../../base]\npatches: [{path: size.yaml}]\n",
    );
    repo.commit("Size prod");
    learn(&repo, &[vpa("prod", "web", &[("app", "4/2Gi")])]);
    assert_eq!(repo.read("overlays/prod/size.yaml"), patch.replace("'3'", "'4'") + "            memory: 2Gi\n");
    assert!(!repo.path().join(OVERRIDES).exists());
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn a_patch_that_another_overlay_reads_is_overridden() {
    let repo = Repo::with_overlays(&[web(&["app"])]);
    repo.write("overlays/prod/big/kustomization.yaml", &yaml(&[json!({"kind": "Component", "apiVersion": "kustomize.config.k8s.io/v1alpha1", "patches": [{"path": "size.yaml"}]})]));
    repo.write("overlays/prod/big/size.yaml", &yaml(&[deployment("web", &[container("app", "4/4Gi", "")])]));
    for (name, component) in [("prod", "big"), ("staging", "../prod/big")] {
        repo.write(
            &format!("overlays/{name}/kustomization.yaml"),
            &format!("namespace: {name}\nresources: [../../base]\ncomponents: [{component}]\n"),
        );
    }
    repo.commit("Share a component");
    learn(&repo, &[vpa("prod", "web", &[("app", "6/6Gi")])]);
    assert_eq!(built(&repo, "overlays/prod"), [container("app", "6/6Gi", "")]);
    assert_eq!(built(&repo, "overlays/staging"), [container("app", "4/4Gi", "")]);
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn one_value_that_feeds_two_workloads_is_split() {
    let repo = Repo::with_overlays(&[deployment("api", &[container("app", "1/1Gi", "")]), web(&["app"])]);
    let patch = "- {op: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: 2}";
    let kustomization = json!({"namespace": "prod", "resources": ["../../base"], "patches": [{"target": {"kind": "Deployment"}, "patch": patch}]});
    repo.write("overlays/prod/kustomization.yaml", &yaml(&[kustomization])).commit("Size both");
    let run = learn(&repo, &[vpa("prod", "web", &[("app", "5/1Gi")])]);
    assert_eq!(run.json()["changes"][0]["file"], OVERRIDES);
    assert_eq!(built(&repo, "overlays/prod")[0]["resources"]["requests"]["cpu"], 2);
}

#[test]
fn an_own_manifest_gains_resources_unless_it_is_generated_or_encrypted() {
    let sealed = ["---\n# Generated. DO NOT EDIT.\n", "sops: {mac: signed}\n"];
    for (header, file) in sealed.map(|header| (header, "app/rightsized.yaml")).into_iter().chain([("", "app/web.yaml")])
    {
        let repo = Repo::new();
        repo.write("app/web.yaml", &(header.to_owned() + &yaml(&[deployment("web", &[container("app", "", "")])])));
        repo.write("app/kustomization.yaml", "namespace: prod\nresources: [web.yaml]\n").commit("Add the app");
        assert_eq!(learn(&repo, &[vpa("prod", "web", &[("app", "2/2Gi")])]).json()["changes"][0]["file"], file);
    }
}

#[test]
fn a_generated_kustomization_takes_neither_an_override_nor_vpas() {
    const FILE: &str = "overlays/prod/kustomization.yaml";
    for (file, text) in [
        (FILE, "# Generated by make.\nnamespace: prod\nresources: [../../base]\n"),
        (".gitattributes", "kustomization.yaml linguist-generated\n"),
        (".rightsizer.yaml", "readOnly: [overlays/*/kustomization.yaml]\n"),
    ] {
        let repo = Repo::with_overlays(&[web(&["app"])]);
        repo.write(file, text).commit("Generate it");
        let run = apply(&repo, &[vpa("prod", "web", &[("app", "2/2Gi")])]).says(&["unwritable", FILE]);
        assert!(repo.is_clean(), "{run:?}");
        repo.run(&["init", "--with-vpas", "--snapshot", &repo.snapshot(&[])]).exits(0).says(&["gets no VPAs", FILE]);
        assert_eq!(repo.git(&["status", "--short", "overlays/prod"]), "");
    }
}

#[test]
fn a_cut_against_a_comment_is_a_caution_even_beneath_an_override() {
    let repo = Repo::with_overlays(&[web(&["app"])]);
    let commented = yaml(&[web(&["app"])]).replace("memory: 1Gi", "memory: 1Gi # do not lower: month end");
    repo.write("base/web.yaml", &commented).write("base/kustomization.yaml", "resources: [web.yaml]\n");
    let cautions = |target| {
        let run = apply(&repo, &[vpa("prod", "web", &[("app", target)])]);
        assert_eq!(run.json()["changes"].as_array().unwrap().len(), 2, "{run:?}");
        run.codes().iter().filter(|code| *code == "caution").count()
    };
    assert_eq!([cautions("2/700Mi"), cautions("4/400Mi"), cautions("8/2Gi")], [1, 1, 0]);
}

#[test]
fn a_charts_output_is_not_edited() {
    let repo = Repo::new();
    repo.write("prod/shop.yaml", &format!("---\n# Source: shop/templates/web.yaml\n{}", yaml(&[web(&["app"])])));
    repo.write(".rightsizer.yaml", "environments: {prod: {apps: [{path: prod, namespace: prod}]}}\n").commit("Add it");
    apply(&repo, &[vpa("prod", "web", &[("app", "2/2Gi")])]).says(&["unwritable", "shop.yaml is generated by Helm"]);
    assert!(repo.is_clean());
}

#[test]
fn an_overlay_that_another_app_builds_on_is_left_alone() {
    let repo = Repo::with_overlays(&[web(&["app"])]);
    repo.write("overlays/staging/kustomization.yaml", "namespace: staging\nresources: [../prod]\n");
    let config =
        "environments:\n  prod: {apps: [{path: overlays/prod}]}\n  staging: {apps: [{path: overlays/staging}]}\n";
    repo.write(".rightsizer.yaml", config).commit("Build staging on prod");
    let run = apply(&repo, &[vpa("prod", "web", &[("app", "2/2Gi")])]).says(&["overlays/staging", "requests.cpu 2"]);
    assert!(run.codes().contains(&"shared".to_owned()));
    assert!(repo.is_clean());
}

#[test]
fn a_kustomization_that_only_gathers_the_app_is_named_and_blocks_nothing() {
    let repo = Repo::with_overlays(&[web(&["app"])]);
    repo.write("lint/kustomization.yaml", "resources: [../overlays/prod]\n");
    repo.write(".rightsizer.yaml", "environments:\n  prod: {apps: [{path: overlays/prod}]}\n").commit("Gather");
    learn(&repo, &[vpa("prod", "web", &[("app", "2/2Gi")])]).says(&["kustomization in lint includes this app"]);
    assert!(repo.read(OVERRIDES).contains("2Gi"));
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn a_workload_that_fails_its_proof_does_not_stop_its_neighbour() {
    let repo = Repo::with_overlays(&[deployment("api", &[container("app", "1/1Gi", "")]), web(&["app"])]);
    let last = json!({"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "last"}, "patch": yaml(&[web(&["app"])])});
    repo.write("last/patch.yaml", &yaml(&[last])).write("last/kustomization.yaml", "resources: [patch.yaml]\n");
    repo.write(OVERRIDES, "# rightsizer\n");
    repo.write(
        "overlays/prod/kustomization.yaml",
        "namespace: prod\nresources: [../../base]\ntransformers: [rightsized.yaml, ../../last]\n",
    );
    repo.commit("Have the last word");
    let run = learn(&repo, &[vpa("prod", "api", &[("app", "2/2Gi")]), vpa("prod", "web", &[("app", "2/2Gi")])]);
    assert!(run.codes().contains(&"overridden".to_owned()), "{run:?}");
    assert_eq!(built(&repo, "overlays/prod"), [container("app", "2/2Gi", "")]);
    assert!(!repo.read(OVERRIDES).contains("web"));
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn overrides_follow_containers_that_come_go_and_move() {
    for kind in [|object| object, as_rollout] {
        let repo = Repo::with_overlays(&[kind(web(&["old", "app"]))]);
        learn(&repo, &[kind(vpa("prod", "web", &[("old", "2/2Gi"), ("app", "3/3Gi")]))]);
        for names in [&["new", "app", "old"][..], &["app", "new"]] {
            repo.write("base/app.yaml", &yaml(&[kind(web(names))])).commit("Rearrange");
            repo.run(&["apply", "--offline"]).exits(0);
            let size = |name: &str| {
                [("old", "2/2Gi"), ("app", "3/3Gi"), ("new", "1/1Gi")]
                    .into_iter()
                    .find(|each| each.0 == name)
                    .unwrap()
                    .1
            };
            assert_eq!(
                built(&repo, "overlays/prod"),
                Vec::from_iter(names.iter().map(|name| container(name, size(name), "")))
            );
        }
    }
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn a_rollouts_override_does_not_wipe_resources_that_the_base_gains() {
    let repo = Repo::with_overlays(&[as_rollout(deployment("web", &[container("app", "", "")]))]);
    learn(&repo, &[as_rollout(vpa("prod", "web", &[("app", "2/2Gi")]))]);
    repo.write("base/app.yaml", &yaml(&[as_rollout(deployment("web", &[container("app", "", "4/4Gi")]))]))
        .commit("Add limits");
    repo.run(&["apply", "--offline"]).exits(0);
    assert_eq!(built(&repo, "overlays/prod"), [container("app", "2/2Gi", "4/4Gi")]);
}

#[test]
fn with_its_last_entry_the_file_and_its_listing_go() {
    let repo = Repo::with_overlays(&[web(&["app"])]);
    let original = repo.read("overlays/prod/kustomization.yaml");
    learn(&repo, &[vpa("prod", "web", &[("app", "2/2Gi")])]);
    repo.write("base/app.yaml", &yaml(&[deployment("api", &[container("app", "1/1Gi", "")])])).commit("Rename");
    let run = repo.run(&["apply", "--offline", "--output", "json"]).exits(0);
    assert_eq!(run.json()["pruned"][0]["name"], "web");
    assert!(!repo.path().join(OVERRIDES).exists());
    assert_eq!(repo.read("overlays/prod/kustomization.yaml"), original);
}

#[test]
fn nothing_is_pruned_while_a_cluster_is_unread() {
    let repo = Repo::with_overlays(&[web(&["app"])]);
    learn(&repo, &[vpa("prod", "web", &[("app", "2/2Gi")])]);
    repo.write(".rightsizer.yaml", "environments:\n  prod: {clusters: [eu, us], apps: [{path: overlays/prod}]}\n");
    repo.write("base/app.yaml", &yaml(&[deployment("api", &[container("app", "1/1Gi", "")])])).commit("Rename");
    repo.run(&["apply", "--snapshot", &format!("eu={}", repo.snapshot(&[]))]).exits(0).says(&["us was not read"]);
    assert!(repo.is_clean());
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn an_override_yields_only_to_a_raise_past_both_its_record_and_itself() {
    let repo = Repo::with_overlays(&[web(&["app"])]);
    learn(&repo, &[vpa("prod", "web", &[("app", "3/512Mi")])]);
    for (base, effective) in [("2/800Mi", "3/512Mi"), ("2/2Gi", "3/2Gi"), ("4/2Gi", "4/2Gi")] {
        repo.write("base/app.yaml", &yaml(&[deployment("web", &[container("app", base, "")])]))
            .commit("Resize the base");
        repo.run(&["apply", "--offline"]).exits(0);
        assert_eq!(built(&repo, "overlays/prod")[0]["resources"]["requests"], amounts(effective), "over {base}");
    }
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn a_limit_is_removed_by_an_override() {
    for kind in [|object| object, as_rollout] {
        let repo = Repo::with_overlays(&[kind(deployment("web", &[container("app", "1/1Gi", "2/2Gi")]))]);
        repo.write(".rightsizer.yaml", "policy: {cpu: {limit: remove}}\n").commit("Do without CPU limits");
        learn(&repo, &[kind(vpa("prod", "web", &[("app", "3/1Gi")]))]);
        assert_eq!(built(&repo, "overlays/prod"), [container("app", "3/1Gi", "-/2Gi")]);
    }
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn inherited_values_follow_their_source_until_a_person_edits_them() {
    let repo = Repo::with_overlays(&[web(&["app"])]);
    let config = "environments:\n  prod: {apps: [{path: overlays/prod}]}\n  staging: {inherit: prod, apps: [{path: overlays/staging}]}\n";
    repo.write(".rightsizer.yaml", config).commit("Inherit");
    learn(&repo, &[vpa("prod", "web", &[("app", "2/2Gi")])]);
    let file = "overlays/staging/rightsized.yaml";
    repo.write(file, &repo.read(file).replace("  memory: 2Gi", "  memory: 3Gi")).commit("Raise staging");
    learn(&repo, &[vpa("prod", "web", &[("app", "4/6Gi")])]);
    assert_eq!(built(&repo, "overlays/staging"), [container("app", "4/3Gi", "")]);
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn an_override_spares_a_canary_that_is_made_from_the_same_base() {
    let repo = Repo::with_overlays(&[web(&["app"])]);
    repo.write(
        "canary/kustomization.yaml",
        "resources: [../base]\nnameSuffix: -canary\nlabels: [{pairs: {track: canary}}]\n",
    );
    repo.write("overlays/prod/kustomization.yaml", "namespace: prod\nresources: [../../base, ../../canary]\n");
    for size in ["2/2Gi", "3/3Gi"] {
        let run = learn(&repo, &[vpa("prod", "web", &[("app", size)])]);
        assert_eq!(run.json()["changes"].as_array().unwrap().len(), 2, "{run:?}");
        assert_eq!(built(&repo, "overlays/prod"), [container("app", size, "")]);
    }
    assert!(repo.read(OVERRIDES).contains("labelSelector: \"!track\""), "{}", repo.read(OVERRIDES));
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn a_renderer_that_is_killed_during_a_proof_fails_the_run() {
    let repo = Repo::with_overlays(&[web(&["app"])]);
    let path = repo.wrap(&["kustomize"], &format!("[ -e {OVERRIDES} ] && kill -9 $$"));
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "2/2Gi")])]);
    let mut command = repo.command(&["apply", "--output", "json", "--snapshot", &snapshot]);
    let codes = Run::of(command.env("PATH", path)).exits(1).says(&["was not proven"]).codes();
    assert!(codes.contains(&"render-failed".to_owned()) && repo.is_clean());
}

#[test]
fn a_value_that_a_replacement_copies_is_traced_to_its_line() {
    let repo = Repo::with_overlays(&[web(&["app"])]);
    let sizes = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: sizes}\ndata:\n  MEMORY_REQUEST: 1Gi\n";
    let kustomization = "namespace: prod\nresources: [../../base, sizes.yaml]\nreplacements:\n\
        - source: {kind: ConfigMap, name: sizes, fieldPath: data.MEMORY_REQUEST}\n  targets:\n  \
        - select: {kind: Deployment}\n    fieldPaths: [spec.template.spec.containers.0.resources.requests.memory]\n";
    repo.write("overlays/prod/sizes.yaml", sizes).write("overlays/prod/kustomization.yaml", kustomization);
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "1/2Gi")])]);
    repo.run(&["explain", "prod/web", "--snapshot", &snapshot]).exits(0).says(&["overlays/prod/sizes.yaml:5"]);
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn many_overlays_share_a_run_of_kustomize_only_where_it_agrees_with_the_reader() {
    let (repo, names) = (Repo::with_overlays(&[web(&["app"])]), ["prod", "staging", "a", "b", "c"]);
    for name in names {
        let kustomization = format!("namespace: {name}\nresources: [../../base]\n");
        repo.write(&format!("overlays/{name}/kustomization.yaml"), &kustomization);
    }
    let snapshot = repo.snapshot(&names.map(|name| vpa(name, "web", &[("app", "2/1Gi")])));
    let plan = |line: &str| {
        let log = repo.beside("log");
        std::fs::write(&log, "").unwrap();
        let path = repo.wrap(&["kustomize"], &format!("echo \"$1\" >>'{}'\n{line}", log.display()));
        let mut command = repo.command(&["plan", "--output", "json", "--snapshot", &snapshot]);
        let report = Run::of(command.env("PATH", path).env("RAYON_NUM_THREADS", "1")).exits(0).json();
        assert!(report["proofs"].as_array().unwrap().iter().all(|proof| proof["renderer"] == "kustomize"));
        (report["changes"].as_array().unwrap().len(), std::fs::read_to_string(log).unwrap().matches("build").count())
    };
    assert_eq!(plan(""), (5, 2));
    assert_eq!(plan("[ $2 = ./. ] && echo refused >&2 && exit 1"), (5, 2 + 5 * 2));
    // This kustomize takes prod's override for another value.
    assert_eq!(plan("for f in $(find . -path '*/prod/rightsized.yaml'); do sed -i.old 's/\"2\"/\"3\"/' $f; done").0, 4);
}
