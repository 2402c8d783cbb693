//! Puts other people's text into Markdown, so that it adds no markup, links nowhere and mentions nobody.

use crate::inert;

/// Forges look for mentions and links after they have parsed the Markdown, so a backslash does not stop them.
const SEPARATOR: char = '\u{200b}';

/// One line of Markdown that reads as the text does.
pub fn escape(text: &str) -> String {
    let text = unlinked(text);
    let mut escaped = String::with_capacity(text.len());
    let mut only_digits = true;
    let mut rest = text.chars().peekable();
    while let Some(c) = rest.next() {
        let ends_word = rest.peek().is_none_or(|next| *next == ' ');
        // At the start of a line, these would begin a list, a rule or a heading.
        let begins_block = match c {
            '-' | '+' | '=' => escaped.is_empty() && !rest.peek().is_some_and(char::is_ascii_digit),
            '.' | ')' => only_digits && !escaped.is_empty() && ends_word,
            _ => false,
        };
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            _ if begins_block || "\\`*_[]|~#$".contains(c) => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
        only_digits &= c.is_ascii_digit();
    }
    escaped
}

/// One line for a title or a commit message. Those have no markup, but do have mentions, references and `[skip ci]`.
pub fn unlinked(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let line = inert::line(text);
    let mut rest = line.chars().peekable();
    while let Some(c) = rest.next() {
        plain.push(c);
        let joins = match (c, rest.peek()) {
            (_, None | Some(' ')) => false,
            ('@' | '#' | ':' | '[' | '!', _) => true,
            ('.', _) => plain.ends_with("www."),
            ('-', Some(next)) => next.is_ascii_digit() && (plain.ends_with("GH-") || plain.ends_with("gh-")),
            _ => false,
        };
        if joins {
            plain.push(SEPARATOR);
        }
    }
    plain
}

/// A code span, which can be copied as it is. Text that could end the span or a table's cell is escaped instead.
pub fn code(text: &str) -> String {
    let line = inert::line(text);
    if line.is_empty() || line.contains(['`', '|', '\\', '<']) { escape(&line) } else { format!("`{line}`") }
}

/// A message, with what it puts in backticks as code.
pub fn prose(text: &str) -> String {
    let line = inert::line(text);
    if line.matches('`').count() % 2 == 1 || line.contains("``") {
        return escape(&line);
    }
    let part = |(index, part): (usize, &str)| match (index % 2, part.trim()) {
        (1, _) => code(part),
        (_, "") => part.to_owned(),
        (_, words) => part.replacen(words, &escape(words), 1),
    };
    line.split('`').enumerate().map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_becomes_text() {
        assert_eq!(escape("*a* | <b>\n`c` ~d~ $e$"), r"\*a\* \| &lt;b&gt; \`c\` \~d\~ \$e\$");
        assert_eq!(escape("- a"), r"\- a");
        assert_eq!(escape("12. a"), r"12\. a");
        assert_eq!(escape("-50% of 1.5 cores (web-1)"), "-50% of 1.5 cores (web-1)");
    }

    #[test]
    fn nothing_links_or_mentions() {
        let text = "@team fixes #1 GH-2 https://a.example www.a.example :tada: [skip ci]";
        for shown in [escape(text), unlinked(text), prose(text)] {
            for live in ["@team", "#1", "GH-2", "://", "www.a", ":tada:", "[skip"] {
                assert!(!shown.contains(live), "{shown}");
            }
        }
    }

    #[test]
    fn code_cannot_be_left() {
        assert_eq!(code("overlays/prod_eu"), "`overlays/prod_eu`");
        assert_eq!(code("a`|b"), r"a\`\|b");
        assert!(!code("<!-- marker -->").contains("<!--"));
        assert_eq!(prose("set `a_b` or *c*"), r"set `a_b` or \*c\*");
        assert_eq!(prose("odd ` one"), r"odd \` one");
    }
}
