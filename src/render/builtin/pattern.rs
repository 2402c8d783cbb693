//! The regular expressions in targets and image names. Nearly all are plain names, which need no compiling.

use regex::bytes::{Regex, RegexBuilder};

use super::budget::Budget;
use super::error::{Result, decline};

const MAX_COMPILED_BYTES: usize = 64 << 10;
const STEPS_TO_COMPILE: usize = 10_000;

pub enum Pattern {
    /// Its only special character is the dot.
    Plain(String),
    Regex(Regex),
}

impl Pattern {
    /// Matches a whole text.
    pub fn whole(pattern: &str, budget: &Budget) -> Result<Self> {
        Self::new(pattern, budget, || format!("^(?:{pattern})$"))
    }

    /// `expression` is what to compile if the pattern is not plain.
    pub fn new(pattern: &str, budget: &Budget, expression: impl FnOnce() -> String) -> Result<Self> {
        if is_plain(pattern) {
            return Ok(Self::Plain(pattern.into()));
        }
        // Go reads these differently, or refuses them.
        let differs = ["[[", "&&", "--", "~~", "(?", "\\<", "\\>", "**", "*+", "++", "?*", "?+", "+*"];
        let is_portable = !differs.iter().any(|text| pattern.contains(text));
        budget.steps(STEPS_TO_COMPILE)?;
        // As in Go, `\w` and `\d` are ASCII.
        match RegexBuilder::new(&expression()).unicode(false).size_limit(MAX_COMPILED_BYTES).build() {
            Ok(regex) if is_portable => Ok(Self::Regex(regex)),
            _ => decline(format!("`{pattern}` is not a regular expression that the reader understands")),
        }
    }

    /// An empty pattern matches anything.
    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Plain(pattern) => pattern.is_empty() || after(pattern, text) == Some(""),
            Self::Regex(regex) => regex.is_match(text.as_bytes()),
        }
    }
}

pub fn is_plain(pattern: &str) -> bool {
    !pattern.contains(['\\', '+', '*', '?', '(', ')', '|', '[', ']', '{', '}', '^', '$'])
}

/// What is left of a text that starts with a plain pattern.
pub fn after<'a>(pattern: &str, text: &'a str) -> Option<&'a str> {
    let mut rest = text.chars();
    let fits = |wanted| rest.next().is_some_and(|found| found == wanted || wanted == '.' && found != '\n');
    pattern.chars().all(fits).then_some(rest.as_str())
}
