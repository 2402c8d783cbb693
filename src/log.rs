//! Progress and messages on stderr. Results go to stdout, from `cli`.

use std::fmt::Debug;
use std::io::Write;

use console::Style;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{EnvFilter, FilterExt, LevelFilter, Targets};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::inert;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    // One line for each message, with `time`, `level` and `message`.
    Json,
}

/// `RUST_LOG` can add to the messages, but takes none away. Those of libraries are never shown: they may hold a token.
pub fn start(format: Format, is_debug: bool) {
    let level = if is_debug { LevelFilter::DEBUG } else { LevelFilter::INFO };
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), LevelFilter::TRACE);
    let filter = own.and(level.or(EnvFilter::from_default_env()));
    // It fails only if it has been started before.
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(format.with_filter(filter)));
}

impl<S: Subscriber> Layer<S> for Format {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| message += &format!("{value:?}"));
        let (level, label) = match *event.metadata().level() {
            Level::ERROR => ("error", Some(Style::new().red())),
            Level::WARN => ("warning", Some(Style::new().yellow())),
            Level::INFO => ("info", None),
            _ => ("debug", Some(Style::new().dim())),
        };
        let line = match self {
            Self::Json => {
                let record = serde_json::json!({ "time": jiff::Timestamp::now(), "level": level, "message": message });
                inert::json(&record.to_string())
            }
            Self::Text => {
                let label = label.map(|style| format!("{}: ", style.bold().for_stderr().apply_to(level)));
                label.unwrap_or_default() + &inert::text(&message)
            }
        };
        // A closed stderr must not end a run.
        let _ = writeln!(std::io::stderr(), "{line}");
    }
}

/// A bar that shows only on a terminal, and clears itself when dropped.
pub fn progress(label: &'static str, total: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {bar:30} {pos}/{len}").unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total as u64).with_style(style).with_message(label).with_finish(ProgressFinish::AndClear)
}
