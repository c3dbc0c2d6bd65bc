//! Loads and stores. Each goes through a window: a range of guest memory that the cache of pages has vouched for.
//!
//! One look in the cache opens a window for all the accesses that follow at known distances, such as those to
//! the fields of a structure or of a stack frame.

use std::ops::Range;

use addend_isa::uop::{self, IntOp, Op, Slot, sign_extend};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I16, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Type, Value};

use super::state::Held;
use super::{Emitter, MEMORY};
use crate::Access;
use crate::memory::{PAGE_SIZE, Space};

/// A wider window would too often reach into a page that is not in the cache.
const WIDEST: i64 = 256;
/// A constant that is larger than this is part of the base and not an offset from it.
const FARTHEST: u64 = 1 << 20;

#[derive(Clone)]
pub(super) struct Window {
    /// Distances are from this guest address, or from zero.
    root: Option<Value>,
    range: Range<i64>,
    writable: bool,
    /// What [`Emitter::open`] gave for the range.
    host: Value,
    pub last_use: u16,
}

impl PartialEq for Window {
    fn eq(&self, other: &Window) -> bool {
        self.host == other.host
    }
}

impl Emitter<'_> {
    pub(super) fn root(&self, value: Value) -> (Value, i64) {
        self.offsets.get(&value).copied().unwrap_or((value, 0))
    }

    pub(super) fn require_aligned_stack(&mut self) {
        let sp = self.get(self.host.settings.stack_pointer.into());
        let sp = self.integer(sp, I32);
        let excess = self.ins().band_imm_u(sp, 15);
        self.require(excess, false);
    }

    /// The offsets that will be accessed from a base from this operation on, and whether any is written.
    fn reach(&self, base: Slot, mut range: Range<i64>) -> (Range<i64>, bool) {
        let (index, first) = self.position;
        let (mut moved, mut writes, mut is_sure) = (0i64, false, true);
        for op in self.straight_from(index).take(24).flat_map(|instruction| &instruction.ops).skip(first) {
            match *op {
                Op::Load { bytes, base: own, offset: uop::Value::Const(offset), .. }
                | Op::Store { bytes, base: own, offset: uop::Value::Const(offset), .. }
                    if own == base.into() =>
                {
                    let start = moved.wrapping_add(offset as i64);
                    let wider = range.start.min(start)..range.end.max(start.saturating_add(bytes.into()));
                    let (width, is_load) =
                        (wider.end.saturating_sub(wider.start), matches!(op, Op::Load { .. }));
                    if width <= WIDEST && (is_sure || is_load) {
                        (range, writes) = (wider, writes || !is_load);
                    }
                }
                Op::Int { op: op @ (IntOp::Add | IntOp::Sub), bits, to, a, b: uop::Value::Const(b) }
                    if to == base && a == base.into() && bits >= self.host.settings.address_bits =>
                {
                    moved = moved.wrapping_add(sign_extend(op.apply(64, 0, b), bits.into()));
                    continue;
                }
                // What follows a branch may not run, but reading on costs nothing unless the page ends first.
                Op::Branch { .. } if writes => break,
                Op::Branch { .. } => is_sure = false,
                _ => {}
            }
            if op.always_leaves() || op.writes().contains(&base) {
                break;
            }
        }
        (range, writes)
    }

    /// The host's address for an access, as a base and an offset.
    pub(super) fn locate(&mut self, access: Access, size: u8, parts: [uop::Value; 2]) -> (Value, i32) {
        let (base, offset, slot) = match (parts.map(|part| self.get(part)), parts) {
            ([base, Held::Const(offset)], [uop::Value::Slot(slot), uop::Value::Const(_)])
                if (offset as i64).unsigned_abs() < FARTHEST =>
            {
                (base, offset as i64, Some(slot))
            }
            ([base, offset], _) => {
                (self.apply(IntOp::Add, 64, base, offset).expect("a sum is compiled"), 0, None)
            }
        };
        let (root, origin) = match base {
            Held::Const(address) => (None, address as i64),
            Held::Value(value) => (Some(self.root(value).0), self.root(value).1),
            _ => (Some(self.integer(base, I64)), 0),
        };
        let (start, mut writable) = (origin.wrapping_add(offset), access == Access::Write);
        let covers = |window: &&mut Window| {
            let is_inside = window.range.contains(&start) && window.range.end - start >= size.into();
            window.root == root && is_inside && (window.writable || !writable)
        };
        if let Some(window) = self.state.windows.iter_mut().find(covers) {
            window.last_use = self.clock;
            return (window.host, (start - window.range.start) as i32 + Space::PLACES as i32);
        }
        let mut range = offset..offset + i64::from(size);
        if let Some(slot) = slot {
            let (wider, writes) = self.reach(slot, range);
            (range, writable) = (wider, writable || writes);
        }
        let (host, offset) = (self.open(base, &range, writable), offset - range.start);
        let range = origin.wrapping_add(range.start)..origin.wrapping_add(range.end);
        self.state.windows.push(Window { root, range, writable, host, last_use: self.clock });
        (host, offset as i32 + Space::PLACES as i32)
    }

    /// Does what [`Space::hits`] does, and gives the host's address for the range's start, less [`Space::PLACES`].
    fn open(&mut self, base: Held, range: &Range<i64>, writable: bool) -> Value {
        let place_mask = self.host.settings.place_mask;
        let (entry, offset, end, place) = if let Held::Const(address) = base {
            let (start, end) =
                (address.wrapping_add_signed(range.start), address.wrapping_add_signed(range.end));
            (
                self.space,
                Space::entry(writable, start),
                self.constant(I64, end),
                self.constant(I64, start & place_mask),
            )
        } else {
            let base = self.integer(base, I64);
            let mut start = self.ins().ireduce(I32, base);
            if range.start != 0 {
                start = self.ins().iadd_imm_s(start, range.start);
            }
            // A rotation leaves its operand alone on x86-64, where a shift does not.
            let page = self.ins().rotr_imm_u(start, i64::from(PAGE_SIZE.ilog2()));
            let index = self.extended(Held::Value(page), I16.bits() as u8, false, I64);
            let scaled = self.ins().ishl_imm_u(index, 3);
            let place = if place_mask == u32::MAX.into() {
                start
            } else {
                self.ins().band_imm_u(start, place_mask as i64)
            };
            let entry = self.cursor.ins().iadd(self.space, scaled);
            (
                entry,
                Space::entry(writable, 0),
                self.ins().iadd_imm_s(base, range.end),
                self.ins().uextend(I64, place),
            )
        };
        let limit = self.ins().load(I64, MEMORY, entry, offset as i32);
        let beyond = self.ins().isub(end, limit);
        let hits = self.ins().icmp_imm_s(IntCC::UnsignedGreaterThanOrEqual, beyond, -(Space::REACH as i64));
        self.require(hits, true);
        self.cursor.ins().iadd(self.space, place)
    }

    pub(super) fn load(&mut self, bytes: u8, signed: bool, to: Slot, address: [uop::Value; 2]) {
        let (host, offset) = self.locate(Access::Read, bytes, address);
        let is_float = self.host.settings.vector_slots.contains(&to);
        let (ins, ty) = (self.ins(), if signed { I64 } else { I32 });
        let value = match (bytes, signed) {
            (1, false) => ins.uload8(ty, MEMORY, host, offset),
            (1, true) => ins.sload8(ty, MEMORY, host, offset),
            (2, false) => ins.uload16(ty, MEMORY, host, offset),
            (2, true) => ins.sload16(ty, MEMORY, host, offset),
            (4, false) => ins.load(ty, MEMORY, host, offset),
            (4, true) => ins.sload32(MEMORY, host, offset),
            _ => ins.load(if is_float { F64 } else { I64 }, MEMORY, host, offset),
        };
        self.set(to, Held::Value(value));
    }

    pub(super) fn store(&mut self, bytes: u8, from: uop::Value, address: [uop::Value; 2]) {
        let ((host, offset), from) = (self.locate(Access::Write, bytes, address), self.get(from));
        let value = self.storable(from, Type::int_with_byte_size(bytes.into()).unwrap_or(I64));
        self.ins().store(MEMORY, value, host, offset);
    }
}
