//! An app with what it renders.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::Value;

use crate::model::{
    App, Change, Code, Deployer, Finding, Inventory, Origin, Resource, SYNC_OPTIONS_ANNOTATION, Severity, Source,
    Workload, WorkloadId, is_recreated_by_sync, may_not_arrive, skipped_by_flux,
};
use crate::render::{self, Renderer};
use crate::shapes::{self, PodSchedule};
use crate::tree::Tree;
use crate::yaml::text;

/// An app, and the little that is kept of its render.
#[derive(Clone, Debug)]
pub struct Located {
    pub app: App,
    /// `None` if it did not render; `findings` says why.
    pub contents: Option<Arc<Inventory>>,
    pub findings: Vec<Finding>,
    /// False for a directory that only a scan found, until a live workload matches it.
    pub in_use: bool,
    /// The containers' resources whose size in git is not certain, and so must stay. `findings` says why.
    pub withheld: Vec<(WorkloadId, String, Resource)>,
    /// The objects that Flux never updates, each with the annotation that says so.
    skipped: Vec<(WorkloadId, String)>,
    /// The workloads that Argo CD deletes to change them.
    recreated: Vec<WorkloadId>,
    /// Each cluster's label, with a workload that a VPA there targets and that comes from this app.
    pub matched: BTreeSet<(String, WorkloadId)>,
}

impl Located {
    pub fn new(app: App, rendered: Result<render::Rendered, render::Error>) -> Self {
        let in_use = app.origin != Origin::Scanned;
        let (findings, withheld, skipped, recreated, matched) = Default::default();
        let mut located = Self { app, contents: None, findings, in_use, withheld, skipped, recreated, matched };
        match rendered {
            Ok(rendered) => located.take_in(rendered),
            Err(error) => located.note(failure(&located.app, &error)),
        }
        located
    }

    /// Git often keeps the deployer of an app that was switched off and deleted. It fails the run only if it is live.
    pub fn if_left_over(app: &App, tree: &Tree) -> Option<Self> {
        let path = app.source.path().filter(|path| !tree.is_dir(path) && !tree.is_file(path))?;
        let is_only_in_git = app.origin == Origin::Declared && app.live_on().next().is_none();
        let (kind, name) = app.deployers.first().filter(|_| is_only_in_git)?.kind_and_name();
        let cause = format!("the {kind} `{name}` deploys {path}, which does not exist; mend its path, or remove it");
        let mut located = Self::new(app.clone(), Err(render::Error::Failed(cause)));
        located.findings.iter_mut().for_each(|finding| finding.severity = Severity::Warning);
        Some(located)
    }

    fn take_in(&mut self, rendered: render::Rendered) {
        let namespace = self.app.namespace.as_deref();
        let (mut inventory, unreadable) = Inventory::from_objects(&rendered.objects, namespace);
        inventory.gitops = Vec::new();
        if matches!(self.app.source, Source::Directory(_)) {
            let skipped = |object| skipped_by_flux(object).map(|mark| (WorkloadId::of(object, namespace), mark));
            self.skipped = rendered.objects.iter().filter_map(skipped).collect();
        }
        let recreated = rendered.objects.iter().filter(|object| is_recreated(&self.app, object));
        self.recreated = recreated.map(|object| WorkloadId::of(object, namespace)).collect();
        let warn = |problem| Finding::new(Code::RenderFailed, problem).severity(Severity::Warning);
        unreadable.into_iter().map(warn).chain(rendered.warnings).for_each(|finding| self.note(finding));

        let (mut seen, mut repeated) = (HashSet::new(), BTreeSet::new());
        inventory.workloads.retain(|workload| {
            let is_first = workload.id.name.is_empty() || seen.insert(workload.id.clone());
            repeated.extend((!is_first).then(|| workload.id.clone()));
            is_first
        });
        self.contents = Some(Arc::new(inventory));
        for id in repeated {
            let message = format!("{} renders it twice, so it is not sized; remove one of the two.", self.app.id);
            self.withhold(&id, Finding::new(Code::Unwritable, message));
        }
    }

    /// All of a workload's sizes must stay, for the reason that `finding` gives.
    pub fn withhold(&mut self, id: &WorkloadId, finding: Finding) {
        let containers = self.workloads().iter().filter(|each| each.id == *id).flat_map(|each| &each.pod.containers);
        let all =
            Vec::from_iter(containers.flat_map(|each| Resource::ALL.map(|it| (id.clone(), each.name.clone(), it))));
        self.withheld.extend(all);
        self.note(finding.workload(id));
    }

    /// Withholds each size that comes from a `postBuild` variable which an unread source may set.
    pub fn withhold_uncertain_sizes(&mut self, renderer: &Renderer, tree: &Tree) {
        let variables = self.app.source.directory().and_then(|directory| directory.variables.as_ref());
        let Some(unread) = variables.filter(|_| self.contents.is_some()).map(|all| all.unread.join(" or ")) else {
            return;
        };
        for (workload, container, resource) in renderer.uncertain_sizes(tree, &self.app) {
            let message = format!(
                "Its {resource} stays: it comes from a `postBuild` variable that {unread} may set, which is not read. \
                 Set the variable under `substitute`, or in a ConfigMap in git that comes last in `substituteFrom`."
            );
            let finding = Finding::new(Code::SecretValues, message).workload(&workload);
            self.note(finding.container(&container).resource(resource));
            self.withheld.push((workload, container, resource));
        }
    }

    fn note(&mut self, finding: Finding) {
        self.findings.push(Finding { environment: self.app.environment.clone(), ..finding.app(&self.app.id) });
    }

    pub fn workloads(&self) -> &[Workload] {
        self.contents.as_ref().map_or(&[], |contents| &contents.workloads)
    }

    /// Without the Rollouts that borrow another's template.
    pub fn templates(&self) -> impl Iterator<Item = &Workload> {
        self.workloads().iter().filter(|workload| workload.workload_ref.is_none())
    }

    /// Whether someone has told its deployer to apply no change to it.
    pub fn is_suspended(&self, workload: &WorkloadId) -> bool {
        self.app.deliveries.iter().any(|each| each.suspended.is_some())
            || self.skipped.iter().any(|(id, _)| id == workload)
    }

    /// What its own deployers make of a change that is sound in git, each as a message.
    pub fn cautions(&self, change: &Change) -> Vec<String> {
        let delays = self.app.deliveries.iter().filter_map(|each| each.delay(&change.workload, &change.container));
        let marks = self.skipped.iter().filter(|(id, _)| *id == change.workload);
        let causes = delays.chain(marks.map(|(_, mark)| format!("it has `{mark}`, so Flux never updates it")));
        let recreated = self.recreated.contains(&change.workload).then_some(
            "Argo CD syncs it with `Force=true` and `Replace=true`, so this change takes all of its pods down at once. \
             Merge it when that is acceptable.",
        );
        causes.map(|cause| may_not_arrive(&cause)).chain(recreated.map(str::to_owned)).collect()
    }
}

/// A Job or a CronJob has no pods that are meant to stay up.
fn is_recreated(app: &App, object: &Value) -> bool {
    let annotation = text(&object["metadata"]["annotations"][SYNC_OPTIONS_ANNOTATION]);
    let by_argo_cd = app.deliveries.iter().filter(|each| matches!(each.deployer, Deployer::Application { .. }));
    // An app with no known deployer may be Argo CD's.
    let mut options = by_argo_cd.map(|each| &each.sync_options[..]).chain(app.deliveries.is_empty().then_some(&[][..]));
    !matches!(app.source, Source::Release(_))
        && options.any(|options| is_recreated_by_sync(options, annotation))
        && shapes::of(object).is_none_or(|shape| shape.runs != PodSchedule::OnSchedule)
}

fn failure(app: &App, error: &render::Error) -> Finding {
    match error {
        render::Error::RemoteHost(_) => Finding::new(Code::RemoteHost, format!("{} is skipped: {error}", app.id)),
        render::Error::Unsupported(_) => Finding::new(Code::Unwritable, format!("{} is skipped: {error}", app.id)),
        _ => {
            let severity = if app.origin == Origin::Scanned { Severity::Warning } else { Severity::Error };
            Finding::new(Code::RenderFailed, format!("{} does not render: {error}", app.id)).severity(severity)
        }
    }
}
