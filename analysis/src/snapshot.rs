//! One unchanging state of a workspace. Everything is computed from it on demand, on any thread.

use std::io;
use std::panic::{self, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use addend_syntax::{FileId, Files, SourceFile};
use dashmap::DashMap;

use crate::diagnostics::{Diagnostics, Lints};
use crate::model::{Cache, Model};
use crate::workspace::Inputs;
use crate::workspace::listing::Listing;
use crate::{Document, Language, Symbol, paths, workers};

/// Cheap to clone.
#[derive(Clone)]
pub struct Snapshot(Arc<State>);

struct State {
    inputs: Inputs,
    cache: Arc<Cache>,
    is_stale: AtomicBool,
    model: OnceLock<Arc<Model>>,
    diagnostics: OnceLock<Diagnostics>,
    outlines: DashMap<FileId, Arc<[Symbol]>>,
}

/// The workspace changed while a query was running, and the query gave up.
///
/// It unwinds the stack with this value, so that no function on the way has to know. Only a snapshot that is
/// used while its workspace changes needs [`Stale::catch`].
#[derive(Debug)]
pub struct Stale;

impl Stale {
    pub fn catch<T>(query: impl FnOnce() -> T + UnwindSafe) -> Result<T, Stale> {
        panic::catch_unwind(query).map_err(|payload| match payload.downcast::<Stale>() {
            Ok(stale) => *stale,
            Err(other) => panic::resume_unwind(other),
        })
    }
}

impl Snapshot {
    pub(crate) fn new(inputs: Inputs, cache: Arc<Cache>) -> Snapshot {
        let (is_stale, model, diagnostics) = Default::default();
        // Most snapshots never use the map, so it has the fewest shards.
        let outlines = DashMap::with_shard_amount(2);
        Snapshot(Arc::new(State { inputs, cache, is_stale, model, diagnostics, outlines }))
    }

    pub fn document(&self, file: FileId) -> Option<Arc<Document>> {
        self.inputs().store.read(file).ok()
    }

    pub fn language(&self, file: FileId) -> Option<Language> {
        self.inputs().store.language(file)
    }

    /// Every diagnostic of the workspace, by file and then by place.
    pub fn diagnostics(&self) -> &Diagnostics {
        self.0.diagnostics.get_or_init(|| crate::diagnostics::collect(self, Lints::All))
    }

    /// The diagnostics that are worth showing at once. [`Snapshot::diagnostics`] may add warnings to them.
    pub fn first_diagnostics(&self) -> Diagnostics {
        crate::diagnostics::collect(self, Lints::WhereShown)
    }

    pub(crate) fn inputs(&self) -> &Inputs {
        &self.0.inputs
    }

    pub(crate) fn model(&self) -> &Model {
        self.0.model.get_or_init(|| self.0.cache.model(self))
    }

    /// The workspace's folders or, with none, one around the files that were named.
    pub(crate) fn roots(&self) -> Vec<PathBuf> {
        let scope = &self.inputs().scope;
        let Some(file) = scope.files.first().filter(|_| scope.folders.is_empty()) else {
            return scope.folders.clone();
        };
        let working = std::env::current_dir().ok().filter(|folder| file.path().starts_with(folder));
        vec![working.unwrap_or_else(|| paths::folder(*file).to_owned())]
    }

    /// With no folders, only the searches for an include or a macro ask.
    pub(crate) fn listing(&self) -> &Listing {
        self.inputs().listing.get_or_init(|| Listing::walk(&self.roots()))
    }

    pub(crate) fn cached_outline(
        &self,
        file: FileId,
        compute: impl FnOnce() -> Vec<Symbol>,
    ) -> Arc<[Symbol]> {
        let known = self.0.outlines.get(&file).map(|outline| Arc::clone(&outline));
        known.unwrap_or_else(|| {
            self.stop_if_stale();
            let outline = compute().into();
            Arc::clone(&self.0.outlines.entry(file).or_insert(outline))
        })
    }

    /// Works on the items in parallel, and gives up once this is stale.
    pub(crate) fn for_each<T: Sync>(&self, items: &[T], work: impl Fn(&T) + Sync + Send) {
        // Unwinding from each of thousands of items would take longer than the next edit does.
        workers::map(items, 3, |item| (!self.0.is_stale.load(Ordering::Relaxed)).then(|| work(item)));
        self.stop_if_stale();
    }

    pub(crate) fn make_stale(&self) {
        self.0.is_stale.store(true, Ordering::Relaxed);
    }

    pub(crate) fn stale_flag(&self) -> &AtomicBool {
        &self.0.is_stale
    }

    pub(crate) fn stop_if_stale(&self) {
        if self.0.is_stale.load(Ordering::Relaxed) {
            panic::resume_unwind(Box::new(Stale));
        }
    }
}

impl Files for Snapshot {
    fn read(&self, path: &Path) -> io::Result<SourceFile> {
        Ok(self.inputs().store.read(paths::file_id(path))?.source().clone())
    }
}
