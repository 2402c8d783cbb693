//! What Helm and kustomize last printed. The search for an edit asks for the same render again with each way of writing
//! that it tries, and so does each round of a joint proof.

use std::collections::VecDeque;
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, io};

use anyhow::Result;
use ignore::WalkBuilder;
use sha2::{Digest, Sha256};

use super::program::{Outcome, Scratch};

const MAX_BYTES: usize = 16 << 20;

/// Each by its command's arguments and files. The one that was used last comes last.
#[derive(Default)]
pub struct Outputs(Mutex<VecDeque<(String, String)>>);

impl Outputs {
    /// As [`Scratch::run`], unless the command has just printed something for the very same files.
    pub fn run(&self, scratch: &Scratch, command: &mut Command, time_limit: Duration) -> Result<Outcome> {
        let key = format!("{} {:?}", digest(&scratch.repository())?, Vec::from_iter(command.get_args()));
        let known = self.lock().iter().find(|(other, _)| *other == key).map(|(_, output)| output.clone());
        let outcome = known.map_or_else(|| scratch.run(command, time_limit), |output| Ok(Outcome::Printed(output)))?;
        if let Outcome::Printed(output) = &outcome {
            let mut all = self.lock();
            all.retain(|(other, _)| *other != key);
            all.push_back((key, output.clone()));
            while all.iter().map(|(key, output)| key.len() + output.len()).sum::<usize>() > MAX_BYTES {
                all.pop_front();
            }
        }
        Ok(outcome)
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<(String, String)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Of the names and contents of a directory's files, and of where its other links point.
pub fn digest(directory: &Path) -> Result<String> {
    let mut files = Vec::new();
    for entry in WalkBuilder::new(directory).standard_filters(false).build() {
        files.extend(Some(entry?.into_path()).filter(|path| path.is_file() || path.is_symlink()));
    }
    files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    let mut digest = Sha256::new();
    for file in files {
        let mut own = Sha256::new();
        match file.is_file() {
            true => drop(io::copy(&mut fs::File::open(&file)?, &mut own)?),
            false => own.update(fs::read_link(&file)?.as_os_str().as_encoded_bytes()),
        }
        digest.update(format!("{}\0{:x}\n", file.strip_prefix(directory)?.display(), own.finalize()));
    }
    Ok(format!("{:x}", digest.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::program::Network;

    #[test]
    fn a_program_runs_again_only_for_other_files_links_or_arguments() {
        let outputs = Outputs::default();
        // Each real run prints a directory of its own.
        let run = |text: &str, link: &str, script: &str| {
            let scratch = Scratch::new().unwrap();
            fs::write(scratch.repository().join("file"), text).unwrap();
            std::os::unix::fs::symlink(link, scratch.repository().join("link")).unwrap();
            let mut command = scratch.command(Path::new("/bin/sh"), Network::Unused);
            let outcome = outputs.run(&scratch, command.args(["-c", script]), Duration::from_secs(120));
            let Ok(Outcome::Printed(output)) = outcome else { panic!("{script} failed") };
            output
        };
        let first = run("a", "x", "pwd");
        for other in [run("b", "x", "pwd"), run("a", "y", "pwd"), run("a", "x", "pwd ")] {
            assert_ne!(other, first);
        }
        assert_eq!(run("a", "x", "pwd"), first);
        run("a", "x", &format!("yes | head -c {MAX_BYTES}"));
        assert_ne!(run("a", "x", "pwd"), first);
    }
}
