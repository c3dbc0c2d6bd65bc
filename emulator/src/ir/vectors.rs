//! The intrinsics that work across the lanes of a vector.

use addend_ir::{Instruction, Operand, Predicate};
use addend_isa::uop::{IntOp, Value};

use super::emit::{Emitter, WORK};
use super::frame::Layer;
use super::parts::{Part, lanes};
use super::{float, intrinsics};

/// The name of an intrinsic of the `vector` family, in its old or its new spelling.
pub(super) fn family(name: &str) -> Option<&str> {
    name.strip_prefix("experimental.").unwrap_or(name).strip_prefix("vector.")
}

/// Whether an intrinsic looks at only some lanes, so that poison in the others does no harm.
pub(super) fn picks_lanes(name: &str) -> bool {
    name.contains("cttz.elts") || name.contains("last.active")
}

impl<'a> Emitter<'a> {
    /// For an intrinsic that only moves parts about, one layer of one part of its result.
    pub fn rearranged(&mut self, it: &'a Instruction, layer: Layer, index: usize) -> Option<Value> {
        let (name, arguments) = (self.routine.intrinsic(it)?, self.inputs(it));
        let first = arguments.first()?;
        if intrinsics::is_identity(name) {
            return Some(self.read(first, layer, index));
        }
        let (name, limbs, len) = (family(name)?, self.limbs(first.ty), lanes(first.ty));
        let (lane, limb) = (index / limbs, index % limbs);
        let number = |operand| self.routine.body.pool.int(operand).map(|number| number as isize);
        let (sources, lane) = match (name, arguments) {
            ("reverse", _) => ([first; 2], len - 1 - lane),
            ("splice" | "splice.left", [_, second, start]) => {
                let start = number(start)?;
                (
                    [first, second],
                    if start < 0 { len.checked_add_signed(start)? } else { start as usize } + lane,
                )
            }
            ("splice.right", [_, second, kept]) => {
                ([first, second], len.checked_add_signed(-number(kept)?)? + lane)
            }
            ("extract", [_, start]) => ([first; 2], lane.checked_add_signed(number(start)?)?.min(len - 1)),
            ("insert", [_, second, start]) => {
                let within =
                    lane.checked_sub(number(start)? as usize).filter(|within| *within < lanes(second.ty));
                ([first, second], within.map_or(lane, |within| len + within))
            }
            ("interleave2", [_, second]) => ([first, second], lane % 2 * len + lane / 2),
            ("deinterleave2", _) if len > 1 => ([first; 2], lane % (len / 2) * 2 + lane / (len / 2)),
            _ => return None,
        };
        Some(self.joined(sources, layer, lane * limbs + limb))
    }

    pub fn vector_intrinsic(
        &mut self,
        it: &Instruction,
        name: &str,
        arguments: &'a [Operand],
        lane: usize,
    ) -> Option<Value> {
        let bits = self.width(it.ty);
        if !it.ty.is_aggregate() && self.limbs(it.ty) > 1 {
            return None;
        }
        match (name, arguments) {
            ("stepvector" | "experimental.stepvector", _) => return Some(self.b.truncate(bits, lane as u64)),
            ("get.active.lane.mask", [base, count]) => {
                let (width, base, count) = (self.width(base.ty), self.scalar(base), self.scalar(count));
                let left = self.b.int(IntOp::SaturatingSub(false), width, count, base);
                return Some(self.compare(Predicate::Ult, 64, (lane as u64).into(), left));
            }
            (_, [mask, _]) if name.starts_with("experimental.cttz.elts") => {
                let len = lanes(mask.ty);
                return Some(self.fold(len, (len as u64).into(), |this, first, step| {
                    let is_set = this.lane(mask, len - 1 - step);
                    this.b.select(is_set, (len - 1 - step) as u64, first)
                }));
            }
            (_, [values, mask, other]) if name.starts_with("experimental.vector.extract.last.active") => {
                let other = self.scalar(other);
                return Some(self.fold(lanes(mask.ty), other, |this, last, lane| {
                    let (is_set, value) = (this.lane(mask, lane), this.lane(values, lane));
                    this.b.select(is_set, value, last)
                }));
            }
            (_, [sums, values])
                if family(name).is_some_and(|name| name.starts_with("partial.reduce.add")) =>
            {
                let (start, len) = (self.lane(sums, lane), lanes(sums.ty));
                return Some(self.fold(lanes(values.ty) / len, start, |this, sum, step| {
                    let value = this.lane(values, step * len + lane);
                    this.b.add(bits, sum, value)
                }));
            }
            _ => {}
        }
        let (name, vector) = (family(name)?.strip_prefix("reduce.")?, arguments.last()?);
        let (float_op, int_op) = (float::binary(name), intrinsics::binary(name));
        (float_op.is_some() || int_op.is_some()).then_some(())?;
        let (start, skipped) = (self.scalar(&arguments[0]), usize::from(arguments.len() == 1));
        Some(self.fold(lanes(vector.ty) - skipped, start, |this, result, lane| {
            let value = this.lane(vector, lane + skipped);
            match float_op {
                Some(op) => this.float(op, it.ty, &[result, value]),
                None => this.b.int(int_op.unwrap_or(IntOp::Add), bits, result, value),
            }
        }))
    }

    /// A masked load or store. A lane that is off uses the top of the stack, so it cannot fault.
    pub fn masked(&mut self, it: &'a Instruction, kind: &str, arguments: &'a [Operand]) {
        let (pointers, mask, data, is_load) = match (kind, arguments) {
            ("load" | "gather" | "expandload", [pointers, .., mask, others]) => {
                (pointers, mask, others, true)
            }
            ("store" | "scatter" | "compressstore", [values, pointers, .., mask]) => {
                (pointers, mask, values, false)
            }
            _ => return self.refuse(format!("`@llvm.masked.{kind}`")),
        };
        let (bits, is_packed) =
            (self.routine.layout.bits(data.ty.scalar()), matches!(kind, "expandload" | "compressstore"));
        if bits > 64 || bits % 8 != 0 {
            return self.refuse(format!("a masked access to `{}`", data.ty));
        }
        let element = Part { offset: 0, bits: bits as u8 };
        self.b.set(WORK[1], 0);
        for lane in 0..lanes(data.ty) {
            let (is_on, pointer, value) =
                (self.lane(mask, lane), self.lane(pointers, lane), self.lane(data, lane));
            let offset = match is_packed {
                true => WORK[1].into(),
                false => Value::Const(if pointers.ty.is_vector() { 0 } else { lane as u64 * bits / 8 }),
            };
            let address = self.b.add(self.word(), pointer, offset);
            let address = (self.b.select(is_on, address, self.sp()), 0);
            if is_load {
                let loaded = self.load_bits(address, element);
                let value = self.b.select(is_on, loaded, value);
                self.store_home(self.storage(it).and_then(|storage| storage.home(Layer::Bits, lane)), value);
            } else {
                self.store_bits(address, element, value);
            }
            if is_packed {
                let step = self.b.mul(64, is_on, bits / 8);
                let next = self.b.add(64, WORK[1], step);
                self.b.set(WORK[1], next);
            }
            self.flush();
        }
    }
}
