//! How regions are called, and the small functions that stand between them and the machine.
//!
//! A guest's call is a call on the host too, and a jump to another region is a tail call. A region returns an
//! [`Exit`](crate::compiler::link::Exit) and a key. After a guest's return the key says where that went, and the
//! caller goes on if that is where it expected. Anything else unwinds every region, back to the machine.

use std::mem::offset_of;

use addend_isa::uop::Slot;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, Function, InstBuilder, Signature, UserFuncName, Value};
use cranelift_codegen::isa::CallConv;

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

/// Takes the processor, the space and the key of the place. Gives an exit or zero, and a key.
pub(super) fn region_signature() -> Signature {
    signature(CallConv::Tail, 3, 2)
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
///
/// Meanwhile Cranelift's pinned register holds the time less its limit, so it is negative while there is some left.
pub(in crate::compiler) fn enter(host: &Host) -> Function {
    function(signature(host.convention, 4, 1), |mut cursor, [cpu, space, key, entry]| {
        let (callee, saved) =
            (cursor.func.import_signature(region_signature()), cursor.ins().get_pinned_reg(I64));
        let middle = cursor.ins().iadd_imm_u(cpu, i64::from(MIDDLE));
        let time = cursor.ins().load(I64, MEMORY, cpu, offset_of!(Cpu, time) as i32);
        let limit = cursor.ins().load(I64, MEMORY, middle, in_link!(time_limit));
        let overtime = cursor.ins().isub(time, limit);
        cursor.ins().set_pinned_reg(overtime);
        let (stack, room) = (
            cursor.ins().get_stack_pointer(I64),
            cursor.ins().load(I64, MEMORY, middle, in_link!(stack_room)),
        );
        let stack_limit = cursor.ins().isub(stack, room);
        cursor.ins().store(MEMORY, stack_limit, middle, in_link!(stack_limit));
        let call = cursor.ins().call_indirect(callee, entry, &[middle, space, key]);
        let (exit, overtime) = (cursor.func.dfg.first_result(call), cursor.ins().get_pinned_reg(I64));
        let time = cursor.ins().iadd(overtime, limit);
        cursor.ins().store(MEMORY, time, cpu, offset_of!(Cpu, time) as i32);
        cursor.ins().set_pinned_reg(saved);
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
    function(region_signature(), |mut cursor, [cpu, _, key]| decline(&mut cursor, cpu, key))
}

/// Sets the program counter from a key, and returns with no exit.
pub(super) fn decline(cursor: &mut FuncCursor, cpu: Value, key: Value) {
    let context = cursor.ins().load(I64, MEMORY, cpu, slot_offset(Slot::CONTEXT));
    let context = cursor.ins().ishl_imm_u(context, CONTEXT_SHIFT);
    let address = cursor.ins().bxor(key, context);
    cursor.ins().store(MEMORY, address, cpu, slot_offset(Slot::PC));
    let results = [0, NOWHERE].map(|number| cursor.ins().iconst(I64, number));
    cursor.ins().return_(&results);
}
