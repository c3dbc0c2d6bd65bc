//! Eight-bit floats, whose formats and scaling are chosen by FPMR.
//!
//! These always round to nearest, never flush and give only the default NaN, whatever FPCR says.

use super::int::{mask, sign_extend};
use super::softfloat::{Class, FloatEnv, FloatFormat, Number, Rounding};
use super::vector::Shape;

/// The first operand of each holds FPMR in its high half.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EightBitOp {
    /// Converts eight bytes of `b`, which are in the format of the first or the `second` source.
    Widen { to: FloatFormat, second: bool },
    /// Converts `lanes` lanes of `b`, and then as many of `c`.
    Narrow { from: FloatFormat, lanes: u8 },
    /// Adds to each lane in the low half of `a` the products of its `ways` bytes of `b` and `c`, rounding once.
    /// It raises no exception.
    Dot { to: FloatFormat, ways: u8 },
}

/// FPMR.
#[derive(Clone, Copy)]
struct Mode(u64);

impl Mode {
    fn field(self, low: u32, bits: u32) -> u64 {
        self.0 >> low & mask(bits)
    }

    /// The format of the first source, the second source or the destination. `None` if it is a reserved one.
    fn format(self, which: u32) -> Option<Format> {
        [Format::E5M2, Format::E4M3].get(self.field(3 * which, 3) as usize).copied()
    }
}

/// Named for the bits of the exponent and of the fraction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    E5M2,
    /// Has no infinity and one NaN, to make room for more numbers.
    E4M3,
}

impl Format {
    /// The bits of the fraction, the power of two of the smallest normal number, and the largest finite encoding.
    fn layout(self) -> (i32, i32, u64) {
        if self == Format::E5M2 { (2, -14, 0x7b) } else { (3, -6, 0x7e) }
    }

    fn unpack(format: Option<Format>, byte: u64) -> Number {
        let mut env = FloatEnv::default();
        match format {
            Some(Format::E5M2) => env.unpack(FloatFormat::Half, byte << 8),
            Some(Format::E4M3) if byte & 0x7f != 0x7f => {
                let field = (byte >> 3 & 15) as i32;
                let magnitude = byte & 7 | u64::from(field != 0) << 3;
                Number::new(byte & 0x80 != 0, magnitude.into(), field.max(1) - 10)
            }
            _ => Number { class: Class::Signalling, ..Number::new(false, 0, 0) },
        }
    }

    fn round(self, env: &mut FloatEnv, number: Number, saturates: bool) -> u64 {
        let (fraction_bits, lowest_power, largest) = self.layout();
        let too_large = largest + u64::from(!saturates);
        let size = match number.class {
            Class::Quiet | Class::Signalling => {
                env.status |= u64::from(number.class == Class::Signalling) * FloatEnv::INVALID;
                return if self == Format::E5M2 { 0x7e } else { 0x7f };
            }
            Class::Zero => 0,
            Class::Infinite => too_large,
            Class::Finite => {
                let (encoded, exceptions) = number.encode(fraction_bits, lowest_power, Rounding::NearestEven);
                let overflows = encoded > largest.into();
                env.status |= if overflows { FloatEnv::OVERFLOW | FloatEnv::INEXACT } else { exceptions };
                if overflows { too_large } else { encoded as u64 }
            }
        };
        u64::from(number.negative) << 7 | size
    }
}

fn scaled(number: Number, power: i64) -> Number {
    Number { exponent: number.exponent + power as i32, ..number }
}

/// The same number without the zeros at the end of its magnitude, which leaves room for another sum.
fn shortened(number: Number) -> Number {
    let zeros = number.magnitude.trailing_zeros() % u128::BITS;
    scaled(Number { magnitude: number.magnitude >> zeros, ..number }, zeros.into())
}

impl EightBitOp {
    /// The bits of FPMR that can be set.
    pub const MODES: u64 = 0x3f_ff7f_c1ff;

    pub(super) fn apply(self, status: &mut u64, [a, b, c]: [u128; 3]) -> u128 {
        let (mode, mut env) =
            (Mode((a >> 64) as u64), FloatEnv { control: FloatEnv::DEFAULT_NAN, status: 0 });
        let bytes = Shape::filling(8, true);
        let result = match self {
            EightBitOp::Widen { to, second } => Shape::filling(16, true).collect(|lane| {
                let number = Format::unpack(mode.format(second.into()), bytes.get(b, lane));
                let scale =
                    mode.field(if second { 32 } else { 16 }, if to == FloatFormat::Half { 4 } else { 6 });
                env.pick_nan(to, &[number]).unwrap_or_else(|| env.round(to, scaled(number, -(scale as i64))))
            }),
            EightBitOp::Narrow { from, lanes } => Shape { bits: 8, lanes: 2 * lanes }.collect(|lane| {
                let (source, lanes) = (Shape { bits: from.bits() as u8, lanes }, u32::from(lanes));
                let number = env.unpack(from, source.get(if lane < lanes { b } else { c }, lane % lanes));
                let scale = sign_extend(mode.field(24, 8), if from == FloatFormat::Half { 5 } else { 8 });
                let Some(format) = mode.format(2) else {
                    env.status |= FloatEnv::INVALID;
                    return 0xff;
                };
                format.round(&mut env, scaled(number, scale), mode.field(15, 1) != 0)
            }),
            EightBitOp::Dot { to, ways } => {
                let (sums, ways) = (Shape::filling(to.bits() as u8, false), u32::from(ways));
                return sums.collect(|lane| {
                    let factors = |index| {
                        [(0, b), (1, c)]
                            .map(|(which, from)| Format::unpack(mode.format(which), bytes.get(from, index)))
                    };
                    dot(mode, to, sums.get(a, lane), (lane * ways..(lane + 1) * ways).map(factors))
                });
            }
        };
        *status |= env.status;
        result
    }
}

fn dot(mode: Mode, to: FloatFormat, sum: u64, factors: impl Iterator<Item = [Number; 2]>) -> u64 {
    let mut env = FloatEnv::default();
    let product = |[x, y]: [Number; 2]| x.times(y).filter(|_| !x.is_nan() && !y.is_nan());
    // The products are near enough in size that their sum is exact.
    let products =
        factors.map(product).reduce(|sum, product| sum?.plus(product?, false).map(shortened)).flatten();
    let scale = mode.field(16, if to == FloatFormat::Half { 4 } else { 7 }) as i64;
    let sum = Some(env.unpack(to, sum)).filter(|sum| !sum.is_nan());
    let Some(total) = sum.zip(products).and_then(|(sum, products)| sum.plus(scaled(products, -scale), false))
    else {
        return to.default_nan();
    };
    let rounded = env.round(to, total);
    let saturates = mode.field(14, 1) != 0 && env.status & FloatEnv::OVERFLOW != 0;
    rounded - u64::from(saturates)
}
