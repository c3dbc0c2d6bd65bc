//! Decides what is worth compiling, from how blocks have run.

use std::cell::Cell;
use std::sync::Arc;

use addend_isa::lift::{Processor, RegisterGroup, slots};
use addend_isa::uop::Slot;

use super::{Block, Code, Instruction};
use crate::Engine;
use crate::compiler::{Batch, Compiler, Counts, Region, Settings};
use crate::cpu::Cpu;

/// A block that has been entered this often starts a region.
const HOT: u32 = 400;
/// A block joins another's region if it has been entered this often, and is not in this many already.
const WARM: u32 = 6;
const MOST_COPIES: u8 = 2;
/// A program that ends sooner than this never pays for starting the compiler.
const EARLIEST: u64 = 1 << 19;

#[derive(Default)]
pub(crate) struct Heat {
    runs: Cell<u32>,
    /// The count of runs at which to look at the block again.
    due: Cell<u32>,
    /// How many runs have ended at each instruction.
    ends: Box<[Cell<u32>]>,
    copies: Cell<u8>,
    /// The number of the last region that was asked for with the block in it.
    region: Cell<u32>,
    starts_region: Cell<bool>,
}

impl Heat {
    pub(super) fn new(engine: Engine, length: usize) -> Heat {
        let due = match engine {
            Engine::Adaptive => HOT,
            Engine::Interpreter => u32::MAX,
            Engine::Compiler => 0,
        };
        Heat { due: due.into(), ends: vec![Cell::new(0); length].into(), ..Heat::default() }
    }

    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.runs.get() == self.due.get()
    }

    #[inline(always)]
    pub fn note_run(&self, last_instruction: u8) {
        self.runs.set(self.runs.get().wrapping_add(1));
        self.ends.get(usize::from(last_instruction)).inspect(|ends| ends.set(ends.get().wrapping_add(1)));
    }
}

impl Block {
    /// The instructions that have run, or `all` of them.
    fn profile(&self, all: bool) -> impl Iterator<Item = (&Arc<Instruction>, Counts)> {
        let mut left = u64::from(self.heat.runs.get()) + u64::from(all);
        let counts = self.heat.ends.iter().map(move |ends| {
            let counts = Counts { runs: left, taken: ends.get().into() };
            left = left.saturating_sub(counts.taken);
            counts
        });
        self.instructions.iter().zip(counts).take_while(|(_, counts)| counts.runs != 0)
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
        self.install_regions();
        if let Some(batch) = self.compiler.as_mut().and_then(Compiler::help) {
            self.install(batch);
        }
        let Some(Block { heat, entry, .. }) = self.blocks.get(place) else { return };
        heat.due.set(heat.runs.get().wrapping_add(HOT));
        if self.engine == Engine::Interpreter || heat.starts_region.get() || time < EARLIEST && !is_eager {
            return;
        }
        if self.compiler.is_none() {
            self.compiler = Compiler::new(self.settings(cpu.memory.space().mask()));
        }
        let Some(compiler) = &mut self.compiler else { return self.engine = Engine::Interpreter };
        // A region that is on its way may be about to take most of these runs.
        if heat.region.get() > compiler.finished || entry.get().is_some() {
            return;
        }
        let take = |next| {
            let joins = |Block { heat, needs, .. }: &&Block| {
                let is_free = heat.runs.get() >= WARM && !heat.starts_region.get();
                *needs != u64::MAX
                    && (next == place || (is_free || is_eager) && heat.copies.get() < MOST_COPIES)
            };
            let block = self.blocks.get(next).filter(joins)?;
            block.heat.copies.set(block.heat.copies.get().saturating_add(1));
            block.heat.region.set(if is_eager { 0 } else { compiler.requested + 1 });
            Some(block.profile(is_eager))
        };
        let region =
            Region::grow(place, take, |next| self.blocks.get(next).map_or(&[], |block| &block.instructions));
        heat.starts_region.set(true);
        if is_eager {
            let batch = compiler.compile_now(region);
            self.install(batch);
        } else {
            compiler.request(region);
        }
    }

    /// Makes blocks of what this one branches to, so that they can join its region before they have run.
    fn translate_targets(&mut self, cpu: &mut Cpu) {
        let instructions = self.blocks.get(cpu.place()).into_iter().flat_map(|block| &block.instructions);
        let targets = instructions.flat_map(|instruction| {
            instruction.successors().filter(|&place| place != instruction.next || instruction.calls())
        });
        for place in targets.collect::<Vec<_>>() {
            // Code that cannot run faults when it is reached.
            let _ = self.block(&mut cpu.memory, place, false);
        }
    }

    fn settings(&self, place_mask: u64) -> Settings {
        let (processor, probes) = (self.processor, &self.probes);
        let registers = processor.registers();
        let narrow = registers.iter().filter(|it| it.group == RegisterGroup::General && it.bits <= 32);
        // Frames are made from these two, and faults are explained with them.
        let lasting = [processor.stack_pointer(), processor.link_register()];
        let droppable = (0..slots::FLAGS.0).map(Slot).filter(|slot| !lasting.contains(slot)).collect();
        // A Cortex-M stacks its registers for the firmware to see, and IR's values are shown with a fault.
        let is_watched = processor == Processor::CortexM || probes.ir.is_some() || !self.recorded.is_empty();
        Settings {
            address_bits: processor.bits(),
            place_mask,
            stack_pointer: processor.stack_pointer(),
            vector_slots: processor.vector_slots(),
            narrow_slots: narrow.flat_map(|register| register.slots()).collect(),
            droppable: (probes.drops_dead_values && !is_watched).then_some(droppable),
            checks_stack_alignment: probes.stack_alignment,
            recorded: self.recorded.clone(),
            checks_recorded: probes.callee_saved,
        }
    }

    /// Starts to use the regions that have been compiled since the last call.
    #[inline]
    pub(super) fn install_regions(&mut self) {
        while let Some(batch) = self.compiler.as_mut().and_then(Compiler::collect) {
            self.install(batch);
        }
    }

    fn install(&mut self, batch: Batch) {
        for (place, entry) in batch.entries {
            self.blocks.get(place).inspect(|block| block.entry.set(Some(entry)));
            self.compiler.iter_mut().for_each(|compiler| compiler.runner.publish(place, entry));
        }
    }
}
