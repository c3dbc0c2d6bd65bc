//! Where Arm's registers live among the slots. Both architectures share one layout.

use super::Processor;
use crate::uop::{Builder, Slot};

/// `x0` to `x30` and `sp`, or `r0` to `r14`.
pub const fn general(number: u32) -> Slot {
    Slot(number as u8 & 31)
}

/// 32-bit Arm's `d0` to `d31`, and the halves of AArch64's `v0` to `v31`.
pub const fn double(number: u32) -> Slot {
    Slot(32 + (number as u8 & 63))
}

pub const fn vector(number: u32) -> [Slot; 2] {
    [double(number * 2), double(number * 2 + 1)]
}

/// N, Z, C and V, as bits 3 to 0.
pub const FLAGS: Slot = Slot(96);
pub const THREAD_POINTER: Slot = Slot(97);
pub const READ_ONLY_THREAD_POINTER: Slot = Slot(98);
/// One more than the address of the last exclusive load, or zero.
pub const EXCLUSIVE: Slot = Slot(99);
/// 32-bit Arm's Q flag: set if not zero.
pub const STICKY_OVERFLOW: Slot = Slot(100);
/// 32-bit Arm's four GE flags.
pub const GREATER_OR_EQUAL: Slot = Slot(101);
/// The N, Z, C and V of FPSCR.
pub const FLOAT_FLAGS: Slot = Slot(102);

// AArch64's own, in slots that only 32-bit Arm would use.
/// FPMR.
pub const FLOAT_MODE: Slot = Slot(100);
/// The DIT, SSBS and TCO bits of PSTATE, which change nothing here.
pub const INERT_STATE: Slot = Slot(101);

/// The mode or exception level and the interrupt masks, placed as in an SPSR. A Cortex-M has other uses for the slot.
pub const MODE: Slot = Slot(103);

// Cortex-M. The stack pointer in use is `r13`; the machine copies it to its bank when that is read.
pub const MAIN_STACK: Slot = Slot(103);
pub const PROCESS_STACK: Slot = Slot(104);
pub const PRIMASK: Slot = Slot(105);
pub const FAULTMASK: Slot = Slot(106);
pub const BASEPRI: Slot = Slot(107);
/// The low two bits of CONTROL.
pub const CONTROL: Slot = Slot(108);
/// CONTROL.FPCA.
pub const FLOAT_ACTIVE: Slot = Slot(109);
/// IPSR: the number of the exception being handled.
pub const EXCEPTION: Slot = Slot(110);
pub const MAIN_STACK_LIMIT: Slot = Slot(119);
pub const PROCESS_STACK_LIMIT: Slot = Slot(120);

/// Stand for the stack pointer and the link register of a described processor that has none.
const NO_STACK_POINTER: Slot = Slot(97);
const NO_LINK_REGISTER: Slot = Slot(98);

impl Processor {
    pub fn stack_pointer(self) -> Slot {
        match self {
            Processor::AArch64 => general(31),
            Processor::Arm | Processor::CortexM => general(13),
            Processor::Custom(custom) => custom.convention.stack.unwrap_or(NO_STACK_POINTER),
        }
    }

    pub fn link_register(self) -> Slot {
        match self {
            Processor::AArch64 => general(30),
            Processor::Arm | Processor::CortexM => general(14),
            Processor::Custom(custom) => custom.convention.link.unwrap_or(NO_LINK_REGISTER),
        }
    }

    /// The slots that hold floating-point numbers and vectors.
    pub fn vector_slots(self) -> std::ops::Range<Slot> {
        if matches!(self, Processor::Custom(_)) { FLAGS..FLAGS } else { double(0)..FLAGS }
    }

    /// What a function must give back unchanged, besides the stack pointer.
    pub fn callee_saved(self) -> impl Iterator<Item = Slot> {
        let (numbers, doubles, stride, described) = match self {
            Processor::AArch64 => (19..30, 8..16, 2, &[][..]),
            Processor::Arm | Processor::CortexM => (4..12, 8..16, 1, &[][..]),
            Processor::Custom(custom) => (0..0, 0..0, 0, &custom.design().convention.saved[..]),
        };
        let doubles = doubles.map(move |number| double(number * stride));
        numbers.map(general).chain(doubles).chain(described.iter().copied())
    }
}

/// Has a Cortex-M's exceptions save its floating-point state. The first use in a task or a handler starts with
/// default controls.
pub fn activate_floats(b: &mut Builder) {
    let control = b.select(FLOAT_ACTIVE.into(), Slot::FLOAT_CONTROL, 0);
    b.set(Slot::FLOAT_CONTROL, control);
    b.set(FLOAT_ACTIVE, 1);
}
