//! Tries something again while its outcome may yet change.

use std::time::Duration;

use anyhow::Result;
use backon::{BlockingRetryable, ExponentialBuilder};

use super::answer::{ATTEMPTS, Reply};

/// The first outcome that `is_final`, or else the last. The pauses double from half a second. An error ends it.
pub fn until<T>(attempts: usize, mut attempt: impl FnMut() -> Result<T>, is_final: impl Fn(&T) -> bool) -> Result<T> {
    let pauses = ExponentialBuilder::default().with_min_delay(Duration::from_millis(500)).with_max_times(attempts - 1);
    let settle = || match attempt() {
        Ok(outcome) if !is_final(&outcome) => Err(outcome),
        settled => Ok(settled),
    };
    settle.retry(pauses).call().unwrap_or_else(Ok)
}

fn is_sure<T>(reply: &Reply<T>) -> bool {
    !reply.as_ref().is_err_and(|answer| answer.is_unsure())
}

/// For a request that does no harm when repeated.
pub fn until_sure<T>(request: impl FnMut() -> Result<Reply<T>>) -> Result<Reply<T>> {
    until(ATTEMPTS, request, is_sure)
}

/// For one that does. After an unsure answer, it is sent again only if `find` sees no effect. What `find` sees also
/// stands in for a refused duplicate.
pub fn create<T>(post: impl Fn() -> Result<Reply<T>>, find: impl Fn() -> Result<Option<T>>) -> Result<Reply<T>> {
    let mut is_repeat = false;
    let attempt = || {
        let found = if std::mem::replace(&mut is_repeat, true) { find()? } else { None };
        found.map_or_else(&post, |found| Ok(Ok(found)))
    };
    Ok(match until_sure(attempt)? {
        Err(answer) if answer.is_unsure() || answer.status == 409 || answer.says("already exists") => {
            find()?.ok_or(answer)
        }
        reply => reply,
    })
}
