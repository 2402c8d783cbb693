//! `rightsizer backtest`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use jiff::civil::Date;

use super::common::{Common, Output};
use super::output::{Outcome, print, print_json};
use crate::backtest::{self, BacktestRequest};
use crate::model::BadInput;
use crate::model::units::{date, days, later, midnight};
use crate::prometheus::{self, Queried};

const USUAL_DAYS: i64 = 30;
/// Every sample of the span is held in memory.
const MOST_DAYS: i64 = 366;

const EXAMPLES: &str = "\
Examples:
  rightsizer backtest --prometheus http://localhost:9090
  rightsizer backtest --prometheus http://localhost:9090 --from 2026-09-01 -n shop --html backtest.html";

/// Show what daily runs would have done to past usage; needs Prometheus, and no cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The day of the first run, such as 2026-09-01 [default: 30 days before --to]
    #[arg(long, value_name = "DATE")]
    from: Option<Date>,

    /// The day of the last run [default: today, in UTC]
    #[arg(long, value_name = "DATE")]
    to: Option<Date>,

    /// Also save a page that draws usage and requests over time
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    #[command(flatten)]
    common: Common,
}

pub fn run(args: Args) -> Result<Outcome> {
    let common = &args.common;
    if !common.prometheus.is_given() {
        bail!(BadInput("a backtest needs usage history; add `--prometheus URL`".to_owned()));
    }
    if !common.snapshots.is_empty() || !common.contexts.is_empty() {
        tracing::warn!("a backtest reads no cluster, so `--snapshot` and `--context` are not used");
    }
    let (from, to) = args.span(Timestamp::now())?;
    let (tree, config) = common.open()?;
    let names = common.prometheus.clusters(common.cluster.as_deref())?;
    let mut histories = Vec::new();
    for (server, name) in common.prometheus.servers(&names)?.into_iter().zip(names) {
        let Some(server) = server else { continue };
        match prometheus::query(&server, &common.namespaces, to, to.duration_since(from))? {
            // Missing samples would make its figures look better than they are.
            Queried { incomplete: Some(reason), .. } => bail!(reason),
            Queried { series, .. } => histories.push((name, series)),
        }
    }
    let (tree, config, histories) = (&tree, &config, &histories[..]);
    let backtest = backtest::run(&BacktestRequest { tree, config, scope: common.scope(), histories, from, to })?;
    match common.output {
        Output::Text => print(&backtest.text()),
        Output::Json => print_json(&backtest.json()),
        Output::Markdown => print(&backtest.markdown()),
    }
    if let Some(file) = &args.html {
        super::file::save(file, &backtest.html()?)
            .with_context(|| format!("cannot write --html {}", file.display()))?;
    }
    Ok(Outcome::of(&backtest.findings))
}

impl Args {
    fn span(&self, now: Timestamp) -> Result<(Timestamp, Timestamp), BadInput> {
        let to = midnight(self.to.unwrap_or(date(now)));
        let from = self.from.map_or(later(to, -days(USUAL_DAYS)), midnight);
        let fault = if to > now {
            format!("--to {} is in the future; today is {} in UTC", date(to), date(now))
        } else if from >= to {
            format!("--from {} must be before --to, which is {}", date(from), date(to))
        } else if to.duration_since(from) > days(MOST_DAYS) {
            format!("a backtest spans at most {MOST_DAYS} days; give a later --from")
        } else {
            return Ok((from, to));
        };
        Err(BadInput(fault))
    }
}
