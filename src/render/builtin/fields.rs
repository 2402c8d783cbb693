//! Field specs: a path in objects of some kinds, which a transformer acts on.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::error::{Result, decline, invalid};
use super::id::Id;
use super::kinds;

/// An empty part stands for any.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Types {
    pub group: String,
    pub version: String,
    pub kind: String,
}

impl Types {
    /// From `kind`, `version/kind` or `group/version/kind`.
    pub fn of(text: &str) -> Self {
        let mut parts = text.rsplitn(3, '/').map(String::from);
        let mut next = || parts.next().unwrap_or_default();
        Self { kind: next(), version: next(), group: next() }
    }

    pub fn cover(&self, group: &str, version: &str, kind: &str) -> bool {
        let fits = |wanted: &str, actual: &str| wanted == actual || wanted.is_empty();
        fits(&self.kind, kind) && fits(&self.group, group) && fits(&self.version, version)
    }

    pub fn include(&self, id: &Id) -> bool {
        self.cover(&id.group, &id.version, &id.kind)
    }

    pub fn order(&self) -> ((u8, usize), String) {
        (kinds::rank(&self.kind), kinds::type_key(&self.group, &self.version, &self.kind))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Written")]
pub struct FieldSpec {
    pub types: Types,
    pub path: String,
    create: bool,
    steps: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    group: String,
    version: String,
    kind: String,
    path: String,
    create: bool,
}

impl From<Written> for FieldSpec {
    fn from(Written { group, version, kind, path, create }: Written) -> Self {
        Self { types: Types { group, version, kind }, steps: split(&path, '/'), path, create }
    }
}

impl FieldSpec {
    /// `types` is as [`Types::of`] takes it.
    pub fn new(types: &str, path: &str, create: bool) -> Self {
        Self { types: Types::of(types), steps: split(path, '/'), path: path.into(), create }
    }
}

/// A backslash keeps the separator after it, and a leading separator is ignored.
pub fn split(path: &str, separator: char) -> Vec<String> {
    let mut steps: Vec<String> = Vec::new();
    for part in path.strip_prefix(separator).unwrap_or(path).split(separator) {
        match steps.last_mut().filter(|last| last.ends_with('\\')) {
            Some(last) => {
                last.pop();
                last.push(separator);
                last.push_str(part);
            }
            None => steps.push(part.into()),
        }
    }
    steps
}

/// Adds the specs that are new. Kustomize also leaves out a spec that is wider than one that it has for that path.
pub fn extend(specs: &mut Vec<FieldSpec>, added: &[FieldSpec]) -> Result<()> {
    for new in added {
        let overlaps = |FieldSpec { types, path, .. }: &&FieldSpec| {
            *path == new.path && new.types.cover(&types.group, &types.version, &types.kind)
        };
        match specs.iter().find(overlaps) {
            Some(known) if known.create == new.create => {}
            Some(_) => return invalid(format!("two field specs for {} disagree on `create`", new.path)),
            None => specs.push(new.clone()),
        }
    }
    Ok(())
}

/// What a spec with `create` puts at the end of its path.
#[derive(Clone, Copy, PartialEq)]
pub enum Leaf {
    /// Nothing, whatever the spec says.
    Existing,
    Scalar,
    Mapping,
}

pub type Visitor<'a> = dyn FnMut(&mut Value) -> Result<()> + 'a;

/// Visits each field at the spec's path, through every item of a list on the way. The caller checks the types.
pub fn visit(object: &mut Value, spec: &FieldSpec, leaf: Leaf, visitor: &mut Visitor) -> Result<()> {
    let leaf = if spec.create { leaf } else { Leaf::Existing };
    descend(object, &spec.steps, leaf, visitor).map_err(|error| error.within(&spec.path))
}

/// [`visit`], for each of the specs that applies to the object.
pub fn visit_all(object: &mut Value, id: &Id, specs: &[FieldSpec], leaf: Leaf, visitor: &mut Visitor) -> Result<()> {
    let mut applicable = specs.iter().filter(|spec| spec.types.include(id));
    applicable.try_for_each(|spec| visit(object, spec, leaf, visitor)).map_err(|error| error.within(id))
}

fn descend(value: &mut Value, steps: &[String], leaf: Leaf, visitor: &mut Visitor) -> Result<()> {
    let Some((step, rest)) = steps.split_first() else { return visitor(value) };
    let fields = match value {
        Value::Null => return Ok(()),
        Value::Array(items) => return items.iter_mut().try_for_each(|item| descend(item, steps, leaf, visitor)),
        Value::Object(fields) => fields,
        _ => return decline("a scalar is in the way"),
    };
    let list = step.strip_suffix("[]");
    let name = list.unwrap_or(step);
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || name.ends_with(' ') {
        return decline("the path has a step that is not a plain name");
    }
    let blank = match leaf {
        _ if list.is_some() => Some(Value::Array(Vec::new())),
        Leaf::Existing => None,
        Leaf::Scalar if rest.is_empty() => Some(Value::String(String::new())),
        Leaf::Scalar | Leaf::Mapping => Some(Value::Object(Map::new())),
    };
    let field = match blank {
        Some(_) if list.is_none() => Some(fields.entry(name).or_insert(Value::Null)),
        _ => fields.get_mut(name),
    };
    let Some(field) = field else { return Ok(()) };
    if let (Value::Null, Some(blank)) = (&field, blank) {
        *field = blank;
    }
    descend(field, rest, leaf, visitor)
}
