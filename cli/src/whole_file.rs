//! Files that appear whole or not at all.

use crate::error::Error;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Fails now if [`save`] could not even start.
pub fn check_writable(path: &Path) -> Result<(), Error> {
    if let Some(target) = file_to_replace(path) {
        draft_beside(&target).map_err(|error| unwritable(path, error))?;
    }
    Ok(())
}

/// Lets `write` fill a draft, which then takes the place of the file.
pub fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let fill = |file: &File| {
        let mut writer = BufWriter::new(file);
        write(&mut writer).and_then(|()| writer.flush())
    };
    let saved = match file_to_replace(path) {
        Some(target) => draft_beside(&target).and_then(|draft| {
            fill(draft.as_file())?;
            draft.persist(&target).map(drop).map_err(|refusal| refusal.error)
        }),
        None => File::create(path).and_then(|stream| fill(&stream)),
    };
    saved.map_err(|error| unwritable(path, error))
}

/// The file that the path leads to through any links, or `None` for a pipe or device, which must stay what it is.
fn file_to_replace(path: &Path) -> Option<PathBuf> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => fs::canonicalize(path).ok(),
        Ok(_) => None,
        Err(_) => Some(path.to_owned()),
    }
}

fn unwritable(path: &Path, error: io::Error) -> Error {
    Error::Write { file: path.display().to_string(), error }
}

/// A file that can be renamed to `target`, and is removed if it is dropped instead.
fn draft_beside(target: &Path) -> io::Result<NamedTempFile> {
    let folder = target.parent().unwrap_or(Path::new(""));
    // The crate's own way to create it would leave the results readable by their owner only.
    let draft = tempfile::Builder::new().prefix(".hlojit-").make_in(folder, |path| File::create_new(path))?;
    if let Ok(old) = fs::metadata(target) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    Ok(draft)
}
