//! The real kustomize, on its own or inside kubectl.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use super::error::Error;
use super::inputs::Inputs;
use super::outputs::Outputs;
use super::program::{Network, Outcome, Scratch};
use crate::model::{Directory, Engine};
use crate::tree::Tree;
use crate::yaml;

const MAX_COMPLAINT_CHARS: usize = 500;

pub struct Kustomize {
    pub program: PathBuf,
    pub engine: Engine,
}

impl Kustomize {
    pub fn find() -> Option<Self> {
        let find = |(name, engine)| Some(Self { program: which::which(name).ok()?, engine });
        [("kustomize", Engine::Kustomize), ("kubectl", Engine::Kubectl)].into_iter().find_map(find)
    }

    /// Plugins and exec functions are off unless a flag turns them on, and none does.
    pub fn build(
        &self,
        tree: &Tree,
        app: &Directory,
        inputs: &Inputs,
        outputs: &Outputs,
        limit: Duration,
    ) -> Result<Vec<Value>, Error> {
        let scratch = Scratch::new().map_err(Error::aborted)?;
        tree.export(&inputs.files, &scratch.repository()).map_err(Error::aborted)?;
        self.build_in(&scratch, app, inputs, Some(outputs), limit)
    }

    /// The files are in `scratch` already.
    pub fn build_in(
        &self,
        scratch: &Scratch,
        app: &Directory,
        inputs: &Inputs,
        outputs: Option<&Outputs>,
        limit: Duration,
    ) -> Result<Vec<Value>, Error> {
        let network = if inputs.remotes.is_empty() { Network::Unused } else { Network::Needed };
        let mut command = scratch.command(&self.program, network);
        // The leading `./` keeps a directory's name from being read as a flag or a URL.
        command.arg(if self.engine == Engine::Kubectl { "kustomize" } else { "build" }).arg(format!("./{}", app.path));
        if app.unrestricted {
            command.arg("--load-restrictor=LoadRestrictionsNone");
        }
        let uses_helm = inputs.kustomizations.iter().any(|kustomization| kustomization.uses_helm);
        if uses_helm {
            let missing =
                |_| Error::NoProgram(format!("{} has `helmCharts`; install `helm` and put it on PATH", app.path));
            command.arg("--enable-helm").arg("--helm-command").arg(which::which("helm").map_err(missing)?);
        }
        let failed = |cause: String| Error::Failed(format!("{} does not build: {cause}", app.path));
        // A chart may make values up at random, and a remote base may have charts.
        let outcome = match outputs.filter(|_| !uses_helm && network == Network::Unused) {
            Some(outputs) => outputs.run(scratch, &mut command, limit),
            None => scratch.run(&mut command, limit),
        };
        match outcome.map_err(|error| Error::aborted(error.context(format!("{} was not built", app.path))))? {
            Outcome::Complained(complaint) => Err(failed(summary(&complaint))),
            Outcome::Printed(output) => {
                let mut objects = yaml::values(&output).map_err(|error| failed(format!("in the output, {error}")))?;
                objects.retain(Value::is_object);
                Ok(objects)
            }
        }
    }
}

/// The cause that kustomize gives, without its warnings and without the patches and objects that it quotes.
pub fn summary(complaint: &str) -> String {
    let lines: Vec<&str> = complaint.lines().filter(|line| !line.starts_with("# Warning")).collect();
    let text = without_quotations(&lines.join(" "));
    // What follows these is a generator's `key=value`.
    let end = ["literal source", "invalid utf8"].iter().filter_map(|words| Some(text.find(words)? + words.len())).min();
    let words: Vec<&str> = text.get(..end.unwrap_or(text.len())).unwrap_or_default().split_whitespace().collect();
    let text = words.join(" ");
    let text = text.strip_prefix("Error: ").or_else(|| text.strip_prefix("error: ")).unwrap_or(&text);
    // The errors are nested, and the innermost comes last.
    let skipped = text.chars().count().saturating_sub(MAX_COMPLAINT_CHARS);
    let mut summary: String = (skipped > 0).then_some('…').into_iter().chain(text.chars().skip(skipped)).collect();
    if summary.contains("is not in or below") {
        summary.push_str("; if its deployer allows that, set `loadRestrictor: none` on the app in .rightsizer.yaml");
    }
    summary
}

/// Drops what is in backticks, double quotes, braces and brackets, except for the name of a field.
fn without_quotations(text: &str) -> String {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some((before, quoted)) = rest.find(['`', '"', '{', '[']).map(|start| rest.split_at(start)) {
        let (quotation, after) = quoted.split_at(quotation_length(quoted));
        let is_name = before.ends_with("field ") || ["[noNs]", "[noGrp]", "[noVer]"].contains(&quotation);
        kept.extend([before, if is_name { quotation } else { "…" }]);
        rest = after;
    }
    kept + rest
}

/// In bytes, with its delimiters. One that is never closed runs to the end.
fn quotation_length(text: &str) -> usize {
    if text.starts_with('`') {
        return text.rfind('`').filter(|&end| end > 0).map_or(text.len(), |end| end + 1);
    }
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for (index, character) in text.char_indices() {
        match character {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => in_string = !in_string,
            '{' | '[' if !in_string => depth += 1,
            '}' | ']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 && !in_string {
            return index + character.len_utf8();
        }
    }
    text.len()
}
