//! `invalid`: pods that the API server would refuse, and would not have refused before.

use std::collections::{BTreeMap, HashMap};

use super::compare::{Found, Pair};
use super::version::Version;
use super::{Comparison, Context, blame};
use crate::model::{Code, Field, Finding, Inventory, LimitRange, Quantity, Quota, Resource, Workload};
use crate::sizing::{self, Bounds, Rules};
use crate::yaml::Scalar;

/// What is wrong with a pod apart from its sizes.
pub fn of_app(context: &Context, comparison: &Comparison) -> Vec<Finding> {
    let Some(after) = &comparison.after else { return Vec::new() };
    let known = match &comparison.before {
        Some(before) if before.failure.is_some() => return Vec::new(),
        Some(before) => before.defects.as_slice(),
        None => &[],
    };
    let new = after.defects.iter().filter(|defect| !known.contains(defect));
    new.map(|defect| {
        let is_quoted = |scalar: &Scalar| defect.message.starts_with(&format!("`{}`", scalar.text));
        let location = blame::value(context, after, is_quoted)
            .unwrap_or_else(|| blame::container(context, after, &defect.workload.name, &defect.container));
        context.about(refused(&defect.message), &after.app, &defect.workload).container(&defect.container).at(location)
    })
    .collect()
}

fn refused(reason: &str) -> Finding {
    Finding::new(Code::Invalid, format!("The API server would refuse this pod. {reason}"))
}

/// The LimitRanges and quotas of each environment's namespaces, before and after the change.
pub struct Admission<'a> {
    before: HashMap<(String, &'a str), Namespace<'a>>,
    after: HashMap<(String, &'a str), Namespace<'a>>,
}

/// By name, so that git's version of an object replaces the live one.
#[derive(Clone, Default)]
struct Namespace<'a> {
    ranges: BTreeMap<&'a str, &'a LimitRange>,
    quotas: BTreeMap<&'a str, &'a Quota>,
}

#[derive(PartialEq)]
struct Refusal {
    /// `None` for the pod as a whole.
    container: Option<String>,
    resource: Resource,
    reason: String,
}

impl<'a> Admission<'a> {
    pub fn new(context: &Context, comparisons: &'a [Comparison]) -> Self {
        let gather = |side: fn(&Comparison) -> &Option<Version>| {
            let mut namespaces: HashMap<(String, &str), Namespace> = HashMap::new();
            for Version { app, contents, .. } in comparisons.iter().flat_map(side) {
                let ranges = contents.limit_ranges.iter().map(|range| range.namespace.as_str());
                for name in ranges.chain(contents.quotas.iter().map(|quota| quota.namespace.as_str())) {
                    let environment = app.environment.clone().unwrap_or_else(|| context.environments.named_after(name));
                    namespaces.entry((environment, name)).or_default().add(contents, name);
                }
            }
            namespaces
        };
        Self { before: gather(|it| &it.before), after: gather(|it| &it.after) }
    }

    pub fn check(&self, context: &Context, pair: &Pair) -> Vec<Finding> {
        let Some(after) = pair.after else { return Vec::new() };
        let [old_rules, new_rules] = self.namespaces(context, &pair.environment, after);
        let known = pair.before.map(|before| old_rules.refusals(before.workload)).unwrap_or_default();
        let finding = |refusal: Refusal| {
            let fields = [Field::request(refusal.resource), Field::limit(refusal.resource)];
            let moved = after.workload.pod.containers.iter().find(|new| pair.old_container(&new.name) != Some(new));
            let culprit = refusal.container.as_deref().or(moved.map(|it| it.name.as_str())).unwrap_or_default();
            let finding =
                refused(&refusal.reason).resource(refusal.resource).at(blame::size(context, pair, culprit, &fields));
            Finding { container: refusal.container, ..context.about(finding, &after.version.app, &after.workload.id) }
        };
        new_rules.refusals(after.workload).into_iter().filter(|it| !known.contains(it)).map(finding).collect()
    }

    /// The LimitRanges that apply once the change is deployed.
    pub fn rules(&self, context: &Context, environment: &str, found: Found) -> Rules {
        let [_, after] = self.namespaces(context, environment, found);
        after.rules()
    }

    fn namespaces<'b>(&'b self, context: &'b Context, environment: &str, found: Found<'b>) -> [Namespace<'b>; 2] {
        let name = found.workload.id.namespace.as_str();
        let mut live = Namespace::default();
        context.clusters(environment).for_each(|cluster| live.add(&cluster.objects, name));
        let key = (environment.to_owned(), name);
        let (before, after): (&HashMap<_, _>, &HashMap<_, _>) = (&self.before, &self.after);
        let declared = [before.get(&key), after.get(&key)].map(|it| it.cloned().unwrap_or_default());
        // What the change removes from git is still on the cluster.
        let [old, _] = &declared;
        live.ranges.retain(|name, _| !old.ranges.contains_key(name));
        live.quotas.retain(|name, _| !old.quotas.contains_key(name));
        declared.map(|declared| {
            let mut merged = live.clone();
            merged.ranges.extend(declared.ranges);
            merged.quotas.extend(declared.quotas);
            merged
        })
    }
}

impl<'a> Namespace<'a> {
    fn add(&mut self, objects: &'a Inventory, namespace: &str) {
        let ranges = objects.limit_ranges.iter().filter(|range| range.namespace == namespace);
        self.ranges.extend(ranges.map(|range| (range.name.as_str(), range)));
        let quotas = objects.quotas.iter().filter(|quota| quota.namespace == namespace && quota.scopes.is_empty());
        self.quotas.extend(quotas.map(|quota| (quota.name.as_str(), quota)));
    }

    fn rules(&self) -> Rules {
        Rules::from_ranges(&Vec::from_iter(self.ranges.values().copied()))
    }

    fn refusals(&self, workload: &Workload) -> Vec<Refusal> {
        let (rules, containers) = (self.rules(), &workload.pod.containers);
        let mut refusals = Vec::new();
        for resource in Resource::ALL.into_iter().filter(|_| !containers.is_empty()) {
            let own: Vec<_> = containers.iter().map(|it| sizing::Pair::of(it.sizes, resource)).collect();
            let admitted: Vec<_> = own.iter().map(|own| rules.with_defaults(resource, *own)).collect();
            for ((container, own), admitted) in containers.iter().zip(own).zip(&admitted) {
                let reason = contradiction(own, *admitted, resource, &rules.label)
                    .or_else(|| breach(*admitted, rules.container[resource], resource, &rules.label, "container"))
                    .or_else(|| {
                        self.missing_for_quota(*admitted, resource).filter(|_| !workload.pod.has_pod_resources)
                    });
                refusals.extend(reason.map(|reason| Refusal {
                    container: Some(container.name.clone()),
                    resource,
                    reason,
                }));
            }
            let total = sizing::Pair::total(containers, |at| admitted.get(at).copied().unwrap_or_default());
            let reason = breach(total, rules.pod[resource], resource, &rules.label, "pod");
            let reason = reason.filter(|_| !workload.pod.has_pod_resources);
            refusals.extend(reason.map(|reason| Refusal { container: None, resource, reason }));
        }
        refusals
    }

    fn missing_for_quota(&self, admitted: sizing::Pair, resource: Resource) -> Option<String> {
        let fields = [(Field::request(resource), admitted.request), (Field::limit(resource), admitted.limit)];
        fields.into_iter().filter(|(_, value)| value.is_none()).find_map(|(field, _)| {
            let name = &self.quotas.values().find(|quota| quota.hard[field].is_some())?.name;
            Some(format!("ResourceQuota `{name}` counts {field}, so every container must set it."))
        })
    }
}

fn contradiction(own: sizing::Pair, admitted: sizing::Pair, resource: Resource, ranges: &str) -> Option<String> {
    if [own.request, own.limit].into_iter().flatten().any(|amount| amount < Quantity::ZERO) {
        return Some(format!("Its {resource} is negative. Set it to zero or more."));
    }
    let (request, limit) = admitted.request.zip(admitted.limit).filter(|(request, limit)| request > limit)?;
    let (request, limit) = (request.canonical(resource), limit.canonical(resource));
    Some(match own.limit {
        Some(_) => format!(
            "Its {resource} request of {request} is above its limit of {limit}. Raise the limit, or lower the request."
        ),
        None => format!(
            "Its {resource} request of {request} is above the default limit of {limit} in {ranges}. Set a limit."
        ),
    })
}

fn breach(pair: sizing::Pair, bounds: Bounds, resource: Resource, ranges: &str, unit: &str) -> Option<String> {
    let show = |amount: Option<Quantity>| amount.map_or_else(|| "unset".to_owned(), |it| it.canonical(resource));
    let breaches = bounds.breaches(pair);
    let rule = match bounds.max_ratio {
        _ if breaches.min => format!("a request of at least {}", show(bounds.min)),
        _ if breaches.max => format!("a limit of at most {}", show(bounds.max)),
        Some(ratio) if breaches.ratio => format!("a limit of at most {} times its request", ratio.as_f64()),
        _ => return None,
    };
    let (request, limit) = (show(pair.request), show(pair.limit));
    Some(format!("The {unit}'s {resource} request is {request} and its limit {limit}, but {ranges} demands {rule}."))
}
