//! Runs a real server for one test, or for all the tests of a run.

use std::fs::{self, File};
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Whichever way the tests end, this shell notices, ends the programs and removes their directory.
const SUPERVISOR: &str = r#"owner=$1 pids=
shift
for program in "$@"; do
  sh -c "exec $program" &
  pids="$pids $!"
done
while kill -0 "$owner" && [ ! -e stop ]; do sleep 0.5; done
kill -9 $pids; wait; rm -rf "$PWD""#;

/// A server's directory, and the process that it must not outlive.
pub struct Home {
    pub directory: PathBuf,
    owner: u32,
}

impl Home {
    /// For this test alone. Call [`stop`] when it is done.
    pub fn private(name: &str) -> Self {
        let directory = tempfile::Builder::new().prefix(&format!("rightsizer-{name}-")).tempdir().unwrap().keep();
        Self { directory, owner: std::process::id() }
    }

    /// Starts each command line in the directory. What they print goes to its file `log`.
    #[expect(clippy::zombie_processes, reason = "the supervisor outlives the test that starts it")]
    pub fn start(&self, programs: &[String]) {
        let log = File::create(self.directory.join("log")).unwrap();
        let mut shell = self.command("sh");
        shell.args(["-c", SUPERVISOR, "sh", &self.owner.to_string()]).args(programs).process_group(0);
        shell.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    }

    /// A program that runs in the directory, with none of the user's settings.
    pub fn command(&self, program: &str) -> Command {
        assert!(which::which(program).is_ok(), "{program} is not on PATH; run scripts/test");
        let mut command = Command::new(program);
        command.current_dir(&self.directory).env_clear().env("HOME", &self.directory);
        command.envs(["PATH", "USER"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command
    }
}

pub fn stop(directory: &Path) {
    fs::write(directory.join("stop"), "").unwrap();
}

/// What `start` gave to the first test of this run that asked for `name`. nextest runs each test as a process of its
/// own, so that goes through a file.
pub fn shared<Address: Serialize + DeserializeOwned>(name: &str, start: impl FnOnce(Home) -> Address) -> Address {
    let (run, owner) = match std::env::var("NEXTEST_RUN_ID") {
        Ok(run) => (run, parent_id()),
        Err(_) => (std::process::id().to_string(), std::process::id()),
    };
    let directory = std::env::temp_dir().join(format!("rightsizer-{name}-{run}"));
    fs::create_dir_all(&directory).unwrap();
    let (lock, record) = (File::create(directory.join("lock")).unwrap(), directory.join("address.json"));
    lock.lock().unwrap();
    if !record.exists() {
        fs::write(&record, serde_json::to_vec(&start(Home { directory, owner })).unwrap()).unwrap();
    }
    serde_json::from_slice(&fs::read(record).unwrap()).unwrap()
}

/// Ports that are free now.
pub fn ports<const COUNT: usize>() -> [u16; COUNT] {
    let listeners = [(); COUNT].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.map(|listener| listener.local_addr().unwrap().port())
}
