//! Charts in another git repository, which is a private one on Gitea.

use super::*;
use crate::support::forge::TestForge;

/// The chart asks for one core at the tag `v1.0.0`, for three on `main`, and for four with `large.yaml`.
/// Its library is beside it. Also gives the commit of the tag.
fn charts() -> (TestForge, String) {
    let (forge, repo) = (TestForge::gitea(), shop(SIZED, &[]));
    write_chart(&repo, "charts/lib", "", &[]);
    let dependency = "dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]\n";
    repo.write("charts/shop/Chart.yaml", &(repo.read("charts/shop/Chart.yaml") + dependency));
    repo.write(
        "charts/lib/templates/_web.tpl",
        &format!("{{{{ define \"web\" }}}}{}{{{{ end }}}}", template("web", RESOURCES)),
    );
    repo.write("charts/shop/templates/web.yaml", "{{ include \"web\" . }}\n");
    repo.write("large.yaml", &SIZED.replace("cpu: 1", "cpu: 4"));
    let tagged = repo.commit("Release");
    repo.git(&["tag", "-a", "-m", "Release", "v1.0.0"]);
    repo.write("charts/shop/values.yaml", &SIZED.replace("cpu: 1", "cpu: 3")).commit("Grow");
    forge.push(repo.path(), &["main", "v1.0.0"]);
    (forge, tagged)
}

fn with_login(repo: &Repo, command: &str, login: &str) -> Run {
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "8/-")])]);
    let mut command = repo.command(&[command, "--output", "json", "--snapshot", &snapshot]);
    Run::of(command.env("XDG_CACHE_HOME", repo.beside("cache")).env("RIGHTSIZER_CHART_LOGINS", login))
}

fn deploying(objects: &[Value]) -> Repo {
    let repo = Repo::new();
    repo.git(&["remote", "add", "origin", "https://git.example.com/acme/gitops.git"]);
    repo.write("shop/release.yaml", &crate::harness::yaml(objects));
    repo.write(".rightsizer.yaml", "remoteHosts: [127.0.0.1]\n");
    repo
}

#[test]
#[ignore = "needs helm and Gitea; run scripts/test"]
fn a_release_takes_its_chart_from_the_revision_that_its_source_names() {
    let (forge, tagged) = charts();
    let release = |reference: Value| {
        let chart =
            json!({"spec": {"chart": "./charts/shop", "sourceRef": {"kind": "GitRepository", "name": "charts"}}});
        let repo = deploying(&[
            json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": "charts"}, "spec": {"url": forge.git_url, "ref": reference}}),
            json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "shop"}, "spec": {"chart": chart}}),
        ]);
        repo.write("shop/kustomization.yaml", "namespace: prod\nresources: [release.yaml]\n").commit("Set up");
        repo
    };
    for (reference, cpu) in [
        (json!({"branch": "main"}), "3"),
        (json!({"semver": "1.x"}), "1"),
        (json!({"branch": "main", "commit": tagged}), "1"),
    ] {
        let repo = release(reference);
        assert_eq!(with_login(&repo, "apply", &forge.person_url()).exits(0).json()["changes"][0]["from"], cpu);
        assert_eq!(touched(&repo), ["shop/release.yaml"]);
        if repo.read("shop/release.yaml").contains(&tagged) {
            // Without a login, only the cache can answer.
            assert_eq!(with_login(&repo, "plan", "").exits(0).json()["coverage"]["workloads"], 1);
        }
    }
    let repo = release(json!({"tag": "v9"}));
    with_login(&repo, "plan", "").says(&["access was refused", "RIGHTSIZER_CHART_LOGINS"]);
    with_login(&repo, "plan", &forge.person_url()).says(&["has no branch, tag or commit `refs/tags/v9`"]);
    repo.write(".rightsizer.yaml", "");
    with_login(&repo, "plan", &forge.person_url()).exits(0).says(&["remote-host"]);
}

#[test]
#[ignore = "needs helm and Gitea; run scripts/test"]
fn an_application_reads_values_from_both_repositories() {
    let (forge, _) = charts();
    let helm = json!({"valueFiles": ["../../large.yaml", "$own/prod.yaml"]});
    let sources = json!([
        {"repoURL": forge.git_url, "targetRevision": "v1.0.0", "path": "charts/shop", "helm": helm},
        {"repoURL": "https://git.example.com/acme/gitops.git", "ref": "own"},
    ]);
    let spec = json!({"destination": {"name": "in-cluster", "namespace": "prod"}, "sources": sources});
    let repo = deploying(&[
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "shop", "namespace": "argocd"}, "spec": spec}),
    ]);
    repo.write("prod.yaml", "replicas: 2\n").commit("Set up");
    assert_eq!(with_login(&repo, "apply", &forge.person_url()).exits(0).json()["changes"][0]["from"], "4");
    assert_eq!(touched(&repo), ["prod.yaml"]);
}
