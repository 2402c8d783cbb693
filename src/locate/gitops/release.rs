//! An app for each Flux HelmRelease that a directory renders.

use serde_json::Value;

use super::objects::{Kind, Known, Seeker, list, optional, repository_path, text};
use super::{Discovered, flux};
use crate::model::{App, Deployer, Release, Source};

pub fn releases(parent: &App, objects: &[Value], discovered: &Discovered) -> Vec<App> {
    let Source::Directory(directory) = &parent.source else { return Vec::new() };
    let home = discovered.homes.get(&directory.path).unwrap_or(&directory.path);
    let all: Vec<&Value> = objects.iter().filter(|object| Kind::of(object) == Some(Kind::HelmRelease)).collect();
    let app = |object: &Value| {
        let (name, spec) = (text(&object["metadata"]["name"]).to_owned(), &object["spec"]);
        let own_namespace = optional(&object["metadata"]["namespace"]).or_else(|| parent.namespace.clone());
        let lookup = Lookup { objects, discovered, seeker: Seeker { namespace: own_namespace.as_deref(), home } };
        let (references, foreign_chart) = lookup.references(spec);

        let namespace = own_namespace.clone().unwrap_or_else(|| "default".to_owned());
        let has_namesake = all.iter().filter(|other| other["metadata"]["name"] == name).count() > 1;
        let id =
            if has_namesake { format!("{}:{namespace}/{name}", parent.id) } else { format!("{}:{name}", parent.id) };
        let deployers = vec![Deployer::FluxRelease { namespace: namespace.clone(), name: name.clone() }];
        let release =
            Release { directory: directory.clone(), name, namespace, references: references.into(), foreign_chart };
        App {
            id,
            environment: parent.environment.clone(),
            namespace: optional(&spec["targetNamespace"]).or(own_namespace),
            source: Source::Release(release),
            origin: parent.origin,
            deployers,
            whereabouts: parent.whereabouts.clone(),
        }
    };
    // One with no chart is a patch that a scan came upon.
    let has_chart = |object: &&&Value| object["spec"]["chart"].is_object() || object["spec"]["chartRef"].is_object();
    all.iter().filter(has_chart).map(|object| app(object)).collect()
}

struct Lookup<'a> {
    /// The directory's own, which come first.
    objects: &'a [Value],
    discovered: &'a Discovered,
    seeker: Seeker<'a>,
}

impl Lookup<'_> {
    /// What a HelmRelease names outside its directory, and why its chart is not in this checkout.
    fn references(&self, spec: &Value) -> (Vec<Value>, Option<String>) {
        let known = &self.discovered.known;
        let elsewhere = |reference: &Value, seeker| Some(Value::clone(&known.find(reference, seeker)?.object));
        let maps = list(&spec["valuesFrom"]).iter().filter(|reference| self.own(reference).is_none());
        let maps = maps.filter_map(|reference| known.config_map(reference, self.seeker));
        let mut references: Vec<Value> = maps.map(|found| Value::clone(&found.object)).collect();

        let named = self.own(&spec["chartRef"]).cloned().or_else(|| elsewhere(&spec["chartRef"], self.seeker));
        // A HelmChart's spec is the same as the template in a HelmRelease, but its source is in its own namespace.
        let chart = named.as_ref().map_or(&spec["chart"]["spec"], |object| &object["spec"]);
        let seeker =
            Seeker { namespace: spec["chartRef"]["namespace"].as_str().or(self.seeker.namespace), ..self.seeker };
        let source = &chart["sourceRef"];
        let foreign = (source["kind"] == "GitRepository").then(|| self.foreign_chart(known, chart, seeker)).flatten();
        references.extend(self.own(source).is_none().then(|| elsewhere(source, seeker)).flatten());
        references.extend(named);
        (references, foreign)
    }

    fn own(&self, reference: &Value) -> Option<&Value> {
        let wanted = reference["namespace"].as_str().or(self.seeker.namespace);
        self.objects.iter().find(|object| {
            let namespace = object["metadata"]["namespace"].as_str();
            object["kind"] == reference["kind"]
                && object["metadata"]["name"] == reference["name"]
                && namespace.zip(wanted).is_none_or(|(a, b)| a == b)
        })
    }

    fn foreign_chart(&self, known: &Known, chart: &Value, seeker: Seeker) -> Option<String> {
        let path = text(&chart["chart"]);
        let tree = &self.discovered.tree;
        let is_here =
            repository_path(path).is_some_and(|path| tree.is_file(&path.child("Chart.yaml")) || tree.is_file(&path));
        let elsewhere = flux::check_source(known, &chart["sourceRef"], seeker, is_here).err()?;
        Some(format!("its chart `{path}` is not in this checkout: the HelmRelease {}", elsewhere.cause()))
    }
}
