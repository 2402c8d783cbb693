//! Runs a renderer in a scratch directory, with a bare environment and within limits.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use wait_timeout::ChildExt;

use crate::shutdown::{ProcessGroup, TemporaryDirectory};

const MAX_OUTPUT_BYTES: u64 = 64 << 20;
const MAX_MESSAGE_BYTES: u64 = 64 << 10;
/// Passed on only to a program that has something to fetch.
const NETWORK_VARIABLES: [&str; 8] =
    ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"];

/// A temporary directory that holds a copy of some of the repository, and an empty home.
pub struct Scratch {
    /// With no link in it, since that is how programs print it.
    root: PathBuf,
    _removed_on_drop: TemporaryDirectory,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Network {
    Needed,
    Unused,
}

pub enum Outcome {
    Printed(String),
    /// It exited with an error. This is its stderr, which may quote files, with scratch paths made relative.
    Complained(String),
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let create = || {
            let directory = TemporaryDirectory::new("rightsizer-")?;
            let scratch = Self { root: directory.path().canonicalize()?, _removed_on_drop: directory };
            fs::create_dir(scratch.repository()).and_then(|()| fs::create_dir(scratch.home())).map(|()| scratch)
        };
        create().with_context(|| format!("cannot make a directory in {}; set TMPDIR", env::temp_dir().display()))
    }

    /// Where to export the tree. Programs start here.
    pub fn repository(&self) -> PathBuf {
        self.root.join("repository")
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// A command that sees none of the user's tokens, kubeconfig, plugins or git settings.
    pub fn command(&self, program: &Path, network: Network) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.repository()).env_clear().env("HOME", self.home()).env("TMPDIR", self.home());
        command
            .env("HELM_PLUGINS", self.home().join("no-plugins"))
            .env("KUBECONFIG", self.home().join("no-kubeconfig"));
        command.stdin(Stdio::null()).env("GIT_TERMINAL_PROMPT", "0").env("GIT_SSH_COMMAND", "ssh -o BatchMode=yes");
        // Both renderers are written in Go, and spend much of a short run collecting garbage.
        command.env("GOGC", "400").env("GOMEMLIMIT", "256MiB");
        let is_needed = network == Network::Needed;
        command.env("GIT_ALLOW_PROTOCOL", if is_needed { "https:http:ssh" } else { "none" });
        let passed = ["PATH"].iter().chain(NETWORK_VARIABLES.iter().filter(|_| is_needed));
        command.envs(passed.filter_map(|name| Some((name, env::var_os(name)?))));
        command
    }

    /// An error means that it could not start, or was stopped at a limit with all that it had started.
    pub fn run(&self, command: &mut Command, time_limit: Duration) -> Result<Outcome> {
        let name =
            Path::new(command.get_program()).file_name().map(OsStr::to_string_lossy).unwrap_or_default().into_owned();
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut group = ProcessGroup::spawn(command).with_context(|| format!("cannot start {name}"))?;
        let (started, outcome) = (Instant::now(), self.watch(&mut group.leader, time_limit));
        // A later argument may be a value or an address.
        tracing::debug!("{name} {:?} took {:.0?}", command.get_args().next().unwrap_or_default(), started.elapsed());
        outcome.map_err(|cause| anyhow!("{name} {cause}"))
    }

    fn watch(&self, child: &mut Child, time_limit: Duration) -> Result<Outcome> {
        let started = Instant::now();
        let left = || time_limit.saturating_sub(started.elapsed());
        let late =
            || format!("was stopped at the time limit of {time_limit:?}; if it needs longer, raise `renderTimeout`");
        let stdout =
            collect(child.stdout.take(), |pipe, bytes| pipe.take(MAX_OUTPUT_BYTES + 1).read_to_end(bytes).map(drop))?;
        let stderr = collect(child.stderr.take(), |mut pipe, bytes| {
            (&mut pipe).take(MAX_MESSAGE_BYTES).read_to_end(bytes)?;
            std::io::copy(&mut pipe, &mut std::io::sink()).map(drop)
        })?;
        let printed = stdout.recv_timeout(left()).with_context(late)??;
        ensure!(
            printed.len() as u64 <= MAX_OUTPUT_BYTES,
            "printed more than the limit of {} MiB",
            MAX_OUTPUT_BYTES >> 20
        );
        let complaint = stderr.recv_timeout(left()).with_context(late)??;
        let status = child.wait_timeout(left())?.with_context(late)?;
        if status.success() {
            return Ok(Outcome::Printed(String::from_utf8(printed).context("printed text that is not UTF-8")?));
        }
        match self.relative(&String::from_utf8_lossy(&complaint)) {
            complaint if complaint.trim().is_empty() => bail!("ended with {status} and gave no reason"),
            complaint => Ok(Outcome::Complained(complaint)),
        }
    }

    fn relative(&self, message: &str) -> String {
        let repository = self.repository().display().to_string();
        let message = message.replace(&format!("{repository}/"), "").replace(&repository, ".");
        message.replace(&self.home().display().to_string(), "~")
    }
}

/// Reads a pipe on a thread of its own, so that waiting for it can time out.
fn collect<Pipe: Read + Send + 'static>(
    pipe: Option<Pipe>,
    read: fn(Pipe, &mut Vec<u8>) -> std::io::Result<()>,
) -> Result<mpsc::Receiver<std::io::Result<Vec<u8>>>> {
    let pipe = pipe.context("has no output to read")?;
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        sender.send(read(pipe, &mut bytes).map(|()| bytes))
    })?;
    Ok(receiver)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, time_limit: Duration) -> Result<Outcome> {
        let scratch = Scratch::new().unwrap();
        scratch.run(scratch.command(Path::new("/bin/sh"), Network::Unused).args(["-c", script]), time_limit)
    }

    const AMPLE: Duration = Duration::from_secs(120);

    #[test]
    fn the_environment_is_bare() {
        let Ok(Outcome::Printed(variables)) = shell("env", AMPLE) else { panic!("env failed") };
        assert!(env::var_os("CARGO_PKG_NAME").is_some() && !variables.contains("CARGO_PKG_NAME"));
    }

    #[test]
    fn a_complaint_has_no_scratch_path() {
        let Ok(Outcome::Complained(message)) = shell("echo $(pwd)/base/a.yaml in $(pwd) >&2; exit 1", AMPLE) else {
            panic!("it did not complain")
        };
        assert_eq!(message, "base/a.yaml in .\n");
    }

    #[test]
    fn a_program_that_hangs_is_stopped() {
        let error = shell("sleep 1000 & wait", Duration::from_millis(50)).err().unwrap();
        assert!(error.to_string().starts_with("sh was stopped at the time limit of 50ms;"), "{error}");
    }

    #[test]
    fn endless_output_is_stopped() {
        assert_eq!(shell("yes", AMPLE).err().unwrap().to_string(), "sh printed more than the limit of 64 MiB");
    }
}
