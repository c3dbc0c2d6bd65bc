//! Guest memory. A guest address is only ever an index into our own frames, so no guest can reach the host's.
//!
//! A page gets a frame when it is first written. An access that hits in the cache of pages skips every check.
//! So a page that needs attention stays out of it: one that is watched, holds translated code or poison, or has not been
//! saved for history yet.

mod frames;
mod map;
mod poison;
mod space;

use std::io;
use std::ops::Range;

use rustc_hash::FxHashMap;

use self::frames::Frames;
pub(crate) use self::map::Map;
pub use self::map::{Permissions, Region, RegionKind};
pub(crate) use self::poison::Poison;
pub(crate) use self::space::Space;
use crate::{Access, Fault, WatchId};

pub(crate) const PAGE_SIZE: u64 = 4096;
const FRAME_SIZE: usize = PAGE_SIZE as usize;

/// What pages held before they were first changed, by page address. `None` is a page without a frame.
pub(crate) type Undo = FxHashMap<u64, Option<Box<[u8]>>>;

pub(crate) fn page_of(address: u64) -> u64 {
    address & !(PAGE_SIZE - 1)
}

pub(crate) fn round_up_to_page(address: u64) -> u64 {
    page_of(address.saturating_add(PAGE_SIZE - 1))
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
    frames: Frames,
    map: Map,
    /// The bits of an address that count.
    address_mask: u64,
    limit: u64,
    /// The bytes of each page that have been translated.
    code: FxHashMap<u64, Range<u64>>,
    /// Some translated code is out of date.
    pub code_changed: bool,
    /// Some region has been both writable and executable.
    pub has_writable_code: bool,
    poison: Poison,
    /// Until then, IR does not look for any.
    pub has_held_poison: bool,
    watched: Vec<WatchedRange>,
    pub watch_hit: Option<WatchId>,
    /// Since the last snapshot, if history is kept.
    undo: Option<Undo>,
}

impl Memory {
    pub fn new(address_mask: u64, limit: u64) -> io::Result<Memory> {
        Ok(Memory {
            frames: Frames::new()?,
            map: Map::default(),
            address_mask,
            limit,
            code: FxHashMap::default(),
            code_changed: false,
            has_writable_code: false,
            poison: Poison::default(),
            has_held_poison: false,
            watched: Vec::new(),
            watch_hit: None,
            undo: None,
        })
    }

    #[inline(always)]
    pub fn load_cached<const N: usize>(&self, address: u64) -> Option<u64> {
        let space = &self.frames.space;
        let bytes =
            space.hits(false, address, N as u64).then_some(space.place(address).first_chunk::<N>()?)?;
        let mut word = [0; 8];
        *word.first_chunk_mut()? = *bytes;
        Some(u64::from_le_bytes(word))
    }

    #[inline(always)]
    pub fn store_cached<const N: usize>(&mut self, address: u64, value: u64) -> Option<()> {
        let space = &mut self.frames.space;
        let place = space
            .hits(true, address, N as u64)
            .then_some(space.place_mut(address).first_chunk_mut::<N>()?)?;
        *place = *value.to_le_bytes().first_chunk()?;
        Some(())
    }

    pub fn space(&mut self) -> &mut Space {
        &mut self.frames.space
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
        self.has_writable_code |= permissions.contains(Permissions::WRITE | Permissions::EXECUTE);
        self.map.insert(Region { range, permissions, kind });
    }

    /// Removes whole pages, and what they hold.
    pub fn unmap(&mut self, range: Range<u64>) {
        self.map.remove(&range);
        self.clear(range);
    }

    /// Makes whole pages hold zeros again.
    pub fn clear(&mut self, range: Range<u64>) {
        self.forget(&range);
        self.poison.remove(&range);
        for page in self.frames.within(range) {
            self.save(page);
            self.frames.remove(page);
        }
        self.frames.release(self.limit);
    }

    /// Removes whole pages, and gives what they hold to untouched pages from `to` on.
    pub fn move_pages(&mut self, range: Range<u64>, to: u64) -> Result<(), Fault> {
        let mut contents = [0; FRAME_SIZE];
        for page in self.frames.within(range.clone()) {
            self.peek(page, &mut contents);
            self.poke(page - range.start + to, &contents)?;
        }
        self.unmap(range);
        Ok(())
    }

    fn forget(&mut self, range: &Range<u64>) {
        self.code_changed |= self.code.values().any(|code| overlap(code, range));
        self.empty_caches();
    }

    fn empty_caches(&mut self) {
        self.frames.space.empty(false);
        self.frames.space.empty(true);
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
        pieces(range).for_each(|piece| self.cache(piece.start));
        Ok(())
    }

    /// Writes as the guest does.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.check(Access::Write, address, bytes.len())?;
        let range = self.span(address, bytes.len());
        self.watch_hit = self.watch_hit.or(self.watcher(Access::Write, &range));
        self.poke(address, bytes)?;
        pieces(range).for_each(|piece| self.cache(piece.start));
        Ok(())
    }

    /// Puts an address's page in each cache that it may be in.
    pub fn cache(&mut self, address: u64) {
        let page = page_of(address & self.address_mask);
        let range = page..page + PAGE_SIZE;
        let is_plain = |region: &&Region| region.range.end >= range.end && region.kind != RegionKind::Device;
        let Some(region) = self.map.get(page).filter(is_plain) else { return };
        let allows = |access| region.permissions.allow(access) && self.watcher(access, &range).is_none();
        if !allows(Access::Read) || !self.frames.is_in_place(page) {
            return;
        }
        let is_saved = self.undo.as_ref().is_none_or(|undo| undo.contains_key(&page));
        if allows(Access::Write)
            && self.frames.get(page).is_some()
            && is_saved
            && !self.code.contains_key(&page)
            && self.poison.overlapping(&range).next().is_none()
        {
            self.frames.space.insert(true, page);
        }
        self.frames.space.insert(false, page);
    }

    /// Reads with no checks.
    pub fn peek(&self, address: u64, mut bytes: &mut [u8]) {
        for piece in pieces(self.span(address, bytes.len())) {
            let frame = self.frames.get(page_of(piece.start)).unwrap_or(&[0; FRAME_SIZE]);
            let (now, later) = bytes.split_at_mut((piece.end - piece.start) as usize);
            now.copy_from_slice(&frame[piece.start as usize % FRAME_SIZE..][..now.len()]);
            bytes = later;
        }
    }

    /// Writes with no checks but the limit on memory.
    pub fn poke(&mut self, address: u64, mut bytes: &[u8]) -> Result<(), Fault> {
        let range = self.span(address, bytes.len());
        self.code_changed |= self.holds_code(&range);
        self.poison.remove(&range);
        for piece in pieces(range) {
            let page = page_of(piece.start);
            if self.frames.count >= self.limit / PAGE_SIZE && self.frames.get(page).is_none() {
                return Err(Fault::OutOfMemory { limit: self.limit });
            }
            self.save(page);
            let (now, later) = bytes.split_at((piece.end - piece.start) as usize);
            self.frames.get_mut(page)[piece.start as usize % FRAME_SIZE..][..now.len()].copy_from_slice(now);
            bytes = later;
        }
        Ok(())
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
            self.frames.space.remove(true, page);
        }
    }

    pub fn poison(&self) -> &Poison {
        &self.poison
    }

    /// Notes that the value just stored at an address is poison, which was made at `origin`.
    pub fn mark_poison(&mut self, address: u64, size: u64, origin: u64) {
        let range = self.span(address, size as usize);
        self.poison.add(range.start, size, origin);
        pieces(range).for_each(|piece| self.frames.space.remove(true, page_of(piece.start)));
        self.code_changed |= !std::mem::replace(&mut self.has_held_poison, true);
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
            let contents = || self.frames.get(page).map(Box::from);
            undo.entry(page).or_insert_with(contents);
        }
    }

    /// Gives what undoes the changes since the last call, and starts noting changes afresh.
    pub fn take_undo(&mut self) -> Undo {
        self.frames.space.empty(true);
        self.undo.replace(Undo::default()).unwrap_or_default()
    }

    pub fn apply_undo(&mut self, undo: Undo) {
        for (page, contents) in undo {
            self.code_changed |= self.code.contains_key(&page);
            match contents {
                Some(contents) => self.frames.get_mut(page).copy_from_slice(&contents),
                None => self.frames.remove(page),
            }
        }
        self.empty_caches();
    }

    pub fn restore(&mut self, map: Map, poison: Poison) {
        let runs = |page: &Range<u64>| {
            map.get(page.start).is_some_and(|region| region.permissions.allow(Access::Execute))
        };
        self.code_changed |= !self.code.values().all(runs);
        (self.map, self.poison) = (map, poison);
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
