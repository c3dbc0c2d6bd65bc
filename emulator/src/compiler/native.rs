//! Makes host code and enters it. Running generated code cannot be done safely, so `unsafe` is allowed here.
//!
//! What makes it sound is that compiled code touches only the [`Cpu`], the room of the call stack that it is
//! given, and guest memory that the cache of pages vouches for. It jumps only through links and guesses, and its
//! calls stop nesting on the host's stack before they could fill that room.

#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::sync::Mutex;

use addend_isa::uop::Slot;
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{Function, Signature};
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, default_libcall_names};
use typed_arena::Arena;

use super::emit::{self, Host};
use super::link::{Exit, settle_flags};
use super::links::{GUESSES, Links, guess_index};
use super::{Batch, MOST_INSTRUCTIONS, Region, Settings};
use crate::Frame;
use crate::calls::{CallStack, MOST_FRAMES};
use crate::cpu::Cpu;
use crate::interpreter::{Ending, Place};

/// How much of the host's stack compiled calls may nest in, and the least that each takes of it.
const STACK_ROOM: usize = 512 << 10;
const SMALLEST_CALL: usize = 16;
/// Enough for the constants that follow any function.
const ALIGNMENT: u64 = 32;
const FRAME_SIZE: usize = size_of::<Frame>();

/// The address of a region's host code. It is good for as long as the [`super::Compiler`] that gave it.
#[derive(Clone, Copy)]
pub(crate) struct Entry(usize);

/// Takes the processor, the space, the place's key and the entry.
type Enter = unsafe extern "C" fn(*mut Cpu, usize, u64, usize) -> *const Exit;

pub(crate) struct Runner {
    enter: Enter,
    guesses: Vec<usize>,
    recorded: usize,
    is_watched: bool,
}

/// The threads that compile share it.
pub(super) struct Backend {
    isa: OwnedTargetIsa,
    host: Host,
    store: Mutex<Store>,
}

/// The code, and what it points to.
struct Store {
    module: ManuallyDrop<JITModule>,
    links: Links,
    regions: Vec<Region>,
    exits: Arena<Exit>,
}

/// A function's machine code, which runs wherever it is put.
struct Compiled {
    signature: Signature,
    bytes: Vec<u8>,
}

fn compile(isa: &dyn TargetIsa, context: &mut Context, function: Function) -> Option<Compiled> {
    context.clear();
    context.func = function;
    let signature = context.func.signature.clone();
    let outcome = context.compile(isa, &mut ControlPlane::default());
    debug_assert!(outcome.is_ok(), "{outcome:?}");
    let buffer = Some(&outcome.ok()?.buffer).filter(|buffer| buffer.relocs().is_empty())?;
    Some(Compiled { signature, bytes: buffer.data().to_vec() })
}

impl Store {
    /// Makes functions ready to run, and gives their addresses.
    fn place<'c>(&mut self, functions: impl IntoIterator<Item = &'c Compiled>) -> Option<Vec<usize>> {
        let define = |function: &Compiled| {
            let id = self.module.declare_anonymous_function(&function.signature).ok()?;
            self.module.define_function_bytes(id, ALIGNMENT, &function.bytes, &[]).ok().map(|()| id)
        };
        let ids: Vec<FuncId> = functions.into_iter().map(define).collect::<Option<_>>()?;
        self.module.finalize_definitions().ok()?;
        Some(ids.into_iter().map(|id| self.module.get_finalized_function(id).expose_provenance()).collect())
    }
}

impl Backend {
    pub fn new(settings: Settings) -> Option<(Backend, Runner)> {
        let mut flags = settings::builder();
        flags.set("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }).ok()?;
        flags.set("unwind_info", "false").ok()?;
        // Tail calls need it.
        flags.enable("preserve_frame_pointers").ok()?;
        let isa = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
        let has = |name| isa.isa_flags().iter().any(|flag| flag.name == name && flag.as_bool() == Some(true));
        if isa.name() != "aarch64" && !has("has_sse42") {
            return None;
        }
        let (mut guesses, recorded) = (vec![0; GUESSES], settings.recorded.len());
        let is_watched = recorded != 0 || settings.checks_recorded;
        let mut host = Host {
            settings,
            convention: isa.default_call_conv(),
            has_fma: isa.has_native_fma(),
            guesses: guesses.as_mut_ptr().expose_provenance(),
            preserve: 0,
        };
        let module = JITModule::new(JITBuilder::with_isa(isa.clone(), default_libcall_names()));
        let (links, regions, exits) = Default::default();
        let mut store = Store { module: ManuallyDrop::new(module), links, regions, exits };
        let mut context = Context::new();
        let [enter, missing, preserve] = [emit::enter(&host), emit::missing(), emit::preserve(&host)]
            .map(|function| compile(&*isa, &mut context, function));
        let [enter, missing, preserve] = store.place(&[enter?, missing?, preserve?])?.try_into().ok()?;
        (host.preserve, store.links.missing) = (preserve, missing);
        guesses.fill(missing);
        // SAFETY: `emit::enter` gives the function this signature.
        let enter =
            unsafe { std::mem::transmute::<*const u8, Enter>(std::ptr::with_exposed_provenance(enter)) };
        Some((
            Backend { isa, host, store: Mutex::new(store) },
            Runner { enter, guesses, recorded, is_watched },
        ))
    }

    fn compile_region(&self, context: &mut Context, region: Region) -> Option<(Compiled, Vec<Place>)> {
        let (function, places) = {
            let store = &mut *self.store.lock().ok()?;
            emit::region(&self.host, store.regions.push_mut(region), &mut store.links, &store.exits)
        };
        Some((compile(&*self.isa, context, function)?, places))
    }

    /// A region that cannot be compiled is left to the interpreter.
    pub fn compile(&self, context: &mut Context, regions: impl IntoIterator<Item = Region>) -> Batch {
        let compiled: Vec<_> =
            regions.into_iter().map(|region| self.compile_region(context, region)).collect();
        let mut batch = Batch { regions: compiled.len() as u32, entries: Vec::new() };
        let Ok(mut store) = self.store.lock() else { return batch };
        let addresses = store.place(compiled.iter().flatten().map(|(function, _)| function));
        for (code, (_, places)) in addresses.into_iter().flatten().zip(compiled.iter().flatten()) {
            let taken = places.iter().filter(|&&place| store.links.offer(place, code, place == places[0]));
            batch.entries.extend(taken.map(|&place| (place, Entry(code))));
        }
        batch
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // SAFETY: the `Compiler` that holds the only `Runner` shares its backend, so it has gone too.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}

impl Runner {
    /// Lets compiled code reach a region by a computed address.
    pub fn publish(&mut self, place: Place, entry: Entry) {
        self.guesses[guess_index(place.address)] = entry.0;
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
        self.publish(cpu.place(), entry);
        let count = calls.frames.len();
        assert_eq!(calls.values.len(), count * self.recorded);
        // Compiled code would end a call of its own without looking at the depth.
        let most =
            if depth > calls.depth() { count } else { MOST_FRAMES.min(count + STACK_ROOM / SMALLEST_CALL) };
        calls.frames.reserve(most - count);
        calls.values.reserve((most - count) * self.recorded);
        cpu.link.floats_are_plain = cpu.float_env().is_plain();
        let (start, link) = (calls.frames.as_mut_ptr().expose_provenance(), &mut cpu.link);
        [link.frames_start, link.frames_end] = [0, count].map(|index| start + index * FRAME_SIZE);
        link.stack_room = (most - count) * SMALLEST_CALL;
        link.values_end = calls.values.as_mut_ptr().expose_provenance() + size_of_val(&calls.values[..]);
        link.time_limit = horizon.saturating_sub(MOST_INSTRUCTIONS as u64);
        let space = cpu.memory.space().expose();
        // Only the machine ends a call that the debugger looks at.
        let floor = if self.is_watched {
            usize::MAX
        } else {
            start + depth.saturating_sub(calls.dropped).min(MOST_FRAMES) * FRAME_SIZE
        };
        let mut code = entry.0;
        // SAFETY: the code and any exit live as long as `self`. The code fills in each frame that it pushes, and
        // its registers, and stays within the room that was reserved for both. A frame is read only below the end.
        let exit = unsafe {
            let exit = loop {
                let exit = (self.enter)(cpu, space, emit::key(cpu.place()), code).as_ref();
                // In deep recursion most returns are from calls whose frames on the host have been unwound.
                let (end, pc) = (cpu.link.frames_end, cpu[Slot::PC]);
                let is_usual = exit.is_some_and(|exit| exit.ending == Some(Ending::Return))
                    && end > floor
                    && (*std::ptr::with_exposed_provenance::<Frame>(end - FRAME_SIZE)).return_address == pc;
                if !is_usual {
                    break exit.copied();
                }
                cpu.link.frames_end -= FRAME_SIZE;
                code = self.guesses[guess_index(pc)];
            };
            calls.frames.set_len((cpu.link.frames_end - start) / FRAME_SIZE);
            calls.values.set_len(calls.frames.len() * self.recorded);
            exit
        };
        settle_flags(cpu);
        // Compiled code asks for more than it is sure to access, so the interpreter may not bring all of it in.
        for distance in exit.and_then(|exit| exit.missed).into_iter().flatten() {
            cpu.memory.cache(cpu.link.missed_base.wrapping_add_signed(distance));
        }
        exit
    }
}
