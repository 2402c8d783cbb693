//! Warns of a cut where someone has written beside the value that it must not be lowered.

use std::sync::LazyLock;

use regex::Regex;

use crate::layouts::{Draft, locations, origins, overrides_file, without_overrides};
use crate::model::{App, Change, Code, Field, FieldId, Finding, Location, Side};
use crate::render::{self, Renderer};
use crate::tree::Tree;

static WARNING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let forbids = r"(not|\w+n['’]t|dont|never|cannot|no|avoid)[ _-]+(\w+ ){0,3}";
    let verb = r"lower|reduc|decreas|shrink|cut|drop|downsiz|down\b|below|less|smaller|chang|touch";
    let floor = r"at least\b|min(imum)?:? (of |is )?\d|(keep|leave|stay|remain)s? (\w+ ){0,2}(at|above|as is|high)\b";
    let kill = r"oom\w* (\w+ ){0,3}(below|under|less|lower)|(lower|less|below|reduc)\w* (\w+ ){0,4}(oom|crash)";
    Regex::new(&format!(r"(?i)#.*\b({forbids}({verb})|{floor}|{kill})")).ok()
});

pub fn cautions(renderer: &Renderer, tree: &Tree, app: &App, draft: &Draft) -> Vec<Finding> {
    let cuts = Vec::from_iter(draft.changes.iter().filter_map(|change| Some((change, lowered(change)?))));
    let files = || {
        let mut files = render::input_files(tree, &app.source);
        files.extend(draft.above.values().map(|site| site.file.clone()));
        files
    };
    // Tracing takes renders, and few apps have such a comment anywhere.
    if cuts.is_empty() || !files().iter().any(|file| tree.text(file).is_ok_and(|text| warns(&text))) {
        return Vec::new();
    }
    // An override hides the line beneath it, whose comment still stands.
    let overridden = app.source.directory().filter(|_| overrides_file(tree, app).is_some());
    let beneath = overridden.and_then(|directory| without_overrides(tree, &directory.path).ok());
    let mut traces =
        Vec::from_iter([tree].into_iter().chain(&beneath).map(|tree| (tree, origins(renderer, tree, app))));
    traces.push((tree, locations(tree, draft.above.clone())));
    let caution = |(change, id): (&Change, FieldId)| {
        let is_warned = |tree: &Tree, at: &&Location| {
            tree.text(&at.file).ok().zip(at.line).is_some_and(|(text, line)| has_warning(&text, line))
        };
        let at = traces.iter().find_map(|(tree, origins)| origins.get(&id).filter(|at| is_warned(tree, at)))?;
        let message =
            format!("`{}` falls, though a comment near {at} says not to lower it. Read that first.", change.field);
        let finding = Finding::new(Code::Caution, message).environment(&change.environment).app(&change.app);
        Some(finding.field(&id).at(at.clone()))
    };
    cuts.into_iter().filter_map(caution).collect()
}

/// The value that a change cuts. Until a request is set, it is the limit.
fn lowered(change: &Change) -> Option<FieldId> {
    match (change.from, change.to?) {
        (Some(from), to) => (to < from).then(|| change.id()),
        (None, _) if change.field.side == Side::Requests => Some(change.id().with(Field::limit(change.field.resource))),
        (None, _) => None,
    }
}

fn warns(text: &str) -> bool {
    WARNING.as_ref().is_some_and(|warning| warning.is_match(text))
}

/// In a comment on the line or right above it, or likewise of the `requests`, `resources` or JSON patch around it.
fn has_warning(text: &str, line: usize) -> bool {
    const AROUND: [&str; 5] = ["requests:", "limits:", "resources:", "- op:", "- path:"];
    let lines = Vec::from_iter(text.trim_start_matches('\u{feff}').lines().take(line));
    let is_comment = |line: &&&str| line.trim_start().starts_with('#');
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut rest = lines.as_slice();
    while let Some((own, above)) = rest.split_last() {
        if warns(own) || above.iter().rev().take_while(is_comment).any(|line| warns(line)) {
            return true;
        }
        let is_parent = |line: &&str| !line.trim().is_empty() && !is_comment(&line) && indent(line) < indent(own);
        let is_around = |line: &&str| AROUND.iter().any(|key| line.trim_start().starts_with(key));
        let parent = above.iter().rposition(is_parent).and_then(|index| above.get(..=index));
        rest = parent.filter(|lines| lines.last().is_some_and(is_around)).unwrap_or_default();
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ways_to_say_it() {
        for comment in [
            "DO NOT LOWER",
            "don't go below 4Gi",
            "must never be reduced",
            "needs at least 4Gi",
            "OOMs under 4Gi",
            "keep at 4Gi",
            "must stay at 4Gi",
            "minimum 4Gi",
            "do NOT scale down",
            "lowering this causes OOM",
        ] {
            assert!(warns(&format!("memory: 4Gi # {comment}")), "{comment}");
        }
        for line in ["memory: 4Gi # lower it at will", "memory: 4Gi # another cut", "note: do not lower"] {
            assert!(!warns(line), "{line}");
        }
    }

    #[test]
    fn a_comment_belongs_to_its_line_and_to_the_sizes_beneath() {
        let text = "# A\r\napp:\r\n  # B\r\n  resources:\r\n    requests: # C\r\n      cpu: 1 # D\r\n      # E\r\n      # more\r\n      memory: 1Gi # F\r\n      # G\r\n";
        let applies = |mark: &char| has_warning(&text.replace(&format!("# {mark}"), "# do not lower"), 9);
        assert_eq!(('A'..='G').filter(applies).collect::<String>(), "BCEF");
    }
}
