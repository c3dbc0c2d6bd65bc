//! `<complex.h>`, and the helpers that compilers call to multiply and divide so that infinities come out right.

use super::Returned::{Nothing, Real, Wide};
use super::{Call, Function, Returned, bits_in};
use crate::floats::Format;
use crate::host::Outcome;

type Complex = [f64; 2];

/// Lists each function for `double`, and for `float` under its name with `f` after it.
macro_rules! functions {
    ($($name:literal $kind:ident $body:expr;)* @ $($other:expr,)*) => {
        &[$(
            ($name, |c| $kind(c, Format::Double, $body)),
            (concat!($name, "f"), |c| $kind(c, Format::Single, $body)),
        )* $($other),*]
    };
}

pub(super) const FUNCTIONS: &[Function] = functions! {
    "creal" real |[x, _]| x;
    "cimag" real |[_, y]| y;
    "cabs" real |[x, y]| x.hypot(y);
    "carg" real |[x, y]| y.atan2(x);
    "conj" complex |[[x, y]]| [x, -y];
    "cexp" complex |[z]| exp(z);
    "clog" complex |[z]| log(z);
    "csqrt" complex |[z]| sqrt(z);
    "cpow" complex |[z, power]| exp(multiply(log(z), power));
    "csin" complex |[[x, y]]| [x.sin() * y.cosh(), x.cos() * y.sinh()];
    "ccos" complex |[[x, y]]| [x.cos() * y.cosh(), -x.sin() * y.sinh()];
    @
    ("__muldc3", |c| helper(c, Format::Double, multiply)),
    ("__divdc3", |c| helper(c, Format::Double, divide)),
    ("__mulsc3", |c| helper(c, Format::Single, multiply)),
    ("__divsc3", |c| helper(c, Format::Single, divide)),
};

fn exp([x, y]: Complex) -> Complex {
    match x.exp() {
        0.0 => [0.0; 2],
        size if y == 0.0 => [size, y],
        size => [size * y.cos(), size * y.sin()],
    }
}

fn log([x, y]: Complex) -> Complex {
    [x.hypot(y).ln(), y.atan2(x)]
}

fn sqrt([x, y]: Complex) -> Complex {
    // The larger part is found first, since the other would cancel.
    let large = (x.hypot(y) / 2.0 + x.abs() / 2.0).sqrt();
    let small = if large == 0.0 { 0.0 } else { y.abs() / (2.0 * large) };
    if x < 0.0 { [small, large.copysign(y)] } else { [large, small.copysign(y)] }
}

fn is_infinite(number: Complex) -> bool {
    number.iter().any(|part| part.is_infinite())
}

/// An infinity's direction, with parts of zero or one.
fn direction(number: Complex) -> Complex {
    number.map(|part| f64::from(u8::from(part.is_infinite())).copysign(part))
}

fn plain_product([a, b]: Complex, [c, d]: Complex) -> Complex {
    [a * c - b * d, a * d + b * c]
}

fn multiply(x: Complex, y: Complex) -> Complex {
    let product = plain_product(x, y);
    if !product.iter().all(|part| part.is_nan()) || !is_infinite(x) && !is_infinite(y) {
        return product;
    }
    let [x, y] = [x, y].map(|factor| match is_infinite(factor) {
        true => direction(factor),
        false => factor.map(|part| if part.is_nan() { 0f64.copysign(part) } else { part }),
    });
    plain_product(x, y).map(|part| part * f64::INFINITY)
}

fn divide(x @ [a, b]: Complex, y @ [c, d]: Complex) -> Complex {
    // Dividing through by the larger part keeps the squares from overflowing.
    let quotient = if c.abs() < d.abs() {
        [a * (c / d) + b, b * (c / d) - a].map(|part| part / (c * (c / d) + d))
    } else {
        [b * (d / c) + a, b - a * (d / c)].map(|part| part / (d * (d / c) + c))
    };
    let is_finite = |number: Complex| number.iter().all(|part| part.is_finite());
    match () {
        _ if !quotient.iter().all(|part| part.is_nan()) => quotient,
        _ if y == [0.0; 2] => x.map(|part| part * f64::INFINITY.copysign(c)),
        _ if is_infinite(x) && is_finite(y) => {
            plain_product(direction(x), [c, -d]).map(|part| part * f64::INFINITY)
        }
        _ if is_infinite(y) && is_finite(x) => plain_product(x, direction([c, -d])).map(|part| part * 0.0),
        _ => quotient,
    }
}

fn parts(call: &mut Call, format: Format) -> Outcome<Complex> {
    let mut part = || if format == Format::Double { call.double() } else { call.float().map(f64::from) };
    Ok([part()?, part()?])
}

fn argument(call: &mut Call, format: Format) -> Outcome<Complex> {
    let both = match format {
        Format::Double if call.library.is_win64() => return Ok(call.pointed_to()?.map(f64::from_bits)),
        Format::Single if call.library.is_win64() => call.word()?,
        Format::Single if call.library.is_system_v() => call.double()?.to_bits(),
        _ => return parts(call, format),
    };
    Ok([both, both >> 32].map(|bits| f32::from_bits(bits as u32).into()))
}

/// Gives a result in registers, or through a hidden pointer where no register takes it.
fn give(
    call: &mut Call,
    format: Format,
    compute: impl FnOnce(&mut Call) -> Outcome<Complex>,
) -> Outcome<Returned> {
    let pointer = match (call.library.is_win64(), call.library.hard_float) {
        (true, _) if format == Format::Single => {
            return compute(call).map(|[x, y]| Wide(bits_in(format, y) << 32 | bits_in(format, x)));
        }
        (true, _) => call.result_pointer(),
        (_, true) => return compute(call).map(|result| call.give_pair(format, result)),
        _ => call.word()?,
    };
    let result = compute(call)?.map(|part| bits_in(format, part));
    Ok(call.kernel.write_numbers(pointer, format.bytes(), &result).map(|()| Nothing)?)
}

fn real(call: &mut Call, format: Format, function: fn(Complex) -> f64) -> Outcome<Returned> {
    Ok(Real(format, bits_in(format, function(argument(call, format)?)).into()))
}

fn complex<const N: usize>(
    call: &mut Call,
    format: Format,
    function: fn([Complex; N]) -> Complex,
) -> Outcome<Returned> {
    give(call, format, |call| {
        let mut arguments = [[0.0; 2]; N];
        for number in &mut arguments {
            *number = argument(call, format)?;
        }
        Ok(function(arguments))
    })
}

/// A compiler's helper takes each part as an argument of its own.
fn helper(call: &mut Call, format: Format, operation: fn(Complex, Complex) -> Complex) -> Outcome<Returned> {
    give(call, format, |call| Ok(operation(parts(call, format)?, parts(call, format)?)))
}
