//! Turns a Flux Kustomization into an app, or says why it cannot be written.

use std::collections::BTreeSet;
use std::sync::Arc;

use globset::GlobBuilder;
use serde_json::{Value, json};

use super::artifact;
use super::expander::{Candidate, ExpandContext, Expander, Expansion, GitSource, Unwritable, amendments, components};
use super::identity::{Elsewhere, Revision};
use super::objects::{Found, Known, ObjectKind, Referrer};
use crate::model::{
    App, Artifact, Chain, Delivery, Deployer, Directory, Generated, Manifests, RepoPath, Source, UNCERTAIN_ANNOTATION,
    Variables,
};
use crate::render;
use crate::specs::flux::{Kustomization, PostBuild, Reference, Repository};
use crate::specs::given;
use crate::tree::Tree;
use crate::yaml::word;

/// `flux bootstrap` gives this name to its namespace, and to the source for the repository that describes the cluster.
pub const BOOTSTRAP: &str = "flux-system";

pub struct Flux;

impl Expander for Flux {
    fn kinds(&self) -> &'static [(&'static str, &'static str)] {
        &[("kustomize.toolkit.fluxcd.io", "Kustomization")]
    }

    fn expand(&self, context: ExpandContext, found: &Found) -> Vec<Expansion> {
        if found.kind != ObjectKind::Kustomization {
            return Vec::new();
        }
        let ExpandContext { tree, known, .. } = context;
        let (namespace, name) = (found.namespace.clone().unwrap_or_else(|| BOOTSTRAP.into()), found.name().into());
        let deployer = Deployer::Object { kind: Deployer::FLUX_KUSTOMIZATION, namespace, name };
        let decline = |cause: &str, namespace: Option<String>, path: Option<RepoPath>| {
            let namespace = namespace.or_else(|| {
                let documents = tree.documents(&render::kustomization_file(tree, path.as_ref()?)?).ok()?;
                word(&documents.first()?["namespace"])
            });
            let reason = format!("the Flux Kustomization `{}` {cause}", found.name());
            Expansion::Unwritable(Unwritable { deployer: deployer.clone(), namespace, reason, path }, None)
        };
        let spec: Kustomization = match found.spec() {
            Ok(spec) => spec,
            Err(cause) => return vec![decline(&cause.to_string(), None, None)],
        };
        // One with no source is a patch for another.
        let Some(source) = &spec.source_ref else { return Vec::new() };
        let namespace = given(&spec.target_namespace);
        let (path, source) = match locate(context, found, &spec, source) {
            Ok(located) => located,
            Err((cause, paths)) if paths.is_empty() => return vec![decline(&cause, namespace, None)],
            Err((cause, paths)) => {
                return paths.into_iter().map(|path| decline(&cause, namespace.clone(), Some(path))).collect();
            }
        };
        let (id, access) = (path.to_string(), &spec.kube_config);
        let destination = given(&access.secret_ref.name).or_else(|| given(&access.config_map_ref.name));
        // Cluster API calls a cluster's Secret `NAME-kubeconfig`.
        let destination =
            destination.and_then(|it| known.clusters.destination(it.trim_end_matches("-kubeconfig"), false));
        let directory = Directory {
            artifact: Some(artifact_of(known, &source, found.referrer())),
            variables: variables(context, found, &spec.post_build),
            ..directory(tree, &spec, path)
        };
        let repositories = known.repositories(&source, found.referrer());
        let suspended = match spec.suspend {
            true => Some(format!("the Flux Kustomization `{}` is suspended", found.name())),
            false => {
                repositories.iter().any(|each| each.suspend).then(|| format!("the {} is suspended", source.title()))
            }
        };
        let git_repository = Some((source.name, repositories.first().map(|each| each.url.clone()).unwrap_or_default()));
        let mut app = App {
            namespace,
            deliveries: vec![Delivery { suspended, git_repository, ..Delivery::by(deployer.clone()) }],
            deployers: vec![deployer],
            ..found.app(id, Source::Directory(directory), destination)
        };
        let maps = spec.post_build.substitute_from.iter().filter_map(|each| known.config_map(each, found.referrer()));
        // A map that is deployed by way of the Kustomization which reads it would otherwise nest with each round.
        let maps = maps.map(|map| Arc::new(Chain { config_maps: Vec::new(), ..map.chain() }));
        app.chains.iter_mut().for_each(|chain| chain.config_maps.extend(maps.clone()));
        vec![Expansion::app(app, Value::Null, found)]
    }

    fn git_sources(&self, found: &Found) -> Vec<GitSource> {
        let of_repository = |spec: Repository| GitSource {
            revision: Revision::of_flux(&spec.revision).name().to_owned(),
            url: spec.url,
            path: None,
        };
        let of_kustomization =
            |spec: Kustomization| GitSource { path: RepoPath::from_root(&spec.path), ..GitSource::default() };
        let repository = (found.object["kind"] == "GitRepository").then(|| found.spec_of(ObjectKind::Source)).flatten();
        Vec::from_iter(
            repository.map(of_repository).or_else(|| found.spec_of(ObjectKind::Kustomization).map(of_kustomization)),
        )
    }
}

/// The directory, and the GitRepository that holds it. An error has the directories here that it may deploy.
fn locate(
    ExpandContext { tree, known, .. }: ExpandContext,
    found: &Found,
    spec: &Kustomization,
    source: &Reference,
) -> Result<(RepoPath, Reference), (String, Vec<RepoPath>)> {
    let refuse = |cause: &str| (cause.to_owned(), Vec::new());
    let path = RepoPath::from_root(&spec.path).ok_or_else(|| refuse("names a path outside its source"))?;
    if spec.components.iter().chain([&spec.path]).any(|path| path.contains("${")) {
        let may_be_here = !matches!(check_source(known, source, found.referrer(), true), Err(Elsewhere::Repository(_)));
        let cause = "has a variable in its path or components that git does not set; its live object would tell";
        return Err((cause.to_owned(), if may_be_here { directories_like(tree, &path) } else { Vec::new() }));
    }
    let (path, source) = match source.kind.as_str() {
        "ExternalArtifact" => artifact::trace(tree, known, source, found.referrer(), &path)
            .ok_or_else(|| refuse("reads an ExternalArtifact whose files cannot be traced to one directory here"))?,
        _ => (path, source.clone()),
    };
    // Every repository has a root, so that it exists says nothing.
    let is_evidence = match path.is_root() {
        true => source.name == BOOTSTRAP || render::kustomization_file(tree, &path).is_some(),
        false => tree.is_dir(&path),
    };
    match check_source(known, &source, found.referrer(), is_evidence) {
        Ok(()) if artifact_of(known, &source, found.referrer()).included.iter().any(|each| path.is_within(each)) => {
            Err(refuse("reads a directory that its GitRepository includes from another"))
        }
        Ok(()) => Ok((path, source)),
        Err(Elsewhere::Revision(cause)) if tree.is_dir(&path) => Err((cause, vec![path])),
        Err(elsewhere) => Err(refuse(elsewhere.cause())),
    }
}

/// The directories that a path may be, whatever its variables are.
fn directories_like(tree: &Tree, path: &RepoPath) -> Vec<RepoPath> {
    let mut parts = path.as_str().split("${");
    let start = globset::escape(parts.next().unwrap_or_default());
    let pattern = parts.fold(start, |pattern, part| {
        format!(
            "{}*{}",
            pattern.trim_end_matches('*'),
            globset::escape(part.rsplit_once('}').map_or("", |(_, rest)| rest))
        )
    });
    let Ok(glob) = GlobBuilder::new(&pattern).literal_separator(true).build() else { return Vec::new() };
    let (glob, all) = (glob.compile_matcher(), BTreeSet::from_iter(tree.files().iter().map(RepoPath::parent)));
    all.into_iter().filter(|each| !each.is_root() && glob.is_match(each.as_str())).collect()
}

/// Whether a `sourceRef` is this repository and branch. `has_path` says whether the path within it exists here.
pub fn check_source(known: &Known, source: &Reference, referrer: Referrer, has_path: bool) -> Result<(), Elsewhere> {
    let elsewhere = |cause: &str| Err(Elsewhere::Repository(format!("reads the {}, {cause}", source.title())));
    match known.find(source, referrer).map(Found::spec::<Repository>) {
        _ if source.kind != "GitRepository" => elsewhere("which is not a git repository"),
        Some(Ok(spec)) => known.tracking.check(&spec.url, Revision::of_flux(&spec.revision), has_path),
        Some(Err(cause)) => elsewhere(&format!("which {cause}")),
        // The Flux Operator and Terraform make it outside git.
        None if has_path => Ok(()),
        None => elsewhere("whose path is not in this repository"),
    }
}

/// An older snapshot lacks these fields, so git's definition counts where the live one has none.
pub fn artifact_of(known: &Known, source: &Reference, referrer: Referrer) -> Artifact {
    let artifact = |spec: Repository| {
        let included =
            spec.include.iter().map(|each| if each.to_path.is_empty() { &each.repository.name } else { &each.to_path });
        Artifact {
            sparse: spec.sparse_checkout.iter().filter_map(|path| RepoPath::from_root(path)).collect(),
            included: included.filter_map(|path| RepoPath::from_root(path)).filter(|path| !path.is_root()).collect(),
            ignore: spec.ignore,
        }
    };
    let mut all = known.repositories(source, referrer).into_iter().map(artifact);
    all.find(|each| *each != Artifact::default()).unwrap_or_default()
}

fn directory(tree: &Tree, spec: &Kustomization, path: RepoPath) -> Directory {
    let fields = json!({
        "namePrefix": spec.name_prefix,
        "nameSuffix": spec.name_suffix,
        "components": components(tree, &path, &spec.components, spec.ignore_missing_components),
        "patches": spec.patches,
        "images": spec.images,
        "namespace": spec.target_namespace,
    });
    Directory {
        path,
        unrestricted: true,
        manifests: Manifests { generated: Some(Generated::Whole), ..Manifests::default() },
        amendments: amendments(fields, &spec.common_metadata.annotations),
        ..Directory::default()
    }
}

/// Later sources win, and `substitute` wins over all. `None` where Flux substitutes nothing.
fn variables(context: ExpandContext, found: &Found, post_build: &PostBuild) -> Option<Variables> {
    let mut variables = Variables::default();
    let add = |variables: &mut Variables, name: &String, value: &Value| {
        let value = word(value).unwrap_or_default().replace('\n', "");
        // The first is encrypted by SOPS, and the second is one that a parent could not fill in for certain.
        if value.starts_with("ENC[") || value.contains("${") {
            variables.unread.push(format!("whatever sets `{name}`"));
            variables.settled.remove(name);
        } else {
            variables.settled.insert(name.clone());
        }
        variables.known.insert(name.clone(), render::with_defaults(&value));
    };
    for reference in &post_build.substitute_from {
        let map = context.known.config_map(reference, found.referrer());
        let is_it = |it: &&Found| map.is_some_and(|map| (it.name(), &it.namespace) == (map.name(), &map.namespace));
        match context.edited.iter().find(is_it).or(map) {
            Some(map) if !map.annotation(UNCERTAIN_ANNOTATION).is_null() => {
                variables.unread.push(format!("whatever fills in {}", reference.title()));
                for (name, value) in map.object["data"].as_object().into_iter().flatten() {
                    add(&mut variables, name, value);
                    variables.settled.remove(name);
                }
            }
            Some(map) => {
                let data = map.object["data"].as_object().into_iter().flatten();
                data.for_each(|(name, value)| add(&mut variables, name, value));
            }
            None => {
                variables.unread.push(reference.title());
                variables.settled.clear();
            }
        }
    }
    post_build.substitute.iter().for_each(|(name, value)| add(&mut variables, name, value));
    (variables != Variables::default() || post_build.substitute_strategy == "Always").then_some(variables)
}

/// Where Flux generates the kustomization there is no file to list an override in, and a whole cluster would be one
/// pull request. Each kustomization beneath the directory is then an app of its own, unless Flux changes more than
/// their namespace and annotations.
pub fn split(tree: &Tree, whole: Candidate) -> Vec<Candidate> {
    let Source::Directory(directory) = &whole.app.source else { return vec![whole] };
    if directory.manifests.generated.is_none()
        || directory.amendments.keys().any(|key| key != "namespace" && key != "commonAnnotations")
        || render::kustomization_file(tree, &directory.path).is_some()
    {
        return vec![whole];
    }
    let (nested, files): (Vec<_>, Vec<_>) =
        render::flux_resources(tree, directory).into_iter().partition(|path| tree.is_dir(path));
    if nested.is_empty() {
        return vec![whole];
    }
    let own_files = Manifests { generated: Some(Generated::Files), ..Manifests::default() };
    let rest = (!files.is_empty()).then(|| Directory { manifests: own_files, ..directory.clone() });
    let parts = rest.into_iter().chain(nested.into_iter().map(|path| Directory { path, ..directory.clone() }));
    let candidate = |part: Directory| Candidate {
        app: App { id: part.path.to_string(), source: Source::Directory(part), ..whole.app.clone() },
        inline: Value::Null,
        environment: whole.environment.clone(),
        ..whole
    };
    parts.map(candidate).collect()
}
