//! Writing to a path that the user names. A file appears whole or not at all, and anything else stays what it is.

#[cfg(unix)]
mod descriptor;

use crate::error::Error;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

/// What a path leads to.
enum Target {
    /// A file to replace or create, at a path that does not end in a link.
    File(PathBuf),
    /// A pipe or a device. Opening a pipe waits for its reader, and closing it ends the reader's input.
    Special,
    /// What a process has open, such as standard output.
    Open(File),
}

/// Fails now if [`save`] could not even start.
pub fn check_writable(path: &Path) -> Result<(), Error> {
    let checked = resolve(path).and_then(|target| match target {
        Target::File(file) => draft_beside(&file).map(drop),
        Target::Special | Target::Open(_) => Ok(()),
    });
    checked.map_err(|error| unwritable(path, error))
}

/// Lets `write` fill a stream, or a draft that then takes the place of the file.
pub fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let fill = |file: &File| {
        let mut writer = BufWriter::new(file);
        write(&mut writer).and_then(|()| writer.flush())
    };
    let saved = resolve(path).and_then(|target| match target {
        Target::File(file) => {
            let draft = draft_beside(&file)?;
            fill(draft.as_file())?;
            // Otherwise a crash could leave the new name on a file without its data.
            draft.as_file().sync_all()?;
            draft.persist(&file).map(drop).map_err(|refusal| refusal.error)
        }
        Target::Special => fill(&File::options().write(true).open(path)?),
        Target::Open(stream) => fill(&stream),
    });
    saved.map_err(|error| unwritable(path, error))
}

/// Follows links one at a time, since the last may lead to no file yet, and one on the way may stand for a descriptor.
fn resolve(path: &Path) -> io::Result<Target> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..=MAX_LINKS {
        #[cfg(unix)]
        if let Some(stream) = descriptor::open(&path)? {
            return Ok(Target::Open(stream));
        }
        match fs::symlink_metadata(&path) {
            Ok(metadata) if metadata.is_symlink() => path = path.with_file_name(fs::read_link(&path)?),
            Ok(metadata) if metadata.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(metadata) if !metadata.is_file() => return Ok(Target::Special),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => return Ok(Target::File(path)),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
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
        copy_access(&old, draft.as_file())?;
    }
    Ok(draft)
}

fn copy_access(old: &Metadata, new: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, and others only to a group of theirs. Failing that, it is the writer's.
        let _ = fchown(new, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(new, None, Some(old.gid())));
    }
    new.set_permissions(old.permissions())
}
