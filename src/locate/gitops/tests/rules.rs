//! Where Argo CD and Flux read an object otherwise than one would guess.

use super::*;

fn values_files(discovered: &Discovered) -> Vec<&str> {
    chart(discovered, "charts/shop:shop").values_files().map(RepoPath::as_str).collect()
}

fn shop(helm: Value) -> Value {
    application("shop", json!({"path": "charts/shop", "helm": helm}))
}

#[test]
fn a_hydrator_beats_other_sources() {
    let mut app = application("shop", json!([{"repoURL": URL, "path": "web"}]));
    app["spec"]["sourceHydrator"] = json!({"drySource": {"repoURL": URL, "path": "charts/shop"}});
    let discovered = found(&tree(&[("argocd/shop.yaml", app)]), &[]);
    assert_eq!(ids(&discovered), ["charts/shop:shop"]);
    assert_eq!(written_at(&chart(&discovered, "charts/shop:shop").layers[0]).2, SourceField::Dry);
}

#[test]
fn the_tool_is_the_one_with_a_block_or_else_kustomize() {
    let tree = tree(&[("web/Chart.yaml", json!({"name": "web"}))]);
    let with_block = |block: Value| found(&tree, &[application("a", with(json!({"path": "web"}), block))]);
    for blank in [json!({}), json!({"helm": {}, "directory": {"recurse": false, "jsonnet": {}}})] {
        assert!(!directory(&with_block(blank), "web").manifests.is_forced);
    }
    assert!(directory(&with_block(json!({"directory": {"recurse": true}})), "web").manifests.is_forced);
    assert_eq!(ids(&with_block(json!({"helm": {"releaseName": "b"}}))), ["web:b"]);
}

#[test]
fn an_override_file_replaces_a_list_whole() {
    let tree = tree(&[
        ("charts/shop/.argocd-source.yaml", json!({"helm": {"valueFiles": ["/b.yaml"]}})),
        ("web/.argocd-source-web.yaml", json!({"kustomize": {"components": ["b"], "namePrefix": null}})),
    ]);
    let kustomize = json!({"components": ["a"], "namePrefix": "a-"});
    let web = application("web", json!({"path": "web", "kustomize": kustomize}));
    let discovered = found(&tree, &[shop(json!({"valueFiles": ["/a.yaml"]})), web]);
    assert_eq!(values_files(&discovered), ["b.yaml"]);
    assert_eq!(Value::from(directory(&discovered, "web").amendments.clone()), json!({"components": ["b"]}));
}

#[test]
fn outside_argo_cds_namespace_an_application_has_another_name() {
    let mut app = shop(json!({"valueFiles": ["/$ARGOCD_APP_PROJECT_NAME/${ARGOCD_APP_NAME}.yaml"]}));
    (app["metadata"]["namespace"], app["spec"]["project"]) = ("team".into(), "retail".into());
    let tree = tree(&[("argocd/shop.yaml", app.clone())]);
    let unsure = found(&tree, &[]);
    assert!(unsure.unwritable[0].reason.contains("`team_shop`") && unsure.apps.is_empty());
    assert_eq!(unsure.read_only[0].id, "charts/shop:shop");
    for (controller, file) in [("argocd", "retail/team_shop.yaml"), ("team", "retail/shop.yaml")] {
        app["status"] = json!({"controllerNamespace": controller});
        assert_eq!(values_files(&found(&tree, std::slice::from_ref(&app))), [file]);
    }
}

#[test]
fn a_pattern_skips_the_files_that_are_listed_by_name() {
    let tree = tree(&["v/a.yaml", "v/b.yaml", "v/c.yaml"].map(|file| (file, json!({}))));
    let discovered = found(&tree, &[shop(json!({"valueFiles": ["/v/c.yaml", "/v/*.yaml", "/v/a.yaml", "/v/?.yaml"]}))]);
    assert_eq!(values_files(&discovered), ["v/c.yaml", "v/b.yaml", "v/a.yaml"]);
}

#[test]
fn a_deployer_may_add_the_ignore_annotation_and_drop_missing_components() {
    let annotations = json!({model::IGNORE_ANNOTATION: "true", "team": "a"});
    let kustomize = json!({"commonAnnotations": annotations, "components": ["gone"], "ignoreMissingComponents": true});
    let by_flux = sync("a", "web", json!({"commonMetadata": {"annotations": annotations}}));
    for deployer in [application("a", json!({"path": "web", "kustomize": kustomize})), by_flux] {
        let tree = tree(&[]);
        let rendered = Renderer::new(&[]).read(&tree, &found(&tree, &[deployer]).apps[0].source).unwrap();
        assert_eq!(rendered.objects[0]["metadata"]["annotations"], json!({model::IGNORE_ANNOTATION: "true"}));
    }
}

#[test]
fn without_a_remote_a_chart_from_another_git_repository_is_still_not_this_one() {
    let repository = |name: &str, url: &str| git_repository(name, url, json!({"branch": "main"}));
    let all =
        [sync("web", "web", json!({})), repository("flux-system", URL), repository("theirs", "https://a.example/b")];
    let tree = tree(&[("clusters/all.yaml", json!(all))]);
    let discovered =
        discover(&tree, &Renderer::new(&[]), &Graph::scan(&tree), &Config::default(), &[], &Identity::default());
    for (source, is_foreign) in [("flux-system", false), ("theirs", true), ("unknown", true)] {
        let chart = json!({"spec": {"chart": "./charts/shop", "sourceRef": {"kind": "GitRepository", "name": source}}});
        let release = object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", json!({"chart": chart}));
        let apps = releases(app(&discovered, "web"), &[release], &discovered);
        assert!(matches!(&apps[0].source, Source::Release(it) if it.foreign_chart.is_some() == is_foreign), "{source}");
    }
}

#[test]
fn an_id_is_not_made_from_one_that_it_merely_starts_with() {
    let discovered = found(&tree(&[]), &[sync("web", "web", json!({}))]);
    let ids = ["web", "web:db", "web@eu", "web@eu:db", "web-eu", "web/eu", "web/@eu", "we"];
    assert_eq!(ids.map(|id| discovered.apps[0].is_behind(id)), [true, true, true, true, false, false, false, false]);
}

#[test]
fn a_child_that_patches_in_its_parents_uncertain_size_is_unwritable() {
    let unread = json!({"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "settings"}]}});
    let patch = json!({"patches": [{"patch": "spec: {memory: '${LARGE:=1Gi}'}"}]});
    let tree = tree(&[("root.yaml", sync("root", "eu", unread)), ("eu/web.yaml", sync("web", "web", patch))]);
    let discovered = found(&tree, &[]);
    assert_eq!(ids(&discovered), ["eu"]);
    assert!(discovered.unwritable[0].reason.contains("`LARGE`"));
}
