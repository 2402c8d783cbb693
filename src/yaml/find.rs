//! Where values are written. A value that is reached through an alias or a merge key is written at its anchor.

use serde_json::Value;

use super::limits::{self, MAX_NODES};
use super::node::{Kind, Member, Node};
use super::strings::Spelling;
use super::{Error, Key, Place, spans};

/// A patch in a Flux Kustomization in an Application's values is three strings deep.
const MAX_EMBEDDING: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub place: Place,
    pub line: usize,
    /// A string's value; for the other types, what is written.
    pub text: String,
}

/// The line of the value at `place`, or else of its nearest ancestor that exists. A list or mapping is at its key.
pub fn line(text: &str, place: &Place) -> Option<usize> {
    lines(text, [place]).pop()?
}

/// `line` for many places, in one pass.
pub fn lines<'a>(text: &str, places: impl IntoIterator<Item = &'a Place>) -> Vec<Option<usize>> {
    let (parsed, lines) = (spans::parse(text).ok(), Lines::of(text));
    let line = |place: &Place| Some(lines.at(offset(&parsed.as_ref()?.0, place.document, &place.path)?));
    places.into_iter().map(line).collect()
}

fn offset(file: &spans::File, document: usize, mut path: &[Key]) -> Option<usize> {
    let mut member = file.documents.get(document)?;
    while let Some((key, rest)) = path.split_first() {
        if let Key::Embedded(document) = key {
            let inside =
                |string: Spelling| string.position(offset(&spans::parse(string.value).ok()?.0, *document, rest)?);
            return Some(Spelling::of(file.text, member.node.target()).and_then(inside).unwrap_or(member.start));
        }
        let Some(child) = member.node.child(key) else { break };
        (member, path) = (child, rest);
    }
    let node = member.node.target();
    Some(if node.style().is_some() { node.span.start } else { member.start })
}

/// Every scalar as a reader sees it, and those inside strings that hold a YAML or JSON mapping or list.
pub fn scalars(text: &str) -> Result<Vec<Scalar>, Error> {
    let mut search = Search { found: Vec::new(), steps_left: MAX_NODES * 4 };
    search.file(text, None, 0)?;
    let lines = Lines::of(text);
    Ok(search.found.into_iter().map(|(place, at, text)| Scalar { place, line: lines.at(at), text }).collect())
}

struct Search {
    /// With the offset in the text that is being searched.
    found: Vec<(Place, usize, String)>,
    /// Each key of each place is a step, so this bounds the memory used.
    steps_left: usize,
}

impl Search {
    fn file(&mut self, text: &str, string: Option<&Place>, depth: usize) -> Result<(), Error> {
        let (file, _) = spans::parse(text)?;
        for (index, document) in file.documents.iter().enumerate() {
            match string {
                None => self.member(text, document, Place::root(index), depth)?,
                Some(string) if document.node.notation().is_some() => {
                    self.member(text, document, string.embedded(index), depth)?;
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    fn member(&mut self, text: &str, member: &Member, place: Place, depth: usize) -> Result<(), Error> {
        self.steps_left = self.steps_left.checked_sub(place.path.len()).ok_or_else(|| limits::too_many_nodes(1))?;
        let node = member.node.target();
        match &node.kind {
            Kind::Scalar(Value::String(value), _) => {
                self.found.push((place.clone(), node.span.start, value.clone()));
                if depth < MAX_EMBEDDING && may_hold_collection(value) {
                    self.string(text, node, &place, depth + 1)?;
                }
            }
            Kind::Scalar(..) => {
                self.found.push((place, node.span.start, text.get(node.span.clone()).unwrap_or_default().to_owned()));
            }
            Kind::List(items, _) => {
                for (index, item) in items.iter().enumerate() {
                    self.member(text, item, place.index(index), depth)?;
                }
            }
            Kind::Mapping(..) | Kind::Alias(_) => {
                for (name, field) in node.fields() {
                    self.member(text, field, place.field(name), depth)?;
                }
            }
        }
        Ok(())
    }

    /// A string that is not YAML is just a string.
    fn string(&mut self, text: &str, node: &Node, place: &Place, depth: usize) -> Result<(), Error> {
        let Some(string) = Spelling::of(text, node) else { return Ok(()) };
        let first = self.found.len();
        if let Err(error) = self.file(string.value, Some(place), depth)
            && error.is_limit()
        {
            return Err(error);
        }
        for (_, at, _) in self.found.iter_mut().skip(first) {
            *at = string.position(*at).unwrap_or(node.span.start);
        }
        Ok(())
    }
}

fn may_hold_collection(text: &str) -> bool {
    text.contains(": ") || text.contains('\n') || text.trim_start().starts_with(['[', '{'])
}

/// The offsets of a text's line breaks.
struct Lines(Vec<usize>);

impl Lines {
    fn of(text: &str) -> Self {
        Self(text.match_indices(if text.contains('\n') { '\n' } else { '\r' }).map(|(at, _)| at).collect())
    }

    fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|&end| end < offset) + 1
    }
}
