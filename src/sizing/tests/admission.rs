//! The real API server judges the results.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::generate::{self, Generator};
use super::*;
use crate::support::apiserver::ApiServer;

const RANGES: u64 = 40;
const PODS_PER_RANGE: usize = 40;

fn list(amounts: Amounts) -> Value {
    // A ratio is spelled like CPU.
    let entry = |r: Resource| Some((r.name().to_owned(), json!(amounts[r]?.canonical(Resource::Cpu))));
    Resource::ALL.into_iter().filter_map(entry).collect::<Map<_, _>>().into()
}

fn limit_range(namespace: &str, range: &LimitRange) -> Value {
    let item = |kind: &str, rule: &LimitRule| {
        json!({"type": kind, "min": list(rule.min), "max": list(rule.max), "maxLimitRequestRatio": list(rule.max_ratio),
            "default": list(rule.default_limit), "defaultRequest": list(rule.default_request)})
    };
    json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "limits", "namespace": namespace},
        "spec": {"limits": [item("Container", &range.container[0]), item("Pod", &range.pod[0])]}})
}

fn pod(namespace: &str, template: &PodTemplate) -> Value {
    let container = |container: &Container| {
        json!({"name": container.name, "image": "example/app", "restartPolicy": (container.role == Role::Sidecar).then_some("Always"),
            "resources": {"requests": list(container.sizes.requests), "limits": list(container.sizes.limits)}})
    };
    let of = |init: bool| {
        template.containers.iter().filter(|c| (c.role != Role::App) == init).map(container).collect::<Vec<_>>()
    };
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": namespace},
        "spec": {"initContainers": of(true), "containers": of(false)}})
}

#[test]
#[ignore = "needs kube-apiserver; run scripts/test"]
fn the_server_admits_every_result_whose_input_it_admitted() {
    let server = ApiServer::shared();
    let (mut judged, mut bounded) = (0, 0);
    for seed in 0..RANGES {
        let mut generator = Generator { rng: Rng::with_seed(seed), amount: generate::ordinary };
        let (namespace, range) = (format!("admission-{seed}"), generator.limit_range());
        server.create_namespace(&namespace);
        server.apply(&limit_range(&namespace, &range));
        for _ in 0..PODS_PER_RANGE {
            let scene = generator.pod().with(|scene| scene.git.limit_ranges.push(range.clone()));
            let decisions = scene.decide();
            let before = pod(&namespace, &scene.subjects[0].workload.pod);
            if !decisions[0].changes_anything() || server.dry_run(&before).is_err() {
                continue;
            }
            let after = pod(&namespace, &scene.after(&decisions).subjects[0].workload.pod);
            let admitted =
                server.dry_run(&after).unwrap_or_else(|refusal| panic!("seed {seed}: {refusal}\n{before}\n{after}"));
            let class_changes =
                server.dry_run(&before).unwrap()["status"]["qosClass"] != admitted["status"]["qosClass"];
            let says = |test: &dyn Fn(&Finding) -> bool| decisions[0].findings.iter().any(test);
            assert_eq!(
                says(&|finding| finding.code == Code::QosChange),
                class_changes,
                "seed {seed}\n{before}\n{after}"
            );
            judged += 1;
            bounded += usize::from(says(&|finding| finding.message.contains("LimitRange")));
        }
    }
    println!("{judged} results judged, {bounded} of them bounded by a LimitRange");
    assert!(judged > 200 && bounded > 50, "{judged} results judged, {bounded} of them bounded by a LimitRange");
}

fn spelling(rng: &mut Rng) -> String {
    const SUFFIXES: [&str; 26] = [
        "", "", "n", "u", "m", "k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti", "e3", "E2", "e-4", "e+1", "e-12", "K", "mi",
        "e", "B", "i", "Mi1", "e1.5", ".",
    ];
    let sign = ["", "", "", "+"][rng.usize(..4)];
    let mut digits = |least| (0..rng.usize(least..6)).map(|_| rng.digit(10)).collect::<String>();
    let number = [digits(1), format!("{}.{}", digits(1), digits(0)), format!(".{}", digits(1))];
    format!("{sign}{}{}", number[rng.usize(..3)], SUFFIXES[rng.usize(..SUFFIXES.len())])
}

#[test]
#[ignore = "needs kube-apiserver; run scripts/test"]
fn quantities_are_read_as_the_server_reads_them() {
    let server = ApiServer::shared();
    server.create_namespace("quantities");
    let mut rng = Rng::with_seed(1);
    for _ in 0..600 {
        let text = spelling(&mut rng);
        // Unlike a resource list, this field is not rounded to thousandths.
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": "quantities"},
            "spec": {"containers": [{"name": "app", "image": "example/app"}], "volumes": [{"name": "v", "emptyDir": {"sizeLimit": text}}]}});
        let stored = server.dry_run(&pod).map(|pod| pod["spec"]["volumes"][0]["emptyDir"]["sizeLimit"].clone());
        assert_eq!(
            text.parse::<Quantity>().ok(),
            stored.as_ref().ok().map(|s| Quantity::from_value(s).unwrap()),
            "{text}: {stored:?}"
        );
    }
}
