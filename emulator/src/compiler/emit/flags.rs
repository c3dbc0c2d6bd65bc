//! Flags are seldom read, and then mostly by one branch. So we keep the operands that they come from, and turn
//! a condition on them into one comparison of those.

use addend_isa::lift::slots::FLAGS;
use addend_isa::uop::{self, IntOp, mask};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::int::int_type;
use super::state::Held;
use super::{Emitter, in_link, slot_offset};
use crate::compiler::link::{PENDING, read_flags};

/// Where all four flags last came from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Source {
    /// Only the processor's state says.
    #[default]
    Unknown,
    Plain(Held),
    Operation(IntOp, u8, [Held; 2]),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Flags {
    source: Source,
    /// A later result that N and Z come from, with its width.
    result: Option<(Held, u8)>,
    /// A later value for C.
    carry: Option<Held>,
    source_changed: bool,
    result_changed: bool,
    carry_changed: bool,
}

/// What a comparison can be made of: the two operands, their sum or difference, and zero.
const A: usize = 0;
const B: usize = 1;
const RESULT: usize = 2;
const ZERO: usize = 3;

/// The comparison that holds just when the bit of `table` that the flags number is set.
fn comparison(op: IntOp, table: u64) -> Option<(usize, IntCC, usize)> {
    // Each comparison below depends on the flags alone, and these bytes give every combination of those.
    const SAMPLES: [u64; 8] = [0, 1, 2, 3, 0x7f, 0x80, 0x81, 0xff];
    let (arithmetic, sides): (_, &[_]) = match op {
        IntOp::SubFlags => (IntOp::Sub, &[(A, B), (RESULT, ZERO)]),
        IntOp::AddFlags => (IntOp::Add, &[(RESULT, ZERO), (RESULT, A)]),
        _ => (IntOp::Add, &[(A, ZERO)]),
    };
    let agrees = |&(left, test, right): &(usize, IntCC, usize)| {
        SAMPLES.iter().flat_map(|&a| SAMPLES.map(|b| [a, b, arithmetic.apply(8, a, b), 0])).all(|terms| {
            holds(test, terms[left] as u8, terms[right] as u8)
                == (table >> op.apply(8, terms[A], terms[B]) & 1 != 0)
        })
    };
    sides
        .iter()
        .flat_map(|&(left, right)| IntCC::all().iter().map(move |&test| (left, test, right)))
        .find(agrees)
}

fn holds(test: IntCC, a: u8, b: u8) -> bool {
    let order = if test == test.unsigned() { a.cmp(&b) } else { (a as i8).cmp(&(b as i8)) };
    match test.unsigned() {
        IntCC::Equal => order.is_eq(),
        IntCC::NotEqual => order.is_ne(),
        IntCC::UnsignedLessThan => order.is_lt(),
        IntCC::UnsignedLessThanOrEqual => order.is_le(),
        IntCC::UnsignedGreaterThan => order.is_gt(),
        _ => order.is_ge(),
    }
}

impl Emitter<'_> {
    pub(super) fn set_flags(&mut self, held: Held) {
        self.state.flags = Flags { source: Source::Plain(held), source_changed: true, ..Flags::default() };
    }

    /// Notes an operation that sets the flags, if it is one that can wait.
    pub(super) fn defer_flags(&mut self, op: IntOp, bits: u8, a: uop::Value, b: uop::Value) -> Option<()> {
        let ty = Some(int_type(bits)).filter(|ty| ty.bits() == u32::from(bits))?;
        let (op, b) = match (op, b) {
            (IntOp::ResultFlags, uop::Value::Slot(FLAGS)) => {
                let result = Some((self.get(a), bits));
                self.state.flags = Flags { result, result_changed: true, ..self.state.flags };
                return Some(());
            }
            (IntOp::CarryFlag, uop::Value::Slot(FLAGS)) => {
                let carry = self.get(a);
                let carry = self.apply(IntOp::And, 32, carry, Held::Const(1));
                self.state.flags = Flags { carry, carry_changed: true, ..self.state.flags };
                return Some(());
            }
            (IntOp::ResultFlags, uop::Value::ZERO) => (IntOp::AddFlags, b),
            // Adding a constant is subtracting its negation, which more conditions have a comparison for.
            (IntOp::AddFlags, uop::Value::Const(b)) if b & mask(ty.bits() - 1) != 0 => {
                (IntOp::SubFlags, b.wrapping_neg().into())
            }
            (IntOp::AddFlags | IntOp::SubFlags, _) => (op, b),
            _ => return None,
        };
        let source = Source::Operation(op, bits, [self.get(a), self.get(b)]);
        self.state.flags = Flags { source, source_changed: true, ..Flags::default() };
        Some(())
    }

    /// Whether the bit of `table` that the flags number is set, if one comparison tells.
    pub(super) fn test_flags(&mut self, table: u64) -> Option<Value> {
        let mirrors_carry = |set: u64| (0..16).all(|flags| table >> flags & 1 == (flags >> 1 & 1) ^ set ^ 1);
        if let Some(carry) = self.state.flags.carry
            && let Some(set) = [0, 1].into_iter().find(|&set| mirrors_carry(set))
        {
            let carry = self.integer(carry, I32);
            return Some(self.ins().icmp_imm_u(IntCC::Equal, carry, set as i64));
        }
        let (op, bits, [a, b]) = match (self.state.flags.result, self.state.flags.source) {
            (Some((result, bits)), _) => (IntOp::ResultFlags, bits, [result, Held::Const(0)]),
            (None, Source::Operation(op, bits, operands)) if self.state.flags.carry.is_none() => {
                (op, bits, operands)
            }
            _ => return None,
        };
        let ((left, test, right), ty) = (comparison(op, table)?, int_type(bits));
        let result = match left {
            RESULT => self.apply(if op == IntOp::SubFlags { IntOp::Sub } else { IntOp::Add }, bits, a, b)?,
            _ => a,
        };
        let [left, right] = [left, right].map(|term| self.integer([a, b, result, Held::Const(0)][term], ty));
        Some(self.ins().icmp(test, left, right))
    }

    pub(super) fn read_flags(&mut self) -> Held {
        let Flags { source, result, carry, .. } = self.state.flags;
        let whole = match source {
            Source::Plain(held) => held,
            Source::Operation(op, bits, [a, b]) => self.compute_flags(op, bits, a, b),
            Source::Unknown => {
                let (pending, stored) =
                    (self.read_cpu(I32, in_link!(pending_flags)), self.read_cpu(I64, slot_offset(FLAGS)));
                let is_settled = self.ins().icmp_imm_u(IntCC::Equal, pending, 0);
                let held = Held::Value(self.unless_rare(&[is_settled], stored, |this| {
                    this.call(read_flags);
                    this.read_cpu(I64, slot_offset(FLAGS))
                }));
                self.state.flags.source = Source::Plain(held);
                held
            }
        };
        let whole = carry.map_or(whole, |carry| {
            let [carry, flags] = [carry, whole].map(|held| self.integer(held, I32));
            let (moved, kept) = (self.ins().ishl_imm_u(carry, 1), self.ins().band_imm_u(flags, 0b1101));
            Held::Value(self.ins().bor(moved, kept))
        });
        result.map_or(whole, |(result, bits)| self.compute_flags(IntOp::ResultFlags, bits, result, whole))
    }

    /// The four flags of an operation on 32 or 64 bits.
    pub(super) fn compute_flags(&mut self, op: IntOp, bits: u8, a: Held, b: Held) -> Held {
        let ty = int_type(bits);
        let (kept, a, b) = (self.integer(b, I32), self.integer(a, ty), self.integer(b, ty));
        let (result, carry_and_overflow) = if op == IntOp::ResultFlags {
            (a, self.ins().band_imm_u(kept, 3))
        } else {
            let subtracts = op == IntOp::SubFlags;
            let result = if subtracts { self.ins().isub(a, b) } else { self.ins().iadd(a, b) };
            let (test, left, right) = match subtracts {
                true => (IntCC::UnsignedGreaterThanOrEqual, a, b),
                false => (IntCC::UnsignedLessThan, result, a),
            };
            let carry = self.ins().icmp(test, left, right);
            let (first, second) =
                (self.ins().bxor(a, result), self.ins().bxor(b, if subtracts { a } else { result }));
            let both = self.ins().band(first, second);
            let overflow = self.ins().icmp_imm_s(IntCC::SignedLessThan, both, 0);
            (result, self.pack(carry, overflow))
        };
        let [negative, zero] =
            [IntCC::SignedLessThan, IntCC::Equal].map(|test| self.ins().icmp_imm_s(test, result, 0));
        let high = self.pack(negative, zero);
        let high = self.ins().ishl_imm_u(high, 2);
        Held::Value(self.ins().iadd(carry_and_overflow, high))
    }

    /// Two comparisons as bits 1 and 0.
    fn pack(&mut self, high: Value, low: Value) -> Value {
        let [high, low] = [high, low].map(|truth| self.ins().uextend(I32, truth));
        let high = self.ins().ishl_imm_u(high, 1);
        self.ins().iadd(low, high)
    }

    pub(super) fn store_flags(&mut self) {
        let flags = self.state.flags;
        self.state.flags =
            Flags { source_changed: false, result_changed: false, carry_changed: false, ..flags };
        let index = match flags.source {
            Source::Plain(held) if flags.source_changed => {
                self.store_slot(FLAGS, held);
                Some(0)
            }
            Source::Operation(op, bits, operands) if flags.source_changed => {
                for (offset, operand) in [0, 8].into_iter().zip(operands) {
                    let operand = self.integer(operand, int_type(bits));
                    self.write_cpu(in_link!(flag_operands) + offset, operand);
                }
                PENDING.iter().position(|&pending| pending == (op, bits))
            }
            _ => None,
        };
        if let Some(index) = index {
            let pending = self.constant(I32, u64::from(flags.result.is_some()) << 8 | index as u64);
            self.write_cpu(in_link!(pending_flags), pending);
        }
        if let Some((result, bits)) = flags.result.filter(|_| flags.result_changed) {
            let (result, set) = (self.extended(result, bits, true, I64), self.constant(I8, 1));
            self.write_cpu(in_link!(flag_result), result);
            if index.is_none() {
                self.write_cpu(in_link!(pending_flags) + 1, set);
            }
        }
        if let Some(carry) = flags.carry.filter(|_| flags.carry_changed) {
            let carry = self.integer(carry, I32);
            let marked = self.ins().iadd_imm_u(carry, 2);
            let marked = self.ins().ireduce(I8, marked);
            self.write_cpu(in_link!(pending_flags) + 2, marked);
        }
    }
}
