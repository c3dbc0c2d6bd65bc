//! Numbers and their types. Mixed types follow C's rules, so that `w0 == -1` and `sp < 0xbf000000` both hold.

use std::fmt;

use rustc_apfloat::ieee::{Double, Half};
use rustc_apfloat::{Float, FloatConvert};

use crate::{Result, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    pub bits: u32,
}

impl Type {
    pub const BYTE: Type = Type::unsigned(8);

    pub const fn signed(bits: u32) -> Type {
        Type { class: Class::Signed, bits }
    }

    pub const fn unsigned(bits: u32) -> Type {
        Type { class: Class::Unsigned, bits }
    }

    pub const fn float(bits: u32) -> Type {
        Type { class: Class::Float, bits }
    }

    /// Reads a name such as `u8`, `i64` or `f32`.
    pub fn named(name: &str) -> Option<Type> {
        let (letter, digits) = name.split_at_checked(1)?;
        match (letter, digits.parse().ok()?) {
            ("i", bits @ (8 | 16 | 32 | 64 | 128)) => Some(Type::signed(bits)),
            ("u", bits @ (8 | 16 | 32 | 64 | 128)) => Some(Type::unsigned(bits)),
            ("f", bits @ (16 | 32 | 64)) => Some(Type::float(bits)),
            _ => None,
        }
    }

    pub fn size(self) -> u64 {
        u64::from(self.bits.div_ceil(8))
    }

    #[inline]
    pub fn mask(self) -> u128 {
        u128::MAX >> (128 - self.bits)
    }

    /// The value that the low bits of `raw` stand for.
    #[inline]
    pub fn decode(self, raw: u128) -> Value {
        let spare = 128 - self.bits;
        match (self.class, self.bits) {
            (Class::Signed, _) => Value::Int((raw << spare) as i128 >> spare, Some(self)),
            (Class::Unsigned, _) => Value::Int((raw & self.mask()) as i128, Some(self)),
            (Class::Float, 16) => Value::Float(from_half(raw as u16), self),
            (Class::Float, 32) => Value::Float(f32::from_bits(raw as u32).into(), self),
            (Class::Float, _) => Value::Float(f64::from_bits(raw as u64), self),
        }
    }

    /// The bits of `value`, converted to this type.
    pub fn encode(self, value: Value) -> u128 {
        match (self.class, self.bits) {
            (Class::Float, 16) => to_half(value.float()).into(),
            (Class::Float, 32) => (value.float() as f32).to_bits().into(),
            (Class::Float, _) => value.float().to_bits().into(),
            _ => value.int() as u128 & self.mask(),
        }
    }

    /// Like [`Type::encode`], for a value that must not be cut short.
    pub fn store(self, value: Value) -> Result<u128> {
        match value {
            _ if self.class == Class::Float => Ok(self.encode(value)),
            Value::Int(number, _) if self.holds(number) => Ok(self.encode(value)),
            Value::Int(..) => Err(error!("{value} does not fit in {} bits", self.bits)),
            Value::Float(..) => Err(error!("{value} is not an integer")),
        }
    }

    /// Whether an integer can be stored in this many bits, as signed or as unsigned.
    pub fn holds(self, number: i128) -> bool {
        self.bits >= 128 || (-(1 << (self.bits - 1))..=self.mask() as i128).contains(&number)
    }

    /// The type that an operation on two integers works in. A literal has none, and takes the other's if it fits.
    #[inline]
    pub(super) fn common(a: (i128, Option<Type>), b: (i128, Option<Type>)) -> Option<Type> {
        let promoted = |own: Type| if own.bits < 32 { Type::signed(32) } else { own };
        let beside = |own: Type, literal: i128| match own.decode(literal as u128).int() == literal {
            true => own,
            false if own.holds(literal) => Type::unsigned(own.bits),
            false if own.bits < 64 && i64::try_from(literal).is_ok() => Type::signed(64),
            false => Type::signed(128),
        };
        match (a.1.map(promoted), b.1.map(promoted)) {
            (Some(a), Some(b)) => {
                Some(std::cmp::max_by_key(a, b, |own| (own.bits, own.class == Class::Unsigned)))
            }
            (Some(own), None) => Some(beside(own, b.0)),
            (None, Some(own)) => Some(beside(own, a.0)),
            (None, None) => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", ["i", "u", "f"][self.class as usize], self.bits)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// With no type it is a literal. An unsigned one of 128 bits may wrap to a negative number here.
    Int(i128, Option<Type>),
    Float(f64, Type),
}

impl Value {
    #[inline]
    pub fn int(self) -> i128 {
        match self {
            Value::Int(number, _) => number,
            Value::Float(number, _) => number as i128,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Value::Int(number, _) => number as f64,
            Value::Float(number, _) => number,
        }
    }

    #[inline]
    pub fn is_true(self) -> bool {
        match self {
            Value::Int(number, _) => number != 0,
            Value::Float(number, _) => number != 0.0,
        }
    }

    pub fn value_type(self) -> Type {
        match self {
            Value::Int(number, None) => Type::signed(if Type::signed(64).holds(number) { 64 } else { 128 }),
            Value::Int(_, Some(own)) | Value::Float(_, own) => own,
        }
    }

    /// The bits of an integer, with no sign extended past its type.
    pub fn bits(self) -> u128 {
        self.value_type().encode(self)
    }

    pub fn address(self) -> u64 {
        self.bits() as u64
    }
}

/// The number alone, in the base that suits it: small ones are counts, and large ones are patterns of bits.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Value::Float(number, Type { bits: 64, .. }) => write!(f, "{number:?}"),
            Value::Float(number, _) => write!(f, "{:?}", number as f32),
            Value::Int(_, Some(Type { bits: 128, .. })) => write!(f, "{:#034x}", self.bits()),
            Value::Int(number, _) if number.unsigned_abs() < 1 << 24 => write!(f, "{number}"),
            Value::Int(..) => write!(f, "{:#x}", self.bits()),
        }
    }
}

fn from_half(bits: u16) -> f64 {
    let wide: Double = Half::from_bits(bits.into()).convert(&mut false).value;
    f64::from_bits(wide.to_bits() as u64)
}

fn to_half(number: f64) -> u16 {
    let narrow: Half = Double::from_bits(number.to_bits().into()).convert(&mut false).value;
    narrow.to_bits() as u16
}
