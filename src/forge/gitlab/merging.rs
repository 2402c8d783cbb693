//! Merging on GitLab, where the call that turns auto-merge on merges at once if there is nothing to wait for.

use anyhow::{Result, bail};
use reqwest::Method;
use serde_json::{Value, json};

use super::objects::{MergeRequest, Note};
use super::project::ProjectApi;
use crate::config::MergeMethod;
use crate::forge::answer::ATTEMPTS;
use crate::forge::retry;
use crate::forge::types::{AutoMerge, Merge, PullRequest};
use crate::model::COMMIT_TRAILER;

pub const MERGE_TRAINS: &str = "the project uses merge trains, and rightsizer neither joins nor bypasses them";
const MAY_NOT_MERGE: &str = "the token's account may not merge into the base; allow its role under Settings > \
    Repository > Protected branches";

/// The values of `detailed_merge_status` while GitLab has yet to decide.
const UNDECIDED: [&str; 4] = ["unchecked", "checking", "preparing", "approvals_syncing"];
/// Those that name a check or a review that is required and still to come.
const AWAITED: [&str; 4] = ["ci_must_pass", "ci_still_running", "not_approved", "status_checks_must_pass"];

impl ProjectApi {
    pub fn enable_auto_merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<AutoMerge> {
        if self.project()?.merge_trains_enabled == Some(true) {
            return Ok(AutoMerge::Declined(MERGE_TRAINS.to_owned()));
        }
        let request = self.decided(pull)?;
        if self.was_cancelled(pull)? {
            return Ok(AutoMerge::Declined("a person turned it off".to_owned()));
        }
        let Some(status) = status_of(&request, pull) else {
            return Ok(AutoMerge::Declined("GitLab has not checked this commit yet; the next run asks again".into()));
        };
        if request.merge_when_pipeline_succeeds == Some(true) {
            return Ok(AutoMerge::Enabled);
        }
        if AWAITED.contains(&status) {
            return Ok(match self.ask_to_merge(pull, &request, method, true)? {
                // The pipeline passed just before the call.
                Ok(after) if after.state != "opened" => AutoMerge::RequirementsMet,
                Ok(after) if after.merge_when_pipeline_succeeds == Some(true) => AutoMerge::Enabled,
                Ok(_) => AutoMerge::Declined(format!("GitLab left it off, with the status `{status}`")),
                Err(reason) => AutoMerge::Declined(reason),
            });
        }
        let pipeline = request.head_pipeline.as_ref().map(|pipeline| pipeline.status.as_str());
        Ok(if status != "mergeable" {
            AutoMerge::Declined(format!("GitLab gives it the status `{status}`"))
        } else if !matches!(pipeline, None | Some("success" | "skipped")) {
            // GitLab would let it be merged, but nobody wants that over a failing pipeline.
            AutoMerge::Declined("a pipeline that the project does not require is pending or failing".to_owned())
        } else if self.has_requirements(pull)? {
            AutoMerge::RequirementsMet
        } else {
            AutoMerge::NothingToWaitFor
        })
    }

    pub fn disable_auto_merge(&self, pull: &PullRequest) -> Result<()> {
        let is_on = || {
            let request = self.read(pull.number)?;
            anyhow::Ok(request.state == "opened" && request.merge_when_pipeline_succeeds == Some(true))
        };
        if is_on()? {
            let url = self.request_url(pull.number, &["cancel_merge_when_pipeline_succeeds"])?;
            // GitLab answers 201 even where it fails, so only the merge request can tell.
            let answer = self.rest.send(Method::POST, &url, Value::Null)?;
            if is_on()? {
                bail!("cannot turn off auto-merge on {}: {}", pull.url, self.rest.check(answer)?.message());
            }
        }
        Ok(())
    }

    pub fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<Merge> {
        Ok(match self.ask_to_merge(pull, &self.decided(pull)?, method, false)? {
            Ok(_) => Merge::Merged,
            Err(reason) => Merge::Declined(reason),
        })
    }

    /// The merge request once GitLab has taken in the last push, which it is given some seconds for.
    fn decided(&self, pull: &PullRequest) -> Result<MergeRequest> {
        let is_final = |request: &MergeRequest| request.state != "opened" || status_of(request, pull).is_some();
        retry::until(ATTEMPTS + 1, || self.read(pull.number), is_final)
    }

    /// Whether the last account to turn auto-merge on or off was another, and turned it off. Where a push does so,
    /// GitLab's note says "aborted".
    fn was_cancelled(&self, pull: &PullRequest) -> Result<bool> {
        let says = |note: &Note, words| note.system && note.body.as_ref().is_some_and(|body| body.starts_with(words));
        let cancels = |note: &Note| says(note, "canceled the automatic merge");
        let (me, notes) = (self.account()?.id, self.notes(pull.number)?);
        let last = notes.iter().rfind(|note| cancels(note) || says(note, "enabled an automatic merge"));
        Ok(last.is_some_and(|note| cancels(note) && note.author.as_ref().is_none_or(|author| author.id != me)))
    }

    fn has_requirements(&self, pull: &PullRequest) -> Result<bool> {
        if self.project()?.only_allow_merge_if_pipeline_succeeds == Some(true) {
            return Ok(true);
        }
        // The Free tier requires no approval, and leaves the number out.
        let approvals: Value = self.rest.get(&self.request_url(pull.number, &["approvals"])?)?;
        Ok(approvals["approvals_required"].as_u64() > Some(0))
    }

    /// The merge request afterwards, or why GitLab declined. It merges only once, so the call may be repeated.
    fn ask_to_merge(
        &self,
        pull: &PullRequest,
        request: &MergeRequest,
        method: MergeMethod,
        when_checks_pass: bool,
    ) -> Result<Result<MergeRequest, String>> {
        let squash = method == MergeMethod::Squash;
        // The call to merge ignores `squash: false`.
        if request.state == "opened" && request.squash != Some(squash) {
            self.edit(pull.number, json!({"squash": squash}))?;
        }
        let fields = json!({
            "sha": pull.head_sha,
            // GitLab's own message for a squash has only the title, and the commit would then count as a person's.
            "squash_commit_message": format!("{}\n\n{COMMIT_TRAILER}", pull.title),
            // Before 17.11, GitLab knows it only by the second name.
            "auto_merge": when_checks_pass,
            "merge_when_pipeline_succeeds": when_checks_pass,
        });
        let answer = self.rest.send(Method::PUT, &self.request_url(pull.number, &["merge"])?, fields)?;
        Ok(match answer.status {
            // The token has just been accepted, so this is about the branch.
            401 => Err(MAY_NOT_MERGE.to_owned()),
            405 => Err("GitLab does not let it be merged yet".to_owned()),
            406 | 409 | 422 => Err(answer.message()),
            _ => Ok(self.rest.check(answer)?.json()?),
        })
    }
}

/// Whether it can be merged, and if not, why. `None` until GitLab has decided that for `pull.head_sha`.
fn status_of<'a>(request: &'a MergeRequest, pull: &PullRequest) -> Option<&'a str> {
    let status = request.detailed_merge_status.as_deref().unwrap_or("unknown");
    (request.sha.as_ref() == Some(&pull.head_sha) && !UNDECIDED.contains(&status)).then_some(status)
}
