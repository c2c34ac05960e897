//! Paths that stand for an open descriptor, such as `/dev/fd/1`, to which `/dev/stdout` is a link.

use std::fs::{self, File};
use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::path::Path;

/// The stream that an absolute path stands for, if it names a descriptor.
pub fn open(path: &Path) -> io::Result<Option<File>> {
    let number = path.file_name().and_then(|name| name.to_str()?.parse::<RawFd>().ok());
    let Some(number) = number else { return Ok(None) };
    let folder = fs::canonicalize(path.with_file_name(""))?;
    let is_in_proc = folder.starts_with("/proc") && folder.ends_with("fd");
    if !is_in_proc && folder != Path::new("/dev/fd") {
        return Ok(None);
    }
    if is_in_proc && !folder.starts_with(fs::canonicalize("/proc/self")?) {
        // That of another process can only be opened anew. Appending at least loses nothing.
        return File::options().append(true).open(path).map(Some);
    }
    // The folder lists only what is open.
    fs::symlink_metadata(path)?;
    #[expect(unsafe_code, reason = "no safe function takes the number of a descriptor")]
    // SAFETY: The descriptor is open, and nothing in this program closes one that it did not open itself.
    let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
    // A duplicate shares the position and the append mode with whoever writes before and after us.
    Ok(Some(descriptor.try_clone_to_owned()?.into()))
}
