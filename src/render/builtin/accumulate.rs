//! One kustomization's work, in kustomize's order: resources, generators, components, then transformers.

use std::sync::Arc;

use super::error::{Error, Result, invalid};
use super::field_lists::Config;
use super::files::{Directory, Entry};
use super::kustomization::{self, Kustomization};
use super::resource::{self, Resource};
use super::transform::{self, Step};
use super::vars::{self, Var};
use super::{generate, load, plugins};

/// What a kustomization hands to the one that includes it.
#[derive(Default)]
pub struct Accumulated {
    pub resources: Vec<Resource>,
    pub vars: Vec<Var>,
    config: Option<Arc<Config>>,
}

impl Accumulated {
    pub fn config(&self) -> Arc<Config> {
        self.config.clone().unwrap_or_else(Config::standard)
    }

    /// A component is applied to what its parent has gathered; any other kustomization starts from nothing.
    pub fn apply(&mut self, directory: &Directory, kustomization: &Kustomization) -> Result<()> {
        let here = |error: Error| error.within(&directory.file);
        self.include(directory, kustomization.resources.iter().chain(&kustomization.bases))?;
        Config::read(directory, &kustomization.configurations)
            .and_then(|own| self.configure(directory, &own))
            .map_err(here)?;
        generate::run(
            &mut self.resources,
            directory,
            &kustomization.config_map_generator,
            &kustomization.secret_generator,
            &kustomization.generator_options,
        )
        .map_err(here)?;
        for name in &kustomization.components {
            self.add_component(directory, name)?;
        }
        let config = self.config();
        let mut steps = transform::steps(directory, kustomization, &config).map_err(here)?;
        steps.extend(listed_transformers(directory, &kustomization.transformers)?);
        steps.iter().try_for_each(|step| step.run(&mut self.resources, directory.reader)).map_err(here)?;
        let searched = self.resources.len() + self.vars.len() + kustomization.vars.len();
        directory.reader.budget.search(searched.saturating_mul(kustomization.vars.len())).map_err(here)?;
        vars::bind(&mut self.resources, &kustomization.vars).map_err(here)?;
        self.declare(kustomization.vars.iter().cloned()).map_err(here)
    }

    fn include<'a>(&mut self, directory: &Directory, names: impl Iterator<Item = &'a String>) -> Result<()> {
        let here = |error: Error| error.within(&directory.file);
        for name in names {
            match directory.entry(name).map_err(here)? {
                Entry::File(file) => self.resources.extend(load::from_file(directory.reader, &file)?),
                Entry::Directory(base) => {
                    let kustomization = kustomization::read(&base)?;
                    if kustomization.is_component() {
                        return invalid(format!("{} is a Component; list it under `components`", base.file))
                            .map_err(here);
                    }
                    let mut included = Self::default();
                    included.apply(&base, &kustomization)?;
                    self.configure(directory, &included.config()).map_err(here)?;
                    self.declare(included.vars).map_err(here)?;
                    self.resources.extend(included.resources);
                }
            }
        }
        directory.reader.budget.search(self.resources.len()).map_err(here)?;
        resource::ensure_unique(&self.resources).map_err(here)
    }

    fn add_component(&mut self, directory: &Directory, name: &str) -> Result<()> {
        let here = |error: Error| error.within(&directory.file);
        let Entry::Directory(component) = directory.entry(name).map_err(here)? else {
            return invalid(format!("the component {name} is a file; name its directory")).map_err(here);
        };
        let kustomization = kustomization::read(&component)?;
        if !kustomization.is_component() {
            return invalid(format!("{} is no Component; list it under `resources`", component.file)).map_err(here);
        }
        self.apply(&component, &kustomization)?;
        resource::ensure_unique(&self.resources).map_err(here)
    }

    fn configure(&mut self, directory: &Directory, added: &Arc<Config>) -> Result<()> {
        self.config = Some(Config::combine(self.config.as_ref(), added, &directory.reader.budget)?);
        Ok(())
    }

    fn declare(&mut self, vars: impl IntoIterator<Item = Var>) -> Result<()> {
        for var in vars {
            if self.vars.iter().any(|known| known.name == var.name) {
                return invalid(format!("the var {} is declared twice", var.name));
            }
            self.vars.push(var);
        }
        Ok(())
    }
}

/// The steps under `transformers`. Inline ones run first, wherever they stand in the list.
fn listed_transformers<'a>(directory: &Directory, entries: &[String]) -> Result<Vec<Step<'a>>> {
    let here = |error: Error| error.within(&directory.file);
    let (inline, names): (Vec<&String>, Vec<&String>) = entries.iter().partition(|entry| load::is_inline(entry));
    let mut found = Accumulated::default();
    for text in inline {
        found.resources.extend(load::from_text(directory, text).map_err(here)?);
    }
    found.include(directory, names.into_iter())?;
    let mut steps = Vec::new();
    for settings in &found.resources {
        let within = |error: Error| error.within(format_args!("{}: {}", settings.file, settings.id));
        steps.extend(plugins::steps(directory, settings).map_err(within)?);
    }
    Ok(steps)
}
