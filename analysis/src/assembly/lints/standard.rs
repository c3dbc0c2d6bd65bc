//! What the procedure call standard, and the platform, ask of each slot.

use addend_isa::lift::{Processor, SlotSet, slots};
use addend_isa::uop::Slot;
use addend_isa::{Os, Target};

use super::words;

pub(super) struct Standard {
    pub processor: Processor,
    /// What a function must give back unchanged, besides the stack pointer.
    pub saved: SlotSet,
    /// What a call to the C library leaves nothing of use in.
    pub scratch: SlotSet,
    /// The first arguments, which every convention has.
    pub arguments: SlotSet,
    /// The register that the platform keeps for itself.
    pub reserved: Option<Slot>,
}

impl Standard {
    pub fn of(processor: Processor, target: &Target) -> Standard {
        let is_64 = processor == Processor::AArch64;
        let with_high = |slot: Slot| [slot].into_iter().chain(words::high(slot).filter(|_| !is_64));
        let saved: SlotSet = processor.callee_saved().flat_map(with_high).collect();
        let mut standard = Standard {
            processor,
            saved,
            scratch: processor.convention().scratch,
            arguments: (0..4).map(slots::general).collect(),
            reserved: (is_64 && matches!(target.os, Os::Windows | Os::Apple)).then_some(slots::general(18)),
        };
        for slot in (0..64).map(slots::double) {
            let (number, _) = standard.locate(slot);
            // The first holds the result.
            if number > 0 && !saved.contains(slot) {
                standard.scratch.insert(slot);
            }
            if number < 4 {
                standard.arguments.insert(slot);
            }
        }
        standard
    }

    /// Whether a call leaves it as it was.
    pub fn is_kept(&self, slot: Slot) -> bool {
        self.saved.contains(slot) || self.reserved == Some(slot)
    }

    pub fn is_vector(&self, slot: Slot) -> bool {
        self.processor.vector_slots().contains(&slot)
    }

    /// The number of the `v` or `d` register that has this slot, and whether it is the upper of the two.
    fn locate(&self, slot: Slot) -> (u32, bool) {
        let index = u32::from(slot.0 - slots::double(0).0);
        if self.processor == Processor::AArch64 { (index / 2, index % 2 == 1) } else { words::locate(slot) }
    }

    /// The other half of a `v` or `d` register.
    pub fn partner(&self, slot: Slot) -> Option<Slot> {
        let (number, is_upper) = self.is_vector(slot).then(|| self.locate(slot))?;
        match self.processor {
            Processor::AArch64 => Some(slots::vector(number)[usize::from(!is_upper)]),
            _ if is_upper => Some(slots::double(number)),
            _ => words::high(slot),
        }
    }

    /// Whether it is the upper half of a `v` register, which many instructions name and then ignore.
    pub fn is_upper_half(&self, slot: Slot) -> bool {
        self.processor == Processor::AArch64 && self.is_vector(slot) && self.locate(slot).1
    }

    /// `with_partner` says whether the other half of a vector register is meant too.
    pub fn name(&self, slot: Slot, with_partner: bool) -> String {
        if !self.is_vector(slot) {
            return self.processor.register_of(slot).map(|it| it.name.to_string()).unwrap_or_default();
        }
        let (number, is_upper) = self.locate(slot);
        match self.processor {
            Processor::AArch64 if !self.saved.contains(slot) => format!("v{number}"),
            Processor::Arm | Processor::CortexM if !with_partner && number < 16 => {
                format!("s{}", 2 * number + u32::from(is_upper))
            }
            _ => format!("d{number}"),
        }
    }
}
