//! One stretch of host memory with a place for every guest address, and caches that say which may be used.
//!
//! A guest address's place is its low bits. So an access does not wait for a table to say where it goes: the
//! host makes it while the cache is still being checked. A hit skips every other check.

use std::io;

use memmap2::{MmapMut, MmapOptions};

use super::{FRAME_SIZE, PAGE_SIZE};

/// The host's processor reaches scattered addresses much faster in pages of this size.
pub(super) const LARGE_PAGE: u64 = 2 << 20;
const ENTRIES: usize = 1 << 16;
/// The cache for writes starts this far after that for reads. The gap keeps them apart in the host's cache.
const TABLE_SIZE: usize = ENTRIES * 8 + FRAME_SIZE / 2;

/// The host gives memory only to the parts that are written.
///
/// It starts with one cache for reads and one for writes, each with an entry for each page number modulo
/// [`ENTRIES`]. A page that may be written may be read too. An entry is a limit: one more than the end of what
/// may be accessed from its page. That takes in the next page if it is cached too.
pub(crate) struct Space {
    bytes: MmapMut,
    /// The bits of an address that give its place.
    mask: u64,
    /// The entries of each cache that have not stayed zero.
    used: [Vec<u16>; 2],
}

impl Space {
    /// An access hits if it ends below its entry's limit by no more than this. Any other page with the same
    /// entry is farther off.
    pub const REACH: u64 = 2 * PAGE_SIZE;
    /// Where the places start.
    pub const PLACES: usize = 2 * TABLE_SIZE;

    /// Has places for 32 bits of address, or as many as the host allows. Pages with one place share one entry.
    pub(super) fn new() -> io::Result<Space> {
        let reserve = |bits: u32| {
            let size = usize::try_from((1u64 << bits) + Space::PLACES as u64).map_err(io::Error::other)?;
            let bytes = MmapOptions::new().len(size).no_reserve_swap().map_anon()?;
            io::Result::Ok(Space { bytes, mask: (1 << bits) - 1, used: Default::default() })
        };
        let mut space = (28..32).rev().fold(reserve(32), |space, bits| space.or_else(|_| reserve(bits)))?;
        space.empty(false);
        space.empty(true);
        Ok(space)
    }

    pub fn mask(&self) -> u64 {
        self.mask
    }

    /// The host's address of the first place, for compiled code. The caches lie before it.
    pub fn expose(&mut self) -> usize {
        self.bytes.as_mut_ptr().expose_provenance() + Space::PLACES
    }

    /// Asks the host for one large page after an address. It is only advice, so a refusal changes nothing.
    pub(super) fn expect_writes(&self, address: u64) {
        let offset = Space::PLACES + (address & self.mask) as usize;
        let start = offset + self.place(address).as_ptr().align_offset(LARGE_PAGE as usize);
        if start + LARGE_PAGE as usize <= self.bytes.len() {
            #[cfg(target_os = "linux")]
            let _ = self.bytes.advise_range(memmap2::Advice::HugePage, start, LARGE_PAGE as usize);
        }
    }

    /// The bytes from an address's place on.
    #[inline(always)]
    pub(super) fn place(&self, address: u64) -> &[u8] {
        self.bytes.get(Space::PLACES + (address & self.mask) as usize..).unwrap_or_default()
    }

    #[inline(always)]
    pub(super) fn place_mut(&mut self, address: u64) -> &mut [u8] {
        self.bytes.get_mut(Space::PLACES + (address & self.mask) as usize..).unwrap_or_default()
    }

    /// Where the entry for an address is.
    #[inline(always)]
    pub fn entry(writes: bool, address: u64) -> usize {
        usize::from(writes) * TABLE_SIZE + (address / PAGE_SIZE) as usize % ENTRIES * 8
    }

    #[inline(always)]
    fn limit(&self, writes: bool, address: u64) -> u64 {
        let bytes = self.bytes.get(Space::entry(writes, address)..).and_then(<[u8]>::first_chunk);
        u64::from_ne_bytes(*bytes.unwrap_or(&[0; 8]))
    }

    /// Whether an access of no more than a page is in the cache.
    #[inline(always)]
    pub fn hits(&self, writes: bool, address: u64, size: u64) -> bool {
        address.wrapping_add(size).wrapping_sub(self.limit(writes, address)) >= Space::REACH.wrapping_neg()
    }

    fn set_limit(&mut self, writes: bool, page: u64, limit: u64) {
        if self.limit(writes, page) == 0 {
            self.used[usize::from(writes)].push((page / PAGE_SIZE) as u16);
        }
        self.bytes[Space::entry(writes, page)..][..8].copy_from_slice(&limit.to_ne_bytes());
    }

    pub(super) fn insert(&mut self, writes: bool, page: u64) {
        self.set_limit(writes, page, page + PAGE_SIZE + 1);
        for second in [page, page + PAGE_SIZE] {
            let first = second.wrapping_sub(PAGE_SIZE);
            if second & self.mask != 0 && self.hits(writes, first, 1) && self.hits(writes, second, 1) {
                self.set_limit(writes, first, second + PAGE_SIZE + 1);
            }
        }
    }

    /// Removes whichever page has this one's entry.
    pub(super) fn remove(&mut self, writes: bool, page: u64) {
        // The limit of a page that has another entry.
        self.set_limit(writes, page, page ^ (ENTRIES as u64 / 2 * PAGE_SIZE) | 1);
        let before = page.wrapping_sub(PAGE_SIZE);
        let limit = self.limit(writes, before);
        if limit != 0 && Space::entry(writes, limit.wrapping_sub(2)) == Space::entry(writes, page) {
            self.set_limit(writes, before, limit - PAGE_SIZE);
        }
    }

    pub(super) fn empty(&mut self, writes: bool) {
        for index in self.used[usize::from(writes)].drain(..) {
            self.bytes[Space::entry(writes, u64::from(index) * PAGE_SIZE)..][..8].fill(0);
        }
        // A limit of zero would let in the addresses just under it.
        (1..=3).for_each(|count| self.remove(writes, (count * PAGE_SIZE).wrapping_neg()));
    }
}
