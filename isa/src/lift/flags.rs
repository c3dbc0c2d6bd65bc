//! Condition codes, carries and exclusive accesses, which both of Arm's architectures share.

use super::slots::{EXCLUSIVE, FLAGS};
use crate::uop::{Builder, IntOp, Value};

/// Bit `flags` of the result says whether the condition holds for those flags.
pub(super) fn truth_table(condition: u64) -> u64 {
    let holds = |flags: u64| {
        let [n, z, c, v] = [8, 4, 2, 1].map(|bit| flags & bit != 0);
        let base = [z, c, n, v, c && !z, n == v, n == v && !z, true][condition as usize >> 1 & 7];
        base != (condition & 1 != 0 && condition != 15)
    };
    (0..16).map(|flags| u64::from(holds(flags)) << flags).sum()
}

/// The four shifts of a `shift` field.
pub(super) const SHIFTS: [IntOp; 4] =
    [IntOp::ShiftLeft, IntOp::ShiftRight, IntOp::ShiftRightSigned, IntOp::RotateRight];

impl Builder {
    /// Not zero if the condition holds.
    pub(super) fn condition(&mut self, condition: u64) -> Value {
        if condition >= 14 {
            Value::Const(1)
        } else {
            self.int(IntOp::BitSet, 32, truth_table(condition), FLAGS)
        }
    }

    pub(super) fn branch_if(&mut self, condition: u64, target: u64) {
        self.branch(IntOp::BitSet, 32, truth_table(condition), FLAGS, target);
    }

    /// `n` if the condition holds, and else what `csel`, `csinc`, `csinv` or `csneg` makes of `m`.
    pub(super) fn conditional_select(
        &mut self,
        bits: u8,
        name: &str,
        condition: u64,
        n: Value,
        m: Value,
    ) -> Value {
        let other = match name {
            "csinc" => self.add(bits, m, 1),
            "csinv" => self.not(bits, m),
            "csneg" => self.sub(bits, 0, m),
            _ => m,
        };
        let holds = self.condition(condition);
        let chosen = self.select(holds, n, other);
        if n == Value::ZERO && name != "csel" { chosen } else { self.truncate(bits, chosen) }
    }

    /// The C flag, as zero or one.
    pub(super) fn carry(&mut self) -> Value {
        const CARRY_SET: u64 = 2;
        let is_set = self.condition(CARRY_SET);
        self.and(32, is_set, 1)
    }

    /// `a + b` or `a - b`. The flags are set first, so the result can go straight to its register.
    pub(super) fn add_or_subtract(
        &mut self,
        bits: u8,
        subtract: bool,
        set_flags: bool,
        a: Value,
        b: Value,
    ) -> Value {
        if set_flags {
            let flags = self.int(if subtract { IntOp::SubFlags } else { IntOp::AddFlags }, bits, a, b);
            self.set(FLAGS, flags);
        }
        self.int(if subtract { IntOp::Sub } else { IntOp::Add }, bits, a, b)
    }

    /// `a + b + C`, or `a + !b + C`.
    pub(super) fn add_with_carry(
        &mut self,
        bits: u8,
        subtract: bool,
        set_flags: bool,
        a: Value,
        b: Value,
    ) -> Value {
        let (b, carry) = (if subtract { self.not(bits, b) } else { b }, self.carry());
        let partial = self.add(bits, a, b);
        let sum = self.add(bits, partial, carry);
        if set_flags {
            let [first, second] = [(partial, a), (sum, partial)]
                .map(|(after, before)| self.int(IntOp::Less(false), bits, after, before));
            let carries = self.or(bits, first, second);
            // It overflows if the sum's sign is that of neither operand.
            let [from_a, from_b] = [a, b].map(|operand| self.xor(bits, operand, sum));
            let from_both = self.and(bits, from_a, from_b);
            let overflows = self.int(IntOp::Less(true), bits, from_both, 0);
            for (op, value) in
                [(IntOp::OverflowFlag, overflows), (IntOp::CarryFlag, carries), (IntOp::ResultFlags, sum)]
            {
                let flags = self.int(op, bits, value, FLAGS);
                self.set(FLAGS, flags);
            }
        }
        sum
    }

    pub(super) fn mark_exclusive(&mut self, address: Value) {
        let mark = self.add(64, address, 1);
        self.set(EXCLUSIVE, mark);
    }

    /// Stores each of `values` in turn if the address is marked, and gives 0, or else 1.
    pub(super) fn store_exclusive(&mut self, bytes: u8, values: &[Value], address: Value) -> Value {
        let mark = self.add(64, address, 1);
        let marked = self.int(IntOp::Equal, 64, mark, EXCLUSIVE);
        for (offset, &value) in (0u64..).step_by(bytes.into()).zip(values) {
            let old = self.load(bytes, false, address, offset);
            let new = self.select(marked, value, old);
            self.store(bytes, new, address, offset);
        }
        self.set(EXCLUSIVE, 0);
        self.add(64, marked, 1)
    }

    /// Reverses the bytes of each halfword.
    pub(super) fn swap_in_halfwords(&mut self, bits: u8, value: Value) -> Value {
        const LOW_BYTES: u64 = 0x00ff_00ff_00ff_00ff;
        let (low, high) = (self.and(bits, value, LOW_BYTES), self.and(bits, value, !LOW_BYTES));
        let (low, high) = (self.shl(bits, low, 8), self.shr(bits, high, 8));
        self.or(bits, low, high)
    }

    pub(super) fn crc32(&mut self, castagnoli: bool, bytes: u8, sum: Value, data: Value) -> Value {
        let op = crate::uop::VectorOp::Crypto(crate::uop::CryptoOp::Crc32 { castagnoli, bytes });
        self.vector(op, &[[Value::ZERO; 2], [sum, Value::ZERO], [data, Value::ZERO]])[0]
    }
}
