//! A real kube-apiserver over a real etcd, on loopback, with RBAC and no kubelet or controllers.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use futures::StreamExt;
use serde_json::{Value, json};

use super::server::{self, Home};

const ADMIN_TOKEN: &str = "admin-token-for-tests";
const PATIENCE: Duration = Duration::from_secs(180);

/// Group, version and kind of the custom resources that [`ApiServer::start`] installs.
const CRDS: [(&str, &str, &str); 4] = [
    ("autoscaling.k8s.io", "v1", "VerticalPodAutoscaler"),
    ("autoscaling.k8s.io", "v1", "VerticalPodAutoscalerCheckpoint"),
    ("argoproj.io", "v1alpha1", "Rollout"),
    ("argoproj.io", "v1alpha1", "Application"),
];

pub struct ApiServer {
    pub url: String,
    http: reqwest::Client,
    runtime: tokio::runtime::Runtime,
    directory: PathBuf,
    is_shared: bool,
}

impl ApiServer {
    /// One server for all the tests of a run. Keep to namespaces of your own, and read it with `--namespace`.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<ApiServer> = OnceLock::new();
        SHARED.get_or_init(|| {
            let (url, directory) = server::shared("apiserver", |home| {
                let server = Self::launch(home, true).with_crds();
                (server.url.clone(), server.directory.clone())
            });
            Self::connect(url, directory, true)
        })
    }

    /// A server of the caller's own, with minimal CRDs for VPAs, checkpoints, Rollouts and Applications.
    pub fn start() -> Self {
        Self::bare().with_crds()
    }

    pub fn bare() -> Self {
        Self::launch(Home::private("apiserver"), false)
    }

    fn with_crds(self) -> Self {
        for (group, version, kind) in CRDS {
            self.install_crd(group, version, kind);
        }
        self
    }

    fn launch(home: Home, is_shared: bool) -> Self {
        assert!(which::which("kube-apiserver").is_ok(), "kube-apiserver is not on PATH; run scripts/test");
        std::fs::write(home.directory.join("tokens.csv"), format!("{ADMIN_TOKEN},admin,1,system:masters\n")).unwrap();
        let [client, peer, port] = server::ports();
        let [client, peer] = [client, peer].map(|port| format!("http://127.0.0.1:{port}"));
        home.start(&[
            format!(
                "etcd --data-dir etcd --listen-client-urls {client} --advertise-client-urls {client} \
                 --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
            ),
            format!(
                "kube-apiserver --etcd-servers {client} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
                 --secure-port {port} --cert-dir . --token-auth-file tokens.csv --authorization-mode RBAC \
                 --endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24 \
                 --service-account-key-file apiserver.key --service-account-signing-key-file apiserver.key \
                 --service-account-issuer https://kubernetes.default.svc \
                 --disable-admission-plugins ServiceAccount,TaintNodesByCondition"
            ),
        ]);
        let server = Self::connect(format!("https://127.0.0.1:{port}"), home.directory, is_shared);
        server.wait_until("it is ready", || server.request("GET", "/readyz", &Value::Null).0 == 200);
        server
    }

    fn connect(url: String, directory: PathBuf, is_shared: bool) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let http = reqwest::Client::builder().no_proxy().danger_accept_invalid_certs(true).timeout(PATIENCE);
        Self { url, http: http.build().unwrap(), runtime, directory, is_shared }
    }

    /// A CRD that takes any fields. Only a checkpoint has no status subresource, as upstream.
    pub fn install_crd(&self, group: &str, version: &str, kind: &str) {
        let plural = plural(kind);
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let subresources = if kind.ends_with("Checkpoint") { json!({}) } else { json!({"status": {}}) };
        let served =
            json!({"name": version, "served": true, "storage": true, "schema": schema, "subresources": subresources});
        self.apply(&json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [served]},
        }));
        let shows = |path: &str, word: &str| self.request("GET", path, &Value::Null).1.to_string().contains(word);
        self.wait_until("the CRD is served", || {
            shows("/apis", &format!("\"{group}/{version}\""))
                && shows(&format!("/apis/{group}/{version}"), &format!("\"{plural}\""))
                && shows(&format!("/apis/{group}/{version}/{plural}"), "\"items\"")
        });
    }

    pub fn create_namespace(&self, name: &str) {
        self.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    }

    /// Creates or updates an object, and then its `status` if it has one. Returns what the server stored.
    ///
    /// The server sets `creationTimestamp` itself, so a VPA gets a history only from a checkpoint.
    pub fn apply(&self, object: &Value) -> Value {
        self.runtime.block_on(self.store(object))
    }

    /// The same for many objects that do not depend on each other.
    pub fn apply_all(&self, objects: &[Value]) {
        let stores = futures::stream::iter(objects).map(|object| self.store(object)).buffer_unordered(16);
        self.runtime.block_on(stores.count());
    }

    /// What the server would store, after defaulting and admission, or why it refuses to create the object.
    pub fn dry_run(&self, object: &Value) -> Result<Value, String> {
        match self.request("POST", &format!("{}?dryRun=All", collection(object)), object) {
            (200..300, stored) => Ok(stored),
            (_, status) => Err(status["message"].as_str().unwrap_or("no answer").to_owned()),
        }
    }

    /// The live object with this one's kind, namespace and name.
    pub fn get(&self, object: &Value) -> Option<Value> {
        let (status, live) = self.request("GET", &path(object), &Value::Null);
        (status == 200).then_some(live)
    }

    /// With no controllers, nothing would ever remove a finalizer, so it asks for none.
    pub fn delete(&self, object: &Value) {
        let options = json!({"propagationPolicy": "Background", "gracePeriodSeconds": 0});
        let (status, reply) = self.request("DELETE", &path(object), &options);
        assert_eq!(status, 200, "{reply}");
    }

    /// As the admin. The status is 0 if there was no answer.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        self.runtime.block_on(self.send(method, path, "application/json", body))
    }

    /// The admin's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig_for(&json!({"token": ADMIN_TOKEN}))
    }

    /// A kubeconfig with this `user` block. Its one context is called `test`.
    pub fn kubeconfig_for(&self, user: &Value) -> PathBuf {
        let file = self.directory.join(format!("kubeconfig-{}", fastrand::u64(..)));
        let cluster = json!({"server": self.url, "certificate-authority": self.directory.join("apiserver.crt")});
        write_kubeconfig(&file, &[("test", cluster, user.clone())]);
        file
    }

    /// The token of a new ServiceAccount with these RBAC rules in `namespaces`, or everywhere if there are none.
    pub fn account(&self, name: &str, namespaces: &[&str], rules: &Value) -> String {
        let rbac = "rbac.authorization.k8s.io/v1";
        let account =
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": "default"}});
        self.create_namespace("default");
        self.apply(&account);
        self.apply(&json!({"apiVersion": rbac, "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}));
        let scopes = if namespaces.is_empty() { vec![None] } else { namespaces.iter().map(Some).collect() };
        for namespace in scopes {
            self.apply(&json!({
                "apiVersion": rbac,
                "kind": if namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" },
                "metadata": {"name": name, "namespace": namespace},
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
                "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
            }));
            // The authorizer learns of a binding a moment after it is stored.
            let rule = &rules[0];
            let action = json!({"namespace": namespace, "verb": rule["verbs"][0], "group": rule["apiGroups"][0], "resource": rule["resources"][0]});
            let review = json!({"spec": {"user": format!("system:serviceaccount:default:{name}"), "resourceAttributes": action}});
            let reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
            self.wait_until("the binding holds", || {
                self.request("POST", reviews, &review).1["status"]["allowed"] == true
            });
        }
        let (_, reply) = self.request("POST", &format!("{}/token", path(&account)), &json!({"spec": {}}));
        reply["status"]["token"].as_str().unwrap_or_else(|| panic!("no token: {reply}")).to_owned()
    }

    async fn store(&self, object: &Value) -> Value {
        let mut body = object.clone();
        body["metadata"].as_object_mut().unwrap().remove("creationTimestamp");
        let path = path(object);
        let apply = format!("{path}?fieldManager=tests&force=true");
        let mut reply = self.send("PATCH", &apply, "application/apply-patch+yaml", &body).await;
        if reply.0 < 300 && object["status"].is_object() && !path.contains("checkpoints/") {
            let patch = json!([{"op": "add", "path": "/status", "value": object["status"]}]);
            reply = self.send("PATCH", &format!("{path}/status"), "application/json-patch+json", &patch).await;
        }
        assert!((200..300).contains(&reply.0), "{path}: {} {}", reply.0, reply.1);
        reply.1
    }

    async fn send(&self, method: &str, path: &str, content_type: &str, body: &Value) -> (u16, Value) {
        let request =
            self.http.request(method.parse().unwrap(), format!("{}{path}", self.url)).bearer_auth(ADMIN_TOKEN);
        let request =
            if body.is_null() { request } else { request.header("content-type", content_type).body(body.to_string()) };
        match request.send().await {
            Ok(response) => (response.status().as_u16(), response.json().await.unwrap_or_default()),
            Err(error) => (0, error.to_string().into()),
        }
    }

    fn wait_until(&self, what: &str, holds: impl Fn() -> bool) {
        let start = Instant::now();
        while !holds() {
            if start.elapsed() > PATIENCE {
                let log = std::fs::read_to_string(self.directory.join("log")).unwrap_or_default();
                let last: Vec<&str> = log.lines().rev().take(20).collect();
                panic!("kube-apiserver: gave up waiting until {what}; its log, newest first:\n{}", last.join("\n"));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        if !self.is_shared {
            server::stop(&self.directory);
        }
    }
}

/// Each context is a name, a `cluster` block and a `user` block. The first is the current one.
pub fn write_kubeconfig(file: &Path, contexts: &[(&str, Value, Value)]) {
    let mut config = json!({"apiVersion": "v1", "kind": "Config", "current-context": contexts[0].0});
    let all = contexts.iter();
    config["clusters"] = all.clone().map(|(name, cluster, _)| json!({"name": name, "cluster": cluster})).collect();
    config["users"] = all.clone().map(|(name, _, user)| json!({"name": name, "user": user})).collect();
    config["contexts"] =
        all.map(|(name, ..)| json!({"name": name, "context": {"cluster": name, "user": name}})).collect();
    std::fs::write(file, serde_yaml::to_string(&config).unwrap()).unwrap();
}

fn plural(kind: &str) -> String {
    let singular = kind.to_lowercase();
    match singular.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if singular.ends_with('s') => format!("{singular}es"),
        None => format!("{singular}s"),
    }
}

fn collection(object: &Value) -> String {
    let api_version = object["apiVersion"].as_str().unwrap();
    let root = if api_version.contains('/') { "apis" } else { "api" };
    let scope = object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    format!("/{root}/{api_version}{scope}/{}", plural(object["kind"].as_str().unwrap()))
}

fn path(object: &Value) -> String {
    format!("{}/{}", collection(object), object["metadata"]["name"].as_str().unwrap())
}
