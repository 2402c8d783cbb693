//! A list under a heading, the boxes in it, and how lists are made to fit. Pure.

use crate::lifecycle::{Ask, Tick, Ticks};

/// Nobody reads further.
const MAX_ROWS: usize = 200;
const BOX: &str = " <!-- rightsizer box ";
/// As the issue stores them.
const ASKS: [(Ask, &str); 3] = [(Ask::Open, "open"), (Ask::Retry, "retry"), (Ask::HandBack, "hand-back")];

/// One with neither a summary nor rows is left out.
#[derive(Default)]
pub struct Section {
    pub heading: &'static str,
    /// Markdown.
    pub summary: String,
    pub rows: Vec<Row>,
    pub is_pressing: bool,
}

pub struct Row {
    /// One line of Markdown.
    pub text: String,
    /// What ticking its box asks for.
    pub tick: Option<Tick>,
}

impl Row {
    fn line(&self, ticks: &Ticks) -> String {
        // Only a branch that a person named can have what would end the comment.
        let Some(tick) = self.tick.as_ref().filter(|tick| !tick.branch.contains('>')) else {
            return format!("- {}\n", self.text);
        };
        let ask = ASKS.iter().find(|(ask, _)| *ask == tick.ask).map_or("", |(_, name)| name);
        let mark = if ticks.0.contains(tick) { 'x' } else { ' ' };
        format!("- [{mark}] {}{BOX}{ask} {} -->\n", self.text, tick.branch)
    }
}

/// What a line asks for, if it has a box that is ticked.
pub fn ticked(line: &str) -> Option<Tick> {
    let item = line.trim_start().strip_prefix(['-', '*', '+'])?.trim_start();
    let text = item.strip_prefix("[x]").or_else(|| item.strip_prefix("[X]"))?;
    let (name, branch) = text.rsplit_once(BOX)?.1.split_once(" -->")?.0.split_once(' ')?;
    Some(Tick { ask: ASKS.iter().find(|(_, known)| *known == name)?.0, branch: branch.to_owned() })
}

/// Every list gets as many rows as there is room for in all of them. What is pressing gets more.
pub fn fit(sections: &[Section], ticks: &Ticks, max_bytes: usize) -> String {
    let render = |most: usize| -> String {
        let shown = sections.iter().filter(|section| !section.summary.is_empty() || !section.rows.is_empty());
        let texts = shown.map(|section| section.text(ticks, if section.is_pressing { 3 * most + 1 } else { most }));
        Vec::from_iter(texts).join("\n")
    };
    let fitting = Vec::from_iter(1..=MAX_ROWS).partition_point(|most| render(*most).len() <= max_bytes);
    render(fitting)
}

impl Section {
    fn text(&self, ticks: &Ticks, most: usize) -> String {
        // A tick that is still to be obeyed must not be lost with its row.
        let is_shown =
            |(at, row): &(usize, &Row)| *at < most || row.tick.as_ref().is_some_and(|it| ticks.0.contains(it));
        let mut lines = Vec::from_iter(self.rows.iter().enumerate().filter(is_shown).map(|(_, row)| row.line(ticks)));
        let omitted = self.rows.len() - lines.len();
        lines.extend((omitted > 0).then(|| format!("- and {omitted} more\n")));
        let summary = if self.summary.is_empty() { String::new() } else { format!("{}\n", self.summary) };
        let paragraphs = [format!("### {}\n", self.heading), summary, lines.concat()];
        Vec::from_iter(paragraphs.into_iter().filter(|paragraph| !paragraph.is_empty())).join("\n")
    }
}
