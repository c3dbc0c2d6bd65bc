//! Operations on 128 bits, in the host's vector registers.

use addend_isa::uop::{
    self, FloatEnv, FloatFormat, IntOp, Op, Resize, Shape, Shift, Slot, Vector, VectorOp, mask,
};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8X16, I32, I64, I64X2};
use cranelift_codegen::ir::{InstBuilder, Type, Value};

use super::int::comparison;
use super::state::Held;
use super::{Emitter, MEMORY, slot_offset};
use crate::Access;

fn lanes_type(bits: u8) -> Option<Type> {
    Type::int(bits.into())?.by(128 / u32::from(bits)).filter(|ty| ty.is_vector())
}

/// A number in each lane of `bits` bits.
fn repeated(bits: u32, lane: u64) -> u128 {
    u128::MAX / u128::from(mask(bits)) * u128::from(lane & mask(bits))
}

impl Emitter<'_> {
    fn vector_constant(&mut self, ty: Type, bits: u128) -> Value {
        let constant = self.cursor.func.dfg.constants.insert(bits.to_le_bytes()[..].into());
        self.ins().vconst(ty, constant)
    }

    pub(super) fn splat(&mut self, ty: Type, lane: u64) -> Value {
        self.vector_constant(ty, repeated(ty.lane_bits(), lane))
    }

    /// Reads two neighbouring slots as one vector, if neither has been read yet.
    fn read_together(&mut self, [low, high]: Vector) {
        if let (uop::Value::Slot(low), uop::Value::Slot(high)) = (low, high)
            && self.host.settings.vector_slots.contains(&low)
            && (low.0 % 2, low.0 + 1) == (0, high.0)
            && !self.state.has_any_of(low)
            && !self.state.has_any_of(high)
        {
            let vector = self.read_cpu(I64X2, slot_offset(low));
            self.state.note(low, Held::Half(vector, false), true);
            self.state.note(high, Held::Half(vector, true), true);
        }
    }

    fn whole(&mut self, halves: Vector) -> Value {
        self.read_together(halves);
        match halves.map(|half| self.get(half)) {
            [Held::Half(low, false), Held::Half(high, true)] if low == high => low,
            [Held::Const(low), Held::Const(high)] => {
                self.vector_constant(I64X2, u128::from(high) << 64 | u128::from(low))
            }
            [Held::Half(low, first), Held::Half(high, second)] => {
                let start = [u8::from(first) * 8, 16 + u8::from(second) * 8];
                self.shuffle(low, high, std::array::from_fn(|byte| start[byte / 8] + byte as u8 % 8))
            }
            [Held::Half(low, false), Held::Const(0)] => self.clear_above(low, 64),
            [low, high] => {
                let first = self.integer(low, I64);
                if low == high {
                    return self.ins().splat(I64X2, first);
                }
                let (vector, second) = (self.ins().scalar_to_vector(I64X2, first), self.integer(high, I64));
                if high == Held::Const(0) { vector } else { self.ins().insertlane(vector, second, 1) }
            }
        }
    }

    /// An operand of which only the low `bits` count.
    fn low_part(&mut self, halves: Vector, bits: u32) -> Value {
        if bits > 64 {
            return self.whole(halves);
        }
        self.read_together(halves);
        match self.get(halves[0]) {
            Held::Half(vector, false) => vector,
            _ => self.whole([halves[0]; 2]),
        }
    }

    fn clear_above(&mut self, vector: Value, bits: u32) -> Value {
        let kept = self.vector_constant(self.type_of(vector), u128::MAX >> (128 - bits));
        self.ins().band(vector, kept)
    }

    /// Sets two slots from the low `bits` of a vector.
    fn set_halves(&mut self, to: [Slot; 2], vector: Value, bits: u32) {
        let vector = if bits.is_multiple_of(64) { vector } else { self.clear_above(vector, bits) };
        self.set(to[0], Held::Half(vector, false));
        self.set(to[1], if bits > 64 { Held::Half(vector, true) } else { Held::Const(0) });
    }

    /// An index past both vectors gives zero.
    fn shuffle(&mut self, a: Value, b: Value, indices: [u8; 16]) -> Value {
        let [a, b] = [a, b].map(|vector| self.cast(vector, I8X16));
        let picks = self.cursor.func.dfg.immediates.push(indices.map(|index| index % 32)[..].into());
        let shuffled = self.ins().shuffle(a, b, picks);
        let kept = u128::from_le_bytes(indices.map(|index| if index < 32 { 0xff } else { 0 }));
        if kept == u128::MAX {
            return shuffled;
        }
        let kept = self.vector_constant(I8X16, kept);
        self.ins().band(shuffled, kept)
    }

    fn is_in_vector(&self, value: uop::Value) -> bool {
        let uop::Value::Slot(slot) = value else { return false };
        self.host.settings.vector_slots.contains(&slot)
            || matches!(self.state.peek(slot), Some(Held::Half(..)))
    }

    /// Does two operations as one, if they are the two halves of an operation on a vector.
    pub(super) fn pair(&mut self, first: &Op, second: &Op) -> Option<()> {
        use uop::Value::Const;
        let mut depends = false;
        second.reads(|slot| depends |= first.writes().contains(&slot));
        match (*first, *second) {
            _ if depends => return None,
            (Op::Int { op, bits, a, b, .. }, _) if self.word_read_by(op, bits, [a, b]).is_some() => {
                return None;
            }
            (Op::Load { bytes: 8, to: low, base, offset: Const(offset), .. }, Op::Load { to: high, .. })
                if self
                    .instruction
                    .ops
                    .iter()
                    .flat_map(Op::writes)
                    .any(|&slot| self.is_in_vector(slot.into()))
                    && *second
                        == (Op::Load {
                            bytes: 8,
                            signed: false,
                            to: high,
                            base,
                            offset: Const(offset.wrapping_add(8)),
                        }) =>
            {
                let (host, offset) = self.locate(Access::Read, 16, [base, offset.into()]);
                let vector = self.ins().load(I64X2, MEMORY, host, offset);
                self.set_halves([low, high], vector, 128);
            }
            (
                Op::Store { bytes: 8, from: low, base, offset: Const(offset) },
                Op::Store { from: high, .. },
            ) if self.is_in_vector(low)
                && *second
                    == (Op::Store { bytes: 8, from: high, base, offset: Const(offset.wrapping_add(8)) }) =>
            {
                let ((host, offset), vector) =
                    (self.locate(Access::Write, 16, [base, offset.into()]), self.whole([low, high]));
                self.ins().store(MEMORY, vector, host, offset);
            }
            (Op::Move { to: low, from: a }, Op::Move { to: high, from: b }) if self.is_in_vector(a) => {
                self.read_together([a, b]);
                let values = [a, b].map(|from| self.get(from));
                self.set(low, values[0]);
                self.set(high, values[1]);
            }
            (
                Op::Int { op, bits: 64, to: low, a, b },
                Op::Int { op: other, bits: 64, to: high, a: c, b: d },
            ) if op == other
                && (self.is_in_vector(a) && self.is_in_vector(c)
                    || self.is_in_vector(b) && self.is_in_vector(d)) =>
            {
                let y = match (op, b) {
                    (IntOp::ShiftLeft | IntOp::ShiftRight, Const(amount)) if b == d => {
                        self.constant(I32, amount)
                    }
                    (IntOp::Add | IntOp::Sub | IntOp::And | IntOp::AndNot | IntOp::Or | IntOp::Xor, _) => {
                        let y = self.whole([b, d]);
                        self.cast(y, I64X2)
                    }
                    _ => return None,
                };
                let x = self.whole([a, c]);
                let x = self.cast(x, I64X2);
                let result = self.arithmetic(op, x, y)?;
                self.set_halves([low, high], result, 128);
            }
            _ => return None,
        }
        Some(())
    }

    pub(super) fn vector(&mut self, op: VectorOp, to: [Slot; 2], args: [Vector; 3]) {
        let (result, bits) = self.vector_on_host(op, args).unwrap_or_else(|| {
            let args = args.map(|arg| self.whole(arg));
            (self.compute_slowly(args, I64X2), 128)
        });
        self.state.forget(Slot::FLOAT_STATUS);
        self.set_halves(to, result, bits);
    }

    /// The result, and how many of its bits count.
    fn vector_on_host(&mut self, op: VectorOp, args: [Vector; 3]) -> Option<(Value, u32)> {
        match op {
            VectorOp::Int { op, shape, sticky } => {
                Some((self.lanes(op, shape, sticky, [args[0], args[1]])?, shape.total_bits()))
            }
            VectorOp::Resize { resize, shape, to_bits } => Some((
                self.resize(resize, shape, to_bits, args[0])?,
                Shape { bits: to_bits, ..shape }.total_bits(),
            )),
            VectorOp::Float { kind, shape: shape @ Shape { bits: 32, lanes: 2 | 4 }, to_bits: 32 }
                if kind.format == FloatFormat::Single =>
            {
                // Two lanes are computed twice, so that the other two can do nothing unusual.
                let args = args.map(|arg| self.whole(if shape.is_full() { arg } else { [arg[0]; 2] }));
                let (result, conditions) = self.singles_on_host(kind, args)?;
                let ty = self.type_of(result);
                Some((
                    self.unless_rare(&conditions, result, |this| this.compute_slowly(args, ty)),
                    shape.total_bits(),
                ))
            }
            VectorOp::Shuffle(mut indices) => {
                let bits = if indices[8..].iter().all(|&index| index >= 32) { 64 } else { 128 };
                indices[bits / 8..].fill(0);
                let reach = |first: u8| {
                    if indices.iter().any(|index| (first + 8..first + 16).contains(index)) { 128 } else { 64 }
                };
                let (a, b) = (self.low_part(args[0], reach(0)), self.low_part(args[1], reach(16)));
                Some((self.shuffle(a, b, indices), bits as u32))
            }
            VectorOp::Lookup { first, size: size @ ..=16 } => {
                let [table, indices, kept] = args.map(|arg| self.whole(arg)).map(|arg| self.cast(arg, I8X16));
                let [first, size] = [first, size].map(|byte| self.splat(I8X16, byte.into()));
                let indices = self.ins().isub(indices, first);
                let (found, is_inside) = (
                    self.ins().swizzle(table, indices),
                    self.ins().icmp(IntCC::UnsignedLessThan, indices, size),
                );
                Some((self.ins().bitselect(is_inside, found, kept), 128))
            }
            _ => None,
        }
    }

    fn typed_operand(&mut self, halves: Vector, shape: Shape) -> Option<Value> {
        let vector = self.low_part(halves, shape.total_bits());
        Some(self.cast(vector, lanes_type(shape.bits)?))
    }

    fn lanes(&mut self, op: IntOp, shape: Shape, sticky: bool, [a, b]: [Vector; 2]) -> Option<Value> {
        let (x, y) = (self.typed_operand(a, shape)?, self.typed_operand(b, shape)?);
        let ty = self.type_of(x);
        Some(match op {
            IntOp::ShiftLeft | IntOp::ShiftRight | IntOp::ShiftRightSigned => return None,
            IntOp::Mul if shape.bits == 8 => return None,
            IntOp::Overlaps => {
                let (common, zero) = (self.ins().band(x, y), self.splat(ty, 0));
                self.ins().icmp(IntCC::NotEqual, common, zero)
            }
            IntOp::CountOnes if shape.bits == 8 => self.ins().popcnt(x),
            IntOp::HalvingAdd(signed) | IntOp::RoundingHalvingAdd(signed) => {
                let differing = self.ins().bxor(x, y);
                let half = self.shift_right(signed, differing, 1);
                let rounds = op == IntOp::RoundingHalvingAdd(signed);
                let rest = if rounds { self.ins().bor(x, y) } else { self.ins().band(x, y) };
                if rounds { self.ins().isub(rest, half) } else { self.ins().iadd(rest, half) }
            }
            IntOp::SaturatingAdd(signed) | IntOp::SaturatingSub(signed) if shape.bits <= 16 => {
                let (clamped, wrapped) = match (op == IntOp::SaturatingAdd(signed), signed) {
                    (true, true) => (self.ins().sadd_sat(x, y), self.ins().iadd(x, y)),
                    (true, false) => (self.ins().uadd_sat(x, y), self.ins().iadd(x, y)),
                    (false, true) => (self.ins().ssub_sat(x, y), self.ins().isub(x, y)),
                    (false, false) => (self.ins().usub_sat(x, y), self.ins().isub(x, y)),
                };
                if sticky {
                    self.note_saturation(clamped, wrapped, shape);
                }
                clamped
            }
            IntOp::Shift(Shift { signed, round, saturate: None }) => {
                let [uop::Value::Const(amounts), high] = b else { return None };
                let amount = -i64::from(amounts as i8);
                let is_uniform = high == b[0] && repeated(shape.bits.into(), amounts) as u64 == amounts;
                if !is_uniform || !(1..shape.bits.into()).contains(&amount) {
                    return None;
                }
                let shifted = self.shift_right(signed, x, amount);
                let (last_out, one) = (self.ins().ushr_imm_u(x, amount - 1), self.splat(ty, round.into()));
                let carry = self.ins().band(last_out, one);
                if round { self.ins().iadd(shifted, carry) } else { shifted }
            }
            _ => comparison(op)
                .map(|test| self.ins().icmp(test, x, y))
                .or_else(|| self.arithmetic(op, x, y))?,
        })
    }

    fn shift_right(&mut self, signed: bool, x: Value, amount: i64) -> Value {
        let amount = self.constant(I32, amount as u64);
        if signed { self.ins().sshr(x, amount) } else { self.ins().ushr(x, amount) }
    }

    /// Sets the status's flag if any of the shape's lanes differ.
    fn note_saturation(&mut self, clamped: Value, other: Value, shape: Shape) {
        let differences = self.ins().bxor(clamped, other);
        let differences = self.clear_above(differences, shape.total_bits());
        let (any, status) =
            (self.ins().vany_true(differences), self.read_cpu(I64, slot_offset(Slot::FLOAT_STATUS)));
        let marked = self.ins().bor_imm_u(status, FloatEnv::SATURATED as i64);
        let status = self.ins().select(any, marked, status);
        self.write_cpu(slot_offset(Slot::FLOAT_STATUS), status);
    }

    fn resize(&mut self, resize: Resize, shape: Shape, to_bits: u8, a: Vector) -> Option<Value> {
        let mut x = self.typed_operand(a, shape)?;
        if to_bits == shape.bits * 2 && to_bits <= 64 && resize.saturate.is_none() {
            return Some(if resize.signed { self.ins().swiden_low(x) } else { self.ins().uwiden_low(x) });
        }
        if to_bits * 2 != shape.bits || to_bits < 8 {
            return None;
        }
        if let Some(signed) = resize.saturate {
            let highest = mask(to_bits.into()) >> u8::from(signed);
            let [lowest, highest] =
                [if signed { !highest } else { 0 }, highest].map(|limit| self.splat(self.type_of(x), limit));
            let capped = self.arithmetic(IntOp::Min(resize.signed), x, highest)?;
            let clamped = if resize.signed { self.ins().smax(capped, lowest) } else { capped };
            self.note_saturation(clamped, x, shape);
            x = clamped;
        }
        let size = to_bits / 8;
        Some(self.shuffle(
            x,
            x,
            std::array::from_fn(|byte| (byte as u8 / size * 2 * size + byte as u8 % size) % 16),
        ))
    }
}
