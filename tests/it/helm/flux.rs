//! Flux HelmReleases.

use super::*;

const BASE: &str = "base/release.yaml";
const KUSTOMIZATION: &str = "overlays/prod/kustomization.yaml";
const OVERRIDES: &str = "overlays/prod/rightsized.yaml";
const HEAD: &str = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata:\n  name: shop\nspec:\n";
const CHART: &str = "  chart:\n    spec: {chart: ./charts/shop, sourceRef: {kind: GitRepository, name: flux-system}}\n";
const VALUES: &str = "  values:\n    resources:\n      requests:\n        cpu: 1\n        memory: 1Gi\n";

/// A HelmRelease with this much more `spec`, in a base under the overlays `prod` and `staging`.
fn in_base(workloads: &[(&str, &str)], spec: &str) -> Repo {
    let repo = shop("resources: {}\n", workloads);
    repo.write(BASE, &format!("{HEAD}{CHART}{spec}")).write("base/kustomization.yaml", "resources: [release.yaml]\n");
    for name in ["prod", "staging"] {
        repo.write(
            &format!("overlays/{name}/kustomization.yaml"),
            &format!("namespace: {name}\nresources:\n- ../../base\n"),
        );
    }
    repo
}

fn add_to(repo: &Repo, file: &str, text: &str) {
    repo.write(file, &(repo.read(file) + text));
}

/// Commits, and prunes and yields with no cluster.
fn tidy(repo: &Repo) -> Run {
    repo.commit("Change the base");
    repo.run(&["apply", "--offline", "--output", "json"]).exits(0)
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_patch_of_the_overlay_is_edited_in_place() {
    let repo = in_base(&[("web", RESOURCES)], VALUES);
    let patch = format!("{HEAD}  values:\n    tag: v1 # {{\"$imagepolicy\": \"flux-system:shop:tag\"}}\n");
    repo.write("overlays/prod/values.yaml", &patch);
    add_to(&repo, KUSTOMIZATION, "patches:\n- path: values.yaml\n");
    apply(&repo, &[("web", "250m/1Gi")]);
    assert_eq!(touched(&repo), ["overlays/prod/values.yaml"]);
    assert_eq!(repo.read("overlays/prod/values.yaml"), patch + "    resources:\n      requests:\n        cpu: 250m\n");
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_json_patch_is_edited_in_place() {
    let repo = in_base(&[("web", RESOURCES)], VALUES);
    let patch = "patches:\n- target: {kind: HelmRelease}\n  patch: |\n    - op: add\n      \
                 path: /spec/values/resources/requests/cpu\n      value: 3\n";
    add_to(&repo, KUSTOMIZATION, patch);
    let before = repo.read(KUSTOMIZATION);
    apply(&repo, &[("web", "250m/1Gi")]);
    assert_eq!(repo.read(KUSTOMIZATION), before.replace('3', "250m"));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn the_file_behind_a_generated_config_map_is_edited() {
    let repo = in_base(&[("web", RESOURCES)], "  valuesFrom:\n  - {kind: ConfigMap, name: sizes, optional: true}\n");
    repo.write("overlays/prod/values.yaml", "resources:\n  requests:\n    cpu: 1\n");
    let generator =
        "configMapGenerator:\n- {name: sizes, files: [values.yaml], options: {disableNameSuffixHash: true}}\n";
    add_to(&repo, KUSTOMIZATION, generator);
    apply(&repo, &[("web", "250m/512Mi")]);
    assert_eq!(touched(&repo), ["overlays/prod/values.yaml"]);
    assert_eq!(repo.read("overlays/prod/values.yaml"), "resources:\n  requests:\n    cpu: 250m\n    memory: 512Mi\n");
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn an_override_yields_to_a_raise_beneath() {
    let repo = in_base(&[("web", RESOURCES)], VALUES);
    let kustomization = repo.read(KUSTOMIZATION);
    apply(&repo, &[("web", "2/1Gi")]);
    assert_eq!(touched(&repo), [KUSTOMIZATION, OVERRIDES]);
    apply(&repo, &[("web", "3/1Gi")]);
    assert!(repo.read(OVERRIDES).contains("rightsizer.dev/beneath.resources.requests.cpu: \"1\"\n"));

    repo.write(BASE, &repo.read(BASE).replace("cpu: 1", "cpu: 2"));
    assert_eq!(changes(&tidy(&repo)), [""; 0]);
    repo.write(BASE, &repo.read(BASE).replace("cpu: 2", "cpu: 4"));
    assert_eq!(changes(&tidy(&repo)), ["web requests.cpu 4"]);
    assert!(!repo.path().join(OVERRIDES).exists());
    assert_eq!(repo.read(KUSTOMIZATION), kustomization);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn an_override_yields_to_a_raised_preset() {
    let repo = in_base(&[("web", PRESET)], "");
    apply(&repo, &[("web", "250m/1Gi")]);
    repo.write("charts/shop/templates/web.yaml", &template("web", &PRESET.replace("1Gi", "2Gi")));
    assert_eq!(changes(&tidy(&repo)), ["web requests.memory 2Gi"]);
    repo.commit("Yield");
    assert_eq!(changes(&tidy(&repo)), [""; 0]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn the_keys_of_a_workload_that_has_gone_are_pruned() {
    let repo = in_base(&[("web", RESOURCES), ("jobs", "{{ toJson .Values.jobResources }}")], VALUES);
    apply(&repo, &[("web", "2/1Gi"), ("jobs", "2/-")]);
    repo.write("charts/shop/templates/jobs.yaml", "");
    assert_eq!(tidy(&repo).json()["pruned"][0]["name"], "jobs");
    let overrides = repo.read(OVERRIDES);
    assert!(!overrides.contains("job") && overrides.contains("cpu: \"2\""), "{overrides}");
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn two_releases_share_one_file_of_overrides() {
    let repo = in_base(&[], VALUES);
    repo.write("charts/shop/templates/web.yaml", &template("'{{ .Release.Name }}'", RESOURCES));
    add_to(&repo, BASE, &format!("---\n{}{CHART}  targetNamespace: prod\n", HEAD.replace("shop", "api")));
    repo.write("overlays/staging/kustomization.yaml", "namespace: staging\nnamePrefix: s-\nresources: [../../base]\n");
    let applied = apply(&repo, &[("shop", "2/1Gi"), ("prod-api", "3/-")]);
    assert_eq!(changes(&applied), ["prod-api requests.cpu 3", "shop requests.cpu 2"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_secret_gets_a_warning() {
    let repo = in_base(&[("web", RESOURCES)], &format!("{VALUES}  valuesFrom:\n  - {{kind: Secret, name: extra}}\n"));
    let applied = apply(&repo, &[("web", "2/1Gi")]);
    assert!(message(&applied, "secret-values").contains("Secret `extra`"));
    assert_eq!(changes(&applied), ["web requests.cpu 2"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_post_renderer_has_the_last_word() {
    let renderer = "  postRenderers:\n  - kustomize:\n      patches:\n      - target: {kind: Deployment}\n        patch: |\n          \
                    - {op: add, path: /spec/template/spec/containers/0/resources/requests/cpu, value: 5}\n";
    let repo = in_base(&[("web", RESOURCES)], &format!("{VALUES}{renderer}"));
    let applied = apply(&repo, &[("web", "2/2Gi")]);
    assert!(message(&applied, "overridden").contains("stays 5"));
    assert_eq!(changes(&applied), ["web requests.memory 2Gi"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn values_files_replace_the_charts_defaults() {
    let repo = in_base(&[("web", RESOURCES)], "");
    repo.write(BASE, &repo.read(BASE).replace("sourceRef", "valuesFiles: [charts/shop/large.yaml], sourceRef"));
    repo.write("charts/shop/large.yaml", "resources: {requests: {cpu: 8}}\n");
    assert_eq!(apply(&repo, &[("web", "2/-")]).json()["changes"][0]["from"], "8");
    assert_eq!(touched(&repo), [KUSTOMIZATION, OVERRIDES]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_config_map_that_two_releases_take_is_not_edited() {
    let repo = shop("resources: {}\n", &[]);
    repo.write("charts/shop/templates/web.yaml", &template("'{{ .Release.Name }}'", RESOURCES));
    for name in ["web", "jobs"] {
        let release =
            format!("{}{CHART}  valuesFrom: [{{kind: ConfigMap, name: sizes}}]\n", HEAD.replace("shop", name));
        repo.write(&format!("prod/{name}.yaml"), &release);
    }
    let generator = "configMapGenerator: [{name: sizes, files: [values.yaml], options: {disableNameSuffixHash: true}}]";
    repo.write("prod/kustomization.yaml", &format!("namespace: prod\nresources: [web.yaml, jobs.yaml]\n{generator}\n"));
    repo.write("prod/values.yaml", SIZED);
    apply(&repo, &[("web", "250m/1Gi")]);
    assert_eq!(touched(&repo), ["prod/web.yaml"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_generated_release_takes_an_override() {
    let repo = in_base(&[("web", RESOURCES)], VALUES);
    repo.write("overlays/prod/values.yaml", &format!("# Generated. DO NOT EDIT.\n{HEAD}{VALUES}"));
    add_to(&repo, KUSTOMIZATION, "patches:\n- path: values.yaml\n");
    apply(&repo, &[("web", "250m/1Gi")]);
    assert_eq!(touched(&repo), [KUSTOMIZATION, OVERRIDES]);
}

/// Deploys `overlays/prod` with this much more `spec`.
fn deploy(repo: &Repo, spec: &str) {
    let head = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: apps}\nspec:\n";
    let source = "  path: ./overlays/prod\n  sourceRef: {kind: GitRepository, name: flux-system}\n";
    repo.write("clusters/prod/apps.yaml", &format!("{head}{source}{spec}"));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_value_from_a_variable_stays_while_a_source_is_unread() {
    let repo = in_base(&[("web", RESOURCES)], &VALUES.replace("1Gi", "${LARGE:=1Gi}"));
    deploy(&repo, "  postBuild: {substituteFrom: [{kind: Secret, name: settings}]}\n");
    let applied = apply(&repo, &[("web", "2/2Gi")]);
    assert!(message(&applied, "secret-values").contains("Its memory stays"));
    assert_eq!(changes(&applied), ["web requests.cpu 2"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_suspended_release_or_parent_gives_a_caution() {
    for (release, parent, cause) in
        [("  suspend: true\n", "", "HelmRelease `shop`"), ("", "  suspend: true\n", "`apps`")]
    {
        let repo = in_base(&[("web", RESOURCES)], &format!("{VALUES}{release}"));
        deploy(&repo, parent);
        assert!(message(&apply(&repo, &[("web", "2/1Gi")]), "caution").contains(&format!("{cause} is suspended")));
    }
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_generated_release_among_plain_manifests_is_unwritable() {
    let repo = shop("resources: {}\n", &[("web", RESOURCES)]);
    repo.write("prod/release.yaml", &format!("# DO NOT EDIT\n{HEAD}{CHART}{VALUES}"));
    repo.write(".rightsizer.yaml", "environments: {prod: {apps: [{path: prod, namespace: prod}]}}\n");
    assert!(message(&apply(&repo, &[("web", "250m/1Gi")]), "unwritable").contains("prod/release.yaml is generated"));
    assert!(repo.is_clean());
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_secret_for_one_key_matters_only_if_that_names_a_size() {
    for (key, warns) in [("memorystore.host", false), ("MEMORY_REQUEST", true)] {
        let secret = format!("  valuesFrom:\n  - {{kind: Secret, name: extra, targetPath: {key}}}\n");
        let repo = in_base(&[("web", RESOURCES)], &format!("{VALUES}{secret}"));
        let codes = run(&repo, "plan", &[("web", "1/1Gi")]).exits(0).codes();
        assert_eq!(codes.iter().any(|code| code == "secret-values"), warns, "{key}");
    }
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_release_whose_file_has_another_name_for_it_is_edited_in_place() {
    let repo = shop("resources: {}\n", &[("web", RESOURCES)]);
    repo.write("prod/release.yaml", &format!("{HEAD}{CHART}{VALUES}"));
    repo.write("prod/kustomization.yaml", "namespace: prod\nnamePrefix: eu-\nresources: [release.yaml]\n");
    apply(&repo, &[("web", "250m/1Gi")]);
    assert_eq!(touched(&repo), ["prod/release.yaml"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_heap_in_a_config_map_beside_the_release_counts() {
    let resources = format!("{RESOURCES}\n        envFrom: [{{configMapRef: {{name: '{{{{ .Values.env }}}}'}}}}]");
    let repo = in_base(&[("web", &resources)], &format!("{VALUES}    env: java\n"));
    let release = repo.read(BASE);
    // Only the ConfigMap differs, so the second plan must not take the first one's render from the cache.
    for (options, expected) in [("-server", "300Mi"), ("-Xmx512m", "640Mi")] {
        let map = format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: java}}, data: {{OPTS: {options}}}}}");
        repo.write(BASE, &format!("{release}---\n{map}\n")).commit("Set the options");
        let planned = run(&repo, "plan", &[("web", "1/300Mi")]).exits(0);
        assert_eq!(changes(&planned), [format!("web requests.memory {expected}")]);
    }
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_canary_beside_the_release_makes_its_primary_count() {
    let canary = "{apiVersion: flagger.app/v1beta1, kind: Canary, metadata: {name: shop}, \
                  spec: {targetRef: {kind: Deployment, name: web}}}";
    let repo = in_base(&[("web", RESOURCES)], &format!("{VALUES}---\n{canary}\n"));
    repo.commit("Set up");
    let planned = run(&repo, "plan", &[("web", "1/300Mi"), ("web-primary", "1/2Gi")]).exits(0);
    assert_eq!(changes(&planned), ["web requests.memory 2Gi"]);
}
