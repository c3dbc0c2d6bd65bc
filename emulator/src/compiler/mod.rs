//! Compiles hot code to the host's own with Cranelift, from the micro-operations that the interpreter runs.
//!
//! Compiled code does only the common case. For anything else, such as a page that is not in the caches, it
//! returns with the state exactly as it is between two instructions, and the interpreter goes on from there. So
//! faults, watchpoints, history and changed code need nothing here, and a run never depends on what has been
//! compiled. That lets other threads do the compiling.

mod emit;
mod flow;
mod link;
mod links;
mod liveness;
mod native;
mod region;

use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use addend_isa::lift::SlotSet;
use addend_isa::uop::Slot;
use cranelift_codegen::Context;

pub(crate) use self::link::Link;
use self::native::Backend;
pub(crate) use self::native::{Entry, Runner};
pub(crate) use self::region::{Counts, MOST_INSTRUCTIONS, Region};
use crate::interpreter::Place;

/// Regions that are compiled within this time share pages of host memory.
const BATCH: Duration = Duration::from_millis(4);
/// The threads that only compile. They leave one core to the machine.
const MOST_THREADS: usize = 3;
/// With this many regions waiting, the machine gains more by compiling some than by interpreting them.
const LONGEST_QUEUE: u32 = 12;

/// All that compiled code assumes about the machine.
#[derive(Clone)]
pub(crate) struct Settings {
    pub address_bits: u8,
    /// The bits of an address that give its place in the space.
    pub place_mask: u64,
    pub stack_pointer: Slot,
    /// The slots that are better kept in the host's vector registers, two to each.
    pub vector_slots: Range<Slot>,
    /// The slots that never hold more than 32 bits.
    pub narrow_slots: SlotSet,
    /// The slots that, like the flags, may be left out of date while nothing is going to read them. `None` if
    /// everything has to be right wherever the machine stops.
    pub droppable: Option<SlotSet>,
    pub checks_stack_alignment: bool,
    /// The slots that are recorded at each call, and whether a return has to find them unchanged.
    pub recorded: Vec<Slot>,
    pub checks_recorded: bool,
}

/// What some regions have been compiled to.
pub(crate) struct Batch {
    regions: u32,
    /// The places that lead into their code from now on.
    pub entries: Vec<(Place, Entry)>,
}

/// A thread that has nothing to do holds its lock.
type Queue = Mutex<Receiver<Region>>;

pub(crate) struct Compiler {
    pub runner: Runner,
    /// Owns the code, so it has to live as long as anything can run that.
    backend: Arc<Backend>,
    requests: Sender<Region>,
    queue: Arc<Queue>,
    results: Receiver<Batch>,
    /// How many regions have been asked for, and how many are done. They are started in order.
    pub requested: u32,
    pub finished: u32,
}

impl Compiler {
    /// `None` on a host that cannot run compiled code.
    pub fn new(settings: Settings) -> Option<Compiler> {
        let (backend, runner) = Backend::new(settings)?;
        let ((requests, queue), (done, results)) = (channel(), channel());
        let (backend, queue) = (Arc::new(backend), Arc::new(Mutex::new(queue)));
        let cores = thread::available_parallelism().map_or(1, usize::from);
        for _ in 0..(cores - 1).clamp(1, MOST_THREADS) {
            let (backend, queue, done) = (Arc::clone(&backend), Arc::clone(&queue), done.clone());
            thread::Builder::new()
                .name("compiler".to_owned())
                .spawn(move || serve(&backend, &queue, &done))
                .ok()?;
        }
        Some(Compiler { runner, backend, requests, queue, results, requested: 0, finished: 0 })
    }

    pub fn request(&mut self, region: Region) {
        self.requested += 1;
        // If the threads have gone, the interpreter goes on running the region.
        let _ = self.requests.send(region);
    }

    pub fn compile_now(&mut self, region: Region) -> Batch {
        self.backend.compile(&mut Context::new(), [region])
    }

    /// Compiles a few of the regions that wait, if the other threads have fallen far behind.
    pub fn help(&mut self) -> Option<Batch> {
        let is_behind = self.requested - self.finished > LONGEST_QUEUE;
        let batch = is_behind.then(|| self.backend.compile(&mut Context::new(), waiting(&self.queue)))?;
        self.finished += batch.regions;
        Some(batch)
    }

    /// A batch that has been done since the last call.
    #[inline]
    pub fn collect(&mut self) -> Option<Batch> {
        if self.finished == self.requested {
            return None;
        }
        self.results.try_recv().ok().inspect(|batch| self.finished += batch.regions)
    }
}

/// The regions that wait, for as long as one batch may take.
fn waiting(queue: &Queue) -> impl Iterator<Item = Region> {
    let start = Instant::now();
    std::iter::from_fn(move || queue.try_lock().ok().filter(|_| start.elapsed() < BATCH)?.try_recv().ok())
}

/// Compiles until the machine has gone.
fn serve(backend: &Backend, queue: &Queue, done: &Sender<Batch>) -> Option<()> {
    let mut context = Context::new();
    loop {
        let first = queue.lock().ok()?.recv().ok()?;
        done.send(backend.compile(&mut context, [first].into_iter().chain(waiting(queue)))).ok()?;
    }
}
