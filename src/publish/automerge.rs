//! Keeps the forge's auto-merge on for just those commits that this run has proven and the config allows.

use anyhow::Result;

use super::Job;
use super::build::Built;
use super::observe::Observed;
use super::outcome::{Published, Status};
use crate::forge::{AutoMerge, Forge, Merge, PullRequest};
use crate::lifecycle::Stage;
use crate::lifecycle::automerge::Verdict;

const REQUIREMENTS_MET: &str = "the checks and reviews that the base requires have passed";

/// Whether a person has turned off the auto-merge that the bot turned on.
pub fn is_cancelled(stage: Option<Stage>, pull: &PullRequest) -> bool {
    stage == Some(Stage::Cancelled) || (stage == Some(Stage::Enabled) && pull.auto_merge == Some(false))
}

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
        Ok(match (stage, &built.automerge) {
            _ if pull.is_some_and(|pull| is_cancelled(stage, pull)) => Some(Stage::Cancelled),
            (Some(Stage::Enabled), Verdict::Allowed) if !is_new_commit => stage,
            (_, Verdict::Allowed) => Some(Stage::Asked),
            (None, _) => None,
            (Some(_), _) => pull.map_or(Ok(()), |pull| self.forge.disable_auto_merge(pull)).map(|()| None)?,
        })
    }

    /// For a dry run, which must not hide that a real one may merge.
    pub fn forecast(&self, built: &Built, outcome: &mut Published) {
        match &built.automerge {
            Verdict::Off => {}
            Verdict::Barred(bar) => outcome.remark(&format!("no automerge: {bar}")),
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
        let method = settings.merge_method;
        let enabled = |outcome: &mut Published| {
            outcome.remark("auto-merge was turned on");
            Ok(Some(Stage::Enabled))
        };
        let merged = |outcome: &mut Published, reason| {
            outcome.turn(Status::Merged, reason);
            Ok(stage)
        };
        let obstacle = match (stage, &built.automerge) {
            (_, Verdict::Barred(bar)) => bar.to_string(),
            (None | Some(Stage::Cancelled), _) | (_, Verdict::Off) => return Ok(stage),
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

    fn set_stage(&self, pull: &PullRequest, stage: Option<Stage>) -> Result<()> {
        let Ok(Some(mut marker)) = self.observed.marker_of(pull) else { return Ok(()) };
        marker.progress.automerge = stage;
        self.forge.update(pull, &pull.title, &marker.stamp(&pull.body))
    }
}
