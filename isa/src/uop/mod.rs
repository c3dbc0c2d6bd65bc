//! Micro-operations: the one small language that every instruction set is lifted to.
//!
//! A processor's state is 256 [`Slot`]s of 64 bits and a memory. An instruction is a straight list of
//! [`Op`]s with no loops or labels; the only way to skip part of one is to branch out of it. A value wider
//! than a slot takes several: a vector is a pair, and 128-bit arithmetic is carries and high products.
//!
//! Every operation names all that it reads and writes, so lints, watchpoints and the tracking of values
//! that were never written need to know nothing about any instruction. An instruction that faults can be
//! run again from its start: lifters write what it also reads only after its last memory access.

mod builder;
mod crypto;
mod eight_bit;
mod estimate;
mod float;
mod int;
mod softfloat;
mod vector;

pub use builder::Builder;
pub use crypto::CryptoOp;
pub use eight_bit::EightBitOp;
pub use float::{FloatKind, FloatOp, Relation};
pub use int::{IntOp, Shift, mask, sign_extend};
pub use softfloat::{FloatEnv, FloatFormat, Rounding};
pub use vector::{Resize, Shape, VectorOp};

/// One 64-bit cell of state. Those from [`Slot::FIRST_TEMPORARY`] up are dead between instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(pub u8);

impl Slot {
    /// The address of the next instruction to run. Operations change it only by branching.
    pub const PC: Slot = Slot(124);
    /// State that changes how bytes are decoded, such as the Thumb bit.
    pub const CONTEXT: Slot = Slot(125);
    /// The rounding mode and other controls, laid out as Arm's FPCR.
    pub const FLOAT_CONTROL: Slot = Slot(126);
    /// Sticky exception and saturation flags, laid out as Arm's FPSR.
    pub const FLOAT_STATUS: Slot = Slot(127);
    pub const FIRST_TEMPORARY: Slot = Slot(128);

    pub fn is_temporary(self) -> bool {
        self >= Slot::FIRST_TEMPORARY
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Slot(Slot),
    Const(u64),
}

impl Value {
    pub const ZERO: Value = Value::Const(0);
}

impl From<Slot> for Value {
    fn from(slot: Slot) -> Value {
        Value::Slot(slot)
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Value {
        Value::Const(number)
    }
}

/// The low and high halves of 128 bits.
pub type Vector = [Value; 2];

/// Why control moves, which is all that a call stack needs to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Jump,
    Call,
    Return,
}

/// Something that the machine around the processor has to deal with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    SystemCall(u32),
    /// `brk` or `bkpt`.
    Breakpoint(u32),
    /// `hlt`.
    Halt(u32),
    /// An encoding that is reserved as undefined, such as `udf`.
    Undefined,
    /// An instruction that only an operating system may run.
    Privileged,
    /// Sleep until an interrupt.
    Wait,
    /// The address in the slot is not a multiple of `alignment`.
    Misaligned {
        address: Slot,
        alignment: u8,
    },
    /// A floating-point instruction while that unit is switched off.
    FloatDisabled,
    DivideByZero,
    /// The stack pointer would go below a Cortex-M's limit for it.
    StackLimit,
    ReadSystem {
        register: u32,
        to: Slot,
    },
    WriteSystem {
        register: u32,
        from: Slot,
    },
}

/// An operation reads all of its operands before it writes its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Move {
        to: Slot,
        from: Value,
    },
    /// Uses the low `bits` of each operand, from 1 to 64, and zero-extends the result.
    Int {
        op: IntOp,
        bits: u8,
        to: Slot,
        a: Value,
        b: Value,
    },
    /// Picks `a` if the condition is not zero.
    Select {
        to: Slot,
        condition: Value,
        a: Value,
        b: Value,
    },
    Float {
        kind: FloatKind,
        to: Slot,
        args: [Value; 3],
    },
    Vector {
        op: VectorOp,
        to: [Slot; 2],
        args: [Vector; 3],
    },
    /// Reads 1, 2, 4 or 8 bytes at `base + offset`, and extends them to 64 bits.
    Load {
        bytes: u8,
        signed: bool,
        to: Slot,
        base: Value,
        offset: Value,
    },
    Store {
        bytes: u8,
        from: Value,
        base: Value,
        offset: Value,
    },
    /// Leaves the instruction for `target` if `test` does not give zero.
    Branch {
        test: IntOp,
        bits: u8,
        a: Value,
        b: Value,
        target: u64,
    },
    Jump {
        target: Value,
        transfer: Transfer,
    },
    /// Leaves the instruction if `when` is not zero.
    Trap {
        when: Value,
        trap: Trap,
    },
}

impl Op {
    /// Calls `visit` with each slot that the result or the effect depends on.
    pub fn reads(&self, mut visit: impl FnMut(Slot)) {
        let mut values = |values: &[Value]| {
            for value in values {
                if let Value::Slot(slot) = value {
                    visit(*slot);
                }
            }
        };
        match *self {
            Op::Move { from, .. } => values(&[from]),
            Op::Int { a, b, .. } | Op::Branch { a, b, .. } => values(&[a, b]),
            Op::Select { condition, a, b, .. } => values(&[condition, a, b]),
            Op::Float { args, .. } => values(&args),
            Op::Vector { args, .. } => values(args.as_flattened()),
            Op::Load { base, offset, .. } => values(&[base, offset]),
            Op::Store { from, base, offset, .. } => values(&[from, base, offset]),
            Op::Jump { target, .. } => values(&[target]),
            Op::Trap {
                when,
                trap: Trap::WriteSystem { from: slot, .. } | Trap::Misaligned { address: slot, .. },
            } => values(&[when, slot.into()]),
            Op::Trap { when, .. } => values(&[when]),
        }
    }

    /// The slots that get a result. Floating point and saturation may also add to [`Slot::FLOAT_STATUS`].
    pub fn writes(&self) -> &[Slot] {
        match self {
            Op::Move { to, .. }
            | Op::Int { to, .. }
            | Op::Select { to, .. }
            | Op::Float { to, .. }
            | Op::Load { to, .. }
            | Op::Trap { trap: Trap::ReadSystem { to, .. }, .. } => std::slice::from_ref(to),
            Op::Vector { to, .. } => to,
            Op::Store { .. } | Op::Branch { .. } | Op::Jump { .. } | Op::Trap { .. } => &[],
        }
    }

    /// Whether the operations after this one might not run.
    pub fn may_leave(&self) -> bool {
        matches!(
            self,
            Op::Load { .. } | Op::Store { .. } | Op::Branch { .. } | Op::Jump { .. } | Op::Trap { .. }
        )
    }

    /// Whether the operations after this one never run.
    pub fn always_leaves(&self) -> bool {
        matches!(self, Op::Jump { .. } | Op::Trap { when: Value::Const(1..), .. })
    }
}
