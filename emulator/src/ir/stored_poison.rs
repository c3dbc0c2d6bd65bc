//! Poison in memory.
//!
//! A *variable* is an `alloca` that is only ever loaded and stored whole, as a compiler makes for each local before
//! it optimizes. Its poison is kept in the frame. Poison anywhere else is rare, so storing it is a trap that tells
//! [`Memory`](crate::memory::Memory), and only from then on does a load ask.

use addend_ir::{self as ir, Instruction, Opcode, Operand};
use addend_isa::lift::Processor;
use addend_isa::uop::{IntOp, Op, Slot, Trap, Value};

use super::emit::{Emitter, WORK};
use super::frame::{Layer, Storage};
use super::poison::local;
use super::{Routine, host, parts};
use crate::Fault;
use crate::cpu::Cpu;

/// Has a bit for each address that may hold poison: see [`bit`]. Only a Cortex-M has another use for the slot.
const FILTER: Slot = Slot(119);

fn bit(address: u64) -> u64 {
    1 << (address >> 2 & 63)
}

impl Routine<'_> {
    /// Whether memory keeps the poison of a type. Firmware has no stack to spare for that.
    pub fn stores_poison(self, ty: ir::Type) -> bool {
        ty.is_int() && parts::limbs(self.layout, ty) == 1 && self.program.processor != Processor::CortexM
    }
}

/// By local: the type of the variable that it points to, if it does.
pub(super) fn variables(routine: Routine<'_>) -> Vec<Option<ir::Type>> {
    let body = routine.body;
    let mut types = vec![None; body.locals.len()];
    for it in body[body.blocks[0].instructions].iter().filter(|it| it.opcode == Opcode::Alloca) {
        if let (Some(result), ir::Detail::Access(access), []) = (it.result, it.detail, body.operands(it)) {
            types[result.index()] = Some(access.ty).filter(|ty| parts::is_supported(routine.layout, *ty));
        }
    }
    for it in &body.instructions {
        let accessed = match (it.opcode, it.detail) {
            (Opcode::Load | Opcode::Store, ir::Detail::Access(access)) => Some(access.ty),
            _ if routine.intrinsic(it).is_some_and(|name| name.starts_with("lifetime.")) => continue,
            _ => None,
        };
        // The address is the last operand of both.
        for (from_end, operand) in body.operands(it).iter().rev().enumerate() {
            if let Some(index) = local(operand).filter(|index| from_end > 0 || types[*index] != accessed) {
                types[index] = None;
            }
        }
    }
    types
}

impl<'a> Emitter<'a> {
    /// Where the poison is kept of the variable that a pointer names.
    fn variable(&self, pointer: &Operand) -> Option<Storage> {
        self.frame.variables[local(pointer)?]
    }

    /// Moves poison along with the load or the store that has just been made, or starts a variable with none.
    pub fn stored_poison(&mut self, it: &'a Instruction) {
        self.flush();
        match (it.opcode, self.inputs(it)) {
            (Opcode::Alloca, _) => {
                let variable = it.result.and_then(|result| self.frame.variables[result.index()]);
                self.fill(variable, Layer::Poison, |_, _| Value::ZERO);
            }
            (Opcode::Load, [pointer]) => {
                let (result, variable) = (self.storage(it), self.variable(pointer));
                self.fill(result, Layer::Poison, |this, index| {
                    let home = variable.and_then(|variable| variable.home(Layer::Poison, index));
                    home.map_or(Value::ZERO, |home| this.load_home(home))
                });
                if self.seeks_poison && variable.is_none() && result.is_some_and(|it| it.has_poison) {
                    let address = self.scalar(pointer);
                    let word = self.b.shr(64, address, 2);
                    let number = self.b.and(64, word, 63);
                    let may_be = self.b.int(IntOp::BitSet, 64, FILTER, number);
                    self.b.set(WORK[0], address);
                    self.b.push(Op::Trap { when: may_be, trap: Trap::Halt(host::LOADED) });
                }
            }
            (Opcode::Store, [value, pointer]) if let Some(variable) = self.variable(pointer) => {
                self.fill(Some(variable), Layer::Poison, |this, index| {
                    this.read(value, Layer::Poison, index)
                });
            }
            (Opcode::Store, [value, pointer]) if self.checks && self.routine.stores_poison(value.ty) => {
                let origin = self.read(value, Layer::Poison, 0);
                if origin != Value::ZERO && !local(pointer).is_some_and(|index| self.frame.is_variable[index])
                {
                    let address = self.scalar(pointer);
                    self.b.set(WORK[0], address);
                    self.b.set(WORK[1], origin);
                    self.b.push(Op::Trap { when: origin, trap: Trap::Halt(host::STORED) });
                }
            }
            _ => {}
        }
    }
}

pub(super) fn note_store<'a>(
    routine: Routine<'a>,
    cpu: &mut Cpu,
    it: &'a Instruction,
    [address, origin]: [u64; 2],
) {
    cpu.memory.mark_poison(address, routine.layout.store_size(routine.inputs(it)[0].ty), origin);
    cpu[FILTER] |= bit(address);
}

pub(super) fn check_load(
    routine: Routine<'_>,
    cpu: &mut Cpu,
    it: &Instruction,
    address: u64,
) -> Result<(), Fault> {
    if cpu.memory.poison().is_empty() {
        cpu[FILTER] = 0;
    }
    let origin = cpu.memory.poison().origin(address, routine.layout.store_size(it.ty));
    // Setting a bit field loads bits that nothing has set yet, where freed memory may have left its poison.
    let is_masked = || {
        let mut masks =
            routine.body.instructions.iter().filter(|it| matches!(it.opcode, Opcode::And | Opcode::Or));
        let result = it.result.map(|result| result.index());
        masks.any(|mask| routine.body.operands(mask).iter().any(|operand| local(operand) == result))
    };
    origin
        .filter(|_| !is_masked())
        .map_or(Ok(()), |origin| host::set_result(routine, cpu, it, Layer::Poison, &[origin]))
}
