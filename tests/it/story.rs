//! The whole job, on a real API server and a real forge.

use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::harness::{Repo, Run, amounts, container, deployment, hours_ago, vpa};
use crate::publish::site::{Site, actions};
use crate::support::apiserver::ApiServer;
use crate::support::forge::TestForge;

/// What a GitOps controller does: renders the overlay and applies it. Gives the Deployment as the server has it.
fn deploy(server: &ApiServer, repo: &Repo, environment: &str) -> Value {
    let built = Run::of(Command::new("kustomize").arg("build").arg(repo.path().join("overlays").join(environment)));
    let rendered = built.exits(0).stdout;
    let object = Value::deserialize(serde_yaml::Deserializer::from_str(&rendered)).unwrap();
    server.apply(&object)
}

/// The recommender's record of a month of samples.
fn checkpoint(namespace: &str) -> Value {
    json!({
        "apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscalerCheckpoint",
        "metadata": {"name": "web-app", "namespace": namespace},
        "spec": {"vpaObjectName": "web", "containerName": "app"},
        "status": {"firstSampleStart": hours_ago(30 * 24), "lastSampleStart": hours_ago(1), "lastUpdateTime": hours_ago(0)},
    })
}

#[test]
#[ignore = "needs kube-apiserver, gitea and kustomize; run scripts/test"]
fn a_fresh_deploy_has_the_learned_requests_with_no_vpa_in_sight() {
    let (server, forge) = (ApiServer::start(), TestForge::gitea());
    let repo = Repo::with_overlays(&[deployment("web", &[container("app", "500m/512Mi", "")])]);
    repo.write(".rightsizer.yaml", "policy: {soak: 0s}\n").commit("Do without the soak");
    let site = Site::of(&forge, repo);
    let loads = [("prod", "1500m/2Gi"), ("staging", "100m/300Mi")];
    for (namespace, load) in loads {
        server.create_namespace(namespace);
        deploy(&server, &site.repo, namespace);
        server.apply_all(&[vpa(namespace, "web", &[("app", load)]), checkpoint(namespace)]);
    }
    let run = || actions(&Run::of(site.bot(&[]).env("KUBECONFIG", server.kubeconfig())).exits(0));

    assert_eq!(run(), ["opened prod/overlays", "opened staging/overlays"]);
    for pull in forge.open_pulls() {
        forge.merge(pull.number);
    }
    site.visit("main");
    for (namespace, load) in loads {
        let mut workload = deployment("web", &[]);
        workload["metadata"]["namespace"] = json!(namespace);
        for object in [workload, vpa(namespace, "web", &[]), checkpoint(namespace)] {
            server.delete(&object);
            assert_eq!(server.get(&object), None);
        }
        let fresh = deploy(&server, &site.repo, namespace);
        assert_eq!(fresh["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"], amounts(load));
    }

    // With no recommendation left, git keeps what it has learned.
    let main = site.visit("main");
    assert!(run().iter().all(|action| action.starts_with("deleted")));
    assert_eq!((site.visit("main"), forge.pulls().len()), (main, 2));
}
