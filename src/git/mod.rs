//! The bot's own clone of a repository: fetching, committing and pushing, with no working tree and no `git` program.

mod commit;
mod local;
mod mirror;
mod network;
mod origin;
mod ssh;
#[cfg(test)]
mod tests;

pub use commit::{Author, Sealed, is_bot, read_files};
pub use mirror::{Base, Mirror, Pushed};
pub use network::{deepen, fetch_branch};
pub use origin::{Origin, remote_url};
