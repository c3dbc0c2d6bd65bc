//! Splits 32-bit Arm's `d` registers into words, so that `s16` can be saved or lost apart from `s17`.
//!
//! The low word keeps the register's slot, and the high word takes one that only AArch64 would use. The operations
//! that come out say which words are read, copied and written. They are not fit to be run.

use addend_isa::lift::slots;
use addend_isa::uop::{IntOp, Op, Slot, Value};

const REGISTERS: u8 = 32;
/// A temporary that takes what is only read.
const SINK: Slot = Slot(u8::MAX);

/// The high word of a `d` register.
pub(super) fn high(slot: Slot) -> Option<Slot> {
    (slots::double(0)..slots::double(REGISTERS.into())).contains(&slot).then(|| Slot(slot.0 + REGISTERS))
}

/// The number of the `d` register that has this word, and whether it is the high one.
pub(super) fn locate(word: Slot) -> (u32, bool) {
    let index = word.0 - slots::double(0).0;
    ((index % REGISTERS).into(), index >= REGISTERS)
}

fn high_of(value: Value) -> Option<Value> {
    if let Value::Slot(slot) = value { high(slot).map(Value::Slot) } else { None }
}

fn next_word(offset: Value) -> Value {
    if let Value::Const(offset) = offset { offset.wrapping_add(4).into() } else { offset }
}

pub(super) fn split(ops: &[Op]) -> Vec<Op> {
    let mut out = Vec::with_capacity(ops.len());
    for op in ops {
        match *op {
            Op::Move { to, from } if high(to).or(high_of(from).map(|_| SINK)).is_some() => out.extend([
                Op::Move { to: high(to).unwrap_or(SINK), from: high_of(from).unwrap_or(from) },
                *op,
            ]),
            Op::Load { bytes: 8, to, base, offset, .. } if let Some(top) = high(to) => {
                let load = |to, offset| Op::Load { bytes: 4, signed: false, to, base, offset };
                out.extend([load(to, offset), load(top, next_word(offset))]);
            }
            Op::Store { bytes: 8, from, base, offset } if let Some(top) = high_of(from) => {
                let store = |from, offset| Op::Store { bytes: 4, from, base, offset };
                out.extend([store(from, offset), store(top, next_word(offset))]);
            }
            Op::Int { op: IntOp::SetWord { high: is_high }, to, a, b, .. }
                if let Some(top) = high(to).filter(|_| a == to.into()) =>
            {
                out.push(Op::Move { to: if is_high { top } else { to }, from: b })
            }
            Op::Int { op: IntOp::And, to, a, b: Value::Const(0xffff_ffff), .. }
                if high_of(a).is_some() && high(to).is_none() =>
            {
                out.push(Op::Move { to, from: a })
            }
            Op::Int { op: IntOp::ShiftRight, bits: 64, to, a, b: Value::Const(32) }
                if let Some(from) = high_of(a).filter(|_| high(to).is_none()) =>
            {
                out.push(Op::Move { to, from })
            }
            _ => {
                if !reads_low_words(op) {
                    let read =
                        |top: Slot| Op::Select { to: SINK, condition: top.into(), a: 0.into(), b: 0.into() };
                    op.reads(|slot| out.extend(high(slot).map(read)));
                }
                out.push(*op);
                let written = op.writes().iter();
                out.extend(
                    written.filter_map(|slot| Some(Op::Move { to: high(*slot)?, from: (*slot).into() })),
                );
            }
        }
    }
    out
}

fn reads_low_words(op: &Op) -> bool {
    matches!(
        op,
        Op::Store { .. }
            | Op::Int { bits: ..=32, .. }
            | Op::Int { op: IntOp::And, b: Value::Const(..=0xffff_ffff), .. }
    )
}
