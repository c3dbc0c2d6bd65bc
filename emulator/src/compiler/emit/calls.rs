//! Keeps the shadow call stack for ordinary calls and returns, and leaves the others to the machine.

use std::mem::offset_of;

use addend_isa::uop::Slot;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I16, I64};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::state::Held;
use super::{Emitter, MEMORY, in_link, slot_offset};
use crate::Frame;
use crate::interpreter::Ending;

const FRAME_SIZE: i32 = size_of::<Frame>() as i32;

impl Emitter<'_> {
    /// Goes on if `a` and `b` compare so, and else ends the instruction and lets the machine keep the stack.
    fn require_usual(&mut self, (a, test, b): (Value, IntCC, Value), target: Held, ending: Ending) {
        let condition = self.ins().icmp(test, a, b);
        self.guard(condition, true, |this| this.exit_to(target, ending));
    }

    fn exit_to(&mut self, target: Held, ending: Ending) {
        let target = self.integer(target, I64);
        self.write_cpu(slot_offset(Slot::PC), target);
        self.exit(Some(ending), None, self.instruction.place);
    }

    fn move_values_end(&mut self, end: Value, frames: i64) -> Value {
        let size = self.host.settings.recorded.len() as i64 * 8;
        self.ins().iadd_imm_s(end, frames * size)
    }

    pub(super) fn push_frame(&mut self, target: Held) {
        let settings = &self.host.settings;
        let [end, limit] =
            [in_link!(frames_end), in_link!(frames_limit)].map(|offset| self.read_cpu(I64, offset));
        self.require_usual((end, IntCC::UnsignedLessThan, limit), target, Ending::Call);
        let fields = [
            (offset_of!(Frame, call_site), Held::Const(self.instruction.place.address), I64),
            (offset_of!(Frame, return_address), Held::Const(self.instruction.next.address), I64),
            (offset_of!(Frame, function), target, I64),
            (offset_of!(Frame, sp), self.get(settings.stack_pointer.into()), I64),
            (offset_of!(Frame, time), Held::Value(self.time()), I64),
            (offset_of!(Frame, exception), Held::Const(0), I16),
        ];
        for (offset, value, ty) in fields {
            let value = self.integer(value, ty);
            self.ins().store(MEMORY, value, end, offset as i32);
        }
        let end = self.ins().iadd_imm_u(end, i64::from(FRAME_SIZE));
        self.write_cpu(in_link!(frames_end), end);
        if !settings.recorded.is_empty() {
            let end = self.read_cpu(I64, in_link!(values_end));
            for (offset, &slot) in (0..).step_by(8).zip(&settings.recorded) {
                let value = self.read_cpu(I64, slot_offset(slot));
                self.ins().store(MEMORY, value, end, offset);
            }
            let end = self.move_values_end(end, 1);
            self.write_cpu(in_link!(values_end), end);
        }
    }

    fn last_frame_field(&mut self, end: Value, offset: usize) -> Value {
        self.ins().load(I64, MEMORY, end, offset as i32 - FRAME_SIZE)
    }

    pub(super) fn pop_frame(&mut self, target: Held) {
        let settings = &self.host.settings;
        let [end, floor] =
            [in_link!(frames_end), in_link!(frames_floor)].map(|offset| self.read_cpu(I64, offset));
        self.require_usual((end, IntCC::UnsignedGreaterThan, floor), target, Ending::Return);
        let (address, expected) =
            (self.integer(target, I64), self.last_frame_field(end, offset_of!(Frame, return_address)));
        self.require_usual((address, IntCC::Equal, expected), target, Ending::Return);
        if !settings.recorded.is_empty() || settings.checks_recorded {
            let values = self.read_cpu(I64, in_link!(values_end));
            let values = self.move_values_end(values, -1);
            if settings.checks_recorded {
                self.require_recorded(end, values, target);
            }
            self.write_cpu(in_link!(values_end), values);
        }
        let end = self.ins().iadd_imm_s(end, -i64::from(FRAME_SIZE));
        self.write_cpu(in_link!(frames_end), end);
    }

    fn require_recorded(&mut self, end: Value, values: Value, target: Held) {
        let settings = &self.host.settings;
        let (sp, before) = (
            self.read_cpu(I64, slot_offset(settings.stack_pointer)),
            self.last_frame_field(end, offset_of!(Frame, sp)),
        );
        let mut changes = self.ins().bxor(sp, before);
        for (offset, &slot) in (0..).step_by(8).zip(&settings.recorded) {
            let (now, before) =
                (self.read_cpu(I64, slot_offset(slot)), self.ins().load(I64, MEMORY, values, offset));
            let change = self.ins().bxor(now, before);
            changes = self.ins().bor(changes, change);
        }
        self.guard(changes, false, |this| this.exit_to(target, Ending::Return));
    }

    /// A computed jump may be a return in all but name.
    pub(super) fn notice_return(&mut self, target: Held) {
        let [end, start] =
            [in_link!(frames_end), in_link!(frames_start)].map(|offset| self.read_cpu(I64, offset));
        let (is_empty, called, done) =
            (self.ins().icmp(IntCC::Equal, end, start), self.block(), self.block());
        self.ins().brif(is_empty, done, &[], called, &[]);
        self.start(called);
        let (address, expected) =
            (self.integer(target, I64), self.last_frame_field(end, offset_of!(Frame, return_address)));
        self.require_usual((address, IntCC::NotEqual, expected), target, Ending::IndirectJump);
        let sp = self.read_cpu(I64, slot_offset(self.host.settings.stack_pointer));
        let at_call = self.last_frame_field(end, offset_of!(Frame, sp));
        self.require_usual((sp, IntCC::UnsignedLessThanOrEqual, at_call), target, Ending::IndirectJump);
        self.ins().jump(done, &[]);
        self.start(done);
    }
}
