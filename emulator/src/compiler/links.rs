//! How one region finds the code of another.

use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;

use crate::interpreter::Place;

/// A computed address picks one of this many guesses at its code. A region returns at once if it was not meant.
pub(super) const GUESSES: usize = 1 << 15;

pub(super) fn guess_index(address: u64) -> usize {
    (address / 2) as usize % GUESSES
}

/// A cell for each place that code goes straight to. The compiler fills it in while that code runs.
#[derive(Default)]
pub(super) struct Links {
    cells: FxHashMap<Place, Box<AtomicUsize>>,
    /// What a cell holds until its place has been compiled.
    pub missing: usize,
}

impl Links {
    fn get(&mut self, place: Place) -> &AtomicUsize {
        self.cells.entry(place).or_insert_with(|| Box::new(self.missing.into()))
    }

    /// The address of a place's cell.
    pub fn cell(&mut self, place: Place) -> usize {
        self.get(place).as_ptr().expose_provenance()
    }

    /// Says whether the cell now leads to the code. Only a region that `starts` at a place takes it from another.
    pub fn offer(&mut self, place: Place, code: usize, starts: bool) -> bool {
        let (missing, cell) = (self.missing, self.get(place));
        let is_taken = starts || cell.load(Ordering::Relaxed) == missing;
        if is_taken {
            cell.store(code, Ordering::Release);
        }
        is_taken
    }
}
