//! Floating point on the host, where that gives the same bits and flags.
//!
//! It does when rounding is to nearest, nothing is flushed, the inexact flag is set already, and the result is
//! an ordinary number. Any other case is computed again in software.

use addend_isa::uop::{self, FloatEnv, FloatFormat, FloatKind, FloatOp, Relation, Rounding, Slot};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F32X4, F64, I32, I32X4, I64};
use cranelift_codegen::ir::{InstBuilder, Type, Value};

use super::int::int_type;
use super::state::Held;
use super::{Emitter, MEMORY, in_link, slot_offset};

fn float_type(format: FloatFormat) -> Option<Type> {
    match format {
        FloatFormat::Single => Some(F32),
        FloatFormat::Double => Some(F64),
        FloatFormat::Half | FloatFormat::Brain => None,
    }
}

/// The encodings of the smallest normal number and of infinity.
fn limits(ty: Type) -> (u64, u64) {
    if ty.lane_type() == F32 {
        (f32::MIN_POSITIVE.to_bits().into(), f32::INFINITY.to_bits().into())
    } else {
        (f64::MIN_POSITIVE.to_bits(), f64::INFINITY.to_bits())
    }
}

impl Emitter<'_> {
    fn floats_are_plain(&mut self) -> Value {
        self.cursor.ins().uload8(I32, MEMORY, self.state.passed.cpu, in_link!(floats_are_plain))
    }

    /// Does what [`FloatEnv::is_plain`] does, after a change to the controls or the status.
    pub(super) fn note_float_settings(&mut self) {
        let [control, status] =
            [Slot::FLOAT_CONTROL, Slot::FLOAT_STATUS].map(|slot| self.read_cpu(I32, slot_offset(slot)));
        let control = self.ins().band_imm_u(control, (FloatEnv::ROUNDING | FloatEnv::FLUSH) as i64);
        let status = self.ins().band_imm_u(status, FloatEnv::INEXACT as i64);
        let both = self.ins().bor(control, status);
        let plain = self.ins().icmp_imm_u(IntCC::Equal, both, FloatEnv::INEXACT as i64);
        self.write_cpu(in_link!(floats_are_plain), plain);
    }

    pub(super) fn float(&mut self, kind: FloatKind, to: Slot, args: [uop::Value; 3]) {
        let is_double = kind.format == FloatFormat::Double && !matches!(kind.op, FloatOp::FromInt { .. });
        let args = args.map(|arg| self.get_as(arg, if is_double { F64 } else { I64 }));
        let result = match self.scalar_on_host(kind, args) {
            Some((result, is_ordinary)) => {
                let (plain, ty) = (self.floats_are_plain(), self.type_of(result));
                self.unless_rare(&[plain, is_ordinary], result, |this| {
                    let slowly = |this: &mut Self| this.compute_single_slowly(args, ty);
                    match this.is_exact_zero(kind.op, args, result) {
                        Some(is_zero) => this.unless_rare(&[plain, is_zero], result, slowly),
                        None => slowly(this),
                    }
                })
            }
            None => self.compute_single_slowly(args, I64),
        };
        self.state.forget(Slot::FLOAT_STATUS);
        self.set(to, Held::Value(result));
    }

    /// Whether a product or a quotient is zero because an operand is, which raises no flag.
    fn is_exact_zero(&mut self, op: FloatOp, args: [Held; 3], result: Value) -> Option<Value> {
        let ty = self.type_of(result);
        let [first, second] = factors(op, args)?.map(|factor| self.floating(factor, ty));
        let zero = self.floating(Held::Const(0), ty);
        Some(self.zero_by_factor([result, first, second], zero))
    }

    fn zero_by_factor(&mut self, result_and_factors: [Value; 3], zero: Value) -> Value {
        let [is_zero, first, second] =
            result_and_factors.map(|value| self.ins().fcmp(FloatCC::Equal, value, zero));
        let either = self.ins().bor(first, second);
        self.ins().band(is_zero, either)
    }

    /// The host's result, and whether it will do.
    fn scalar_on_host(&mut self, kind: FloatKind, args: [Held; 3]) -> Option<(Value, Value)> {
        let ty = float_type(kind.format).filter(|_| !kind.standard)?;
        if let FloatOp::FromInt { bits: bits @ (32 | 64), signed, scale: 0, rounding: None } = kind.op {
            let integer = self.extended(args[0], bits, signed, I64);
            let fits = if signed {
                self.constant(I32, 1)
            } else {
                self.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, integer, 0)
            };
            return Some((self.ins().fcvt_from_sint(ty, integer), fits));
        }
        let [a, b, c] = args.map(|arg| self.floating(arg, ty));
        let result = match kind.op {
            FloatOp::CompareFlags { .. } => {
                let [less, equal, greater] = [0b1000, 0b0110, 0b0010].map(|flags| self.constant(I32, flags));
                let (is_less, is_greater) =
                    (self.ins().fcmp(FloatCC::LessThan, a, b), self.ins().fcmp(FloatCC::GreaterThan, a, b));
                let not_less = self.ins().select(is_greater, greater, equal);
                return Some((
                    self.ins().select(is_less, less, not_less),
                    self.ins().fcmp(FloatCC::Ordered, a, b),
                ));
            }
            FloatOp::Compare(relation) => {
                let holds = self.ins().fcmp(test(relation), a, b);
                return Some((self.ins().bmask(ty.as_int(), holds), self.ins().fcmp(FloatCC::Ordered, a, b)));
            }
            FloatOp::Round { rounding, .. } => {
                return Some((self.round(rounding, a)?, self.ins().fcmp(FloatCC::Ordered, a, a)));
            }
            FloatOp::ToInt { bits: bits @ (32 | 64), signed, scale: 0, rounding } => {
                let whole = if rounding == Some(Rounding::Zero) { a } else { self.round(rounding, a)? };
                // As integers, the encodings of negative numbers and of NaNs are above any such limit.
                let magnitude = if signed { self.ins().fabs(whole) } else { whole };
                let limit = f64::from(bits - 1).exp2();
                let limit = if ty == F32 { (limit as f32).to_bits().into() } else { limit.to_bits() };
                let (magnitude, limit) =
                    (self.cast(magnitude, ty.as_int()), self.constant(ty.as_int(), limit));
                let fits = self.ins().icmp(IntCC::UnsignedLessThan, magnitude, limit);
                return Some((self.ins().fcvt_to_sint_sat(int_type(bits), whole), fits));
            }
            FloatOp::Convert { to: FloatFormat::Double, .. } if ty == F32 => {
                return Some((self.ins().fpromote(F64, a), self.ins().fcmp(FloatCC::Ordered, a, a)));
            }
            FloatOp::Convert { to: FloatFormat::Single, rounding: None } if ty == F64 => {
                self.ins().fdemote(F32, a)
            }
            op => self.float_arithmetic(op, [a, b, c])?,
        };
        let ty = self.type_of(result);
        let (smallest, infinity) = limits(ty);
        // A sum that is too small to be normal is exact, and the least or greatest of two numbers is one of them.
        let least = match kind.op {
            FloatOp::Mul | FloatOp::Div | FloatOp::MulAdd | FloatOp::Convert { .. } => smallest + 1,
            _ => 0,
        };
        let bits = self.cast(result, ty.as_int());
        let mut unsigned = self.ins().ishl_imm_u(bits, 1);
        if least != 0 {
            let least = self.constant(ty.as_int(), least << 1);
            unsigned = self.ins().isub(unsigned, least);
        }
        let span = self.constant(ty.as_int(), (infinity - least) << 1);
        Some((result, self.ins().icmp(IntCC::UnsignedLessThan, unsigned, span)))
    }

    fn round(&mut self, rounding: Option<Rounding>, a: Value) -> Option<Value> {
        Some(match rounding {
            None | Some(Rounding::NearestEven) => self.ins().nearest(a),
            Some(Rounding::Up) => self.ins().ceil(a),
            Some(Rounding::Down) => self.ins().floor(a),
            Some(Rounding::Zero) => self.ins().trunc(a),
            Some(Rounding::NearestAway) => {
                // Adding a half itself would carry the number just under a half up to one.
                let nearly_half = match self.type_of(a) {
                    F32 => self.ins().f32const(0.5f32.next_down()),
                    _ => self.ins().f64const(0.5f64.next_down()),
                };
                let step = self.ins().fcopysign(nearly_half, a);
                let moved = self.ins().fadd(a, step);
                self.ins().trunc(moved)
            }
            Some(Rounding::Odd) => return None,
        })
    }

    /// On single values and on vectors alike. Any NaN among the operands gives a NaN.
    fn float_arithmetic(&mut self, op: FloatOp, [a, b, c]: [Value; 3]) -> Option<Value> {
        Some(match op {
            FloatOp::Add => self.ins().fadd(a, b),
            FloatOp::Sub => self.ins().fsub(a, b),
            FloatOp::Mul => self.ins().fmul(a, b),
            FloatOp::Div => self.ins().fdiv(a, b),
            FloatOp::MulAdd if self.host.has_fma => self.ins().fma(b, c, a),
            FloatOp::SquareRoot => self.ins().sqrt(a),
            FloatOp::Min | FloatOp::MinNumber => self.ins().fmin(a, b),
            FloatOp::Max | FloatOp::MaxNumber => self.ins().fmax(a, b),
            _ => return None,
        })
    }

    /// The host's result for four singles, and the two conditions on which it will do.
    pub(super) fn singles_on_host(
        &mut self,
        kind: FloatKind,
        args: [Value; 3],
    ) -> Option<(Value, [Value; 2])> {
        let [a, b, c] = args.map(|arg| self.cast(arg, F32X4));
        let zero = self.splat(F32X4, 0);
        let (result, mut fine) = match kind.op {
            FloatOp::Compare(relation) => {
                (self.ins().fcmp(test(relation), a, b), self.ins().fcmp(FloatCC::Ordered, a, b))
            }
            FloatOp::FromInt {
                bits: 32,
                signed: true,
                scale: 0,
                rounding: None | Some(Rounding::NearestEven),
            } => {
                let integers = self.cast(args[0], I32X4);
                let plain = self.floats_are_plain();
                return Some((self.ins().fcvt_from_sint(F32X4, integers), [plain; 2]));
            }
            FloatOp::ToInt { bits: 32, signed: true, scale: 0, rounding: Some(Rounding::Zero) } => {
                let (magnitude, limit) =
                    (self.ins().fabs(a), self.splat(F32X4, 31f32.exp2().to_bits().into()));
                (self.ins().fcvt_to_sint_sat(I32X4, a), self.ins().fcmp(FloatCC::LessThan, magnitude, limit))
            }
            op => {
                let result = self.float_arithmetic(op, [a, b, c])?;
                // A zero is exact if it is a sum, or has a factor that is zero.
                let [first, second] = factors(op, [a, b, c]).unwrap_or([zero; 2]);
                let (exact, normal) =
                    (self.zero_by_factor([result, first, second], zero), self.are_normal(result));
                (result, self.ins().bor(exact, normal))
            }
        };
        // These flush their operands, whatever the controls say.
        for operand in [a, b, c].into_iter().filter(|_| kind.standard) {
            let (is_zero, normal) =
                (self.ins().fcmp(FloatCC::Equal, operand, zero), self.are_normal(operand));
            let kept = self.ins().bor(is_zero, normal);
            fine = self.ins().band(fine, kept);
        }
        Some((result, [self.floats_are_plain(), self.ins().vall_true(fine)]))
    }

    fn are_normal(&mut self, singles: Value) -> Value {
        let (smallest, infinity) = limits(F32);
        let (magnitude, smallest, infinity) =
            (self.ins().fabs(singles), self.splat(F32X4, smallest), self.splat(F32X4, infinity));
        let above = self.ins().fcmp(FloatCC::GreaterThan, magnitude, smallest);
        let below = self.ins().fcmp(FloatCC::LessThan, magnitude, infinity);
        self.ins().band(above, below)
    }
}

/// The operands that make the result zero if either is.
fn factors<T: Copy>(op: FloatOp, [a, b, c]: [T; 3]) -> Option<[T; 2]> {
    match op {
        FloatOp::Mul => Some([a, b]),
        FloatOp::MulAdd => Some([b, c]),
        FloatOp::Div => Some([a, a]),
        _ => None,
    }
}

fn test(relation: Relation) -> FloatCC {
    match relation {
        Relation::Equal => FloatCC::Equal,
        Relation::Greater => FloatCC::GreaterThan,
        Relation::GreaterOrEqual => FloatCC::GreaterThanOrEqual,
    }
}
