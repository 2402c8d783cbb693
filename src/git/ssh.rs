//! SSH keys, and the hosts that they may be shown to.

use std::env;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use git2::cert::Cert;
use git2::{CertificateCheckStatus, Cred, Error};

pub const KEY_FILE: &str = "RIGHTSIZER_SSH_KEY_FILE";
pub const KNOWN_HOSTS_FILE: &str = "RIGHTSIZER_SSH_KNOWN_HOSTS_FILE";

pub enum SshKey {
    Agent,
    File(PathBuf),
}

impl SshKey {
    /// The key that the environment names, or else those that `ssh` would try.
    pub fn candidates() -> Vec<Self> {
        if let Some(file) = path_in(KEY_FILE) {
            return vec![Self::File(file)];
        }
        let in_home = |name| Some(env::home_dir()?.join(".ssh").join(name)).filter(|file| file.is_file());
        let files = ["id_ed25519", "id_ecdsa", "id_rsa"].into_iter().filter_map(in_home).map(Self::File);
        path_in("SSH_AUTH_SOCK").map(|_| Self::Agent).into_iter().chain(files).collect()
    }

    pub fn credential(&self, user: &str) -> Result<Cred, Error> {
        match self {
            Self::Agent => Cred::ssh_key_from_agent(user),
            Self::File(file) => Cred::ssh_key(user, None, file, None),
        }
    }
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// Checks a host's key against the file that the environment names. Without one, libgit2 reads `~/.ssh/known_hosts`.
pub fn check_host(certificate: &Cert<'_>, host: &str) -> Result<CertificateCheckStatus, Error> {
    let (Some(offered), Some(file)) = (certificate.as_hostkey(), path_in(KNOWN_HOSTS_FILE)) else {
        return Ok(CertificateCheckStatus::CertificatePassthrough);
    };
    let known = std::fs::read_to_string(&file)
        .inspect_err(|error| tracing::warn!("cannot read {}: {error}", file.display()))
        .unwrap_or_default();
    match offered.hostkey() {
        Some(key) if is_known(&known, host, &BASE64_STANDARD.encode(key)) => Ok(CertificateCheckStatus::CertificateOk),
        _ => Err(Error::from_str("invalid or unknown remote ssh hostkey")),
    }
}

/// libgit2 does not pass the port on, so an entry for any port of the host counts.
pub(super) fn is_known(known_hosts: &str, host: &str, key: &str) -> bool {
    let names_host = |name: &str| {
        let bare = name.strip_prefix('[').and_then(|rest| rest.split_once("]:")).map_or(name, |(bare, _)| bare);
        bare.eq_ignore_ascii_case(host)
    };
    let mut known = false;
    for line in known_hosts.trim_start_matches('\u{feff}').lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["@revoked", _, _, listed, ..] if listed == key => return false,
            [names, _, listed, ..] if listed == key && !names.starts_with('#') => {
                known |= names.split(',').any(names_host);
            }
            _ => {}
        }
    }
    known
}
