//! Progress and messages on stderr. Results go to stdout, from `cli`.

use std::io::Write;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub fn info(message: &str) {
    // A closed stderr must not end a run.
    let _ = writeln!(std::io::stderr(), "{message}");
}

pub fn warn(message: &str) {
    info(&format!("warning: {message}"));
}

/// A bar that shows only on a terminal, and clears itself when dropped.
pub fn progress(label: &'static str, total: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {bar:30} {pos}/{len}").unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total as u64).with_style(style).with_message(label).with_finish(ProgressFinish::AndClear)
}
