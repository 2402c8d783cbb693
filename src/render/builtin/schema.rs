//! Which lists a strategic merge patch merges, and by which keys. It replaces all others.
//!
//! Kustomize takes this from the API of Kubernetes 1.21, so newer API versions count as custom kinds.

use serde_json::Value;

/// The parts of a type that lead to a merged list.
#[derive(Clone, Copy)]
pub enum Schema {
    Unknown,
    Fields(&'static [(&'static str, Schema)]),
    /// The keys that identify an item, and the item's type. A list with no keys holds strings.
    Merged(&'static [&'static str], &'static Schema),
}

use Schema::{Fields, Merged, Unknown};

const fn by(keys: &'static [&'static str]) -> Schema {
    Merged(keys, &Unknown)
}

const METADATA: (&str, Schema) = ("metadata", Fields(&[("finalizers", by(&[])), ("ownerReferences", by(&["uid"]))]));
const CONDITIONS: (&str, Schema) = ("conditions", by(&["type"]));
const STATUS: (&str, Schema) = ("status", Fields(&[CONDITIONS]));

const ENV: (&str, Schema) = ("env", by(&["name"]));
const MOUNTS: (&str, Schema) = ("volumeMounts", by(&["mountPath"]));
const DEVICES: (&str, Schema) = ("volumeDevices", by(&["devicePath"]));
const CONTAINERS: Schema =
    Merged(&["name"], &Fields(&[ENV, MOUNTS, DEVICES, ("ports", by(&["containerPort", "protocol"]))]));
const VOLUME: Schema = Fields(&[("ephemeral", Fields(&[("volumeClaimTemplate", PLAIN)]))]);
const POD_SPEC: Schema = Fields(&[
    ("containers", CONTAINERS),
    ("initContainers", CONTAINERS),
    ("ephemeralContainers", Merged(&["name"], &Fields(&[ENV, MOUNTS, DEVICES]))),
    ("volumes", Merged(&["name"], &VOLUME)),
    ("hostAliases", by(&["ip"])),
    ("imagePullSecrets", by(&["name"])),
    ("topologySpreadConstraints", by(&["topologyKey", "whenUnsatisfiable"])),
]);
const TEMPLATE: (&str, Schema) = ("template", Fields(&[METADATA, ("spec", POD_SPEC)]));
const WORKLOAD_SPEC: (&str, Schema) = ("spec", Fields(&[TEMPLATE]));

const PLAIN: Schema = Fields(&[METADATA]);
const WORKLOAD: Schema = Fields(&[METADATA, WORKLOAD_SPEC, STATUS]);
const CRON_JOB: Schema = Fields(&[METADATA, ("spec", Fields(&[("jobTemplate", Fields(&[METADATA, WORKLOAD_SPEC]))]))]);
const POD: Schema = Fields(&[METADATA, ("spec", POD_SPEC), ("status", Fields(&[CONDITIONS, ("podIPs", by(&["ip"]))]))]);
const SERVICE: Schema = Fields(&[METADATA, ("spec", Fields(&[("ports", by(&["port", "protocol"]))])), STATUS]);
const NODE: Schema = Fields(&[
    METADATA,
    ("spec", Fields(&[("podCIDRs", by(&[]))])),
    ("status", Fields(&[CONDITIONS, ("addresses", by(&["type"]))])),
]);
const POD_TEMPLATE: Schema = Fields(&[METADATA, TEMPLATE]);
const WITH_STATUS: Schema = Fields(&[METADATA, STATUS]);
const SERVICE_ACCOUNT: Schema = Fields(&[METADATA, ("secrets", by(&["name"]))]);
const WEBHOOKS: Schema = Fields(&[METADATA, ("webhooks", by(&["name"]))]);
const CSI_NODE: Schema = Fields(&[METADATA, ("spec", Fields(&[("drivers", by(&["name"]))]))]);

impl Schema {
    /// The type that an object declares. It need not be at the top of a document.
    pub fn of(object: &Value) -> Self {
        let text = |field| object.get(field).and_then(Value::as_str);
        text("kind").and_then(|kind| Some(Self::named(text("apiVersion")?, kind))).unwrap_or(Unknown)
    }

    fn named(api_version: &str, kind: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        match (group.trim_end_matches(".k8s.io"), version, kind) {
            ("apps", "v1", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
            | ("batch", "v1", "Job")
            | ("", "v1", "ReplicationController") => WORKLOAD,
            ("batch", "v1" | "v1beta1", "CronJob") => CRON_JOB,
            ("", "v1", "Pod") => POD,
            ("", "v1", "PodTemplate") => POD_TEMPLATE,
            ("", "v1", "Service") => SERVICE,
            ("", "v1", "ServiceAccount") => SERVICE_ACCOUNT,
            ("", "v1", "Node") => NODE,
            ("", "v1", "Namespace" | "PersistentVolumeClaim")
            | ("apiregistration", "v1" | "v1beta1", "APIService")
            | ("policy", "v1" | "v1beta1", "PodDisruptionBudget") => WITH_STATUS,
            (
                "admissionregistration",
                "v1" | "v1beta1",
                "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration",
            ) => WEBHOOKS,
            ("storage", "v1" | "v1beta1", "CSINode") => CSI_NODE,
            (
                "",
                "v1",
                "ConfigMap" | "Endpoints" | "Event" | "LimitRange" | "PersistentVolume" | "ResourceQuota" | "Secret",
            )
            | ("apiextensions", "v1" | "v1beta1", "CustomResourceDefinition")
            | ("apps", "v1", "ControllerRevision")
            | ("autoscaling", "v1" | "v2beta1" | "v2beta2", "HorizontalPodAutoscaler")
            | ("certificates", "v1" | "v1beta1", "CertificateSigningRequest")
            | ("coordination", "v1" | "v1beta1", "Lease")
            | ("discovery", "v1" | "v1beta1", "EndpointSlice")
            | ("extensions", "v1beta1", "Ingress")
            | ("flowcontrol.apiserver", "v1beta1", "FlowSchema" | "PriorityLevelConfiguration")
            | ("networking", "v1" | "v1beta1", "Ingress" | "IngressClass")
            | ("networking", "v1", "NetworkPolicy")
            | ("node", "v1" | "v1beta1", "RuntimeClass")
            | ("policy", "v1beta1", "PodSecurityPolicy")
            | ("rbac.authorization", "v1" | "v1beta1", "Role" | "RoleBinding" | "ClusterRole" | "ClusterRoleBinding")
            | ("scheduling", "v1" | "v1beta1", "PriorityClass")
            | ("storage", "v1" | "v1beta1", "CSIDriver" | "StorageClass" | "VolumeAttachment")
            | ("storage", "v1beta1", "CSIStorageCapacity") => PLAIN,
            _ => Unknown,
        }
    }

    /// This type if it is known, else the one that the value declares.
    pub fn or_of(self, value: &Value) -> Self {
        if matches!(self, Unknown) { Self::of(value) } else { self }
    }

    pub fn field(self, name: &str) -> Self {
        let Fields(fields) = self else { return Unknown };
        fields.iter().find(|(known, _)| *known == name).map_or(Unknown, |(_, schema)| *schema)
    }
}
