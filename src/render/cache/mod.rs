//! Keeps what sizing reads of each chart's render between runs, so that a release at rest costs no `helm template`.
//!
//! A key is a hash of the very files and arguments that Helm would get, and of the programs' versions. No proof
//! comes through here.

mod reduce;
mod store;

use std::path::Path;
use std::sync::OnceLock;

use sha2::{Digest, Sha256};

use self::store::RenderStore;
pub(super) use self::store::user_directory;
use crate::model::kinds;

/// It is opened when the first chart is read.
#[derive(Default)]
pub struct RenderCache(OnceLock<Option<(RenderStore, String)>>);

impl RenderCache {
    /// The reduced objects for these `inputs`. Where they cannot be reduced they are whole, and are not kept.
    /// `renderer` gives the version of what `render` runs, if that can be told.
    pub fn objects<E>(
        &self,
        renderer: impl FnOnce() -> Option<String>,
        inputs: &str,
        render: impl FnOnce() -> Result<Vec<serde_json::Value>, E>,
    ) -> Result<Vec<serde_json::Value>, E> {
        let open = || Some((RenderStore::open()?, format!("{}\n{}", own_version()?, renderer()?)));
        let Some((store, versions)) = self.0.get_or_init(open) else { return render() };
        let key = format!("{:x}", Sha256::digest(format!("{versions}\n{inputs}")));
        if let Some(objects) = store.get(&key) {
            return Ok(objects);
        }
        let objects = render()?;
        Ok(reduce::objects(&objects).inspect(|reduced| store.put(&key, reduced)).unwrap_or(objects))
    }
}

/// With the kinds that are read, since the others are not kept.
fn own_version() -> Option<String> {
    let build = build_of(&std::env::current_exe().ok()?)?;
    Some(format!("{} {build} {:?}", env!("CARGO_PKG_VERSION"), Vec::from_iter(kinds())))
}

/// Tells two builds of one version apart. A file's time would not do, since a CI job installs its programs anew.
pub(super) fn build_of(program: &Path) -> Option<u64> {
    Some(program.metadata().ok()?.len())
}
