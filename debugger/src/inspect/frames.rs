//! The call stack: the calls that the machine saw, each with a frame for every macro that it was made from.

use addend_emulator::{Frame, Machine};
use addend_isa::lift::SlotSet;
use addend_isa::uop::Slot;

use super::Viewer;
use crate::expression::Scope;
use crate::{Place, Program, Result, Session, error};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackFrame {
    pub name: String,
    pub address: u64,
    pub place: Option<Place>,
}

/// A frame, before its name and line are looked up.
#[derive(Clone, Copy)]
struct Position {
    /// How many of the machine's calls are outside it.
    calls: usize,
    address: u64,
    level: usize,
}

/// The frames from the innermost on, which is shown `level` macros deep.
fn positions(program: &Program, machine: &Machine, level: usize) -> impl Iterator<Item = Position> {
    let frames = machine.frames();
    let callers = frames.iter().enumerate().rev().map(|(calls, frame)| (calls, frame.call_site, usize::MAX));
    let callers = callers.filter(|&(_, address, _)| address != Machine::CALLER);
    [(frames.len(), machine.pc(), level)].into_iter().chain(callers).flat_map(|(calls, address, shown)| {
        let innermost = program.statement(address).map_or(0, |statement| statement.innermost());
        (0..=innermost.min(shown)).rev().map(move |level| Position { calls, address, level })
    })
}

impl Position {
    fn frame(self, program: &Program, machine: &Machine) -> StackFrame {
        let Position { calls, address, level } = self;
        let level = program.statement(address).map(|statement| statement.levels[level].clone());
        let call = calls.checked_sub(1).map(|index| machine.frames()[index]);
        let function = program.function_at(address, call.map(|call| call.function));
        let mut name = function.map_or_else(|| format!("{address:#x}"), |function| function.name.to_string());
        match (level.as_ref().and_then(|level| level.within.as_ref()), call) {
            (Some(within), _) => name = format!("{within} (macro)"),
            (None, Some(call)) if call.exception != 0 => {
                name += &format!(" ({})", exception_name(call.exception))
            }
            _ => {}
        }
        StackFrame { name, address, place: level.map(|level| level.place) }
    }
}

impl Program {
    /// The frames of a machine that is running this program with no debugger, from the innermost on.
    pub fn backtrace(&self, machine: &Machine) -> impl Iterator<Item = StackFrame> {
        positions(self, machine, usize::MAX).map(|position| position.frame(self, machine))
    }
}

impl Session {
    fn positions(&self) -> impl Iterator<Item = Position> {
        positions(&self.program, &self.machine, self.level)
    }

    pub fn stack_depth(&self) -> usize {
        self.positions().count()
    }

    /// At most `count` frames from the one numbered `first` on. The innermost is 0.
    pub fn stack(&self, first: usize, count: usize) -> Vec<StackFrame> {
        self.positions().skip(first).take(count).map(|it| it.frame(&self.program, &self.machine)).collect()
    }

    fn position(&self, frame: usize) -> Result<Position> {
        self.positions().nth(frame).ok_or_else(|| error!("there is no frame {frame}"))
    }

    /// The call that made a frame. The outermost has none.
    pub(crate) fn call_of(&self, frame: usize) -> Result<Option<Frame>> {
        Ok(self.position(frame)?.calls.checked_sub(1).map(|index| self.machine.frames()[index]))
    }

    /// A caller's registers are those that a call preserves, as they were when it made its call.
    pub(crate) fn viewer(&self, frame: usize) -> Result<Viewer<'_>> {
        let position = self.position(frame)?;
        let (mut viewer, frames) = (Viewer::of(&self.program, &self.machine), self.machine.frames());
        if let Some(call) = frames.get(position.calls) {
            let pointers = [(self.machine.processor().stack_pointer(), call.sp), (Slot::PC, call.call_site)];
            let mut known = SlotSet::default();
            for (slot, value) in self.machine.saved_registers(position.calls).chain(pointers) {
                known.insert(slot);
                viewer.slots[usize::from(slot.0)] = value;
            }
            viewer.scope = Scope { address: position.address, known: Some(known), ..viewer.scope };
            viewer.frame = Some(position.calls);
            viewer.stack_end = position.calls.checked_sub(1).map(|outer| frames[outer].sp);
        }
        Ok(viewer)
    }
}

fn exception_name(number: u16) -> String {
    let name = match number {
        2 => "NMI",
        3 => "HardFault",
        4 => "MemManage",
        5 => "BusFault",
        6 => "UsageFault",
        11 => "SVCall",
        14 => "PendSV",
        15 => "SysTick",
        16.. => return format!("IRQ {}", number - 16),
        _ => return format!("exception {number}"),
    };
    name.to_owned()
}
