//! Stops that say why the program broke.
//!
//! The emulator reports what went wrong; the cause is usually earlier, and is found in history. A check that
//! correct code could trip is made only on hand-written assembly, and gives that the benefit of the doubt.

mod faults;
mod findings;
mod returns;
mod scratch;
mod shadow;
mod statics;
mod tracker;

use std::fmt;

use addend_emulator::{Fault, Machine, Processor, RegisterGroup, Watch};
use addend_isa::lift::SlotSet;
use addend_isa::uop::Slot;

use self::faults::fault;
pub(crate) use self::faults::{filter_of, is_hard_fault};
pub(crate) use self::returns::Returns;
pub(crate) use self::tracker::Tracker;
use crate::Program;
use crate::session::last_write;

macro_rules! filters {
    ($($variant:ident = $name:literal, $label:literal, $description:literal;)*) => {
        /// A kind of explained stop, which can be switched off.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Filter { $(#[doc = $description] $variant),* }

        impl Filter {
            pub const ALL: [Filter; [$($name),*].len()] = [$(Filter::$variant),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            pub fn label(self) -> &'static str {
                [$($label),*][self as usize]
            }

            pub fn description(self) -> &'static str {
                [$($description),*][self as usize]
            }
        }
    };
}

filters! {
    MisalignedStack = "misaligned-sp", "Misaligned sp", "sp is used as an address while it is not a multiple of 16";
    WrongReturn = "wrong-return", "Wrong return address", "A function returns to somewhere other than its caller";
    CalleeSaved = "callee-saved", "Callee-saved register changed",
        "A global function returns with sp, or a register that it must preserve, changed";
    NeverWritten = "never-written", "Value never written",
        "A branch, an address or a system call depends on a register or a stack slot that was never written";
    Scratch = "scratch-register", "Scratch register after a call",
        "A branch, an address or a system call depends on a register that a call or a veneer was free to change";
    ReadOnly = "read-only", "Write to read-only memory", "A store goes to code or to constants";
    StackOverflow = "stack-overflow", "Stack overflow", "The stack grows past its end";
    IntoData = "into-data", "Running into data", "Control reaches bytes that are not code";
    EvenThumb = "even-thumb", "Even Thumb address", "A jump to Thumb code has bit 0 of its address clear";
    FloatDisabled = "fpu-disabled", "FPU not enabled", "A Cortex-M runs a floating-point instruction before CPACR allows it";
    Startup = "startup", ".data or .bss not set up", "Firmware reads a variable before .data is copied or .bss is zeroed";
    HardFault = "hard-fault", "HardFault", "A Cortex-M is about to enter a fault handler";
    UndefinedBehavior = "undefined-behavior", "Undefined behavior", "LLVM IR does something undefined, such as branch on poison";
    Fault = "fault", "Other faults", "A bad address, an undefined instruction, a breakpoint instruction or an abort";
    Exit = "exit", "Program exit", "The program is about to exit, which would end its history";
}

impl Filter {
    pub fn is_default(self) -> bool {
        self != Filter::Exit
    }

    /// Whether the [`Tracker`] finds it.
    pub(crate) fn is_tracked(self) -> bool {
        use Filter::*;
        matches!(self, NeverWritten | Scratch | Startup | EvenThumb | StackOverflow)
    }

    /// Whether it may be of an instruction that cannot run.
    pub(crate) fn is_fault(self) -> bool {
        use Filter::*;
        !matches!(self, WrongReturn | CalleeSaved | NeverWritten | Scratch | Startup | Exit)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explanation {
    pub filter: Filter,
    /// What went wrong, with its numbers.
    pub summary: String,
    /// How it came about, and what to do.
    pub details: Vec<String>,
}

impl Explanation {
    pub(crate) fn new(filter: Filter, summary: impl Into<String>) -> Explanation {
        Explanation { filter, summary: summary.into(), details: Vec::new() }
    }

    fn with(mut self, detail: impl Into<Option<String>>) -> Explanation {
        self.details.extend(detail.into());
        self
    }
}

impl Program {
    /// Says why a machine's next instruction cannot run. With no history, it cannot say how that came about.
    pub fn explain(&self, cause: &Fault, machine: &mut Machine) -> Explanation {
        fault(cause, self, machine)
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary)?;
        self.details.iter().try_for_each(|detail| write!(f, "\n  {detail}"))
    }
}

/// The register that a person would name for a slot: `d8` and not `v8`, and `lr` on 32-bit Arm.
fn slot_name(processor: Processor, slot: Slot) -> String {
    let doubles = (0..32).filter_map(|number| processor.register(&format!("d{number}")));
    let mut exact = doubles.chain(processor.register("nzcv")).filter(|register| register.slots().eq([slot]));
    let register = exact.next().or_else(|| processor.register_of(slot));
    register.map_or_else(|| "a register".to_owned(), |register| register.name.to_string())
}

fn general_registers(processor: Processor) -> SlotSet {
    let registers = processor.registers();
    let general = registers.iter().filter(|register| register.group == RegisterGroup::General);
    general.flat_map(|register| register.slots()).filter(|&slot| slot != Slot::PC).collect()
}

fn value_of(machine: &Machine, slot: Slot) -> u64 {
    machine.slots()[usize::from(slot.0)]
}

fn watch_of(processor: Processor, slot: Slot) -> Option<Watch> {
    processor.register(&slot_name(processor, slot)).map(Watch::Register)
}

/// Says which line gave a register its value.
fn last_writer(program: &Program, machine: &mut Machine, slot: Slot) -> Option<String> {
    let name = slot_name(machine.processor(), slot);
    match last_write(machine, watch_of(machine.processor(), slot)?) {
        Some(write) => Some(format!("{name} was last written at {}", program.describe_code(write.pc))),
        None => (machine.earliest_time() == 0).then(|| format!("{name} was never written")),
    }
}
