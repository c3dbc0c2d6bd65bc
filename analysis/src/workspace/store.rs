//! The text of every file: the editor's where it is open, and otherwise the disk's, read once.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use addend_syntax::{Disk, FileId, Files};
use dashmap::DashMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::infer::evidence::Evidence;
use crate::infer::outside::Words;
use crate::{Document, Language};

#[derive(Clone, Default)]
pub(crate) struct Store {
    pub open: FxHashMap<FileId, Arc<Document>>,
    /// Replaced, never changed, when the disk changes: a stale snapshot cannot put old text in the new one.
    saved: Arc<DashMap<FileId, Saved, FxBuildHasher>>,
}

/// What we know of a file on the disk. Most files are only ever skimmed, and their text is not kept.
#[derive(Clone, Default)]
struct Saved {
    stamp: Stamp,
    document: Option<Loaded>,
    evidence: Option<Evidence>,
    words: Option<Arc<Words>>,
    macros: Option<Arc<Words>>,
}

type Loaded = Result<Arc<Document>, (io::ErrorKind, Arc<str>)>;
type Stamp = Option<(SystemTime, u64)>;

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

impl Store {
    pub fn read(&self, file: FileId) -> io::Result<Arc<Document>> {
        self.lookup(file).map_err(|(kind, message)| io::Error::new(kind, &*message))
    }

    pub fn version(&self, file: FileId) -> Option<u64> {
        self.lookup(file).ok().map(|document| document.version)
    }

    fn lookup(&self, file: FileId) -> Loaded {
        if let Some(document) = self.open.get(&file) {
            return Ok(Arc::clone(document));
        }
        self.remember(
            file,
            |saved| &mut saved.document,
            || match Disk.read(file.path()) {
                Ok(source) => Ok(Arc::new(Document::saved(source))),
                Err(error) => Err((error.kind(), error.to_string().into())),
            },
        )
    }

    pub fn language(&self, file: FileId) -> Option<Language> {
        self.open.get(&file).map_or_else(|| Language::of(file.path()), |document| document.language)
    }

    pub fn evidence(&self, file: FileId) -> Evidence {
        if let Some(document) = self.open.get(&file) {
            return document.evidence();
        }
        self.remember(
            file,
            |saved| &mut saved.evidence,
            || {
                let mut head = Vec::new();
                // A file that cannot be read says so when it is assembled.
                if file.path().is_file() {
                    let limit = Evidence::MAX_BYTES as u64;
                    let _ =
                        std::fs::File::open(file.path()).and_then(|it| it.take(limit).read_to_end(&mut head));
                }
                Evidence::of(Language::of(file.path()), &head)
            },
        )
    }

    pub fn words(&self, file: FileId) -> Arc<Words> {
        match self.open.get(&file) {
            Some(document) => Arc::new(Words::of(document.source())),
            None => self.remember(
                file,
                |saved| &mut saved.words,
                || Arc::new(Disk.read(file.path()).map(|source| Words::of(&source)).unwrap_or_default()),
            ),
        }
    }

    pub fn saved_macros(&self, file: FileId) -> Arc<Words> {
        let read = || Disk.read(file.path()).map(|source| Words::of_macros(&source)).unwrap_or_default();
        self.remember(file, |saved| &mut saved.macros, || Arc::new(read()))
    }

    /// No lock is held while `compute` reads. If two threads race, both get the first one's value.
    fn remember<T: Clone>(
        &self,
        file: FileId,
        field: fn(&mut Saved) -> &mut Option<T>,
        compute: impl FnOnce() -> T,
    ) -> T {
        if let Some(known) = self.saved.get_mut(&file).and_then(|mut saved| field(&mut saved).clone()) {
            return known;
        }
        let (stamp, value) = (stamp(file.path()), compute());
        field(&mut self.saved.entry(file).or_insert(Saved { stamp, ..Saved::default() }))
            .get_or_insert(value)
            .clone()
    }

    /// Every file that has been looked for on the disk.
    pub fn seen(&self) -> Vec<FileId> {
        self.saved.iter().map(|entry| *entry.key()).collect()
    }

    /// The files whose size or time is not what it was when they were read.
    pub fn outdated(&self) -> Vec<FileId> {
        let stamps: Vec<_> = self.saved.iter().map(|entry| (*entry.key(), entry.stamp)).collect();
        stamps.into_iter().filter(|(file, old)| stamp(file.path()) != *old).map(|(file, _)| file).collect()
    }

    pub fn forget(&mut self, files: &[FileId]) {
        let saved = DashMap::clone(&self.saved);
        files.iter().for_each(|file| drop(saved.remove(file)));
        self.saved = Arc::new(saved);
    }
}
