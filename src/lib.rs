//! rightsizer's implementation. It is private: the stable interface is the command line.

mod config;
mod forge;
mod git;
mod history;
mod lifecycle;
mod log;
mod model;
mod render;
mod tree;
mod yaml;

#[cfg(test)]
#[path = "../tests/support/mod.rs"]
mod support;
