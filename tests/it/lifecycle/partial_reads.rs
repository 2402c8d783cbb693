//! A run that has not seen everything lowers nothing on its own word, and closes only a cut that it finds against.

use serde_json::Value;

use crate::harness::{Run, vpa};
use crate::publish::site::{CONFIG, Site, actions, repository, wants};
use crate::support::forge::TestForge;

crate::on_every_forge!(
    nothing_is_closed_for_a_vanished_recommendation_a_failed_render_or_outside_the_scope,
    another_clusters_job_raises_but_never_lowers_or_closes,
    a_job_that_lacks_the_other_clusters_word_keeps_a_cut_or_withdraws_it,
    a_job_in_each_cluster_cuts_to_the_largest_need,
    jobs_for_discovered_environments_leave_each_other_alone,
);

fn nothing_is_closed_for_a_vanished_recommendation_a_failed_render_or_outside_the_scope(forge: &TestForge) {
    let site = Site::new(forge, &["api", "web"], "");
    site.run(&[wants("web", "500m/2Gi")]);
    let pull = site.only_open();
    let settled = [wants("web", "1/1Gi"), vpa("staging", "web", &[("app", "1/1Gi")])];
    site.run(&[]);
    site.run(&[vpa("prod", "web", &[])]);
    site.run_with(&settled, &["--env", "staging"]).exits(0);
    site.run_with(&settled, &["--namespace", "staging"]).exits(0);
    assert_eq!(site.only_open(), pull);

    site.write("main", "apps/web/base/app.yaml", "kind: [");
    assert_eq!(actions(&site.run_with(&settled, &[]).exits(1)), ["skipped prod/web"]);
    assert_eq!(site.only_open(), pull);
    site.change("main", |repo| drop(repo.git(&["rm", "-rq", "apps/web"])));
    assert_eq!(site.run(&settled), ["closed prod/web"]);
}

fn run_on(site: &Site<'_>, clusters: &[(&str, Value)]) -> Run {
    let mut command = site.bot(&[]);
    for (name, object) in clusters {
        std::fs::write(site.repo.beside(name), object.to_string()).unwrap();
        command.arg(format!("--snapshot={name}={}", site.repo.beside(name).display()));
    }
    let run = Run::of(&mut command).exits(0);
    site.forge.settle();
    run
}

fn another_clusters_job_raises_but_never_lowers_or_closes(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    run_on(&site, &[("eu", wants("web", "2100m/1Gi"))]);
    let pull = site.only_open();
    for target in ["1/1Gi", "1500m/512Mi"] {
        run_on(&site, &[("us", wants("web", target))]).says(&["one job that reads them all"]);
        assert_eq!(site.only_open(), pull);
    }
    assert_eq!(actions(&run_on(&site, &[("us", wants("web", "3100m/1Gi"))])), ["updated prod/web"]);
    run_on(&site, &[("eu", wants("web", "2100m/1Gi"))]);
    assert!(site.diff(&site.only_open().branch).contains("3100m"));
    let both = ["eu", "us"].map(|name| (name, wants("web", "1/1Gi")));
    assert_eq!(actions(&run_on(&site, &both)), ["closed prod/web"]);
}

fn a_job_that_lacks_the_other_clusters_word_keeps_a_cut_or_withdraws_it(forge: &TestForge) {
    let site = Site::of(forge, repository(&["web"], &CONFIG.replace("prod: {", "prod: {clusters: [eu, us], ")));
    run_on(&site, &[("eu", wants("web", "300m/1Gi")), ("us", wants("web", "500m/1Gi"))]);
    let pull = site.only_open();
    run_on(&site, &[("eu", wants("web", "300m/1Gi"))]).says(&["did not read cluster `us`"]);
    assert_eq!(actions(&run_on(&site, &[("asia", wants("web", "1/1Gi"))])), [""; 0]);
    assert_eq!(site.only_open(), pull);
    assert_eq!(site.refs().matches("refs/rightsizer/ledger/").count(), 2);

    assert_eq!(actions(&run_on(&site, &[("eu", wants("web", "1/1Gi"))])), ["closed prod/web"]);
}

fn a_job_in_each_cluster_cuts_to_the_largest_need(forge: &TestForge) {
    // Only its ledger tells the job of `prod-eu` that `prod-us` is there.
    let site = Site::of(forge, repository(&["web"], &CONFIG.replace("prod: {", "prod: {clusters: ['prod-*'], ")));
    let job = |cluster, target| actions(&run_on(&site, &[(cluster, wants("web", target))]));
    assert_eq!(job("prod-us", "1/1Gi"), [""; 0]);
    assert_eq!(job("prod-eu", "600m/300Mi"), [""; 0]);
    assert_eq!(job("prod-us", "200m/700Mi"), ["opened prod/web"]);
    let pull = site.only_open();
    let diff = site.diff(&pull.branch);
    assert!(
        diff.contains("600m") && diff.contains("700Mi") && pull.body.contains("`prod-eu`, `prod-us`"),
        "{diff}{pull:?}"
    );
    job("prod-eu", "600m/300Mi");
    assert_eq!((site.only_open().head_sha, site.only_open().title), (pull.head_sha, pull.title));

    assert_eq!(job("prod-eu", "1/1Gi"), ["closed prod/web"]);
    job("prod-us", "200m/700Mi");
    assert_eq!(forge.open_pulls(), []);
}

fn jobs_for_discovered_environments_leave_each_other_alone(forge: &TestForge) {
    let site = Site::of(forge, repository(&["web"], "policy: {soak: 0s}\n"));
    assert_eq!(actions(&run_on(&site, &[("eu", wants("web", "2/1Gi"))])), ["opened eu-prod/web"]);
    let staging = vpa("staging", "web", &[("app", "2/1Gi")]);
    assert_eq!(actions(&run_on(&site, &[("us", staging)])), ["opened us-staging/web"]);
    assert_eq!(forge.open_pulls().len(), 2);
}
