//! What a change does to sizes: renders two revisions, and reports only what the second brings in.

mod blame;
mod compare;
mod context;
mod gaps;
mod ineffective;
mod invalid;
mod namespaces;
mod need;
mod neighbours;
mod overrides;
mod pair;
mod reach;
mod revisions;
mod usage;
mod version;

use jiff::Timestamp;
use rayon::prelude::*;

pub use revisions::Revisions;

use crate::config::Config;
use crate::evidence::Recommenders;
use crate::history::Ledger;
use crate::locate;
use crate::log;
use crate::model::{Cluster, Code, Finding, Location, Origin, Owners, Plan, Severity};
use crate::plan::{self, Environments, Scope};
use crate::render::{self, Renderer};
use context::ReviewContext;
use namespaces::DeclaredRules;
use reach::Reached;
use version::{AppPair, Version};

pub struct ReviewRequest<'a> {
    pub revisions: &'a Revisions,
    /// The base's, so that a change cannot alter the rules that it is judged by.
    pub config: &'a Config,
    /// May be empty.
    pub clusters: &'a [Cluster],
    pub ledger: &'a Ledger,
    pub scope: Scope,
    pub now: Timestamp,
}

pub struct Review {
    /// Its changes are the effective sizes that differ, and it has no proofs.
    pub plan: Plan,
    /// A check was not made, since this machine lacks an app's renderer or a cluster could not be read.
    pub incomplete: bool,
}

pub fn review(request: ReviewRequest<'_>) -> anyhow::Result<Review> {
    let ReviewRequest { revisions, config, clusters, ledger, scope, now } = request;
    let environments = Environments::new(config, clusters, scope)?;
    let renderer = Renderer::configured(config);
    let recommenders = clusters.iter().map(Recommenders::new).collect();
    let owners = clusters.iter().map(|cluster| Owners::new(&cluster.objects)).collect();
    let context = ReviewContext { revisions, environments, recommenders, owners, ledger, renderer, now };

    let (proposed, config_finding) = proposed_config(revisions);
    let (reached, unreached) = reach::apps(&context, proposed.as_ref());
    let mut comparisons = render_all(&context, reached);
    comparisons.extend(render_all(&context, neighbours::among(&context, unreached, &comparisons)));
    let namespaces = DeclaredRules::new(&comparisons);
    let pairs = pair::workloads(&context, &comparisons, &namespaces);

    let mut findings: Vec<Finding> = config_finding.into_iter().collect();
    findings.extend(proposed.iter().flat_map(|config| unused_config(&context, config)));
    findings.par_extend(comparisons.par_iter().flat_map_iter(|each| render_findings(&context, each)));
    findings.par_extend(comparisons.par_iter().flat_map_iter(|each| invalid::of_app(&context, each)));
    findings.par_extend(comparisons.par_iter().flat_map_iter(|each| overrides::check(&context, each)));
    for pair in &pairs {
        findings.extend(invalid::of_workload(&context, pair));
        findings.extend(usage::check(&context, pair));
    }
    findings.extend(ineffective::check(&context, &comparisons, &findings));
    findings.retain(|finding| context.is_in_scope(finding));

    let mut plan = compare::plan(&context, &pairs);
    findings.extend(gaps::findings(&context, &plan.changes));
    plan.findings = findings;
    plan.coverage.apps = comparisons.len();
    let mut failures = comparisons.iter().filter(|it| it.touched).filter_map(|it| it.after.as_ref()?.failure.as_ref());
    Ok(Review { plan, incomplete: failures.any(needs_a_program) || gaps::read_failed(&context) })
}

fn render_all(context: &ReviewContext, reached: Vec<Reached>) -> Vec<AppPair> {
    let progress = log::progress("Rendering both revisions", reached.len());
    let (base, head) = (&context.revisions.base, &context.revisions.head);
    let compare = |reached: Reached| {
        let before = reached.before.map(|app| Version::render(&context.renderer, base, app));
        let after = reached.after.map(|app| Version::render(&context.renderer, head, app));
        // Here, so that it is done in parallel.
        let sizes = |version: &Option<Version>| Vec::from_iter(version.iter().flat_map(|it| it.contents.fields()));
        if let Some(after) = after.as_ref().filter(|_| sizes(&before) != sizes(&after)) {
            after.origins(&context.renderer);
        }
        progress.inc(1);
        AppPair { before, after, touched: reached.touched }
    };
    reached.into_par_iter().map(compare).collect()
}

/// The config as the change leaves it, if the change edits it. Only its lists of apps are used.
fn proposed_config(revisions: &Revisions) -> (Option<Config>, Option<Finding>) {
    match revisions.proposed_config() {
        None => (None, None),
        Some((_, Ok(config))) => (Some(config), None),
        Some((file, Err(error))) => {
            let message = format!("rightsizer would stop on this config once it is merged: {error:#}");
            let finding = Finding::new(Code::Invalid, message).severity(Severity::Warning);
            (None, Some(finding.at(Location { file, line: None })))
        }
    }
}

/// It takes a render of every app, so it is done only for a change that edits the config.
fn unused_config(context: &ReviewContext, config: &Config) -> Vec<Finding> {
    if config.environments.is_empty() {
        return Vec::new();
    }
    let (tree, identity) = (&context.revisions.head, &context.revisions.checkout.identity);
    let (clusters, scope) = (context.environments.clusters, context.environments.scope.clone());
    let found = locate::discover(tree, &context.renderer, config, clusters, identity);
    let apps = found.read(&context.renderer, tree);
    plan::unused_config(&Environments { config, clusters, scope }, &apps, &found.unlisted)
}

fn render_findings(context: &ReviewContext, comparison: &AppPair) -> Option<Finding> {
    let after = comparison.after.as_ref()?;
    let id = &after.app.id;
    let about = |finding: Finding| Finding { environment: after.app.environment.clone(), ..finding.app(id) };
    let Some(error) = &after.failure else {
        let error = comparison.before.as_ref()?.failure.as_ref()?;
        let message = format!("`{id}` has nothing to be compared with, since the base does not render it: {error}");
        return Some(about(Finding::new(Code::RenderFailed, message).severity(Severity::Info)));
    };
    let code = match error {
        render::Error::RemoteHost(_) => Code::RemoteHost,
        render::Error::Unsupported(_) => Code::Unwritable,
        _ => Code::RenderFailed,
    };
    let finding = match comparison.before.as_ref().map(|before| before.failure.is_some()) {
        Some(true) if !comparison.touched => return None,
        _ if needs_a_program(error) => {
            Finding::new(code, format!("`{id}` is not reviewed: {error}")).severity(Severity::Warning)
        }
        Some(true) => {
            Finding::new(code, format!("`{id}` is not reviewed, since it did not render before either: {error}"))
                .severity(Severity::Info)
        }
        _ if code != Code::RenderFailed => Finding::new(code, format!("`{id}` cannot be reviewed or sized: {error}")),
        Some(false) => Finding::new(code, format!("This change breaks `{id}`: {error}")),
        None => {
            let severity = if after.app.origin == Origin::Scanned { Severity::Warning } else { Severity::Error };
            Finding::new(code, format!("The new app `{id}` does not render: {error}")).severity(severity)
        }
    };
    let location = blame::failure(context, after, &error.to_string());
    Some(about(finding.at(location)))
}

/// Such an app fails on both sides, but is not broken.
fn needs_a_program(error: &render::Error) -> bool {
    matches!(error, render::Error::NoProgram(_))
}
