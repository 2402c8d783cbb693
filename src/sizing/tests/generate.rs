//! Seeded scenes in which the rules meet each other.

use fastrand::Rng;

use super::*;
use crate::config::{Bound, LimitPolicy};

/// Few enough values that they often coincide, and some that are not whole.
pub fn ordinary(rng: &mut Rng, resource: Resource) -> Quantity {
    let known = match resource {
        Resource::Cpu => ["10m", "25m", "100m", "110m", "250m", "500m", "1", "1100m", "2", "4", "7", "0"],
        Resource::Memory => {
            ["16Mi", "250Mi", "256Mi", "300M", "512Mi", "1G", "1Gi", "1100Mi", "2Gi", "4Gi", "9Gi", "0"]
        }
    };
    match resource {
        _ if rng.u8(..4) > 0 => q(known[rng.usize(..known.len())]),
        Resource::Cpu => Quantity::millis(rng.i64(1..6000)),
        Resource::Memory => Quantity::mebibytes(rng.i32(1..6000)),
    }
}

/// Any quantity that parses.
pub fn wild(rng: &mut Rng, resource: Resource) -> Quantity {
    match rng.u8(..8) {
        0 => Quantity::MAX,
        1 => Quantity::from_nanos(rng.i128(..) >> rng.u32(..127)),
        2 => Quantity::from_nanos(rng.i128(-2..3)),
        _ => ordinary(rng, resource),
    }
}

pub struct Generator {
    pub rng: Rng,
    pub amount: fn(&mut Rng, Resource) -> Quantity,
}

impl Generator {
    pub fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    fn amounts(&mut self, one_in: u8) -> Amounts {
        Amounts::from_fn(|resource| self.one_in(one_in).then(|| (self.amount)(&mut self.rng, resource)))
    }

    /// A request is never above its limit.
    fn sizes(&mut self, guaranteed: bool) -> Sizes {
        let (a, b) = (self.amounts(1), self.amounts(1));
        if guaranteed {
            return Sizes { requests: a, limits: a };
        }
        Sizes {
            requests: Amounts::from_fn(|resource| a[resource].min(b[resource]).filter(|_| !self.one_in(5))),
            limits: Amounts::from_fn(|resource| a[resource].max(b[resource]).filter(|_| !self.one_in(3))),
        }
    }

    /// As the API server accepts and stores one: its bounds are in order, and its defaults are filled in.
    pub fn limit_range(&mut self) -> LimitRange {
        let mut range = LimitRange { namespace: "shop".into(), name: "limits".into(), ..LimitRange::default() };
        let (mut container, mut pod) = (LimitRule::default(), LimitRule::default());
        for resource in Resource::ALL {
            let mut ladder = [(); 8].map(|()| (self.amount)(&mut self.rng, resource));
            ladder.sort();
            let mut rung = |at: usize, one_in| self.one_in(one_in).then_some(ladder[at]);
            (container.min[resource], container.max[resource]) = (rung(0, 3), rung(7, 3));
            container.default_limit[resource] = rung(5, 3).or(container.max[resource]);
            container.default_request[resource] =
                rung(3, 3).or(container.default_limit[resource]).or(container.min[resource]);
            (pod.min[resource], pod.max[resource]) = (rung(2, 5), rung(7, 4).map(|max| max.times(2)));
            for rule in [&mut container, &mut pod] {
                let ratio = q(["1", "1.1", "2", "4", "10"][self.rng.usize(..5)]);
                let spread = rule.min[resource].zip(rule.max[resource]);
                let possible = spread.is_none_or(|(min, max)| min.as_f64() * ratio.as_f64() < max.as_f64());
                rule.max_ratio[resource] = (possible && self.one_in(5)).then_some(ratio);
            }
        }
        (range.container, range.pod) = (vec![container], vec![pod]);
        range
    }

    fn policy(&mut self, policy: &mut Policy) {
        use LimitPolicy::*;
        policy.max_pod = self.amounts(5);
        policy.bound = if self.one_in(8) { Bound::UpperBound } else { Bound::Target };
        let (min, max, round_to) = (self.amounts(10), self.amounts(10), self.amounts(15));
        for resource in Resource::ALL {
            let rules = &mut policy.resources[resource];
            rules.limit = [Auto, Auto, Auto, Auto, Keep, Ratio, Equal, Remove][self.rng.usize(..8)];
            (rules.min, rules.max) =
                (min[resource].filter(|min| max[resource].is_none_or(|max| *min <= max)), max[resource]);
            rules.round_to = round_to[resource].unwrap_or(rules.round_to);
            rules.headroom = percent(if self.one_in(5) { "33%" } else { "0%" });
            rules.max_decrease = self.one_in(10).then(|| percent("40%"));
        }
    }

    /// One workload of up to three containers, with no LimitRange.
    pub fn pod(&mut self) -> Scene {
        let mut scene = scene("-/-", "-/-");
        for name in ["b", "c"].into_iter().take(self.rng.usize(..3)) {
            scene = scene.container(name, "-/-", "-/-");
        }
        let guaranteed = self.one_in(6);
        for at in 0..scene.subjects[0].workload.pod.containers.len() {
            let target =
                Amounts::from_fn(|resource| (!self.one_in(10)).then(|| (self.amount)(&mut self.rng, resource)));
            let upper_bound = Amounts::from_fn(|resource| Some(target[resource]?.scale(self.rng.i128(10..16), 10)));
            let advice = &mut scene.clusters[0].objects.vpas[0].recommendations[at];
            (advice.target, advice.uncapped_target, advice.upper_bound) = (target, target, upper_bound);
            scene.subjects[0].workload.pod.containers[at].sizes = self.sizes(guaranteed);
        }
        let containers = &mut scene.subjects[0].workload.pod.containers;
        if containers.len() > 1 {
            containers[0].role = [Role::App, Role::App, Role::Sidecar, Role::Init][self.rng.usize(..4)];
        }
        if self.one_in(5) {
            let limit = containers[0].sizes.limits.memory;
            scene = scene.killed(1, "-").live(|live| live.oom_kills[0].limit = limit);
        }
        if self.one_in(6) {
            scene = scene.requests_only();
        }
        let mode = if self.one_in(5) { "Initial" } else { "Off" };
        scene.vpa(|vpa| vpa.update_mode = Some(mode.into())).policy(|policy| self.policy(policy))
    }

    pub fn scene(&mut self) -> Scene {
        let mut scene = self.pod();
        let age = [0, 3, 30, 30, 30, 30][self.rng.usize(..6)];
        scene = scene.vpa(|vpa| vpa.created = Some(ago(age)));
        scene.mode.require_soak = self.one_in(8);
        if self.one_in(8) {
            scene = scene.scaled(Resource::ALL[self.rng.usize(..2)], None);
        }
        if self.one_in(8) {
            let fixed = Heap::Fixed { setting: "-Xmx", size: (self.amount)(&mut self.rng, Resource::Memory) };
            let heap = if self.one_in(2) { fixed } else { Heap::ShareOfLimit { setting: "AUTOMEMLIMIT" } };
            scene = scene.workload(|w| w.pod.containers[0].heaps.push(heap));
        }
        if self.one_in(3) {
            let mut live = scene.subjects[0].workload.clone();
            if self.one_in(2) {
                live.pod.containers[0].sizes = self.sizes(false);
            }
            scene.clusters[0].objects.workloads.push(live);
        }
        if self.one_in(8) {
            scene = scene.past(|past| _ = past.daily_peaks.insert(crate::model::units::date(ago(2)), self.amounts(1)));
        }
        if self.one_in(3) {
            scene.git.limit_ranges.push(self.limit_range());
        }
        for _ in 0..self.rng.usize(..8).saturating_sub(5) {
            scene.clusters[0].objects.nodes.push(Node { allocatable: self.amounts(1), ..Node::default() });
        }
        if self.one_in(6) {
            let hard = Sizes { requests: self.amounts(2), limits: self.amounts(3) };
            let used = self.one_in(2).then(|| Sizes { requests: pair("0/0"), limits: pair("0/0") });
            scene.clusters[0].objects.quotas.push(Quota { namespace: "shop".into(), hard, used, ..Quota::default() });
        }
        scene
    }
}
