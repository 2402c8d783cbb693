//! Proves edits by rendering, before and after, every app that reads an edited file.

use serde_json::Value;

use super::compare::{Comparison, Difference, Intent, compare};
use super::derived::{self, Derived};
use crate::layouts::{self, Context, Draft, Failure, OverrideUpkeep};
use crate::model::{App, Change, Code, Decision, Field, FieldId, Proof, Release, RepoPath, Resource, Source};
use crate::render::helm::is_release;
use crate::render::{self, Rendered};
use crate::tree::{Edits, Tree};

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
    pub fn new(context: Context<'a>, tree: &'a Tree, app: &'a App) -> Result<Self, render::Error> {
        Ok(Self { context, tree, app, before: context.renderer.prove(tree, &app.source)? })
    }

    /// The proof of no edit at all, which names the renderer.
    pub fn baseline(&self) -> Proof {
        let (app, objects) = (self.app.id.clone(), self.before.objects.len());
        Proof { app, renderer: self.before.engine, objects, derived: Vec::new(), notes: Vec::new() }
    }

    /// `decisions` are whole, where the draft may hold a part of one.
    pub fn prove(&self, draft: &Draft, decisions: &[&Decision]) -> Result<(Proof, Derivations), Failure> {
        let edited = self.tree.with(&draft.edits);
        let after = self.context.renderer.prove(&edited, &self.app.source);
        let after = after.map_err(|error| Failure::of(error, "The app would no longer render"))?;
        let intent: Intent = draft.changes.iter().map(|change| (change.id(), change.to)).collect();
        let comparison = compare(&self.before.objects, &after.objects, self.app.namespace.as_deref(), &intent);

        let decided = decisions.iter().flat_map(|decision| decision.changes());
        check_starting_values(&comparison, decided.chain(draft.changes.iter().cloned()))?;
        check_sizes(&comparison, &intent)?;
        let derived = self.derivations(&self.before.objects, &after.objects, &comparison, "The edit")?;
        self.check_other_readers(&edited, &draft.edits)?;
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
        self.without_volatile(self.app, before, comparison.others.clone())?.into_iter().map(allow).collect()
    }

    /// Drops what also differs between two renders of the same input, such as a generated password.
    fn without_volatile(
        &self,
        app: &App,
        before: &[Value],
        mut differences: Vec<Difference>,
    ) -> Result<Vec<Difference>, Failure> {
        if !differences.is_empty() {
            let again = self.context.renderer.prove(self.tree, &app.source);
            let again = again.map_err(|error| Failure::of(error, "The app does not render every time"))?;
            let volatile = compare(before, &again.objects, app.namespace.as_deref(), &Intent::new()).others;
            let is_volatile = |each: &Difference| {
                volatile
                    .iter()
                    .any(|other| other.is_scalar && other.position == each.position && other.path == each.path)
            };
            differences.retain(|each| !is_volatile(each));
        }
        Ok(differences)
    }

    fn check_other_readers(&self, edited: &Tree, edits: &Edits) -> Result<(), Failure> {
        let mut checked: Vec<&App> = Vec::new();
        for file in edits.keys() {
            for reader in self.context.catalog.other_readers(self.app, file) {
                if !checked.contains(&reader) {
                    self.check_unchanged(reader, file, edited, edits)?;
                    checked.push(reader);
                }
            }
        }
        Ok(())
    }

    fn check_unchanged(&self, reader: &App, file: &RepoPath, edited: &Tree, edits: &Edits) -> Result<(), Failure> {
        if let Source::Release(release) = &reader.source
            && self.release_is_untouched(release, edited, edits)
        {
            return Ok(());
        }
        let shared = |what: String| {
            let remedy = "give each an overlay or values file of its own";
            Failure {
                code: Code::Shared,
                reason: format!("{} also reads {file}, and {what}; {remedy}", reader.title()),
            }
        };
        let render = |tree: &Tree| {
            let mut objects = match self.context.renderer.prove(tree, &reader.source) {
                Ok(rendered) => rendered.objects,
                Err(error @ render::Error::Aborted(_)) => return Err(Failure::of(error, &reader.id)),
                Err(error) => return Err(shared(format!("it does not render: {error}"))),
            };
            layouts::hide_edited(self.tree, self.app, reader, &mut objects);
            Ok(objects)
        };
        let before = render(self.tree)?;
        let comparison = compare(&before, &render(edited)?, reader.namespace.as_deref(), &Intent::new());
        if let Some(((workload, _), _)) = comparison.sizes.iter().find(|(_, (old, new))| old != new) {
            return Err(shared(format!("the edit would resize its {workload} too")));
        }
        match self.without_volatile(reader, &before, comparison.others)?.first() {
            Some(other) => Err(shared(format!("the edit would change its {other}"))),
            None => Ok(()),
        }
    }

    /// Spares running Helm for each neighbour of an edited release, whose chart may not even be within reach.
    fn release_is_untouched(&self, release: &Release, edited: &Tree, edits: &Edits) -> bool {
        let source = Source::Directory(release.directory.clone());
        let definition = |tree: &Tree| {
            let mut objects = self.context.renderer.read(tree, &source).ok()?.objects;
            let config_maps = layouts::values_from(&objects, |object| is_release(release, object));
            let is_named = |it: &Value| it["metadata"]["name"].as_str().is_some_and(|name| config_maps.contains(name));
            objects.retain(|object| is_release(release, object) || (object["kind"] == "ConfigMap" && is_named(object)));
            Some(objects)
        };
        let only_the_directory =
            render::inputs(edited, &source).is_ok_and(|inputs| edits.keys().all(|file| inputs.files.contains(file)));
        only_the_directory && definition(self.tree).is_some_and(|before| Some(before) == definition(edited))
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
