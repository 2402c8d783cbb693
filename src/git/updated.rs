//! A forge's "Update branch" merges the base into the bot's branch, and adds no work of a person's.

use git2::Oid;

use super::commit::Sealed;
use super::mirror::Mirror;

impl Mirror {
    /// Like [`Self::sealed`], but it also sees through merges of `base`'s commits that hold nothing else.
    /// The result is what the bot's commit would be on the last of those.
    pub fn sealed_or_updated(&self, head: Oid, base: Oid) -> Option<Sealed> {
        let repository = self.open().ok()?;
        let (mut commit, mut update) = (repository.find_commit(head).ok()?, None);
        while commit.parent_count() == 2 {
            let (ours, theirs) = (commit.parent(0).ok()?, commit.parent(1).ok()?);
            // A conflict leaves no tree to write: someone resolved it, and that is their work.
            let merged = repository.merge_commits(&ours, &theirs, None).ok()?.write_tree_to(&repository).ok()?;
            if merged != commit.tree_id() || !self.contains(base, theirs.id()) {
                return None;
            }
            update.get_or_insert((theirs.id(), merged));
            commit = ours;
        }
        let own = self.sealed(commit.id())?;
        let (parent, tree) = update.unwrap_or((own.parent, own.tree));
        Some(Sealed { parent, tree, ..own })
    }
}
