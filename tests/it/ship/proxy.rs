//! A forge behind a proxy.

use super::{hosted_app, hungry_vpas};
use crate::harness::Run;
use crate::support::forge::{OWNER, TestForge};

#[test]
fn the_api_is_called_through_the_proxy_unless_it_is_exempt() {
    // A fake answers a request for any host, so it can stand in for a proxy and what lies behind it.
    let ((forge, repo), proxy) = (hosted_app(), TestForge::github());
    let remote = repo.beside(&format!("{OWNER}/{}.git", forge.name)).display().to_string();
    repo.git(&["clone", "-q", "--bare", ".", &remote]);
    let snapshot = repo.snapshot(&hungry_vpas());
    for (exempt, expected) in [("", [true, false]), ("127.0.0.1", [false, true])] {
        let mut command = repo.command(&["run", "--dry-run", "--repo", &remote, "--snapshot", &snapshot]);
        command.args(forge.flags()).env("RIGHTSIZER_TOKEN", &forge.token);
        Run::of(command.env("HTTP_PROXY", &proxy.fake().url).env("NO_PROXY", exempt)).exits(0);
        assert_eq!([&proxy, &forge].map(|server| !server.fake().take_requests().is_empty()), expected);
    }
}
