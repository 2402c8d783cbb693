//! Learns which value sizes a container: puts a unique marker in each candidate, renders, and sees which marker
//! arrives where.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::site::{self, Site, Sites};
use crate::model::{Quantity, RepoPath};
use crate::render::Error;
use crate::tree::Tree;
use crate::yaml::{self, Scalar};

pub struct Trace<K, C> {
    /// The candidate whose marker arrived in each place.
    pub found: BTreeMap<K, C>,
    /// So many markers were refused that some candidates were never tried.
    pub is_incomplete: bool,
}

/// `render` puts the markers in their candidates, and gives the quantities that come out. Where it fails, each half is
/// tried alone.
pub fn run<K: Ord, C: Clone>(
    marked: &[(C, Value)],
    max_renders: usize,
    render: impl Fn(&[(C, Value)]) -> Result<Vec<(K, Quantity)>, Error>,
) -> Result<Trace<K, C>, Error> {
    let owners: HashMap<Quantity, &C> =
        marked.iter().filter_map(|(candidate, marker)| Some((Quantity::from_value(marker).ok()?, candidate))).collect();
    let owner = |(place, value): (K, Quantity)| Some((place, C::clone(owners.get(&value)?)));
    let (mut found, mut pending) = (BTreeMap::new(), vec![marked]);
    for _ in 0..max_renders {
        let Some(part) = pending.pop().filter(|part| !part.is_empty()) else { break };
        match render(part) {
            Ok(values) => found.extend(values.into_iter().filter_map(owner)),
            Err(error @ Error::Aborted(_)) => return Err(error),
            Err(_) if part.len() > 1 => pending.extend(part.chunks(part.len().div_ceil(2))),
            Err(_) => {}
        }
    }
    Ok(Trace { found, is_incomplete: !pending.is_empty() })
}

/// Traces places in files, whether or not they have a value yet. If that does not render, nothing is found.
pub fn in_files<K: Ord>(
    tree: &Tree,
    candidates: impl IntoIterator<Item = Site>,
    render: impl Fn(&Tree) -> Result<Vec<(K, Quantity)>, Error>,
) -> Sites<K> {
    let marked = Vec::from_iter(candidates.into_iter().enumerate().map(|(index, site)| (site, marker(index).into())));
    let mark = |(file, markers): (RepoPath, Vec<_>)| {
        let text = yaml::set_all(&tree.text(&file).ok()?, &markers).ok()?;
        Some((file, Some(text)))
    };
    let edits = |part: &[(Site, Value)]| site::by_file(part.iter().cloned()).into_iter().filter_map(mark).collect();
    run(&marked, 1, |part| render(&tree.with(&edits(part)))).map(|trace| trace.found).unwrap_or_default()
}

/// The `index`th marker: a valid quantity of either resource that nobody would write.
pub fn marker(index: usize) -> String {
    (7_654_000 + index).to_string()
}

/// The quantities among a file's `scalars` that `may_be` a size.
pub fn candidates(file: &RepoPath, scalars: &[Scalar], may_be: impl Fn(&Scalar) -> bool) -> Vec<Site> {
    let sizes = scalars.iter().filter(|scalar| scalar.text.trim().parse::<Quantity>().is_ok() && may_be(scalar));
    sizes.map(|scalar| Site::new(file, scalar.place.clone())).collect()
}

/// None unless the file's text is `of_interest`, which is much quicker to tell.
pub fn scalars(tree: &Tree, file: &RepoPath, of_interest: impl Fn(&str) -> bool) -> Vec<Scalar> {
    let text = tree.text(file).ok().filter(|text| of_interest(text));
    text.and_then(|text| yaml::scalars(&text).ok()).unwrap_or_default()
}
