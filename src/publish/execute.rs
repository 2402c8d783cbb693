//! Performs the actions. Each can be cut short after any call, and the next run then finishes it.

use std::sync::atomic::Ordering;

use anyhow::{Result, ensure};
use git2::Oid;
use tracing::warn;

use super::automerge;
use super::build::{Built, with_verdict};
use super::editor::{EDITED, PullEditor};
use super::outcome::{BranchStatus, Published};
use super::pass::Pass;
use super::prepare::{Prepared, Task};
use crate::forge::{self, Forge, NewPullRequest, PullRequest};
use crate::git::Pushed;
use crate::lifecycle::automerge::Permission;
use crate::lifecycle::{HandsOff, Marker, Operation, Progress, Stage};
use crate::log;
use crate::model::SAVED_PREFIX;

const DUPLICATE: &str = "an earlier pull request holds the same branch";

pub fn perform(pass: &Pass<'_>, prepared: &Prepared, errors: &mut Vec<String>) -> Vec<Published> {
    let tasks = &prepared.tasks;
    let mut outcomes: Vec<Published> = tasks.iter().map(|task| Published::of(pass, task)).collect();
    if pass.settings.dry_run {
        return outcomes;
    }
    errors.extend(start(pass, prepared, &outcomes).err().map(|error| format!("{error:#}")));
    let mut halted = None;
    for (task, outcome) in log::progress("Publishing", tasks.len()).wrap_iter(tasks.iter().zip(&mut outcomes)) {
        halted = halted.or(pass.settings.stop.load(Ordering::Relaxed).then_some("the run was stopped"));
        match halted {
            Some(reason) if outcome.action.writes() => outcome.turn(BranchStatus::Skipped, reason),
            Some(_) => {}
            None => match task.act(pass, outcome) {
                Ok(Pushed::Done) => {}
                Ok(Pushed::Overtaken) => outcome.turn(BranchStatus::Skipped, "someone changed it during this run"),
                Err(error) => {
                    errors.push(format!("{}: {error:#}", task.step.branch));
                    outcome.turn(BranchStatus::Failed, &format!("{error:#}"));
                    // Going on would push branches that get no pull request, and wait out the retries for each.
                    halted = task.open_now(pass).is_err().then_some("the forge does not answer");
                }
            },
        }
    }
    outcomes
}

fn start(pass: &Pass<'_>, Prepared { tasks, retried, .. }: &Prepared, outcomes: &[Published]) -> Result<()> {
    let Some(forge) = pass.forge else { return Ok(()) };
    if outcomes.iter().any(|outcome| matches!(outcome.action, BranchStatus::Opened | BranchStatus::Updated)) {
        forge.warnings()?.iter().for_each(|warning| warn!("{warning}"));
    }
    for pull in retried.iter().cloned() {
        PullEditor { pass, forge, pull }.record(|progress| progress.withdrawn = true)?;
    }
    let duplicates = tasks.iter().flat_map(|task| &task.seen.duplicates).filter(|pull| pass.marker_of(pull).is_some());
    duplicates.cloned().try_for_each(|pull| PullEditor { pass, forge, pull }.withdraw(DUPLICATE))
}

impl Task {
    fn act(&self, pass: &Pass<'_>, outcome: &mut Published) -> Result<Pushed> {
        let (step, head) = (&self.step, self.seen.head);
        // An App's token lasts an hour, and a run that waits out rate limits can last longer.
        pass.mirror.authenticate(forge::git_token(pass.mirror.remote(), pass.forge)?);
        let editor = pass.forge.zip(self.seen.pull.clone()).map(|(forge, pull)| PullEditor { pass, forge, pull });
        if let Some(tip) = head.filter(|_| self.is_handed_back) {
            self.save_edits(pass, tip, editor.as_ref())?;
        }
        match (&step.action, &self.built, editor) {
            (_, Some(built), editor) => return self.publish(pass, built, editor, outcome),
            (Operation::Close(reason), _, Some(mut editor)) => {
                if !editor.refresh()? || pass.mirror.fetch(&self.ref_name())? != head {
                    return Ok(Pushed::Overtaken);
                }
                // Closed first: deleting the branch would close it too, with no marker to say that it was the bot.
                editor.withdraw(reason)?;
                pass.mirror.push(&self.ref_name(), head, None)?;
            }
            // Deleting it would close a pull request that has been opened or reopened from it since the run began.
            (Operation::Close(_) | Operation::Delete, ..) if !self.open_now(pass)?.is_empty() => {
                return Ok(Pushed::Overtaken);
            }
            (Operation::Close(_) | Operation::Delete, ..) => return pass.mirror.push(&self.ref_name(), head, None),
            (Operation::HandsOff(HandsOff::Edited), _, Some(mut editor))
                if head.is_some() && pass.marker_of(&editor.pull).is_some() =>
            {
                editor.suspend_automerge()?;
                editor.say_once(EDITED)?;
                editor.dispute(step.objection.as_deref(), "the branch has been changed by hand")?;
            }
            // What could not be proven again in this run must not merge by itself.
            (Operation::Leave(reason), _, Some(mut editor)) => {
                editor.suspend_automerge()?;
                editor.dispute(step.objection.as_deref(), reason)?;
            }
            _ => {}
        }
        Ok(Pushed::Done)
    }

    /// The ref is named after the commit, so one that is there already holds it.
    fn save_edits(&self, pass: &Pass<'_>, tip: Oid, editor: Option<&PullEditor<'_>>) -> Result<()> {
        let name = format!("{SAVED_PREFIX}{tip}");
        if pass.mirror.push(&name, None, Some(tip))? == Pushed::Overtaken {
            ensure!(pass.mirror.fetch(&name)? == Some(tip), "cannot save the edits as {name}; delete that ref");
        }
        let note = format!("Handed back to rightsizer. To get the edits again, run `git fetch origin {name}`.");
        editor.map_or(Ok(()), |editor| editor.say_once(&note))
    }

    fn ref_name(&self) -> String {
        format!("refs/heads/{}", self.step.branch)
    }

    /// The pull requests that are open from its branch at this moment.
    fn open_now(&self, pass: &Pass<'_>) -> Result<Vec<PullRequest>> {
        let open = pass.forge.map(|forge| forge.open_pull_requests(&self.step.branch)).transpose()?;
        Ok(open.into_iter().flatten().filter(|pull| pull.branch == self.step.branch && !pull.from_fork).collect())
    }

    fn publish<'a>(
        &self,
        pass: &'a Pass<'a>,
        built: &Built,
        mut editor: Option<PullEditor<'a>>,
        outcome: &mut Published,
    ) -> Result<Pushed> {
        let is_rebuilt = !built.is_pushed || matches!(self.step.action, Operation::Update(..));
        // A refusal is of the values that the person saw, so a pull request that has just been closed stays as it is.
        let to_confirm = editor.as_mut().filter(|editor| is_rebuilt || !self.is_settled(built, editor.progress()));
        if to_confirm.map(PullEditor::confirm).transpose()? == Some(false) {
            return Ok(Pushed::Overtaken);
        }
        let head = if built.is_pushed { self.seen.head } else { self.push(pass, built, editor.as_mut())? };
        let Some(commit) = head.map(|head| head.to_string()) else { return Ok(Pushed::Overtaken) };
        let Some(forge) = pass.forge else { return Ok(Pushed::Done) };

        let routing = pass.config.routing(&built.marker.environment);
        let unfinished = !routing.labels.is_empty() || !routing.reviewers.is_empty();
        let before = editor.as_ref().map_or(Progress { unfinished, ..Progress::default() }, PullEditor::progress);
        let is_new_commit = before.commit != commit;
        let automerge = automerge::intend(editor.as_ref(), &built.automerge, is_new_commit)?;
        let progress = Progress { commit: commit.clone(), withdrawn: false, automerge, ..before };
        let marker = Marker { progress, ..built.marker.clone() };
        let mut editor = editor.map_or_else(|| self.open(pass, forge, built, &marker), Ok)?;
        (outcome.number, outcome.url) = (Some(editor.pull.number), Some(editor.pull.url.clone()));
        editor.pull.head_sha = commit;
        let text = Marker::strip(&editor.pull.body);
        let told = with_verdict(&text, &built.automerge);
        if is_rebuilt || is_new_commit {
            editor.save(Some(&built.text.title), marker.stamp(&built.text.body))?;
        } else if told != text {
            editor.save(None, marker.stamp(&told))?;
        }
        finish(editor, built, marker, outcome).map(|()| Pushed::Done)
    }

    /// Whether a pull request that is kept needs no edit and no merge, and so no second look.
    fn is_settled(&self, built: &Built, progress: Progress) -> bool {
        built.automerge == Permission::Off
            && progress.automerge.is_none()
            && !progress.unfinished
            && progress.commit.parse().ok() == self.seen.head
    }

    /// The branch's head afterwards, or `None` if someone else moved it or ended its pull request first.
    fn push(&self, pass: &Pass<'_>, built: &Built, mut editor: Option<&mut PullEditor<'_>>) -> Result<Option<Oid>> {
        editor.iter_mut().try_for_each(|editor| editor.stop_automerge_before_push())?;
        let note = Marker { progress: Progress::default(), ..built.marker.clone() }.encode();
        let message = &built.text.commit_message;
        let commit = pass.mirror.commit(built.tree, Some(pass.base.head), message, &note, &pass.author(), pass.now)?;
        if pass.mirror.push(&self.ref_name(), self.seen.head, Some(commit))? == Pushed::Overtaken {
            return Ok(None);
        }
        if editor.map(PullEditor::refresh).transpose()? == Some(false) {
            // It ended just before the push, so its branch goes back to what the person saw.
            return pass.mirror.push(&self.ref_name(), Some(commit), self.seen.head).map(|_| None);
        }
        Ok(Some(commit))
    }

    fn open<'a>(
        &self,
        pass: &'a Pass<'a>,
        forge: &'a dyn Forge,
        built: &Built,
        marker: &Marker,
    ) -> Result<PullEditor<'a>> {
        let own = forge.create(&NewPullRequest {
            branch: &self.step.branch,
            base: &pass.base.branch,
            title: &built.text.title,
            body: &marker.stamp(&built.text.body),
            draft: pass.config.routing(&marker.environment).draft,
        })?;
        ensure!(own.author == pass.me, "someone else has just opened {} from this branch", own.url);
        // Another run may have pushed the branch a moment ago, and Gitea lets both open it if they ask at once.
        let others = if built.is_pushed { self.open_now(pass)? } else { Vec::new() };
        let earlier =
            others.into_iter().find(|it| it.base == own.base && it.author == pass.me && it.number < own.number);
        let editor = PullEditor { pass, forge, pull: own };
        match earlier {
            Some(pull) => editor.withdraw(DUPLICATE).map(|()| PullEditor { pull, ..editor }),
            None => Ok(editor),
        }
    }
}

/// Labels, reviewers and automerge. Each is done once, so that what a person takes back stays so.
fn finish(mut editor: PullEditor<'_>, built: &Built, mut marker: Marker, outcome: &mut Published) -> Result<()> {
    let (settings, forge, number) = (&editor.pass.config.pull_requests, editor.forge, editor.pull.number);
    let add_labels = |labels: &[String]| forge.add_labels(number, labels);
    let remove_label = |_: &[String]| forge.remove_label(number, &settings.urgent_label);
    let urgent_label = std::slice::from_ref(&settings.urgent_label);
    match (marker.is_urgent(), marker.progress.labelled_urgent) {
        _ if settings.urgent_label.is_empty() => {}
        (true, false) => set_or_warn("set the label", urgent_label, outcome, &add_labels)?,
        (false, true) => set_or_warn("remove the label", urgent_label, outcome, &remove_label)?,
        _ => {}
    }
    if marker.progress.unfinished {
        let routing = editor.pass.config.routing(&marker.environment);
        set_or_warn("set the label", routing.labels, outcome, &add_labels)?;
        set_or_warn("ask for a review by", routing.reviewers, outcome, &|names| forge.request_reviews(number, names))?;
    }
    (marker.progress.unfinished, marker.progress.labelled_urgent) = (false, marker.is_urgent());
    editor.stamp(&marker)?;
    if editor.automerge(built, outcome)? {
        marker.progress.automerge = Some(Stage::Enabled);
    }
    editor.stamp(&marker)
}

/// A pull request is of use without a label or a reviewer. A forge refuses a whole list for one bad name in it.
fn set_or_warn(
    verb: &str,
    names: &[String],
    outcome: &mut Published,
    set: &dyn Fn(&[String]) -> Result<()>,
) -> Result<()> {
    match (if names.is_empty() { Ok(()) } else { set(names) }, names) {
        (Err(error), [name]) if forge::is_refusal(&error) => {
            warn!("{}: cannot {verb} `{name}`, which `pullRequests` names: {error:#}", outcome.branch);
            outcome.remark(&format!("could not {verb} `{name}`"));
            Ok(())
        }
        (Err(error), _) if forge::is_refusal(&error) => {
            names.chunks(1).try_for_each(|name| set_or_warn(verb, name, outcome, set))
        }
        (result, _) => result,
    }
}
