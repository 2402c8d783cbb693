//! Findings for what discovery saw and left alone.

use std::collections::{BTreeSet, HashSet};

use super::levels::Levels;
use crate::deployers::{Candidate, Known, ObjectKind, Unwritable};
use crate::model::{Code, Finding, Severity};
use crate::yaml::{list, text};

/// What comes from other repositories is mentioned only where a VPA points to it. A directory that is here and is
/// not sized is always worth a word.
pub fn skipped(unwritable: &[Unwritable]) -> impl Iterator<Item = Finding> {
    unwritable.iter().filter_map(|each| {
        let message = format!("{} is not sized for this deployment: {}.", each.path.as_ref()?, each.reason);
        Some(Finding::new(Code::Unwritable, message).severity(Severity::Info))
    })
}

pub fn refused(refusals: BTreeSet<String>) -> impl Iterator<Item = Finding> {
    refusals.into_iter().map(|message| Finding::new(Code::Unsupported, message).severity(Severity::Warning))
}

/// ApplicationSets that git does not expand in full, and of which no Application was seen on a cluster.
pub fn unseen_sets(known: &Known, levels: &Levels) -> Option<Finding> {
    let owners = known.all.iter().flat_map(|found| list(&found.object["metadata"]["ownerReferences"]));
    let seen: HashSet<&str> = owners.map(|owner| text(&owner["name"])).collect();
    let sets =
        known.all.iter().filter(|found| found.kind == ObjectKind::ApplicationSet && !seen.contains(found.name()));
    let gaps = Vec::from_iter(sets.filter_map(|set| {
        let view = levels.generated(set, levels.context(known, &[]));
        Some((set.name(), view.gap.clone().filter(|_| !view.is_refused)?))
    }));
    let (first, cause) = gaps.first()?;
    let message = format!(
        "Git does not show all Applications of the ApplicationSets {}, and no live one was seen: `{first}` {cause}. \
         The rest of their apps are known only if a scan finds them. Read the cluster that runs Argo CD too, or list \
         the apps under `environments` in .rightsizer.yaml.",
        a_few(gaps.iter().map(|(name, _)| *name))?
    );
    Some(Finding::new(Code::Unsupported, message))
}

pub fn other_clusters(apps: &[Candidate]) -> Option<Finding> {
    let message = format!(
        "The apps that are declared only in {} are left alone: the live Flux objects or `roots` show that they are for other clusters.",
        a_few(apps.iter().filter_map(|each| Some(each.app.chains.first()?.home.as_str())))?
    );
    Some(Finding::new(Code::Ignored, message))
}

pub fn withheld(apps: &[Candidate]) -> Option<Finding> {
    let message = format!(
        "Only the snapshot defines {}, and it keeps just the names, sizes and switches of inline values, patches and \
         variables. The rest is rendered from placeholders; read the live cluster for an exact render.",
        a_few(apps.iter().filter(|each| each.is_withheld).map(|each| each.app.id.as_str()))?
    );
    Some(Finding::new(Code::SecretValues, message))
}

/// `None` if there are no names.
fn a_few<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    const SHOWN: usize = 5;
    let names: BTreeSet<&str> = names.collect();
    let shown = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    match names.len() {
        0 => None,
        1..=SHOWN => Some(shown),
        count => Some(format!("{shown} and {} more", count - SHOWN)),
    }
}
