//! Budgets that keep one file within seconds and well under a gigabyte. Real manifests stay far below them.

use super::Error;

pub const MAX_BYTES: usize = 32 << 20;
/// The scanner holds every token of a flow collection before it yields the first, so tokens are counted beforehand.
pub const MAX_TOKENS: usize = 4_000_000;
pub const MAX_NODES: usize = 2_000_000;
pub const MAX_DEPTH: usize = 200;
/// How many values anchors and aliases may copy. A long string counts as one for each `BYTES_PER_NODE`.
pub const MAX_ALIAS_NODES: usize = 1_000_000;
pub const BYTES_PER_NODE: usize = 64;

pub fn check_size(text: &str) -> Result<(), Error> {
    if text.len() > MAX_BYTES {
        return Err(Error::limit(1, format!("the file is over the size limit of {} MiB", MAX_BYTES >> 20)));
    }
    if text.len() > MAX_TOKENS && tokens(text) > MAX_TOKENS {
        return Err(Error::limit(1, format!("the file is over the size limit of {MAX_TOKENS} words")));
    }
    Ok(())
}

/// Words and flow punctuation.
fn tokens(text: &str) -> usize {
    let mut count = 0;
    let mut in_word = false;
    for byte in text.bytes() {
        let is_punctuation = matches!(byte, b',' | b'[' | b']' | b'{' | b'}');
        let is_word = !is_punctuation && !byte.is_ascii_whitespace();
        count += usize::from(is_punctuation || (is_word && !in_word));
        in_word = is_word;
    }
    count
}

pub fn too_many_nodes(line: usize) -> Error {
    Error::limit(line, format!("the file is over the size limit of {MAX_NODES} values"))
}

pub fn too_deep(line: usize) -> Error {
    Error::limit(line, format!("nesting is over the limit of {MAX_DEPTH} levels"))
}

pub fn too_many_copies(line: usize) -> Error {
    Error::limit(line, format!("alias expansion is over the limit of {MAX_ALIAS_NODES} values"))
}
