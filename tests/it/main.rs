//! Tests that run the built program as a user would.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod cluster;
mod cluster_faults;
mod gitops;
mod harness;
mod lifecycle;
mod matching;
mod overlays;
mod publish;
mod story;
#[path = "../support/mod.rs"]
mod support;
