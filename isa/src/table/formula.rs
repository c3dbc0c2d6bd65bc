//! Formulas over fields, such as `imm12 << size` or `63 - imms`.
//!
//! A table states only how the fields give the operand. Disassembly evaluates that; assembly runs it
//! backwards, undoing one operation at a time until it reaches a field.

use self::Operation::Infix;
use super::Operator;
use super::bits::{Bits, Slot, ones};
use super::codec;

/// The most bits that solving tries one by one, where it has no better way.
const MAX_GUESSED_BITS: u32 = 8;

#[derive(Clone, Debug)]
pub enum Formula {
    Number(i64),
    Field(Slot),
    /// A function of the bits in one slot.
    Unpack(Packing, Slot),
    Binary(Operation, Box<[Formula; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Signed,
    /// The highest set bit. It never changes the slot: an operand before it has settled that bit.
    Top,
    /// The bits below the highest set one.
    Below,
    /// The bits above the lowest set one.
    Above,
    ByteMask,
    Thumb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Infix(Operator),
    /// The left side taken as a number of as many bits as the right, with or without a sign.
    Wrap,
    /// A logical immediate on the left, for a register of as many bits as the right.
    Bitmask,
    /// A rotation of 32 bits to the right.
    Rotate,
}

impl Formula {
    /// `None` where the bits are reserved.
    pub fn evaluate(&self, word: u128) -> Option<i64> {
        match self {
            Formula::Number(number) => Some(*number),
            Formula::Field(slot) => Some(slot.read(word) as i64),
            Formula::Unpack(packing, slot) => packing.unpack(slot.read(word), slot.width),
            Formula::Binary(operator, sides) => match sides[0].evaluate(word)? {
                0 if *operator == Infix(Operator::Both) => Some(0),
                left => operator.apply(left, sides[1].evaluate(word)?),
            },
        }
    }

    pub fn holds(&self, word: u128) -> bool {
        self.evaluate(word).is_some_and(|value| value != 0)
    }

    /// The bits that solving settles.
    pub fn mask(&self) -> u128 {
        match self {
            Formula::Number(_) | Formula::Unpack(Packing::Top, _) => 0,
            Formula::Field(slot) | Formula::Unpack(_, slot) => slot.mask,
            Formula::Binary(_, sides) => sides[0].mask() | sides[1].mask(),
        }
    }

    /// Extends `bits` so that the formula has the value `target`.
    pub fn solve(&self, target: i64, bits: Bits) -> Option<Bits> {
        match self {
            Formula::Number(number) => (*number == target).then_some(bits),
            Formula::Field(slot) => slot.put(target as u64, bits),
            Formula::Unpack(packing, slot) => {
                let Some(field) = packing.pack(target, slot.read(bits.value), slot.width) else {
                    return self.guess(target, bits);
                };
                slot.put(field, bits).filter(|_| packing.unpack(field, slot.width) == Some(target))
            }
            Formula::Binary(operator, sides) => {
                let [left, right] = &**sides;
                let (free_left, free_right) = (left.mask() & !bits.known, right.mask() & !bits.known);
                if free_left == 0 && free_right != 0 {
                    return match operator.right_side(target, left.evaluate(bits.value)?) {
                        Some(wanted) => right.solve(wanted, bits),
                        None => self.guess(target, bits),
                    };
                }
                // With both sides open, as in `imm16 << hw * 16`, the smallest right side that works wins.
                guesses(bits, free_right).find_map(|bits| {
                    let candidates = operator.left_sides(target, right.evaluate(bits.value)?);
                    match candidates {
                        Some(candidates) => {
                            candidates.into_iter().flatten().find_map(|value| left.solve(value, bits))
                        }
                        None => self.guess(target, bits),
                    }
                })
            }
        }
    }

    /// About the most steps that solving can take.
    pub fn cost(&self) -> u64 {
        let Formula::Binary(operator, sides) = self else { return 1 };
        let guesses = |side: &Formula| 1u64 << side.mask().count_ones().min(MAX_GUESSED_BITS);
        let [left, right] = &**sides;
        let each_guess = match operator.left_sides(0, 1) {
            Some(candidates) => left.cost().saturating_mul(candidates.iter().flatten().count().max(1) as u64),
            None => guesses(left),
        };
        guesses(right).saturating_mul(each_guess).saturating_add(right.cost())
    }

    /// Every way of settling the formula's bits, if there are few.
    pub fn few_settlings(&self, bits: Bits) -> impl Iterator<Item = Bits> + use<> {
        guesses(bits, self.mask() & !bits.known)
    }

    fn guess(&self, target: i64, bits: Bits) -> Option<Bits> {
        self.few_settlings(bits).find(|bits| self.evaluate(bits.value) == Some(target))
    }
}

fn guesses(bits: Bits, free: u128) -> impl Iterator<Item = Bits> {
    bits.completions(free).take_while(move |_| free.count_ones() <= MAX_GUESSED_BITS)
}

impl Packing {
    fn unpack(self, field: u64, width: u32) -> Option<i64> {
        let value = match self {
            Packing::Signed => return Some((field as i64) << (64 - width) >> (64 - width)),
            Packing::Top => 1 << field.checked_ilog2()?,
            Packing::Below => field ^ 1 << field.checked_ilog2()?,
            Packing::Above => field.checked_shr(field.trailing_zeros())? >> 1,
            Packing::ByteMask => codec::byte_mask(field),
            Packing::Thumb => codec::thumb_immediate(field)?,
        };
        Some(value as i64)
    }

    /// The only field that could unpack to `value`, given the part of it that is `settled`.
    fn pack(self, value: i64, settled: u64, width: u32) -> Option<u64> {
        let value = value as u64;
        match self {
            Packing::Signed => Some(value & ones(width)),
            Packing::Below => Some(value | 1 << settled.checked_ilog2()?),
            Packing::Above => (value << 1 | 1).checked_shl(settled.trailing_zeros()),
            Packing::Thumb => codec::thumb_immediate_field(value),
            Packing::Top | Packing::ByteMask => None,
        }
    }
}

impl Operation {
    fn apply(self, left: i64, right: i64) -> Option<i64> {
        let amount = || u32::try_from(right).ok().filter(|amount| *amount <= 64);
        Some(match self {
            Infix(Operator::Add) => left.wrapping_add(right),
            Infix(Operator::Subtract) => left.wrapping_sub(right),
            Infix(Operator::Multiply) => left.wrapping_mul(right),
            Infix(Operator::Divide) => left.checked_div(right)?,
            Infix(Operator::Remainder) => left.checked_rem_euclid(right)?,
            Infix(Operator::ShiftLeft) => left.checked_shl(amount()?)?,
            Infix(Operator::ShiftRight) => left.checked_shr(amount()?)?,
            Infix(Operator::And) => left & right,
            Infix(Operator::Or) => left | right,
            Infix(Operator::Xor) => left ^ right,
            Infix(Operator::Equal) => (left == right).into(),
            Infix(Operator::NotEqual) => (left != right).into(),
            Infix(Operator::Less) => (left < right).into(),
            Infix(Operator::LessOrEqual) => (left <= right).into(),
            Infix(Operator::Greater) => (left > right).into(),
            Infix(Operator::GreaterOrEqual) => (left >= right).into(),
            Infix(Operator::Both) => (left != 0 && right != 0).into(),
            Infix(Operator::Either) => (left != 0 || right != 0).into(),
            Operation::Wrap if left.checked_shr(amount()?.checked_sub(1)?) == Some(-1) => left,
            Operation::Wrap => left & ones(amount()?) as i64,
            Operation::Bitmask => codec::bitmask(left as u64, amount()?)? as i64,
            Operation::Rotate => (left as u32).rotate_right(amount()?).into(),
        })
    }

    /// The right side that gives `target`, where the operator can simply be undone.
    fn right_side(self, target: i64, left: i64) -> Option<i64> {
        match self {
            Infix(Operator::Add) => Some(target.wrapping_sub(left)),
            Infix(Operator::Subtract) => Some(left.wrapping_sub(target)),
            Infix(Operator::Multiply) => exact_quotient(target, left),
            Infix(Operator::Xor) => Some(target ^ left),
            _ => None,
        }
    }

    /// The left sides that give `target`, best first. `None` where the operator cannot be undone.
    fn left_sides(self, target: i64, right: i64) -> Option<[Option<i64>; 2]> {
        let amount = u32::try_from(right).ok().filter(|amount| *amount <= 64);
        let only = match self {
            Infix(Operator::Add) => Some(target.wrapping_sub(right)),
            Infix(Operator::Subtract) => Some(target.wrapping_add(right)),
            Infix(Operator::Multiply) => exact_quotient(target, right),
            Infix(Operator::Divide) => target.checked_mul(right),
            Infix(Operator::Xor) => Some(target ^ right),
            Operation::Bitmask => codec::bitmask_field(target as u64, amount?).map(|field| field as i64),
            Operation::Rotate => {
                u32::try_from(target).ok().zip(amount).map(|(word, by)| word.rotate_left(by).into())
            }
            Infix(Operator::Remainder) if (0..right).contains(&target) => {
                return Some([Some(target), target.checked_add(right)]);
            }
            Infix(Operator::Remainder) => None,
            Infix(Operator::ShiftLeft) => {
                let by = amount.filter(|by| *by < 64 && target.trailing_zeros() >= *by);
                return Some([by.map(|by| target >> by), by.map(|by| (target as u64 >> by) as i64)]);
            }
            Operation::Wrap => {
                let high = !ones(amount?) as i64;
                let fits = target & high == 0 || target & high == high;
                return Some([fits.then_some(target & !high), fits.then_some(target | high)]);
            }
            _ => return None,
        };
        Some([only, None])
    }
}

fn exact_quotient(product: i64, factor: i64) -> Option<i64> {
    (product.checked_rem(factor)? == 0).then(|| product / factor)
}
