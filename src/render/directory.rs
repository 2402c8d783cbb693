//! Renders a directory: chooses between plain manifests, the built-in reader and kustomize.

use serde_json::{Map, Value, json};

use super::artifact::Filter;
use super::error::Error;
use super::inputs::{Inputs, of_kustomization};
use super::misnamed::misnamed_kustomization;
use super::references::{KUSTOMIZATION_FILES, kustomization_file};
use super::tools::{Purpose, Rendered, Tools};
use super::{builtin, manifests, substitute};
use crate::model::{Directory, Engine, Generated, RepoPath};
use crate::shapes::Operator;
use crate::tree::{Edits, Tree};

/// What a directory comes to once its deployer has had its say.
pub enum Contents {
    Manifests(Vec<RepoPath>),
    /// A tree whose kustomization holds the deployer's amendments, so that both engines see them.
    Kustomization(Tree),
}

pub fn inputs(tree: &Tree, directory: &Directory) -> Result<Inputs, Error> {
    match contents(tree, directory)? {
        Contents::Manifests(files) => {
            let real: Vec<RepoPath> = files.iter().filter_map(|file| tree.resolve(file)).collect();
            Ok(Inputs { files: files.into_iter().chain(real).collect(), ..Inputs::default() })
        }
        Contents::Kustomization(amended) => {
            let mut inputs = of_kustomization(&amended, &directory.path)?;
            if let Some(generated) = inputs.kustomizations.first().filter(|own| !tree.is_file(&own.file)) {
                inputs.files.remove(&generated.file);
                inputs.kustomizations.remove(0);
            }
            Ok(inputs)
        }
    }
}

pub fn render(tools: &Tools, tree: &Tree, directory: &Directory, purpose: Purpose) -> Result<Rendered, Error> {
    check_name(tree, directory)?;
    let mut warnings = Vec::new();
    let (mut objects, engine) = match contents(tree, directory)? {
        Contents::Manifests(files) => (manifests::read(tree, &files, &mut warnings)?, Engine::Plain),
        Contents::Kustomization(amended) => {
            let inputs = of_kustomization(&amended, &directory.path)?;
            check_artifact(tree, directory, &inputs)?;
            build(tools, &amended, directory, &inputs, purpose)?
        }
    };
    if let Some(variables) = &directory.variables {
        substitute::post_build(&mut objects, variables)?;
    }
    Operator::attach(&tools.kinds, &mut objects);
    Ok(Rendered { objects, engine, warnings })
}

fn build(
    tools: &Tools,
    tree: &Tree,
    directory: &Directory,
    inputs: &Inputs,
    purpose: Purpose,
) -> Result<(Vec<Value>, Engine), Error> {
    inputs.permit(&tools.hosts, directory.enable_helm)?;
    let built_in = || builtin::build(tree, &directory.path, directory.unrestricted);
    let mut refusal = None;
    if purpose == Purpose::Read || tools.kustomize().is_none() {
        match built_in() {
            Ok(objects) => return Ok((objects, Engine::BuiltIn)),
            Err(builtin::Error::PastLimit(cause)) => return Err(Error::Failed(cause)),
            Err(error) => refusal = Some(error),
        }
    }
    inputs.check_limits(tree)?;
    match (tools.kustomize(), refusal) {
        (Some(kustomize), refusal) => {
            match (kustomize.build(tree, directory, inputs, &tools.outputs, tools.time_limit), refusal) {
                (Ok(objects), _) => Ok((objects, kustomize.engine)),
                // Both refuse it, and the reader's message is the one that names the file.
                (Err(_), Some(builtin::Error::Invalid(cause))) => Err(Error::Failed(cause)),
                (Err(error), _) => Err(error),
            }
        }
        (None, Some(builtin::Error::Invalid(cause))) => Err(Error::Failed(cause)),
        (None, declined) => Err(Error::NoProgram(format!(
            "the built-in reader cannot render {} ({}); install `kustomize` or `kubectl` and put it on PATH",
            directory.path,
            declined.map(|reason| reason.to_string()).unwrap_or_default(),
        ))),
    }
}

/// Its patches would otherwise pass for plain manifests.
fn check_name(tree: &Tree, directory: &Directory) -> Result<(), Error> {
    let is_plain = !directory.manifests.is_forced && kustomization_file(tree, &directory.path).is_none();
    match is_plain.then(|| misnamed_kustomization(tree, &directory.path)).flatten() {
        Some(file) => Err(Error::Failed(format!(
            "{file} looks like a kustomization, but kustomize does not read that name; rename it to kustomization.yaml"
        ))),
        None => Ok(()),
    }
}

/// A file that is not in Flux's artifact fails its build, be it a new `rightsized.yaml`.
fn check_artifact(tree: &Tree, directory: &Directory, inputs: &Inputs) -> Result<(), Error> {
    let Some(mut filter) = directory.artifact.as_ref().map(|artifact| Filter::new(tree, artifact)) else {
        return Ok(());
    };
    match inputs.files.iter().find(|file| filter.drops(file) && tree.is_file(file)) {
        Some(file) => Err(Error::Unsupported(format!(
            "Flux does not see {file}; let it through `.sourceignore`, and the GitRepository's `ignore` and \
             `sparseCheckout`"
        ))),
        None => Ok(()),
    }
}

pub fn contents(tree: &Tree, directory: &Directory) -> Result<Contents, Error> {
    let path = &directory.path;
    tree.inside(path).map_err(anyhow::Error::from)?;
    let (file, mut fields) = match kustomization_file(tree, path).filter(|_| !directory.manifests.is_forced) {
        Some(_) if directory.amendments.is_empty() => return Ok(Contents::Kustomization(tree.clone())),
        Some(file) => {
            let documents = tree.documents(&file)?;
            let fields = documents.iter().find_map(Value::as_object).cloned().unwrap_or_default();
            (file, fields)
        }
        None if tree.is_file(path) => return Ok(Contents::Manifests(vec![path.clone()])),
        None if !tree.is_dir(path) => {
            return Err(Error::Failed(format!(
                "the directory {path} does not exist; is --repo the repository's root?"
            )));
        }
        None if let Some(generated) = directory.manifests.generated => {
            let listed = manifests::flux_resources(tree, directory);
            let listed = listed.iter().filter(|each| generated == Generated::Whole || !tree.is_dir(each));
            let resources: Vec<_> = listed.map(|each| format!("./{}", each.relative_to(path))).collect();
            (path.child(KUSTOMIZATION_FILES[0]), Map::from_iter([("resources".to_owned(), json!(resources))]))
        }
        None => return manifests::select(tree, directory).map(Contents::Manifests),
    };
    amend(&mut fields, &directory.amendments);
    let text = format!("{:#}", Value::Object(fields));
    Ok(Contents::Kustomization(tree.with(&Edits::from([(file, Some(text))]))))
}

fn amend(fields: &mut Map<String, Value>, amendments: &Map<String, Value>) {
    for (key, amendment) in amendments {
        match (fields.get_mut(key), amendment) {
            // Flux and Argo CD add a component only once.
            (Some(Value::Array(items)), Value::Array(more)) => {
                let is_new = |item: &&Value| !item.is_string() || !items.contains(item);
                let more: Vec<Value> = more.iter().filter(is_new).cloned().collect();
                items.extend(more);
            }
            (Some(Value::Object(entries)), Value::Object(more)) => entries.extend(more.clone()),
            _ => drop(fields.insert(key.clone(), amendment.clone())),
        }
    }
}
