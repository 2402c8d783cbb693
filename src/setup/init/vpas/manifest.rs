//! The edits that would add VPAs to an app.

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use crate::model::{Chart, ChartLocation, RepoPath, Source, Workload};
use crate::render;
use crate::tree::{Edits, Tree};
use crate::yaml::{self, Place};

const FILE_NAME: &str = "rightsizer-vpas.yaml";
const HEAD: &str = "# In mode Off a VPA only recommends, and never evicts or changes a pod.\n";

/// Best first. A VPA that names no namespace follows its app wherever that is deployed.
pub fn candidates(tree: &Tree, source: &Source, workloads: &[&Workload]) -> Result<Vec<Edits>> {
    let draft = |with_namespace| match source {
        Source::Directory(directory) => in_directory(tree, &directory.path, workloads, with_namespace),
        Source::Chart(chart @ Chart { location: ChartLocation::Local(path), .. }) if !tree.is_file(path) => {
            in_chart(tree, path, chart, &documents(workloads, with_namespace, ("", "")))
        }
        _ => {
            bail!("its chart is packaged or in another repository; add them to a directory that is deployed beside it")
        }
    };
    [false, true].into_iter().map(draft).collect()
}

fn in_directory(tree: &Tree, directory: &RepoPath, workloads: &[&Workload], with_namespace: bool) -> Result<Edits> {
    let file = directory.child(FILE_NAME);
    let own = render::references(tree, directory)?;
    let affixes = own.as_ref().map_or(("", ""), |own| (&own.name_prefix, &own.name_suffix));
    let mut edits = Edits::from([extended(tree, &file, &documents(workloads, with_namespace, affixes))?]);
    if let Some(own) = own.filter(|own| !own.resources.contains(&file)) {
        let text = yaml::append(&tree.text(&own.file)?, &Place::root(0).field("resources"), &FILE_NAME.into());
        edits.insert(own.file.clone(), Some(text.with_context(|| own.file.to_string())?));
    }
    Ok(edits)
}

/// A chart derives names from the release in ways of its own, so each release gets a block with its final names.
fn in_chart(tree: &Tree, path: &RepoPath, chart: &Chart, documents: &str) -> Result<Edits> {
    let release = format!("(eq .Release.Name {})", json!(chart.release));
    let condition = match &chart.namespace {
        Some(namespace) => format!("and {release} (eq .Release.Namespace {})", json!(namespace)),
        None => release,
    };
    let block = format!("{{{{- if {condition} }}}}\n{documents}{{{{- end }}}}\n");
    Ok(Edits::from([extended(tree, &path.child("templates").child(FILE_NAME), &block)?]))
}

fn extended(tree: &Tree, file: &RepoPath, addition: &str) -> Result<(RepoPath, Option<String>)> {
    let mut text = if tree.is_file(file) { tree.text(file)? } else { HEAD.to_owned() };
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    if !text.ends_with('\n') {
        text += line_end;
    }
    Ok((file.clone(), Some(text + &addition.replace('\n', line_end))))
}

/// kustomize adds its prefix and suffix to a VPA's name, but not to its `targetRef`.
fn documents(workloads: &[&Workload], with_namespace: bool, (prefix, suffix): (&str, &str)) -> String {
    let document = |workload: &&Workload| {
        let id = &workload.id;
        let bare = id.name.strip_prefix(prefix).and_then(|name| name.strip_suffix(suffix)).unwrap_or(&id.name);
        // Workloads of different kinds may share a name.
        let name = if id.kind == "Deployment" { bare.to_owned() } else { format!("{bare}-{}", id.kind.to_lowercase()) };
        let mut metadata = json!({"name": name});
        if with_namespace && !id.namespace.is_empty() {
            metadata["namespace"] = json!(id.namespace);
        }
        format!("---\n{}", yaml::emit(&vpa(metadata, workload)))
    };
    workloads.iter().map(document).collect()
}

fn vpa(metadata: Value, target: &Workload) -> Value {
    json!({
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscaler",
        "metadata": metadata,
        "spec": {
            "targetRef": {"apiVersion": target.api_version, "kind": target.id.kind, "name": target.id.name},
            "updatePolicy": {"updateMode": "Off"},
        },
    })
}
