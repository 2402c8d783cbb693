//! `stale-overlay` and `overridden`: what a change does that `rightsized.yaml` has not kept up with.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::blame;
use super::context::ReviewContext;
use super::version::{self, AppPair, Overridden, Version};
use crate::layouts::{self, Stale};
use crate::model::{Code, FieldId, Finding, Gone, Location, Quantity, Severity};
use crate::tree::Tree;
use crate::yaml::{self, Key};

const FIX: &str = "`rightsizer apply --offline`";

pub fn check(context: &ReviewContext, comparison: &AppPair) -> Vec<Finding> {
    let Some(after) = comparison.after.as_ref().filter(|after| after.failure.is_none()) else { return Vec::new() };
    let Some(beneath) = &after.overridden else { return Vec::new() };
    let before = comparison.before.as_ref();
    let known = before.and_then(|before| before.overridden.as_ref()).map_or(&[][..], |it| &it.upkeep.stale);
    let is_new = |stale: &&Stale| !known.contains(stale);
    // Where two apps deploy one directory, an entry that matches nothing in this one may be the other's.
    let was_its_own = |stale: &&Stale| {
        let object = (stale.workload.kind.clone(), stale.workload.name.clone());
        stale.gone != Gone::Workload || before.is_some_and(|before| before.objects.contains(&object))
    };
    let stale = beneath.upkeep.stale.iter().filter(is_new).filter(was_its_own);
    let mut findings: Vec<Finding> = stale.map(|stale| stale_finding(context, after, beneath, stale)).collect();
    findings.extend(before.into_iter().flat_map(|before| hidden_edits(context, before, after, beneath)));
    findings
}

fn stale_finding(context: &ReviewContext, after: &Version, beneath: &Overridden, stale: &Stale) -> Finding {
    let file = &beneath.upkeep.file;
    let message = match (stale.gone, &stale.container) {
        (Gone::Arrangement, _) => format!(
            "`{file}` lists the containers as they were, so it would reorder them or fail to apply. Run {FIX} to refit it."
        ),
        (_, Some(name)) => format!(
            "`{file}` still sizes the container `{name}`, which this change renames or removes, so the workload would \
             not deploy. Rename it there to keep its sizes, or run {FIX} to remove it."
        ),
        (_, None) => format!(
            "`{file}` still sizes this {}, which this change renames or removes. Rename it there to keep its \
             sizes, or run {FIX} to remove it.",
            stale.workload.kind
        ),
    };
    let finding = Finding::new(Code::StaleOverlay, message)
        .at(Location { file: file.clone(), line: entry_line(after, beneath, stale) });
    Finding { container: stale.container.clone(), ..context.about(finding, &after.app, &stale.workload) }
}

/// Where the entry names the container, or else its workload.
fn entry_line(after: &Version, beneath: &Overridden, stale: &Stale) -> Option<usize> {
    let scalars = yaml::scalars(&after.tree.text(&beneath.upkeep.file).ok()?).ok()?;
    let names_workload = |scalar: &&yaml::Scalar| {
        scalar.place.path == [Key::Field("target".into()), Key::Field("name".into())]
            && scalar.text.replace('\\', "") == stale.workload.name
    };
    let target = scalars.iter().find(names_workload)?;
    let mut patch = scalars.iter().filter(|it| it.place.document == target.place.document && it.place.path.len() > 4);
    Some(patch.find(|scalar| Some(&scalar.text) == stale.container.as_ref()).unwrap_or(target).line)
}

/// Values that the change moves or removes beneath an override.
fn hidden_edits(context: &ReviewContext, before: &Version, after: &Version, beneath: &Overridden) -> Vec<Finding> {
    let old_beneath = before.overridden.as_ref().map_or(&before.contents, |it| &it.contents);
    let edited_lines = LazyCell::new(|| layouts::origins(&context.renderer, &beneath.tree, &after.app));
    let finding = |field_id: FieldId| {
        let (was, effective) = (version::size(old_beneath, &field_id)?, version::size(&after.contents, &field_id)?);
        let written = version::size(&beneath.contents, &field_id)?;
        if was == written || effective == written {
            return None;
        }
        let hides_a_raise = written > was && effective.is_some() && written > effective;
        if !hides_a_raise && version::size(&before.contents, &field_id) != Some(effective) {
            return None;
        }
        let file = after.app.source.directory().map(|directory| layouts::overrides_path(&directory.path))?;
        let winner = after.origin(&context.renderer, &field_id).unwrap_or(Location { file, line: None });
        let show = |amount: Quantity| amount.canonical(field_id.field.resource);
        let kept = effective.map_or_else(|| "removes it".to_owned(), |amount| format!("keeps it at {}", show(amount)));
        let edit = match written {
            Some(written) => {
                format!("This change sets {} to {}, but `{winner}` {kept}.", field_id.field, show(written))
            }
            None => format!("This change removes {}, but `{winner}` {kept}.", field_id.field),
        };
        let yields = beneath.upkeep.yields.iter().any(|each| each.id == field_id);
        let remedy = match (hides_a_raise, yields) {
            (true, true) => &format!("Run {FIX} to let the raise through, or edit that line."),
            (true, false) => "Edit that line to let the raise through.",
            (false, _) => "To change it in this environment, edit that line.",
        };
        let finding = Finding::new(Code::Overridden, format!("{edit} {remedy}"));
        let location = match edited_lines.get(&field_id) {
            Some(location) => in_head(location, &beneath.tree, &after.tree),
            None => blame::container(context, after, &field_id.workload.name, &field_id.container),
        };
        let finding = finding.severity(if hides_a_raise { Severity::Error } else { Severity::Warning }).at(location);
        Some(
            context
                .about(finding, &after.app, &field_id.workload)
                .container(&field_id.container)
                .resource(field_id.field.resource),
        )
    };
    let set = beneath.contents.fields().chain(old_beneath.fields()).map(|(field_id, _)| field_id);
    BTreeSet::from_iter(set).into_iter().filter_map(finding).collect()
}

/// Rendering without the overrides takes their lines out of the kustomization, which moves the lines below.
fn in_head(location: &Location, beneath: &Tree, head: &Tree) -> Location {
    let line = || {
        let (short, whole) = (beneath.text(&location.file).ok()?, head.text(&location.file).ok()?);
        let (number, wanted) = (location.line?, short.lines().nth(location.line?.checked_sub(1)?)?);
        let earlier = short.lines().take(number - 1).filter(|line| *line == wanted).count();
        whole.lines().zip(1..).filter(|(line, _)| *line == wanted).nth(earlier).map(|(_, number)| number)
    };
    Location { file: location.file.clone(), line: line().or(location.line) }
}
