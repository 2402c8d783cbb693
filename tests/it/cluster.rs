//! Reading a real API server: paging, accounts, credentials and snapshots.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Repo, Run, container, deployment, hours_ago, rightsizer, vpa};
use crate::support::apiserver::ApiServer;

pub fn snapshot(kubeconfig: &Path, args: &[&str]) -> Run {
    Run::of(rightsizer(&["snapshot", "--output", "json"]).args(args).env("KUBECONFIG", kubeconfig))
}

/// The names of a snapshot's objects of one kind, each after its namespace.
pub fn saved(run: &Run, kind: &str) -> Vec<String> {
    let name = |item: &Value| ["namespace", "name"].map(|key| item["metadata"][key].as_str().unwrap_or("")).join("/");
    run.json()["items"].as_array().unwrap().iter().filter(|item| item["kind"] == kind).map(name).collect()
}

fn within(namespace: &str, mut object: Value) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    object
}

/// The shared server, with a VPA called `web` in each of these new namespaces.
fn server_with(namespaces: &[&str]) -> &'static ApiServer {
    let server = ApiServer::shared();
    for namespace in namespaces {
        server.create_namespace(namespace);
        server.apply(&vpa(namespace, "web", &[("app", "250m/512Mi")]));
    }
    server
}

fn may_list(groups: &[&str], resources: &[&str]) -> Value {
    json!([{"apiGroups": groups, "resources": resources, "verbs": ["list"]}])
}

#[test]
#[ignore = "needs kube-apiserver; run scripts/test"]
fn a_list_longer_than_a_page_is_read_whole() {
    let server = server_with(&["paged"]);
    let bare = |index| {
        let mut vpa = vpa("paged", &format!("app-{index}"), &[]);
        vpa["status"].take();
        vpa
    };
    server.apply_all(&(0..520).map(bare).collect::<Vec<_>>());
    let mut names = saved(&snapshot(&server.kubeconfig(), &["-n", "paged"]).exits(0), "VerticalPodAutoscaler");
    names.dedup();
    assert_eq!(names.len(), 521);
}

#[test]
#[ignore = "needs kube-apiserver; run scripts/test"]
fn an_account_bound_to_a_namespace_reads_that_one() {
    let server = server_with(&["tenant", "neighbour"]);
    let token = server.account("tenant", &["tenant"], &may_list(&["*"], &["*"]));
    let kubeconfig = server.kubeconfig_for(&json!({"token": token}));

    let advice = ["system:serviceaccount:default:tenant", "`list` on `verticalpodautoscalers`", "--namespace"];
    assert_eq!(snapshot(&kubeconfig, &[]).exits(1).says(&advice).stdout, "");
    snapshot(&kubeconfig, &["-n", "neighbour"]).exits(1).says(&["in namespace `neighbour`", "with a Role"]);

    let own = snapshot(&kubeconfig, &["-n", "tenant"]).exits(0).says(&["may not list `nodes`"]);
    assert_eq!(saved(&own, "VerticalPodAutoscaler"), ["tenant/web"]);
    // KEDA and Flux are not installed, so they are not missed.
    let gaps = own.json()["rightsizer"]["unreadable"].take();
    assert_eq!(gaps.as_array().unwrap().iter().map(|gap| &gap["topic"]).collect::<Vec<_>>(), ["nodes", "gitops"]);

    let both = snapshot(&kubeconfig, &["-n", "tenant", "-n", "neighbour"]).exits(1).says(&["`neighbour`"]);
    assert_eq!(saved(&both, "VerticalPodAutoscaler"), ["tenant/web"]);
}

#[test]
#[ignore = "needs kube-apiserver; run scripts/test"]
fn priority_classes_are_asked_for_only_where_a_quota_is_scoped_by_them() {
    let server = server_with(&["classless", "classed"]);
    let scope = json!({"matchExpressions": [{"scopeName": "PriorityClass", "operator": "Exists"}]});
    let spec = json!({"hard": {"pods": "9"}, "scopeSelector": scope});
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": spec});
    server.apply(&within("classed", quota));
    // A role from before PriorityClasses were read.
    let groups = ["", "apps", "batch", "autoscaling", "autoscaling.k8s.io", "argoproj.io"];
    let token = server.account("classless", &[], &may_list(&groups, &["*"]));
    let read = |kubeconfig: &Path, namespace| snapshot(kubeconfig, &["-n", namespace]).exits(0);

    let older = server.kubeconfig_for(&json!({"token": token}));
    assert!(!read(&older, "classless").stderr.contains("priorityclasses"));
    let denied = read(&older, "classed").says(&["`list` on `priorityclasses`"]);
    assert_eq!(saved(&denied, "ResourceQuota"), ["classed/team"]);
    assert_eq!(read(&server.kubeconfig(), "classed").stderr, "");
}

#[test]
#[ignore = "needs kube-apiserver; run scripts/test"]
fn a_cluster_without_the_vpa_crd_says_what_to_install() {
    let server = ApiServer::bare();
    snapshot(&server.kubeconfig(), &[]).exits(1).says(&["no VerticalPodAutoscaler CRD", "install"]);

    server.install_crd("autoscaling.k8s.io", "v1", "VerticalPodAutoscaler");
    server.install_crd("helm.toolkit.fluxcd.io", "v2beta2", "HelmRelease");
    server.create_namespace("shop");
    let metadata = json!({"name": "shop", "namespace": "shop"});
    server.apply(&json!({"apiVersion": "helm.toolkit.fluxcd.io/v2beta2", "kind": "HelmRelease", "metadata": metadata}));
    let run = snapshot(&server.kubeconfig(), &[]).exits(0);
    assert_eq!((saved(&run, "HelmRelease"), run.stderr), (vec!["shop/shop".to_owned()], String::new()));
}

#[test]
#[ignore = "needs kube-apiserver; run scripts/test"]
fn a_refused_token_is_named_as_such_and_not_shown() {
    let kubeconfig = ApiServer::shared().kubeconfig_for(&json!({"token": "stale-secret"}));
    let run = snapshot(&kubeconfig, &[]).exits(1).says(&["refused the credentials", "log in again"]);
    assert!(!run.stderr.contains("stale-secret"));
}

#[test]
#[ignore = "needs kube-apiserver; run scripts/test"]
fn a_credential_plugin_logs_in_and_its_output_is_never_shown() {
    let server = server_with(&["plugin"]);
    let token = server.account("plugin", &[], &may_list(&["*"], &["*"]));
    let api_version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": api_version, "kind": "ExecCredential", "status": {"token": token}});
    let with = |script: String| {
        let exec =
            json!({"apiVersion": api_version, "command": "sh", "args": ["-c", script], "interactiveMode": "Never"});
        snapshot(&server.kubeconfig_for(&json!({"exec": exec})), &["-n", "plugin"])
    };
    assert_eq!(saved(&with(format!("echo '{credential}'")).exits(0), "VerticalPodAutoscaler"), ["plugin/web"]);
    for script in [format!("echo '{credential}'; exit 3"), format!("echo '{credential} and more'")] {
        let run = with(script).exits(1).says(&["plugin `sh`"]);
        assert!(!run.stderr.contains(&token[..20]), "{}", run.stderr);
    }
}

/// One object of each kind that guards a size, with a secret wherever a real one would be.
fn furnish(server: &ApiServer, namespace: &str) {
    let mut app = container("app", "1/4Gi", "-/4Gi");
    app["env"] = json!([{"name": "JAVA_OPTS", "value": "-Xmx2g -Dpassword=hunter2"}]);
    let mut web = deployment("web", &[app.clone()]);
    web["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": web.to_string()});
    let object = |api: &str, kind: &str, spec: Value| json!({"apiVersion": api, "kind": kind, "metadata": {"name": "web"}, "spec": spec});
    let mut checkpoint = object(
        "autoscaling.k8s.io/v1",
        "VerticalPodAutoscalerCheckpoint",
        json!({"vpaObjectName": "web", "containerName": "app"}),
    );
    checkpoint["status"] =
        json!({"firstSampleStart": hours_ago(700), "lastSampleStart": hours_ago(0), "lastUpdateTime": hours_ago(0)});
    let mut pod = object("v1", "Pod", json!({"containers": [app]}));
    pod["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-6f59", "uid": "1", "controller": true}]);
    let killed = json!({"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": hours_ago(5), "message": "hunter2"}});
    pod["status"] = json!({"containerStatuses": [{"name": "app", "image": "", "imageID": "", "ready": true, "restartCount": 1, "lastState": killed}]});
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let mut borrowed = deployment("borrowed", &[container("app", "1/1Gi", "")]);
    borrowed["kind"] = "ReplicaSet".into();
    let source =
        json!({"repoURL": "https://bot:hunter2@git.example.com/other.git", "helm": {"values": "password: hunter2"}});
    let objects = [
        web,
        checkpoint,
        pod,
        borrowed,
        object("autoscaling/v1", "HorizontalPodAutoscaler", json!({"scaleTargetRef": target, "maxReplicas": 9})),
        object("v1", "LimitRange", json!({"limits": [{"type": "Container", "max": {"memory": "64Gi"}}]})),
        object("argoproj.io/v1alpha1", "Rollout", json!({"workloadRef": {"kind": "ReplicaSet", "name": "borrowed"}})),
        object("argoproj.io/v1alpha1", "Application", json!({"source": source})),
        object("v1", "ResourceQuota", json!({"hard": {"requests.memory": "100Gi"}})),
    ];
    for object in objects {
        server.apply(&within(namespace, object));
    }
}

#[test]
#[ignore = "needs kube-apiserver; run scripts/test"]
fn a_snapshot_holds_no_secret_and_plans_as_the_cluster_does() {
    let server = ApiServer::start();
    server.create_namespace("prod");
    server.apply(&vpa("prod", "web", &[("app", "250m/512Mi")]));
    furnish(&server, "prod");
    let repo = Repo::with_overlays(&[deployment("web", &[container("app", "1/4Gi", "-/4Gi")])]);
    let live = |args: &[&str]| Run::of(repo.command(args).env("KUBECONFIG", server.kubeconfig())).exits(0);
    assert_eq!(saved(&live(&["snapshot", "-o", "json"]), "ReplicaSet"), ["prod/borrowed"]);

    let expected = live(&["plan", "-o", "json"]);
    // The request is spelled out equal to the limit, so it rises with it after the kill.
    assert_eq!([0, 1].map(|at| expected.json()["changes"][at]["field"].take()), ["requests.memory", "limits.memory"]);
    assert!(["hpa", "oom"].iter().all(|code| expected.codes().contains(&code.to_string())), "{expected:?}");
    for name in ["cluster.yaml", "cluster.json"] {
        let file = repo.beside(name);
        live(&["snapshot", file.to_str().unwrap()]).says(&["1 of them VPAs"]);
        assert!(!std::fs::read_to_string(&file).unwrap().contains("hunter2"));
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
        let offline = repo.run(&["plan", "-o", "json", "--snapshot", file.to_str().unwrap()]).exits(0);
        assert_eq!(offline.json(), expected.json());
    }
}

#[test]
#[ignore = "needs kube-apiserver and helm; run scripts/test"]
fn a_chart_sees_the_version_and_the_kinds_of_its_cluster() {
    let (server, repo) = (server_with(&["capable"]), Repo::new());
    server.apply(&vpa("capable", "web", &[("app", "2/1Gi")]));
    let saved = snapshot(&server.kubeconfig(), &["--namespace", "capable"]).exits(0).json();
    let version = server.request("GET", "/version", &Value::Null).1["gitVersion"].take();
    assert!(
        version.as_str().unwrap().starts_with(&format!("v{}", saved["rightsizer"]["kubeVersion"].as_str().unwrap()))
    );

    // Helm itself knows no kinds, and would give a later version than this.
    let mut saved = saved;
    saved["rightsizer"]["kubeVersion"] = "1.29.3".into();
    std::fs::write(repo.beside("saved.json"), saved.to_string()).unwrap();
    let web = deployment("web", &[container("app", "1/1Gi", "")]);
    repo.write("shop/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\nkubeVersion: '<1.30.0'\n");
    repo.write(
        "shop/templates/web.yaml",
        &format!("{{{{ if .Capabilities.APIVersions.Has \"apps/v1/Deployment\" }}}}\n{web}\n{{{{ end }}}}\n"),
    );
    repo.write(".rightsizer.yaml", "environments: {prod: {apps: [{chart: shop, namespace: capable}]}}\n");
    let run = repo.run(&["plan", "-o", "json", "--snapshot", repo.beside("saved.json").to_str().unwrap()]).exits(0);
    assert_eq!(run.json()["coverage"]["workloads"], 1);
}
