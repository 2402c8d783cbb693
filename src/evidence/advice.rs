//! What a source of evidence is asked, and what it answers.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use crate::config::Policy;
use crate::model::{
    Cluster, Container, Inventory, Note, Quantity, Recommendation, Resource, SourceKind, Vpa, WorkloadId,
};

/// A row of the table of sources.
pub struct EvidenceSource {
    /// The workloads that it has a recommender for.
    pub targets: for<'a> fn(&'a Cluster) -> Box<dyn Iterator<Item = &'a WorkloadId> + 'a>,
    pub recommenders: for<'a> fn(&'a Cluster) -> Vec<Box<dyn Recommender + 'a>>,
}

/// Something that watches one workload in one cluster, such as a VPA.
pub trait Recommender: Send + Sync {
    fn kind(&self) -> SourceKind;
    /// Such as ``VPA `web` in cluster `eu` ``.
    fn label(&self) -> String;
    fn target(&self) -> &WorkloadId;
    /// Its figures as they are, for each container that it has seen.
    fn recommendations(&self) -> &[Recommendation];
    /// Whether it sees no pod where it should, so that its figures are left over.
    fn is_idle(&self) -> bool;
    fn advise(&self, question: &Question) -> Advice;

    /// Whether it gives the pods other sizes than they were made with.
    fn rewrites_pods(&self) -> bool {
        false
    }

    fn recommendation(&self, container: &str) -> Option<&Recommendation> {
        self.recommendations().iter().find(|it| it.container == container)
    }
}

pub struct Question<'a> {
    pub container: &'a Container,
    pub resource: Resource,
    pub policy: &'a Policy,
    pub declared: &'a Declared<'a>,
    pub now: Timestamp,
}

/// The recommenders' own objects, as git renders them.
#[derive(Default)]
pub struct Declared<'a> {
    pub(super) vpas: HashMap<&'a WorkloadId, Vec<&'a Vpa>>,
}

impl<'a> Declared<'a> {
    pub fn add(&mut self, objects: &'a Inventory) {
        objects.vpas.iter().for_each(|vpa| self.vpas.entry(&vpa.target).or_default().push(vpa));
    }
}

/// What one recommender says of one resource of one container.
pub struct Advice {
    /// The name of the VPA that gives its policy, if one does.
    pub name: String,
    /// Or else why it has none, in words to follow its label.
    pub need: Result<Need, String>,
    pub policy: SourcePolicy,
}

pub struct Need {
    pub target: Quantity,
    pub lower_bound: Option<Quantity>,
    pub upper_bound: Option<Quantity>,
    /// Set where a request of this much is not raised, though the target is higher.
    pub enough: Option<Quantity>,
    /// Set where use does not show the need, so that nothing may be cut by it.
    pub understated: Option<Note>,
    /// The target before the source's own caps.
    pub uncapped: Option<Quantity>,
    /// Set where the target is the least that the source ever gives, and so shows no use.
    pub at_floor: Option<Note>,
    pub history: UsageHistory,
}

pub struct UsageHistory {
    pub length: SignedDuration,
    /// To follow a sentence on what is recommended.
    pub words: String,
    /// Each day's use, oldest first. A source that has it does not forget a peak, and so needs no soak.
    pub daily_use: Option<Vec<Option<Quantity>>>,
    /// Why it is too short or too old for a change in that direction.
    pub against_rise: Option<Note>,
    pub against_fall: Option<Note>,
    /// Set where what would show its true length could not be read.
    pub unreadable: Option<Note>,
}

/// What people have told the source about a container. The default allows everything.
#[derive(Default)]
pub struct SourcePolicy {
    /// Why it leaves this resource alone.
    pub exclusion: Option<Note>,
    /// It lists the resources that it is for, so another recommender may be for the rest.
    pub lists_resources: bool,
    /// In the order in which they apply.
    pub caps: Vec<Cap>,
    /// The lowest maximum, live or in git.
    pub lowest_max: Option<Quantity>,
    /// Why the limit must stay. The message is a clause.
    pub keeps_limit: Option<Note>,
    /// Set where the cluster lacks the setting behind `exclusion`, or else that behind `keeps_limit`.
    pub drift: Option<Note>,
    /// Set where it rewrites the pods' sizes itself.
    pub overrides: Option<Note>,
}

/// A least or a largest request.
#[derive(Clone)]
pub struct Cap {
    pub amount: Quantity,
    pub is_max: bool,
    /// Whether the source has already applied it to its target.
    pub is_in_target: bool,
    /// Such as ``the VPA's `minAllowed` ``.
    pub owner: String,
    pub setting: String,
}
