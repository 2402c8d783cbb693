//! An environment of the config that matches nothing. The repository has the overlays `prod` and `staging`.

use crate::harness::{Repo, container, deployment, vpa};

fn repo(environments: &str) -> Repo {
    let repo = Repo::with_overlays(&[deployment("web", &[container("app", "1/1Gi", "")])]);
    repo.write(".rightsizer.yaml", &format!("environments: {{{environments}}}\n"));
    repo
}

fn snapshot(repo: &Repo) -> String {
    repo.snapshot(&[vpa("prod", "web", &[("app", "1/1Gi")])])
}

#[test]
fn it_counts_only_where_the_run_could_have_seen_a_match() {
    let listed = "prod: {apps: [{path: overlays/prod}]}";
    for (environments, flags, is_unused) in [
        ("prod: {}, staging: {}", "", false),
        ("production: {}", "", true),
        ("production: {}", "--env prod", false),
        ("production: {}", "--namespace prod", false),
        ("production: {clusters: [us]}", "--cluster eu", false),
        ("eu-prod: {}, us-prod: {}", "--cluster eu", false),
        ("eu-production: {}", "--cluster eu", true),
        ("prod: {}", "--cluster eu", false),
        ("live: {namespaces: [pr*]}", "", false),
        ("live: {namespaces: [pr*], paths: [overlays/staging]}", "", true),
        ("all: {paths: [overlays]}, live: {namespaces: [prod]}", "", true),
        ("eu-prod: {}", "", true),
        (listed, "", false),
        (&format!("{listed}, staging: {{}}"), "", true),
        (&format!("{listed}, test: {{apps: [{{path: 'tests/*'}}]}}"), "", true),
        (&format!("{listed}, test: {{apps: [{{path: 'tests/*'}}]}}"), "--env prod", false),
    ] {
        let repo = repo(environments);
        let snapshot = snapshot(&repo);
        let args = ["plan", "-o", "json", "--snapshot", &snapshot].into_iter().chain(flags.split_whitespace());
        let codes = repo.run(&Vec::from_iter(args)).exits(0).codes();
        assert_eq!(codes.contains(&"unused-config".to_owned()), is_unused, "{environments} {flags}");
    }
}

#[test]
fn every_command_warns_of_it() {
    let repo = repo("production: {automerge: off}");
    let snapshot = snapshot(&repo);
    for command in ["plan", "apply", "explain prod/web", "doctor", "review --base main"] {
        let args = command.split(' ').chain(["-o", "json", "--snapshot", &snapshot]);
        repo.run(&Vec::from_iter(args)).says(&["`production` matches nothing", "`prod`, `staging`"]);
    }
    repo.run(&["apply", "--offline"]).exits(0).says(&["unused-config"]);
}
