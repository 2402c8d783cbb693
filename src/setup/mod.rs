//! Getting started: `demo`, `init` and `doctor`.

mod apps;
pub mod demo;
pub mod doctor;
pub mod init;
