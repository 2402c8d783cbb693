//! `rightsizer explain`.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::common::{Common, Output};
use super::local::{Local, Sources};
use super::output::{Outcome, print, print_json};
use crate::config::nearest;
use crate::model::{BadInput, Code, Decision, Finding, Severity, WorkloadId};
use crate::report::{Explanation, Templates};

const EXAMPLES: &str = "\
Examples:
  rightsizer explain shop/web
  rightsizer explain shop/statefulset/db --env prod --snapshot cluster.yaml";

/// Show each step behind one workload's numbers
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// NAMESPACE/NAME, or NAMESPACE/KIND/NAME; a NAME alone matches in every namespace
    #[arg(value_name = "NAMESPACE/NAME")]
    workload: String,

    #[command(flatten)]
    common: Common,

    /// Ignore the age of the evidence and VPA's upper bound, as `plan --preview` does
    #[arg(long)]
    preview: bool,
}

pub fn run(args: Args) -> Result<Outcome> {
    let local = Local::read(&args.common, Sources::WithClusters)?;
    let survey = local.survey(args.preview)?;
    // A Rollout that borrows its template is sized there.
    let workloads = survey.catalog().apps.iter().flat_map(|app| app.workloads());
    let rollouts = workloads.filter(|workload| names(&args.workload, &workload.id));
    let mut borrowed: Vec<&WorkloadId> = rollouts.filter_map(|rollout| rollout.workload_ref.as_ref()).collect();
    // So is a workload that an operator or Flagger makes.
    borrowed.extend(survey.made().filter(|(_, made)| names(&args.workload, made)).map(|(source, _)| source));
    let is_asked = |id: &WorkloadId| names(&args.workload, id) || borrowed.contains(&id);
    let decisions: Vec<Decision> = survey.decisions.iter().filter(|it| is_asked(&it.workload)).cloned().collect();

    // A decision may still fail to be written or proven, and that is part of the answer.
    let mut findings = survey.propose(&decisions, &[]).plan.findings;
    let is_relevant = |finding: &&Finding| match &finding.workload {
        Some(id) => is_asked(id),
        // That lists other workloads. This one's own steps say if it has no VPA.
        None if finding.code == Code::NoVpa => false,
        None if finding.code == Code::UnusedConfig => true,
        None => decisions.iter().any(|decision| {
            finding.app.as_ref().is_none_or(|app| decision.app == *app)
                && finding.environment.as_ref().is_none_or(|name| decision.environment == *name)
        }),
    };
    for finding in decisions.iter().flat_map(|it| &it.findings).chain(survey.findings.iter().filter(is_relevant)) {
        if !findings.contains(finding) {
            findings.push(finding.clone());
        }
    }
    if decisions.is_empty() && findings.iter().all(|finding| finding.workload.is_none()) {
        bail!(not_found(&args.workload, &survey.decisions, &survey.findings));
    }

    let traces: Vec<_> = decisions.iter().map(|decision| (decision.clone(), survey.origins(decision))).collect();
    let explanation = Explanation::new(&traces, &findings, args.preview);
    match args.common.output {
        Output::Text => print(&explanation.text()),
        Output::Json => print_json(&explanation.json()),
        Output::Markdown => print(&explanation.markdown(&Templates::builtin())?),
    }
    Ok(Outcome::of(&findings))
}

fn names(asked: &str, id: &WorkloadId) -> bool {
    match asked.split('/').collect::<Vec<_>>().as_slice() {
        [name] => id.name == *name,
        [namespace, name] => id.namespace == *namespace && id.name == *name,
        [namespace, kind, name] => id.namespace == *namespace && id.kind.eq_ignore_ascii_case(kind) && id.name == *name,
        _ => false,
    }
}

/// It is the user's mistake only if every app was read.
fn not_found(asked: &str, decisions: &[Decision], findings: &[Finding]) -> anyhow::Error {
    let name = |decision: &Decision| format!("{}/{}", decision.workload.namespace, decision.workload.name);
    let known: BTreeSet<String> = decisions.iter().map(name).collect();
    let hint = match nearest(asked, known.iter().map(String::as_str)) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => "`rightsizer plan` shows what was found.".to_owned(),
    };
    let message = format!("no workload `{asked}` is in the repository or has a VPA; {hint}");
    match findings.iter().find(|finding| finding.severity == Severity::Error) {
        Some(failure) => anyhow::anyhow!("{message}\nIt may be in an app that could not be read: {}", failure.message),
        None => BadInput(message).into(),
    }
}
