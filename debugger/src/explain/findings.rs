//! What the tracker can find, and how each is put to the user.

use addend_emulator::Machine;
use addend_isa::uop::Slot;

use super::{Explanation, Filter, faults, slot_name};
use crate::Program;

/// Where a value came from that the program has no right to rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Register(Slot),
    /// Loaded at `pc` from `offset` bytes above `sp`.
    Stack {
        offset: u32,
        pc: u64,
    },
    /// A scratch register after a call. `pc` is the call, or the instruction of the callee that wrote it.
    Call {
        slot: Slot,
        pc: u64,
        by: Culprit,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Culprit {
    Library,
    Callee,
    Veneer,
}

/// What depends on such a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    Condition,
    Address,
    SystemCall,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Finding {
    Undefined(Use, Origin),
    /// A load from a variable that start-up code has not reached.
    NotSetUp {
        address: u64,
    },
    WrongMode,
    /// The stack has grown into firmware's variables.
    StackCollision,
}

impl Finding {
    pub fn filter(self) -> Filter {
        match self {
            Finding::Undefined(_, Origin::Call { .. }) => Filter::Scratch,
            Finding::Undefined(..) => Filter::NeverWritten,
            Finding::NotSetUp { .. } => Filter::Startup,
            Finding::WrongMode => Filter::EvenThumb,
            Finding::StackCollision => Filter::StackOverflow,
        }
    }

    pub fn explain(self, program: &Program, machine: &mut Machine) -> Explanation {
        match self {
            Finding::Undefined(usage, origin) => undefined(self.filter(), usage, origin, program),
            Finding::NotSetUp { address } => not_set_up(address, program),
            Finding::WrongMode => faults::even_thumb(program, machine),
            Finding::StackCollision => faults::stack_overflow(program, machine)
                .with("this instruction moves sp down into the program's variables".to_owned()),
        }
    }
}

fn undefined(filter: Filter, usage: Use, origin: Origin, program: &Program) -> Explanation {
    let subject = ["this condition", "this address", "this system call"][usage as usize];
    let depends_on = |what: String| Explanation::new(filter, format!("{subject} depends on {what}"));
    let name = |slot| slot_name(program.processor(), slot);
    match origin {
        Origin::Register(slot) => depends_on(format!("{}, which was never written", name(slot))),
        Origin::Stack { offset, pc } => depends_on("a stack slot that was never written".to_owned())
            .with(format!("it was loaded from sp+{offset} at {}", program.describe_code(pc))),
        Origin::Call { slot, pc, by: Culprit::Veneer } => {
            depends_on(format!("{}, which a veneer has changed", name(slot))).with(format!(
                "the branch at {} cannot reach its target, so the linker added code that uses {}",
                program.describe_code(pc),
                name(slot)
            ))
        }
        Origin::Call { slot, pc, by } => {
            let line = program.describe_code(pc);
            let cause = match by {
                Culprit::Callee => format!("a called function overwrote at {line}"),
                _ => format!("the call at {line} was free to change"),
            };
            let kept = program.processor().callee_saved().next().map(name).unwrap_or_default();
            depends_on(format!("{}, which {cause}", name(slot))).with(format!(
                "across a call, keep a value on the stack or in a callee-saved register such as {kept}"
            ))
        }
    }
}

fn not_set_up(address: u64, program: &Program) -> Explanation {
    let is_copied = program.section_at(address).is_some_and(|section| !section.data.is_empty());
    let (problem, remedy) = match is_copied {
        true => ("`.data` has not been copied to RAM", "copy `.data` from its load address"),
        false => ("`.bss` has not been zeroed", "fill `.bss` with zeros"),
    };
    Explanation::new(Filter::Startup, format!("{} is read, but {problem}", program.describe_address(address)))
        .with(format!("RAM holds anything at power-on: start-up code must {remedy} before any use"))
}
