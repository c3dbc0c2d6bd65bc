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
use super::{Emitter, MEMORY, in_link};
use crate::Access;
use crate::memory::{PAGE_SIZE, Space};

/// A wider window would too often reach into a page that is not in the cache.
const WIDEST: i64 = 320;
/// A constant that is larger than this is part of the base and not an offset from it.
const FARTHEST: u64 = 1 << 20;
/// How many instructions are searched for the accesses that a window can serve.
const SEARCHED: usize = 48;
/// A window's address on the host is computed again once this many instructions have not used it.
const KEPT_FOR: u16 = 4;
const MOST_WINDOWS: usize = 12;

/// Nothing leaves the cache while compiled code runs, so a window lasts for as long as its base is known.
#[derive(Clone)]
pub(super) struct Window {
    /// Distances are from the address in this slot, or from zero.
    pub base: Option<Slot>,
    range: Range<i64>,
    writable: bool,
    /// The host's address for one distance.
    address: Option<(Value, i64)>,
    last_use: u16,
}

impl Window {
    fn covers(&self, base: Option<Slot>, range: &Range<i64>, writes: bool) -> bool {
        let is_inside = self.range.contains(&range.start) && self.range.contains(&range.end.wrapping_sub(1));
        self.base == base && is_inside && (self.writable || !writes)
    }

    pub fn is_among(&self, others: &[Window]) -> bool {
        others.iter().any(|other| other.covers(self.base, &self.range, self.writable))
    }

    pub fn without_address(&self) -> Window {
        Window { address: None, last_use: 0, ..self.clone() }
    }

    pub fn age(&mut self, clock: u16) {
        self.address = self.address.filter(|_| clock - self.last_use <= KEPT_FOR);
    }

    /// The same window, from a base that is `distance` further on.
    fn moved(&self, base: Slot, distance: i64) -> Window {
        let range = self.range.start.wrapping_sub(distance)..self.range.end.wrapping_sub(distance);
        let address = self.address.map(|(host, origin)| (host, origin.wrapping_sub(distance)));
        Window { base: Some(base), range, address, ..*self }
    }
}

impl Emitter<'_> {
    pub(super) fn root(&self, value: Value) -> (Value, i64) {
        self.offsets.get(&value).copied().unwrap_or((value, 0))
    }

    /// Gives a slot that is being set the windows of any whose address is a known distance from its new one.
    pub(super) fn move_windows(&mut self, slot: Slot, new: Option<Held>) {
        let follow = |window: &Window| {
            let (Held::Value(new), Held::Value(old)) = (new?, self.state.peek(window.base?)?) else {
                return None;
            };
            let ((root, to), (other, from)) = (self.root(new), self.root(old));
            let distance =
                Some(to.wrapping_sub(from)).filter(|distance| distance.unsigned_abs() < FARTHEST)?;
            (root == other).then(|| window.moved(slot, distance))
        };
        let moved: Vec<Window> = self.state.windows.iter().filter_map(follow).collect();
        self.state.windows.retain(|window| window.base != Some(slot));
        moved.into_iter().for_each(|window| self.add_window(window));
    }

    fn add_window(&mut self, window: Window) {
        if self.state.windows.len() == MOST_WINDOWS {
            self.state.windows.remove(0);
        }
        self.state.windows.push(window);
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
        // The next turn of a loop starts with no windows.
        let later = self.flow.path(index).skip(1).take_while(|&index| self.flow.loops[index].is_none());
        let path = [index].into_iter().chain(later).take(SEARCHED);
        for op in path.flat_map(|index| self.region.instructions[index].reachable()).skip(first) {
            match *op {
                Op::Load { bytes, base: own, offset: uop::Value::Const(offset), .. }
                | Op::Store { bytes, base: own, offset: uop::Value::Const(offset), .. }
                    if own == base.into() =>
                {
                    let start = moved.wrapping_add(offset as i64);
                    let wider = range.start.min(start)..range.end.max(start.saturating_add(bytes.into()));
                    let (width, is_load) =
                        (wider.end.saturating_sub(wider.start), matches!(op, Op::Load { .. }));
                    if width <= WIDEST && (is_sure || is_load && !writes) {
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
                Op::Branch { .. } if base == self.host.settings.stack_pointer => {}
                Op::Branch { .. } => is_sure = false,
                _ => {}
            }
            if op.writes().contains(&base) {
                break;
            }
        }
        (range, writes)
    }

    /// The host's address for an access, as a base and an offset.
    pub(super) fn locate(&mut self, access: Access, size: u8, parts: [uop::Value; 2]) -> (Value, i32) {
        let (slot, offset) = match parts {
            [uop::Value::Slot(slot), uop::Value::Const(offset)]
                if (offset as i64).unsigned_abs() < FARTHEST =>
            {
                (Some(slot), offset as i64)
            }
            _ => (None, 0),
        };
        let sum = |this: &mut Self| {
            let [base, index] = parts.map(|part| this.get(part));
            if slot.is_some() {
                base
            } else {
                this.apply(IntOp::Add, 64, base, index).expect("a sum is compiled")
            }
        };
        // A slot's value is not needed while a window has its address.
        let known = match slot {
            Some(slot) => self.state.peek(slot),
            None => Some(sum(self)),
        };
        let (base, origin) = match known {
            Some(Held::Const(address)) => (None, address as i64),
            _ => (slot, 0),
        };
        let is_fixed = matches!(known, Some(Held::Const(_)));
        let shifted = |range: Range<i64>| origin.wrapping_add(range.start)..origin.wrapping_add(range.end);
        let (own, writes) = (offset..offset + i64::from(size), access == Access::Write);
        let value =
            |this: &mut Self| if is_fixed { Held::Const(0) } else { known.unwrap_or_else(|| sum(this)) };
        let is_kept = is_fixed || slot.is_some();
        let covers = |window: &Window| is_kept && window.covers(base, &shifted(own.clone()), writes);
        let mut window = match self.state.windows.iter().position(covers) {
            Some(index) => self.state.windows.remove(index),
            None => {
                let (range, later) = slot.map_or((own.clone(), false), |slot| self.reach(slot, own.clone()));
                let value = value(self);
                self.open(base, value, shifted(range), writes || later)
            }
        };
        let (host, distance) = window.address.unwrap_or_else(|| {
            let value = value(self);
            self.host_address(value, &window.range)
        });
        (window.address, window.last_use) = (Some((host, distance)), self.state.clock);
        if is_kept {
            slot.and_then(|slot| self.state.peek(slot).map(|held| self.state.note(slot, held, true)));
            self.add_window(window);
        }
        (host, origin.wrapping_add(offset).wrapping_sub(distance) as i32)
    }

    /// The host's address for one distance in a window, and that distance.
    fn host_address(&mut self, base: Held, range: &Range<i64>) -> (Value, i64) {
        let (distance, mask) =
            (if range.contains(&0) { 0 } else { range.start }, self.host.settings.place_mask);
        let place = match base {
            Held::Const(base) => self.constant(I64, base.wrapping_add_signed(distance) & mask),
            _ if distance == 0 && mask == u32::MAX.into() && self.is_narrow(base) => self.integer(base, I64),
            _ => {
                let mut place = self.low_word(base, distance);
                if mask != u32::MAX.into() {
                    place = self.ins().band_imm_u(place, mask as i64);
                }
                self.ins().uextend(I64, place)
            }
        };
        (self.cursor.ins().iadd(self.state.passed.space, place), distance)
    }

    fn low_word(&mut self, base: Held, distance: i64) -> Value {
        let word = self.integer(base, I32);
        if distance == 0 { word } else { self.ins().iadd_imm_s(word, i64::from(distance as i32)) }
    }

    /// Does what [`Space::hits`] does.
    fn open(&mut self, slot: Option<Slot>, base: Held, mut range: Range<i64>, writable: bool) -> Window {
        let mut address = None;
        let (entry, offset, end) = if let Held::Const(base) = base {
            let [start, end] = [range.start, range.end].map(|distance| base.wrapping_add_signed(distance));
            (self.state.passed.space, Space::entry(writable, start), self.constant(I64, end))
        } else {
            // Starting at the base itself saves an addition.
            if !writable && range.start > 0 && range.end <= WIDEST {
                range.start = 0;
            }
            let (start, base) = (self.low_word(base, range.start), self.integer(base, I64));
            if range.start != 0 && self.host.settings.place_mask == u32::MAX.into() {
                let place = self.ins().uextend(I64, start);
                address = Some((self.cursor.ins().iadd(self.state.passed.space, place), range.start));
            }
            // A rotation leaves its operand alone on x86-64, where a shift does not.
            let page = self.ins().rotr_imm_u(start, i64::from(PAGE_SIZE.ilog2()));
            let index = self.extended(Held::Value(page), I16.bits() as u8, false, I64);
            let scaled = self.ins().ishl_imm_u(index, 3);
            (
                self.cursor.ins().iadd(self.state.passed.space, scaled),
                Space::entry(writable, 0),
                self.ins().iadd_imm_s(base, range.end),
            )
        };
        let limit = self.ins().load(I64, MEMORY, entry, offset as i32 - Space::PLACES as i32);
        let beyond = self.ins().isub(end, limit);
        let hits = self.ins().icmp_imm_s(IntCC::UnsignedGreaterThanOrEqual, beyond, -(Space::REACH as i64));
        self.guard(hits, true, |this| {
            let base = this.integer(base, I64);
            this.write_cpu(in_link!(missed_base), base);
            this.leave_to_interpreter().missed = Some([range.start, range.end.wrapping_sub(1)]);
        });
        Window { base: slot, range, writable, address, last_use: self.state.clock }
    }

    pub(super) fn load(&mut self, bytes: u8, signed: bool, to: Slot, address: [uop::Value; 2]) {
        let (host, offset) = self.locate(Access::Read, bytes, address);
        let ty = if self.host.settings.vector_slots.contains(&to) { F64 } else { I64 };
        let ins = self.ins();
        let value = match (bytes, signed) {
            (1, false) => ins.uload8(I64, MEMORY, host, offset),
            (1, true) => ins.sload8(I64, MEMORY, host, offset),
            (2, false) => ins.uload16(I64, MEMORY, host, offset),
            (2, true) => ins.sload16(I64, MEMORY, host, offset),
            (4, false) => ins.uload32(MEMORY, host, offset),
            (4, true) => ins.sload32(MEMORY, host, offset),
            _ => ins.load(ty, MEMORY, host, offset),
        };
        if bytes < 8 && !signed {
            self.narrow.insert(value);
        }
        self.set(to, Held::Value(value));
    }

    pub(super) fn store(&mut self, bytes: u8, from: uop::Value, address: [uop::Value; 2]) {
        let ((host, offset), from) = (self.locate(Access::Write, bytes, address), self.get(from));
        let value = self.storable(from, Type::int_with_byte_size(bytes.into()).unwrap_or(I64));
        self.ins().store(MEMORY, value, host, offset);
    }
}
