//! Sizing through the real `helm`: what the tests of charts, Applications, releases and repositories share.

mod argo;
mod charts;
mod cooldown;
mod cost;
mod flux;
mod git;
mod registry;
mod remote;

use serde_json::{Value, json};

use crate::harness::{Repo, Run, vpa};

const RESOURCES: &str = "{{ toJson .Values.resources }}";
const PRESET: &str = "{{ if .Values.resources }}{{ toJson .Values.resources }}{{ else }}\
    {requests: {cpu: 1, memory: 1Gi, ephemeral-storage: 50Mi}, limits: {memory: 4Gi}}{{ end }}";
const SIZED: &str = "resources:\n  requests:\n    cpu: 1\n    memory: 1Gi\n";

/// A Deployment whose one container, `app`, has this template text as its resources.
fn template(name: &str, resources: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {name}\nspec:\n  template:\n    spec:\n      \
         containers:\n      - name: app\n        image: example.com/app:1\n        resources: {resources}\n"
    )
}

/// Writes a chart that is named after its directory, with a template for each name and resources.
fn write_chart(repo: &Repo, directory: &str, values: &str, workloads: &[(&str, &str)]) {
    let name = directory.rsplit('/').next().unwrap();
    repo.write(&format!("{directory}/Chart.yaml"), &format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"));
    repo.write(&format!("{directory}/values.yaml"), values);
    for (name, resources) in workloads {
        repo.write(&format!("{directory}/templates/{name}.yaml"), &template(name, resources));
    }
}

/// A repository with `charts/shop`.
fn shop(values: &str, workloads: &[(&str, &str)]) -> Repo {
    let repo = Repo::new();
    write_chart(&repo, "charts/shop", values, workloads);
    repo
}

/// Installs `charts/shop` once in each environment, with these values files.
fn configure(repo: &Repo, environments: &[(&str, &[&str])]) {
    let environment = |(name, values): &(&str, &[&str])| {
        let app = json!({"chart": "charts/shop", "release": "shop", "namespace": name, "values": values});
        (name.to_string(), json!({"apps": [app]}))
    };
    repo.write(
        ".rightsizer.yaml",
        &json!({"environments": environments.iter().map(environment).collect::<Value>()}).to_string(),
    );
}

/// Runs a command with a VPA in `prod` for each workload and target.
fn run(repo: &Repo, command: &str, targets: &[(&str, &str)]) -> Run {
    let vpas: Vec<Value> = targets.iter().map(|(name, target)| vpa("prod", name, &[("app", target)])).collect();
    let mut command = repo.command(&[command, "--output", "json", "--snapshot", &repo.snapshot(&vpas)]);
    Run::of(command.env("XDG_CACHE_HOME", repo.beside("cache")))
}

/// Commits, applies, and checks that a second plan finds nothing more to change.
#[track_caller]
fn apply(repo: &Repo, targets: &[(&str, &str)]) -> Run {
    repo.commit("Set up");
    let applied = run(repo, "apply", targets).exits(0);
    assert_eq!(changes(&run(repo, "plan", targets).exits(0)), [""; 0], "after {applied:?}");
    applied
}

/// As `web requests.cpu 250m`.
fn changes(run: &Run) -> Vec<String> {
    let describe =
        |change: &Value| ["name", "field", "to"].map(|key| change[key].as_str().unwrap_or("unset")).join(" ");
    run.json()["changes"].as_array().unwrap().iter().map(describe).collect()
}

/// The files that differ from the last commit.
fn touched(repo: &Repo) -> Vec<String> {
    repo.git(&["add", "-A"]);
    repo.git(&["diff", "--cached", "--name-only"]).lines().map(str::to_owned).collect()
}

#[track_caller]
fn message(run: &Run, code: &str) -> String {
    let report = run.json();
    let finding = report["findings"].as_array().unwrap().iter().find(|finding| finding["code"] == code);
    finding.unwrap_or_else(|| panic!("no {code} in {report:#}"))["message"].as_str().unwrap().to_owned()
}
