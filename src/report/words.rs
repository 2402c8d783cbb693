//! Numbers and names, worded for people.

use crate::model::units::at_least;
use crate::model::{Engine, Finding, Gone, Pruned, Quantity, Resource, Severity};

/// `1 change`, `2 changes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// An estimate, rounded up to whole millicores or mebibytes.
pub fn rounded(amount: Quantity, resource: Resource) -> String {
    at_least(amount, resource).canonical(resource)
}

/// With at most `places` decimals, and no trailing zeros.
pub fn decimal(number: f64, places: i32) -> f64 {
    let scale = 10_f64.powi(places);
    // Adding zero turns -0 into 0.
    (number * scale).round() / scale + 0.0
}

/// `1,234` or `12.50`.
pub fn money(amount: f64) -> String {
    if amount < 100.0 {
        return format!("{amount:.2}");
    }
    let digits = format!("{amount:.0}");
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub fn renderer(engine: Engine) -> &'static str {
    match engine {
        Engine::Plain => "the manifest reader",
        Engine::BuiltIn => "the built-in Kustomize reader",
        Engine::Kustomize => "kustomize",
        Engine::Kubectl => "kubectl kustomize",
        Engine::Helm => "helm",
    }
}

/// What a finding is about, such as `Deployment shop/web, app, cpu`. Empty for the run as a whole.
pub fn subject(finding: &Finding) -> String {
    let owner = finding.workload.as_ref().map(ToString::to_string).or_else(|| finding.app.clone());
    let parts = [owner, finding.container.clone(), finding.resource.map(|resource| resource.to_string())];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn why_pruned(entry: &Pruned) -> String {
    match (entry.gone, &entry.container) {
        (Gone::Arrangement, _) => "refitted to its rearranged containers, with the same sizes".to_owned(),
        (_, Some(container)) => format!("its container {container} has left git"),
        (_, None) => "it has left git".to_owned(),
    }
}

/// A bar per day, measured from zero so that noise looks like noise. Empty with fewer than two days.
pub fn sparkline(days: &[Option<Quantity>]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    const DAYS: usize = 14;
    let recent: Vec<_> = days.iter().skip(days.len().saturating_sub(DAYS)).skip_while(|day| day.is_none()).collect();
    let known: Vec<f64> = recent.iter().filter_map(|day| day.map(Quantity::as_f64)).collect();
    if known.len() < 2 {
        return String::new();
    }
    let peak = known.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let bar = |day: Quantity| BARS.get((day.as_f64() / peak * 7.0).round() as usize).copied();
    recent.iter().map(|day| day.and_then(bar).unwrap_or('·')).collect()
}

pub fn severity(severity: Severity) -> &'static str {
    match severity {
        Severity::Info => "info",
        Severity::Warning => "warning",
        Severity::Error => "error",
    }
}
