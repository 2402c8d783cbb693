//! The fields that kustomize acts on without being told. Its gaps are kept: a ReplicaSet's service account does not
//! follow a rename there, so it does not here.

use super::field_lists::{Config, Referrers};
use super::fields::{FieldSpec, Types};

const POD: &str = "spec";
const TEMPLATE: &str = "spec/template/spec";
const JOB_TEMPLATE: &str = "spec/jobTemplate/spec/template/spec";

const RBAC_ROLE_BINDING: &str = "rbac.authorization.k8s.io//RoleBinding";
const RBAC_CLUSTER_BINDING: &str = "rbac.authorization.k8s.io//ClusterRoleBinding";

/// Each of the paths in each of the types, both separated by spaces. `*` is every type.
fn specs(types: &str, paths: &str, create: bool) -> Vec<FieldSpec> {
    let each = |types| paths.split_whitespace().map(move |path| FieldSpec::new(types, path, create));
    types.split_whitespace().map(|types| types.trim_start_matches('*')).flat_map(each).collect()
}

fn existing(types: &str, paths: &str) -> Vec<FieldSpec> {
    specs(types, paths, false)
}

fn created(types: &str, paths: &str) -> Vec<FieldSpec> {
    specs(types, paths, true)
}

/// Each of the paths within the pod spec of each of the types.
fn in_pods(types: &str, paths: &str) -> Vec<FieldSpec> {
    let each = |types: &str| {
        let pod = match Types::of(types).kind.as_str() {
            "Pod" => POD,
            "PodTemplate" => "template/spec",
            "CronJob" => JOB_TEMPLATE,
            _ => TEMPLATE,
        };
        paths.split_whitespace().map(|path| FieldSpec::new(types, &format!("{pod}/{path}"), false)).collect::<Vec<_>>()
    };
    types.split_whitespace().flat_map(each).collect()
}

/// Each of the paths within containers and init containers.
fn in_containers(paths: &str) -> String {
    paths.split_whitespace().map(|path| format!("containers/{path} initContainers/{path} ")).collect()
}

pub fn config() -> Config {
    let images = "containers[]/image initContainers[]/image volumes[]/image/reference";
    let images = [POD, TEMPLATE].iter().flat_map(|pod| images.split(' ').map(move |path| format!("{pod}/{path}")));
    Config {
        name_prefix: existing("*", "metadata/name"),
        name_suffix: existing("*", "metadata/name"),
        namespace: [
            created("Namespace", "metadata/name"),
            created("apiregistration.k8s.io//APIService", "spec/service/namespace"),
            existing(
                "apiextensions.k8s.io//CustomResourceDefinition",
                "spec/conversion/webhook/clientConfig/service/namespace",
            ),
        ]
        .concat(),
        common_labels: [selectors(), template_labels()].concat(),
        labels: Vec::new(),
        template_labels: template_labels(),
        common_annotations: metadata("annotations", "StatefulSet"),
        name_reference: name_references(),
        var_reference: var_references(),
        images: images.map(|path| FieldSpec::new("", &path, true)).collect(),
        replicas: created("Deployment ReplicationController ReplicaSet StatefulSet", "spec/replicas"),
    }
}

/// The labels or annotations of an object and of its templates.
fn metadata(field: &str, stateful_set: &str) -> Vec<FieldSpec> {
    let workloads = format!("v1/ReplicationController Deployment ReplicaSet DaemonSet {stateful_set} batch//Job");
    let jobs = format!("spec/jobTemplate/metadata/{field} spec/jobTemplate/spec/template/metadata/{field}");
    [
        created("*", &format!("metadata/{field}")),
        created(&workloads, &format!("spec/template/metadata/{field}")),
        created("batch//CronJob", &jobs),
    ]
    .concat()
}

fn template_labels() -> Vec<FieldSpec> {
    let claims = created("apps//StatefulSet", "spec/volumeClaimTemplates[]/metadata/labels");
    [metadata("labels", "apps//StatefulSet"), claims].concat()
}

fn selectors() -> Vec<FieldSpec> {
    let mut scheduling = String::from("topologySpreadConstraints/labelSelector/matchLabels");
    for affinity in ["podAffinity", "podAntiAffinity"] {
        for term in [
            "preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm",
            "requiredDuringSchedulingIgnoredDuringExecution",
        ] {
            scheduling += &format!(" affinity/{affinity}/{term}/labelSelector/matchLabels");
        }
    }
    [
        created("v1/Service v1/ReplicationController", "spec/selector"),
        created("Deployment ReplicaSet DaemonSet apps//StatefulSet", "spec/selector/matchLabels"),
        in_pods("apps//Deployment apps//StatefulSet", &scheduling),
        existing("batch//Job policy//PodDisruptionBudget", "spec/selector/matchLabels"),
        existing("batch//CronJob", "spec/jobTemplate/spec/selector/matchLabels"),
        existing(
            "networking.k8s.io//NetworkPolicy",
            "spec/podSelector/matchLabels spec/ingress/from/podSelector/matchLabels \
             spec/egress/to/podSelector/matchLabels",
        ),
    ]
    .concat()
}

fn name_references() -> Vec<Referrers> {
    const RUNNERS: &str = "Pod StatefulSet Deployment ReplicationController CronJob Job DaemonSet";
    let scaled = || existing("HorizontalPodAutoscaler", "spec/scaleTargetRef/name");
    let bindings = format!("{RBAC_ROLE_BINDING} {RBAC_CLUSTER_BINDING}");
    let storage_class = [
        existing("PersistentVolume PersistentVolumeClaim", "spec/storageClassName"),
        existing("StatefulSet", "spec/volumeClaimTemplates/spec/storageClassName"),
    ];
    let volume = [existing("PersistentVolumeClaim", "spec/volumeName"), existing("ClusterRole", "rules/resourceNames")];
    let policy = existing("admissionregistration.k8s.io//ValidatingAdmissionPolicyBinding", "spec/policyName");
    let referrers = [
        ("Deployment", scaled()),
        ("ReplicationController", scaled()),
        ("ReplicaSet", scaled()),
        ("StatefulSet", scaled()),
        ("v1/ConfigMap", config_map_references()),
        ("v1/Secret", secret_references()),
        ("v1/Service", service_references()),
        ("rbac.authorization.k8s.io//Role", existing(RBAC_ROLE_BINDING, "roleRef/name")),
        ("rbac.authorization.k8s.io//ClusterRole", existing(&bindings, "roleRef/name")),
        ("v1/ServiceAccount", [existing(&bindings, "subjects"), in_pods(RUNNERS, "serviceAccountName")].concat()),
        ("v1/PersistentVolumeClaim", in_pods(RUNNERS, "volumes/persistentVolumeClaim/claimName")),
        ("v1/PersistentVolume", volume.concat()),
        ("storage.k8s.io/v1/StorageClass", storage_class.concat()),
        ("scheduling.k8s.io/v1/PriorityClass", in_pods(RUNNERS, "priorityClassName")),
        ("admissionregistration.k8s.io//ValidatingAdmissionPolicy", policy),
    ];
    referrers.into_iter().map(|(target, fields)| Referrers { target: Types::of(target), fields }).collect()
}

const CONSUMERS: &str = "v1/Pod PodTemplate Deployment ReplicaSet DaemonSet StatefulSet Job CronJob";

fn config_map_references() -> Vec<FieldSpec> {
    [
        in_pods(CONSUMERS, "volumes/configMap/name volumes/projected/sources/configMap/name"),
        in_pods(CONSUMERS, &in_containers("env/valueFrom/configMapKeyRef/name envFrom/configMapRef/name")),
        existing("Node", "spec/configSource/configMap"),
        existing("Role ClusterRole", "rules/resourceNames"),
        existing("Ingress", r"metadata/annotations/nginx.ingress.kubernetes.io\/fastcgi-params-configmap"),
    ]
    .concat()
}

fn secret_references() -> Vec<FieldSpec> {
    [
        in_pods(CONSUMERS, "volumes/secret/secretName volumes/projected/sources/secret/name imagePullSecrets/name"),
        in_pods(CONSUMERS, &in_containers("env/valueFrom/secretKeyRef/name envFrom/secretRef/name")),
        existing(
            "Ingress",
            r"spec/tls/secretName metadata/annotations/ingress.kubernetes.io\/auth-secret
              metadata/annotations/nginx.ingress.kubernetes.io\/auth-secret
              metadata/annotations/nginx.ingress.kubernetes.io\/auth-tls-secret",
        ),
        existing("ServiceAccount", "imagePullSecrets/name"),
        existing(
            "StorageClass",
            "parameters/secretName parameters/adminSecretName parameters/userSecretName parameters/secretRef",
        ),
        existing("Role ClusterRole", "rules/resourceNames"),
        in_pods("serving.knative.dev/v1/Service", "containers/env/valueFrom/secretKeyRef/name"),
        existing("PersistentVolume", "spec/azureFile/secretName"),
    ]
    .concat()
}

fn service_references() -> Vec<FieldSpec> {
    [
        existing("apps//StatefulSet", "spec/serviceName"),
        existing(
            "Ingress",
            "spec/rules/http/paths/backend/serviceName spec/backend/serviceName \
             spec/rules/http/paths/backend/service/name spec/defaultBackend/service/name",
        ),
        existing("apiregistration.k8s.io//APIService", "spec/service/name"),
        existing(
            "admissionregistration.k8s.io//ValidatingWebhookConfiguration \
             admissionregistration.k8s.io//MutatingWebhookConfiguration",
            "webhooks/clientConfig/service",
        ),
    ]
    .concat()
}

fn var_references() -> Vec<FieldSpec> {
    let in_container = in_containers("args command env/value volumeMounts/mountPath");
    [
        in_pods("CronJob DaemonSet Deployment Job Pod ReplicaSet StatefulSet", &in_container),
        in_pods("DaemonSet Deployment Job Pod ReplicaSet", "volumes/nfs/server"),
        existing("CronJob", "spec/jobTemplate/spec/template/volumes/nfs/server"),
        existing("Deployment", "spec/template/metadata/annotations"),
        existing("Ingress", "spec/rules/host spec/tls/hosts spec/tls/secretName"),
        existing("Service", "spec/ports/port spec/ports/targetPort"),
        existing("StatefulSet", "spec/volumeClaimTemplates/spec/nfs/server"),
        existing("PersistentVolume", "spec/nfs/server"),
        existing("*", "metadata/labels metadata/annotations"),
    ]
    .concat()
}
