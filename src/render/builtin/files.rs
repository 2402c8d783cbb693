//! Reading what a kustomization names, under kustomize's rules for paths and within the reader's limits.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::budget::{Budget, MAX_DEPTH};
use super::error::{Error, Result, decline, invalid};
use super::scalar;
use crate::model::RepoPath;
use crate::render::references::KUSTOMIZATION_FILES;
use crate::tree::{Refused, Tree};
use crate::yaml::{self, Ambiguity, Place, Scalar};

/// The YAML of a file or of a string in one.
pub struct Documents {
    pub values: Arc<[Value]>,
    pub ambiguity: Option<Ambiguity>,
}

impl Documents {
    pub fn inline(text: &str) -> Result<Self> {
        let (values, ambiguity) = yaml::values_and_ambiguity(text).map_err(unparsed)?;
        Ok(Self { values: values.into(), ambiguity })
    }
}

/// What every directory of one build shares.
pub struct Reader<'a> {
    tree: &'a Tree,
    pub budget: Budget,
    unrestricted: bool,
    blanks: RefCell<HashMap<RepoPath, Rc<[Place]>>>,
}

impl<'a> Reader<'a> {
    pub fn new(tree: &'a Tree, unrestricted: bool) -> Self {
        Self { tree, budget: Budget::default(), unrestricted, blanks: RefCell::default() }
    }

    pub fn documents(&self, file: &RepoPath) -> Result<Documents> {
        let (values, ambiguity) = self.tree.documents_and_ambiguity(file).map_err(unreadable)?;
        Ok(Documents { values, ambiguity })
    }

    pub fn text(&self, file: &RepoPath) -> Result<String> {
        let text = self.tree.text(file).map_err(unreadable)?;
        self.budget.text(&text).map(|()| text)
    }

    pub fn bytes(&self, file: &RepoPath) -> Result<Vec<u8>> {
        let bytes = self.tree.bytes(file).map_err(unreadable)?;
        self.budget.text(&bytes).map(|()| bytes)
    }

    pub fn scalars(&self, file: &RepoPath) -> Result<Vec<Scalar>> {
        scalars(&self.text(file)?).map_err(|error| error.within(file))
    }

    /// The places in a file that have a key and no value.
    pub fn blanks(&self, file: &RepoPath) -> Result<Rc<[Place]>> {
        if let Some(known) = self.blanks.borrow().get(file) {
            return Ok(known.clone());
        }
        let blank = self.scalars(file)?.into_iter().filter(|scalar| scalar.text.is_empty());
        let places: Rc<[Place]> = blank.map(|scalar| scalar.place).collect();
        self.blanks.borrow_mut().insert(file.clone(), places.clone());
        Ok(places)
    }

    /// The one document of a file that kustomize reads as YAML 1.1, as it does all but objects and merge patches.
    pub fn settings(&self, file: &RepoPath) -> Result<Arc<[Value]>> {
        let documents = self.documents(file)?.values;
        documents.iter().try_for_each(|document| self.budget.walk(document, 8)).map_err(|error| error.within(file))?;
        if documents.iter().skip(1).any(|document| !document.is_null()) {
            return decline(format!("{file} holds several documents"));
        }
        if documents.iter().any(|document| scalar::any(document, &scalar::is_old_boolean)) {
            return Ok(Arc::new([old_yaml(&self.text(file)?).map_err(|error| error.within(file))?]));
        }
        Ok(documents)
    }

    fn resolve(&self, path: &RepoPath) -> Result<RepoPath> {
        self.tree.inside(path).map_err(|refused| Error::Invalid(refused.0))
    }
}

/// Kustomize's parser takes some text that ours does not, so only a limit is final.
fn unreadable(error: anyhow::Error) -> Error {
    let reason = format!("{error:#}");
    if error.chain().any(|cause| cause.is::<Refused>()) { Error::PastLimit(reason) } else { Error::Declined(reason) }
}

fn unparsed(error: yaml::Error) -> Error {
    let reason = format!("line {} of the YAML in it: {}", error.line, error.message);
    if error.is_limit() { Error::PastLimit(reason) } else { Error::Declined(reason) }
}

/// For text that has been parsed already, so a limit here is not the text's fault.
pub fn scalars(text: &str) -> Result<Vec<Scalar>> {
    yaml::scalars(text).or_else(|_| decline("the result depends on how a null or a fraction is spelled"))
}

/// One document, in which a bare `yes` or `off` is a boolean.
pub fn old_yaml(text: &str) -> Result<Value> {
    Ok(yaml::old_values(text).map_err(unparsed)?.into_iter().next().unwrap_or_default())
}

/// A kustomization's directory, with the chain of those that include it.
pub struct Directory<'a> {
    pub reader: &'a Reader<'a>,
    /// The kustomization file.
    pub file: RepoPath,
    path: RepoPath,
    parent: Option<&'a Directory<'a>>,
}

pub enum Entry<'a> {
    File(RepoPath),
    Directory(Directory<'a>),
}

impl<'a> Directory<'a> {
    pub fn top(reader: &'a Reader<'a>, path: &RepoPath) -> Result<Self> {
        Self::open(reader, reader.resolve(path)?, None)
    }

    fn open(reader: &'a Reader<'a>, path: RepoPath, parent: Option<&'a Self>) -> Result<Self> {
        reader.budget.kustomization()?;
        let mut files =
            KUSTOMIZATION_FILES.iter().map(|name| path.child(name)).filter(|file| reader.tree.is_file(file));
        let file = match (files.next(), files.next()) {
            (Some(file), None) => file,
            (Some(one), Some(other)) => return invalid(format!("both {one} and {other} exist; remove one")),
            (None, _) => return invalid(format!("{path} has no kustomization.yaml")),
        };
        let directory = Self { reader, file, path, parent };
        directory.restrict(&reader.resolve(&directory.file)?)?;
        Ok(directory)
    }

    /// A file or directory under `resources`, `components` or `transformers`.
    pub fn entry(&'a self, name: &str) -> Result<Entry<'a>> {
        let path = self.locate(name)?;
        if self.reader.tree.is_file(&path) {
            return self.restrict(&path).map(|()| Entry::File(path));
        }
        if name.is_empty() || !self.reader.tree.is_dir(&path) {
            return invalid(format!("{path} does not exist; add it, or remove `{name}` from the list"));
        }
        let chain = || std::iter::successors(Some(self), |directory| directory.parent);
        if let Some(inner) = chain().find(|directory| directory.path.is_within(&path)) {
            return invalid(format!("including {path} makes a cycle, since it holds {}", inner.file));
        }
        if chain().count() >= MAX_DEPTH {
            return Err(Error::PastLimit(format!(
                "including {path} passes the limit of {MAX_DEPTH} nested kustomizations"
            )));
        }
        Self::open(self.reader, path, Some(self)).map(Entry::Directory)
    }

    /// A patch, a generator's source, or any other name that must be a file.
    pub fn file(&self, name: &str) -> Result<RepoPath> {
        let path = self.locate(name)?;
        if !self.reader.tree.is_file(&path) {
            return invalid(format!("the file {path} does not exist; add it, or remove what names it"));
        }
        self.restrict(&path).map(|()| path)
    }

    fn locate(&self, name: &str) -> Result<RepoPath> {
        // A URL may hold a token, so it is not shown.
        if is_remote(name) {
            return decline("names a remote file or base");
        }
        match self.path.join(name) {
            Some(path) => self.reader.resolve(&path),
            None => decline(format!("{name} is outside the repository")),
        }
    }

    fn restrict(&self, file: &RepoPath) -> Result<()> {
        if self.reader.unrestricted || file.is_within(&self.path) {
            return Ok(());
        }
        invalid(format!("{file} is not in or below {}; move it, or give the app `loadRestrictor: none`", self.path))
    }
}

/// Errs on the side of yes.
fn is_remote(name: &str) -> bool {
    let first = name.split('/').next().unwrap_or_default();
    first.contains([':', '@']) || first.eq_ignore_ascii_case("github.com")
}
