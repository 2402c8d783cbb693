//! Charts from a repository or a registry.

use super::registry::{Registry, helm};
use super::*;

const TARGETS: &[(&str, &str)] = &[("web", "2/-")];

fn using(repository: &str, version: &str, hosts: &[&str]) -> Repo {
    let app = json!({
        "chart": "shop", "repository": repository, "version": version, "namespace": "prod", "values": ["prod.yaml"],
    });
    let repo = Repo::new();
    repo.write(
        ".rightsizer.yaml",
        &json!({"remoteHosts": hosts, "environments": {"prod": {"apps": [app]}}}).to_string(),
    );
    repo
}

/// The chart's default request, which tells its versions apart.
#[track_caller]
fn cpu_before(run: Run) -> Value {
    run.exits(0).json()["changes"][0]["from"].clone()
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn the_pinned_version_is_fetched_once() {
    let registry = Registry::start();
    for repository in [format!("http://{}", registry.host), format!("oci://{}/charts", registry.host)] {
        let repo = using(&repository, "1.0.0", &[&registry.host]);
        assert_eq!(cpu_before(run(&repo, "plan", TARGETS)), "1");
        let requests = registry.requests();
        apply(&repo, TARGETS);
        assert_eq!(registry.requests(), requests);
        assert_eq!(repo.read("prod.yaml"), "resources:\n  requests:\n    cpu: \"2\"\n");
    }
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_damaged_chart_in_the_cache_is_fetched_again() {
    let registry = Registry::start();
    let repo = using(&format!("http://{}", registry.host), "1.0.0", &[&registry.host]);
    assert_eq!(cpu_before(run(&repo, "plan", TARGETS)), "1");
    let only = |directory: std::path::PathBuf| directory.read_dir().unwrap().next().unwrap().unwrap().path();
    let chart = only(only(repo.beside("cache/rightsizer/charts-v2"))).join("chart");

    std::fs::remove_dir_all(chart.join("templates")).unwrap();
    assert_eq!(cpu_before(run(&repo, "plan", TARGETS)), "1");
    std::fs::write(chart.join("values.yaml"), "").unwrap();
    assert_eq!(cpu_before(run(&repo, "plan", TARGETS)), "1");
    let requests = registry.requests();
    assert_eq!(cpu_before(run(&repo, "plan", TARGETS)), "1");
    assert_eq!(registry.requests(), requests);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_range_takes_the_newest_and_a_missing_version_is_an_error() {
    let registry = Registry::start();
    for repository in [format!("http://{}/", registry.host), format!("oci://{}/charts", registry.host)] {
        assert_eq!(cpu_before(run(&using(&repository, "^1", &[&registry.host]), "plan", TARGETS)), "4");
        run(&using(&repository, "2.0.0", &[&registry.host]), "plan", TARGETS)
            .exits(1)
            .says(&["render-failed", "`shop`"]);
    }
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_host_that_is_not_allowed_is_never_asked() {
    let (registry, other) = (Registry::start(), Registry::start());
    let repository = format!("http://{}", registry.host);
    let warning = message(&run(&using(&repository, "1.0.0", &[]), "plan", TARGETS).exits(0), "remote-host");
    assert!(warning.contains("127.0.0.1") && warning.contains("remoteHosts"));
    assert_eq!(registry.requests(), 0);

    registry.list_archives_at(&format!("http://{}/", other.host));
    run(&using(&repository, "1.0.0", &[&registry.host]), "plan", TARGETS).exits(0).says(&["remote-host"]);
    assert_eq!(other.requests(), 0);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_schema_fetches_nothing() {
    let registry = Registry::start();
    let repo = shop(SIZED, &[("web", RESOURCES)]);
    repo.write(
        "charts/shop/values.schema.json",
        &json!({"$ref": format!("http://{}/schema.json", registry.host)}).to_string(),
    );
    configure(&repo, &[("prod", &["prod.yaml"])]);
    assert_eq!(cpu_before(run(&repo, "plan", TARGETS)), "1");
    assert_eq!(registry.requests(), 0);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_dependency_is_fetched_at_its_locked_version() {
    let registry = Registry::start();
    let dependency = |version| {
        format!("dependencies:\n- {{name: shop, version: {version}, repository: 'http://{}'}}\n", registry.host)
    };
    let repo = Repo::new();
    repo.write("wrapper/Chart.yaml", &format!("apiVersion: v2\nname: wrapper\nversion: 1.0.0\n{}", dependency("^1")));
    repo.write("wrapper/Chart.lock", &dependency("1.0.0"));
    let config = json!({"remoteHosts": [registry.host], "environments": {"prod": {"apps": [{"chart": "wrapper", "namespace": "prod"}]}}});
    repo.write(".rightsizer.yaml", &config.to_string());
    assert_eq!(cpu_before(apply(&repo, TARGETS)), "1");
    assert_eq!(repo.read("wrapper/values.yaml"), "shop:\n  resources:\n    requests:\n      cpu: \"2\"\n");
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_release_finds_its_chart_through_its_source() {
    let registry = Registry::start();
    let artifact = |reference| json!({"url": format!("oci://{}/charts/shop", registry.host), "ref": reference});
    let by_reference = json!({"chartRef": {"kind": "OCIRepository", "name": "charts"}});
    let by_name = json!({"chart": {"spec": {"chart": "shop", "version": "1.0.0", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}}});
    for (kind, source, release) in [
        ("HelmRepository", json!({"url": format!("http://{}", registry.host)}), &by_name),
        ("OCIRepository", artifact(json!({"tag": "1.0.0"})), &by_reference),
        ("OCIRepository", artifact(json!({"digest": registry.digest})), &by_reference),
        ("OCIRepository", artifact(json!({"semver": "~1.0"})), &by_reference),
    ] {
        let objects = [
            json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "metadata": {"name": "charts"}, "spec": source}),
            json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "shop"}, "spec": release}),
        ];
        let repo = Repo::new();
        repo.write("shop/release.yaml", &crate::harness::yaml(&objects));
        repo.write("shop/kustomization.yaml", "namespace: prod\nresources: [release.yaml]\n");
        repo.write(".rightsizer.yaml", &json!({"remoteHosts": [registry.host]}).to_string());
        assert_eq!(cpu_before(apply(&repo, TARGETS)), "1", "{source}");
        assert_eq!(touched(&repo), ["shop/release.yaml"]);
    }
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_private_registry_takes_helms_own_login() {
    let registry = Registry::start();
    let encoded = "Ym90OnNlc2FtZQ==";
    registry.require(&format!("Basic {encoded}"));
    let repo = using(&format!("oci://{}/charts", registry.host), "1.0.0", &[&registry.host]);
    run(&repo, "plan", TARGETS).exits(1).says(&["cannot be fetched"]);

    std::fs::write(repo.beside("login.json"), json!({"auths": {&registry.host: {"auth": encoded}}}).to_string())
        .unwrap();
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "2/-")])]);
    let mut command = repo.command(&["plan", "--output", "json", "--snapshot", &snapshot]);
    command.env("XDG_CACHE_HOME", repo.beside("cache")).env("HELM_REGISTRY_CONFIG", repo.beside("login.json"));
    assert_eq!(cpu_before(Run::of(&mut command)), "1");
}

fn plan_with(repo: &Repo, variable: &str, value: &str) -> Run {
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "2/-")])]);
    Run::of(
        repo.command(&["plan", "-vv", "--output", "json", "--snapshot", &snapshot])
            .env(variable, value)
            .env("XDG_CACHE_HOME", repo.beside("cache")),
    )
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_private_repository_takes_a_login_that_no_other_host_sees() {
    let (registry, other) = (Registry::start(), Registry::start());
    registry.require("Basic Ym90OnNlc2FtZQ==");
    let repo = |version| using(&format!("http://{}", registry.host), version, &[&registry.host, &other.host]);
    let plan =
        |version, host| plan_with(&repo(version), "RIGHTSIZER_CHART_LOGINS", &format!("http://bot:sesame@{host}"));
    plan("1.0.0", &other.host).exits(1).says(&["access was refused", "RIGHTSIZER_CHART_LOGINS"]);
    assert!(!registry.has_seen_a_login());

    let planned = plan("~1.0", &registry.host);
    assert!(!format!("{planned:?}").contains("sesame"));
    assert_eq!(cpu_before(planned), "1");

    registry.list_archives_at(&format!("http://{}/", other.host));
    assert_eq!(cpu_before(plan("1.1.0", &registry.host)), "4");
    assert!(other.requests() > 0 && !other.has_seen_a_login());
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn an_alias_is_resolved_by_helms_own_list_or_by_the_lock_file() {
    let (registry, repo) = (Registry::start(), Repo::new());
    let dependency =
        |repository: &str| format!("dependencies:\n- {{name: shop, version: 1.0.0, repository: '{repository}'}}\n");
    repo.write("wrapper/Chart.yaml", &format!("apiVersion: v2\nname: wrapper\nversion: 1.0.0\n{}", dependency("@own")));
    let config = json!({"remoteHosts": [registry.host], "environments": {"prod": {"apps": [{"chart": "wrapper", "namespace": "prod"}]}}});
    repo.write(".rightsizer.yaml", &config.to_string());
    run(&repo, "plan", TARGETS).exits(0).says(&["unwritable", "alias `own`"]);

    let (url, list) = (format!("http://{}", registry.host), repo.beside("repositories.yaml").display().to_string());
    helm(&repo, &["repo", "add", "own", &url, "--repository-config", &list]);
    assert_eq!(cpu_before(plan_with(&repo, "HELM_REPOSITORY_CONFIG", &list)), "1");
    repo.write("wrapper/Chart.lock", &dependency(&url));
    assert_eq!(cpu_before(run(&repo, "plan", TARGETS)), "1");
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_packaged_chart_is_sized_in_its_values_and_never_edited() {
    let repo = shop(SIZED, &[("web", RESOURCES)]);
    helm(&repo, &["package", "charts/shop"]);
    let install = |values: &[&str]| {
        let app = json!({"chart": "shop-1.0.0.tgz", "release": "shop", "namespace": "prod", "values": values});
        repo.write(".rightsizer.yaml", &json!({"environments": {"prod": {"apps": [app]}}}).to_string());
    };
    install(&[]);
    assert_eq!(changes(&run(&repo, "plan", TARGETS).exits(0)), [""; 0]);
    install(&["prod.yaml"]);
    assert_eq!(cpu_before(apply(&repo, TARGETS)), "1");
    assert_eq!(touched(&repo), ["prod.yaml"]);
    repo.write("shop-1.0.0.tgz", "not an archive");
    run(&repo, "plan", TARGETS).exits(1).says(&["shop-1.0.0.tgz is not a packaged chart"]);
}
