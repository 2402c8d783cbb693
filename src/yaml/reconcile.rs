//! Walks a file beside the values that it should have, and decides what to rewrite.
//!
//! An anchor precedes its aliases, so one pass is enough: by the time an alias is reached, what its anchor will hold
//! is known, and the alias stays only if that is still right for it.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::emit::{self, Part, Syntax};
use super::node::{Kind, Member, Node, Notation, Role};
use super::spans::File;
use super::splice::{self, Manner, Splices};
use super::values::merged_entries;

/// The text of `file` with the `wanted` documents. The caller checks it.
pub fn reconcile(file: &File, wanted: &[Value], manner: Manner) -> Option<String> {
    let mut walk = Walk { file, splices: Splices::new(file, manner), anchors: HashMap::new(), used: HashSet::new() };
    for (index, value) in wanted.iter().enumerate() {
        match file.documents.get(index) {
            Some(document) => walk.member(document, value, Syntax::Block),
            None => walk.splices.add_document(value, index == 0),
        }
    }
    walk.splices.apply()
}

struct Walk<'a> {
    file: &'a File<'a>,
    splices: Splices<'a>,
    /// What each anchor holds in the new text. One that was passed and is not here has been removed.
    anchors: HashMap<usize, Cow<'a, Value>>,
    /// The anchors that have had an alias so far.
    used: HashSet<usize>,
}

impl<'a> Walk<'a> {
    fn member(&mut self, member: &'a Member, wanted: &'a Value, syntax: Syntax) {
        let node = &*member.node;
        let is_settled = match (&node.kind, wanted) {
            (Kind::Alias(target), _) => return self.alias(member, target, wanted, syntax),
            (Kind::Scalar(value, _), _) => value == wanted,
            (Kind::List(items, _), Value::Array(values)) => {
                self.collection(node, pair_items(items, values), wanted, syntax)
            }
            (Kind::Mapping(..), Value::Object(entries)) => self.mapping(node, entries, wanted, syntax),
            _ => false,
        };
        if !is_settled {
            self.splices.replace(member, wanted, syntax, None);
        }
        self.note_anchor(node, wanted);
    }

    fn note_anchor(&mut self, node: &Node, value: &'a Value) {
        if let Some(anchor) = &node.anchor {
            self.anchors.insert(anchor.id, Cow::Borrowed(value));
        }
    }

    /// If the anchor's value has changed and its first alias must keep the old one, the anchor moves there, so that
    /// the other aliases stay as they are.
    fn alias(&mut self, member: &Member, target: &Node, wanted: &'a Value, syntax: Syntax) {
        let Some(anchor) = &target.anchor else { return };
        let is_first = self.used.insert(anchor.id);
        let held = self.anchors.get(&anchor.id).map(|held| **held == *wanted);
        if held == Some(true) {
            return;
        }
        let has_others = self.file.uses.get(&anchor.id).is_some_and(|&uses| uses > 1);
        if !(is_first && has_others && target.value() == *wanted) {
            return self.splices.replace(member, wanted, syntax, None);
        }
        if held.is_some() {
            self.splices.delete_word(anchor.span.clone());
        }
        self.splices.replace(member, wanted, syntax, self.file.text.get(anchor.span.clone()));
        self.anchors.insert(anchor.id, Cow::Borrowed(wanted));
    }

    fn mapping(&mut self, node: &'a Node, entries: &'a Map<String, Value>, wanted: &'a Value, syntax: Syntax) -> bool {
        let members = node.members();
        let last_of: HashMap<_, _> = members.iter().filter_map(|member| Some((member.name()?, member.start))).collect();
        let edits =
            members.iter().map(|member| match member.name().map(|name| (entries.get(name), last_of.get(name))) {
                None => MemberEdit::Merges,
                Some((None, _)) => MemberEdit::Goes,
                Some((Some(value), last)) if last == Some(&member.start) => MemberEdit::Becomes(value),
                Some(_) => MemberEdit::Stays,
            });
        self.collection(node, edits.collect(), wanted, syntax)
    }

    /// Returns false, having changed nothing, if the collection must be written anew.
    fn collection(
        &mut self,
        node: &'a Node,
        mut edits: Vec<MemberEdit<'a>>,
        wanted: &'a Value,
        syntax: Syntax,
    ) -> bool {
        let members = node.members();
        if members.is_empty() {
            return !emit::is_block(wanted);
        }
        let syntax = splice::syntax_in(node, syntax);
        let keeps_own = edits.iter().any(|edit| matches!(edit, MemberEdit::Becomes(_)));
        let is_outgrown = node.notation() == Some(Notation::Pair) && emit::parts(wanted, None).len() != 1;
        let can_merge = |merge: &Member| self.merged(&merge.node, wanted).is_some();
        if is_outgrown || !(keeps_own || members.iter().any(|member| member.is_merge() && can_merge(member))) {
            return false;
        }

        let mut inherited = Map::new();
        for (member, edit) in members.iter().zip(&mut edits) {
            if let (Role::Field { key, .. }, false) = (&member.role, edit.goes()) {
                self.keep(key);
            }
            match *edit {
                MemberEdit::Becomes(value) => self.member(member, value, syntax),
                MemberEdit::Merges => match self.merged(&member.node, wanted) {
                    Some(merged) => {
                        inherited = merged.into_iter().chain(inherited).collect();
                        self.keep(&member.node);
                    }
                    None => *edit = MemberEdit::Goes,
                },
                MemberEdit::Stays => self.keep(&member.node),
                MemberEdit::Goes => {}
            }
        }

        let mut at = 0;
        for run in edits.chunk_by(|a, b| a.goes() == b.goes()) {
            if run.iter().all(MemberEdit::goes) {
                self.splices.remove(node, at..at + run.len());
            }
            at += run.len();
        }
        let last = members.iter().zip(&edits).rfind(|(_, edit)| !edit.goes());
        if let Some((last, _)) = last {
            self.splices.add(node, last, &missing(node, wanted, &inherited), syntax);
        }
        true
    }

    /// What a merge key brings in from now on, or `None` if it must go: its anchor has gone, or it would bring in a
    /// key that is not wanted.
    fn merged(&self, merge: &Node, wanted: &Value) -> Option<Map<String, Value>> {
        let current = |node: &Node| match &node.kind {
            Kind::Alias(target) => self.anchors.get(&target.anchor.as_ref()?.id).cloned().map(Cow::into_owned),
            _ => Some(node.value()),
        };
        let value = match &merge.kind {
            Kind::List(sources, _) => sources.iter().map(|source| current(&source.node)).collect::<Option<_>>()?,
            _ => current(merge)?,
        };
        merged_entries(value).filter(|merged| merged.keys().all(|name| wanted.get(name).is_some()))
    }

    /// Notes the anchors and aliases in text that stays as it is: a key, a merge, or a value that a later one hides.
    fn keep(&mut self, node: &Node) {
        for member in node.members() {
            if let Role::Field { key, .. } = &member.role {
                self.keep(key);
            }
            self.keep(&member.node);
        }
        match (&node.kind, &node.anchor) {
            (Kind::Alias(target), _) => self.used.extend(target.anchor.as_ref().map(|anchor| anchor.id)),
            (_, Some(anchor)) => drop(self.anchors.insert(anchor.id, Cow::Owned(node.value()))),
            _ => {}
        }
    }
}

/// What happens to a member that is already written.
#[derive(Clone, Copy)]
enum MemberEdit<'a> {
    Becomes(&'a Value),
    Merges,
    /// A later entry has the same key.
    Stays,
    Goes,
}

impl MemberEdit<'_> {
    fn goes(&self) -> bool {
        matches!(self, MemberEdit::Goes)
    }
}

/// A list that shrinks loses the items at its first difference.
fn pair_items<'a>(items: &[Member], values: &'a [Value]) -> Vec<MemberEdit<'a>> {
    let mut edits: Vec<_> = values.iter().take(items.len()).map(MemberEdit::Becomes).collect();
    if items.len() > values.len() {
        let same = items.iter().zip(values).take_while(|(item, value)| item.node.value() == **value).count();
        edits.splice(same..same, std::iter::repeat_n(MemberEdit::Goes, items.len() - values.len()));
    }
    edits
}

/// The wanted members that the collection neither has nor inherits.
fn missing<'a>(node: &'a Node, wanted: &'a Value, inherited: &Map<String, Value>) -> Vec<Part<'a>> {
    let own: HashSet<_> = node.members().iter().filter_map(Member::name).collect();
    let mut parts = emit::parts(wanted, Some(node));
    parts.retain(|part| match part.name {
        Some(name) => !own.contains(name) && inherited.get(name) != Some(part.value),
        None => part.like.is_none(),
    });
    parts
}
