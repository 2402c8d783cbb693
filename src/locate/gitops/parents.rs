//! What the deployers above an app's own mean for a change: it may not arrive, or may arrive in more places.

use std::collections::BTreeSet;

use super::levels::{Levels, link_files};
use crate::deployers::{self, Candidate, Found, Known, ObjectKind};
use crate::model::{App, Chain, RepoPath, Source, may_not_arrive};
use crate::tree::Tree;
use crate::yaml::{list, text};

#[derive(Default)]
pub struct Parents {
    suspended: Vec<SuspendedParent>,
    sets: Vec<Set>,
}

struct SuspendedParent {
    name: String,
    /// Those that it makes its children from.
    files: BTreeSet<RepoPath>,
    is_chart: bool,
    cause: String,
}

/// An ApplicationSet with something to say.
struct Set {
    found: Found,
    /// Why it does not update its Applications, as a clause.
    frozen: Option<String>,
    /// The clusters that it generates from, if only the run tells of them.
    only_read: Vec<String>,
    /// Why git does not show all of its Applications.
    gap: Option<String>,
}

impl Parents {
    /// The suspended deployers are added once they are expanded.
    pub fn of_sets(known: &Known, levels: &Levels) -> Self {
        let set = |found: &Found| {
            let has_clusters = found.object["spec"]["generators"].to_string().contains("\"clusters\":");
            let only_read = if has_clusters { known.clusters.only_read(&found.above) } else { Vec::new() };
            let gap = levels.generated(found, levels.context(known, &[])).gap.clone();
            let frozen = deployers::why_not_updated(found);
            let has_word = frozen.is_some() || gap.is_some() || !only_read.is_empty();
            has_word.then(|| Set { found: found.clone(), frozen, only_read, gap })
        };
        let sets = known.all.iter().filter(|found| found.kind == ObjectKind::ApplicationSet);
        Self { sets: sets.filter_map(set).collect(), suspended: Vec::new() }
    }

    pub fn add_if_suspended(&mut self, tree: &Tree, Candidate { app, .. }: &Candidate) {
        for delivery in &app.deliveries {
            let Some(cause) = delivery.suspended.clone() else { continue };
            self.suspended.push(SuspendedParent {
                name: delivery.deployer.kind_and_name().1.to_owned(),
                files: link_files(tree, &app.source),
                is_chart: matches!(app.source, Source::Chart(_)),
                cause,
            });
        }
    }

    /// For an edit of `file`, each as a message.
    pub fn cautions(&self, app: &App, file: &RepoPath) -> Vec<String> {
        let chains = app.chains.iter().flat_map(|chain| chain.config_maps.iter().map(|map| &**map).chain([chain]));
        let delays = chains.flat_map(|chain| self.delays(chain, file)).map(may_not_arrive);
        delays.chain(self.sets.iter().filter_map(|set| set.further_reach(app, file))).collect()
    }

    /// A parent holds back only the edits that pass through it. A child still syncs its own files.
    fn delays(&self, chain: &Chain, file: &RepoPath) -> Vec<&str> {
        let first = chain.links.iter().position(|link| link.files.contains(file)).unwrap_or(chain.links.len());
        let mut causes = Vec::new();
        for at in first..chain.links.len() {
            causes.extend(self.suspended.iter().filter(|it| it.makes(chain, at)).map(|it| it.cause.as_str()));
            let above = at.checked_sub(1).and_then(|before| chain.links.get(before));
            let sets = self.sets.iter().filter(|set| set.found.home() == &chain.home);
            let sets = sets.filter(|set| above.is_some_and(|link| set.found.is(link)));
            causes.extend(sets.filter_map(|set| set.frozen.as_deref()));
        }
        causes
    }
}

impl SuspendedParent {
    /// Whether it applies the link at this position. Clusters share names, so the files must agree too. What deploys a
    /// root is in no chain, and is known by its files alone.
    fn makes(&self, chain: &Chain, at: usize) -> bool {
        let Some(files) = chain.links.get(at).map(|link| &*link.files) else { return false };
        let is_alike = !files.is_empty()
            && !self.files.is_empty()
            && (self.files.is_subset(files) || files.is_subset(&self.files));
        match at.checked_sub(1).and_then(|before| chain.links.get(before)) {
            Some(above) => is_alike && above.name == self.name,
            None if self.is_chart => files.is_subset(&self.files) && is_alike,
            None => is_alike,
        }
    }
}

impl Set {
    /// Why Applications that are not known may deploy the edit too.
    fn further_reach(&self, app: &App, file: &RepoPath) -> Option<String> {
        let name = self.found.name();
        let is_above =
            |chain: &Chain| chain.home == *self.found.home() && chain.links.iter().any(|it| self.found.is(it));
        let is_one_clusters = |cluster: &String| file.as_str().contains(cluster.as_str());
        if !self.only_read.is_empty() && app.chains.iter().any(is_above) && !self.only_read.iter().any(is_one_clusters)
        {
            return Some(format!(
                "ApplicationSet `{name}` may deploy {file} to other clusters than `{}`, whose needs are not known. List \
                 all of its clusters under `clusters` in .rightsizer.yaml.",
                self.only_read.join("` and `")
            ));
        }
        let (gap, template) = (self.gap.as_ref()?, &self.found.object["spec"]["template"]["spec"]);
        let own = &app.source.directory()?.path;
        let mut sources = list(&template["sources"]).iter().chain([&template["source"]]);
        let names_it = sources.any(|source| {
            Some(text(&source["path"])).filter(|path| !path.is_empty()).and_then(RepoPath::new).as_ref() == Some(own)
        });
        // With no other deployer in git it is this set's own app, as a scan or a live object shows it.
        (names_it && file.is_within(own) && app.chains.iter().any(|chain| !chain.is_live())).then(|| {
            format!(
                "ApplicationSet `{name}` deploys {own} too, and not all of its apps are known: it {gap}. Check them."
            )
        })
    }
}
