//! Writes one instruction's micro-operations as expressions, folding constants and needless copies.

use super::{FloatKind, IntOp, Op, Slot, Transfer, Trap, Value, Vector, VectorOp, mask};

/// A [`Value`] that names a register is read when it is used, not when it is made: use [`Builder::copy`] to
/// keep what a register holds across a write to it.
#[derive(Debug, Default)]
pub struct Builder {
    ops: Vec<Op>,
    temporaries: usize,
    /// Whether loads and stores reverse their bytes.
    pub is_big_endian: bool,
}

/// Defines a method for each common integer operation.
macro_rules! shorthands {
    ($($name:ident => $op:ident),*) => {$(
        pub fn $name(&mut self, bits: u8, a: impl Into<Value>, b: impl Into<Value>) -> Value {
            self.int(IntOp::$op, bits, a, b)
        }
    )*};
}

impl Builder {
    pub fn temporary(&mut self) -> Slot {
        self.temporaries += 1;
        Slot(Slot::FIRST_TEMPORARY.0 | (self.temporaries - 1) as u8)
    }

    pub fn push(&mut self, op: Op) {
        self.ops.push(op);
    }

    fn define(&mut self, op: impl FnOnce(Slot) -> Op) -> Value {
        let to = self.temporary();
        self.push(op(to));
        to.into()
    }

    pub fn set(&mut self, to: Slot, from: impl Into<Value>) {
        self.push(Op::Move { to, from: from.into() });
    }

    /// Sets two slots as if at once.
    pub fn set_vector(&mut self, to: [Slot; 2], [low, mut high]: Vector) {
        if high == to[0].into() && low != high {
            high = self.copy(high).into();
        }
        self.set(to[0], low);
        self.set(to[1], high);
    }

    /// Puts a value in a new temporary.
    pub fn copy(&mut self, from: impl Into<Value>) -> Slot {
        let to = self.temporary();
        self.set(to, from);
        to
    }

    pub fn int(&mut self, op: IntOp, bits: u8, a: impl Into<Value>, b: impl Into<Value>) -> Value {
        use IntOp::{Add, AndNot, Or, RotateRight, ShiftLeft, ShiftRight, ShiftRightSigned, Sub, Xor};
        let (a, b) = (a.into(), b.into());
        match (op, a, b) {
            (_, Value::Const(a), Value::Const(b)) => Value::Const(op.apply(bits.into(), a, b)),
            (_, Value::Const(_), _) if op.is_commutative() => self.int(op, bits, b, a),
            (
                Add | Sub | Or | Xor | AndNot | ShiftLeft | ShiftRight | ShiftRightSigned | RotateRight,
                _,
                Value::ZERO,
            ) => self.truncate(bits, a),
            _ => self.define(|to| Op::Int { op, bits, to, a, b }),
        }
    }

    shorthands!(add => Add, sub => Sub, mul => Mul, and => And, and_not => AndNot, or => Or, xor => Xor,
        shl => ShiftLeft, shr => ShiftRight, sar => ShiftRightSigned, ror => RotateRight);

    pub fn not(&mut self, bits: u8, a: impl Into<Value>) -> Value {
        self.xor(bits, a, u64::MAX)
    }

    /// The low `bits` bits, zero-extended.
    pub fn truncate(&mut self, bits: u8, a: impl Into<Value>) -> Value {
        let a = a.into();
        if self.width(a) <= bits { a } else { self.and(64, a, mask(bits.into())) }
    }

    /// How many low bits of a value can be set, as far as is plain to see.
    fn width(&self, value: Value) -> u8 {
        let Value::Slot(slot) = value else { return 64 };
        match self.ops.iter().rfind(|op| op.writes().contains(&slot)) {
            Some(&Op::Int { op: IntOp::And, bits, b: Value::Const(mask), .. }) => {
                bits.min(64 - mask.leading_zeros() as u8)
            }
            Some(&Op::Int { bits, .. }) => bits,
            Some(&Op::Float { kind, .. }) => kind.result_bits(),
            Some(&Op::Load { bytes, signed: false, .. }) => bytes * 8,
            _ => 64,
        }
    }

    /// The low `bits` bits, extended to 64.
    pub fn extend(&mut self, bits: u8, signed: bool, a: impl Into<Value>) -> Value {
        if signed && bits < 64 {
            self.int(IntOp::SignExtend, 64, a, u64::from(bits))
        } else {
            self.truncate(bits, a)
        }
    }

    /// The `bits` bits from bit `low` up, extended to 64.
    pub fn extract(&mut self, a: impl Into<Value>, low: u8, bits: u8, signed: bool) -> Value {
        if low > 0 && low + bits == 64 {
            return self.int(
                if signed { IntOp::ShiftRightSigned } else { IntOp::ShiftRight },
                64,
                a,
                u64::from(low),
            );
        }
        let shifted = self.shr(64, a, u64::from(low));
        self.extend(bits, signed, shifted)
    }

    /// `into`, with the `bits` bits from bit `low` up replaced by the low bits of `a`.
    pub fn insert(&mut self, into: impl Into<Value>, a: impl Into<Value>, low: u8, bits: u8) -> Value {
        if bits == 32 && low.is_multiple_of(32) {
            return self.int(IntOp::SetWord { high: low != 0 }, 64, into, a);
        }
        let field = self.truncate(bits, a);
        if bits == 64 {
            return field;
        }
        let field = self.shl(64, field, u64::from(low));
        let kept = self.and(64, into, !(mask(bits.into()) << low));
        self.or(64, kept, field)
    }

    pub fn select(&mut self, condition: Value, a: impl Into<Value>, b: impl Into<Value>) -> Value {
        let (a, b) = (a.into(), b.into());
        match condition {
            Value::ZERO => b,
            Value::Const(_) => a,
            Value::Slot(_) => self.define(|to| Op::Select { to, condition, a, b }),
        }
    }

    /// Operands that are left out are zero.
    pub fn float(&mut self, kind: FloatKind, operands: &[Value]) -> Value {
        let args = std::array::from_fn(|index| operands.get(index).copied().unwrap_or(Value::ZERO));
        self.define(|to| Op::Float { kind, to, args })
    }

    /// Operands that are left out are zero.
    pub fn vector(&mut self, op: VectorOp, operands: &[Vector]) -> Vector {
        let args = std::array::from_fn(|index| operands.get(index).copied().unwrap_or([Value::ZERO; 2]));
        let to = [self.temporary(), self.temporary()];
        self.push(Op::Vector { op, to, args });
        to.map(Value::Slot)
    }

    pub fn load(
        &mut self,
        bytes: u8,
        signed: bool,
        base: impl Into<Value>,
        offset: impl Into<Value>,
    ) -> Value {
        let (base, offset) = (base.into(), offset.into());
        if !self.is_big_endian {
            return self.define(|to| Op::Load { bytes, signed, to, base, offset });
        }
        let stored = self.define(|to| Op::Load { bytes, signed: false, to, base, offset });
        let value = self.int(IntOp::ReverseBytes, bytes * 8, stored, 0);
        self.extend(bytes * 8, signed, value)
    }

    pub fn store(
        &mut self,
        bytes: u8,
        from: impl Into<Value>,
        base: impl Into<Value>,
        offset: impl Into<Value>,
    ) {
        let from =
            if self.is_big_endian { self.int(IntOp::ReverseBytes, bytes * 8, from, 0) } else { from.into() };
        self.push(Op::Store { bytes, from, base: base.into(), offset: offset.into() });
    }

    pub fn branch(&mut self, test: IntOp, bits: u8, a: impl Into<Value>, b: impl Into<Value>, target: u64) {
        self.push(Op::Branch { test, bits, a: a.into(), b: b.into(), target });
    }

    pub fn jump(&mut self, target: impl Into<Value>, transfer: Transfer) {
        self.push(Op::Jump { target: target.into(), transfer });
    }

    pub fn trap(&mut self, trap: Trap) {
        self.push(Op::Trap { when: Value::Const(1), trap });
    }

    /// Traps unless the address is a multiple of `alignment`, a power of two.
    pub fn require_alignment(&mut self, address: Value, alignment: u8) {
        if alignment > 1 {
            let address = match address {
                Value::Slot(slot) => slot,
                Value::Const(_) => self.copy(address),
            };
            let when = self.and(64, address, u64::from(alignment - 1));
            self.push(Op::Trap { when, trap: Trap::Misaligned { address, alignment } });
        }
    }

    /// The finished operations, or `None` if they need more temporaries than there are.
    pub fn finish(mut self) -> Option<Vec<Op>> {
        self.drop_unused();
        let mut index = 0;
        while index < self.ops.len() {
            if self.absorb_move(index) {
                self.ops.remove(index);
            } else {
                index += 1;
            }
        }
        (self.temporaries <= 128).then_some(self.ops)
    }

    /// Drops what has no effect: copies of a register to itself, and integers that nothing reads.
    fn drop_unused(&mut self) {
        let mut read = [false; 256];
        for index in (0..self.ops.len()).rev() {
            match self.ops[index] {
                Op::Move { to, from } if from == to.into() => _ = self.ops.remove(index),
                Op::Move { to, .. } | Op::Int { to, .. } | Op::Select { to, .. }
                    if to.is_temporary() && !read[usize::from(to.0)] =>
                {
                    self.ops.remove(index);
                }
                op => op.reads(|slot| read[usize::from(slot.0)] = true),
            }
        }
    }

    /// If the operation at `index` moves a temporary that nothing else needs, computes that value straight
    /// into its destination.
    fn absorb_move(&mut self, index: usize) -> bool {
        let Op::Move { to, from: Value::Slot(from) } = self.ops[index] else { return false };
        let reads = |op: &Op, slot| {
            let mut found = false;
            op.reads(|read| found |= read == slot);
            found
        };
        let Some(source) = self.ops[..index].iter().rposition(|op| op.writes().contains(&from)) else {
            return false;
        };
        // Floating point uses these two without naming them.
        let is_unnamed = to == Slot::FLOAT_CONTROL || to == Slot::FLOAT_STATUS;
        let in_the_way = |op: &Op| {
            is_unnamed || op.may_leave() || reads(op, to) || reads(op, from) || op.writes().contains(&to)
        };
        if !from.is_temporary()
            || self.ops[source].writes().contains(&to)
            || self.ops[source + 1..index].iter().any(in_the_way)
            || self.ops[index + 1..].iter().any(|op| reads(op, from))
        {
            return false;
        }
        match &mut self.ops[source] {
            Op::Vector { to: pair, .. } => pair[usize::from(pair[1] == from)] = to,
            Op::Move { to: slot, .. }
            | Op::Int { to: slot, .. }
            | Op::Select { to: slot, .. }
            | Op::Float { to: slot, .. }
            | Op::Load { to: slot, .. } => *slot = to,
            _ => return false,
        }
        true
    }
}
