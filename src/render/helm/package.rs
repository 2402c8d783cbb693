//! Reads a packaged chart.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;

/// Helm's own limit on an unpacked chart.
pub const MAX_UNPACKED_BYTES: u64 = 100 << 20;

/// The plain files in a `.tgz`, each with its path as the archive spells it.
pub fn files(bytes: &[u8], bytes_left: &mut u64) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut unpacked = Vec::new();
    MultiGzDecoder::new(bytes).take(*bytes_left).read_to_end(&mut unpacked)?;
    *bytes_left -= unpacked.len() as u64;
    if *bytes_left == 0 {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut files = Vec::new();
    for entry in tar::Archive::new(unpacked.as_slice()).entries()? {
        let (mut entry, mut content) = (entry?, Vec::new());
        if entry.header().entry_type().is_file() {
            entry.read_to_end(&mut content)?;
            files.push((entry.path()?.to_string_lossy().into_owned(), content));
        }
    }
    Ok(files)
}
