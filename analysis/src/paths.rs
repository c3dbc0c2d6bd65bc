//! One spelling for each path, and how near two files are.

use std::path::{Component, Path, PathBuf};

use addend_syntax::FileId;

/// The absolute path with no `..` in it, so that `src/../inc/a.h` is the `inc/a.h` that the editor has open.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).components() {
        if part != Component::ParentDir {
            normal.push(part);
            continue;
        }
        // The parent of a symbolic link is that of the folder it leads to.
        if normal.is_symlink() {
            normal = normal.canonicalize().unwrap_or(normal);
        }
        normal.pop();
    }
    normal
}

/// The file at a path that may be relative to the working folder.
pub fn file_id(path: impl AsRef<Path>) -> FileId {
    FileId::new(normalize(path.as_ref()))
}

pub(crate) fn folder(file: FileId) -> &'static Path {
    file.path().parent().unwrap_or(Path::new(""))
}

/// The wanted files of one folder, in order. One too large to have been typed is left out.
pub(crate) fn small_files(folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> Vec<FileId> {
    const LARGEST: u64 = 1 << 20;
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let is_small = |path: &PathBuf| path.metadata().is_ok_and(|it| it.len() <= LARGEST);
    let mut found: Vec<PathBuf> = paths.filter(|path| is_wanted(path)).filter(is_small).collect();
    found.sort_unstable();
    found.into_iter().map(FileId::new).collect()
}

/// The steps up from `from`'s folder and then down to `to`'s. Less is nearer.
pub(crate) fn distance(from: FileId, to: FileId) -> (usize, usize) {
    let (from, to) = (folder(from).components(), folder(to).components());
    let shared = from.clone().zip(to.clone()).take_while(|(a, b)| a == b).count();
    (from.count() - shared, to.count() - shared)
}

/// The candidate that is nearer than every other, if one is.
pub(crate) fn plainly_nearest(from: FileId, candidates: impl IntoIterator<Item = FileId>) -> Option<FileId> {
    let mut ranked: Vec<_> = candidates.into_iter().map(|file| (distance(from, file), file)).collect();
    ranked.sort_unstable();
    match ranked[..] {
        [(first, _), (second, _), ..] if first == second => None,
        [(_, file), ..] => Some(file),
        [] => None,
    }
}
