//! Operators' objects and autoscaled workloads, from git and a snapshot to the edited files.

use serde_json::{Value, json};

use crate::harness::{Repo, Run, amounts, container, deployment, hours_ago, vpa, yaml};

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn requests(pair: &str) -> Value {
    json!({"requests": amounts(pair)})
}

fn vpa_on(kind: &str, name: &str, targets: &[(&str, &str)]) -> Value {
    let mut vpa = vpa("prod", name, targets);
    vpa["spec"]["targetRef"]["kind"] = kind.into();
    vpa
}

fn run(repo: &Repo, command: &str, cluster: &[Value]) -> Run {
    repo.run(&[command, "--snapshot", &repo.snapshot(cluster), "--output", "json"]).exits(0)
}

fn changes(run: &Run) -> Vec<String> {
    let tell = |change: &Value| ["name", "field", "to"].map(|key| change[key].as_str().unwrap()).join(" ");
    run.json()["changes"].as_array().unwrap().iter().map(tell).collect()
}

#[test]
fn an_override_follows_its_node_set_and_goes_with_it() {
    let search = |names: &[&str]| {
        let template = json!({"spec": {"containers": [container("elasticsearch", "2/4Gi", "")]}});
        let sets = Vec::from_iter(names.iter().map(|name| json!({"name": name, "count": 2, "podTemplate": template})));
        object("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", "logs", json!({"nodeSets": sets}))
    };
    let repo = Repo::with_overlays(&[search(&["hot", "cold"])]);
    let cluster = [vpa_on("StatefulSet", "logs-es-cold", &[("elasticsearch", "500m/4Gi")])];
    let applied = run(&repo, "apply", &cluster);
    assert_eq!(changes(&applied), ["logs:cold requests.cpu 500m"]);
    assert!(applied.codes().contains(&"caution".to_owned()));
    let overrides = || repo.read("overlays/prod/rightsized.yaml");
    assert!(overrides().contains("/spec/nodeSets/1/podTemplate/spec/containers/0/resources/requests/cpu"));

    run(&repo, "plan", &[vpa_on("Elasticsearch", "logs", &[])]).says(&["Point a VPA at each", "logs-es-hot"]);

    repo.write("base/app.yaml", &yaml(&[search(&["cold", "hot"])])).commit("Rearrange");
    assert_eq!(changes(&run(&repo, "apply", &cluster)), [""; 0]);
    assert!(overrides().contains("/spec/nodeSets/0/podTemplate") && !overrides().contains("/spec/nodeSets/1"));

    repo.write("base/app.yaml", &yaml(&[search(&["hot"])])).commit("Remove a node set");
    run(&repo, "apply", &cluster);
    assert!(!repo.path().join("overlays/prod/rightsized.yaml").exists());
}

#[test]
fn a_kind_from_the_config_is_sized_in_a_charts_values() {
    let repo = Repo::new();
    let spec = "spec:\n  size: 3\n  redis:\n    resources: {{ toJson .Values.resources }}\n";
    let app = json!({"chart": "chart", "release": "shop", "namespace": "prod", "values": ["prod.yaml"]});
    let kind = json!({"group": "example.com", "kind": "Cache", "containers": {"redis": "spec.redis.resources"}, "replicas": "spec.size"});
    repo.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n")
        .write(
            "chart/templates/cache.yaml",
            &format!("apiVersion: example.com/v1\nkind: Cache\nmetadata: {{name: hot}}\n{spec}"),
        )
        .write("prod.yaml", &yaml(&[json!({"resources": requests("1/1Gi")})]))
        .write(".rightsizer.yaml", &json!({"kinds": [kind], "environments": {"prod": {"apps": [app]}}}).to_string())
        .commit("Add the cache");
    let applied = run(&repo, "apply", &[vpa_on("Cache", "hot", &[("redis", "250m/512Mi")])]);
    assert_eq!(changes(&applied), ["hot requests.cpu 250m"]);
    assert!(repo.read("prod.yaml").contains("250m"));
    assert_eq!(applied.json()["heldTotals"]["operator"]["gibibytes"]["freed"], 1.5);

    repo.write(".rightsizer.yaml", "kinds: [{group: a.io, kind: A, containers: {a: resources}}]\n");
    repo.run(&["apply", "--offline"]).exits(2).says(&["kinds[0].containers.a", "write a path from `spec`"]);
}

#[test]
fn init_gives_each_object_the_vpa_that_works_for_it() {
    let repo = Repo::with_overlays(&[
        object("rabbitmq.com/v1beta1", "RabbitmqCluster", "bus", json!({})),
        object("monitoring.coreos.com/v1", "Prometheus", "main", json!({})),
    ]);
    repo.run(&["init", "--with-vpas", "--snapshot", &repo.snapshot(&[])]).exits(0);
    let vpas = repo.read("overlays/prod/rightsizer-vpas.yaml");
    assert!(["kind: StatefulSet", "name: bus-server", "kind: Prometheus"].iter().all(|it| vpas.contains(it)), "{vpas}");
}

#[test]
fn a_saved_snapshot_cuts_under_an_hpa_once_and_names_knatives_service() {
    let repo = Repo::with_overlays(&[deployment("web", &[container("app", "1/1Gi", "")])]);
    let spec = json!({"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "minReplicas": 2, "maxReplicas": 4});
    let mut hpa = object("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec);
    hpa["metadata"] = json!({"name": "web", "namespace": "prod", "creationTimestamp": hours_ago(900)});
    hpa["status"] = json!({"currentReplicas": 2, "conditions": [{"type": "ScalingActive", "status": "True"}]});
    let mut revision = deployment("blue-deployment", &[container("app", "1/1Gi", "")]);
    revision["metadata"]["namespace"] = "prod".into();
    revision["metadata"]["labels"] = json!({"serving.knative.dev/service": "hello"});
    revision["metadata"]["ownerReferences"] = json!([{"kind": "Revision", "name": "blue", "controller": true}]);
    let wants = |name| vpa("prod", name, &[("app", "50m/512Mi")]);
    let (dump, saved) =
        (repo.snapshot(&[hpa, revision, wants("web"), wants("blue-deployment")]), repo.beside("saved.json"));
    let saved = saved.to_str().unwrap();
    repo.run(&["snapshot", "--snapshot", &dump, saved]).exits(0);

    let markdown = repo.run(&["plan", "--snapshot", saved, "--output", "markdown"]).exits(0);
    assert!(markdown.stdout.split_once("### Notes").unwrap().1.contains("from 5% to 10%"), "{markdown:?}");
    let apply = || repo.run(&["apply", "--snapshot", saved, "--output", "json"]).exits(0);
    let applied = apply().says(&["of Service hello"]);
    assert_eq!(changes(&applied), ["web requests.cpu 500m", "web requests.memory 512Mi"]);
    repo.commit("Cut");
    assert_eq!(changes(&apply()), [""; 0]);
    repo.run(&["plan", "--snapshot", saved]).exits(0).says(&["What is held", "policy.hpa"]);
}
