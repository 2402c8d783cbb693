//! The `helm` block of an Argo CD Application. Parameters beat inline values, which beat values files.

use serde_json::{Value, json};

use super::install::{Install, Supplier};
use super::keys;
use crate::model::{Build, ChartLocation, RepoPath, SourceField};
use crate::render::error::Error;
use crate::specs::argo::{Helm, Parameter, expand, merge_patch};
use crate::specs::{self, given};
use crate::tree::Tree;
use crate::yaml::{self, Place, word};

/// Takes the place of the commit in a parameter, since a chart may refuse an empty tag.
const ANY_REVISION: &str = "a0a0a0a";

pub struct Block<'a> {
    pub application: &'a str,
    pub build: &'a Build,
    /// As the Application has it, without its override files.
    pub helm: Value,
    /// Where that is, unless the Application is generated.
    pub written: Option<(&'a RepoPath, Place)>,
}

impl<'a> Block<'a> {
    /// That of the Application `name` in `file`.
    pub fn read(
        tree: &Tree,
        file: &'a RepoPath,
        name: &'a str,
        source: SourceField,
        build: &'a Build,
    ) -> Result<Self, Error> {
        // The API server reads a manifest as YAML 1.1, in which `no` is false.
        let documents = tree.derived(format!("YAML 1.1 of {file}"), || {
            yaml::old_values(&tree.text(file)?).map_err(|error| Error::Failed(format!("{file}, {error}")))
        })?;

        let is_wanted = |object: &Value| object["kind"] == "Application" && object["metadata"]["name"] == name;
        let Some((application, _)) = yaml::objects(&documents).into_iter().find(|(_, object)| is_wanted(object)) else {
            return Err(Error::Failed(format!("{file} has no Application `{name}`")));
        };
        let place = application.pointer(&source.pointer()).field("helm");
        Ok(Self {
            application: name,
            build,
            helm: place.get(&documents).unwrap_or_default(),
            written: Some((file, place)),
        })
    }

    pub fn add_to(&self, install: &mut Install, tree: &Tree) -> Result<(), Error> {
        let mut source = json!({"helm": self.helm});
        for (file, patch) in &self.build.overrides {
            merge_patch(&mut source, patch);
            install.other_files.push(file.clone());
        }
        let malformed =
            |cause| Error::Failed(format!("the `helm` block of Application `{}` {cause}", self.application));
        let helm: Helm = specs::read(&source["helm"]).map_err(malformed)?;
        self.add_values(install, &helm)?;

        // Helm applies each `--set` before any `--set-string`.
        let mut parameters: Vec<_> = helm.parameters.iter().enumerate().collect();
        parameters.sort_by_key(|(_, parameter)| parameter.force_string);
        for (index, parameter) in parameters {
            let editable = |file, place: Place| Supplier::Parameter { file, place: place.index(index).field("value") };
            let stand_in = |name: &str| if name.starts_with("ARGOCD_APP_REVISION") { ANY_REVISION } else { "" };
            let value_of = |name: &str| Some(self.variable(name).unwrap_or(stand_in(name)));
            let value = expand(&word(&parameter.value).unwrap_or_default(), value_of).unwrap_or_default();
            let value = keys::parse_value(&value, parameter.force_string);
            install.add_setting(self.supplier("parameters", editable), self.key_of(parameter)?, value);
        }
        for parameter in &helm.file_parameters {
            let file = self.parameter_file(&install.chart, &parameter.path).ok_or_else(|| {
                Error::Unsupported(format!(
                    "a `fileParameters` path of Application `{}` is not in this repository, or has an unknown variable",
                    self.application
                ))
            })?;
            install.add_setting(self.fixed("fileParameters"), self.key_of(parameter)?, tree.text(&file)?.into());
            install.other_files.push(file);
        }

        let seen = &mut install.capabilities;
        seen.kube_version = given(&helm.kube_version).or(seen.kube_version.take());
        if !helm.api_versions.is_empty() {
            seen.api_versions.clone_from(&helm.api_versions);
        }
        install.skips_schema |= helm.skip_schema_validation;
        Ok(())
    }

    /// Argo CD does not merge the two: with a `valuesObject`, it never looks at `values`.
    fn add_values(&self, install: &mut Install, helm: &Helm) -> Result<(), Error> {
        if let Some(values) = helm.values.as_ref().filter(|_| helm.values_object.is_null()) {
            let supplier = self.supplier("values", |file, place| Supplier::Inline { file, place: place.embedded(0) });
            return install.add_text(supplier, values, &format!("the `values` of Application `{}`", self.application));
        }
        // An override file's mapping merges with the Application's, which so stays open to edits.
        let own = |(file, block): &(&RepoPath, Place)| Supplier::Inline {
            file: (*file).clone(),
            place: block.field("valuesObject"),
        };
        install.add(self.written.as_ref().map_or_else(|| self.fixed("valuesObject"), own), &helm.values_object);
        let mut overridden = json!({});
        self.build.overrides.iter().for_each(|(_, patch)| merge_patch(&mut overridden, patch));
        if let Some(values) = overridden["helm"].get("valuesObject") {
            install.add(self.fixed("valuesObject"), values);
        }
        Ok(())
    }

    /// The last override file that sets this part of the block.
    fn overrider(&self, part: &str) -> Option<&RepoPath> {
        self.build.overrides.iter().rfind(|(_, patch)| patch["helm"].get(part).is_some()).map(|(file, _)| file)
    }

    fn supplier(&self, part: &str, editable: impl FnOnce(RepoPath, Place) -> Supplier) -> Supplier {
        match self.written.as_ref().filter(|_| self.overrider(part).is_none()) {
            Some((file, block)) => editable((*file).clone(), block.field(part)),
            None => self.fixed(part),
        }
    }

    fn fixed(&self, part: &str) -> Supplier {
        Supplier::Fixed(match self.overrider(part) {
            Some(file) => format!("the `{part}` in {file}, which is never edited"),
            None => format!("the `{part}` of Application `{}`", self.application),
        })
    }

    fn variable(&self, name: &str) -> Option<&'a str> {
        self.build.variables.get(name).map(String::as_str)
    }

    fn key_of(&self, parameter: &Parameter) -> Result<Place, Error> {
        keys::parse(&parameter.name).ok_or_else(|| {
            Error::Failed(format!("a parameter of Application `{}` has a name that Helm cannot read", self.application))
        })
    }

    /// A path starts at the chart, unless it starts with `/` or with another source's `$name/`.
    fn parameter_file(&self, chart: &ChartLocation, written: &str) -> Option<RepoPath> {
        let is_alias = |first: &str| first.starts_with('$') && !first.contains("ARGOCD_");
        let expanded = |path: &str| expand(path, |name| self.variable(name)).ok();
        match (written.split_once('/'), chart) {
            (Some((first, rest)), _) if first.is_empty() || is_alias(first) => RepoPath::new(&expanded(rest)?),
            (_, ChartLocation::Local(directory)) => directory.join(&expanded(written)?),
            (_, ChartLocation::Remote { .. } | ChartLocation::Git { .. }) => None,
        }
    }
}
