//! Where a relocation's value goes, and which values fit.

use std::fmt;

use crate::Order;

/// The bytes that hold a field, read as one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    None,
    Byte,
    Half,
    Word,
    Double,
    /// A 32-bit Thumb instruction: the first halfword supplies bits 31 to 16.
    HalfwordPair,
    /// That of a described processor.
    Described {
        size: u8,
        order: Order,
    },
}

/// A run of bits in a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    pub(super) low: u8,
    pub(super) width: u8,
}

pub(super) const fn bits(high: u8, low: u8) -> Bits {
    Bits::new(high, low)
}

pub(super) const fn bit(at: u8) -> Bits {
    Bits::new(at, at)
}

impl Bits {
    pub const fn new(high: u8, low: u8) -> Bits {
        Bits { low, width: high - low + 1 }
    }

    /// Spreads `value` over `parts` of `word`, which go from its most significant bits to its least.
    #[inline]
    pub(crate) fn scatter(parts: &[Bits], mut word: u64, mut value: u64) -> u64 {
        for part in parts.iter().rev() {
            word = word & !(mask(part.width) << part.low) | (value & mask(part.width)) << part.low;
            value = value.unbounded_shr(part.width.into());
        }
        word
    }
}

/// How the bits of a value above the field are treated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    None,
    Signed,
    Unsigned,
    /// Data that a program may read either way.
    Either,
}

/// What becomes of the bits of a value below the field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dropped {
    /// They must be zero: the instruction scales its field.
    Zero,
    /// The instruction scales its field, and the bit below is the Thumb bit.
    Ignored,
    /// Another instruction supplies them. An implicit addend is then stored unshifted.
    Elsewhere,
}

/// What an instruction does beyond holding the value's bits in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    Plain,
    /// The field holds the magnitude, and the unit has the bits of `plus` or of `minus` for the sign.
    Magnitude {
        plus: u32,
        minus: u32,
    },
    /// A negative value is inverted, and makes `movz` a `movn`.
    MoveWide,
    /// `blx` keeps bit 1 of the distance in bit 24.
    ArmBranch,
    /// The two bits below the sign are stored as `!(bit ^ sign)`.
    ThumbBranch,
    /// Arm's 8 bits rotated by an even amount, with `add` or `sub` for the sign.
    Rotated,
    /// The bits below this one are added as a signed number, so those above make up for it.
    Carry(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub unit: Unit,
    /// From the most significant bits to the least.
    pub parts: &'static [Bits],
    /// The field holds the value's bits from `low` up to, but not including, `top`.
    pub low: u8,
    pub top: u8,
    pub check: Check,
    pub dropped: Dropped,
    pub coding: Coding,
    /// How many instructions of an Arm group come before this one, each taking 8 bits of the value.
    pub group: u8,
}

/// Why a value cannot go into a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    OutOfRange {
        value: i64,
        min: i64,
        max: i64,
    },
    Misaligned {
        value: i64,
        align: u64,
    },
    /// It is not 8 bits rotated by an even amount.
    Unencodable {
        value: i64,
    },
    /// The field runs past the end of the bytes.
    Truncated,
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Misfit::OutOfRange { value, min, max } => {
                write!(f, "{value} is outside the range {min} to {max}")
            }
            Misfit::Misaligned { value, align } => write!(f, "{value} is not a multiple of {align}"),
            Misfit::Unencodable { value } => write!(f, "{value} is not 8 bits rotated by an even amount"),
            Misfit::Truncated => f.write_str("the field runs past the end of its section"),
        }
    }
}

const ARM_ADD: u64 = 1 << 23;
const ARM_SUB: u64 = 1 << 22;
const ARM_HALFWORD: u64 = 1 << 24;
const MOVZ: u64 = 1 << 30;
const THUMB_BL: u64 = 1 << 12;

#[inline]
pub(super) const fn mask(width: u8) -> u64 {
    if width >= 64 { u64::MAX } else { (1 << width) - 1 }
}

fn sign_extend(value: u64, width: u8) -> i64 {
    let spare = 64 - u32::from(width.max(1));
    (value << spare) as i64 >> spare
}

/// The shift of the 8 bits that an Arm immediate would take from the top of `value`.
fn leading_group(value: u64) -> u32 {
    (64 - (value.leading_zeros() & !1)).saturating_sub(8)
}

/// Converts both ways between the bits of a long Thumb branch and their stored form.
fn flip_thumb_branch(word: u64) -> u64 {
    if word & 1 << 26 == 0 { word ^ (1 << 13 | 1 << 11) } else { word }
}

impl Unit {
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            Unit::None => 0,
            Unit::Byte => 1,
            Unit::Half => 2,
            Unit::Word | Unit::HalfwordPair => 4,
            Unit::Double => 8,
            Unit::Described { size, .. } => size as usize,
        }
    }

    #[inline]
    pub fn load(self, place: &[u8]) -> Option<u64> {
        Some(match self {
            Unit::None => 0,
            Unit::Byte => u64::from(*place.first()?),
            Unit::Half => u64::from(u16::from_le_bytes(*place.first_chunk()?)),
            Unit::Word => u64::from(u32::from_le_bytes(*place.first_chunk()?)),
            Unit::HalfwordPair => u64::from(u32::from_le_bytes(*place.first_chunk()?).rotate_left(16)),
            Unit::Double => u64::from_le_bytes(*place.first_chunk()?),
            Unit::Described { size, order } => order.load(place.get(..size.into())?),
        })
    }

    /// Stores into a place that [`Unit::load`] has accepted.
    #[inline]
    pub fn store(self, place: &mut [u8], word: u64) {
        match self {
            Unit::None => {}
            Unit::Byte => place[0] = word as u8,
            Unit::Half => place[..2].copy_from_slice(&(word as u16).to_le_bytes()),
            Unit::Word => place[..4].copy_from_slice(&(word as u32).to_le_bytes()),
            Unit::HalfwordPair => place[..4].copy_from_slice(&(word as u32).rotate_left(16).to_le_bytes()),
            Unit::Double => place[..8].copy_from_slice(&word.to_le_bytes()),
            Unit::Described { size, order } => {
                place[..size.into()].copy_from_slice(&order.store(word, size.into()))
            }
        }
    }
}

impl Coding {
    #[inline]
    pub(super) fn exchanges(self, word: u64) -> bool {
        match self {
            Coding::ArmBranch => word >> 28 == 0xf,
            Coding::ThumbBranch => word & THUMB_BL == 0,
            _ => false,
        }
    }

    pub(super) fn with_exchange(self, word: u64, exchange: bool) -> u64 {
        match self {
            _ if self.exchanges(word) == exchange => word,
            Coding::ArmBranch => word & mask(24) | if exchange { 0xfa00_0000 } else { 0xeb00_0000 },
            Coding::ThumbBranch => word ^ THUMB_BL,
            _ => word,
        }
    }
}

impl Field {
    pub const NONE: Field = Field::new(Unit::None, &[], Check::None);
    pub const DATA8: Field = Field::new(Unit::Byte, &[bits(7, 0)], Check::Either);
    pub const DATA16: Field = Field::new(Unit::Half, &[bits(15, 0)], Check::Either);
    pub const DATA32: Field = Field::new(Unit::Word, &[bits(31, 0)], Check::Either);
    pub const DATA64: Field = Field::new(Unit::Double, &[bits(63, 0)], Check::None);

    pub const fn new(unit: Unit, parts: &'static [Bits], check: Check) -> Field {
        let (mut top, mut part) = (0, 0);
        while part < parts.len() {
            top += parts[part].width;
            part += 1;
        }
        Field { unit, parts, low: 0, top, check, dropped: Dropped::Zero, coding: Coding::Plain, group: 0 }
    }

    /// The field counts in units of `scale` bytes.
    pub const fn scaled(self, scale: u8) -> Field {
        self.shifted(scale.trailing_zeros() as u8, Dropped::Zero)
    }

    /// The field holds the value from bit `low` up.
    pub const fn from_bit(self, low: u8) -> Field {
        self.shifted(low, Dropped::Elsewhere)
    }

    pub const fn shifted(self, low: u8, dropped: Dropped) -> Field {
        Field { low, top: self.top + low, dropped, ..self }
    }

    /// Only the value's bits below `top` go in, and the rest of the field is zero.
    pub const fn below_bit(self, top: u8) -> Field {
        Field { top, ..self }
    }

    pub const fn checked(self, check: Check) -> Field {
        Field { check, ..self }
    }

    pub const fn unchecked(self) -> Field {
        self.checked(Check::None)
    }

    pub const fn coded(self, coding: Coding) -> Field {
        Field { coding, ..self }
    }

    pub const fn in_group(self, group: u8) -> Field {
        Field { group, ..self }
    }

    /// What a value must be a multiple of.
    #[inline]
    pub fn align(&self) -> u64 {
        if self.dropped == Dropped::Zero { 1 << self.low } else { 1 }
    }

    /// The least and the greatest value that fit, where the field is checked.
    #[inline]
    pub fn range(&self) -> Option<(i64, i64)> {
        if self.top >= 64 {
            return None;
        }
        let all = mask(self.top) as i64;
        match (self.check, self.coding) {
            (Check::None, _) | (_, Coding::Rotated) => None,
            (_, Coding::Magnitude { .. }) => Some((-all, all)),
            (_, Coding::MoveWide) => Some((!all, all)),
            (Check::Signed, _) => Some((!(all >> 1), all >> 1)),
            (Check::Unsigned, _) => Some((0, all)),
            (Check::Either, _) => Some((!(all >> 1), all)),
        }
    }

    /// Whether `value` fits. `exchange` says that the instruction is a `blx`.
    #[inline]
    pub fn check(&self, value: i64, exchange: bool) -> Result<(), Misfit> {
        // A small, aligned value fits any plain field that has room for it and a sign.
        let spare = if self.check == Check::Signed { value ^ value >> 63 } else { value };
        let is_small = self.check == Check::None || spare as u64 <= mask(self.top) >> 1;
        if self.coding == Coding::Plain
            && self.group == 0
            && is_small
            && value as u64 & (self.align() - 1) == 0
        {
            return Ok(());
        }
        self.check_closely(value, exchange)
    }

    fn check_closely(&self, value: i64, exchange: bool) -> Result<(), Misfit> {
        let value = self.share(value, exchange);
        if let Some((min, max)) = self.range()
            && !(min..=max).contains(&value)
        {
            let step = if self.dropped == Dropped::Elsewhere { 1 } else { 1 << self.low };
            return Err(Misfit::OutOfRange { value, min: min / step * step, max: max / step * step });
        }
        let align = if exchange && self.coding == Coding::ArmBranch { 2 } else { self.align() };
        if value as u64 & (align - 1) != 0 {
            return Err(Misfit::Misaligned { value, align });
        }
        if self.coding == Coding::Rotated && self.check != Check::None {
            let magnitude = value.unsigned_abs();
            if magnitude >> 32 != 0 || magnitude & mask(leading_group(magnitude) as u8) != 0 {
                return Err(Misfit::Unencodable { value });
            }
        }
        Ok(())
    }

    /// The part of `value` that this instruction has to supply.
    #[inline]
    fn share(&self, value: i64, exchange: bool) -> i64 {
        if exchange && self.coding == Coding::ThumbBranch {
            // A Thumb `blx` measures from the word that holds it.
            return value.wrapping_add(2) & !3;
        }
        if let Coding::Carry(at) = self.coding {
            return value.wrapping_add((value >> (at - 1) & 1) << at);
        }
        if self.group == 0 {
            return value;
        }
        let rest =
            (0..self.group).fold(value.unsigned_abs(), |rest, _| rest & mask(leading_group(rest) as u8));
        rest as i64 * value.signum()
    }

    #[inline]
    pub(super) fn write(&self, place: &mut [u8], value: i64) -> Result<(), Misfit> {
        let word = self.unit.load(place).ok_or(Misfit::Truncated)?;
        // Nearly every field is one plain run of bits.
        if let ([part], Coding::Plain, 0) = (self.parts, self.coding, self.group) {
            self.check(value, false)?;
            let (bits, room) = ((value as u64 & mask(self.top)) >> self.low, mask(part.width));
            self.unit.store(place, word & !(room << part.low) | (bits & room) << part.low);
            return Ok(());
        }
        let exchange = self.coding.exchanges(word);
        self.check(value, exchange)?;
        self.unit.store(place, self.encode(word, self.share(value, exchange), value < 0));
        Ok(())
    }

    #[inline]
    fn encode(&self, word: u64, value: i64, negative: bool) -> u64 {
        let put = |word: u64, value: u64| Bits::scatter(self.parts, word, self.stored(value as i64));
        match self.coding {
            Coding::Plain | Coding::Carry(_) => put(word, value as u64),
            Coding::Magnitude { plus, minus } => {
                let sign = if negative { minus } else { plus };
                put(word & !u64::from(plus | minus) | u64::from(sign), value.unsigned_abs())
            }
            Coding::MoveWide if negative => put(word & !MOVZ, !value as u64),
            Coding::MoveWide => put(word | MOVZ, value as u64),
            Coding::ArmBranch if self.coding.exchanges(word) => {
                put(word & !ARM_HALFWORD | (value as u64 & 2) << 23, value as u64)
            }
            Coding::ArmBranch => put(word, value as u64),
            Coding::ThumbBranch => flip_thumb_branch(put(word, value as u64)),
            Coding::Rotated => {
                let magnitude = value.unsigned_abs() & mask(32);
                let shift = leading_group(magnitude);
                let word = word & !(ARM_ADD | ARM_SUB) | if negative { ARM_SUB } else { ARM_ADD };
                put(word, u64::from((32 - shift) % 32 / 2) << 8 | magnitude >> shift)
            }
        }
    }

    #[inline]
    pub(crate) fn stored(&self, value: i64) -> u64 {
        (value as u64 & mask(self.top)) >> self.low
    }

    fn gather(&self, word: u64) -> u64 {
        let append = |value: u64, part: &Bits| {
            value.unbounded_shl(part.width.into()) | word >> part.low & mask(part.width)
        };
        self.parts.iter().fold(0, append)
    }

    /// The field as it holds an implicit addend.
    fn for_addend(&self) -> Field {
        let plain = Field { group: 0, ..*self };
        match self.dropped {
            Dropped::Elsewhere => {
                let coding =
                    if matches!(self.coding, Coding::Carry(_)) { Coding::Plain } else { self.coding };
                Field { low: 0, top: self.top - self.low, dropped: Dropped::Zero, coding, ..plain }
            }
            _ => plain,
        }
    }

    pub(super) fn read_addend(&self, place: &[u8], bias: u8) -> Option<i64> {
        let field = self.for_addend();
        let word = field.unit.load(place)?;
        let stored =
            field.gather(if field.coding == Coding::ThumbBranch { flip_thumb_branch(word) } else { word });
        let value = stored << field.low;
        let bias = u64::from(bias);
        Some(match field.coding {
            Coding::Magnitude { plus, minus } if word as u32 & (plus | minus) == minus => -(value as i64),
            Coding::Magnitude { .. } => value as i64,
            Coding::Carry(at) => sign_extend(value.wrapping_sub((value >> (at - 1) & 1) << at), field.top),
            Coding::Rotated => {
                let magnitude = i64::from((stored as u32 & 0xff).rotate_right((stored as u32 >> 8) * 2));
                if word & ARM_SUB != 0 { -magnitude } else { magnitude }
            }
            Coding::ArmBranch if field.coding.exchanges(word) => {
                sign_extend(value | word >> 23 & 2, field.top)
            }
            // A field that only reaches forward holds the usual addend, `-bias`, as its largest value.
            _ if field.check == Check::Unsigned => ((value + bias) & mask(field.top)) as i64 - bias as i64,
            // Half of a signed number is no signed number itself.
            _ if field.check == Check::None && field.top < 16 => value as i64,
            _ => sign_extend(value, field.top),
        })
    }

    pub(super) fn write_addend(&self, place: &mut [u8], addend: i64, bias: u8) -> Result<(), Misfit> {
        let field = self.for_addend();
        match field.check {
            Check::Unsigned if field.coding == Coding::Plain => {
                field.check(addend.saturating_add(bias.into()), false)?;
                field.unchecked().write(place, addend)
            }
            Check::None if field.unit != Unit::None => {
                let check = match field.top {
                    ..16 => Check::Unsigned,
                    32.. => Check::Either,
                    _ => Check::Signed,
                };
                field.checked(check).write(place, addend)
            }
            _ => field.write(place, addend),
        }
    }
}
