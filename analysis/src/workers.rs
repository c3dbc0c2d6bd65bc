//! The threads for work on many files. Work on a few never starts them.

use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The stack for a thread that runs queries. The readers recurse, each within a limit that fits in this.
pub const STACK_SIZE: usize = 16 << 20;

static POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
    ThreadPoolBuilder::new().stack_size(STACK_SIZE).build().expect("threads can be started")
});

/// Works in parallel if there are at least `enough` items.
pub fn map<T: Sync, U: Send>(items: &[T], enough: usize, work: impl Fn(&T) -> U + Sync + Send) -> Vec<U> {
    if items.len() < enough {
        return items.iter().map(work).collect();
    }
    // Files differ too much in size to be handed out in batches.
    POOL.install(|| items.par_iter().with_max_len(1).map(work).collect())
}

/// Frees a large value without making anybody wait for it.
pub fn discard(value: impl Send + 'static) {
    POOL.spawn(move || drop(value));
}
