//! Tests of the reader and the editor.

mod editing;
mod properties;
mod reading;

use super::Place;

/// `a.0.b` in the first document. A number is an index, and `>` leads into a string.
fn at(path: &str) -> Place {
    path.split('.').filter(|key| !key.is_empty()).fold(Place::root(0), |place, key| match key.parse() {
        Ok(index) => place.index(index),
        Err(_) if key == ">" => place.embedded(0),
        Err(_) => place.field(key),
    })
}
