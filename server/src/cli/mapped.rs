//! Reads an input of a command that soon exits, with no copy if it is large.

use std::path::Path;
use std::{fs, io};

use addend_syntax::{Disk, Files, SourceFile};

/// Smaller files are quicker to read than to map.
const MAP_SIZE: u64 = 64 << 10;

/// A file of more than `limit` bytes is left to [`Disk`], which refuses one that is too large to be text.
#[allow(unsafe_code)]
pub fn read(path: &Path, limit: u64) -> io::Result<SourceFile> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() || !(MAP_SIZE..=limit).contains(&metadata.len()) {
        return Disk.read(path);
    }
    // SAFETY: like every compiler and linker, this relies on its inputs not being changed while it runs.
    let map = unsafe { memmap2::Mmap::map(&fs::File::open(path)?) }?;
    Ok(SourceFile::new(path, bytes::Bytes::from_owner(map)))
}
