//! The `helm` program, and what may be shown of its complaints.

use std::path::PathBuf;

use crate::render::error::Error;
use crate::render::kustomize;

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
