//! Keeps text from repositories and clusters from acting on a terminal or a CI runner.

/// Control characters, and those that reorder or split the text around them.
pub fn is_hazard(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text for stdout or stderr. Line breaks and tabs stay; nothing else moves the cursor or starts a command.
pub fn text(text: &str) -> String {
    let shown = |c| if is_hazard(c) && c != '\n' && c != '\t' { char::REPLACEMENT_CHARACTER } else { c };
    let visible: String = text.replace("\r\n", "\n").chars().map(shown).collect();
    // GitHub's runner obeys `::name::` after any indent, and `##[name]` anywhere. Azure's obeys `##vso[name]`.
    let defused = |line: &str| match line.trim_start().starts_with("::") {
        true => line.replacen("::", "\\::", 1),
        false => line.to_owned(),
    };
    visible.replace("##[", "## [").replace("##vso[", "## vso[").split_inclusive('\n').map(defused).collect()
}

/// The same on one line, for a name or a table's cell.
pub fn line(words: &str) -> String {
    text(&words.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Serialised JSON with the same value, in which only `\u` escapes spell what `text` would replace.
pub fn json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        match is_hazard(c) && c != '\n' {
            true => escaped += &format!("\\u{:04x}", u32::from(c)),
            false => escaped.push(c),
        }
    }
    escaped.replace("##", "#\\u0023")
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\u{1b}[2J\u{9b}0m\u{202e}\r::error::x\n  ::add-mask::y ###[group]z";

    #[test]
    fn nothing_is_left_to_obey() {
        for shown in [text(HOSTILE), line(HOSTILE), json(&serde_json::json!([HOSTILE]).to_string())] {
            assert!(!shown.chars().any(|c| is_hazard(c) && c != '\n'), "{shown}");
            assert!(!shown.contains("##[") && !shown.lines().any(|line| line.trim_start().starts_with("::")));
        }
    }

    #[test]
    fn json_keeps_its_value() {
        let value = serde_json::json!({ "name": HOSTILE });
        assert_eq!(serde_json::from_str::<serde_json::Value>(&json(&format!("{value:#}"))).unwrap(), value);
    }

    #[test]
    fn ordinary_text_is_unchanged() {
        let ordinary = "Größe\n\t## heading, std::io\n";
        assert_eq!(text(ordinary), ordinary);
    }
}
