//! The code host: one narrow trait, a client for each forge, and how one is chosen.

mod answer;
mod api;
mod app;
mod client;
mod common;
mod connect;
mod connection;
mod gitea;
mod github;
mod gitlab;
mod http;
mod kinds;
mod retry;
mod signer;
#[cfg(test)]
mod tests;
mod token;
mod types;
mod variables;

pub use client::Forge;
pub use connect::{ForgeOptions, connect};
pub use signer::{signer, signing_key};
pub use token::{git_token, token_without_forge};
pub use types::*;
pub use variables::EnvVariables;
