//! Turns a Flux Kustomization into an app, or says why it cannot be written.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::identity::{Elsewhere, Revision};
use super::objects::{Found, Known, Seeker, list, optional, present, repository_path, text};
use super::{Candidate, Target, Unwritable, artifact};
use crate::model::{App, Deployer, Directory, Generated, Manifests, RepoPath, Source};
use crate::render;
use crate::tree::Tree;

/// `flux bootstrap` gives this name to its namespace, and to the source for the repository that describes the cluster.
const BOOTSTRAP: &str = "flux-system";

/// `None` for an object with no source, which is a patch for another.
pub fn target(tree: &Tree, known: &Known, found: &Found) -> Option<Target> {
    let (name, spec) = (found.name().to_owned(), found.spec());
    spec["sourceRef"].as_object()?;
    let subject = format!("the Flux Kustomization `{name}`");
    let home_namespace = found.namespace.clone().unwrap_or_else(|| BOOTSTRAP.to_owned());
    let deployer = Deployer::FluxKustomization { namespace: home_namespace, name };
    let namespace = optional(&spec["targetNamespace"]);
    Some(match locate(tree, known, found) {
        Ok(path) => {
            let access = [&spec["kubeConfig"]["secretRef"], &spec["kubeConfig"]["configMapRef"]];
            let (id, destination) = (path.to_string(), access.into_iter().find_map(|each| optional(&each["name"])));
            let source = Source::Directory(directory(tree, known, found, path));
            let app = App { namespace, deployers: vec![deployer], ..found.app(id, source, destination) };
            Target::App(Box::new(Candidate::new(app, Value::Null, found)))
        }
        Err((elsewhere, path)) => {
            let path = path.filter(|path| matches!(elsewhere, Elsewhere::Revision(_)) && tree.is_dir(path));
            let own_namespace = || {
                let documents = tree.documents(&render::kustomization_file(tree, path.as_ref()?)?).ok()?;
                optional(&documents.first()?["namespace"])
            };
            let (namespace, reason) = (namespace.or_else(own_namespace), format!("{subject} {}", elsewhere.cause()));
            Target::Unwritable(Unwritable { deployer, namespace, reason, path })
        }
    })
}

fn locate(tree: &Tree, known: &Known, found: &Found) -> Result<RepoPath, (Elsewhere, Option<RepoPath>)> {
    let refuse = |cause: &str| (Elsewhere::Repository(cause.to_owned()), None);
    let (written, source) = (text(&found.spec()["path"]), &found.spec()["sourceRef"]);
    if written.contains("${") {
        return Err(refuse("has a variable in its path that git does not set; its live object would tell"));
    }
    let path = repository_path(written).ok_or_else(|| refuse("names a path outside its source"))?;
    let (path, source) = match text(&source["kind"]) {
        "ExternalArtifact" => artifact::trace(tree, known, source, found.seeker(), &path)
            .ok_or_else(|| refuse("reads an ExternalArtifact whose files cannot be traced to one directory here"))?,
        _ => (path, source.clone()),
    };
    // Every repository has a root, so that it exists says nothing.
    let is_evidence = match path.is_root() {
        true => source["name"] == BOOTSTRAP || render::kustomization_file(tree, &path).is_some(),
        false => tree.is_dir(&path),
    };
    match check_source(known, &source, found.seeker(), is_evidence) {
        Ok(()) => Ok(path),
        Err(elsewhere) => Err((elsewhere, Some(path))),
    }
}

/// Whether a `sourceRef` is this repository and branch. `has_path` says whether the path within it exists here.
pub fn check_source(known: &Known, reference: &Value, seeker: Seeker, has_path: bool) -> Result<(), Elsewhere> {
    let (kind, name) = (text(&reference["kind"]), text(&reference["name"]));
    let elsewhere = |cause: &str| Err(Elsewhere::Repository(format!("reads the {kind} `{name}`, {cause}")));
    match known.find(reference, seeker) {
        _ if kind != "GitRepository" => elsewhere("which is not a git repository"),
        Some(source) => known.tracking.check(text(&source.spec()["url"]), Revision::of_flux(source.spec()), has_path),
        // The Flux Operator and Terraform make it outside git.
        None if has_path => Ok(()),
        None => elsewhere("whose path is not in this repository"),
    }
}

fn directory(tree: &Tree, known: &Known, found: &Found, path: RepoPath) -> Directory {
    let spec = found.spec();
    let mut amendments = present(spec, &["namePrefix", "nameSuffix", "components", "patches", "images"]);
    amendments.extend(optional(&spec["targetNamespace"]).map(|namespace| ("namespace".to_owned(), namespace.into())));
    if let Some(Value::Array(components)) =
        amendments.get_mut("components").filter(|_| spec["ignoreMissingComponents"] == true)
    {
        components.retain(|component| path.join(text(component)).is_some_and(|component| tree.is_dir(&component)));
    }
    let (variables, hidden_variables) = variables(known, found);
    Directory {
        path,
        unrestricted: true,
        enable_helm: false,
        manifests: Manifests { generated: Some(Generated::Whole), ..Manifests::default() },
        amendments,
        variables: (!variables.is_empty() || !hidden_variables.is_empty()).then_some(variables),
        hidden_variables,
    }
}

/// The variables that git gives, and the objects that hold more. Later ones win, and `substitute` wins over all.
fn variables(known: &Known, found: &Found) -> (BTreeMap<String, String>, Vec<String>) {
    let post_build = &found.spec()["postBuild"];
    let (mut tables, mut hidden): (Vec<&Map<String, Value>>, _) = (Vec::new(), Vec::new());
    for reference in list(&post_build["substituteFrom"]) {
        match known.config_map(reference, found.seeker()) {
            Some(config_map) => tables.extend(config_map.object["data"].as_object()),
            None => hidden.push(format!("{} `{}`", text(&reference["kind"]), text(&reference["name"]))),
        }
    }
    tables.extend(post_build["substitute"].as_object());
    let variable =
        |(name, value): (&String, &Value)| (name.clone(), optional(value).unwrap_or_default().replace('\n', ""));
    (tables.into_iter().flatten().map(variable).collect(), hidden)
}

/// Where Flux generates the kustomization there is no file to list an override in, and a whole cluster would be one
/// pull request. Each kustomization beneath the directory is then an app of its own, unless Flux changes more than
/// their namespace.
pub fn split(tree: &Tree, whole: Candidate) -> Vec<Candidate> {
    let Source::Directory(directory) = &whole.app.source else { return vec![whole] };
    if directory.manifests.generated.is_none()
        || directory.amendments.keys().any(|key| key != "namespace")
        || render::kustomization_file(tree, &directory.path).is_some()
    {
        return vec![whole];
    }
    let (nested, files): (Vec<_>, Vec<_>) =
        render::flux_resources(tree, &directory.path).into_iter().partition(|path| tree.is_dir(path));
    if nested.is_empty() {
        return vec![whole];
    }
    let own_files = Manifests { generated: Some(Generated::Files), ..Manifests::default() };
    let rest = (!files.is_empty()).then(|| Directory { manifests: own_files, ..directory.clone() });
    let parts = rest.into_iter().chain(nested.into_iter().map(|path| Directory { path, ..directory.clone() }));
    let candidate = |part: Directory| Candidate {
        app: App { id: part.path.to_string(), source: Source::Directory(part), ..whole.app.clone() },
        inline: Value::Null,
        home: whole.home.clone(),
        ..whole
    };
    parts.map(candidate).collect()
}
