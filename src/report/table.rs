//! Aligned columns and wrapped paragraphs for a terminal. Colour is added only on one.

use console::{Style, Term, measure_text_width};

use crate::inert;

/// Columns that line up, with headings between the rows.
pub struct Table {
    /// A name that starts with `>` is aligned right.
    columns: Vec<&'static str>,
    lines: Vec<TableLine>,
}

enum TableLine {
    Heading(String),
    Cells(Vec<(String, Style)>),
}

impl Table {
    pub fn new(columns: &[&'static str]) -> Self {
        Self { columns: columns.to_vec(), lines: Vec::new() }
    }

    pub fn heading(&mut self, text: &str) {
        self.lines.push(TableLine::Heading(inert::line(text)));
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.styled_row(cells.into_iter().map(|cell| (cell, Style::new())));
    }

    pub fn styled_row(&mut self, cells: impl IntoIterator<Item = (String, Style)>) {
        self.lines.push(TableLine::Cells(cells.into_iter().map(|(text, style)| (inert::line(&text), style)).collect()));
    }

    /// A column with nothing in it is left out.
    pub fn render(&self) -> String {
        let names = self.columns.iter().map(|name| (name.trim_start_matches('>').to_owned(), Style::new().dim()));
        let names: Vec<_> = names.collect();
        let widths: Vec<usize> = names.iter().enumerate().map(|(at, (name, _))| self.width(at, name)).collect();
        let line = |line: &TableLine| match line {
            TableLine::Heading(text) => format!("{}\n", Style::new().bold().apply_to(text)),
            TableLine::Cells(cells) => self.align(cells, &widths),
        };
        self.align(&names, &widths) + &self.lines.iter().map(line).collect::<String>()
    }

    fn width(&self, column: usize, name: &str) -> usize {
        let cell = |line: &TableLine| match line {
            TableLine::Cells(cells) => cells.get(column).map(|(text, _)| measure_text_width(text)),
            TableLine::Heading(_) => None,
        };
        self.lines.iter().filter_map(cell).max().filter(|width| *width > 0).map_or(0, |width| width.max(name.len()))
    }

    fn align(&self, cells: &[(String, Style)], widths: &[usize]) -> String {
        let mut line = String::new();
        for (((text, style), width), name) in cells.iter().zip(widths).zip(&self.columns) {
            let padding = " ".repeat(width.saturating_sub(measure_text_width(text)));
            let shown = if text.is_empty() { String::new() } else { style.apply_to(text).to_string() };
            match (width, name.starts_with('>')) {
                (0, _) => {}
                (_, true) => line += &format!("  {padding}{shown}"),
                (_, false) => line += &format!("  {shown}{padding}"),
            }
        }
        format!("{}\n", line.trim_end())
    }
}

/// Indents text. On a terminal it is also wrapped; in a pipe each line stays whole, for `grep`.
pub fn paragraph(text: &str, indent: usize) -> String {
    let room = Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| usize::from(columns).clamp(60, 120));
    let mut wrapped = String::new();
    for line in inert::text(text).lines() {
        let mut current = " ".repeat(indent);
        for (index, word) in line.split(' ').enumerate() {
            if index > 0 && current.chars().count() + 1 + word.chars().count() > room {
                wrapped += &format!("{current}\n");
                current = " ".repeat(indent);
            } else if index > 0 {
                current.push(' ');
            }
            current += word;
        }
        wrapped += &format!("{}\n", current.trim_end());
    }
    wrapped
}
