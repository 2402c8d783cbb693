//! Flux's post-renderers: kustomizations over what Helm has rendered.

use serde_json::{Map, Value, json};

use crate::model::{Directory, RepoPath};
use crate::render::directory;
use crate::render::error::Error;
use crate::render::references::KUSTOMIZATION_FILES;
use crate::render::tools::{Purpose, Tools};
use crate::tree::{Edits, Tree};
use crate::yaml;

const OBJECTS_FILE: &str = "chart.yaml";

pub fn apply(
    tools: &Tools,
    objects: Vec<Value>,
    fields: &Map<String, Value>,
    purpose: Purpose,
) -> Result<Vec<Value>, Error> {
    if objects.is_empty() {
        return Ok(objects);
    }
    let mut kustomization = fields.clone();
    kustomization.insert("resources".to_owned(), json!([OBJECTS_FILE]));
    let documents: String = objects.iter().map(|object| format!("---\n{}", yaml::emit(object))).collect();
    let path = RepoPath::root().child("postRenderers");
    let tree = Tree::default().with(&Edits::from([
        (path.child(OBJECTS_FILE), Some(documents)),
        (path.child(KUSTOMIZATION_FILES[0]), Some(yaml::emit(&kustomization.into()))),
    ]));
    Ok(directory::render(tools, &tree, &Directory { path, ..Directory::default() }, purpose)?.objects)
}
