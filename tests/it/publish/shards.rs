//! `--shard`: several jobs share one repository and one ledger.

use std::process::Stdio;

use super::site::{Site, actions, wants};
use crate::support::forge::TestForge;

const APPS: [&str; 5] = ["a", "b", "c", "d", "e"];

crate::on_every_forge!(shards_split_the_groups_and_share_the_ledger, the_cap_counts_per_shard_and_a_group_stays_whole);

fn shards_split_the_groups_and_share_the_ledger(forge: &TestForge) {
    let site = Site::new(forge, &APPS, "");
    let commands = ["0/2", "1/2"].map(|shard| site.command(&APPS.map(|app| wants(app, "2/1Gi")), &["--shard", shard]));
    for mut child in commands.map(|mut command| command.stdout(Stdio::null()).spawn().unwrap()) {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(forge.open_pulls().len(), APPS.len());
    let ledger = || {
        site.visit("refs/rightsizer/ledger/default");
        site.repo.read("ledger.json")
    };
    assert_eq!(ledger().matches("\"container\":").count(), APPS.len());

    let closed = actions(&site.run_with(&APPS.map(|app| wants(app, "1/1100Mi")), &["--shard", "0/2"]).exits(0));
    assert!(closed.iter().all(|action| action.starts_with("closed")) && (1..APPS.len()).contains(&closed.len()));
    assert_eq!(forge.open_pulls().len(), APPS.len() - closed.len());
    assert_eq!(ledger().matches("1100Mi").count(), closed.len());
}

fn the_cap_counts_per_shard_and_a_group_stays_whole(forge: &TestForge) {
    let site = Site::new(forge, &APPS, "pullRequests: {maxOpen: 1}");
    let run_both = || {
        for shard in ["0/2", "1/2"] {
            site.run_with(&APPS.map(|app| wants(app, "2/1Gi")), &["--shard", shard]).exits(0);
        }
    };
    run_both();
    assert_eq!(forge.open_pulls().len(), 2);

    site.write("main", ".rightsizer.yaml", &format!("{}pullRequests: {{groupBy: environment}}", super::site::CONFIG));
    run_both();
    assert_eq!(site.diff(&site.only_open().branch).matches("+++ b/").count(), 2 * APPS.len());
}
