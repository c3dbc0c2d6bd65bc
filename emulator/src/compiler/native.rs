//! Makes host code and enters it. Running generated code cannot be done safely, so `unsafe` is allowed here.
//!
//! What makes it sound is that compiled code touches only the [`Cpu`], the room of the call stack that it is
//! given, and guest memory that the cache of pages vouches for. It jumps only through the table of entries.

#![allow(unsafe_code)]

use std::mem::ManuallyDrop;

use addend_isa::uop::Slot;
use cranelift_codegen::Context;
use cranelift_codegen::ir::Function;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, default_libcall_names};
use typed_arena::Arena;

use super::emit::{self, Host};
use super::link::{Exit, settle_flags};
use super::{MOST_INSTRUCTIONS, Region, Settings};
use crate::Frame;
use crate::calls::{CallStack, MOST_FRAMES};
use crate::cpu::Cpu;
use crate::interpreter::Place;

/// The address of a region's host code. It is good for as long as the [`super::Compiler`] that gave it.
#[derive(Clone, Copy)]
pub(crate) struct Entry(usize);

/// Takes the processor, the space, the place's key and the entry.
type Enter = unsafe extern "C" fn(*mut Cpu, usize, u64, usize) -> *const Exit;

pub(crate) struct Runner {
    enter: Enter,
    /// A guess at the entry for each address. A region returns at once if it is not the one that was meant.
    entries: Vec<usize>,
    recorded: usize,
}

pub(super) struct Backend {
    module: ManuallyDrop<JITModule>,
    context: Context,
    host: Host,
    /// What the code points to.
    regions: Vec<Region>,
    exits: Arena<Exit>,
}

impl Backend {
    pub fn new(settings: Settings) -> Option<(Backend, Runner)> {
        let mut flags = settings::builder();
        flags.set("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }).ok()?;
        flags.set("unwind_info", "false").ok()?;
        flags.enable("enable_pinned_reg").ok()?;
        // Tail calls need it.
        flags.enable("preserve_frame_pointers").ok()?;
        let isa = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
        let has = |name| isa.isa_flags().iter().any(|flag| flag.name == name && flag.as_bool() == Some(true));
        if isa.name() != "aarch64" && !has("has_sse42") {
            return None;
        }
        let (mut entries, recorded) = (vec![0; emit::ENTRIES], settings.recorded.len());
        let host = Host {
            settings,
            convention: isa.default_call_conv(),
            has_fma: isa.has_native_fma(),
            entries: entries.as_mut_ptr().expose_provenance(),
            preserve: 0,
        };
        let module = ManuallyDrop::new(JITModule::new(JITBuilder::with_isa(isa, default_libcall_names())));
        let mut backend =
            Backend { module, context: Context::new(), host, regions: Vec::new(), exits: Arena::new() };
        let (enter, missing) =
            (backend.define(emit::enter(&backend.host))?, backend.define(emit::missing())?);
        let preserve = backend.define(emit::preserve(&backend.host))?;
        backend.module.finalize_definitions().ok()?;
        backend.host.preserve = backend.address(preserve);
        entries.fill(backend.address(missing));
        // SAFETY: `emit::enter` gives the function this signature.
        let enter =
            unsafe { std::mem::transmute::<*const u8, Enter>(backend.module.get_finalized_function(enter)) };
        Some((backend, Runner { enter, entries, recorded }))
    }

    fn define(&mut self, function: Function) -> Option<FuncId> {
        self.context.clear();
        self.context.func = function;
        let id = self.module.declare_anonymous_function(&self.context.func.signature).ok()?;
        let outcome = self.module.define_function(id, &mut self.context);
        debug_assert!(outcome.is_ok(), "{outcome:?}\n{}", self.context.func);
        outcome.ok().map(|()| id)
    }

    fn address(&self, id: FuncId) -> usize {
        self.module.get_finalized_function(id).expose_provenance()
    }

    /// A region that gets no entry is left to the interpreter.
    pub fn compile(&mut self, regions: impl IntoIterator<Item = Region>) -> Vec<(Place, Option<Entry>)> {
        let define = |region: Region| {
            let (place, function) = (region.entry(), emit::region(&self.host, &region, &self.exits));
            self.regions.push(region);
            (place, self.define(function))
        };
        let defined: Vec<_> = regions.into_iter().map(define).collect();
        let is_ready = self.module.finalize_definitions().is_ok();
        let entry = |id: Option<FuncId>| id.filter(|_| is_ready).map(|id| Entry(self.address(id)));
        defined.into_iter().map(|(place, id)| (place, entry(id))).collect()
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        // SAFETY: the `Compiler` that holds the only `Runner` shares this backend, so it has gone too.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}

impl Runner {
    /// Lets compiled code jump straight to a region.
    pub fn publish(&mut self, place: Place, entry: Entry) {
        self.entries[emit::entry_index(place.address)] = entry.0;
    }

    /// Runs from the region at the processor's place, but not past `horizon` nor to a call stack shallower than
    /// `depth`. Gives `None` if it stopped only because the next place has no code or the time is short.
    #[inline]
    pub fn run(
        &mut self,
        entry: Entry,
        cpu: &mut Cpu,
        calls: &mut CallStack,
        horizon: u64,
        depth: usize,
    ) -> Option<Exit> {
        const ROOM: usize = 64;
        self.publish(cpu.place(), entry);
        let (count, floor) = (calls.frames.len(), depth.saturating_sub(calls.dropped).min(MOST_FRAMES));
        assert_eq!(calls.values.len(), count * self.recorded);
        let most = MOST_FRAMES.min(2 * count + ROOM);
        calls.frames.reserve(most - count);
        calls.values.reserve((most - count) * self.recorded);
        let (start, link) = (calls.frames.as_mut_ptr().expose_provenance(), &mut cpu.link);
        [link.frames_start, link.frames_end, link.frames_floor, link.frames_limit] =
            [0, count, floor, most].map(|index| start + index * size_of::<Frame>());
        link.values_end = calls.values.as_mut_ptr().expose_provenance() + size_of_val(&calls.values[..]);
        link.time_limit = horizon.saturating_sub(MOST_INSTRUCTIONS as u64);
        let space = cpu.memory.space().expose();
        let key = emit::key(cpu[Slot::PC], cpu[Slot::CONTEXT]);
        // SAFETY: the entry and any exit live as long as `self`. The code fills in each frame that it pushes, and
        // its registers, and stays within the room that was reserved for both.
        let exit = unsafe {
            let exit = (self.enter)(cpu, space, key, entry.0).as_ref().copied();
            calls.frames.set_len((cpu.link.frames_end - start) / size_of::<Frame>());
            calls.values.set_len(calls.frames.len() * self.recorded);
            exit
        };
        settle_flags(cpu);
        exit
    }
}
