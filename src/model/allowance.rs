//! How far one cluster's guards would let a container's values fall. Its job records that for the other clusters' jobs.

use jiff::civil::Date;

use super::decision::ContainerDecision;
use super::finding::Code;
use super::quantity::Quantity;
use super::resources::{PerResource, Resource};

#[derive(Clone, Debug, PartialEq)]
pub struct Allowance {
    pub day: Date,
    /// The workload's pods in that cluster.
    pub replicas: u32,
    pub floors: PerResource<Floor>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Floor {
    /// This rule lets nothing fall.
    Held(Code),
    /// What that cluster alone would write.
    At { request: Quantity, limit: Option<Quantity> },
}

impl Floor {
    /// From a decision that was made for one cluster alone.
    pub fn of(container: &ContainerDecision, resource: Resource) -> Self {
        let reasoning = &container.reasoning[resource];
        let [current, new] = [container.current, container.new].map(|sizes| container.reserved(sizes, resource));
        let rule = reasoning.fall_barred_by.or(reasoning.held_by).filter(|code| *code != Code::SmallChange);
        let has_basis = reasoning.evidence.is_some() || reasoning.inherited_from.is_some();
        match (new, rule.filter(|_| new >= current)) {
            (_, Some(code)) => Self::Held(code),
            (Some(request), None) if has_basis => Self::At { request, limit: container.new.limits[resource] },
            _ => Self::Held(Code::NoRecommendation),
        }
    }
}
