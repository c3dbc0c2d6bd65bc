//! Which values in memory are LLVM IR's poison. Any write to one, by IR or by machine code, makes it plain again.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// Further poison is stored as its wrapped value.
const MOST_VALUES: usize = 1 << 12;
const WIDEST: u64 = 8;

/// By address, the size of each value and the address of the instruction that made it. It is part of each snapshot.
#[derive(Clone, Default)]
pub(crate) struct Poison(Arc<BTreeMap<u64, (u64, u64)>>);

impl Poison {
    pub(super) fn overlapping(&self, range: &Range<u64>) -> impl Iterator<Item = u64> {
        let near = self.0.range(range.start.saturating_sub(WIDEST)..range.end);
        near.filter(|(address, (size, _))| *address + size > range.start).map(|(address, _)| *address)
    }

    pub(super) fn add(&mut self, address: u64, size: u64, origin: u64) {
        if self.0.len() < MOST_VALUES {
            Arc::make_mut(&mut self.0).insert(address, (size, origin));
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, range: &Range<u64>) {
        if !self.0.is_empty() {
            for address in self.overlapping(range).collect::<Vec<_>>() {
                Arc::make_mut(&mut self.0).remove(&address);
            }
        }
    }

    /// Only a value that is loaded as it was stored is poison, since compilers copy structures as wider integers.
    pub fn origin(&self, address: u64, size: u64) -> Option<u64> {
        self.0.get(&address).filter(|(own, _)| *own == size).map(|(_, origin)| *origin)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
