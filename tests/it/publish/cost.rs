//! The work of a run grows with its pull requests, and not with the apps that wait.

use serde_json::Value;

use super::site::{Site, actions, wants};
use crate::harness::Run;
use crate::support::forge::TestForge;

/// A site with room for two pull requests, and a cluster that wants each of its apps changed.
fn crowded(forge: &TestForge, apps: usize) -> (Site<'_>, Vec<Value>) {
    let names: Vec<String> = (0..apps).map(|number| format!("app{number}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    (Site::new(forge, &names, "pullRequests: {maxOpen: 2}"), names.iter().map(|name| wants(name, "2/1Gi")).collect())
}

#[test]
fn calls_to_the_forge_do_not_grow_with_apps() {
    let calls = |apps| {
        let forge = TestForge::github();
        forge.fake().add_history(150);
        let (site, cluster) = crowded(&forge, apps);
        [(); 2].map(|()| {
            assert_eq!(site.run(&cluster).len(), apps);
            forge.fake().take_requests().len()
        })
    };
    let (few, many) = (calls(3), calls(30));
    // A quiet run asks who it is, and reads one page of open pull requests and two of closed ones.
    assert_eq!((many, many[1]), (few, 4));
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn only_the_groups_with_a_place_are_proven() {
    let forge = TestForge::github();
    let (site, cluster) = crowded(&forge, 12);
    let path = site.repo.wrap(&["kustomize"], r#"echo "$1" >>"$0.log""#);
    let run = Run::of(site.command(&cluster, &[]).env("PATH", path)).exits(0);
    assert_eq!(actions(&run).iter().filter(|action| action.starts_with("waiting")).count(), 10);
    let log = std::fs::read_to_string(site.repo.beside("wrappers/kustomize.log")).unwrap();
    assert_eq!(log.matches("build").count(), 4, "one before and one after for each pull request");
}
