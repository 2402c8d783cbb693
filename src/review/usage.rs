//! `below-usage` and `unsized`: sizes against what containers have been seen to need.

use super::blame;
use super::context::ReviewContext;
use super::need::{Usage, UsageCheck};
use super::pair::WorkloadPair;
use super::version::AppWorkload;
use crate::model::{Code, Container, Field, Finding, Quantity, Resource};
use crate::sizing::Pair;

pub fn check(context: &ReviewContext, pair: &WorkloadPair) -> Vec<Finding> {
    let Some(found) = pair.after.filter(|found| !found.workload.pod.has_pod_resources) else { return Vec::new() };
    let entry = found.version.app.entry();
    let check = UsageCheck { context, pair, policy: context.environments.config.policy(&pair.environment, entry) };
    let about = |finding: Finding| context.about(finding, &found.version.app, &found.workload.id);
    let mut findings = Vec::new();
    for container in &found.workload.pod.containers {
        let mut own = Vec::new();
        // A change cannot excuse its own cut by also opting out.
        if pair.before.is_some_and(|before| !check.is_opted_out(before, container)) {
            own.extend(Resource::ALL.into_iter().filter_map(|resource| check.below_usage(container, resource)));
        }
        if !check.is_opted_out(found, container) {
            own.extend(check.lacks_requests(container));
        }
        findings.extend(own.into_iter().map(|finding| about(finding).container(&container.name)));
    }
    findings
}

impl UsageCheck<'_> {
    fn is_opted_out(&self, AppWorkload { workload, .. }: AppWorkload, container: &Container) -> bool {
        let is_injected = |name: &str| self.recommenders().iter().any(|it| it.recommendation(name).is_some());
        let exists = |name: &str| workload.pod.container(name).is_some() || is_injected(name);
        workload.opt_out.covers(&container.name, exists)
    }

    fn below_usage(&self, container: &Container, resource: Resource) -> Option<Finding> {
        let (old, new) = (self.pair.old_container(&container.name)?.sizes, container.sizes);
        let default = self.pair.rules.defaults[resource].request;
        let request =
            new.effective_request(resource).filter(|now| Some(*now) < old.effective_request(resource).or(default));
        // A container with no limit has no ceiling, so its first limit is a cut.
        let limit = new.ceiling(resource).filter(|now| old.ceiling(resource).is_none_or(|was| *now < was));
        request.or(limit)?;

        let need = self.usage(container, resource).filter(|need| !need.at_floor)?;
        let least = self.capped(need.least, container, resource)?;
        let cuts = [(Field::limit(resource), limit), (Field::request(resource), request)];
        let (field, value) =
            cuts.into_iter().find_map(|(field, value)| Some((field, value.filter(|it| *it < least)?)))?;

        let (value, advised) = (value.canonical(resource), self.with_headroom(need, resource));
        let cut = format!("This change cuts {field} to {value}");
        let message = match need.from_ledger {
            true => {
                format!("{cut}, less than half of what was recommended on each recent day. Keep it near {advised}.")
            }
            false => format!(
                "{cut}, under the lower bound of {}. Keep at least {}; the recommendation is {advised}.",
                self.rounded(need.least, resource),
                self.rounded(least, resource),
            ),
        };
        let location = blame::size(self.context, self.pair, &container.name, &[field]);
        Some(Finding::new(Code::BelowUsage, message).resource(resource).at(location))
    }

    /// The least that the container can be asked to have. `None` where its pod is as large as a pod may be.
    fn capped(&self, least: Quantity, container: &Container, resource: Resource) -> Option<Quantity> {
        let rules = &self.pair.rules;
        let (containers, policy) = (&self.pair.latest.workload.pod.containers, &self.policy.resources[resource]);
        let own = |at: usize| Pair::of(rules.admitted(containers[at].sizes), resource);
        let total = Pair::total(containers, own).request.unwrap_or_default();
        let slack = policy.round_to.times(u32::try_from(containers.len()).unwrap_or(u32::MAX));
        let fills = |ceiling: Quantity| {
            total + slack >= ceiling
                && total - container.sizes.effective_request(resource).unwrap_or_default() + least > ceiling
        };
        if [self.policy.max_pod[resource], rules.pod[resource].max].into_iter().flatten().any(fills) {
            return None;
        }
        let caps = [policy.max, rules.container[resource].max].into_iter().flatten();
        caps.map(|cap| cap.round_down_to(policy.round_to)).chain([least]).min()
    }

    fn lacks_requests(&self, container: &Container) -> Option<Finding> {
        let is_unsized =
            |it: &Container| Resource::ALL.iter().all(|resource| it.sizes.effective_request(*resource).is_none());
        let old = self.pair.old_container(&container.name);
        let AppWorkload { version, workload } = self.pair.latest;
        let is_defective =
            version.defects.iter().any(|it| it.workload == workload.id && it.container == container.name);
        if !is_unsized(container)
            || old.is_some_and(is_unsized)
            || is_defective
            || Resource::ALL.iter().all(|it| workload.gets_default(*it))
        {
            return None;
        }
        let fact = if old.is_some() {
            "This change removes the container's requests"
        } else {
            "This new container has no requests"
        };
        let advice =
            self.suggestion(container).unwrap_or_else(|| "Give it a first guess under `resources.requests`".to_owned());
        let rules = &self.pair.rules;
        let effect = match rules.admitted(container.sizes) == container.sizes {
            true => "the scheduler reserves nothing for it and it is evicted first".to_owned(),
            false => format!("it gets the defaults of {}, whatever it needs", rules.label),
        };
        let message = format!("{fact}, so {effect}. {advice}.");
        let location = blame::container(self.context, version, &workload.id.name, &container.name);
        Some(Finding::new(Code::Unsized, message).at(location))
    }

    fn suggestion(&self, container: &Container) -> Option<String> {
        let mut source = String::new();
        let mut value = |resource| {
            let need = self.usage(container, resource).or_else(|| {
                let (need, namespace) = self.elsewhere(container, resource)?;
                source = format!(" in `{namespace}`");
                Some(need)
            })?;
            Some(format!("{resource}: {}", self.with_headroom(need, resource)))
        };
        let values: Vec<String> = Resource::ALL.into_iter().filter_map(&mut value).collect();
        (!values.is_empty()).then(|| format!("Going by its use{source}, set `requests: {{{}}}`", values.join(", ")))
    }

    fn with_headroom(&self, need: Usage, resource: Resource) -> String {
        self.rounded(need.recommended + self.policy.resources[resource].headroom.of(need.recommended), resource)
    }

    fn rounded(&self, amount: Quantity, resource: Resource) -> String {
        amount.round_up_to(self.policy.resources[resource].round_to).canonical(resource)
    }
}
