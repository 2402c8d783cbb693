//! Spellings that kustomize reads otherwise than their values suggest. The built-in reader leaves such files to it.

use std::fmt;

use serde_json::Value;

use super::events::BOM;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ambiguity {
    pub line: usize,
    what: &'static str,
}

impl fmt::Display for Ambiguity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {} has {}", self.line, self.what)
    }
}

impl Ambiguity {
    /// Kustomize refuses one in an object, and takes the first of the two in a merge patch.
    pub(super) fn repeated_key(line: usize) -> Self {
        Self { line, what: "a repeated key" }
    }

    /// `blanks` are the lines, in order, on which the parser found that a key has no value.
    pub(super) fn find(text: &str, blanks: &[usize]) -> Option<Self> {
        let mut has_ended = false;
        text.lines().zip(1..).find_map(|(content, line)| {
            let what = if line > 1 && content.starts_with(BOM) {
                "a byte order mark"
            } else if has_ended && !content.starts_with("---") && !is_comment_or_blank(content) {
                "a document that follows `...` without `---`"
            } else if is_schema_comment(content) {
                "a comment in JSON that is not beside a single value"
            } else if blanks.binary_search(&line).is_ok() && has_blank_in_braces(content) {
                "a key with no value inside braces"
            } else {
                has_ended = content.starts_with("...") || has_ended && is_comment_or_blank(content);
                return None;
            };
            Some(Self { line, what })
        })
    }
}

fn is_comment_or_blank(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| first == '#')
}

/// Kustomize takes it for the schema of the list or mapping beside it, and then replaces lists that it would merge.
fn is_schema_comment(line: &str) -> bool {
    let Some((before, comment)) = line.split_once('#') else { return false };
    let comment = comment.trim_start_matches('#').trim();
    let is_beside_collection =
        |word: &str| word == "-" || word.ends_with([':', ']', '}', '[', '{']) || word.starts_with(['&', '*']);
    comment.starts_with('{')
        && before.split_whitespace().next_back().is_none_or(is_beside_collection)
        && serde_json::from_str::<Value>(comment).is_ok()
}

/// Kustomize prints it as an empty string.
fn has_blank_in_braces(line: &str) -> bool {
    line.split(':').skip(1).any(|rest| rest.trim_start().starts_with([',', '}']))
        || line.trim_start().starts_with([',', '}'])
}
