//! Why a machine stops.

use std::fmt;

use addend_isa::lift::LiftError;
use addend_isa::uop::Slot;

use crate::{Frame, WatchId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It ran as many instructions as it was asked to.
    Limit,
    /// The next instruction has a breakpoint.
    Breakpoint,
    Watch(WatchHit),
    /// The call stack became as shallow as was asked.
    Returned,
    /// A check that is switched on failed. The program can go on.
    Suspect(Box<Suspect>),
    /// The next instruction cannot run. Nothing has changed, so trying again faults again.
    Fault(Fault),
    Exited(i32),
    /// The next instruction reads the console, which has nothing yet. Run again when it has.
    NeedsInput,
    /// The flag in [`Config::interrupt`](crate::Config::interrupt) was set. It is clear again.
    Interrupted,
    /// Going backwards reached the oldest state that is kept.
    StartOfHistory,
}

/// Going forwards the instruction at `pc` has just run; going backwards it is the next to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatchHit {
    pub id: WatchId,
    pub pc: u64,
}

/// Something that is legal for the processor but is seldom meant. The return at `pc` has just run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Suspect {
    /// It went to no caller. `longjmp` and context switches do that too.
    WrongReturn { pc: u64, frame: Frame },
    /// It left a callee-saved register, or the stack pointer, changed.
    Clobbered { pc: u64, frame: Frame, slot: Slot, before: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Execute,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Access::Read => "read from",
            Access::Write => "write to",
            Access::Execute => "jump to",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{access} {address:#x}, where there is no memory")]
    Unmapped { access: Access, address: u64 },
    #[error("{access} {address:#x}, which is {}", match access {
        Access::Read => "not readable",
        Access::Write => "read-only",
        Access::Execute => "data and not code",
    })]
    Protected { access: Access, address: u64 },
    #[error("stack overflow: {address:#x} is past the end of the stack")]
    StackOverflow { address: u64 },
    #[error("the address {address:#x} is not a multiple of {alignment}, which this instruction needs")]
    Misaligned { address: u64, alignment: u8 },
    #[error("sp is {sp:#x}, but it must be a multiple of 16 when it is used as an address")]
    MisalignedStack { sp: u64 },
    #[error("jump to {address:#x}, which is not aligned for an instruction")]
    MisalignedJump { address: u64 },
    #[error("these bytes are not an instruction: the program may have run past its code into data")]
    Undefined,
    #[error("only an operating system may run this instruction")]
    Privileged,
    /// `brk`, `bkpt` or `hlt`, with its number.
    #[error("the program ran a breakpoint instruction with the number {0:#x}")]
    Trap(u32),
    /// Holds what is not supported, such as an instruction's text in backquotes.
    #[error("the emulator does not support {0}")]
    Unsupported(String),
    #[error("the program uses more than the limit of {} MiB of memory", .limit >> 20)]
    OutOfMemory { limit: u64 },
    /// The program sent itself a signal that ends it, as `abort` does.
    #[error("the program {}", if *.0 == 6 { "aborted".to_owned() } else { format!("was ended by signal {}", .0) })]
    Signal(u8),
    /// A function of the built-in C library was used wrongly.
    #[error("{0}")]
    Library(String),
    #[error(
        "jump to the even address {address:#x}: a Cortex-M runs only Thumb code, whose addresses are odd"
    )]
    NotThumb { address: u64 },
    #[error("{access} {address:#x}, a system register, by code that CONTROL makes unprivileged")]
    Unprivileged { access: Access, address: u64 },
    #[error("a floating-point instruction ran before the FPU was enabled in CPACR")]
    FloatDisabled,
    #[error("division by zero, which CCR.DIV_0_TRP makes a fault")]
    DivideByZero,
    #[error("stack overflow: sp would go below {limit:#x}, the limit in MSPLIM or PSPLIM")]
    StackLimit { limit: u64 },
    #[error("{0:#x} is not a valid value to return from an exception with")]
    BadExceptionReturn(u32),
    #[error(
        "`svc` ran where its exception cannot be taken: it is masked, or of no higher priority than the code"
    )]
    MaskedSystemCall,
    #[error("the program waits forever: nothing can wake it or end its loop")]
    Stuck,
    /// In LLVM IR. `origin` is the address of the instruction that made the poison, if there is some.
    #[error("undefined behavior: {what}")]
    UndefinedBehavior { what: String, origin: Option<u64> },
    #[error("the program called `@llvm.trap`, as it does when a check fails")]
    IrTrap,
}

impl Fault {
    /// The signal that Linux would end the program with.
    pub fn signal(&self) -> u8 {
        match self {
            Fault::Unmapped { .. } | Fault::Protected { .. } | Fault::StackOverflow { .. } => 11,
            Fault::Misaligned { .. } | Fault::MisalignedStack { .. } | Fault::MisalignedJump { .. } => 7,
            Fault::StackLimit { .. } | Fault::Unprivileged { .. } => 11,
            Fault::Trap(_) | Fault::IrTrap => 5,
            Fault::OutOfMemory { .. } | Fault::Stuck => 9,
            Fault::DivideByZero => 8,
            Fault::Signal(signal) => *signal,
            Fault::Library(_) => 6,
            _ => 4,
        }
    }
}

impl From<LiftError> for Fault {
    fn from(error: LiftError) -> Fault {
        match error {
            LiftError::Invalid => Fault::Undefined,
            LiftError::Unsupported(text) => Fault::Unsupported(format!("`{text}`")),
        }
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Stop {
        Stop::Fault(fault)
    }
}
