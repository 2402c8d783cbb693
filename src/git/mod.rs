//! The bot's own clone of a repository: fetching, committing and pushing, with no working tree and no `git` program.

mod author;
mod commit;
mod local;
mod mirror;
mod network;
mod remote;
mod revision;
mod signing;
mod ssh;
#[cfg(test)]
mod tests;
mod updated;
mod url;

pub use author::{Author, Signer};
pub use commit::{Sealed, is_bot, read_files};
pub use mirror::{Base, Mirror};
pub use network::{deepen, fetch_branch};
pub use remote::{Pushed, Remote, remote_url};
pub use revision::{clone_revision, cloned_commit};
pub use signing::{SIGNING_KEY, SigningKey};
pub use url::GitUrl;
