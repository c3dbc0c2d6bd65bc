//! The names of global symbols, interned for the life of the process.
//!
//! An input interns its names once. After that, every link resolves symbols by indexing arrays, with no
//! hashing and no comparing of strings. The numbers depend on history, so nothing is ever ordered by them.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Name(u32);

#[derive(Default)]
struct Names {
    ids: FxHashMap<&'static [u8], Name>,
    texts: Vec<&'static [u8]>,
    /// What is left of the latest chunk of storage.
    room: &'static mut [u8],
}

const CHUNK: usize = 64 << 10;

fn names() -> MutexGuard<'static, Names> {
    static NAMES: LazyLock<Mutex<Names>> = LazyLock::new(Mutex::default);
    NAMES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Names {
    fn intern(&mut self, text: &[u8]) -> Name {
        if let Some(name) = self.ids.get(text) {
            return *name;
        }
        // `name@@VERSION` is the default version, which a plain reference reaches.
        let plain =
            memchr::memchr(b'@', text).filter(|at| text.get(at + 1) == Some(&b'@') && !text.contains(&b'?'));
        if let Some(at) = plain {
            return self.intern(&text[..at]);
        }
        if self.room.len() < text.len() {
            self.room = vec![0; CHUNK.max(text.len())].leak();
        }
        let (stored, rest) = std::mem::take(&mut self.room).split_at_mut(text.len());
        stored.copy_from_slice(text);
        self.room = rest;
        let name = Name(self.texts.len() as u32);
        self.texts.push(stored);
        self.ids.insert(self.texts[name.index()], name);
        name
    }
}

impl Name {
    /// Stands where a local symbol has no name to share.
    pub const NONE: Name = Name(u32::MAX);

    pub fn new(text: &str) -> Name {
        names().intern(text.as_bytes())
    }

    /// Interns many names under one lock.
    pub fn all<'a>(texts: impl ExactSizeIterator<Item = Option<&'a [u8]>>) -> Vec<Name> {
        let mut names = names();
        if texts.len() > 1000 {
            names.ids.reserve(texts.len());
        }
        texts.map(|text| text.map_or(Name::NONE, |text| names.intern(text))).collect()
    }

    /// The name, if any input has ever used it.
    pub fn find(text: &str) -> Option<Name> {
        names().ids.get(text.as_bytes()).copied()
    }

    pub fn count() -> usize {
        names().texts.len()
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn as_str(self) -> &'static str {
        str::from_utf8(names().texts[self.index()]).unwrap_or("\u{fffd}")
    }
}
