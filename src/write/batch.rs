//! Writes many apps on every core, and untangles those whose edits meet in one file.

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;

use super::attempt::{Order, Written, write_app};
use crate::layouts::Context;
use crate::log;
use crate::model::RepoPath;
use crate::render;
use crate::tree::{Edits, Tree};

/// One result per order, and the edits in groups that can each be applied alone. No file is in two groups.
pub fn write_all(context: Context, tree: &Tree, orders: &[Order]) -> (Vec<Written>, Vec<Edits>) {
    if orders.is_empty() {
        return (Vec::new(), Vec::new());
    }
    context.catalog.index_readers();
    let progress = log::progress("Proving", orders.len());
    let alone = |order: &Order| {
        let written = write_app(context, tree, order);
        progress.inc(1);
        written
    };
    let mut results: Vec<Written> = orders.par_iter().map(alone).collect();

    let mut groups: Vec<Edits> = Vec::new();
    let mut group_of: HashMap<RepoPath, usize> = HashMap::new();
    for (order, written) in orders.iter().zip(&mut results).filter(|(_, written)| !written.edits.is_empty()) {
        let read = render::inputs(tree, &order.app.source).map(|inputs| inputs.files).unwrap_or_default();
        let met: BTreeSet<usize> =
            read.iter().chain(written.edits.keys()).filter_map(|file| group_of.get(file).copied()).collect();
        let mut group: Edits = met.iter().flat_map(|&index| std::mem::take(&mut groups[index])).collect();
        if !group.is_empty() {
            *written = write_app(context, &tree.with(&group), order);
        }
        group.extend(written.edits.clone());
        group_of.extend(group.keys().map(|file| (file.clone(), groups.len())));
        groups.push(group);
    }
    for group in &mut groups {
        group.retain(|file, text| *text != tree.is_file(file).then(|| tree.text(file).ok()).flatten());
    }
    groups.retain(|group| !group.is_empty());
    (results, groups)
}
