//! References that follow an object to its new name, after a prefix, a suffix, a namespace or a hash.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::budget::Budget;
use super::error::{Result, decline, invalid};
use super::field_lists::Referrers;
use super::fields::{self, Leaf, Types};
use super::id::CLUSTER_SCOPE;
use super::resource::Resource;
use super::scalar;

pub fn follow(resources: &mut [Resource], rules: &[Referrers], budget: &Budget) -> Result<()> {
    // The values are set aside, so that they can change while the identities are read.
    let mut values: Vec<Value> = resources.iter_mut().map(|resource| resource.value.take()).collect();
    let mut by_former_name: HashMap<&str, Vec<&Resource>> = HashMap::new();
    for resource in resources.iter() {
        for former in resource.former() {
            let bearers = by_former_name.entry(former.name).or_default();
            if !bearers.last().is_some_and(|last| std::ptr::eq(*last, resource)) {
                bearers.push(resource);
            }
        }
    }
    for (referrer, value) in resources.iter().zip(&mut values) {
        let search = Search::new(referrer, value, resources, &by_former_name, budget);
        search.and_then(|search| search.update(value, rules)).map_err(|error| error.within(&referrer.id))?;
    }
    resources.iter_mut().zip(values).for_each(|(resource, value)| resource.value = value);
    Ok(())
}

/// Looks for the objects that one object refers to.
struct Search<'a> {
    referrer: &'a Resource,
    all: &'a [Resource],
    by_former_name: &'a HashMap<&'a str, Vec<&'a Resource>>,
    budget: &'a Budget,
    /// A RoleBinding can name service accounts in these other namespaces.
    subject_namespaces: Vec<String>,
    /// The type of a binding's role.
    role: Option<Types>,
}

/// The types that a field may refer to.
type Wanted<'a> = [Option<&'a Types>; 2];

impl<'a> Search<'a> {
    fn new(
        referrer: &'a Resource,
        value: &Value,
        all: &'a [Resource],
        by_former_name: &'a HashMap<&'a str, Vec<&'a Resource>>,
        budget: &'a Budget,
    ) -> Result<Self> {
        let subjects = value.get("subjects").and_then(Value::as_array).filter(|_| referrer.id.kind == "RoleBinding");
        let accounts =
            subjects.into_iter().flatten().filter(|subject| scalar::field(subject, "kind") == "ServiceAccount");
        let namespaces = accounts.filter_map(|account| account.get("namespace")).map(|n| n.as_str().map(String::from));
        let Some(subject_namespaces) = namespaces.collect() else {
            return decline("a subject's namespace is not a string");
        };
        let role = value.get("roleRef").and_then(|role| {
            let (group, kind) = (scalar::text(role.get("apiGroup")?).into(), scalar::text(role.get("kind")?).into());
            Some(Types { group, version: String::new(), kind })
        });
        Ok(Self { referrer, all, by_former_name, budget, subject_namespaces, role })
    }

    fn update(&self, value: &mut Value, rules: &[Referrers]) -> Result<()> {
        let (id, kind) = (&self.referrer.id, self.referrer.original().kind);
        for rule in rules {
            for spec in rule.fields.iter().filter(|spec| spec.types.cover(&id.group, &id.version, kind)) {
                if ["metadata", "metadata/name", "metadata/namespace"].contains(&spec.path.as_str()) {
                    return decline("its own name is a reference");
                }
                let wanted = [Some(&rule.target), self.role.as_ref().filter(|_| spec.path.ends_with("roleRef/name"))];
                fields::visit(value, spec, Leaf::Existing, &mut |field| match field {
                    Value::Array(items) => items.iter_mut().try_for_each(|item| self.update_one(item, wanted)),
                    _ => self.update_one(field, wanted),
                })?;
            }
        }
        Ok(())
    }

    fn update_one(&self, reference: &mut Value, wanted: Wanted) -> Result<()> {
        match reference {
            Value::Null => {}
            Value::Array(_) => return decline("a reference is a list"),
            Value::Object(fields) => self.update_mapping(fields, wanted)?,
            _ => {
                let candidates = self.candidates(&scalar::text(reference), wanted)?;
                if let Some(found) = self.choose(candidates, |one, other| one.id.name == other.id.name)? {
                    *reference = found.id.name.as_str().into();
                }
            }
        }
        Ok(())
    }

    /// A reference with a name and perhaps a namespace.
    fn update_mapping(&self, fields: &mut Map<String, Value>, wanted: Wanted) -> Result<()> {
        let Some(name) = fields.get("name") else { return decline("a reference has no name") };
        let mut candidates = self.candidates(&scalar::text(name), wanted)?;
        if let Some(namespace) = fields.get("namespace").map(scalar::text).filter(|_| !candidates.is_empty()) {
            self.budget.search(self.all.len())?;
            // The namespace is read as an original one if any object at all started out there.
            let started_there = |resource: &Resource| resource.original().scope == namespace;
            let is_original = self.all.iter().any(|resource| started_there(resource) && self.can_see(resource));
            candidates.retain(|each| if is_original { started_there(each) } else { each.id.scope() == namespace });
            candidates.retain(|_| namespace != CLUSTER_SCOPE);
        }
        let agree =
            |one: &Resource, other: &Resource| one.id.name == other.id.name && one.id.namespace == other.id.namespace;
        if let Some(found) = self.choose(candidates, agree)? {
            fields.insert("name".into(), found.id.name.as_str().into());
            if !found.id.namespace.is_empty() {
                fields.insert("namespace".into(), found.id.namespace.as_str().into());
            }
        }
        Ok(())
    }

    fn is_neighbour(&self, other: &Resource) -> bool {
        self.referrer.id.cluster_scoped || other.id.cluster_scoped || self.referrer.id.scope() == other.id.scope()
    }

    fn can_see(&self, other: &Resource) -> bool {
        self.is_neighbour(other) || self.subject_namespaces.contains(&other.id.namespace)
    }

    fn candidates(&self, name: &str, wanted: Wanted) -> Result<Vec<&'a Resource>> {
        let was = |each: &Resource, types: &Types| {
            each.former().any(|old| types.cover(&each.id.group, &each.id.version, old.kind))
        };
        let fits = |each: &&Resource| {
            wanted.iter().flatten().all(|types| was(each, types))
                && (self.is_neighbour(each) || each.id.kind == "ServiceAccount" && self.can_see(each))
        };
        let bearers = self.by_former_name.get(name).map_or(&[][..], Vec::as_slice);
        self.budget.search(bearers.len())?;
        Ok(bearers.iter().copied().filter(fits).collect())
    }

    /// Among several, the one that was renamed along with the referrer.
    fn choose(
        &self,
        mut candidates: Vec<&'a Resource>,
        agree: impl Fn(&Resource, &Resource) -> bool,
    ) -> Result<Option<&'a Resource>> {
        let own = &self.referrer.record;
        for lenient in [true, false] {
            if candidates.len() > 1 {
                candidates.retain(|Resource { record, .. }| {
                    end_alike(&record.prefixes, &own.prefixes, lenient)
                        && end_alike(&record.suffixes, &own.suffixes, lenient)
                });
            }
        }
        let Some(first) = candidates.first() else { return Ok(None) };
        match candidates.iter().find(|other| !agree(first, other)) {
            Some(other) => invalid(format!("a reference could mean {} or {}; rename one", first.id, other.id)),
            None => self.budget.text(&first.id.name).and(self.budget.text(&first.id.namespace)).map(|()| Some(*first)),
        }
    }
}

/// Whether one list of affixes ends with the other. Only if `lenient` does an empty one fit any.
fn end_alike(one: &[String], other: &[String], lenient: bool) -> bool {
    if one.is_empty() != other.is_empty() { lenient } else { one.ends_with(other) || other.ends_with(one) }
}
