//! How regions are called, and the small functions that stand between them and the machine.
//!
//! A guest's call is a call on the host too, and a jump to another region is a tail call. A region returns an
//! [`Exit`](crate::compiler::link::Exit) and a key. After a guest's return the key says where that went, and the
//! caller goes on if that is where it expected. Anything else unwinds every region, back to the machine.
//!
//! What every region needs is [`Passed`] both ways, so that nothing has to be saved across a call.

use std::mem::offset_of;

use addend_isa::uop::Slot;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, Function, Inst, InstBuilder, Signature, UserFuncName, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_codegen::packed_option::ReservedValue;

use super::{Host, MEMORY, MIDDLE, in_link, slot_offset};
use crate::cpu::Cpu;
use crate::interpreter::Place;

pub(super) const CONTEXT_SHIFT: i64 = 48;
/// The key that unwinds. No code is at its place.
pub(super) const NOWHERE: i64 = -1;

/// A place as one number. With the context, which is in its slot, it gives the address back.
pub(in crate::compiler) fn key(place: Place) -> u64 {
    place.address ^ u64::from(place.context.0) << CONTEXT_SHIFT
}

fn signature(convention: CallConv, parameters: usize, results: usize) -> Signature {
    let words = |count| vec![AbiParam::new(I64); count];
    Signature { params: words(parameters), returns: words(results), call_conv: convention }
}

#[derive(Clone, Copy)]
pub(super) struct Passed {
    pub cpu: Value,
    pub space: Value,
    /// The time less its limit, so it is negative while there is some left.
    pub overtime: Value,
}

impl Default for Passed {
    fn default() -> Passed {
        Passed::from([Value::reserved_value(); 3])
    }
}

impl From<[Value; 3]> for Passed {
    fn from([cpu, space, overtime]: [Value; 3]) -> Passed {
        Passed { cpu, space, overtime }
    }
}

/// On x86-64 the two orders put each value in the same register.
impl Passed {
    pub fn values(self) -> [Value; 3] {
        [self.cpu, self.space, self.overtime]
    }

    pub fn arguments(self, key: Value) -> [Value; 4] {
        [self.cpu, self.space, self.overtime, key]
    }

    /// `exit` may be zero.
    pub fn results(self, exit: Value, key: Value) -> [Value; 5] {
        [exit, key, self.overtime, self.space, self.cpu]
    }

    /// Gives the exit and the key too.
    pub fn returned_by(call: Inst, function: &Function) -> (Passed, Value, Value) {
        let [exit, key, overtime, space, cpu] = std::array::from_fn(|at| function.dfg.inst_results(call)[at]);
        (Passed { cpu, space, overtime }, exit, key)
    }
}

pub(super) fn region_signature() -> Signature {
    signature(CallConv::Tail, 4, 5)
}

pub(super) fn preserving_signature() -> Signature {
    signature(CallConv::PreserveAll, 3, 0)
}

pub(super) fn function<const N: usize>(
    signature: Signature,
    body: impl FnOnce(FuncCursor, [Value; N]),
) -> Function {
    let mut function = Function::with_name_signature(UserFuncName::default(), signature);
    let block = function.dfg.make_block();
    let parameters = [(); N].map(|()| function.dfg.append_block_param(block, I64));
    let mut cursor = FuncCursor::new(&mut function);
    cursor.insert_block(block);
    body(cursor, parameters);
    function
}

/// Calls a region for a caller that follows the host's convention.
pub(in crate::compiler) fn enter(host: &Host) -> Function {
    function(signature(host.convention, 4, 1), |mut cursor, [cpu, space, key, entry]| {
        let callee = cursor.func.import_signature(region_signature());
        let middle = cursor.ins().iadd_imm_u(cpu, i64::from(MIDDLE));
        let time = cursor.ins().load(I64, MEMORY, cpu, offset_of!(Cpu, time) as i32);
        let limit = cursor.ins().load(I64, MEMORY, middle, in_link!(time_limit));
        let overtime = cursor.ins().isub(time, limit);
        let (stack, room) = (
            cursor.ins().get_stack_pointer(I64),
            cursor.ins().load(I64, MEMORY, middle, in_link!(stack_room)),
        );
        let stack_limit = cursor.ins().isub(stack, room);
        cursor.ins().store(MEMORY, stack_limit, middle, in_link!(stack_limit));
        let call = cursor.ins().call_indirect(
            callee,
            entry,
            &Passed { cpu: middle, space, overtime }.arguments(key),
        );
        let (Passed { overtime, .. }, exit, _) = Passed::returned_by(call, cursor.func);
        let time = cursor.ins().iadd(overtime, limit);
        cursor.ins().store(MEMORY, time, cpu, offset_of!(Cpu, time) as i32);
        cursor.ins().return_(&[exit]);
    })
}

/// Calls a [`Helper`](crate::compiler::link::Helper) and leaves every register as it was.
pub(in crate::compiler) fn preserve(host: &Host) -> Function {
    function(preserving_signature(), |mut cursor, [middle, helper, argument]| {
        let (callee, cpu) = (
            cursor.func.import_signature(signature(host.convention, 2, 0)),
            cursor.ins().iadd_imm_s(middle, -i64::from(MIDDLE)),
        );
        cursor.ins().call_indirect(callee, helper, &[cpu, argument]);
        cursor.ins().return_(&[]);
    })
}

/// Stands for a region that has not been compiled.
pub(in crate::compiler) fn missing() -> Function {
    function(region_signature(), |mut cursor, [cpu, space, overtime, key]| {
        decline(&mut cursor, Passed { cpu, space, overtime }, key)
    })
}

/// Sets the program counter from a key, and returns with no exit.
pub(super) fn decline(cursor: &mut FuncCursor, passed: Passed, key: Value) {
    let cpu = passed.cpu;
    let context = cursor.ins().load(I64, MEMORY, cpu, slot_offset(Slot::CONTEXT));
    let context = cursor.ins().ishl_imm_u(context, CONTEXT_SHIFT);
    let address = cursor.ins().bxor(key, context);
    cursor.ins().store(MEMORY, address, cpu, slot_offset(Slot::PC));
    let [exit, key] = [0, NOWHERE].map(|number| cursor.ins().iconst(I64, number));
    cursor.ins().return_(&passed.results(exit, key));
}
