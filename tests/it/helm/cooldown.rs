//! A person's raise in git holds a cut, in whichever layer of a release it was made.

use super::*;

const APPLICATION: &str = "\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec:
  destination: {server: 'https://kubernetes.default.svc', namespace: prod}
  source:
    repoURL: https://git.example.com/gitops.git
    path: charts/shop
    helm: {valuesObject: VALUES}
";

const RELEASE: &str = "\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: prod}
spec:
  chart: {spec: {chart: ./charts/shop, sourceRef: {kind: GitRepository, name: flux-system}}}
  values: VALUES
";

/// Commits one core and plans a cut, then writes three cores to `file`, in place of the `VALUES` of `text`.
#[track_caller]
fn check(repo: &Repo, file: &str, text: &str) {
    let targets = [("web", "250m/1Gi")];
    repo.commit("Set up");
    assert_eq!(changes(&run(repo, "plan", &targets).exits(0)), ["web requests.cpu 250m"]);

    let raise =
        repo.write(file, &text.replace("VALUES", "{resources: {requests: {cpu: 3, memory: 1Gi}}}")).commit("Raise");
    repo.write("README", "other").commit("Change something else");
    let held = run(repo, "plan", &targets).exits(0);
    assert_eq!(changes(&held), [""; 0]);
    assert!(message(&held, "cooldown").contains(&raise[..12]), "{held:?}");
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn in_a_values_file_that_may_be_new_or_in_the_chart() {
    for file in ["common.yaml", "prod.yaml", "charts/shop/values.yaml"] {
        let repo = shop(SIZED, &[("web", RESOURCES)]);
        configure(&repo, &[("prod", &["common.yaml", "prod.yaml"])]);
        check(repo.write("common.yaml", "{}"), file, "VALUES");
    }
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn in_an_applications_inline_values() {
    let repo = shop(SIZED, &[("web", RESOURCES)]);
    check(repo.write("shop.yaml", &APPLICATION.replace("VALUES", "{tag: v1}")), "shop.yaml", APPLICATION);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn in_a_helm_release() {
    let repo = shop(SIZED, &[("web", RESOURCES)]);
    repo.write("prod/kustomization.yaml", "resources: [shop.yaml]\n");
    check(repo.write("prod/shop.yaml", &RELEASE.replace("VALUES", "{tag: v1}")), "prod/shop.yaml", RELEASE);
}
