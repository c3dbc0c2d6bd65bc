//! Translates guest code to blocks of steps, and keeps them.
//!
//! A block is a run of instructions that is entered at its top and may be left at any branch. An instruction
//! that the machine has to look at, because it has a breakpoint or writes a watched register, is a block of
//! its own, so the others run with no checks at all.

mod heat;
mod step;
mod warm_up;

use std::cell::Cell;
use std::sync::Arc;

use addend_isa::lift::{Context, Lifted, Processor, lift};
use addend_isa::uop::{IntOp, Op, Slot, Transfer, Trap, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use step::{Ending, Exit};
use step::{Step, Steps};

use self::heat::Heat;
pub(crate) use self::warm_up::warm_up;
use crate::compiler::{Compiler, Entry};
use crate::cpu::Cpu;
use crate::memory::Memory;
use crate::{Access, Engine, Fault, WatchId};

const MOST_INSTRUCTIONS: usize = 48;
const MOST_STEPS: usize = 160;
/// Past this many blocks we start afresh, which bounds memory for a guest that keeps jumping to new places.
const MOST_BLOCKS: usize = 100_000;
const RECENT: usize = 1 << 13;

/// Where an instruction is, and how to decode it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub address: u64,
    pub context: Context,
}

/// A lifted instruction. The blocks and regions that it is in share it.
pub(crate) struct Instruction {
    pub place: Place,
    /// Where control goes if it reaches the end of the operations.
    pub next: Place,
    pub ops: Box<[Op]>,
}

pub(crate) struct Block {
    start: Place,
    steps: Box<[Step]>,
    pub instructions: Box<[Arc<Instruction>]>,
    /// How many instructions must be allowed for this block to be run freely: all there are, if it is one
    /// that the machine has to look at.
    pub needs: u64,
    pub heat: Heat,
    /// The compiled region that starts here.
    pub entry: Cell<Option<Entry>>,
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
    pub callee_saved: bool,
    pub drops_dead_values: bool,
    /// Treat a branch to itself as waiting for an interrupt.
    pub idle_loops: bool,
    /// The LLVM IR in the image, and whether its undefined behavior stops the machine.
    pub ir: Option<crate::ir::Program>,
    pub undefined_behavior: bool,
}

pub(crate) struct Code {
    processor: Processor,
    engine: Engine,
    /// The slots that are recorded at each call.
    recorded: Vec<Slot>,
    probes: Probes,
    instructions: FxHashMap<Place, Arc<Instruction>>,
    pub blocks: Blocks,
    /// Made when it is first needed, and dropped with the blocks, which have its entries.
    pub compiler: Option<Compiler>,
    stale: bool,
}

pub(crate) struct Blocks {
    all: Vec<Block>,
    /// By where they start, and whether they are cut to one instruction.
    index: FxHashMap<(Place, bool), u32>,
    /// A guess at the block for each address, to be checked.
    recent: Box<[Cell<u32>; RECENT]>,
}

impl Blocks {
    /// The block of full length at a place, if there is one.
    #[inline(always)]
    pub fn get(&self, place: Place) -> Option<&Block> {
        let guess = &self.recent[(place.address / 2) as usize % RECENT];
        self.all
            .get(guess.get() as usize)
            .filter(|block| block.start == place)
            .or_else(|| self.search(place, guess))
    }

    #[cold]
    fn search(&self, place: Place, guess: &Cell<u32>) -> Option<&Block> {
        guess.set(*self.index.get(&(place, false))?);
        self.all.get(guess.get() as usize)
    }
}

impl Code {
    pub fn new(processor: Processor, engine: Engine, recorded: Vec<Slot>) -> Code {
        let (all, index, probes, instructions) = Default::default();
        let blocks = Blocks { all, index, recent: Box::new([const { Cell::new(u32::MAX) }; RECENT]) };
        Code { processor, engine, recorded, probes, instructions, blocks, compiler: None, stale: false }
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
        if memory.code_changed || self.blocks.all.len() > MOST_BLOCKS {
            self.instructions.clear();
            self.stale = true;
            memory.forget_code();
        }
        if std::mem::take(&mut self.stale) {
            for block in self.blocks.all.drain(..) {
                self.blocks.recent[(block.start.address / 2) as usize % RECENT].set(u32::MAX);
            }
            self.blocks.index.clear();
            self.compiler = None;
        }
        self.install_regions();
    }

    /// Sees to it that there is a block at the processor's place, if that can be run.
    pub fn prepare(&mut self, cpu: &mut Cpu) -> Option<()> {
        let place = cpu.place();
        (self.blocks.get(place).is_some() || self.block(&mut cpu.memory, place, false).is_ok()).then_some(())
    }

    /// The block at a place: as long as can be, or else `single`, of one instruction.
    pub fn block(&mut self, memory: &mut Memory, place: Place, single: bool) -> Result<&Block, Fault> {
        let index = match self.blocks.index.get(&(place, single)) {
            Some(&index) => index,
            None => {
                let block = self.translate(memory, place, if single { 1 } else { MOST_INSTRUCTIONS })?;
                self.blocks.all.push(block);
                self.blocks.index.insert((place, single), self.blocks.all.len() as u32 - 1);
                self.blocks.all.len() as u32 - 1
            }
        };
        Ok(&self.blocks.all[index as usize])
    }

    fn instruction(&mut self, memory: &mut Memory, place: Place) -> Result<Arc<Instruction>, Fault> {
        if let Some(instruction) = self.instructions.get(&place) {
            return Ok(Arc::clone(instruction));
        }
        let Lifted { size, mut ops, next_context } = fetch(self.processor, &self.probes, memory, place)?;
        let mut next = Place { address: place.address + u64::from(size), context: next_context };
        memory.mark_code(place.address..next.address);
        if self.probes.idle_loops
            && ops == [Op::Jump { target: place.address.into(), transfer: Transfer::Jump }]
        {
            (ops, next) = (vec![Op::Trap { when: Value::Const(1), trap: Trap::Wait }], place);
        }
        let instruction = Arc::new(Instruction { place, next, ops: ops.into() });
        self.instructions.insert(place, Arc::clone(&instruction));
        Ok(instruction)
    }

    fn translate(&mut self, memory: &mut Memory, start: Place, most: usize) -> Result<Block, Fault> {
        let (mut instructions, mut place, mut size, mut alone) = (Vec::new(), start, 0, false);
        while instructions.len() < most && size < MOST_STEPS && !alone {
            let instruction = match self.instruction(memory, place) {
                Ok(instruction) => instruction,
                Err(fault) if place == start => return Err(fault),
                Err(_) => break,
            };
            if instruction.ops.iter().any(|op| self.watcher(op).is_some())
                || self.probes.breakpoints.contains(&place.address)
            {
                if place != start {
                    break;
                }
                alone = true;
            }
            (place, size) = (instruction.next, size + instruction.ops.len());
            if instructions.push_mut(instruction).ops.last().is_some_and(Op::always_leaves) {
                break;
            }
        }
        let needs = if alone { u64::MAX } else { instructions.len() as u64 };
        Ok(Block { needs, ..self.join(instructions, 0) })
    }

    /// What is left of an instruction that compiled code has run the first `done` operations of.
    pub fn remainder(&self, place: Place, done: usize) -> Block {
        self.join(vec![Arc::clone(&self.instructions[&place])], done)
    }

    fn join(&self, instructions: Vec<Arc<Instruction>>, mut skipped: usize) -> Block {
        let (mut steps, mut stack_is_aligned) = (Steps::default(), false);
        let (start, end) = (instructions[0].place, instructions[instructions.len() - 1].next);
        for (index, instruction) in (0..).zip(&instructions) {
            steps.instruction = index;
            for op in &instruction.ops[std::mem::take(&mut skipped)..] {
                let sp = self.processor.stack_pointer();
                if self.probes.stack_alignment && needs_stack_check(op, sp, &mut stack_is_aligned) {
                    steps.check_stack_alignment(sp);
                }
                steps.add(*op);
                if let Some(id) = self.watcher(op) {
                    steps.hit_watch(id);
                }
            }
        }
        steps.add(Op::Jump { target: end.address.into(), transfer: Transfer::Jump });
        let (heat, entry) = (Heat::new(self.engine, instructions.len()), Cell::new(None));
        Block { start, steps: steps.steps.into(), instructions: instructions.into(), needs: 1, heat, entry }
    }

    fn watcher(&self, op: &Op) -> Option<WatchId> {
        self.probes.watched_slots.iter().find(|(slot, _)| op.writes().contains(slot)).map(|(_, id)| *id)
    }
}

/// Whether an operation is an access through a stack pointer that is not known to be aligned.
pub(crate) fn needs_stack_check(op: &Op, sp: Slot, is_aligned: &mut bool) -> bool {
    let is_access = matches!(*op, Op::Load { base, .. } | Op::Store { base, .. } if base == sp.into());
    let needs_check = is_access && !std::mem::replace(is_aligned, true);
    if op.writes().contains(&sp) {
        *is_aligned &= matches!(*op, Op::Int { op: IntOp::Add | IntOp::Sub, a, b: Value::Const(b), .. }
            if a == sp.into() && b % 16 == 0);
    }
    needs_check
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
    let unit = match processor {
        Processor::Custom(custom) => custom.settings.word_size.into(),
        _ if context.is_thumb() => 2,
        _ => 4,
    };
    memory.check(Access::Execute, address, 1)?;
    if address >> 56 != 0 {
        return Err(Fault::Unmapped { access: Access::Execute, address });
    }
    if address % unit != 0 {
        return Err(Fault::MisalignedJump { address });
    }
    if let Some(lifted) = probes
        .ir
        .as_ref()
        .and_then(|ir| ir.lift(Place { address, context }, probes.undefined_behavior, memory.has_held_poison))
    {
        return lifted;
    }
    let mut bytes = [0; 8];
    memory.peek(address, &mut bytes);
    let lifted = lift(processor, &bytes, address, context)?;
    memory.check(Access::Execute, address, lifted.size.into())?;
    Ok(lifted)
}
