//! Which clusters the flags and the config select, and what each is called.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::config::NameGlob;
use crate::model::BadInput;
use crate::prometheus::PrometheusFlags;

#[derive(Clone, Debug, Default)]
pub struct Access {
    /// Each with its label, if it has one.
    pub snapshots: Vec<(Option<String>, PathBuf)>,
    pub contexts: Vec<String>,
    /// What the config calls the current cluster.
    pub cluster: Option<String>,
    /// Empty for all of them.
    pub namespaces: Vec<String>,
    /// The `clusters` of the selected environments, which are globs.
    pub configured: Vec<String>,
    /// The config's own `clusters`, each with its server's URL.
    pub described: Vec<(String, Option<String>)>,
    pub prometheus: PrometheusFlags,
}

/// Whether one of the `globs` stands for this cluster.
pub fn is_among(globs: &[String], name: &str) -> bool {
    globs.iter().any(|glob| glob.parse::<NameGlob>().is_ok_and(|glob| glob.matches(name)))
}

#[derive(Debug, PartialEq)]
pub struct ClusterChoice {
    pub name: Option<String>,
    pub source: ReadFrom,
}

#[derive(Debug, PartialEq)]
pub enum ReadFrom {
    Files(Vec<PathBuf>),
    /// `None` is the current context, or else the pod's own account.
    Context(Option<String>),
}

impl fmt::Display for ReadFrom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Files(paths) => {
                let paths: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
                write!(f, "snapshot {}", paths.join(", "))
            }
            Self::Context(Some(context)) => write!(f, "context `{context}`"),
            Self::Context(None) => f.write_str("the current cluster"),
        }
    }
}

/// `known_contexts` reads the kubeconfig, so it is called only when no flag picks a cluster.
pub fn targets(access: &Access, known_contexts: impl FnOnce() -> Result<Vec<String>>) -> Result<Vec<ClusterChoice>> {
    if let Some(namespace) = access.namespaces.iter().find(|namespace| !is_namespace(namespace)) {
        bail!(BadInput(format!("`{namespace}` is not a namespace's name; give `--namespace` once for each")));
    }
    let mut targets = snapshots(access);
    let contexts: BTreeSet<&String> = access.contexts.iter().collect();
    let is_alone = targets.is_empty() && contexts.len() == 1;
    for &context in &contexts {
        let is_described = access.described.iter().any(|(name, _)| name == context);
        let listed = (!is_alone || is_described || is_among(&access.configured, context)).then(|| context.clone());
        let name = access.cluster.clone().or(listed);
        targets.push(ClusterChoice { name, source: ReadFrom::Context(Some(context.clone())) });
    }
    if targets.is_empty() && access.cluster.is_none() && !access.configured.is_empty() {
        targets = configured(&access.configured, &known_contexts()?);
    }
    if targets.is_empty() {
        targets.push(ClusterChoice { name: access.cluster.clone(), source: ReadFrom::Context(None) });
    }
    let mut names = BTreeSet::new();
    if let Some(name) = targets.iter().filter_map(|target| target.name.as_ref()).find(|name| !names.insert(*name)) {
        bail!(BadInput(format!(
            "two clusters would be called `{name}`; `--cluster` names a single one, and each snapshot's label must \
             differ from every `--context`"
        )));
    }
    Ok(targets)
}

fn is_namespace(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}

/// Files with one label make one cluster.
fn snapshots(access: &Access) -> Vec<ClusterChoice> {
    let mut groups: Vec<(Option<String>, Vec<PathBuf>)> = Vec::new();
    for (label, path) in &access.snapshots {
        let name = label.clone().or_else(|| access.cluster.clone());
        match groups.iter_mut().find(|(other, _)| *other == name) {
            Some((_, paths)) => paths.push(path.clone()),
            None => groups.push((name, vec![path.clone()])),
        }
    }
    groups.into_iter().map(|(name, paths)| ClusterChoice { name, source: ReadFrom::Files(paths) }).collect()
}

fn configured(clusters: &[String], known: &[String]) -> Vec<ClusterChoice> {
    let found: BTreeSet<&String> = known.iter().filter(|name| is_among(clusters, name)).collect();
    if found.is_empty() {
        tracing::warn!(
            "no kube context has the name of a cluster in the config ({}); say which one this is with `--cluster`",
            clusters.join(", ")
        );
    }
    let target =
        |name: &String| ClusterChoice { name: Some(name.clone()), source: ReadFrom::Context(Some(name.clone())) };
    found.into_iter().map(target).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strings(items: &[&str]) -> Vec<String> {
        items.iter().map(|item| item.to_string()).collect()
    }

    fn chosen(access: Access) -> Result<Vec<String>> {
        let targets = targets(&access, || Ok(strings(&["eu", "us", "lab"])))?;
        Ok(targets.iter().map(|target| format!("{}={}", target.name.as_deref().unwrap_or(""), target.source)).collect())
    }

    #[test]
    fn with_no_flag_the_config_picks_the_contexts() {
        let access = Access { configured: strings(&["us", "eu", "asia", "eu"]), ..Access::default() };
        assert_eq!(chosen(access.clone()).unwrap(), ["eu=context `eu`", "us=context `us`"]);
        assert_eq!(chosen(Access { cluster: Some("asia".into()), ..access }).unwrap(), ["asia=the current cluster"]);
        assert_eq!(chosen(Access::default()).unwrap(), ["=the current cluster"]);
    }

    #[test]
    fn a_glob_picks_every_context_that_it_matches() {
        let access = Access { configured: strings(&["?u", "u*"]), ..Access::default() };
        assert_eq!(chosen(access).unwrap(), ["eu=context `eu`", "us=context `us`"]);
    }

    #[test]
    fn a_lone_context_is_named_only_if_the_config_lists_it() {
        let access = Access { contexts: strings(&["eu"]), ..Access::default() };
        assert_eq!(chosen(access.clone()).unwrap(), ["=context `eu`"]);
        assert_eq!(chosen(Access { configured: strings(&["eu", "us"]), ..access }).unwrap(), ["eu=context `eu`"]);
    }

    #[test]
    fn files_with_one_label_are_one_cluster() {
        let snapshots = vec![(Some("eu".into()), "a".into()), (Some("us".into()), "b".into()), (None, "c".into())];
        let access = Access { snapshots, cluster: Some("eu".into()), ..Access::default() };
        assert_eq!(chosen(access).unwrap(), ["eu=snapshot a, c", "us=snapshot b"]);
    }

    #[test]
    fn contradictory_flags_are_bad_usage() {
        let twice = Access { contexts: strings(&["eu", "us"]), cluster: Some("prod".into()), ..Access::default() };
        let path = Access { namespaces: strings(&["a/../b"]), ..Access::default() };
        for access in [twice, path] {
            assert!(chosen(access).unwrap_err().is::<BadInput>());
        }
    }
}
