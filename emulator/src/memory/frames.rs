//! Where pages are kept. A guest address is only ever an index into this one vector.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::PAGE_SIZE;

const FRAME_SIZE: usize = PAGE_SIZE as usize;
/// Pages get their frames in groups, so that neighbours in the guest are mostly neighbours in the host.
const GROUP_SIZE: u64 = 16 * PAGE_SIZE;

#[derive(Clone, Copy)]
struct Group {
    start: usize,
    /// A bit for each page that has been written.
    pages: u16,
}

pub(super) struct Frames {
    /// The first frame stays zero, and stands for every page that was never written.
    pub bytes: Vec<u8>,
    groups: FxHashMap<u64, Group>,
    free: Vec<usize>,
}

/// A page's group, and its index there.
fn place(page: u64) -> (u64, usize) {
    (page / GROUP_SIZE, (page % GROUP_SIZE / PAGE_SIZE) as usize)
}

impl Frames {
    pub fn new() -> Frames {
        Frames { bytes: vec![0; FRAME_SIZE], groups: FxHashMap::default(), free: Vec::new() }
    }

    /// The index of a page's first byte, if it has been written.
    pub fn find(&self, page: u64) -> Option<usize> {
        let (group, index) = place(page);
        self.groups
            .get(&group)
            .filter(|group| group.pages >> index & 1 != 0)
            .map(|group| group.start + index * FRAME_SIZE)
    }

    pub fn contents(&self, frame: usize) -> &[u8] {
        &self.bytes[frame..][..FRAME_SIZE]
    }

    /// Gives a page that has none a frame of zeros, unless that would take more than `limit` bytes in all.
    pub fn add(&mut self, page: u64, limit: u64) -> Option<usize> {
        let (number, index) = place(page);
        if !self.groups.contains_key(&number) && self.groups.len() as u64 >= limit / GROUP_SIZE {
            return None;
        }
        let group = self.groups.entry(number).or_insert_with(|| {
            let start = self.free.pop().unwrap_or(self.bytes.len());
            self.bytes.resize(self.bytes.len().max(start + GROUP_SIZE as usize), 0);
            Group { start, pages: 0 }
        });
        group.pages |= 1 << index;
        Some(group.start + index * FRAME_SIZE)
    }

    pub fn remove(&mut self, page: u64) {
        let (number, index) = place(page);
        let Some(group) = self.groups.get_mut(&number) else { return };
        self.bytes[group.start + index * FRAME_SIZE..][..FRAME_SIZE].fill(0);
        group.pages &= !(1 << index);
        if group.pages == 0 {
            self.free.extend(self.groups.remove(&number).map(|group| group.start));
        }
    }

    /// The pages in a range that have been written.
    pub fn within(&self, range: Range<u64>) -> Vec<u64> {
        let numbers = range.start / GROUP_SIZE..range.end.div_ceil(GROUP_SIZE);
        let mut numbers: Vec<u64> = if numbers.end.saturating_sub(numbers.start) < self.groups.len() as u64 {
            numbers.collect()
        } else {
            self.groups.keys().copied().filter(|number| numbers.contains(number)).collect()
        };
        numbers.sort_unstable();
        let pages = numbers
            .into_iter()
            .flat_map(|number| (number * GROUP_SIZE..(number + 1) * GROUP_SIZE).step_by(FRAME_SIZE));
        pages.filter(|&page| range.contains(&page) && self.find(page).is_some()).collect()
    }
}
