//! A chart and its values in a scratch directory, for `helm template` to render as often as needed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Map, Value};

use super::chart::{self, Stager, write};
use super::command::{failed_lookup, program, summary};
use super::fetch::Charts;
use super::install::Install;
use super::post_render;
use crate::model::{Capabilities, ChartLocation, Code, Engine, Finding, RepoPath, WorkloadId};
use crate::render::artifact::Filter;
use crate::render::error::Error;
use crate::render::program::{Network, Outcome, Scratch};
use crate::render::tools::{Purpose, Rendered, Tools};
use crate::render::{manifests, outputs};
use crate::shapes::Operator;
use crate::tree::Tree;
use crate::yaml;

/// With no cluster Helm knows only the built-in APIs. Charts leave out their VPAs without the first of these, and
/// some refuse to render without the others.
const API_VERSIONS: [&str; 4] = [
    "autoscaling.k8s.io/v1",
    "autoscaling.k8s.io/v1/VerticalPodAutoscaler",
    "monitoring.coreos.com/v1",
    "monitoring.coreos.com/v1/ServiceMonitor",
];
const DUMP_KIND: &str = "RightsizerValues";
/// Helm's namespace when it is given none.
const DEFAULT_NAMESPACE: &str = "default";

pub struct StagedChart<'a> {
    pub install: Install,
    /// The deployer checks a schema that has a part in another file. Only [`Self::check_schema`] checks the rest.
    pub has_partial_schema: bool,
    tools: &'a Tools,
    purpose: Purpose,
    is_afresh: bool,
    scratch: Scratch,
    layer_files: Vec<PathBuf>,
}

impl<'a> StagedChart<'a> {
    pub(super) fn new(charts: Charts<'a>, tree: &Tree, mut install: Install, purpose: Purpose) -> Result<Self, Error> {
        let (tree, path) = charts.open(tree, &install.chart, install.plain_http)?;
        let tree = &as_flux_sees(&tree, &path, &install);
        let scratch = Scratch::new().map_err(Error::aborted)?;
        let (mut stager, chart) = (Stager::new(charts), chart_directory(&scratch));
        match install.chart {
            ChartLocation::Local(_) | ChartLocation::Git { .. } => stager.local(tree, &path, &chart)?,
            ChartLocation::Remote { .. } => stager.pulled(tree, &chart)?,
        }
        // With a part left out, a schema can refuse values that the whole allows.
        let has_partial_schema = stager.has_open_schema && !install.skips_schema;
        install.skips_schema |= has_partial_schema;

        let mut layer_files = Vec::new();
        for (index, layer) in install.layers.iter().enumerate() {
            let file = scratch.repository().join(format!("layer-{}.yaml", index + 1));
            write(&file, &layer.text.as_deref().map_or_else(|| yaml::emit(&layer.values), str::to_owned))?;
            layer_files.push(file);
        }
        let staged =
            Self { install, has_partial_schema, tools: charts.tools, purpose, is_afresh: false, scratch, layer_files };
        staged.replace_defaults(tree)?;
        Ok(staged)
    }

    /// Helm then runs for each render, and its output is not kept.
    pub fn afresh(self) -> Self {
        Self { is_afresh: true, ..self }
    }

    fn replace_defaults(&self, tree: &Tree) -> Result<(), Error> {
        if self.install.default_files.is_empty() {
            return Ok(());
        }
        let mut defaults = Value::Object(Map::new());
        for file in &self.install.default_files {
            if tree.is_file(file) || !self.install.may_lack_default_files {
                yaml::overlay(&mut defaults, read_values(tree, file)?);
            }
        }
        write(&chart_directory(&self.scratch).join("values.yaml"), &yaml::emit(&defaults))
    }

    /// The chart with its dependencies. Its Chart.yaml is at the root.
    pub fn files(&self) -> Result<Tree, Error> {
        Ok(Tree::working(&chart_directory(&self.scratch))?)
    }

    pub fn render(&self) -> Result<Rendered, Error> {
        let unread = self.install.unread.join(" and ");
        let objects = self.objects(None).map_err(|error| match error {
            // The deployer has those values, so the app may well be sound.
            Error::Failed(cause) if !unread.is_empty() => Error::Unsupported(format!(
                "it does not render without the values in {unread}, which are not read: {cause}"
            )),
            error => error,
        })?;
        Ok(Rendered { objects, engine: Engine::Helm, warnings: self.warnings() })
    }

    /// Stands for all that [`Self::render`] depends on, but the programs.
    pub fn digest(&self) -> Result<String, Error> {
        let Install { skips_schema, namespace, post_renderers, .. } = &self.install;
        let (command, files) = (self.command(None, *skips_schema)?, outputs::digest(&self.scratch.repository())?);
        let (arguments, kinds) = (Vec::from_iter(command.get_args()), &self.tools.kinds);
        Ok(format!("{files} {arguments:?} {namespace:?} {post_renderers:?} {kinds:?}"))
    }

    pub fn warnings(&self) -> Vec<Finding> {
        let unread = self.install.unread.join(" and ");
        let warning = (!unread.is_empty()).then(|| {
            let message = format!(
                "Release `{}` takes values from {unread}, which are not read. If they set sizes, the current values \
                 here may be wrong, and a change may have no effect; keep sizes in `spec.values`.",
                self.install.release
            );
            Finding::new(Code::SecretValues, message)
        });
        warning.into_iter().collect()
    }

    /// The objects with one more layer on top. No schema is checked, since the layer may hold markers. Hooks are among
    /// them, since a key may size those too.
    pub fn try_layer(&self, layer: &Value) -> Result<Vec<Value>, Error> {
        self.objects(Some(&self.trial_file(layer)?))
    }

    /// Renders with one more layer on top, which the schema must allow.
    pub fn check_schema(&self, layer: &Value) -> Result<(), Error> {
        self.run_helm(Some(&self.trial_file(layer)?), false).map(drop)
    }

    fn trial_file(&self, layer: &Value) -> Result<PathBuf, Error> {
        let file = self.scratch.repository().join("trial.yaml");
        write(&file, &yaml::emit(layer))?;
        Ok(file)
    }

    /// The values that the templates see, those of subcharts included.
    pub fn values(&self) -> Result<Value, Error> {
        let (files, own) = (self.files()?, RepoPath::root().child("values.yaml"));
        let mut values = if files.is_file(&own) { read_values(&files, &own)? } else { Map::new().into() };
        yaml::overlay(&mut values, self.install.merged());
        if files.is_dir(&RepoPath::root().child("charts")) {
            yaml::overlay(&mut values, self.values_by_helm()?);
        }
        Ok(values)
    }

    /// Aliases, imports, globals and packed subcharts are Helm's business, so a template prints what it makes of them.
    fn values_by_helm(&self) -> Result<Value, Error> {
        let template = chart_directory(&self.scratch).join("templates").join("rightsizer-values.yaml");
        write(&template, &format!("apiVersion: v1\nkind: {DUMP_KIND}\njson: {{{{ toJson .Values | toJson }}}}\n"))?;
        let objects = self.template(None);
        write(&template, "")?;
        let dump = objects?.into_iter().find(|object| object["kind"] == DUMP_KIND).unwrap_or_default();
        let values = dump["json"].as_str().and_then(|json| serde_json::from_str(json).ok());
        Ok(values.unwrap_or_else(|| Map::new().into()))
    }

    fn objects(&self, trial: Option<&Path>) -> Result<Vec<Value>, Error> {
        let apply = |objects, fields| post_render::apply(self.tools, objects, fields, self.purpose);
        let mut objects = self.install.post_renderers.iter().try_fold(self.template(trial)?, apply)?;
        Operator::attach(&self.tools.kinds, &mut objects);
        Ok(objects)
    }

    fn template(&self, trial: Option<&Path>) -> Result<Vec<Value>, Error> {
        self.run_helm(trial, self.install.skips_schema || trial.is_some())
    }

    fn command(&self, trial: Option<&Path>, skips_schema: bool) -> Result<Command, Error> {
        let install = &self.install;
        let mut command = self.scratch.command(&program()?, Network::Unused);
        command.args(["template", "--skip-tests"]).args(trial.is_none().then_some("--no-hooks"));
        command.arg(format!("--namespace={}", install.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE)));
        let Capabilities { kube_version, api_versions } = &install.capabilities;
        command.args(kube_version.iter().map(|version| format!("--kube-version={version}")));
        let api_versions = API_VERSIONS.into_iter().chain(api_versions.iter().map(String::as_str));
        command.args(api_versions.map(|version| format!("--api-versions={version}")));
        command.args(skips_schema.then_some("--skip-schema-validation"));
        // By name alone, since Helm splits this flag at commas.
        let names = self.layer_files.iter().map(PathBuf::as_path).chain(trial).filter_map(Path::file_name);
        command.args(names.map(|name| format!("--values={}", name.display())));
        command.args(["--", &install.release, "./chart"]);
        Ok(command)
    }

    fn run_helm(&self, trial: Option<&Path>, skips_schema: bool) -> Result<Vec<Value>, Error> {
        let (install, mut command) = (&self.install, self.command(trial, skips_schema)?);
        let failed =
            |cause: String| Error::Failed(format!("helm cannot render release `{}`: {cause}", install.release));
        let outcome = match self.is_afresh {
            true => self.scratch.run(&mut command, self.tools.time_limit),
            false => self.tools.outputs.run(&self.scratch, &mut command, self.tools.time_limit),
        };
        let output = match outcome
            .map_err(|error| Error::aborted(error.context(format!("release `{}` was not rendered", install.release))))?
        {
            Outcome::Printed(output) => output,
            Outcome::Complained(complaint) if let Some(place) = failed_lookup(&self.files()?, &complaint) => {
                return Err(Error::Unsupported(format!(
                    "its chart needs what `lookup` finds on the cluster, at {place}; set its sizes by hand"
                )));
            }
            Outcome::Complained(complaint) => return Err(failed(summary(&complaint))),
        };
        let documents = yaml::old_values(&output).map_err(|error| failed(format!("in the output, {error}")))?;
        let mut objects = Vec::new();
        documents.iter().for_each(|document| manifests::flatten(document, &mut objects));
        if install.namespace.is_none() {
            objects.iter_mut().for_each(forget_default_namespace);
        }
        // A template that ranges over `keys` prints its objects in any order, and renders are compared by position.
        objects.sort_by_cached_key(|object| WorkloadId::of(object, None));
        Ok(objects)
    }
}

/// The tree without those of a chart's files that are not in Flux's artifact.
fn as_flux_sees(tree: &Tree, path: &RepoPath, install: &Install) -> Tree {
    let Some(artifact) = &install.artifact else { return tree.clone() };
    let mut files = BTreeSet::from_iter(install.default_files.iter().cloned());
    chart::survey(tree, path, &mut files, &mut BTreeSet::new());
    Filter::new(tree, artifact).apply(files)
}

/// An app with no namespace takes that of the live workloads that it matches.
fn forget_default_namespace(object: &mut Value) {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, value| key != "namespace" || value != DEFAULT_NAMESPACE);
    }
}

fn chart_directory(scratch: &Scratch) -> PathBuf {
    scratch.repository().join("chart")
}

fn read_values(tree: &Tree, file: &RepoPath) -> Result<Value, Error> {
    yaml::helm_values(&tree.text(file)?).map_err(|error| Error::Failed(format!("{file}, {error}")))
}
