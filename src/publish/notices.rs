//! What the bot tells people on its pull requests. Each is said once.

use anyhow::Result;

use crate::forge::Forge;
use crate::lifecycle::automerge::Verdict;
use crate::report::prose;

/// Starts the line of a description that says why it is not automerged.
const BARRED: &str = "**Not automerged:** <!-- no automerge -->";
const MAX_REASON_CHARS: usize = 600;

/// A description that says why automerge is barred, if it is. One that gives the same rule already stays as it is.
pub fn with_verdict(body: &str, verdict: &Verdict) -> String {
    let old = body.lines().find(|line| line.starts_with(BARRED));
    let rest = match old.and_then(|line| body.split_once(line)) {
        Some((above, below)) => [above, below.trim_start_matches('\n')].concat(),
        None => body.to_owned(),
    };
    match verdict {
        Verdict::Barred(bar) if old.is_some_and(|line| line.contains(&prose(bar.rule))) => body.to_owned(),
        Verdict::Barred(bar) => {
            let reason: String = bar.to_string().chars().take(MAX_REASON_CHARS).collect();
            format!("{BARRED} {}.\n\n{rest}", prose(&reason))
        }
        Verdict::Off | Verdict::Allowed => rest,
    }
}

pub enum Notice<'a> {
    Edited,
    Closed { reason: &'a str },
    Disputed { objection: &'a str, reason: &'a str },
}

impl Notice<'_> {
    /// A comment of the account `me` is known by its first line.
    pub fn post(&self, forge: &dyn Forge, me: &str, number: u64) -> Result<()> {
        let (text, comments) = (self.text(), forge.comments(number)?);
        let mut ours = comments.iter().filter(|comment| comment.author == me);
        let said = ours.any(|comment| comment.body.lines().next() == text.lines().next());
        if said { Ok(()) } else { forge.comment(number, &text) }
    }

    fn text(&self) -> String {
        match self {
            Self::Edited => "<!-- rightsizer v1 edited -->\n\nThis branch has been changed by hand, so rightsizer no \
                longer updates, closes or merges this pull request, and its description may be out of date. Merge it \
                when it is ready. To hand it back, close it and delete the branch; the values above then count as \
                refused."
                .to_owned(),
            Self::Closed { reason } => {
                format!("Closed by rightsizer: {}. This is no refusal of its values.", prose(reason))
            }
            Self::Disputed { objection, reason } => format!(
                "<!-- rightsizer v1 disputed -->\n\n**Check this cut before you merge it.** A run of rightsizer would \
                 have withdrawn it, since {}. It could not: {}.",
                prose(objection),
                prose(reason)
            ),
        }
    }
}
