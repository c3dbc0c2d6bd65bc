//! Guest memory. A guest address is only ever an index into our own vector, so no guest can reach the host's.
//!
//! A page gets a frame of that vector when it is first written. Two small caches, one for reads and one for
//! writes, map recent pages to their frames, and a hit skips every check. So a page that needs attention
//! stays out of them: one that is watched, holds translated code, or has not been saved for history yet.

mod map;

use std::ops::Range;

use rustc_hash::FxHashMap;

pub(crate) use map::Map;
pub use map::{Permissions, Region, RegionKind};

use crate::{Access, Fault, WatchId};

pub(crate) const PAGE_SIZE: u64 = 4096;
const FRAME_SIZE: usize = PAGE_SIZE as usize;
const CACHED_PAGES: usize = 1024;

/// What pages held before they were first changed, by page address. `None` is a page without a frame.
pub(crate) type Undo = FxHashMap<u64, Option<Box<[u8]>>>;

pub(crate) fn page_of(address: u64) -> u64 {
    address & !(PAGE_SIZE - 1)
}

pub(crate) fn round_up_to_page(address: u64) -> u64 {
    page_of(address.saturating_add(PAGE_SIZE - 1))
}

/// Holds a page's address, and what to add to an address in it to get an index.
struct PageCache([(u64, u64); CACHED_PAGES]);

impl PageCache {
    /// No page starts at an odd address.
    const EMPTY: (u64, u64) = (1, 0);

    #[inline(always)]
    fn place(address: u64) -> usize {
        (address / PAGE_SIZE) as usize % CACHED_PAGES
    }

    /// An access that crosses into the next page misses, since that page has another place.
    #[inline(always)]
    fn find(&self, address: u64, size: usize) -> Option<Range<usize>> {
        let (page, distance) = self.0[Self::place(address)];
        let start = address.wrapping_add(distance) as u32 as usize;
        (page_of(address.wrapping_add(size as u64 - 1)) == page).then_some(start..start + size)
    }

    fn insert(&mut self, page: u64, frame: usize) {
        self.0[Self::place(page)] = (page, (frame as u64).wrapping_sub(page));
    }

    fn remove(&mut self, page: u64) {
        self.0[Self::place(page)] = Self::EMPTY;
    }
}

#[derive(Clone, Debug)]
pub(crate) struct WatchedRange {
    pub id: WatchId,
    pub range: Range<u64>,
    pub reads: bool,
    pub writes: bool,
}

impl WatchedRange {
    fn catches(&self, access: Access, range: &Range<u64>) -> bool {
        (if access == Access::Write { self.writes } else { self.reads }) && overlap(&self.range, range)
    }
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

pub(crate) struct Memory {
    readable: PageCache,
    writable: PageCache,
    /// The first frame stays zero, and stands for every page that was never written.
    frames: Vec<u8>,
    free_frames: Vec<usize>,
    pages: FxHashMap<u64, usize>,
    map: Map,
    /// The bits of an address that count.
    address_mask: u64,
    limit: u64,
    /// The bytes of each page that have been translated.
    code: FxHashMap<u64, Range<u64>>,
    /// Some translated code is out of date.
    pub code_changed: bool,
    watched: Vec<WatchedRange>,
    pub watch_hit: Option<WatchId>,
    /// Since the last snapshot, if history is kept.
    undo: Option<Undo>,
}

impl Memory {
    /// The largest limit, which lets an index into the frames fit 32 bits.
    pub const MOST: u64 = (4 << 30) - 2 * PAGE_SIZE;

    pub fn new(address_mask: u64, limit: u64) -> Memory {
        Memory {
            readable: PageCache([PageCache::EMPTY; CACHED_PAGES]),
            writable: PageCache([PageCache::EMPTY; CACHED_PAGES]),
            frames: vec![0; FRAME_SIZE],
            free_frames: Vec::new(),
            pages: FxHashMap::default(),
            map: Map::default(),
            address_mask,
            limit: limit.min(Memory::MOST),
            code: FxHashMap::default(),
            code_changed: false,
            watched: Vec::new(),
            watch_hit: None,
            undo: None,
        }
    }

    #[inline(always)]
    pub fn load_cached<const N: usize>(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        bytes[..N].copy_from_slice(self.frames.get(self.readable.find(address, N)?)?);
        Some(u64::from_le_bytes(bytes))
    }

    #[inline(always)]
    pub fn store_cached<const N: usize>(&mut self, address: u64, value: u64) -> Option<()> {
        self.frames.get_mut(self.writable.find(address, N)?)?.copy_from_slice(&value.to_le_bytes()[..N]);
        Some(())
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn map(&self) -> &Map {
        &self.map
    }

    pub fn region(&self, address: u64) -> Option<&Region> {
        self.map.get(address & self.address_mask)
    }

    /// Gives addresses a new use, and keeps what they hold.
    pub fn set_region(&mut self, range: Range<u64>, permissions: Permissions, kind: RegionKind) {
        if !self.map.is_free(&range) {
            self.forget(&range);
        }
        self.map.insert(Region { range, permissions, kind });
    }

    /// Removes whole pages, and what they hold.
    pub fn unmap(&mut self, range: Range<u64>) {
        let taken = self.take_pages(range);
        self.free_frames.extend(taken.into_iter().map(|(_, frame)| frame));
    }

    /// Removes whole pages, and gives what they hold to untouched pages from `to` on.
    pub fn move_pages(&mut self, range: Range<u64>, to: u64) {
        for (page, frame) in self.take_pages(range.clone()) {
            self.save(page - range.start + to);
            self.pages.insert(page - range.start + to, frame);
        }
    }

    fn take_pages(&mut self, range: Range<u64>) -> Vec<(u64, usize)> {
        self.forget(&range);
        self.map.remove(&range);
        let pages: Vec<u64> = if (range.end - range.start) / PAGE_SIZE < self.pages.len() as u64 {
            range.step_by(FRAME_SIZE).filter(|page| self.pages.contains_key(page)).collect()
        } else {
            self.pages.keys().copied().filter(|page| range.contains(page)).collect()
        };
        pages.iter().for_each(|&page| self.save(page));
        pages.iter().filter_map(|page| self.pages.remove_entry(page)).collect()
    }

    fn forget(&mut self, range: &Range<u64>) {
        self.code_changed |= self.code.values().any(|code| overlap(code, range));
        self.empty_caches();
    }

    fn empty_caches(&mut self) {
        self.readable.0.fill(PageCache::EMPTY);
        self.writable.0.fill(PageCache::EMPTY);
    }

    fn span(&self, address: u64, size: usize) -> Range<u64> {
        let start = address & self.address_mask;
        start..start.saturating_add(size as u64)
    }

    pub fn check(&self, access: Access, address: u64, size: usize) -> Result<(), Fault> {
        let mut rest = self.span(address, size);
        let tag = address - rest.start;
        while !rest.is_empty() {
            let address = if self.address_mask > u32::MAX.into() { rest.start | tag } else { rest.start };
            rest.start = match self.map.get(rest.start) {
                None => return Err(Fault::Unmapped { access, address }),
                Some(region) if region.kind == RegionKind::Guard => {
                    return Err(Fault::StackOverflow { address });
                }
                Some(region) if !region.permissions.allow(access) => {
                    return Err(Fault::Protected { access, address });
                }
                Some(region) => region.range.end,
            };
        }
        Ok(())
    }

    /// Whether the machine has to stop after this access, or know just when it happens.
    pub fn needs_attention(&self, access: Access, address: u64, size: usize) -> bool {
        let range = self.span(address, size);
        self.watcher(access, &range).is_some()
            || access == Access::Write && self.holds_code(&range)
            || self.region(address).is_some_and(|region| region.kind == RegionKind::Device)
    }

    fn watcher(&self, access: Access, range: &Range<u64>) -> Option<WatchId> {
        self.watched.iter().find(|watch| watch.catches(access, range)).map(|watch| watch.id)
    }

    fn holds_code(&self, range: &Range<u64>) -> bool {
        pieces(range.clone())
            .any(|piece| self.code.get(&page_of(piece.start)).is_some_and(|code| overlap(code, &piece)))
    }

    /// Reads as the guest does.
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.check(Access::Read, address, bytes.len())?;
        let range = self.span(address, bytes.len());
        self.watch_hit = self.watch_hit.or(self.watcher(Access::Read, &range));
        self.peek(address, bytes);
        let page = page_of(range.start);
        if self.may_cache(Access::Read, page) {
            self.readable.insert(page, self.pages.get(&page).copied().unwrap_or(0));
        }
        Ok(())
    }

    /// Writes as the guest does.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.check(Access::Write, address, bytes.len())?;
        let range = self.span(address, bytes.len());
        self.watch_hit = self.watch_hit.or(self.watcher(Access::Write, &range));
        self.poke(address, bytes)?;
        let page = page_of(range.start);
        if !bytes.is_empty() && self.may_cache(Access::Write, page) && !self.code.contains_key(&page) {
            self.writable.insert(page, self.pages[&page]);
        }
        Ok(())
    }

    fn may_cache(&self, access: Access, page: u64) -> bool {
        let range = page..page + PAGE_SIZE;
        let plain = |region: &Region| region.range.end >= range.end && region.kind != RegionKind::Device;
        self.map.get(page).is_some_and(plain) && self.watcher(access, &range).is_none()
    }

    /// Reads with no checks.
    pub fn peek(&self, address: u64, mut bytes: &mut [u8]) {
        for piece in pieces(self.span(address, bytes.len())) {
            let frame = self.pages.get(&page_of(piece.start)).copied().unwrap_or(0);
            let (now, later) = bytes.split_at_mut((piece.end - piece.start) as usize);
            now.copy_from_slice(&self.frames[frame + piece.start as usize % FRAME_SIZE..][..now.len()]);
            bytes = later;
        }
    }

    /// Writes with no checks but the limit on memory.
    pub fn poke(&mut self, address: u64, mut bytes: &[u8]) -> Result<(), Fault> {
        let range = self.span(address, bytes.len());
        self.code_changed |= self.holds_code(&range);
        for piece in pieces(range) {
            self.save(page_of(piece.start));
            let frame = self.frame(page_of(piece.start))?;
            let (now, later) = bytes.split_at((piece.end - piece.start) as usize);
            self.frames[frame + piece.start as usize % FRAME_SIZE..][..now.len()].copy_from_slice(now);
            bytes = later;
        }
        Ok(())
    }

    fn frame(&mut self, page: u64) -> Result<usize, Fault> {
        if let Some(&frame) = self.pages.get(&page) {
            return Ok(frame);
        }
        if self.pages.len() as u64 >= self.limit / PAGE_SIZE {
            return Err(Fault::OutOfMemory { limit: self.limit });
        }
        let frame = self.free_frames.pop().unwrap_or(self.frames.len());
        match self.frames.get_mut(frame..frame + FRAME_SIZE) {
            Some(used) => used.copy_from_slice(&[0; FRAME_SIZE]),
            None => self.frames.extend_from_slice(&[0; FRAME_SIZE]),
        }
        self.pages.insert(page, frame);
        self.readable.remove(page);
        Ok(frame)
    }

    /// A little-endian number of up to eight bytes, read as the guest does.
    pub fn load(&mut self, address: u64, size: usize) -> Result<u64, Fault> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes[..size])?;
        Ok(u64::from_le_bytes(bytes))
    }

    pub fn byte(&mut self, address: u64) -> Result<u8, Fault> {
        self.load_cached::<1>(address).map_or_else(|| self.load(address, 1), Ok).map(|byte| byte as u8)
    }

    pub fn store(&mut self, address: u64, size: usize, value: u64) -> Result<(), Fault> {
        self.write(address, &value.to_le_bytes()[..size])
    }

    pub fn read_vec(&mut self, address: u64, size: u64) -> Result<Vec<u8>, Fault> {
        self.check(Access::Read, address, size as usize)?;
        if size > self.limit {
            return Err(Fault::OutOfMemory { limit: self.limit });
        }
        let mut bytes = vec![0; size as usize];
        self.read(address, &mut bytes)?;
        Ok(bytes)
    }

    /// The bytes before the first zero, but no more than `most`.
    pub fn read_string(&mut self, address: u64, most: u64) -> Result<Vec<u8>, Fault> {
        let mut string = Vec::new();
        for at in (0..most).map(|offset| address.wrapping_add(offset)) {
            match self.byte(at)? {
                0 => break,
                byte => string.push(byte),
            }
        }
        Ok(string)
    }

    /// Notes that these bytes were translated, so that a write to them is seen.
    pub fn mark_code(&mut self, range: Range<u64>) {
        for piece in pieces(range) {
            let page = page_of(piece.start);
            let code = self.code.entry(page).or_insert(piece.clone());
            *code = code.start.min(piece.start)..code.end.max(piece.end);
            self.writable.remove(page);
        }
    }

    pub fn forget_code(&mut self) {
        self.code.clear();
        self.code_changed = false;
    }

    pub fn set_watched(&mut self, watched: Vec<WatchedRange>) {
        self.watched = watched;
        self.empty_caches();
    }

    fn save(&mut self, page: u64) {
        if let Some(undo) = &mut self.undo {
            let contents = || self.pages.get(&page).map(|&frame| self.frames[frame..][..FRAME_SIZE].into());
            undo.entry(page).or_insert_with(contents);
        }
    }

    /// Gives what undoes the changes since the last call, and starts noting changes afresh.
    pub fn take_undo(&mut self) -> Undo {
        self.writable.0.fill(PageCache::EMPTY);
        self.undo.replace(Undo::default()).unwrap_or_default()
    }

    pub fn apply_undo(&mut self, undo: Undo) {
        for (page, contents) in undo {
            self.code_changed |= self.code.contains_key(&page);
            match contents {
                None => self.free_frames.extend(self.pages.remove(&page)),
                Some(contents) => {
                    let frame = self.pages.get(&page).copied().or_else(|| self.free_frames.pop());
                    let frame = frame.unwrap_or(self.frames.len());
                    self.frames.resize(self.frames.len().max(frame + FRAME_SIZE), 0);
                    self.frames[frame..][..FRAME_SIZE].copy_from_slice(&contents);
                    self.pages.insert(page, frame);
                }
            }
        }
    }

    pub fn restore_map(&mut self, map: Map) {
        let runs = |page: &Range<u64>| {
            map.get(page.start).is_some_and(|region| region.permissions.allow(Access::Execute))
        };
        self.code_changed |= !self.code.values().all(runs);
        self.map = map;
        self.empty_caches();
    }
}

/// Cuts a range at each page boundary.
fn pieces(mut range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || {
        let piece = range.start..range.end.min(page_of(range.start).saturating_add(PAGE_SIZE));
        range.start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}
