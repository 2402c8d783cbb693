//! A Flux HelmRelease, as helm-controller reads it.

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::install::{Install, Supplier, list, word};
use super::keys;
use crate::model::{ChartLocation, Release, RepoPath};
use crate::render::{Error, text};
use crate::yaml;

const MAX_RELEASE_NAME: usize = 53;
/// Takes the place of a value from a Secret, since charts refuse to render without their passwords.
const STAND_IN: &str = "not-read";

pub fn is_release(release: &Release, object: &Value) -> bool {
    is_named(object, "HelmRelease", &release.name, &release.namespace)
}

fn is_named(object: &Value, kind: &str, name: &str, namespace: &str) -> bool {
    object["kind"] == kind
        && object["metadata"]["name"] == name
        && object["metadata"]["namespace"].as_str().is_none_or(|own| own == namespace)
}

/// `objects` are what the release's directory renders.
pub fn install(release: &Release, objects: &[Value]) -> Result<Install, Error> {
    let Some(object) = objects.iter().find(|object| is_release(release, object)) else {
        return Err(Error::Failed(format!("{} renders no HelmRelease `{}`", release.directory.path, release.name)));
    };
    let (spec, context) = (&object["spec"], Context { release, objects });
    let target = word(&spec["targetNamespace"]);
    let name = word(&spec["releaseName"]).unwrap_or_else(|| match &target {
        Some(target) => shortened(format!("{target}-{}", release.name)),
        None => shortened(release.name.clone()),
    });
    let namespace = target.unwrap_or_else(|| release.namespace.clone());

    let mut install = context.chart(spec, |chart| Install::new(chart, name, Some(namespace)))?;
    // A reference with a `targetPath` beats everything, the inline values included.
    let (targeted, whole): (Vec<_>, Vec<_>) =
        list(&spec["valuesFrom"]).iter().partition(|reference| word(&reference["targetPath"]).is_some());
    whole.into_iter().try_for_each(|reference| context.add_values(&mut install, reference))?;
    install.add(Supplier::Release, &spec["values"]);
    targeted.into_iter().try_for_each(|reference| context.add_values(&mut install, reference))?;

    install.post_renderers =
        list(&spec["postRenderers"]).iter().map(|each| kustomization(&each["kustomize"])).collect();
    // An edit reaches a running release as an upgrade.
    install.skips_schema = spec["upgrade"]["disableSchemaValidation"] == true;
    Ok(install)
}

/// A name that is too long for Helm keeps its start, and ends in a hash of the whole.
fn shortened(name: String) -> String {
    if name.len() <= MAX_RELEASE_NAME {
        return name;
    }
    format!("{name:.40}-{:.12}", format!("{:x}", Sha256::digest(&name)))
}

struct Context<'a> {
    release: &'a Release,
    objects: &'a [Value],
}

impl Context<'_> {
    /// `namespace` is that of the object which holds the reference.
    fn find(&self, reference: &Value, namespace: &str) -> Option<&Value> {
        let (kind, name) = (text(&reference["kind"]), text(&reference["name"]));
        let namespace = reference["namespace"].as_str().unwrap_or(namespace);
        let own = self.objects.iter().find(|object| is_named(object, kind, name, namespace));
        // Those from elsewhere were already chosen for this release.
        let is_meant = |object: &&Value| object["kind"] == kind && object["metadata"]["name"] == name;
        own.or_else(|| self.release.references.iter().find(is_meant))
    }

    fn source(&self, reference: &Value, namespace: &str) -> Result<&Value, Error> {
        self.find(reference, namespace).ok_or_else(|| {
            let (kind, name) = (text(&reference["kind"]), text(&reference["name"]));
            Error::Unsupported(format!("its chart comes from {kind} `{name}`, which was found neither in git nor live"))
        })
    }

    fn chart(&self, spec: &Value, new: impl FnOnce(ChartLocation) -> Install) -> Result<Install, Error> {
        let reference = &spec["chartRef"];
        let namespace = reference["namespace"].as_str().unwrap_or(&self.release.namespace);
        let chart = match reference["kind"].as_str() {
            None => &spec["chart"]["spec"],
            Some("HelmChart") => &self.source(reference, namespace)?["spec"],
            Some("OCIRepository") => {
                let source = &self.source(reference, namespace)?["spec"];
                return Ok(Install { plain_http: source["insecure"] == true, ..new(artifact(source)) });
            }
            Some(kind) => return Err(out_of_reach(kind)),
        };
        let install = match text(&chart["sourceRef"]["kind"]) {
            "GitRepository" => new(ChartLocation::Local(self.local_chart(text(&chart["chart"]))?)),
            "HelmRepository" => {
                let source = &self.source(&chart["sourceRef"], namespace)?["spec"];
                let (repository, name) = (text(&source["url"]).to_owned(), text(&chart["chart"]).to_owned());
                let location = ChartLocation::Remote { repository, name, version: word(&chart["version"]) };
                Install { plain_http: source["insecure"] == true, ..new(location) }
            }
            kind => return Err(out_of_reach(kind)),
        };
        let files = word(&chart["valuesFile"]).into_iter().chain(list(&chart["valuesFiles"]).iter().filter_map(word));
        let default_files: Vec<_> = files.filter_map(|file| path_in_source(&file)).collect();
        let is_local = matches!(install.chart, ChartLocation::Local(_));
        Ok(Install {
            other_files: if is_local { default_files.clone() } else { Vec::new() },
            default_files,
            may_lack_default_files: chart["ignoreMissingValuesFiles"] == true,
            ..install
        })
    }

    fn local_chart(&self, path: &str) -> Result<RepoPath, Error> {
        if let Some(reason) = &self.release.foreign_chart {
            return Err(Error::Unsupported(reason.clone()));
        }
        path_in_source(path).ok_or_else(|| Error::Failed(format!("its chart `{path}` is outside the repository")))
    }

    fn add_values(&self, install: &mut Install, reference: &Value) -> Result<(), Error> {
        let (kind, name) = (text(&reference["kind"]), text(&reference["name"]));
        let label = format!("{kind} `{name}`");
        let key = word(&reference["targetPath"])
            .map(|path| {
                keys::parse(&path).ok_or_else(|| Error::Failed(format!("the `targetPath` for {label} is not valid")))
            })
            .transpose()?;
        let Some(map) = self.find(reference, &self.release.namespace).filter(|_| kind == "ConfigMap") else {
            add_unread(install, label, key);
            return Ok(());
        };
        let entry = reference["valuesKey"].as_str().unwrap_or("values.yaml");
        let supplier = Supplier::ConfigMap(name.to_owned());
        match (map["data"].get(entry).map(|content| word(content).unwrap_or_default()), key) {
            (Some(content), None) => install.add_text(supplier, &content, &format!("`{entry}` in {label}"))?,
            (Some(content), Some(key)) => {
                let quoted = ['"', '\''].iter().find_map(|&quote| content.strip_prefix(quote)?.strip_suffix(quote));
                install.add_setting(supplier, key, keys::parse_value(quoted.unwrap_or(&content), quoted.is_some()));
            }
            (None, _) if reference["optional"] == true => {}
            (None, _) => return Err(Error::Failed(format!("{label} has no key `{entry}`, which `valuesFrom` names"))),
        }
        Ok(())
    }
}

fn add_unread(install: &mut Install, label: String, key: Option<yaml::Place>) {
    let names_size = |key: &yaml::Place| {
        key.to_string().to_lowercase().contains("resources") || crate::model::names_resource(&key.to_string())
    };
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

fn path_in_source(path: &str) -> Option<RepoPath> {
    RepoPath::new(path.trim_start_matches('/'))
}

/// The chart in an OCIRepository. A digest beats a range, and a range a tag.
fn artifact(source: &Value) -> ChartLocation {
    let (repository, name) = text(&source["url"]).trim_end_matches('/').rsplit_once('/').unwrap_or_default();
    let version = ["digest", "semver", "tag"].iter().find_map(|key| word(&source["ref"][key]));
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
