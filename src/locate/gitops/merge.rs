//! Leaves one app for each thing that is deployed, however many objects name it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::OnceLock;

use rayon::prelude::*;

use crate::deployers::Candidate;
use crate::locate::outline::{self, Outline};
use crate::model::{Deployer, Destination, Layer, Origin, RepoPath, Source};
use crate::render::Renderer;
use crate::tree::Tree;
use crate::yaml::{self, list, text};

struct Outlined {
    candidate: Candidate,
    outline: OnceLock<Option<Outline>>,
}

struct Merger<'a> {
    tree: &'a Tree,
    renderer: &'a Renderer,
}

/// Each candidate comes with whether it is live. Git's definition is the one that is kept: it can be edited, and
/// current values are always git's.
pub fn merge(
    tree: &Tree,
    renderer: &Renderer,
    candidates: impl IntoIterator<Item = (bool, Candidate)>,
) -> Vec<Candidate> {
    let mut groups: BTreeMap<_, Vec<(bool, Candidate)>> = BTreeMap::new();
    for (is_live, candidate) in candidates {
        groups
            .entry((candidate.app.id.clone(), candidate.app.namespace.clone()))
            .or_default()
            .push((is_live, candidate));
    }
    groups.into_par_iter().flat_map_iter(|(_, group)| Merger { tree, renderer }.group(group)).collect()
}

impl Merger<'_> {
    fn group(&self, mut group: Vec<(bool, Candidate)>) -> Vec<Candidate> {
        group.sort_by_key(|(is_live, candidate)| {
            (*is_live, candidate.is_for_another_cluster, candidate.app.environment.is_none())
        });
        let (mut kept, mut declared): (Vec<Outlined>, usize) = (Vec::new(), 0);
        for (is_live, candidate) in group {
            let new = Outlined { candidate, outline: OnceLock::new() };
            let mut same =
                if is_live { self.definitions(kept.get(..declared).unwrap_or_default(), &new) } else { Vec::new() };
            if same.is_empty() {
                same.extend(kept.iter().position(|member| self.is_same(member, &new)));
            }
            for (_, member) in kept.iter_mut().enumerate().filter(|(index, _)| same.contains(index)) {
                absorb(&mut member.candidate, &new.candidate);
            }
            if same.is_empty() {
                kept.push(new);
                declared += usize::from(!is_live);
            }
        }
        kept.into_iter().map(|member| member.candidate).collect()
    }

    /// Which of git's definitions a live object comes from. It may lag behind git, so one alone is not compared.
    fn definitions(&self, declared: &[Outlined], live: &Outlined) -> Vec<usize> {
        let is_namesake = |member: &Outlined| {
            Deployer::overlap(&member.candidate.app.deployers, &live.candidate.app.deployers)
                && values_files(&member.candidate) == values_files(&live.candidate)
        };
        let mut namesakes: Vec<_> = declared.iter().enumerate().filter(|(_, member)| is_namesake(member)).collect();
        let clusters = live.candidate.app.cluster_names();
        let is_there = |member: &Outlined| !member.candidate.app.cluster_names().is_disjoint(&clusters);
        let is_elsewhere = |member: &Outlined| {
            !clusters.is_empty() && member.candidate.app.destinations().all(|it| matches!(it, Destination::Named(_)))
        };
        let is_any_there = namesakes.iter().any(|(_, member)| is_there(member));
        namesakes.retain(|(_, member)| is_there(member) || !is_any_there && !is_elsewhere(member));
        let fits = |member: &Outlined| namesakes.len() == 1 || self.outline(member) == self.outline(live);
        namesakes.iter().filter(|(_, member)| fits(member)).map(|(index, _)| *index).collect()
    }

    fn is_same(&self, a: &Outlined, b: &Outlined) -> bool {
        let (ours, theirs) = (&a.candidate, &b.candidate);
        match (&ours.app.source, &theirs.app.source) {
            _ if ours.environment != theirs.environment => false,
            (one, other) if one == other => true,
            // Two clusters often differ only in a host name or a label.
            (Source::Directory(_), Source::Directory(_)) => match (self.outline(a), self.outline(b)) {
                (None, None) => Deployer::overlap(&ours.app.deployers, &theirs.app.deployers),
                (one, other) => one == other,
            },
            // Sizes that are written inline in two files are two things to edit.
            (Source::Chart(one), Source::Chart(other)) => {
                let is_generated = |layers: &[Layer]| matches!(layers.last(), Some(Layer::Generated { .. }));
                let is_edited_once = is_generated(&other.layers)
                    || !values_files(ours).is_empty() && self.outline(a).is_some_and(Outline::is_empty);
                one.location == other.location
                    && values_files(ours) == values_files(theirs)
                    && self.outline(a) == self.outline(b)
                    && is_edited_once
            }
            _ => false,
        }
    }

    /// Of a directory's render, or of a chart's inline values. `None` if it does not render.
    fn outline<'m>(&self, member: &'m Outlined) -> Option<&'m Outline> {
        let Candidate { app, inline, .. } = &member.candidate;
        let draw = || {
            if let Source::Directory(_) = app.source {
                return outline::of_render(self.renderer, self.tree, app, None);
            }
            let (mut outline, values) =
                (Outline::new(), yaml::helm_values(text(&inline["values"])).unwrap_or_default());
            for values in [&values, &inline["valuesObject"]] {
                outline::add_sizes(values, "", &mut outline);
            }
            for parameter in list(&inline["parameters"]) {
                outline::add_sizes(&parameter["value"], text(&parameter["name"]), &mut outline);
            }
            Some(outline)
        };
        member.outline.get_or_init(draw).as_ref()
    }
}

fn values_files(candidate: &Candidate) -> Vec<&RepoPath> {
    let Source::Chart(chart) = &candidate.app.source else { return Vec::new() };
    chart.values_files().collect()
}

fn absorb(kept: &mut Candidate, other: &Candidate) {
    if other.app.origin == Origin::Live {
        kept.app.origin = Origin::Live;
    }
    kept.app.chains.extend(other.app.chains.iter().cloned());
    kept.is_for_another_cluster &= other.is_for_another_cluster;
    kept.app.deployers.extend(other.app.deployers.iter().cloned());
    kept.app.deployers.sort();
    kept.app.deployers.dedup();
    for delivery in &other.app.deliveries {
        if !kept.app.deliveries.contains(delivery) {
            kept.app.deliveries.push(delivery.clone());
        }
    }
}

/// Apps that still share an id and a namespace take the first of these that tells them all apart: their deployer's
/// name, the file or directory that defines them, their last values file, or a number.
pub fn name_apart(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    let mut groups: HashMap<_, Vec<&mut Candidate>> = HashMap::new();
    // An id need only be unique in its environment, and one with none yet may turn out to be in any.
    let open = candidates.iter().filter(|each| each.app.environment.is_none());
    let open: BTreeSet<String> = open.map(|each| each.app.id.clone()).collect();
    for candidate in &mut candidates {
        let environment = candidate.app.environment.clone().filter(|_| !open.contains(&candidate.app.id));
        groups
            .entry((candidate.app.id.clone(), candidate.app.namespace.clone(), environment))
            .or_default()
            .push(candidate);
    }
    for group in groups.into_values().filter(|group| group.len() > 1) {
        let marks: [fn(&Candidate) -> String; 3] =
            [deployer_name, definition, |each| values_files(each).last().map(ToString::to_string).unwrap_or_default()];
        let options = marks.iter().map(|mark| group.iter().map(|each| mark(each)).collect::<Vec<_>>());
        let distinct = options.into_iter().find(|marks| BTreeSet::from_iter(marks).len() == marks.len());
        let marks = distinct.unwrap_or_else(|| (1..=group.len()).map(|number| number.to_string()).collect());
        for (candidate, mark) in group.into_iter().zip(marks) {
            candidate.app.id = format!("{}@{mark}", candidate.app.id);
        }
    }
    candidates
}

fn deployer_name(candidate: &Candidate) -> String {
    candidate.app.deployers.first().map(|first| first.kind_and_name().1.to_owned()).unwrap_or_default()
}

fn definition(candidate: &Candidate) -> String {
    match &candidate.app.source {
        Source::Chart(chart) if let Some(Layer::Application { file, .. }) = chart.layers.last() => file.to_string(),
        _ => candidate.home().to_string(),
    }
}
