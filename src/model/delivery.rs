//! How an Argo CD or Flux object takes an app to its cluster.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Deployer, RepoPath, WorkloadId};

/// How the names of Argo CD's override files start. Image Updater rewrites them, so they are never edited.
pub const OVERRIDE_FILE_STEM: &str = ".argocd-source";

pub const SYNC_OPTIONS_ANNOTATION: &str = "argocd.argoproj.io/sync-options";

/// Put on a rendered deployer or ConfigMap that holds a size from an uncertain variable, with that variable's name.
/// What is made from such an object no longer shows the variable.
pub const UNCERTAIN_ANNOTATION: &str = "rightsizer.dev/uncertain-size";

#[derive(Clone, Debug, PartialEq)]
pub struct Delivery {
    pub deployer: Deployer,
    /// Its place in an Application's `sources`.
    pub source_index: Option<usize>,
    /// The name and URL of the Flux GitRepository that it reads. The URL is empty if that object was not found.
    pub git_repository: Option<(String, String)>,
    /// Why it applies no change for now, as a clause.
    pub suspended: Option<String>,
    pub ignored: Vec<IgnoredSizes>,
    /// An Application's `syncOptions`.
    pub sync_options: Vec<String>,
}

impl Delivery {
    pub fn by(deployer: Deployer) -> Self {
        Self {
            deployer,
            source_index: None,
            git_repository: None,
            suspended: None,
            ignored: Vec::new(),
            sync_options: Vec::new(),
        }
    }

    /// Why a new size for this container may not arrive, as a clause.
    pub fn delay(&self, workload: &WorkloadId, container: &str) -> Option<String> {
        self.suspended.clone().or_else(|| {
            let Deployer::Application { name, .. } = &self.deployer else { return None };
            let is_ignored = self.ignored.iter().any(|each| each.covers(workload, container));
            is_ignored.then(|| format!("the `ignoreDifferences` of Application `{name}` take in its `resources`"))
        })
    }
}

/// The caution for a `cause`, which is a clause.
pub fn may_not_arrive(cause: &str) -> String {
    format!("Merging this may not change the cluster: {cause}. Check that the new sizes arrive.")
}

/// Whether Argo CD deletes an object and creates it again to change it. An option counts from its Application or from
/// the object's own annotation, which may also turn it off.
pub fn is_recreated_by_sync(of_application: &[String], annotation: &str) -> bool {
    let own = |option: &str| annotation.split(',').any(|each| each.trim() == option);
    let options = [("Force=true", "Force=false"), ("Replace=true", "Replace=false")];
    options.into_iter().all(|(on, off)| of_application.iter().any(|each| each == on) && !own(off) || own(on))
}

/// The containers whose sizes Argo CD does not compare. `None` stands for any.
#[derive(Clone, Debug, PartialEq)]
pub struct IgnoredSizes {
    pub kind: Option<String>,
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub container: Option<String>,
}

impl IgnoredSizes {
    fn covers(&self, workload: &WorkloadId, container: &str) -> bool {
        let fits = |wanted: &Option<String>, own: &str| wanted.as_deref().is_none_or(|wanted| wanted == own);
        fits(&self.kind, &workload.kind)
            && fits(&self.name, &workload.name)
            && fits(&self.namespace, &workload.namespace)
            && fits(&self.container, container)
    }
}

/// Where an Application has a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceField {
    Single,
    Listed(usize),
    Dry,
}

impl SourceField {
    /// As a JSON pointer.
    pub fn pointer(self) -> String {
        match self {
            Self::Single => "/spec/source".to_owned(),
            Self::Listed(index) => format!("/spec/sources/{index}"),
            Self::Dry => "/spec/sourceHydrator/drySource".to_owned(),
        }
    }
}

/// What Argo CD adds to an Application's own `helm` block.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Build {
    pub variables: BTreeMap<String, String>,
    /// Each override file with the merge patch of the source that it holds. Later ones win.
    pub overrides: Vec<(RepoPath, Value)>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_both_options_to_recreate_an_object() {
        for (of_application, annotation, expected) in [
            ("", "Force=true, Replace=true", true),
            ("Replace=true Force=true", "", true),
            ("Replace=true", "Force=true", true),
            ("Replace=true", "", false),
            ("", "Force=true,Prune=false", false),
            ("Replace=true Force=true", "Replace=false", false),
        ] {
            let options = Vec::from_iter(of_application.split(' ').map(str::to_owned));
            assert_eq!(is_recreated_by_sync(&options, annotation), expected, "{of_application} {annotation}");
        }
    }
}
