//! What only the later Cortex-M processors have: stack limits, signed pointers and shifts of register pairs.

use super::{PC, SP};
use crate::lift::slots::{
    CONTROL, FLAGS, GREATER_OR_EQUAL, MAIN_STACK_LIMIT, PROCESS_STACK_LIMIT, STICKY_OVERFLOW, general,
};
use crate::lift::{Context, Lifter};
use crate::uop::{IntOp, Op, Shift, Transfer, Trap, Value};

/// Faults if `value` is for the stack pointer, and is below the limit of the stack in use.
pub(super) fn check_stack_limit(l: &mut Lifter, register: u32, value: Value) {
    if register == SP && l.context.0 & Context::LIMITS_STACK != 0 {
        let is_process = l.b.and(32, CONTROL, 2);
        let limit = l.b.select(is_process, PROCESS_STACK_LIMIT, MAIN_STACK_LIMIT);
        let when = l.b.int(IntOp::Less(false), 32, value, limit);
        l.b.push(Op::Trap { when, trap: Trap::StackLimit });
    }
}

/// `autg` and `bxaut`. Pointers are never signed.
pub(super) fn authenticate(l: &mut Lifter) -> Option<()> {
    if l.mnemonic == "bxaut" {
        l.exchange(l.r("Rn"), if l.number("Rn") == super::LR { Transfer::Return } else { Transfer::Jump });
    }
    Some(())
}

/// `clrm`, whose list has APSR in the place of `pc`.
pub(super) fn clear_multiple(l: &mut Lifter) -> Option<()> {
    let list = l.field("register_list");
    let registers = (0..PC).filter(|number| list >> number & 1 != 0).map(general);
    let status = [FLAGS, STICKY_OVERFLOW, GREATER_OR_EQUAL].into_iter().filter(|_| list >> PC != 0);
    registers.chain(status).for_each(|slot| l.b.set(slot, 0));
    Some(())
}

/// `lsll`, `lsrl` and `asrl`, which compilers use for every 64-bit shift.
pub(super) fn shift_long(l: &mut Lifter) -> Option<()> {
    let (low, high) = (l.number("RdaLo") << 1, l.number("RdaHi") << 1 | 1);
    let amount = match l.optional("Rm") {
        Some(_) => l.r("Rm"),
        None => u64::from(l.imm5().wrapping_sub(1) % 32 + 1).into(),
    };
    let amount = match l.mnemonic {
        "lsll" => amount,
        "lsrl" | "asrl" => l.b.sub(8, 0, amount),
        _ => return None,
    };
    let pair = l.b.insert(l.register(low), l.register(high), 32, 32);
    let shift = Shift { signed: l.mnemonic == "asrl", ..Shift::default() };
    let shifted = l.b.int(IntOp::Shift(shift), 64, pair, amount);
    let top = l.b.shr(64, shifted, 32);
    l.set_register(low, shifted).and(l.set_register(high, top))
}
