//! How x86-64's IR shares a program with code for AArch64.
//!
//! Its calls follow the program's convention, so machine code can be on either end. But the compiler has built
//! x86-64's `va_list` and C types into it. So where both ends can know that a call comes from such IR, variadic
//! arguments go where that list wants them, and the built-in library uses that system's types.

use std::ops::Range;

use addend_ir::Module;
use addend_isa::Os;
use addend_isa::uop::Slot;

use crate::floats::Format;
use crate::{Fault, Stop};

/// Holds the [`X86::mark`] of a call from x86-64's IR, until the callee clears it. The return address would not do,
/// since machine code passes that on in a tail call. Only a Cortex-M has a register in this slot.
pub(crate) const CALLER: Slot = Slot(120);

/// Where a `va_list` has its stack if the caller did not lay that out for x86-64. Nothing is mapped there.
pub(crate) const NO_STACK: Range<u64> = 0xefff_0000_0000..0xefff_0010_0000;

/// The C environments of x86-64 that differ in how they are called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum X86 {
    Linux,
    Apple,
    Msvc,
    Mingw,
}

impl X86 {
    pub fn of(module: &Module) -> Option<X86> {
        let triple = module.triple().filter(|it| it.starts_with("x86_64") || it.starts_with("amd64"))?;
        match module.system()? {
            _ if module.layout.pointer_bits(0) != 64 => None,
            Os::Windows if triple.contains("gnu") || triple.contains("mingw") => Some(X86::Mingw),
            Os::Windows => Some(X86::Msvc),
            Os::Apple => Some(X86::Apple),
            Os::Linux | Os::None => Some(X86::Linux),
        }
    }

    pub fn os(self) -> Os {
        match self {
            X86::Linux => Os::Linux,
            X86::Apple => Os::Apple,
            X86::Msvc | X86::Mingw => Os::Windows,
        }
    }

    /// Whether a `va_list` has six general registers and eight vectors. Otherwise it only points to the stack.
    pub fn is_system_v(self) -> bool {
        self.os() != Os::Windows
    }

    pub fn long_double(self) -> Format {
        if self == X86::Msvc { Format::Double } else { Format::Extended }
    }

    /// What [`CALLER`] holds for a call to an address.
    pub fn mark(self, callee: u64) -> u64 {
        callee ^ (self as u64 + 1) << 56
    }

    pub fn from_mark(mark: u64, callee: u64) -> Option<X86> {
        [X86::Linux, X86::Apple, X86::Msvc, X86::Mingw].into_iter().find(|it| it.mark(callee) == mark)
    }
}

/// Gives the real cause of a read from [`NO_STACK`].
pub(crate) fn explain(stop: Stop) -> Stop {
    match stop {
        Stop::Fault(Fault::Unmapped { address, .. }) if NO_STACK.contains(&address) => Fault::Unsupported(
            "passing these variadic arguments to x86-64's IR from code for another target".to_owned(),
        )
        .into(),
        stop => stop,
    }
}
