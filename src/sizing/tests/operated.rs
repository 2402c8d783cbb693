//! Operators' objects, and Flagger's targets.

use serde_json::{Value, json};

use super::*;

fn object(api_version: &str, kind: &str, spec: Value) -> Vec<Workload> {
    let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "db"}, "spec": spec});
    Inventory::from_objects(&[object], Some("shop")).0.workloads
}

/// The VPA is on the object itself.
fn operated(workload: Workload, target: &str) -> Scene {
    let (own, recommendations) = (workload.id.clone(), vec![advice(&workload.pod.containers[0].name, target)]);
    scene("-/-", target)
        .workload(|it| *it = workload)
        .vpa(|vpa| (vpa.target, vpa.recommendations) = (own, recommendations))
}

impl Scene {
    /// A live workload that `owner` controls, which the VPA now targets.
    fn making(self, made: WorkloadId, owner: WorkloadId, size: &str) -> Self {
        let mut live = Workload { id: made.clone(), controller: Some(owner), replicas: Some(3), ..Workload::default() };
        let name = self.subjects[0].workload.pod.containers[0].name.clone();
        live.pod.containers.push(Container { name, sizes: sizes(size), ..Container::default() });
        self.live(|all| all.workloads.push(live)).vpa(|vpa| vpa.target = made).with(|scene| {
            scene.subjects[0].made = Owners::new(&scene.clusters[0].objects).made_from(&scene.subjects[0].workload);
        })
    }
}

#[test]
fn memory_falls_only_by_the_policy_and_not_below_shared_buffers() {
    let spec = json!({
        "resources": {"requests": {"cpu": 2, "memory": "4Gi"}},
        "postgresql": {"parameters": {"shared_buffers": "2GB"}},
    });
    let postgres = || operated(object("postgresql.cnpg.io/v1", "Cluster", spec.clone()).remove(0), "500m/1Gi");
    postgres().gives("500m/4Gi", "caution operator").says("restarts the primary");
    postgres().policy(|p| p.cut_operator_memory = true).gives("500m/2560Mi", "caution heap");
}

#[test]
fn an_operators_defaults_are_written_whole_or_not_at_all() {
    let rabbit = |target| operated(object("rabbitmq.com/v1beta1", "RabbitmqCluster", json!({})).remove(0), target);
    let running =
        |target| rabbit(target).making(id("StatefulSet", "renamed"), id("RabbitmqCluster", "db"), "1/2Gi 2/2Gi");
    running("1500m/2Gi").gives("1500m/2Gi 2/2Gi", "caution");
    let decision = running("1500m/2Gi").decide().remove(0);
    assert_eq!((decision.replicas, decision.containers[0].default_requests), (3, pair("1/2Gi")));
    running("1/2Gi").gives("-/-", "");
    rabbit("1500m/2Gi").gives("-/-", "operator").says("defaults");
}

#[test]
fn the_field_that_wins_is_sized_with_what_lies_beneath_it() {
    let entry = json!({"name": "prometheus", "resources": {"requests": {"cpu": 2}}});
    let spec = json!({"resources": {"requests": {"cpu": 1, "memory": "4Gi"}}, "containers": [entry]});
    operated(object("monitoring.coreos.com/v1", "Prometheus", spec).remove(0), "500m/4Gi").gives("500m/4Gi", "caution");
}

#[test]
fn each_node_set_is_a_workload_of_its_own() {
    let entry = json!({"name": "elasticsearch", "resources": {"requests": {"cpu": 2, "memory": "4Gi"}}});
    let sets = json!([{"name": "hot", "count": 3, "podTemplate": {"spec": {"containers": [entry]}}}, {"name": "cold"}]);
    let sets = object("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", json!({"nodeSets": sets}));
    assert_eq!(
        Vec::from_iter(sets.iter().map(|it| (it.id.name.as_str(), it.replicas))),
        [("db:hot", Some(3)), ("db:cold", None)]
    );
    let on = |set: usize, name| {
        operated(sets[set].clone(), "1/8Gi").making(id("StatefulSet", name), id("Elasticsearch", "db"), "2/4Gi")
    };
    on(0, "db-es-hot").gives("1/4Gi", "caution heap");
    on(0, "db-es-cold").gives("2/4Gi", "");
    on(1, "db-es-cold").gives("-/-", "unsupported").says("has no such item");
}

#[test]
fn only_flaggers_primary_speaks_for_its_target() {
    let (target, primary) = (id("Deployment", "web"), id("Deployment", "web-primary"));
    let flagged = |live| scene("1/1Gi", "250m/512Mi").making(primary.clone(), id("Canary", "release"), live);
    flagged("1/1Gi").live(|live| live.vpas.push(vpa(&target, "3/3Gi"))).gives("250m/512Mi", "");
    flagged("2/1Gi").gives("1/1Gi", "live-drift");
    flagged("1/1Gi").vpa(|vpa| vpa.target = target.clone()).gives("1/1Gi", "no-recommendation").says("web-primary");
}

#[test]
fn a_first_memory_request_must_suit_the_operator() {
    let spec = json!({"postgresql": {"parameters": {"shared_buffers": "2GB"}}});
    let postgres = |target| operated(object("postgresql.cnpg.io/v1", "Cluster", spec.clone()).remove(0), target);
    postgres("500m/1Gi").gives("500m/-", "caution heap qos-change").says("refuses a request under");
    postgres("500m/3Gi").gives("500m/3Gi", "caution qos-change");

    let spec = json!({"resources": {"requests": {"cpu": 1}}});
    let connect = operated(object("kafka.strimzi.io/v1", "KafkaConnect", spec.clone()).remove(0), "1/3Gi");
    let killed = connect.killed(1, "-").live(|live| live.oom_kills[0].container = "db-connect".into());
    killed.gives("1/-", "heap").says("the node's memory");

    let alertmanager =
        |target| operated(object("monitoring.coreos.com/v1", "Alertmanager", spec.clone()).remove(0), target);
    alertmanager("1/64Mi").gives("1/-", "operator");
    alertmanager("1/512Mi").gives("1/512Mi", "caution");
}

#[test]
fn pods_show_a_raise_where_there_is_no_template() {
    let spec = json!({"resources": {"requests": {"cpu": 2, "memory": "4Gi"}}});
    let running = |size| {
        let postgres = operated(object("postgresql.cnpg.io/v1", "Cluster", spec.clone()).remove(0), "500m/4Gi");
        postgres.pod("db", size, |pod| {
            (pod.owners, pod.containers[0].name) = (vec![id("Cluster", "db")], "postgres".into())
        })
    };
    running("2/4Gi").gives("500m/4Gi", "caution");
    running("4/4Gi").gives("2/4Gi", "live-drift");
    running("4/4Gi").vpa(|vpa| vpa.update_mode = None).gives("500m/4Gi", "caution vpa-overrides");
}

#[test]
fn a_default_limit_beneath_the_field_that_wins_rises_with_the_request() {
    let entry = json!({"name": "rabbitmq", "resources": {"requests": {"cpu": "1500m"}}});
    let spec = json!({"override": {"statefulSet": {"spec": {"template": {"spec": {"containers": [entry]}}}}}});
    operated(object("rabbitmq.com/v1beta1", "RabbitmqCluster", spec).remove(0), "3/2Gi")
        .making(id("StatefulSet", "db-server"), id("RabbitmqCluster", "db"), "1500m/2Gi 2/2Gi")
        .gives("3/2Gi 3750m/2Gi", "caution");
}

#[test]
fn a_cut_needs_evidence_from_every_workload_that_takes_the_size() {
    let spec = json!({"shards": 2, "resources": {"requests": {"cpu": 2, "memory": "4Gi"}}});
    let (owner, shard) = (id("Prometheus", "db"), id("StatefulSet", "prometheus-db-shard-1"));
    let sharded = operated(object("monitoring.coreos.com/v1", "Prometheus", spec).remove(0), "500m/4Gi")
        .making(shard, owner.clone(), "2/4Gi")
        .making(id("StatefulSet", "prometheus-db"), owner.clone(), "2/4Gi");
    sharded.gives("2/4Gi", "no-recommendation").says("prometheus-db-shard-1");
    sharded.vpa(|vpa| vpa.target = owner).gives("500m/4Gi", "caution");
}

#[test]
fn an_owner_need_not_be_marked_as_the_controller() {
    let metadata = json!({"name": "renamed", "ownerReferences": [{"kind": "RabbitmqCluster", "name": "db"}]});
    let spec = json!({"template": {"spec": {"containers": [{"name": "rabbitmq"}]}}});
    let server = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": spec});
    let live = Inventory::from_objects(&[server], Some("shop")).0;
    let made = Owners::new(&live).made_from(&object("rabbitmq.com/v1beta1", "RabbitmqCluster", json!({}))[0]);
    assert!(made.contains(&id("StatefulSet", "renamed")), "{made:?}");
}
