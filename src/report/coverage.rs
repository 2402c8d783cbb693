//! How much a run looked at and can write to, and long lists of findings summed up by their cause.

use std::collections::HashMap;

use super::words::count;
use crate::model::{Code, Coverage, Finding, Severity};

/// Up to this many findings are all shown. Past it, each code shows a few.
pub(super) const SHORT_LIST: usize = 25;
/// Up to this many findings with one cause are each shown.
const FEW: usize = 3;
/// The codes of which one cause can give a finding for every app or workload of a fleet.
const SUMMED_UP: [Code; 6] =
    [Code::NotInGit, Code::Ambiguous, Code::Unsupported, Code::Unwritable, Code::RemoteHost, Code::SecretValues];

pub fn looked_at(coverage: &Coverage) -> Option<String> {
    let seen = format!("Looked at {} in {}", count(coverage.workloads, "workload"), count(coverage.apps, "app"));
    match (coverage.apps, coverage.vpas, coverage.workloads_without_vpa) {
        (0, 0, _) => None,
        (_, 0, _) => Some(format!("{seen}.")),
        (_, vpas, 0) => Some(format!("{seen}, and {}.", count(vpas, "VPA"))),
        (_, vpas, without) => {
            Some(format!("{seen}, and {}; no VPA covers {}.", count(vpas, "VPA"), count(without, "workload")))
        }
    }
}

/// `None` where no workload has a recommendation.
pub fn reached(coverage: &Coverage) -> Option<String> {
    let all = coverage.reached + coverage.unreached.values().sum::<usize>();
    (all > 0).then(|| format!("Can write to {} of {} with a recommendation.", coverage.reached, count(all, "workload")))
}

/// A line for each cause, the most common first.
pub fn unreached(coverage: &Coverage) -> Vec<String> {
    let mut causes = Vec::from_iter(&coverage.unreached);
    causes.sort_by_key(|(_, number)| std::cmp::Reverse(**number));
    let line = |(code, number): (&Code, &usize)| {
        let why = match code {
            Code::NotInGit => " that no app was seen to render",
            Code::RemoteHost => " whose remote chart or base was not fetched",
            Code::Ambiguous => " that several apps render",
            Code::Unwritable => " defined where nothing can be written",
            Code::Unsupported => " of a kind that is not sized",
            Code::Ignored => " opted out",
            Code::Shared => " with no file of the environment's own",
            Code::NoSetting => " with no chart value for the size",
            Code::Overridden => " whose size a later layer sets",
            Code::Unverified => " whose edit failed its proof",
            Code::SecretValues => " whose size may come from a Secret",
            _ => "",
        };
        format!("{code}: {}{why}", count(*number, "workload"))
    };
    causes.into_iter().map(line).collect()
}

/// Where many findings differ only in names, the first stands for them all.
pub fn summed_up(findings: &[&Finding]) -> Vec<Finding> {
    let (mut groups, mut places) = (Vec::<Vec<&Finding>>::new(), HashMap::new());
    for &finding in findings {
        let is_summed = SUMMED_UP.contains(&finding.code) && finding.severity != Severity::Error;
        let next = groups.len();
        let place = if is_summed {
            *places.entry((finding.code, finding.severity as u8, cause(finding))).or_insert(next)
        } else {
            next
        };
        match groups.get_mut(place) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    let sum_up = |group: Vec<&Finding>| match group.split_first() {
        Some((first, rest)) if group.len() > FEW => {
            let name = |it: &&Finding| it.workload.as_ref().map(ToString::to_string).or(it.app.clone());
            let names = String::from_iter(rest.iter().filter_map(name).take(FEW).map(|name| format!(", {name}")));
            let such_as = names.strip_prefix(", ").map(|names| format!(", such as {names}")).unwrap_or_default();
            let (message, more) = (first.message.trim_end_matches('.'), rest.len());
            let message = format!("{message}. The same goes for {more} more{such_as}; `--verbose` lists them.");
            vec![Finding { message, ..(*first).clone() }]
        }
        _ => group.into_iter().cloned().collect(),
    };
    groups.into_iter().flat_map(sum_up).collect()
}

/// Its message without the names and the sizes in it. A host stays, since each must be allowed.
fn cause(finding: &Finding) -> Vec<&str> {
    let message = finding.message.split(" VPA recommends").next().unwrap_or_default();
    let is_name = |word: &&str| {
        word.contains(['`', '/']) || word.trim_end_matches(':').contains(':') || finding.app.as_deref() == Some(*word)
    };
    let host = message.split("fetches from ").nth(1);
    message.split(' ').filter(|word| !is_name(word)).chain(host).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::WorkloadId;

    #[test]
    fn one_cause_gives_one_finding() {
        let about = |number: usize, cause: &str| {
            let id = WorkloadId { namespace: "shop".into(), kind: "Deployment".into(), name: format!("w{number}") };
            let message = format!("The Application `a{number}` {cause}. VPA recommends cpu {number}m for app.");
            Finding::new(Code::Unwritable, message).workload(&id)
        };
        let all = Vec::from_iter(
            (0..451).map(|it| about(it, "is pinned")).chain((0..2).map(|it| about(it, "uses a plugin"))),
        );
        let shown = summed_up(&Vec::from_iter(&all));
        assert_eq!(shown.len(), 3);
        assert!(shown[0].message.contains("The same goes for 450 more, such as Deployment shop/w1, "), "{shown:?}");
        assert_eq!(shown[1..], all[451..]);
    }
}
