//! Where deployers plug in: from an object to the apps that it stands for.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::objects::{Found, Known};
use crate::model::{
    App, Deployer, IGNORE_ANNOTATION, RepoPath, SKIP_ANNOTATIONS, SYNC_OPTIONS_ANNOTATION, UNCERTAIN_ANNOTATION,
    WITHHELD_ANNOTATION,
};
use crate::tree::Tree;
use crate::yaml::{text, word};

/// A method that takes an object is asked about every one, and gives nothing for one that is not its deployer's.
pub trait Expander: Sync {
    /// The API group and kind of each object that deploys something. Git is searched for these, and they are followed.
    fn kinds(&self) -> &'static [(&'static str, &'static str)];

    /// Whether a file of a chart may make one of those, so that the chart is worth a render.
    fn may_be_rendered_from(&self, template: &str) -> bool {
        self.kinds().iter().any(|(group, _)| template.contains(&format!("{group}/v")))
    }

    fn expand(&self, context: ExpandContext, found: &Found) -> Vec<Expansion>;

    /// What the object says of git, before any file is read.
    fn git_sources(&self, found: &Found) -> Vec<GitSource>;
}

/// Applications as their files spell them, by name.
pub type WrittenApplications = HashMap<String, Vec<(RepoPath, Arc<Value>)>>;

#[derive(Clone, Copy)]
pub struct ExpandContext<'a> {
    pub tree: &'a Tree,
    pub known: &'a Known,
    pub written: &'a WrittenApplications,
    /// ConfigMaps as an edit leaves them, which take the place of those that are `known`.
    pub edited: &'a [Found],
}

/// A part that the object leaves to another is empty.
#[derive(Default)]
pub struct GitSource {
    pub url: String,
    /// The name of a branch, a tag or a commit.
    pub revision: String,
    pub path: Option<RepoPath>,
}

/// What one source of an Application or a Flux Kustomization comes to.
pub enum Expansion {
    App(Box<Candidate>),
    /// With as much of the app as is known, where it reads files here. No other app's edit may disturb it.
    Unwritable(Unwritable, Option<Box<App>>),
}

/// Something that Argo CD or Flux deploys, and that a commit here would not change, or not for certain.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unwritable {
    pub deployer: Deployer,
    pub namespace: Option<String>,
    /// Names the object and the cause, with no full stop.
    pub reason: String,
    /// Its directory, where this checkout has that too. It must not be taken for an app.
    pub path: Option<RepoPath>,
}

pub struct Candidate {
    pub app: App,
    /// An Application's inline values and parameters.
    pub inline: Value,
    /// The environment that its root or its cluster puts it in. Two candidates with different ones are two apps.
    pub environment: Option<String>,
    pub is_for_another_cluster: bool,
    /// Its definition comes from a saved snapshot, which has placeholders for text that may be secret.
    pub is_withheld: bool,
}

impl Candidate {
    pub fn new(app: App) -> Self {
        Self { app, inline: Value::Null, environment: None, is_for_another_cluster: false, is_withheld: false }
    }

    /// That of its first chain.
    pub fn home(&self) -> RepoPath {
        self.app.chains.first().map(|chain| chain.home.clone()).unwrap_or_default()
    }
}

impl Expansion {
    pub fn app(app: App, inline: Value, found: &Found) -> Self {
        if let (Some(variable), [deployer]) = (found.annotation(UNCERTAIN_ANNOTATION).as_str(), &app.deployers[..]) {
            let unwritable = Unwritable {
                deployer: deployer.clone(),
                namespace: app.namespace.clone(),
                reason: format!(
                    "the {} `{}` takes a size from its parent's variable `{variable}`, which an unread source may set",
                    text(&found.object["kind"]),
                    found.name()
                ),
                path: app.source.directory().map(|directory| directory.path.clone()),
            };
            return Self::Unwritable(unwritable, Some(Box::new(app)));
        }
        let is_withheld = !found.annotation(WITHHELD_ANNOTATION).is_null();
        Self::App(Box::new(Candidate { inline, is_withheld, ..Candidate::new(app) }))
    }
}

/// Those of the kustomization `fields` that are set, with those of the `annotations` that decide anything here.
pub fn amendments(mut fields: Value, annotations: &Map<String, Value>) -> Map<String, Value> {
    let matters = |key: &str| {
        [IGNORE_ANNOTATION, SYNC_OPTIONS_ANNOTATION].contains(&key)
            || SKIP_ANNOTATIONS.iter().any(|(name, _)| key == *name)
    };
    let kept = annotations.iter().filter(|(key, _)| matters(key));
    let kept = kept.filter_map(|(key, value)| Some((key.clone(), word(value)?)));
    fields["commonAnnotations"] = kept.collect();
    let Value::Object(mut fields) = fields else { return Map::new() };
    fields.retain(|_, value| !is_empty(value));
    fields
}

/// Whether a value is what Go would leave out.
pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

/// Drops the components that do not exist, as `ignoreMissingComponents` does.
pub fn components<'a>(tree: &Tree, path: &RepoPath, all: &'a [String], ignore_missing: bool) -> Vec<&'a String> {
    all.iter().filter(|each| !ignore_missing || path.join(each).is_some_and(|each| tree.is_dir(&each))).collect()
}
