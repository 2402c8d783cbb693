//! The `helm` block of an Argo CD Application. Parameters beat inline values, which beat values files.

use serde_json::Value;

use super::install::{Install, Supplier, list, word};
use super::keys;
use crate::model::{ChartLocation, RepoPath};
use crate::render::{Error, text};
use crate::tree::Tree;
use crate::yaml::{self, Place};

/// Adds the block of the Application `name` in `file`.
pub fn add_written(
    install: &mut Install,
    tree: &Tree,
    file: &RepoPath,
    name: &str,
    source: Option<usize>,
) -> Result<(), Error> {
    // The API server reads a manifest as YAML 1.1, in which `no` is false.
    let documents = yaml::old_values(&tree.text(file)?).map_err(|error| Error::Failed(format!("{file}, {error}")))?;
    let objects = documents.iter().enumerate().flat_map(|(index, document)| {
        let items = list(&document["items"]).iter().enumerate();
        let items = items.map(move |(item, object)| (Place::root(index).field("items").index(item), object));
        items.chain([(Place::root(index), document)])
    });
    let is_wanted = |object: &Value| object["kind"] == "Application" && object["metadata"]["name"] == name;
    let Some((application, _)) = objects.into_iter().find(|(_, object)| is_wanted(object)) else {
        return Err(Error::Failed(format!("{file} has no Application `{name}`")));
    };
    let spec = application.field("spec");
    let block = source.map_or_else(|| spec.field("source"), |index| spec.field("sources").index(index)).field("helm");
    add(install, tree, name, &block.get(&documents).unwrap_or_default(), Some((file, &block)))
}

/// `written` is where the block is, unless the Application is generated.
pub fn add(
    install: &mut Install,
    tree: &Tree,
    name: &str,
    helm: &Value,
    written: Option<(&RepoPath, &Place)>,
) -> Result<(), Error> {
    let fixed = |part: &str| Supplier::Fixed(format!("the `{part}` of Application `{name}`"));
    let inline = |part: &str, place: fn(Place) -> Place| match written {
        Some((file, block)) => Supplier::Inline { file: file.clone(), place: place(block.field(part)) },
        None => fixed(part),
    };
    // Argo CD does not merge the two: with a `valuesObject`, it never looks at `values`.
    match helm["values"].as_str().filter(|_| helm["valuesObject"].is_null()) {
        Some(values) => {
            let supplier = inline("values", |place| place.embedded(0));
            install.add_text(supplier, values, &format!("the `values` of Application `{name}`"))?;
        }
        None => install.add(inline("valuesObject", |place| place), &helm["valuesObject"]),
    }

    let key_of = |parameter: &Value| {
        keys::parse(text(&parameter["name"])).ok_or_else(|| {
            Error::Failed(format!("a parameter of Application `{name}` has a name that Helm cannot read"))
        })
    };
    // Helm applies each `--set` before any `--set-string`.
    let mut parameters: Vec<_> = list(&helm["parameters"]).iter().enumerate().collect();
    parameters.sort_by_key(|(_, parameter)| parameter["forceString"] == true);
    for (index, parameter) in parameters {
        let supplier = written.map_or_else(
            || fixed("parameters"),
            |(file, block)| Supplier::Parameter {
                file: file.clone(),
                place: block.field("parameters").index(index).field("value"),
            },
        );
        let value = expand(word(&parameter["value"]).unwrap_or_default(), name, install);
        install.add_setting(supplier, key_of(parameter)?, keys::parse_value(&value, parameter["forceString"] == true));
    }
    for parameter in list(&helm["fileParameters"]) {
        let file = parameter_file(&install.chart, text(&parameter["path"])).ok_or_else(|| {
            Error::Unsupported(format!("a `fileParameters` path of Application `{name}` is not in this repository"))
        })?;
        install.add_setting(fixed("fileParameters"), key_of(parameter)?, tree.text(&file)?.into());
        install.other_files.push(file);
    }

    install.flags.extend(word(&helm["kubeVersion"]).map(|version| format!("--kube-version={version}")));
    install.flags.extend(list(&helm["apiVersions"]).iter().map(|version| format!("--api-versions={}", text(version))));
    install.skips_schema |= helm["skipSchemaValidation"] == true;
    Ok(())
}

/// Fills in those of Argo CD's build variables that are known here.
fn expand(value: String, application: &str, install: &Install) -> String {
    let known =
        [("ARGOCD_APP_NAMESPACE", install.namespace.as_deref().unwrap_or_default()), ("ARGOCD_APP_NAME", application)];
    known.iter().fold(value, |value, (name, known)| {
        value.replace(&format!("${{{name}}}"), known).replace(&format!("${name}"), known)
    })
}

/// A path starts at the chart, unless it starts with `/` or with another source's `$name/`.
fn parameter_file(chart: &ChartLocation, path: &str) -> Option<RepoPath> {
    match (path.split_once('/'), chart) {
        (Some((first, rest)), _) if first.is_empty() || first.starts_with('$') => RepoPath::new(rest),
        (_, ChartLocation::Local(directory)) => directory.join(path),
        (_, ChartLocation::Remote { .. }) => None,
    }
}
