//! Firmware's `.data` and `.bss`, which hold nothing until its own start-up code has filled them.

use std::ops::Range;

use addend_emulator::{Machine, Processor};
use addend_isa::Os;

use super::value_of;
use crate::Program;

#[derive(Default)]
pub(super) struct Statics {
    all: Vec<Range<u64>>,
    first_sp: u64,
    /// Those that are still to be filled, each with how many of its bytes have not been stored to.
    pending: Vec<(Range<u64>, u64)>,
}

impl Statics {
    pub fn of(program: &Program, machine: &Machine) -> Statics {
        let (image, processor) = (&program.image, machine.processor());
        // Only a reset leaves the link register all ones; without one the program was loaded, as by a debugger.
        let is_reset = processor == Processor::CortexM
            && value_of(machine, processor.link_register()) == u64::from(u32::MAX);
        let is_stored_elsewhere = |address: u64| {
            image
                .segments
                .iter()
                .any(|it| address.wrapping_sub(it.address) < it.size && it.address != it.load_address)
        };
        let mut statics = Statics { first_sp: machine.sp(), ..Statics::default() };
        for section in image.sections.iter().filter(|it| image.target.os == Os::None && it.size != 0) {
            let is_pending = match section.name.as_str() {
                ".bss" => is_reset,
                ".data" => is_stored_elsewhere(section.address),
                _ => continue,
            };
            let range = section.address..section.address.saturating_add(section.size);
            statics.pending.extend(is_pending.then(|| (range.clone(), section.size)));
            statics.all.push(range);
        }
        statics
    }

    /// The same, with everything counted as filled.
    pub fn settled(&self) -> Statics {
        Statics { all: self.all.clone(), pending: Vec::new(), ..*self }
    }

    pub fn is_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn is_pending_at(&self, address: u64) -> bool {
        self.pending.iter().any(|(range, _)| range.contains(&address))
    }

    /// Notes the first store to a byte.
    pub fn fill(&mut self, address: u64) {
        self.pending.retain_mut(|(range, left)| {
            *left = left.saturating_sub(range.contains(&address).into());
            *left != 0
        });
    }

    /// Counts the section at an address as filled.
    pub fn excuse(&mut self, address: u64) {
        self.pending.retain(|(range, _)| !range.contains(&address));
    }

    pub fn are_below(&self, address: u64) -> bool {
        self.all.iter().any(|range| range.end <= address)
    }

    /// Whether a push takes the stack from above the variables into them. A stack may be one of the variables,
    /// and then it starts within them or at their very end.
    pub fn are_entered(&self, from: u64, to: u64) -> bool {
        self.all.iter().any(|range| range.contains(&to) && range.end <= from && range.end < self.first_sp)
    }
}
