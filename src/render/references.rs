//! What one kustomization names: its files, its directories and its remote addresses.

use anyhow::Result;
use serde_json::Value;

use super::error::Error;
use super::remote::{is_git_shorthand, is_url};
use crate::model::RepoPath;
use crate::tree::Tree;
use crate::yaml::{self, text};

pub const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Paths have no link in them. A path with nothing at it counts as a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct References {
    pub file: RepoPath,
    pub is_component: bool,
    /// The files under `resources`.
    pub resources: Vec<RepoPath>,
    /// Every file that it names, itself or through a transformer or generator file, and those of its local charts.
    pub files: Vec<RepoPath>,
    /// Other kustomizations: bases, components, and directories of transformers or generators.
    pub directories: Vec<RepoPath>,
    /// The URLs of remote bases, files and chart repositories.
    pub remotes: Vec<String>,
    pub name_prefix: String,
    pub name_suffix: String,
    /// It has `helmCharts`, which kustomize renders only when told to.
    pub uses_helm: bool,
    /// Where its relative paths start.
    pub(super) directory: RepoPath,
    /// Files by the paths through links that lead to them.
    pub(super) links: Vec<RepoPath>,
    pub(super) plugin_directories: Vec<RepoPath>,
    /// Why it must not be rendered. What it reads is still of use: other apps must not edit those files.
    pub(super) obstacle: Option<Error>,
}

pub fn kustomization_file(tree: &Tree, directory: &RepoPath) -> Option<RepoPath> {
    KUSTOMIZATION_FILES.iter().map(|name| directory.child(name)).find(|file| tree.is_file(file))
}

/// The direct references of a directory's kustomization; `None` if it has none.
pub fn references(tree: &Tree, directory: &RepoPath) -> Result<Option<References>> {
    let Some(file) = kustomization_file(tree, directory) else { return Ok(None) };
    let documents = tree.documents(&file)?;
    let mut found =
        References { file: tree.inside(&file)?, directory: tree.inside(directory)?, ..References::default() };
    if found.file != file {
        found.links.push(file);
    }
    let mut reader = Reader { tree, found: &mut found };
    documents.iter().for_each(|document| reader.kustomization(document));
    Ok(Some(found))
}

pub struct Reader<'a> {
    pub tree: &'a Tree,
    pub found: &'a mut References,
}

impl Reader<'_> {
    fn kustomization(&mut self, document: &Value) {
        for (key, value) in document.as_object().into_iter().flatten() {
            match fold(key).as_str() {
                "kind" => self.found.is_component = value == "Component",
                "nameprefix" => self.found.name_prefix = text(value).to_owned(),
                "namesuffix" => self.found.name_suffix = text(value).to_owned(),
                "resources" | "bases" | "components" => strings(value).for_each(|entry| self.resource(entry)),
                "crds" | "configurations" => strings(value).for_each(|entry| self.file(entry)),
                "patchesstrategicmerge" => self.patch_files(value),
                "patches" | "patchesjson6902" | "replacements" | "openapi" => self.path_fields(value),
                "configmapgenerator" | "secretgenerator" => items(value).for_each(|item| self.generator_files(item)),
                "generators" | "transformers" | "validators" => strings(value).for_each(|entry| self.plugins(entry)),
                "helmcharts" | "helmchartinflationgenerator" => {
                    let globals = fields(document, "helmglobals").next().unwrap_or(&Value::Null);
                    items(value).for_each(|chart| self.chart(chart, globals));
                }
                _ => {}
            }
        }
    }

    fn refuse(&mut self, error: Error) {
        self.found.obstacle.get_or_insert(error);
    }

    /// kustomize falls back on reading a URL or inline text as a path, so those must not lead out either.
    fn stays_inside(&self, entry: &str) -> bool {
        self.found.directory.join(entry).is_some()
    }

    /// Whether an entry is YAML text and not a path or a URL.
    fn is_inline(&self, entry: &str) -> bool {
        (entry.contains('\n') || entry.trim_start().starts_with('{')) && self.stays_inside(entry)
    }

    /// The path that an entry names, before links are followed. `None` if it is remote or out of reach.
    fn locate(&mut self, entry: &str) -> Option<RepoPath> {
        if is_url(entry) && self.stays_inside(entry) {
            self.found.remotes.push(entry.to_owned());
            return None;
        }
        let file = &self.found.file;
        let refusal = match self.found.directory.join(entry) {
            None => {
                let is_plain = !entry.contains([':', '\n', '@']);
                let shown = if is_plain { format!("`{entry}`, which is") } else { "a path".to_owned() };
                format!("{file} refers to {shown} outside the repository; is --repo its root?")
            }
            Some(path) => match self.tree.inside(&path) {
                Ok(_) => return Some(path),
                Err(refused) => refused.to_string(),
            },
        };
        self.refuse(Error::Failed(refusal));
        None
    }

    fn add_file(&mut self, path: RepoPath) -> RepoPath {
        let real = self.tree.real(&path);
        if real != path {
            self.found.links.push(path);
        }
        self.found.files.push(real.clone());
        real
    }

    fn add_directory(&mut self, path: &RepoPath) -> RepoPath {
        let real = self.tree.real(path);
        if real != *path {
            self.found.links.extend(kustomization_file(self.tree, path));
        }
        self.found.directories.push(real.clone());
        real
    }

    fn file(&mut self, entry: &str) {
        if let Some(path) = self.locate(entry).filter(|path| !self.tree.is_dir(path)) {
            self.add_file(path);
        }
    }

    /// Like [`Self::locate`], for the fields that may also name a git repository.
    fn locate_base(&mut self, entry: &str) -> Option<RepoPath> {
        let is_file = || self.found.directory.join(entry).is_some_and(|path| self.tree.is_file(&path));
        if is_git_shorthand(entry) && !is_file() && self.stays_inside(entry) {
            self.found.remotes.push(entry.to_owned());
            return None;
        }
        self.locate(entry)
    }

    fn resource(&mut self, entry: &str) {
        match self.locate_base(entry) {
            Some(path) if self.tree.is_dir(&path) => drop(self.add_directory(&path)),
            Some(path) => {
                let real = self.add_file(path);
                self.found.resources.push(real);
            }
            None => {}
        }
    }

    fn patch_files(&mut self, entries: &Value) {
        for entry in strings(entries) {
            if !self.is_inline(entry) {
                self.file(entry);
            }
        }
    }

    /// The `path` of a mapping, or of each in a list. Old kustomizations list bare paths under `patches`.
    fn path_fields(&mut self, value: &Value) {
        self.patch_files(value);
        items(value).flat_map(|item| fields(item, "path")).flat_map(strings).for_each(|entry| self.file(entry));
    }

    fn generator_files(&mut self, generator: &Value) {
        for entry in fields(generator, "files").flat_map(strings) {
            self.file(entry.split_once('=').map_or(entry, |(_key, path)| path));
        }
        fields(generator, "envs").chain(fields(generator, "env")).flat_map(strings).for_each(|entry| self.file(entry));
    }

    /// An entry of `transformers`, `generators` or `validators`: inline objects, a file of them, or a directory.
    fn plugins(&mut self, entry: &str) {
        if self.is_inline(entry) {
            return match yaml::values(entry) {
                Ok(documents) => documents.iter().for_each(|config| self.plugin(config)),
                Err(error) => self.refuse(Error::Failed(format!("{}, in an inline plugin: {error}", self.found.file))),
            };
        }
        match self.locate_base(entry) {
            Some(path) if self.tree.is_dir(&path) => {
                let real = self.add_directory(&path);
                self.found.plugin_directories.push(real);
            }
            Some(path) => match self.tree.documents(&self.add_file(path)) {
                Ok(documents) => documents.iter().for_each(|config| self.plugin(config)),
                Err(error) => self.refuse(error.into()),
            },
            None => {}
        }
    }

    /// The paths in a plugin's configuration start at the kustomization that lists it, not at the file that holds it.
    pub fn plugin(&mut self, config: &Value) {
        let kind = text(&config["kind"]);
        if let Some(list) = config["items"].as_array().filter(|_| kind.ends_with("List")) {
            return list.iter().for_each(|item| self.plugin(item));
        }
        if !config.is_null() && config["apiVersion"] != "builtin" {
            let file = &self.found.file;
            return self
                .refuse(Error::Unsupported(format!("{file} uses the plugin `{kind}`, and plugins are never run")));
        }
        if kind == "HelmChartInflationGenerator" {
            self.chart(config, config);
        }
        self.generator_files(config);
        fields(config, "paths").for_each(|paths| self.patch_files(paths));
        fields(config, "replacements").for_each(|replacements| self.path_fields(replacements));
        fields(config, "path")
            .chain(fields(config, "targetfilepath"))
            .flat_map(strings)
            .for_each(|entry| self.file(entry));
    }

    fn chart(&mut self, chart: &Value, globals: &Value) {
        self.found.uses_helm = true;
        // Each setting has a second name in the older `helmChartInflationGenerator` field.
        let get = |names: [&'static str; 2]| names.into_iter().flat_map(|name| fields(chart, name)).flat_map(strings);
        let arguments = [["name", "chartname"], ["releasename", "nametemplate"], ["version", "chartversion"]];
        let has_flag = arguments.into_iter().flat_map(get).any(|argument| argument.starts_with('-'));
        if has_flag || fields(globals, "confighome").chain(fields(chart, "helmhome")).flat_map(strings).next().is_some()
        {
            let file = &self.found.file;
            self.refuse(Error::Unsupported(format!(
                "{file} gives helm a `configHome` or a flag of its own, with which it could run programs"
            )));
        }
        let values = get(["valuesfile", "values"]).chain(fields(chart, "additionalvaluesfiles").flat_map(strings));
        values.for_each(|entry| self.file(entry));

        let home = [chart, globals].into_iter().flat_map(|owner| fields(owner, "charthome")).flat_map(strings).next();
        let (home, name) = (home.unwrap_or("charts"), get(["name", "chartname"]).next().unwrap_or_default());
        let local = match (get(["repo", "chartrepourl"]).next(), get(["version", "chartversion"]).next()) {
            (Some(_), Some(version)) => format!("{home}/{name}-{version}/{name}"),
            _ => format!("{home}/{name}"),
        };
        // kustomize pulls a chart only where it finds no copy.
        match self.locate(&local).filter(|path| self.tree.is_dir(path)) {
            Some(path) => self.tree.walk(&path).into_iter().for_each(|file| drop(self.add_file(file))),
            None => self.found.remotes.extend(get(["repo", "chartrepourl"]).map(str::to_owned)),
        }
    }
}

/// kustomize decodes with Go's JSON package, which matches keys in any case.
fn fold(key: &str) -> String {
    if key.is_ascii() { key.to_ascii_lowercase() } else { key.to_uppercase().to_lowercase() }
}

fn fields<'a>(mapping: &'a Value, folded: &'static str) -> impl Iterator<Item = &'a Value> {
    mapping.as_object().into_iter().flatten().filter(move |(key, _)| fold(key) == folded).map(|(_, value)| value)
}

/// The items of a list, or the value itself.
fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

fn strings(value: &Value) -> impl Iterator<Item = &str> {
    items(value).filter_map(Value::as_str).filter(|entry| !entry.is_empty())
}
