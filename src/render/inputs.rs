//! Everything that a render may read, and the checks that come before it.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::builtin::{self, MAX_BUILDS, MAX_DEPTH};
use super::error::Error;
use super::references::{KUSTOMIZATION_FILES, Reader, References, references};
use super::remote::Hosts;
use crate::model::RepoPath;
use crate::tree::{Refused, Tree};
use crate::yaml;

#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// It errs on the side of more. A file behind a link is here by both paths.
    pub files: BTreeSet<RepoPath>,
    /// The app's own comes first, with its deployer's amendments. One that Flux generates is left out.
    pub kustomizations: Vec<References>,
    pub remotes: Vec<String>,
}

pub fn of_kustomization(tree: &Tree, directory: &RepoPath) -> Result<Inputs, Error> {
    let mut walk = Walk { tree, found: Vec::new(), sizes: HashMap::new(), open: Vec::new() };
    walk.enter(directory)?;
    let mut inputs = Inputs::default();
    for mut kustomization in walk.found {
        read_plugin_directories(tree, &mut kustomization);
        // kustomize refuses a directory that has more than one, so it must see them all.
        let spellings = KUSTOMIZATION_FILES.iter().map(|name| kustomization.directory.child(name));
        inputs.files.extend(spellings.filter(|file| tree.is_file(file)));
        inputs.files.insert(kustomization.file.clone());
        inputs.files.extend(kustomization.files.iter().chain(&kustomization.links).cloned());
        inputs.remotes.extend(kustomization.remotes.iter().cloned());
        inputs.kustomizations.push(kustomization);
    }
    inputs.remotes.sort();
    inputs.remotes.dedup();
    Ok(inputs)
}

#[derive(Clone, Copy)]
struct Size {
    depth: usize,
    builds: usize,
}

struct Walk<'a> {
    tree: &'a Tree,
    found: Vec<References>,
    sizes: HashMap<RepoPath, Size>,
    /// The directories that are being entered, outermost first.
    open: Vec<RepoPath>,
}

impl Walk<'_> {
    fn enter(&mut self, directory: &RepoPath) -> Result<Size, Error> {
        if let Some(size) = self.sizes.get(directory) {
            return Ok(*size);
        }
        let Some(kustomization) = references(self.tree, directory)? else {
            let includer = self.open.last().unwrap_or(directory);
            return Err(Error::Failed(format!("{includer} includes {directory}, which has no kustomization.yaml")));
        };
        let (file, bases) = (kustomization.file.clone(), kustomization.directories.clone());
        let too_deep = || Error::Failed(format!("{file} is in a chain of bases longer than the limit of {MAX_DEPTH}"));
        if self.open.contains(directory) {
            return Err(Error::Failed(format!("{file} includes itself through its bases")));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(too_deep());
        }
        self.found.push(kustomization);
        self.open.push(directory.clone());
        let mut size = Size { depth: 1, builds: 1 };
        for base in &bases {
            let base = self.enter(base)?;
            size = Size { depth: size.depth.max(base.depth + 1), builds: size.builds + base.builds };
        }
        self.open.pop();
        if size.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        if size.builds > MAX_BUILDS {
            return Err(Error::Failed(format!(
                "{file} includes more than the limit of {MAX_BUILDS} bases, counting each time that one is included"
            )));
        }
        self.sizes.insert(directory.clone(), size);
        Ok(size)
    }
}

/// A directory under `transformers` or `generators` is built, and what comes out configures plugins. Its own patches
/// can change the paths in them, so its files alone do not tell what is read.
fn read_plugin_directories(tree: &Tree, kustomization: &mut References) {
    for directory in kustomization.plugin_directories.clone() {
        match builtin::gather(tree, &directory) {
            Ok(configs) => configs.iter().for_each(|config| Reader { tree, found: kustomization }.plugin(config)),
            Err(cause) => {
                let message = format!("what the plugins in {directory} read cannot be told beforehand: {cause}");
                kustomization.obstacle.get_or_insert(Error::Unsupported(message));
            }
        }
    }
}

impl Inputs {
    /// Whether these kustomizations may be rendered at all.
    pub(super) fn permit(&self, hosts: &Hosts, enable_helm: bool) -> Result<(), Error> {
        for kustomization in &self.kustomizations {
            let file = &kustomization.file;
            if let Some(obstacle) = &kustomization.obstacle {
                return Err(obstacle.clone());
            }
            kustomization.remotes.iter().try_for_each(|url| hosts.permit(url, file.as_str()))?;
            if kustomization.uses_helm && !enable_helm {
                return Err(Error::Failed(format!(
                    "{file} has `helmCharts`; set `enableHelm: true` on the app in .rightsizer.yaml"
                )));
            }
        }
        Ok(())
    }

    /// Whether these files may be handed to another program. A syntax error is left for that program to judge.
    pub(super) fn check_limits(&self, tree: &Tree) -> Result<(), Error> {
        for file in &self.files {
            let documents = match tree.documents(file) {
                Ok(documents) => documents,
                Err(error) if error.is::<Refused>() => return Err(error.into()),
                Err(_) => continue,
            };
            let is_kustomization = self.kustomizations.iter().any(|kustomization| kustomization.file == *file);
            let patching = documents.iter().filter(|document| is_kustomization || document["apiVersion"] == "builtin");
            if let Some(error) = patching.into_iter().find_map(inline_past_limit) {
                return Err(Error::Failed(format!("{file}, in an inline patch: {}", error.message)));
            }
        }
        Ok(())
    }
}

fn inline_past_limit(value: &Value) -> Option<yaml::Error> {
    match value {
        Value::String(text) if text.contains(['\n', '[', '{']) => {
            yaml::values(text).err().filter(yaml::Error::is_limit)
        }
        Value::Array(items) => items.iter().find_map(inline_past_limit),
        Value::Object(fields) => fields.values().find_map(inline_past_limit),
        _ => None,
    }
}
