//! An app for each Flux HelmRelease that a directory renders.

use serde_json::Value;

use super::flux::{self, BOOTSTRAP};
use super::objects::{Known, ObjectKind, Referrer};
use crate::model::skipped_by_flux;
use crate::model::{App, Delivery, Deployer, Release, RepoPath, Source};
use crate::specs::flux::{HelmChart, HelmRelease, Reference};
use crate::specs::{self, given};
use crate::tree::Tree;
use crate::yaml::{text, word};

/// `objects` are what `parent` renders, and `home` is the [`crate::model::Chain::home`] of its deployer.
pub fn releases(tree: &Tree, known: &Known, parent: &App, home: &RepoPath, objects: &[Value]) -> Vec<App> {
    let Source::Directory(directory) = &parent.source else { return Vec::new() };
    let all: Vec<&Value> = objects.iter().filter(|object| ObjectKind::of(object) == ObjectKind::HelmRelease).collect();
    let app = |object: &Value| {
        // The render of one that is malformed says so.
        let spec: HelmRelease = specs::read(&object["spec"]).unwrap_or_default();
        let name = text(&object["metadata"]["name"]).to_owned();
        let own_namespace = word(&object["metadata"]["namespace"]).or_else(|| parent.namespace.clone());
        let referrer = Referrer { namespace: own_namespace.as_deref(), home };
        let lookup = ReleaseLookup { tree, known, parent, objects, referrer };

        let namespace = own_namespace.clone().unwrap_or_else(|| "default".to_owned());
        let has_namesake = all.iter().filter(|other| other["metadata"]["name"] == name).count() > 1;
        let id =
            if has_namesake { format!("{}:{namespace}/{name}", parent.id) } else { format!("{}:{name}", parent.id) };
        let deployer =
            Deployer::Object { kind: Deployer::HELM_RELEASE, namespace: namespace.clone(), name: name.clone() };
        let delivery =
            Delivery { suspended: lookup.suspension(object, &name, &spec), ..Delivery::by(deployer.clone()) };
        let mut release = Release { directory: directory.clone(), name, namespace, ..Release::default() };
        release.capabilities = known.clusters.capabilities(parent.cluster_names());
        lookup.add_references(&spec, &mut release);
        // The parent applies the HelmRelease, and never sees the workloads.
        let above = parent.deliveries.iter().map(|each| Delivery {
            ignored: Vec::new(),
            sync_options: Vec::new(),
            ..each.clone()
        });
        App {
            environment: parent.environment.clone(),
            namespace: given(&spec.target_namespace).or_else(|| own_namespace.clone()),
            parent: Some(parent.id.clone()),
            deployers: vec![deployer],
            deliveries: above.chain([delivery]).collect(),
            chains: parent.chains.clone(),
            ..App::new(id, Source::Release(release), parent.origin)
        }
    };
    // One with no chart is a patch that a scan came upon.
    let has_chart = |object: &&&Value| object["spec"]["chart"].is_object() || object["spec"]["chartRef"].is_object();
    all.iter().filter(has_chart).map(|object| app(object)).collect()
}

struct ReleaseLookup<'a> {
    tree: &'a Tree,
    known: &'a Known,
    parent: &'a App,
    /// The directory's own, which come first.
    objects: &'a [Value],
    referrer: Referrer<'a>,
}

impl ReleaseLookup<'_> {
    /// Adds what a HelmRelease names outside its directory, and what its GitRepository makes of its chart.
    fn add_references(&self, spec: &HelmRelease, release: &mut Release) {
        let elsewhere =
            |reference: &Reference, referrer| Some(Value::clone(&self.known.find(reference, referrer)?.object));
        let maps = spec.values_from.iter().map(|each| &each.object).filter(|reference| self.own(reference).is_none());
        let maps = maps.filter_map(|reference| self.known.config_map(reference, self.referrer));
        let mut references: Vec<Value> = maps.map(|found| Value::clone(&found.object)).collect();

        let chart_ref = spec.chart_ref.as_ref();
        let named = chart_ref.and_then(|each| self.own(each).cloned().or_else(|| elsewhere(each, self.referrer)));
        // A HelmChart's spec is the same as the template in a HelmRelease, but its source is in its own namespace.
        let chart: HelmChart = match &named {
            Some(object) => specs::read(&object["spec"]).unwrap_or_default(),
            None => spec.chart.spec.clone(),
        };
        let namespace = chart_ref.and_then(|each| each.namespace.as_deref()).or(self.referrer.namespace);
        let (source, referrer) = (&chart.source_ref, Referrer { namespace, ..self.referrer });
        if source.kind == "GitRepository" {
            let cause = |cause| format!("its chart `{}` is not in this checkout: the HelmRelease {cause}", chart.chart);
            release.foreign_chart = self.foreign_chart(&chart, referrer).map(cause);
            release.chart_artifact = flux::artifact_of(self.known, source, referrer);
        }
        references.extend(self.own(source).is_none().then(|| elsewhere(source, referrer)).flatten());
        references.extend(named);
        release.references = references.into();
    }

    fn own(&self, reference: &Reference) -> Option<&Value> {
        self.objects.iter().find(|object| reference.names(object, self.referrer.namespace))
    }

    /// Why the chart is not the one at its path here.
    fn foreign_chart(&self, chart: &HelmChart, referrer: Referrer) -> Option<String> {
        let exists = |path: RepoPath| self.tree.is_chart(&path) || self.tree.is_file(&path);
        let source = &chart.source_ref;
        let checked =
            flux::check_source(self.known, source, referrer, RepoPath::from_root(&chart.chart).is_some_and(exists));
        if let Err(elsewhere) = checked {
            return Some(elsewhere.cause().to_owned());
        }
        // Where the path alone has decided, the source of the HelmRelease itself shows which repository this is.
        let (own_name, own_url) = self.parent.deliveries.iter().find_map(|each| each.git_repository.as_ref())?;
        match self.known.repositories(source, referrer).first() {
            Some(theirs) => (self.known.tracking.tells_apart(own_url, &theirs.url))
                .then(|| format!("reads the {}, which is another repository", source.title())),
            None => (source.name != *own_name && source.name != BOOTSTRAP)
                .then(|| format!("reads the {}, which was found neither in git nor live", source.title())),
        }
    }

    /// Why new values would not reach the release.
    fn suspension(&self, object: &Value, name: &str, spec: &HelmRelease) -> Option<String> {
        let itself = Reference { kind: "HelmRelease".to_owned(), name: name.to_owned(), namespace: None };
        let mut live = self.known.candidates(&itself, self.referrer).into_iter();
        if spec.suspend || live.any(|found| found.spec::<HelmRelease>().is_ok_and(|spec| spec.suspend)) {
            return Some(format!("the {} is suspended", itself.title()));
        }
        let maps = spec.values_from.iter().map(|each| &each.object).filter(|each| each.kind == "ConfigMap");
        let mut holders = [(&itself, object)].into_iter().chain(maps.filter_map(|each| Some((each, self.own(each)?))));
        holders.find_map(|(named, object)| Some(format!("the {} has `{}`", named.title(), skipped_by_flux(object)?)))
    }
}
