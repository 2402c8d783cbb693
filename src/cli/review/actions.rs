//! Annotations and the job summary, in GitHub Actions. Neither needs a token.

use std::env;
use std::io::Write;

use anyhow::Result;

use super::annotation::{Annotation, annotations};
use crate::cli::output::print_verbatim;
use crate::cli::saved::{MAX_SUMMARY_BYTES, job_summary};
use crate::inert;
use crate::model::{Finding, Plan, RepoPath, Severity};
use crate::report::{Report, Templates};

/// `prefix` leads from the git repository's root to `--repo`.
pub fn report(plan: &Plan, report: &Report, prefix: &RepoPath, stdout_is_text: bool) -> Result<()> {
    if env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        let commands = commands(&plan.findings, prefix);
        // The runner reads both streams, and JSON or Markdown on stdout must stay just that.
        match stdout_is_text {
            true => print_verbatim(&commands),
            false => drop(std::io::stderr().write_all(commands.as_bytes())),
        }
    }
    job_summary(|| report.review_markdown(&Templates::builtin(), MAX_SUMMARY_BYTES))
}

fn commands(findings: &[Finding], prefix: &RepoPath) -> String {
    let command = |Annotation { severity, code, file, line, text }| {
        let mut properties = Vec::from_iter(file.map(|file| format!("file={}", property(file.as_str()))));
        properties.extend(line.map(|line| format!("line={line}")));
        properties.push(format!("title={}", property(&format!("rightsizer {code}"))));
        let level = if severity == Severity::Error { "error" } else { "warning" };
        format!("::{level} {}::{}\n", properties.join(","), data(&text))
    };
    annotations(findings, prefix).into_iter().map(command).collect()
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
            commands(&findings, &RepoPath::new("deploy").unwrap()),
            "::error file=deploy/a%2Cline=9%3A%3Ab%0A.yaml,line=3,title=rightsizer invalid::\
             prod, staging: 100%250A%0A\\::add-mask::x ## [error]y\n"
        );
    }
}
