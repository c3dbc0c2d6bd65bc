//! Where a function keeps its values.
//!
//! The frame pointer points at the caller's frame pointer and the return address. Below it lie saved
//! registers, eight bytes for each part of each value, and the fixed `alloca`s; at the stack pointer, the
//! arguments of calls. With no debugger watching, a value that lives only for a few instructions stays in the
//! slots of vector registers that any call may change.

use std::ops::Range;

use addend_ir::{Block, Body, Detail, Id, Instruction, Local, LocalKind, Opcode, Type, Value};
use addend_isa::lift::{Processor, slots};
use addend_isa::uop::Slot;
use rustc_hash::FxHashMap;

use super::parts::{count, is_supported};
use super::{Routine, host, poison, stored_poison};

/// The room for eight general registers and eight vectors that a variadic function saves.
pub(super) const VARIADIC_AREA: u64 = 8 * 8 + 8 * 16;
/// An `alloca` larger than this is made at run time, which keeps frame sizes from overflowing.
const LARGEST_FIXED: u64 = 1 << 28;

/// A value has its bits and, beside each part, the address of the instruction that made it poison, or zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layer {
    Bits,
    Poison,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Home {
    /// This far below the frame pointer.
    Frame(u64),
    Slot(Slot),
    /// The value is not kept: it is the address this far below the frame pointer.
    Address(u64),
}

const UNPLACED: Home = Home::Frame(0);

#[derive(Clone, Copy, Debug)]
pub(super) struct Storage {
    first: Home,
    pub parts: usize,
    pub has_poison: bool,
}

impl Storage {
    pub fn home(self, layer: Layer, index: usize) -> Option<Home> {
        let index = match layer {
            Layer::Bits => index,
            Layer::Poison => self.has_poison.then_some(self.parts + index)?,
        };
        Some(match self.first {
            Home::Frame(offset) => Home::Frame(offset - 8 * index as u64),
            Home::Slot(first) => Home::Slot(Slot(first.0 + index as u8)),
            address => address,
        })
    }

    pub fn layers(self) -> impl Iterator<Item = Layer> {
        [Layer::Bits, Layer::Poison].into_iter().take(1 + usize::from(self.has_poison))
    }

    fn words(self) -> usize {
        self.parts << u8::from(self.has_poison)
    }
}

#[derive(Default)]
pub(super) struct Frame {
    /// By local. `None` for a label, or a type that is not supported.
    pub values: Vec<Option<Storage>>,
    /// Where an edge leaves the value of a `phi` that another `phi` of its block has yet to read.
    pub staged: Vec<Option<Storage>>,
    /// By `phi` and the block that an edge comes from, the position of its value among the operands.
    pub incoming: FxHashMap<(Id<Local>, Id<Block>), usize>,
    /// By the local that points to it, the poison of a variable that needs a layer for that.
    pub variables: Vec<Option<Storage>>,
    pub is_variable: Vec<bool>,
    /// From the frame pointer up to the caller's stack pointer.
    pub above: u64,
    /// From the frame pointer down to the stack pointer.
    pub below: u64,
    /// The room at the stack pointer for what calls pass.
    pub outgoing: u64,
    /// The callee-saved registers that inline assembly may change, and where each is kept.
    pub saved: Vec<(Slot, u64)>,
    pub variadic_area: u64,
    pub result_pointer: u64,
}

impl Frame {
    pub fn new(routine: Routine<'_>) -> Frame {
        let (body, layout, program) = (routine.body, routine.layout, routine.program);
        let mut frame = Frame { outgoing: 16, above: 16 + routine.spilled_registers(), ..Frame::default() };
        if body.instructions.iter().any(|it| routine.view.inline_assembly(it).is_some()) {
            let saved = program.processor.callee_saved().filter(|slot| *slot != program.frame_pointer());
            frame.saved = saved.map(|slot| (slot, frame.reserve(8, 8))).collect();
        }
        if routine.global.ty.signature().2 {
            frame.variadic_area = frame.reserve(VARIADIC_AREA, 16);
        }
        frame.result_pointer = frame.reserve(8, 8);

        let variables = stored_poison::variables(routine);
        let tracked = poison::tracked(routine, &variables);
        frame.is_variable = variables.iter().map(Option::is_some).collect();
        let storage =
            |ty: Type, has_poison| Storage { first: UNPLACED, parts: count(layout, ty), has_poison };
        for ((local, variable), has_poison) in body.locals.iter().zip(variables).zip(tracked) {
            let is_value = local.ty != Type::LABEL && is_supported(layout, local.ty);
            frame.values.push(is_value.then(|| storage(local.ty, has_poison && variable.is_none())));
            let variable = variable.filter(|_| has_poison).map(|ty| frame.in_frame(storage(ty, true)));
            frame.variables.push(variable);
        }
        frame.staged = vec![None; body.locals.len()];
        frame.place_allocas(routine);
        if !program.is_debugged {
            frame.place_short_lives(routine);
        }
        for index in 0..frame.values.len() {
            if let Some(storage @ Storage { first: UNPLACED, .. }) = frame.values[index] {
                frame.values[index] = Some(frame.in_frame(storage));
            }
        }
        frame.stage_phis(body);
        frame.index_phis(body);
        for it in body.instructions.iter().filter(|it| routine.is_supported(it)) {
            let needed = match routine.view.leaves_function(it) {
                true => routine
                    .call_signature(it)
                    .map_or(0, |call| call.buffer_offset() + call.buffer.map_or(0, |it| it.1)),
                false => host::room(routine, it),
            };
            frame.outgoing = frame.outgoing.max(needed.next_multiple_of(16));
        }
        frame.reserve(frame.outgoing, 16);
        frame
    }

    fn reserve(&mut self, size: u64, align: u64) -> u64 {
        self.below = (self.below + size).next_multiple_of(align);
        self.below
    }

    fn in_frame(&mut self, storage: Storage) -> Storage {
        Storage { first: Home::Frame(self.reserve(8 * storage.words() as u64, 8)), ..storage }
    }

    fn place_allocas(&mut self, routine: Routine<'_>) {
        let (body, stack_align) = (routine.body, 2 * routine.convention.word_size());
        for it in body[body.blocks[0].instructions].iter().filter(|it| it.opcode == Opcode::Alloca) {
            let (Some(result), Detail::Access(access)) = (it.result, it.detail) else { continue };
            let elements = body.operands(it).first().map_or(Some(1), |count| body.pool.unsigned(count));
            let align = routine.alloca_align(access);
            if let Some(size) =
                elements.map(|elements| elements.saturating_mul(routine.layout.size(access.ty)))
                && align <= stack_align
                && size <= LARGEST_FIXED
                && !access.ty.is_scalable()
            {
                let first = Home::Address(self.reserve(size.max(1), align));
                self.values[result.index()] = Some(Storage { first, parts: 1, has_poison: false });
            }
        }
    }

    fn place_short_lives(&mut self, routine: Routine<'_>) {
        let (body, lives) = (routine.body, short_lives(routine));
        // A Cortex-M may have no vector registers, and has little stack: its values share a few words of the frame.
        let (first, total) = match routine.program.processor {
            Processor::CortexM => (Home::Frame(self.reserve(8 * 4, 8)), 4),
            Processor::AArch64 => (Home::Slot(slots::double(32)), 32),
            _ => (Home::Slot(slots::double(16)), 16),
        };
        let shared = Storage { first, parts: total, has_poison: false };
        // For each slot, the last instruction that reads it. A result never shares a slot with an operand.
        let mut busy_until = vec![None; total];
        for (index, it) in body.instructions.iter().enumerate() {
            let Some(local) = it.result.map(Id::index) else { continue };
            if let (Some(life), Some(storage @ Storage { first: Home::Frame(_), parts: 1..=8, .. })) =
                (&lives[local], &mut self.values[local])
                && let Some(start) = busy_until
                    .windows(storage.words())
                    .position(|run| run.iter().all(|last| *last < Some(index)))
            {
                busy_until[start..][..storage.words()].fill(Some(life.end));
                storage.first = shared.home(Layer::Bits, start).unwrap_or(UNPLACED);
            }
        }
    }

    fn index_phis(&mut self, body: &Body) {
        for phi in body.instructions.iter().filter(|it| it.opcode == Opcode::Phi) {
            for (position, label) in body.operands(phi).iter().enumerate().skip(1).step_by(2) {
                self.incoming.extend(phi.result.zip(body.target(label)).map(|edge| (edge, position - 1)));
            }
        }
    }

    fn stage_phis(&mut self, body: &Body) {
        for block in &body.blocks {
            let phis = body[block.instructions].iter().take_while(|it| it.opcode == Opcode::Phi);
            for operand in phis.flat_map(|phi| body.operands(phi)) {
                if let Value::Local(id) = operand.value
                    && let LocalKind::Result(source) = body[id].kind
                    && body[source].opcode == Opcode::Phi
                    && block.instructions.range().contains(&source.index())
                    && self.staged[id.index()].is_none()
                {
                    self.staged[id.index()] = self.values[id.index()].map(|storage| self.in_frame(storage));
                }
            }
        }
    }
}

/// By local: from the instruction that defines it to the last that uses it, if no call or branch lies between.
fn short_lives(routine: Routine<'_>) -> Vec<Option<Range<usize>>> {
    let (body, view) = (routine.body, routine.view);
    let ends_run = |it: &Instruction| it.opcode.is_terminator() || view.leaves_function(it);
    let (mut lives, mut run_ends) = (vec![None; body.locals.len()], vec![0; body.instructions.len()]);
    let mut run_end = 0;
    for (index, it) in body.instructions.iter().enumerate().rev() {
        run_ends[index] = run_end;
        if ends_run(it) {
            run_end = index;
        }
        if let Some(result) = it.result.filter(|_| it.opcode != Opcode::Phi && !it.opcode.is_terminator()) {
            lives[result.index()] = Some(index..index);
        }
    }
    for (index, it) in body.instructions.iter().enumerate() {
        let operands = body.operands(it);
        for (position, operand) in operands.iter().enumerate() {
            let Value::Local(id) = operand.value else { continue };
            // A `phi` reads its value at the end of the block that it comes from.
            let from = operands
                .get(position + 1)
                .filter(|_| it.opcode == Opcode::Phi)
                .and_then(|label| body.target(label));
            let index = from.map_or(index, |from| body[from].instructions.range().end - 1);
            let user = &body.instructions[index];
            let is_after_call = from.is_some() && view.leaves_function(user);
            lives[id.index()] = lives[id.index()]
                .take()
                .filter(|life| life.start < index && index <= run_ends[life.start])
                .filter(|_| !is_after_call && view.inline_assembly(user).is_none())
                .map(|life| life.start..life.end.max(index));
        }
    }
    lives
}
