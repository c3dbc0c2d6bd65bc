//! Prepares the allocator for a command that fills some megabytes once and then exits.

/// Asks for one heap of huge pages. With small ones, a third of a short run goes on page faults.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
pub fn prepare() {
    const ROOM: usize = 30 << 20;
    const PAGE: usize = 4096;
    // SAFETY: no other thread is running yet. These calls only tune the allocator, and the advice changes
    // no bytes, whatever it covers.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
        libc::mallopt(libc::M_TOP_PAD, 256 << 20);
        let block = std::hint::black_box(libc::malloc(ROOM));
        if !block.is_null() {
            let start = block.map_addr(|address| address.next_multiple_of(PAGE));
            libc::madvise(start, libc::sbrk(0).addr().saturating_sub(start.addr()), libc::MADV_HUGEPAGE);
            libc::free(block);
        }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn prepare() {}
