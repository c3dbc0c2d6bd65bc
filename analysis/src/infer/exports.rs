//! Who defines each name, among the files that inference may put in a program.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::model::unit::{Import, Unit, name_hash};
use crate::paths;

/// Units are known by their index in the model.
#[derive(Default)]
pub(super) struct Exports {
    /// Ascending.
    pub units: Vec<usize>,
    definers: FxHashMap<u64, SmallVec<[Definer; 2]>>,
    by_folder: FxHashMap<&'static Path, Vec<usize>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Definer {
    pub unit: u32,
    pub is_weak: bool,
}

impl Exports {
    pub fn new(all: &[Arc<Unit>], units: Vec<usize>) -> Exports {
        let mut exports = Exports::default();
        for &at in &units {
            exports.by_folder.entry(paths::folder(all[at].file())).or_default().push(at);
            for &(name, is_weak) in &all[at].interface().exports {
                exports.definers.entry(name).or_default().push(Definer { unit: at as u32, is_weak });
            }
        }
        Exports { units, ..exports }
    }

    /// By ascending unit.
    pub fn of(&self, name: u64) -> &[Definer] {
        self.definers.get(&name).map_or(&[], |definers| definers)
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = usize> + use<'_> {
        self.of(name_hash(name)).iter().map(|definer| definer.unit as usize)
    }

    /// The units in the same folder as `unit`, ascending.
    pub fn beside(&self, unit: &Unit) -> &[usize] {
        self.by_folder.get(paths::folder(unit.file())).map_or(&[], Vec::as_slice)
    }

    /// A unit's imports, with one standing for all of those that only the same one file defines.
    pub fn needs(&self, unit: &Unit) -> Arc<[Import]> {
        let mut seen = FxHashSet::default();
        let is_new = |(name, _): &&Import| match self.of(*name) {
            [only] => seen.insert(only.unit),
            _ => true,
        };
        unit.interface().imports.iter().filter(is_new).copied().collect()
    }
}
