//! Prepares the allocator for a link, which fills some megabytes once and then exits.
//!
//! Page faults would take a third of its time. Huge pages avoid them, but a virtual machine can take milliseconds to
//! supply one. So a heap has those only past what a short link needs, and an idle thread faults in the first part.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
mod glibc {
    /// Just under the largest block that glibc will take from a heap.
    const ROOM: usize = 31 << 20;
    const HUGE_PAGE: usize = 2 << 20;
    const SMALL_PAGES: usize = 6 << 20;
    const FILLED: usize = 4 << 20;
    /// Other threads cannot map a file while a slice is being filled.
    const SLICE: usize = 128 << 10;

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
        let start = (next_address() + SMALL_PAGES).next_multiple_of(HUGE_PAGE);
        advise(start, 2 * ROOM - SMALL_PAGES - HUGE_PAGE, libc::MADV_HUGEPAGE);
    }

    pub fn fill_ahead() {
        let start = next_address().next_multiple_of(SLICE);
        let slices = (start..start + FILLED).step_by(SLICE);
        rayon::spawn(|| slices.for_each(|slice| advise(slice, SLICE, libc::MADV_POPULATE_WRITE)));
    }

    /// Where this thread's heap will grow.
    fn next_address() -> usize {
        let block = std::hint::black_box(Vec::<u8>::with_capacity(ROOM));
        block.as_ptr().addr()
    }

    fn advise(address: usize, size: usize, advice: i32) {
        // SAFETY: neither kind of advice changes a byte, whatever it covers.
        unsafe { libc::madvise(std::ptr::without_provenance_mut(address), size, advice) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod other {
    pub fn prepare() {}
    pub fn prepare_thread() {}
    pub fn fill_ahead() {}
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub use glibc::*;
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub use other::*;
