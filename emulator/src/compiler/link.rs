//! What compiled code shares with the rest of the machine, and the functions that it calls.

use addend_isa::lift::slots::FLAGS;
use addend_isa::uop::{IntOp, Op, Slot, Trap};

use crate::cpu::Cpu;
use crate::interpreter::{Ending, Place};

/// Means something only while compiled code runs.
#[derive(Default)]
pub(crate) struct Link {
    /// No region or loop starts at or after this time.
    pub time_limit: u64,
    /// Host addresses in the shadow call stack: its start, its end, the least that a return may leave, and the
    /// end of its room.
    pub frames_start: usize,
    pub frames_end: usize,
    pub frames_floor: usize,
    pub frames_limit: usize,
    /// The end of the registers that were recorded with the frames.
    pub values_end: usize,
    /// Flags are computed only when they are read. The first byte is zero, or the index in [`PENDING`] of the
    /// operation that gives all four from `flag_operands`. If the second is set, `flag_result` then gives two.
    pub pending_flags: [u8; 2],
    pub flag_operands: [u64; 2],
    pub flag_result: u64,
    /// The operands of [`compute_vector`], and then its result.
    pub vectors: [u128; 3],
}

pub(super) const PENDING: [(IntOp, u8); 5] = [
    (IntOp::Add, 64),
    (IntOp::AddFlags, 32),
    (IntOp::AddFlags, 64),
    (IntOp::SubFlags, 32),
    (IntOp::SubFlags, 64),
];

/// Why compiled code stopped, at the instruction at `place`.
#[derive(Clone, Copy)]
pub(crate) struct Exit {
    /// `None` if the interpreter has to run the instruction.
    pub ending: Option<Ending>,
    /// How many of its operations the interpreter has to skip.
    pub done: usize,
    pub trap: Option<Trap>,
    pub place: Place,
    pub next: Place,
    /// How many instructions have run that the time does not count yet.
    pub uncounted: u64,
}

pub(super) extern "C" fn settle_flags(cpu: &mut Cpu) {
    let ([whole, partly], [a, b]) = (std::mem::take(&mut cpu.link.pending_flags), cpu.link.flag_operands);
    match PENDING[usize::from(whole)] {
        (IntOp::AddFlags, bits) => cpu[FLAGS] = IntOp::AddFlags.apply(bits.into(), a, b),
        (IntOp::SubFlags, bits) => cpu[FLAGS] = IntOp::SubFlags.apply(bits.into(), a, b),
        _ => {}
    }
    if partly != 0 {
        cpu[FLAGS] = IntOp::ResultFlags.apply(64, cpu.link.flag_result, cpu[FLAGS]);
    }
}

/// The result of an integer or floating-point operation that the host has no exact instruction for.
pub(super) extern "C" fn compute(cpu: &mut Cpu, op: &Op, a: u64, b: u64, c: u64) -> u64 {
    match *op {
        Op::Int { op, bits, .. } | Op::Branch { test: op, bits, .. } => op.apply(bits.into(), a, b),
        Op::Float { kind, .. } => {
            let mut env = cpu.float_env();
            let result = kind.apply(&mut env, [a, b, c]);
            cpu[Slot::FLOAT_STATUS] = env.status;
            result
        }
        _ => unreachable!("only these are computed on single values"),
    }
}

pub(super) extern "C" fn compute_vector(cpu: &mut Cpu, op: &Op) {
    let Op::Vector { op, .. } = *op else { unreachable!("the operation is one on vectors") };
    let mut env = cpu.float_env();
    cpu.link.vectors[0] = op.apply(&mut env, cpu.link.vectors);
    cpu[Slot::FLOAT_STATUS] = env.status;
}
