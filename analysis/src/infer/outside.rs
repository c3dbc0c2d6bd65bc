//! The files that we do not link, but that may define or use a symbol: C, C++, Rust, makefiles, libraries.
//!
//! Each is boiled down once to the set of its words, and a C file is parsed only if it has the word in question.

use std::path::Path;
use std::sync::Arc;

use addend_linker_core::Input;
use addend_syntax::{FileId, SourceFile};
use memchr::memmem;

use crate::language::is_makefile;
use crate::model::plan::Plan;
use crate::model::unit::name_hash;
use crate::{Document, Language, Snapshot, c, paths, workers};

/// The hashes of a file's words or, for a binary, of the names that it defines. Sorted.
#[derive(Default)]
pub(crate) struct Words(Box<[u32]>);

fn short_hash(word: &[u8]) -> u32 {
    let hash = name_hash(word);
    (hash ^ hash >> 32) as u32
}

impl Words {
    pub fn of(file: &SourceFile) -> Words {
        if Input::is_binary(&file.text) {
            let names = Input::read(file).map(|input| input.defined_names()).unwrap_or_default();
            return Words::new(names.into_iter().map(str::as_bytes));
        }
        Words::new(words(&file.text))
    }

    /// A makefile can pass any of its variables with `-D`.
    pub fn of_macros(file: &SourceFile) -> Words {
        if !is_makefile(file.id.path()) {
            // Nothing includes a program, so one exercise does not excuse the next.
            let is_program =
                ["_start:", "\nmain:"].iter().any(|it| memmem::find(&file.text, it.as_bytes()).is_some());
            let is_header = Language::of(file.id.path()) == Some(Language::C);
            return Words::new(macros(&file.text).filter(|_| is_header || !is_program));
        }
        let names =
            words(&file.text).filter(|word| word.len() > 3 && !word.iter().any(u8::is_ascii_lowercase));
        Words::new(names.flat_map(|name| [name, name.strip_prefix(b"D").unwrap_or(name)]))
    }

    fn new<'a>(words: impl Iterator<Item = &'a [u8]>) -> Words {
        let hashes: rustc_hash::FxHashSet<u32> = words.map(short_hash).collect();
        let mut hashes: Vec<u32> = hashes.into_iter().collect();
        hashes.sort_unstable();
        Words(hashes.into())
    }

    fn has(&self, word: &str) -> bool {
        self.0.binary_search(&short_hash(word.as_bytes())).is_ok()
    }
}

/// The macros and constants that some text defines, for the preprocessor or for the assembler.
pub(super) fn macros(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let directives = ["define", ".macro", ".equ", ".set"].into_iter();
    let ends = directives.flat_map(|word| memmem::find_iter(text, word).map(|at| at + word.len()));
    ends.filter(|end| text.get(*end).is_some_and(|byte| b" \t".contains(byte)))
        .filter_map(|end| words(&text[end..]).next())
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').filter(|word| !word.is_empty())
}

/// Names that get a value from `-D` or `--defsym`, each with the file that gives it.
pub(crate) type PassedNames = Arc<[(String, FileId)]>;

fn runs_tools(path: &Path) -> bool {
    let is_script = |extension| ["sh", "bash", "bat", "cmd", "ps1"].iter().any(|it| extension == *it);
    is_makefile(path) || path.extension().is_some_and(is_script)
}

fn names_passed_by(build: &Document) -> impl Iterator<Item = (String, FileId)> {
    let text = build.bytes();
    let ends = ["-D", "-defsym"]
        .into_iter()
        .flat_map(|flag| memmem::find_iter(text, flag).map(|at| at + flag.len()));
    let names = ends.filter_map(|end| words(&text[end..]).next());
    names.map(|name| (String::from_utf8_lossy(name).into_owned(), build.id))
}

/// Each file on the disk that can define a macro, with the ones that it does.
pub(crate) type MacroDefiners = Vec<(FileId, Arc<Words>)>;

/// Past this many files, the folder is not one project.
const MAX_MACRO_DEFINERS: usize = 50_000;

fn can_define_macros(file: FileId, language: Language) -> bool {
    match language {
        Language::C => file.path().extension().is_some_and(|extension| extension == "h"),
        language => language == Language::Assembly || is_makefile(file.path()),
    }
}

impl Plan {
    /// The names that the makefiles and shell scripts in the nearest folders above `user` pass.
    pub fn passed_names(&self, snapshot: &Snapshot, user: FileId) -> PassedNames {
        let folder = paths::folder(user);
        let read = || {
            let folders = folder.ancestors().take(4).flat_map(|it| [it.to_owned(), it.join("scripts")]);
            let builds = folders.flat_map(|it| paths::small_files(&it, runs_tools));
            let builds: Vec<_> = builds.filter_map(|file| snapshot.document(file)).collect();
            builds.iter().flat_map(|build| names_passed_by(build)).collect()
        };
        self.passed_names.entry(folder).or_insert_with(read).clone()
    }

    /// The file nearest to `user` that defines `name` as a macro, or may do so with `-D`.
    pub fn macro_definer(&self, snapshot: &Snapshot, name: &str, user: FileId) -> Option<FileId> {
        let store = &snapshot.inputs().store;
        let saved = self.macro_definers.get_or_init(|| {
            let listed = snapshot.listing().files.iter();
            let files: Vec<_> =
                listed.filter(|(file, language)| can_define_macros(*file, *language)).collect();
            let files = if files.len() > MAX_MACRO_DEFINERS { &[][..] } else { &files };
            workers::map(files, 16, |(file, _)| (*file, store.saved_macros(*file)))
        });
        let saved = saved.iter().filter(|(file, macros)| macros.has(name) && !store.open.contains_key(file));
        let open = store.open.values().filter(|it| {
            it.id != user
                && it.language.is_some_and(|language| can_define_macros(it.id, language))
                && it.macros().has(name)
        });
        let found = saved.map(|(file, _)| *file).filter(|file| *file != user).chain(open.map(|it| it.id));
        found.min_by_key(|file| (paths::distance(user, *file), file.path()))
    }

    /// The outside files that have `name` as a word.
    pub fn mentions(&self, snapshot: &Snapshot, name: &str) -> Vec<(FileId, Language)> {
        let read = |(file, _): &(FileId, Language)| snapshot.inputs().store.words(*file);
        let words = self.words.get_or_init(|| workers::map(&self.outside, 16, read));
        let files = self.outside.iter().zip(words);
        files.filter(|(_, words)| words.has(name)).map(|(file, _)| *file).collect()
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
