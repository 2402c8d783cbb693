//! The marks that Argo CD, Flux and Helm leave on what they deploy.

use serde_json::Value;

use super::fields::{KubeObject, text};
use crate::model::{Deployer, SYNC_OPTIONS_ANNOTATION};
use crate::yaml::word;

const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
const ARGO_INSTANCE: &str = "argocd.argoproj.io/instance";
const INSTANCE: &str = "app.kubernetes.io/instance";
const KUSTOMIZATION: [&str; 2] = ["kustomize.toolkit.fluxcd.io/namespace", "kustomize.toolkit.fluxcd.io/name"];
const FLUX_RELEASE: [&str; 2] = ["helm.toolkit.fluxcd.io/namespace", "helm.toolkit.fluxcd.io/name"];
const HELM_RELEASE: [&str; 2] = ["meta.helm.sh/release-namespace", "meta.helm.sh/release-name"];
const CHART: [&str; 2] = ["helm.sh/chart", "chart"];

/// Stops Argo CD from looking at an Application at all.
pub const SKIP_RECONCILE_ANNOTATION: &str = "argocd.argoproj.io/skip-reconcile";
/// With one of these on an object, Flux leaves the live one as it is.
pub const SKIP_ANNOTATIONS: [(&str, &str); 3] = [
    ("kustomize.toolkit.fluxcd.io/ssa", "IfNotPresent"),
    ("kustomize.toolkit.fluxcd.io/ssa", "Ignore"),
    ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
];

pub const DEPLOYER_ANNOTATIONS: &[&str] = &[
    TRACKING_ID,
    SKIP_RECONCILE_ANNOTATION,
    SYNC_OPTIONS_ANNOTATION,
    HELM_RELEASE[0],
    HELM_RELEASE[1],
    SKIP_ANNOTATIONS[0].0,
    SKIP_ANNOTATIONS[2].0,
];
pub const DEPLOYER_LABELS: &[&str] = &[
    ARGO_INSTANCE,
    INSTANCE,
    KUSTOMIZATION[0],
    KUSTOMIZATION[1],
    FLUX_RELEASE[0],
    FLUX_RELEASE[1],
    CHART[0],
    CHART[1],
    SKIP_ANNOTATIONS[0].0,
    SKIP_ANNOTATIONS[2].0,
];

/// The annotation or label, as `KEY: VALUE`, for which Flux leaves an existing object as it is.
pub fn skipped_by_flux(object: &Value) -> Option<String> {
    let marks = [&object["metadata"]["annotations"], &object["metadata"]["labels"]];
    SKIP_ANNOTATIONS.iter().find_map(|(key, value)| {
        let is_set = |marks: &&Value| marks[key].as_str().is_some_and(|own| own.eq_ignore_ascii_case(value));
        marks.iter().any(is_set).then(|| format!("{key}: {value}"))
    })
}

/// Who deployed an object of any kind.
pub fn deployers_of(value: &Value, default_namespace: Option<&str>) -> Vec<Deployer> {
    let object = KubeObject::new(value, default_namespace);
    let (labels, annotations) = (&value["metadata"]["labels"], &value["metadata"]["annotations"]);
    let pair = |marks: &Value, [namespace, name]: [&str; 2]| {
        Some((word(&marks[namespace]).unwrap_or_else(|| object.id.namespace.clone()), word(&marks[name])?))
    };
    let chart = CHART.iter().find_map(|key| word(&labels[key]));
    let flux = |kind, keys| pair(labels, keys).map(|(namespace, name)| Deployer::Object { kind, namespace, name });
    let marked = [
        tracked_by(&object).or_else(|| word(&labels[ARGO_INSTANCE])).map(|name| application(&name)),
        flux(Deployer::FLUX_KUSTOMIZATION, KUSTOMIZATION),
        flux(Deployer::HELM_RELEASE, FLUX_RELEASE),
        pair(annotations, HELM_RELEASE).map(|(namespace, release)| Deployer::Helm { namespace, release, chart }),
    ];
    let mut deployers: Vec<Deployer> = marked.into_iter().flatten().collect();
    // Argo CD 2 tracks by this label, but charts set it too, so it counts only where nobody else has left a mark.
    if deployers.is_empty() {
        deployers.extend(word(&labels[INSTANCE]).map(|name| application(&name)));
    }
    deployers
}

/// The id is `APP:GROUP/KIND:NAMESPACE/NAME`. Operators copy it to their children, where it names another object.
fn tracked_by(object: &KubeObject) -> Option<String> {
    let id = text(object.annotation(TRACKING_ID));
    let (application, rest) = id.split_once(':')?;
    let (group_and_kind, place) = rest.split_once(':')?;
    let is_own = group_and_kind.rsplit('/').next()? == object.id.kind && place.rsplit('/').next()? == object.id.name;
    is_own.then(|| application.to_owned())
}

/// An Application outside Argo CD's own namespace is spelled `NAMESPACE_NAME`.
fn application(instance: &str) -> Deployer {
    match instance.split_once('_') {
        Some((namespace, name)) => Deployer::Application { namespace: Some(namespace.into()), name: name.into() },
        None => Deployer::Application { namespace: None, name: instance.into() },
    }
}
