//! The `helm` program, and what may be shown of its complaints.

use std::path::PathBuf;

use crate::model::RepoPath;
use crate::render::error::Error;
use crate::render::kustomize;
use crate::tree::Tree;

pub fn program() -> Result<PathBuf, Error> {
    which::which("helm")
        .map_err(|_| Error::NoProgram("it is a Helm chart; install `helm` and put it on PATH".to_owned()))
}

/// The cause that Helm gives, without the values that it quotes.
pub fn summary(complaint: &str) -> String {
    let cause = complaint.find("Error: ").and_then(|start| complaint.get(start..)).unwrap_or(complaint);
    let cause = cause.split("Use --debug flag").next().unwrap_or_default();
    // A schema's complaint is `- at '/a/b': 'value' does not match …`, and only the path may stay.
    let lines = cause.lines().map(|line| match line.split_once("': ") {
        Some((place, _)) if line.trim_start().starts_with("- at '") => format!("{place}'"),
        _ => line.to_owned(),
    });
    kustomize::summary(&lines.collect::<Vec<_>>().join("\n"))
}

/// The template and line at which Helm stopped, if it did for want of what `lookup` gives there. On a cluster such a
/// chart may well be sound.
pub fn failed_lookup(chart: &Tree, complaint: &str) -> Option<String> {
    let (before, _) = ["nil pointer", "untyped nil"].iter().find_map(|words| complaint.split_once(words))?;
    // The innermost place comes last. A template's name follows it, with no line.
    let (name, line) = before.rsplit("/templates/").find_map(|place| {
        let mut parts = place.split(':');
        Some((format!("templates/{}", parts.next()?), parts.next()?.parse::<usize>().ok()?))
    })?;
    let calls_it = |file: &RepoPath| {
        let text = chart.text(file).unwrap_or_default();
        text.lines().nth(line.saturating_sub(1)).is_some_and(|text| text.contains("(lookup "))
    };
    chart.files().iter().any(|file| file.as_str().ends_with(&name) && calls_it(file)).then(|| format!("{name}:{line}"))
}
