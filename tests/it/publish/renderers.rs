//! What `run` gives its renderers, and how it bears their failures.

use std::fs;

use super::site::{Site, actions, repository, wants};
use crate::harness::Run;
use crate::support::forge::TestForge;

const CONFIG: &str = "\
environments:
  prod:
    apps:
      - {path: apps/web/prod}
      - {chart: api, release: api, namespace: prod}
";

const TEMPLATE: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  template:
    spec:
      containers:
        - name: app
          resources: {{ toJson .Values.resources }}
";

/// A renderer works on what anyone with a pull request can write.
#[test]
#[ignore = "needs kustomize and helm; run scripts/test"]
fn no_token_reaches_a_renderers_arguments_or_environment() {
    let repo = repository(&["web"], CONFIG);
    repo.write("api/Chart.yaml", "apiVersion: v2\nname: api\nversion: 1.0.0\n");
    repo.write("api/values.yaml", "resources: {requests: {cpu: 1, memory: 1Gi}}\n");
    repo.write("api/templates/app.yaml", TEMPLATE).commit("Add a chart");

    let path = repo.wrap(&["kustomize", "helm"], r#"(echo "$@"; env) >>"$0.log""#);
    let forge = TestForge::github();
    let site = Site::of(&forge, repo);
    let mut command = site.command(&[wants("api", "2/1Gi"), wants("web", "2/1Gi")], &[]);
    command.env("PATH", path);
    command
        .envs(["GITHUB_TOKEN", "GITEA_TOKEN", "GITLAB_TOKEN", "RIGHTSIZER_APP_KEY"].map(|name| (name, &forge.token)));
    assert_eq!(actions(&Run::of(&mut command).exits(0)), ["opened prod/api", "opened prod/web"]);

    for (name, verb) in [("kustomize", "build"), ("helm", "template")] {
        let given = fs::read_to_string(site.repo.beside(&format!("wrappers/{name}.log"))).unwrap();
        assert!(given.contains(verb) && given.contains("HOME=") && !given.contains(&forge.token), "{given}");
    }
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn a_renderer_that_is_killed_fails_the_run_and_closes_nothing() {
    let forge = TestForge::github();
    let site = Site::new(&forge, &["web"], "");
    let cluster = [wants("web", "2/1Gi")];
    assert_eq!(site.run(&cluster), ["opened prod/web"]);
    let branch = site.only_open().branch;
    let before = site.visit(&branch);

    let path = site.repo.wrap(&["kustomize"], "kill -KILL $$");
    let run = Run::of(site.command(&[wants("web", "3/1Gi")], &[]).env("PATH", path)).exits(1);
    run.says(&["render-failed", "SIGKILL"]);
    assert_eq!((site.only_open().branch, site.visit(&branch)), (branch, before));
    assert_eq!(site.run(&[wants("web", "3/1Gi")]), ["updated prod/web"]);
}
