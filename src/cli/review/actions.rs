//! Annotations and the job summary, in GitHub Actions. Neither needs a token.

use std::collections::BTreeMap;
use std::env;
use std::io::Write;

use anyhow::Result;

use crate::cli::common::{Output, print_verbatim};
use crate::cli::saved::{MAX_SUMMARY_BYTES, job_summary};
use crate::inert;
use crate::model::{Finding, Plan, RepoPath, Severity};
use crate::report::{Report, Templates};

/// `prefix` leads from the git repository's root to `--repo`.
pub fn report(plan: &Plan, report: &Report, prefix: &RepoPath, output: Output) -> Result<()> {
    if env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        let commands = annotations(&plan.findings, prefix);
        // The runner reads both streams, and JSON or Markdown on stdout must stay just that.
        match output {
            Output::Text => print_verbatim(&commands),
            Output::Json | Output::Markdown => drop(std::io::stderr().write_all(commands.as_bytes())),
        }
    }
    job_summary(|| report.review_markdown(&Templates::builtin(), MAX_SUMMARY_BYTES))
}

/// One line of a base draws the same finding in each environment, and GitHub shows only ten of a kind, so they merge.
fn annotations(findings: &[Finding], prefix: &RepoPath) -> String {
    let mut merged: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for finding in findings.iter().filter(|finding| finding.severity > Severity::Info) {
        let name = finding.workload.as_ref().map(|workload| format!("{} {}", workload.kind, workload.name));
        let subject: Vec<String> = name.into_iter().chain(finding.container.clone()).collect();
        let key = (std::cmp::Reverse(finding.severity), &finding.location, finding.code, subject, &finding.message);
        merged.entry(key).or_default().extend(finding.environment.as_deref());
    }
    let mut commands = String::new();
    for ((severity, location, code, subject, message), environments) in merged {
        let mut properties = Vec::new();
        if let Some(location) = location.as_ref().filter(|location| !location.file.is_root()) {
            properties
                .push(format!("file={}", property(prefix.join(location.file.as_str()).unwrap_or_default().as_str())));
            properties.extend(location.line.map(|line| format!("line={line}")));
        }
        properties.push(format!("title={}", property(&format!("rightsizer {code}"))));
        let about = [subject.join(", "), environments.join(", ")].into_iter().filter(|part| !part.is_empty());
        let about = about.collect::<Vec<_>>().join(" in ");
        let text = if about.is_empty() { message.clone() } else { format!("{about}: {message}") };
        let level = if severity.0 == Severity::Error { "error" } else { "warning" };
        commands += &format!("::{level} {}::{}\n", properties.join(","), data(&text));
    }
    commands
}

fn data(text: &str) -> String {
    inert::text(text).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Code, Location};

    #[test]
    fn a_finding_is_one_command_whatever_it_holds() {
        let location = Location { file: RepoPath::new("a,line=9::b\n.yaml").unwrap(), line: Some(3) };
        let finding = Finding::new(Code::Invalid, "100%0A\r\n::add-mask::x ##[error]y").at(location);
        let findings = [finding.clone().environment("prod"), finding.environment("staging")];
        assert_eq!(
            annotations(&findings, &RepoPath::new("deploy").unwrap()),
            "::error file=deploy/a%2Cline=9%3A%3Ab%0A.yaml,line=3,title=rightsizer invalid::\
             prod, staging: 100%250A%0A\\::add-mask::x ## [error]y\n"
        );
    }
}
