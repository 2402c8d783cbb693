//! Tells apart the outputs that `>>` has appended to one file.
//!
//! `kubectl` puts no `---` between them. As one YAML document, the last `items` would replace all the others.

use std::collections::HashSet;

/// One command's output.
pub struct PrintedOutput<'a> {
    pub text: &'a str,
    pub lines_before: usize,
}

/// An output starts where a document would repeat a top-level key, or where JSON starts after another document.
pub fn split(text: &str) -> Vec<PrintedOutput<'_>> {
    let mut starts = vec![(0, 0)];
    let mut keys = HashSet::new();
    let (mut offset, mut is_json, mut is_closed) = (0, false, false);
    for (number, whole) in text.split_inclusive('\n').enumerate() {
        let line = whole.trim_start_matches('\u{feff}').trim_end();
        let key = line.split_once(':').map(|(key, _)| key).filter(|key| is_word(key));
        let opens_json = line.starts_with('{');
        if line.starts_with("---") {
            keys.clear();
            is_json = false;
        } else if opens_json || key.is_some() {
            let is_next = if is_json { is_closed } else { key.map_or(!keys.is_empty(), |key| keys.contains(key)) };
            if is_next {
                starts.push((offset, number));
                keys.clear();
            }
            is_json = opens_json || (is_json && !is_next);
            keys.extend(key);
        }
        if !line.is_empty() {
            is_closed = line.ends_with('}');
        }
        offset += whole.len();
    }
    let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([text.len()]);
    let part = |(&(start, lines_before), end): (&(usize, usize), usize)| PrintedOutput {
        text: text[start..end].trim_start_matches('\u{feff}'),
        lines_before,
    };
    starts.iter().zip(ends).map(part).collect()
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphabetic())
}
