//! Discovery on small repositories, each laid out as some team lays out theirs.

mod rules;
mod sets;

use serde_json::json;

use super::*;
use crate::model::{Chart, ChartLocation, Directory, Layer, Origin, Source, SourceField};

const URL: &str = "https://git.example.com/acme/gitops.git";
const WEB: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  template:\n    spec:\n      \
    containers: [{name: app, resources: {requests: {cpu: '${CPU:=1}'}}}]\n";

/// Beside the given files there is `web`, a kustomization, and `charts/shop`.
fn tree(files: &[(&str, Value)]) -> Tree {
    let text = |content: &Value| match content {
        Value::String(text) => text.clone(),
        Value::Array(documents) => documents.iter().map(|document| format!("---\n{document}\n")).collect(),
        document => document.to_string(),
    };
    let common = [
        ("web/kustomization.yaml", json!({"resources": ["web.yaml"]})),
        ("web/web.yaml", WEB.into()),
        ("charts/shop/Chart.yaml", json!({"name": "shop"})),
    ];
    Tree::memory(common.iter().chain(files).map(|(name, content)| (*name, text(content))))
}

fn found(tree: &Tree, live: &[Value]) -> Discovered {
    let remotes = vec!["git@git.example.com:acme/gitops".into()];
    let identity = Identity { remotes, branch: Some("main".into()), default_branch: None };
    let mut cluster = Cluster::default();
    cluster.objects.gitops = live.to_vec();
    discover(tree, &Renderer::new(&[]), &Graph::scan(tree), &Config::default(), &[cluster], &identity)
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let namespace = if kind == "Application" { "argocd" } else { "flux-system" };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec})
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn application(name: &str, source: Value) -> Value {
    let destination = json!({"server": "https://kubernetes.default.svc", "namespace": "shop"});
    let spec = match source {
        Value::Array(sources) => json!({"destination": destination, "sources": sources}),
        source => json!({"destination": destination, "source": with(json!({"repoURL": URL}), source)}),
    };
    object("argoproj.io/v1alpha1", "Application", name, spec)
}

fn sync(name: &str, path: &str, more: Value) -> Value {
    let spec = json!({"path": path, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}});
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, with(spec, more))
}

fn git_repository(name: &str, url: &str, reference: Value) -> Value {
    object("source.toolkit.fluxcd.io/v1", "GitRepository", name, json!({"url": url, "ref": reference}))
}

fn path(text: &str) -> RepoPath {
    RepoPath::new(text).unwrap()
}

fn ids(discovered: &Discovered) -> Vec<&str> {
    discovered.apps.iter().map(|app| app.id.as_str()).collect()
}

fn app<'a>(discovered: &'a Discovered, id: &str) -> &'a App {
    discovered.apps.iter().find(|app| app.id == id).unwrap_or_else(|| panic!("no {id} in {:?}", ids(discovered)))
}

fn directory<'a>(discovered: &'a Discovered, id: &str) -> &'a Directory {
    app(discovered, id).source.directory().unwrap()
}

fn chart<'a>(discovered: &'a Discovered, id: &str) -> &'a Chart {
    let Source::Chart(chart) = &app(discovered, id).source else { panic!("{id} is no chart") };
    chart
}

fn written_at(layer: &Layer) -> (&str, &str, SourceField) {
    let Layer::Application { file, name, source, .. } = layer else { panic!("{layer:?}") };
    (file.as_str(), name, *source)
}

#[test]
fn an_application_in_git_and_live_is_one_app_that_git_defines() {
    let helm =
        |cpu| json!({"path": "charts/shop", "helm": {"valueFiles": ["/prod.yaml"], "valuesObject": {"cpu": cpu}}});
    let tree = tree(&[("argocd/shop.yaml", application("shop", helm("2")))]);
    let discovered = found(&tree, &[application("shop", helm("1"))]);
    assert_eq!(ids(&discovered), ["charts/shop:shop"]);
    assert_eq!(discovered.apps[0].origin, Origin::Live);
    let [file, inline] = &chart(&discovered, "charts/shop:shop").layers[..] else { panic!() };
    assert_eq!(*file, Layer::File { path: path("prod.yaml"), optional: false });
    assert_eq!(written_at(inline), ("argocd/shop.yaml", "shop", SourceField::Single));
}

#[test]
fn a_remote_chart_takes_its_values_from_a_second_source() {
    let sources = json!([
        {"repoURL": "registry.example/charts", "chart": "db", "targetRevision": "1.2.3",
         "helm": {"releaseName": "main", "valueFiles": ["$values/envs/$ARGOCD_APP_NAME.yaml"]}},
        {"repoURL": URL, "ref": "values"},
    ]);
    let discovered = found(&tree(&[]), &[application("db", sources)]);
    assert_eq!(ids(&discovered), ["db:main"]);
    let Chart { location, layers, .. } = chart(&discovered, "db:main");
    let (repository, version) = ("oci://registry.example/charts".into(), Some("1.2.3".into()));
    assert_eq!(*location, ChartLocation::Remote { repository, name: "db".into(), version });
    assert!(
        matches!(&layers[..], [Layer::File { path, .. }, Layer::Generated { .. }] if path.as_str() == "envs/db.yaml")
    );
}

#[test]
fn inline_values_of_a_remote_chart_are_edited_in_git_though_the_application_is_live() {
    let helm = json!({"valuesObject": {"cpu": "1"}});
    for source in [
        json!({"repoURL": "registry.example/charts", "chart": "db", "targetRevision": "1.2.3", "helm": helm}),
        json!({"repoURL": "oci://registry.example/charts/db", "path": ".", "targetRevision": "1.2.3", "helm": helm}),
    ] {
        let live = application("main", source);
        let listed = json!({"apiVersion": "v1", "kind": "List", "items": [live]});
        let discovered = found(&tree(&[("argocd/all.yaml", listed)]), &[live]);
        let Chart { location, layers, .. } = chart(&discovered, "db:main");
        let (repository, version) = ("oci://registry.example/charts".into(), Some("1.2.3".into()));
        assert_eq!(*location, ChartLocation::Remote { repository, name: "db".into(), version });
        assert_eq!(Vec::from_iter(layers.iter().map(written_at)), [("argocd/all.yaml", "main", SourceField::Single)]);
        assert_eq!(discovered.unwritable, []);
    }
}

#[test]
fn an_application_is_seen_as_its_overlay_patches_it() {
    let patch = json!([{"op": "add", "path": "/spec/source/helm", "value": {"values": "cpu: 2"}},
        {"op": "add", "path": "/spec/destination/namespace", "value": "prod"}]);
    let overlay =
        json!({"resources": ["../base"], "patches": [{"target": {"kind": "Application"}, "patch": patch.to_string()}]});
    let tree = tree(&[
        ("argocd/base/kustomization.yaml", json!({"resources": ["shop.yaml"]})),
        ("argocd/base/shop.yaml", application("shop", json!({"path": "charts/shop"}))),
        ("argocd/prod/kustomization.yaml", overlay),
    ]);
    let discovered = found(&tree, &[]);
    assert_eq!(ids(&discovered), ["charts/shop:shop"]);
    assert_eq!(discovered.apps[0].namespace.as_deref(), Some("prod"));
    assert!(matches!(chart(&discovered, "charts/shop:shop").layers[..], [Layer::Generated { .. }]));
}

#[test]
fn an_app_of_apps_that_manages_itself() {
    let kustomize = json!({"namePrefix": "eu-", "replicas": [{"name": "web", "count": "3"}]});
    let tree = tree(&[
        ("apps/root.yaml", application("root", json!({"path": "apps", "directory": {"recurse": true}}))),
        ("apps/shop/web.yaml", application("web", json!({"path": "web", "kustomize": kustomize}))),
        ("charts/shop/templates/app.yaml", application("{{ .Values.name }}", json!({"path": "gone"}))),
    ]);
    let discovered = found(&tree, &[]);
    assert_eq!(ids(&discovered), ["apps", "web"]);
    let amendments = json!({"namePrefix": "eu-", "replicas": [{"name": "web", "count": 3}]});
    assert_eq!(Value::from(directory(&discovered, "web").amendments.clone()), amendments);
}

#[test]
fn one_directory_for_two_clusters_is_one_app() {
    let mut remote = application("web-us", json!({"path": "./web/"}));
    remote["spec"]["destination"]["server"] = "https://us.example".into();
    assert_eq!(found(&tree(&[]), &[remote.clone()]).apps[0].origin, Origin::Declared);
    let discovered = found(&tree(&[]), &[remote, application("web-eu", json!({"path": "web"}))]);
    assert_eq!(ids(&discovered), ["web"]);
    assert_eq!((discovered.apps[0].origin, discovered.apps[0].deployers.len()), (Origin::Live, 2));
}

#[test]
fn says_why_an_app_cannot_be_written() {
    let tree = tree(&[("lib/main.jsonnet", "{}".into())]);
    let other = "https://git.example.com/acme/other";
    let values_elsewhere = json!([{"repoURL": URL, "path": "charts/shop", "helm": {"valueFiles": ["$v/a.yaml"]}},
        {"repoURL": other, "ref": "v"}]);
    let flux = |reference| vec![sync("a", "web", json!({})), git_repository("flux-system", URL, reference)];
    let files = |files: Value| vec![application("a", json!({"path": "charts/shop", "helm": {"valueFiles": files}}))];
    for (live, cause, is_here) in [
        (
            vec![application("a", json!({"path": "web", "repoURL": other}))],
            "another repository, git.example.com/acme/other",
            false,
        ),
        (vec![application("a", json!({"path": "web", "targetRevision": "next"}))], "another branch, `next`", true),
        (vec![application("a", json!({"path": "web", "targetRevision": "v1.2.0"}))], "pinned to `v1.2.0`", true),
        (vec![application("a", json!({"path": "web", "plugin": {}}))], "plugin", true),
        (vec![application("a", json!({"path": "lib"}))], "Jsonnet", true),
        (vec![application("a", json!({"repoURL": "https://charts.example", "chart": "db"}))], "no file here", false),
        (vec![application("a", values_elsewhere)], "values from a source that reads another repository", false),
        (flux(json!({"semver": "1.x"})), "pinned to `1.x`", true),
        (flux(json!({"branch": "team"})), "another branch, `team`", true),
        (
            vec![sync("a", "web", json!({"sourceRef": {"kind": "OCIRepository", "name": "b"}}))],
            "not a git repository",
            false,
        ),
        (vec![sync("a", "apps/${ENV}", json!({}))], "variable in its path", false),
        (vec![sync("a", "w${ENV}", json!({}))], "variable in its path", true),
        (vec![sync("a", "web", json!({"components": 1}))], "wrong type in `components`", false),
        (files(json!(["$ARGOCD_APP_REVISION.yaml"])), "`$ARGOCD_APP_REVISION`", false),
        (files(json!(["a.yaml", "b.yaml", "a.yaml"])), "twice", false),
        (
            vec![application(
                "a",
                json!({"path": "web", "kustomize": {"namePrefix": "a"}, "directory": {"recurse": true}}),
            )],
            "more than one",
            true,
        ),
    ] {
        let discovered = found(&tree, &live);
        let [only] = &discovered.unwritable[..] else { panic!("{cause}: {:?}", discovered.unwritable) };
        assert!(discovered.apps.is_empty() && only.reason.contains(cause), "{}", only.reason);
        assert_eq!((only.path.is_some(), discovered.findings.len()), (is_here, usize::from(is_here)), "{cause}");
    }
}

#[test]
fn a_definition_that_a_snapshot_holds_in_part_is_mentioned_unless_git_has_it() {
    let whole = application("web", json!({"path": "web"}));
    let mut saved = [whole.clone()];
    saved[0]["metadata"]["annotations"] = json!({model::WITHHELD_ANNOTATION: "true"});
    assert_eq!(found(&tree(&[]), &saved).findings[0].code, model::Code::SecretValues);
    assert_eq!(found(&tree(&[("argocd/web.yaml", whole)]), &saved).findings, []);
}

#[test]
fn a_pin_on_the_cluster_beats_git() {
    let tree = tree(&[("argocd/web.yaml", application("web", json!({"path": "web"})))]);
    let discovered = found(&tree, &[application("web", json!({"path": "web", "targetRevision": "0a1b2c3d"}))]);
    assert!(discovered.apps.is_empty() && discovered.unwritable.len() == 1);
}

#[test]
fn an_application_set_with_no_live_application_is_mentioned() {
    let tree = tree(&[("set.yaml", object("argoproj.io/v1alpha1", "ApplicationSet", "shops", json!({})))]);
    assert!(found(&tree, &[]).findings[0].message.contains("`shops`"));
    let mut generated = application("web", json!({"path": "web"}));
    generated["metadata"]["ownerReferences"] = json!([{"kind": "ApplicationSet", "name": "shops"}]);
    assert_eq!(found(&tree, &[generated]).findings, []);
}

#[test]
fn a_bootstrapped_cluster_fills_in_its_childrens_paths() {
    let cluster = |name: &str| {
        let variables = json!({"postBuild": {"substitute": {"APP": "web", "CLUSTER": name}}});
        sync("flux-system", &format!("./clusters/{name}"), variables)
    };
    let child =
        sync("web", "./${APP}", json!({"targetNamespace": "shop", "postBuild": {"substitute": {"C": "${CLUSTER}"}}}));
    let kustomization = json!({"resources": ["sync.yaml", "../../shared/web.yaml"]});
    let tree = tree(&[
        ("shared/web.yaml", child),
        ("clusters/eu/kustomization.yaml", kustomization.clone()),
        ("clusters/eu/sync.yaml", cluster("eu")),
        ("clusters/us/kustomization.yaml", kustomization),
        ("clusters/us/sync.yaml", cluster("us")),
    ]);
    let discovered = found(&tree, &[]);
    assert_eq!(ids(&discovered), ["clusters/eu", "clusters/us", "web"]);
    assert_eq!(directory(&discovered, "web").amendments["namespace"], "shop");
    assert_eq!(discovered.unwritable, []);
}

#[test]
fn live_objects_set_other_clusters_apps_aside() {
    let shared = sync("web", "web", json!({}));
    let tree = tree(&[
        (
            "clusters/dev/all.yaml",
            json!([sync("apps", "apps/dev", json!({})), sync("debug", "debug", json!({})), shared]),
        ),
        ("clusters/prod/all.yaml", json!([sync("apps", "apps/prod", json!({})), shared])),
        ("apps/dev/kustomization.yaml", json!({"resources": []})),
        ("apps/prod/kustomization.yaml", json!({"resources": []})),
        ("debug/kustomization.yaml", json!({"resources": []})),
    ]);
    assert_eq!(ids(&found(&tree, &[])), ["apps/dev", "apps/prod", "debug", "web"]);
    let discovered = found(&tree, &[sync("apps", "./apps/prod", json!({}))]);
    assert_eq!(ids(&discovered), ["apps/prod", "web"]);
    assert_eq!(discovered.of_other_clusters.len(), 2);
    assert!(discovered.findings[0].message.contains("`clusters/dev`"));
}

#[test]
fn each_cluster_takes_variables_from_its_own_config_map() {
    let from = json!([{"kind": "ConfigMap", "name": "settings"}, {"kind": "Secret", "name": "settings"}]);
    let cluster = |name: &str| {
        json!([
            sync("web", "web", json!({"postBuild": {"substituteFrom": from}})),
            sync("settings", &format!("settings/{name}"), json!({}))
        ])
    };
    let settings = |cpu: &str| {
        let generator =
            json!({"name": "settings", "literals": [format!("CPU={cpu}")], "options": {"disableNameSuffixHash": true}});
        json!({"namespace": "flux-system", "configMapGenerator": [generator]})
    };
    let tree = tree(&[
        ("clusters/eu/all.yaml", cluster("eu")),
        ("clusters/us/all.yaml", cluster("us")),
        ("settings/eu/kustomization.yaml", settings("2")),
        ("settings/us/kustomization.yaml", settings("3")),
    ]);
    let discovered = found(&tree, &[]);
    for (id, cpu) in [("web@clusters/eu", "2"), ("web@clusters/us", "3")] {
        let variables = directory(&discovered, id).variables.as_ref().unwrap();
        assert_eq!((variables.known["CPU"].as_str(), variables.is_uncertain("CPU")), (cpu, true));
        assert_eq!(variables.unread, ["Secret `settings`"]);
    }
}

#[test]
fn a_path_in_a_generated_artifact_is_traced_to_the_repository() {
    let generator = |environment: &str| {
        let copy = json!([{"from": format!("@repo/apps/{environment}/**"), "to": format!("@artifact/{environment}/")}]);
        let sources = json!([{"alias": "repo", "kind": "GitRepository", "name": "flux-system"}]);
        let spec = json!({"sources": sources, "artifacts": [{"name": "apps", "copy": copy}]});
        object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "flux-system", spec)
    };
    let tree = tree(&[
        ("clusters/dev/artifacts.yaml", generator("dev")),
        ("clusters/prod/artifacts.yaml", generator("prod")),
        ("apps/dev/kustomization.yaml", json!({"resources": ["../../web"]})),
        ("apps/prod/kustomization.yaml", json!({"resources": ["../../web"]})),
    ]);
    let live = sync("apps", "./prod", json!({"sourceRef": {"kind": "ExternalArtifact", "name": "apps"}}));
    assert_eq!(ids(&found(&tree, &[live])), ["apps/prod"]);
}

#[test]
fn kustomizations_under_a_generated_one_are_apps_of_their_own() {
    let tree = tree(&[
        ("apps/web/kustomization.yaml", json!({"resources": ["../../web"]})),
        ("apps/namespace.yaml", json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})),
    ]);
    let discovered = found(&tree, &[sync("apps", "apps", json!({"targetNamespace": "shop"}))]);
    let count = |id| Renderer::new(&[]).read(&tree, &app(&discovered, id).source).unwrap().objects.len();
    assert_eq!((count("apps"), count("apps/web")), (1, 1));
    assert_eq!(ids(&found(&tree, &[sync("apps", "apps", json!({"namePrefix": "eu-"}))])), ["apps"]);
}

#[test]
fn a_release_is_given_the_source_that_it_names() {
    let release = |name: &str, kind: &str, source: &str| {
        let chart = json!({"spec": {"chart": "./charts/shop", "sourceRef": {"kind": kind, "name": source}}});
        object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, json!({"chart": chart, "targetNamespace": "shop"}))
    };
    let repository =
        object("source.toolkit.fluxcd.io/v1", "HelmRepository", "public", json!({"url": "https://charts.example"}));
    let theirs = git_repository("theirs", "https://git.example.com/acme/charts", json!({"branch": "main"}));
    let tree = tree(&[("clusters/all.yaml", json!([sync("web", "web", json!({})), repository, theirs]))]);
    let discovered = found(&tree, &[]);
    let objects = [
        release("a", "HelmRepository", "public"),
        release("b", "GitRepository", "flux-system"),
        release("c", "GitRepository", "theirs"),
    ];
    let apps = releases(app(&discovered, "web"), &objects, &discovered);
    let [Source::Release(a), Source::Release(b), Source::Release(c)] = [0, 1, 2].map(|index| &apps[index].source)
    else {
        panic!("{apps:?}")
    };
    assert_eq!(
        (apps[0].id.as_str(), apps[0].namespace.as_deref(), a.namespace.as_str()),
        ("web:a", Some("shop"), "flux-system")
    );
    assert_eq!((&*a.references, &b.foreign_chart), (&[repository][..], &None));
    assert!(c.foreign_chart.as_ref().unwrap().contains("git.example.com/acme/charts"));
}

#[test]
fn a_broken_definition_is_reported() {
    let tree = tree(&[("argocd/web.yaml", "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec: [\n".into())]);
    assert!(found(&tree, &[]).findings[0].message.starts_with("argocd/web.yaml:"));
}

#[test]
fn a_further_deployer_is_found_and_followed_by_its_expander_alone() {
    let bundle = |name: &str, path: &str| object("made-up.example.com/v1", "MadeUpBundle", name, json!({"path": path}));
    let tree = tree(&[("root.yaml", bundle("root", "bundles")), ("bundles/web.yaml", bundle("web", "web"))]);
    let discovered = found(&tree, &[]);
    assert_eq!(ids(&discovered), ["bundles", "web"]);
    let web = &discovered.apps[1];
    assert_eq!(web.deployers[0].kind_and_name(), ("Bundle", "web"));
    assert_eq!(Vec::from_iter(web.chains[0].links.iter().map(|link| link.name.as_str())), ["root", "web"]);
}
