//! Configs as people write them, and what each mistake is told.

use jiff::SignedDuration;

use super::*;
use crate::model::{BadInput, Quantity};

fn config(text: &str) -> Config {
    parse(text, FILE_NAME).unwrap()
}

fn error(text: &str) -> String {
    let error = parse(text, "c.yaml").unwrap_err();
    assert!(error.is::<BadInput>());
    error.to_string()
}

#[test]
fn the_committed_schema_is_current() {
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    let schema = serde_json::to_string_pretty(&generator.into_root_schema_for::<Config>()).unwrap() + "\n";
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/rightsizer.schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(file, &schema).unwrap();
    }
    assert!(std::fs::read_to_string(file).unwrap() == schema, "run: UPDATE_SCHEMA=1 cargo test --lib schema");
}

#[test]
fn nothing_written_means_the_defaults() {
    let nulls = "policy:\n  cpu:\n  soak:\nenvironments:\n  prod:\npullRequests:\nremoteHosts:\nprices:\n";
    for text in ["", "\u{feff}", "# later\n", "---\n", "{}", nulls] {
        assert_eq!(config(text).policy("prod", None), Policy::default(), "{text:?}");
        assert_eq!(config(text).pull_requests.max_open, 10);
    }
}

#[test]
fn the_documented_defaults_are_the_defaults() {
    let text = "policy:
  bound: target
  minHistory: {increase: 1d, decrease: 1w}
  cooldown: 13d24h
  soak: 8d
  recommenderFloor: {}
  cpu:    {headroom: 0%, minChange: 15%, minDelta: 20m,  roundTo: 5m,  limit: auto}
  memory: {headroom: 0, minChange: 15%, minDelta: 32Mi, roundTo: 1Mi, limit: auto}
  hpa: auto
  maxPod: {}
";
    assert_eq!(config(text).policy("prod", None), Policy::default());
    let floor =
        config("policy: {recommenderFloor: {cpu: 0.025, memory: 262144000}}").policy("prod", None).recommender_floor;
    assert_eq!((floor.cpu, floor.memory), ("25m".parse().ok(), "250Mi".parse().ok()));
}

#[test]
fn later_layers_override_single_keys() {
    let config = config(
        "policy: {soak: 35d, cpu: {headroom: 12.5%, min: 50m}}
environments:
  prod:
    policy: {cpu: {min: 1}}
    apps: [{path: a}, {path: b, policy: {soak: 0s}}]
",
    );
    let (other, first, second) =
        (config.policy("dev", None), config.policy("prod", Some(0)), config.policy("prod", Some(1)));
    assert_eq!(other.resources.cpu.min, Some(Quantity::millis(50)));
    assert_eq!((first.resources.cpu.min, first.soak), (Some(Quantity::units(1)), SignedDuration::from_hours(35 * 24)));
    assert_eq!(second.soak, SignedDuration::ZERO);
    assert_eq!(second.resources.cpu.headroom.of(Quantity::units(2)), Quantity::millis(250));
}

#[test]
fn anchors_merge_keys_bom_and_crlf() {
    let text =
        "\u{feff}x-a: &a {hpa: ignore}\r\nx-b: &b {<<: *a, bound: upperBound}\r\npolicy:\r\n  <<: *b\r\n  soak: 0";
    let policy = config(text).policy("prod", None);
    assert_eq!((policy.hpa, policy.bound, policy.soak), (HpaPolicy::Ignore, Bound::UpperBound, SignedDuration::ZERO));
}

#[test]
fn each_mistake_names_its_lines() {
    let apps = |entry: &str| format!("environments:\n  prod:\n    apps:\n      - {entry}\n");
    let cases: &[(&str, &[&str])] = &[
        ("policy:\n  cpu:\n    headrom: 10%\n", &["c.yaml:3", "`headrom`", "did you mean `headroom`"]),
        ("# c\npolcy:\n  # d\n  soak: 1d\n", &["c.yaml:2", "did you mean `policy`"]),
        ("policy: {headroom: 10%}", &["does not go here", "`policy.cpu.headroom` or `policy.memory.headroom`"]),
        ("environments: {prod: {namespace: shop}}", &["did you mean `namespaces`?"]),
        ("automerge: all", &["`pullRequests.automerge` or `environments.NAME.automerge`"]),
        ("prometheus: http://localhost:9090", &["unknown key `prometheus`. Valid here: policy"]),
        (&apps("overlays/prod"), &["c.yaml:4", "like `path: …`"]),
        ("policy:\n  bound: upper\n", &["c.yaml:2", "did you mean `upperBound`"]),
        ("policy:\n  hpa: hold\n  soak: 8\n", &["c.yaml:3", "policy.soak", "not a duration"]),
        ("policy: {soak: 99999999w}", &["ten years"]),
        ("policy: {cpu: {headroom: 0.1}}", &["like 15%"]),
        ("policy: {cpu: {min: -1}}", &["negative"]),
        ("policy: {memory: {max: 512MB}}", &["not a Kubernetes quantity"]),
        ("policy: {memory: {max: 512m}}", &["like 512Mi"]),
        ("policy: {maxPod: {memory: 4096}}", &["only 4096 bytes"]),
        ("policy: {cpu: {roundTo: 0}}", &["above zero"]),
        ("readOnly: ['a/[b']", &["c.yaml:1", "readOnly", "unclosed"]),
        ("readOnly: [../a]", &["no path in the repository"]),
        ("remoteHosts: github.com", &["expected a list"]),
        ("remoteHosts: [https://github.com]", &["name alone"]),
        ("prices:\n  perCoreMonth: 20\n", &["c.yaml:1", "`perGiBMonth` is missing"]),
        ("- policy\n", &["c.yaml:1", "found a list"]),
        ("policy: {}\n---\npolicy: {}\n", &["c.yaml:3", "one YAML document"]),
        ("policy:\n  soak: 1d\n  soak: 2d\n", &["c.yaml", "duplicate", "soak", "line 2"]),
        ("policy: [\n", &["c.yaml:", "not valid YAML"]),
        (
            "policy: {cpu: {max: 1}}\nenvironments:\n  a:\n    policy: {cpu: {min: 2}}\n",
            &["c.yaml:4", "c.yaml:1", "above max"],
        ),
        ("environments:\n  a: {inherit: b}\n  b: {inherit: a}\n", &["c.yaml:2", "c.yaml:3", "a -> b -> a"]),
        ("environments:\n  prod: {}\n  b: {inherit: prd}\n", &["c.yaml:3", "c.yaml:2", "did you mean `prod`"]),
        (&apps("path: a\n        chart: b"), &["c.yaml:4", "c.yaml:5"]),
        (&apps("namespace: a"), &["c.yaml:4", "needs `path` or `chart`"]),
        (&apps("path: a/../../b"), &["c.yaml:4", "leaves the repository"]),
        (&apps("{chart: a, values: [/etc/values.yaml]}"), &["values[0]", "leaves the repository"]),
        (&apps("{chart: a, repository: 'oci://r', version: 1.10}"), &["in quotes"]),
    ];
    for (text, words) in cases {
        let message = error(text);
        assert!(words.iter().all(|word| message.contains(word)), "{text:?} gives: {message}");
    }
}

#[test]
fn a_number_in_quotes_and_a_zero_timeout_are_explained() {
    assert!(error("pullRequests: {maxOpen: '3'}").ends_with("but found `3` in quotes"));
    assert!(error("renderTimeout: 0s").ends_with("a render needs at least 1s"));
}

#[test]
fn the_first_environment_takes_an_app_unless_a_namesake_is_on_the_same_cluster() {
    let config = config(
        "environments: {z: {namespaces: [pay-*], paths: [apps/**]}, staging: {clusters: [main]}, prod: {clusters: [m*]}, \
         tools: {}}",
    );
    let path = crate::model::RepoPath::new("apps").unwrap();
    let of =
        |cluster, namespace| config.environment_of(&[cluster], Some(namespace), &[&path]).map_or("", String::as_str);
    assert_eq!([of("main", "pay-eu"), of("main", "shop"), of("main", "prod")], ["z", "staging", "prod"]);
    assert_eq!([of("lab", "tools"), of("lab", "prod")], ["tools", ""]);
}
