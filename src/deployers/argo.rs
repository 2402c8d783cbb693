//! Turns each source of an Argo CD Application into an app, or says why it cannot be written.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::argo_values::ValuesFiles;
use super::delays::ignored_sizes;
use super::expander::{ExpandContext, Expander, Expansion, GitSource, Unwritable, amendments, components, is_empty};
use super::identity::{Elsewhere, Revision};
use super::objects::{Found, ObjectKind, nearness};
use crate::model::{
    App, Build, Chart, ChartLocation, Delivery, Deployer, Directory, Layer, Manifests, OVERRIDE_FILE_STEM, RepoPath,
    SKIP_RECONCILE_ANNOTATION, Source, SourceField,
};
use crate::render;
use crate::specs::{self, argo, given};
use crate::tree::Tree;

/// Argo CD's own chart for Applications.
pub const APPS_CHART: &str = "argocd-apps";
const USUAL_NAMESPACE: &str = "argocd";

pub struct ArgoCd;

impl Expander for ArgoCd {
    fn kinds(&self) -> &'static [(&'static str, &'static str)] {
        &[("argoproj.io", "Application"), ("argoproj.io", "ApplicationSet")]
    }

    /// The API group would not tell, since Rollouts and Workflows have it too.
    fn may_be_rendered_from(&self, template: &str) -> bool {
        static MENTION: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(&format!(r#"kind"?:\s*["']?Application|name:\s*{APPS_CHART}"#)).ok());
        MENTION.as_ref().is_some_and(|mention| mention.is_match(template))
    }

    fn expand(&self, context: ExpandContext, found: &Found) -> Vec<Expansion> {
        if found.kind != ObjectKind::Application {
            return Vec::new();
        }
        let spec: argo::Application = match found.spec() {
            Ok(spec) => spec,
            Err(cause) => {
                return vec![Expansion::Unwritable(unwritable(found, None, Obstacle(cause.to_string(), None)), None)];
            }
        };
        let application = ApplicationReader { context, found, spec: &spec };
        spec.sources().into_iter().filter_map(|(field, source)| application.expansion(field, source)).collect()
    }

    fn git_sources(&self, found: &Found) -> Vec<GitSource> {
        let spec: argo::Application = found.spec_of(ObjectKind::Application).unwrap_or_default();
        let sources =
            spec.sources().into_iter().filter_map(|(_, source)| specs::read::<argo::ApplicationSource>(source).ok());
        let git_source = |source: argo::ApplicationSource| GitSource {
            revision: Revision::of_argo(&source.target_revision).name().to_owned(),
            path: RepoPath::from_root(&source.path),
            url: source.repo_url,
        };
        sources.map(git_source).collect()
    }
}

struct ApplicationReader<'a> {
    context: ExpandContext<'a>,
    found: &'a Found,
    spec: &'a argo::Application,
}

/// The rest of a sentence that starts with the Application, and the directory if it is here.
struct Obstacle(String, Option<RepoPath>);

impl From<specs::Malformed> for Obstacle {
    fn from(cause: specs::Malformed) -> Self {
        Self(cause.to_string(), None)
    }
}

struct Resolved {
    id: String,
    source: Source,
    /// Its override files and values files.
    files: Vec<RepoPath>,
    /// Why `source` may not render as it does in Argo CD, each as the rest of a sentence.
    doubts: Vec<String>,
}

fn deployer(found: &Found) -> Deployer {
    Deployer::Application { namespace: found.namespace.clone(), name: found.name().to_owned() }
}

fn unwritable(found: &Found, namespace: Option<String>, Obstacle(cause, path): Obstacle) -> Unwritable {
    let reason = format!("the Argo CD Application `{}` {cause}", found.name());
    Unwritable { deployer: deployer(found), namespace, reason, path }
}

impl ApplicationReader<'_> {
    /// `None` for a source that deploys nothing: a patch of another, or one that only holds values files.
    fn expansion(&self, field: SourceField, written: &Value) -> Option<Expansion> {
        let namespace = given(&self.spec.destination.namespace);
        let decline = |obstacle, app| Expansion::Unwritable(unwritable(self.found, namespace.clone(), obstacle), app);
        let source: argo::ApplicationSource = match specs::read(written) {
            Ok(source) => source,
            Err(cause) => return Some(decline(Obstacle::from(cause), None)),
        };
        if source.repo_url.is_empty() || source.path.is_empty() && source.chart.is_empty() && !source.alias.is_empty() {
            return None;
        }
        let (instance, alternative) = self.instance();
        let mut resolved = match self.resolve(field, written, &source, &instance) {
            Ok(resolved) => resolved,
            Err(obstacle) => return Some(decline(obstacle, None)),
        };
        if let Some(other) = alternative
            && !self.resolve(field, written, &source, &other).is_ok_and(|other| other.files == resolved.files)
        {
            resolved.doubts.push(format!(
                "reads other files as `{instance}` than as `{other}`, and only its live object tells which Argo CD calls it"
            ));
        }
        let argo::Destination { server, name, .. } = &self.spec.destination;
        let address = given(server).or_else(|| given(name));
        let destination = address.and_then(|it| self.context.known.clusters.destination(&it, server.is_empty()));
        let mut app = App {
            namespace: namespace.clone(),
            deployers: vec![deployer(self.found)],
            deliveries: vec![self.delivery(field)],
            ..self.found.app(resolved.id, resolved.source, destination)
        };
        app.chains.iter_mut().for_each(|chain| chain.source = Some(field));
        Some(match resolved.doubts.into_iter().next() {
            Some(doubt) => {
                decline(Obstacle(doubt, app.source.directory().map(|each| each.path.clone())), Some(Box::new(app)))
            }
            None => Expansion::app(app, inline(written), self.found),
        })
    }

    /// Its name within Argo CD, which starts with its namespace unless that is Argo CD's own. Where that is not known,
    /// the less likely name comes second.
    fn instance(&self) -> (String, Option<String>) {
        let name = self.found.name().to_owned();
        let Some(namespace) = self.found.namespace.as_deref() else { return (name, None) };
        let qualified = format!("{namespace}_{name}");
        match self.context.known.controller_namespace(namespace) {
            Some(own) if own != namespace => (qualified, None),
            None if namespace != USUAL_NAMESPACE => (name, Some(qualified)),
            _ => (name, None),
        }
    }

    fn delivery(&self, field: SourceField) -> Delivery {
        let name = self.found.name();
        let suspended = if self.found.annotation(SKIP_RECONCILE_ANNOTATION) == "true" {
            Some(format!("Application `{name}` has the annotation `{SKIP_RECONCILE_ANNOTATION}`"))
        } else {
            let is_off = self.spec.sync_policy.automated.enabled == Some(false);
            is_off.then(|| format!("Application `{name}` has its automated sync turned off"))
        };
        Delivery {
            source_index: if let SourceField::Listed(index) = field { Some(index) } else { None },
            suspended,
            ignored: ignored_sizes(&self.spec.ignore_differences),
            sync_options: self.spec.sync_policy.sync_options.clone(),
            ..Delivery::by(deployer(self.found))
        }
    }

    fn resolve(
        &self,
        field: SourceField,
        written: &Value,
        source: &argo::ApplicationSource,
        instance: &str,
    ) -> Result<Resolved, Obstacle> {
        let tree = self.context.tree;
        let mut build = Build { variables: self.variables(source, instance), overrides: Vec::new() };
        if let Some((repository, name)) = remote_chart(source) {
            let location = ChartLocation::Remote { repository, name, version: given(&source.target_revision) };
            return Ok(self.chart(location, field, written, source, build));
        }
        if let Some(location) = self.chart_in_other_repository(source) {
            return Ok(self.chart(location, field, written, source, build));
        }
        let path = self.directory_here(source)?;
        let mut merged = without_empty_tools(written);
        for name in [format!("{OVERRIDE_FILE_STEM}.yaml"), format!("{OVERRIDE_FILE_STEM}-{instance}.yaml")] {
            let file = path.child(&name);
            if tree.is_file(&file) {
                let unreadable =
                    |error| Obstacle(format!("cannot read its override file: {error:#}"), Some(path.clone()));
                let patch = tree.documents(&file).map_err(unreadable)?.iter().find(|each| each.is_object()).cloned();
                let patch = patch.unwrap_or_else(|| json!({}));
                argo::merge_patch(&mut merged, &patch);
                build.overrides.push((file, patch));
            }
        }
        let source: argo::ApplicationSource = specs::read(&merged)?;
        let (tool, doubt) = tool(tree, &path, &source);
        let mut resolved = match tool {
            Tool::Helm => self.chart(ChartLocation::Local(path), field, written, &source, build),
            _ => {
                let directory = directory(tree, path, &source, tool);
                let doubts =
                    Vec::from_iter((tool == Tool::Directory).then(|| foreign_tool(tree, &directory)).flatten());
                let files = build.overrides.into_iter().map(|(file, _)| file).collect();
                Resolved { id: directory.path.to_string(), source: Source::Directory(directory), files, doubts }
            }
        };
        resolved.doubts.splice(0..0, doubt.map(str::to_owned));
        Ok(resolved)
    }

    /// The revision is left out, since it changes with each commit.
    fn variables(&self, source: &argo::ApplicationSource, instance: &str) -> BTreeMap<String, String> {
        let all: [(&str, &str); 6] = [
            ("NAME", instance),
            ("NAMESPACE", &self.spec.destination.namespace),
            ("PROJECT_NAME", &self.spec.project),
            ("SOURCE_PATH", &source.path),
            ("SOURCE_REPO_URL", &source.repo_url),
            ("SOURCE_TARGET_REVISION", &source.target_revision),
        ];
        // An Application always has a project, but an older snapshot does not hold it.
        let known = all.into_iter().filter(|(name, value)| *name != "PROJECT_NAME" || !value.is_empty());
        known.map(|(name, value)| (format!("ARGOCD_APP_{name}"), value.to_owned())).collect()
    }

    fn directory_here(&self, source: &argo::ApplicationSource) -> Result<RepoPath, Obstacle> {
        if source.path.contains("${") {
            return Err(Obstacle("has a variable in its path that git does not set".to_owned(), None));
        }
        let path = RepoPath::from_root(&source.path);
        let here = path.clone().filter(|path| self.context.tree.is_dir(path));
        // A generator makes an Application for each cluster, be there a directory for it or not.
        if here.is_none() && self.found.above.links.last().is_some_and(|link| link.kind == "ApplicationSet") {
            return Err(Obstacle("names a path that is not in this repository".to_owned(), None));
        }
        // Every repository has a root, so that it exists says nothing.
        let is_evidence = here.as_ref().is_some_and(|path| !path.is_root() || self.is_deployable(path, source));
        let revision = Revision::of_argo(&source.target_revision);
        match self.context.known.tracking.check(&source.repo_url, revision, is_evidence) {
            Ok(()) => path.ok_or_else(|| Obstacle("names a path outside its repository".to_owned(), None)),
            Err(Elsewhere::Repository(cause)) => Err(Obstacle(cause, None)),
            Err(Elsewhere::Revision(cause)) => Err(Obstacle(cause, here)),
        }
    }

    /// Nothing is fetched here, so only Helm's settings show that it is a chart. Some of its values must be in this
    /// repository.
    fn chart_in_other_repository(&self, source: &argo::ApplicationSource) -> Option<ChartLocation> {
        let has_values_here = source.helm.as_ref()?.value_files.iter().any(|file| file.starts_with('$'))
            || !self.found.is_live()
            || self.is_in_git();
        let (url, revision) = (source.repo_url.clone(), source.target_revision.clone());
        let path = RepoPath::from_root(&source.path)?;
        let is_here = self.context.tree.is_chart(&path);
        let checked = self.context.known.tracking.check(&url, Revision::Default, is_here);
        let is_plain = render::host_of(&url).is_some() && !format!("{url}{revision}{path}").contains("${");
        (has_values_here && is_plain && matches!(checked, Err(Elsewhere::Repository(_))))
            .then_some(ChartLocation::Git { url, revision, path })
    }

    fn is_in_git(&self) -> bool {
        self.context.written.contains_key(self.found.name()) || self.context.known.has_application(self.found.name())
    }

    fn is_deployable(&self, path: &RepoPath, source: &argo::ApplicationSource) -> bool {
        let tree = self.context.tree;
        let inputs = render::inputs(tree, &Source::Directory(directory(tree, path.clone(), source, Tool::Kustomize)));
        tree.is_chart(path)
            || inputs.is_ok_and(|inputs| inputs.files.iter().any(|file| !file.file_name().starts_with('.')))
    }

    /// `source` has its override files in it, and `written` does not.
    fn chart(
        &self,
        location: ChartLocation,
        field: SourceField,
        written: &Value,
        source: &argo::ApplicationSource,
        build: Build,
    ) -> Resolved {
        let none = argo::Helm::default();
        let helm = source.helm.as_ref().unwrap_or(&none);
        let values =
            ValuesFiles { context: self.context, application: self.spec, chart: &location, helm, build: &build };
        let (mut layers, mut doubts) = values.layers();
        let name = match &location {
            ChartLocation::Local(path) | ChartLocation::Git { path, .. } => path.to_string(),
            ChartLocation::Remote { name, .. } => name.clone(),
        };
        let is_only_live = self.found.is_live() && !self.is_in_git();
        let has_file = layers.iter().any(|layer| matches!(layer, Layer::File { .. }));
        if is_only_live && !has_file && !matches!(location, ChartLocation::Local(_)) {
            doubts.push(format!(
                "installs the chart `{name}` with values that no file here holds; set them where it is defined"
            ));
        }
        let mut files: Vec<RepoPath> = build.overrides.iter().map(|(file, _)| file.clone()).collect();
        files.extend(layers.iter().filter_map(|layer| match layer {
            Layer::File { path, .. } | Layer::Packed { path, .. } => Some(path.clone()),
            _ => None,
        }));
        layers.push(self.inline_layer(field, written, build));
        let release = given(&helm.release_name).unwrap_or_else(|| self.found.name().to_owned());
        let namespace = given(&helm.namespace).or_else(|| given(&self.spec.destination.namespace));
        let id = format!("{name}:{release}");
        Resolved { id, source: Source::Chart(Chart::new(location, release, namespace, layers)), files, doubts }
    }

    /// Inline values can be edited only in a file that spells them out just as the Application ends up with them.
    fn inline_layer(&self, field: SourceField, source: &Value, build: Build) -> Layer {
        let name = self.found.name().to_owned();
        let spells_out = |written: &Value| {
            let spec: argo::Application = specs::read(&written["spec"]).unwrap_or_default();
            spec.sources().iter().any(|(at, written)| *at == field && inline(written) == inline(source))
        };
        let written = self.context.written.get(&name).into_iter().flatten();
        let files = written.filter(|(file, written)| self.found.files.contains(file) && spells_out(written));
        match files.map(|(file, _)| file).max_by_key(|file| nearness(file, self.found.home())) {
            Some(file) => Layer::Application { file: file.clone(), name, source: field, build },
            None => Layer::Generated { application: name, helm: source["helm"].clone(), build },
        }
    }
}

fn inline(source: &Value) -> Value {
    let (helm, keys) = (&source["helm"], ["values", "valuesObject", "parameters"]);
    keys.iter().filter(|key| !helm[key].is_null()).map(|&key| (key, helm[key].clone())).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Kustomize,
    Helm,
    Directory,
}

/// A block such as `directory: {recurse: false}` chooses no tool. An empty `plugin` does: it asks for discovery.
fn without_empty_tools(source: &Value) -> Value {
    let is_blank = |block: &Value| block.as_object().is_some_and(|fields| fields.values().all(is_empty));
    let fields = source.as_object().into_iter().flatten().filter(|(key, value)| *key == "plugin" || !is_blank(value));
    fields.map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// The tool that renders a directory, and why Argo CD would then not render it as rightsizer does.
fn tool(tree: &Tree, path: &RepoPath, source: &argo::ApplicationSource) -> (Tool, Option<&'static str>) {
    let has_kustomization = render::kustomization_file(tree, path).is_some();
    let blocks = [
        source.kustomize.as_ref().map(|_| Tool::Kustomize),
        source.helm.as_ref().map(|_| Tool::Helm),
        source.directory.as_ref().map(|_| Tool::Directory),
    ];
    let tool = blocks.into_iter().flatten().next().unwrap_or_else(|| match has_kustomization {
        true => Tool::Kustomize,
        false if tree.is_chart(path) => Tool::Helm,
        false => Tool::Directory,
    });
    let doubt = if source.plugin.is_some() {
        Some("is rendered by a plugin, and plugins are never run")
    } else if blocks.into_iter().flatten().count() > 1 {
        Some("has more than one of `kustomize`, `helm` and `directory`, which Argo CD refuses; keep one")
    } else if tool == Tool::Kustomize && !has_kustomization && tree.is_dir(path) {
        Some("has a `kustomize` block and no kustomization, which Argo CD refuses")
    } else {
        None
    };
    (tool, doubt)
}

fn foreign_tool(tree: &Tree, directory: &Directory) -> Option<String> {
    let files = render::input_files(tree, &Source::Directory(directory.clone()));
    if files.iter().any(|file| file.extension() == Some("jsonnet")) {
        return Some("is written in Jsonnet, which is neither run nor edited".to_owned());
    }
    let has = |name: &&str| tree.is_file(&directory.path.child(name));
    ["helmfile.yaml", "helmfile.yaml.gotmpl"]
        .iter()
        .any(has)
        .then(|| "is rendered by Helmfile, which is never run".into())
}

/// The repository and the name of a chart that is not in git.
fn remote_chart(source: &argo::ApplicationSource) -> Option<(String, String)> {
    let url = source.repo_url.as_str();
    match given(&source.chart) {
        Some(name) if url.contains("://") => Some((url.to_owned(), name)),
        // A registry is written with no scheme.
        Some(name) => Some((format!("oci://{url}"), name)),
        // An OCI source may also hold plain manifests, so only Helm's settings show that it is a chart.
        None if url.starts_with("oci://") && source.helm.is_some() => url
            .trim_end_matches('/')
            .rsplit_once('/')
            .map(|(repository, name)| (repository.to_owned(), name.to_owned())),
        None => None,
    }
}

/// Argo CD's build options are in its own settings, which are not read. Whatever it deploys evidently builds.
fn directory(tree: &Tree, path: RepoPath, source: &argo::ApplicationSource, tool: Tool) -> Directory {
    let manifests = source.directory.as_ref().map_or_else(Manifests::default, |files| Manifests {
        is_forced: tool == Tool::Directory,
        recurse: files.recurse,
        include: given(&files.include),
        exclude: given(&files.exclude),
        generated: None,
    });
    // Images and labels are left out: they are applied last, and decide no name and no size.
    let amend = |kustomize: &argo::Kustomize| {
        let count = |each: &argo::Replicas| Some(json!({"name": each.name, "count": each.count.parse::<u32>().ok()?}));
        let fields = json!({
            "namespace": kustomize.namespace,
            "namePrefix": kustomize.name_prefix,
            "nameSuffix": kustomize.name_suffix,
            "components": components(tree, &path, &kustomize.components, kustomize.ignore_missing_components),
            "patches": kustomize.patches,
            "replicas": Vec::from_iter(kustomize.replicas.iter().filter_map(count)),
        });
        amendments(fields, &kustomize.common_annotations)
    };
    let amendments = source.kustomize.as_ref().map(amend).unwrap_or_default();
    Directory { manifests, amendments, ..Directory::lenient(path) }
}
