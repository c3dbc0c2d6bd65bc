//! Decides what is worth compiling, from how blocks have run.

use std::cell::Cell;

use super::{Block, Code};
use crate::Engine;
use crate::compiler::{Compiler, Region, Settings};
use crate::cpu::Cpu;

/// A block that has been entered this often starts a region.
const HOT: u32 = 600;
/// A block joins another's region if it has been entered this often, and is not in this many already.
const WARM: u32 = 8;
const MOST_COPIES: u8 = 4;
/// A program that ends sooner than this never pays for starting the compiler.
const EARLIEST: u64 = 1 << 21;

#[derive(Default)]
pub(crate) struct Heat {
    runs: Cell<u32>,
    /// The count of runs at which to look at the block again.
    due: Cell<u32>,
    /// The index of the last instruction that has run.
    reached: Cell<u8>,
    copies: Cell<u8>,
    /// The number of the last region that was asked for with the block in it.
    region: Cell<u32>,
    starts_region: Cell<bool>,
}

impl Heat {
    pub(super) fn new(engine: Engine) -> Heat {
        let due = match engine {
            Engine::Adaptive => HOT,
            Engine::Interpreter => u32::MAX,
            Engine::Compiler => 0,
        };
        Heat { due: due.into(), ..Heat::default() }
    }

    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.runs.get() == self.due.get()
    }

    #[inline(always)]
    pub fn note_run(&self, last_instruction: u8) {
        self.runs.set(self.runs.get().wrapping_add(1));
        self.reached.set(self.reached.get().max(last_instruction));
    }
}

impl Code {
    /// Looks at the block at a place, which is due.
    #[cold]
    pub fn consider(&mut self, cpu: &mut Cpu) {
        let (place, time, is_eager) = (cpu.place(), cpu.time, self.engine == Engine::Compiler);
        if is_eager {
            self.translate_targets(cpu);
        }
        let Some(Block { heat, .. }) = self.blocks.get(place) else { return };
        heat.due.set(heat.runs.get().wrapping_add(HOT));
        if self.engine == Engine::Interpreter || heat.starts_region.get() || time < EARLIEST && !is_eager {
            return;
        }
        if self.compiler.is_none() {
            self.compiler = Compiler::new(self.settings(cpu.memory.space().mask()));
        }
        let Some(compiler) = &mut self.compiler else { return self.engine = Engine::Interpreter };
        // A region that is on its way may be about to take most of these runs.
        if heat.region.get() > compiler.finished {
            return;
        }
        let region = Region::grow(place, |next| {
            let joins = |Block { heat, needs, .. }: &&Block| {
                let is_free = heat.runs.get() >= WARM && !heat.starts_region.get();
                *needs != u64::MAX
                    && (next == place || (is_free || is_eager) && heat.copies.get() < MOST_COPIES)
            };
            let Some(Block { heat, instructions, .. }) = self.blocks.get(next).filter(joins) else {
                return &[];
            };
            heat.copies.set(heat.copies.get().saturating_add(1));
            heat.region.set(if is_eager { 0 } else { compiler.requested + 1 });
            if is_eager { instructions } else { &instructions[..=heat.reached.get().into()] }
        });
        heat.starts_region.set(true);
        if is_eager {
            self.blocks.get(place).inspect(|block| block.entry.set(compiler.compile_now(region)));
        } else {
            compiler.request(region);
        }
    }

    /// Makes blocks of what this one branches to, so that they can join its region before they have run.
    fn translate_targets(&mut self, cpu: &mut Cpu) {
        let instructions = self.blocks.get(cpu.place()).into_iter().flat_map(|block| &block.instructions);
        let targets = instructions
            .flat_map(|instruction| instruction.successors().filter(|&place| place != instruction.next));
        for place in targets.collect::<Vec<_>>() {
            // Code that cannot run faults when it is reached.
            let _ = self.block(&mut cpu.memory, place, false);
        }
    }

    fn settings(&self, place_mask: u64) -> Settings {
        Settings {
            address_bits: self.processor.bits(),
            place_mask,
            stack_pointer: self.processor.stack_pointer(),
            vector_slots: self.processor.vector_slots(),
            checks_stack_alignment: self.probes.stack_alignment,
            recorded: self.recorded.clone(),
            checks_recorded: self.probes.callee_saved,
        }
    }

    /// Starts to use the regions that have been compiled since the last call.
    #[inline]
    pub(super) fn install_regions(&mut self) {
        let Some(compiler) = &mut self.compiler else { return };
        for (place, entry) in compiler.collect() {
            self.blocks.get(place).inspect(|block| block.entry.set(entry));
            entry.inspect(|&entry| compiler.runner.publish(place, entry));
        }
    }
}
