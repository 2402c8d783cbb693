//! Writes values as YAML. Line ends are `\n` here; the editor converts them.

use std::collections::HashMap;

use serde_json::Value;
use yaml_rust2::scanner::TScalarStyle;

use super::node::{Kind, Member, Node, Role};
use super::scalar::{self, Dialect};

/// Block style with two spaces, and a final newline. Whatever YAML 1.1 would misread is quoted.
pub fn emit(value: &Value) -> String {
    let writer = Writer { text: "", indent: 2, list_indent: 2, literals: true };
    let text = if is_block(value) { writer.block(value, None, 0) } else { writer.inline(value, None, Syntax::Block) };
    format!("{}\n", text.trim_start_matches('\n'))
}

/// What surrounds a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Block,
    Flow,
    Json,
}

/// Its methods take a node `like` the value, if there is one, and spell what has not changed as that node does:
/// quoting a copied `yes` would turn Helm's boolean into a string.
pub struct Writer<'a> {
    /// The file that those nodes are in.
    pub text: &'a str,
    pub indent: usize,
    /// From a key to the dashes of its list.
    pub list_indent: usize,
    /// Whether strings of several lines may be block scalars.
    pub literals: bool,
}

/// One member to write. `name` is `None` for an item of a list.
pub struct Part<'a> {
    pub name: Option<&'a str>,
    pub value: &'a Value,
    pub like: Option<&'a Member>,
}

impl Part<'_> {
    fn node(&self) -> Option<&Node> {
        self.like.map(|member| &*member.node)
    }
}

pub fn parts<'a>(value: &'a Value, like: Option<&'a Node>) -> Vec<Part<'a>> {
    match value {
        Value::Object(entries) => {
            let fields: HashMap<_, _> = like.map(Node::fields).unwrap_or_default().into_iter().collect();
            let part =
                |(name, value): (&'a String, _)| Part { name: Some(name), value, like: fields.get(&**name).copied() };
            entries.iter().map(part).collect()
        }
        Value::Array(items) => {
            let old = like.map(|node| node.target().members()).unwrap_or_default();
            items.iter().enumerate().map(|(index, value)| Part { name: None, value, like: old.get(index) }).collect()
        }
        _ => Vec::new(),
    }
}

pub fn is_block(value: &Value) -> bool {
    value.as_object().is_some_and(|entries| !entries.is_empty())
        || value.as_array().is_some_and(|list| !list.is_empty())
}

impl Writer<'_> {
    /// The members of a collection at `column`, each after a line break.
    pub fn block(&self, value: &Value, like: Option<&Node>, column: usize) -> String {
        parts(value, like).iter().map(|part| self.block_member(part, column)).collect()
    }

    pub fn block_member(&self, part: &Part, column: usize) -> String {
        let lead = if part.name.is_some() { format!("{}:", self.key(part, Syntax::Block)) } else { "-".to_owned() };
        let (beside, below) = self.after(part.name.is_some(), part.value, part.node(), column);
        format!("\n{:column$}{lead}{beside}{below}", "")
    }

    /// What follows a key's colon, or else a dash, at `column`: the rest of that line, and the lines below.
    pub fn after(&self, is_key: bool, value: &Value, like: Option<&Node>, column: usize) -> (String, String) {
        let step = match value {
            _ if !is_key => 2,
            Value::Array(_) => self.list_indent,
            _ => self.indent,
        };
        if is_block(value) {
            let lines = self.block(value, like, column + step);
            return if is_key { (String::new(), lines) } else { (format!(" {}", lines.trim_start()), String::new()) };
        }
        let literal = value.as_str().filter(|_| self.literals).and_then(|text| literal(text, column + step));
        literal.unwrap_or_else(|| (format!(" {}", self.inline(value, like, Syntax::Block)), String::new()))
    }

    /// A value on one line.
    pub fn inline(&self, value: &Value, like: Option<&Node>, syntax: Syntax) -> String {
        self.flow(value, like, syntax, None)
    }

    /// A value in flow style. With the `column` of its first line, each member gets a line of its own.
    pub fn flow(&self, value: &Value, like: Option<&Node>, syntax: Syntax, column: Option<usize>) -> String {
        let (open, close) = match value {
            Value::Object(_) => ('{', '}'),
            Value::Array(_) => ('[', ']'),
            _ => return self.scalar(value, like, syntax),
        };
        let syntax = if syntax == Syntax::Block { Syntax::Flow } else { syntax };
        let inner = column.map(|column| column + self.indent);
        let members: Vec<_> = parts(value, like).iter().map(|part| self.flow_member(part, syntax, inner)).collect();
        match column.zip(inner).filter(|_| !members.is_empty()) {
            Some((column, inner)) => {
                let lines = members.join(&format!(",\n{:inner$}", ""));
                format!("{open}\n{:inner$}{lines}\n{:column$}{close}", "", "")
            }
            None => format!("{open}{}{close}", members.join(", ")),
        }
    }

    pub fn flow_member(&self, part: &Part, syntax: Syntax, column: Option<usize>) -> String {
        let value = self.flow(part.value, part.node(), syntax, column);
        if part.name.is_some() { format!("{}: {value}", self.key(part, syntax)) } else { value }
    }

    fn key(&self, part: &Part, syntax: Syntax) -> String {
        let written = part.like.and_then(|member| match &member.role {
            Role::Field { key, .. } => self.plain_source(key, syntax),
            _ => None,
        });
        written.map_or_else(|| string(part.name.unwrap_or_default(), None, syntax), str::to_owned)
    }

    fn scalar(&self, value: &Value, like: Option<&Node>, syntax: Syntax) -> String {
        let like = like.map(Node::target);
        let unchanged = like.filter(|node| matches!(&node.kind, Kind::Scalar(old, _) if old == value));
        match (unchanged.and_then(|node| self.plain_source(node, syntax)), value) {
            (Some(source), _) => source.to_owned(),
            (None, Value::String(text)) => string(text, like.and_then(Node::style), syntax),
            (None, other) => other.to_string(),
        }
    }

    /// The text of a plain scalar, if it can stand unchanged in `syntax`.
    fn plain_source(&self, node: &Node, syntax: Syntax) -> Option<&str> {
        let is_plain = node.style() == Some(TScalarStyle::Plain) && node.tag.is_none();
        self.text.get(node.span.clone()).filter(|source| is_plain && can_be_plain(source, syntax))
    }
}

fn string(text: &str, style: Option<TScalarStyle>, syntax: Syntax) -> String {
    let is_one_line = is_printable(text) && !text.contains('\n');
    match style {
        Some(TScalarStyle::SingleQuoted) if is_one_line => format!("'{}'", text.replace('\'', "''")),
        Some(TScalarStyle::DoubleQuoted) => format!("\"{}\"", escape(text)),
        _ if can_be_plain(text, syntax) && !reads_as_another_type(text) => text.to_owned(),
        _ => format!("\"{}\"", escape(text)),
    }
}

/// The header and lines of a block scalar, for a string of several lines that needs no indicator but `-`.
fn literal(text: &str, column: usize) -> Option<(String, String)> {
    let body = text.strip_suffix('\n').unwrap_or(text);
    if !text.contains('\n') || !is_printable(text) || body.is_empty() || body.trim() != body {
        return None;
    }
    let indented = |line: &str| if line.is_empty() { "\n".to_owned() } else { format!("\n{:column$}{line}", "") };
    let header = if text.ends_with('\n') { " |" } else { " |-" };
    Some((header.to_owned(), body.split('\n').map(indented).collect()))
}

fn can_be_plain(text: &str, syntax: Syntax) -> bool {
    let starts_well = match text.strip_prefix('-') {
        Some(rest) => !rest.is_empty() && !rest.starts_with(' ') && !rest.starts_with("--"),
        None => text.starts_with(|c| !" ?:,[]{}#&*!|>'\"%@`".contains(c)) && !text.starts_with("..."),
    };
    let fits = match syntax {
        Syntax::Block => !text.contains(": "),
        Syntax::Flow => !text.contains([',', '[', ']', '{', '}', ':', '?']) && !text.ends_with(" -"),
        Syntax::Json => false,
    };
    starts_well
        && fits
        && is_printable(text)
        && !text.contains(['\n', '\t'])
        && !text.contains(" #")
        && !text.ends_with([' ', ':'])
}

fn reads_as_another_type(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['+', '-']);
    let is_time_or_date = unsigned.starts_with(|c: char| c.is_ascii_digit())
        && (unsigned.contains(':') || (unsigned.matches('-').count() >= 2 && unsigned.find('-') == Some(4)));
    is_time_or_date
        || scalar::typed(text, Dialect::Helm).is_some()
        || [".inf", ".nan", "=", "<<"].iter().any(|word| unsigned.eq_ignore_ascii_case(word))
}

/// Whether `text` can be written without escapes.
pub fn is_printable(text: &str) -> bool {
    text.chars().all(|c| matches!(c, '\n' | '\t') || !needs_escape(c))
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// For double quotes, with only the escapes that JSON has too.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '"' | '\\' => escaped.extend(['\\', c]),
            '\n' => escaped.push_str("\\n"),
            '\t' => escaped.push_str("\\t"),
            _ if needs_escape(c) => escaped.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => escaped.push(c),
        }
    }
    escaped
}
