//! Proves edits by rendering their app before and after.

use serde_json::Value;

use super::compare::{Comparison, Difference, Intent, compare};
use super::derived::{self, Derived};
use super::readers::{EditedTree, without_volatile};
use crate::layouts::{self, Context, Draft, Failure, OverrideUpkeep};
use crate::model::{App, Change, Code, Decision, Field, FieldId, Proof, Resource, Source};
use crate::render::{self, Rendered};
use crate::tree::Tree;

/// The fields that a chart derives from the changed sizes, by name.
pub type Derivations = Vec<(String, Derived)>;

/// An app as the real renderer gives it before any edit.
pub struct Prover<'a> {
    context: Context<'a>,
    tree: &'a Tree,
    app: &'a App,
    before: Rendered,
}

impl<'a> Prover<'a> {
    /// It is rendered here unless that has been done `before`.
    pub fn new(
        context: Context<'a>,
        tree: &'a Tree,
        app: &'a App,
        before: Option<Rendered>,
    ) -> Result<Self, render::Error> {
        Ok(Self { context, tree, app, before: before.map_or_else(|| context.renderer.prove(tree, &app.source), Ok)? })
    }

    /// The proof of no edit at all, which names the renderer.
    pub fn baseline(&self) -> Proof {
        let (app, objects) = (self.app.id.clone(), self.before.objects.len());
        Proof { app, renderer: self.before.engine, objects, derived: Vec::new(), notes: Vec::new() }
    }

    /// `decisions` are whole, where the draft may hold a part of one.
    pub fn prove(
        &self,
        draft: &Draft,
        decisions: &[&Decision],
        after: Option<Rendered>,
    ) -> Result<(Proof, Derivations), Failure> {
        let edited = self.tree.with(&draft.edits);
        let proven = match after {
            Some(after) => self.judge(Ok(after), draft, decisions)?,
            None => self.prove_own(&edited, draft, decisions)?,
        };
        let files = draft.edits.keys().map(|file| (self.app, file)).collect();
        let above = Vec::from_iter((!draft.above.is_empty()).then_some(self.app));
        EditedTree { context: self.context, before: self.tree, after: &edited, files, above }.check_other_readers()?;
        Ok(proven)
    }

    /// The app's own part of a proof. An edit above it must arrive by each of its chains.
    pub fn prove_own(
        &self,
        edited: &Tree,
        draft: &Draft,
        decisions: &[&Decision],
    ) -> Result<(Proof, Derivations), Failure> {
        let Context { renderer, catalog, .. } = self.context;
        if draft.above.is_empty() {
            return self.judge(renderer.prove(edited, &self.app.source), draft, decisions);
        }
        let gone = || Failure::unverified("The app would no longer be deployed".to_owned());
        let (mut sources, mut proven) = (Vec::new(), Err(gone()));
        let followers = [self.tree, edited].map(|tree| catalog.follower(renderer, tree));
        for chain in layouts::editable_chains(self.app) {
            let [before, after] = followers.each_ref().map(|follower| {
                let source = follower.source(self.app, chain);
                source
                    .map_err(|error| Failure::of(error, "What deploys the app would no longer render"))?
                    .ok_or_else(gone)
            });
            let pair = (before?, after?);
            if sources.contains(&pair) {
                continue;
            }
            let app = App { source: pair.0.clone(), ..self.app.clone() };
            let prover = Prover::new(self.context, self.tree, &app, (app == *self.app).then(|| self.before.clone()));
            let prover = prover.map_err(|error| Failure::of(error, "The app does not render"))?;
            proven = Ok(prover.judge(renderer.prove(edited, &pair.1), draft, decisions)?);
            sources.push(pair);
        }
        proven
    }

    fn judge(
        &self,
        after: Result<Rendered, render::Error>,
        draft: &Draft,
        decisions: &[&Decision],
    ) -> Result<(Proof, Derivations), Failure> {
        let after = after.map_err(|error| Failure::of(error, "The app would no longer render"))?;
        let intent: Intent = draft.changes.iter().map(|change| (change.id(), change.to)).collect();
        let comparison = compare(&self.before.objects, &after.objects, self.app.namespace.as_deref(), &intent);

        let decided = decisions.iter().flat_map(|decision| decision.changes());
        check_starting_values(&comparison, decided.chain(draft.changes.iter().cloned()))?;
        check_sizes(&comparison, &intent)?;
        check_restated(decisions, &intent)?;
        let derived = self.derivations(&self.before.objects, &after.objects, &comparison, "The edit")?;
        Ok((Proof { notes: draft.notes.iter().cloned().chain(self.includers()).collect(), ..self.baseline() }, derived))
    }

    /// Proves that this prover's tree, which has the upkeep in it, differs from `original` only as `upkeep` says.
    pub fn prove_upkeep(&self, original: &Tree, upkeep: &OverrideUpkeep) -> Result<Derivations, Failure> {
        let against = |tree: &Tree, intent: Intent| {
            let reference = self
                .context
                .renderer
                .prove(tree, &self.app.source)
                .map_err(|error| Failure::of(error, "The app does not render"))?;
            let comparison = compare(&reference.objects, &self.before.objects, self.app.namespace.as_deref(), &intent);
            check_sizes(&comparison, &intent)?;
            self.derivations(&reference.objects, &self.before.objects, &comparison, &format!("Tidying {}", upkeep.file))
        };
        // Stale entries distort or break the original's render. The result must then equal what lies beneath,
        // with the values that stay.
        match against(original, upkeep.yields.iter().map(|each| (each.id.clone(), each.to)).collect()) {
            Err(failure) if failure.code != Code::RenderFailed => {
                let bare = layouts::without_overrides(original, &upkeep.file.parent());
                let bare = bare.map_err(|error| Failure::of(error, "The overrides cannot be tidied"))?;
                against(&bare, upkeep.kept.iter().map(|(id, setting)| (id.clone(), setting.value)).collect())
            }
            outcome => outcome,
        }
    }

    /// Whatever differs beside the sizes must be on the list of what a chart may derive from them.
    fn derivations(
        &self,
        before: &[Value],
        after: &[Value],
        comparison: &Comparison,
        subject: &str,
    ) -> Result<Derivations, Failure> {
        let is_chart = !matches!(self.app.source, Source::Directory(_));
        let allow = |other: Difference| match derived::classify(&other, before, after, comparison) {
            Some(derived) if is_chart => Ok((other.to_string(), derived)),
            _ => Err(Failure::unverified(format!("{subject} would also change {other}"))),
        };
        let lasting = without_volatile(self.context.renderer, self.tree, self.app, before, comparison.others.clone())?;
        lasting.into_iter().map(allow).collect()
    }

    fn includers(&self) -> impl Iterator<Item = String> {
        let including =
            self.app.source.directory().map_or(&[][..], |directory| self.context.catalog.graph.naming(&directory.path));
        including.iter().map(|directory| {
            format!("The kustomization in {directory} includes this app, and so takes these sizes too.")
        })
    }
}

/// A decision that started from another value than the real renderer gives is void.
fn check_starting_values(comparison: &Comparison, changes: impl Iterator<Item = Change>) -> Result<(), Failure> {
    for change in changes {
        let Some((before, _)) = comparison.sizes.get(&change.id().container_id()) else {
            continue;
        };
        if before[change.field] != change.from {
            let (real, read) = (change.field.spell(before[change.field]), change.field.spell(change.from));
            let reason = format!(
                "The renderer gives {real} for {} of {} where {read} was read; please report this as a bug",
                change.field, change.container
            );
            return Err(Failure::unverified(reason));
        }
    }
    Ok(())
}

/// One value in an operator's object can drop all of the operator's defaults, which no render shows.
fn check_restated(decisions: &[&Decision], intent: &Intent) -> Result<(), Failure> {
    for decision in decisions {
        for container in decision.containers.iter().filter(|it| it.is_restated) {
            let own = Vec::from_iter(decision.changes().filter(|it| it.container == container.name));
            let written = own.iter().filter(|it| intent.get(&it.id()) == Some(&it.to)).count();
            if written < own.len() && own.iter().any(|it| intent.contains_key(&it.id())) {
                let name = &container.name;
                return Err(Failure::unverified(format!(
                    "Only some sizes of {name} can be written, which would drop the operator's defaults for the rest"
                )));
            }
        }
    }
    Ok(())
}

fn check_sizes(comparison: &Comparison, intent: &Intent) -> Result<(), Failure> {
    if let Some(id) = intent.keys().find(|id| !comparison.sizes.contains_key(&id.container_id())) {
        return Err(Failure::unverified(format!("The render has no container {} in {}", id.container, id.workload)));
    }
    for (id @ (workload, container), (before, after)) in &comparison.sizes {
        for field in Field::ALL {
            let intended = intent.get(&FieldId::new(id, field));
            let (what, got) = (format!("{field} of {container} in {workload}"), field.spell(after[field]));
            match intended {
                Some(&value) if value != after[field] => {
                    let reason = format!(
                        "A later patch, transformer or values layer wins: {what} would be {got}. Change it there"
                    );
                    return Err(Failure { code: Code::Overridden, reason });
                }
                None if before[field] != after[field] => {
                    return Err(Failure::unverified(format!("The edit would also make {what} {got}")));
                }
                _ => {}
            }
        }
        let is_invalid = |&resource: &Resource| {
            let limit = if before.has_void_limit(resource) { after.ceiling(resource) } else { after.limits[resource] };
            limit.is_some_and(|limit| after.requests[resource] > Some(limit))
        };
        let moved = |resource: &Resource| before.differences(after).any(|field| field.resource == *resource);
        if let Some(resource) = Resource::ALL.into_iter().filter(moved).find(is_invalid) {
            return Err(Failure::unverified(format!("The {resource} request of {container} would pass its limit")));
        }
    }
    Ok(())
}
