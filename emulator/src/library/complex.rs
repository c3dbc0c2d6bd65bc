//! Multiplying and dividing complex numbers, for which compilers call a helper so that infinities come out right.

use addend_isa::lift::{Processor, slots};

use super::Returned::Nothing;
use super::{Call, Function, Returned};
use crate::host::Outcome;

type Complex = [f64; 2];

pub(super) const FUNCTIONS: &[Function] = &[
    ("__muldc3", |c| apply(c, 8, multiply)),
    ("__divdc3", |c| apply(c, 8, divide)),
    ("__mulsc3", |c| apply(c, 4, multiply)),
    ("__divsc3", |c| apply(c, 4, divide)),
];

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

/// `size` is the bytes of each part.
fn apply(call: &mut Call, size: usize, operation: fn(Complex, Complex) -> Complex) -> Outcome<Returned> {
    let pointer = if call.library.hard_float { None } else { Some(call.word()?) };
    let mut part = || if size == 8 { call.double() } else { call.float().map(f64::from) };
    let result = operation([part()?, part()?], [part()?, part()?]);
    let [real, imaginary] =
        result.map(|part| if size == 8 { part.to_bits() } else { (part as f32).to_bits().into() });
    let cpu = &mut *call.kernel.cpu;
    let is_wide = cpu.processor == Processor::AArch64;
    match pointer {
        Some(pointer) => call.kernel.write_numbers(pointer, size, &[real, imaginary])?,
        None if size == 4 && (call.library.system_v || !is_wide) => {
            cpu[slots::double(0)] = imaginary << 32 | real
        }
        None => (cpu[slots::double(0)], cpu[slots::double(1 + u32::from(is_wide))]) = (real, imaginary),
    }
    Ok(Nothing)
}
