//! The command line: one thin file per command.

mod apply;
mod backtest;
mod common;
mod completions;
mod demo;
mod doctor;
mod explain;
mod file;
mod init;
mod local;
mod output;
mod plan;
mod review;
mod run;
mod saved;
mod snapshot;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::model::BadInput;
use crate::{log, shutdown};
use output::Outcome;

const AFTER_HELP: &str = "\
Examples:
  rightsizer demo                     See the whole job, with no cluster or token
  rightsizer plan                     Show what would change in this repository
  rightsizer run --repo URL           Open the pull requests

Exit status:
  0  done
  1  something failed, and the rest was done
  2  bad usage, config or snapshot
  3  `plan --check` found changes, or `review` an error";

/// Turns live VerticalPodAutoscaler recommendations into proven pull requests, one overlay per environment
#[derive(Parser)]
#[command(name = "rightsizer", version, after_help = AFTER_HELP, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Plan(plan::Args),
    Apply(apply::Args),
    Run(run::Args),
    Review(review::Args),
    Explain(explain::Args),
    Backtest(backtest::Args),
    Init(init::Args),
    Doctor(doctor::Args),
    Snapshot(snapshot::Args),
    Completions(completions::Args),
}

fn dispatch(command: Command) -> Result<Outcome> {
    match command {
        Command::Demo(args) => demo::run(args),
        Command::Plan(args) => plan::run(args),
        Command::Apply(args) => apply::run(args),
        Command::Review(args) => review::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Backtest(args) => backtest::run(args),
        Command::Init(args) => init::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Snapshot(args) => snapshot::run(args),
        Command::Run(args) => run::run(args),
        Command::Completions(args) => completions::run(args, Cli::command()),
    }
}

/// Reads the command line, and starts the log as it asks.
fn parse() -> Command {
    let matches = Cli::command().get_matches();
    let flags = matches.subcommand().map_or(&matches, |(_, flags)| flags);
    let format = flags.try_get_one("log_format").ok().flatten().copied().unwrap_or_default();
    log::start(format, matches!(flags.try_get_one::<u8>("verbose"), Ok(Some(2..))));
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command
}

pub fn main() -> ExitCode {
    if shutdown::watchdog::is_this_process() {
        shutdown::watchdog::run();
        return ExitCode::SUCCESS;
    }
    let command = parse();
    let outcome = shutdown::handle_signals().and_then(|()| dispatch(command));
    let status = match outcome.and_then(output::unless_output_was_lost) {
        Ok(Outcome::Done) => 0,
        Ok(Outcome::Failed) => 1,
        Ok(Outcome::Found) => 3,
        Err(error) => {
            tracing::error!("{error:#}");
            // `is` sees a `BadInput` that was given as context, which the chain does not.
            if error.is::<BadInput>() || error.chain().any(|cause| cause.is::<BadInput>()) { 2 } else { 1 }
        }
    };
    shutdown::finish();
    ExitCode::from(status)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_shows_an_example() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands_mut().filter(|command| !command.is_hide_set()) {
            let (help, name) = (command.render_long_help().to_string(), command.get_name());
            let examples = help.split_once("Example").map(|(_, examples)| examples).unwrap_or_default();
            assert!(examples.contains(&format!("rightsizer {name}")), "{name} has no example");
        }
    }
}
