//! Writes releases whose edits meet in one file or directory with one proof for them all.
//!
//! One at a time, each would have that directory built and its neighbours checked again. Here each is drafted alone,
//! the drafts are laid over each other, and every release must come out of the result exactly as its draft says.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;

use super::attempt::{Order, Written, finish, first_draft};
use super::proof::Prover;
use super::readers::EditedTree;
use crate::layouts::{Context, Draft, OverrideUpkeep};
use crate::model::{Change, RepoPath};
use crate::tree::{Edits, Tree};

/// A draft with only the lines that it changes, since there may be hundreds of one large file.
pub struct SlimDraft {
    rest: Draft,
    pub hunks: BTreeMap<RepoPath, Hunk>,
}

/// From a file's first changed line to its last, and what takes their place.
pub struct Hunk {
    lines: Range<usize>,
    text: String,
}

impl SlimDraft {
    /// `None` for one that removes a file.
    pub fn of(tree: &Tree, mut draft: Draft) -> Option<Self> {
        let hunk = |(file, new): (RepoPath, Option<String>)| {
            let hunk = Hunk::between(&tree.text(&file).unwrap_or_default(), &new?);
            Some((file, hunk))
        };
        Some(Self {
            hunks: std::mem::take(&mut draft.edits).into_iter().map(hunk).collect::<Option<_>>()?,
            rest: draft,
        })
    }

    pub fn changes(&self) -> &[Change] {
        &self.rest.changes
    }

    pub fn whole(&self, tree: &Tree) -> Draft {
        let edits = self.hunks.iter().map(|(file, hunk)| edit(tree, file, vec![hunk])).collect();
        Draft { edits, ..self.rest.clone() }
    }
}

impl Hunk {
    fn between(old: &str, new: &str) -> Self {
        let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
        let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let tail = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
        Self { lines: start..old.len() - tail, text: new[start..new.len() - tail].concat() }
    }

    fn touches(&self, other: &Self) -> bool {
        self.lines.start <= other.lines.end && other.lines.start <= self.lines.end
    }
}

/// None of the `hunks` touches another.
fn edit(tree: &Tree, file: &RepoPath, mut hunks: Vec<&Hunk>) -> (RepoPath, Option<String>) {
    let old = tree.text(file).unwrap_or_default();
    let mut lines = Vec::from_iter(old.split_inclusive('\n'));
    hunks.sort_by_key(|hunk| hunk.lines.start);
    for Hunk { lines: range, text } in hunks.into_iter().rev() {
        // A working tree's file may have shrunk since the draft was made. The proof then fails.
        lines.splice(range.start.min(lines.len())..range.end.min(lines.len()), [text.as_str()]);
    }
    (file.clone(), Some(lines.concat()))
}

/// An order's place among all, the order, and its first draft.
pub type Drafted<'a> = (usize, &'a Order<'a>, &'a SlimDraft);

/// What is written for each of the `members` that can be written with the others, and the edits of all those.
pub fn write(context: Context, tree: &Tree, mut members: Vec<Drafted>) -> Option<(Vec<(usize, Written)>, Edits)> {
    // A second round goes without those that failed the first.
    for _ in 0..2 {
        let edits = overlay(context, tree, &mut members);
        if members.len() < 2 {
            break;
        }
        let after = tree.with(&edits);
        let prove = |&(index, order, SlimDraft { rest, .. }): &Drafted| {
            let prover = Prover::new(context, tree, order.app, None).ok()?;
            let proven = prover.prove_own(&after, rest, &order.wanted).ok()?;
            Some((index, finish(context, tree, order, OverrideUpkeep::default(), rest.clone(), proven)))
        };
        let written: BTreeMap<usize, Written> = members.par_iter().filter_map(prove).collect();
        if written.len() == members.len() {
            let files = members.iter().flat_map(|(_, order, draft)| draft.hunks.keys().map(|file| (order.app, file)));
            let above = members.iter().filter(|(_, _, draft)| !draft.rest.above.is_empty()).map(|(_, it, _)| it.app);
            EditedTree { context, before: tree, after: &after, files: files.collect(), above: above.collect() }
                .check_other_readers()
                .ok()?;
            return Some((written.into_iter().collect(), edits));
        }
        members.retain(|(index, ..)| written.contains_key(index));
    }
    None
}

/// A draft whose lines touch another's is made again on top of the others. Its member is dropped if it then changes
/// anything else, as where both are one release that is deployed twice.
fn overlay(context: Context, tree: &Tree, members: &mut Vec<Drafted>) -> Edits {
    let (mut hunks, mut late) = (BTreeMap::<&RepoPath, Vec<&Hunk>>::new(), Vec::new());
    for &(index, order, draft) in members.iter() {
        let is_taken = |(file, own)| hunks.get(file).is_some_and(|all| all.iter().any(|other| other.touches(own)));
        match draft.hunks.iter().any(is_taken) {
            true => late.push((index, order, draft)),
            false => draft.hunks.iter().for_each(|(file, hunk)| hunks.entry(file).or_default().push(hunk)),
        }
    }
    let mut edits: Edits = hunks.into_iter().map(|(file, hunks)| edit(tree, file, hunks)).collect();
    for (index, order, first) in late {
        match first_draft(context, &tree.with(&edits), order) {
            Some(Ok(again)) if again.changes == first.rest.changes => edits.extend(again.edits),
            _ => members.retain(|member| member.0 != index),
        }
    }
    edits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drafts_of_one_file_are_laid_over_each_other() {
        let (old, file) = ("a\r\nb\r\nb\r\nc\r\nd", RepoPath::root().child("f"));
        let new = ["é\r\nb\r\nb\r\nc\r\nd", "a\r\nb\r\nb\r\nb\r\nc\r\nd", "a\r\nb\r\nb\r\nc\r\nd\r\ne"];
        let hunks = new.map(|new| Hunk::between(old, new));
        let text = |hunks| edit(&Tree::memory([("f", old)]), &file, hunks).1.unwrap();
        assert_eq!(hunks.each_ref().map(|hunk| text(vec![hunk])), new);
        assert_eq!(text(hunks.iter().collect()), "é\r\nb\r\nb\r\nb\r\nc\r\nd\r\ne");
        assert!(hunks[1].touches(&hunks[1]) && !hunks[1].touches(&hunks[0]) && !hunks[1].touches(&hunks[2]));
    }
}
