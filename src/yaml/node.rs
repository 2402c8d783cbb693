//! A file as it is written: each node with its bytes, and aliases and merge keys unresolved.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use serde_json::{Map, Value};
use yaml_rust2::scanner::TScalarStyle;

use super::Key;

pub struct Node {
    pub anchor: Option<Anchor>,
    pub tag: Option<Range<usize>>,
    /// Where the colon or dash before the node ends, or its anchor and tag if it has any.
    pub head: usize,
    /// Without anchor, tag or trailing comment. An absent value has an empty span at `head`.
    pub span: Range<usize>,
    pub kind: Kind,
}

pub struct Anchor {
    /// Unique in the file, unlike the name.
    pub id: usize,
    pub span: Range<usize>,
}

pub enum Kind {
    Scalar(Value, TScalarStyle),
    Alias(Rc<Node>),
    List(Vec<Member>, Notation),
    Mapping(Vec<Member>, Notation),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    Block,
    Flow,
    /// A mapping without braces in a flow list: `[a: b]`.
    Pair,
}

/// An entry of a mapping, an item of a list or a document of a file.
pub struct Member {
    /// Of the key or dash. For an empty document, where its content would go.
    pub start: usize,
    pub role: Role,
    pub node: Rc<Node>,
}

pub enum Role {
    Document,
    Item,
    Field { name: String, key: Rc<Node>, has_colon: bool },
    Merge,
}

impl Member {
    pub fn name(&self) -> Option<&str> {
        match &self.role {
            Role::Field { name, .. } => Some(name),
            _ => None,
        }
    }

    pub fn is_merge(&self) -> bool {
        matches!(self.role, Role::Merge)
    }

    pub fn end(&self) -> usize {
        self.node.span.end
    }
}

impl Node {
    /// The node itself, or the one that it is an alias of.
    pub fn target(&self) -> &Node {
        match &self.kind {
            Kind::Alias(target) => target,
            _ => self,
        }
    }

    /// As written.
    pub fn members(&self) -> &[Member] {
        match &self.kind {
            Kind::List(members, _) | Kind::Mapping(members, _) => members,
            _ => &[],
        }
    }

    pub fn notation(&self) -> Option<Notation> {
        match self.kind {
            Kind::List(_, notation) | Kind::Mapping(_, notation) => Some(notation),
            _ => None,
        }
    }

    pub fn style(&self) -> Option<TScalarStyle> {
        match self.kind {
            Kind::Scalar(_, style) => Some(style),
            _ => None,
        }
    }

    pub fn is_block_scalar(&self) -> bool {
        matches!(self.style(), Some(TScalarStyle::Literal | TScalarStyle::Folded))
    }

    /// A mapping's entries as a reader sees them: its own, then the merged ones that those do not hide.
    pub fn fields(&self) -> Vec<(&str, &Member)> {
        let Kind::Mapping(members, _) = &self.target().kind else { return Vec::new() };
        let mut seen = HashSet::new();
        let own = members.iter().rev().filter_map(|member| Some((member.name()?, member)));
        let mut fields: Vec<_> = own.filter(|(name, _)| seen.insert(*name)).collect();
        fields.reverse();
        for source in members.iter().filter(|member| member.is_merge()).flat_map(|merge| merge.node.merge_sources()) {
            fields.extend(source.fields().into_iter().filter(|(name, _)| seen.insert(*name)));
        }
        fields
    }

    /// The mappings that this value of a merge key names, strongest first.
    pub fn merge_sources(&self) -> Vec<&Node> {
        match &self.target().kind {
            Kind::List(items, _) => items.iter().map(|item| &*item.node).collect(),
            _ => vec![self],
        }
    }

    pub fn child(&self, key: &Key) -> Option<&Member> {
        match (key, &self.target().kind) {
            (Key::Index(index), Kind::List(items, _)) => items.get(*index),
            (Key::Field(wanted), _) => self.fields().into_iter().find(|(name, _)| name == wanted).map(|found| found.1),
            _ => None,
        }
    }

    pub fn value(&self) -> Value {
        match &self.kind {
            Kind::Scalar(value, _) => value.clone(),
            Kind::Alias(target) => target.value(),
            Kind::List(items, _) => items.iter().map(|item| item.node.value()).collect(),
            Kind::Mapping(..) => {
                let fields = self.fields().into_iter().map(|(name, member)| (name.to_owned(), member.node.value()));
                Value::Object(fields.collect::<Map<_, _>>())
            }
        }
    }
}
