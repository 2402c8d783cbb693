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
## Apps are discovered on every run. Each goes to the first environment whose selectors all match it, and else to one
## named after its namespace. The selectors are globs: `clusters`, `namespaces` and `paths`. Where several clusters run
## an environment, name them under `clusters`.
";

const ROOTS: &str = "\
## These charts render Argo CD's or Flux's objects, and nothing here deploys them. If you install one by hand, add its
## lines to `environments`, with the values files that you pass, and what it renders is sized too. Where there are
## several, give each environment its `clusters`.
";

const LISTED: &str = "\
## Only the apps listed here are sized. A release's `values` are the files that you pass to helm with -f, in order.
## The last one takes the new sizes, and the first pull request creates it if it is missing.
";

const HOSTS: &str = "\
## Remote bases and charts are fetched from these hosts and no others. Remove any that you do not trust.
";

/// More environments than this would bury the rest of the file, and each namespace is one anyway.
const MOST_ENVIRONMENTS: usize = 20;

pub fn write(
    environments: &BTreeMap<String, FoundEnvironment>,
    lists_apps: bool,
    roots: &BTreeMap<String, Vec<Value>>,
    hosts: &[String],
) -> String {
    let mut sections = vec![HEAD.to_owned()];
    let namespaces = Vec::from_iter(
        environments
            .iter()
            .filter(|(name, each)| each.is_namespace && !roots.contains_key(*name))
            .map(|(name, _)| name),
    );
    if lists_apps {
        let all: Map<String, Value> =
            environments.iter().map(|(name, each)| (name.clone(), environment(each))).collect();
        sections.push(LISTED.to_owned() + &yaml::emit(&json!({"environments": all})));
    } else if !namespaces.is_empty() {
        let selected = |name: &&String| (name.to_string(), json!({"namespaces": [name]}));
        let all: Map<String, Value> = namespaces.iter().take(MOST_ENVIRONMENTS).map(selected).collect();
        sections.push(DISCOVERED.to_owned() + &yaml::emit(&json!({"environments": all})));
    }
    if !roots.is_empty() {
        let all: Map<String, Value> =
            roots.iter().map(|(name, roots)| (name.clone(), json!({"roots": roots}))).collect();
        let text = yaml::emit(&json!({"environments": all}));
        // Directly beneath the other environments, they need no heading of their own.
        let lines = text.lines().skip(usize::from(sections.len() > 1));
        sections.push(ROOTS.to_owned() + &String::from_iter(lines.map(|line| format!("# {line}\n"))));
    }
    sections.push(HOSTS.to_owned() + &yaml::emit(&json!({"remoteHosts": hosts})));
    sections.join("\n")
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
