//! Finds the sizes that a variable decides while one of its sources is unread, by rendering with another value for it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::helm::keys;
use super::{Error, Renderer, substitute};
use crate::model::{App, Directory, Release, Resource, Source, WorkloadId};
use crate::shapes;
use crate::tree::Tree;

/// A quantity with or without a unit after it, that nobody would write.
const TRIAL_VALUE: &str = "7654";

type Sized = (WorkloadId, String, Resource);

impl Renderer {
    /// Each container's resources that depend on such a variable. All of them do if the trial does not render.
    pub fn uncertain_sizes(&self, tree: &Tree, app: &App) -> BTreeSet<Sized> {
        let Some(trial) = self.trial(tree, &app.source) else { return BTreeSet::new() };
        let sizes = |source: &Source| {
            let objects = match source {
                Source::Directory(_) => self.read(tree, source)?.objects,
                // A chart's schema may refuse the trial value.
                _ => self.stage(tree, source)?.try_layer(&Map::new().into())?,
            };
            Ok::<_, Error>(spelled_sizes(&objects, app.namespace.as_deref()))
        };
        let (actual, tried) = (sizes(&app.source).unwrap_or_default(), sizes(&trial).unwrap_or_default());
        actual.into_iter().filter(|(key, value)| tried.get(key) != Some(value)).map(|(key, _)| key).collect()
    }

    /// The source with the trial value in each such variable. `None` if that changes nothing.
    fn trial(&self, tree: &Tree, source: &Source) -> Option<Source> {
        let directory = source.directory()?;
        let mut variables = directory.variables.clone().filter(|variables| !variables.unread.is_empty())?;
        let unsubstituted = Source::Directory(Directory { variables: None, ..directory.clone() });
        let mut objects = self.read(tree, &unsubstituted).ok()?.objects;
        let names = substitute::post_build(&mut objects, &variables).ok().filter(|names| !names.is_empty())?;
        variables.known.extend(names.into_iter().map(|name| (name, TRIAL_VALUE.to_owned())));
        let directory = Directory { variables: Some(variables), ..directory.clone() };
        let Source::Release(release) = source else { return Some(Source::Directory(directory)) };

        let trial = Source::Release(Release { directory, ..release.clone() });
        let given = |source| self.install(tree, source).ok().map(|install| (install.merged(), install.post_renderers));
        let differs = given(source) != given(&trial);
        differs.then_some(trial)
    }
}

/// The request and the limit as they are written, since a variable with no value is no quantity.
fn spelled_sizes(objects: &[Value], namespace: Option<&str>) -> BTreeMap<Sized, [Value; 2]> {
    let mut sizes = BTreeMap::new();
    for object in objects {
        for block in shapes::blocks(object) {
            let resources = keys::get(object, &block.place).unwrap_or(&Value::Null);
            for resource in Resource::ALL {
                // A variable may also stand for a whole mapping.
                let step =
                    |value: &Value, key: &str| if value.is_object() { value[key].clone() } else { value.clone() };
                let spelled = |side: &str| step(&step(resources, side), resource.name());
                let key = (WorkloadId::of_block(object, namespace, &block), block.container.clone(), resource);
                sizes.insert(key, ["requests", "limits"].map(spelled));
            }
        }
    }
    sizes
}
