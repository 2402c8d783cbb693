//! Tests that run the built program as a user would.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod architecture;
mod bad_input;
mod cluster;
mod cluster_faults;
mod coverage;
mod demo;
mod docs;
mod doctor;
mod examples;
mod fleets;
mod gitops;
mod harness;
mod helm;
mod init;
mod lifecycle;
mod local_faults;
mod matching;
mod operators;
mod overlays;
mod plan;
mod prometheus;
mod publish;
mod review;
mod ship;
mod signals;
mod sizing;
mod snapshots;
mod story;
#[path = "../support/mod.rs"]
mod support;
mod unused_config;
