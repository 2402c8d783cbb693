//! The dashboard: one issue, in which each job keeps a part and finds the boxes that people have ticked there.

mod body;
mod contents;
mod freed;
mod section;
#[cfg(test)]
mod tests;

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};

use self::body::{Body, Job};
use self::contents::Contents;
use self::section::Section;
use super::outcome::{BranchStatus, Published};
use super::pass::Pass;
use super::prepare::Prepared;
use crate::forge::{Forge, Issue, IssueState};
use crate::lifecycle::Ticks;
use crate::model::Cluster;
use crate::plan::Survey;

pub use freed::FREED_WITHIN;

const TITLE: &str = "rightsizer dashboard";
const DUPLICATE: &str = "<!-- rightsizer v1 duplicate -->\n\nTwo jobs opened a dashboard at once. Close this one.";
const REMEDY: &str = "the repository must have issues, and the token must be allowed to write them (`issues: write` \
    on GitHub); or turn `pullRequests.dashboard` off";
/// How often a job edits the issue at most, while others undo its edit.
const ATTEMPTS: usize = 6;
/// How long another job may take from reading the issue to writing it.
const EDIT_TIME: Duration = Duration::from_secs(2);

pub struct Dashboard<'a> {
    pass: &'a Pass<'a>,
    job: Job,
    /// Those in this job's part when the run began.
    pub ticks: Ticks,
}

impl<'a> Dashboard<'a> {
    /// `None` where the config asks for none, or a person has closed it.
    pub fn find(pass: &'a Pass<'a>, clusters: &[Cluster]) -> Result<Option<Self>> {
        if !pass.config.pull_requests.dashboard {
            return Ok(None);
        }
        let names = clusters.iter().filter_map(|cluster| cluster.name.clone()).collect();
        let job = Job::new(names, &pass.settings.scope, pass.settings.base.as_deref());
        let Some(forge) = pass.forge else { return Ok(Some(Self { pass, job, ticks: Ticks::default() })) };
        let ticks = match issue(forge, IssueState::Open)? {
            Some(open) => Some(Body::parse(&open.body).ticks(&job)),
            None => issue(forge, IssueState::Closed)?.is_none().then(Ticks::default),
        };
        Ok(ticks.map(|ticks| Self { pass, job, ticks }))
    }

    /// Brings this job's part up to date, and gives its text.
    pub fn show(&self, survey: &Survey<'_>, prepared: &Prepared, outcomes: &[Published]) -> Result<String> {
        let freed = freed::shifts(self.pass, survey, &prepared.merges).context("cannot read what was merged")?;
        let sections = Contents::new(self.pass.config, prepared, outcomes).sections(&self.ticks, freed);
        // A run that was cut short knows less than the dashboard shows, and has not obeyed every tick.
        let is_whole = !self.pass.settings.stop.load(Ordering::Relaxed) && !self.pass.settings.dry_run;
        if let Some(forge) = self.pass.forge.filter(|_| is_whole) {
            let has_failed =
                |branch: &String| outcomes.iter().any(|it| it.branch == *branch && it.action == BranchStatus::Failed);
            let obeyed = Ticks(self.ticks.0.iter().filter(|tick| !has_failed(&tick.branch)).cloned().collect());
            save(forge, &self.job, &sections, &obeyed, wait_for_other_jobs)
                .with_context(|| format!("cannot write the dashboard; {REMEDY}"))?;
        }
        Ok(section::fit(&sections, &Ticks::default(), usize::MAX))
    }
}

/// No forge can edit an issue on condition that it has not changed, so another job's edit may undo this one's. Where
/// there are other jobs, this one lets an edit that is under way arrive, and then looks whether its own still stands.
fn save(forge: &dyn Forge, job: &Job, sections: &[Section], obeyed: &Ticks, mut wait: impl FnMut()) -> Result<()> {
    let mut created: Option<Issue> = None;
    for _ in 0..ATTEMPTS {
        // Read again, for the other jobs' parts and for the boxes that were ticked during the run.
        let Some(open) = issue(forge, IssueState::Open)? else {
            if created.is_some() || issue(forge, IssueState::Closed)?.is_some() {
                return Ok(());
            }
            created = Some(forge.create_issue(TITLE, &Body::default().with(job, sections, obeyed))?);
            continue;
        };
        if let Some(later) = created.take_if(|own| own.number != open.number) {
            forge.update_issue(later.number, DUPLICATE)?;
        }
        let text = Body::parse(&open.body).with(job, sections, obeyed);
        if text.trim() == open.body.trim() {
            return Ok(());
        }
        forge.update_issue(open.number, &text)?;
        if Body::parse(&text).is_shared() {
            wait();
        }
    }
    Ok(())
}

/// For a random time, so that the jobs of one schedule do not meet again.
fn wait_for_other_jobs() {
    let share = (RandomState::new().hash_one(()) % 1000) as f64 / 1000.0;
    std::thread::sleep(EDIT_TIME.mul_f64(1.0 + share));
}

/// Only the token's own account can have opened it. It may have been renamed, or its description cleared.
fn issue(forge: &dyn Forge, state: IssueState) -> Result<Option<Issue>> {
    let issues = forge.own_issues(state).with_context(|| format!("cannot read the dashboard; {REMEDY}"))?;
    let is_it = |it: &Issue| (it.title == TITLE || it.body.contains(body::MARKER)) && it.body.trim() != DUPLICATE;
    Ok(issues.into_iter().find(is_it))
}
