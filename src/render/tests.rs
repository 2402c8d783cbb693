//! Directories, rendered with each engine, and what is refused before any program starts.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::kustomize::Kustomize;
use super::*;
use crate::model::{Directory, Engine, Generated, Manifests, RepoPath, Variables};
use crate::yaml::text;

const WEB: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {replicas: 1}\n";

fn path(text: &str) -> RepoPath {
    RepoPath::new(text).unwrap()
}

fn at(directory: &str) -> Directory {
    Directory { path: path(directory), ..Directory::default() }
}

fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n")
}

/// `app` has this kustomization, beside a `base` that holds the Deployment `web`.
fn overlay(kustomization: &str, more: &[(&str, &str)]) -> Tree {
    let base = [("base/kustomization.yaml", "resources: [web.yaml]"), ("base/web.yaml", WEB)];
    Tree::memory(base.iter().chain(&[("app/kustomization.yaml", kustomization)]).chain(more).copied())
}

fn with_program(kustomize: Option<Kustomize>, hosts: &[String]) -> Renderer {
    Renderer { tools: Tools { kustomize: kustomize.into(), ..Tools::new(hosts) }, ..Renderer::new(hosts) }
}

fn without_kustomize() -> Renderer {
    with_program(None, &[])
}

/// A run of its kustomize fails with "cannot start", which shows that the checks let it through.
fn with_tripwire(hosts: &[&str]) -> Renderer {
    let hosts: Vec<String> = hosts.iter().map(|host| host.to_string()).collect();
    with_program(Some(Kustomize { program: "/nonexistent/kustomize".into(), engine: Engine::Kustomize }), &hosts)
}

fn with_real(name: &str, engine: Engine) -> Renderer {
    with_program(Some(Kustomize { program: which::which(name).unwrap(), engine }), &[])
}

fn names(rendered: Result<Rendered, Error>) -> Vec<String> {
    let mut names: Vec<_> =
        rendered.unwrap().objects.iter().map(|item| text(&item["metadata"]["name"]).into()).collect();
    names.sort();
    names
}

fn refusal(tree: &Tree, directory: Directory) -> Error {
    with_tripwire(&[]).prove(tree, &Source::Directory(directory)).unwrap_err()
}

#[test]
fn plain_manifests_follow_argo_rules() {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "listed"}}]});
    let tree = Tree::memory([
        ("app/a.yaml", format!("---\n{}---\n", config_map("a"))),
        ("app/list.json", list.to_string()),
        ("app/skipped.yaml", format!("# +argocd:skip-file-rendering\n{}", config_map("skipped"))),
        ("app/values.yaml", "image: {{ broken".to_owned()),
        ("app/notes.md", config_map("notes")),
        ("app/deep/b.yml", config_map("b")),
    ]);
    let read = |manifests| without_kustomize().read(&tree, &Source::Directory(Directory { manifests, ..at("app") }));
    let recursive = Manifests { recurse: true, ..Manifests::default() };
    assert_eq!(names(read(Manifests::default())), ["a", "listed"]);
    assert_eq!(names(read(recursive.clone())), ["a", "b", "listed"]);
    let (include, exclude) = (Some("{*.yml,*.json}".into()), Some("list.*".into()));
    assert_eq!(names(read(Manifests { include, exclude, ..recursive.clone() })), ["b"]);
    assert_eq!(names(read(Manifests { include: Some("**/*.y*ml".into()), ..recursive })), ["b"]);
}

#[test]
fn a_broken_manifest_and_jsonnet_are_reported() {
    let tree = Tree::memory([("a/web.yaml", format!("{WEB}  bad: [")), ("b/web.jsonnet", "{}".to_owned())]);
    assert!(matches!(refusal(&tree, at("a")), Error::Failed(message) if message.starts_with("a/web.yaml:")));
    assert!(matches!(refusal(&tree, at("b")), Error::Unsupported(message) if message.contains("b/web.jsonnet")));
    assert!(refusal(&tree, at("c")).to_string().starts_with("the directory c does not exist"));
}

fn flux_app() -> (Tree, Source) {
    let tree = Tree::memory([
        ("my apps/loose/one.yaml", config_map("one")),
        ("my apps/.sops.yaml", "creation_rules: []".to_owned()),
        ("my apps/web/kustomization.yaml", "resources: [web.yaml]".to_owned()),
        ("my apps/web/web.yaml", WEB.to_owned()),
        ("my apps/web/unlisted.yaml", config_map("unlisted")),
    ]);
    let patch =
        json!({"target": {"kind": "Deployment"}, "patch": "- {op: replace, path: /spec/replicas, value: '${N}'}"});
    let directory = Directory {
        manifests: Manifests { generated: Some(Generated::Whole), ..Manifests::default() },
        amendments: json!({"namespace": "shop", "namePrefix": "eu-", "patches": [patch]}).as_object().unwrap().clone(),
        variables: Some(Variables { known: [("N".to_owned(), "4".to_owned())].into(), ..Variables::default() }),
        ..at("my apps")
    };
    (tree, Source::Directory(directory))
}

fn assert_flux_app(rendered: Result<Rendered, Error>) {
    let web = rendered.as_ref().unwrap().objects.iter().find(|object| object["kind"] == "Deployment").unwrap();
    assert_eq!((&web["metadata"]["namespace"], &web["spec"]["replicas"]), (&json!("shop"), &json!(4)));
    assert_eq!(names(rendered), ["eu-one", "eu-web"]);
}

#[test]
fn flux_generates_amends_and_substitutes() {
    let (tree, source) = flux_app();
    assert_flux_app(without_kustomize().read(&tree, &source));
    let files = ["my apps/loose/one.yaml", "my apps/web/kustomization.yaml", "my apps/web/web.yaml"].map(path);
    assert_eq!(inputs(&tree, &source).unwrap().files, files.into());
}

#[test]
#[ignore = "needs kustomize and kubectl; run scripts/test"]
fn the_real_tools_see_the_same_amendments() {
    let (tree, source) = flux_app();
    for (name, engine) in [("kustomize", Engine::Kustomize), ("kubectl", Engine::Kubectl)] {
        let rendered = with_real(name, engine).prove(&tree, &source);
        assert_eq!(rendered.as_ref().unwrap().engine, engine);
        assert_flux_app(rendered);
    }
}

#[test]
fn every_field_with_a_path_is_an_input() {
    let kustomization = "
        bases: [../base]
        Resources: [r]
        components: [component]
        crds: [crd]
        configurations: [configuration]
        openapi: {path: openapi}
        patches: [{path: patch}, {patch: 'kind: x'}]
        patchesJson6902: [{path: json-patch}]
        patchesStrategicMerge: [merge, \"kind: x\\n\"]
        replacements: [{path: replacement}]
        configMapGenerator: [{files: [plain, key=keyed], envs: [envs]}]
        secretGenerator: [{env: env}]
        transformers: [sub/transformers.yaml, '{apiVersion: builtin, kind: PatchTransformer, path: inline}']
        generators: [generators]
        helmGlobals: {chartHome: vendor}
        helmCharts: [{name: db, valuesFile: values, additionalValuesFiles: [more-values]}]";
    let transformers = "{apiVersion: builtin, kind: PatchStrategicMergeTransformer, paths: [t-paths]}\n---\n\
        {apiVersion: builtin, kind: ReplacementTransformer, replacements: [{path: t-replacement}]}\n---\n\
        {apiVersion: builtin, kind: ValueAddTransformer, targetFilePath: t-targets}";
    let tree = overlay(
        kustomization,
        &[
            ("app/component/kustomization.yaml", "kind: Component"),
            ("app/sub/transformers.yaml", transformers),
            ("app/generators/kustomization.yaml", "resources: [g.yaml]"),
            (
                "app/generators/g.yaml",
                "{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: g}, files: [g-file]}",
            ),
            ("app/vendor/db/templates/db.yaml", ""),
            ("app/unrelated", ""),
        ],
    );
    let found = inputs(&tree, &Source::Directory(at("app"))).unwrap();
    let expected = "kustomization.yaml r component/kustomization.yaml crd configuration openapi patch json-patch merge \
        replacement plain keyed envs env sub/transformers.yaml inline t-paths t-replacement t-targets g-file values \
        generators/kustomization.yaml generators/g.yaml more-values vendor/db/templates/db.yaml ../base/web.yaml \
        ../base/kustomization.yaml";
    assert_eq!(found.files, expected.split(' ').map(|name| path("app").join(name).unwrap()).collect());
    assert_eq!(found.kustomizations[0].resources, [path("app/r")]);
}

#[test]
fn remote_hosts_are_checked_before_kustomize_starts() {
    for kustomization in [
        "resources: ['https://user:password@git.example/acme/base?ref=v1']",
        "RESOURCES: ['git@git.example:acme/base.git']",
        "components: ['git::https://git.example/acme/base']",
        "patches: [{path: 'https://git.example/patch.yaml'}]",
        "configMapGenerator: [{name: a, files: ['a=https://git.example/a']}]",
        "transformers: ['{apiVersion: builtin, kind: PatchTransformer, path: \"https://git.example/p\"}']",
        "helmCharts: [{name: db, repo: 'oci://git.example/charts'}]",
    ] {
        let tree = overlay("resources: [../deep]", &[("deep/kustomization.yaml", kustomization)]);
        let app = Directory { enable_helm: true, ..at("app") };
        let expected = "deep/kustomization.yaml fetches from `git.example`, which is not allowed; add it to \
            `remoteHosts` in .rightsizer.yaml";
        assert_eq!(refusal(&tree, app.clone()), Error::RemoteHost(expected.into()), "{kustomization}");
        let allowed = with_tripwire(&["git.example"]).prove(&tree, &Source::Directory(app)).unwrap_err().to_string();
        assert!(allowed.contains("cannot start") || allowed.contains("install `helm`"), "{allowed}");
    }
}

#[test]
fn what_could_leave_the_copy_or_run_a_program_is_refused() {
    for (kustomization, expected) in [
        ("resources: [../../other]", "outside the repository"),
        ("configMapGenerator: [{name: a, files: [/srv/file]}]", "outside the repository"),
        ("patchesStrategicMerge: ['{/../../../file']", "outside the repository"),
        ("crds: ['oci://git.example/../../../../file']", "outside the repository"),
        ("resources: ['file:///srv/base']", "not an http, https, ssh or oci URL"),
        ("generators: ['{apiVersion: viaduct.ai/v1, kind: ksops}']", "the plugin `ksops`"),
        ("helmCharts: [{name: db, releaseName: --debug}]", "a flag of its own"),
        ("helmCharts: [{name: db}]", "`enableHelm: true`"),
        ("resources: [.]", "includes itself"),
    ] {
        let message = refusal(&overlay(kustomization, &[]), Directory { unrestricted: true, ..at("app") }).to_string();
        assert!(message.starts_with("app/kustomization.yaml") && message.contains(expected), "{message}");
    }
}

#[test]
fn input_past_a_limit_is_never_handed_on() {
    let chain = |levels: usize, width: usize| {
        let includes =
            |level| json!({"resources": vec![format!("../{}", level + 1); if level < levels { width } else { 0 }]});
        Tree::memory((0..=levels).map(|level| (format!("{level}/kustomization.yaml"), includes(level).to_string())))
    };
    let aliases: String = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    let aliases = format!("a0: &a0 x\n{aliases}");
    let nested = format!("a: {}{}", "[".repeat(50_000), "]".repeat(50_000));
    let inline = json!({"resources": ["../base"], "patches": [{"patch": aliases}]}).to_string();
    for (tree, app, file) in [
        (chain(60, 1), "0", "/kustomization.yaml"),
        (chain(20, 9), "0", "/kustomization.yaml"),
        (overlay("resources: [a.yaml]", &[("app/a.yaml", &aliases)]), "app", "app/a.yaml"),
        (overlay("patches: [{path: a.yaml}]", &[("app/a.yaml", &nested)]), "app", "app/a.yaml"),
        (overlay(&inline, &[]), "app", "app/kustomization.yaml"),
    ] {
        let message = refusal(&tree, at(app)).to_string();
        assert!(message.contains(file) && message.contains("limit"), "{message}");
    }
}

#[test]
fn plain_manifests_count_towards_one_limit() {
    let aliases: String = (1..7).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(8))).collect();
    let file = |index| (format!("app/{index}.yaml"), format!("{}a0: &a0 x\n{aliases}", config_map("large")));
    let message = refusal(&Tree::memory((0..9).map(file)), at("app")).to_string();
    assert!(message.starts_with("app/4.yaml: ") && message.contains("limit of 1500000 values"), "{message}");
}

#[test]
fn says_what_to_install_when_the_reader_declines() {
    let tree = overlay("helmCharts: [{name: db}]", &[]);
    let source = Source::Directory(Directory { enable_helm: true, ..at("app") });
    let message = without_kustomize().read(&tree, &source).unwrap_err().to_string();
    assert!(message.contains("helmCharts") && message.contains("install `kustomize` or `kubectl`"), "{message}");
}

#[test]
#[ignore = "needs kustomize and helm; run scripts/test"]
fn kustomize_renders_a_local_chart() {
    let template = config_map("'{{ .Values.name }}'");
    let tree = overlay(
        "helmCharts: [{name: db, releaseName: db, valuesFile: values.yaml}]",
        &[
            ("app/values.yaml", "name: from-values"),
            ("app/charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}"),
            ("app/charts/db/templates/db.yaml", &template),
        ],
    );
    let source = Source::Directory(Directory { enable_helm: true, ..at("app") });
    assert_eq!(names(with_real("kustomize", Engine::Kustomize).read(&tree, &source)), ["from-values"]);
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn kustomize_errors_show_no_content_and_no_scratch_path() {
    for (kustomization, expected) in [
        ("resources: [gone.yaml]", "app/gone.yaml"),
        ("resources: [../base/web.yaml]", "`loadRestrictor: none`"),
        ("resources: [../base]\nnamespcae: hunter2", "namespcae"),
        ("secretGenerator: [{name: a, literals: [a=hunter2, hunter2]}]", "literal source"),
        ("resources: [../base]\npatches: [{patch: \"password: hunter2\\nb: `c`\"}]", "PatchTransformer"),
        ("resources: [../base]\npatches: [{patch: '- {op: test, path: /a, value: hunter2}'}]", "target"),
        ("resources: [nameless.yaml]", "metadata.name"),
    ] {
        let tree = overlay(kustomization, &[("app/nameless.yaml", "kind: Secret\nstringData: {password: hunter2}")]);
        let source = Source::Directory(at("app"));
        let message = with_real("kustomize", Engine::Kustomize).prove(&tree, &source).unwrap_err().to_string();
        assert!(
            message.contains(expected) && !message.contains("hunter2") && !message.contains("rightsizer-"),
            "{message}"
        );
    }
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn a_linked_base_finds_its_own_neighbours() {
    let root = tempfile::tempdir().unwrap();
    let tree = overlay("resources: [linked]", &[("shared/v1/kustomization.yaml", "resources: [../../base]")]);
    tree.export(tree.files(), root.path()).unwrap();
    symlink("../shared/v1", root.path().join("app/linked")).unwrap();
    let (tree, source) = (Tree::working(root.path()).unwrap(), Source::Directory(at("app")));
    let renderer = with_real("kustomize", Engine::Kustomize);
    assert_eq!(names(renderer.prove(&tree, &source)), ["web"]);
    assert_eq!(names(renderer.read(&tree, &source)), ["web"]);
}
