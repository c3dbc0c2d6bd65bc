//! Finds the files of a workspace. Ignore files are honoured, and nothing is read but names.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use addend_syntax::FileId;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Language;
use crate::config::compile_commands;

/// Where the walk gives up, as when a home folder is opened.
const MAX_FILES: usize = 500_000;

#[derive(Default)]
pub(crate) struct Listing {
    /// Those that have a language, sorted by path within each root.
    pub files: Vec<(FileId, Language)>,
    /// Every file by its last name, for includes.
    by_name: FxHashMap<OsString, Vec<PathBuf>>,
    folders: FxHashSet<PathBuf>,
    pub databases: Vec<FileId>,
}

impl Listing {
    pub fn walk(roots: &[PathBuf]) -> Listing {
        let mut listing = Listing::default();
        let is_nested = |root: &PathBuf| roots.iter().any(|other| other != root && root.starts_with(other));
        for root in roots.iter().filter(|root| !is_nested(root)) {
            let mut walk = ignore::WalkBuilder::new(root);
            walk.require_git(false).sort_by_file_name(Ord::cmp).follow_links(true);
            let real = root.canonicalize().unwrap_or_default();
            let is_safe = has_plain_ignore_files(root);
            walk.ignore(is_safe).git_ignore(is_safe).filter_entry(move |entry| {
                let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
                (!entry.path_is_symlink() || adds_files(entry.path(), &real))
                    && (is_file || has_plain_ignore_files(entry.path()))
            });
            for entry in walk.build().flatten().take(MAX_FILES) {
                if entry.file_type().is_some_and(|kind| kind.is_file()) {
                    listing.add(entry.into_path());
                } else {
                    listing.folders.insert(entry.into_path());
                }
            }
        }
        roots.iter().for_each(|root| listing.find_databases(root));
        listing
    }

    fn add(&mut self, path: PathBuf) {
        if let Some(language) = Language::of(&path) {
            self.files.push((FileId::new(&path), language));
        }
        self.by_name.entry(path.file_name().unwrap_or_default().to_owned()).or_default().push(path);
    }

    /// A database is at the top or in a build folder, which is usually ignored.
    fn find_databases(&mut self, root: &Path) {
        let mut walk = ignore::WalkBuilder::new(root);
        walk.standard_filters(false).hidden(true).max_depth(Some(2)).sort_by_file_name(Ord::cmp);
        let folders =
            walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()));
        let databases = folders.map(|folder| folder.path().join(compile_commands::FILE_NAME));
        self.databases.extend(databases.filter(|path| path.is_file()).map(FileId::new));
    }

    /// The files whose paths end with `suffix`.
    pub fn ending_with<'a>(&'a self, suffix: &'a Path) -> impl Iterator<Item = FileId> + 'a {
        let named = suffix.file_name().and_then(|name| self.by_name.get(name));
        named.into_iter().flatten().filter(move |path| path.ends_with(suffix)).map(FileId::new)
    }

    pub fn has_folder(&self, path: &Path) -> bool {
        self.folders.contains(path)
    }

    /// The outermost folder around `path` that the walk left out: a new one, or one that is ignored.
    pub fn unlisted_folder<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let outside = path.ancestors().skip(1).take_while(|folder| !self.has_folder(folder));
        outside.last().filter(|folder| folder.parent().is_some() && folder.is_dir())
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.ending_with(path).next().is_some()
    }
}

/// The walk would wait for ever on an ignore file that is a pipe, or a link to a device.
fn has_plain_ignore_files(folder: &Path) -> bool {
    [".gitignore", ".ignore"]
        .iter()
        .all(|name| folder.join(name).metadata().ok().is_none_or(|it| it.is_file()))
}

/// Whether a symbolic link leads to a file, or to a folder that is neither within the root nor around it.
fn adds_files(link: &Path, root: &Path) -> bool {
    link.is_file() || link.canonicalize().is_ok_and(|real| !real.starts_with(root) && !root.starts_with(real))
}
