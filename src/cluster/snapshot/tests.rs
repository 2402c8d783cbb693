//! Snapshot files as people save them, and what a saved one keeps and withholds.

use serde_json::{Value, json};

use crate::cluster::{Access, observe, save};
use crate::model::{BadInput, Cluster, Topic};
use crate::yaml;

const CLUSTER: &str = include_str!("cluster.yaml");

fn with_files<B: AsRef<[u8]>, T>(texts: &[B], action: impl Fn(&Access) -> T) -> T {
    let directory = tempfile::tempdir().unwrap();
    let write = |(index, text): (usize, &B)| {
        let path = directory.path().join(format!("{index}.yaml"));
        std::fs::write(&path, text).unwrap();
        (None, path)
    };
    action(&Access { snapshots: texts.iter().enumerate().map(write).collect(), ..Access::default() })
}

fn read(texts: &[&str]) -> Cluster {
    with_files(texts, observe).unwrap().remove(0)
}

fn saved(text: &str) -> Value {
    with_files(&[text], |access| save(access, jiff::Timestamp::UNIX_EPOCH)).unwrap().list
}

fn vpa(name: &str) -> Value {
    json!({"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler",
        "metadata": {"name": name, "namespace": "shop"}, "spec": {"targetRef": {"kind": "Deployment", "name": name}}})
}

fn list(items: Value) -> Value {
    json!({"apiVersion": "v1", "items": items, "kind": "List"})
}

#[test]
fn every_form_reads_alike() {
    let (a, b) = (vpa("a"), vpa("b"));
    let both = list(json!([a, b]));
    let bare = |vpa: &Value| json!({"metadata": vpa["metadata"], "spec": vpa["spec"]});
    let typed =
        json!({"items": [bare(&a), bare(&b)], "apiVersion": a["apiVersion"], "kind": "VerticalPodAutoscalerList"});
    let expected = format!("{:?}", read(&[&both.to_string()]));
    assert_eq!(expected.matches("Vpa {").count(), 2);
    let forms = [
        yaml::emit(&both),
        format!("\u{feff}{both:#}").replace('\n', "\r\n"),
        format!("\u{feff}# Größen\n---\n{}---\n---\n{}", yaml::emit(&a), yaml::emit(&b)).replace('\n', "\r\n"),
        format!("{a:#}\n{b:#}\n"),
        format!("{}\n{}", list(json!([a])), list(json!([b]))),
        format!("{a}\n---\n{b}"),
        list(json!([both])).to_string(),
        yaml::emit(&list(json!([a]))) + &yaml::emit(&list(json!([b]))),
        format!("{}\u{feff}{}", yaml::emit(&a), yaml::emit(&b)).replace('\n', "\r\n"),
        format!("{}{:#}\n", yaml::emit(&list(json!([a]))), list(json!([b]))),
        format!("{:#}\n\n{}", list(json!([a])), yaml::emit(&list(json!([b])))),
        format!("{}{}", list(json!([a])), list(json!([b]))),
        yaml::emit(&both) + &yaml::emit(&list(json!([]))),
        typed.to_string(),
        yaml::emit(&typed),
    ];
    for form in forms {
        assert_eq!(format!("{:?}", read(&[&form])), expected, "{form}");
    }
}

#[test]
fn a_broken_file_is_bad_input_with_its_line_and_cause() {
    let mut bad = vpa("b");
    bad["status"] = json!({"recommendation": {"containerRecommendations": [{"target": {"memory": "5MB"}}]}});
    let cases = [
        ("NAME   MODE\nweb    Off\n".to_owned(), "0.yaml:1: this is a table"),
        ("kind: List\nitems: []\nkind: List\n".to_owned(), "0.yaml:3: this List has no list"),
        ("\n".to_owned(), "0.yaml:1: it is empty"),
        ("kind: List\nitems:\n- a: [\n".to_owned(), "0.yaml:4: "),
        ("{\n\"items\": [\n{\"kind\": ".to_owned(), "0.yaml:3: EOF"),
        (format!("apiVersion: v1\nitems:\n- {}\n", vpa("a")), "0.yaml:1: expected a Kubernetes object"),
        (
            format!("{{\"kind\": \"List\", \"items\": [\n{},\n{bad}]}}", vpa("a")),
            "0.yaml:3: VerticalPodAutoscaler shop/b: target: `5MB`",
        ),
        ("kind: List\nrightsizer: {version: 2}\nitems: []\n".to_owned(), "0.yaml:2: it has format 2"),
    ];
    for (text, expected) in cases {
        let error = with_files(&[&text], observe).unwrap_err();
        assert!(error.is::<BadInput>() && error.to_string().contains(expected), "{text}: {error}");
    }
}

#[test]
fn a_topic_is_absent_unless_something_shows_that_it_was_read() {
    let empty = read(&[&list(json!([])).to_string()]);
    assert!(empty.covers("shop") && empty.absent.contains(&Topic::Pods) && !empty.absent.contains(&Topic::Vpas));
    assert!(!read(&[r#"{"apiVersion": "v1", "kind": "PodList", "items": null}"#]).absent.contains(&Topic::Pods));

    let header = "{version: 1, later: 1, namespaces: [shop], topics: [pods, later], unreadable: [{topic: pods, reason: denied, forbidden: true}]}";
    let recorded = read(&[&format!("kind: List\nrightsizer: {header}\nitems: []\n")]);
    assert!(!recorded.absent.contains(&Topic::Pods) && recorded.unreadable(Topic::Pods, "shop").is_some());
    assert!(recorded.covers("shop") && !recorded.covers("other"));
}

#[test]
fn of_two_files_with_one_object_the_later_wins() {
    let mut newer = vpa("a");
    newer["spec"]["updatePolicy"] = json!({"updateMode": "Off"});
    let vpas = read(&[&list(json!([vpa("a"), vpa("b")])).to_string(), &newer.to_string()]).objects.vpas;
    let modes: Vec<_> = vpas.iter().map(|vpa| (vpa.name.as_str(), vpa.update_mode.as_deref())).collect();
    assert_eq!(modes, [("a", Some("Off")), ("b", None)]);
}

#[test]
fn of_two_appended_outputs_with_one_object_the_later_wins() {
    let mut newer = vpa("a");
    newer["spec"]["updatePolicy"] = json!({"updateMode": "Off"});
    let vpas = read(&[&(yaml::emit(&list(json!([vpa("a")]))) + &yaml::emit(&list(json!([newer]))))]).objects.vpas;
    assert_eq!(vpas.iter().map(|vpa| vpa.update_mode.as_deref()).collect::<Vec<_>>(), [Some("Off")]);
}

#[test]
fn a_byte_order_mark_names_the_encoding() {
    let text = format!("\u{feff}# Größen\n{}", yaml::emit(&vpa("a"))).replace('\n', "\r\n");
    for encode in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = text.encode_utf16().flat_map(encode).collect();
        assert_eq!(with_files(&[&bytes], observe).unwrap()[0].objects.vpas[0].name, "a");
        let cut_short = with_files(&[&bytes[..bytes.len() - 1]], observe).unwrap_err();
        assert!(cut_short.to_string().contains("not valid UTF-16"), "{cut_short}");
    }
}

#[test]
fn a_saved_snapshot_reads_as_its_source_does() {
    let list = saved(CLUSTER);
    let describe = |text: &str| {
        let mut cluster = read(&[text]);
        assert_eq!(std::mem::take(&mut cluster.objects.gitops).len(), 4);
        format!("{cluster:#?}")
    };
    assert!(read(&[CLUSTER]).absent.is_empty());
    assert_eq!(describe(&yaml::emit(&list)), describe(CLUSTER));
    assert_eq!(describe(&list.to_string()), describe(CLUSTER));
    assert_eq!(saved(&list.to_string()), list);
}

#[test]
fn a_saved_snapshot_holds_no_secret() {
    let text = saved(CLUSTER).to_string();
    assert!(!text.contains("hunter2") && !text.contains("4711"), "{text}");
    let labelled = saved(&CLUSTER.replace("tier: front", "tier: front, note: hunter2")).to_string();
    assert!(labelled.contains("front") && !labelled.contains("hunter2"), "{labelled}");
}

#[test]
fn sizes_names_and_switches_outlast_the_withholding() {
    let gitops = read(&[&saved(CLUSTER).to_string()]).objects.gitops;
    let (source, flux) = (&gitops[0]["spec"]["source"], &gitops[1]["spec"]);
    assert_eq!(source["repoURL"], "https://git.example.com/acme/gitops.git");
    let values = json!({"fullnameOverride": "web", "replicas": 3, "resources": {"requests": {"cpu": "250m"}},
        "auth": {"enabled": true, "pin": 1}, "dsn": "withheld", "env": [{"name": "TYPE", "value": "withheld"}]});
    assert_eq!(source["helm"]["valuesObject"], values);
    assert_eq!(source["helm"]["parameters"][0], json!({"name": "resources.limits.memory", "value": "1Gi"}));
    assert_eq!(flux["postBuild"]["substitute"], json!({"APP": "web", "MEMORY": "2Gi", "DB": "withheld"}));
    let patch = yaml::values(flux["patches"][0]["patch"].as_str().unwrap()).unwrap();
    assert_eq!(
        patch[0][0],
        json!({"op": "add", "path": "/spec/template/spec/containers/0/resources/limits/cpu", "value": "1500m"})
    );
    assert_eq!(gitops[0]["metadata"]["annotations"]["rightsizer.dev/withheld"], "true");
}
