//! What the bot tells people on its pull requests. Each is said once.

use anyhow::Result;

use crate::forge::Forge;
use crate::report::prose;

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
