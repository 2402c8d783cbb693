//! The templates in `templates/`, and the ones that users put in their place.

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Error, Output, State, UndefinedBehavior, Value};
use serde::Serialize;

use super::escape;
use crate::model::BadInput;

pub(super) const TITLE: &str = "title";
pub(super) const BODY: &str = "body";
pub(super) const COMMIT_MESSAGE: &str = "commitMessage";

const MARKDOWN: &str = "markdown";

/// The first three are named by the config key that replaces them.
const BUILT_IN: [(&str, &str); 7] = [
    (TITLE, include_str!("../../templates/title.txt")),
    (BODY, include_str!("../../templates/pull-request.md")),
    (COMMIT_MESSAGE, include_str!("../../templates/commit-message.txt")),
    ("report.md", include_str!("../../templates/report.md")),
    ("changes.md", include_str!("../../templates/changes.md")),
    ("review.md", include_str!("../../templates/review.md")),
    ("explain.md", include_str!("../../templates/explain.md")),
];

pub struct Templates {
    environment: Environment<'static>,
}

impl Templates {
    pub fn builtin() -> Self {
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
        environment.set_syntax(syntax.unwrap_or_default());
        // A misspelt variable is an error, not an empty pull request.
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        environment.set_auto_escape_callback(|name| {
            AutoEscape::Custom(if name == TITLE || name == COMMIT_MESSAGE { "plain" } else { MARKDOWN }.into())
        });
        environment.set_formatter(format);
        environment.add_filter("code", |text: Option<String>| markup(escape::code, text));
        environment.add_filter("prose", |text: Option<String>| markup(escape::prose, text));
        environment
            .set_loader(|name| Ok(BUILT_IN.iter().find(|(it, _)| *it == name).map(|(_, text)| (*text).to_owned())));
        Self { environment }
    }

    /// `overrides` pairs `title`, `body` or `commitMessage` with a template's source.
    pub fn with(overrides: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<Self> {
        let mut templates = Self::builtin();
        for (name, source) in overrides {
            let (name, source) = (name.as_ref(), source.as_ref().trim_start_matches('\u{feff}').replace("\r\n", "\n"));
            templates.environment.add_template_owned(name.to_owned(), source).map_err(|error| broken(name, &error))?;
        }
        Ok(templates)
    }

    pub(super) fn render(&self, name: &str, variables: &impl Serialize) -> Result<String> {
        let rendered = self.environment.get_template(name).and_then(|template| template.render(Serde(variables)));
        // Sections that are left out leave their blank lines behind.
        Ok(format!("{}\n", rendered.map_err(|error| broken(name, &error))?.trim().replace("\n\n\n", "\n\n")))
    }
}

fn broken(name: &str, error: &Error) -> BadInput {
    BadInput(format!(
        "the template in pullRequests.templates.{name} fails: {error}; docs/reference/output.md lists the variables"
    ))
}

fn markup(convert: fn(&str) -> String, text: Option<String>) -> Value {
    Value::from_safe_string(convert(&text.unwrap_or_default()))
}

/// Every value is escaped unless a filter has made markup of it, so a user's template is as safe as ours.
fn format(output: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    let text = if value.is_none() { String::new() } else { value.to_string() };
    let is_markdown = matches!(state.auto_escape(), AutoEscape::Custom(kind) if kind == MARKDOWN);
    let text = match (value.is_safe(), is_markdown) {
        (true, _) => text,
        (false, true) => escape::escape(&text),
        (false, false) => escape::unlinked(&text),
    };
    Ok(output.write_str(&text)?)
}
