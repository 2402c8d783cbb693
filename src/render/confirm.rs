//! Has one run of the real kustomize confirm the built-in reader's render of many kustomizations.
//!
//! A run that merges a patch first loads Kubernetes' whole schema, which takes several times as long as building a
//! small overlay. So the overlays become the bases of one kustomization, each from a copy of its own files. Only where
//! kustomize gives exactly the reader's objects does that count: all else is left to a run of its own.

use std::collections::{HashMap, HashSet};
use std::fs;

use serde_json::{Value, json};

use super::builtin;
use super::directory::{self, Contents, contents};
use super::inputs::{self, Inputs};
use super::kustomize::Kustomize;
use super::program::Scratch;
use super::references::KUSTOMIZATION_FILES;
use super::tools::{Purpose, Rendered, Tools};
use crate::model::{Directory, Source, WorkloadId};
use crate::tree::Tree;

/// With fewer, a run that fails would waste more than one that works could save.
const MIN_BUILDS: usize = 4;
/// kustomize's time grows with the square of this.
const MAX_OBJECTS: usize = 200;
/// These have another effect in a base than at the top.
const TOP_LEVEL_FIELDS: [&str; 4] = ["openapi", "buildMetadata", "sortOptions", "vars"];

/// A kustomization, and what the built-in reader makes of it.
struct Expected<'a> {
    index: usize,
    tree: Tree,
    directory: &'a Directory,
    inputs: Inputs,
    objects: Vec<Value>,
}

/// No two of its objects have one name, which kustomize would refuse.
#[derive(Default)]
struct SharedRun<'a> {
    builds: Vec<Expected<'a>>,
    names: HashSet<WorkloadId>,
}

/// The render of each that kustomize confirms.
pub fn all(tools: &Tools, wanted: &[(Tree, &Source)]) -> Vec<Option<Rendered>> {
    let mut confirmed = vec![None; wanted.len()];
    let Some(kustomize) = tools.kustomize().filter(|_| wanted.len() >= MIN_BUILDS) else { return confirmed };
    let mut runs: Vec<SharedRun> = Vec::new();
    for build in wanted.iter().enumerate().filter_map(|(index, (tree, source))| expect(tools, index, tree, source)) {
        if !runs.iter().any(|run| run.takes(&build)) {
            runs.push(SharedRun::default());
        }
        if let Some(run) = runs.iter_mut().find(|run| run.takes(&build)) {
            run.names.extend(build.objects.iter().map(name));
            run.builds.push(build);
        }
    }
    for run in runs.iter().filter(|run| run.builds.len() >= MIN_BUILDS) {
        let Some(built) = build_together(tools, kustomize, run) else { continue };
        for build in run.builds.iter().filter(|it| it.objects.iter().all(|it| built.get(&name(it)) == Some(it))) {
            let read = directory::render(tools, &wanted[build.index].0, build.directory, Purpose::Read);
            confirmed[build.index] = read.ok().map(|it| Rendered { engine: kustomize.engine, ..it });
        }
    }
    confirmed
}

fn expect<'a>(tools: &Tools, index: usize, tree: &Tree, source: &'a Source) -> Option<Expected<'a>> {
    let Source::Directory(directory) = source else { return None };
    let Contents::Kustomization(tree) = contents(tree, directory).ok()? else { return None };
    let inputs = inputs::of_kustomization(&tree, &directory.path).ok().filter(|it| it.remotes.is_empty())?;
    inputs.permit(&tools.hosts, false).and_then(|()| inputs.check_limits(&tree)).ok()?;
    let is_top_level = |document: &Value| TOP_LEVEL_FIELDS.iter().any(|field| document.get(field).is_some());
    for kustomization in &inputs.kustomizations {
        tree.documents(&kustomization.file).ok().filter(|all| !all.iter().any(is_top_level))?;
    }
    let objects = builtin::build(&tree, &directory.path, directory.unrestricted).ok()?;
    Some(Expected { index, tree, directory, inputs, objects })
}

/// `None` also if an object came or went, since nothing says whose it is.
fn build_together(tools: &Tools, kustomize: &Kustomize, run: &SharedRun) -> Option<HashMap<WorkloadId, Value>> {
    let (scratch, mut bases) = (Scratch::new().ok()?, Vec::new());
    for Expected { index, tree, directory, inputs, .. } in &run.builds {
        tree.export(&inputs.files, &scratch.repository().join(index.to_string())).ok()?;
        bases.push(format!("./{index}/{}", directory.path));
    }
    fs::write(scratch.repository().join(KUSTOMIZATION_FILES[0]), json!({"resources": bases}).to_string()).ok()?;
    let top = Directory { unrestricted: run.builds.first()?.directory.unrestricted, ..Directory::default() };
    let objects = kustomize.build_in(&scratch, &top, &Inputs::default(), None, tools.time_limit).ok()?;
    let is_complete = objects.len() == run.builds.iter().map(|build| build.objects.len()).sum::<usize>()
        && objects.iter().map(name).collect::<HashSet<_>>() == run.names;
    is_complete.then(|| objects.into_iter().map(|object| (name(&object), object)).collect())
}

impl SharedRun<'_> {
    fn takes(&self, build: &Expected) -> bool {
        self.builds.first().is_none_or(|first| {
            first.directory.unrestricted == build.directory.unrestricted
                && self.names.len() + build.objects.len() <= MAX_OBJECTS
                && build.objects.iter().all(|object| !self.names.contains(&name(object)))
        })
    }
}

fn name(object: &Value) -> WorkloadId {
    WorkloadId::of(object, Some("default"))
}
