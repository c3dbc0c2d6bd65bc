//! The instructions that only compute, one part of the result at a time. Constant expressions fold here too.

use addend_ir::{Constant, Detail, Instruction, Opcode, Operand, Predicate};
use addend_isa::uop::{IntOp, Value, mask};

use super::emit::Emitter;
use super::frame::Layer;
use super::parts::{Part, lanes, member_start};
use super::{host, poison};

impl<'a> Emitter<'a> {
    pub fn compute(&mut self, it: &'a Instruction) {
        if matches!(it.opcode, Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem) {
            self.check_division(it);
        }
        if host::serves(self.routine, it) {
            self.fill(self.storage(it), Layer::Poison, |this, index| this.poison(it, index));
            return self.ask_host(it);
        }
        let Some(storage) = self.storage(it) else { return };
        for index in 0..storage.parts {
            for layer in storage.layers() {
                let value = if layer == Layer::Bits { self.part(it, index) } else { self.poison(it, index) };
                self.store_home(storage.home(layer, index), value);
            }
            self.flush();
        }
    }

    fn check_division(&mut self, it: &'a Instruction) {
        let [dividend, divisor] = self.inputs(it) else { return };
        for index in 0..self.count(divisor.ty) {
            self.check_poison(divisor, index, poison::Stop::Divisor);
            if self.checks && self.limbs(divisor.ty) == 1 {
                let (bits, a, b) = (self.width(it.ty), self.lane(dividend, index), self.lane(divisor, index));
                let is_zero = self.b.int(IntOp::Equal, 64, b, 0);
                self.stop_if(is_zero, poison::Stop::DivisionByZero);
                let is_minus_one = self.b.int(IntOp::Equal, 64, b, mask(bits.into()));
                if matches!(it.opcode, Opcode::SDiv | Opcode::SRem) && is_minus_one != Value::ZERO {
                    let is_least = self.b.int(IntOp::Equal, 64, a, 1 << (bits - 1));
                    let overflows = self.b.and(64, is_least, is_minus_one);
                    self.stop_if(overflows, poison::Stop::DivisionOverflow);
                }
            }
            self.flush();
        }
    }

    /// For an instruction that only moves parts about, one layer of one part of its result.
    pub fn moved(&mut self, it: &'a Instruction, layer: Layer, index: usize) -> Option<Value> {
        let (operands, layout, pool) = (self.inputs(it), self.routine.layout, &self.routine.body.pool);
        let limbs = self.limbs(it.ty).max(1);
        let (lane, limb) = (index / limbs, index % limbs);
        let start = |ty: addend_ir::Type, path: &[Operand]| {
            let step = |(ty, start): (addend_ir::Type, usize), member: &Operand| {
                let member = pool.unsigned(member).unwrap_or(0);
                (ty.member(member).unwrap_or(ty), start + member_start(layout, ty, member as usize))
            };
            path.iter().fold((ty, 0), step).1
        };
        Some(match (it.opcode, operands) {
            (Opcode::ExtractValue, [whole, path @ ..]) => {
                self.read(whole, layer, start(whole.ty, path) + index)
            }
            (Opcode::InsertValue, [whole, member, path @ ..]) => {
                match index
                    .checked_sub(start(whole.ty, path))
                    .filter(|within| *within < self.count(member.ty))
                {
                    Some(within) => self.read(member, layer, within),
                    None => self.read(whole, layer, index),
                }
            }
            (Opcode::Select, [condition, first, second]) => {
                let condition = self.lane(condition, lane);
                let (first, second) = (self.read(first, layer, index), self.read(second, layer, index));
                if first == second { first } else { self.b.select(condition, first, second) }
            }
            (Opcode::ExtractElement, [vector, position]) => match pool.unsigned(position) {
                Some(lane) if lane < lanes(vector.ty) as u64 => {
                    self.read(vector, layer, lane as usize * limbs + limb)
                }
                _ => self.fold(lanes(vector.ty), Value::ZERO, |this, found, lane| {
                    let (value, position) =
                        (this.read(vector, layer, lane * limbs + limb), this.scalar(position));
                    let is_here = this.b.int(IntOp::Equal, 64, position, lane as u64);
                    this.b.select(is_here, value, found)
                }),
            },
            (Opcode::InsertElement, [vector, element, position]) => {
                let position = self.scalar(position);
                match self.b.int(IntOp::Equal, 64, position, lane as u64) {
                    Value::ZERO => self.read(vector, layer, index),
                    Value::Const(_) => self.read(element, layer, limb),
                    is_here => {
                        let (new, old) = (self.read(element, layer, limb), self.read(vector, layer, index));
                        self.b.select(is_here, new, old)
                    }
                }
            }
            (Opcode::ShuffleVector, [first, second, picks]) => {
                let written = match pool.constant(picks) {
                    Some(Constant::Aggregate(lanes)) => &pool[*lanes][lane],
                    _ => picks,
                };
                match self.lane(picks, lane) {
                    Value::Const(pick) if !pool.folded(written).lane(lane as u32).is_undefined() => {
                        self.joined([first, second], layer, pick as usize * limbs + limb)
                    }
                    _ if layer == Layer::Poison => self.place.address.into(),
                    _ => Value::ZERO,
                }
            }
            (Opcode::Call | Opcode::Invoke, _) => return self.rearranged(it, layer, index),
            _ => return None,
        })
    }

    /// A part of two vectors laid end to end.
    pub fn joined(&mut self, [first, second]: [&'a Operand; 2], layer: Layer, index: usize) -> Value {
        match index.checked_sub(self.count(first.ty)) {
            Some(index) => self.read(second, layer, index.min(self.count(second.ty) - 1)),
            None => self.read(first, layer, index),
        }
    }

    /// The bits of one part of an instruction's result.
    pub fn part(&mut self, it: &'a Instruction, index: usize) -> Value {
        use Opcode::*;
        if let Some(value) = self.moved(it, Layer::Bits, index) {
            return value;
        }
        let (operands, bits) = (self.inputs(it), self.width(it.ty));
        match (it.opcode, operands) {
            (Freeze, [value]) => self.read(value, Layer::Bits, index),
            (BitCast, [value]) => self.bits_of(value, self.parts(it.ty)[index]),
            (Trunc | ZExt | SExt | PtrToInt | PtrToAddr | IntToPtr | AddrSpaceCast, [value]) => {
                self.resize(it, value, index)
            }
            (And | Or | Xor, [a, b]) => {
                let (a, b) = (self.read(a, Layer::Bits, index), self.read(b, Layer::Bits, index));
                self.b.int(int_op(it.opcode), 64, a, b)
            }
            (Call | Invoke, _) => self.intrinsic_part(it, index),
            (GetElementPtr, _) => self.element_pointer(it, index),
            _ if self.limbs(it.ty) > 1 => {
                self.wide(it, index).unwrap_or_else(|| self.unsupported("this constant expression"))
            }
            (ICmp, [a, b]) => {
                let Detail::Predicate(predicate) = it.detail else { return Value::ZERO };
                let (bits, a, b) = (self.width(a.ty), self.lane(a, index), self.lane(b, index));
                self.compare(predicate, bits, a, b)
            }
            (URem | SRem, [a, b]) => {
                let (a, b) = (self.lane(a, index), self.lane(b, index));
                let quotient = self.b.int(IntOp::Div(it.opcode == SRem), bits, a, b);
                let product = self.b.mul(bits, quotient, b);
                self.b.sub(bits, a, product)
            }
            (Add | Sub | Mul | Shl | UDiv | SDiv | LShr | AShr, [a, b]) => {
                let (a, b) = (self.lane(a, index), self.lane(b, index));
                self.b.int(int_op(it.opcode), bits, a, b)
            }
            _ => self.float_part(it, index),
        }
    }

    /// One or zero.
    pub fn compare(&mut self, predicate: Predicate, bits: u8, a: Value, b: Value) -> Value {
        use Predicate::*;
        let signed = matches!(predicate, Sgt | Sge | Slt | Sle);
        let (op, a, b) = match predicate {
            Eq => (IntOp::Equal, a, b),
            Ne => (IntOp::NotEqual, a, b),
            Slt | Ult => (IntOp::Less(signed), a, b),
            Sle | Ule => (IntOp::LessOrEqual(signed), a, b),
            Sgt | Ugt => (IntOp::Less(signed), b, a),
            _ => (IntOp::LessOrEqual(signed), b, a),
        };
        let truth = self.b.int(op, if signed { bits } else { 64 }, a, b);
        self.b.and(64, truth, 1)
    }

    /// A value that is not zero if the exact result of `Add`, `Sub` or `Mul` does not fit.
    pub fn overflows(&mut self, op: IntOp, signed: bool, bits: u8, a: Value, b: Value) -> Value {
        match (op, signed) {
            (IntOp::Mul, false) => self.b.int(IntOp::MulHigh(false), bits, a, b),
            (IntOp::Mul, true) => {
                let (high, low) = (self.b.int(IntOp::MulHigh(true), bits, a, b), self.b.mul(bits, a, b));
                let sign = self.b.sar(bits, low, u64::from(bits - 1));
                self.b.xor(64, high, sign)
            }
            (IntOp::Sub, false) => self.b.int(IntOp::Less(false), 64, a, b),
            (_, false) => {
                let sum = self.b.add(bits, a, b);
                self.b.int(IntOp::Less(false), 64, sum, a)
            }
            (_, true) => {
                let flags = if op == IntOp::Add { IntOp::AddFlags } else { IntOp::SubFlags };
                let flags = self.b.int(flags, bits, a, b);
                self.b.and(64, flags, 1)
            }
        }
    }

    fn resize(&mut self, it: &Instruction, value: &'a Operand, index: usize) -> Value {
        let layout = self.routine.layout;
        let (from, to) = (layout.bits(value.ty.scalar()), layout.bits(it.ty.scalar()));
        let (lane, limb, limbs) =
            (index / self.limbs(it.ty), index % self.limbs(it.ty), self.limbs(value.ty));
        let source = self.read(value, Layer::Bits, lane * limbs + limb.min(limbs - 1));
        let width = |total: u64, limb: usize| (total - 64 * limb as u64).min(64) as u8;
        let (have, want) = (width(from, limb.min(limbs - 1)), width(to, limb));
        let resized = match it.opcode {
            Opcode::SExt => {
                let extended = self.b.extend(have, true, source);
                self.b.sar(64, extended, if limb < limbs { 0 } else { 63 })
            }
            _ if limb >= limbs => return Value::ZERO,
            _ if have <= want => return source,
            _ => source,
        };
        self.b.truncate(want, resized)
    }

    fn element_pointer(&mut self, it: &'a Instruction, lane: usize) -> Value {
        let (operands, bits) = (self.inputs(it), self.width(it.ty));
        let Some(offset) = self.routine.layout.offset(&self.routine.body.pool, it) else {
            return self.unsupported("this `getelementptr`");
        };
        let base = self.lane(&operands[0], lane);
        let start = self.b.add(bits, base, offset.constant as u64);
        self.fold(offset.scaled.len(), start, |this, address, term| {
            let (operand, stride) = (&operands[offset.scaled[term].0], offset.scaled[term].1 as u64);
            let index = this.read(
                operand,
                Layer::Bits,
                if operand.ty.is_vector() { lane * this.limbs(operand.ty) } else { 0 },
            );
            let index = this.b.extend(this.width(operand.ty), true, index);
            let scaled = if stride == 1 { index } else { this.b.mul(bits, index, stride) };
            this.b.add(bits, address, scaled)
        })
    }

    /// The operations on wide integers that compilers lean on, which need no trap: see [`host::serves`].
    fn wide(&mut self, it: &'a Instruction, index: usize) -> Option<Value> {
        let [a, b] = self.inputs(it) else { return None };
        let part = self.parts(it.ty)[index];
        if let Opcode::LShr | Opcode::Shl = it.opcode {
            let amount = self.routine.body.pool.int(b)?.clamp(0, 1 << 32) as u64;
            let (up, down) = if it.opcode == Opcode::Shl { (amount, 0) } else { (0, amount) };
            let sources: Vec<_> =
                self.parts(a.ty).iter().map(|part| Part { offset: part.offset + up, ..*part }).collect();
            return Some(self.gather(&sources, Part { offset: part.offset + down, ..part }, |this, limb| {
                this.read(a, Layer::Bits, limb)
            }));
        }
        if self.count(it.ty) != 2 || !matches!(it.opcode, Opcode::Add | Opcode::Sub | Opcode::Mul) {
            return None;
        }
        let (op, a_low, b_low) = (int_op(it.opcode), self.scalar(a), self.scalar(b));
        if index == 0 {
            return Some(self.b.int(op, 64, a_low, b_low));
        }
        let (a_high, b_high) = (self.read(a, Layer::Bits, 1), self.read(b, Layer::Bits, 1));
        Some(self.high_half(op, part.bits, [a_low, a_high], [b_low, b_high]))
    }

    /// The `bits` above the low 64 of the sum, the difference or the product of two pairs, each low half first.
    pub fn high_half(&mut self, op: IntOp, bits: u8, a: [Value; 2], b: [Value; 2]) -> Value {
        let carry = self.overflows(op, false, 64, a[0], b[0]);
        if op == IntOp::Mul {
            let (first, second) = (self.b.mul(64, a[1], b[0]), self.b.mul(64, a[0], b[1]));
            let crossed = self.b.add(64, first, second);
            return self.b.add(bits, crossed, carry);
        }
        let (high, carry) = (self.b.int(op, 64, a[1], b[1]), self.b.select(carry, 1, 0));
        self.b.int(op, bits, high, carry)
    }
}

pub(super) fn int_op(opcode: Opcode) -> IntOp {
    match opcode {
        Opcode::Add => IntOp::Add,
        Opcode::Sub => IntOp::Sub,
        Opcode::Mul => IntOp::Mul,
        Opcode::Shl => IntOp::ShiftLeft,
        Opcode::LShr => IntOp::ShiftRight,
        Opcode::AShr => IntOp::ShiftRightSigned,
        Opcode::UDiv => IntOp::Div(false),
        Opcode::SDiv => IntOp::Div(true),
        Opcode::And => IntOp::And,
        Opcode::Or => IntOp::Or,
        _ => IntOp::Xor,
    }
}
