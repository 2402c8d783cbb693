//! Who makes the bot's commits.

use super::signing::SigningKey;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Author {
    pub name: String,
    pub email: String,
}

impl Default for Author {
    fn default() -> Self {
        Self { name: "rightsizer".to_owned(), email: "rightsizer@noreply.invalid".to_owned() }
    }
}

#[derive(Clone)]
pub struct Signer {
    pub key: SigningKey,
    /// The key's owner, where that is not the author.
    pub committer: Option<Author>,
}
