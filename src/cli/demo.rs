//! `rightsizer demo`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use console::style;
use jiff::Timestamp;
use serde_json::json;

use super::common::Output;
use super::output::{Outcome, print, print_json};
use crate::backtest::Backtest;
use crate::model::BadInput;
use crate::publish::{Published, Run};
use crate::setup::demo::Demo;

const EXAMPLES: &str = "\
Examples:
  rightsizer demo
  rightsizer demo --dir ./tour";

/// See the whole job on a built-in example; needs no cluster, token or other program
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A new or empty directory for the example's files [default: a new temporary one, which is kept]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,

    /// The form of the result on stdout
    #[arg(long, short, value_enum, value_name = "FORM", default_value_t)]
    output: Output,
}

pub fn run(args: Args) -> Result<Outcome> {
    let (directory, now) = (empty_directory(args.dir.as_deref())?, Timestamp::now());
    let demo = Demo::create(&directory, now).with_context(|| format!("cannot write to {}", directory.display()))?;
    let (run, backtest) = (demo.run(now)?, demo.backtest(now)?);
    run.errors.iter().for_each(|error| tracing::error!("{error}"));
    match args.output {
        Output::Text => print(&tour(&demo, &run, &backtest)),
        Output::Markdown => print(&run.pull_requests.iter().map(pull_request).collect::<Vec<_>>().join("\n")),
        Output::Json => {
            let mut report = run.json();
            report["directory"] = json!(directory.to_string_lossy());
            report["backtest"] = backtest.json();
            print_json(&report);
        }
    }
    Ok(if run.has_failed() { Outcome::Failed } else { Outcome::Done })
}

fn empty_directory(given: Option<&Path>) -> Result<PathBuf> {
    let Some(given) = given else {
        let made = tempfile::Builder::new().prefix("rightsizer-demo-").tempdir();
        return Ok(made.context("cannot make a temporary directory; give one with --dir")?.keep());
    };
    std::fs::create_dir_all(given).with_context(|| format!("cannot make {}", given.display()))?;
    if given.read_dir()?.next().is_some() {
        bail!(BadInput(format!("--dir {} is not empty; give a new directory", given.display())));
    }
    Ok(given.canonicalize()?)
}

fn tour(demo: &Demo, run: &Run, backtest: &Backtest) -> String {
    let heading = |text: &str| format!("{}\n\n", style(format!("== {text} ==")).bold().cyan());
    let mut text = String::from(
        "A shop runs in staging and in prod, with different loads. VPA has watched it for a month, and\n\
         rightsizer for two weeks. A cut that was merged three days ago has turned out too deep.\n\
         The example is made up; the run is real.\n\n",
    );
    text += &(heading("The plan") + &run.report().text() + "\n");
    for published in &run.pull_requests {
        text += &heading(&format!("The diff that was pushed to {}", published.branch));
        text.extend(published.diff.iter().flat_map(|diff| diff.lines()).filter_map(diff_line));
        text.push('\n');
    }
    if let Some(first) = ordinary(run) {
        text += &(heading(&format!("The pull request for {}", first.environment)) + &pull_request(first) + "\n");
    }
    if let Some(dashboard) = &run.dashboard {
        text += &(heading("The dashboard, which on a forge is an issue") + dashboard + "\n");
    }
    text += &(heading("A backtest on six weeks of made-up usage") + &backtest.text());
    text += &format!("\nOpen {} to see it drawn.\n\n", quoted(&demo.page));
    text + &heading("Next") + &next_steps(demo, run)
}

/// The first that is not urgent.
fn ordinary(run: &Run) -> Option<&Published> {
    run.pull_requests.iter().find(|published| !published.urgent)
}

fn diff_line(line: &str) -> Option<String> {
    let styled = match line.split_once(' ').map_or(line, |(word, _)| word) {
        "diff" | "index" | "new" | "---" if line != "---" => return None,
        "+++" => style(line.trim_start_matches("+++ b/")).bold(),
        "@@" => style(line).dim(),
        _ if line.starts_with('+') => style(line).green(),
        _ if line.starts_with('-') => style(line).red(),
        _ => style(line),
    };
    Some(format!("{styled}\n"))
}

fn pull_request(published: &Published) -> String {
    published.text.as_ref().map(|text| format!("# {}\n\n{}", text.title, text.body)).unwrap_or_default()
}

fn next_steps(demo: &Demo, run: &Run) -> String {
    let (checkout, snapshot) = (quoted(&demo.checkout), quoted(&demo.snapshot));
    let branch = ordinary(run).map_or("main", |first| &first.branch);
    format!(
        "The example's checkout is {checkout}, and its remote {remote}. Look around:\n\n  \
         git -C {checkout} show origin/{branch}\n  \
         rightsizer explain shop-prod/web --repo {checkout} --snapshot {snapshot}\n\n\
         For a real cluster, in a checkout of your GitOps repository:\n\n  \
         rightsizer doctor    # checks access and tools\n  \
         rightsizer plan      # reads the current kube context, and writes nothing\n  \
         rightsizer run       # opens the pull requests, with RIGHTSIZER_TOKEN set\n\n\
         With no VPA, add `--prometheus URL` to each, and try `rightsizer backtest --prometheus URL` first.\n",
        remote = quoted(&demo.remote),
    )
}

/// As a shell reads it back.
fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    match path.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        true => path.into_owned(),
        false => format!("'{}'", path.replace('\'', r"'\''")),
    }
}
