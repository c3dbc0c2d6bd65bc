//! Prepares the allocator for a link, which fills some megabytes once and then exits.
//!
//! Each thread gets a heap of huge pages. With small ones, a third of a short link goes on page faults.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
mod glibc {
    /// Just under the largest block that glibc will take from a heap.
    const ROOM: usize = 31 << 20;
    const HUGE_PAGE: usize = 2 << 20;

    pub fn prepare() {
        // SAFETY: these calls only tune the allocator, and no other thread is running yet.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
            libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
            libc::mallopt(libc::M_TOP_PAD, 64 << 20);
        }
        prepare_thread();
    }

    pub fn prepare_thread() {
        // SAFETY: the block is never read or written, and the advice changes no bytes, whatever it covers.
        unsafe {
            let block = std::hint::black_box(libc::malloc(ROOM));
            if !block.is_null() {
                let start = block.map_addr(|address| (address + 1).next_multiple_of(HUGE_PAGE));
                libc::madvise(start, 2 * ROOM - HUGE_PAGE, libc::MADV_HUGEPAGE);
                // What lies before the first whole huge page stays taken, and so untouched.
                std::hint::black_box(libc::realloc(block, start.addr() - block.addr()));
            }
        }
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub use glibc::{prepare, prepare_thread};

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn prepare() {}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn prepare_thread() {}
