//! Where the pages that have been written are kept.

use std::io;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::space::LARGE_PAGE;
use super::{FRAME_SIZE, PAGE_SIZE, Space};

pub(super) struct Frames {
    pub space: Space,
    /// For each place that has been written, the page that is there now. A place with none holds zeros.
    owners: FxHashMap<u64, Option<u64>>,
    /// The pages whose place was taken. They are never cached, so they are slow.
    displaced: FxHashMap<u64, Box<[u8]>>,
    pub count: u64,
    /// The latest pages, if they were first written in order.
    filled: Range<u64>,
}

impl Frames {
    pub fn new() -> io::Result<Frames> {
        let (owners, displaced) = Default::default();
        Ok(Frames { space: Space::new()?, owners, displaced, count: 0, filled: 0..0 })
    }

    fn owner(&self, page: u64) -> Option<u64> {
        self.owners.get(&(page & self.space.mask())).copied().flatten()
    }

    /// Whether a page's place holds its bytes, which are zeros if it has not been written.
    pub fn is_in_place(&self, page: u64) -> bool {
        self.owner(page).map_or(!self.displaced.contains_key(&page), |owner| owner == page)
    }

    pub fn get(&self, page: u64) -> Option<&[u8]> {
        if self.owner(page) == Some(page) {
            return Some(&self.space.place(page)[..FRAME_SIZE]);
        }
        self.displaced.get(&page).map(|bytes| &bytes[..])
    }

    /// Gives a page that has no frame one of zeros.
    pub fn get_mut(&mut self, page: u64) -> &mut [u8] {
        if self.get(page).is_none() {
            self.count += 1;
            if self.owner(page).is_none() {
                self.owners.insert(page & self.space.mask(), Some(page));
            }
            let start = if page == self.filled.end { self.filled.start } else { page };
            self.filled = start..page + PAGE_SIZE;
            if self.filled.end - self.filled.start == LARGE_PAGE {
                self.space.expect_writes(self.filled.end);
                self.filled.start = self.filled.end;
            }
            // Another page may have been cached as the zeros that were there.
            self.space.remove(false, page);
        }
        if self.owner(page) == Some(page) {
            return &mut self.space.place_mut(page)[..FRAME_SIZE];
        }
        self.displaced.entry(page).or_insert_with(|| vec![0; FRAME_SIZE].into())
    }

    pub fn remove(&mut self, page: u64) {
        self.count -= u64::from(self.get(page).is_some());
        if self.displaced.remove(&page).is_none() && self.owner(page) == Some(page) {
            self.space.place_mut(page)[..FRAME_SIZE].fill(0);
            self.owners.insert(page & self.space.mask(), None);
        }
    }

    /// Moves to a fresh space if this one holds on to more than `limit` bytes that are no longer in use.
    pub fn release(&mut self, limit: u64) {
        if self.owners.len() as u64 > self.count + limit / PAGE_SIZE
            && let Some(mut fresh) =
                Frames::new().ok().filter(|fresh| fresh.space.mask() == self.space.mask())
        {
            for (page, bytes) in
                self.within(0..u64::MAX).into_iter().filter_map(|page| Some((page, self.get(page)?)))
            {
                fresh.get_mut(page).copy_from_slice(bytes);
            }
            *self = fresh;
        }
    }

    /// The pages in a range that have been written.
    pub fn within(&self, range: Range<u64>) -> Vec<u64> {
        if range.end.saturating_sub(range.start) / PAGE_SIZE < self.owners.len() as u64 {
            return range.step_by(FRAME_SIZE).filter(|&page| self.get(page).is_some()).collect();
        }
        self.owners
            .values()
            .flatten()
            .chain(self.displaced.keys())
            .copied()
            .filter(|page| range.contains(page))
            .collect()
    }
}
