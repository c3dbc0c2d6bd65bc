//! Records what a reader looked at, which is all that its result can depend on.
//!
//! Where nobody has said which folders to search, a last, imaginary one is added. It holds every file of the
//! workspace under each ending of its path, so `#include "arm/asm.h"` finds the one plain candidate.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use addend_isa::Arch;
use addend_syntax::{FileId, Files, SourceFile};

use crate::infer::evidence::Dialect;
use crate::infer::foreign::Named;
use crate::{Snapshot, paths};

pub(crate) const WORKSPACE_FOLDER: &str = "/<workspace>";

#[derive(Default)]
pub(crate) struct Reads {
    /// Each file that was asked for, with its version if it was there.
    files: Vec<(FileId, Option<u64>)>,
    /// Each name that was looked for in the whole workspace, for which processor, and what was found.
    searches: Vec<(PathBuf, Arch, Option<FileId>)>,
    /// What the other attempts at the file read, which decided against them.
    attempts: Vec<Reads>,
    /// When all of that was last known to hold.
    epoch: AtomicU64,
}

impl Reads {
    pub fn still_hold(&self, snapshot: &Snapshot, from: FileId) -> bool {
        let inputs = snapshot.inputs();
        if !self.attempts.iter().all(|attempt| attempt.still_hold(snapshot, from)) {
            return false;
        }
        if self.epoch.load(Ordering::Relaxed) == inputs.epoch {
            // Only typing has happened.
            let open = &inputs.store.open;
            return self
                .files
                .iter()
                .all(|(file, version)| open.get(file).is_none_or(|it| Some(it.version) == *version));
        }
        let holds = self.files.iter().all(|(file, version)| inputs.store.version(*file) == *version)
            && self.searches.iter().all(|(name, arch, found)| search(snapshot, from, name, *arch) == *found);
        if holds {
            self.epoch.store(inputs.epoch, Ordering::Relaxed);
        }
        holds
    }

    pub fn add(&mut self, attempt: Reads) {
        self.attempts.push(attempt);
    }

    /// The files that were read, the unit's own first.
    pub fn files(&self) -> impl Iterator<Item = FileId> {
        self.files.iter().filter(|(_, version)| version.is_some()).map(|(file, _)| *file)
    }

    /// The folders that `-I` would have to name to find what the searches found.
    pub fn inferred_folders(&self) -> impl Iterator<Item = &'static Path> {
        self.searches
            .iter()
            .filter_map(|(name, _, found)| (*found)?.path().ancestors().nth(name.components().count()))
    }
}

fn search(snapshot: &Snapshot, from: FileId, name: &Path, arch: Arch) -> Option<FileId> {
    let candidates = || snapshot.listing().ending_with(name).filter(|file| *file != from);
    // Portable code has a header of one name for each processor.
    let is_for_another = |file: &FileId| {
        let own_folders = file.path().iter().rev().skip(1).take(paths::distance(from, *file).1);
        own_folders.filter_map(|part| Named::of(part.to_str()?)).any(|named| match named {
            Named::Surely(Dialect::Arm(named)) => named != arch,
            named => named.is_foreign(),
        })
    };
    paths::plainly_nearest(from, candidates().filter(|file| !is_for_another(file)))
        .or_else(|| paths::plainly_nearest(from, candidates()))
}

pub(crate) struct Recorder<'a> {
    snapshot: &'a Snapshot,
    unit: FileId,
    arch: Arch,
    reads: Mutex<Reads>,
}

impl Recorder<'_> {
    pub fn new(snapshot: &Snapshot, unit: FileId, arch: Arch) -> Recorder<'_> {
        let reads = Reads { epoch: snapshot.inputs().epoch.into(), ..Reads::default() };
        Recorder { snapshot, unit, arch, reads: Mutex::new(reads) }
    }

    pub fn finish(self) -> Reads {
        let mut reads = self.reads.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut seen = rustc_hash::FxHashSet::default();
        reads.files.retain(|(file, _)| seen.insert(*file));
        reads
    }
}

impl Files for Recorder<'_> {
    fn read(&self, path: &Path) -> io::Result<SourceFile> {
        let mut reads = self.reads.lock().unwrap_or_else(PoisonError::into_inner);
        let file = match path.strip_prefix(WORKSPACE_FOLDER) {
            Err(_) => paths::file_id(path),
            Ok(name) => {
                let found = search(self.snapshot, self.unit, name, self.arch);
                reads.searches.push((name.to_owned(), self.arch, found));
                found.ok_or(io::ErrorKind::NotFound)?
            }
        };
        let document = self.snapshot.inputs().store.read(file);
        reads.files.push((file, document.as_ref().ok().map(|document| document.version)));
        Ok(document?.source().clone())
    }
}
