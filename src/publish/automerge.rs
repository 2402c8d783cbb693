//! Keeps the forge's auto-merge on for just those commits that this run has proven and the config allows.

use anyhow::Result;

use super::Job;
use super::build::Built;
use super::observe::Observed;
use super::outcome::{Published, Status};
use crate::config;
use crate::forge::{AutoMerge, Forge, Merge, MergeMethod, PullRequest};
use crate::lifecycle::Stage;
use crate::lifecycle::automerge::{Verdict, verdict};

const TURNED_OFF: &str = "a person turned it off";
const REQUIREMENTS_MET: &str = "the checks and reviews that the base requires have passed";

pub struct Automerge<'a> {
    pub job: &'a Job<'a>,
    pub observed: &'a Observed,
    pub forge: &'a dyn Forge,
}

impl Automerge<'_> {
    /// A push leaves auto-merge on, and whoever turned it on has not seen the new values.
    pub fn before_push(&self, pull: &PullRequest) -> Result<()> {
        // The marker changes first, or the next run would take this for a person's doing.
        if self.observed.progress_of(pull).automerge == Some(Stage::Enabled) && pull.auto_merge != Some(false) {
            self.set_stage(pull, Some(Stage::Asked))?;
        }
        if pull.auto_merge == Some(false) { Ok(()) } else { self.forge.disable_auto_merge(pull) }
    }

    /// Turns it off if it was the bot that turned it on.
    pub fn suspend(&self, pull: &PullRequest) -> Result<()> {
        let stage = self.observed.progress_of(pull).automerge;
        if stage == Some(Stage::Asked) || (stage == Some(Stage::Enabled) && pull.auto_merge != Some(false)) {
            self.forge.disable_auto_merge(pull)?;
            self.set_stage(pull, None)?;
        }
        Ok(())
    }

    /// The stage to record before the forge is asked, so that auto-merge is never on without the marker knowing.
    pub fn intend(
        &self,
        built: &Built,
        pull: Option<&PullRequest>,
        stage: Option<Stage>,
        is_new_commit: bool,
    ) -> Result<Option<Stage>> {
        let turned_off = pull.is_some_and(|pull| pull.auto_merge == Some(false));
        Ok(match (stage, self.verdict(built, pull)) {
            (Some(Stage::Cancelled), _) => stage,
            (Some(Stage::Enabled), _) if turned_off => Some(Stage::Cancelled),
            (Some(Stage::Enabled), Verdict::Allowed) if !is_new_commit => stage,
            (_, Verdict::Allowed) => Some(Stage::Asked),
            (None, _) => None,
            (Some(_), _) => pull.map_or(Ok(()), |pull| self.forge.disable_auto_merge(pull)).map(|()| None)?,
        })
    }

    /// For a dry run, which must not hide that a real one may merge.
    pub fn forecast(&self, built: &Built, pull: Option<&PullRequest>, outcome: &mut Published) {
        let is_cancelled = pull.is_some_and(|pull| match self.observed.progress_of(pull).automerge {
            Some(Stage::Enabled) => pull.auto_merge == Some(false),
            stage => stage == Some(Stage::Cancelled),
        });
        match self.verdict(built, pull) {
            Verdict::Off => {}
            Verdict::Barred(reason) => outcome.remark(&format!("no automerge: {reason}")),
            Verdict::Allowed if is_cancelled => outcome.remark(&format!("no automerge: {TURNED_OFF}")),
            Verdict::Allowed if self.job.config.pull_requests.merge_directly => {
                outcome.remark("automerge is allowed, at once if the base requires no check or review");
            }
            Verdict::Allowed => outcome.remark("automerge is allowed"),
        }
    }

    /// Asks the forge, if that is still to do, and gives the stage afterwards.
    pub fn pursue(
        &self,
        built: &Built,
        pull: &PullRequest,
        stage: Option<Stage>,
        outcome: &mut Published,
    ) -> Result<Option<Stage>> {
        let settings = &self.job.config.pull_requests;
        let method = match settings.merge_method {
            config::MergeMethod::Squash => MergeMethod::Squash,
            config::MergeMethod::Merge => MergeMethod::Merge,
            config::MergeMethod::Rebase => MergeMethod::Rebase,
        };
        let enabled = |outcome: &mut Published| {
            outcome.remark("auto-merge was turned on");
            Ok(Some(Stage::Enabled))
        };
        let merged = |outcome: &mut Published, reason| {
            outcome.turn(Status::Merged, reason);
            Ok(stage)
        };
        let obstacle = match (stage, self.verdict(built, Some(pull))) {
            (Some(Stage::Cancelled), Verdict::Allowed) => TURNED_OFF.to_owned(),
            (_, Verdict::Barred(reason)) => reason.to_owned(),
            (None, _) | (_, Verdict::Off) => return Ok(stage),
            (Some(Stage::Enabled), _) => return enabled(outcome),
            _ if self.job.base_has_changed(built.reads.iter())? => "the base has moved since its proof".to_owned(),
            _ => match self.forge.enable_auto_merge(pull, method)? {
                AutoMerge::Enabled => return enabled(outcome),
                AutoMerge::Declined(reason) => reason,
                AutoMerge::NothingToWaitFor if !settings.merge_directly => {
                    "the base requires no check or review; protect it, or set `pullRequests.mergeDirectly`".to_owned()
                }
                ready @ (AutoMerge::RequirementsMet | AutoMerge::NothingToWaitFor) => {
                    match (self.forge.merge(pull, method)?, ready) {
                        (Merge::Declined(reason), _) => reason,
                        (Merge::Merged, AutoMerge::RequirementsMet) => return merged(outcome, REQUIREMENTS_MET),
                        (Merge::Merged, _) => return merged(outcome, "`mergeDirectly` is set"),
                    }
                }
            },
        };
        outcome.remark(&format!("no automerge: {obstacle}"));
        Ok(stage)
    }

    fn verdict(&self, built: &Built, pull: Option<&PullRequest>) -> Verdict {
        let is_draft = pull.map_or(self.job.config.pull_requests.draft, |pull| pull.draft);
        let is_disputed = built.marker.has_cut() && pull.is_some_and(|pull| self.observed.progress_of(pull).disputed);
        match verdict(self.job.config, &built.marker.environment, &built.plan) {
            Verdict::Allowed if is_draft => Verdict::Barred("it is a draft"),
            Verdict::Allowed if is_disputed => Verdict::Barred("another run found against its cut"),
            Verdict::Allowed => built.needs_person.map_or(Verdict::Allowed, Verdict::Barred),
            verdict => verdict,
        }
    }

    fn set_stage(&self, pull: &PullRequest, stage: Option<Stage>) -> Result<()> {
        let Ok(Some(mut marker)) = self.observed.marker_of(pull) else { return Ok(()) };
        marker.progress.automerge = stage;
        self.forge.update(pull, &pull.title, &marker.stamp(&pull.body))
    }
}
