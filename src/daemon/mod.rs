//! `run --schedule`: repeats a job on a schedule, and serves its health and metrics.
//!
//! The next alarm is set only when a run has ended, so runs cannot overlap.

mod schedule;
mod serve;
mod status;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jiff::{SignedDuration, Timestamp};
use tokio::net::TcpListener;
use tokio::sync::{Notify, watch};
use tokio_cron_scheduler::{Job, JobScheduler};

use crate::model::BadInput;
use crate::{log, shutdown};
use schedule::Schedule;
use status::Status;
pub use status::Summary;

/// As much as the main thread has, on which a single run is made.
const STACK_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Scheduler")]
#[group(id = "daemon-options")]
pub struct Options {
    /// Keep running, on a schedule as in a Kubernetes CronJob, such as '17 */6 * * *'
    #[arg(long, value_name = "CRON")]
    pub schedule: Option<String>,

    /// The schedule's time zone, such as Europe/Berlin
    #[arg(long, value_name = "ZONE", default_value = "UTC", requires = "schedule")]
    timezone: String,

    /// Where to serve /healthz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9464", requires = "schedule")]
    listen: SocketAddr,

    /// Fail /healthz once a run has taken this long
    #[arg(long, value_name = "DURATION", default_value = "1h", requires = "schedule")]
    deadline: SignedDuration,
}

/// Runs `job` whenever `schedule` says, until SIGTERM or SIGINT. A signal sets `stopping`, and waits for a job
/// that is under way to heed it.
pub fn run(
    schedule: &str,
    options: &Options,
    stopping: Arc<AtomicBool>,
    mut job: impl FnMut() -> Result<Summary> + Send,
) -> Result<()> {
    let never = || BadInput(format!("--schedule `{schedule}` never comes; check its day and month"));
    let schedule = Schedule::parse(schedule, &options.timezone)?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let status = watch::Sender::new(Status::default());
    let signalled = stop_on_signal(stopping.clone(), status.subscribe());
    let scheduler = runtime.block_on(start(options, &status))?;
    while !stopping.load(Ordering::SeqCst) {
        let due = schedule.next_after(Timestamp::now()).ok_or_else(never)?;
        status.send_modify(|status| status.next_run = Some(due));
        log::info(&format!("The next run is at {due}"));
        let is_due = runtime.block_on(async {
            tokio::select! {
                biased;
                () = signalled.notified() => Ok(false),
                rung = alarm(&scheduler, due) => rung.map(|()| true),
            }
        })?;
        if is_due {
            run_once(&mut job, &status);
        }
    }
    Ok(())
}

async fn start(options: &Options, status: &watch::Sender<Status>) -> Result<JobScheduler> {
    let listener = TcpListener::bind(options.listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {}; choose another --listen", options.listen))?;
    log::info(&format!("Serving /healthz and /metrics on {}", listener.local_addr()?));
    tokio::spawn(serve::serve(listener, status.subscribe(), options.deadline));
    let scheduler = JobScheduler::new().await?;
    scheduler.start().await?;
    Ok(scheduler)
}

fn stop_on_signal(stopping: Arc<AtomicBool>, status: watch::Receiver<Status>) -> Arc<Notify> {
    let signalled = Arc::new(Notify::new());
    let notifier = signalled.clone();
    // A run that a second signal cuts off loses nothing: the next one finishes the job.
    shutdown::defer_first_signal(move || {
        stopping.store(true, Ordering::SeqCst);
        let is_running = status.borrow().running_since.is_some();
        log::info(if is_running {
            "Stopping after the push under way; a second signal stops at once"
        } else {
            "Stopping"
        });
        notifier.notify_one();
    });
    signalled
}

/// A one-shot job, since the scheduler's own cron jobs keep one UTC offset for ever and read the days differently.
async fn alarm(scheduler: &JobScheduler, due: Timestamp) -> Result<()> {
    while let Ok(seconds @ 1..) = u64::try_from(due.as_second() - Timestamp::now().as_second()) {
        let bell = Arc::new(Notify::new());
        let ringer = bell.clone();
        scheduler.add(Job::new_one_shot(Duration::from_secs(seconds), move |_, _| ringer.notify_one())?).await?;
        bell.notified().await;
    }
    Ok(())
}

fn run_once(job: &mut (impl FnMut() -> Result<Summary> + Send), status: &watch::Sender<Status>) {
    status.send_modify(|status| status.running_since = Some(Timestamp::now()));
    // The main thread takes the signals, and libgit2 gives up a push whose wait on the socket is interrupted by one.
    let outcome = thread::scope(|scope| {
        let running = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, job)?;
        running.join().map_err(|_| anyhow!("it panicked; please report this"))?
    });
    match &outcome {
        Ok(Summary { succeeded, changes, open_pull_requests, .. }) => {
            let how = if *succeeded { "succeeded" } else { "failed in part" };
            log::info(&format!("The run {how}; changes: {changes}, open pull requests: {open_pull_requests}"));
        }
        Err(error) => log::error(&format!("the run failed: {error:#}")),
    }
    status.send_modify(|status| status.finish(outcome.ok(), Timestamp::now()));
}
