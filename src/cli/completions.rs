//! `rightsizer completions`.

use anyhow::Result;
use clap_complete::Shell;

use super::output::{Outcome, print_verbatim};

const EXAMPLES: &str = "\
Examples:
  source <(rightsizer completions bash)
  rightsizer completions fish > ~/.config/fish/completions/rightsizer.fish";

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to complete in
    shell: Shell,
}

pub fn run(args: Args, mut command: clap::Command) -> Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "rightsizer", &mut script);
    print_verbatim(&String::from_utf8(script)?);
    Ok(Outcome::Done)
}
