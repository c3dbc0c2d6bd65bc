//! The functions of `<math.h>` whose results are seldom exact. Those of one argument ignore the second.

use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, Round};

use super::Format;
use super::fixed::Fixed;

/// Computed by the host, so a last digit may differ from another C library's.
pub(crate) fn in_double(name: &str, x: f64, y: f64) -> Option<f64> {
    let result = match name {
        "sin" => x.sin(),
        "cos" => x.cos(),
        "tan" => x.tan(),
        "asin" => x.asin(),
        "acos" => x.acos(),
        "atan" => x.atan(),
        "atan2" => x.atan2(y),
        "sinh" => x.sinh(),
        "cosh" => x.cosh(),
        "tanh" => x.tanh(),
        "asinh" => libm::asinh(x),
        "acosh" => libm::acosh(x),
        "atanh" => libm::atanh(x),
        "exp" => x.exp(),
        "exp2" => x.exp2(),
        "exp10" => 10f64.powf(x),
        "expm1" => x.exp_m1(),
        "log" => x.ln(),
        "log2" => x.log2(),
        "log10" => x.log10(),
        "log1p" => x.ln_1p(),
        "pow" => x.powf(y),
        "cbrt" => x.cbrt(),
        "hypot" => x.hypot(y),
        "erf" => libm::erf(x),
        "erfc" => libm::erfc(x),
        "tgamma" => libm::tgamma(x),
        "lgamma" => libm::lgamma(x),
        _ => return None,
    };
    // The sign of a new NaN depends on the host.
    Some(if result.is_nan() && !x.is_nan() && !y.is_nan() { f64::NAN } else { result })
}

/// Computed with far more bits than the result has. `None` for `erf` and the gamma functions too.
pub(crate) fn in_quad(name: &str, x: Quad, y: Quad, round: Round) -> Option<Quad> {
    if name.starts_with("erf") || name.ends_with("gamma") {
        return None;
    }
    // What is zero, one, infinite or not a number at a special argument is so in every format.
    let rough = in_double(name, stand_in(x), stand_in(y))?;
    let used = if matches!(name, "pow" | "atan2" | "hypot") { &[x, y][..] } else { &[x] };
    let is_special = used.iter().any(|it| !it.is_finite_non_zero());
    let is_plain = !rough.is_finite() || rough == 0.0 || rough.abs() == 1.0;
    let precise = if is_special && is_plain { None } else { series(name, x, y) };
    Some(precise.map_or(Format::Double.widen(rough.to_bits().into()), |it| it.rounded(round)))
}

/// A double of the same class and sign, on the same side of one, and whole or odd only if the number is.
fn stand_in(value: Quad) -> f64 {
    let near = f64::from_bits(Format::Double.narrow(value, Round::NearestTiesToEven).value as u64);
    if !value.is_finite_non_zero() || Format::Double.widen(near.to_bits().into()) == value {
        return near;
    }
    let size: f64 = match (value.ilogb() < 0, value.is_integer(), value.scalbn(-1).is_integer()) {
        (true, ..) => 0.5,
        (_, false, _) => 1.5,
        (.., false) => 3.0,
        _ => 4.0,
    };
    size.copysign(near)
}

/// `None` where the result is not a finite number.
fn series(name: &str, a: Quad, b: Quad) -> Option<Fixed> {
    let [x, y] = Fixed::pair(a, b);
    let (one, two) = (x.whole(1), x.whole(2));
    let signed = |size: Fixed, is_negative: bool| if is_negative { -&size } else { size };
    let side = || (&one - &(&x * &x)).sqrt();
    // Past this the result is infinite or one, and the integers would only grow.
    let rising = || x.clamp(12_000).exp().flattened();
    Some(match name {
        "sin" => x.sin_cos().0,
        "cos" => x.sin_cos().1,
        "tan" => x.sin_cos().0.over(&x.sin_cos().1)?,
        "asin" => x.atan2(&side()?)?,
        "acos" => side()?.atan2(&x)?,
        "atan" => x.atan2(&one)?,
        "atan2" => signed(x.abs().atan2(&y)?, a.is_negative()),
        "sinh" => (&rising() - &(-&x).clamp(12_000).exp().flattened()).over(&two)?,
        "cosh" => (&rising() + &(-&x).clamp(12_000).exp().flattened()).over(&two)?,
        "tanh" => {
            let square = (&x.clamp(100) * &two).exp().flattened();
            (&square - &one).over(&(&square + &one))?
        }
        "asinh" => signed((&x.abs() + &(&(&x * &x) + &one).sqrt()?).ln()?, a.is_negative()),
        "acosh" => (&x + &(&(&x * &x) - &one).sqrt()?).ln()?,
        "atanh" => (&one + &x).over(&(&one - &x))?.ln()?.over(&two)?,
        "exp" => x.exp(),
        "exp2" => (&x * &two.ln()?).exp(),
        "exp10" => (&x * &x.whole(10).ln()?).exp(),
        "expm1" => &rising() - &one,
        "log" => x.ln()?,
        "log2" => x.ln()?.over(&two.ln()?)?,
        "log10" => x.ln()?.over(&x.whole(10).ln()?)?,
        "log1p" => (&x + &one).ln()?,
        "pow" if a.is_negative() && !b.is_integer() => return None,
        "pow" => signed((&y * &x.abs().ln()?).exp(), a.is_negative() && !b.scalbn(-1).is_integer()),
        "cbrt" => signed(x.abs().ln()?.over(&x.whole(3))?.exp(), a.is_negative()),
        "hypot" => (&(&x * &x) + &(&y * &y)).sqrt()?,
        _ => return None,
    })
}
