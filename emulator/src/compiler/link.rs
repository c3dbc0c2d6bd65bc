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
    /// Host addresses in the shadow call stack: its start and its end.
    pub frames_start: usize,
    pub frames_end: usize,
    /// How many bytes of the host's stack calls may take, and the address that this lets them reach.
    pub stack_room: usize,
    pub stack_limit: usize,
    /// The end of the registers that were recorded with the frames.
    pub values_end: usize,
    /// Flags are computed only when they are read. The first byte is zero, or the index in [`PENDING`] of the
    /// operation that gives all four from `flag_operands`. If the second is set, `flag_result` then gives N and
    /// Z. If the third is, its lowest bit is C, and likewise the fourth for V.
    pub pending_flags: [u8; 4],
    pub flag_operands: [u64; 2],
    pub flag_result: u64,
    pub missed_base: u64,
    /// What [`FloatEnv::is_plain`](addend_isa::uop::FloatEnv::is_plain) says.
    pub floats_are_plain: bool,
    /// The operands of [`compute`], and then its result.
    pub operands: [u128; 3],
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
    /// How many instructions have run that the time does not count yet. Negative where it has counted ahead.
    pub uncounted: i64,
    /// The first and the last byte that were not found in the cache of pages, from [`Link::missed_base`].
    pub missed: Option<[i64; 2]>,
}

/// A function that compiled code calls, with the operation that it is for.
pub(super) type Helper = extern "C" fn(&mut Cpu, Option<&Op>);

pub(super) extern "C" fn read_flags(cpu: &mut Cpu, _: Option<&Op>) {
    settle_flags(cpu);
}

#[inline]
pub(super) fn settle_flags(cpu: &mut Cpu) {
    let ([whole, partly, carry, overflow], [a, b]) =
        (std::mem::take(&mut cpu.link.pending_flags), cpu.link.flag_operands);
    cpu[FLAGS] = match PENDING[usize::from(whole)] {
        (IntOp::SubFlags, 32) => IntOp::SubFlags.apply(32, a, b),
        (IntOp::SubFlags, _) => IntOp::SubFlags.apply(64, a, b),
        (IntOp::AddFlags, bits) => IntOp::AddFlags.apply(bits.into(), a, b),
        _ => cpu[FLAGS],
    };
    if carry != 0 {
        cpu[FLAGS] = IntOp::CarryFlag.apply(32, carry.into(), cpu[FLAGS]);
    }
    if overflow != 0 {
        cpu[FLAGS] = IntOp::OverflowFlag.apply(32, overflow.into(), cpu[FLAGS]);
    }
    if partly != 0 {
        cpu[FLAGS] = IntOp::ResultFlags.apply(64, cpu.link.flag_result, cpu[FLAGS]);
    }
}

/// Does an operation that the host has no exact instruction for, on [`Link::operands`].
pub(super) extern "C" fn compute(cpu: &mut Cpu, op: Option<&Op>) {
    let ([a, b, c], mut env) = (cpu.link.operands, cpu.float_env());
    cpu.link.operands[0] = match *op.expect("there is something to compute") {
        Op::Int { op, bits, .. } | Op::Branch { test: op, bits, .. } => {
            op.apply(bits.into(), a as u64, b as u64).into()
        }
        Op::Float { kind, .. } => kind.apply(&mut env, [a as u64, b as u64, c as u64]).into(),
        Op::Vector { op, .. } => op.apply(&mut env, [a, b, c]),
        _ => unreachable!("the others are always compiled"),
    };
    (cpu[Slot::FLOAT_STATUS], cpu.link.floats_are_plain) = (env.status, env.is_plain());
}
