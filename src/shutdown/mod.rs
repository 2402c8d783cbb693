//! Leaves no renderer, temporary directory or half-written app behind, however the process ends.
//!
//! On SIGTERM or SIGINT the process cleans up itself. SIGKILL cannot be caught, so a [`watchdog`] does it then.

mod leftovers;
mod signals;
pub mod watchdog;

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;

use leftovers::Leftovers;
pub use signals::{defer_first_signal, handle_signals, uninterrupted};
use watchdog::Watchdog;

#[derive(Default)]
struct State {
    leftovers: Leftovers,
    watchdog: Watchdog,
    /// Set by a signal. No renderer starts after it.
    is_stopping: bool,
}

fn state() -> MutexGuard<'static, State> {
    static STATE: std::sync::LazyLock<Mutex<State>> = std::sync::LazyLock::new(Mutex::default);
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    fn change(&mut self, change: impl FnOnce(&mut Leftovers)) {
        change(&mut self.leftovers);
        self.watchdog.tell(&self.leftovers);
    }
}

/// Cleans up and ends the watchdog. The last thing that `main` does.
pub fn finish() {
    let mut state = state();
    state.change(Leftovers::clear);
    state.watchdog.dismiss();
}

/// A directory that is removed when it is dropped, or when the process ends.
pub struct TemporaryDirectory(TempDir);

impl TemporaryDirectory {
    pub fn new(prefix: &str) -> io::Result<Self> {
        Self::new_in(&std::env::temp_dir(), prefix)
    }

    pub fn new_in(parent: &Path, prefix: &str) -> io::Result<Self> {
        let mut state = state();
        let directory = TempDir::with_prefix_in(prefix, parent)?;
        state.change(|leftovers| leftovers.directories.push(directory.path().to_owned()));
        Ok(Self(directory))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for TemporaryDirectory {
    fn drop(&mut self) {
        leftovers::remove(self.path());
        state().change(|leftovers| leftovers.directories.retain(|each| each != self.path()));
    }
}

/// A program with all that it starts: kustomize runs git and helm, and a version manager's shim runs the real program.
/// They end when this is dropped, or when the process ends.
pub struct ProcessGroup {
    pub leader: Child,
}

impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut state = state();
        if state.is_stopping {
            return Err(io::Error::other("rightsizer is stopping"));
        }
        let leader = command.process_group(0).spawn()?;
        state.change(|leftovers| leftovers.groups.push(leader.id()));
        Ok(Self { leader })
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let group = self.leader.id();
        leftovers::kill(group);
        state().change(|leftovers| leftovers.groups.retain(|each| *each != group));
        // This only collects its exit status.
        let _ = self.leader.wait();
    }
}
