//! Finds the line that a finding should point at: one that the change touched, wherever there is one.

use super::context::ReviewContext;
use super::pair::WorkloadPair;
use super::version::Version;
use crate::model::{Container, Field, Location, Quantity, RepoPath, Resource};
use crate::render;
use crate::tree::Tree;
use crate::yaml::{self, Key};

/// The line that sets the first of `fields` that the change moved, or else the first that is set at all.
pub fn size(context: &ReviewContext, pair: &WorkloadPair, container: &str, fields: &[Field]) -> Location {
    let value = |field: Field, sizes: Option<&Container>| sizes.and_then(|it| it.sizes[field]);
    let moved =
        |field: &&Field| value(**field, pair.old_container(container)) != value(**field, pair.new_container(container));
    let now =
        |field: &Field| pair.after.and_then(|it| it.version.origin(&context.renderer, &it.field_id(container, *field)));
    // A deployer's patch is none of the files that the app renders, so no trace leads to it.
    let spelled = |field: &Field| edited(context, field.resource, Some(value(*field, pair.new_container(container))?));
    // A value that was removed has a file, but no longer a line.
    let was = |field: &Field| {
        let location = pair.before?.version.origin(&context.renderer, &pair.before?.field_id(container, *field))?;
        Some(Location { line: None, ..location })
    };
    let by_the_change =
        fields.iter().filter(moved).find_map(|field| now(field).or_else(|| spelled(field)).or_else(|| was(field)));
    let traced = by_the_change.or_else(|| fields.iter().find_map(now));
    traced.unwrap_or_else(|| self::container(context, pair.latest.version, &pair.latest.workload.id.name, container))
}

/// Where a container is declared or patched, by its name. `workload` may have gained a prefix or suffix since.
pub fn container(context: &ReviewContext, version: &Version, workload: &str, container: &str) -> Location {
    let declaration = |file: &RepoPath| {
        let scalars = yaml::scalars(&version.tree.text(file).ok()?).ok()?;
        let is_field = |key: &Key, names: &[&str]| matches!(key, Key::Field(name) if names.contains(&name.as_str()));
        let named = scalars.iter().filter(|scalar| match scalar.place.path.as_slice() {
            [.., list, Key::Index(_), key] => {
                scalar.text == container
                    && is_field(key, &["name"])
                    && is_field(list, &["containers", "initContainers"])
            }
            _ => false,
        });
        let owner = |document: usize| {
            let name = yaml::Place::root(document).field("metadata").field("name");
            scalars.iter().find(|scalar| scalar.place == name).map(|scalar| scalar.text.as_str())
        };
        let similarity =
            |scalar: &&yaml::Scalar| owner(scalar.place.document).filter(|it| workload.contains(it)).map(str::len);
        let best = named.max_by_key(similarity)?;
        Some((similarity(&best), Location { file: file.clone(), line: Some(best.line) }))
    };
    let changed = changed_inputs(context, version);
    let best = changed.iter().filter_map(declaration).max_by_key(|(similarity, _)| *similarity);
    best.map_or_else(|| any_file(version, changed), |(_, location)| location)
}

/// The first amount of a resource that the change spells anew in any file, or the first with this value.
pub fn edited(context: &ReviewContext, resource: Resource, value: Option<Quantity>) -> Option<Location> {
    let amounts = |tree: &Tree, file: &RepoPath| {
        let text = tree.text(file).ok().filter(|text| text.contains(resource.name()));
        let is_wanted = |scalar: &yaml::Scalar| {
            // A JSON patch and a Helm parameter have it under `value`.
            matches!(scalar.place.path.last(), Some(Key::Field(key)) if key.ends_with(resource.name()) || key == "value")
                && scalar.text.trim().parse().is_ok_and(|amount| value.is_none_or(|value| value == amount))
        };
        text.and_then(|text| yaml::scalars(&text).ok()).into_iter().flatten().filter(is_wanted).collect::<Vec<_>>()
    };
    context.revisions.changed.iter().find_map(|file| {
        let old = amounts(&context.revisions.base, file);
        let is_new = |new: &yaml::Scalar| !old.iter().any(|old| (&old.place, &old.text) == (&new.place, &new.text));
        let line = amounts(&context.revisions.head, file).into_iter().find(is_new)?.line;
        Some(Location { file: file.clone(), line: Some(line) })
    })
}

/// The first such value in a changed file.
pub fn value(
    context: &ReviewContext,
    version: &Version,
    is_wanted: impl Fn(&yaml::Scalar) -> bool,
) -> Option<Location> {
    changed_inputs(context, version).into_iter().find_map(|file| {
        let line = yaml::scalars(&version.tree.text(&file).ok()?).ok()?.into_iter().find(&is_wanted)?.line;
        Some(Location { file, line: Some(line) })
    })
}

/// The changed file that a renderer's error names, at its syntax error if it has one.
pub fn failure(context: &ReviewContext, version: &Version, error: &str) -> Location {
    let present = || context.revisions.changed.iter().filter(|file| version.tree.is_file(file));
    match present().find(|file| error.contains(file.as_str())) {
        Some(file) => {
            let is_template = file.parts().any(|part| part == "templates");
            let syntax =
                version.tree.text(file).ok().filter(|_| !is_template).and_then(|text| yaml::values(&text).err());
            Location { file: file.clone(), line: syntax.map(|error| error.line) }
        }
        None => any_file(version, changed_inputs(context, version)),
    }
}

fn changed_inputs(context: &ReviewContext, version: &Version) -> Vec<RepoPath> {
    let files = render::input_files(&version.tree, &version.app.source);
    files.intersection(&context.revisions.changed).cloned().collect()
}

fn any_file(version: &Version, changed: Vec<RepoPath>) -> Location {
    let source = &version.app.source;
    let own = || render::kustomization_file(&version.tree, &source.directory()?.path);
    let any = || render::inputs(&version.tree, source).ok()?.files.pop_first();
    Location { file: changed.into_iter().next().or_else(own).or_else(any).unwrap_or_default(), line: None }
}
