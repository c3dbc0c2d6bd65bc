//! The machine as its users see it.

mod history;
mod ir;
mod run;
mod traps;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use addend_isa::Os;
use addend_isa::lift::{Context, Lifted, Processor, Register};
use addend_isa::uop::Slot;
use addend_linker_core::Image;

use self::history::{Edit, History};
use crate::bare::System;
use crate::calls::CallStack;
use crate::cpu::Cpu;
use crate::host::Host;
use crate::interpreter::{Code, fetch};
use crate::library::{self, Library};
use crate::linux::Process;
use crate::memory::WatchedRange;
use crate::semihosting::Semihosting;
use crate::{Access, Checks, Config, Fault, Frame, LoadError, Region, Stop};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WatchId(pub u32);

/// What to stop for. A write counts even if it changes nothing, and so does one made by a system call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Watch {
    Memory { range: Range<u64>, reads: bool, writes: bool },
    Register(Register),
}

/// The state outside the processor and its memory. It is part of each snapshot.
#[derive(Clone)]
struct World {
    process: Process,
    semihosting: Semihosting,
    library: library::State,
    calls: CallStack,
    system: System,
    exit_status: Option<i32>,
}

/// A program, stopped between two instructions.
pub struct Machine {
    cpu: Box<Cpu>,
    code: Code,
    world: World,
    host: Host,
    library: Option<Library>,
    history: Option<History>,
    os: Os,
    checks: Checks,
    interrupt: Arc<AtomicBool>,
}

impl Machine {
    /// Where a function that [`Machine::call`] starts returns to. Going on from there exits.
    pub const CALLER: u64 = 0xefff_fff0;

    /// Loads a program, and stops before its first instruction.
    pub fn new(image: &Image, config: Config) -> Result<Machine, LoadError> {
        let processor = Processor::of(&image.target);
        crate::interpreter::warm_up(processor, image);
        let mut cpu = Box::new(Cpu::new(processor, config.memory_limit).map_err(LoadError::Space)?);
        let os = crate::bare::system_of(image);
        let process = crate::load::load(&mut cpu, image, os, &config)?;
        let recorded = processor.callee_saved().filter(|_| config.history_limit.is_some()).collect();
        let world = World {
            process,
            semihosting: Semihosting::new(&config.arguments),
            library: library::State::default(),
            calls: CallStack::recording(recorded),
            system: System::default(),
            exit_status: None,
        };
        let mut machine = Machine {
            cpu,
            code: Code::new(processor, config.engine, world.calls.recorded.clone()),
            world,
            host: Host::new(config.console, &config.folders, config.history_limit.is_some())?,
            library: Library::find(image, &config.modules),
            history: config.history_limit.map(History::new),
            os,
            checks: config.checks,
            interrupt: config.interrupt,
        };
        // Apple's loader would call them whatever the entry point, and here only the library's `_start` does.
        let is_built_in = machine.library.as_ref().is_some_and(|library| library.has_stub_at(image.entry));
        if os == Os::Apple && !is_built_in && library::has_constructors(image) {
            return Err(LoadError::Constructors);
        }
        machine.world.process.descriptors.adopt_input(&mut machine.host);
        machine.code.probes_mut().idle_loops = machine.os == Os::None;
        machine.code.probes_mut().drops_dead_values =
            config.drops_dead_values && !machine.cpu.memory.has_writable_code;
        machine.code.probes_mut().ir = crate::ir::Program::find(
            image,
            &config.modules,
            machine.library.clone(),
            machine.history.is_some(),
        )?;
        // A Cortex-M has no register for the thread pointer, so firmware cannot set the one that IR reads.
        if machine.library.is_some() || processor == Processor::CortexM && !config.modules.is_empty() {
            crate::thread::start(&mut machine.cpu, image)?;
        }
        machine.set_checks(config.checks);
        machine.keep_history();
        Ok(machine)
    }

    /// Runs one instruction.
    pub fn step(&mut self) -> Stop {
        self.run(1)
    }

    /// Runs at most `limit` instructions. A breakpoint on the first of them does not stop it.
    pub fn run(&mut self, limit: u64) -> Stop {
        self.run_out(limit, 0)
    }

    /// Like [`Machine::run`], but also stops when a return leaves [`Machine::depth`] below `depth`.
    pub fn run_out(&mut self, limit: u64, depth: usize) -> Stop {
        crate::x86::explain(self.advance(self.cpu.time.saturating_add(limit), depth))
    }

    /// How many instructions have run. It names a moment for [`Machine::travel_to`].
    pub fn time(&self) -> u64 {
        self.cpu.time
    }

    pub fn exit_status(&self) -> Option<i32> {
        self.world.exit_status
    }

    pub fn processor(&self) -> Processor {
        self.cpu.processor
    }

    pub fn pc(&self) -> u64 {
        self.cpu[Slot::PC]
    }

    pub fn sp(&self) -> u64 {
        self.cpu.sp()
    }

    /// What decoding the next instruction depends on. [`Processor::mode`] gives its instruction set.
    pub fn context(&self) -> Context {
        self.cpu.place().context
    }

    pub fn next_instruction(&self) -> Result<Lifted, Fault> {
        fetch(self.cpu.processor, self.code.probes(), &self.cpu.memory, self.cpu.place())
    }

    /// Every register's bits, for [`Register::read`].
    pub fn slots(&self) -> &[u64; 256] {
        &self.cpu.slots
    }

    /// Reads a register that [`Processor::register`] found.
    #[inline]
    pub fn register(&self, register: &Register) -> u128 {
        register.read(&self.cpu.slots)
    }

    /// Sets a register, `pc` included. Like every change, it drops the history after this moment.
    pub fn set_register(&mut self, register: &Register, value: u128) {
        self.edit(Edit::Register(register.clone(), value));
    }

    /// Reads memory whatever its permissions, with no effect on the program or on watchpoints.
    pub fn read_memory(&self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.check_mapped(Access::Read, address, bytes.len())?;
        self.cpu.memory.peek(address, bytes);
        Ok(())
    }

    /// Writes memory whatever its permissions.
    pub fn write_memory(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.check_mapped(Access::Write, address, bytes.len())?;
        self.cpu.memory.poke(address, bytes)?;
        self.edit(Edit::Memory(address, bytes.to_vec()));
        Ok(())
    }

    fn check_mapped(&self, access: Access, address: u64, size: usize) -> Result<(), Fault> {
        match self.cpu.memory.check(Access::Read, address, size) {
            Err(Fault::Unmapped { address, .. } | Fault::StackOverflow { address }) => {
                Err(Fault::Unmapped { access, address })
            }
            _ => Ok(()),
        }
    }

    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        self.cpu.memory.map().regions()
    }

    /// Maps `size` zero bytes, with no memory on either side, and gives their address.
    pub fn allocate(&mut self, size: u64) -> Option<u64> {
        const PAGE: u64 = crate::memory::PAGE_SIZE;
        let size = crate::memory::round_up_to_page(size.max(1));
        let start = self.cpu.memory.map().find_free(size.checked_add(2 * PAGE)?, 0xa000_0000)? + PAGE;
        self.edit(Edit::Map(start..start + size));
        Some(start)
    }

    /// Makes a call from [`Machine::CALLER`] to a function, whose address is odd if it is Thumb code.
    /// Set its arguments with [`Machine::set_register`].
    pub fn call(&mut self, function: u64) {
        self.edit(Edit::Call(function));
    }

    /// The calls that have not returned, from the outermost to the innermost.
    pub fn frames(&self) -> &[Frame] {
        &self.world.calls.frames
    }

    /// How many calls have not returned. Very deep recursion keeps only the innermost [`Machine::frames`].
    pub fn depth(&self) -> usize {
        self.world.calls.depth()
    }

    /// The callee-saved registers as they were when a frame was called. Recorded only with history.
    pub fn saved_registers(&self, frame_index: usize) -> impl Iterator<Item = (Slot, u64)> {
        self.world.calls.saved(frame_index)
    }

    /// Replaces the breakpoints.
    pub fn set_breakpoints(&mut self, addresses: impl IntoIterator<Item = u64>) {
        let addresses = addresses.into_iter().collect();
        if addresses != self.code.probes().breakpoints {
            self.code.probes_mut().breakpoints = addresses;
        }
    }

    pub fn has_breakpoint(&self, address: u64) -> bool {
        self.code.probes().breakpoints.contains(&address)
    }

    /// Replaces the watchpoints. Each one's [`WatchId`] is its index here.
    pub fn set_watches(&mut self, watches: &[Watch]) {
        let (mut ranges, mut slots) = (Vec::new(), Vec::new());
        for (id, watch) in (0..).map(WatchId).zip(watches) {
            match watch.clone() {
                Watch::Memory { range, reads, writes } => {
                    ranges.push(WatchedRange { id, range, reads, writes })
                }
                Watch::Register(register) => slots.extend(register.slots().map(|slot| (slot, id))),
            }
        }
        self.cpu.memory.set_watched(ranges);
        if slots != self.code.probes().watched_slots {
            self.code.probes_mut().watched_slots = slots;
        }
    }

    pub fn set_checks(&mut self, checks: Checks) {
        // A call that pushes its return address leaves the stack pointer lower than its return does.
        let pushes =
            matches!(self.cpu.processor, Processor::Custom(custom) if custom.convention.link.is_none());
        let checks = Checks { callee_saved: checks.callee_saved && !pushes, ..checks };
        self.checks = checks;
        let alignment = checks.stack_alignment && self.cpu.processor == Processor::AArch64;
        if alignment != self.code.probes().stack_alignment {
            self.code.probes_mut().stack_alignment = alignment;
        }
        if self.code.probes().ir.is_some()
            && checks.undefined_behavior != self.code.probes().undefined_behavior
        {
            self.code.probes_mut().undefined_behavior = checks.undefined_behavior;
            // IR is lifted with its checks in it.
            self.cpu.memory.code_changed = true;
        }
        if checks.callee_saved != self.code.probes().callee_saved {
            self.code.probes_mut().callee_saved = checks.callee_saved;
        }
    }
}
