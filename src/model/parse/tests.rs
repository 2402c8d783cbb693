//! Objects as clusters and renderers spell them, and what is read from each.

use serde_json::{Value, json};

use crate::model::*;

fn object(api: &str, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": api, "kind": kind, "metadata": {"name": "web"}, "spec": spec})
}

fn deployment(container: Value) -> Value {
    object("apps/v1", "Deployment", json!({"template": {"spec": {"containers": [container]}}}))
}

fn read(objects: &[Value]) -> Inventory {
    let (inventory, problems) = Inventory::from_objects(objects, Some("shop"));
    assert_eq!(problems, Vec::<String>::new());
    inventory
}

fn q(text: &str) -> Option<Quantity> {
    text.parse().ok()
}

fn fixed(setting: &'static str, size: &str) -> Heap {
    Heap::Fixed { setting, size: size.parse().unwrap() }
}

#[test]
fn a_kind_counts_only_in_its_own_group() {
    let foreign = [("apps.kruise.io/v1", "StatefulSet"), ("batch.volcano.sh/v1", "Job"), ("longhorn.io/v1", "Node")];
    for (api, kind) in foreign {
        assert_eq!(topic_of(&object(api, kind, json!({}))), None);
    }
}

#[test]
fn init_containers_come_first_with_their_roles() {
    let pod = json!({"containers": [{"name": "app", "resources": {"requests": {"cpu": 0.5, "memory": null}}}],
        "initContainers": [{"name": "setup"}, {"name": "proxy", "restartPolicy": "Always"}]});
    let spec = json!({"jobTemplate": {"spec": {"parallelism": 3, "template": {"spec": pod}}}});
    let workload = read(&[object("batch/v1", "CronJob", spec)]).workloads.remove(0);
    let roles: Vec<Role> = workload.pod.containers.iter().map(|container| container.role).collect();
    assert_eq!(roles, [Role::Init, Role::Sidecar, Role::App]);
    assert_eq!(workload.pod.containers[2].sizes.requests, Amounts { cpu: q("500m"), memory: None });
    assert_eq!((workload.id.to_string().as_str(), workload.replicas), ("CronJob shop/web", Some(3)));
}

#[test]
fn an_unreadable_size_is_reported_and_not_taken_for_unset() {
    for resources in [json!({"limits": {"memory": "512MB"}}), json!({"requests": "${SIZE}"}), json!("${SIZE}")] {
        let objects = [deployment(json!({"name": "app", "resources": resources}))];
        let (inventory, problems) = Inventory::from_objects(&objects, Some("shop"));
        assert!(inventory.workloads.is_empty());
        assert!(problems[0].starts_with("Deployment shop/web: container app: `"), "{problems:?}");
    }
}

#[test]
fn surge_follows_the_strategy() {
    let cases = [
        ("Deployment", json!(null), Surge::Percent(25)),
        ("Deployment", json!({"type": "Recreate"}), Surge::None),
        ("Deployment", json!({"rollingUpdate": {"maxSurge": 2}}), Surge::Pods(2)),
        ("StatefulSet", json!(null), Surge::None),
        ("Rollout", json!({"blueGreen": {}}), Surge::Percent(100)),
        ("Rollout", json!({"canary": {"maxSurge": "10%"}}), Surge::Percent(10)),
        ("Rollout", json!({"canary": {"trafficRouting": {}}}), Surge::Percent(100)),
    ];
    for (kind, strategy, surge) in cases {
        let api = if kind == "Rollout" { "argoproj.io/v1alpha1" } else { "apps/v1" };
        assert_eq!(read(&[object(api, kind, json!({"strategy": strategy}))]).workloads[0].surge, surge, "{strategy}");
    }
}

#[test]
fn opt_out_takes_any_list_of_names() {
    let names = || OptOut::Containers(vec!["log".into(), "istio-proxy".into()]);
    let cases = [
        (json!(true), OptOut::Workload),
        (json!("false"), OptOut::No),
        (json!("no"), OptOut::Containers(vec!["no".into()])),
        (json!("*"), OptOut::Containers(vec![])),
        (json!("log, istio-proxy"), names()),
        (json!(r#"["log","istio-proxy"]"#), names()),
    ];
    for (annotation, expected) in cases {
        let mut web = deployment(json!({}));
        web["metadata"]["annotations"][IGNORE_ANNOTATION] = annotation;
        assert_eq!(read(&[web]).workloads[0].opt_out, expected);
    }
}

#[test]
fn heaps_are_found_wherever_they_are_set() {
    let env = |name: &str, value: &str| json!({"env": [{"name": name, "value": value}]});
    let own = |name: &str| json!([{"name": name, "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}}}]);
    let share = |setting| vec![Heap::ShareOfLimit { setting }];
    let from_map = json!([{"name": "X", "valueFrom": {"configMapKeyRef": {"name": "jvm", "key": "OPTS"}}}]);
    let cases = [
        (env("JAVA_OPTS", "-Xms1g -Xmx2G"), vec![fixed("-Xmx", "2Gi")]),
        (env("JAVA_OPTS", "-XX:MaxRAMPercentage=75 -XX:MaxHeapSize=512m"), vec![fixed("-XX:MaxHeapSize", "512Mi")]),
        (env("JAVA_OPTS", "-XX:MaxRAMPercentage=75.0"), share("-XX:MaxRAMPercentage")),
        (env("GOMEMLIMIT", "900MiB"), vec![fixed("GOMEMLIMIT", "900Mi")]),
        (env("GOMEMLIMIT", "off"), vec![]),
        (env("NODE_OPTIONS", "--max_old_space_size=4096"), vec![fixed("--max-old-space-size", "4Gi")]),
        (env("NODE_OPTIONS", "--max-old-space-size-percentage=80"), share("--max-old-space-size-percentage")),
        (env("DOTNET_GCHeapHardLimit", "0x40000000"), vec![fixed("DOTNET_GCHeapHardLimit", "1Gi")]),
        (env("MAX_HEAP_SIZE", "2G"), vec![fixed("*HEAP_SIZE", "2Gi")]),
        (env("HEAP_SIZE_MAX", "2G"), vec![fixed("*HEAP_SIZE_MAX", "2Gi")]),
        (env("HADOOP_HEAPSIZE", "1024"), vec![fixed("*HEAPSIZE", "1Gi")]),
        (env("APP_HEAP_OPTS", "1.5gb"), vec![fixed("*HEAP_OPTS", "1536Mi")]),
        (env("KAFKA_HEAP_OPTS", "-Xms1g -Xmx3g"), vec![fixed("-Xmx", "3Gi")]),
        (env("APP_HEAP_SIZE", "75%"), share("*HEAP_SIZE")),
        (env("JAVA_OPTS", "-Xms4g"), vec![fixed("-Xms", "4Gi")]),
        (env("JVM_HEAP_SIZE_GB", "4"), vec![fixed("*HEAP_SIZE_GB", "4Gi")]),
        (json!({"args": ["server.memory.heap.max_size = 4G"]}), vec![fixed("*heap.max_size", "4Gi")]),
        (json!({"args": ["MAX_HEAP_SIZE: '4G'"]}), vec![fixed("*HEAP_SIZE", "4Gi")]),
        (
            env("MAX_DIRECT_MEMORY_SIZE", "2g"),
            vec![Heap::Native { setting: "*DIRECT_MEMORY_SIZE", size: "2Gi".parse().unwrap() }],
        ),
        (
            json!({"env": [{"name": "DIRECT_MEMORY", "value": "2g"}], "args": ["-XX:MaxDirectMemorySize=$(DIRECT_MEMORY)"]}),
            vec![Heap::Native { setting: "-XX:MaxDirectMemorySize", size: "2Gi".parse().unwrap() }],
        ),
        (env("DUMP_HEAP", "true"), vec![]),
        (
            env("JAVA_OPTS", "-XX:MaxDirectMemorySize=2g"),
            vec![Heap::Native { setting: "-XX:MaxDirectMemorySize", size: "2Gi".parse().unwrap() }],
        ),
        (json!({"env": [own("A")[0], {"name": "B", "value": "$(A)"}], "args": ["-Xmx$(B)m"]}), share("-Xmx")),
        (json!({"env": own("LIMIT"), "args": ["java -Xmx$(( LIMIT / 2 ))m"]}), share("-Xmx")),
        (
            json!({"env": [{"name": "GOMEMLIMIT", "valueFrom": {"resourceFieldRef": {"resource": "requests.memory"}}}]}),
            vec![Heap::ShareOfRequest { setting: "GOMEMLIMIT" }],
        ),
        (json!({"env": own("GOMEMLIMIT")}), share("GOMEMLIMIT")),
        (json!({"env": own("LIMIT"), "args": ["-Xmx$(LIMIT)"]}), share("-Xmx")),
        (json!({"command": ["sh", "-c", "exec java -Xmx${HEAP:-3g} -jar a.jar"]}), vec![fixed("-Xmx", "3Gi")]),
        (json!({"envFrom": [{"configMapRef": {"name": "jvm"}}]}), vec![fixed("-Xmx", "700Mi")]),
        (json!({"env": from_map}), vec![fixed("-Xmx", "700Mi")]),
    ];
    let map =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "jvm"}, "data": {"OPTS": "-Xmx700m"}});
    for (container, heaps) in cases {
        let found =
            |container| read(&[deployment(container), map.clone()]).workloads[0].pod.containers[0].heaps.clone();
        assert_eq!(found(container.clone()), heaps, "{container}");
        let saved: Vec<Value> = heaps.iter().filter_map(|heap| heap.to_saved()).collect();
        assert_eq!(found(json!({HEAPS_FIELD: saved})), heaps);
    }
}

#[test]
fn a_heap_that_git_does_not_show_is_unknown() {
    let hidden = |name: &str, by: &str| json!([{"name": name, "valueFrom": {by: {"name": "other", "key": "k"}}}]);
    let (secret, unknown) = (|name| hidden(name, "secretKeyRef"), |setting| vec![Heap::Unknown { setting }]);
    let cases = [
        (json!({"env": secret("H"), "args": ["-Xmx$(H)m"]}), unknown("-Xmx")),
        (json!({"command": ["sh", "-c", "java -Xmx${SIZE}"]}), unknown("-Xmx")),
        (json!({"env": secret("GOMEMLIMIT")}), unknown("GOMEMLIMIT")),
        (json!({"env": hidden("ES_JAVA_OPTS", "configMapKeyRef")}), unknown("*JAVA_OPTS")),
        (json!({"env": secret("JAVA_OPTS"), "args": ["-Xmx2g"]}), vec![fixed("-Xmx", "2Gi")]),
        (json!({"env": secret("PASSWORD"), "envFrom": [{"secretRef": {"name": "other"}}]}), vec![]),
    ];
    for (container, heaps) in cases {
        assert_eq!(read(&[deployment(container.clone())]).workloads[0].pod.containers[0].heaps, heaps, "{container}");
    }
}

#[test]
fn a_heap_in_a_file_counts_for_the_container_that_mounts_it() {
    let data = json!({"jvm.options": "## -Xmx31g\r\n-server\r\n-Xmx4G\r\n", "log.conf": "level=info"});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "jvm"}, "data": data});
    let whole = json!({"name": "etc", "configMap": {"name": "jvm"}});
    let only = |key: &str| json!({"name": "etc", "configMap": {"name": "jvm", "items": [{"key": key, "path": "a/b"}]}});
    let cases = [
        (whole.clone(), json!({"name": "etc"}), true),
        (json!({"name": "etc", "projected": {"sources": [whole]}}), json!({"name": "etc"}), true),
        (only("jvm.options"), json!({"name": "etc", "subPath": "a"}), true),
        (only("log.conf"), json!({"name": "etc"}), false),
        (whole.clone(), json!({"name": "etc", "subPath": "log.conf"}), false),
        (whole, json!({"name": "other"}), false),
    ];
    for (volume, mount, is_seen) in cases {
        let mut web = deployment(json!({"volumeMounts": [mount]}));
        web["spec"]["template"]["spec"]["volumes"] = json!([volume]);
        let heaps = read(&[web, map.clone()]).workloads[0].pod.containers[0].heaps.clone();
        assert_eq!(heaps, Vec::from_iter(is_seen.then(|| fixed("-Xmx", "4Gi"))), "{volume} {mount}");
    }
}

#[test]
fn a_config_map_with_no_namespace_goes_with_its_workload() {
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "jvm"}, "data": {"A": "-Xmx4g"}});
    let mut web = deployment(json!({"envFrom": [{"configMapRef": {"name": "jvm"}}]}));
    web["metadata"]["namespace"] = "shop".into();
    let (inventory, _) = Inventory::from_objects(&[web, map], None);
    assert_eq!(inventory.workloads[0].pod.containers[0].heaps, [fixed("-Xmx", "4Gi")]);
}

#[test]
fn an_opt_out_may_be_on_the_pod_template() {
    let mut web = deployment(json!({}));
    web["spec"]["template"]["metadata"]["annotations"][IGNORE_ANNOTATION] = "true".into();
    assert_eq!(read(&[web.clone()]).workloads[0].opt_out, OptOut::Workload);
    web["metadata"]["annotations"][IGNORE_ANNOTATION] = "false".into();
    assert_eq!(read(&[web]).workloads[0].opt_out, OptOut::No);
}

#[test]
fn a_pause_or_a_partition_holds_an_update_back() {
    let partition = |count: u32| json!({"updateStrategy": {"rollingUpdate": {"partition": count}}});
    let cases = [
        ("Deployment", json!({"paused": true}), Some(UpdateHold::Paused)),
        ("Deployment", json!({"paused": false}), None),
        ("StatefulSet", partition(2), Some(UpdateHold::Partition(2))),
        ("StatefulSet", partition(0), None),
    ];
    for (kind, spec, hold) in cases {
        assert_eq!(read(&[object("apps/v1", kind, spec.clone())]).workloads[0].update_hold, hold, "{spec}");
    }
}

#[test]
fn deployers_come_from_labels_and_annotations() {
    let of = |labels: Value, annotations: Value| {
        let metadata = json!({"name": "web", "labels": labels, "annotations": annotations});
        deployers_of(&json!({"kind": "Deployment", "metadata": metadata}), Some("shop"))
    };
    let tracked = |id: &str| json!({"argocd.argoproj.io/tracking-id": id});
    let application =
        |namespace: Option<&str>| Deployer::Application { namespace: namespace.map(Into::into), name: "a".into() };
    let instance = json!({"app.kubernetes.io/instance": "a", "helm.sh/chart": "c-1.0.0"});
    assert_eq!(of(json!({}), tracked("team_a:apps/Deployment:shop/web")), [application(Some("team"))]);
    assert_eq!(of(json!({}), tracked("a:example.com/Database:shop/web")), []);
    assert_eq!(of(instance.clone(), json!({})), [application(None)]);
    let helm = Deployer::Helm { namespace: "shop".into(), release: "a".into(), chart: Some("c-1.0.0".into()) };
    assert_eq!(of(instance, json!({"meta.helm.sh/release-name": "a"})), [helm]);
}

#[test]
fn an_oom_kill_names_its_workloads_and_the_limit_in_force() {
    let limits = |memory: &str| json!({"limits": {"memory": memory}});
    let killed = json!({"terminated": {"reason": "OOMKilled", "finishedAt": "2026-01-02T03:04:05Z"}});
    let cases = [
        ("ReplicaSet", "my-web-6f59", "lastState", Value::Null, "Deployment shop/my-web", "2Gi"),
        ("Job", "report-29012345", "state", Value::Null, "CronJob shop/report", "2Gi"),
        ("StatefulSet", "db-1", "state", limits("1Gi"), "StatefulSet shop/db-1", "1Gi"),
    ];
    for (kind, name, state, in_force, owner, limit) in cases {
        let mut pod = object("v1", "Pod", json!({"containers": [{"name": "app", "resources": limits("2Gi")}]}));
        pod["metadata"]["ownerReferences"] = json!([{"kind": kind, "name": name, "controller": true}]);
        pod["status"] = json!({"containerStatuses": [{"name": "app", state: killed, "resources": in_force}]});
        let kill = read(&[pod]).oom_kills.remove(0);
        assert_eq!((kill.owners[0].to_string().as_str(), kill.limit), (owner, q(limit)));
    }
}

#[test]
fn only_utilization_ties_a_scaler_to_requests() {
    let metric = |target: Value| json!({"metrics": [{"resource": {"name": "memory", "target": target}}]});
    let one = json!({"name": "cpu", "container": "app", "target": {"type": "Utilization"}});
    let trigger = |kind: &str| json!({"triggers": [{"type": "cron"}, {"type": "cpu", "metricType": kind}]});
    let cases = [
        ("autoscaling/v1", json!({"targetCPUUtilizationPercentage": 50}), vec![(Resource::Cpu, None)]),
        ("autoscaling/v2", json!({}), vec![(Resource::Cpu, None)]),
        ("autoscaling/v2", metric(json!({"averageUtilization": 60})), vec![(Resource::Memory, None)]),
        ("autoscaling/v2", metric(json!({"type": "AverageValue", "averageValue": "1Gi"})), vec![]),
        ("autoscaling/v2", json!({"metrics": [{"containerResource": one}]}), vec![(Resource::Cpu, Some("app".into()))]),
        ("keda.sh/v1alpha1", trigger("Utilization"), vec![(Resource::Cpu, None)]),
        ("keda.sh/v1alpha1", trigger("AverageValue"), vec![]),
    ];
    for (api, spec, utilization) in cases {
        let kind = if api.starts_with("keda") { "ScaledObject" } else { "HorizontalPodAutoscaler" };
        let metrics = read(&[object(api, kind, spec.clone())]).scalers.remove(0).utilization;
        assert_eq!(Vec::from_iter(metrics.into_iter().map(|it| (it.resource, it.container))), utilization, "{spec}");
    }
}

#[test]
fn a_vpa_keeps_off_and_an_empty_list_of_resources() {
    let policies = json!({"containerPolicies": [{"containerName": "*", "mode": false, "controlledResources": []}]});
    let spec = json!({"updatePolicy": {"updateMode": false}, "resourcePolicy": policies});
    let mut live = object("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", spec);
    live["metadata"]["annotations"][LAST_APPLIED_ANNOTATION] = json!(live.to_string());
    let vpa = read(&[live]).vpas.remove(0);
    assert_eq!(vpa.update_mode.as_deref(), Some("Off"));
    assert!(vpa.policies[0].off);
    assert_eq!(vpa.applied_policies[0].controlled_resources, Some(vec![]));
}

#[test]
fn limit_ranges_and_quotas_read_as_the_server_enforces_them() {
    let item = json!({"type": "Container", "max": {"memory": "2Gi"}, "min": {"cpu": "50m"}});
    let hard = json!({"hard": {"cpu": "4", "requests.cpu": "6", "limits.memory": "8Gi"}});
    let inventory = read(&[object("v1", "LimitRange", json!({"limits": [item]})), object("v1", "ResourceQuota", hard)]);
    let (rule, quota) = (&inventory.limit_ranges[0].container[0], &inventory.quotas[0]);
    assert_eq!(rule.default_limit, Amounts { cpu: None, memory: q("2Gi") });
    assert_eq!(rule.default_request, Amounts { cpu: q("50m"), memory: q("2Gi") });
    assert_eq!((quota.hard.requests.cpu, quota.hard.limits.memory, quota.used), (q("4"), q("8Gi"), None));
}

#[test]
fn an_update_says_how_many_pods_may_be_down() {
    let rolling = |fields: Value| json!({"strategy": {"rollingUpdate": fields}});
    let cases = [
        ("Deployment", json!({}), Update::Rolling),
        ("Deployment", json!({"strategy": {"type": "Recreate"}}), Update::Recreate),
        ("Deployment", rolling(json!({"maxUnavailable": "100%"})), Update::Unavailable(u32::MAX)),
        ("Deployment", rolling(json!({"maxUnavailable": 2})), Update::Unavailable(2)),
        ("Deployment", rolling(json!({"maxUnavailable": 0})), Update::Rolling),
        ("Deployment", rolling(json!({"maxSurge": 0})), Update::Unavailable(1)),
        ("StatefulSet", json!({}), Update::Unavailable(1)),
        ("DaemonSet", json!({"updateStrategy": {"type": "OnDelete"}}), Update::OnDelete),
    ];
    for (kind, spec, update) in cases {
        assert_eq!(read(&[object("apps/v1", kind, spec.clone())]).workloads[0].update, update, "{spec}");
    }
}

#[test]
fn autopilots_raise_is_known_while_the_template_still_has_it() {
    let pod = |cpu: &str| json!({"containers": [{"name": "app", "requests": {"cpu": cpu}}]});
    let submitted = |live: &str| {
        let mut web = deployment(json!({"name": "app", "resources": {"requests": {"cpu": live}}}));
        let adjustment = json!({"input": pod("100m"), "output": pod("250m"), "modified": true});
        web["metadata"]["annotations"][AUTOPILOT_ANNOTATION] = adjustment.to_string().into();
        read(&[web]).workloads[0].pod.containers[0].submitted.map(|sizes| sizes.requests.cpu)
    };
    assert_eq!((submitted("250m"), submitted("2")), (Some(q("100m")), None));
}

#[test]
fn a_crash_loop_is_seen_between_its_runs_and_during_one() {
    let ended = |at: &str| json!({"terminated": {"startedAt": "2026-01-02T03:00:00Z", "finishedAt": at}});
    let (soon, late) = (ended("2026-01-02T03:00:20Z"), ended("2026-01-09T03:00:00Z"));
    let cases = [
        (json!({"state": {"waiting": {"reason": "CrashLoopBackOff"}}}), 1),
        (json!({"ready": false, "restartCount": 40, "lastState": soon}), 1),
        (json!({"ready": true, "restartCount": 40, "lastState": soon}), 0),
        (json!({"ready": false, "restartCount": 40, "state": {"terminated": {"exitCode": 1}}}), 1),
        (json!({"ready": false, "restartCount": 1, "lastState": soon}), 0),
        (json!({"ready": false, "restartCount": 40, "lastState": late}), 0),
    ];
    for (status, crashing) in cases {
        let mut pod = object("v1", "Pod", json!({}));
        pod["status"] = json!({"containerStatuses": [status]});
        assert_eq!(read(&[pod.clone()]).pods[0].crashing.len(), crashing, "{status}");
        pod["status"]["phase"] = "Failed".into();
        assert!(read(&[pod]).pods.is_empty());
    }
}

#[test]
fn a_short_run_is_noted_though_the_container_is_ready_again() {
    let last = json!({"terminated": {"startedAt": "2026-01-02T03:00:00Z", "finishedAt": "2026-01-02T03:00:20Z"}});
    let mut pod = object("v1", "Pod", json!({}));
    pod["status"] =
        json!({"containerStatuses": [{"name": "app", "ready": true, "restartCount": 40, "lastState": last}]});
    assert_eq!(read(&[pod]).pods[0].short_runs, [("app".to_owned(), "2026-01-02T03:00:20Z".parse().unwrap())]);
}

#[test]
fn the_pause_image_is_known_under_any_registry() {
    let is_pause = |image: &str| read(&[deployment(json!({"image": image}))]).workloads[0].pod.containers[0].is_pause;
    assert!(
        ["pause", "localhost:5000/k8s/pause:3.10@sha256:0", "rancher/mirrored-pause:3.6"].into_iter().all(is_pause)
    );
    assert!(!["pause/web:1", "shop/pause-service:1", "shop/web:pause"].into_iter().any(is_pause));
}

#[test]
fn a_recommenders_floor_comes_from_its_flags() {
    let floors = |image: &str, args: Value| -> Vec<_> {
        let found = read(&[deployment(json!({"image": image, "args": args}))]).recommenders;
        found.iter().map(|it| (Some(it.floor.cpu), Some(it.floor.memory))).collect()
    };
    let upstream = "registry.k8s.io/autoscaling/vpa-recommender:1.5.1";
    assert_eq!(floors(upstream, json!([])), [(q("25m"), q("250Mi"))]);
    let flags = json!(["--pod-recommendation-min-cpu-millicores=5", "--pod-recommendation-min-memory-mb", 32]);
    assert_eq!(floors("own/build", flags), [(q("5m"), q("32Mi"))]);
    assert_eq!(floors(upstream, json!(["--pod-recommendation-min-memory-mb=$(FLOOR)"])), []);
    assert_eq!(floors("shop/recommender", json!([])), []);
}
