//! A Flux HelmRelease, as helm-controller reads it.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::install::{Install, Supplier};
use super::keys;
use crate::model::{ChartLocation, IGNORE_ANNOTATION, Release, RepoPath, UNCERTAIN_ANNOTATION, digest, names_resource};
use crate::render::error::Error;
use crate::render::remote::host_of;
use crate::specs::flux::{HelmChart, HelmRelease, Reference, Repository, ValuesFrom};
use crate::specs::{self, given};
use crate::yaml::{Place, list, word};

const MAX_RELEASE_NAME: usize = 53;
/// Takes the place of a value from a Secret, since charts refuse to render without their passwords.
const STAND_IN: &str = "not-read";

pub fn is_release(release: &Release, object: &Value) -> bool {
    let itself = Reference { kind: "HelmRelease".to_owned(), name: release.name.clone(), namespace: None };
    itself.names(object, Some(&release.namespace))
}

/// `objects` are what the release's directory renders.
pub fn install(release: &Release, objects: &[Value]) -> Result<Install, Error> {
    let Some(object) = objects.iter().find(|object| is_release(release, object)) else {
        return Err(Error::Failed(format!("{} renders no HelmRelease `{}`", release.directory.path, release.name)));
    };
    let (spec, context): (HelmRelease, _) = (spec_of(object)?, Context { release, objects });
    let target = given(&spec.target_namespace);
    let name = given(&spec.release_name).unwrap_or_else(|| match &target {
        Some(target) => shortened(format!("{target}-{}", release.name)),
        None => shortened(release.name.clone()),
    });
    let namespace = target.unwrap_or_else(|| release.namespace.clone());

    let mut install = context.chart(&spec, |chart| Install::new(chart, name, Some(namespace)))?;
    install.capabilities = release.capabilities.clone();
    context.add_layers(&mut install, &spec)?;
    check_target_paths(&install)?;

    install.post_renderers = spec.post_renderers.iter().map(|each| kustomization(&each["kustomize"])).collect();
    if let Some(ignored) = spec.common_metadata.annotations.get(IGNORE_ANNOTATION).and_then(word) {
        install
            .post_renderers
            .push(Map::from_iter([("commonAnnotations".to_owned(), json!({IGNORE_ANNOTATION: ignored}))]));
    }
    // An edit reaches a running release as an upgrade.
    install.skips_schema = spec.upgrade.disable_schema_validation;
    Ok(install)
}

fn spec_of<T: DeserializeOwned>(object: &Value) -> Result<T, Error> {
    specs::read(&object["spec"]).map_err(|cause| {
        let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|it| word(it).unwrap_or_default());
        Error::Unsupported(format!("the {kind} `{name}` {cause}"))
    })
}

/// Flux's docs say that a `targetPath` beats all, and its code does so only at times. No size may rest on that.
fn check_target_paths(install: &Install) -> Result<(), Error> {
    let mut targets = install.layers.iter().filter_map(|layer| layer.only.as_ref()).filter(|key| names_size(key));
    match targets.find(|key| install.layers.iter().filter(|layer| layer.sets(key)).count() > 1) {
        Some(key) => Err(Error::Unsupported(format!(
            "a `targetPath` and other values both set `{key}`, and which of them wins in Flux is not dependable; keep one"
        ))),
        None => Ok(()),
    }
}

fn names_size(key: &Place) -> bool {
    let key = key.to_string();
    key.to_lowercase().contains("resources") || names_resource(&key)
}

/// A name that is too long for Helm keeps its start, and ends in a hash of the whole.
fn shortened(name: String) -> String {
    if name.len() <= MAX_RELEASE_NAME {
        return name;
    }
    format!("{name:.40}-{:.12}", digest(&[name.as_bytes()]))
}

struct Context<'a> {
    release: &'a Release,
    objects: &'a [Value],
}

impl Context<'_> {
    /// `namespace` is that of the object which holds the reference.
    fn find(&self, reference: &Reference, namespace: &str) -> Option<&Value> {
        let own = self.objects.iter().find(|object| reference.names(object, Some(namespace)));
        // Those from elsewhere were already chosen for this release.
        let anywhere = Reference { namespace: None, ..reference.clone() };
        own.or_else(|| self.release.references.iter().find(|object| anywhere.names(object, None)))
    }

    fn source<T: DeserializeOwned>(&self, reference: &Reference, namespace: &str) -> Result<T, Error> {
        spec_of(self.find(reference, namespace).ok_or_else(|| {
            Error::Unsupported(format!(
                "its chart comes from {}, which was found neither in git nor live",
                reference.title()
            ))
        })?)
    }

    fn chart(&self, spec: &HelmRelease, new: impl FnOnce(ChartLocation) -> Install) -> Result<Install, Error> {
        let namespace = spec.chart_ref.as_ref().and_then(|it| it.namespace.as_ref()).unwrap_or(&self.release.namespace);
        let chart: HelmChart = match &spec.chart_ref {
            None => spec.chart.spec.clone(),
            Some(reference) if reference.kind == "HelmChart" => self.source(reference, namespace)?,
            Some(reference) if reference.kind == "OCIRepository" => {
                let source: Repository = self.source(reference, namespace)?;
                return Ok(Install { plain_http: source.insecure, ..new(artifact(&source)) });
            }
            Some(reference) => return Err(out_of_reach(&reference.kind)),
        };
        let files = Vec::from_iter(given(&chart.values_file).into_iter().chain(chart.values_files));
        if files.iter().chain([&chart.chart]).any(|path| path.contains("${")) {
            let cause = "the path of its chart or of a values file has a variable that git does not set";
            return Err(Error::Unsupported(cause.to_owned()));
        }
        let default_files: Vec<_> = files.iter().filter_map(|file| RepoPath::from_root(file)).collect();
        let install = match chart.source_ref.kind.as_str() {
            "GitRepository" => {
                let location = self.chart_in_git(&chart.chart, &chart.source_ref, namespace)?;
                let is_local = matches!(location, ChartLocation::Local(_));
                Install {
                    other_files: if is_local { default_files.clone() } else { Vec::new() },
                    artifact: Some(self.release.chart_artifact.clone()),
                    ..new(location)
                }
            }
            "HelmRepository" => {
                let Repository { url, insecure, .. } = self.source(&chart.source_ref, namespace)?;
                let location =
                    ChartLocation::Remote { repository: url, name: chart.chart, version: given(&chart.version) };
                Install { plain_http: insecure, ..new(location) }
            }
            kind => return Err(out_of_reach(kind)),
        };
        Ok(Install { default_files, may_lack_default_files: chart.ignore_missing_values_files, ..install })
    }

    fn chart_in_git(&self, path: &str, source: &Reference, namespace: &str) -> Result<ChartLocation, Error> {
        let outside = || Error::Failed(format!("its chart `{path}` is outside the repository"));
        let path = RepoPath::from_root(path).ok_or_else(outside)?;
        let Some(reason) = &self.release.foreign_chart else { return Ok(ChartLocation::Local(path)) };
        let unknown = || Error::Unsupported(reason.clone());
        let Repository { url, revision, include, .. } = self.source(source, namespace).map_err(|_| unknown())?;
        // In Flux's order of precedence.
        let revision = [&revision.commit, &revision.name, &revision.semver]
            .into_iter()
            .find_map(|it| given(it))
            .or(given(&revision.tag).map(|tag| format!("refs/tags/{tag}")))
            .unwrap_or(format!("refs/heads/{}", given(&revision.branch).unwrap_or("master".to_owned())));
        let is_plain = include.is_empty() && host_of(&url).is_some() && !format!("{url}{revision}").contains("${");
        is_plain.then_some(ChartLocation::Git { url, revision, path }).ok_or_else(unknown)
    }

    /// `valuesFrom` in order, and then `spec.values`. The first `targetPath` may come last: it writes into a mapping of
    /// `spec.values` itself, unless an earlier reference has made that mapping.
    fn add_layers(&self, install: &mut Install, spec: &HelmRelease) -> Result<(), Error> {
        let (mut last, mut is_first) = (None, true);
        for reference in &spec.values_from {
            let invalid = || Error::Failed(format!("the `targetPath` for {} is not valid", reference.object.title()));
            let key = given(&reference.target_path).map(|path| keys::parse(&path).ok_or_else(invalid)).transpose()?;
            let is_inline_only = |mapping: Place| {
                keys::get(&spec.values, &mapping).is_some() && keys::get(&install.merged(), &mapping).is_none()
            };
            let comes_last = is_first && key.as_ref().and_then(Place::parent).is_some_and(is_inline_only);
            is_first &= key.is_none();
            match comes_last {
                true => last = Some((reference, key)),
                false => self.add_values(install, reference, key)?,
            }
        }
        install.add(Supplier::Release, &spec.values);
        last.map_or(Ok(()), |(reference, key)| self.add_values(install, reference, key))
    }

    fn add_values(&self, install: &mut Install, reference: &ValuesFrom, key: Option<Place>) -> Result<(), Error> {
        let (named, label) = (&reference.object, reference.object.title());
        let map = self.find(named, &self.release.namespace).filter(|_| named.kind == "ConfigMap");
        // Those of the directory itself are judged by a trial render, which leaves the other sizes open.
        let from_afar = map.filter(|map| !self.objects.contains(map));
        if let Some(variable) = from_afar.and_then(|map| map["metadata"]["annotations"][UNCERTAIN_ANNOTATION].as_str())
        {
            let cause = format!("{label} takes a size from the variable `{variable}`, which an unread source may set");
            return Err(Error::Unsupported(cause));
        }
        let entry = given(&reference.values_key).unwrap_or_else(|| "values.yaml".to_owned());
        let content = map.and_then(|map| map["data"].get(&entry)).map(|content| word(content).unwrap_or_default());
        // The second is encrypted by SOPS.
        if map.is_none() || content.as_ref().is_some_and(|content| content.starts_with("ENC[")) {
            add_unread(install, label, key);
            return Ok(());
        }
        let supplier = Supplier::ConfigMap(named.name.clone());
        match (content, key) {
            (Some(content), None) => install.add_text(supplier, &content, &format!("`{entry}` in {label}"))?,
            (Some(content), Some(key)) => {
                let quoted = ['"', '\''].iter().find_map(|&quote| content.strip_prefix(quote)?.strip_suffix(quote));
                install.add_setting(supplier, key, keys::parse_value(quoted.unwrap_or(&content), quoted.is_some()));
            }
            (None, _) if reference.optional => {}
            (None, _) => return Err(Error::Failed(format!("{label} has no key `{entry}`, which `valuesFrom` names"))),
        }
        Ok(())
    }
}

fn add_unread(install: &mut Install, label: String, key: Option<Place>) {
    match key {
        Some(key) if !names_size(&key) => install.add_setting(Supplier::Fixed(label), key, STAND_IN.into()),
        Some(key) => {
            install.add(Supplier::Fixed(label.clone()), &Value::Null);
            if let Some(layer) = install.layers.last_mut() {
                layer.only = Some(key);
            }
            install.unread.push(label);
        }
        None => install.unread.push(label),
    }
}

fn out_of_reach(kind: &str) -> Error {
    Error::Unsupported(format!("its chart comes from a source of kind `{kind}`, which is not read"))
}

/// The chart in an OCIRepository. A digest beats a range, and a range a tag.
fn artifact(source: &Repository) -> ChartLocation {
    let (repository, name) = source.url.trim_end_matches('/').rsplit_once('/').unwrap_or_default();
    let version =
        [&source.revision.digest, &source.revision.semver, &source.revision.tag].into_iter().find_map(|it| given(it));
    // Helm pulls by version and not by tag, so `latest` is the newest. A tag spells a version's `+` as `_`.
    let version = version.filter(|version| version != "latest").map(|version| version.replace('_', "+"));
    ChartLocation::Remote { repository: repository.to_owned(), name: name.to_owned(), version }
}

/// A post-renderer as kustomization fields. The older forms of patch hold values where kustomize wants text.
fn kustomization(renderer: &Value) -> Map<String, Value> {
    let merges = list(&renderer["patchesStrategicMerge"]).iter().map(|patch| json!({"patch": patch.to_string()}));
    let operations = list(&renderer["patchesJson6902"])
        .iter()
        .map(|each| json!({"target": each["target"], "patch": each["patch"].to_string()}));
    let patches: Vec<_> = list(&renderer["patches"]).iter().cloned().chain(merges).chain(operations).collect();
    Map::from_iter([("patches".to_owned(), patches.into()), ("images".to_owned(), list(&renderer["images"]).into())])
}
