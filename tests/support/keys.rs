//! OpenSSH keys, and git's verdict on a signature.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::forge::git;

/// Writes a private key to `file`, and its public key beside it. It has no passphrase unless `options` give one.
pub fn generate(file: &Path, options: &[&str]) -> PathBuf {
    let mut keygen = Command::new("ssh-keygen");
    assert!(keygen.args(["-q", "-N", "", "-C", ""]).args(options).arg("-f").arg(file).status().unwrap().success());
    file.to_owned()
}

pub fn public(key: &Path) -> String {
    std::fs::read_to_string(key.with_extension("pub")).unwrap().trim().to_owned()
}

/// Panics unless `git verify-commit` finds the commit signed with this key.
pub fn verify(repository: &Path, commit: &str, key: &Path) {
    let signers = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&signers, format!("* {}\n", public(key))).unwrap();
    git(
        repository,
        &["-c", &format!("gpg.ssh.allowedSignersFile={}", signers.path().display()), "verify-commit", commit],
    );
}
