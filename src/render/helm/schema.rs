//! Helm follows a schema's references to any host or file. The copy that it is given has none.

use std::io;

use flate2::{Compression, write::GzEncoder};
use serde_json::Value;

use super::package::{self, MAX_UNPACKED_BYTES};

const NAME: &str = "values.schema.json";

/// A chart's file without the references that lead out of a schema. `None` if it has none.
pub fn self_contained(name: &str, bytes: &[u8]) -> Option<Vec<u8>> {
    let mut bytes_left = MAX_UNPACKED_BYTES;
    file(name, bytes, &mut bytes_left, 0)
}

fn file(name: &str, bytes: &[u8], bytes_left: &mut u64, depth: usize) -> Option<Vec<u8>> {
    if name.ends_with(".tgz") {
        // What cannot be searched is not handed on. If it is a dependency, Helm says that it is no archive.
        archive(bytes, bytes_left, depth).unwrap_or(Some(Vec::new()))
    } else if name.rsplit(['/', '\\']).next() == Some(NAME) {
        let parsed = serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
        let Ok(mut schema) = parsed else { return Some(b"{}".to_vec()) };
        drop_references(&mut schema).then(|| schema.to_string().into_bytes())
    } else {
        None
    }
}

fn archive(bytes: &[u8], bytes_left: &mut u64, depth: usize) -> io::Result<Option<Vec<u8>>> {
    const MAX_DEPTH: usize = 10;
    if depth == MAX_DEPTH {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let (mut copy, mut differs) = (tar::Builder::new(Vec::new()), false);
    for (path, content) in package::files(bytes, bytes_left)? {
        let replaced = file(&path, &content, bytes_left, depth + 1);
        differs |= replaced.is_some();
        let (content, mut header) = (replaced.unwrap_or(content), tar::Header::new_gnu());
        header.set_size(content.len() as u64);
        copy.append_data(&mut header, path, content.as_slice())?;
    }
    if !differs {
        return Ok(None);
    }
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    io::copy(&mut copy.into_inner()?.as_slice(), &mut packed)?;
    packed.finish().map(Some)
}

/// Says whether there were any.
fn drop_references(schema: &mut Value) -> bool {
    let any = |found: bool, child: &mut Value| drop_references(child) || found;
    match schema {
        Value::Object(entries) => {
            let count = entries.len();
            entries.retain(|key, value| !value.as_str().is_some_and(|target| leads_outside(key, target)));
            let found = entries.len() < count;
            entries.values_mut().fold(found, any)
        }
        Value::Array(items) => items.iter_mut().fold(false, any),
        _ => false,
    }
}

fn leads_outside(key: &str, target: &str) -> bool {
    match key {
        "$ref" | "$dynamicRef" | "$recursiveRef" => !target.starts_with('#'),
        // Helm has the standard dialects built in.
        "$schema" => !target.split_once("://").is_some_and(|(_, address)| address.starts_with("json-schema.org/")),
        _ => false,
    }
}
