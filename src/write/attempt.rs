//! Writes one app: all of its workloads at once if that proves, and else as many as do, one by one, down to one of a
//! workload's two resources.

use std::borrow::Cow;

use super::derived::Derived;
use super::draft::{self, Approach, Context, Draft, Job, declined, slot_of};
use super::proof::{Derivations, Failure, Prover};
use super::sealed::why_sealed;
use super::upkeep::{Pruning, Tended, tend};
use super::{comments, overrides};
use crate::model::{
    App, Cause, Change, Code, Decision, Field, Finding, Proof, Pruned, RepoPath, Resource, Severity, WorkloadId,
};
use crate::render;
use crate::tree::{Edits, Tree};

/// What to write for one app.
pub struct Order<'a> {
    pub app: &'a App,
    /// Decisions that change something.
    pub wanted: Vec<&'a Decision>,
    /// Every decision about the app.
    pub siblings: Vec<&'a Decision>,
    /// `None` if its overrides need no upkeep. Sizes were decided on top of the upkeep, so it is all or nothing.
    pub upkeep: Option<Pruning>,
    /// The environment of a workload that has no decision.
    pub environment_of: &'a (dyn Fn(&App, &WorkloadId) -> String + Sync),
}

#[derive(Debug, Default)]
pub struct Written {
    pub edits: Edits,
    pub changes: Vec<Change>,
    pub pruned: Vec<Pruned>,
    pub findings: Vec<Finding>,
    /// Present whenever there are edits.
    pub proof: Option<Proof>,
}

pub fn write_app(context: Context, tree: &Tree, order: &Order) -> Written {
    try_write(context, tree, order).unwrap_or_else(|failure| {
        let mut findings: Vec<Finding> = order.wanted.iter().map(|decision| finding(decision, &failure)).collect();
        if findings.is_empty() {
            findings.push(Finding {
                environment: order.app.environment.clone(),
                ..Finding::new(failure.code, failure.reason).app(&order.app.id)
            });
        }
        Written { findings, ..Written::default() }
    })
}

fn try_write(context: Context, original: &Tree, order: &Order) -> Result<Written, Failure> {
    let tended = order.upkeep.map(|pruning| tend(context.renderer, original, order.app, pruning)).transpose();
    let tended = tended.map_err(|error| Failure::of(error, "The overrides cannot be tidied"))?.unwrap_or_default();
    check_unsealed(context, original, tended.edits.keys())?;
    let tree = original.with(&tended.edits);
    let prover = Prover::new(context, &tree, order.app);
    let prover = prover.map_err(|error| Failure {
        code: Code::RenderFailed,
        reason: format!("{} does not render: {error}", order.app.id),
    })?;
    let mut derived = if tended.edits.is_empty() { Vec::new() } else { prover.prove_upkeep(original, &tended)? };

    let attempt = |wanted: &[(&Decision, Approach)]| {
        let job = Job { context, tree: &tree, app: order.app, wanted, siblings: &order.siblings };
        let draft = draft::draft(&job).map_err(|error| Failure::of(error, "The edit cannot be made"))?;
        // An override needs its line in the kustomization to last, even where that line is there today.
        let overridden = draft.edits.keys().filter(|file| **file == overrides::path(&file.parent()));
        let listings = Vec::from_iter(overridden.filter_map(|file| render::kustomization_file(&tree, &file.parent())));
        check_unsealed(context, &tree, listings.iter().chain(draft.edits.keys()))?;
        let (proof, derived) = if draft.edits.is_empty() && draft.changes.is_empty() {
            (prover.baseline(), Vec::new())
        } else {
            prover.prove(&draft, &order.wanted)?
        };
        Ok((draft, proof, derived))
    };
    let (proven, mut findings) = search(&order.wanted, draft::approaches(&tree, order.app), attempt)?;
    let (draft, mut proof, further) = proven.unwrap_or_else(|| (Draft::default(), prover.baseline(), Vec::new()));
    derived.retain(|(name, _)| further.iter().all(|(other, _)| other != name));
    for (name, derived) in derived.into_iter().chain(further) {
        if let Derived::Repeat(slot) = derived {
            let message = format!(
                "The chart repeats `{}` in {name}, which changes with it. Check that the program can take that.",
                slot.field
            );
            let finding =
                Finding::new(Code::Caution, message).environment(&(order.environment_of)(order.app, &slot.workload));
            findings.push(
                finding
                    .app(&order.app.id)
                    .workload(&slot.workload)
                    .container(&slot.container)
                    .resource(slot.field.resource),
            );
        }
        proof.derived.push(name);
    }
    findings.extend(comments::cautions(context.renderer, &tree, order.app, &draft.changes));
    Ok(combine(order, tended, draft, proof, findings))
}

/// Layouts pass over sealed files where they have a choice. This holds whatever they chose.
fn check_unsealed<'a>(
    context: Context,
    tree: &Tree,
    mut files: impl Iterator<Item = &'a RepoPath>,
) -> Result<(), Failure> {
    match files.find_map(|file| why_sealed(tree, context.read_only, file)) {
        Some(cause) => {
            Err(Failure { code: Code::Unwritable, reason: format!("{cause}; make the change at its source") })
        }
        None => Ok(()),
    }
}

type Proven = (Draft, Proof, Derivations);

/// It gives up on the app at once if the renderer gives no verdict, since each further try could take as long.
fn search(
    wanted: &[&Decision],
    approaches: &[Approach],
    attempt: impl Fn(&[(&Decision, Approach)]) -> Result<Proven, Failure>,
) -> Result<(Option<Proven>, Vec<Finding>), Failure> {
    let attempt = |wanted: &[(Cow<Decision>, Approach)]| match attempt(&Vec::from_iter(
        wanted.iter().map(|(decision, approach)| (&**decision, *approach)),
    )) {
        Err(failure) if failure.code == Code::RenderFailed => Err(failure),
        verdict => Ok(verdict),
    };
    if wanted.len() > 1
        && let Ok(proven) =
            attempt(&Vec::from_iter(wanted.iter().map(|&each| (Cow::Borrowed(each), Approach::Natural))))?
    {
        return Ok((Some(proven), Vec::new()));
    }
    let (mut accepted, mut best, mut findings) = (Vec::new(), None, Vec::new());
    'workloads: for &decision in wanted {
        let mut first_failure = None;
        for (part, rest) in parts(decision) {
            for &approach in approaches {
                accepted.push((part.clone(), approach));
                match attempt(&accepted)? {
                    Ok(proven) => {
                        best = Some(proven);
                        let refusal = |(rest, failure): (Resource, Failure)| {
                            finding(&only(decision, rest), &failure).resource(rest)
                        };
                        findings.extend(rest.zip(first_failure).map(refusal));
                        continue 'workloads;
                    }
                    Err(failure) => drop(first_failure.get_or_insert(failure)),
                }
                accepted.pop();
            }
        }
        findings.extend(first_failure.map(|failure| finding(decision, &failure)));
    }
    Ok((best, findings))
}

/// The whole decision, and then each resource alone, with the resource that it leaves out. A resource is not split
/// further, since one container's cut may be what makes room for another's rise.
fn parts(decision: &Decision) -> impl Iterator<Item = (Cow<'_, Decision>, Option<Resource>)> {
    let halves = [(Resource::Memory, Resource::Cpu), (Resource::Cpu, Resource::Memory)]
        .into_iter()
        .filter(|_| Resource::ALL.iter().all(|&resource| only(decision, resource).changes_anything()))
        .map(|(kept, rest)| (Cow::Owned(only(decision, kept)), Some(rest)));
    std::iter::once((Cow::Borrowed(decision), None)).chain(halves)
}

fn only(decision: &Decision, resource: Resource) -> Decision {
    let mut part = decision.clone();
    for container in &mut part.containers {
        for field in Field::ALL.into_iter().filter(|field| field.resource != resource) {
            container.new[field] = container.current[field];
        }
    }
    part
}

fn finding(decision: &Decision, failure: &Failure) -> Finding {
    declined(failure.code, decision, &failure.reason).severity(failure.code.severity().max(Severity::Warning))
}

fn combine(order: &Order, tended: Tended, draft: Draft, proof: Proof, mut findings: Vec<Finding>) -> Written {
    let environment = |workload: &WorkloadId| (order.environment_of)(order.app, workload);
    let mut changes = draft.changes;
    for each in tended.yields {
        match changes.iter_mut().find(|change| slot_of(change) == each.slot) {
            Some(further) => further.from = each.from,
            None => changes.push(Change {
                environment: environment(&each.slot.workload),
                app: order.app.id.clone(),
                workload: each.slot.workload,
                container: each.slot.container,
                field: each.slot.field,
                from: each.from,
                to: each.to,
                file: tended.file.clone(),
                cause: Cause::Yield,
            }),
        }
    }
    let pruned = tended.stale.into_iter().map(|stale| Pruned {
        environment: environment(&stale.workload),
        app: order.app.id.clone(),
        workload: stale.workload,
        container: stale.container,
        gone: stale.gone,
        file: tended.file.clone(),
    });
    let pruned = pruned.collect();
    let edits: Edits = tended.edits.into_iter().chain(draft.edits).collect();
    findings.extend(draft.findings);
    Written { proof: (!edits.is_empty()).then_some(proof), edits, changes, pruned, findings }
}
