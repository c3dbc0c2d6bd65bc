//! Translates guest code to blocks of steps, and keeps them.
//!
//! A block is a run of instructions that is entered at its top and may be left at any branch. An instruction
//! that the machine has to look at, because it has a breakpoint or writes a watched register, is a block of
//! its own, so the others run with no checks at all.

mod step;

use addend_isa::lift::{Context, Lifted, Processor, lift};
use addend_isa::uop::{IntOp, Op, Slot, Transfer, Trap, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use step::{Ending, Exit};
use step::{Step, Steps};

use crate::cpu::Cpu;
use crate::memory::Memory;
use crate::{Access, Fault, WatchId};

const MOST_INSTRUCTIONS: usize = 48;
const MOST_STEPS: usize = 160;
/// Past this many blocks we start afresh, which bounds memory for a guest that keeps jumping to new places.
const MOST_BLOCKS: usize = 200_000;
const RECENT: usize = 1 << 13;

/// Where an instruction is, and how to decode it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub address: u64,
    pub context: Context,
}

pub(crate) struct Block {
    start: Place,
    steps: Box<[Step]>,
    /// Of each instruction, and of the one after the last.
    pub places: Box<[Place]>,
    /// How many instructions must be allowed for this block to be run freely: all there are, if it is one
    /// that the machine has to look at.
    pub needs: u64,
}

impl Block {
    #[inline(always)]
    pub fn run(&self, cpu: &mut Cpu) -> Exit {
        step::run(cpu, &self.steps)
    }
}

/// What translated code has to check or stop for.
#[derive(Default)]
pub(crate) struct Probes {
    pub breakpoints: FxHashSet<u64>,
    pub watched_slots: Vec<(Slot, WatchId)>,
    pub stack_alignment: bool,
    /// Treat a branch to itself as waiting for an interrupt.
    pub idle_loops: bool,
    /// The LLVM IR in the image, and whether its undefined behavior stops the machine.
    pub ir: Option<crate::ir::Program>,
    pub undefined_behavior: bool,
}

pub(crate) struct Code {
    processor: Processor,
    probes: Probes,
    blocks: Vec<Block>,
    /// By where they start, and whether they are cut to one instruction.
    index: FxHashMap<(Place, bool), u32>,
    /// A guess at the block for each address, to be checked.
    recent: Box<[u32; RECENT]>,
    stale: bool,
}

impl Code {
    pub fn new(processor: Processor) -> Code {
        let (blocks, index, probes) = Default::default();
        Code { processor, probes, blocks, index, recent: Box::new([0; RECENT]), stale: false }
    }

    pub fn probes(&self) -> &Probes {
        &self.probes
    }

    pub fn probes_mut(&mut self) -> &mut Probes {
        self.stale = true;
        &mut self.probes
    }

    /// Drops every block if any is out of date.
    #[inline]
    pub fn refresh(&mut self, memory: &mut Memory) {
        if self.stale || memory.code_changed || self.blocks.len() > MOST_BLOCKS {
            self.blocks.clear();
            self.index.clear();
            self.stale = false;
            memory.forget_code();
        }
    }

    #[inline(always)]
    pub fn recent(&self, place: Place) -> Option<&Block> {
        let guess = self.recent[(place.address / 2) as usize % RECENT];
        self.blocks.get(guess as usize).filter(|block| block.start == place)
    }

    /// The block at a place: as long as can be, or else `single`, of one instruction.
    pub fn block(&mut self, memory: &mut Memory, place: Place, single: bool) -> Result<&Block, Fault> {
        let index = match self.index.get(&(place, single)) {
            Some(&index) => index,
            None => {
                self.blocks.push(self.translate(
                    memory,
                    place,
                    if single { 1 } else { MOST_INSTRUCTIONS },
                )?);
                self.index.insert((place, single), self.blocks.len() as u32 - 1);
                self.blocks.len() as u32 - 1
            }
        };
        if !single {
            self.recent[(place.address / 2) as usize % RECENT] = index;
        }
        Ok(&self.blocks[index as usize])
    }

    fn translate(&self, memory: &mut Memory, start: Place, most: usize) -> Result<Block, Fault> {
        let mut steps = Steps::default();
        let mut places = vec![start];
        let (mut place, mut stack_is_aligned, mut alone) = (start, false, false);
        while places.len() <= most && steps.steps.len() < MOST_STEPS && !alone {
            let lifted = match fetch(self.processor, &self.probes, memory, place) {
                Ok(lifted) => lifted,
                Err(fault) if place == start => return Err(fault),
                Err(_) => break,
            };
            let watched = lifted.ops.iter().any(|op| self.watcher(op).is_some());
            if watched || self.probes.breakpoints.contains(&place.address) {
                if place != start {
                    break;
                }
                alone = true;
            }
            steps.instruction = places.len() as u8 - 1;
            let spin = Op::Jump { target: place.address.into(), transfer: Transfer::Jump };
            if self.probes.idle_loops && lifted.ops == [spin] {
                steps.add(Op::Trap { when: Value::Const(1), trap: Trap::Wait });
                memory.mark_code(place.address..place.address + u64::from(lifted.size));
                places.push(place);
                break;
            }
            for op in &lifted.ops {
                self.check_stack(op, &mut stack_is_aligned, &mut steps);
                steps.add(*op);
                if let Some(id) = self.watcher(op) {
                    steps.hit_watch(id);
                }
            }
            place = Place { address: place.address + u64::from(lifted.size), context: lifted.next_context };
            places.push(place);
            if lifted.ops.last().is_some_and(Op::always_leaves) {
                break;
            }
        }
        steps.add(Op::Jump { target: place.address.into(), transfer: Transfer::Jump });
        memory.mark_code(start.address..place.address);
        let needs = if alone { u64::MAX } else { places.len() as u64 - 1 };
        Ok(Block { start, steps: steps.steps.into(), places: places.into(), needs })
    }

    fn watcher(&self, op: &Op) -> Option<WatchId> {
        self.probes.watched_slots.iter().find(|(slot, _)| op.writes().contains(slot)).map(|(_, id)| *id)
    }

    /// Checks the stack pointer before an access through it, unless this block already knows that it is aligned.
    fn check_stack(&self, op: &Op, is_aligned: &mut bool, steps: &mut Steps) {
        let sp = self.processor.stack_pointer();
        if let Op::Load { base, .. } | Op::Store { base, .. } = *op
            && self.probes.stack_alignment
            && base == sp.into()
            && !std::mem::replace(is_aligned, true)
        {
            steps.check_stack_alignment(sp);
        }
        if op.writes().contains(&sp) {
            *is_aligned &= matches!(*op, Op::Int { op: IntOp::Add | IntOp::Sub, a, b: Value::Const(b), .. }
                if a == sp.into() && b % 16 == 0);
        }
    }
}

/// Lifts the instruction at a place, if it may be run.
pub(crate) fn fetch(
    processor: Processor,
    probes: &Probes,
    memory: &Memory,
    Place { address, context }: Place,
) -> Result<Lifted, Fault> {
    if processor == Processor::CortexM && !context.is_thumb() {
        return Err(Fault::NotThumb { address });
    }
    let unit = if context.is_thumb() { 2 } else { 4 };
    memory.check(Access::Execute, address, 1)?;
    if address >> 56 != 0 {
        return Err(Fault::Unmapped { access: Access::Execute, address });
    }
    if address % unit != 0 {
        return Err(Fault::MisalignedJump { address });
    }
    if let Some(lifted) =
        probes.ir.as_ref().and_then(|ir| ir.lift(Place { address, context }, probes.undefined_behavior))
    {
        return lifted;
    }
    let mut bytes = [0; 4];
    memory.peek(address, &mut bytes);
    let lifted = lift(processor, &bytes, address, context)?;
    memory.check(Access::Execute, address, lifted.size.into())?;
    Ok(lifted)
}
