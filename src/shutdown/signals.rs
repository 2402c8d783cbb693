//! SIGTERM and SIGINT.

use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

use super::leftovers::Leftovers;
use super::state;
use super::watchdog::Watchdog;

/// Held by work that a signal waits for.
static UNINTERRUPTED: Mutex<()> = Mutex::new(());
/// Whether a signal is waiting. A mutex alone would let the next piece of work go first.
static TURN: Mutex<()> = Mutex::new(());
static DEFERRED: Mutex<Option<Box<dyn FnOnce() + Send>>> = Mutex::new(None);

/// From now on, a signal cleans up and exits with 128 plus its number, as a shell reports it.
pub fn handle_signals() -> Result<()> {
    let listen = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let (mut terminate, mut interrupt) = {
            let _entered = runtime.enter();
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)
        };
        std::thread::Builder::new().spawn(move || {
            loop {
                on_signal(runtime.block_on(async {
                    tokio::select! {
                        _ = terminate.recv() => SignalKind::terminate(),
                        _ = interrupt.recv() => SignalKind::interrupt(),
                    }
                }));
            }
        })
    };
    state().watchdog = Watchdog::Wanted;
    listen().map(drop).context("cannot listen for signals; check the limits on threads and open files")
}

/// The first signal then only ends the renderers and calls `stop`, which must make `main` return. A second exits with 1.
pub fn defer_first_signal(stop: impl FnOnce() + Send + 'static) {
    *DEFERRED.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(stop));
}

/// Does `work` whole: a signal waits for it, and none starts after a signal.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _working = (TURN.lock(), UNINTERRUPTED.lock()).1;
    work()
}

fn on_signal(kind: SignalKind) {
    if let Some(stop) = DEFERRED.lock().unwrap_or_else(PoisonError::into_inner).take() {
        stop();
        let mut state = state();
        state.is_stopping = true;
        return state.change(Leftovers::kill_groups);
    }
    // The locks are held to the end, so that no other thread goes on to report the killed renderers as failures.
    let (_turn, _idle, mut state) = (TURN.lock(), UNINTERRUPTED.lock(), state());
    state.change(Leftovers::clear);
    std::process::exit(if state.is_stopping { 1 } else { 128 + kind.as_raw_value() });
}
