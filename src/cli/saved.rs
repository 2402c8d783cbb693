//! `--report`, which gives scripts the JSON while people read the text, and the files of a GitHub Actions step.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::inert;

/// GitHub drops a step's whole summary past 1 MiB, and the step may write more than this.
pub const MAX_SUMMARY_BYTES: usize = 500_000;

#[derive(Clone, Debug, clap::Args)]
pub struct Saved {
    /// Also save the JSON report here. In GitHub Actions, set the step's outputs and summary too
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl Saved {
    /// Does nothing without `--report`. `open_urls` are those of the open pull requests.
    pub fn save(&self, report: impl FnOnce() -> Value, open_urls: &[&str]) -> Result<()> {
        let Some(file) = &self.report else { return Ok(()) };
        let report = report();
        super::file::save(file, &format!("{report:#}\n"))
            .with_context(|| format!("cannot write --report {}", file.display()))?;
        let changes = report["changes"].as_array().map_or(0, Vec::len);
        let path = inert::text(&file.to_string_lossy()).replace('\n', " ");
        append("GITHUB_OUTPUT", || Ok(format!("changes={changes}\npull-requests={}\nreport={path}", json!(open_urls))))
    }

    /// Does nothing without `--report`.
    pub fn summarise(&self, markdown: impl FnOnce() -> Result<String>) -> Result<()> {
        if self.report.is_some() { job_summary(markdown) } else { Ok(()) }
    }
}

/// Adds to the job's summary, if there is one.
pub fn job_summary(markdown: impl FnOnce() -> Result<String>) -> Result<()> {
    append("GITHUB_STEP_SUMMARY", || Ok(shortened(markdown()?, MAX_SUMMARY_BYTES)))
}

fn append(variable: &str, text: impl FnOnce() -> Result<String>) -> Result<()> {
    let Some(file) = std::env::var_os(variable).filter(|file| !file.is_empty()) else { return Ok(()) };
    let text = text()?;
    let opened = std::fs::OpenOptions::new().create(true).append(true).open(&file);
    let written = opened.and_then(|mut file| writeln!(file, "{text}"));
    written.with_context(|| format!("cannot write to {variable}, {}", file.display()))
}

/// Drops whole lines from the end.
fn shortened(mut markdown: String, max_bytes: usize) -> String {
    if markdown.len() > max_bytes {
        markdown.truncate(markdown.bytes().take(max_bytes).rposition(|byte| byte == b'\n').unwrap_or(0));
        markdown += "\n\nThe rest is in the JSON report.";
    }
    markdown
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_summary_loses_whole_rows() {
        assert_eq!(super::shortened("| é |\n| é |\n".into(), 10), "| é |\n\nThe rest is in the JSON report.");
    }
}
