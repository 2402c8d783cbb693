//! No module imports another that imports it back, directly or through others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

type Module = Vec<String>;

/// Each module's code, without comments and tests.
fn sources() -> BTreeMap<Module, String> {
    let not_code = Regex::new(r"(?s)//[^\n]*|#\[cfg\(test\)\]\nmod \w+ \{.*").unwrap();
    let files = ignore::Walk::new("src").map(|entry| entry.unwrap().into_path());
    let mut sources = BTreeMap::new();
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "rs")) {
        let parts =
            file.with_extension("").iter().skip(1).map(|part| part.to_str().unwrap().to_owned()).collect::<Module>();
        let module: Module = parts.into_iter().filter(|part| !["mod", "lib"].contains(&part.as_str())).collect();
        let text = std::fs::read_to_string(&file).unwrap();
        sources.insert(module, not_code.replace_all(&text, "").into_owned());
    }
    let for_tests = Regex::new(r"#\[cfg\(test\)\]\n(?:pub(?:\(\w+\))? )?mod (\w+);").unwrap();
    for (parent, code) in sources.clone() {
        for declared in for_tests.captures_iter(&code) {
            let tests = [&parent[..], &[declared[1].to_owned()]].concat();
            sources.retain(|module, _| !module.starts_with(&tests));
        }
    }
    sources
}

/// The paths in `code`, with `a::{b, c}` as `a::b` and `a::c`.
fn paths(code: &str) -> Vec<Module> {
    static GROUP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"((?:\w+::)+)\{([^{}]*)\}").unwrap());
    static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+(?:::\w+)+").unwrap());
    let mut code = code.to_owned();
    while let Some(group) = GROUP.captures(&code) {
        let members: Vec<String> = group[2].split(',').map(|name| format!("{}{}", &group[1], name.trim())).collect();
        code = code.replacen(&group[0], &members.join(","), 1);
    }
    PATH.find_iter(&code).map(|path| path.as_str().split("::").map(str::to_owned).collect()).collect()
}

static EXPORT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"pub(?:\(\w+\))? use [^;]*;").unwrap());

/// The module that defines what `path` names in `from`, if it is one of the crate's.
fn resolve(sources: &BTreeMap<Module, String>, from: &Module, path: &[String]) -> Option<Module> {
    let mut module = from.clone();
    for (index, part) in path.iter().enumerate() {
        let child = [&module[..], std::slice::from_ref(part)].concat();
        match part.as_str() {
            "crate" => module.clear(),
            "super" => drop(module.pop()),
            "self" => {}
            _ if sources.contains_key(&child) => module = child,
            _ if index == 0 => return None,
            _ => {
                let mut exports = EXPORT.find_iter(&sources[&module]).flat_map(|export| paths(export.as_str()));
                let export = exports.find(|export| export.last() == Some(part));
                return export.and_then(|export| resolve(sources, &module, &export)).or(Some(module));
            }
        }
    }
    Some(module)
}

/// The imports that are part of a circle. One that crosses folders counts as an import between those folders.
fn circles(sources: &BTreeMap<Module, String>) -> Vec<String> {
    let mut imports: BTreeMap<(Module, Module), BTreeSet<String>> = BTreeMap::new();
    for (module, code) in sources {
        for path in paths(&EXPORT.replace_all(code, "")) {
            let Some(other) = resolve(sources, module, &path).filter(|other| other != module) else { continue };
            let shared = module.iter().zip(&other).take_while(|(left, right)| left == right).count();
            let [from, to] = [module, &other].map(|each| each.iter().take(shared + 1).cloned().collect::<Module>());
            imports.entry((from, to)).or_default().insert(format!("{} uses {}", module.join("/"), path.join("::")));
        }
    }
    let reaches = |start: &Module, goal: &Module| {
        let (mut seen, mut next) = (BTreeSet::new(), vec![start]);
        while let Some(module) = next.pop() {
            let siblings =
                imports.keys().filter(|(from, to)| from == module && folder(from, to) == folder(start, goal));
            next.extend(siblings.map(|(_, to)| to).filter(|to| seen.insert(*to)));
        }
        seen.contains(goal)
    };
    let circular = imports.iter().filter(|((from, to), _)| reaches(to, from));
    circular
        .map(|((from, to), uses)| format!("{} -> {}: {}", from.join("/"), to.join("/"), uses.first().unwrap()))
        .collect()
}

/// The folder in which one module imports the other.
fn folder(one: &Module, other: &Module) -> Module {
    one.iter().zip(other).take_while(|(left, right)| left == right).map(|(part, _)| part.clone()).collect()
}

#[test]
fn there_is_no_import_circle() {
    let sources = sources();
    assert!(sources.len() > 100);
    let circles = circles(&sources);
    assert!(circles.is_empty(), "these imports are part of a circle:\n{}", circles.join("\n"));
}

#[test]
fn a_circle_is_found_through_groups_exports_and_folders() {
    let crate_with = |last: &str| {
        let files = [
            ("", ""),
            ("a", "pub use one::One;"),
            ("a/one", "use crate::{b::{f, g}};"),
            ("b", "c::h()"),
            ("b/c", last),
        ];
        let module = |name: &str| name.split_terminator('/').map(str::to_owned).collect();
        circles(&files.map(|(name, code)| (module(name), code.to_owned())).into())
    };
    assert_eq!(crate_with("use std::fs;"), [""; 0]);
    assert_eq!(crate_with("use super::f;"), ["b -> b/c: b uses c::h", "b/c -> b: b/c uses super::f"]);
    assert_eq!(crate_with("crate::a::One"), ["a -> b: a/one uses crate::b::f", "b -> a: b/c uses crate::a::One"]);
}
