//! Floating-point formats, and their constants as exact bits.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::ppc::DoubleDouble;
use rustc_apfloat::{Float, FloatConvert};

keywords! {
    FloatKind {
        /// IEEE 754 binary16.
        Half = "half",
        /// The top 16 bits of a `float`.
        Brain = "bfloat",
        /// IEEE 754 binary32.
        Single = "float",
        /// IEEE 754 binary64.
        Double = "double",
        /// The x87's 80-bit format.
        X87 = "x86_fp80",
        /// IEEE 754 binary128.
        Quad = "fp128",
        /// The sum of two `double`s.
        DoubleDouble = "ppc_fp128",
    }
}

impl FloatKind {
    pub fn bits(self) -> u32 {
        match self {
            FloatKind::Half | FloatKind::Brain => 16,
            FloatKind::Single => 32,
            FloatKind::Double => 64,
            FloatKind::X87 => 80,
            FloatKind::Quad | FloatKind::DoubleDouble => 128,
        }
    }

    /// The value of these bits in decimal.
    pub fn decimal(self, bits: u128) -> String {
        match self {
            FloatKind::Half => Half::from_bits(bits).to_string(),
            FloatKind::Brain => BFloat::from_bits(bits).to_string(),
            FloatKind::Single => format!("{:?}", f32::from_bits(bits as u32)),
            FloatKind::Double => format!("{:?}", f64::from_bits(bits as u64)),
            FloatKind::X87 => X87DoubleExtended::from_bits(bits).to_string(),
            FloatKind::Quad => Quad::from_bits(bits).to_string(),
            FloatKind::DoubleDouble => DoubleDouble::from_bits(bits).to_string(),
        }
    }

    /// The bits of the value nearest to a decimal number, `inf` or `NaN`.
    pub fn parse_decimal(self, text: &str) -> Option<u128> {
        fn parse<F: Float>(text: &str) -> Option<u128> {
            text.parse().ok().map(F::to_bits)
        }
        match self {
            FloatKind::Half => parse::<Half>(text),
            FloatKind::Brain => parse::<BFloat>(text),
            FloatKind::Single => parse::<Single>(text),
            FloatKind::Double => parse::<Double>(text),
            FloatKind::X87 => parse::<X87DoubleExtended>(text),
            FloatKind::Quad => parse::<Quad>(text),
            FloatKind::DoubleDouble => parse::<DoubleDouble>(text),
        }
    }

    /// The nearest value to a `double`: its bits in this format, and as a `double` again. `None` for
    /// the formats that are wider, whose constants are never written as a `double`.
    pub(crate) fn narrow(self, double: u64) -> Option<(u128, u64)> {
        match self {
            FloatKind::Half => Some(narrow::<Half>(double)),
            FloatKind::Brain => Some(narrow::<BFloat>(double)),
            FloatKind::Single => Some(narrow::<Single>(double)),
            FloatKind::Double => Some((double.into(), double)),
            _ => None,
        }
    }
}

fn narrow<F: Float + FloatConvert<Double>>(double: u64) -> (u128, u64)
where
    Double: FloatConvert<F>,
{
    if f64::from_bits(double).is_nan() {
        // A conversion would quiet a signalling NaN, so the payload moves by hand.
        let (fraction_bits, dropped) = (F::PRECISION - 1, 53 - F::PRECISION);
        let payload = ((double & ((1 << 52) - 1)) >> dropped).max(1);
        let sign = u128::from(double >> 63) << (F::BITS - 1);
        debug_assert!(payload >> fraction_bits == 0);
        return (sign | F::INFINITY.to_bits() | u128::from(payload), double >> 52 << 52 | payload << dropped);
    }
    let narrow: F = Double::from_bits(double.into()).convert(&mut false).value;
    let wide: Double = narrow.convert(&mut false).value;
    (narrow.to_bits(), wide.to_bits() as u64)
}
