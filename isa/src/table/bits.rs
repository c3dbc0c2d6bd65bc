//! Partly known bits, and the places in an instruction that an operand's value goes to.

use smallvec::SmallVec;

/// Where the context lies in [`Bits`]. The instruction's own bits are below it.
pub const CONTEXT_SHIFT: u32 = 64;

pub fn ones(width: u32) -> u64 {
    u64::MAX.checked_shr(64u32.saturating_sub(width)).unwrap_or(0)
}

/// An instruction and its context, as far as they are known. A bit that is not known reads as 0.
///
/// Matching only ever merges knowledge, so a field that a row names twice must get the same value
/// twice. That one rule gives tied registers, matching arrangements and guards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bits {
    pub value: u128,
    pub known: u128,
}

impl Bits {
    /// Both at once, unless they disagree.
    #[inline]
    pub fn merge(self, other: Bits) -> Option<Bits> {
        self.agrees(other)
            .then_some(Bits { value: self.value | other.value, known: self.known | other.known })
    }

    #[inline]
    pub fn agrees(self, other: Bits) -> bool {
        (self.value ^ other.value) & self.known & other.known == 0
    }

    /// Whether all that `other` says is known here too.
    pub fn includes(self, other: Bits) -> bool {
        other.known & !self.known == 0 && self.agrees(other)
    }

    /// The bits of `value` under `mask`.
    pub fn part(value: u128, mask: u128) -> Bits {
        Bits { value: value & mask, known: mask }
    }

    /// Every way of settling the `free` bits, in ascending order.
    pub fn completions(self, free: u128) -> impl Iterator<Item = Bits> {
        let next = move |&choice: &u128| (choice != free).then(|| choice.wrapping_sub(free) & free);
        std::iter::successors(Some(0), next)
            .map(move |choice| Bits { value: self.value | choice, known: self.known | free })
    }
}

/// Where one bit of a value is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bit {
    At(u8),
    /// Nowhere: the value must have this bit.
    Constant(bool),
    Ignored,
}

/// Fields and constant bits joined into one value, such as `immhi:immlo` or `011:Rs`.
#[derive(Clone, Debug, Default)]
pub struct Slot {
    runs: SmallVec<[Run; 3]>,
    constant: u64,
    constant_mask: u64,
    pub width: u32,
    /// The bits of the instruction that it covers.
    pub mask: u128,
}

/// `width` bits, at `in_value` in the value and at `in_word` in the instruction.
#[derive(Clone, Copy, Debug)]
struct Run {
    in_value: u8,
    in_word: u8,
    width: u8,
}

impl Slot {
    /// From at most 64 bits, lowest first.
    pub fn new(bits: &[Bit]) -> Slot {
        let mut slot = Slot { width: bits.len() as u32, ..Slot::default() };
        for (in_value, bit) in (0u8..).zip(bits) {
            match *bit {
                Bit::At(in_word) => {
                    slot.mask |= 1 << in_word;
                    match slot.runs.last_mut() {
                        Some(run)
                            if (run.in_value + run.width, run.in_word + run.width) == (in_value, in_word) =>
                        {
                            run.width += 1;
                        }
                        _ => slot.runs.push(Run { in_value, in_word, width: 1 }),
                    }
                }
                Bit::Constant(set) => {
                    slot.constant |= u64::from(set) << in_value;
                    slot.constant_mask |= 1 << in_value;
                }
                Bit::Ignored => {}
            }
        }
        slot
    }

    #[inline]
    pub fn read(&self, word: u128) -> u64 {
        let part = |run: &Run| ((word >> run.in_word) as u64 & ones(run.width.into())) << run.in_value;
        self.runs.iter().map(part).fold(self.constant, |value, part| value | part)
    }

    /// Adds to `bits` that this slot holds `value`, if it fits and nothing says otherwise.
    #[inline]
    pub fn put(&self, value: u64, bits: Bits) -> Option<Bits> {
        self.put_some(value, u64::MAX, bits)
    }

    /// As [`Slot::put`], for only those bits of the value that are in `care`.
    #[inline]
    pub fn put_some(&self, value: u64, care: u64, mut bits: Bits) -> Option<Bits> {
        if value & !ones(self.width) != 0 || (value ^ self.constant) & self.constant_mask & care != 0 {
            return None;
        }
        for run in &self.runs {
            let mask = u128::from((care >> run.in_value) & ones(run.width.into())) << run.in_word;
            bits = bits.merge(Bits::part(u128::from(value >> run.in_value) << run.in_word, mask))?;
        }
        Some(bits)
    }
}
