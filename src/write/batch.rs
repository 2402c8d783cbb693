//! Writes many apps on every core, and untangles those whose edits meet in one file.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;

use super::attempt::{Order, Prepared, Written, first_draft, write_app};
use super::joint::{self, Drafted, SlimDraft};
use super::search::leaves_any_to_next_layout;
use crate::layouts::{self, Context};
use crate::log;
use crate::model::{RepoPath, Source};
use crate::render;
use crate::tree::{Edits, Tree};

/// How many directories may share a run of kustomize.
const MAX_SHARING: usize = 32;

/// An order, and its place among all.
type Numbered<'a> = (usize, &'a Order<'a>);

/// One result per order, and the edits in groups that can each be applied alone. No file is in two groups.
pub fn write_all(context: Context, tree: &Tree, orders: &[Order]) -> (Vec<Written>, Vec<Edits>) {
    if orders.is_empty() {
        return (Vec::new(), Vec::new());
    }
    context.catalog.index_readers();
    let progress = log::progress("Proving", orders.len());
    let alone = |(index, order): Numbered, prepared| {
        let written = write_app(context, tree, order, prepared);
        progress.inc(1);
        (index, written)
    };
    let (directories, releases): (Vec<Numbered>, Vec<Numbered>) =
        orders.iter().enumerate().partition(|(_, order)| matches!(order.app.source, Source::Directory(_)));

    let slim =
        |&(_, order): &Numbered| first_draft(context, tree, order).map(|it| it.map(|it| SlimDraft::of(tree, it)));
    let drafts: Vec<_> = releases.par_iter().map(slim).collect();
    let members = releases.iter().zip(&drafts).filter_map(|(&(index, order), draft)| match draft {
        Some(Ok(Some(draft))) => Some((index, order, draft)),
        _ => None,
    });
    let joint: Vec<_> =
        meeting(tree, members).into_par_iter().filter_map(|all| joint::write(context, tree, all)).collect();
    let (mut results, mut groups) = (BTreeMap::new(), Groups::default());
    for (written, edits) in joint {
        progress.inc(written.len() as u64);
        results.extend(written);
        groups.add(edits.keys().cloned().collect(), edits);
    }

    let rest = releases.par_iter().zip(drafts).filter(|((index, _), _)| !results.contains_key(index));
    let mut singles: Vec<(usize, Written)> = rest
        .map(|(&order, draft)| {
            let draft = draft.and_then(|draft| draft.map(|it| it.map(|it| it.whole(tree))).transpose());
            alone(order, Prepared { draft, renders: None })
        })
        .collect();
    let sharing = directories.len().div_ceil(rayon::current_num_threads()).clamp(1, MAX_SHARING);
    singles.par_extend(directories.par_chunks(sharing).flat_map(|chunk| {
        chunk.par_iter().zip(prepare(context, tree, chunk)).map(|(&order, prepared)| alone(order, prepared))
    }));
    singles.sort_by_key(|(index, _)| *index);

    for (index, written) in singles.iter_mut().filter(|(_, written)| !written.edits.is_empty()) {
        let order = &orders[*index];
        let mut group: Edits = groups.take(tree, order, written.edits.keys()).into_iter().flatten().collect();
        if !group.is_empty() {
            *written = write_app(context, &tree.with(&group), order, Prepared::default());
        }
        group.append(&mut written.edits);
        groups.add(group.keys().cloned().collect(), group);
    }
    results.extend(singles);

    let mut groups = Vec::from_iter(groups.into_groups());
    for group in &mut groups {
        group.retain(|file, text| *text != tree.is_file(file).then(|| tree.text(file).ok()).flatten());
    }
    groups.retain(|group| !group.is_empty());
    (results.into_values().collect(), groups)
}

/// Drafts each directory, and has kustomize build them together, without their drafts and with them.
fn prepare(context: Context, tree: &Tree, orders: &[Numbered]) -> Vec<Prepared> {
    let draft = |(_, order): &Numbered| Prepared { draft: first_draft(context, tree, order), renders: None };
    let mut prepared: Vec<Prepared> = orders.par_iter().map(draft).collect();
    let (mut drafted, mut before, mut after) = (Vec::new(), Vec::new(), Vec::new());
    for ((_, order), Prepared { draft, renders }) in orders.iter().zip(&mut prepared) {
        if let Some(Ok(draft)) = draft {
            before.push((tree.clone(), &order.app.source));
            after.push((tree.with(&draft.edits), &order.app.source));
            drafted.push(renders);
        }
    }
    let (before, after) = rayon::join(|| context.renderer.confirm(&before), || context.renderer.confirm(&after));
    for (renders, (before, after)) in drafted.into_iter().zip(before.into_iter().zip(after)) {
        *renders = before.zip(after);
    }
    prepared
}

/// The releases that read a file which another's draft edits, group by group.
fn meeting<'a>(tree: &Tree, members: impl Iterator<Item = Drafted<'a>>) -> Vec<Vec<Drafted<'a>>> {
    let mut groups = Groups::<Vec<Drafted>>::default();
    for member @ (_, order, draft) in members.filter(|(_, _, draft)| !draft.hunks.is_empty()) {
        if !leaves_any_to_next_layout(&order.wanted, &layouts::methods(tree, order.app), draft.changes()) {
            let mut group = groups.take(tree, order, draft.hunks.keys()).concat();
            group.push(member);
            groups.add(group.iter().flat_map(|(_, _, draft)| draft.hunks.keys().cloned()).collect(), group);
        }
    }
    groups.into_groups().filter(|group| group.len() > 1).collect()
}

/// Groups, each with the files that it edits.
#[derive(Default)]
struct Groups<G> {
    groups: Vec<Option<G>>,
    editing: HashMap<RepoPath, usize>,
}

impl<G> Groups<G> {
    /// Takes out those that edit a file which the order's app reads, or which is `edited` for it.
    fn take<'a>(&mut self, tree: &Tree, order: &Order, edited: impl Iterator<Item = &'a RepoPath>) -> Vec<G> {
        let read = render::input_files(tree, &order.app.source);
        let mut met: BTreeSet<&usize> = edited.filter_map(|file| self.editing.get(file)).collect();
        met.extend(read.iter().filter_map(|file| self.editing.get(file)));
        met.into_iter().filter_map(|&index| self.groups.get_mut(index)?.take()).collect()
    }

    fn add(&mut self, files: Vec<RepoPath>, group: G) {
        self.editing.extend(files.into_iter().map(|file| (file, self.groups.len())));
        self.groups.push(Some(group));
    }

    fn into_groups(self) -> impl Iterator<Item = G> {
        self.groups.into_iter().flatten()
    }
}
