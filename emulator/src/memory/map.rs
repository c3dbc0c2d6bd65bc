//! Which addresses exist, and what may be done with them.

use std::collections::BTreeMap;
use std::ops::Range;

use bitflags::bitflags;

use crate::Access;

bitflags! {
    /// The values are those of `mmap`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Permissions: u8 {
        const READ = 1;
        const WRITE = 2;
        const EXECUTE = 4;
    }
}

impl Permissions {
    pub const DATA: Permissions = Permissions::READ.union(Permissions::WRITE);

    pub fn allow(self, access: Access) -> bool {
        self.contains(match access {
            Access::Read => Permissions::READ,
            Access::Write => Permissions::WRITE,
            Access::Execute => Permissions::EXECUTE,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionKind {
    Plain,
    Stack,
    /// Nothing may touch it: it lies under a stack, to catch an overflow.
    Guard,
    /// Reads back what was written, but each access is seen by the machine.
    Device,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub range: Range<u64>,
    pub permissions: Permissions,
    pub kind: RegionKind,
}

/// Regions that do not overlap, by their start.
#[derive(Clone, Debug, Default)]
pub(crate) struct Map(BTreeMap<u64, Region>);

impl Map {
    pub fn get(&self, address: u64) -> Option<&Region> {
        self.0
            .range(..=address)
            .next_back()
            .map(|(_, region)| region)
            .filter(|region| address < region.range.end)
    }

    pub fn regions(&self) -> impl DoubleEndedIterator<Item = &Region> {
        self.0.values()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_free(&self, range: &Range<u64>) -> bool {
        self.0.range(..range.end).next_back().is_none_or(|(_, region)| region.range.end <= range.start)
    }

    /// The highest free `size` bytes that end at or below `ceiling`.
    pub fn find_free(&self, size: u64, mut ceiling: u64) -> Option<u64> {
        for (_, region) in self.0.range(..ceiling).rev() {
            if ceiling.saturating_sub(region.range.end) >= size {
                break;
            }
            ceiling = region.range.start & !(super::PAGE_SIZE - 1);
        }
        ceiling.checked_sub(size).filter(|&start| start >= 0x1_0000)
    }

    /// Replaces whatever was there. Joins like neighbours, so that a growing heap stays one region.
    pub fn insert(&mut self, mut region: Region) {
        if region.range.is_empty() {
            return;
        }
        self.remove(&region.range);
        for neighbour in [region.range.start.wrapping_sub(1), region.range.end] {
            let alike =
                |other: &&Region| (other.permissions, other.kind) == (region.permissions, region.kind);
            if let Some(other) = self.get(neighbour).filter(alike).map(|other| other.range.clone()) {
                self.0.remove(&other.start);
                region.range = region.range.start.min(other.start)..region.range.end.max(other.end);
            }
        }
        self.0.insert(region.range.start, region);
    }

    pub fn remove(&mut self, range: &Range<u64>) {
        let overlapping =
            self.0.range(..range.end).rev().take_while(|(_, region)| region.range.end > range.start);
        for region in overlapping.map(|(_, region)| region.clone()).collect::<Vec<_>>() {
            self.0.remove(&region.range.start);
            for rest in [region.range.start..range.start, range.end..region.range.end] {
                if !rest.is_empty() {
                    self.0.insert(rest.start, Region { range: rest, ..region });
                }
            }
        }
    }
}
