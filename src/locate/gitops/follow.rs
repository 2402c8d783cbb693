//! Follows a known chain down again in another tree: one with an edit above the app, or an earlier commit.

use std::sync::Arc;

use serde_json::{Value, json};

use super::levels::Levels;
use crate::deployers::{self, Expansion, Found, Known, ObjectKind};
use crate::model::{App, Chain, Chart, Directory, Release, Source};
use crate::render::Error;
use crate::specs::flux::Kustomization;

pub struct Follower<'a> {
    pub(super) levels: Levels<'a>,
    pub(super) known: &'a Known,
}

impl Follower<'_> {
    /// The app's source as this chain now gives it. `None` if the chain no longer leads to it.
    pub fn source(&self, app: &App, chain: &Chain) -> Result<Option<Source>, Error> {
        let maps = self.config_maps(chain)?;
        let Some(deployer) = self.walk(chain, &maps, &|_| {})? else { return Ok(None) };
        let apps = deployers::expand(self.levels.context(self.known, &maps), &deployer).into_iter();
        let mut apps = apps.filter_map(|expansion| match expansion {
            Expansion::App(candidate) => Some(candidate.app),
            Expansion::Unwritable(_, app) => app.map(|app| *app),
        });
        let found = apps.find(|other| other.chains.iter().any(|own| own.source == chain.source));
        Ok(found.and_then(|found| delivered(&app.source, found.source)))
    }

    /// The object at its end.
    pub fn deployer(&self, chain: &Chain) -> Result<Option<Arc<Value>>, Error> {
        Ok(self.walk(chain, &self.config_maps(chain)?, &|_| {})?.map(|found| found.object))
    }

    /// Every Argo CD and Flux object that is made along with one of its links.
    pub fn objects_along(&self, chain: &Chain) -> Result<Vec<Arc<Value>>, Error> {
        let all = std::cell::RefCell::new(Vec::new());
        self.walk(chain, &self.config_maps(chain)?, &|found| all.borrow_mut().push(found.object.clone()))?;
        Ok(all.into_inner())
    }

    /// The parts of its objects that also make apps which git does not show. Each comes with a clause that says so.
    pub fn parts_with_unseen_readers(&self, chain: &Chain) -> Result<Vec<(String, Value)>, Error> {
        let (maps, mut parts) = (self.config_maps(chain)?, Vec::new());
        for map in &maps {
            let Some(reader) = self.known.all.iter().find(|found| self.reads_unseen(found, map)) else { continue };
            let (map_name, name) = (map.name(), reader.name());
            let clause =
                format!("the Flux Kustomization `{name}` reads ConfigMap `{map_name}` too, and is not rendered");
            parts.push((clause, map.object["data"].clone()));
        }
        for (at, _) in chain.links.iter().enumerate().filter(|(_, link)| link.kind == "ApplicationSet") {
            let to_set = Chain { links: chain.links.iter().take(at + 1).cloned().collect(), ..chain.clone() };
            let Some(set) = self.walk(&to_set, &maps, &|_| {})? else { continue };
            if let Some(gap) = &self.levels.generated(&set, self.levels.context(self.known, &maps)).gap {
                let spec = &set.object["spec"];
                let clause = format!("it is in the template of ApplicationSet `{}`, which {gap}", set.name());
                parts.push((clause, json!([spec["template"], spec["templatePatch"]])));
            }
        }
        Ok(parts)
    }

    /// Whether this is a Kustomization that takes variables from the map to files which are not here.
    fn reads_unseen(&self, found: &Found, map: &Found) -> bool {
        let spec: Kustomization = found.spec_of(ObjectKind::Kustomization).unwrap_or_default();
        let mut named =
            spec.post_build.substitute_from.iter().filter(|it| it.names(&map.object, found.namespace.as_deref()));
        // Where it is not certain which cluster's map is meant, it may be this one.
        let is_it =
            |reference| self.known.config_map(reference, found.referrer()).is_none_or(|it| it.home() == map.home());
        let is_unseen = |expansion: &Expansion| matches!(expansion, Expansion::Unwritable(_, None));
        named.any(is_it) && deployers::expand(self.levels.context(self.known, &[]), found).iter().any(is_unseen)
    }

    fn config_maps(&self, chain: &Chain) -> Result<Vec<Found>, Error> {
        chain.config_maps.iter().filter_map(|map| self.walk(map, &[], &|_| {}).transpose()).collect()
    }

    fn walk(&self, chain: &Chain, maps: &[Found], see: &dyn Fn(&Found)) -> Result<Option<Found>, Error> {
        let mut found: Option<Found> = None;
        for link in &chain.links {
            let levels = match &found {
                Some(parent) => self.levels.below(parent, self.levels.context(self.known, maps)),
                None => {
                    let Chain { root, root_of, home, .. } = chain.clone();
                    let destinations = link.clusters.clone();
                    vec![self.levels.top(Chain { root, root_of, home, destinations, ..Chain::default() })]
                }
            };
            let is_namesake = |each: &Found| {
                see(each);
                each.name() == link.name
            };
            let namesakes = Vec::from_iter(levels.iter().flat_map(|level| level.objects(is_namesake)));
            found = namesakes.into_iter().find(|each| each.is(link));
            if found.is_none() {
                return levels
                    .iter()
                    .find_map(|level| Some(level.view.failure.as_ref()?.1.clone()))
                    .map_or(Ok(None), Err);
            }
        }
        Ok(found)
    }
}

/// `own` with what its deployer now adds to it. It may be a part of the deployer's directory, or a release in that.
fn delivered(own: &Source, deployed: Source) -> Option<Source> {
    let amended = |own: &Directory, Directory { path, amendments, variables, .. }| {
        own.path.is_within(&path).then(|| Directory { amendments, variables, ..own.clone() })
    };
    Some(match (own, deployed) {
        (Source::Directory(own), Source::Directory(new)) => Source::Directory(amended(own, new)?),
        (Source::Release(own), Source::Directory(new)) => {
            Source::Release(Release { directory: amended(&own.directory, new)?, ..own.clone() })
        }
        (Source::Chart(own), Source::Chart(mut new)) => {
            // The config may say that the last of the same files need not exist yet.
            if own.values_files().eq(new.values_files()) && own.layers.len() == new.layers.len() {
                let files = new.layers.len().saturating_sub(1);
                new.layers.splice(..files, own.layers.iter().take(files).cloned());
            }
            Source::Chart(Chart { capabilities: own.capabilities.clone(), ..new })
        }
        _ => return None,
    })
}
