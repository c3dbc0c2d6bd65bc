//! Files, their contents, and byte ranges in them.
//!
//! Text is bytes, not `str`: a string literal keeps its bytes even where they are not UTF-8.

use std::io::Read;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{fmt, fs, io};

use bytes::Bytes;
use rustc_hash::FxHashMap;

/// The largest file that is read as source, so that offsets fit in 32 bits with room for expansions.
pub const MAX_FILE_SIZE: u64 = 1 << 30;

/// A path, interned for the life of the process.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(u32);

#[derive(Default)]
struct Paths {
    ids: FxHashMap<&'static Path, FileId>,
    paths: Vec<&'static Path>,
}

static PATHS: LazyLock<Mutex<Paths>> = LazyLock::new(Mutex::default);

impl FileId {
    /// `a/./b.s` and `a/b.s` are one file. `..` is kept, since a symbolic link can lead elsewhere.
    pub fn new(path: impl AsRef<Path>) -> FileId {
        let path: PathBuf = path.as_ref().components().filter(|part| *part != Component::CurDir).collect();
        let mut table = PATHS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(id) = table.ids.get(path.as_path()) {
            return *id;
        }
        let path: &'static Path = Box::leak(path.into_boxed_path());
        let id = FileId(table.paths.len() as u32);
        table.paths.push(path);
        table.ids.insert(path, id);
        id
    }

    pub fn path(self) -> &'static Path {
        PATHS.lock().unwrap_or_else(PoisonError::into_inner).paths[self.0 as usize]
    }

    /// The last part of the path, for messages.
    pub fn name(self) -> String {
        let path = self.path();
        path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
    }
}

impl fmt::Debug for FileId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().display().fmt(f)
    }
}

/// A range of bytes in a file. Lines and UTF-16 belong to the edge: see [`crate::LineIndex`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(file: FileId, range: Range<usize>) -> Span {
        Span { file, start: range.start as u32, end: range.end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Whether a cursor at `offset` is on this span, either end included.
    pub fn touches(self, offset: u32) -> bool {
        (self.start..=self.end).contains(&offset)
    }
}

/// One version of a file. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    pub id: FileId,
    pub text: Bytes,
}

impl SourceFile {
    pub fn new(path: impl AsRef<Path>, text: impl Into<Bytes>) -> SourceFile {
        SourceFile { id: FileId::new(path), text: text.into() }
    }

    /// Where the text starts, past any byte-order mark.
    pub fn start(&self) -> usize {
        if self.text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 }
    }
}

/// Where text comes from: the disk, an editor's unsaved buffers, or a test.
pub trait Files: Sync {
    fn read(&self, path: &Path) -> io::Result<SourceFile>;
}

/// Reads regular files only: a device or a pipe could block for ever or never end.
pub struct Disk;

impl Files for Disk {
    fn read(&self, path: &Path) -> io::Result<SourceFile> {
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let file = fs::File::open(path)?;
        let size = file.metadata()?.len();
        if size > MAX_FILE_SIZE {
            return Err(io::Error::other(format!("it is past the limit of {} MiB", MAX_FILE_SIZE >> 20)));
        }
        // A kernel's pseudo-files pass for regular ones of no size, and some never end.
        let mut text = Vec::new();
        text.try_reserve_exact(size as usize)?;
        file.take(size).read_to_end(&mut text)?;
        Ok(SourceFile::new(path, text))
    }
}

/// A fixed set of files.
#[derive(Default)]
pub struct MemoryFiles(FxHashMap<FileId, SourceFile>);

impl FromIterator<SourceFile> for MemoryFiles {
    fn from_iter<I: IntoIterator<Item = SourceFile>>(files: I) -> MemoryFiles {
        MemoryFiles(files.into_iter().map(|file| (file.id, file)).collect())
    }
}

impl Files for MemoryFiles {
    fn read(&self, path: &Path) -> io::Result<SourceFile> {
        self.0.get(&FileId::new(path)).cloned().ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}
