//! The Applications that an ApplicationSet stands for.

use super::*;

const CLUSTERS: &str = "clusters: {eu: {labels: {env: prod}}, Lab_1: {labels: {env: test}}, bare: {}}";

/// The names of its Applications, and the findings.
fn expand(config: &str, is_go: bool, generator: Value, name: &str) -> (Vec<String>, String) {
    let template = json!({"metadata": {"name": name}, "spec": {"source": {"repoURL": URL, "path": "web"}}});
    let spec = json!({"goTemplate": is_go, "generators": [generator], "template": template});
    let tree = tree(&[
        ("argocd/set.yaml", object("argoproj.io/v1alpha1", "ApplicationSet", "set", spec)),
        ("envs/a/app.yaml", "\u{feff}size: {cpu: 2}  # by hand\r\n".into()),
        ("envs/b/deep/app.yaml", "- size: {cpu: 3}\n- size: {cpu: 4}\n".into()),
        ("envs/.hidden/notes.txt", "".into()),
    ]);
    let config = crate::config::parse(config, "config").unwrap();
    let found = discover(&tree, &Renderer::new(&[]), &Graph::scan(&tree), &config, &[], &Identity::default());
    let made = found.known.all.iter().filter(|each| each.kind == ObjectKind::Application);
    (made.map(|each| each.name().to_owned()).collect(), found.findings.iter().map(|it| it.message.as_str()).collect())
}

fn names(generator: Value, name: &str) -> String {
    expand(CLUSTERS, false, generator, name).0.join(" ")
}

fn git(key: &str, patterns: Value) -> Value {
    json!({"git": {"repoURL": URL, key: patterns}})
}

#[test]
fn git_gives_directories_and_files() {
    assert_eq!(
        names(git("directories", json!([{"path": "envs/*"}])), "{{path[0]}}-{{ path.basename }}"),
        "envs-a envs-b"
    );
    assert_eq!(
        names(git("directories", json!([{"path": "envs/a", "exclude": true}, {"path": "envs/*"}])), "{{path}}"),
        "envs/b"
    );
    assert_eq!(
        names(git("files", json!([{"path": "envs/*.yaml"}])), "{{path.basename}}{{size.cpu}}{{gone}}"),
        "a2{{gone}} deep3{{gone}} deep4{{gone}}"
    );
}

#[test]
fn the_local_cluster_counts_only_without_a_selector() {
    assert_eq!(names(json!({"clusters": {}}), "{{nameNormalized}}"), "lab-1 bare eu in-cluster");
    let selector = json!({"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["test"]}]});
    let (made, said) = expand(CLUSTERS, false, json!({"clusters": {"selector": selector}}), "{{name}}");
    assert!(made == ["eu"] && said.contains("the labels of cluster `bare`"), "{made:?} {said}");
}

#[test]
fn a_root_sees_its_own_clusters_and_others_do_not() {
    let config =
        |root: &str| format!("{CLUSTERS}\nenvironments: {{prod: {{clusters: [e*], roots: [{{path: {root}}}]}}}}");
    assert_eq!(expand(&config("argocd"), false, json!({"clusters": {}}), "{{name}}").0, ["eu"]);
    assert_eq!(expand(&config("web"), false, json!({"clusters": {}}), "{{name}}").0, ["Lab_1", "bare", "in-cluster"]);
}

#[test]
fn a_matrix_fills_in_its_second_generator_and_a_merge_adds_no_set() {
    let list = |elements: Value| json!({"list": {"elements": elements}});
    let files = git("files", json!([{"path": "envs/{{env}}/*app.yaml"}]));
    assert_eq!(
        names(json!({"matrix": {"generators": [list(json!([{"env": "b"}])), files]}}), "{{env}}{{size.cpu}}"),
        "b3 b4"
    );
    let both =
        [list(json!([{"k": "a", "v": "1"}, {"k": "b", "v": "1"}])), list(json!([{"k": "b", "v": "2"}, {"k": "c"}]))];
    assert_eq!(names(json!({"merge": {"mergeKeys": ["k"], "generators": both}}), "{{k}}{{v}}"), "a1 b2");
}

#[test]
fn says_why_a_set_is_not_expanded() {
    let many =
        |key: &str| json!({"list": {"elements": Vec::from_iter((0..101).map(|it| json!({key: it.to_string()})))}});
    let unknown = json!({"scmProvider": {}});
    for (generator, cause) in [
        (json!({"list": {"elements": [{"cpu": 2}]}}), "needs `goTemplate`"),
        (unknown.clone(), "`scmProvider` generator"),
        (json!({"merge": {"mergeKeys": ["a"], "generators": [many("a"), unknown]}}), "`scmProvider` generator"),
        (json!({"matrix": {"generators": [many("a"), many("a")]}}), "both give `a`"),
        (json!({"matrix": {"generators": [many("a"), many("b")]}}), "the limit of 10000 apps"),
    ] {
        let (made, said) = expand("", false, generator, "{{a}}-{{b}}");
        assert!(made.is_empty() && said.contains(cause), "{cause}: {said}");
    }
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn go_templates_have_sprig_and_normalize_and_show_a_missing_key() {
    let list = json!({"list": {"elements": [{"name": "My_App", "normalize": 2}, {"name": "b", "normalize": 3}]}});
    let name = r#"{{ .name | normalize }}/{{ normalize "normalize!" }}/{{ add .normalize 1 }}/{{ .gone }}"#;
    assert_eq!(expand("", true, list.clone(), name).0, ["my-app/normalize/3/<no value>", "b/normalize/4/<no value>"]);
    assert!(expand("", true, list, "{{ unknown .name }}").1.contains("Helm did not run"));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn go_templates_have_the_other_functions_of_argo_cd() {
    let long = "word-".repeat(12);
    let cases = [
        ("{{ slugify .name }}", "team-shop-v1-2-web"),
        ("{{ .name | slugify 12 | upper }}", "TEAM-SHOP-V1"),
        ("{{- .name | slugify 11 -}}", "team-shop"),
        ("{{ slugify 3 .name }}", "tea"),
        ("{{ .name | slugify 8 false }}", "team-sh"),
        ("{{ slugify .long | len }}", "49"),
        (r#"{{ printf "%s|slugify" (slugify (add 2 2 | int) (print .name ")" | lower)) }}"#, "team|slugify"),
        ("{{/* slugify */}}{{ if eq (slugify .slugify) `a-b` }}yes{{ end }}", "yes"),
        (r#"{{ fromJson "[1, 2]" | last }}{{ fromYamlArray "[3]" | first }}{{ fromYaml "a: 4" | toYaml }}"#, "23a: 4"),
    ];
    let list = json!({"list": {"elements": [{"name": "Team//Shop_v1.2 (web)", "long": long, "slugify": "a.b"}]}});
    let (made, said) = expand("", true, list, &cases.map(|(template, _)| template).join(","));
    assert_eq!(made, [cases.map(|(_, printed)| printed).join(",")], "{said}");
}

#[test]
fn a_secret_counts_unless_it_is_encrypted_or_another_installations() {
    let set = |home: &str| {
        let template = json!({"metadata": {"name": format!("{home}-{{{{name}}}}")}});
        let spec =
            json!({"generators": [{"clusters": {"selector": {"matchLabels": {"env": "a"}}}}], "template": template});
        object("argoproj.io/v1alpha1", "ApplicationSet", "set", spec)
    };
    let secret = |data: Value| {
        let metadata = json!({"name": "a", "labels": {deployers::SECRET_TYPE_LABEL: "cluster", "env": "a"}});
        with(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}), data)
    };
    let tree = tree(&[
        ("dev/all.yaml", json!([set("dev"), secret(json!({"stringData": {"name": "lab", "server": "https://lab"}}))])),
        ("variants/lab.yaml", secret(json!({"stringData": {"name": "lab", "server": "https://lab"}}))),
        ("prod/all.yaml", set("prod")),
        ("spokes/eu.yaml", secret(json!({"data": {"name": "ZXU=", "server": "aHR0cHM6Ly9ldQ=="}}))),
        ("spokes/us.yaml", secret(json!({"stringData": {"name": "ENC[a]", "server": "ENC[b]"}}))),
    ]);
    let known = found(&tree, &[]).known;
    let made = known.all.iter().filter(|each| each.kind == ObjectKind::Application).map(Found::name);
    assert_eq!(Vec::from_iter(made), ["dev-lab", "dev-eu", "prod-eu"]);
}
