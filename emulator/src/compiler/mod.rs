//! Compiles hot code to the host's own with Cranelift, from the micro-operations that the interpreter runs.
//!
//! Compiled code does only the common case. For anything else, such as a page that is not in the caches, it
//! returns with the state exactly as it is between two instructions, and the interpreter goes on from there. So
//! faults, watchpoints, history and changed code need nothing here, and a run never depends on what has been
//! compiled. That lets another thread do the compiling.

mod emit;
mod link;
mod native;
mod region;

use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use addend_isa::uop::Slot;

pub(crate) use self::link::Link;
use self::native::Backend;
pub(crate) use self::native::{Entry, Runner};
pub(crate) use self::region::{MOST_INSTRUCTIONS, Region};
use crate::interpreter::Place;

/// Regions that are compiled within this time share pages of host memory.
const BATCH: Duration = Duration::from_millis(4);

/// All that compiled code assumes about the machine.
#[derive(Clone)]
pub(crate) struct Settings {
    pub address_bits: u8,
    /// The bits of an address that give its place in the space.
    pub place_mask: u64,
    pub stack_pointer: Slot,
    /// The slots that are better kept in the host's vector registers, two to each.
    pub vector_slots: Range<Slot>,
    pub checks_stack_alignment: bool,
    /// The slots that are recorded at each call, and whether a return has to find them unchanged.
    pub recorded: Vec<Slot>,
    pub checks_recorded: bool,
}

pub(crate) struct Compiler {
    pub runner: Runner,
    /// Owns the code, so it has to live as long as anything can run that.
    backend: Arc<Mutex<Backend>>,
    requests: Sender<Region>,
    results: Receiver<Vec<(Place, Option<Entry>)>>,
    /// How many regions have been asked for, and how many of those are done. They are done in order.
    pub requested: u32,
    pub finished: u32,
}

impl Compiler {
    /// `None` on a host that cannot run compiled code.
    pub fn new(settings: Settings) -> Option<Compiler> {
        let (backend, runner) = Backend::new(settings)?;
        let backend = Arc::new(Mutex::new(backend));
        let ((requests, queue), (done, results)) = (channel(), channel());
        let shared = Arc::clone(&backend);
        std::thread::Builder::new()
            .name("compiler".to_owned())
            .spawn(move || serve(&shared, &queue, &done))
            .ok()?;
        Some(Compiler { runner, backend, requests, results, requested: 0, finished: 0 })
    }

    pub fn request(&mut self, region: Region) {
        self.requested += 1;
        // If the thread has gone, the interpreter goes on running the region.
        let _ = self.requests.send(region);
    }

    pub fn compile_now(&mut self, region: Region) -> Option<Entry> {
        self.backend.lock().ok()?.compile([region]).pop()?.1
    }

    /// The regions that have been done since the last call.
    #[inline]
    pub fn collect(&mut self) -> Vec<(Place, Option<Entry>)> {
        if self.finished == self.requested {
            return Vec::new();
        }
        let done: Vec<_> = self.results.try_iter().flatten().collect();
        self.finished += done.len() as u32;
        done
    }
}

fn serve(backend: &Mutex<Backend>, queue: &Receiver<Region>, done: &Sender<Vec<(Place, Option<Entry>)>>) {
    while let Ok(first) = queue.recv()
        && let Ok(mut backend) = backend.lock()
    {
        let start = Instant::now();
        let more = std::iter::from_fn(|| queue.recv_timeout(BATCH.checked_sub(start.elapsed())? / 4).ok());
        if done.send(backend.compile([first].into_iter().chain(more))).is_err() {
            return;
        }
    }
}
