//! The one value behind the table, the JSON, the commit message and the pull request.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use super::{
    Code, ContainerDecision, Decision, Field, FieldId, Finding, Quantity, RepoPath, Resource, Severity, WorkloadId,
};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Proven changes of effective values.
    pub changes: Vec<Change>,
    pub pruned: Vec<Pruned>,
    /// All findings, those of `decisions` included.
    pub findings: Vec<Finding>,
    pub decisions: Vec<Decision>,
    pub proofs: Vec<Proof>,
    pub coverage: Coverage,
    pub reach: Reach,
    /// Made with `--preview`.
    pub provisional: bool,
}

/// The clusters that a plan's changes are deployed to.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// Those that have a name, read or not.
    pub clusters: Vec<String>,
    /// Their environment has other clusters too.
    pub is_partial: bool,
}

/// Why a change that was decided on is not written.
const UNWRITTEN: [Code; 6] =
    [Code::Shared, Code::NoSetting, Code::Overridden, Code::Unverified, Code::Unwritable, Code::RenderFailed];

impl Plan {
    /// The coverage, less the workloads of which no change could be written and proven.
    pub fn proven_coverage(&self) -> Coverage {
        let mut causes = Vec::from_iter(self.findings.iter().filter(|it| UNWRITTEN.contains(&it.code)));
        // The most severe comes last, and so stays in the map.
        causes.sort_by_key(|it| it.severity);
        let causes: HashMap<_, _> =
            causes.iter().map(|it| ((it.app.as_ref(), it.workload.as_ref()), it.code)).collect();
        let written: HashSet<_> = self.changes.iter().map(|it| (&it.environment, &it.app, &it.workload)).collect();
        let mut coverage = self.coverage.clone();
        for it in self.decisions.iter().filter(|it| it.changes_anything() && it.has_evidence()) {
            let (app, workload) = (Some(&it.app), Some(&it.workload));
            let cause =
                [(app, workload), (None, workload), (app, None)].iter().find_map(|key| causes.get(key).copied());
            if let Some(code) =
                cause.filter(|_| coverage.reached > 0 && !written.contains(&(&it.environment, &it.app, &it.workload)))
            {
                coverage.reached -= 1;
                *coverage.unreached.entry(code).or_default() += 1;
            }
        }
        coverage
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.pruned.is_empty()
    }

    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Error)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub environment: String,
    pub app: String,
    pub workload: WorkloadId,
    pub container: String,
    pub field: Field,
    pub from: Option<Quantity>,
    /// `None` removes a limit.
    pub to: Option<Quantity>,
    pub file: RepoPath,
    pub cause: Cause,
}

impl Change {
    /// One that sizing asks for. A layout fills in its `file`.
    pub fn new(environment: &str, app: &str, id: FieldId, from: Option<Quantity>, to: Option<Quantity>) -> Self {
        let (FieldId { workload, container, field }, file, cause) = (id, RepoPath::root(), Cause::Sizing);
        Self {
            environment: environment.to_owned(),
            app: app.to_owned(),
            workload,
            container,
            field,
            from,
            to,
            file,
            cause,
        }
    }

    pub fn id(&self) -> FieldId {
        FieldId { workload: self.workload.clone(), container: self.container.clone(), field: self.field }
    }
}

/// A workload as one app of one environment renders it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkloadKey {
    pub environment: String,
    pub app: String,
    pub workload: WorkloadId,
}

impl WorkloadKey {
    pub fn of(decision: &Decision) -> Self {
        let Decision { environment, app, workload, .. } = decision;
        Self { environment: environment.clone(), app: app.clone(), workload: workload.clone() }
    }
}

impl Decision {
    /// Each resource of each container.
    pub fn values(&self) -> impl Iterator<Item = (&ContainerDecision, Resource)> {
        self.containers.iter().flat_map(|container| Resource::ALL.map(|resource| (container, resource)))
    }

    pub fn changes(&self) -> impl Iterator<Item = Change> {
        self.containers.iter().flat_map(move |container| {
            container.current.differences(&container.new).map(move |field| {
                let id = FieldId { workload: self.workload.clone(), container: container.name.clone(), field };
                Change::new(&self.environment, &self.app, id, container.current[field], container.new[field])
            })
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Sizing,
    /// An override gave way to a higher value beneath it.
    Yield,
    /// A chart key that this container shares with another one moved.
    SharedKey,
    /// A change under review made it.
    Edit,
}

/// An override whose workload or container has left git.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Pruned {
    pub environment: String,
    pub app: String,
    #[serde(flatten)]
    pub workload: WorkloadId,
    /// Set where it is a container that has gone.
    pub container: Option<String>,
    pub gone: Gone,
    pub file: RepoPath,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Gone {
    Workload,
    Container,
    /// The containers were rearranged, so the entry is refitted to them. No size changes.
    Arrangement,
}

/// An app was rendered before and after, and only the intended fields differed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Proof {
    pub app: String,
    pub renderer: Engine,
    /// How many objects were compared.
    pub objects: usize,
    /// Fields that a chart derives from a changed value, by name.
    pub derived: Vec<String>,
    /// What a reviewer should know, such as a flag to add or a kustomization that includes this app.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Engine {
    /// Manifests that need no rendering.
    Plain,
    BuiltIn,
    Kustomize,
    Kubectl,
    Helm,
}

/// How much was looked at.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Coverage {
    pub apps: usize,
    pub vpas: usize,
    pub workloads: usize,
    pub workloads_without_vpa: usize,
    /// The workloads with a recommendation that can be written to, changed or not.
    pub reached: usize,
    /// The others, by cause.
    pub unreached: BTreeMap<Code, usize>,
}
