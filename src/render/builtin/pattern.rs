//! The regular expressions in targets and image names. Nearly all are plain names, which need no compiling.

use regex::Regex;

use super::{Result, decline};

pub enum Pattern {
    /// Its only special character is the dot.
    Plain(String),
    Regex(Regex),
}

impl Pattern {
    /// Matches a whole text.
    pub fn whole(pattern: &str) -> Result<Self> {
        Self::new(pattern, || format!("^(?:{pattern})$"))
    }

    /// `expression` is what to compile if the pattern is not plain.
    pub fn new(pattern: &str, expression: impl FnOnce() -> String) -> Result<Self> {
        if is_plain(pattern) {
            return Ok(Self::Plain(pattern.into()));
        }
        // Go reads these differently, or refuses them.
        let differs = ["[[", "&&", "--", "~~", "(?", "\\<", "\\>", "**", "*+", "++", "?*", "?+", "+*"];
        let is_portable = !differs.iter().any(|text| pattern.contains(text));
        match Regex::new(&expression()) {
            Ok(regex) if is_portable => Ok(Self::Regex(regex)),
            _ => decline(format!("`{pattern}` is not a regular expression that the reader understands")),
        }
    }

    /// An empty pattern matches anything.
    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Plain(pattern) => pattern.is_empty() || after(pattern, text) == Some(""),
            Self::Regex(regex) => regex.is_match(text),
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
    pattern.chars().all(fits).then(|| rest.as_str())
}
