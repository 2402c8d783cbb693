//! The built-in Kustomize reader. It gives the objects that kustomize 5.8 gives, in the same order, or declines.
//!
//! It follows kustomize where that is surprising, since the cluster gets what kustomize renders. It works on parsed
//! values, so it does not reproduce what depends on how a file is spelled:
//!
//! - The order of a mapping's keys.
//! - Whether a number or boolean that is patched over a string becomes a string. Kustomize keeps the old value's
//!   quotes; the reader knows of them only where the old value could not do without, as in `"2"`.
//! - The spelling of a number that becomes a string (`0.50`, `0x10`). Its value is kept.
//! - The blank line that kustomize adds before an indented line of a folded (`>`) string.
//! - A date without quotes, which kustomize prints as a full timestamp.
//! - Kustomize's refusal of some YAML that the parser here takes, such as a key that is a bare number.
//!
//! It declines the other spellings that matter ([`crate::yaml::Ambiguity`]). The rest is in
//! `docs/internals/kustomize-reader.md`.

mod accumulate;
mod budget;
mod config;
mod decode;
mod defaults;
mod error;
mod field_lists;
mod fields;
mod files;
mod generate;
mod id;
mod images;
mod json_patch;
mod kinds;
mod kustomization;
mod load;
mod lookup;
mod merge;
mod names;
mod patch;
mod pattern;
mod plugins;
mod replace;
mod resource;
mod scalar;
mod schema;
mod select;
mod sort;
#[cfg(test)]
mod tests;
mod transform;
mod vars;

use serde_json::Value;

use self::accumulate::Accumulated;
pub use self::budget::{Budget, MAX_BUILDS, MAX_DEPTH};
pub use self::error::Error;
use self::error::{Result, decline};
use self::files::{Directory, Reader};
use self::resource::Resource;
use crate::model::RepoPath;
use crate::tree::Tree;

/// What `kustomize build` gives for a directory. `unrestricted` is `--load-restrictor LoadRestrictionsNone`.
pub fn build(tree: &Tree, dir: &RepoPath, unrestricted: bool) -> Result<Vec<Value>> {
    let reader = Reader::new(tree, unrestricted);
    let directory = Directory::top(&reader, dir)?;
    let kustomization = kustomization::read(&directory)?;
    let in_file = |error: Error| error.within(&directory.file);
    if !kustomization.build_metadata.is_empty() {
        return decline("uses `buildMetadata`").map_err(in_file);
    }
    let mut accumulated = Accumulated::default();
    accumulated.apply(&directory, &kustomization)?;
    let mut resources = finish(accumulated, &reader).map_err(in_file)?;
    sort::sort(&mut resources, kustomization.sort_options.as_ref()).map_err(in_file)?;
    Ok(resources.into_iter().map(Resource::into_output).collect())
}

/// What kustomize takes from a directory under `transformers` or `generators`: its objects before the final steps,
/// those marked `local-config` included.
pub fn gather(tree: &Tree, dir: &RepoPath) -> Result<Vec<Value>> {
    let reader = Reader::new(tree, true);
    let directory = Directory::top(&reader, dir)?;
    let mut accumulated = Accumulated::default();
    accumulated.apply(&directory, &kustomization::read(&directory)?)?;
    Ok(accumulated.resources.into_iter().map(Resource::into_output).collect())
}

/// The steps that run once, after the outermost kustomization.
fn finish(accumulated: Accumulated, reader: &Reader) -> Result<Vec<Resource>> {
    let config = accumulated.config();
    let Accumulated { mut resources, vars, .. } = accumulated;
    generate::add_hashes(&mut resources, &reader.budget)?;
    names::follow(&mut resources, &config.name_reference, &reader.budget)?;
    vars::expand(&mut resources, &vars, &config.var_reference, &reader.budget)?;
    resources.iter().try_for_each(Resource::check_ties)?;
    resources.iter().try_for_each(Resource::check_annotation_keys)?;
    resource::check_moves(&mut resources)?;
    resources.retain(|resource| !resource.is_local());
    Ok(resources)
}
