//! Performs the actions. Each can be cut short after any call, and the next run then finishes it.

use std::sync::atomic::Ordering;

use anyhow::{Result, anyhow};
use git2::Oid;

use super::Job;
use super::automerge::Automerge;
use super::build::Built;
use super::notices::{Notice, with_verdict};
use super::observe::{Observed, Seen};
use super::outcome::{Published, Status};
use crate::forge::{self, Forge, NewPullRequest, PullRequest, PullState};
use crate::git::Pushed;
use crate::lifecycle::{Action, HandsOff, Marker, Progress, Step};
use crate::log;

const OVERTAKEN: &str = "someone changed it during this run";
const DUPLICATE: &str = "an earlier pull request holds the same branch";

pub struct Executor<'a> {
    pub job: &'a Job<'a>,
    pub observed: &'a Observed,
}

impl Executor<'_> {
    pub fn perform(&self, tasks: Vec<(Step, Option<Built>)>, errors: &mut Vec<String>) -> Vec<Published> {
        let absent = Seen::default();
        let seen = |step: &Step| self.observed.seen.get(&step.branch).unwrap_or(&absent);
        let describe =
            |(step, built): &(Step, Option<Built>)| Published::of(self.job, step, built.as_ref(), seen(step));
        let mut outcomes: Vec<Published> = tasks.iter().map(describe).collect();
        if self.job.settings.dry_run {
            for ((_, built), outcome) in tasks.iter().zip(&mut outcomes) {
                if let Some((forge, built)) = self.job.forge.zip(built.as_ref()) {
                    self.automerge(forge).forecast(built, outcome);
                }
            }
            return outcomes;
        }
        errors.extend(self.start(&outcomes).err().map(|error| format!("{error:#}")));
        let mut halted = None;
        let bar = log::progress("Publishing", tasks.len());
        for ((step, built), outcome) in bar.wrap_iter(tasks.iter().zip(&mut outcomes)) {
            halted = halted.or(self.job.settings.stop.load(Ordering::Relaxed).then_some("the run was stopped"));
            if let Some(reason) = halted {
                if outcome.action.writes() {
                    outcome.turn(Status::Skipped, reason);
                }
            } else if let Err(error) = self.act(step, built.as_ref(), seen(step), outcome) {
                errors.push(format!("{}: {error:#}", step.branch));
                outcome.turn(Status::Failed, &format!("{error:#}"));
                // Going on would push branches that get no pull request, and wait out the retries for each.
                let is_down = self.job.forge.is_some_and(|forge| forge.open_pull_requests(&step.branch).is_err());
                halted = is_down.then_some("the forge does not answer");
            }
        }
        outcomes
    }

    fn start(&self, outcomes: &[Published]) -> Result<()> {
        let Some(forge) = self.job.forge else { return Ok(()) };
        if outcomes.iter().any(|outcome| matches!(outcome.action, Status::Opened | Status::Updated)) {
            forge.warnings()?.iter().for_each(|warning| log::warn(warning));
        }
        let is_ours = |pull: &&PullRequest| outcomes.iter().any(|outcome| outcome.branch == pull.branch);
        for pull in self.observed.duplicates.iter().filter(is_ours) {
            if let Ok(Some(marker)) = self.observed.marker_of(pull) {
                self.withdraw(forge, pull, marker, DUPLICATE)?;
            }
        }
        Ok(())
    }

    fn act(&self, step: &Step, built: Option<&Built>, seen: &Seen, outcome: &mut Published) -> Result<()> {
        let name = format!("refs/heads/{}", step.branch);
        super::authenticate(self.job.mirror, self.job.forge)?;
        match (&step.action, built, self.job.forge.zip(seen.pull.as_ref())) {
            (_, Some(built), _) => self.publish(step, built, seen, outcome),
            (Action::Close(reason), _, Some((forge, pull))) => {
                let pull = forge.pull_request(pull.number)?;
                if pull.state != PullState::Open || self.job.mirror.fetch(&name)? != seen.head {
                    outcome.turn(Status::Skipped, OVERTAKEN);
                    return Ok(());
                }
                let marker = self.observed.marker_of(&pull).ok().flatten().unwrap_or_default();
                // Closed first: deleting the branch would close it too, with no marker to say that it was the bot.
                self.withdraw(forge, &pull, marker, reason)?;
                self.job.mirror.push(&name, seen.head, None).map(drop)
            }
            (Action::Close(_) | Action::Delete, ..) => {
                if self.is_in_use(&step.branch)? || self.job.mirror.push(&name, seen.head, None)? == Pushed::Overtaken {
                    outcome.turn(Status::Skipped, OVERTAKEN);
                }
                Ok(())
            }
            (Action::HandsOff(HandsOff::Edited), _, Some((forge, pull))) if seen.head.is_some() => {
                self.automerge(forge).suspend(pull)?;
                if !self.observed.marker_of(pull).is_ok_and(|marker| marker.is_some()) {
                    return Ok(());
                }
                Notice::Edited.post(forge, &self.observed.me, pull.number)?;
                self.object(forge, pull, step, "the branch has been changed by hand")
            }
            // What could not be proven again in this run must not merge by itself.
            (Action::Leave(reason), _, Some((forge, pull))) => {
                self.automerge(forge).suspend(pull)?;
                self.object(forge, pull, step, reason)
            }
            _ => Ok(()),
        }
    }

    /// Whether a pull request has been opened or reopened from it since the run began. Deleting it would close that.
    fn is_in_use(&self, branch: &str) -> Result<bool> {
        let open = self.job.forge.map(|forge| forge.open_pull_requests(branch)).transpose()?;
        Ok(open.iter().flatten().any(|pull| pull.branch == branch && !pull.from_fork))
    }

    /// Warns people and other jobs of a cut that this run, for this `reason`, may not withdraw.
    fn object(&self, forge: &dyn Forge, pull: &PullRequest, step: &Step, reason: &str) -> Result<()> {
        let Some(objection) = &step.objection else { return Ok(()) };
        if self.observed.progress_of(pull).disputed {
            return Ok(());
        }
        Notice::Disputed { objection, reason }.post(forge, &self.observed.me, pull.number)?;
        let pull = forge.pull_request(pull.number)?;
        let Ok(Some(mut marker)) = self.observed.marker_of(&pull) else { return Ok(()) };
        marker.progress.disputed = true;
        forge.update(&pull, &pull.title, &marker.stamp(&pull.body))
    }

    fn publish(&self, step: &Step, built: &Built, seen: &Seen, outcome: &mut Published) -> Result<()> {
        let mut pull = seen.pull.clone();
        let is_rebuilt = !built.is_pushed || matches!(step.action, Action::Update(..));
        if let Some((forge, open)) = self.job.forge.zip(pull.as_mut()).filter(|_| is_rebuilt) {
            // A refusal is of the values that the person saw, so a pull request that has just been closed stays as it is.
            *open = forge.pull_request(open.number)?;
            if open.state != PullState::Open {
                outcome.turn(Status::Skipped, OVERTAKEN);
                return Ok(());
            }
            if !built.is_pushed {
                self.automerge(forge).before_push(open)?;
            }
        }
        let Some(head) = self.push(step, built, seen)? else {
            outcome.turn(Status::Skipped, OVERTAKEN);
            return Ok(());
        };
        let Some(forge) = self.job.forge else { return Ok(()) };
        if let Some(open) = pull.as_mut().filter(|_| !built.is_pushed) {
            *open = forge.pull_request(open.number)?;
            if open.state != PullState::Open {
                // It ended just before the push, so its branch goes back to what the person saw.
                self.job.mirror.push(&format!("refs/heads/{}", step.branch), Some(head), seen.head)?;
                outcome.turn(Status::Skipped, OVERTAKEN);
                return Ok(());
            }
        }

        let settings = &self.job.config.pull_requests;
        let mut progress = match &pull {
            Some(pull) => self.observed.progress_of(pull),
            None => Progress {
                unfinished: !settings.labels.is_empty() || !settings.reviewers.is_empty(),
                ..Progress::default()
            },
        };
        let is_new_commit = progress.commit != head.to_string();
        (progress.commit, progress.withdrawn) = (head.to_string(), false);
        progress.automerge = self.automerge(forge).intend(built, pull.as_ref(), progress.automerge, is_new_commit)?;
        let marker = Marker { progress, ..built.marker.clone() };
        let mut pull = match pull {
            Some(pull) => pull,
            None => self.open(forge, step, built, &marker)?,
        };
        (outcome.number, outcome.url, pull.head_sha) = (Some(pull.number), Some(pull.url.clone()), head.to_string());
        if is_rebuilt || is_new_commit {
            save(forge, &mut pull, &built.text.title, marker.stamp(&built.text.body))?;
        } else {
            let text = Marker::strip(&pull.body);
            let (title, told) = (pull.title.clone(), with_verdict(&text, &built.automerge));
            if told != text {
                save(forge, &mut pull, &title, marker.stamp(&told))?;
            }
        }
        self.finish(forge, pull, built, marker, outcome)
    }

    /// The branch's head afterwards, or `None` if someone else moved it first.
    fn push(&self, step: &Step, built: &Built, seen: &Seen) -> Result<Option<Oid>> {
        if built.is_pushed {
            return Ok(seen.head);
        }
        let job = self.job;
        let note = Marker { progress: Progress::default(), ..built.marker.clone() }.encode();
        let message = &built.text.commit_message;
        let commit = job.mirror.commit(built.tree, Some(job.base.head), message, &note, &job.author(), job.now)?;
        let pushed = job.mirror.push(&format!("refs/heads/{}", step.branch), seen.head, Some(commit))?;
        Ok((pushed == Pushed::Done).then_some(commit))
    }

    fn open(&self, forge: &dyn Forge, step: &Step, built: &Built, marker: &Marker) -> Result<PullRequest> {
        let own = forge.create(&NewPullRequest {
            branch: step.branch.clone(),
            base: self.job.base.branch.clone(),
            title: built.text.title.clone(),
            body: marker.stamp(&built.text.body),
            draft: self.job.config.pull_requests.draft,
        })?;
        if own.author != self.observed.me {
            return Err(anyhow!("someone else has just opened {} from this branch", own.url));
        }
        // Another run may have pushed the branch a moment ago, and Gitea lets both open it if they ask at once.
        let others = if built.is_pushed { forge.open_pull_requests(&step.branch)? } else { Vec::new() };
        let is_twin = |other: &PullRequest| {
            (&other.branch, &other.base, &other.author) == (&own.branch, &own.base, &own.author) && !other.from_fork
        };
        match others.into_iter().find(|other| is_twin(other) && other.number < own.number) {
            Some(earlier) => self.withdraw(forge, &own, marker.clone(), DUPLICATE).map(|()| earlier),
            None => Ok(own),
        }
    }

    /// Labels, reviewers and automerge. Each is done once, so that what a person takes back stays so.
    fn finish(
        &self,
        forge: &dyn Forge,
        mut pull: PullRequest,
        built: &Built,
        mut marker: Marker,
        outcome: &mut Published,
    ) -> Result<()> {
        let settings = &self.job.config.pull_requests;
        let (title, urgent) = (pull.title.clone(), marker.is_urgent());
        let note = |marker: &Marker, pull: &mut PullRequest| match self.observed.progress_of(pull) == marker.progress {
            true => Ok(()),
            false => save(forge, pull, &title, marker.stamp(&pull.body)),
        };
        let (number, urgent_label) = (pull.number, std::slice::from_ref(&settings.urgent_label));
        let add_labels = |labels: &[String]| forge.add_labels(number, labels);
        match (urgent, marker.progress.labelled_urgent) {
            _ if settings.urgent_label.is_empty() => {}
            (true, false) => set_or_warn("set the label", urgent_label, outcome, &add_labels)?,
            (false, true) => {
                let remove = |_: &[String]| forge.remove_label(number, &settings.urgent_label);
                set_or_warn("remove the label", urgent_label, outcome, &remove)?;
            }
            _ => {}
        }
        if marker.progress.unfinished {
            set_or_warn("set the label", &settings.labels, outcome, &add_labels)?;
            let request = |reviewers: &[String]| forge.request_reviews(number, reviewers);
            set_or_warn("ask for a review by", &settings.reviewers, outcome, &request)?;
        }
        (marker.progress.unfinished, marker.progress.labelled_urgent) = (false, urgent);
        note(&marker, &mut pull)?;
        marker.progress.automerge = self.automerge(forge).pursue(built, &pull, marker.progress.automerge, outcome)?;
        note(&marker, &mut pull)
    }

    fn withdraw(&self, forge: &dyn Forge, pull: &PullRequest, mut marker: Marker, reason: &str) -> Result<()> {
        Notice::Closed { reason }.post(forge, &self.observed.me, pull.number)?;
        marker.progress.withdrawn = true;
        forge.close(pull.number, &marker.stamp(&pull.body))
    }

    fn automerge<'e>(&'e self, forge: &'e dyn Forge) -> Automerge<'e> {
        Automerge { job: self.job, observed: self.observed, forge }
    }
}

/// A pull request is of use without a label or a reviewer. A forge refuses a whole list for one bad name in it.
fn set_or_warn(
    verb: &str,
    names: &[String],
    outcome: &mut Published,
    set: &dyn Fn(&[String]) -> Result<()>,
) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    match (set(names), names) {
        (Err(error), [name]) if forge::is_refusal(&error) => {
            log::warn(&format!("{}: cannot {verb} `{name}`, which `pullRequests` names: {error:#}", outcome.branch));
            outcome.remark(&format!("could not {verb} `{name}`"));
            Ok(())
        }
        (Err(error), _) if forge::is_refusal(&error) => {
            names.chunks(1).try_for_each(|name| set_or_warn(verb, name, outcome, set))
        }
        (result, _) => result,
    }
}

fn save(forge: &dyn Forge, pull: &mut PullRequest, title: &str, body: String) -> Result<()> {
    if pull.title != title || pull.body.trim_end() != body.trim_end() {
        forge.update(pull, title, &body)?;
        (pull.title, pull.body) = (title.to_owned(), body);
    }
    Ok(())
}
