//! Tries something again while its outcome may yet change.

use std::time::Duration;

use anyhow::Result;
use backon::{BlockingRetryable, ExponentialBuilder};

/// How often one request is sent at most.
pub const ATTEMPTS: usize = 4;

/// The first outcome that `is_final`, or else the last. The pauses double from half a second. An error ends it.
pub fn until<T>(attempts: usize, mut attempt: impl FnMut() -> Result<T>, is_final: impl Fn(&T) -> bool) -> Result<T> {
    let pauses = ExponentialBuilder::default().with_min_delay(Duration::from_millis(500)).with_max_times(attempts - 1);
    let settle = || match attempt() {
        Ok(outcome) if !is_final(&outcome) => Err(outcome),
        settled => Ok(settled),
    };
    settle.retry(pauses).call().unwrap_or_else(Ok)
}
