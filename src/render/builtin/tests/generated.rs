//! Seeded trees of bases, components and overlays, built by the reader and by kustomize.
//!
//! `RIGHTSIZER_SEEDS=0..2000` tries other seeds. A tree grows one random feature at a time, and mostly keeps only
//! those that the reader accepts, so that one run of kustomize checks many of them together.

use rayon::prelude::*;
use serde_json::{Value, json};

use super::objects::{Dice, NAMESPACES};
use super::{Verdict, judge, tally};
use crate::model::RepoPath;
use crate::render::builtin::{Error, Result, build};
use crate::tree::Tree;

const CONFIGURATION: &str = "
nameReference:
  - {kind: ConfigMap, version: v1, fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]}
  - {kind: Deployment, fieldSpecs: [{kind: VerticalPodAutoscaler, path: spec/targetRef/name}]}
commonLabels: [{kind: Rollout, path: spec/template/metadata/labels, create: true}]
replicas: [{kind: Rollout, path: spec/replicas, create: true}]
namespace: [{kind: HelmRelease, path: spec/targetNamespace, create: true}]
";

#[derive(Clone)]
struct Growing {
    /// It keeps what it has parsed, so each feature costs little.
    tree: Tree,
    file_count: usize,
    /// The kustomization that is being written, and its directory.
    own: Value,
    directory: &'static str,
}

impl Growing {
    fn with(&self, name: &str, content: String) -> Tree {
        self.tree.with(&[(RepoPath::new(self.directory).unwrap().child(name), Some(content))].into())
    }

    fn whole(&self) -> Tree {
        self.with("kustomization.yaml", self.own.to_string())
    }

    fn file(&mut self, content: String) -> String {
        self.file_count += 1;
        let name = format!("file{}.yaml", self.file_count);
        self.tree = self.with(&name, content);
        name
    }

    fn push(&mut self, field: &str, entry: impl Into<Value>) {
        match &mut self.own[field] {
            Value::Array(entries) => entries.push(entry.into()),
            missing => *missing = json!([entry.into()]),
        }
    }

    fn add_objects(&mut self, dice: &mut Dice) {
        let objects = [dice.object(), dice.object()];
        let content = match dice.rng.u8(..8) {
            0 => json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
            1 => text(&objects).replace(": null", ":"),
            _ => text(&objects),
        };
        let name = self.file(content);
        self.push("resources", name);
    }

    fn add_patch(&mut self, dice: &mut Dice, object: &Value) {
        let is_merge = !dice.one_in(3);
        let body = text(&[if is_merge { dice.merge_patch(object) } else { dice.json_patch(object) }]);
        let mut entry = if dice.one_in(2) { json!({"path": self.file(body)}) } else { json!({"patch": body}) };
        let place = dice.rng.u8(..4);
        if is_merge && place == 0 {
            return self.push("patchesStrategicMerge", entry.as_object().unwrap().values().next().unwrap().clone());
        }
        if !is_merge || dice.one_in(2) {
            entry["target"] = target(dice, object);
        }
        if is_merge && dice.one_in(6) {
            entry["options"] = json!({"allowNameChange": true});
        }
        match place {
            0 => self.push("patchesJson6902", entry),
            1 => self.add_transformer(dice, "PatchTransformer", entry),
            _ => self.push("patches", entry),
        }
    }

    fn add_transformer(&mut self, dice: &mut Dice, kind: &str, mut settings: Value) {
        (settings["apiVersion"], settings["kind"]) = ("builtin".into(), kind.into());
        settings["metadata"] = json!({"name": format!("step{}", dice.rng.u32(..)), "namespace": dice.pick(NAMESPACES)});
        let entry = if dice.one_in(4) { text(&[settings]) } else { self.file(text(&[settings])) };
        self.push("transformers", entry);
    }

    fn add_generator(&mut self, dice: &mut Dice) {
        let content = dice.pick(&["a: 1\nb: <c> & é\n", "  indented\n\ttab \n\n", "", &"long ".repeat(30)]).to_owned();
        let all = json!({
            "name": dice.name(),
            "namespace": dice.pick(NAMESPACES),
            "behavior": dice.pick(&["merge", "merge", "replace", "create"]),
            "literals": [dice.pick(&["a=1", "a='x y'", "b=", "c=true"])],
            "files": [format!("{}{}", dice.pick(&["", "key="]), self.file(content))],
            "envs": [self.file("# note\r\n A=\"1\"\r\nB\nC=a=b ".into())],
            "options": {"labels": dice.pairs(), "annotations": dice.pairs(), "disableNameSuffixHash": dice.one_in(2)},
        });
        self.push(dice.pick(&["configMapGenerator", "secretGenerator"]), dice.some_of(3, &["name"], all));
    }

    fn add_replacement(&mut self, dice: &mut Dice, source: &Value, object: &Value) {
        let dotted =
            |steps: Vec<String>| steps.iter().map(|step| step.replace('.', "\\.")).collect::<Vec<_>>().join(".");
        let mut path = dotted(dice.path_in(object));
        path =
            path.replace("ontainers.0", &format!("ontainers.{}", dice.pick(&["0", "*", "[name=app]", "[name=new]"])));
        let options = json!({"create": true, "delimiter": dice.pick(&[":", "-"]), "index": dice.rng.i8(-1..3)});
        let all = json!({"select": target(dice, object), "reject": [{"name": dice.name()}], "fieldPaths": [path], "options": dice.some_of(2, &[], options)});
        let from = json!({"kind": source["kind"], "name": dice.name(), "fieldPath": dotted(dice.path_in(source))});
        self.push(
            "replacements",
            json!({"source": from, "targets": [dice.some_of(2, &["select", "fieldPaths"], all)]}),
        );
    }

    fn add_feature(&mut self, dice: &mut Dice, objects: &[Value]) {
        let (Some(object), Some(other)) = (dice.rng.choice(objects), dice.rng.choice(objects)) else {
            return self.add_objects(dice);
        };
        match dice.rng.u8(..28) {
            0 => self.add_objects(dice),
            1 | 2 => self.own["namespace"] = dice.pick(NAMESPACES).into(),
            3 => self.own["namePrefix"] = dice.pick(&["web-", "eu-"]).into(),
            4 => self.own["nameSuffix"] = dice.pick(&["-api", "-v2"]).into(),
            5 => self.own[dice.pick(&["commonLabels", "commonAnnotations"])] = dice.pairs(),
            6 => self.push(
                "labels",
                json!({"pairs": dice.pairs(), "includeSelectors": dice.one_in(3), "includeTemplates": dice.one_in(2)}),
            ),
            7 => self.push("replicas", json!({"name": dice.name(), "count": dice.rng.u8(..5)})),
            8 => {
                let name = dice.pick(&["app", "example.com/app", "host:5000/app", "log", ".*", "app:1"]);
                let all = json!({"name": name, "newName": "other/app", "newTag": "2", "digest": "sha256:ef", "tagSuffix": "-x"});
                self.push("images", dice.some_of(2, &["name"], all));
            }
            9..=11 => self.add_generator(dice),
            12 => self.own["configurations"] = json!([self.file(CONFIGURATION.into())]),
            13..=15 => self.add_replacement(dice, other, object),
            16 => {
                let objref = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": dice.name()});
                let fieldpath = dice.pick(&["", "metadata.namespace", "spec.replicas", "spec.ports[0].port"]);
                self.push(
                    "vars",
                    json!({"name": dice.pick(&["V0", "V1"]), "objref": objref, "fieldref": {"fieldpath": fieldpath}}),
                );
            }
            17 => {
                let subjects = dice.pick(&["defaultOnly", "allServiceAccounts", "none"]);
                self.add_transformer(
                    dice,
                    "NamespaceTransformer",
                    json!({"unsetOnly": true, "setRoleBindingSubjects": subjects}),
                );
            }
            _ => self.add_patch(dice, object),
        }
    }
}

fn target(dice: &mut Dice, object: &Value) -> Value {
    let all = json!({
        "kind": object["kind"],
        "name": dice.pick(&[object["metadata"]["name"].as_str().unwrap(), "web", "web.*", "api|web", "w.b", r"\w+"]),
        "namespace": dice.pick(NAMESPACES),
        "group": "apps",
        "labelSelector": dice.pick(&["app=a", "tier", "!team", "app!=b,tier notin (a, 1)"]),
        "annotationSelector": dice.pick(&["app==a", "example.com/env in (a,b)"]),
    });
    let always = dice.pick(&[&["kind", "name"][..], &["kind"]]);
    dice.some_of(8, always, all)
}

fn text(documents: &[Value]) -> String {
    documents.iter().map(|document| serde_yaml::to_string(document).unwrap()).collect::<Vec<_>>().join("---\n")
}

fn read(tree: &Tree, directory: &str) -> Result<Vec<Value>> {
    build(tree, &RepoPath::new(directory).unwrap(), false)
}

/// The tree, and the directory to build.
fn grow(seed: u64) -> (Tree, &'static str) {
    let dice = &mut Dice::new(seed);
    let twins = dice.one_in(3);
    // Each layer with the directory through which it is seen. A component is seen through its user.
    let layers = [
        ("base", "base", json!({"resources": []})),
        ("left", "left", json!({"resources": ["../base"]})),
        ("right", "both", json!({"resources": if twins { vec!["../base"] } else { vec![] }, "nameSuffix": "-right"})),
        ("part", "both", json!({"kind": "Component", "resources": []})),
        ("both", "both", json!({"resources": ["../left", "../right"], "components": ["../part"]})),
    ];
    let start = |(directory, _, own): &(&'static str, &str, Value), tree| Growing {
        tree,
        file_count: 0,
        own: own.clone(),
        directory,
    };
    let mut tree = layers.iter().fold(Tree::default(), |tree, layer| start(layer, tree).whole());
    for layer @ (directory, top, _) in &layers {
        let mut grown = start(layer, tree);
        let Ok(mut objects) = read(&grown.whole(), top) else { return (grown.whole(), top) };
        for step in 0..9 {
            let mut next = grown.clone();
            if *directory == "base" && step < 4 {
                next.add_objects(dice)
            } else {
                next.add_feature(dice, &objects)
            }
            match read(&next.whole(), top) {
                Ok(result) => (grown, objects) = (next, result),
                Err(Error::Invalid(_)) if dice.one_in(100) => return (next.whole(), top),
                Err(_) => {}
            }
        }
        tree = grown.whole();
    }
    (tree, "both")
}

fn compare(seed: u64) -> std::result::Result<Verdict, String> {
    let (tree, top) = grow(seed);
    let root = tempfile::tempdir().unwrap();
    tree.export(tree.files(), root.path()).unwrap();
    judge(&read(&tree, top), &root.path().join(top), false)
        .map_err(|difference| format!("seed {seed}, kept in {}: {difference}", root.keep().join(top).display()))
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn agrees_with_kustomize_on_generated_trees() {
    let seeds = std::env::var("RIGHTSIZER_SEEDS").unwrap_or_else(|_| "0..24".into());
    let (first, end) = seeds.split_once("..").expect("a range such as 0..2000");
    let results: Vec<_> = (first.parse().unwrap()..end.parse::<u64>().unwrap()).into_par_iter().map(compare).collect();
    let counts = tally(results.iter().flatten().copied());
    println!("{counts:?}");
    let disagreements: Vec<&str> =
        results.iter().filter_map(|result| result.as_ref().err()).map(String::as_str).collect();
    assert!(disagreements.is_empty(), "{} disagreements:\n{}", disagreements.len(), disagreements.join("\n"));
    assert!(counts[&Verdict::Same] * 2 > results.len(), "too few trees were built");
}
