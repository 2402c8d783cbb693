//! The text of a first config. Settings that are only shown sit behind `# `, so that removing it turns them on.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::environments::FoundEnvironment;
use crate::config::{AppEntry, LoadRestrictor};
use crate::yaml;

const HEAD: &str = "\
## rightsizer's settings, all optional. `rightsizer plan` shows their effect.

## How containers are sized. These are the defaults; an environment or an app can override any part.
# policy:
#   minHistory: {increase: 1d, decrease: 7d}
#   cpu: {headroom: 0%, minChange: 15%}
#   memory: {headroom: 0%, minChange: 15%}
";

const DISCOVERED: &str = "\
## Apps are discovered on every run, and each namespace is an environment. To rename environments, or give them
## `clusters` or a `policy`, start from what was found. Once apps are listed, no others are sized.
";

const LISTED: &str = "\
## Only the apps listed here are sized. A release's `values` are the files that you pass to helm with -f, in order.
## The last one takes the new sizes, and the first pull request creates it if it is missing.
";

const HOSTS: &str = "\
## Remote bases and charts are fetched from these hosts and no others. Remove any that you do not trust.
";

/// Of apps that are only shown, this many lines are enough to start from.
const SHOWN_LINES: usize = 30;

pub fn write(environments: &BTreeMap<String, FoundEnvironment>, lists_apps: bool, hosts: &[String]) -> String {
    let all: Map<String, Value> = environments.iter().map(|(name, each)| (name.clone(), environment(each))).collect();
    let mut sections = vec![HEAD.to_owned()];
    if lists_apps {
        sections.push(LISTED.to_owned() + &yaml::emit(&json!({"environments": all})));
    } else if !all.is_empty() {
        sections.push(DISCOVERED.to_owned() + &shown(all));
    }
    sections.push(HOSTS.to_owned() + &yaml::emit(&json!({"remoteHosts": hosts})));
    sections.join("\n")
}

fn shown(all: Map<String, Value>) -> String {
    let text = yaml::emit(&json!({"environments": all}));
    let lines: Vec<&str> = text.lines().collect();
    // It ends before an environment or an entry, so that what is shown stays valid.
    let is_break = |index: usize, line: &str| {
        let follows_key = lines.get(index - 1).is_some_and(|before| before.ends_with(':'));
        !follows_key && (!line.starts_with("   ") || line.trim_start().starts_with("- ") && line.contains(": "))
    };
    let end = lines.iter().enumerate().skip(SHOWN_LINES).find(|(index, line)| is_break(*index, line));
    let kept = lines.iter().take(end.map_or(lines.len(), |(index, _)| index));
    let more = end.map(|_| "## The other apps are not shown.\n".to_owned());
    kept.map(|line| format!("# {line}\n")).chain(more).collect()
}

fn environment(environment: &FoundEnvironment) -> Value {
    let apps: Vec<Value> = environment.entries.iter().map(entry).collect();
    match &environment.cluster {
        Some(cluster) => json!({"clusters": [cluster], "apps": apps}),
        None => json!({"apps": apps}),
    }
}

fn entry(entry: &AppEntry) -> Value {
    let fields = [
        ("path", json!(entry.path)),
        ("chart", json!(entry.chart)),
        ("repository", json!(entry.repository)),
        ("version", json!(entry.version)),
        ("release", json!(entry.release)),
        ("namespace", json!(entry.namespace)),
        ("values", json!((!entry.values.is_empty()).then_some(&entry.values))),
        ("loadRestrictor", json!((entry.load_restrictor == LoadRestrictor::None).then_some("none"))),
        ("enableHelm", json!(entry.enable_helm.then_some(true))),
    ];
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}
