//! Writes one app: its upkeep, and then as much of what is wanted as can be proven.

use std::cell::Cell;

use super::comments;
use super::derived::Derived;
use super::proof::{Derivations, Prover};
use super::search::search;
use crate::layouts::{self, Context, Draft, Failure, Method, OverrideUpkeep, Pruning, declined};
use crate::model::{App, Cause, Change, Code, Decision, Finding, Proof, Pruned, RepoPath, WorkloadId};
use crate::render::{self, Rendered};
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
    /// They are moved to their group before the writer returns.
    pub edits: Edits,
    pub changes: Vec<Change>,
    pub pruned: Vec<Pruned>,
    pub findings: Vec<Finding>,
    /// Present whenever something was written.
    pub proof: Option<Proof>,
}

/// What was done for an order beforehand, along with other orders.
#[derive(Default)]
pub struct Prepared {
    /// From [`first_draft`].
    pub draft: Option<Result<Draft, Failure>>,
    /// Without that draft and with it, as the real renderer gives them.
    pub renders: Option<(Rendered, Rendered)>,
}

/// The draft that the search starts with: of all that is wanted, by the first method. `None` where upkeep comes first.
pub fn first_draft(context: Context, tree: &Tree, order: &Order) -> Option<Result<Draft, Failure>> {
    let method = layouts::methods(tree, order.app).into_iter().next().filter(|_| order.upkeep.is_none())?;
    Some(draft(context, tree, order, &Vec::from_iter(order.wanted.iter().map(|&decision| (decision, method)))))
}

fn draft(context: Context, tree: &Tree, order: &Order, wanted: &[(&Decision, Method)]) -> Result<Draft, Failure> {
    let draft = layouts::draft(context, tree, order.app, wanted, &order.siblings);
    let draft = draft.map_err(|error| Failure::of(error, "The edit cannot be made"))?;
    // An override needs its line in the kustomization to last, even where that line is there today.
    let overridden = draft.edits.keys().filter(|file| **file == layouts::overrides_path(&file.parent()));
    let listings = Vec::from_iter(overridden.filter_map(|file| render::kustomization_file(tree, &file.parent())));
    check_writable(context, tree, order.app, listings.iter().chain(draft.edits.keys()))?;
    Ok(draft)
}

pub fn write_app(context: Context, tree: &Tree, order: &Order, prepared: Prepared) -> Written {
    try_write(context, tree, order, prepared).unwrap_or_else(|failure| {
        let mut findings: Vec<Finding> = order.wanted.iter().map(|decision| declined(decision, &failure)).collect();
        if findings.is_empty() {
            findings.push(Finding {
                environment: order.app.environment.clone(),
                ..Finding::new(failure.code, failure.reason).app(&order.app.id)
            });
        }
        Written { findings, ..Written::default() }
    })
}

fn try_write(context: Context, original: &Tree, order: &Order, prepared: Prepared) -> Result<Written, Failure> {
    let upkeep =
        order.upkeep.map(|pruning| layouts::upkeep(context.renderer, original, order.app, pruning)).transpose();
    let upkeep = upkeep.map_err(|error| Failure::of(error, "The overrides cannot be tidied"))?.unwrap_or_default();
    check_writable(context, original, order.app, upkeep.edits.keys())?;
    let tree = original.with(&upkeep.edits);
    let (before, after) = prepared.renders.unzip();
    let prover = Prover::new(context, &tree, order.app, before);
    let prover = prover.map_err(|error| Failure {
        code: Code::RenderFailed,
        reason: format!("{} does not render: {error}", order.app.id),
    })?;
    let mut derived = if upkeep.edits.is_empty() { Vec::new() } else { prover.prove_upkeep(original, &upkeep)? };

    let first = Cell::new((prepared.draft, after));
    let attempt = |wanted: &[(&Decision, Method)]| {
        let (known, after) = first.take();
        let draft = known.unwrap_or_else(|| draft(context, &tree, order, wanted))?;
        let is_empty = draft.edits.is_empty() && draft.changes.is_empty();
        let proven =
            if is_empty { (prover.baseline(), Vec::new()) } else { prover.prove(&draft, &order.wanted, after)? };
        Ok((draft, proven))
    };
    let (proven, refusals) = search(&order.wanted, &layouts::methods(&tree, order.app), attempt)?;
    let (draft, (proof, further)) = proven.unwrap_or_else(|| (Draft::default(), (prover.baseline(), Vec::new())));
    derived.retain(|(name, _)| further.iter().all(|(other, _)| other != name));
    derived.extend(further);
    let mut written = finish(context, &tree, order, upkeep, draft, (proof, derived));
    written.findings.splice(0..0, refusals);
    Ok(written)
}

/// Adds the cautions to what has been proven.
pub fn finish(
    context: Context,
    tree: &Tree,
    order: &Order,
    upkeep: OverrideUpkeep,
    draft: Draft,
    (mut proof, derived): (Proof, Derivations),
) -> Written {
    let mut findings = Vec::new();
    for (name, derived) in derived {
        if let Derived::Repeat(id) = derived {
            let message = format!(
                "The chart repeats `{}` in {name}, which changes with it. Check that the program can take that.",
                id.field
            );
            let environment = (order.environment_of)(order.app, &id.workload);
            findings.push(Finding::new(Code::Caution, message).environment(&environment).app(&order.app.id).field(&id));
        }
        proof.derived.push(name);
    }
    findings.extend(comments::cautions(context.renderer, tree, order.app, &draft));
    combine(order, upkeep, draft, proof, findings)
}

/// Layouts pass over read-only files where they have a choice. This holds whatever they chose.
fn check_writable<'a>(
    context: Context,
    tree: &Tree,
    app: &App,
    mut files: impl Iterator<Item = &'a RepoPath>,
) -> Result<(), Failure> {
    let refusal = |file: &RepoPath| {
        if let Some(cause) = layouts::why_read_only(tree, context.read_only, file) {
            return Some(format!("{cause}; make the change at its source"));
        }
        context.catalog.unseen_reader(app, file)
    };
    files.find_map(refusal).map_or(Ok(()), |reason| Err(Failure { code: Code::Unwritable, reason }))
}

fn combine(order: &Order, upkeep: OverrideUpkeep, draft: Draft, proof: Proof, mut findings: Vec<Finding>) -> Written {
    let environment = |workload: &WorkloadId| (order.environment_of)(order.app, workload);
    let mut changes = draft.changes;
    for each in upkeep.yields {
        match changes.iter_mut().find(|change| change.id() == each.id) {
            Some(further) => further.from = each.from,
            None => {
                let change = Change::new(&environment(&each.id.workload), &order.app.id, each.id, each.from, each.to);
                changes.push(Change { file: upkeep.file.clone(), cause: Cause::Yield, ..change });
            }
        }
    }
    let pruned = upkeep.stale.into_iter().map(|stale| Pruned {
        environment: environment(&stale.workload),
        app: order.app.id.clone(),
        workload: stale.workload,
        container: stale.container,
        gone: stale.gone,
        file: upkeep.file.clone(),
    });
    let pruned = pruned.collect();
    let edits: Edits = upkeep.edits.into_iter().chain(draft.edits).collect();
    findings.extend(draft.findings);
    Written { proof: (!edits.is_empty() || !changes.is_empty()).then_some(proof), edits, changes, pruned, findings }
}
