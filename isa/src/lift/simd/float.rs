//! Floating-point operations on lanes.

use super::{Simd, ZEROS, low};
use crate::uop::{FloatFormat, FloatKind, FloatOp, IntOp, Relation, Rounding, Shape, Vector, VectorOp};

/// The mode that a letter in a mnemonic such as `fcvtms` stands for. `i` and `x` are the current one.
fn rounding(letter: u8) -> Option<Option<Rounding>> {
    Some(match letter {
        b'n' => Some(Rounding::NearestEven),
        b'a' => Some(Rounding::NearestAway),
        b'p' => Some(Rounding::Up),
        b'm' => Some(Rounding::Down),
        b'z' => Some(Rounding::Zero),
        b'i' | b'x' => None,
        _ => return None,
    })
}

/// A conversion to or from an integer of `bits` bits, of which `scale` are a fraction.
pub(in crate::lift) fn conversion(name: &str, bits: u8, scale: u8) -> Option<FloatOp> {
    Some(match name.as_bytes() {
        [sign @ (b's' | b'u'), b'c', b'v', b't', b'f'] => {
            FloatOp::FromInt { bits, signed: *sign == b's', scale, rounding: None }
        }
        [b'f', b'c', b'v', b't', mode, sign @ (b's' | b'u')] => {
            FloatOp::ToInt { bits, signed: *sign == b's', scale, rounding: rounding(*mode)? }
        }
        _ => return None,
    })
}

impl Simd<'_> {
    fn format(&self) -> FloatFormat {
        FloatFormat::of_bits(self.shape.bits.into())
    }

    pub fn float(&mut self, op: FloatOp, operands: &[Vector]) -> Vector {
        self.float_to(op, self.format(), self.shape.bits, operands)
    }

    fn float_to(&mut self, op: FloatOp, format: FloatFormat, to_bits: u8, operands: &[Vector]) -> Vector {
        let kind = FloatKind { op, format, standard: self.standard };
        let of_half = |half: usize| operands.iter().map(|operand| operand[half]).collect::<Vec<_>>();
        match self.shape {
            Shape { lanes: 1, .. } => low(self.b.float(kind, &of_half(0))),
            Shape { bits: 64, .. } if to_bits == 64 => [0, 1].map(|half| self.b.float(kind, &of_half(half))),
            shape => self.b.vector(VectorOp::Float { kind, shape, to_bits }, operands),
        }
    }

    pub fn convert(&mut self, to: FloatFormat, rounding: Option<Rounding>, n: Vector) -> Vector {
        self.float_to(FloatOp::Convert { to, rounding }, self.format(), to.bits() as u8, &[n])
    }

    pub fn negate(&mut self, n: Vector) -> Vector {
        self.lanes(IntOp::Xor, n, self.constant(self.format().sign_bit()))
    }

    fn magnitude(&mut self, n: Vector) -> Vector {
        self.lanes(IntOp::And, n, self.constant(self.format().sign_bit() - 1))
    }

    pub(super) fn float_binary(&mut self, name: &str, d: Vector, n: Vector, m: Vector) -> Option<Vector> {
        let (op, a, b) = match name {
            "fadd" => (FloatOp::Add, n, m),
            "fsub" => (FloatOp::Sub, n, m),
            "fmul" => (FloatOp::Mul, n, m),
            "fmulx" => (FloatOp::MulExtended, n, m),
            "fdiv" => (FloatOp::Div, n, m),
            "fmax" => (FloatOp::Max, n, m),
            "fmin" => (FloatOp::Min, n, m),
            "fmaxnm" => (FloatOp::MaxNumber, n, m),
            "fminnm" => (FloatOp::MinNumber, n, m),
            "famax" => (FloatOp::MaxMagnitude, n, m),
            "famin" => (FloatOp::MinMagnitude, n, m),
            "fscale" => (FloatOp::Scale, n, m),
            "frecps" => (FloatOp::ReciprocalStep { fused: !self.standard }, n, m),
            "frsqrts" => (FloatOp::ReciprocalRootStep { fused: !self.standard }, n, m),
            "fcmeq" => (FloatOp::Compare(Relation::Equal), n, m),
            "fcmge" => (FloatOp::Compare(Relation::GreaterOrEqual), n, m),
            "fcmgt" => (FloatOp::Compare(Relation::Greater), n, m),
            "fcmle" => (FloatOp::Compare(Relation::GreaterOrEqual), m, n),
            "fcmlt" => (FloatOp::Compare(Relation::Greater), m, n),
            "facge" => (FloatOp::Compare(Relation::GreaterOrEqual), self.magnitude(n), self.magnitude(m)),
            "facgt" => (FloatOp::Compare(Relation::Greater), self.magnitude(n), self.magnitude(m)),
            "fabd" => return self.float_binary("fsub", d, n, m).map(|difference| self.magnitude(difference)),
            "fnmul" => return self.float_binary("fmul", d, n, m).map(|product| self.negate(product)),
            "fmla" | "fmadd" | "fmls" | "fmsub" | "fnmadd" | "fnmsub" => {
                let d = if name.starts_with("fn") { self.negate(d) } else { d };
                let n = if matches!(name, "fmls" | "fmsub" | "fnmadd") { self.negate(n) } else { n };
                return Some(self.float(FloatOp::MulAdd, &[d, n, m]));
            }
            _ => return None,
        };
        Some(self.float(op, &[a, b]))
    }

    /// Adds or subtracts a product that is rounded first.
    pub fn mul_then_add(&mut self, subtract: bool, d: Vector, n: Vector, m: Vector) -> Vector {
        let product = self.float(FloatOp::Mul, &[n, m]);
        let product = if subtract { self.negate(product) } else { product };
        self.float(FloatOp::Add, &[d, product])
    }

    /// `scale` is the number of fraction bits, for a conversion to or from fixed point.
    pub fn float_unary(&mut self, name: &str, scale: u8, n: Vector) -> Option<Vector> {
        let op = match (name, name.strip_prefix("frint").map(str::as_bytes)) {
            ("fmov", _) => return Some(self.halves(|_, half| n[half])),
            ("fabs", _) => return Some(self.magnitude(n)),
            ("fneg", _) => return Some(self.negate(n)),
            ("fsqrt", _) => FloatOp::SquareRoot,
            ("frecpe", _) => FloatOp::ReciprocalEstimate,
            ("frsqrte", _) => FloatOp::ReciprocalRootEstimate,
            ("frecpx", _) => FloatOp::ReciprocalExponent,
            ("urecpe", _) => FloatOp::UnsignedReciprocalEstimate,
            ("ursqrte", _) => FloatOp::UnsignedReciprocalRootEstimate,
            (_, Some(&[mode])) => FloatOp::Round { rounding: rounding(mode)?, exact: mode == b'x' },
            (_, Some(&[digit, _, mode])) => {
                FloatOp::RoundWithin { rounding: rounding(mode)?, bits: if digit == b'3' { 32 } else { 64 } }
            }
            _ if name.starts_with("fcm") => return self.float_binary(name, ZEROS, n, ZEROS),
            _ => match conversion(name, self.shape.bits, scale)? {
                FloatOp::FromInt { bits, signed, scale, .. } if self.standard => {
                    FloatOp::FromInt { bits, signed, scale, rounding: Some(Rounding::NearestEven) }
                }
                op => op,
            },
        };
        Some(self.float(op, &[n]))
    }

    /// Treats pairs of lanes as complex numbers, and multiplies each by `i` this many times.
    fn rotate(&mut self, m: Vector, quarter_turns: u8) -> Vector {
        let swapped = self.shuffle(m, m, |lane| Some(lane ^ quarter_turns & 1));
        let negated = self.negate(swapped);
        let (lanes, negates) =
            (self.shape.lanes, [[0, 0], [1, 0], [1, 1], [0, 1]][usize::from(quarter_turns)]);
        self.shuffle(swapped, negated, |lane| Some(lane + negates[usize::from(lane & 1)] * lanes))
    }

    pub fn complex_add(&mut self, quarter_turns: u8, n: Vector, m: Vector) -> Vector {
        let m = self.rotate(m, quarter_turns);
        self.float(FloatOp::Add, &[n, m])
    }

    pub fn complex_mul_add(&mut self, quarter_turns: u8, d: Vector, n: Vector, m: Vector) -> Vector {
        let (n, m) =
            (self.shuffle(n, n, |lane| Some(lane & !1 | quarter_turns & 1)), self.rotate(m, quarter_turns));
        self.float(FloatOp::MulAdd, &[d, n, m])
    }

    /// Adds or subtracts products of the halves at the bottom of `n` and `m` to the singles of `d`.
    pub fn mul_add_halves(&mut self, subtract: bool, d: Vector, n: Vector, m: Vector) -> Vector {
        let mut halves = self.with(Shape { bits: 16, ..self.shape });
        let n = if subtract { halves.negate(n) } else { n };
        let (n, m) = (halves.extend(false, n), halves.extend(false, m));
        self.float(FloatOp::MulAddHalves, &[d, n, m])
    }

    /// Adds products of the bottom or top brain float in each lane of `n` and `m` to the singles of `d`.
    pub fn mul_add_brains(&mut self, top: bool, d: Vector, n: Vector, m: Vector) -> Vector {
        let [n, m] = [n, m].map(|pairs| match top {
            true => self.lanes(IntOp::And, pairs, self.constant(0xffff_0000)),
            false => self.shift_left(pairs, 16),
        });
        self.float(FloatOp::MulAdd, &[d, n, m])
    }

    /// Adds to each single of `d` the products of its two halves of `n` and `m`.
    pub fn dot_halves(&mut self, d: Vector, n: Vector, m: Vector) -> Vector {
        let products = self.float(FloatOp::DotHalves, &[n, m]);
        self.float(FloatOp::Add, &[d, products])
    }

    /// Adds a product of matrices of halves to each four lanes of `d`, which are halves or singles.
    pub fn matrix_of_halves(&mut self, d: Vector, n: Vector, m: Vector) -> Vector {
        let op = if self.shape.bits == 16 { FloatOp::Mul } else { FloatOp::DotHalves };
        let products = [0, 1].map(|term| {
            let factors = self.matrix_factors(term, n, m);
            self.float(op, &factors)
        });
        let sum = self.float(FloatOp::Add, &products);
        self.float(FloatOp::Add, &[d, sum])
    }

    pub fn brain_dot(&mut self, d: Vector, n: Vector, m: Vector) -> Vector {
        self.float(FloatOp::BrainDot, &[d, n, m])
    }
}
