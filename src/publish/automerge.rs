//! Keeps the forge's auto-merge on for just those commits that this run has proven and the config allows.

use anyhow::Result;

use super::build::Built;
use super::editor::PullEditor;
use super::outcome::{BranchStatus, Published};
use crate::forge::{AutoMerge, Merge};
use crate::lifecycle::Stage;
use crate::lifecycle::automerge::Permission;

/// The stage to record before the forge is asked, so that auto-merge is never on without the marker knowing.
pub fn intend(editor: Option<&PullEditor<'_>>, verdict: &Permission, is_new_commit: bool) -> Result<Option<Stage>> {
    let stage = editor.and_then(|editor| editor.progress().stage(editor.pull.auto_merge));
    Ok(match (stage, verdict, editor) {
        (Some(Stage::Cancelled), ..) => stage,
        (Some(Stage::Enabled), Permission::Allowed, _) if !is_new_commit => stage,
        (_, Permission::Allowed, _) => Some(Stage::Asked),
        (Some(_), _, Some(editor)) => editor.forge.disable_auto_merge(&editor.pull).map(|()| None)?,
        _ => None,
    })
}

impl PullEditor<'_> {
    /// A push leaves auto-merge on, and whoever turned it on has not seen the new values.
    pub fn stop_automerge_before_push(&mut self) -> Result<()> {
        // The marker changes first, or the next run would take this for a person's doing.
        if self.progress().stage(self.pull.auto_merge) == Some(Stage::Enabled) {
            self.record(|progress| progress.automerge = Some(Stage::Asked))?;
        }
        if self.pull.auto_merge == Some(false) { Ok(()) } else { self.forge.disable_auto_merge(&self.pull) }
    }

    /// Turns it off if it was the bot that turned it on.
    pub fn suspend_automerge(&mut self) -> Result<()> {
        if let Some(Stage::Asked | Stage::Enabled) = self.progress().stage(self.pull.auto_merge) {
            self.forge.disable_auto_merge(&self.pull)?;
            self.refresh()?;
            self.record(|progress| progress.automerge = None)?;
        }
        Ok(())
    }

    fn has_moved(&self) -> Result<bool> {
        Ok(self.pass.mirror.fetch(&format!("refs/heads/{}", self.pull.branch))? != self.pull.head_sha.parse().ok())
    }

    /// Asks the forge, if that is still to do, and says whether auto-merge is on afterwards.
    pub fn automerge(&self, built: &Built, outcome: &mut Published) -> Result<bool> {
        let settings = &self.pass.config.pull_requests;
        let answer = match (self.progress().automerge, &built.automerge) {
            (_, Permission::Barred(bar)) => AutoMerge::Declined(bar.to_string()),
            (None | Some(Stage::Cancelled), _) | (_, Permission::Off) => return Ok(false),
            (Some(Stage::Enabled), _) => AutoMerge::Enabled,
            _ if self.pass.base_has_changed(built.reads.iter())? => {
                AutoMerge::Declined("the base has moved since its proof".to_owned())
            }
            // Gitea's auto-merge takes whatever the branch holds, whichever commit it was asked for.
            _ if self.has_moved()? => AutoMerge::Declined("someone changed the branch during this run".to_owned()),
            _ => self.forge.enable_auto_merge(&self.pull, settings.merge_method)?,
        };
        let mut merge = |reason| -> Result<()> {
            match self.forge.merge(&self.pull, settings.merge_method)? {
                Merge::Merged => outcome.turn(BranchStatus::Merged, reason),
                Merge::Declined(reason) => outcome.remark(&format!("no automerge: {reason}")),
            }
            Ok(())
        };
        match &answer {
            AutoMerge::RequirementsMet => merge("the checks and reviews that the base requires have passed")?,
            AutoMerge::NothingToWaitFor if settings.merge_directly => merge("`mergeDirectly` is set")?,
            AutoMerge::NothingToWaitFor => outcome.remark(
                "no automerge: the base requires no check or review; protect it, or set `pullRequests.mergeDirectly`",
            ),
            AutoMerge::Declined(reason) => outcome.remark(&format!("no automerge: {reason}")),
            AutoMerge::Enabled => outcome.remark("auto-merge was turned on"),
        }
        Ok(answer == AutoMerge::Enabled)
    }
}
