//! How often Helm and kustomize run: at rest, in history, and for releases that share a file.

use std::fs;

use super::*;

const VALUES: &str = "{resources: {requests: {cpu: 1, memory: 1Gi}}}";
const NAMES: [&str; 3] = ["a", "b", "c"];

/// A chart whose Deployment is named after its release.
fn chart() -> Repo {
    let repo = shop("resources: {}\n", &[]);
    repo.write("charts/shop/templates/web.yaml", &template("{{ .Release.Name }}", RESOURCES));
    repo
}

fn release(name: &str, values: &str) -> String {
    format!(
        "---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: {name}}}\nspec:\n  chart:\n    \
         spec: {{chart: ./charts/shop, sourceRef: {{kind: GitRepository, name: flux-system}}}}\n  values: {values}\n"
    )
}

fn application(name: &str, values: &str) -> String {
    format!(
        "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}, namespace: argocd}}\nspec:\n  \
         destination: {{name: in-cluster, namespace: prod}}\n  source:\n    repoURL: https://git.example.com/gitops.git\n    \
         path: charts/shop\n    helm:\n      valuesObject: {values}\n"
    )
}

fn with_releases(names: &[&str]) -> Repo {
    let repo = chart();
    repo.write("prod/all.yaml", &String::from_iter(names.iter().map(|name| release(name, VALUES))));
    repo.write("prod/kustomization.yaml", "namespace: prod\nresources: [all.yaml]\n").commit("Set up");
    repo
}

/// With how often `helm template` and `kustomize build` ran. Both programs first run the shell's `line`.
fn counted(repo: &Repo, command: &str, names: &[&str], target: &str, line: &str) -> (Run, [usize; 2]) {
    let log = repo.beside("log");
    fs::write(&log, "").unwrap();
    let path = repo.wrap(&["helm", "kustomize"], &format!("echo \"$1\" >>'{}'\n{line}", log.display()));
    let vpas = Vec::from_iter(names.iter().map(|name| vpa("prod", name, &[("app", target)])));
    let mut command = repo.command(&[command, "--output", "json", "--snapshot", &repo.snapshot(&vpas)]);
    let run = Run::of(command.env("XDG_CACHE_HOME", repo.beside("cache")).env("PATH", path)).exits(0);
    (run, ["template", "build"].map(|verb| fs::read_to_string(&log).unwrap().matches(verb).count()))
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_release_at_rest_is_rendered_again_only_for_a_reason() {
    let repo = with_releases(&["a"]);
    let renders = |version: &str| {
        let line = format!("[ $1 = version ] && echo {version} && exit");
        let (run, [renders, _]) = counted(&repo, "plan", &["a"], "1/1Gi", &line);
        assert_eq!((changes(&run).len(), &run.json()["coverage"]["workloads"]), (0, &json!(1)));
        renders
    };
    assert_eq!([renders("v1"), renders("v1"), renders("v2")], [1, 0, 1]);
    repo.write("charts/shop/files/any.txt", "A template may read this.");
    assert_eq!(renders("v2"), 1);
    repo.write("prod/all.yaml", &release("a", &VALUES.replace("cpu: 1", "cpu: 1000m")));
    assert_eq!(renders("v2"), 1);

    let kept = repo.beside("cache/rightsizer/renders");
    kept.read_dir().unwrap().for_each(|entry| fs::write(entry.unwrap().path(), "[]").unwrap());
    assert_eq!([renders("v2"), renders("v2")], [1, 0]);
    fs::remove_dir_all(&kept).and_then(|()| fs::write(&kept, "Nothing can be kept here.")).unwrap();
    assert_eq!(renders("v2"), 1);
}

#[test]
#[ignore = "needs helm and kustomize; run scripts/test"]
fn a_proof_renders_afresh_and_a_siblings_commits_cost_no_render() {
    let repo = with_releases(&["a", "b"]);
    counted(&repo, "plan", &["a"], "1/1Gi", "");
    let plan = || counted(&repo, "plan", &["a"], "250m/1Gi", "").1[0];
    // Two to find the key, and two for the proof.
    assert_eq!(plan(), 4);
    for replicas in 1..4 {
        let sibling = release("b", &format!("{{replicas: {replicas}}}"));
        repo.write("prod/all.yaml", &(release("a", VALUES) + &sibling)).commit("Scale the other one");
    }
    // And one for the sibling as it is now.
    assert_eq!(plan(), 5);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn applications_in_one_file_cost_no_more_than_apart() {
    let repo = chart();
    let file = |values: &str| {
        String::from_iter(NAMES.map(|name| application(name, values))) + &application("unwatched", VALUES)
    };
    repo.write("argocd/all.yaml", &file(VALUES)).commit("Set up");
    assert_eq!(counted(&repo, "apply", &NAMES, "250m/1Gi", "").1[0], 4 + 3 * 4);
    assert_eq!(repo.read("argocd/all.yaml"), file(&VALUES.replace("cpu: 1", "cpu: 250m")));
}

#[test]
#[ignore = "needs helm and kustomize; run scripts/test"]
fn releases_that_share_their_overrides_share_the_builds_of_their_proofs() {
    let repo = with_releases(&NAMES);
    repo.write("overlay/kustomization.yaml", "resources: [../prod]\n").commit("Add an overlay");
    let (run, [_, builds]) = counted(&repo, "apply", &NAMES, "2/1Gi", "");
    assert_eq!(changes(&run), NAMES.map(|name| format!("{name} requests.cpu 2")));
    assert_eq!(touched(&repo), ["overlay/kustomization.yaml", "overlay/rightsized.yaml"]);
    // Before and after, for the releases and for their directory. Two threads may both be first.
    assert!(builds <= 8, "{builds}");
    assert_eq!(changes(&counted(&repo, "plan", &NAMES, "2/1Gi", "").0), [""; 0]);
}

#[test]
#[ignore = "needs helm and kustomize; run scripts/test"]
fn a_release_that_fails_its_proof_holds_no_neighbour_back() {
    let repo = with_releases(&NAMES);
    let leak = "{{ if eq .Release.Name \"b\" }}\n{apiVersion: v1, kind: ConfigMap, metadata: {name: leak}, \
                data: {file: '{{ .Values.resources.requests.cpu }}'}}\n{{ end }}\n";
    repo.write("charts/shop/templates/leak.yaml", leak).commit("Derive a file");
    let (run, _) = counted(&repo, "apply", &NAMES, "2/1Gi", "");
    assert!(message(&run, "unverified").contains("data.file of ConfigMap leak"));
    let raised = VALUES.replace("cpu: 1", "cpu: \"2\"");
    assert_eq!(repo.read("prod/all.yaml"), release("a", &raised) + &release("b", VALUES) + &release("c", &raised));
}

#[test]
#[ignore = "needs helm and kustomize; run scripts/test"]
fn a_release_that_is_deployed_twice_stays_though_both_want_the_same() {
    let repo = chart();
    repo.write("apps/all.yaml", &release("a", VALUES));
    let environment = |name: &str| json!({"apps": [{"path": "apps", "namespace": name}]});
    let config = json!({"environments": {"prod": environment("prod"), "staging": environment("staging")}});
    repo.write(".rightsizer.yaml", &config.to_string()).commit("Set up");
    let vpas = ["prod", "staging"].map(|namespace| vpa(namespace, "a", &[("app", "2/1Gi")]));
    repo.run(&["apply", "--output", "json", "--snapshot", &repo.snapshot(&vpas)]).exits(0).says(&["shared"]);
    assert!(repo.is_clean());
}

#[test]
#[ignore = "needs helm and kustomize; run scripts/test"]
fn a_release_that_is_refused_has_its_keys_traced_once() {
    let repo = with_releases(&["a"]);
    let leak = "{apiVersion: v1, kind: ConfigMap, metadata: {name: leak}, data: {file: '{{ .Values.resources }}'}}";
    repo.write("charts/shop/templates/leak.yaml", leak).commit("Derive a file");
    let trials = repo.beside("trials");
    let (run, _) = counted(&repo, "plan", &["a"], "2/2Gi", &format!("echo \"$*\" >>'{}'", trials.display()));
    assert!(message(&run, "unverified").contains("data.file of ConfigMap leak"));
    // Both resources and then each alone were tried, each in several places.
    assert_eq!(fs::read_to_string(trials).unwrap().matches("trial.yaml").count(), 2);
}
