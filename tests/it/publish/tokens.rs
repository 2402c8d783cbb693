//! No token reaches a renderer, which works on what anyone with a pull request can write.

use std::fs;
use std::os::unix::fs::PermissionsExt;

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

#[test]
#[ignore = "needs kustomize and helm; run scripts/test"]
fn no_token_reaches_a_renderers_arguments_or_environment() {
    let repo = repository(&["web"], CONFIG);
    repo.write("api/Chart.yaml", "apiVersion: v2\nname: api\nversion: 1.0.0\n");
    repo.write("api/values.yaml", "resources: {requests: {cpu: 1, memory: 1Gi}}\n");
    repo.write("api/templates/app.yaml", TEMPLATE).commit("Add a chart");

    // Each renderer is wrapped in a script that notes what it was given.
    let wrappers = repo.beside("wrappers");
    fs::create_dir(&wrappers).unwrap();
    for name in ["kustomize", "helm"] {
        let (wrapper, real) = (wrappers.join(name), which::which(name).unwrap());
        let script = format!("#!/bin/sh\n(echo \"$@\"; env) >>\"$0.log\"\nexec '{}' \"$@\"\n", real.display());
        fs::write(&wrapper, script).unwrap();
        fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
    }

    let forge = TestForge::github();
    let site = Site::of(&forge, repo);
    let mut command = site.command(&[wants("api", "2/1Gi"), wants("web", "2/1Gi")], &[]);
    command.env("PATH", format!("{}:{}", wrappers.display(), std::env::var("PATH").unwrap()));
    command.envs(["GITHUB_TOKEN", "GITEA_TOKEN", "RIGHTSIZER_APP_KEY"].map(|name| (name, &forge.token)));
    assert_eq!(actions(&Run::of(&mut command).exits(0)), ["opened prod/api", "opened prod/web"]);

    for (name, verb) in [("kustomize", "build"), ("helm", "template")] {
        let given = fs::read_to_string(wrappers.join(format!("{name}.log"))).unwrap();
        assert!(given.contains(verb) && given.contains("HOME=") && !given.contains(&forge.token), "{given}");
    }
}
