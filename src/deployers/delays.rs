//! What keeps a merged change from reaching the cluster.

use crate::model::IgnoredSizes;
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

/// Without its punctuation and indices, a JSON pointer and a jq path are the same words.
fn leads_to_sizes(path: &str) -> bool {
    let words = path.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    let mut rest = words.skip_while(|word| ["spec", "template", "jobTemplate"].contains(word));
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
