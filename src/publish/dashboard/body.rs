//! The description: a part for each job, and how the jobs share the forge's size limit. Pure.

use std::collections::BTreeSet;

use super::section::{self, Section};
use crate::forge::MAX_BODY_BYTES;
use crate::lifecycle::Ticks;
use crate::model::digest;
use crate::plan::Scope;
use crate::report::code;

pub const MARKER: &str = "<!-- rightsizer v1 dashboard -->";
const INTRODUCTION: &str = "rightsizer rewrites this issue. It acts on a ticked box in its next run. Close the issue to \
    turn it off, and reopen it to turn it on again.";
const PART: &str = "<!-- rightsizer part ";
const CUT_SHORT: &str = "\nThe rest does not fit here.\n";
const WHOLE: &str = "all";

/// What tells one job's part from another's.
pub struct Job {
    id: PartId,
    /// Empty for the only job of a plain setup.
    heading: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct PartId {
    /// A hash of its clusters and its base.
    clusters: String,
    /// A hash of its `--env` and `--namespace`.
    scope: String,
    /// The count, and the index.
    shard: (u32, u32),
}

struct Part {
    id: PartId,
    /// Something in it needs a person.
    is_pressing: bool,
    text: String,
}

#[derive(Default)]
pub struct Body(Vec<Part>);

impl Job {
    pub fn new(clusters: BTreeSet<String>, scope: &Scope, base: Option<&str>) -> Self {
        let sorted = |names: &[String]| BTreeSet::from_iter(names.iter().cloned());
        let named = |noun: &str, names: BTreeSet<String>| {
            let names = Vec::from_iter(names.iter().map(|name| code(name)));
            (!names.is_empty()).then(|| format!("{noun} {}", names.join(", ")))
        };
        let place = [named("cluster", clusters), named("branch", base.map(str::to_owned).into_iter().collect())];
        let narrowed =
            [named("environment", sorted(&scope.environments)), named("namespace", sorted(&scope.namespaces))];
        let join = |words: &[Option<String>]| Vec::from_iter(words.iter().flatten().cloned()).join("; ");
        let hash = |words: &[Option<String>]| format!("{:.12}", digest(&[join(words).as_bytes()]));
        let id = PartId {
            clusters: hash(&place),
            scope: if scope.is_narrowed() { hash(&narrowed) } else { WHOLE.to_owned() },
            shard: scope.shard.map_or((1, 0), |shard| (shard.count, shard.index)),
        };
        let words = join(&[&place[..], &narrowed, &[scope.shard.map(|shard| format!("shard {shard}"))]].concat());
        Self { id, heading: if words.is_empty() { words } else { format!("## For {words}\n\n") } }
    }
}

impl PartId {
    /// A part that a one-off `--env`, or another number of shards, left behind would never be updated.
    fn replaces(&self, other: &Self) -> bool {
        let is_same_share = self.shard == other.shard || self.shard.0 != other.shard.0;
        self.clusters == other.clusters && is_same_share && (self.scope == other.scope || self.scope == WHOLE)
    }
}

impl Part {
    /// `text` starts after [`PART`].
    fn parse(text: &str) -> Option<Self> {
        let (header, text) = text.split_once(" -->")?;
        let [clusters, scope, count, index, state] = Vec::from_iter(header.split(' '))[..] else { return None };
        let id = PartId {
            clusters: clusters.into(),
            scope: scope.into(),
            shard: (count.parse().ok()?, index.parse().ok()?),
        };
        Some(Self { id, is_pressing: state == "pressing", text: format!("{}\n", text.trim()) })
    }

    fn header(&self) -> String {
        let PartId { clusters, scope, shard: (count, index) } = &self.id;
        format!(
            "\n{PART}{clusters} {scope} {count} {index} {} -->\n\n",
            if self.is_pressing { "pressing" } else { "calm" }
        )
    }

    /// Drops lines from the end, where the least pressing are. Its own job shortens it more evenly in its next run.
    fn within(&self, max_bytes: usize) -> String {
        let whole = self.header() + &self.text;
        if whole.len() <= max_bytes {
            return whole;
        }
        let mut kept = self.header();
        for line in self.text.split_inclusive('\n') {
            if kept.len() + line.len() + CUT_SHORT.len() > max_bytes {
                break;
            }
            kept += line;
        }
        Some(kept + CUT_SHORT).filter(|kept| kept.len() <= max_bytes).unwrap_or_default()
    }
}

impl Body {
    pub fn parse(text: &str) -> Self {
        Self(text.split(PART).skip(1).filter_map(Part::parse).collect())
    }

    pub fn is_shared(&self) -> bool {
        self.0.len() > 1
    }

    pub fn ticks(&self, job: &Job) -> Ticks {
        let own = self.0.iter().filter(|part| part.id == job.id);
        Ticks(own.flat_map(|part| part.text.lines().filter_map(section::ticked)).collect())
    }

    /// The description with the job's part replaced. A box stays ticked until it has been `obeyed`.
    pub fn with(self, job: &Job, sections: &[Section], obeyed: &Ticks) -> String {
        let pending = Ticks(&self.ticks(job).0 - &obeyed.0);
        let mut parts = Vec::from_iter(self.0.into_iter().filter(|part| !job.id.replaces(&part.id)));
        let opening = format!("{MARKER}\n\n{INTRODUCTION}\n");
        let share = (MAX_BODY_BYTES - opening.len()) / (parts.len() + 1);
        let is_pressing = sections.iter().any(|section| section.is_pressing && !section.rows.is_empty());
        let mut own = Part { id: job.id.clone(), is_pressing, text: job.heading.clone() };
        own.text += &section::fit(sections, &pending, share.saturating_sub(own.header().len() + own.text.len()));
        parts.push(own);
        parts.sort_by_key(|part| (!part.is_pressing, part.id.clone()));
        parts.iter().fold(opening, |text, part| text + &part.within(share))
    }
}
