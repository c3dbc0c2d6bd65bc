//! IT and VPT blocks, which change how the next few Thumb instructions are written and what they do.

use crate::{Mode, Request};

/// What a block gives one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predicate {
    /// An IT block's condition, by its number.
    Condition(u8),
    /// The lanes that a VPT block's test chose.
    Then,
    /// The other lanes.
    Else,
}

impl Predicate {
    /// For [`Request::context`]. Bit 0 is the assembler's, and says that the syntax is divided.
    pub fn bits(self) -> u64 {
        match self {
            Predicate::Condition(condition) => 0b10 | u64::from(condition) << 2,
            Predicate::Then => 1 << 6,
            Predicate::Else => 2 << 6,
        }
    }

    pub fn from_bits(context: u64) -> Option<Predicate> {
        match (context >> 6) & 3 {
            _ if context & 0b10 != 0 => Some(Predicate::Condition((context >> 2) as u8 & 15)),
            1 => Some(Predicate::Then),
            2 => Some(Predicate::Else),
            _ => None,
        }
    }
}

/// Follows the blocks through straight-line Thumb code. It starts outside any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ThumbContext {
    next: Option<Predicate>,
    /// A bit for each instruction after the next, from bit 3 down, and then a 1.
    mask: u8,
}

impl ThumbContext {
    /// What the next instruction is given.
    pub fn predicate(&self) -> Option<Predicate> {
        self.next
    }

    /// For the next instruction's [`Request::context`].
    pub fn bits(&self) -> u64 {
        self.next.map_or(0, Predicate::bits)
    }

    /// How many instructions of the block are still to come.
    pub fn remaining(&self) -> u32 {
        self.next.map_or(0, |_| 4 - self.mask.trailing_zeros())
    }

    /// Steps over one instruction, given all its bytes.
    #[inline]
    pub fn advance(&mut self, bytes: &[u8]) {
        *self = match (self.next, bytes) {
            (Some(predicate), _) => self.after(predicate),
            (None, &[state, 0xbf]) if state & 15 != 0 => {
                ThumbContext { next: Some(Predicate::Condition(state >> 4)), mask: state & 15 }
            }
            (None, &[a, 0xee | 0xfe, _, d]) if d & 15 == 15 && opens_vpt(bytes) => {
                ThumbContext { next: Some(Predicate::Then), mask: (a >> 3) & 8 | d >> 5 }
            }
            _ => return,
        };
    }

    fn after(self, predicate: Predicate) -> ThumbContext {
        let next = match (predicate, self.mask >> 3) {
            _ if self.mask == 8 => return ThumbContext::default(),
            (Predicate::Condition(condition), bit) => Predicate::Condition(condition & 14 | bit),
            (same, 0) => same,
            (Predicate::Then, _) => Predicate::Else,
            (Predicate::Else, _) => Predicate::Then,
        };
        ThumbContext { next: Some(next), mask: (self.mask << 1) & 15 }
    }
}

fn opens_vpt(bytes: &[u8]) -> bool {
    let instruction = Mode::T32.isa().decode(bytes, &Request::default());
    instruction.is_some_and(|instruction| matches!(instruction.mnemonic(), "vpt" | "vpst"))
}
