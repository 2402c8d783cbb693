//! Daily runs of the real sizing, ledger and lifecycle code, with every pull request merged at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{Advice, Requests, Strategy, WARM_UP_DAYS};
use crate::config::{Config, Policy};
use crate::history::Ledger;
use crate::lifecycle::{self, Ended, Operation, Reading, ResizeKey, RunState};
use crate::model::*;
use crate::sizing::{self, Mode, Subject};

pub struct Bot {
    config: Config,
    policy: Arc<Policy>,
    ledger: Ledger,
    /// What git's history would tell, by workload.
    pasts: BTreeMap<usize, Past>,
    ended: Vec<Ended>,
}

fn time(day: i32) -> Timestamp {
    "2030-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(24 * i64::from(day))
}

fn id(at: usize) -> WorkloadId {
    WorkloadId { namespace: "shop".into(), kind: "Deployment".into(), name: at.to_string() }
}

fn amounts(requests: Requests) -> Amounts {
    Amounts::from_fn(|resource| Some(requests[resource]))
}

fn vpa((at, advice): (usize, &Advice)) -> Vpa {
    let (target, upper_bound) = (amounts(advice.target), amounts(advice.upper_bound));
    let recommendations = vec![Recommendation { container: "app".into(), target, upper_bound, ..Default::default() }];
    let (created, update_mode) = (Some(time(-WARM_UP_DAYS)), Some("Off".into()));
    Vpa { name: at.to_string(), target: id(at), created, update_mode, recommendations, ..Default::default() }
}

impl Bot {
    pub fn new(policy: Policy) -> Self {
        Self {
            config: Config::default(),
            policy: Arc::new(policy),
            ledger: Ledger::default(),
            pasts: BTreeMap::new(),
            ended: vec![],
        }
    }

    fn subject(&self, at: usize, requests: Requests, cluster: &Cluster) -> Subject {
        let sizes = Sizes { requests: amounts(requests), ..Default::default() };
        let containers = vec![Container { name: "app".into(), sizes, ..Default::default() }];
        let workload =
            Workload { id: id(at), pod: PodTemplate { containers, ..Default::default() }, ..Default::default() };
        let mut past = self.pasts.get(&at).cloned().unwrap_or_default();
        self.ledger.fill(&mut past, &[cluster], &[&workload.id]);
        let (environment, policy) = ("prod".into(), self.policy.clone());
        Subject { environment, app: at.to_string(), workload, policy, clusters: vec![0], past, ..Default::default() }
    }

    fn state<'a>(&'a self, decisions: &'a [Decision], cluster: &'a Cluster) -> RunState<'a> {
        RunState {
            config: &self.config,
            base: "main",
            decisions: decisions.iter().map(|decision| (decision, &*self.policy)).collect(),
            joins: lifecycle::Joins::default(),
            upkeep: BTreeSet::new(),
            gone: BTreeSet::new(),
            failed_apps: BTreeSet::new(),
            readings: BTreeMap::from([("prod".into(), Reading { read: vec![cluster], unread: vec![] })]),
            branches: &[],
            ended: &self.ended,
            setbacks: BTreeMap::new(),
        }
    }

    fn merge(&mut self, decision: &Decision, requests: &mut [Requests], now: Timestamp) -> usize {
        let at: usize = decision.app.parse().unwrap();
        for resource in Resource::ALL {
            let (from, to) = (requests[at][resource], decision.containers[0].new.requests[resource].unwrap());
            if to > from {
                let past = self.pasts.entry(at).or_default().containers.entry("app".into()).or_default();
                past.rises[resource].insert(0, Rise { at: now, from, to, commit: None, by_bot: true });
            }
            requests[at][resource] = to;
        }
        at
    }
}

impl Strategy for Bot {
    fn run(&mut self, day: i32, advice: &[Advice], requests: &mut [Requests]) -> Vec<usize> {
        let (now, vpas) = (time(day), advice.iter().enumerate().map(vpa).collect());
        let clusters = [Cluster { objects: Inventory { vpas, ..Default::default() }, ..Default::default() }];
        let [cluster] = &clusters;
        let mode = Mode { now, preview: false, require_soak: true };
        let subjects: Vec<_> =
            requests.iter().enumerate().map(|(at, requests)| self.subject(at, *requests, cluster)).collect();
        let decisions = sizing::decide(&subjects, &clusters, mode);
        self.ledger.record(cluster, |_| true, now, self.policy.soak);

        let state = self.state(&decisions, cluster);
        let withheld = lifecycle::withheld(&state);
        let is_withheld =
            |decision| Resource::ALL.iter().any(|&resource| withheld.holds(&ResizeKey::of(decision, "app", resource)));
        assert!(!decisions.iter().any(is_withheld), "nothing is refused or urgent here");
        let mut changed = Vec::new();
        for step in lifecycle::steps(&state, &withheld) {
            let Operation::Open(content) = step.action else { continue };
            changed.push(self.merge(&content.decisions[0], requests, now));
            let (number, branch, marker) = (self.ended.len() as u64 + 1, step.branch, content.marker);
            self.ended.push(Ended { number, branch, marker, merged: true });
        }
        changed
    }
}
