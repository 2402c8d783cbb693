//! Apps that Argo CD and Flux deploy.

use serde_json::Value;

use crate::model::{App, Deployer, Finding};
use crate::render::Renderer;
use crate::tree::Tree;

#[derive(Debug, Default)]
pub struct Identity {
    pub remotes: Vec<String>,
    pub branch: Option<String>,
}

#[derive(Debug, Default)]
pub struct Discovered {
    pub apps: Vec<App>,
    pub unwritable: Vec<Unwritable>,
    pub findings: Vec<Finding>,
}

#[derive(Debug)]
pub struct Unwritable {
    pub deployer: Deployer,
    pub namespace: Option<String>,
    pub reason: String,
}

pub fn discover(_: &Tree, _: &Renderer, _: &[&Value], _: &Identity) -> Discovered {
    Discovered::default()
}

pub fn releases(_: &App, _: &[Value], _: &Discovered) -> Vec<App> {
    Vec::new()
}
