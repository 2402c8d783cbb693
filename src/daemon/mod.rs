//! `run --schedule`: repeats a job on a schedule, and serves its health and metrics.
//!
//! Each run is a one-shot job of the scheduler, which adds the next when it has ended. The scheduler's own cron jobs
//! would overlap, keep one UTC offset for ever, and read the two day fields otherwise than Kubernetes does.

mod schedule;
mod serve;
mod status;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jiff::{SignedDuration, Timestamp};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_cron_scheduler::{Job, JobScheduler};
use tracing::{error, info};

use crate::model::BadInput;
use crate::shutdown;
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

/// What the scheduler's jobs share.
struct Runs {
    schedule: Schedule,
    /// Locked for the length of a run.
    job: Mutex<Box<dyn FnMut() -> Result<Summary> + Send>>,
    status: watch::Sender<Status>,
    stopping: Arc<AtomicBool>,
    /// Takes the reason why no more runs come: a signal, or an error.
    ended: mpsc::Sender<Result<()>>,
}

/// Runs `job` whenever `schedule` says, until SIGTERM or SIGINT. A signal sets `stopping`, and waits for a job
/// that is under way to heed it.
pub fn run(
    schedule: &str,
    options: &Options,
    stopping: Arc<AtomicBool>,
    job: impl FnMut() -> Result<Summary> + Send + 'static,
) -> Result<()> {
    let (schedule, (ended, end)) = (Schedule::parse(schedule, &options.timezone)?, mpsc::channel());
    let status = watch::Sender::new(Status::default());
    let runs = Arc::new(Runs { schedule, job: Mutex::new(Box::new(job)), status, stopping, ended });
    let signalled = runs.clone();
    // A run that a second signal cuts off loses nothing: the next one finishes the job.
    shutdown::defer_first_signal(move || signalled.stop());

    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(1).thread_stack_size(STACK_BYTES).enable_all().build()?;
    let _scheduler = runtime.block_on(async {
        let (address, listener) = (options.listen, TcpListener::bind(options.listen).await);
        let listener = listener.with_context(|| format!("cannot listen on {address}; choose another --listen"))?;
        info!("Serving /healthz and /metrics on {}", listener.local_addr()?);
        tokio::spawn(serve::serve(listener, runs.status.subscribe(), options.deadline));
        let scheduler = JobScheduler::new().await?;
        scheduler.start().await?;
        scheduler.add(runs.clone().next_job()?).await?;
        anyhow::Ok(scheduler)
    })?;
    let outcome = end.recv()?;
    drop(runs.job.lock());
    outcome
}

impl Runs {
    fn stop(&self) {
        self.stopping.store(true, Ordering::SeqCst);
        match self.status.borrow().running_since {
            Some(_) => info!("Stopping after the push under way; a second signal stops at once"),
            None => info!("Stopping"),
        }
        let _ = self.ended.send(Ok(()));
    }

    fn next_job(self: Arc<Self>) -> Result<Job> {
        let never = || BadInput("--schedule never comes; check its day and month".to_owned());
        let due = self.schedule.next_after(Timestamp::now()).ok_or_else(never)?;
        self.status.send_modify(|status| status.next_run = Some(due));
        info!("The next run is at {due}");
        self.job_at(due)
    }

    fn job_at(self: Arc<Self>, due: Timestamp) -> Result<Job> {
        let delay = Duration::from_secs(u64::try_from(due.as_second() - Timestamp::now().as_second()).unwrap_or(0));
        Ok(Job::new_one_shot_async(delay, move |_, scheduler| {
            let runs = self.clone();
            Box::pin(async move {
                if let Err(error) = runs.clone().run_and_add_next(due, scheduler).await {
                    let _ = runs.ended.send(Err(error));
                }
            })
        })?)
    }

    async fn run_and_add_next(self: Arc<Self>, due: Timestamp, scheduler: JobScheduler) -> Result<()> {
        // The clock may have been set back.
        if Timestamp::now() < due {
            return Ok(scheduler.add(self.job_at(due)?).await.map(drop)?);
        }
        // Not on the main thread: that takes the signals, and libgit2 gives up a push whose wait is interrupted by one.
        let runs = self.clone();
        if tokio::task::spawn_blocking(move || runs.run_once()).await.is_err() {
            self.finish(Err(anyhow!("it panicked; please report this")));
        }
        if !self.stopping.load(Ordering::SeqCst) {
            scheduler.add(self.next_job()?).await?;
        }
        Ok(())
    }

    fn run_once(&self) {
        let mut job = self.job.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.stopping.load(Ordering::SeqCst) {
            self.status.send_modify(|status| status.running_since = Some(Timestamp::now()));
            self.finish(job());
        }
    }

    fn finish(&self, outcome: Result<Summary>) {
        match &outcome {
            Ok(Summary { succeeded, changes, open_pull_requests, .. }) => {
                let how = if *succeeded { "succeeded" } else { "failed in part" };
                info!("The run {how}; changes: {changes}, open pull requests: {open_pull_requests}");
            }
            Err(error) => error!("the run failed: {error:#}"),
        }
        self.status.send_modify(|status| status.finish(outcome.ok(), Timestamp::now()));
    }
}
