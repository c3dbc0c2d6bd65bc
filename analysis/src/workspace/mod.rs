//! What changes: the folders, the open files, and news from the disk. Changing them computes nothing.

pub(crate) mod listing;
pub(crate) mod store;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use addend_isa::Options;
use addend_syntax::FileId;
use rustc_hash::FxHashSet;

use self::listing::Listing;
use self::store::Store;
use crate::config::compile_commands;
use crate::model::Cache;
use crate::{Document, Language, Snapshot, paths};

/// Which files are checked, and with what flags.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub folders: Vec<PathBuf>,
    /// Files that were named one by one.
    pub files: Vec<FileId>,
    /// The command line, from which clang's flags are taken.
    pub flags: Vec<String>,
    /// What the paths in `flags` are relative to. Empty for the process's own.
    pub working_folder: PathBuf,
    /// Whether nothing will be edited or navigated, so that no index is needed.
    pub is_batch: bool,
    /// Whether `files` are the whole of one program.
    pub is_program: bool,
    /// A file that roots a program if it is in none, even without an entry point.
    pub root: Option<FileId>,
    /// The size past which a source, other than this one, is passed over.
    pub largest: Option<(u64, FileId)>,
}

impl Scope {
    /// The script that `-T` names.
    pub fn script(&self) -> Option<FileId> {
        Some(paths::file_id(self.working_folder.join(Options::parse(&self.flags).ok()?.0.script?)))
    }
}

/// Everything that a snapshot's answers depend on.
#[derive(Clone, Default)]
pub(crate) struct Inputs {
    pub scope: Arc<Scope>,
    pub store: Store,
    pub listing: Arc<OnceLock<Listing>>,
    /// Counts the changes other than typing.
    pub epoch: u64,
}

/// The default is an editor's workspace with no folders.
#[derive(Default)]
pub struct Workspace {
    inputs: Inputs,
    cache: Arc<Cache>,
    current: OnceLock<Snapshot>,
    /// Folders that have been walked for since news came from within them. Those that stay unlisted are ignored.
    unlisted: FxHashSet<PathBuf>,
}

impl Workspace {
    /// A workspace that is checked once: these folders and files, with clang's `flags` on top of their own.
    pub fn of_paths(paths: &[PathBuf], flags: &[String]) -> Workspace {
        let (folders, files): (Vec<_>, Vec<_>) =
            paths.iter().map(|path| paths::normalize(path)).partition(|path| path.is_dir());
        let files = files.into_iter().map(FileId::new).collect();
        let mut scope = Scope { folders, files, flags: flags.to_vec(), is_batch: true, ..Scope::default() };
        // One file is not linked, so it has no use for a script.
        let is_linked = scope.files.len() != 1 || !scope.folders.is_empty();
        scope.files.extend(scope.script().filter(|_| is_linked));
        Workspace::of_scope(scope)
    }

    pub(crate) fn of_scope(scope: Scope) -> Workspace {
        Workspace { inputs: Inputs { scope: Arc::new(scope), ..Inputs::default() }, ..Workspace::default() }
    }

    /// The state as it is now. The next change makes it stale.
    pub fn snapshot(&self) -> Snapshot {
        self.current.get_or_init(|| Snapshot::new(self.inputs.clone(), Arc::clone(&self.cache))).clone()
    }

    /// How many files of the current batch have been read, and how many it has.
    pub fn progress(&self) -> (usize, usize) {
        (self.cache.done.load(Ordering::Relaxed), self.cache.total.load(Ordering::Relaxed))
    }

    pub fn change_folders(&mut self, added: &[PathBuf], removed: &[PathBuf]) {
        let folders = &mut Arc::make_mut(&mut self.inputs.scope).folders;
        folders.retain(|folder| !removed.iter().any(|path| paths::normalize(path) == *folder));
        folders.extend(added.iter().map(|path| paths::normalize(path)));
        folders.sort();
        folders.dedup();
        self.restructure(true);
    }

    /// The file at `path`, spelled as within the workspace's folders if a symbolic link leads into them.
    pub fn file_at(&self, path: &Path) -> FileId {
        let (path, folders) = (paths::normalize(path), &self.inputs.scope.folders);
        let respelled = || {
            let real = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
            folders
                .iter()
                .find_map(|folder| Some(folder.join(real.strip_prefix(folder.canonicalize().ok()?).ok()?)))
        };
        let is_inside = folders.iter().any(|folder| path.starts_with(folder));
        FileId::new(if is_inside { None } else { respelled() }.as_ref().unwrap_or(&path))
    }

    /// From now on the file's text is the editor's. `fallback` is for a name that gives no language.
    pub fn open(&mut self, file: FileId, fallback: Option<Language>, text: &str) {
        let document = Document::open(file, Language::of(file.path()).or(fallback), text);
        self.inputs.store.open.insert(file, Arc::new(document));
        self.inputs.store.forget(&[file]);
        self.restructure(false);
    }

    pub fn open_document(&self, file: FileId) -> Option<&Document> {
        self.inputs.store.open.get(&file).map(Arc::as_ref)
    }

    /// Replaces the bytes of `range` in an open file. A range past the end stops there.
    pub fn edit(&mut self, file: FileId, range: Range<usize>, text: &str) {
        if let Some(document) = self.open_document(file).and_then(|document| document.edited(range, text)) {
            self.inputs.store.open.insert(file, Arc::new(document));
            self.retire_snapshot();
        }
    }

    pub fn close(&mut self, file: FileId) {
        self.inputs.store.open.remove(&file);
        self.inputs.store.forget(&[file]);
        self.restructure(false);
    }

    /// Takes in that these files or folders were written, made or removed. Says whether that matters.
    pub fn files_changed(&mut self, changed: &[PathBuf]) -> bool {
        let changed: FxHashSet<PathBuf> = changed.iter().map(|path| paths::normalize(path)).collect();
        let seen = self.inputs.store.seen();
        let is_changed = |file: &FileId| file.path().ancestors().any(|path| changed.contains(path));
        let outdated: Vec<FileId> = seen.iter().copied().filter(is_changed).collect();
        let relist = match self.inputs.listing.get() {
            Some(listing) => {
                self.unlisted.retain(|folder| folder.is_dir() && !listing.has_folder(folder));
                let known = self.unlisted.len();
                let folders = changed.iter().filter_map(|path| listing.unlisted_folder(path));
                self.unlisted.extend(folders.map(Path::to_owned));
                self.unlisted.len() > known || changed.iter().any(|path| alters_listing(listing, path))
            }
            None => true,
        };
        // A glob of `addend.toml` can match a new object in a folder that is otherwise ignored.
        let folders: FxHashSet<&Path> = seen.into_iter().map(paths::folder).collect();
        let is_new_input = |path: &PathBuf| {
            Language::of(path) == Some(Language::Binary)
                && path.parent().is_some_and(|it| folders.contains(it))
        };
        let matters = relist || !outdated.is_empty() || changed.iter().any(is_new_input);
        if matters {
            self.inputs.store.forget(&outdated);
            self.restructure(relist);
        }
        matters
    }

    /// Looks for changes that nobody reported and, with `relist`, for new files. Says whether any can matter.
    pub fn refresh(&mut self, relist: bool) -> bool {
        let outdated = self.inputs.store.outdated();
        let matters = relist || !outdated.is_empty();
        if matters {
            self.inputs.store.forget(&outdated);
            self.restructure(relist);
        }
        matters
    }

    fn restructure(&mut self, relist: bool) {
        if relist {
            self.inputs.listing = Arc::default();
        }
        self.inputs.epoch += 1;
        self.retire_snapshot();
    }

    fn retire_snapshot(&mut self) {
        if let Some(snapshot) = self.current.take() {
            snapshot.make_stale();
        }
    }
}

fn alters_listing(listing: &Listing, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    if name == compile_commands::FILE_NAME {
        return true;
    }
    let steers_walk = name == ".gitignore" || name == ".ignore";
    let is_in_walk = path.parent().is_some_and(|parent| listing.has_folder(parent));
    is_in_walk && (steers_walk || path.exists() != (listing.contains(path) || listing.has_folder(path)))
}
