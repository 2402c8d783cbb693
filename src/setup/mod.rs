//! Getting started: `demo`, `init` and `doctor`.

pub mod demo;
