//! Fixed-point numbers of any length, and the power series that the other functions are made of.

use std::ops::{Add, Mul, Neg, Sub};

use num_bigint::{BigInt, Sign};
use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, Round};

/// The bits that are kept below an argument's own, of which the errors of a series spoil only a few dozen.
const GUARD_BITS: u32 = 320;
/// Stands for infinity: every finite number is far below two to this power.
const INFINITE_POWER: i32 = 17_000;

/// `value / 2^places`. The operands of one operation have the same number of places.
#[derive(Clone)]
pub(super) struct Fixed {
    value: BigInt,
    places: u32,
    /// A further power of two, which only [`Fixed::exp`] gives.
    scale: i32,
}

impl Fixed {
    /// Two numbers, with enough places for either and for its reciprocal.
    pub fn pair(x: Quad, y: Quad) -> [Fixed; 2] {
        let parts = [x, y].map(|it| if it.is_finite() { super::split(it) } else { (1, INFINITE_POWER) });
        let reach = parts.iter().map(|(_, exponent)| exponent.unsigned_abs());
        let places = GUARD_BITS + reach.sum::<u32>();
        [(x, parts[0]), (y, parts[1])].map(|(number, (whole, exponent))| {
            let size = BigInt::from(whole) << places.saturating_add_signed(exponent);
            Fixed { value: if number.is_negative() { -size } else { size }, places, scale: 0 }
        })
    }

    pub fn rounded(&self, round: Round) -> Quad {
        // Rounding off the errors first keeps a result such as `pow(2, 10)` exact in every mode.
        let noise = self.value.bits().saturating_sub(200) as u32;
        let kept = ((self.value.magnitude() << 1u8 >> noise) + 1u8) >> 1u8;
        super::join(self.is_negative(), &kept, self.scale + noise as i32 - self.places as i32, round)
    }

    fn with(&self, value: BigInt) -> Fixed {
        Fixed { value, places: self.places, scale: 0 }
    }

    pub fn whole(&self, number: i32) -> Fixed {
        self.with(BigInt::from(number) << self.places)
    }

    fn is_negative(&self) -> bool {
        self.value.sign() == Sign::Minus
    }

    pub fn abs(&self) -> Fixed {
        self.with(self.value.magnitude().clone().into())
    }

    pub fn clamp(&self, limit: i32) -> Fixed {
        self.with(self.value.clone().clamp(self.whole(-limit).value, self.whole(limit).value))
    }

    /// With the scale worked in, as arithmetic needs it.
    pub fn flattened(&self) -> Fixed {
        self.with(&self.value << self.scale.max(0) >> (-self.scale).max(0))
    }

    pub fn over(&self, divisor: &Fixed) -> Option<Fixed> {
        Some(self.with((&self.value << self.places).checked_div(&divisor.value)?))
    }

    pub fn sqrt(&self) -> Option<Fixed> {
        (!self.is_negative()).then(|| self.with((&self.value << self.places).sqrt()))
    }

    /// Adds up terms until they vanish. Each is the one before times `ratio` and the fraction for its index.
    fn series(&self, ratio: &Fixed, fraction: impl Fn(u64) -> [u64; 2]) -> Fixed {
        let (mut term, mut sum) = (self.clone(), self.value.clone());
        for [above, below] in (1..).map(fraction) {
            term.value = (&term * ratio).value * above / below;
            if term.value.bits() <= 1 {
                break;
            }
            sum += &term.value;
        }
        self.with(sum)
    }

    /// `x + x r / 3 + x r² / 5 + ...`, which is `atanh` for `r = x²` and `atan` for `r = -x²`.
    fn odd_series(&self, ratio: &Fixed) -> Fixed {
        self.series(ratio, |index| [2 * index - 1, 2 * index + 1])
    }

    fn ln_two(&self) -> Fixed {
        let third = self.with(self.whole(1).value / 3);
        self.with(third.odd_series(&(&third * &third)).value * 2)
    }

    /// By Machin's formula.
    fn pi(&self) -> Fixed {
        let [first, second] = [5, 239].map(|divisor| {
            let x = self.with(self.whole(1).value / divisor);
            x.odd_series(&-&(&x * &x)).value
        });
        self.with(first * 16 - second * 4)
    }

    pub fn exp(&self) -> Fixed {
        let (x, ln_two) = (self.clamp(20_000).value, self.ln_two().value);
        let scale = i32::try_from(&x / &ln_two).unwrap_or(0);
        Fixed { scale, ..self.whole(1).series(&self.with(x % ln_two), |index| [1, index]) }
    }

    pub fn ln(&self) -> Option<Fixed> {
        if self.value.sign() != Sign::Plus {
            return None;
        }
        let power = self.value.bits() as i32 - 1 - self.places as i32;
        let (near, one) = (Fixed { scale: -power, ..self.clone() }.flattened(), self.whole(1));
        let x = (&near - &one).over(&(&near + &one))?;
        Some(self.with(x.odd_series(&(&x * &x)).value * 2 + self.ln_two().value * power))
    }

    pub fn sin_cos(&self) -> (Fixed, Fixed) {
        let x = self.with(&self.value % (self.pi().value * 2));
        let ratio = -&(&x * &x);
        let sine = x.series(&ratio, |index| [1, 2 * index * (2 * index + 1)]);
        (sine, self.whole(1).series(&ratio, |index| [1, 2 * index * (2 * index - 1)]))
    }

    /// The angle of the point `(x, self)`.
    pub fn atan2(&self, x: &Fixed) -> Option<Fixed> {
        const HALVINGS: u32 = 3;
        // Adding the distance from the origin to `x` halves the angle.
        let mut far = x.abs();
        for _ in 0..HALVINGS {
            far = &far + &(&(&far * &far) + &(self * self)).sqrt()?;
        }
        let slope = self.abs().over(&far)?;
        let acute = self.with(slope.odd_series(&-&(&slope * &slope)).value << HALVINGS);
        let size = if x.is_negative() { &self.pi() - &acute } else { acute };
        Some(if self.is_negative() { -&size } else { size })
    }
}

impl Add for &Fixed {
    type Output = Fixed;

    fn add(self, other: &Fixed) -> Fixed {
        self.with(&self.value + &other.value)
    }
}

impl Sub for &Fixed {
    type Output = Fixed;

    fn sub(self, other: &Fixed) -> Fixed {
        self.with(&self.value - &other.value)
    }
}

impl Mul for &Fixed {
    type Output = Fixed;

    fn mul(self, other: &Fixed) -> Fixed {
        self.with((&self.value * &other.value) >> self.places)
    }
}

impl Neg for &Fixed {
    type Output = Fixed;

    fn neg(self) -> Fixed {
        Fixed { value: -&self.value, ..*self }
    }
}
