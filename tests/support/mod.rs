//! Servers and fakes that the library's tests and the command line's tests share.

// Each of the two test binaries uses only a part.
#![allow(dead_code, clippy::unwrap_used, clippy::expect_used)]

pub mod apiserver;
pub mod forge;
pub mod gitea;
pub mod github;
pub mod gitlab;
pub mod keys;
pub mod prometheus;
pub mod server;
