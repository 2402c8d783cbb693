//! rightsizer's implementation. It is private: the stable interface is the command line.

mod backtest;
mod cli;
mod cluster;
mod config;
mod daemon;
mod deployers;
mod evidence;
mod forge;
mod git;
mod history;
mod inert;
mod layouts;
mod lifecycle;
mod locate;
mod log;
mod model;
mod plan;
mod prometheus;
mod publish;
mod render;
mod report;
mod review;
mod setup;
mod shapes;
mod shutdown;
mod sizing;
mod specs;
mod tree;
mod write;
mod yaml;

#[cfg(test)]
#[path = "../tests/support/mod.rs"]
mod support;

/// Runs the command line with the process's arguments.
#[doc(hidden)]
pub fn main() -> std::process::ExitCode {
    cli::main()
}
