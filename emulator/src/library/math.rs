//! `<math.h>`. The host computes with `float` and `double`, so a last digit may differ from another C library's.

use addend_isa::uop::{FloatEnv, Slot};
use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, Round};

use super::Returned::{Int, Nothing, Wide, Word};
use super::{Call, Function, Returned};
use crate::Fault;
use crate::floats::{self, Format};
use crate::host::{Errno, Outcome};

/// Lists each function for `double`, for `float` with `f` after its name, and for `long double` with `l`.
macro_rules! functions {
    ($($($name:literal)* => $body:expr;)* @ $($other:expr,)*) => {
        &[$($(
            ($name, |c| ($body as Body)(c, $name, Format::Double)),
            (concat!($name, "f"), |c| ($body as Body)(c, $name, Format::Single)),
            (concat!($name, "l"), |c| ($body as Body)(c, $name, c.library.long_double)),
        )*)* $($other),*]
    };
}

/// Is given the function's name for `double`, and the format of its arguments.
type Body = fn(&mut Call, &str, Format) -> Outcome<Returned>;

pub(super) const FUNCTIONS: &[Function] = functions! {
    "sqrt" "cbrt" "fabs" "floor" "ceil" "trunc" "round" "roundeven" "rint" "nearbyint" "logb"
    "exp" "exp2" "exp10" "expm1" "log" "log2" "log10" "log1p" "erf" "erfc" "tgamma" "lgamma"
    "sin" "cos" "tan" "asin" "acos" "atan" "sinh" "cosh" "tanh" "asinh" "acosh" "atanh" => apply::<1>;
    "pow" "atan2" "hypot" "fmod" "remainder" "fmin" "fmax" "fdim" "copysign" => apply::<2>;
    "fma" => apply::<3>;
    "lround" "lrint" => |c, name, format| whole(c, name, format, c.long_size() * 8).map(Word);
    "llround" "llrint" => |c, name, format| whole(c, name, format, 64).map(Wide);
    "ldexp" "scalbn" => |c, _, format| {
        let (x, exponent) = (c.real(format)?, c.int()?);
        c.checked("exp", format, &[x], x.scalbn_r(exponent, c.round()))
    };
    "frexp" => |c, _, format| {
        let ((fraction, exponent), pointer) = (floats::fraction_and_exponent(c.real(format)?), c.word()?);
        c.memory().store(pointer, 4, exponent as u64)?;
        Ok(c.rounded(format, fraction))
    };
    "modf" => |c, _, format| {
        let ([fraction, whole], pointer) = (floats::fraction_and_whole(c.real(format)?), c.word()?);
        c.store_real(pointer, format, whole).map(|()| c.rounded(format, fraction))
    };
    "sincos" => |c, _, format| {
        let (x, pointers) = (c.real_bits(format)?, c.words::<2>()?);
        for (name, pointer) in ["sin", "cos"].into_iter().zip(pointers) {
            let value = c.evaluate(name, format, [x, 0, 0])?;
            c.store_real(pointer, format, value)?;
        }
        Ok(Nothing)
    };
    "nextafter" => |c, _, format| {
        let (from, to) = (c.real_bits(format)?, c.real(format)?);
        Ok(match format.widen(from).partial_cmp(&to) {
            Some(order) if order.is_ne() => Returned::Real(format, format.next(from, order.is_lt())),
            _ => c.rounded(format, if format.widen(from).is_nan() { Quad::NAN } else { to }),
        })
    };
    "ilogb" => |c, _, format| Ok(Int(match c.real(format)? {
        x if x.is_zero() => -i32::MAX,
        x if x.is_finite() => x.ilogb(),
        _ => i32::MAX,
    }));
    "nan" => |c, _, format| Ok(c.rounded(format, Quad::NAN));
    "isnan" "__isnan" => |c, _, format| Ok(Int(c.real(format)?.is_nan().into()));
    "isinf" "__isinf" => |c, _, format| {
        c.real(format).map(|x| Int(i32::from(x.is_pos_infinity()) - i32::from(x.is_neg_infinity())))
    };
    "finite" "__finite" => |c, _, format| Ok(Int(c.real(format)?.is_finite().into()));
    "__signbit" => |c, _, format| Ok(Int(c.real(format)?.is_negative().into()));
    "__fpclassify" => |c, _, format| {
        let x = c.real(format)?;
        let classes = [x.is_nan(), x.is_infinite(), x.is_zero(), x.ilogb() < format.lowest_power()];
        Ok(Int(classes.iter().take_while(|is_in| !**is_in).count() as i32))
    };
    @
    // Apple's. The last two give both results in registers.
    ("__exp10", |c| apply::<1>(c, "exp10", Format::Double)),
    ("__exp10f", |c| apply::<1>(c, "exp10", Format::Single)),
    ("__sincos_stret", |c| c.double().map(|x| c.give_pair(Format::Double, [x.sin(), x.cos()]))),
    ("__sincosf_stret", |c| c.float().map(f64::from).map(|x| c.give_pair(Format::Single, [x.sin(), x.cos()]))),
};

/// Computes a function of `N` numbers.
fn apply<const N: usize>(call: &mut Call, name: &str, format: Format) -> Outcome<Returned> {
    let mut bits = [0; 3];
    for argument in &mut bits[..N] {
        *argument = call.real_bits(format)?;
    }
    // Most calls have a result that is a normal number, and then nothing is left to report.
    match on_host(name, format, bits).filter(|_| call.round() == Round::NearestTiesToEven) {
        Some(result) if format == Format::Double && result.is_normal() => Ok(Returned::Double(result)),
        Some(result) if format == Format::Single && (result as f32).is_normal() => {
            Ok(Returned::Float(result as f32))
        }
        _ => {
            let result = call.evaluate(name, format, bits)?;
            call.checked(name, format, &bits.map(|bits| format.widen(bits))[..N], result)
        }
    }
}

/// The result in `double`, for arguments that fit in that.
fn on_host(name: &str, format: Format, bits: [u128; 3]) -> Option<f64> {
    let [x, y, z] = match format {
        Format::Single => bits.map(|bits| f32::from_bits(bits as u32).into()),
        Format::Double => bits.map(|bits| f64::from_bits(bits as u64)),
        _ => return None,
    };
    Some(match name {
        "sqrt" => x.sqrt(),
        "floor" => x.floor(),
        "ceil" => x.ceil(),
        "fmod" => x % y,
        "fma" if format == Format::Single => libm::fmaf(x as f32, y as f32, z as f32).into(),
        "fma" => libm::fma(x, y, z),
        _ => return floats::in_double(name, x, y),
    })
}

/// The functions whose result is exact, or is rounded only once.
fn exactly(name: &str, [x, y, z]: [Quad; 3], round: Round) -> Option<Quad> {
    let whole = |round| x.round_to_integral(round).value;
    Some(match name {
        "sqrt" => floats::square_root(x, round),
        "fabs" => x.abs(),
        "floor" => whole(Round::TowardNegative),
        "ceil" => whole(Round::TowardPositive),
        "trunc" => whole(Round::TowardZero),
        "round" => whole(Round::NearestTiesToAway),
        "roundeven" => whole(Round::NearestTiesToEven),
        "rint" | "nearbyint" => whole(round),
        "logb" if x.is_zero() => -Quad::INFINITY,
        "logb" if x.is_finite() => Quad::from_i128(x.ilogb().into()).value,
        "logb" => x.abs(),
        "fmod" => x.c_fmod(y).value,
        "remainder" => x.ieee_rem(y).value,
        "fmin" => x.min(y),
        "fmax" => x.max(y),
        "fdim" if x <= y => Quad::ZERO,
        "fdim" => x.sub_r(y, round).value,
        "copysign" => x.copy_sign(y),
        "fma" => x.mul_add_r(y, z, round).value,
        _ => return None,
    })
}

/// The nearest integer of `bits` bits.
fn whole(call: &mut Call, name: &str, format: Format, bits: usize) -> Outcome<u64> {
    let round = if name.ends_with("round") { Round::NearestTiesToAway } else { call.round() };
    Ok(call.real(format)?.to_i128_r(bits, round, &mut false).value as u64)
}

impl Call<'_> {
    /// The program's rounding mode.
    pub(super) fn round(&self) -> Round {
        floats::round(self.kernel.cpu.float_env().rounding())
    }

    pub(super) fn raise_exceptions(&mut self, exceptions: u64) {
        self.kernel.cpu[Slot::FLOAT_STATUS] |= exceptions;
    }

    pub(super) fn rounded(&mut self, format: Format, value: Quad) -> Returned {
        let rounded = format.narrow(value, self.round());
        self.raise_exceptions(floats::exceptions(rounded.status));
        Returned::Real(format, rounded.value)
    }

    fn store_real(&mut self, address: u64, format: Format, value: Quad) -> Outcome<()> {
        let bytes = format.narrow(value, self.round()).value.to_le_bytes();
        Ok(self.memory().write(address, &bytes[..format.bytes()])?)
    }

    fn evaluate(&mut self, name: &str, format: Format, bits: [u128; 3]) -> Outcome<Quad> {
        let (arguments @ [x, y, _], round) = (bits.map(|bits| format.widen(bits)), self.round());
        let result = exactly(name, arguments, round)
            .or_else(|| {
                on_host(name, format, bits).map(|result| Format::Double.widen(result.to_bits().into()))
            })
            .or_else(|| floats::in_quad(name, x, y, round));
        Ok(result.ok_or_else(|| Fault::Unsupported(format!("`{name}l` in the built-in C library")))?)
    }

    /// Rounds a result, and reports an argument outside the function's domain or a result outside the format's range.
    fn checked(&mut self, name: &str, format: Format, arguments: &[Quad], result: Quad) -> Outcome<Returned> {
        let rounded = format.widen(format.narrow(result, self.round()).value);
        let are_finite = arguments.iter().all(|it| it.is_finite());
        let has_pole = name.starts_with("log") || name == "atanh" || arguments[0].is_zero();
        let is_never_zero = name == "pow" || name.starts_with("exp");
        let (errno, exceptions) = match () {
            _ if rounded.is_nan() && !arguments.iter().any(|it| it.is_nan()) => {
                (Errno::DOMAIN, FloatEnv::INVALID)
            }
            _ if are_finite && rounded.is_infinite() && has_pole => (Errno::RANGE, FloatEnv::DIVIDE_BY_ZERO),
            _ if are_finite && rounded.is_infinite() => {
                (Errno::RANGE, FloatEnv::OVERFLOW | FloatEnv::INEXACT)
            }
            _ if are_finite && rounded.is_zero() && is_never_zero && !has_pole => {
                (Errno::RANGE, FloatEnv::UNDERFLOW | FloatEnv::INEXACT)
            }
            _ => return Ok(self.rounded(format, result)),
        };
        self.raise_exceptions(exceptions);
        self.set_errno(errno)?;
        Ok(self.rounded(format, result))
    }
}
