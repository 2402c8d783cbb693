//! Usage history as a source: the need that the rule gives, and how far it can be trusted.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::advice::{Advice, EvidenceSource, Need, Question, Recommender, SourcePolicy, UsageHistory};
use super::rule::{self, Estimated};
use crate::model::units::{RECENT, date, days, later, show, span, when};
use crate::model::{
    Amounts, Cluster, Code, ContainerUsage, MEMORY_WINDOW, Note, PerResource, Recommendation, Resource, Role,
    SourceKind, Topic, USAGE_WINDOW, WorkloadId, WorkloadUsage,
};
use crate::shapes::PodSchedule;

pub const SOURCE: EvidenceSource = EvidenceSource { targets, recommenders };

/// From this share of its periods on, a container's use is what its limit allows and not what it needs.
const THROTTLED_PERCENT: u32 = 10;

/// History also has the workloads that were deleted. Only a cluster whose workloads were read can tell which.
pub fn forget_deleted(cluster: &mut Cluster) {
    let mut usage = std::mem::take(&mut cluster.usage);
    let live: HashSet<&WorkloadId> = cluster.objects.workloads.iter().map(|it| &it.id).collect();
    let may_exist = |id: &WorkloadId| {
        let is_unread = cluster.unreadable(Topic::Workloads, &id.namespace).is_some();
        live.contains(id) || is_unread || cluster.absent.contains(&Topic::Workloads)
    };
    usage.retain(|it| may_exist(&it.workload) || running(it).next().is_some());
    cluster.usage = usage;
}

/// The containers that had a sample shortly before the history was read.
fn running(usage: &WorkloadUsage) -> impl Iterator<Item = &ContainerUsage> {
    usage.containers.iter().filter(move |it| it.sampled().any(|sampled| is_fresh(usage, sampled.last)))
}

fn is_fresh(usage: &WorkloadUsage, last: Timestamp) -> bool {
    let pause = if usage.workload.runs() == PodSchedule::OnSchedule { RECENT } else { days(1) };
    usage.until.duration_since(last) < pause
}

fn targets(cluster: &Cluster) -> Box<dyn Iterator<Item = &WorkloadId> + '_> {
    Box::new(cluster.usage.iter().map(|usage| &usage.workload))
}

fn recommenders(cluster: &Cluster) -> Vec<Box<dyn Recommender + '_>> {
    let recommendation = |usage: &ContainerUsage| {
        let estimated = PerResource::from_fn(|resource| rule::estimate(usage, resource, SignedDuration::ZERO));
        Recommendation {
            container: usage.name.clone(),
            target: Amounts::from_fn(|resource| Some(estimated[resource].as_ref()?.need)),
            lower_bound: Amounts::from_fn(|resource| Some(estimated[resource].as_ref()?.lower_bound)),
            ..Recommendation::default()
        }
    };
    let each = cluster.usage.iter().map(|usage| {
        let recommendations = running(usage).map(recommendation).collect();
        Box::new(UsageRecommender { usage, cluster, recommendations }) as Box<dyn Recommender>
    });
    each.collect()
}

struct UsageRecommender<'a> {
    usage: &'a WorkloadUsage,
    cluster: &'a Cluster,
    recommendations: Vec<Recommendation>,
}

impl Recommender for UsageRecommender<'_> {
    fn kind(&self) -> SourceKind {
        SourceKind::Prometheus
    }

    fn label(&self) -> String {
        format!("Prometheus{}", self.cluster.place())
    }

    fn target(&self) -> &WorkloadId {
        &self.usage.workload
    }

    fn recommendations(&self) -> &[Recommendation] {
        &self.recommendations
    }

    /// Old samples are `stale`.
    fn is_idle(&self) -> bool {
        false
    }

    fn advise(&self, question: &Question) -> Advice {
        Advice { name: String::new(), need: self.need(question), policy: SourcePolicy::default() }
    }
}

impl UsageRecommender<'_> {
    fn need(&self, question: &Question) -> Result<Need, String> {
        let &Question { container, resource, policy, .. } = question;
        if container.role == Role::Init {
            return Err("can miss the peak of an init container, which may run between two scrapes".to_owned());
        }
        let usage = self.usage.containers.iter().find(|it| it.name == container.name);
        let usage = usage.ok_or("has no history of this container")?;
        let estimated = rule::estimate(usage, resource, policy.soak).ok_or(match resource {
            Resource::Cpu => "has no recent cpu use of this container; that takes two scrapes in five minutes",
            Resource::Memory => "has no recent memory use of this container",
        })?;
        let Estimated { need, enough, lower_bound, upper_bound, busy, .. } = estimated;
        let throttled = usage.cpu.as_ref().map(|cpu| cpu.throttled_percent);
        let throttled = throttled.filter(|percent| resource == Resource::Cpu && *percent >= THROTTLED_PERCENT);
        // Use cannot pass a limit, so it would never be seen to pass a request that is as high.
        let is_at_limit = container.sizes.ceiling(resource).is_some_and(|limit| busy >= limit.scale(9, 10));
        Ok(Need {
            target: need,
            lower_bound: Some(lower_bound),
            upper_bound: Some(upper_bound),
            enough: (!is_at_limit && throttled.is_none()).then_some(enough),
            uncapped: None,
            at_floor: None,
            understated: throttled.map(|percent| self.throttled(percent)),
            history: self.history(question, usage, estimated),
        })
    }

    fn throttled(&self, percent: u32) -> Note {
        let message = format!(
            "{} shows it throttled in {percent}% of its periods in this week's busy hours, so its cpu use understates \
             its need, and its cpu is not cut. Raise or remove the cpu limit.",
            self.label()
        );
        Note::new(Code::Throttled, message)
    }

    fn history(&self, question: &Question, usage: &ContainerUsage, estimated: Estimated) -> UsageHistory {
        let &Question { resource, policy, now, .. } = question;
        let Estimated { need, sampled, days: daily_use, words, .. } = estimated;
        // Less of CPU's history is read than of memory's, which shows how far back it goes.
        let fills_window = sampled.length() > USAGE_WINDOW - days(1);
        let longest = usage.sampled().map(|it| it.length()).max().filter(|_| fills_window);
        let length = longest.unwrap_or(sampled.length());
        // After a long pause, most of the history may lie before the days that the need is taken from.
        let used = days(daily_use.iter().rev().take(rule::DAYS_OF_WEEKLY_PEAKS).flatten().count() as i64);
        let length = if used < USAGE_WINDOW { length.min(used) } else { length };
        let opening = format!("{} recommends a {resource} request of {}", self.label(), show(need, resource));
        let is_stale = !is_fresh(self.usage, sampled.last) || now.duration_since(sampled.last) >= RECENT;
        let against = |direction: &str, needed: SignedDuration, key: &str| {
            if is_stale {
                let message = format!(
                    "{opening}, but its last sample is from {}, so it is not used. \
                     Check that the workload runs and is scraped, or take a new snapshot.",
                    date(sampled.last)
                );
                return Some(Note::new(Code::Stale, message));
            }
            (length < needed).then(|| {
                let remedy = match needed < MEMORY_WINDOW {
                    true => format!(
                        "so it can be used from {}, if Prometheus keeps that much",
                        when(later(now, needed - length), now)
                    ),
                    false => format!("but less than {} is ever read, so lower `{key}`", span(MEMORY_WINDOW)),
                };
                let (length, needed) = (span(length), span(needed));
                let message = format!(
                    "{opening}, from {length} of samples. A {direction} needs {needed}, {remedy}. \
                     `plan --preview` shows provisional values now."
                );
                Note::new(Code::Young, message).setting(key)
            })
        };
        UsageHistory {
            length,
            words: format!("from {} of samples: {words}", span(length)),
            daily_use: Some(daily_use),
            against_rise: against("rise", policy.min_history.increase, "policy.minHistory.increase"),
            against_fall: against("fall", policy.min_history.decrease, "policy.minHistory.decrease"),
            unreadable: None,
        }
    }
}
