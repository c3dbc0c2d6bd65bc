//! What compilers call for arithmetic on AArch64's `long double`, and to convert numbers that no instruction can.

use std::cmp::Ordering;

use addend_isa::uop::{FloatEnv, FloatFormat, FloatKind, FloatOp};
use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, Round, StatusAnd};

use super::Returned::{Int, Word};
use super::{Call, Function, Returned};
use crate::floats::{self, Format};
use crate::host::Outcome;

pub(super) const FUNCTIONS: &[Function] = &[
    ("__addtf3", |c| arithmetic(c, Quad::add_r)),
    ("__subtf3", |c| arithmetic(c, Quad::sub_r)),
    ("__multf3", |c| arithmetic(c, Quad::mul_r)),
    ("__divtf3", |c| arithmetic(c, Quad::div_r)),
    ("__negtf2", |c| c.real(Format::Quad).map(|x| c.rounded(Format::Quad, -x))),
    ("__eqtf2 __netf2 __lttf2 __letf2 __cmptf2", |c| Ok(Int(order(c)?.map_or(1, |order| order as i32)))),
    ("__gttf2 __getf2", |c| Ok(Int(order(c)?.map_or(-1, |order| order as i32)))),
    ("__unordtf2", |c| Ok(Int(order(c)?.is_none().into()))),
    ("__extendsftf2", |c| convert(c, Format::Single, Format::Quad)),
    ("__extenddftf2", |c| convert(c, Format::Double, Format::Quad)),
    ("__trunctfsf2", |c| convert(c, Format::Quad, Format::Single)),
    ("__trunctfdf2", |c| convert(c, Format::Quad, Format::Double)),
    ("__floatsitf", |c| from_integer::<32, true>(c, Format::Quad)),
    ("__floatditf", |c| from_integer::<64, true>(c, Format::Quad)),
    ("__floattitf", |c| from_integer::<128, true>(c, Format::Quad)),
    ("__floattidf", |c| from_integer::<128, true>(c, Format::Double)),
    ("__floattisf", |c| from_integer::<128, true>(c, Format::Single)),
    ("__floatunsitf", |c| from_integer::<32, false>(c, Format::Quad)),
    ("__floatunditf", |c| from_integer::<64, false>(c, Format::Quad)),
    ("__floatuntitf", |c| from_integer::<128, false>(c, Format::Quad)),
    ("__floatuntidf", |c| from_integer::<128, false>(c, Format::Double)),
    ("__floatuntisf", |c| from_integer::<128, false>(c, Format::Single)),
    ("__fixtfsi", |c| to_integer::<32, true>(c, Format::Quad)),
    ("__fixtfdi", |c| to_integer::<64, true>(c, Format::Quad)),
    ("__fixtfti", |c| to_integer::<128, true>(c, Format::Quad)),
    ("__fixdfti", |c| to_integer::<128, true>(c, Format::Double)),
    ("__fixsfti", |c| to_integer::<128, true>(c, Format::Single)),
    ("__fixunstfsi", |c| to_integer::<32, false>(c, Format::Quad)),
    ("__fixunstfdi", |c| to_integer::<64, false>(c, Format::Quad)),
    ("__fixunstfti", |c| to_integer::<128, false>(c, Format::Quad)),
    ("__fixunsdfti", |c| to_integer::<128, false>(c, Format::Double)),
    ("__fixunssfti", |c| to_integer::<128, false>(c, Format::Single)),
    ("__powisf2", |c| power::<rustc_apfloat::ieee::Single>(c, Format::Single)),
    ("__powidf2", |c| power::<rustc_apfloat::ieee::Double>(c, Format::Double)),
    ("__powitf2", |c| power::<Quad>(c, Format::Quad)),
    ("__aeabi_h2f __gnu_h2f_ieee", |c| resize(c, FloatFormat::Half, FloatFormat::Single)),
    ("__aeabi_f2h __gnu_f2h_ieee", |c| resize(c, FloatFormat::Single, FloatFormat::Half)),
    ("__aeabi_d2h __gnu_d2h_ieee", |c| resize(c, FloatFormat::Double, FloatFormat::Half)),
];

fn arithmetic(call: &mut Call, operation: fn(Quad, Quad, Round) -> StatusAnd<Quad>) -> Outcome<Returned> {
    let result = operation(call.real(Format::Quad)?, call.real(Format::Quad)?, call.round());
    call.raise_exceptions(floats::exceptions(result.status));
    Ok(Returned::Real(Format::Quad, result.value.to_bits()))
}

fn order(call: &mut Call) -> Outcome<Option<Ordering>> {
    Ok(call.real(Format::Quad)?.partial_cmp(&call.real(Format::Quad)?))
}

fn convert(call: &mut Call, from: Format, to: Format) -> Outcome<Returned> {
    call.real(from).map(|value| call.rounded(to, value))
}

fn from_integer<const BITS: u32, const SIGNED: bool>(call: &mut Call, to: Format) -> Outcome<Returned> {
    let [low, high] = call.words()?.map(u128::from);
    let top = (high << 64 | low) << (128 - BITS);
    let is_negative = SIGNED && top >> 127 != 0;
    let size = if is_negative { top.wrapping_neg() } else { top } >> (128 - BITS);
    // Only the last rounding may see bits that the format has no room for, so those below count as one.
    let spare = (128 - size.leading_zeros()).saturating_sub(to.precision() + 2);
    let kept = size >> spare | u128::from(size.trailing_zeros() < spare);
    let value = floats::join(is_negative, &kept.into(), spare as i32, call.round());
    Ok(call.rounded(to, value))
}

fn to_integer<const BITS: usize, const SIGNED: bool>(call: &mut Call, from: Format) -> Outcome<Returned> {
    let value = call.real(from)?;
    let whole = if SIGNED { value.to_i128(BITS).value as u128 } else { value.to_u128(BITS).value };
    call.kernel.cpu.set_general(1, (whole >> 64) as u64);
    Ok(if BITS == 32 { Int(whole as i32) } else { Word(whole as u64) })
}

fn power<F: Float>(call: &mut Call, format: Format) -> Outcome<Returned> {
    Ok(Returned::Real(format, floats::power(F::from_bits(call.real_bits(format)?), call.int()?).to_bits()))
}

/// These take and give their numbers in the general registers.
fn resize(call: &mut Call, from: FloatFormat, to: FloatFormat) -> Outcome<Returned> {
    let bits = if from == FloatFormat::Double { call.wide()? } else { call.word()? };
    let kind = FloatKind::new(FloatOp::Convert { to, rounding: None }, from);
    Ok(Word(kind.apply(&mut FloatEnv::default(), [bits, 0, 0])))
}
