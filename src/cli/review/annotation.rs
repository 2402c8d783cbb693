//! The errors and warnings of a review, as a forge shows them beside a line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::model::{Code, Finding, RepoPath, Severity};

pub struct Annotation {
    pub severity: Severity,
    pub code: Code,
    /// From the git repository's root.
    pub file: Option<RepoPath>,
    pub line: Option<usize>,
    pub text: String,
}

/// Errors first. One line of a base draws the same finding in each environment, and GitHub shows only ten of a kind,
/// so those merge. `prefix` leads from the git repository's root to `--repo`.
pub fn annotations(findings: &[Finding], prefix: &RepoPath) -> Vec<Annotation> {
    let mut merged: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for finding in findings.iter().filter(|finding| finding.severity > Severity::Info) {
        let name = finding.workload.as_ref().map(|workload| format!("{} {}", workload.kind, workload.name));
        let subject: Vec<String> = name.into_iter().chain(finding.container.clone()).collect();
        let key = (Reverse(finding.severity), &finding.location, finding.code, subject, &finding.message);
        merged.entry(key).or_default().extend(finding.environment.as_deref());
    }
    let mut annotations = Vec::new();
    for ((Reverse(severity), location, code, subject, message), environments) in merged {
        let location = location.as_ref().filter(|location| !location.file.is_root());
        let about = [subject.join(", "), environments.join(", ")].into_iter().filter(|part| !part.is_empty());
        let about = about.collect::<Vec<_>>().join(" in ");
        annotations.push(Annotation {
            severity,
            code,
            file: location.and_then(|location| prefix.join(location.file.as_str())),
            line: location.and_then(|location| location.line),
            text: if about.is_empty() { message.clone() } else { format!("{about}: {message}") },
        });
    }
    annotations
}
