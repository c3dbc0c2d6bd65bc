//! The files that we do not link, but that may define or use a symbol: C, C++, Rust, makefiles, libraries.
//!
//! Each is boiled down once to the set of its words, and a C file is parsed only if it has the word in question.

use addend_linker_core::Input;
use addend_syntax::{FileId, SourceFile};

use crate::model::plan::Plan;
use crate::model::unit::name_hash;
use crate::{Language, Snapshot, c, workers};

/// The hashes of a file's words or, for a binary, of the names that it defines. Sorted.
#[derive(Default)]
pub(crate) struct Words(Box<[u32]>);

fn short_hash(word: &[u8]) -> u32 {
    let hash = name_hash(word);
    (hash ^ hash >> 32) as u32
}

impl Words {
    pub fn of(file: &SourceFile) -> Words {
        let hashes: rustc_hash::FxHashSet<u32> = if Input::is_binary(&file.text) {
            let names = Input::read(file).map(|input| input.defined_names()).unwrap_or_default();
            names.into_iter().map(|name| short_hash(name.as_bytes())).collect()
        } else {
            let words = file.text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
            words.filter(|word| !word.is_empty()).map(short_hash).collect()
        };
        let mut hashes: Vec<u32> = hashes.into_iter().collect();
        hashes.sort_unstable();
        Words(hashes.into())
    }
}

impl Plan {
    /// The outside files that have `name` as a word.
    pub fn mentions(&self, snapshot: &Snapshot, name: &str) -> Vec<(FileId, Language)> {
        let read = |(file, _): &(FileId, Language)| snapshot.inputs().store.words(*file);
        let words = self.words.get_or_init(|| workers::map(&self.outside, 16, read));
        let hash = short_hash(name.as_bytes());
        let files = self.outside.iter().zip(words);
        files.filter(|(_, words)| words.0.binary_search(&hash).is_ok()).map(|(file, _)| *file).collect()
    }

    /// Whether an outside file defines `name`, or has it in a way that we cannot make out.
    pub fn may_define(&self, snapshot: &Snapshot, name: &str) -> bool {
        if let Some(verdict) = self.verdicts.get(name) {
            return *verdict;
        }
        let verdict = self.mentions(snapshot, name).into_iter().any(|(file, language)| match language {
            Language::C => snapshot.document(file).is_some_and(|document| c::may_define(&document, name)),
            Language::Binary => !self.is_build_product(file),
            _ => true,
        });
        self.verdicts.insert(name.into(), verdict);
        verdict
    }

    /// Whether `file` looks like the object of one of our own sources, which says nothing new.
    pub fn is_build_product(&self, file: FileId) -> bool {
        let stem = |file: FileId| file.path().file_prefix();
        file.path().extension().is_some_and(|extension| extension == "o" || extension == "obj")
            && self
                .slots
                .iter()
                .any(|slot| slot.recipe.language.is_source() && stem(slot.recipe.file) == stem(file))
    }
}
