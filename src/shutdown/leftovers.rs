//! What would stay behind if the process ended now.

use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Leftovers {
    /// The ids of process groups.
    pub groups: Vec<u32>,
    pub directories: Vec<PathBuf>,
}

impl Leftovers {
    pub fn kill_groups(&mut self) {
        self.groups.drain(..).for_each(kill);
    }

    /// The directories stay listed, since another thread may still write to one and so make it again.
    pub fn clear(&mut self) {
        self.kill_groups();
        self.directories.iter().for_each(|directory| remove(directory));
    }
}

pub fn kill(group: u32) {
    // Group 1 would stand for every process.
    if let Some(group) = i32::try_from(group).ok().and_then(Pid::from_raw).filter(|group| !group.is_init()) {
        // It fails only for a group that has ended already.
        let _ = kill_process_group(group, Signal::KILL);
    }
}

/// A program that was just killed may finish a write, which fails a removal under way. What stays only takes up room.
pub fn remove(directory: &Path) {
    (0..3).find(|_| std::fs::remove_dir_all(directory).is_ok());
}
