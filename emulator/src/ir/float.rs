//! Floating point of at most 64 bits, as the processor computes it.

use addend_ir::{self as ir, Detail, Instruction, Opcode, Operand, Predicate, Type, TypeKind};
use addend_isa::uop::{FloatFormat, FloatKind, FloatOp, IntOp, Relation, Rounding, Value};

use super::abi::Convention;
use super::emit::Emitter;

pub(super) fn format(ty: Type) -> FloatFormat {
    match ty.scalar().kind() {
        TypeKind::Float(ir::FloatKind::Half) => FloatFormat::Half,
        TypeKind::Float(ir::FloatKind::Brain) => FloatFormat::Brain,
        TypeKind::Float(ir::FloatKind::Single) => FloatFormat::Single,
        _ => FloatFormat::Double,
    }
}

/// Whether a predicate holds for less, equal, greater and unordered.
pub(super) fn truths(predicate: Predicate) -> [bool; 4] {
    use Predicate::*;
    [
        matches!(predicate, Olt | Ole | One | Ord | Ult | Ule | Une | True),
        matches!(predicate, Oeq | Ole | Oge | Ord | Ueq | Ule | Uge | True),
        matches!(predicate, Ogt | Oge | One | Ord | Ugt | Uge | Une | True),
        matches!(predicate, Uno | Ueq | Une | Ult | Ule | Ugt | Uge | True),
    ]
}

/// The rounding of an intrinsic that gives a whole number. `None` inside is the current mode.
pub(super) fn rounding(name: &str) -> Option<Option<Rounding>> {
    Some(match name {
        "floor" => Some(Rounding::Down),
        "ceil" => Some(Rounding::Up),
        "trunc" | "fptosi.sat" | "fptoui.sat" => Some(Rounding::Zero),
        "round" | "lround" | "llround" => Some(Rounding::NearestAway),
        "roundeven" => Some(Rounding::NearestEven),
        "rint" | "nearbyint" | "lrint" | "llrint" => None,
        _ => return None,
    })
}

/// The operation of an intrinsic, a reduction or an `atomicrmw` that takes two numbers.
pub(super) fn binary(name: &str) -> Option<FloatOp> {
    Some(match name {
        "fadd" => FloatOp::Add,
        "fsub" => FloatOp::Sub,
        "fmul" => FloatOp::Mul,
        "fdiv" => FloatOp::Div,
        "minnum" | "minimumnum" | "fmin" => FloatOp::MinNumber,
        "maxnum" | "maximumnum" | "fmax" => FloatOp::MaxNumber,
        "minimum" | "fminimum" => FloatOp::Min,
        "maximum" | "fmaximum" => FloatOp::Max,
        _ => return None,
    })
}

impl<'a> Emitter<'a> {
    pub fn float(&mut self, op: FloatOp, ty: Type, operands: &[Value]) -> Value {
        self.b.float(FloatKind::new(op, format(ty)), operands)
    }

    pub fn float_part(&mut self, it: &'a Instruction, lane: usize) -> Value {
        let operands = self.inputs(it);
        let values: Vec<_> = operands.iter().map(|operand| self.lane(operand, lane)).collect();
        let (from, signed) = (operands[0].ty, matches!(it.opcode, Opcode::FpToSi | Opcode::SiToFp));
        match (it.opcode, it.detail) {
            (Opcode::FNeg, _) => self.b.xor(64, values[0], format(from).sign_bit()),
            (Opcode::FCmp, Detail::Predicate(predicate)) => {
                let flags = self.float(FloatOp::CompareFlags { signal: false }, from, &values);
                let holds = [0b1000, 0b0110, 0b0010, 0b0011].into_iter().zip(truths(predicate));
                let table: u64 = holds.map(|(flags, holds)| u64::from(holds) << flags).sum();
                let truth = self.b.int(IntOp::BitSet, 32, table, flags);
                self.b.and(64, truth, 1)
            }
            (Opcode::FpTrunc | Opcode::FpExt, _) => {
                self.float(FloatOp::Convert { to: format(it.ty), rounding: None }, from, &values)
            }
            (Opcode::FpToSi | Opcode::FpToUi, _) => {
                self.float_to_int(from, it.ty, signed, Some(Rounding::Zero), values[0])
            }
            (Opcode::SiToFp | Opcode::UiToFp, _) => {
                let (bits, whole) = (self.width(from), values[0]);
                let whole = if signed { self.b.extend(bits, true, whole) } else { whole };
                self.float(
                    FloatOp::FromInt { bits: 64, signed: signed || bits < 64, scale: 0, rounding: None },
                    it.ty,
                    &[whole],
                )
            }
            (opcode, _) => match binary(opcode.name()) {
                Some(op) => self.float(op, it.ty, &values),
                None => self.unsupported(format!("`{opcode}` here")),
            },
        }
    }

    /// Gives the nearest integer that fits, and zero for a NaN.
    fn float_to_int(
        &mut self,
        from: Type,
        to: Type,
        signed: bool,
        rounding: Option<Rounding>,
        value: Value,
    ) -> Value {
        self.float(FloatOp::ToInt { bits: self.width(to), signed, scale: 0, rounding }, from, &[value])
    }

    /// A value that is not zero if a number, less its fraction, does not fit an integer type.
    pub fn out_of_range(&mut self, from: Type, to: Type, signed: bool, value: Value) -> Value {
        let double = Type::float(ir::FloatKind::Double);
        let value = match format(from) {
            FloatFormat::Double => value,
            _ => self.float(FloatOp::Convert { to: FloatFormat::Double, rounding: None }, from, &[value]),
        };
        let limit = 2f64.powi(i32::from(self.width(to)) - i32::from(signed));
        let least = if signed { -limit } else { 0.0 };
        let below = (least - 1.0).min(least.next_down());
        let is_above =
            self.float(FloatOp::Compare(Relation::Greater), double, &[value, below.to_bits().into()]);
        let is_under =
            self.float(FloatOp::Compare(Relation::Greater), double, &[limit.to_bits().into(), value]);
        let fits = self.b.and(64, is_above, is_under);
        self.b.int(IntOp::Equal, 64, fits, 0)
    }

    pub fn float_intrinsic(
        &mut self,
        it: &Instruction,
        name: &str,
        arguments: &'a [Operand],
        lane: usize,
    ) -> Option<Value> {
        let ty = arguments.first().map(|first| first.ty).filter(|ty| ty.scalar().is_float())?;
        let values: Vec<_> = arguments.iter().map(|argument| self.lane(argument, lane)).collect();
        let sign = format(ty).sign_bit();
        Some(match (name, &values[..]) {
            ("fabs", &[value]) => self.b.and(64, value, !sign),
            ("copysign", &[size, signed]) => {
                let (size, sign) = (self.b.and(64, size, !sign), self.b.and(64, signed, sign));
                self.b.or(64, size, sign)
            }
            ("sqrt", _) => self.float(FloatOp::SquareRoot, ty, &values),
            ("canonicalize", &[value]) => self.float(FloatOp::MinNumber, ty, &[value, value]),
            // Fused or not, as the compiler for the target would have it.
            ("fmuladd", &[a, b, c])
                if self.routine.x86.is_some()
                    || matches!(self.routine.convention, Convention::Arm { .. }) =>
            {
                let product = self.float(FloatOp::Mul, ty, &[a, b]);
                self.float(FloatOp::Add, ty, &[product, c])
            }
            ("fma" | "fmuladd", &[a, b, c]) => self.float(FloatOp::MulAdd, ty, &[c, a, b]),
            (_, &[value]) if it.ty.scalar().is_int() => {
                self.float_to_int(ty, it.ty, name != "fptoui.sat", rounding(name)?, value)
            }
            (_, &[_]) => {
                self.float(FloatOp::Round { rounding: rounding(name)?, exact: name == "rint" }, ty, &values)
            }
            _ => self.float(binary(name)?, ty, &values),
        })
    }
}
