//! Checks the apps of a checkout, and the programs that render them.

use std::path::Path;

use super::check::CheckResult;
use crate::config::{self, Config};
use crate::model::{Chart, ChartLocation, Cluster, Code, Directory, Engine, RepoPath, Severity, Source};
use crate::plan::{self, Environments, Scope};
use crate::render::{self, Renderer};
use crate::setup::apps::Apps;
use crate::tree::Tree;

const SHOWN_FAILURES: usize = 5;
const PROBE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: probe}\n";

/// Says whether an app needs Helm. No host is allowed here, since fetching a chart would write to the cache.
pub fn check(
    root: &Path,
    tree: &Tree,
    config: &Config,
    clusters: &[Cluster],
    scope: &Scope,
    checks: &mut Vec<CheckResult>,
) -> bool {
    let apps = Apps::read(root, tree, &Renderer::new(&[]), config, clusters);
    let rendered = apps.listed.iter().filter(|each| each.contents.is_some()).count();
    let findings = || apps.listed.iter().flat_map(|each| &each.findings);
    let remote = findings().filter(|finding| finding.code == Code::RemoteHost).count();
    let environments = Environments { config, clusters, scope: scope.clone() };
    let unused = plan::unused_config(&environments, &apps.listed, &apps.unlisted);
    checks.extend(unused.is_empty().then(|| CheckResult::ok("config", "it is valid, or there is none")));
    checks.extend(unused.into_iter().map(|finding| CheckResult::warning("config", finding.message)));
    checks.push(match (apps.listed.len(), remote) {
        (0, _) => CheckResult::warning(
            "apps",
            "none were found; run this in a GitOps repository, or start with `rightsizer init`",
        ),
        (all, 0) => CheckResult::ok("apps", format!("found: {all}; rendered: {rendered}")),
        (all, _) => {
            CheckResult::ok("apps", format!("found: {all}; rendered: {rendered}; remote, and not fetched: {remote}"))
        }
    });

    let mut failures = Vec::from_iter(findings().filter(|finding| finding.code == Code::RenderFailed));
    failures.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    checks.extend(failures.iter().take(SHOWN_FAILURES).map(|finding| match finding.severity {
        Severity::Error => CheckResult::failed("apps", &finding.message),
        _ => CheckResult::warning("apps", &finding.message),
    }));
    if failures.len() > SHOWN_FAILURES {
        checks.push(CheckResult::warning("apps", "more do not render; `rightsizer plan --verbose` names them all"));
    }

    let allowed = Renderer::new(&config.remote_hosts);
    let refused = Vec::from_iter(apps.refused_hosts(tree, &allowed)).join(", ");
    if !refused.is_empty() {
        let remedy = format!("add those that you trust to `remoteHosts` in {}", config::FILE_NAME);
        checks.push(CheckResult::warning("apps", format!("those that fetch from {refused} are skipped; {remedy}")));
    }
    apps.listed.iter().any(|each| !matches!(each.app.source, Source::Directory(_)))
}

/// Renders a small app, which shows more than a version would.
pub fn kustomize() -> CheckResult {
    let tree = probe([("kustomization.yaml", "resources: [probe.yaml]\n"), ("probe.yaml", PROBE)]);
    let source = Source::Directory(Directory { path: RepoPath::root().child("probe"), ..Directory::default() });
    match engine(&tree, &source) {
        Ok(Engine::BuiltIn) => CheckResult::warning(
            "kustomize",
            "it is not on PATH, nor is kubectl, so the built-in reader gives the proofs and what it declines is not \
             sized; install kustomize",
        ),
        Ok(Engine::Kubectl) => CheckResult::ok("kustomize", "`kubectl kustomize` renders"),
        Ok(_) => CheckResult::ok("kustomize", "it renders"),
        Err(error) => broken("kustomize", &error),
    }
}

pub fn helm(is_needed: bool) -> CheckResult {
    let chart = "apiVersion: v2\nname: probe\nversion: 1.0.0\n";
    let tree = probe([("Chart.yaml", chart), ("templates/probe.yaml", PROBE)]);
    let location = ChartLocation::Local(RepoPath::root().child("probe"));
    let source = Source::Chart(Chart::new(location, "probe".to_owned(), None, Vec::new()));
    match engine(&tree, &source) {
        Ok(_) => CheckResult::ok("helm", "it renders"),
        Err(error) if is_needed => broken("helm", &error),
        Err(_) => CheckResult::ok("helm", "it is missing or does not work, but no app that was found needs it"),
    }
}

fn broken(program: &'static str, error: &render::Error) -> CheckResult {
    if matches!(error, render::Error::NoProgram(_)) {
        return CheckResult::failed(program, error);
    }
    let fix = "it runs with an empty HOME, so if it is a shim of asdf or mise, put the real program's folder first on \
               PATH; otherwise install it again";
    CheckResult::failed(program, format!("{error}; {fix}"))
}

/// A repository with these files in the directory `probe`.
fn probe(files: [(&str, &str); 2]) -> Tree {
    let file = |(name, text): (&str, &str)| Some((RepoPath::new(&format!("probe/{name}"))?, Some(text.to_owned())));
    Tree::default().with(&files.into_iter().filter_map(file).collect())
}

fn engine(tree: &Tree, source: &Source) -> Result<Engine, render::Error> {
    Ok(Renderer::new(&[]).prove(tree, source)?.engine)
}
