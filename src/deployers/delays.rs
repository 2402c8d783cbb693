//! What keeps a merged change from reaching the cluster.

use super::objects::Found;
use crate::model::IgnoredSizes;
use crate::specs::application_set::ApplicationSet;
use crate::specs::argo::IgnoreDifferences;
use crate::specs::given;

/// Those of an Application's `ignoreDifferences` that take in a container's `resources`.
pub fn ignored_sizes(rules: &[IgnoreDifferences]) -> Vec<IgnoredSizes> {
    let mut ignored = Vec::new();
    for rule in rules {
        for path in rule.json_pointers.iter().chain(&rule.jq_path_expressions) {
            let (before, rest) = path.split_once("select(").unwrap_or((path, ""));
            let (condition, after) = rest.rsplit_once(')').unwrap_or_default();
            if leads_to_sizes(&format!("{before}.{after}")) {
                ignored.push(IgnoredSizes {
                    kind: given(&rule.kind).filter(|kind| !kind.contains('*')),
                    name: given(&rule.name),
                    namespace: given(&rule.namespace),
                    container: container_named(condition),
                });
            }
        }
    }
    ignored
}

/// Why an ApplicationSet would not pass new values on to an Application that exists, as a clause.
pub fn why_not_updated(set: &Found) -> Option<String> {
    let (spec, name) = (set.spec::<ApplicationSet>().ok()?, set.name());
    let policy = spec.sync_policy.applications_sync;
    if ["create-only", "create-delete"].contains(&policy.as_str()) {
        return Some(format!("ApplicationSet `{name}` has `applicationsSync: {policy}`"));
    }
    let rules = spec.ignore_application_differences;
    let mut paths = rules.iter().flat_map(|rule| rule.json_pointers.iter().chain(&rule.jq_path_expressions));
    paths
        .any(|path| leads_to_values(path))
        .then(|| format!("the `ignoreApplicationDifferences` of ApplicationSet `{name}` take in its values"))
}

/// Without its punctuation and indices, a JSON pointer and a jq path are the same words.
fn words(path: &str) -> impl Iterator<Item = &str> {
    path.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

fn leads_to_values(path: &str) -> bool {
    let mut rest = words(path).skip_while(|word| ["spec", "source", "sources", "helm", "kustomize"].contains(word));
    let whole = ["values", "valuesObject", "parameters", "patches"];
    rest.next().is_none_or(|word| whole.contains(&word) && rest.next().is_none_or(|word| word == "resources"))
}

fn leads_to_sizes(path: &str) -> bool {
    let mut rest = words(path).skip_while(|word| ["spec", "template", "jobTemplate"].contains(word));
    matches!((rest.next(), rest.next()), (None, _) | (Some("containers" | "initContainers"), None | Some("resources")))
}

/// The name in `.name == "NAME"`. Any other condition may hold for any container.
fn container_named(condition: &str) -> Option<String> {
    let (field, name) = condition.split_once("==")?;
    let name = name.trim().strip_prefix('"')?.strip_suffix('"')?;
    (field.trim() == ".name" && !name.contains('"')).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_that_holds_values_counts_in_a_set() {
        assert!(["/spec/source", ".spec.sources[].helm.valuesObject"].into_iter().all(leads_to_values));
        let others = ["/spec/syncPolicy", "/spec/source/targetRevision", ".spec.source.helm.valuesObject.image"];
        assert!(!others.into_iter().any(leads_to_values));
    }

    #[test]
    fn only_a_path_that_holds_sizes_counts() {
        let containers = |path: &str| {
            let rule = IgnoreDifferences { jq_path_expressions: vec![path.to_owned()], ..IgnoreDifferences::default() };
            Vec::from_iter(ignored_sizes(&[rule]).into_iter().map(|each| each.container))
        };
        for path in [
            "/spec/template",
            "/spec/template/spec/containers/0/resources/requests",
            ".spec.template.spec.containers[].resources",
        ] {
            assert_eq!(containers(path), [None], "{path}");
        }
        for path in
            ["/spec/replicas", ".spec.template.spec.containers[].image", ".spec.volumeClaimTemplates[].spec.resources"]
        {
            assert!(containers(path).is_empty(), "{path}");
        }
        assert_eq!(
            containers(r#".spec.template.spec.containers[] | select(.name == "proxy")"#),
            [Some("proxy".into())]
        );
    }
}
