//! Seeded properties of the editor, on generated files in every style.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::yaml::{Key, Place, append, emit, line, remove, scalars, set, values};

/// Writes a random file, and remembers the bytes of each word that it writes as a value.
struct Author {
    rng: Rng,
    text: String,
    line_end: &'static str,
    indent: usize,
    uses_anchors: bool,
    /// Their names, and whether they are on a mapping.
    anchors: Vec<(String, bool)>,
    words: Vec<(Place, Range<usize>)>,
    names: usize,
}

impl Author {
    fn write(seed: u64, uses_anchors: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let text = if rng.u8(..4) == 0 { "\u{feff}" } else { "" }.to_owned();
        let (line_end, indent) = (if rng.bool() { "\n" } else { "\r\n" }, rng.usize(1..5));
        let mut author = Self { rng, text, line_end, indent, uses_anchors, anchors: vec![], words: vec![], names: 0 };
        for document in 0..author.rng.usize(1..3) {
            author.anchors.clear();
            author.text.push_str(if document > 0 || author.rng.bool() { "---" } else { "# größe" });
            author.mapping(&Place::root(document), 0, false);
            author.text.push_str(line_end);
        }
        if author.rng.u8(..4) == 0 {
            author.text.truncate(author.text.trim_end().len());
        }
        author
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("{}{}", self.rng.choice(["k", "é", "key-"]).unwrap(), self.names)
    }

    fn new_line(&mut self, column: usize) {
        if self.rng.u8(..6) == 0 {
            self.text.push_str(self.line_end);
            self.text.push_str(self.rng.choice(["", "# a: 'b' ✓"]).unwrap());
        }
        self.text += &format!("{}{:column$}", self.line_end, "");
    }

    fn mapping(&mut self, place: &Place, column: usize, follows_dash: bool) {
        for index in 0..self.rng.usize(1..4) {
            if index == 0 && follows_dash {
                self.text.push(' ');
            } else {
                self.new_line(column);
            }
            let source = self.rng.choice(&self.anchors).filter(|(_, is_mapping)| *is_mapping && index == 0);
            if let Some((anchor, _)) = source {
                self.text += &format!("<<: *{anchor}");
            } else {
                let name = self.name();
                self.text += &format!("{name}:");
                self.value(&place.field(name), column, false);
            }
        }
    }

    fn value(&mut self, place: &Place, column: usize, is_item: bool) {
        if let Some((anchor, _)) = self.rng.choice(&self.anchors).filter(|_| self.rng.u8(..4) == 0) {
            return self.text += &format!(" *{anchor}");
        }
        let anchor = (self.uses_anchors && self.rng.u8(..3) == 0).then(|| format!("a{}", self.text.len()));
        if let Some(anchor) = &anchor {
            self.text += &format!(" &{anchor}");
        }
        let inner = column + if is_item { 2 } else { self.indent };
        let kind = self.rng.u8(if place.path.len() > 3 { 3..10 } else { 0..10 });
        match kind {
            0 | 1 => self.mapping(place, inner, is_item && anchor.is_none()),
            2 => {
                let column = if is_item || self.rng.bool() { inner } else { column };
                for index in 0..self.rng.usize(1..4) {
                    self.new_line(column);
                    self.text.push('-');
                    self.value(&place.index(index), column, true);
                }
            }
            3 => {
                self.text += &format!(
                    " {}{}{:inner$}cpu: ",
                    self.rng.choice(["|", "|-", "|+", ">"]).unwrap(),
                    self.line_end,
                    ""
                );
                self.word(&place.embedded(0).field("cpu"));
            }
            4 => self.text.push_str(self.rng.choice(["", " ~", " {}", " []"]).unwrap()),
            _ => {
                self.text.push_str(self.rng.choice([" ", "   "]).unwrap());
                self.flow(place, if kind < 7 { 2 } else { 0 });
                self.text.push_str(self.rng.choice(["", "", " # note", "  "]).unwrap());
            }
        }
        self.anchors.extend(anchor.map(|anchor| (anchor, kind < 2)));
    }

    fn flow(&mut self, place: &Place, depth: usize) {
        if depth == 0 {
            return self.word(place);
        }
        let is_list = self.rng.bool();
        self.text.push(if is_list { '[' } else { '{' });
        for index in 0..self.rng.usize(1..4) {
            self.text.push_str(if index > 0 { ", " } else { "" });
            if self.rng.u8(..5) == 0 {
                let column = self.rng.usize(..12);
                self.new_line(column);
            }
            let name = self.name();
            if !is_list {
                self.text += &format!("{name}: ");
            }
            let depth = self.rng.usize(..depth);
            self.flow(&if is_list { place.index(index) } else { place.field(name) }, depth);
        }
        self.text.push(if is_list { ']' } else { '}' });
    }

    fn word(&mut self, place: &Place) {
        let (quote, word) = (self.rng.choice(["", "", "'", "\""]).unwrap(), format!("{}m", self.rng.u16(..)));
        let start = self.text.len() + quote.len();
        self.words.push((place.clone(), start..start + word.len()));
        self.text += &format!("{quote}{word}{quote}");
    }
}

fn random_value(rng: &mut Rng, depth: usize) -> Value {
    let strings =
        ["2", "yes", "", "a: b", "x #y", " pad", "it's", "\"q\"", "a\nb\n", "a\n\n", "-", "a,b", "~", "é\u{1}"];
    match rng.u8(if depth == 0 { 2..6 } else { 0..6 }) {
        0 => (0..rng.usize(..3)).map(|_| random_value(rng, depth - 1)).collect(),
        1 => (0..rng.usize(..3)).map(|_| (rng.choice(strings).unwrap(), random_value(rng, depth - 1))).collect(),
        2 => rng.choice([json!(null), json!(true), json!(7), json!(0.5)]).unwrap(),
        _ => json!(rng.choice(strings).unwrap()),
    }
}

/// A random place that exists, and the value there.
fn random_place<'a>(rng: &mut Rng, documents: &'a mut [Value]) -> (Place, &'a mut Value) {
    let mut place = Place::root(rng.usize(..documents.len()));
    let mut value = &mut documents[place.document];
    loop {
        let keys: Vec<_> = match &*value {
            Value::Object(entries) => entries.keys().cloned().map(Key::Field).collect(),
            Value::Array(items) => (0..items.len()).map(Key::Index).collect(),
            _ => Vec::new(),
        };
        let Some(key) = rng.choice(keys).filter(|_| rng.u8(..5) > 0) else { return (place, value) };
        value = match &key {
            Key::Field(name) => &mut value[name],
            Key::Index(index) | Key::Embedded(index) => &mut value[*index],
        };
        place.path.push(key);
    }
}

/// Makes one random edit, both to the text and to its `documents`.
fn random_edit(rng: &mut Rng, text: &str, documents: &mut [Value]) -> (Place, Result<String, crate::yaml::Error>) {
    let new = random_value(rng, 2);
    let (place, value) = random_place(rng, documents);
    let edited = match (rng.u8(..3), value) {
        (0, Value::Object(entries)) => {
            entries.insert("new".into(), new.clone());
            set(text, &place.field("new"), &new)
        }
        (0, Value::Array(items)) => {
            items.push(new.clone());
            append(text, &place, &new)
        }
        (1, Value::Object(entries)) if !entries.is_empty() => {
            let name = rng.choice(entries.keys().cloned()).unwrap();
            entries.shift_remove(&name);
            remove(text, &place.field(name))
        }
        (1, Value::Array(items)) if !items.is_empty() => {
            let index = rng.usize(..items.len());
            items.remove(index);
            remove(text, &place.index(index))
        }
        (_, value) => {
            *value = new.clone();
            set(text, &place, &new)
        }
    };
    (place, edited)
}

const SEEDS: u64 = 400;

#[test]
fn setting_a_scalar_changes_that_value_and_no_other_byte() {
    for seed in 0..SEEDS {
        let Author { text, words, mut rng, .. } = Author::write(seed, false);
        let Some((place, bytes)) = rng.choice(words) else { continue };
        let mut expected = text.clone();
        expected.replace_range(bytes.clone(), "768Mi");
        assert_eq!(set(&text, &place, &json!("768Mi")).unwrap(), expected, "seed {seed}");
        assert_eq!(line(&text, &place), Some(text[..bytes.start].matches('\n').count() + 1), "seed {seed}");
    }
}

#[test]
fn adding_a_key_keeps_every_byte_in_one_of_two_pieces() {
    for seed in 0..SEEDS {
        let Author { text, words, mut rng, .. } = Author::write(seed, false);
        let in_mappings = words.iter().filter(|(place, _)| matches!(place.path.last(), Some(Key::Field(_))));
        let Some((sibling, _)) = rng.choice(in_mappings.collect::<Vec<_>>()) else { continue };
        if !text.ends_with('\n') || text.contains('>') {
            continue; // A last block scalar gains a `-`, and a folded one that gains a line becomes literal.
        }
        let edited = set(&text, &sibling.parent().unwrap().field("new").field("cpu"), &json!("2")).unwrap();
        let prefix = text.bytes().zip(edited.bytes()).take_while(|(a, b)| a == b).count();
        assert!(edited.as_bytes().ends_with(&text.as_bytes()[prefix..]), "seed {seed}:\n{text}\n=>\n{edited}");
    }
}

#[test]
fn any_edit_succeeds_and_leaves_all_other_values_alone() {
    for seed in 0..SEEDS {
        let Author { mut text, mut rng, .. } = Author::write(seed, true);
        let mut documents = values(&text).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
        for _ in 0..3 {
            let (place, edited) = random_edit(&mut rng, &text, &mut documents);
            text = edited.unwrap_or_else(|error| panic!("seed {seed}, {place:?}: {error}\n{text}\n{documents:?}"));
            assert_eq!(values(&text).unwrap(), documents, "seed {seed}");
        }
    }
}

#[test]
fn emitted_values_read_the_same_in_another_parser() {
    for seed in 0..SEEDS {
        let value = random_value(&mut Rng::with_seed(seed), 3);
        assert_eq!(serde_yaml::from_str::<Value>(&emit(&value)).unwrap(), value, "seed {seed}");
    }
}

#[test]
fn damaged_files_never_panic_or_get_a_wrong_edit() {
    let pieces = [
        ":", "- ", "? ", "#", "'", "\"", "[", "]", "{", "}", ",", "&a ", "*a", "!t ", "|", "\t", "\n", "\r", "\\", "é",
    ];
    for seed in 0..SEEDS * 2 {
        let Author { mut text, mut rng, .. } = Author::write(seed, true);
        for _ in 0..rng.usize(1..4) {
            let start = text.floor_char_boundary(rng.usize(..=text.len()));
            let end = text.floor_char_boundary(start + rng.usize(..3));
            text.replace_range(start..end, rng.choice(pieces).unwrap());
        }
        let _ = scalars(&text);
        let Some(mut documents) = values(&text).ok().filter(|documents| !documents.is_empty()) else { continue };
        if let (_, Ok(edited)) = random_edit(&mut rng, &text, &mut documents) {
            assert_eq!(values(&edited).unwrap(), documents, "seed {seed}");
        }
    }
}
