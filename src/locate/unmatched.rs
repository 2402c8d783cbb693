//! Says why no app renders a live workload, and what is recommended for it all the same.

use super::Located;
use crate::deployers::Unwritable;
use crate::evidence::Recommender;
use crate::model::{
    App, Code, Deployer, Finding, Quantity, Recommendation, Resource, Severity, Source, SourceKind, Workload,
    WorkloadId,
};
use crate::shapes;

/// `suspect` is the index of a broken app that may hold it.
pub fn explain(
    id: &WorkloadId,
    live: Option<&Workload>,
    apps: &[Located],
    unwritable: &[Unwritable],
    suspect: Option<usize>,
) -> Finding {
    let labels = live.map_or(&[][..], |workload| &workload.deployers);
    // Without the live workload's labels, the namespace is the only hint.
    let may_own = |deployers: &[Deployer], namespace: Option<&str>| match live {
        Some(_) => Deployer::overlap(labels, deployers),
        None => namespace == Some(&id.namespace),
    };
    let hedge = if live.is_some() { "It comes" } else { "It may come" };

    if let Some(finding) = of_several_parts(id, apps) {
        return finding;
    }
    if let Some(finding) = by_kind(id, live.and_then(|workload| workload.controller.as_ref())) {
        return finding;
    }
    let elsewhere = |each: &&Unwritable| may_own(std::slice::from_ref(&each.deployer), each.namespace.as_deref());
    if let Some(each) = unwritable.iter().find(elsewhere) {
        return Finding::new(
            Code::Unwritable,
            format!("{hedge} from an app that cannot be written: {}.", each.reason.trim_end_matches('.')),
        );
    }
    let failed =
        |each: &&Located| each.contents.is_none() && may_own(&each.app.deployers, each.app.namespace.as_deref());
    // Charts name their workloads after the release.
    let shared_name_length = |each: &&Located| {
        let release = match &each.app.source {
            Source::Chart(chart) => Some(&chart.release),
            Source::Release(release) => Some(&release.name),
            Source::Directory(_) => None,
        };
        release.filter(|name| id.name.contains(*name)).map(String::len)
    };
    if let Some(each) = apps.iter().filter(failed).rev().max_by_key(shared_name_length) {
        return not_rendered(each, hedge);
    }
    let unplaced = |each: &&Located| {
        each.workloads().iter().any(|w| w.id.namespace.is_empty() && w.id.kind == id.kind && w.id.name == id.name)
    };
    if apps.iter().any(|each| unplaced(&each)) {
        let cause = "It is rendered without a namespace, so this may not be where it is deployed from";
        return ambiguous(apps.iter().filter(unplaced).map(|each| &each.app), cause);
    }
    let is_sent_elsewhere =
        |each: &&Located| !each.app.cluster_names().is_empty() && each.templates().any(|it| it.id == *id);
    if let Some(Located { app, .. }) = apps.iter().find(is_sent_elsewhere) {
        let clusters = Vec::from_iter(app.cluster_names()).join("`, `");
        let message = format!(
            "{} renders it, but for cluster `{clusters}`. If that is this cluster, call it so with `--cluster`, or give \
             its `server` under `clusters` in .rightsizer.yaml.",
            app.id
        );
        return Finding::new(Code::NotInGit, message);
    }
    if let Some(each) = suspect.and_then(|index| apps.get(index)) {
        return not_rendered(each, "It may come");
    }
    let remedy = match labels.iter().any(|label| matches!(label, Deployer::Helm { .. })) {
        true => "If its chart is here, `rightsizer init` names a values file for the release.",
        false => "If it is deployed from here, list its directory or chart under `environments` in .rightsizer.yaml.",
    };
    Finding::new(Code::NotInGit, format!("No app in this repository renders it. {remedy}"))
}

/// For a recommender on an operator's object that is sized part by part.
fn of_several_parts(id: &WorkloadId, apps: &[Located]) -> Option<Finding> {
    let parts = apps.iter().flat_map(|each| each.workloads()).filter(|part| part.id != *id);
    let made = parts.filter_map(|part| part.operated.as_ref()).find(|it| it.object == *id)?.makes.first()?;
    let message = format!(
        "This {} makes several workloads, each with sizes of its own. Point a VPA at each, such as {} `{}`.",
        id.kind, made.kind, made.name
    );
    Some(Finding::new(Code::Unsupported, message))
}

/// What the kind of a workload, or of its owner, says about it.
fn by_kind(id: &WorkloadId, owner: Option<&WorkloadId>) -> Option<Finding> {
    const KINDS: &str =
        "If this repository has that object, name the fields of its sizes under `kinds` in .rightsizer.yaml";
    let WorkloadId { kind, name, .. } = owner.unwrap_or(id);
    let (code, message) = match kind.as_str() {
        "Service" if owner.is_none() => (
            Code::Unsupported,
            format!(
                "Knative makes a new revision for each change, which starts with no history. Set the sizes by hand, in \
                 `spec.template` of Service {name}."
            ),
        ),
        "Canary" => {
            (Code::NotInGit, format!("Flagger copies it from the target of Canary {name}, which no app here renders."))
        }
        _ if owner.is_some() && shapes::is_resizable(kind) => (
            Code::Unwritable,
            format!("An operator makes it from {kind} {name}, which no app here renders; set the sizes there."),
        ),
        _ if owner.is_some() => (
            Code::Unwritable,
            format!("An operator makes it from {kind} {name}. {KINDS}; or else set the sizes there."),
        ),
        _ if shapes::is_resizable(kind) => return None,
        _ if shapes::named(kind).is_some() => (
            Code::Unsupported,
            format!("A {kind} cannot be resized once it exists; set the sizes in whatever creates it."),
        ),
        _ => (Code::Unsupported, format!("No app here renders a {kind} whose sizes can be found. {KINDS}.")),
    };
    Some(Finding::new(code, message))
}

pub fn not_rendered(Located { app, findings, .. }: &Located, hedge: &str) -> Finding {
    let has = |code| findings.iter().any(|finding| finding.code == code);
    let message = format!("{hedge} from {}, which was not rendered; that app's finding says why.", app.id);
    match has(Code::Unwritable) {
        true => Finding::new(Code::Unwritable, message),
        // The app has the warning.
        false if has(Code::RemoteHost) => Finding::new(Code::RemoteHost, message).severity(Severity::Info),
        false => Finding::new(Code::NotInGit, message),
    }
}

pub fn with_recommendation(mut finding: Finding, recommenders: &[&dyn Recommender]) -> Finding {
    for (kind, name) in [(SourceKind::Prometheus, "Prometheus"), (SourceKind::Vpa, "VPA")] {
        let own = recommenders.iter().filter(|it| it.kind() == kind);
        let containers: Vec<String> = own.flat_map(|it| it.recommendations()).filter_map(describe).collect();
        if !containers.is_empty() {
            finding.message += &format!(" {name} recommends {}.", containers.join("; "));
        }
    }
    finding
}

fn describe(recommendation: &Recommendation) -> Option<String> {
    let amount = |(resource, step): (Resource, Quantity)| {
        Some(format!("{resource} {}", recommendation.target[resource]?.round_up_to(step).canonical(resource)))
    };
    let steps = [(Resource::Cpu, Quantity::millis(1)), (Resource::Memory, Quantity::mebibytes(1))];
    let amounts: Vec<String> = steps.into_iter().filter_map(amount).collect();
    (!amounts.is_empty()).then(|| format!("{} for {}", amounts.join(" and "), recommendation.container))
}

pub fn ambiguous<'a>(apps: impl Iterator<Item = &'a App>, cause: &str) -> Finding {
    const SHOWN: usize = 6;
    let name = |app: &App| match &app.environment {
        Some(environment) => format!("{} (environment {environment})", app.id),
        None => app.id.clone(),
    };
    let mut names: Vec<String> = apps.map(name).collect();
    if names.len() > SHOWN {
        let more = names.split_off(SHOWN).len();
        names.push(format!("and {more} more"));
    }
    let remedy = "Say which one this cluster runs under `environments` in .rightsizer.yaml: give each environment its \
                  `clusters`, and its `roots` or its apps with their `namespace`.";
    Finding::new(Code::Ambiguous, format!("{cause}: {}. {remedy}", names.join(", ")))
}
