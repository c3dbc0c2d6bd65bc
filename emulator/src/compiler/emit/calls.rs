//! Control that leaves a region: calls, returns and jumps to others.
//!
//! Compiled code keeps the shadow call stack for the calls that it makes and that return as they should. It leaves
//! every other return to the machine.

use std::mem::offset_of;

use addend_isa::lift::Context;
use addend_isa::uop::{IntOp, Slot, Transfer};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I16, I64};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::boundary::{CONTEXT_SHIFT, Passed, key};
use super::state::Held;
use super::{Emitter, MEMORY, in_link, slot_offset};
use crate::Frame;
use crate::compiler::links::GUESSES;
use crate::interpreter::{Ending, Place};

const FRAME_SIZE: i32 = size_of::<Frame>() as i32;

impl Emitter<'_> {
    /// Ends the path with the jump, call or return that the current operation makes.
    pub(super) fn transfer(&mut self, target: Held, transfer: Transfer) {
        match (self.instruction.destination(self.position.1), transfer) {
            (Some(place), Transfer::Jump) => return self.go_to(place),
            (Some(place), _) if self.host.settings.droppable.is_some() => self.drop_dead(place),
            _ => {}
        }
        self.store_state();
        let context = self.get(Slot::CONTEXT.into());
        match (transfer, target) {
            (Transfer::Call, _) => return self.call_region(target, context),
            (Transfer::Return, _) => return self.return_to(target, context),
            (Transfer::Jump, Held::Const(_)) => {}
            (Transfer::Jump, _) => self.notice_return(target),
        }
        self.go_elsewhere(target, context);
    }

    fn key(&mut self, address: Held, context: Held) -> Value {
        let context = self.apply(IntOp::ShiftLeft, 64, context, Held::Const(CONTEXT_SHIFT as u64));
        let key = context.and_then(|context| self.apply(IntOp::Xor, 64, address, context));
        self.integer(key.expect("both are compiled"), I64)
    }

    /// The code to call for a place, and its arguments.
    fn look_up(&mut self, address: Held, context: Held) -> (Value, [Value; 4]) {
        let cell = match (address, context) {
            (Held::Const(address), Held::Const(context)) => {
                let cell = self.links.cell(Place { address, context: Context(context as u32) });
                self.constant(I64, cell as u64)
            }
            _ => {
                let (address, table) =
                    (self.integer(address, I64), self.constant(I64, self.host.guesses as u64));
                let index = self.ins().band_imm_u(address, (GUESSES as i64 - 1) * 2);
                let offset = self.ins().ishl_imm_u(index, 2);
                self.ins().iadd(table, offset)
            }
        };
        self.count_time();
        let key = self.key(address, context);
        (self.ins().load(I64, MEMORY, cell, 0), self.state.passed.arguments(key))
    }

    pub(super) fn go_elsewhere(&mut self, address: Held, context: Held) {
        let (entry, arguments) = self.look_up(address, context);
        self.cursor.ins().return_call_indirect(self.region_signature, entry, &arguments);
    }

    fn call_region(&mut self, target: Held, context: Held) {
        self.count_time();
        self.push_frame(target);
        let ((entry, arguments), next) = (self.look_up(target, context), self.instruction.next);
        let call = self.cursor.ins().call_indirect(self.region_signature, entry, &arguments);
        let (passed, exit, went_to) = Passed::returned_by(call, self.cursor.func);
        self.state.restart(next, passed);
        let expected = self.constant(I64, key(next));
        self.unwind_unless_equal(went_to, expected, exit);
        self.pop_frame(exit);
        let entry = self.open_entry(next);
        self.ins().jump(entry, &passed.values().map(Into::into));
        self.enter_at(entry, next);
    }

    fn unwind_unless_equal(&mut self, a: Value, b: Value, exit: Value) {
        let (is_equal, usual) = (self.ins().icmp(IntCC::Equal, a, b), self.block());
        self.cursor.ins().brif(
            is_equal,
            usual,
            &[],
            self.leaving,
            &[exit.into(), self.state.passed.overtime.into()],
        );
        self.start(usual);
    }

    fn return_to(&mut self, target: Held, context: Held) {
        self.store_slot(Slot::PC, target);
        self.count_time();
        let (key, (exit, _)) = (
            self.key(target, context),
            self.describe_exit(Some(Ending::Return), None, self.instruction.place),
        );
        self.cursor.ins().return_(&self.state.passed.results(exit, key));
    }

    /// Goes on if `a` and `b` compare so, and else ends the instruction and lets the machine keep the stack.
    fn require_usual(&mut self, (a, test, b): (Value, IntCC, Value), target: Held, ending: Ending) {
        let condition = self.ins().icmp(test, a, b);
        self.guard(condition, true, |this| {
            this.store_slot(Slot::PC, target);
            this.exit(Some(ending), None, this.instruction.place);
        });
    }

    /// Moves the end of the frames, or of the registers that are recorded with them.
    fn move_end(&mut self, field: i32, end: Value, distance: i64) {
        let moved = self.ins().iadd_imm_s(end, distance);
        self.write_cpu(field, moved);
    }

    fn push_frame(&mut self, target: Held) {
        let settings = &self.host.settings;
        let (stack, limit) = (self.ins().get_stack_pointer(I64), self.read_cpu(I64, in_link!(stack_limit)));
        self.require_usual((limit, IntCC::UnsignedLessThan, stack), target, Ending::Call);
        let end = self.read_cpu(I64, in_link!(frames_end));
        let (overtime, time_limit) = (self.state.passed.overtime, self.read_cpu(I64, in_link!(time_limit)));
        let fields = [
            (offset_of!(Frame, time), Held::Value(self.ins().iadd(overtime, time_limit)), I64),
            (offset_of!(Frame, call_site), Held::Const(self.instruction.place.address), I64),
            (offset_of!(Frame, return_address), Held::Const(self.instruction.next.address), I64),
            (offset_of!(Frame, function), target, I64),
            (offset_of!(Frame, sp), self.get(settings.stack_pointer.into()), I64),
            (offset_of!(Frame, exception), Held::Const(0), I16),
        ];
        for (offset, value, ty) in fields {
            let value = self.integer(value, ty);
            self.ins().store(MEMORY, value, end, offset as i32);
        }
        self.move_end(in_link!(frames_end), end, FRAME_SIZE.into());
        if !settings.recorded.is_empty() {
            let end = self.read_cpu(I64, in_link!(values_end));
            for (offset, &slot) in (0..).step_by(8).zip(&settings.recorded) {
                let value = self.read_cpu(I64, slot_offset(slot));
                self.ins().store(MEMORY, value, end, offset);
            }
            self.move_end(in_link!(values_end), end, settings.recorded.len() as i64 * 8);
        }
    }

    fn last_frame_field(&mut self, end: Value, offset: usize) -> Value {
        self.ins().load(I64, MEMORY, end, offset as i32 - FRAME_SIZE)
    }

    /// `exit` is that of the return, for the machine to look into if it fails a check.
    fn pop_frame(&mut self, exit: Value) {
        let settings = &self.host.settings;
        let (end, size) = (self.read_cpu(I64, in_link!(frames_end)), settings.recorded.len() as i32 * 8);
        if size != 0 || settings.checks_recorded {
            let values = self.read_cpu(I64, in_link!(values_end));
            let recorded =
                (-size..).step_by(8).zip(&settings.recorded).map(|(offset, &slot)| (slot, values, offset));
            let sp = (settings.stack_pointer, end, offset_of!(Frame, sp) as i32 - FRAME_SIZE);
            if settings.checks_recorded {
                let none = self.constant(I64, 0);
                let changes = recorded.chain([sp]).fold(none, |changes, (slot, base, offset)| {
                    let (now, before) =
                        (self.read_cpu(I64, slot_offset(slot)), self.ins().load(I64, MEMORY, base, offset));
                    let change = self.ins().bxor(now, before);
                    self.ins().bor(changes, change)
                });
                self.unwind_unless_equal(changes, none, exit);
            }
            self.move_end(in_link!(values_end), values, (-size).into());
        }
        self.move_end(in_link!(frames_end), end, (-FRAME_SIZE).into());
    }

    /// A computed jump may be a return in all but name, unless the function still has its frame.
    fn notice_return(&mut self, target: Held) {
        let [end, start] =
            [in_link!(frames_end), in_link!(frames_start)].map(|offset| self.read_cpu(I64, offset));
        let (is_empty, [called, frameless, done]) =
            (self.ins().icmp(IntCC::Equal, end, start), [(); 3].map(|()| self.block()));
        self.ins().brif(is_empty, done, &[], called, &[]);
        self.start(called);
        let sp = self.read_cpu(I64, slot_offset(self.host.settings.stack_pointer));
        let at_call = self.last_frame_field(end, offset_of!(Frame, sp));
        let has_frame = self.ins().icmp(IntCC::UnsignedLessThan, sp, at_call);
        self.ins().brif(has_frame, done, &[], frameless, &[]);
        let was_rare = self.state.is_rare;
        self.start_rare(frameless);
        self.require_usual((sp, IntCC::Equal, at_call), target, Ending::IndirectJump);
        let (address, expected) =
            (self.integer(target, I64), self.last_frame_field(end, offset_of!(Frame, return_address)));
        self.require_usual((address, IntCC::NotEqual, expected), target, Ending::IndirectJump);
        self.ins().jump(done, &[]);
        self.state.is_rare = was_rare;
        self.start(done);
    }
}
