//! Caches from a page's address to its frame. A hit skips every check, here and in compiled code.

use super::PAGE_SIZE;

const ENTRIES: usize = 1 << 16;
const LIMITS: usize = 0;
const DISTANCES: usize = 1;

/// Where one part of one cache starts.
#[inline(always)]
fn table(writes: bool, part: usize) -> usize {
    (usize::from(writes) * 2 + part) * ENTRIES
}

/// One cache for reads and one for writes, each with an entry for each page number modulo [`ENTRIES`]. A page
/// that may be written may be read too.
///
/// An entry has a limit, which is one more than the end of what may be accessed from its page. That takes in
/// the next page if it is cached and its frame comes next, so most accesses that straddle two pages hit. The
/// entry's distance is what to add to a guest address to get the host's.
pub(crate) struct PageCaches {
    /// For each cache, the limits and then the distances. They start as zeros, which take no memory.
    tables: Box<[u64; 4 * ENTRIES]>,
    /// The entries of each cache whose limit has not stayed zero.
    used: [Vec<u16>; 2],
}

impl PageCaches {
    /// An access hits if it ends below its entry's limit by no more than this. Any other page with the same
    /// entry is farther off.
    pub const REACH: u64 = 2 * PAGE_SIZE;

    pub(super) fn new() -> PageCaches {
        let mut caches = PageCaches {
            tables: vec![0; 4 * ENTRIES].try_into().expect("the sizes agree"),
            used: Default::default(),
        };
        caches.empty(false);
        caches.empty(true);
        caches
    }

    #[inline(always)]
    pub fn index(address: u64) -> usize {
        (address / PAGE_SIZE) as usize % ENTRIES
    }

    /// Where a cache's limits and distances are, in bytes from [`PageCaches::as_ptr`].
    pub fn offsets(writes: bool) -> [i32; 2] {
        [LIMITS, DISTANCES].map(|part| (table(writes, part) * 8) as i32)
    }

    pub(super) fn as_ptr(&self) -> *const u8 {
        self.tables.as_ptr().cast()
    }

    /// The host's address for an access of no more than a page.
    #[inline(always)]
    pub fn find(&self, writes: bool, address: u64, size: u64) -> Option<usize> {
        let entry = |part| self.tables[table(writes, part) + Self::index(address)];
        let (limit, distance) = (entry(LIMITS), entry(DISTANCES));
        let beyond = address.wrapping_add(size).wrapping_sub(limit);
        (beyond >= Self::REACH.wrapping_neg()).then_some(address.wrapping_add(distance) as usize)
    }

    fn set_limit(&mut self, writes: bool, page: u64, limit: u64) {
        let index = Self::index(page);
        if std::mem::replace(&mut self.tables[table(writes, LIMITS) + index], limit) == 0 {
            self.used[usize::from(writes)].push(index as u16);
        }
    }

    pub(super) fn insert(&mut self, writes: bool, page: u64, host: usize) {
        let (before, after) = (page.wrapping_sub(PAGE_SIZE), page + PAGE_SIZE);
        let adjoins = |caches: &PageCaches, other: u64| {
            caches.find(writes, other, 1) == Some(host.wrapping_add(other.wrapping_sub(page) as usize))
        };
        self.set_limit(writes, page, after + 1 + if adjoins(self, after) { PAGE_SIZE } else { 0 });
        self.tables[table(writes, DISTANCES) + Self::index(page)] = (host as u64).wrapping_sub(page);
        if adjoins(self, before) {
            self.set_limit(writes, before, after + 1);
        }
    }

    pub(super) fn remove(&mut self, writes: bool, page: u64) {
        if self.find(writes, page, 1).is_some() {
            self.vacate(writes, page);
        }
        if self.find(writes, page.wrapping_sub(1), 2).is_some() {
            self.set_limit(writes, page.wrapping_sub(1), page + 1);
        }
    }

    /// Gives an entry the limit of a page that has another.
    fn vacate(&mut self, writes: bool, page: u64) {
        self.set_limit(writes, page, page ^ (ENTRIES as u64 / 2 * PAGE_SIZE));
    }

    pub(super) fn empty(&mut self, writes: bool) {
        for index in self.used[usize::from(writes)].drain(..) {
            self.tables[table(writes, LIMITS) + usize::from(index)] = 0;
        }
        // A limit of zero would let in the addresses just under it.
        (1..=3).for_each(|count| self.vacate(writes, (count * PAGE_SIZE).wrapping_neg()));
    }
}
