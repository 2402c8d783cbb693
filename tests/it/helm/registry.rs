//! A server on loopback that is both a chart repository and an OCI registry.

use std::collections::HashMap;
use std::process::Command;
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};
use tiny_http::{Header, Request, Response, Server};

use super::*;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

pub fn helm(repo: &Repo, args: &[&str]) {
    let mut command = Command::new("helm");
    Run::of(command.args(args).current_dir(repo.path()).env("HOME", repo.beside("home"))).exits(0);
}

#[derive(Default)]
struct State {
    files: HashMap<String, Vec<u8>>,
    requests: usize,
    has_seen_a_login: bool,
    authorization: Option<String>,
}

/// It has `shop` 1.0.0, which asks for one core, and 1.1.0, which asks for four.
pub struct Registry {
    /// With the port.
    pub host: String,
    /// Of the manifest of 1.0.0.
    pub digest: String,
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
}

impl Registry {
    pub fn start() -> Self {
        let (server, state) = (Arc::new(Server::http("127.0.0.1:0").unwrap()), Arc::<Mutex<State>>::default());
        let mut registry = Self { host: server.server_addr().to_string(), digest: String::new(), server, state };
        registry.publish("1.1.0", "4");
        registry.digest = registry.publish("1.0.0", "1");
        registry.list_archives_at("");
        registry.put("/v2/charts/shop/tags/list", json!({"tags": ["1.0.0", "1.1.0"]}).to_string());

        let (server, state) = (Arc::clone(&registry.server), Arc::clone(&registry.state));
        std::thread::spawn(move || {
            server.incoming_requests().for_each(|request| answer(request, &mut state.lock().unwrap()))
        });
        registry
    }

    /// Makes the index point at archives under `base`.
    pub fn list_archives_at(&self, base: &str) {
        let entry = |version| json!({"apiVersion": "v2", "name": "shop", "version": version, "urls": [format!("{base}shop-{version}.tgz")]});
        self.put(
            "/index.yaml",
            json!({"apiVersion": "v1", "entries": {"shop": (["1.1.0", "1.0.0"].map(entry))}}).to_string(),
        );
    }

    pub fn require(&self, authorization: &str) {
        self.state.lock().unwrap().authorization = Some(authorization.to_owned());
    }

    pub fn has_seen_a_login(&self) -> bool {
        self.state.lock().unwrap().has_seen_a_login
    }

    pub fn requests(&self) -> usize {
        self.state.lock().unwrap().requests
    }

    /// Gives the digest of its manifest.
    fn publish(&self, version: &str, cpu: &str) -> String {
        let source = shop(&format!("resources: {{requests: {{cpu: {cpu}}}}}\n"), &[("web", RESOURCES)]);
        helm(&source, &["package", "charts/shop", "--version", version]);
        let archive = std::fs::read(source.path().join(format!("shop-{version}.tgz"))).unwrap();
        self.put(&format!("/shop-{version}.tgz"), archive.clone());

        let blob = |kind: &str, bytes: Vec<u8>| {
            self.put(&format!("/v2/charts/shop/blobs/{}", digest(&bytes)), bytes.clone());
            json!({"mediaType": format!("application/vnd.cncf.helm.{kind}"), "digest": digest(&bytes), "size": bytes.len()})
        };
        let config =
            blob("config.v1+json", json!({"apiVersion": "v2", "name": "shop", "version": version}).to_string().into());
        let layer = blob("chart.content.v1.tar+gzip", archive);
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]}).to_string();
        for reference in [version, &digest(manifest.as_bytes())] {
            self.put(&format!("/v2/charts/shop/manifests/{reference}"), manifest.clone());
        }
        digest(manifest.as_bytes())
    }

    fn put(&self, path: &str, content: impl Into<Vec<u8>>) {
        self.state.lock().unwrap().files.insert(path.to_owned(), content.into());
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

fn answer(request: Request, state: &mut State) {
    state.requests += 1;
    let header = |name: &str, value: &str| Header::from_bytes(name, value).unwrap();
    let given =
        request.headers().iter().find(|each| each.field.equiv("Authorization")).map(|each| each.value.to_string());
    state.has_seen_a_login |= given.is_some();
    let response = match state.files.get(request.url().split('?').next().unwrap()) {
        _ if state.authorization.is_some() && given != state.authorization => Response::from_data([])
            .with_status_code(401)
            .with_header(header("WWW-Authenticate", "Basic realm=\"charts\"")),
        Some(content) => {
            let kind = if request.url().contains("/manifests/") { MANIFEST } else { "application/octet-stream" };
            let response = Response::from_data(content.clone()).with_header(header("Content-Type", kind));
            response.with_header(header("Docker-Content-Digest", &digest(content)))
        }
        None => Response::from_data([]).with_status_code(404),
    };
    request.respond(response).unwrap();
}
