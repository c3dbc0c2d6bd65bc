//! What a processor's calling convention uses each register for.

use super::slots::general;
use super::{Processor, SlotSet};
use crate::uop::Slot;

/// The roles of the general registers. [`Processor::callee_saved`] has those that a function must preserve.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Convention {
    /// In order. Further arguments go on the stack.
    pub arguments: Vec<Slot>,
    /// In order, from the least significant part.
    pub results: Vec<Slot>,
    /// What a call may change, besides its results and the link register.
    pub scratch: SlotSet,
    /// What a linker's veneer may change on the way to a function.
    pub veneer: SlotSet,
    /// Those that a function may restore its stack pointer from.
    pub frame_pointers: SlotSet,
    /// What the stack pointer is a multiple of at a call.
    pub stack_alignment: u64,
    /// Whether a call pushes the address to return to, for want of a link register.
    pub pushes_return_address: bool,
}

impl Processor {
    pub fn convention(self) -> Convention {
        let (arguments, temporaries, veneer, frame_pointers, stack_alignment) = match self {
            Processor::AArch64 => (0..8, 8..18, 16..18, &[29][..], 16),
            Processor::Arm | Processor::CortexM => (0..4, 12..13, 12..13, &[7, 11][..], 8),
            Processor::Custom(custom) => {
                let described = &custom.convention;
                // Which of the other registers are scratch, and which are fixed, a description does not say.
                return Convention {
                    arguments: described.arguments.clone(),
                    results: described.results.clone(),
                    frame_pointers: described.saved.iter().copied().collect(),
                    pushes_return_address: described.link.is_none(),
                    ..Convention::default()
                };
            }
        };
        Convention {
            arguments: arguments.clone().map(general).collect(),
            results: (0..2).map(general).collect(),
            scratch: arguments.skip(2).chain(temporaries).map(general).collect(),
            veneer: veneer.map(general).collect(),
            frame_pointers: frame_pointers.iter().copied().map(general).collect(),
            stack_alignment,
            pushes_return_address: false,
        }
    }
}
