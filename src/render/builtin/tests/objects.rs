//! Random objects and patches. Names come from small pools, so that they often meet.

use fastrand::Rng;
use serde_json::{Map, Value, json};

pub const NAMES: &[&str] = &["web", "api", "web-api"];
pub const NAMESPACES: &[&str] = &["prod", "dev", "default"];
const CONTAINERS: &[&str] = &["app", "log", "app-proxy"];

const WORKLOADS: &[(&str, &str)] = &[
    ("apps/v1", "Deployment"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "ReplicaSet"),
    ("batch/v1", "Job"),
    ("batch/v1", "CronJob"),
    ("v1", "Pod"),
    ("extensions/v1beta1", "Deployment"),
    ("argoproj.io/v1alpha1", "Rollout"),
];
const OTHERS: &[(&str, &str)] = &[
    ("v1", "Service"),
    ("v1", "ConfigMap"),
    ("v1", "Secret"),
    ("v1", "ServiceAccount"),
    ("v1", "Namespace"),
    ("v1", "PersistentVolumeClaim"),
    ("v1", "LimitRange"),
    ("autoscaling/v2", "HorizontalPodAutoscaler"),
    ("autoscaling.k8s.io/v1", "VerticalPodAutoscaler"),
    ("networking.k8s.io/v1", "Ingress"),
    ("scheduling.k8s.io/v1", "PriorityClass"),
    ("rbac.authorization.k8s.io/v1", "Role"),
    ("rbac.authorization.k8s.io/v1", "ClusterRole"),
    ("rbac.authorization.k8s.io/v1", "RoleBinding"),
    ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
    ("helm.toolkit.fluxcd.io/v2", "HelmRelease"),
];

pub struct Dice {
    pub rng: Rng,
    /// Whether to sprinkle directives and nulls.
    is_patch: bool,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), is_patch: false }
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.rng.usize(..count) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        self.rng.choice(choices).unwrap().clone()
    }

    /// Keeps each field of a mapping with a chance of one in `count`, but those that are named always.
    pub fn some_of(&mut self, count: usize, always: &[&str], mut mapping: Value) -> Value {
        let fields = mapping.as_object_mut().unwrap();
        fields.retain(|key, _| always.contains(&key.as_str()) || self.one_in(count));
        for (_, value) in fields.iter_mut().filter(|(key, _)| !always.contains(&key.as_str())) {
            if self.is_patch && self.one_in(12) {
                value.take();
            }
        }
        if self.is_patch && self.one_in(16) {
            fields.insert("$patch".into(), self.pick(&["delete", "replace", "merge"]).into());
        }
        mapping
    }

    fn list(&mut self, most: usize, item: fn(&mut Self) -> Value) -> Value {
        let mut items: Vec<Value> = (0..self.rng.usize(1..=most)).map(|_| item(self)).collect();
        if self.is_patch && self.one_in(16) {
            items.insert(self.rng.usize(..=items.len()), json!({"$patch": self.pick(&["replace", "delete"])}));
        }
        items.into()
    }

    pub fn name(&mut self) -> &'static str {
        self.pick(NAMES)
    }

    pub fn pairs(&mut self) -> Value {
        let pair = |_| {
            (self.pick(&["app", "tier", "team", "example.com/env"]).into(), self.pick(&["a", "b", "1", "$(V0)"]).into())
        };
        Value::Object((0..2).map(pair).collect::<Map<_, _>>())
    }

    pub fn cpu(&mut self) -> Value {
        self.pick(&[json!("100m"), json!("250m"), json!("2"), json!(1), json!(0.5)])
    }

    fn resources(&mut self) -> Value {
        let mut amounts = || {
            let all = json!({"cpu": self.cpu(), "memory": self.pick(&["64Mi", "1Gi"])});
            self.some_of(1, &[], all)
        };
        let all = json!({"requests": amounts(), "limits": amounts()});
        self.some_of(2, &[], all)
    }

    fn port(&mut self, key: &str) -> Value {
        let all =
            json!({key: self.pick(&[80, 443, 53]), "protocol": self.pick(&["TCP", "TCP", "UDP"]), "name": self.name()});
        self.some_of(2, &[key], all)
    }

    fn container(&mut self) -> Value {
        let variable = |dice: &mut Self| {
            let all = json!({
                "name": dice.pick(&["A", "B", "C"]),
                "value": dice.pick(&["x", "1", "$(V0)", "a$$b$(V1)$"]),
                "valueFrom": {dice.pick(&["configMapKeyRef", "secretKeyRef"]): {"name": dice.name(), "key": "k"}},
            });
            dice.some_of(2, &["name"], all)
        };
        let all = json!({
            "name": self.pick(CONTAINERS),
            "image": self.pick(&["app", "app:1", "example.com/app:1", "host:5000/app@sha256:ab", "log:1@sha256:cd"]),
            "resources": self.resources(),
            "args": [self.pick(&["-Xmx1g", "$(V0)", "--to=$(V1)"])],
            "env": self.list(3, variable),
            "envFrom": [{"configMapRef": {"name": self.name()}}, {"secretRef": {"name": self.name()}}],
            "ports": self.list(3, |dice| dice.port("containerPort")),
            "volumeMounts": self.list(2, |dice| json!({"mountPath": dice.pick(&["/a", "/b"]), "name": dice.name()})),
        });
        self.some_of(2, &["name"], all)
    }

    fn pod(&mut self) -> Value {
        let volume = |dice: &mut Self| {
            let all = json!({
                "name": dice.name(),
                "configMap": {"name": dice.name()},
                "secret": {"secretName": dice.name()},
                "persistentVolumeClaim": {"claimName": dice.name()},
            });
            dice.some_of(2, &["name"], all)
        };
        let spread = |dice: &mut Self| {
            let when = dice.pick(&["DoNotSchedule", "ScheduleAnyway"]);
            json!({"topologyKey": dice.name(), "whenUnsatisfiable": when, "labelSelector": {"matchLabels": dice.pairs()}})
        };
        let all = json!({
            "containers": self.list(3, Self::container),
            "initContainers": self.list(2, Self::container),
            "volumes": self.list(2, volume),
            "topologySpreadConstraints": self.list(2, spread),
            "tolerations": [{"key": self.name()}],
            "nodeSelector": self.pairs(),
            "imagePullSecrets": [{"name": self.name()}],
            "serviceAccountName": self.name(),
            "priorityClassName": self.name(),
        });
        self.some_of(3, &["containers"], all)
    }

    fn body(&mut self, kind: &str) -> Value {
        let reference = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": self.name()});
        let subject = |dice: &mut Self| {
            let all = json!({"kind": "ServiceAccount", "name": dice.pick(&["web", "api", "default"]), "namespace": dice.pick(NAMESPACES)});
            dice.some_of(2, &["kind", "name"], all)
        };
        match kind {
            "Pod" => json!({"spec": self.pod()}),
            "CronJob" => json!({"spec": {"jobTemplate": self.body("Job")}}),
            "Service" => json!({"spec": {"ports": self.list(3, |dice| dice.port("port"))}}),
            "ConfigMap" | "Secret" => json!({"data": self.pairs()}),
            "HorizontalPodAutoscaler" => json!({"spec": {"scaleTargetRef": reference}}),
            "VerticalPodAutoscaler" => json!({"spec": {"targetRef": reference}}),
            "LimitRange" => json!({"spec": {"limits": [{"type": "Container", "max": {"cpu": self.cpu()}}]}}),
            "Ingress" => {
                json!({"spec": {"defaultBackend": {"service": {"name": self.name()}}, "tls": [{"secretName": self.name()}]}})
            }
            "Role" | "ClusterRole" => json!({"rules": [{"resourceNames": [self.name(), self.name()]}]}),
            "RoleBinding" | "ClusterRoleBinding" => json!({
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": self.pick(&["Role", "ClusterRole"]), "name": self.name()},
                "subjects": self.list(2, subject),
            }),
            "ValidatingWebhookConfiguration" => json!({"webhooks": [
                {"name": self.name(), "clientConfig": {"service": {"name": self.name(), "namespace": self.pick(NAMESPACES)}}},
            ]}),
            "HelmRelease" => json!({"spec": {
                "valuesFrom": [{"kind": "ConfigMap", "name": self.name()}],
                "values": {"resources": self.resources(), "off": null, "pod": self.pod()},
            }}),
            _ if WORKLOADS.iter().any(|(_, workload)| *workload == kind) => {
                let template = json!({"metadata": {"labels": self.pairs()}, "spec": self.pod()});
                let all = json!({"template": self.some_of(2, &["spec"], template), "replicas": self.rng.u8(..4), "serviceName": self.name()});
                json!({"spec": self.some_of(2, &["template"], all)})
            }
            _ => json!({}),
        }
    }

    fn assemble(&mut self, api_version: &str, kind: &str, name: &str, namespace: Option<&str>) -> Value {
        let mut object = self.body(kind);
        let metadata =
            json!({"labels": self.pairs(), "annotations": self.pairs(), "finalizers": [self.name(), self.name()]});
        object["metadata"] = self.some_of(3, &[], metadata);
        if self.one_in(12) {
            object["metadata"][self.pick(&["labels", "annotations"])]["team"] =
                self.pick(&[json!(null), json!(1), json!(true)]);
        }
        object["metadata"]["name"] = name.into();
        if let Some(namespace) = namespace {
            object["metadata"]["namespace"] = namespace.into();
        }
        (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
        object
    }

    pub fn object(&mut self) -> Value {
        let kinds = self.pick(&[WORKLOADS, OTHERS, OTHERS]);
        let ((api_version, kind), name) = (self.pick(kinds), self.name());
        let namespace = Some(self.pick(NAMESPACES)).filter(|_| self.one_in(4));
        self.assemble(api_version, kind, name, namespace)
    }

    /// A strategic merge patch, which may use the object's name or one that it could have had.
    pub fn merge_patch(&mut self, object: &Value) -> Value {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
        let name = if self.one_in(2) { self.name() } else { text("/metadata/name").unwrap() };
        let namespace = text("/metadata/namespace").filter(|_| self.one_in(2));
        self.is_patch = true;
        let mut patch = self.assemble(text("/apiVersion").unwrap(), text("/kind").unwrap(), name, namespace);
        self.is_patch = false;
        if self.one_in(20) {
            patch["$patch"] = self.pick(&["delete", "replace"]).into();
        }
        patch
    }

    /// The steps to some field of the object, most often a deep one.
    pub fn path_in(&mut self, mut value: &Value) -> Vec<String> {
        let mut steps = Vec::new();
        while steps.len() < 2 || !self.one_in(10) {
            let children: Vec<(String, &Value)> = match value {
                Value::Object(fields) => fields.iter().map(|(key, child)| (key.clone(), child)).collect(),
                Value::Array(items) => {
                    items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
                }
                _ => break,
            };
            let is_type = |step: &str| steps.is_empty() && ["apiVersion", "kind"].contains(&step);
            let children: Vec<_> = children.into_iter().filter(|(step, _)| !is_type(step)).collect();
            let Some((step, child)) = self.rng.choice(children) else { break };
            steps.push(step);
            value = child;
        }
        steps
    }

    pub fn json_patch(&mut self, object: &Value) -> Value {
        let operation = |_| {
            let mut pointer =
                || self.path_in(object).iter().map(|step| format!("/{}", step.replace('/', "~1"))).collect::<String>();
            let (path, from) = (pointer(), pointer());
            let value = if self.one_in(2) { self.cpu() } else { object.pointer(&path).unwrap().clone() };
            let op = self.pick(&["add", "add", "replace", "replace", "remove", "test", "copy", "move"]);
            json!({"op": op, "path": path + self.pick(&["", "", "", "/-", "/new", "/-1"]), "from": from, "value": value})
        };
        (0..2).map(operation).collect()
    }
}
