//! Holds our reading of quantities, and of a LimitRange's defaults, against the real API server's.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Inventory, Quantity, Resource};
use crate::support::apiserver::ApiServer;

const SUFFIXES: &[&str] = &[
    "", "", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "e3", "E3", "e-3", "e+2",
    "e0", "e-12", "E18", "K", "mi", "MB", "i", "e", "e1.5", "Mi1", " Mi", "mm", "e 3",
];

/// Always with a digit. The server takes a bare `Mi` for zero, and we report it: it is a template that lost its number.
fn spelling(rng: &mut Rng) -> String {
    let mut digits = |most| String::from_iter((0..rng.usize(1..=most)).map(|_| rng.digit(10)));
    let (short, long, fraction) = (digits(4), digits(14), digits(11));
    let number = match rng.u8(..10) {
        0..3 => short,
        3 => long,
        4 => format!("{short}.{fraction}.1"),
        5 => format!(".{fraction}"),
        6 => format!("{short}."),
        _ => format!("{short}.{fraction}"),
    };
    let sign = ["", "", "", "", "", "+", " ", "+-"][rng.usize(..8)];
    format!("{sign}{number}{}", SUFFIXES[rng.usize(..SUFFIXES.len())])
}

fn object(namespace: &str, kind: &str, field: &str, body: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "probe", "namespace": namespace}, field: body})
}

/// Has the server read a quantity as a volume's size limit, which it respells but does not round.
fn respelled(server: &ApiServer, quantity: &Value) -> Result<Value, String> {
    let volume = json!({"name": "scratch", "emptyDir": {"sizeLimit": quantity}});
    let template = json!({"spec": {"containers": [{"name": "app", "image": "app"}], "volumes": [volume]}});
    let mut stored = server.dry_run(&object("quantities", "PodTemplate", "template", template))?;
    Ok(stored["template"]["spec"]["volumes"][0]["emptyDir"]["sizeLimit"].take())
}

/// Whether the server finds `low <= high`. This rests on no spelling that we would have to read ourselves.
fn is_ordered(server: &ApiServer, low: &Value, high: &Value) -> bool {
    let limits = json!({"limits": [{"type": "Pod", "min": {"cpu": low}, "max": {"cpu": high}}]});
    server.dry_run(&object("quantities", "LimitRange", "spec", limits)).is_ok()
}

#[test]
#[ignore = "needs kube-apiserver; run scripts/test"]
fn generated_quantities_read_as_the_server_reads_them() {
    let server = ApiServer::shared();
    server.create_namespace("quantities");
    let mut rng = Rng::with_seed(3);
    let numbers = [json!(2), json!(0.25), json!(1e9), json!(1.5e-7), json!(true)];
    let (mut read, mut refused) = (0, 0);
    for value in (0..500).map(|_| json!(spelling(&mut rng))).chain(numbers) {
        match (Quantity::from_value(&value), respelled(server, &value)) {
            // Beyond 2^63, where ours saturates, the server keeps decimal amounts that nothing can use.
            (Ok(Quantity::MAX), Ok(_)) => {}
            (Ok(ours), Ok(theirs)) => {
                assert_eq!(Quantity::from_value(&theirs), Ok(ours), "{value} is {theirs} to the server");
                let written = json!(ours.canonical(Resource::ALL[read % 2]));
                assert!(
                    is_ordered(server, &value, &written) && is_ordered(server, &written, &value),
                    "{value}, {written}"
                );
                read += 1;
            }
            (Err(_), Err(_)) => refused += 1,
            (ours, theirs) => panic!("{value} is {ours:?} to us and {theirs:?} to the server"),
        }
    }
    assert!(read > 150 && refused > 100, "{read} read, {refused} refused");
    assert!(!is_ordered(server, &json!("1001m"), &json!("1")));
}

#[test]
#[ignore = "needs kube-apiserver; run scripts/test"]
fn a_limit_range_in_git_gets_the_defaults_that_the_server_gives_it() {
    let server = ApiServer::shared();
    server.create_namespace("defaults");
    let fields = [("min", "100m"), ("defaultRequest", "200m"), ("default", "1"), ("max", "2")];
    for chosen in 0..16 {
        let given = fields.iter().enumerate().filter(|(bit, _)| chosen >> bit & 1 == 1);
        let mut item: Value = given.map(|(_, (field, amount))| (*field, json!({"cpu": amount}))).collect();
        item["type"] = "Container".into();
        let declared = object("defaults", "LimitRange", "spec", json!({"limits": [item]}));
        let stored = server.dry_run(&declared).unwrap()["spec"]["limits"][0].take();
        let rule = Inventory::from_objects(&[declared], None).0.limit_ranges[0].container[0].clone();
        let theirs = ["default", "defaultRequest"].map(|field| Quantity::from_value(&stored[field]["cpu"]).ok());
        assert_eq!([rule.default_limit.cpu, rule.default_request.cpu], theirs, "{item}");
    }
}
