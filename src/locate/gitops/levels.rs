//! One step down a chain: the Argo CD and Flux objects that a root, a deployer or an ApplicationSet gives.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;

use super::scan::Scan;
use crate::deployers::{self, ExpandContext, Expansion, Found, Generation, Known, ObjectKind};
use crate::model::{App, Chain, Chart, ChartLocation, Destination, Layer, RepoPath, Root, Source};
use crate::render::{self, Renderer};
use crate::tree::Tree;
use crate::yaml;

/// The objects of interest in one render. They are kept, so an object that is found again is the same allocation.
#[derive(Default)]
pub struct View {
    objects: Vec<Found>,
    /// The manifests and kustomizations that it deploys.
    pub deployed: Arc<BTreeSet<RepoPath>>,
    /// What did not render, and why.
    pub failure: Option<(Source, render::Error)>,
    /// Of an ApplicationSet.
    pub gap: Option<String>,
    pub is_refused: bool,
}

/// A view, as one deployer places it.
pub struct Level {
    pub view: Arc<View>,
    /// `None` for a plain file and for an ApplicationSet.
    pub source: Option<Source>,
    above: Arc<Chain>,
    namespace: Option<String>,
}

impl Level {
    /// Those that are `wanted`, each with the chain that leads to it.
    pub fn objects(&self, wanted: impl Fn(&Found) -> bool) -> impl Iterator<Item = Found> {
        self.view.objects.iter().filter(move |found| wanted(found)).map(|found| Found {
            namespace: found.namespace.clone().or_else(|| self.namespace.clone()),
            above: self.above.clone(),
            ..found.clone()
        })
    }
}

/// Two threads may both make a value. Both then get the first.
struct Memo<K, V>(Mutex<HashMap<K, V>>);

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = lock().get(&key).cloned();
        known.unwrap_or_else(|| {
            let made = make();
            lock().entry(key).or_insert(made).clone()
        })
    }
}

pub struct Levels<'a> {
    pub tree: &'a Tree,
    pub scan: &'a Scan,
    renderer: &'a Renderer,
    /// By a description of all that they are made from.
    views: Memo<String, Arc<View>>,
    /// Whether the chart in a directory may render a deployer.
    charts: Memo<RepoPath, bool>,
}

impl<'a> Levels<'a> {
    pub fn new(tree: &'a Tree, renderer: &'a Renderer, scan: &'a Scan) -> Self {
        Self { tree, scan, renderer, views: Memo(Mutex::default()), charts: Memo(Mutex::default()) }
    }

    pub fn context<'c>(&'c self, known: &'c Known, edited: &'c [Found]) -> ExpandContext<'c> {
        ExpandContext { tree: self.tree, known, written: &self.scan.applications, edited }
    }

    /// What the root of a chain with no links holds.
    pub fn top(&self, chain: Chain) -> Level {
        let (view, source) = match &chain.root {
            Root::Rendered(source) => (self.rendered(source, true), Some(Source::clone(source))),
            Root::Manifest(file) => (self.manifest(file), None),
            Root::Live(object) => (Arc::new(self.keep([&**object].into_iter(), Arc::default())), None),
            Root::Unknown => (Arc::default(), None),
        };
        let namespace = if let Some(Source::Chart(chart)) = &source { chart.namespace.clone() } else { None };
        Level { view, source, above: Arc::new(chain), namespace }
    }

    /// One for each directory or chart that it deploys, or the one with an ApplicationSet's Applications.
    pub fn below(&self, parent: &Found, context: ExpandContext) -> Vec<Level> {
        if parent.kind == ObjectKind::ApplicationSet {
            let (view, above) = (self.generated(parent, context), Arc::new(parent.chain()));
            return vec![Level { view, source: None, above, namespace: parent.namespace.clone() }];
        }
        let level = |expansion| {
            let Expansion::App(candidate) = expansion else { return None };
            let App { mut source, mut chains, namespace, .. } = candidate.app;
            let mut above = chains.pop()?;
            if let Source::Chart(chart) = &mut source {
                let names = above.destinations.iter().filter_map(Destination::name);
                chart.capabilities = context.known.clusters.capabilities(names);
            }
            if parent.is_live() {
                above.home = source.path().cloned().unwrap_or_default();
            }
            if above.root_of.is_none() {
                above.destinations.iter_mut().for_each(as_own);
            }
            Some(Level { view: self.rendered(&source, false), source: Some(source), above: Arc::new(above), namespace })
        };
        deployers::expand(context, parent).into_iter().filter_map(level).collect()
    }

    pub fn generated(&self, set: &Found, context: ExpandContext) -> Arc<View> {
        let Known { clusters, tracking, .. } = context.known;
        let seen = clusters.seen_from(&set.above);
        self.views.get(format!("{:p} {:?} {seen:?} {tracking:?}", Arc::as_ptr(&set.object), set.namespace), || {
            let Generation { applications, gap, is_refused } = deployers::generate(context, self.renderer, set);
            Arc::new(View { objects: applications, gap, is_refused, ..View::default() })
        })
    }

    fn manifest(&self, file: &RepoPath) -> Arc<View> {
        self.views.get(file.to_string(), || {
            let documents = self.tree.documents(file).unwrap_or_default();
            let objects = yaml::objects(&documents).into_iter().map(|(_, object)| object);
            Arc::new(self.keep(objects, Arc::new(BTreeSet::from([file.clone()]))))
        })
    }

    /// The source is an app too, and a failure to render is reported there.
    fn rendered(&self, source: &Source, is_root: bool) -> Arc<View> {
        let is_of_interest = match source {
            Source::Chart(chart) => self.may_render_deployers(chart),
            _ => !self.scan.seeds.is_empty(),
        };
        if !is_root && !is_of_interest {
            return Arc::default();
        }
        let name = format!("{source:?}");
        self.views.get(name.clone(), || {
            let files = Arc::new(link_files(self.tree, source));
            let deployed = if source.directory().is_some() { files.clone() } else { Arc::default() };
            if !is_root && source.directory().is_some() && files.is_disjoint(&self.scan.seeds) {
                return Arc::default();
            }
            let render = || self.renderer.read(self.tree, source).map(|rendered| rendered.objects);
            Arc::new(match self.tree.derived(format!("deployers in {name}"), render) {
                Ok(objects) => View { deployed, ..self.keep(objects.iter(), files) },
                Err(error) => View { failure: Some((source.clone(), error)), ..View::default() },
            })
        })
    }

    fn keep<'v>(&self, objects: impl Iterator<Item = &'v Value>, files: Arc<BTreeSet<RepoPath>>) -> View {
        let kept = objects.filter(|object| self.scan.keeps(object)).map(|object| Found::new(object.clone()));
        View { objects: kept.map(|found| Found { files: files.clone(), ..found }).collect(), ..View::default() }
    }

    /// Spares a run of Helm for each chart of workloads.
    fn may_render_deployers(&self, chart: &Chart) -> bool {
        let mentions_one =
            |file: &RepoPath| self.tree.text(file).is_ok_and(|text| deployers::may_be_rendered_from(&text));
        match &chart.location {
            ChartLocation::Local(path) => {
                self.charts.get(path.clone(), || self.tree.walk(path).iter().any(mentions_one))
            }
            ChartLocation::Remote { name, .. } => name == deployers::APPS_CHART,
            _ => false,
        }
    }
}

/// An object that is deployed to a cluster deploys to that one as its own.
fn as_own(destination: &mut Destination) {
    if let Destination::Named(name) | Destination::Address(name) = destination {
        *destination = Destination::Own(Some(std::mem::take(name)));
    }
}

/// The files of each link that the source renders. A chart's templates are never edited, so they are left out.
pub fn link_files(tree: &Tree, source: &Source) -> BTreeSet<RepoPath> {
    let Source::Chart(chart) = source else { return render::input_files(tree, source) };
    chart.layers.iter().filter_map(Layer::file).cloned().chain(chart.location.defaults()).collect()
}
