//! `overridden`, where a size is edited and a later layer wins.
//!
//! It is a warning if the edit reaches no environment at all. One that an overlay patches over and another takes is
//! how overlays are meant to work, and is only pointed out.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::context::ReviewContext;
use super::version::{AppPair, Version};
use crate::layouts::trace;
use crate::model::{Code, Field, FieldId, Finding, Inventory, Location, Quantity, RepoPath, Severity, Source};
use crate::render;
use crate::tree::{Edits, Tree};
use crate::yaml::{self, Key, Place};

struct EditedSize {
    place: Place,
    line: usize,
    field: Field,
    value: Quantity,
}

/// Where a file's edited sizes end up in one app, by their indices.
struct Arrivals {
    /// In any object, since a size may be an operator's.
    anywhere: BTreeSet<usize>,
    slots: Vec<(usize, FieldId)>,
}

/// `known` may already say of an edit that `rightsized.yaml` hides it.
pub fn check(context: &ReviewContext, comparisons: &[AppPair], known: &[Finding]) -> Vec<Finding> {
    // The edit may be meant for an environment that this run does not look at.
    if context.environments.scope.is_narrowed() {
        return Vec::new();
    }
    let readers: Vec<(&Version, BTreeSet<RepoPath>)> = comparisons
        .par_iter()
        .filter_map(|it| it.after.as_ref())
        .map(|after| (after, render::input_files(&after.tree, &after.app.source)))
        .collect();
    let in_file = |file: &RepoPath| {
        let apps: Vec<&Version> =
            readers.iter().filter(|(_, files)| files.contains(file)).map(|(app, _)| *app).collect();
        let edited = if apps.is_empty() { Vec::new() } else { edited_sizes(context, file) };
        let Some(arrivals) = arrivals(context, file, &edited, &apps) else { return Vec::new() };
        let mut findings = Vec::new();
        for (index, size) in edited.iter().enumerate() {
            let at = Location { file: file.clone(), line: Some(size.line) };
            let said = || known.iter().filter(|it| it.code == Code::Overridden && it.location.as_ref() == Some(&at));
            if arrivals.iter().any(|it| it.anywhere.contains(&index)) {
                let fed = arrivals.iter().flat_map(|it| &it.slots).find(|(arrived, _)| *arrived == index);
                let missed = apps.iter().zip(&arrivals).filter(|(version, it)| {
                    !it.anywhere.contains(&index) && said().all(|it| it.app.as_ref() != Some(&version.app.id))
                });
                let notes = missed.filter_map(|(version, _)| passed_over(context, size, &fed?.1, version));
                findings.extend(notes.map(|finding| finding.at(at.clone())));
            } else if said().next().is_none() {
                findings.push(lost(context, size, &apps).at(at.clone()));
            }
        }
        findings
    };
    context.revisions.changed.iter().flat_map(in_file).collect()
}

/// Sizes that the file did not have before. One that has only moved within it is no edit.
fn edited_sizes(context: &ReviewContext, file: &RepoPath) -> Vec<EditedSize> {
    let (base, head) = (&context.revisions.base, &context.revisions.head);
    if !base.is_file(file) {
        return Vec::new();
    }
    let (old, new) = (sizes(base, file), sizes(head, file));
    let count = |sizes: &[EditedSize], size: &EditedSize| {
        sizes.iter().filter(|it| (it.field, it.value) == (size.field, size.value)).count()
    };
    // A chart may gain defaults for a part that no environment has turned on yet.
    let is_defaults = head.is_chart_defaults(file);
    let is_edited = |size: &EditedSize| {
        let was = old.iter().find(|it| it.place == size.place);
        was.map_or(!is_defaults, |was| was.value != size.value) && count(&new, size) > count(&old, size)
    };
    let edited: Vec<bool> = new.iter().map(is_edited).collect();
    new.into_iter().zip(edited).filter_map(|(size, edited)| edited.then_some(size)).collect()
}

fn sizes(tree: &Tree, file: &RepoPath) -> Vec<EditedSize> {
    let text = tree.text(file).ok().filter(|text| text.contains("requests") || text.contains("limits"));
    let size = |scalar: yaml::Scalar| {
        let [.., Key::Field(side), Key::Field(resource)] = scalar.place.path.as_slice() else { return None };
        let (field, value) = (Field::from_name(&format!("{side}.{resource}"))?, scalar.text.trim().parse().ok()?);
        Some(EditedSize { place: scalar.place, line: scalar.line, field, value })
    };
    text.and_then(|text| yaml::scalars(&text).ok()).into_iter().flatten().filter_map(size).collect()
}

/// Plants a marker in each size, and looks for it in each app. `None` where that cannot be told.
fn arrivals(
    context: &ReviewContext,
    file: &RepoPath,
    sizes: &[EditedSize],
    apps: &[&Version],
) -> Option<Vec<Arrivals>> {
    if sizes.is_empty() {
        return None;
    }
    let head = &context.revisions.head;
    let marker = trace::marker;
    let planted: Vec<_> =
        sizes.iter().enumerate().map(|(index, size)| (size.place.clone(), marker(index).into())).collect();
    let marked = head.with(&Edits::from([(file.clone(), Some(yaml::set_all(&head.text(file).ok()?, &planted).ok()?))]));
    let in_app = |version: &&Version| {
        let mut objects = context.renderer.read(&marked, &version.app.source).ok()?.objects;
        // Values on their way to a chart have not arrived, if that chart is rendered too.
        if apps.iter().any(|it| it.app.source != version.app.source && !matches!(it.app.source, Source::Directory(_))) {
            objects.retain(|object| !matches!(object["kind"].as_str(), Some("HelmRelease" | "Application")));
        }
        let rendered = serde_json::to_string(&objects).ok()?;
        let anywhere = (0..sizes.len()).filter(|index| rendered.contains(&marker(*index))).collect();
        let (contents, _) = Inventory::from_objects(&objects, version.app.namespace.as_deref());
        let arrival = |(field_id, value)| {
            Some(((0..sizes.len()).find(|index| marker(*index).parse().ok() == Some(value))?, field_id))
        };
        Some(Arrivals { anywhere, slots: contents.fields().filter_map(arrival).collect() })
    };
    apps.par_iter().map(in_app).collect()
}

/// For an app that keeps another value where the edit sets `fed` in another app.
fn passed_over(context: &ReviewContext, size: &EditedSize, fed: &FieldId, version: &Version) -> Option<Finding> {
    let is_alike = |field_id: &FieldId| {
        (&field_id.workload.kind, &field_id.container, field_id.field)
            == (&fed.workload.kind, &fed.container, fed.field)
    };
    let alike: Vec<_> = version.contents.fields().filter(|(field_id, _)| is_alike(field_id)).collect();
    // A prefix or a suffix may set the names apart.
    let similarity = |(field_id, _): &(FieldId, Quantity)| {
        let (name, other) = (&field_id.workload.name, &fed.workload.name);
        (name == other, name.split('-').filter(|word| other.split('-').any(|it| it == *word)).count())
    };
    let best = alike.iter().map(similarity).max().filter(|(_, words)| *words > 0)?;
    let [(field_id, kept)] = Vec::from_iter(alike.iter().filter(|it| similarity(it) == best))[..] else { return None };
    if *kept == size.value {
        return None;
    }
    let show = |amount: Quantity| amount.canonical(size.field.resource);
    let message = format!(
        "This change sets {} to {}, but here `{}` keeps it at {}. To change it in this environment too, edit that line.",
        size.field,
        show(size.value),
        version.origin(&context.renderer, field_id)?,
        show(*kept)
    );
    let finding = Finding::new(Code::Overridden, message).severity(Severity::Info).resource(size.field.resource);
    Some(context.about(finding, &version.app, &field_id.workload).container(&field_id.container))
}

/// Names the lines that set this field instead.
fn lost(context: &ReviewContext, size: &EditedSize, apps: &[&Version]) -> Finding {
    const SHOWN: usize = 3;
    let mut winners: BTreeSet<Location> = BTreeSet::new();
    let mut affected = Vec::new();
    for version in apps.iter().take(SHOWN) {
        for (field_id, _) in version.contents.fields().filter(|(field_id, _)| field_id.field == size.field) {
            winners.extend(version.origin(&context.renderer, &field_id));
            affected.push((version, field_id));
        }
    }
    let remedy = match Vec::from_iter(winners.iter().map(|line| format!("`{line}`"))).as_slice() {
        lines if (1..=SHOWN).contains(&lines.len()) => format!("The value comes from {}.", lines.join(" and ")),
        _ => "`rightsizer explain` names the line to edit.".to_owned(),
    };
    let (field, value) = (size.field, size.value.canonical(size.field.resource));
    let message = format!(
        "This change sets {field} to {value}, which reaches no environment: a later layer wins, or nothing reads this \
         key. {remedy}"
    );
    let finding = Finding::new(Code::Overridden, message).resource(size.field.resource);
    let names: BTreeSet<_> =
        affected.iter().map(|(_, field_id)| (&field_id.workload.name, &field_id.container)).collect();
    match affected.first().filter(|_| names.len() == 1) {
        Some((version, field_id)) => {
            context.about(finding, &version.app, &field_id.workload).container(&field_id.container)
        }
        None => finding,
    }
}
