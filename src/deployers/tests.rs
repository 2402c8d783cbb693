//! A made-up deployer, added as CONTRIBUTING.md says, shows that the recipe is whole.

use serde_json::Value;

use super::expander::{ExpandContext, Expander, Expansion, GitSource};
use super::objects::Found;
use crate::model::{Deployer, Directory, RepoPath, Source};

pub struct Bundles;

fn path(found: &Found) -> Option<RepoPath> {
    RepoPath::new(found.object["spec"]["path"].as_str().filter(|_| found.object["kind"] == "MadeUpBundle")?)
}

impl Expander for Bundles {
    fn kinds(&self) -> &'static [(&'static str, &'static str)] {
        &[("made-up.example.com", "MadeUpBundle")]
    }

    fn expand(&self, _: ExpandContext, found: &Found) -> Vec<Expansion> {
        let Some(path) = path(found) else { return Vec::new() };
        let mut app = found.app(path.to_string(), Source::Directory(Directory::lenient(path)), None);
        let (namespace, name) = (found.namespace.clone().unwrap_or_default(), found.name().to_owned());
        app.deployers.push(Deployer::Object { kind: "Bundle", namespace, name });
        vec![Expansion::app(app, Value::Null, found)]
    }

    fn git_sources(&self, found: &Found) -> Vec<GitSource> {
        Vec::from_iter(path(found).map(|path| GitSource { path: Some(path), ..GitSource::default() }))
    }
}
