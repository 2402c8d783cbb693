//! Saves a file that a flag or an argument names.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::shutdown;

/// Writes beside the file and renames, so that a reader sees the old content or the new. The file keeps its mode.
/// A pipe or anything in `/dev`, such as `/dev/stdout` or a pod's termination log, can only be written in place.
pub fn save(file: &Path, text: &str) -> io::Result<()> {
    replace(file, text, fs::metadata(file).ok().map(|found| found.permissions()))
}

/// The same, but only its owner may read it, whatever mode it had.
pub fn save_private(file: &Path, text: &str) -> io::Result<()> {
    replace(file, text, Some(Permissions::from_mode(0o600)))
}

fn replace(file: &Path, text: &str, mode: Option<Permissions>) -> io::Result<()> {
    let existing = fs::metadata(file).ok();
    if file.parent() == Some("/dev".as_ref()) || existing.as_ref().is_some_and(|found| !found.is_file()) {
        return fs::write(file, text);
    }
    let file = file.canonicalize().or_else(|_| std::path::absolute(file))?;
    shutdown::uninterrupted(|| {
        // The umask narrows the mode, as for any new file.
        let mut builder = tempfile::Builder::new();
        let mut staged =
            builder.permissions(Permissions::from_mode(0o666)).tempfile_in(file.parent().unwrap_or(&file))?;
        mode.map_or(Ok(()), |mode| staged.as_file().set_permissions(mode))?;
        staged.write_all(text.as_bytes())?;
        staged.as_file().sync_all()?;
        staged.persist(&file).map(drop).map_err(io::Error::from)
    })
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_reader_of_the_old_file_sees_all_of_it() {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("report.json");
        save(&file, "old").unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        let (mut reader, mut seen) = (fs::File::open(&file).unwrap(), String::new());
        save(&file, "new").unwrap();
        reader.read_to_string(&mut seen).unwrap();
        assert_eq!((seen.as_str(), fs::read_to_string(&file).unwrap().as_str()), ("old", "new"));
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
    }
}
