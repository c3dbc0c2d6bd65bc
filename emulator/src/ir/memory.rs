//! The instructions that use memory. The machine has one thread, so every access is atomic.

use addend_ir::{self as ir, AtomicOperation, Detail, Instruction, Opcode, Operand, Predicate, Type};
use addend_isa::uop::{IntOp, Value};

use super::emit::Emitter;
use super::frame::{Home, Layer};
use super::parts::{Part, leaves, split};
use super::{float, host};

/// The longest `memcpy` or `memset` that is written out as loads and stores.
const LONGEST_INLINE: u64 = 256;

/// Cuts whole bytes into runs of 8, 4, 2 or 1, which is what one load or store takes.
fn accesses(offset: u64, bits: u64) -> Vec<Part> {
    let mut parts = Vec::new();
    for mut rest in split(offset, bits.next_multiple_of(8), 64) {
        while rest.bits > 0 {
            let bits = 1 << rest.bits.ilog2();
            parts.push(Part { bits, ..rest });
            rest = Part { offset: rest.offset + u64::from(bits), bits: rest.bits - bits };
        }
    }
    parts
}

impl<'a> Emitter<'a> {
    /// The accesses that move a value: one for each lane if the lanes are whole bytes, and none for padding.
    fn accesses_of(&self, ty: Type) -> Vec<Part> {
        let (layout, mut parts) = (self.routine.layout, Vec::new());
        leaves(layout, ty, 0, &mut |leaf, offset| {
            let (total, lane) = (layout.bits(leaf), layout.bits(leaf.scalar()));
            let step = if lane % 8 == 0 { lane } else { total };
            parts.extend((0..total).step_by(step as usize).flat_map(|low| accesses(offset + low, step)));
        });
        parts
    }

    /// A pointer, as a base and a constant to add.
    fn pointer(&mut self, pointer: &'a Operand) -> (Value, u64) {
        if let ir::Value::Local(id) = pointer.value
            && let Some(Home::Address(below)) =
                self.frame.values[id.index()].and_then(|it| it.home(Layer::Bits, 0))
        {
            return (self.base.0.into(), below.wrapping_neg());
        }
        (self.scalar(pointer), 0)
    }

    fn load_at(&mut self, (base, offset): (Value, u64), access: Part) -> Value {
        self.b.load(access.bits / 8, false, base, offset.wrapping_add(access.offset / 8))
    }

    /// Some bits of the memory at an address.
    pub fn load_bits(&mut self, address: (Value, u64), wanted: Part) -> Value {
        let accesses = accesses(wanted.offset & !7, u64::from(wanted.bits) + wanted.offset % 8);
        self.gather(&accesses, wanted, |this, index| this.load_at(address, accesses[index]))
    }

    /// Stores a number as the bytes that its width takes.
    pub fn store_bits(&mut self, (base, offset): (Value, u64), part: Part, value: Value) {
        for access in accesses(part.offset, part.bits.into()) {
            let moved = self.b.shr(64, value, access.offset - part.offset);
            self.b.store(access.bits / 8, moved, base, offset.wrapping_add(access.offset / 8));
        }
    }

    pub fn load_part(&mut self, pointer: &'a Operand, part: Part) -> Value {
        let address = self.pointer(pointer);
        self.load_bits(address, part)
    }

    pub fn access(&mut self, it: &'a Instruction) {
        let Detail::Access(access) = it.detail else { return };
        let parts = self.parts(access.ty);
        match (it.opcode, self.inputs(it)) {
            (Opcode::Load, [pointer]) => self.define(it, |this, index| this.load_part(pointer, parts[index])),
            (Opcode::Store, [value, pointer]) => {
                for access in self.accesses_of(value.ty) {
                    let bits =
                        self.gather(&parts, access, |this, index| this.read(value, Layer::Bits, index));
                    let address = self.pointer(pointer);
                    self.store_bits(address, access, bits);
                    self.flush();
                }
            }
            _ if parts.len() > 2 => self.refuse(format!("`{}` on `{}`", it.opcode, access.ty)),
            (_, [pointer, operands @ ..]) => {
                let mut old: Vec<_> = parts.iter().map(|part| self.load_part(pointer, *part)).collect();
                let given: Vec<_> =
                    (0..parts.len()).map(|index| self.read(&operands[0], Layer::Bits, index)).collect();
                let new: Vec<_> = match access.operation {
                    Some(AtomicOperation::Xchg) => given,
                    Some(operation) if self.limbs(access.ty) > 1 => {
                        let new = self.combine_wide(operation, [old[0], old[1]], [given[0], given[1]]);
                        let what = || format!("`atomicrmw {operation}` on `{}`", access.ty);
                        new.map_or_else(|| vec![self.unsupported(what())], Vec::from)
                    }
                    Some(operation) => old
                        .iter()
                        .zip(given)
                        .map(|(old, given)| self.combine(operation, access.ty, *old, given))
                        .collect(),
                    None => {
                        let is_equal = old.iter().zip(given).fold(Value::Const(1), |all, (old, given)| {
                            let is_equal = self.compare(Predicate::Eq, 64, *old, given);
                            self.b.and(64, all, is_equal)
                        });
                        let pick = |(index, old): (usize, &Value)| {
                            let new = self.read(&operands[1], Layer::Bits, index);
                            self.b.select(is_equal, new, *old)
                        };
                        let new = old.iter().enumerate().map(pick).collect();
                        old.push(is_equal);
                        new
                    }
                };
                for (index, value) in old.into_iter().enumerate() {
                    self.store_home(
                        self.storage(it).and_then(|storage| storage.home(Layer::Bits, index)),
                        value,
                    );
                }
                let address = self.pointer(pointer);
                parts.iter().zip(new).for_each(|(part, value)| self.store_bits(address, *part, value));
            }
            _ => {}
        }
    }

    fn combine(&mut self, operation: AtomicOperation, ty: Type, old: Value, given: Value) -> Value {
        use AtomicOperation::*;
        let bits = self.width(ty);
        let op = match operation {
            Add => IntOp::Add,
            Sub => IntOp::Sub,
            And => IntOp::And,
            Or => IntOp::Or,
            Xor => IntOp::Xor,
            Max | UMax => IntOp::Max(operation == Max),
            Min | UMin => IntOp::Min(operation == Min),
            USubSat => IntOp::SaturatingSub(false),
            Nand => {
                let both = self.b.and(bits, old, given);
                return self.b.not(bits, both);
            }
            UIncWrap => {
                let (is_below, next) =
                    (self.compare(Predicate::Ult, bits, old, given), self.b.add(bits, old, 1));
                return self.b.select(is_below, next, 0);
            }
            UDecWrap => {
                let previous = self.b.sub(bits, old, 1);
                let is_inside = self.compare(Predicate::Ult, bits, previous, given);
                return self.b.select(is_inside, previous, given);
            }
            USubCond => {
                let (is_below, rest) =
                    (self.compare(Predicate::Ult, bits, old, given), self.b.sub(bits, old, given));
                return self.b.select(is_below, old, rest);
            }
            _ => {
                return float::binary(operation.name()).map_or(given, |op| self.float(op, ty, &[old, given]));
            }
        };
        self.b.int(op, bits, old, given)
    }

    /// As [`Emitter::combine`], on the halves of 128-bit integers, the low one first.
    fn combine_wide(
        &mut self,
        operation: AtomicOperation,
        old: [Value; 2],
        given: [Value; 2],
    ) -> Option<[Value; 2]> {
        use AtomicOperation::*;
        Some(match operation {
            And | Nand | Or | Xor => {
                [0, 1].map(|half| self.combine(operation, Type::I64, old[half], given[half]))
            }
            Add | Sub => {
                let op = if operation == Add { IntOp::Add } else { IntOp::Sub };
                [self.b.int(op, 64, old[0], given[0]), self.high_half(op, 64, old, given)]
            }
            Max | Min | UMax | UMin => {
                let is_tied = self.compare(Predicate::Eq, 64, old[1], given[1]);
                let low = self.compare(Predicate::Ult, 64, old[0], given[0]);
                let less = if matches!(operation, Max | Min) { Predicate::Slt } else { Predicate::Ult };
                let high = self.compare(less, 64, old[1], given[1]);
                let is_less = self.b.select(is_tied, low, high);
                let (first, second) =
                    if matches!(operation, Max | UMax) { (given, old) } else { (old, given) };
                [0, 1].map(|half| self.b.select(is_less, first[half], second[half]))
            }
            _ => return None,
        })
    }

    /// An `alloca` that has no fixed place takes the room of the outgoing arguments, which move down.
    pub fn alloca(&mut self, it: &'a Instruction) {
        let (Detail::Access(access), Some(storage)) = (it.detail, self.storage(it)) else { return };
        if matches!(storage.home(Layer::Bits, 0), Some(Home::Address(_))) {
            return;
        } else if access.ty.is_scalable() {
            return self.unsupported_type(access.ty);
        }
        let (word, outgoing) = (self.word(), self.frame.outgoing);
        let count = self.inputs(it).first().map_or(Value::Const(1), |count| self.scalar(count));
        let size = self.b.mul(word, count, self.routine.layout.size(access.ty));
        let top = self.b.add(word, self.sp(), outgoing);
        let unaligned = self.b.sub(word, top, size);
        let address = self.b.and(word, unaligned, self.routine.alloca_align(access).max(16).wrapping_neg());
        let bottom = self.b.sub(word, address, outgoing);
        // Touching the new end of the stack makes an overflow fault here.
        self.b.load(1, false, bottom, 0);
        self.store_home(storage.home(Layer::Bits, 0), address);
        self.b.set(self.sp(), bottom);
    }

    /// `memcpy`, `memmove` and `memset`.
    pub fn block_operation(&mut self, name: &str, [to, source, size]: &'a [Operand; 3]) {
        let is_set = name.starts_with("memset");
        let known = self
            .routine
            .body
            .pool
            .unsigned(size)
            .filter(|size| *size <= LONGEST_INLINE && !name.starts_with("memmove"));
        let Some(size) = known else {
            let operands = [to, source, size].map(|operand| self.scalar(operand));
            return self.ask_for_block(if is_set { host::FILL } else { host::COPY }, operands);
        };
        for (index, access) in accesses(0, size * 8).into_iter().enumerate() {
            if index % 8 == 7 {
                self.flush();
            }
            let value = match is_set {
                true => {
                    let byte = self.scalar(source);
                    self.b.mul(64, byte, 0x0101_0101_0101_0101)
                }
                false => self.load_part(source, access),
            };
            let address = self.pointer(to);
            self.store_bits(address, access, value);
        }
    }
}
