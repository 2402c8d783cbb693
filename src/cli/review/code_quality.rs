//! GitLab's Code Quality report.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::annotation::{Annotation, annotations};
use crate::inert;
use crate::model::{Finding, RepoPath, Severity, digest};

/// `prefix` leads from the git repository's root to `--repo`.
pub fn report(findings: &[Finding], prefix: &RepoPath) -> Value {
    let mut seen: BTreeMap<String, usize> = BTreeMap::new();
    let item = |Annotation { severity, code, file, line, text }| {
        // GitLab refuses an item that has no place.
        let path = file.or_else(|| prefix.join(".rightsizer.yaml")).unwrap_or_default();
        // Without the line, so that it stays the same finding when the file shifts. GitLab shows each fingerprint once.
        let identity = format!("{code}\n{path}\n{text}");
        let repeats = *seen.entry(identity.clone()).and_modify(|count| *count += 1).or_default();
        json!({
            "description": inert::line(&text),
            "check_name": format!("rightsizer/{code}"),
            "fingerprint": digest(&[format!("{repeats}\n{identity}").as_bytes()]),
            "severity": if severity == Severity::Error { "critical" } else { "minor" },
            "location": {"path": path.as_str(), "lines": {"begin": line.unwrap_or(1)}},
        })
    };
    annotations(findings, prefix).into_iter().map(item).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Code, Location};

    #[test]
    fn a_fingerprint_outlasts_a_shift_and_tells_twins_apart() {
        let at = |line| {
            Finding::new(Code::Invalid, "Too much.").at(Location { file: RepoPath::new("a.yaml").unwrap(), line })
        };
        let prefix = RepoPath::new("deploy").unwrap();
        let (before, after) = (report(&[at(Some(3))], &prefix), report(&[at(Some(7)), at(Some(9))], &prefix));
        assert_eq!(before[0]["fingerprint"], after[0]["fingerprint"]);
        assert_ne!(after[0]["fingerprint"], after[1]["fingerprint"]);
        let nowhere = report(&[Finding::new(Code::Invalid, "Too much.")], &prefix);
        assert_eq!(nowhere[0]["location"], json!({"path": "deploy/.rightsizer.yaml", "lines": {"begin": 1}}));
    }
}
