//! A second process of this program, which cleans up once the first has gone.
//!
//! It reads the current [`Leftovers`] from a pipe, a line at each change. The kernel closes that pipe however the
//! first process ends.

use std::io::{BufRead, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use super::leftovers::Leftovers;

/// Its `argv[0]`, by which it knows itself and shows in `ps`.
const NAME: &str = "rightsizer-watchdog";

#[derive(Default)]
pub(super) enum Watchdog {
    /// It is not wanted, or could not start. Only SIGKILL then leaves something behind.
    #[default]
    Absent,
    /// It starts with the first leftover, so a run that has none pays nothing.
    Wanted,
    Running(Child),
}

impl Watchdog {
    pub(super) fn tell(&mut self, leftovers: &Leftovers) {
        if matches!(self, Self::Wanted) && !(leftovers.directories.is_empty() && leftovers.groups.is_empty()) {
            *self = start().map_or(Self::Absent, Self::Running);
        }
        if let (Self::Running(Child { stdin: Some(pipe), .. }), Ok(line)) = (self, serde_json::to_string(leftovers)) {
            // The run does not need a watchdog that has gone.
            let _ = pipe.write_all((line + "\n").as_bytes());
        }
    }

    pub(super) fn dismiss(&mut self) {
        if let Self::Running(mut child) = std::mem::take(self) {
            // Waiting closes the pipe.
            let _ = child.wait();
        }
    }
}

/// In a process group of its own, so that a signal to the bot's group does not reach it.
fn start() -> std::io::Result<Child> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg0(NAME).process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

pub fn is_this_process() -> bool {
    std::env::args_os().next().is_some_and(|name| name == NAME)
}

pub fn run() {
    let lines = std::io::stdin().lock().lines().map_while(Result::ok);
    lines.filter_map(|line| serde_json::from_str::<Leftovers>(&line).ok()).last().unwrap_or_default().clear();
}
