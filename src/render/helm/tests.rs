//! How sources are resolved. What needs `helm` is tested through the program.

use serde_json::{Value, json};

use super::command::summary;
use super::fetch::is_range;
use super::{Install, Supplier, flux, keys, of_chart};
use crate::model::{Build, Chart, ChartLocation, Layer, Release, RepoPath, Source};
use crate::render::{Error, inputs};
use crate::tree::Tree;

fn path(text: &str) -> RepoPath {
    RepoPath::new(text).unwrap()
}

fn chart(layers: Vec<Layer>) -> Chart {
    Chart {
        capabilities: Default::default(),
        location: ChartLocation::Local(path("chart")),
        release: "shop".into(),
        namespace: Some("prod".into()),
        layers,
    }
}

fn of_application(helm: Value) -> Value {
    overridden(helm, &[]).merged()
}

fn overridden(helm: Value, patches: &[Value]) -> Install {
    let variables = [("ARGOCD_APP_NAME", "app"), ("ARGOCD_APP_NAMESPACE", "prod")];
    let build = Build {
        variables: variables.map(|(name, value)| (name.into(), value.into())).into(),
        overrides: patches.iter().map(|helm| (path(".argocd-source.yaml"), json!({"helm": helm}))).collect(),
    };
    let layers = vec![Layer::Generated { application: "app".into(), helm, build }];
    of_chart(&Tree::default(), &chart(layers), &Tree::default()).unwrap()
}

fn of_release(mut spec: Value, others: &[Value]) -> Result<Install, Error> {
    if spec["chart"].is_null() && spec["chartRef"].is_null() {
        spec["chart"] = json!({"spec": {"chart": "./chart", "sourceRef": {"kind": "GitRepository", "name": "git"}}});
    }
    let release =
        Release { name: "shop".into(), namespace: "apps".into(), references: others.into(), ..Release::default() };
    flux::install(&release, &[json!({"kind": "HelmRelease", "metadata": {"name": "shop"}, "spec": spec})])
}

#[test]
fn parameters_beat_inline_values() {
    let merged = of_application(json!({
        "values": "ignored: true",
        "valuesObject": {"a": 1, "list": [{"x": 1}, {"x": 2}]},
        "parameters": [
            {"name": "a", "value": "2", "forceString": true},
            {"name": "a", "value": "3"},
            {"name": "list[1].y", "value": "true"},
            {"name": "dotted\\.name", "value": "$ARGOCD_APP_NAME in ${ARGOCD_APP_NAMESPACE}$OTHER $$1"},
            {"name": "b", "value": "{007,0.5,-1}"},
        ],
    }));
    let expected = json!({"a": "2", "list": [{"x": 1}, {"x": 2, "y": true}], "dotted.name": "app in prod $1", "b": ["007", "0.5", -1]});
    assert_eq!(merged, expected);
    assert_eq!(of_application(json!({"values": "enabled: no"})), json!({"enabled": false}));
}

#[test]
fn a_key_that_helm_would_refuse_is_refused() {
    for key in ["", "[0]", "a[x]", "a[99999999]", "a\\", &"a.".repeat(100)] {
        assert_eq!(keys::parse(key), None, "{key}");
    }
}

#[test]
fn a_release_is_named_as_flux_names_it() {
    let named = |spec| of_release(spec, &[]).map(|install| (install.release, install.namespace.unwrap())).unwrap();
    assert_eq!(named(json!({})), ("shop".into(), "apps".into()));
    assert_eq!(named(json!({"targetNamespace": "prod"})), ("prod-shop".into(), "prod".into()));
    assert_eq!(named(json!({"targetNamespace": "prod", "releaseName": "web"})), ("web".into(), "prod".into()));
    let (long, _) = named(json!({"targetNamespace": "n".repeat(60)}));
    assert_eq!((long.len(), long.split_once('-').unwrap().0), (53, &*"n".repeat(40)));
}

#[test]
fn an_override_file_is_a_merge_patch_of_the_block() {
    let own = json!({"valuesObject": {"a": 1, "b": 1}, "parameters": [{"name": "c", "value": "1"}]});
    let patch = json!({"valuesObject": {"a": null, "d": 2}, "parameters": [{"name": "e", "value": "2"}]});
    assert_eq!(overridden(own, &[patch]).merged(), json!({"b": 1, "d": 2, "e": 2}));
    let text = [json!({"values": "replicas: 9"})];
    assert_eq!(overridden(json!({}), &text).merged(), json!({"replicas": 9}));
    assert_eq!(overridden(json!({"valuesObject": {"a": 1}}), &text).merged(), json!({"a": 1}));
}

#[test]
fn a_remote_chart_may_hold_its_own_values_file() {
    let layers = vec![Layer::Packed { path: path("ha.yaml"), optional: false }];
    let install = of_chart(&Tree::default(), &chart(layers), &Tree::memory([("ha.yaml", "a: 1")])).unwrap();
    assert_eq!(install.merged(), json!({"a": 1}));
    assert!(matches!(install.layers[0].supplier, Supplier::Fixed(_)));
}

/// `order` has `T` for a `targetPath` of `a.KEY`, `O` for another one, and `W` for a whole ConfigMap with `a.KEY`.
fn with_target_path(key: &str, order: &str, is_inline: bool) -> Result<Value, Error> {
    let data = json!({"values.yaml": json!({"a": {key: "W"}}).to_string(), "T": "T"});
    let reference = |letter| match letter {
        'W' => json!({"kind": "ConfigMap", "name": "map"}),
        'T' => json!({"kind": "ConfigMap", "name": "map", "valuesKey": "T", "targetPath": format!("a.{key}")}),
        _ => json!({"kind": "ConfigMap", "name": "map", "valuesKey": "T", "targetPath": "other.key"}),
    };
    let values = if is_inline { json!({"a": {key: "inline"}}) } else { Value::Null };
    let spec = json!({"values": values, "valuesFrom": Vec::from_iter(order.chars().map(reference))});
    let install = of_release(spec, &[json!({"kind": "ConfigMap", "metadata": {"name": "map"}, "data": data})])?;
    Ok(install.merged()["a"][key].take())
}

#[test]
fn a_target_path_wins_only_at_times_so_no_size_may_rest_on_it() {
    for (order, with_inline, without) in
        [("T", "T", "T"), ("OT", "inline", "T"), ("WT", "inline", "T"), ("TW", "T", "W")]
    {
        let winners = [true, false].map(|is_inline| with_target_path("tag", order, is_inline).unwrap());
        assert_eq!(winners, [with_inline, without], "{order}");
        assert!(matches!(with_target_path("memory", order, true), Err(Error::Unsupported(_))));
    }
    assert_eq!(with_target_path("memory", "OT", false), Ok("T".into()));
}

#[test]
fn a_secret_is_never_read_and_matters_only_if_it_could_set_a_size() {
    let secret = json!({"kind": "Secret", "metadata": {"name": "all"}, "data": {"values.yaml": "a: 1"}});
    let from = json!([
        {"kind": "Secret", "name": "all"},
        {"kind": "Secret", "name": "password", "targetPath": "auth.password"},
        {"kind": "Secret", "name": "size", "targetPath": "resources.limits.memory"},
    ]);
    let install = of_release(json!({"valuesFrom": from}), &[secret]).unwrap();
    assert_eq!(install.unread, ["Secret `all`", "Secret `size`"]);
    assert_eq!(install.merged(), json!({"auth": {"password": "not-read"}}));
    let winner = install.last_to_set(&keys::parse("resources.limits.memory").unwrap()).unwrap();
    assert_eq!(install.layers[winner].supplier, Supplier::Fixed("Secret `size`".into()));
}

#[test]
fn a_chart_reference_leads_to_its_source() {
    let remote = |repository: &str, version: &str| ChartLocation::Remote {
        repository: repository.into(),
        name: "shop".into(),
        version: Some(version.into()),
    };
    let object = |kind: &str, spec: Value| json!({"kind": kind, "metadata": {"name": "it"}, "spec": spec});
    let others = [
        object(
            "OCIRepository",
            json!({"url": "oci://example.com/charts/shop", "ref": {"tag": "1.0.0", "semver": "2.x"}}),
        ),
        object(
            "HelmChart",
            json!({"chart": "shop", "version": "3.0.0", "sourceRef": {"kind": "HelmRepository", "name": "it"}}),
        ),
        object("HelmRepository", json!({"url": "https://example.com"})),
    ];
    let chart =
        |kind: &str, others| of_release(json!({"chartRef": {"kind": kind, "name": "it"}}), others).map(|it| it.chart);
    assert_eq!(chart("OCIRepository", &others), Ok(remote("oci://example.com/charts", "2.x")));
    assert_eq!(chart("HelmChart", &others), Ok(remote("https://example.com", "3.0.0")));
    assert!(matches!(chart("OCIRepository", &[]), Err(Error::Unsupported(_))));
}

#[test]
fn inputs_leave_out_the_values_of_other_environments() {
    let dependencies =
        "dependencies:\n- {name: lib, repository: 'file://../lib'}\n- {name: db, repository: 'https://example.com'}\n";
    let read = |template: &str| {
        let tree = Tree::memory([
            ("chart/Chart.yaml", dependencies),
            ("chart/templates/a.yaml", template),
            ("chart/values-staging.yaml", ""),
            ("lib/Chart.yaml", "dependencies:\n- {name: shop, repository: 'file://../chart'}\n"),
        ]);
        inputs(&tree, &Source::Chart(chart(vec![Layer::File { path: path("prod.yaml"), optional: true }]))).unwrap()
    };
    let expected = ["chart/Chart.yaml", "chart/templates/a.yaml", "lib/Chart.yaml", "prod.yaml"];
    assert_eq!(read("").files, expected.map(path).into());
    assert_eq!(read("").remotes, ["https://example.com"]);
    assert!(read("{{ .Files.Get .Values.file }}").files.contains(&path("chart/values-staging.yaml")));
}

#[test]
fn only_a_whole_version_is_pinned() {
    assert!(!["1.2.3", "v1.2.3", "1.2.3-rc.1+build"].into_iter().any(is_range));
    assert!(["", "*", "1.2", "1.2.x", "^1.2.3", ">=1.0.0-0", "1.2.3-0 || 2.0.0", "latest"].into_iter().all(is_range));
}

#[test]
fn a_complaint_quotes_no_value() {
    let complaint =
        "Error: values don't meet the schema:\nshop:\n- at '/auth/key': 'hunter2' does not match pattern '^x'\n";
    assert_eq!(summary(complaint), "values don't meet the schema: shop: - at '/auth/key'");
}
