//! What is stored on forges, and so must be read by every later release.

use super::*;
use crate::lifecycle::value::{Allocation, Resize};

#[test]
fn a_marker_of_version_1_is_read_and_written_as_it_was_released() {
    let released = include_str!("../../../tests/formats/marker-v1.md");
    let target = WorkloadKey { app: "apps/web/prod".into(), ..WorkloadKey::of(&cpu("web", 0, 0)) };
    let key = |resource| ResizeKey { target: target.clone(), container: "app".into(), resource };
    let size = |request: &str, limit: &str| Allocation { request: request.parse().ok(), limit: limit.parse().ok() };
    let cut = Resize { from: size("1", "none"), to: size("250m", "none"), unwritten: true, ..Resize::default() };
    let rise = Resize { from: size("none", "2Gi"), to: size("1Gi", "2560Mi"), urgent: true, ..Resize::default() };
    let marker = Marker {
        environment: "prod".into(),
        base: "main".into(),
        clusters: ["eu".into(), "us".into()].into(),
        values: [(key(Resource::Cpu), cut), (key(Resource::Memory), rise)].into(),
        upkeep: [target.clone()].into(),
        progress: Progress {
            commit: "0123456789abcdef0123456789abcdef01234567".into(),
            unfinished: true,
            labelled_urgent: true,
            automerge: Some(Stage::Enabled),
            disputed: true,
            withdrawn: true,
        },
    };
    assert_eq!(marker.stamp("The description.\n"), released);
    assert_eq!(Marker::in_body(released), Ok(Some(marker)));
}

#[test]
fn branches_have_the_names_that_they_were_released_with() {
    let target = WorkloadKey { app: "apps/web/prod".into(), ..WorkloadKey::of(&cpu("web", 0, 0)) };
    let groupings = [GroupBy::App, GroupBy::Environment, GroupBy::Namespace, GroupBy::Workload];
    let names = ["apps-web-prod-8bc9d784", "all", "shop", "shop-Deployment-web-84b75d05"];
    let branch = |group_by| {
        let mut config = Config::default();
        config.pull_requests.group_by = group_by;
        branch_of(&config, &target)
    };
    assert_eq!(groupings.map(branch), names.map(|name| format!("rightsizer/prod/{name}")));
}

#[test]
fn the_first_marker_counts_and_survives_any_name_and_text_above_it() {
    let mut world = World::new();
    world.run([cpu("--> @all\n<!--", 1000, 500)]);
    let marker = world.branches[0].marker.clone().unwrap();
    let body = marker.stamp("text");
    assert_eq!(marker.stamp(&body), body);
    assert_eq!(Marker::in_body(&body.replace('\n', "\r\n")), Ok(Some(marker.clone())));
    let annotated = format!("Not now.\n\n{body}\n{}", Marker::default().stamp(""));
    assert_eq!(Marker::in_body(&annotated), Ok(Some(marker.clone())));
    assert_eq!(marker.stamp(&format!("Not now.\n\n{body}")), marker.stamp("Not now.\n\ntext"));
    assert_eq!(Marker::in_body(&body.replace(" v1 ", " v2 ")), Err(Newer));
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let mut bytes = body.clone().into_bytes();
        bytes[random.usize(..body.len())] = random.alphanumeric() as u8;
        let damaged = Marker::in_body(&String::from_utf8(bytes).unwrap()).ok().flatten();
        assert!(damaged.is_none_or(|damaged| damaged.values.len() <= 1));
    }
}
