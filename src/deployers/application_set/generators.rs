//! The sets of parameters that a generator gives. An error is the rest of a sentence about the ApplicationSet.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::git;
use super::template::{Parameters, Templates, flatten, normalize};
use crate::deployers::clusters::{KnownCluster, LOCAL_NAME, LOCAL_SERVER, SECRET_TYPE_LABEL};
use crate::deployers::expander::ExpandContext;
use crate::deployers::objects::Found;
use crate::model::RepoPath;
use crate::specs::application_set::{ClusterGenerator, LabelSelector, MergeGenerator};
use crate::yaml::{list, text};
use crate::{specs, yaml};

/// How many Argo CD and Flux objects may come of one root.
pub const MAX_APPS: usize = 10_000;

#[derive(Clone, Default)]
pub struct ParameterSet {
    pub values: Parameters,
    /// The git generators' files that they come from.
    pub files: Vec<RepoPath>,
}

pub struct Generators<'a> {
    pub context: ExpandContext<'a>,
    pub templates: Templates<'a>,
    pub set: &'a Found,
    /// Why there may be more sets than were given.
    pub gap: RefCell<Option<String>>,
}

/// A generator's kind, and its settings.
pub fn kind_of(generator: &Value) -> Option<(&String, &Value)> {
    generator.as_object()?.iter().find(|(key, _)| *key != "selector")
}

pub fn too_many() -> String {
    format!("generates more than the limit of {MAX_APPS} apps")
}

fn read<T: DeserializeOwned>(spec: &Value) -> Result<T, String> {
    specs::read(spec).map_err(|cause| format!("has a generator that {cause}"))
}

fn plain(values: Parameters) -> ParameterSet {
    ParameterSet { values, files: Vec::new() }
}

impl Generators<'_> {
    /// `outer` are the parameters of a matrix's first generator, for its second.
    pub fn run(&self, generator: &Value, outer: &Parameters) -> Result<Vec<ParameterSet>, String> {
        let Some((kind, spec)) = kind_of(generator) else { return Err("has an empty generator".to_owned()) };
        let mut sets = match kind.as_str() {
            "list" => self.list(spec)?,
            "clusters" => self.clusters(spec, outer)?,
            "git" => {
                let sets = git::generate(self.context, &read(spec)?, self.templates.is_go)?.into_iter();
                let sets = sets.map(|(values, file)| ParameterSet { values, files: Vec::from_iter(file) });
                self.with_values(spec, sets.collect(), outer)?
            }
            "matrix" => self.matrix(spec, outer)?,
            "merge" => self.merge(spec, outer)?,
            other => {
                self.gap.replace(Some(format!("has a `{other}` generator, which git cannot answer")));
                Vec::new()
            }
        };
        if let Some(selector) = generator.get("selector") {
            let selector: LabelSelector = read(selector)?;
            sets.retain(|set| selector.selects(&flatten(&set.values)));
        }
        if sets.len() > MAX_APPS { Err(too_many()) } else { Ok(sets) }
    }

    fn list(&self, spec: &Value) -> Result<Vec<ParameterSet>, String> {
        let more = yaml::old_values(text(&spec["elementsYaml"]));
        let more = more.map_err(|error| format!("cannot read its `elementsYaml`, {error}"))?;
        let set = |element: &Value| {
            let own = element.as_object().ok_or("has a list element that is no mapping")?;
            let is_text = |(key, value): (&String, &Value)| match value.as_object() {
                Some(values) if key == "values" => values.values().all(Value::is_string),
                _ => value.is_string(),
            };
            if !self.templates.is_go && !own.iter().all(is_text) {
                return Err("has a list element with a value that is no string, which needs `goTemplate`".to_owned());
            }
            Ok(plain(self.in_syntax(own.clone())))
        };
        list(&spec["elements"]).iter().chain(more.iter().flat_map(list)).map(set).collect()
    }

    fn clusters(&self, settings: &Value, outer: &Parameters) -> Result<Vec<ParameterSet>, String> {
        let spec: ClusterGenerator = read(settings)?;
        let (known, sees_local) = self.context.known.clusters.seen_from(&self.set.above);
        // No template may print what is not known.
        let written = self.set.object["spec"].to_string();
        let needs_labels =
            spec.selector.keys().any(|key| key != SECRET_TYPE_LABEL) || written.contains("metadata.labels");
        let needs_annotations = written.contains("metadata.annotations");
        let mut sets = Vec::new();
        for &cluster in &known {
            let mut labels = cluster.labels.clone().unwrap_or_default();
            labels.insert(SECRET_TYPE_LABEL.to_owned(), "cluster".to_owned());
            if cluster.labels.is_none() && (needs_labels || needs_annotations && cluster.annotations.is_empty()) {
                let gap = format!("asks for the labels of cluster `{}`, which `clusters` can give", cluster.name);
                self.gap.replace(Some(gap));
            } else if spec.selector.selects(&labels) {
                sets.push(of_cluster(cluster, &labels));
            }
        }
        if sees_local && spec.selector.keys().next().is_none() && !known.iter().any(|each| each.is_local()) {
            sets.push(json!({"name": LOCAL_NAME, "nameNormalized": LOCAL_NAME, "server": LOCAL_SERVER, "project": ""}));
        }
        if known.is_empty() {
            self.gap
                .replace(Some("generates from clusters, and `clusters` in the config names none for it".to_owned()));
        }
        let sets = sets.iter().filter_map(Value::as_object).map(|set| plain(self.in_syntax(set.clone())));
        let sets = self.with_values(settings, sets.collect(), outer)?;
        if !spec.flat_list {
            return Ok(sets);
        }
        let all = sets.into_iter().map(|set| Value::from(set.values)).collect();
        Ok(vec![plain(Parameters::from_iter([("clusters".to_owned(), all)]))])
    }

    fn in_syntax(&self, nested: Parameters) -> Parameters {
        match self.templates.is_go {
            true => nested,
            false => flatten(&nested).into_iter().map(|(key, value)| (key, value.into())).collect(),
        }
    }

    /// A generator's `values` are filled in with its own parameters.
    fn with_values(
        &self,
        spec: &Value,
        mut sets: Vec<ParameterSet>,
        outer: &Parameters,
    ) -> Result<Vec<ParameterSet>, String> {
        if spec["values"].is_object() {
            let all = Vec::from_iter(sets.iter().map(|set| overlaid(outer, &set.values)));
            let filled = self.templates.fill(&spec["values"], &Vec::from_iter(&all))?;
            for (set, values) in sets.iter_mut().zip(filled) {
                let values = self.in_syntax(Parameters::from_iter([("values".to_owned(), values)]));
                set.values = overlaid(&set.values, &values);
            }
        }
        Ok(sets)
    }

    fn matrix(&self, spec: &Value, outer: &Parameters) -> Result<Vec<ParameterSet>, String> {
        let [first, second] = list(&spec["generators"]) else {
            return Err("has a matrix without exactly two generators".to_owned());
        };
        let firsts = self.run(first, outer)?;
        // The second one's `values` need its own parameters too, so they wait for those.
        let (mut second, kind) = (second.clone(), kind_of(second).map_or("", |(kind, _)| kind));
        let values = second.get_mut(kind).and_then(|spec| spec.as_object_mut()?.remove("values"));
        let seconds = self.templates.fill(&second, &Vec::from_iter(firsts.iter().map(|set| &set.values)))?;
        let mut sets = Vec::new();
        for (first, mut second) in firsts.iter().zip(seconds) {
            if let Some((spec, values)) = second.get_mut(kind).and_then(Value::as_object_mut).zip(values.clone()) {
                spec.insert("values".to_owned(), values);
            }
            for other in self.run(&second, &overlaid(outer, &first.values))? {
                let clashes =
                    |(key, value): &(&String, &Value)| first.values.get(*key).is_some_and(|own| own != *value);
                if let Some((key, _)) = other.values.iter().find(clashes).filter(|_| !self.templates.is_go) {
                    return Err(format!("has a matrix whose generators both give `{key}`"));
                }
                let files = [&first.files[..], &other.files].concat();
                sets.push(ParameterSet { values: overlaid(&other.values, &first.values), files });
            }
            if sets.len() > MAX_APPS {
                return Err(too_many());
            }
        }
        Ok(sets)
    }

    fn merge(&self, spec: &Value, outer: &Parameters) -> Result<Vec<ParameterSet>, String> {
        let MergeGenerator { merge_keys } = read(spec)?;
        let key =
            |set: &ParameterSet| json!(Vec::from_iter(merge_keys.iter().map(|it| set.values.get(it)))).to_string();
        let keyed = |generator: &Value| {
            let sets = self.run(generator, outer)?;
            let positions: HashMap<String, usize> = sets.iter().map(key).zip(0..).collect();
            match positions.len() == sets.len() {
                true => Ok((sets, positions)),
                false => Err("has a merge in which two sets of one generator have the same `mergeKeys`".to_owned()),
            }
        };
        let Some((first, later)) = list(&spec["generators"]).split_first() else { return Ok(Vec::new()) };
        let (mut sets, positions) = keyed(first)?;
        let gap = self.gap.take();
        for generator in later {
            for other in keyed(generator)?.0 {
                let Some(set) = positions.get(&key(&other)).and_then(|&at| sets.get_mut(at)) else { continue };
                set.values = overlaid(&set.values, &other.values);
                set.files.extend(other.files);
            }
        }
        // What a later generator would override is not known, so no set is certain.
        self.gap.replace(gap).map_or(Ok(sets), Err)
    }
}

fn of_cluster(cluster: &KnownCluster, labels: &BTreeMap<String, String>) -> Value {
    json!({
        "name": cluster.name,
        "nameNormalized": normalize(&cluster.name),
        // A destination with the name in place of an unknown URL still leads back to the cluster.
        "server": cluster.server.as_ref().unwrap_or(&cluster.name),
        "project": cluster.project,
        "metadata": {"labels": labels, "annotations": cluster.annotations},
    })
}

/// Mappings merge in depth.
fn overlaid(under: &Parameters, over: &Parameters) -> Parameters {
    let mut merged = under.clone();
    for (key, value) in over {
        yaml::overlay(merged.entry(key).or_insert(Value::Null), value.clone());
    }
    merged
}
