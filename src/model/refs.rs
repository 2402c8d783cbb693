//! The names of the bot's refs, and the mark on its commits.

use sha2::{Digest, Sha256};

/// Every branch that the bot pushes starts with this.
pub const BRANCH_PREFIX: &str = "rightsizer/";
/// Outside `refs/heads/`, so that a push starts no CI and a clone does not bring it.
pub const LEDGER_PREFIX: &str = "refs/rightsizer/ledger/";
/// Keeps a person's commits when their branch is handed back.
pub const SAVED_PREFIX: &str = "refs/rightsizer/saved/";
/// The last line of each of its commits. It survives a rebase and most squashes.
pub const COMMIT_TRAILER: &str = "Generated-by: rightsizer";

/// The longest name of a Kubernetes namespace, so that an environment named after one is never cut.
const MAX_PART: usize = 63;

/// One component of a ref's name. A plain lower-case name stands as it is; any other text also gets a hash, so that
/// two texts never share a ref, even on a file system that ignores case.
pub fn ref_part(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c));
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-").replace("..", "-");
    let cut: String = joined.chars().take(MAX_PART).collect();
    let readable = cut.trim_matches(['.', '-']);
    if !text.is_empty() && readable == text && text == text.to_ascii_lowercase() && !text.ends_with(".lock") {
        return text.to_owned();
    }
    let hash = digest(&[text.as_bytes()]);
    format!("{readable}-{hash:.8}").trim_start_matches('-').to_owned()
}

/// SHA-256 in hexadecimal.
pub fn digest(parts: &[&[u8]]) -> String {
    let hash = parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    hash.iter().map(|byte| format!("{byte:02x}")).collect()
}
