//! VerticalPodAutoscalers as a source: their recommendations, how far each can be trusted, and their container policies.

use std::collections::HashMap;

use jiff::SignedDuration;

use super::advice::{Advice, Cap, EvidenceSource, Need, Question, Recommender, SourcePolicy, UsageHistory};
use crate::config::Policy;
use crate::model::units::{RECENT, date, later, show, span, when};
use crate::model::{
    Checkpoint, Cluster, Code, ContainerPolicy, Note, PerResource, Quantity, Recommendation, RecommenderFlags,
    Resource, Role, SourceKind, Topic, Vpa, WorkloadId,
};
use crate::shapes::PodSchedule;

pub const SOURCE: EvidenceSource = EvidenceSource { targets, recommenders };

fn targets(cluster: &Cluster) -> Box<dyn Iterator<Item = &WorkloadId> + '_> {
    Box::new(cluster.objects.vpas.iter().map(|vpa| &vpa.target))
}

fn recommenders(cluster: &Cluster) -> Vec<Box<dyn Recommender + '_>> {
    let mut checkpoints: HashMap<_, Vec<_>> = HashMap::new();
    for checkpoint in &cluster.objects.checkpoints {
        checkpoints.entry((&checkpoint.namespace, &checkpoint.vpa)).or_default().push(checkpoint);
    }
    let live = cluster.objects.vpas.iter().map(|vpa| {
        let checkpoints = checkpoints.get(&(&vpa.target.namespace, &vpa.name)).cloned().unwrap_or_default();
        Box::new(LiveVpa { vpa, cluster, checkpoints }) as Box<dyn Recommender>
    });
    live.collect()
}

struct LiveVpa<'a> {
    vpa: &'a Vpa,
    cluster: &'a Cluster,
    checkpoints: Vec<&'a Checkpoint>,
}

impl Recommender for LiveVpa<'_> {
    fn kind(&self) -> SourceKind {
        SourceKind::Vpa
    }

    fn label(&self) -> String {
        format!("VPA `{}`{}", self.vpa.name, self.cluster.place())
    }

    fn target(&self) -> &WorkloadId {
        &self.vpa.target
    }

    fn recommendations(&self) -> &[Recommendation] {
        &self.vpa.recommendations
    }

    /// Between two runs a CronJob has no pods.
    fn is_idle(&self) -> bool {
        self.has("NoPodsMatched") && self.vpa.target.runs() != PodSchedule::OnSchedule
    }

    fn rewrites_pods(&self) -> bool {
        self.vpa.update_mode.as_deref() != Some("Off")
    }

    fn advise(&self, question: &Question) -> Advice {
        Advice { name: self.vpa.name.clone(), need: self.need(question), policy: self.policy(question) }
    }
}

impl LiveVpa<'_> {
    fn has(&self, condition: &str) -> bool {
        self.vpa.conditions.iter().any(|held| held == condition)
    }

    fn need(&self, question: &Question) -> Result<Need, String> {
        let &Question { container, resource, policy, .. } = question;
        let figures = self.recommendation(&container.name).ok_or_else(|| match container.role {
            _ if self.has("ConfigUnsupported") => "is `ConfigUnsupported`; check its `targetRef`",
            _ if self.recommendations().is_empty() => {
                "has no recommendation; `rightsizer doctor` checks the recommender"
            }
            Role::App => "has no recommendation for this container",
            Role::Init | Role::Sidecar => "does not measure init containers or native sidecars",
        })?;
        let target = figures.target[resource].filter(|target| *target > Quantity::ZERO);
        let target = target.ok_or_else(|| format!("recommends no {resource} for this container"))?;
        let opening = format!("{} recommends a {resource} request of {}", self.label(), show(target, resource));
        let at_floor = || {
            let (flag, key) = (RecommenderFlags::floor_flag(resource), format!("policy.recommenderFloor.{resource}"));
            let message = format!(
                "{opening}, which is the least that it ever recommends and no reason for a rise. \
                 To size containers this small, lower the recommender's `{flag}`. \
                 Where its Deployment is not read, set `{key}` to the same."
            );
            Note::new(Code::AtFloor, message).setting(key)
        };
        let (flags, containers) = (&self.cluster.objects.recommenders, self.recommendations().len());
        Ok(Need {
            target,
            lower_bound: figures.lower_bound[resource],
            upper_bound: figures.upper_bound[resource],
            enough: None,
            understated: None,
            uncapped: figures.uncapped_target[resource],
            at_floor: is_floor(policy, flags, containers, resource, target).then(at_floor),
            history: self.history(question, figures, &opening),
        })
    }

    fn history(
        &self,
        &Question { policy, now, .. }: &Question,
        figures: &Recommendation,
        opening: &str,
    ) -> UsageHistory {
        let checkpoint = self.checkpoints.iter().find(|it| it.container == figures.container);
        let is_wide = |resource| Some(figures.upper_bound[resource] > Some(figures.target[resource]?.times(3)));
        let (length, words) = match checkpoint {
            Some(Checkpoint { first_sample, last_sample, .. }) => {
                let length = last_sample.zip(*first_sample).map(|(last, first)| last.duration_since(first));
                (length, format!("from {} of samples", span(length.unwrap_or_default())))
            }
            // They are as wide as in VPA's first hours, whatever the object's age.
            None if Resource::ALL.into_iter().filter_map(is_wide).all(|wide| wide) => {
                (None, "with bounds so wide that its history counts as none".to_owned())
            }
            None => {
                let age = self.vpa.created.map(|created| now.duration_since(created));
                (age, format!("and is {} old", span(age.unwrap_or_default())))
            }
        };
        let length = length.unwrap_or_default().max(SignedDuration::ZERO);
        let stale_since = checkpoint.and_then(|it| it.last_sample).filter(|last| now.duration_since(*last) >= RECENT);
        let against = |direction: &str, needed: SignedDuration, key: &str| {
            let ready = || when(later(now, needed.saturating_sub(length).max(SignedDuration::ZERO)), now);
            if let Some(last) = stale_since {
                let message = format!(
                    "{opening}, but its last sample is from {}, so it is not used. \
                     Check that the workload, the VPA recommender and metrics-server are running.",
                    date(last)
                );
                return Some(Note::new(Code::Stale, message));
            }
            if self.has("LowConfidence") {
                let remedy = format!("It can be used once that clears, from {} at the earliest.", ready());
                return Some(Note::new(Code::Young, format!("{opening}, but reports `LowConfidence`. {remedy}")));
            }
            (length < needed).then(|| {
                let (needed, ready) = (span(needed), ready());
                let message = format!(
                    "{opening}, {words}. A {direction} needs {needed}, so it can be used from {ready}. \
                     `plan --preview` shows provisional values now."
                );
                Note::new(Code::Young, message).setting(key)
            })
        };
        let unreadable = self.cluster.unreadable(Topic::Checkpoints, &self.vpa.target.namespace).map(|gap| {
            let cause = "its checkpoints, which show how sound that is, could not be read";
            Note::new(Code::Unreadable, format!("{opening}, but {cause}: {}", gap.reason))
        });
        let against_rise = against("rise", policy.min_history.increase, "policy.minHistory.increase");
        let against_fall = against("fall", policy.min_history.decrease, "policy.minHistory.decrease");
        UsageHistory { length, words, daily_use: None, against_rise, against_fall, unreadable }
    }

    fn policy(&self, &Question { container, resource, declared, .. }: &Question) -> SourcePolicy {
        let (label, name) = (self.label(), container.name.as_str());
        let in_git = || declared.vpas.get(&self.vpa.target).into_iter().flatten();
        let live = select(&self.vpa.policies, name);
        // An old CRD drops the fields that it does not know, so the policies that were sent fill the live one's gaps.
        let sent = in_git().find(|it| it.name == self.vpa.name).and_then(|it| select(&it.policies, name));
        let all = || [live, sent, select(&self.vpa.applied_policies, name)].into_iter().flatten();
        let listed = all().find_map(|it| it.controlled_resources.as_ref());
        let is_off = live.is_some_and(|it| it.off);
        let is_unlisted = listed.is_some_and(|listed| !listed.contains(&resource));
        let keeps_limit = all().find_map(|it| it.requests_only) == Some(true);

        let note = |code, message: String, field| Note::new(code, message).setting(setting(field));
        let exclusion = match (is_off, is_unlisted) {
            (true, _) => Some(("has mode `Off` for this container".to_owned(), "mode")),
            (_, true) => Some((format!("leaves {resource} out of its `controlledResources`"), "controlledResources")),
            _ => None,
        };
        let dropped = match (is_off, is_unlisted) {
            (true, _) => None,
            (_, true) => live.is_none_or(|it| it.controlled_resources.is_none()).then_some("controlledResources"),
            _ => (keeps_limit && live.is_none_or(|it| it.requests_only.is_none())).then_some("controlledValues"),
        };
        let drift = |field| {
            let message = format!(
                "{label} was written with `{field}`, but the live object lacks it. The written value is obeyed. \
                 Upgrade the VPA CRD, which drops fields that it does not know, and apply the VPA again."
            );
            note(Code::PolicyDrift, message, field)
        };
        let overrides = |mode: &str| {
            let message = format!(
                "{label} has update mode `{mode}`, so it rewrites each new pod after git does, and scales limits by \
                 git's ratio. Set `updateMode: \"Off\"` to let git alone decide."
            );
            Note::new(Code::VpaOverrides, message).setting("VPA updatePolicy.updateMode")
        };
        let cap = |amount: Option<Quantity>, is_max, field| {
            let owner = format!("the VPA's `{field}`");
            Some(Cap { amount: amount?, is_max, is_in_target: true, owner, setting: setting(field) })
        };
        let caps = |it: &ContainerPolicy| {
            [cap(it.min_allowed[resource], false, "minAllowed"), cap(it.max_allowed[resource], true, "maxAllowed")]
        };
        let maxima = in_git().filter_map(|it| select(&it.policies, name)).chain(live);
        SourcePolicy {
            exclusion: exclusion.map(|(what, field)| note(Code::NotControlled, format!("{label} {what}."), field)),
            lists_resources: !is_off && listed.is_some(),
            caps: live.into_iter().flat_map(caps).flatten().collect(),
            // VPA reads a bound of zero as none.
            lowest_max: maxima.filter_map(|it| it.max_allowed[resource]).filter(|max| *max > Quantity::ZERO).min(),
            keeps_limit: keeps_limit.then(|| {
                note(Code::AtLimit, format!("{label} has `controlledValues: RequestsOnly`"), "controlledValues")
            }),
            drift: dropped.map(drift),
            overrides: Some(self.vpa.update_mode.as_deref().unwrap_or("Recreate"))
                .filter(|it| *it != "Off")
                .map(overrides),
        }
    }
}

/// Policies are not merged: the first with the container's name is used whole, or else the last `*`.
fn select<'a>(policies: &'a [ContainerPolicy], container: &str) -> Option<&'a ContainerPolicy> {
    let named = policies.iter().find(|policy| policy.container == container);
    named.or_else(|| policies.iter().rfind(|policy| policy.container == "*"))
}

fn setting(field: &str) -> String {
    format!("VPA containerPolicies[].{field}")
}

/// The floor that the common Helm charts of VPA set.
const CHART_FLOOR: PerResource<Quantity> = PerResource { cpu: Quantity::millis(15), memory: Quantity::mebibytes(100) };

/// What a recommender whose flags are unknown may round up to.
const USUAL_ROUNDING: PerResource<&[Quantity]> = PerResource {
    cpu: &[Quantity::millis(1), Quantity::millis(5), Quantity::millis(10)],
    memory: &[Quantity::units(1_000_000), Quantity::mebibytes(1)],
};

/// The recommender divides its floor among the containers, truncates to millicores or bytes, and may round up.
pub fn is_floor(
    policy: &Policy,
    seen: &[RecommenderFlags],
    containers: usize,
    resource: Resource,
    target: Quantity,
) -> bool {
    let grain = match resource {
        Resource::Cpu => Quantity::millis(1),
        Resource::Memory => Quantity::units(1),
    };
    let gives_target = |floor: Quantity, rounding: &[Quantity]| {
        let share = floor.scale(1, i128::try_from(containers.max(1)).unwrap_or(i128::MAX));
        let least = share.round_down_to(grain);
        (least..=share).contains(&target) || rounding.iter().any(|step| least.round_up_to(*step) == target)
    };
    let configured = policy.recommender_floor[resource];
    match (configured, seen) {
        (Some(floor), []) => gives_target(floor, &[]),
        (None, []) => [RecommenderFlags::DEFAULT_FLOOR, CHART_FLOOR]
            .iter()
            .any(|it| gives_target(it[resource], USUAL_ROUNDING[resource])),
        _ => seen
            .iter()
            .any(|it| gives_target(configured.unwrap_or(it.floor[resource]), it.round_to[resource].as_slice())),
    }
}
