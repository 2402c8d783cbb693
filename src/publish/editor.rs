//! Changes to one pull request: its text, its marker, and what the bot tells people on it.

use anyhow::Result;

use super::pass::Pass;
use crate::forge::{Forge, PullRequest, PullState};
use crate::lifecycle::{Marker, Progress};
use crate::report::prose;

pub const EDITED: &str = "<!-- rightsizer v1 edited -->\n\nThis branch has been changed by hand, so rightsizer no \
    longer updates, closes or merges this pull request, and its description may be out of date. Merge it when it is \
    ready. To hand it back, tick its box on the dashboard, if there is one. Or close it and delete the branch; the \
    values above then count as refused.";

pub struct PullEditor<'a> {
    pub pass: &'a Pass<'a>,
    pub forge: &'a dyn Forge,
    /// As it was last read or written.
    pub pull: PullRequest,
}

impl PullEditor<'_> {
    pub fn progress(&self) -> Progress {
        self.pass.progress_of(&self.pull)
    }

    /// Reads it again, and says whether it is still open.
    pub fn refresh(&mut self) -> Result<bool> {
        self.pull = self.forge.pull_request(self.pull.number)?;
        Ok(self.pull.state == PullState::Open)
    }

    /// Reads it again, and says whether it is still open and as this run found it when it decided on it.
    pub fn confirm(&mut self) -> Result<bool> {
        let premises = |editor: &Self| {
            let Progress { commit, disputed, .. } = editor.progress();
            (editor.pull.base.clone(), editor.pull.draft, commit, disputed)
        };
        let before = premises(self);
        Ok(self.refresh()? && premises(self) == before)
    }

    /// `None` keeps the title.
    pub fn save(&mut self, title: Option<&str>, body: String) -> Result<()> {
        let title = title.unwrap_or(&self.pull.title).to_owned();
        if self.pull.title != title || self.pull.body.trim_end() != body.trim_end() {
            self.forge.update(&self.pull, &title, &body)?;
            (self.pull.title, self.pull.body) = (title, body);
        }
        Ok(())
    }

    /// Stores this marker, if the bot has made progress since the stored one.
    pub fn stamp(&mut self, marker: &Marker) -> Result<()> {
        if marker.progress == self.progress() { Ok(()) } else { self.save(None, marker.stamp(&self.pull.body)) }
    }

    /// Changes the stored marker, if there is one.
    pub fn record(&mut self, change: impl FnOnce(&mut Progress)) -> Result<()> {
        let Some(mut marker) = self.pass.marker_of(&self.pull) else { return Ok(()) };
        change(&mut marker.progress);
        self.stamp(&marker)
    }

    /// A comment of the bot's is known by its first line.
    pub fn say_once(&self, text: &str) -> Result<()> {
        let comments = self.forge.comments(self.pull.number)?;
        let said = comments.iter().any(|it| it.author == self.pass.me && it.body.lines().next() == text.lines().next());
        if said { Ok(()) } else { self.forge.comment(self.pull.number, text) }
    }

    pub fn withdraw(&self, reason: &str) -> Result<()> {
        self.say_once(&format!("Closed by rightsizer: {}. This is no refusal of its values.", prose(reason)))?;
        let mut marker = self.pass.marker_of(&self.pull).unwrap_or_default();
        marker.progress.withdrawn = true;
        self.forge.close(self.pull.number, &marker.stamp(&self.pull.body))
    }

    /// Warns people and other jobs of a cut that this run, for this `reason`, may not withdraw.
    pub fn dispute(&mut self, objection: Option<&str>, reason: &str) -> Result<()> {
        let Some(objection) = objection.filter(|_| !self.progress().disputed) else { return Ok(()) };
        let (objection, reason) = (prose(objection), prose(reason));
        self.say_once(&format!(
            "<!-- rightsizer v1 disputed -->\n\n**Check this cut before you merge it.** A run of rightsizer would have \
             withdrawn it, since {objection}. It could not: {reason}."
        ))?;
        self.refresh()?;
        self.record(|progress| progress.disputed = true)
    }
}
