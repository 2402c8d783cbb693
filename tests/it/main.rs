//! Tests that run the built program as a user would.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod cluster;
mod cluster_faults;
mod gitops;
mod harness;
mod matching;
mod overlays;
#[path = "../support/mod.rs"]
mod support;
