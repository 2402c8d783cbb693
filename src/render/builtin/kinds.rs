//! What kustomize knows of kinds: which have no namespace, and the order in which they are printed.

const FIRST: &str = "Namespace ResourceQuota StorageClass CustomResourceDefinition ServiceAccount PodSecurityPolicy \
    Role ClusterRole RoleBinding ClusterRoleBinding ConfigMap Secret Endpoints Service LimitRange PriorityClass \
    PersistentVolume PersistentVolumeClaim Deployment StatefulSet CronJob PodDisruptionBudget";
const LAST: &str = "MutatingWebhookConfiguration ValidatingWebhookConfiguration";

/// Kustomize's knowledge ends at Kubernetes 1.21: it gives a namespace to newer and custom cluster-scoped kinds.
pub fn is_cluster_scoped(api_version: &str, kind: &str) -> bool {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let (versions, kinds): (&[&str], &[&str]) = match group {
        "" => (&["v1"], &["ComponentStatus", "Namespace", "Node", "NodeProxyOptions", "PersistentVolume"]),
        "admissionregistration.k8s.io" => (BOTH, &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]),
        "apiextensions.k8s.io" => (BOTH, &["CustomResourceDefinition"]),
        "apiregistration.k8s.io" => (BOTH, &["APIService"]),
        "certificates.k8s.io" => (BOTH, &["CertificateSigningRequest"]),
        "flowcontrol.apiserver.k8s.io" => (&["v1beta1"], &["FlowSchema", "PriorityLevelConfiguration"]),
        "networking.k8s.io" => (BOTH, &["IngressClass"]),
        "node.k8s.io" => (BOTH, &["RuntimeClass"]),
        "policy" => (&["v1beta1"], &["PodSecurityPolicy"]),
        "rbac.authorization.k8s.io" => (BOTH, &["ClusterRole", "ClusterRoleBinding"]),
        "scheduling.k8s.io" => (BOTH, &["PriorityClass"]),
        "storage.k8s.io" => (BOTH, &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"]),
        _ => return false,
    };
    versions.contains(&version) && kinds.contains(&kind)
}

const BOTH: &[&str] = &["v1", "v1beta1"];

/// Kinds that others depend on come first.
pub fn rank(kind: &str) -> (u8, usize) {
    let position = |kinds: &str| kinds.split(' ').position(|known| known == kind);
    position(FIRST).map(|at| (0, at)).or_else(|| position(LAST).map(|at| (2, at))).unwrap_or((1, 0))
}

/// Orders types of equal [`rank`]. A missing part sorts last.
pub fn type_key(group: &str, version: &str, kind: &str) -> String {
    [or(group, "~G"), or(version, "~V"), or(kind, "~K")].join("_")
}

pub fn or<'a>(text: &'a str, otherwise: &'a str) -> &'a str {
    if text.is_empty() { otherwise } else { text }
}
