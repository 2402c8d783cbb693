//! rightsizer's own parsers, for the fuzz targets. Its library is private and slow to build, so the files are included.
//!
//! From the repository's root, for the target `yaml`, `quantity` or `marker`:
//!
//! ```sh
//! mkdir -p fuzz/corpus/yaml
//! cargo +nightly fuzz run --sanitizer none yaml fuzz/corpus/yaml fuzz/seeds/yaml -- -max_total_time=60
//! ```

#[path = "../../src/lifecycle/marker.rs"]
pub mod marker;
#[path = "../../src/model/mod.rs"]
pub mod model;
#[path = "../../src/shapes/mod.rs"]
pub mod shapes;
#[path = "../../src/lifecycle/value.rs"]
pub mod value;
#[path = "../../src/yaml/mod.rs"]
pub mod yaml;
