//! Charts that an Argo CD Application installs.

use super::*;

const FILE: &str = "argocd/shop.yaml";

fn application(name: &str, namespace: &str, helm: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}, namespace: argocd}}\nspec:\n  \
         destination: {{server: 'https://kubernetes.default.svc', namespace: {namespace}}}\n  source:\n    \
         repoURL: https://git.example.com/gitops.git\n    path: charts/shop\n{helm}"
    )
}

/// An Application in `prod` with this `helm` block, and one in `staging` with none, in the same file.
fn with_block(helm: &str) -> Repo {
    let repo = shop(SIZED, &[("web", RESOURCES)]);
    repo.write(FILE, &format!("{}---\n{}", application("staging", "staging", ""), application("prod", "prod", helm)));
    repo
}

#[track_caller]
fn check(before: &str, after: &str) {
    let repo = with_block(before);
    apply(&repo, &[("web", "250m/1Gi")]);
    assert_eq!(touched(&repo), [FILE]);
    assert_eq!(repo.read(FILE), with_block(after).read(FILE));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn inline_text_is_edited_inside() {
    let block = "    helm:\n      values: |\n        # by hand\n        resources:\n          requests: {cpu: 3}\n";
    check(block, &block.replace('3', "250m"));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_parameter_is_edited_where_it_wins() {
    let block = "    helm:\n      valuesObject: {resources: {requests: {cpu: 2}}}\n      parameters:\n      \
                 - {name: resources.requests.cpu, value: \"3\"}\n";
    check(block, &block.replace('3', "250m"));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn an_application_with_no_values_gets_some() {
    check("", "    helm:\n      valuesObject:\n        resources:\n          requests:\n            cpu: 250m\n");
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn sizes_stay_in_the_values_file_that_has_them() {
    let repo = with_block("    helm:\n      valueFiles: [prod.yaml]\n      valuesObject: {tag: v2}\n");
    repo.write("charts/shop/prod.yaml", SIZED);
    apply(&repo, &[("web", "250m/1Gi")]);
    assert_eq!(touched(&repo), ["charts/shop/prod.yaml"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn an_app_of_apps_may_render_the_edited_application() {
    let repo = with_block("    helm:\n      valuesObject: {tag: v2}\n");
    repo.write("root.yaml", &application("root", "argocd", "").replace("charts/shop", "argocd"));
    assert_eq!(changes(&apply(&repo, &[("web", "250m/1Gi")])), ["web requests.cpu 250m"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_generated_application_gets_the_line_to_add() {
    let repo = shop(SIZED, &[("web", RESOURCES)]);
    let live = |name| serde_yaml::from_str(&application(name, name, "")).unwrap();
    let snapshot = repo.snapshot(&[live("prod"), live("staging"), vpa("prod", "web", &[("app", "250m/1Gi")])]);
    repo.commit("Set up");
    let applied = repo.run(&["apply", "--output", "json", "--snapshot", &snapshot]).exits(0);
    let reason = message(&applied, "shared");
    assert!(reason.contains("Application `prod` is generated") && reason.contains("`resources.requests.cpu: 250m`"));
    assert!(repo.is_clean());
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_listed_chart_is_the_one_that_its_application_deploys() {
    let repo = with_block("    helm: {releaseName: shop, valueFiles: [prod.yaml]}\n");
    repo.write("charts/shop/prod.yaml", SIZED);
    configure(&repo, &[("prod", &["charts/shop/prod.yaml"])]);
    apply(&repo, &[("web", "250m/1Gi")]);
    assert_eq!(touched(&repo), ["charts/shop/prod.yaml"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_pattern_of_values_files_is_expanded_in_order() {
    let repo = with_block("    helm: {valueFiles: ['/prod/*.yaml'], ignoreMissingValueFiles: true}\n");
    repo.write("prod/1.yaml", SIZED).write("prod/2.yaml", &SIZED.replace("cpu: 1", "cpu: 3"));
    assert_eq!(apply(&repo, &[("web", "250m/1Gi")]).json()["changes"][0]["from"], "3");
    assert_eq!(touched(&repo), ["prod/2.yaml"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn the_values_of_an_override_file_are_neither_edited_nor_hidden() {
    let repo = with_block("");
    repo.write("charts/shop/.argocd-source-prod.yaml", "helm:\n  values: 'resources: {requests: {cpu: 3}}'\n");
    let reason = message(&apply(&repo, &[("web", "250m/1Gi")]), "unwritable");
    assert!(reason.contains("stays 3") && reason.contains(".argocd-source-prod.yaml"), "{reason}");
    assert!(repo.is_clean());
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn the_defaults_of_a_chart_that_an_unwritable_application_reads_are_not_edited() {
    let repo = shop(SIZED, &[("web", RESOURCES)]);
    let staging = application("staging", "staging", "    helm: {valueFiles: [$ARGOCD_APP_REVISION.yaml]}\n");
    repo.write(FILE, &format!("{staging}---\n{}", application("prod", "prod", "")));
    apply(&repo, &[("web", "250m/1Gi")]);
    assert_eq!(touched(&repo), [FILE]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn an_application_in_a_generated_file_is_unwritable() {
    let repo = with_block("    helm:\n      valuesObject: {resources: {requests: {cpu: 2}}}\n");
    repo.write(FILE, &format!("# Generated by jsonnet.\n{}", repo.read(FILE)));
    let reason = message(&apply(&repo, &[("web", "250m/1Gi")]), "unwritable");
    assert!(reason.contains("argocd/shop.yaml is generated") && reason.contains("`resources.requests.cpu: 250m`"));
    assert!(repo.is_clean());
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_key_is_a_size_by_its_words_in_any_case() {
    let block = "    helm:\n      valuesObject: {MEMORY_REQUEST: 1Gi, memorystore: {host: 1Gi}}\n";
    let repo = with_block(block);
    // A marker in the host would stop the render.
    let resources = "{requests: {cpu: 1, memory: {{ .Values.MEMORY_REQUEST }} }}\
                     {{ if ne .Values.memorystore.host \"1Gi\" }}{{ fail \"no host\" }}{{ end }}";
    write_chart(&repo, "charts/shop", "MEMORY_REQUEST: 1Gi\nmemorystore: {host: 1Gi}\n", &[("web", resources)]);
    apply(&repo, &[("web", "1/2Gi")]);
    assert_eq!(repo.read(FILE), with_block(&block.replacen("1Gi", "2Gi", 1)).read(FILE));
}
