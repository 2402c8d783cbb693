//! The manual's examples, links and sample output are true.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::harness::{Repo, Run, rightsizer};

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = ignore::Walk::new(root.join("docs")).map(|entry| entry.unwrap().into_path());
    let others = ["README.md", "CONTRIBUTING.md", "examples/README.md"].map(|name| root.join(name));
    let markdown = docs.chain(others).filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    markdown.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn every_config_example_is_accepted() {
    let is_config = Regex::new(r"(?m)^(policy|environments|pullRequests|remoteHosts|prices):").unwrap();
    let (repo, mut tried) = (Repo::new(), 0);
    for (path, page) in pages() {
        for config in blocks(&page, "yaml").into_iter().filter(|block| is_config.is_match(block)) {
            // With no program on PATH, no example's chart repository is ever called.
            repo.write(".rightsizer.yaml", config);
            let run = Run::of(repo.command(&["apply", "--offline"]).env("PATH", ""));
            assert!(matches!(run.status, Some(0 | 1)), "{}:\n{config}\n{}", path.display(), run.stderr);
            tried += 1;
        }
    }
    assert!(tried >= 3, "only {tried} examples were found");
}

#[test]
fn every_command_and_flag_that_is_shown_exists() {
    let call = Regex::new(r"(?m)(?:^|^\$ |`)rightsizer ([a-z]+)([^`#\n|>]*)").unwrap();
    let mut tried = 0;
    for (path, page) in pages() {
        let code = ["sh", "console"].into_iter().flat_map(|language| blocks(&page, language));
        for found in code
            .chain(page.split('`').skip(1).step_by(2).filter(|span| !span.contains('\n')))
            .flat_map(|text| call.captures_iter(text))
        {
            let help = Run::of(&mut rightsizer(&[&found[1], "--help"]));
            assert_eq!(help.status, Some(0), "{}: {}", path.display(), &found[0]);
            for flag in found[2].split([' ', '=']).filter(|word| word.starts_with("--")) {
                assert!(help.stdout.contains(flag), "{}: {} has no {flag}", path.display(), &found[1]);
            }
            tried += 1;
        }
    }
    assert!(tried > 15);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let anchor_of = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|each: char| !each.is_alphanumeric() && each != '-', "")
    };
    for (path, page) in pages() {
        for found in link.captures_iter(&page) {
            let target = if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            let has_heading = |anchor: regex::Match| {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor_of(line) == anchor.as_str())
            };
            assert!(target.exists() && found.get(2).is_none_or(has_heading), "{}: {}", path.display(), &found[0]);
        }
    }
}

#[test]
fn the_readme_shows_what_the_demo_prints() {
    let scratch = Repo::new();
    let demo = Run::of(rightsizer(&["demo", "--dir"]).arg(scratch.beside("demo")).env("PATH", "")).exits(0);
    let [shown] = blocks(include_str!("../../README.md"), "text")[..] else { panic!("the README has one sample") };
    assert!(demo.stdout.contains(shown), "the demo prints:\n{}", demo.stdout);
}
