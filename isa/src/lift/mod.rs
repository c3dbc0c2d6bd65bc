//! What instructions mean: lifts a decoded instruction to [micro-operations](crate::uop).
//!
//! The emulator runs the result. Lints and graphs read its [`Effects`], so no second list of what each
//! instruction reads, writes or branches to exists.

mod a64;
mod arm;
mod convention;
mod effects;
mod flags;
mod lifter;
mod registers;
mod simd;
pub mod slots;

pub use convention::Convention;
pub use effects::{Effects, Flow, SlotSet};
pub use registers::{Register, RegisterGroup};

use self::lifter::Lifter;
use crate::uop::Op;
use crate::{Arch, Custom, Disassembler, Mode, Request, Target};

/// A kind of processor: its registers, and how it takes exceptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Processor {
    AArch64,
    Arm,
    CortexM,
    Custom(Custom),
}

impl Processor {
    pub fn of(target: &Target) -> Processor {
        match target.arch {
            Arch::AArch64 => Processor::AArch64,
            Arch::Arm if target.is_m_profile() => Processor::CortexM,
            Arch::Arm => Processor::Arm,
            Arch::Custom(custom) => Processor::Custom(custom),
        }
    }

    /// The width of an address and of a general register.
    pub fn bits(self) -> u8 {
        match self {
            Processor::AArch64 => 64,
            Processor::Arm | Processor::CortexM => 32,
            Processor::Custom(custom) => custom.settings.pointer_size() * 8,
        }
    }

    pub fn mode(self, context: Context) -> Mode {
        match self {
            Processor::AArch64 => Mode::A64,
            Processor::Custom(custom) => Mode::Custom(custom),
            _ if context.is_thumb() => Mode::T32,
            _ => Mode::A32,
        }
    }
}

/// What [`Slot::CONTEXT`](crate::uop::Slot::CONTEXT) holds: all the state that decoding depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Context(pub u32);

impl Context {
    pub const THUMB: u32 = 1;
    /// A Cortex-M's floating-point unit has not been switched on.
    pub const FLOAT_DISABLED: u32 = 2;
    /// A Cortex-M has been given a limit for one of its stacks.
    pub const LIMITS_STACK: u32 = 4;
    /// A Cortex-M faults on each unaligned access, and on dividing by zero.
    pub const TRAPS_UNALIGNED: u32 = 8;
    pub const TRAPS_DIVISION: u32 = 16;
    /// `setend be` has made data big-endian.
    pub const BIG_ENDIAN: u32 = 32;
    /// What a jump leaves as it is.
    pub const CONTROLS: u32 = Context::FLOAT_DISABLED
        | Context::LIMITS_STACK
        | Context::TRAPS_UNALIGNED
        | Context::TRAPS_DIVISION
        | Context::BIG_ENDIAN;

    /// The context at the start of a function.
    pub fn of(mode: Mode) -> Context {
        Context(u32::from(mode == Mode::T32))
    }

    pub fn is_thumb(self) -> bool {
        self.0 & Context::THUMB != 0
    }

    /// The manual's ITSTATE: a condition and a mask, or zero outside an IT block.
    pub fn if_then(self) -> u8 {
        (self.0 >> 8) as u8
    }

    /// What the decoder needs to know about an instruction at `address`.
    pub fn request(self, address: u64) -> Request {
        // Thumb's table has a bit for being in an IT block, and the condition above it.
        let context = if self.if_then() == 0 { 0 } else { u64::from(self.if_then() >> 4) << 2 | 2 };
        Request { address, context, ..Request::default() }
    }

    pub fn with_if_then(self, state: u8) -> Context {
        Context(self.0 & 0xff | u32::from(state) << 8)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lifted {
    /// The instruction's length in bytes.
    pub size: u8,
    /// Control goes on to the next instruction if it reaches their end.
    pub ops: Vec<Op>,
    /// The context of the next instruction.
    pub next_context: Context,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LiftError {
    #[error("these bytes are not an instruction")]
    Invalid,
    /// Holds the instruction's text.
    #[error("the emulator does not support `{0}`")]
    Unsupported(String),
}

/// Packs the five numbers that name a system register, for [`Trap::ReadSystem`](crate::uop::Trap::ReadSystem).
pub const fn system_register(op0: u32, op1: u32, crn: u32, crm: u32, op2: u32) -> u32 {
    op0 << 14 | op1 << 11 | crn << 7 | crm << 3 | op2
}

/// Stands for 32-bit Arm's 64-bit counter, once the number of the register for its high half is added.
pub const COUNTER_PAIR: u32 = system_register(2, 0, 14, 0, 0);

/// Stands for the mode, the masks and the byte order in 32-bit Arm's CPSR, which `msr` and `cps` write.
pub const MODE_CONTROL: u32 = system_register(2, 0, 4, 0, 0);

/// Lifts the instruction at the start of `bytes`, which stands at `address`.
pub fn lift(processor: Processor, bytes: &[u8], address: u64, context: Context) -> Result<Lifted, LiftError> {
    let isa = processor.mode(context).isa();
    let request = context.request(address);
    let instruction = isa.decode(bytes, &request).ok_or(LiftError::Invalid)?;
    let unsupported = || {
        let disassembly = Disassembler::new(isa).disassemble(bytes, &request);
        disassembly.map_or(LiftError::Invalid, |disassembly| LiftError::Unsupported(disassembly.text))
    };
    let mut lifter = Lifter::new(instruction, address, processor, context);
    let supported = match processor {
        Processor::Custom(custom) => return custom.lift(instruction, address).ok_or_else(unsupported),
        Processor::AArch64 => a64::lift(&mut lifter),
        Processor::Arm | Processor::CortexM => arm::lift(&mut lifter),
    };
    supported.and_then(|()| lifter.finish()).ok_or_else(unsupported)
}
