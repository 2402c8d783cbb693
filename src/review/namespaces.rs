//! The LimitRanges and quotas that govern a workload, before and after the change.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::context::ReviewContext;
use super::version::{AppPair, AppWorkload, Version};
use crate::model::{Inventory, LimitRange, Quota};
use crate::sizing::Rules;

/// The apps that declare any, before and after.
pub struct DeclaredRules<'a>([Declaring<'a>; 2]);

/// By configured environment and namespace.
type Declaring<'a> = HashMap<(Option<&'a str>, &'a str), Vec<&'a Version>>;

/// By name, so that git's version of an object replaces the live one.
#[derive(Clone, Default)]
pub struct NamespaceRules<'a> {
    ranges: BTreeMap<&'a str, &'a LimitRange>,
    pub quotas: BTreeMap<&'a str, &'a Quota>,
}

/// The namespaces for which these objects have a LimitRange or a quota.
pub fn governed_by(objects: &Inventory) -> BTreeSet<&str> {
    let ranges = objects.limit_ranges.iter().map(|range| range.namespace.as_str());
    ranges.chain(objects.quotas.iter().map(|quota| quota.namespace.as_str())).collect()
}

impl<'a> DeclaredRules<'a> {
    pub fn new(comparisons: &'a [AppPair]) -> Self {
        let gather = |side: fn(&AppPair) -> &Option<Version>| {
            let mut declaring = Declaring::new();
            for version in comparisons.iter().flat_map(side) {
                for name in governed_by(&version.contents) {
                    declaring.entry((version.app.environment.as_deref(), name)).or_default().push(version);
                }
            }
            declaring
        };
        Self([gather(|it| &it.before), gather(|it| &it.after)])
    }

    pub fn around<'b>(
        &'b self,
        context: &'b ReviewContext,
        environment: &str,
        before: AppWorkload<'b>,
        after: AppWorkload<'b>,
    ) -> [NamespaceRules<'b>; 2] {
        let mut live = NamespaceRules::default();
        for cluster in context.clusters(environment) {
            live.extend(NamespaceRules::of(&cluster.objects, &after.workload.id.namespace));
        }
        let (old, new) = (self.declared(0, before), self.declared(1, after));
        // What the change removes from git is still on the cluster.
        live.ranges.retain(|name, _| !old.ranges.contains_key(name));
        live.quotas.retain(|name, _| !old.quotas.contains_key(name));
        [old, new].map(|declared| {
            let mut merged = live.clone();
            merged.extend(declared);
            merged
        })
    }

    /// Apps that render the same workload, or differ on one object, are for different clusters. Only its own counts then.
    fn declared<'b>(&'b self, side: usize, AppWorkload { version, workload }: AppWorkload<'b>) -> NamespaceRules<'b> {
        let name = workload.id.namespace.as_str();
        let declaring: &HashMap<_, _> = &self.0[side];
        let all = declaring.get(&(version.app.environment.as_deref(), name)).into_iter().flatten();
        let (own, others): (Vec<&Version>, _) = all.copied().partition(|it: &&Version| it.app.id == version.app.id);
        let is_twin = |other: &&&Version| other.contents.workloads.iter().any(|it| it.id == workload.id);
        let others: Vec<_> =
            others.iter().filter(|it| !is_twin(it)).map(|it| NamespaceRules::of(&it.contents, name)).collect();
        let mut declared = NamespaceRules {
            ranges: undisputed(others.iter().flat_map(|it| &it.ranges)),
            quotas: undisputed(others.iter().flat_map(|it| &it.quotas)),
        };
        own.iter().for_each(|it| declared.extend(NamespaceRules::of(&it.contents, name)));
        declared
    }
}

fn undisputed<'a: 'i, 'i, T: PartialEq>(
    all: impl Iterator<Item = (&'i &'a str, &'i &'a T)>,
) -> BTreeMap<&'a str, &'a T> {
    let mut agreed: BTreeMap<&str, Option<&T>> = BTreeMap::new();
    for (&name, &object) in all {
        let known = agreed.entry(name).or_insert(Some(object));
        *known = known.filter(|known| *known == object);
    }
    agreed.into_iter().filter_map(|(name, object)| Some((name, object?))).collect()
}

impl<'a> NamespaceRules<'a> {
    fn of(objects: &'a Inventory, namespace: &str) -> Self {
        let ranges = objects.limit_ranges.iter().filter(|range| range.namespace == namespace);
        let quotas = objects.quotas.iter().filter(|quota| quota.namespace == namespace && quota.scopes.is_empty());
        Self {
            ranges: ranges.map(|range| (range.name.as_str(), range)).collect(),
            quotas: quotas.map(|quota| (quota.name.as_str(), quota)).collect(),
        }
    }

    fn extend(&mut self, other: Self) {
        self.ranges.extend(other.ranges);
        self.quotas.extend(other.quotas);
    }

    pub fn rules(&self) -> Rules {
        Rules::from_ranges(&Vec::from_iter(self.ranges.values().copied()))
    }
}
