//! What every render of a run may use, and what it gives.

use std::sync::OnceLock;
use std::time::Duration;

use serde_json::Value;

use super::kustomize::Kustomize;
use super::outputs::Outputs;
use super::remote::Hosts;
use crate::model::{Engine, Finding};
use crate::shapes::Operator;

/// For one run of another program.
const TIME_LIMIT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Rendered {
    pub objects: Vec<Value>,
    pub engine: Engine,
    pub warnings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Read,
    Prove,
}

pub struct Tools {
    pub hosts: Hosts,
    pub time_limit: Duration,
    pub kustomize: OnceLock<Option<Kustomize>>,
    /// The config's. Each rendered object of one of these kinds is given its row.
    pub kinds: Vec<Operator>,
    pub outputs: Outputs,
}

impl Tools {
    pub fn new(remote_hosts: &[String]) -> Self {
        Self {
            hosts: Hosts::new(remote_hosts),
            time_limit: TIME_LIMIT,
            kustomize: OnceLock::new(),
            kinds: Vec::new(),
            outputs: Outputs::default(),
        }
    }

    pub fn kustomize(&self) -> Option<&Kustomize> {
        self.kustomize.get_or_init(Kustomize::find).as_ref()
    }
}
