//! The report on a terminal. The outcome and what is held come last, where the eye is when the output stops.

use console::{Style, style};

use super::coverage::{self, SHORT_LIST};
use super::document::Report;
use super::markdown;
use super::rows::{ChangeRow, EvidenceRow};
use super::table::{Table, paragraph};
use super::words::{self, count};
use crate::inert;
use crate::model::{Finding, Severity, SourceKind};

impl Report {
    /// Long lists of findings are shortened; changes and errors never are.
    pub fn text(&self) -> String {
        if self.findings.len() <= SHORT_LIST { self.layout(true) } else { self.summed_up().layout(false) }
    }

    pub fn full_text(&self) -> String {
        self.layout(true)
    }

    fn layout(&self, whole: bool) -> String {
        let (notes, alarms): (Vec<&Finding>, _) = self.findings_to_show().partition(|it| it.severity == Severity::Info);
        let sections = [
            findings(&notes, whole),
            self.soaking_section(whole),
            self.changes_section(),
            self.pruned_section(),
            findings(&alarms, whole),
            self.outcome(),
            super::held::text(&self.held),
        ];
        sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
    }

    fn changes_section(&self) -> String {
        if self.changes.is_empty() {
            return String::new();
        }
        let to = if self.provisional { ">TO (PROVISIONAL)" } else { ">TO" };
        let is_vpas = self.changes.iter().flat_map(|row| &row.evidence).all(|it| it.source == SourceKind::Vpa);
        let need = if is_vpas { ">VPA TARGET" } else { ">NEED" };
        let columns = ["WORKLOAD", "CONTAINER", "FIELD", ">FROM", to, ">CHANGE", need, ">HISTORY", "DAYS", "NOTE"];
        let mut table = Table::new(&columns);
        let mut rows: Vec<&ChangeRow> = self.changes.iter().collect();
        rows.sort_by_key(|row| (&row.environment, &row.file));
        for group in rows.chunk_by(|a, b| (&a.environment, &a.file) == (&b.environment, &b.file)) {
            for (index, row) in group.iter().enumerate() {
                if index == 0 {
                    table.heading(&format!("{}: {}", row.environment, row.file));
                }
                table.styled_row(cells(row));
            }
        }
        table.render()
    }

    fn pruned_section(&self) -> String {
        if self.pruned.is_empty() {
            return String::new();
        }
        let mut table = Table::new(&["ENVIRONMENT", "WORKLOAD", "FILE", "WHY"]);
        for entry in &self.pruned {
            let (workload, file) = (entry.workload.to_string(), entry.file.to_string());
            table.row([entry.environment.clone(), workload, file, words::why_pruned(entry)]);
        }
        format!("{}\n{}", style("Stale overrides").bold(), table.render())
    }

    fn soaking_section(&self, whole: bool) -> String {
        if self.soaking.is_empty() {
            return String::new();
        }
        let shown = if whole { usize::MAX } else { 10 };
        let mut table = Table::new(&["ENVIRONMENT", "WORKLOAD", "CONTAINER", "FIELD", ">FROM", ">TO", "OPENS"]);
        for row in self.soaking.iter().take(shown).cloned() {
            let (workload, field, opens) = (row.workload.to_string(), row.field.to_string(), row.opens.to_string());
            table.row([row.environment, workload, row.container, field, row.from, row.to, opens]);
        }
        let worth = self.soaking_totals.phrase().map(|phrase| paragraph(&format!("Making them {phrase}."), 2));
        let heading = style("Cuts that are soaking, until a full cycle of load has been seen").bold();
        format!("{heading}\n{}{}{}", table.render(), more(self.soaking.len(), shown), worth.unwrap_or_default())
    }

    fn outcome(&self) -> String {
        let totals = self.totals.phrase().map(|phrase| format!(" This {phrase}.")).unwrap_or_default();
        let mut text = styled(&paragraph(&format!("{}{totals}", self.summary), 0), &Style::new().bold());
        let tally = |severity| self.findings.iter().filter(|finding| finding.severity == severity).count();
        for (severity, colour) in [(Severity::Error, Style::new().red()), (Severity::Warning, Style::new().yellow())] {
            if tally(severity) > 0 {
                text += &styled(&format!("{} above.", count(tally(severity), words::severity(severity))), &colour);
            }
        }
        if self.provisional {
            text += &styled(&paragraph(markdown::PROVISIONAL, 0), &Style::new().yellow());
        }
        for line in self
            .proof_lines()
            .into_iter()
            .chain(coverage::looked_at(&self.coverage))
            .chain(coverage::reached(&self.coverage))
        {
            text += &styled(&paragraph(&line, 0), &Style::new().dim());
        }
        text.extend(coverage::unreached(&self.coverage).iter().map(|line| paragraph(line, 2)));
        text
    }

    fn proof_lines(&self) -> Vec<String> {
        let mut lines: Vec<String> = self.proof_sentence().into_iter().collect();
        for proof in &self.proofs {
            if !proof.derived.is_empty() {
                lines.push(format!("{}: the chart also derives {}.", proof.app, proof.derived.join(", ")));
            }
            lines.extend(proof.notes.iter().map(|note| format!("{}: {note}", proof.app)));
        }
        lines
    }
}

fn cells(row: &ChangeRow) -> [(String, Style); 10] {
    let plain = |text: String| (text, Style::new());
    let evidence =
        |read: fn(&EvidenceRow) -> String| (row.evidence.as_ref().map(read).unwrap_or_default(), Style::new().dim());
    let value = |amount: &Option<String>| amount.clone().unwrap_or_else(|| "unset".to_owned());
    let direction = if row.percent.is_some_and(|it| it < 0.0) { Style::new().green() } else { Style::new().yellow() };
    [
        plain(row.workload.to_string()),
        plain(row.container.clone()),
        plain(row.field.to_string()),
        plain(value(&row.from)),
        (value(&row.to), Style::new().bold()),
        (row.delta(), direction),
        evidence(|evidence| evidence.target.clone()),
        evidence(EvidenceRow::history),
        evidence(|evidence| evidence.sparkline.clone()),
        (row.note().unwrap_or_default(), if row.urgent { Style::new().red() } else { Style::new() }),
    ]
}

/// Sorted findings, under a heading per code.
pub(super) fn findings(findings: &[&Finding], whole: bool) -> String {
    let mut text = String::new();
    for group in findings.chunk_by(|a, b| (a.severity, a.code) == (b.severity, b.code)) {
        let Some(first) = group.first() else { continue };
        let (colour, few) = match first.severity {
            Severity::Error => (Style::new().red(), usize::MAX),
            Severity::Warning => (Style::new().yellow(), 10),
            Severity::Info => (Style::new().cyan(), 3),
        };
        let shown = if whole { usize::MAX } else { few };
        let tally = if group.len() > 1 { format!(" ({})", group.len()) } else { String::new() };
        let heading = format!("{}: {}", words::severity(first.severity), first.code);
        text += &format!("{}{}{tally}\n", if text.is_empty() { "" } else { "\n" }, colour.bold().apply_to(heading));
        text.extend(group.iter().take(shown).map(|one| finding(one)));
        text += &more(group.len(), shown);
    }
    text
}

fn finding(finding: &Finding) -> String {
    let subject = Some(words::subject(finding)).filter(|subject| !subject.is_empty());
    let about: Vec<String> = [finding.environment.clone(), subject].into_iter().flatten().collect();
    let place = finding.location.as_ref().map(|location| format!(" ({location})")).unwrap_or_default();
    match inert::line(&(about.join(": ") + &place)).as_str() {
        "" => paragraph(&finding.message, 2),
        about => format!("  {about}\n{}", paragraph(&finding.message, 4)),
    }
}

fn more(total: usize, shown: usize) -> String {
    match total.saturating_sub(shown) {
        0 => String::new(),
        hidden => format!("  {}\n", style(format!("and {hidden} more; --verbose lists them")).dim()),
    }
}

fn styled(text: &str, style: &Style) -> String {
    text.lines().map(|line| format!("{}\n", style.apply_to(line))).collect()
}
