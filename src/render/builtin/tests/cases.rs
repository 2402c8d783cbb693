//! The cases of `cases.yaml`, which need no other program. The corpus test holds the same files up to kustomize.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{Files, Verdict, judge, write};
use crate::model::RepoPath;
use crate::render::builtin::{Error, Result, build};
use crate::tree::Tree;
use crate::yaml;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    /// `app/kustomization.yaml`.
    app: String,
    files: Files,
    /// By `Kind/name` and a JSON pointer. `absent` stands for no value.
    gives: BTreeMap<String, Value>,
    invalid: Option<String>,
    declined: Option<String>,
}

/// The first document holds the files that every case starts from.
fn all() -> Vec<Case> {
    let documents = yaml::values(include_str!("cases.yaml")).unwrap();
    let mut cases = documents.iter().map(|document| Case::deserialize(document).unwrap());
    let shared = cases.next().unwrap().files;
    let complete = |case: Case| {
        let own = case.files.into_iter().chain([("app/kustomization.yaml".into(), case.app.clone())]);
        Case { files: shared.clone().into_iter().chain(own).collect(), ..case }
    };
    cases.map(complete).collect()
}

/// The shared base is written once, since it would otherwise be compared once for each case.
pub fn write_all(root: &Path) {
    let cases = all();
    let files = cases.iter().filter(|case| case.invalid.is_none()).enumerate().flat_map(|(index, case)| {
        let place = move |name: &str| if name.starts_with("base/") { name.into() } else { format!("{index}-{name}") };
        let text =
            move |text: &str| text.replace("../", &format!("../{index}-")).replace(&format!("{index}-base"), "base");
        case.files.iter().map(move |(name, content)| (place(name), text(content)))
    });
    write(root, &files.collect());
}

fn read(files: &Files) -> Result<Vec<Value>> {
    build(&Tree::memory(files), &RepoPath::new("app").unwrap(), false)
}

fn find<'a>(objects: &'a [Value], place: &str) -> Option<&'a Value> {
    objects.iter().find_map(|object| {
        let id = format!("{}/{}", object["kind"].as_str()?, object["metadata"]["name"].as_str()?);
        object.pointer(place.strip_prefix(&id)?)
    })
}

#[test]
fn each_case_gives_what_it_says() {
    for case in all() {
        let name = &case.name;
        match (read(&case.files), &case.invalid, &case.declined) {
            (Err(Error::Invalid(reason)), Some(words), _) | (Err(Error::Declined(reason)), _, Some(words)) => {
                assert!(reason.contains(words) && !reason.contains("hunter2"), "{name}: {reason}");
            }
            (Ok(objects), None, None) => {
                assert!(!case.gives.is_empty(), "{name} expects nothing");
                for (place, wanted) in &case.gives {
                    assert_eq!(find(&objects, place), Some(wanted).filter(|v| *v != "absent"), "{name}: {place}");
                }
            }
            (other, ..) => panic!("{name}: {other:?}"),
        }
    }
}

#[test]
fn files_as_windows_saves_them_give_the_same() {
    for case in all().iter().filter(|case| !case.gives.is_empty()) {
        // A generator's plain file is data, so its bytes count.
        let saved = |(name, text): (&String, &String)| match name.ends_with(".txt") {
            true => (name.clone(), text.clone()),
            false => (name.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))),
        };
        assert_eq!(read(&case.files.iter().map(saved).collect()), read(&case.files), "{}", case.name);
    }
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn kustomize_refuses_what_is_called_invalid() {
    for case in all().iter().filter(|case| case.invalid.is_some()) {
        let root = tempfile::tempdir().unwrap();
        write(root.path(), &case.files);
        assert_eq!(
            judge(&read(&case.files), &root.path().join("app"), false),
            Ok(Verdict::BothRefuse),
            "{}",
            case.name
        );
    }
}
