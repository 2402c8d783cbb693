//! Turns each source of an Argo CD Application into an app, or says why it cannot be written.

use globset::GlobBuilder;
use serde_json::{Map, Value, json};

use super::identity::{Elsewhere, Revision};
use super::objects::{Found, Known, application_sources, list, nearness, optional, present, repository_path, text};
use super::scan::Scan;
use super::{Candidate, Target, Unwritable};
use crate::model::{App, Chart, ChartLocation, Deployer, Directory, Layer, Manifests, RepoPath, Source};
use crate::render;
use crate::tree::Tree;

const INLINE_KEYS: [&str; 3] = ["values", "valuesObject", "parameters"];

struct Application<'a> {
    tree: &'a Tree,
    scan: &'a Scan,
    known: &'a Known,
    found: &'a Found,
}

/// The rest of a sentence that starts with the Application, and the directory if it is here.
struct Obstacle(String, Option<RepoPath>);

pub fn targets(tree: &Tree, scan: &Scan, known: &Known, found: &Found) -> Vec<Target> {
    let application = Application { tree, scan, known, found };
    let deploys = |source: &Value| {
        let names_something = ["path", "chart"].iter().any(|key| !text(&source[key]).is_empty());
        source["repoURL"].is_string() && (names_something || source["ref"].is_null())
    };
    let sources = application_sources(found.spec()).into_iter().filter(|(_, source)| deploys(source));
    sources.map(|(index, source)| application.target(index, source)).collect()
}

impl Application<'_> {
    fn target(&self, index: Option<usize>, source: &Value) -> Target {
        let (name, destination) = (self.found.name(), &self.found.spec()["destination"]);
        let deployer = Deployer::Application { namespace: self.found.namespace.clone(), name: name.to_owned() };
        let namespace = optional(&destination["namespace"]);
        match self.source(index, source) {
            Ok((id, resolved)) => {
                let app = self.found.app(id, resolved, another_cluster(destination));
                let app = App { namespace, deployers: vec![deployer], ..app };
                Target::App(Box::new(Candidate::new(app, inline(source), self.found)))
            }
            Err(Obstacle(cause, path)) => {
                let reason = format!("the Argo CD Application `{name}` {cause}");
                Target::Unwritable(Unwritable { deployer, namespace, reason, path })
            }
        }
    }

    fn source(&self, index: Option<usize>, source: &Value) -> Result<(String, Source), Obstacle> {
        if let Some((repository, name)) = remote_chart(source) {
            let version = optional(&source["targetRevision"]);
            return self.chart(name.clone(), ChartLocation::Remote { repository, name, version }, index, source);
        }
        let path = self.directory_here(source)?;
        let refuse = |cause: &str| Err(Obstacle(cause.to_owned(), Some(path.clone())));
        let has = |name: &str| self.tree.is_file(&path.child(name));
        let overrides = self.overrides(&path);
        if !source["plugin"].is_null() || overrides.iter().any(|each| !each["plugin"].is_null()) {
            return refuse("is rendered by a plugin, and plugins are never run");
        }
        let is_kustomization = render::kustomization_file(self.tree, &path).is_some();
        if has("Chart.yaml") && !(is_kustomization && source["kustomize"].is_object()) {
            let mut parameters = overrides.iter().flat_map(|each| list(&each["helm"]["parameters"]));
            if parameters.any(|each| ["cpu", "memory"].iter().any(|word| text(&each["name"]).contains(word))) {
                return refuse("takes sizes from an `.argocd-source` file, which is not edited");
            }
            return self.chart(path.to_string(), ChartLocation::Local(path.clone()), index, source);
        }
        let directory = directory(path.clone(), source, &overrides);
        if !is_kustomization {
            let files = render::inputs(self.tree, &Source::Directory(directory.clone())).unwrap_or_default().files;
            if files.iter().any(|file| file.extension() == Some("jsonnet")) {
                return refuse("is written in Jsonnet, which is neither run nor edited");
            }
            if has("helmfile.yaml") || has("helmfile.yaml.gotmpl") {
                return refuse("is rendered by Helmfile, which is never run");
            }
        }
        Ok((path.to_string(), Source::Directory(directory)))
    }

    fn directory_here(&self, source: &Value) -> Result<RepoPath, Obstacle> {
        let path = repository_path(text(&source["path"]));
        let here = path.clone().filter(|path| self.tree.is_dir(path));
        // Every repository has a root, so that it exists says nothing.
        let is_evidence = here.as_ref().is_some_and(|path| !path.is_root() || self.is_deployable(path, source));
        match self.known.tracking.check(text(&source["repoURL"]), Revision::of_argo(source), is_evidence) {
            Ok(()) => path.ok_or_else(|| Obstacle("names a path outside its repository".to_owned(), None)),
            Err(Elsewhere::Repository(cause)) => Err(Obstacle(cause, None)),
            Err(Elsewhere::Revision(cause)) => Err(Obstacle(cause, here)),
        }
    }

    fn is_deployable(&self, path: &RepoPath, source: &Value) -> bool {
        let inputs = render::inputs(self.tree, &Source::Directory(directory(path.clone(), source, &[])));
        self.tree.is_file(&path.child("Chart.yaml"))
            || inputs.is_ok_and(|inputs| inputs.files.iter().any(|file| !file.file_name().starts_with('.')))
    }

    /// The files in an app's directory with which Argo CD overrides its source, the one that wins last.
    fn overrides(&self, path: &RepoPath) -> Vec<Value> {
        let names = [".argocd-source.yaml".to_owned(), format!(".argocd-source-{}.yaml", self.found.name())];
        let files = names.iter().map(|name| path.child(name)).filter(|file| self.tree.is_file(file));
        files.filter_map(|file| self.tree.documents(&file).ok()?.first().cloned()).collect()
    }

    fn chart(
        &self,
        name: String,
        location: ChartLocation,
        index: Option<usize>,
        source: &Value,
    ) -> Result<(String, Source), Obstacle> {
        let helm = &source["helm"];
        let optional_files = helm["ignoreMissingValueFiles"] == true;
        let mut layers = Vec::new();
        for entry in list(&helm["valueFiles"]) {
            let path = self.values_file(text(entry), &location, optional_files)?;
            let files = matching(self.tree, &path).unwrap_or_else(|| vec![path]);
            layers.extend(files.into_iter().map(|path| Layer::File { path, optional: optional_files }));
        }
        let last = self.inline_layer(index, source);
        let is_only_live = self.found.is_live() && !self.scan.applications.contains_key(self.found.name());
        if is_only_live && layers.is_empty() && matches!(location, ChartLocation::Remote { .. }) {
            let cause = format!(
                "installs the chart `{name}` with values that no file here holds; set them where it is defined"
            );
            return Err(Obstacle(cause, None));
        }
        layers.push(last);
        let release = optional(&helm["releaseName"]).unwrap_or_else(|| self.found.name().to_owned());
        let namespace =
            optional(&helm["namespace"]).or_else(|| optional(&self.found.spec()["destination"]["namespace"]));
        Ok((format!("{name}:{release}"), Source::Chart(Chart { location, release, namespace, layers })))
    }

    fn values_file(&self, entry: &str, chart: &ChartLocation, optional: bool) -> Result<RepoPath, Obstacle> {
        let refuse = |cause: String| Obstacle(cause, None);
        let namespace = text(&self.found.spec()["destination"]["namespace"]);
        let entry = [("ARGOCD_APP_NAMESPACE", namespace), ("ARGOCD_APP_NAME", self.found.name())]
            .iter()
            .fold(entry.to_owned(), |entry, (name, value)| {
                entry.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
            });
        if entry.contains("://") {
            return Err(refuse("reads a values file from a URL, which is not fetched".to_owned()));
        }
        let outside = || refuse(format!("reads the values file `{entry}`, which is not in this repository"));
        let Some((name, file)) = entry.strip_prefix('$').and_then(|rest| rest.split_once('/')) else {
            return match chart {
                ChartLocation::Local(_) if entry.starts_with('/') => repository_path(&entry).ok_or_else(outside),
                ChartLocation::Local(directory) => directory.join(&entry).ok_or_else(outside),
                ChartLocation::Remote { .. } => Err(outside()),
            };
        };
        let sources = application_sources(self.found.spec());
        let (_, holder) = sources.iter().find(|(_, source)| source["ref"] == name).ok_or_else(outside)?;
        let path = repository_path(file).ok_or_else(outside)?;
        let is_here =
            optional || self.tree.is_file(&path) || matching(self.tree, &path).is_some_and(|all| !all.is_empty());
        let checked = self.known.tracking.check(text(&holder["repoURL"]), Revision::of_argo(holder), is_here);
        checked.map_err(|elsewhere| refuse(format!("takes its values from a source that {}", elsewhere.cause())))?;
        Ok(path)
    }

    /// Inline values can be edited only in a file that spells them out just as the Application ends up with them.
    fn inline_layer(&self, index: Option<usize>, source: &Value) -> Layer {
        let name = self.found.name().to_owned();
        let spells_out = |written: &Value| {
            let sources = application_sources(&written["spec"]);
            sources.iter().any(|(at, written)| *at == index && inline(written) == inline(source))
        };
        let written = self.scan.applications.get(&name).into_iter().flatten();
        let files = written.filter(|(file, written)| self.found.files.contains(file) && spells_out(written));
        match files.map(|(file, _)| file).max_by_key(|file| nearness(file, &self.found.home)) {
            Some(file) => Layer::Application { file: file.clone(), name, source: index },
            None => Layer::Generated { application: name, helm: source["helm"].clone() },
        }
    }
}

fn inline(source: &Value) -> Value {
    let helm = &source["helm"];
    INLINE_KEYS.iter().filter(|key| !helm[key].is_null()).map(|&key| (key, helm[key].clone())).collect()
}

/// The repository and the name of a chart that is not in git.
fn remote_chart(source: &Value) -> Option<(String, String)> {
    let url = text(&source["repoURL"]);
    match optional(&source["chart"]) {
        Some(name) if url.contains("://") => Some((url.to_owned(), name)),
        // A registry is written with no scheme.
        Some(name) => Some((format!("oci://{url}"), name)),
        // An OCI source may also hold plain manifests, so only Helm's settings show that it is a chart.
        None if url.starts_with("oci://") && source["helm"].is_object() => url
            .trim_end_matches('/')
            .rsplit_once('/')
            .map(|(repository, name)| (repository.to_owned(), name.to_owned())),
        None => None,
    }
}

/// The files that a pattern in `valueFiles` stands for, in lexical order. `None` if it is no pattern.
fn matching(tree: &Tree, pattern: &RepoPath) -> Option<Vec<RepoPath>> {
    if !pattern.as_str().contains(['*', '?', '[']) || tree.is_file(pattern) {
        return None;
    }
    let glob = GlobBuilder::new(pattern.as_str()).literal_separator(true).build().ok()?.compile_matcher();
    let mut files = Vec::from_iter(tree.files().iter().filter(|file| glob.is_match(file.as_str())).cloned());
    files.sort_by(|a, b| a.parts().cmp(b.parts()));
    Some(files)
}

/// `None` for the cluster that Argo CD itself runs on.
fn another_cluster(destination: &Value) -> Option<String> {
    match optional(&destination["server"]) {
        Some(server) => Some(server).filter(|server| !server.starts_with("https://kubernetes.default.svc")),
        None => optional(&destination["name"]).filter(|name| name != "in-cluster"),
    }
}

/// Argo CD's build options are in its own settings, which are not read. Whatever it deploys evidently builds.
fn directory(path: RepoPath, source: &Value, overrides: &[Value]) -> Directory {
    let rules = &source["directory"];
    let manifests = Manifests {
        recurse: rules["recurse"] == true,
        include: optional(&rules["include"]),
        exclude: optional(&rules["exclude"]),
        ..Manifests::default()
    };
    let amendments = [source].into_iter().chain(overrides).flat_map(|each| amendments(&each["kustomize"])).collect();
    Directory { path, unrestricted: true, enable_helm: true, manifests, amendments, ..Directory::default() }
}

/// Images, labels and annotations are left out: they are applied last, and decide no name and no size.
fn amendments(kustomize: &Value) -> Map<String, Value> {
    let mut amendments = present(kustomize, &["namespace", "namePrefix", "nameSuffix", "components", "patches"]);
    let replicas = list(&kustomize["replicas"]).iter().filter_map(|each| {
        Some(json!({"name": each["name"], "count": optional(&each["count"])?.parse::<u32>().ok()?}))
    });
    let replicas: Vec<Value> = replicas.collect();
    if !replicas.is_empty() {
        amendments.insert("replicas".to_owned(), replicas.into());
    }
    amendments
}
