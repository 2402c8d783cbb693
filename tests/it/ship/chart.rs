//! The chart on a real API server. With no kubelet there, the tests start the pod's command themselves.

use std::process::Command;

use serde_json::{Value, json};

use super::{PROJECT, hosted_app, hungry_vpas};
use crate::harness::{Repo, Run, hours_ago, rightsizer};
use crate::support::apiserver::ApiServer;
use crate::support::forge::TestForge;
use crate::support::gitea::wait_for;

const NAMESPACE: &str = "sizing";
const ACCOUNT: &str = "system:serviceaccount:sizing:rightsizer";

/// With those that every test server has, all the custom resources that the program lists.
const MORE_CRDS: [(&str, &str); 7] = [
    ("keda.sh", "ScaledObject"),
    ("kustomize.toolkit.fluxcd.io", "Kustomization"),
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    ("source.toolkit.fluxcd.io", "GitRepository"),
    ("source.toolkit.fluxcd.io", "HelmRepository"),
    ("source.toolkit.fluxcd.io", "OCIRepository"),
    ("source.extensions.fluxcd.io", "ArtifactGenerator"),
];

fn helm(home: &Repo, arguments: &[&str]) -> Command {
    let mut helm = Command::new("helm");
    helm.current_dir(PROJECT)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", home.beside("home"));
    helm.args(arguments);
    helm
}

/// A server with VPAs that have a month's history, and a namespace for the chart that admits only restricted pods.
fn cluster() -> ApiServer {
    let server = ApiServer::start();
    MORE_CRDS.iter().for_each(|(group, kind)| server.install_crd(group, "v1", kind));
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    server.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": labels}}));
    for vpa in hungry_vpas() {
        let namespace = vpa["metadata"]["namespace"].as_str().unwrap();
        server.create_namespace(namespace);
        server.apply(&vpa);
        server.apply(&json!({
            "apiVersion": "autoscaling.k8s.io/v1",
            "kind": "VerticalPodAutoscalerCheckpoint",
            "metadata": {"name": "web-app", "namespace": namespace},
            "spec": {"vpaObjectName": "web", "containerName": "app"},
            "status": {"firstSampleStart": hours_ago(720), "lastSampleStart": hours_ago(0), "lastUpdateTime": hours_ago(0)},
        }));
    }
    server
}

/// One release on a forge of its own.
struct Release<'a> {
    server: &'a ApiServer,
    forge: TestForge,
    repo: Repo,
}

impl<'a> Release<'a> {
    fn install(server: &'a ApiServer, settings: &[&str]) -> Self {
        let (forge, repo) = hosted_app();
        let mut helm = helm(&repo, &["upgrade", "--install", "rightsizer", "deploy/chart", "--namespace", NAMESPACE]);
        helm.args([
            "--set",
            &format!("repo.url={},repo.apiUrl={},image.repository=rightsizer", forge.git_url, forge.api_url),
        ]);
        helm.args(settings.iter().flat_map(|setting| ["--set", setting])).env("KUBECONFIG", server.kubeconfig());
        Run::of(&mut helm).exits(0);
        Self { server, forge, repo }
    }

    fn live(&self, api_version: &str, kind: &str) -> Value {
        let name = json!({"name": "rightsizer", "namespace": NAMESPACE});
        self.server.get(&json!({"apiVersion": api_version, "kind": kind, "metadata": name})).unwrap()
    }

    fn job(&self) -> Value {
        self.live("batch/v1", "CronJob")["spec"]["jobTemplate"]["spec"].take()
    }

    fn may(&self, verb: &str, resource: &str, namespace: &str) -> bool {
        let spec = json!({"user": ACCOUNT, "resourceAttributes": {"verb": verb, "resource": resource, "namespace": namespace}});
        let (_, review) =
            self.server.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &json!({"spec": spec}));
        review["status"]["allowed"] == true
    }

    /// The pod's command as a kubelet would start it, with the token of the pod's account and a Secret with `token`.
    fn command(&self, template: &Value, index: usize) -> Command {
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "x", "namespace": NAMESPACE}, "spec": template["spec"]});
        self.server.dry_run(&pod).expect("the restricted profile admits the pod");
        let container = &template["spec"]["containers"][0];
        let value = |variable: &Value| match &variable["valueFrom"] {
            Value::Null => variable["value"].as_str().map(String::from),
            from if from["secretKeyRef"]["key"] == "token" => Some(self.forge.token.clone()),
            from if from["secretKeyRef"]["optional"] == true => None,
            from if from.to_string().contains("job-completion-index") => Some(index.to_string()),
            from => panic!("nothing provides {from}"),
        };
        let variables = container["env"].as_array().unwrap().iter();
        let variables: Vec<_> = variables.filter_map(|it| Some((it["name"].as_str()?, value(it)?))).collect();
        let expand = |argument: &Value| {
            let start = argument.as_str().unwrap().to_owned();
            variables.iter().fold(start, |text, (name, value)| text.replace(&format!("$({name})"), value))
        };
        let account = template["spec"]["serviceAccountName"].as_str().unwrap();
        let path = format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{account}/token");
        let token = self.server.request("POST", &path, &json!({"spec": {}})).1["status"]["token"].take();
        let mut command = rightsizer(&[]);
        command.args(container["args"].as_array().unwrap().iter().map(expand)).current_dir(self.repo.beside(""));
        command.envs(variables).env("KUBECONFIG", self.server.kubeconfig_for(&json!({"token": token})));
        command
    }

    fn run(&self, index: usize) -> Run {
        Run::of(self.command(&self.job()["template"], index).args(["--output", "json"])).exits(0)
    }

    fn branches(&self) -> Vec<String> {
        self.forge.open_pulls().into_iter().map(|pull| pull.branch).collect()
    }
}

/// One test, so that one server is started.
#[test]
#[ignore = "needs helm and kube-apiserver; run scripts/test"]
fn the_job_passes_with_its_own_account_in_every_mode() {
    let server = cluster();
    across_the_cluster(&server);
    in_one_namespace(&server);
    with_nothing_outside_its_namespaces(&server);
    in_shards(&server);
    as_a_deployment(&server);
}

fn across_the_cluster(server: &ApiServer) {
    let release = Release::install(server, &[]);
    wait_for("the role", || release.may("list", "pods", ""));
    assert!(!release.may("list", "secrets", "prod") && !release.may("get", "secrets", NAMESPACE));
    assert!(!release.may("patch", "pods", "prod"));
    assert_eq!(release.live("batch/v1", "CronJob")["spec"]["concurrencyPolicy"], "Forbid");
    assert!(!release.run(0).codes().contains(&"unreadable".into()));
    assert_eq!(release.branches().len(), 2);
}

fn in_one_namespace(server: &ApiServer) {
    let release = Release::install(server, &["namespaces={prod}"]);
    wait_for("the roles", || release.may("list", "pods", "prod") && !release.may("list", "pods", "staging"));
    assert!(!release.run(0).codes().contains(&"unreadable".into()));
    assert!(matches!(&release.branches()[..], [branch] if branch.contains("prod")));
}

fn with_nothing_outside_its_namespaces(server: &ApiServer) {
    let release = Release::install(server, &["namespaces={prod,staging}", "env=staging", "rbac.nodesAndGitOps=false"]);
    wait_for("the roles", || release.may("list", "pods", "staging") && !release.may("list", "nodes", ""));
    // With the nodes out of sight, only `maxPod` can say that a larger pod still fits.
    release.run(0).says(&["maxPod"]);
    assert_eq!(release.branches(), [""; 0]);
    release.repo.write(".rightsizer.yaml", "policy: {maxPod: {cpu: 4, memory: 8Gi}}\n").commit("Bound the pods");
    release.forge.push(release.repo.path(), &["main"]);
    release.run(0);
    assert!(matches!(&release.branches()[..], [branch] if branch.contains("staging")));
}

fn in_shards(server: &ApiServer) {
    let release = Release::install(server, &["shards=3", "cluster=eu"]);
    wait_for("the role", || release.may("list", "pods", ""));
    assert_eq!((&release.job()["completionMode"], &release.job()["completions"]), (&json!("Indexed"), &json!(3)));
    let changes: usize = (0..3).map(|index| release.run(index).json()["changes"].as_array().unwrap().len()).sum();
    assert_eq!((changes, release.branches().len()), (2, 2));
}

fn as_a_deployment(server: &ApiServer) {
    let release =
        Release::install(server, &["mode=deployment", "schedule=@every 1s", "timeZone=UTC", "metrics.host=127.0.0.1"]);
    let template = &release.live("apps/v1", "Deployment")["spec"]["template"];
    // The chart's port may be taken on this machine.
    let template = serde_json::from_str(&template.to_string().replace("127.0.0.1:9464", "127.0.0.1:0")).unwrap();
    let scheduler =
        std::cell::RefCell::new(release.command(&template, 0).stdout(std::process::Stdio::null()).spawn().unwrap());
    wait_for("the scheduler", || release.branches().len() == 2 || scheduler.borrow_mut().try_wait().unwrap().is_some());
    let mut scheduler = scheduler.into_inner();
    let _ = scheduler.kill();
    scheduler.wait().unwrap();
    assert_eq!(release.branches().len(), 2);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn wrong_values_are_refused_with_the_reason() {
    let home = Repo::new();
    for (settings, reason) in [
        ("image.repository=i", "set repo.url"),
        ("repo.url=u", "set image.repository"),
        ("image.repository=i,repo.url=https://me:token@git.example/a/b", "holds credentials"),
        ("image.repository=i,repo.url=u,namespace=prod", "namespace"),
        ("image.repository=i,repo.url=u,mode=deployment,shards=2", "shards needs"),
    ] {
        Run::of(&mut helm(&home, &["template", "deploy/chart", "--set", settings])).exits(1).says(&[reason]);
    }
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn it_signs_with_the_secrets_key_only_if_asked() {
    let home = Repo::new();
    let render = |more: &str| {
        let settings = format!("image.repository=i,repo.url=u,repo.forge=gitlab{more}");
        Run::of(&mut helm(&home, &["template", "deploy/chart", "--set", &settings]))
    };
    assert!(!render("").exits(0).stdout.contains("SIGNING"));
    render(",signCommits=true").exits(0).says(&["RIGHTSIZER_SIGNING_KEY_FILE", "value: /credentials/signing-key"]);
    render(",signCommits=true,existingSecret=").exits(1).says(&["signCommits needs"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_tag_that_is_a_number_keeps_its_digits() {
    let home = Repo::new();
    home.write("values.yaml", "repo: {url: u}\nimage: {repository: i, tag: 20260101}\n");
    let mut helm = helm(&home, &["template", "deploy/chart", "--values"]);
    Run::of(helm.arg(home.path().join("values.yaml"))).exits(0).says(&["\"i:20260101\""]);
}

#[test]
#[ignore = "needs helm and kustomize; run scripts/test"]
fn the_plain_manifests_are_current() {
    let generated = Run::of(&mut Command::new(format!("{PROJECT}/scripts/manifests"))).exits(0).stdout;
    let stored = std::fs::read_to_string(format!("{PROJECT}/deploy/manifests/rightsizer.yaml")).unwrap();
    assert_eq!(stored, generated, "run scripts/manifests >deploy/manifests/rightsizer.yaml");
    Run::of(Command::new("kustomize").args(["build", "deploy/manifests"]).current_dir(PROJECT))
        .exits(0)
        .says(&["kind: CronJob"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_claim_holds_the_cache() {
    let settings = "--set=repo.url=https://example.com/a.git,image.repository=a,cacheClaim=kept";
    let arguments = ["template", "deploy/chart", settings, "--show-only=templates/cronjob.yaml"];
    let job: Value = serde_yaml::from_str(&Run::of(&mut helm(&Repo::new(), &arguments)).exits(0).stdout).unwrap();
    let pod = &job["spec"]["jobTemplate"]["spec"]["template"]["spec"];
    for (list, item) in [
        (&pod["volumes"], json!({"name": "cache", "persistentVolumeClaim": {"claimName": "kept"}})),
        (&pod["containers"][0]["volumeMounts"], json!({"name": "cache", "mountPath": "/cache"})),
        (&pod["containers"][0]["env"], json!({"name": "XDG_CACHE_HOME", "value": "/cache"})),
    ] {
        assert!(list.as_array().unwrap().contains(&item), "{list}");
    }
}

#[test]
fn the_chart_has_the_version_of_the_crate() {
    let chart: Value =
        serde_yaml::from_slice(&std::fs::read(format!("{PROJECT}/deploy/chart/Chart.yaml")).unwrap()).unwrap();
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn prometheus_reaches_the_pod_as_flags_and_a_file() {
    let home = Repo::new();
    let values = "repo.url=https://example.com/a,image.repository=a,prometheus.url=http://prometheus:9090,\
                  prometheus.selector=c=\"eu\",prometheus.headers.X-Scope-OrgID=shop,prometheus.tokenKey=metrics";
    let template = |more: &[&str]| Run::of(helm(&home, &["template", "deploy/chart", "--set", values]).args(more));
    let flags = ["--prometheus=http://prometheus:9090", "--prometheus-selector=c=\"eu\"", "X-Scope-OrgID: shop"];
    template(&[]).exits(0).says(&flags).says(&["RIGHTSIZER_PROMETHEUS_TOKEN_FILE", "/credentials/metrics"]);
    template(&["--set", "prometheus.url=http://a:b@prometheus"]).exits(1).says(&["holds credentials"]);
}
