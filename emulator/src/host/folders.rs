//! The host's files, through `cap-std`, which keeps every path and symbolic link inside its folder.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};

use cap_std::fs::{Dir, File, FileType, Metadata, OpenOptions};
use rustc_hash::FxHashMap;

use super::descriptors::OpenFile;
use super::{Errno, Outcome};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct OpenMode {
    pub read: bool,
    pub write: bool,
    pub append: bool,
    pub create: bool,
    pub exclusive: bool,
    pub truncate: bool,
}

impl OpenMode {
    /// A mode of `fopen`, such as `r+b`.
    pub fn from_letters(letters: &[u8]) -> Option<OpenMode> {
        let first = letters.first().filter(|letter| b"rwa".contains(letter))?;
        let both = letters.contains(&b'+');
        Some(OpenMode {
            read: *first == b'r' || both,
            write: *first != b'r' || both,
            append: *first == b'a',
            create: *first != b'r',
            exclusive: letters.contains(&b'x'),
            truncate: *first == b'w',
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Status {
    /// The type and permissions, as `st_mode`.
    pub mode: u32,
    pub size: u64,
    /// In seconds since 1970.
    pub modified: u64,
    /// Tells one file from another. A larger number would overflow the `stat` of a 32-bit program.
    pub inode: u32,
}

impl Status {
    pub const FOLDER: u32 = 0o040_755;
    pub const LINK: u32 = 0o120_777;

    fn mode(kind: FileType) -> u32 {
        match () {
            _ if kind.is_dir() => Status::FOLDER,
            _ if kind.is_symlink() => Status::LINK,
            _ => 0o100_644,
        }
    }

    fn of(metadata: &Metadata) -> Status {
        let modified = metadata
            .modified()
            .ok()
            .and_then(|time| time.into_std().duration_since(std::time::UNIX_EPOCH).ok());
        #[cfg(unix)]
        let inode = cap_std::fs::MetadataExt::ino(metadata);
        #[cfg(windows)]
        let inode = cap_std::fs::MetadataExt::creation_time(metadata);
        Status {
            mode: Status::mode(metadata.file_type()),
            size: metadata.len(),
            modified: modified.unwrap_or_default().as_secs(),
            inode: (inode ^ inode >> 32) as u32,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub name: Vec<u8>,
    /// As [`Status::mode`].
    pub mode: u32,
}

fn host_path(bytes: &[u8]) -> Option<&Path> {
    #[cfg(unix)]
    let path = Some(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes));
    #[cfg(windows)]
    let path = str::from_utf8(bytes).ok();
    path.map(Path::new)
}

struct Allowed {
    folder: Dir,
    real: PathBuf,
    /// Its path as it was given, which may go through links.
    spelling: PathBuf,
}

impl Allowed {
    /// The absolute path of something inside, with no link, `.` or `..` in it.
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(self.real.join(self.folder.canonicalize(path)?).components().collect())
    }
}

pub(super) struct Folders {
    allowed: Vec<Allowed>,
    files: FxHashMap<usize, File>,
    opened: usize,
}

impl Folders {
    pub fn open(paths: &[PathBuf]) -> io::Result<Folders> {
        let open = |path: &PathBuf| {
            let named =
                |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
            let folder = Dir::open_ambient_dir(path, cap_std::ambient_authority()).map_err(named)?;
            Ok(Allowed { folder, real: path.canonicalize()?, spelling: std::path::absolute(path)? })
        };
        Ok(Folders {
            allowed: paths.iter().map(open).collect::<io::Result<_>>()?,
            files: FxHashMap::default(),
            opened: 0,
        })
    }

    pub fn working_folder(&self) -> &Path {
        self.allowed.first().map_or(Path::new("/"), |first| &first.real)
    }

    fn locate(&self, path: &[u8]) -> Outcome<(&Dir, PathBuf)> {
        self.find(path).map(|(allowed, rest)| (&allowed.folder, rest))
    }

    /// The allowed folder that a path starts in, and the rest of the path.
    fn find(&self, path: &[u8]) -> Outcome<(&Allowed, PathBuf)> {
        // That ending asks for a folder, and follows a link to one.
        let ends_in_slash = path.ends_with(b"/") || path.ends_with(b"/.");
        let mut whole = self.working_folder().to_owned();
        for part in host_path(path).filter(|_| !path.is_empty()).ok_or(Errno::NOT_FOUND)?.components() {
            if part != Component::ParentDir {
                whole.push(part);
                continue;
            }
            // A `..` may lead from one allowed folder to another, so it is not left to either.
            if let Some((allowed, rest)) = self.split(&whole) {
                whole = allowed.resolve(&rest.join(""))?;
            }
            whole.pop();
        }
        let (allowed, rest) = self.split(&whole).ok_or(Errno::DENIED)?;
        Ok((allowed, if ends_in_slash { rest.join("") } else { rest }))
    }

    /// The outermost allowed folder that an absolute path is in, and the rest of the path.
    fn split(&self, path: &Path) -> Option<(&Allowed, PathBuf)> {
        let inside = self.allowed.iter().filter_map(|it| {
            Some((it, path.strip_prefix(&it.real).or_else(|_| path.strip_prefix(&it.spelling)).ok()?))
        });
        let (allowed, rest) = inside.max_by_key(|(_, rest)| rest.as_os_str().len())?;
        Some((allowed, Path::new(".").join(rest)))
    }

    pub fn status(&self, path: &[u8], follows: bool) -> Outcome<Status> {
        let (folder, path) = self.locate(path)?;
        Ok(Status::of(&if follows { folder.metadata(path) } else { folder.symlink_metadata(path) }?))
    }

    pub fn read_link(&self, path: &[u8]) -> Outcome<Vec<u8>> {
        let (folder, path) = self.locate(path)?;
        Ok(folder.read_link_contents(path)?.into_os_string().into_encoded_bytes())
    }

    /// The absolute path with no link, `.` or `..` in it.
    pub fn real_path(&self, path: &[u8]) -> Outcome<Vec<u8>> {
        let (allowed, path) = self.find(path)?;
        Ok(allowed.resolve(&path)?.into_os_string().into_encoded_bytes())
    }

    pub fn remove(&self, path: &[u8], is_folder: bool) -> Outcome<()> {
        let (folder, path) = self.locate(path)?;
        Ok(if is_folder { folder.remove_dir(path) } else { folder.remove_file(path) }?)
    }

    pub fn rename(&self, from: &[u8], to: &[u8]) -> Outcome<()> {
        let ((from_folder, from), (to_folder, to)) = (self.locate(from)?, self.locate(to)?);
        Ok(from_folder.rename(from, to_folder, to)?)
    }

    pub fn make_folder(&self, path: &[u8]) -> Outcome<()> {
        let (folder, path) = self.locate(path)?;
        Ok(folder.create_dir(path)?)
    }

    pub fn list(&self, path: &[u8]) -> Outcome<Vec<Entry>> {
        let (folder, path) = self.locate(path)?;
        let mut entries = [".", ".."].map(|name| Entry { name: name.into(), mode: Status::FOLDER }).to_vec();
        for entry in folder.read_dir(path)? {
            let entry = entry?;
            entries.push(Entry {
                name: entry.file_name().into_encoded_bytes(),
                mode: Status::mode(entry.file_type()?),
            });
        }
        Ok(entries)
    }

    pub fn open_file(&mut self, path: &[u8], mode: OpenMode) -> Outcome<usize> {
        let (folder, path) = self.locate(path)?;
        // A pipe, a socket or a device would lead out of the folder, or block for ever.
        if folder.metadata(&path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
            return Err(Errno::DENIED.into());
        }
        let mut options = OpenOptions::new();
        options.read(mode.read).write(mode.write || mode.create).truncate(mode.truncate && mode.write);
        options.create(mode.create).create_new(mode.create && mode.exclusive);
        let file = folder.open_with(path, &options)?;
        Ok(self.keep(file))
    }

    /// Gives a handle that no other file will have.
    pub fn keep(&mut self, file: File) -> usize {
        self.opened += 1;
        self.files.insert(self.opened, file);
        self.opened
    }

    /// Opens the file again if it was closed in a future that has since been dropped.
    fn file(&mut self, open: &OpenFile) -> Outcome<&mut File> {
        if !self.files.contains_key(&open.handle) {
            let handle =
                self.open_file(&open.path, OpenMode { create: false, truncate: false, ..open.mode })?;
            let file = self.files.remove(&handle);
            self.files.extend(file.map(|file| (open.handle, file)));
        }
        Ok(self.files.get_mut(&open.handle).ok_or(Errno::BAD_DESCRIPTOR)?)
    }

    pub fn close(&mut self, handle: usize) {
        self.files.remove(&handle);
    }

    pub fn read(&mut self, open: &OpenFile, position: u64, most: usize) -> Outcome<Vec<u8>> {
        let (file, mut bytes) = (self.file(open)?, Vec::new());
        file.seek(SeekFrom::Start(position))?;
        file.take(most as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Gives the position after the bytes.
    pub fn write(&mut self, open: &OpenFile, position: u64, bytes: &[u8]) -> Outcome<usize> {
        let file = self.file(open)?;
        let start = file.seek(if open.mode.append { SeekFrom::End(0) } else { SeekFrom::Start(position) })?;
        file.write_all(bytes)?;
        Ok(start as usize + bytes.len())
    }

    pub fn file_status(&mut self, open: &OpenFile) -> Outcome<Status> {
        Ok(Status::of(&self.file(open)?.metadata()?))
    }

    pub fn resize(&mut self, open: &OpenFile, size: u64) -> Outcome<()> {
        Ok(self.file(open)?.set_len(size)?)
    }
}
