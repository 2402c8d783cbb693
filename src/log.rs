//! Progress and messages on stderr. Results go to stdout, from `cli`.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use console::Style;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::inert;

static AS_JSON: AtomicBool = AtomicBool::new(false);

/// From now on, each message is one line of JSON with `time`, `level` and `message`.
pub fn use_json() {
    AS_JSON.store(true, Ordering::Relaxed);
}

pub fn info(message: &str) {
    write("info", None, message);
}

pub fn warn(message: &str) {
    write("warning", Some(Style::new().yellow()), message);
}

pub fn error(message: &str) {
    write("error", Some(Style::new().red()), message);
}

fn write(level: &str, label: Option<Style>, message: &str) {
    let line = if AS_JSON.load(Ordering::Relaxed) {
        let record = serde_json::json!({ "time": jiff::Timestamp::now(), "level": level, "message": message });
        inert::json(&record.to_string())
    } else {
        let label = label.map(|style| format!("{}: ", style.bold().for_stderr().apply_to(level)));
        label.unwrap_or_default() + &inert::text(message)
    };
    // A closed stderr must not end a run.
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// A bar that shows only on a terminal, and clears itself when dropped.
pub fn progress(label: &'static str, total: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {bar:30} {pos}/{len}").unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total as u64).with_style(style).with_message(label).with_finish(ProgressFinish::AndClear)
}
