//! Integer operations on single values.

use addend_isa::lift::slots::FLAGS;
use addend_isa::uop::{self, IntOp, Slot, mask, sign_extend};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Type, Value};

use super::state::Held;
use super::{Emitter, in_link};
use crate::compiler::link::compute;

/// The type that numbers of this many bits are computed in.
pub(super) fn int_type(bits: u8) -> Type {
    if bits <= 32 { I32 } else { I64 }
}

/// The test that a comparison makes, on single values and on lanes.
pub(super) fn comparison(op: IntOp) -> Option<IntCC> {
    Some(match op {
        IntOp::Equal => IntCC::Equal,
        IntOp::NotEqual => IntCC::NotEqual,
        IntOp::Less(true) => IntCC::SignedLessThan,
        IntOp::Less(false) => IntCC::UnsignedLessThan,
        IntOp::LessOrEqual(true) => IntCC::SignedLessThanOrEqual,
        IntOp::LessOrEqual(false) => IntCC::UnsignedLessThanOrEqual,
        _ => return None,
    })
}

impl Emitter<'_> {
    pub(super) fn int(&mut self, op: IntOp, bits: u8, to: Slot, a: uop::Value, b: uop::Value) {
        match op {
            IntOp::SetWord { high } if a == to.into() && self.has_words(to) => {
                let word = self.get(b);
                self.set_word(to, high, word);
            }
            _ if to == FLAGS && self.defer_flags(op, bits, a, b).is_some() => {}
            _ => {
                let result = self.compute_int(op, bits, a, b);
                self.set(to, result);
            }
        }
    }

    pub(super) fn compute_int(&mut self, op: IntOp, bits: u8, a: uop::Value, b: uop::Value) -> Held {
        if let (IntOp::BitSet, 32, uop::Value::Const(table), uop::Value::Slot(FLAGS)) = (op, bits, a, b) {
            return Held::Truth(self.test_flags(table), bits);
        }
        if let Some(word) =
            self.word_read_by(op, bits, [a, b]).and_then(|(slot, high)| self.get_word(slot, high))
        {
            return word;
        }
        let (a, b) = (self.get(a), self.get(b));
        self.apply(op, bits, a, b)
            .unwrap_or_else(|| Held::Value(self.compute_single_slowly([a, b, Held::Const(0)], I64)))
    }

    /// The slot, and whether it is the high word, if an operation only reads a word that is kept apart.
    pub(super) fn word_read_by(
        &self,
        op: IntOp,
        bits: u8,
        operands: [uop::Value; 2],
    ) -> Option<(Slot, bool)> {
        let [uop::Value::Slot(slot), uop::Value::Const(number)] = operands else { return None };
        let is_word =
            matches!((op, bits, number), (IntOp::And, 64, 0xffff_ffff) | (IntOp::ShiftRight, 64, 32));
        (is_word && self.has_words(slot)).then_some((slot, op == IntOp::ShiftRight))
    }

    /// Has the current operation done in software, and reads its result as `ty`.
    pub(super) fn compute_slowly(&mut self, operands: [Value; 3], ty: Type) -> Value {
        (0..)
            .step_by(16)
            .zip(operands)
            .for_each(|(offset, operand)| self.write_cpu(in_link!(operands) + offset, operand));
        self.call(compute, Some(&self.instruction.ops[self.position.1]));
        self.read_cpu(ty, in_link!(operands))
    }

    pub(super) fn compute_single_slowly(&mut self, operands: [Held; 3], ty: Type) -> Value {
        let operands = operands.map(|operand| self.storable(operand, I64));
        self.compute_slowly(operands, ty)
    }

    /// The low `bits` bits, extended to a type that is at least as wide.
    pub(super) fn extended(&mut self, held: Held, bits: u8, signed: bool, ty: Type) -> Value {
        match (held, Type::int(bits.into())) {
            (Held::Const(number), _) if signed => self.constant(ty, sign_extend(number, bits.into()) as u64),
            (Held::Const(number), _) => self.constant(ty, number & mask(bits.into())),
            (_, Some(own)) if own == ty => self.integer(held, ty),
            (_, Some(own)) => {
                let value = self.integer(held, own);
                if signed { self.ins().sextend(ty, value) } else { self.ins().uextend(ty, value) }
            }
            _ if signed => {
                let (value, spare) = (self.integer(held, ty), i64::from(ty.bits()) - i64::from(bits));
                let raised = self.ins().ishl_imm_u(value, spare);
                self.ins().sshr_imm_u(raised, spare)
            }
            _ => {
                let value = self.integer(held, ty);
                self.ins().band_imm_u(value, mask(bits.into()) as i64)
            }
        }
    }

    /// `None` if the host has no short way to compute it.
    pub(super) fn apply(&mut self, op: IntOp, bits: u8, a: Held, b: Held) -> Option<Held> {
        use IntOp::{Add, And, AndNot, Mul, Or, ShiftLeft, ShiftRight, Sub, Xor};
        let ty = int_type(bits);
        let is_whole = ty.bits() == u32::from(bits);
        match (op, a, b) {
            (_, Held::Const(a), Held::Const(b)) => return Some(Held::Const(op.apply(bits.into(), a, b))),
            (_, Held::Const(_), _) if op.is_commutative() => return self.apply(op, bits, b, a),
            (Add | Sub | Or | Xor | ShiftLeft, _, Held::Const(0))
                if bits == 64 || is_whole && self.is_narrow(a) =>
            {
                return Some(a);
            }
            (And, _, Held::Const(0xffff_ffff)) if is_whole => {
                return Some(if self.is_narrow(a) { a } else { Held::Value(self.integer(a, I32)) });
            }
            (Xor | And, Held::Value(value), Held::Const(other))
                if bits == 64 && self.type_of(value) == F64 && other == (1 << 63) - u64::from(op == And) =>
            {
                return Some(Held::Value(if op == And {
                    self.ins().fabs(value)
                } else {
                    self.ins().fneg(value)
                }));
            }
            (And, Held::Truth(truth, _), Held::Const(1)) => return Some(Held::Truth(truth, 1)),
            (And, _, Held::Const(low)) if bits == 64 && low >> 32 == 0 => return self.apply(op, 32, a, b),
            (IntOp::SignExtend, _, Held::Const(from)) if is_whole && (1..=bits.into()).contains(&from) => {
                return Some(Held::Value(self.extended(a, from as u8, true, ty)));
            }
            (Or, Held::Truth(a, own), Held::Truth(b, other)) if own == bits && other == bits => {
                return Some(Held::Truth(self.ins().bor(a, b), bits));
            }
            (IntOp::AddFlags | IntOp::SubFlags, ..) => {
                return is_whole.then(|| self.flags_of(op, bits, a, b));
            }
            (IntOp::ResultFlags | IntOp::CarryFlag | IntOp::OverflowFlag, ..) => {
                return is_whole.then(|| self.replace_flags(op, bits, a, b));
            }
            (IntOp::SetWord { high }, ..) if bits == 64 => {
                let (word, distance) = (self.apply(And, 64, b, Held::Const(mask(32)))?, 32 * u64::from(high));
                let kept = self.apply(And, 64, a, Held::Const(!(mask(32) << distance)))?;
                let moved = self.apply(ShiftLeft, 64, word, Held::Const(distance))?;
                return self.apply(Or, 64, kept, moved);
            }
            _ => {}
        }
        let signed = match op {
            IntOp::Less(signed) | IntOp::LessOrEqual(signed) | IntOp::Min(signed) | IntOp::Max(signed) => {
                signed
            }
            IntOp::Div(signed) | IntOp::AbsoluteDifference(signed) => signed,
            _ => op == IntOp::ShiftRightSigned,
        };
        // The low bits of these do not depend on the high ones.
        let width = if matches!(op, Add | Sub | Mul | And | AndNot | Or | Xor | ShiftLeft) {
            ty.bits() as u8
        } else {
            bits
        };
        let (x, mut y) = (self.extended(a, width, signed, ty), self.extended(b, width, signed, ty));
        if !is_whole
            && matches!(
                op,
                ShiftLeft | ShiftRight | IntOp::ShiftRightSigned | IntOp::BitSet | IntOp::BitClear
            )
        {
            y = match b {
                Held::Const(amount) => self.constant(ty, (amount & mask(bits.into())) % u64::from(bits)),
                _ if bits.is_power_of_two() => self.ins().band_imm_u(y, i64::from(bits - 1)),
                _ => return None,
            };
        }
        if let Some(truth) = self.test(op, x, y, b, bits) {
            return Some(Held::Truth(truth, bits));
        }
        let result =
            self.arithmetic(op, x, y).or_else(|| is_whole.then(|| self.on_whole_words(op, x, y))?)?;
        if let (Add | Sub, Held::Value(base), Held::Const(distance)) = (op, a, b)
            && bits >= self.host.settings.address_bits
            && is_whole
        {
            let distance =
                sign_extend(if op == Add { distance } else { distance.wrapping_neg() }, bits.into());
            let (root, offset) = self.root(base);
            self.offsets.insert(result, (root, offset.wrapping_add(distance)));
        }
        Some(Held::Value(if is_whole {
            result
        } else {
            self.ins().band_imm_u(result, mask(bits.into()) as i64)
        }))
    }

    fn test(&mut self, op: IntOp, x: Value, y: Value, b: Held, bits: u8) -> Option<Value> {
        let common = match (op, b) {
            (IntOp::Overlaps, _) => self.ins().band(x, y),
            (IntOp::BitSet | IntOp::BitClear, Held::Const(bit)) => {
                let bit = self.constant(self.type_of(x), 1 << ((bit & mask(bits.into())) % u64::from(bits)));
                self.ins().band(x, bit)
            }
            (IntOp::BitSet | IntOp::BitClear, _) => {
                let shifted = self.ins().ushr(x, y);
                self.ins().band_imm_u(shifted, 1)
            }
            _ => return comparison(op).map(|test| self.ins().icmp(test, x, y)),
        };
        Some(self.ins().icmp_imm_u(
            if op == IntOp::BitClear { IntCC::Equal } else { IntCC::NotEqual },
            common,
            0,
        ))
    }

    /// The operations that single values and vectors have alike. A vector's shifts take a single amount.
    pub(super) fn arithmetic(&mut self, op: IntOp, x: Value, y: Value) -> Option<Value> {
        Some(match op {
            IntOp::Add => self.ins().iadd(x, y),
            IntOp::Sub => self.ins().isub(x, y),
            IntOp::Mul => self.ins().imul(x, y),
            IntOp::And => self.ins().band(x, y),
            IntOp::AndNot => self.ins().band_not(x, y),
            IntOp::Or => self.ins().bor(x, y),
            IntOp::Xor => self.ins().bxor(x, y),
            IntOp::ShiftLeft => self.ins().ishl(x, y),
            IntOp::ShiftRight => self.ins().ushr(x, y),
            IntOp::ShiftRightSigned => self.ins().sshr(x, y),
            IntOp::Min(true) => self.ins().smin(x, y),
            IntOp::Min(false) => self.ins().umin(x, y),
            IntOp::Max(true) => self.ins().smax(x, y),
            IntOp::Max(false) => self.ins().umax(x, y),
            IntOp::AbsoluteDifference(signed) => {
                let (larger, smaller) =
                    (self.arithmetic(IntOp::Max(signed), x, y)?, self.arithmetic(IntOp::Min(signed), x, y)?);
                self.ins().isub(larger, smaller)
            }
            IntOp::Div(signed) if !self.type_of(x).is_vector() => self.divide(signed, x, y),
            _ => return None,
        })
    }

    fn on_whole_words(&mut self, op: IntOp, x: Value, y: Value) -> Option<Value> {
        Some(match op {
            IntOp::MulHigh(true) => self.ins().smulhi(x, y),
            IntOp::MulHigh(false) => self.ins().umulhi(x, y),
            IntOp::RotateRight => self.ins().rotr(x, y),
            IntOp::LeadingZeros => self.ins().clz(x),
            IntOp::CountOnes => self.ins().popcnt(x),
            IntOp::ReverseBits => self.ins().bitrev(x),
            IntOp::ReverseBytes => self.ins().bswap(x),
            _ => return None,
        })
    }

    /// The host faults on a divisor of zero, and can on one of -1. Multiplying gives our result for both.
    fn divide(&mut self, signed: bool, x: Value, y: Value) -> Value {
        let (moved, usual, done) = (self.ins().iadd_imm_u(y, i64::from(signed)), self.block(), self.block());
        let (is_usual, product) = (
            self.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, moved, i64::from(signed)),
            self.ins().imul(x, y),
        );
        self.ins().brif(is_usual, usual, &[], done, &[product.into()]);
        self.start(usual);
        let quotient = if signed { self.ins().sdiv(x, y) } else { self.ins().udiv(x, y) };
        self.ins().jump(done, &[quotient.into()]);
        self.start(done);
        let ty = self.type_of(x);
        self.cursor.func.dfg.append_block_param(done, ty)
    }

    pub(super) fn select(&mut self, condition: Held, a: Held, b: Held) -> Held {
        if let Held::Const(condition) = condition {
            return if condition != 0 { a } else { b };
        }
        let is_narrow = self.is_narrow(a) && self.is_narrow(b);
        let (condition, a, b) = (self.truth(condition), self.integer(a, I64), self.integer(b, I64));
        let chosen = self.ins().select(condition, a, b);
        if is_narrow {
            self.narrow.insert(chosen);
        }
        Held::Value(chosen)
    }
}
