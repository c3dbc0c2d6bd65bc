//! What compilers call for the arithmetic that a processor lacks.
//!
//! Those that start with `__aeabi` take and give floats in the general registers, whatever the program's convention.

use addend_isa::lift::slots;
use addend_isa::uop::{mask, sign_extend};

use super::Returned::{Int, Nothing, Wide, Word};
use super::{Call, Function, Returned, misuse};
use crate::host::Outcome;

/// Lists an operation on two doubles, and on two floats.
macro_rules! functions {
    ($($name:literal |$a:ident, $b:ident| $value:expr;)* @ $($other:expr,)*) => {
        &[$(
            (concat!("__aeabi_d", $name), |c| { let ($a, $b) = (double(c)?, double(c)?); Ok($value.soft()) }),
            (concat!("__aeabi_f", $name), |c| { let ($a, $b) = (float(c)?, float(c)?); Ok($value.soft()) }),
        )* $($other),*]
    };
}

pub(super) const FUNCTIONS: &[Function] = functions! {
    "add" |a, b| a + b;
    "sub" |a, b| a - b;
    "rsub" |a, b| b - a;
    "mul" |a, b| a * b;
    "div" |a, b| a / b;
    "cmpeq" |a, b| a == b;
    "cmplt" |a, b| a < b;
    "cmple" |a, b| a <= b;
    "cmpge" |a, b| a >= b;
    "cmpgt" |a, b| a > b;
    "cmpun" |a, b| a.is_nan() || b.is_nan();
    @
    ("__aeabi_f2d", |c| Ok(f64::from(float(c)?).soft())),
    ("__aeabi_d2f", |c| Ok((double(c)? as f32).soft())),
    ("__aeabi_i2d", |c| Ok(f64::from(c.int()?).soft())),
    ("__aeabi_ui2d", |c| Ok((c.word()? as f64).soft())),
    ("__aeabi_l2d", |c| Ok((c.wide()? as i64 as f64).soft())),
    ("__aeabi_ul2d", |c| Ok((c.wide()? as f64).soft())),
    ("__aeabi_i2f", |c| Ok((c.int()? as f32).soft())),
    ("__aeabi_ui2f", |c| Ok((c.word()? as f32).soft())),
    ("__aeabi_l2f", |c| Ok((c.wide()? as i64 as f32).soft())),
    ("__aeabi_ul2f", |c| Ok((c.wide()? as f32).soft())),
    ("__aeabi_d2iz", |c| Ok(Int(double(c)? as i32))),
    ("__aeabi_d2uiz", |c| Ok(Word((double(c)? as u32).into()))),
    ("__aeabi_d2lz", |c| Ok(Wide(double(c)? as i64 as u64))),
    ("__aeabi_d2ulz", |c| Ok(Wide(double(c)? as u64))),
    ("__aeabi_f2iz", |c| Ok(Int(float(c)? as i32))),
    ("__aeabi_f2uiz", |c| Ok(Word((float(c)? as u32).into()))),
    ("__aeabi_f2lz", |c| Ok(Wide(float(c)? as i64 as u64))),
    ("__aeabi_f2ulz", |c| Ok(Wide(float(c)? as u64))),
    ("__divsi3 __aeabi_idiv __aeabi_idivmod", |c| divide(c, |c| Ok(c.int()?.into()), 32)),
    ("__udivsi3 __aeabi_uidiv __aeabi_uidivmod", |c| divide(c, |c| Ok(c.word()?.into()), 32)),
    ("__aeabi_ldivmod", |c| divide(c, |c| Ok((c.wide()? as i64).into()), 64)),
    ("__aeabi_uldivmod", |c| divide(c, |c| Ok(c.wide()?.into()), 64)),
    ("__aeabi_lmul", |c| Ok(Wide(c.wide()?.wrapping_mul(c.wide()?)))),
    ("__aeabi_llsl", |c| Ok(Wide(c.wide()?.unbounded_shl(c.int()? as u32)))),
    ("__aeabi_llsr", |c| Ok(Wide(c.wide()?.unbounded_shr(c.int()? as u32)))),
    ("__aeabi_lasr", |c| Ok(Wide((c.wide()? as i64).unbounded_shr(c.int()? as u32) as u64))),
    ("__aeabi_lcmp", |c| Ok(Int((c.wide()? as i64).cmp(&(c.wide()? as i64)) as i32))),
    ("__aeabi_ulcmp", |c| Ok(Int(c.wide()?.cmp(&c.wide()?) as i32))),
    ("__popcountsi2", |c| Ok(Int(c.int()?.count_ones() as i32))),
    ("__popcountdi2", |c| Ok(Int(c.wide()?.count_ones() as i32))),
    ("__paritysi2", |c| Ok(Int(c.int()?.count_ones() as i32 & 1))),
    ("__paritydi2", |c| Ok(Int(c.wide()?.count_ones() as i32 & 1))),
    ("__clzsi2", |c| Ok(Int(c.int()?.leading_zeros() as i32))),
    ("__clzdi2", |c| Ok(Int(c.wide()?.leading_zeros() as i32))),
    ("__ctzsi2", |c| Ok(Int(c.int()?.trailing_zeros() as i32))),
    ("__ctzdi2", |c| Ok(Int(c.wide()?.trailing_zeros() as i32))),
    ("__gnu_thumb1_case_uqi", |c| switch(c, 1, false)),
    ("__gnu_thumb1_case_sqi", |c| switch(c, 1, true)),
    ("__gnu_thumb1_case_uhi", |c| switch(c, 2, false)),
    ("__gnu_thumb1_case_shi", |c| switch(c, 2, true)),
    ("__aeabi_read_tp", |c| Ok(Word(c.kernel.cpu[slots::READ_ONLY_THREAD_POINTER]))),
    ("__aeabi_unwind_cpp_pr0 __aeabi_unwind_cpp_pr1", |_| Err(misuse("the built-in C library cannot unwind"))),
    ("__divti3", |c| divide_128(c, |a, b| (a as i128).wrapping_div(b as i128) as u128)),
    ("__modti3", |c| divide_128(c, |a, b| (a as i128).wrapping_rem(b as i128) as u128)),
    ("__udivti3", |c| divide_128(c, |a, b| a / b)),
    ("__umodti3", |c| divide_128(c, |a, b| a % b)),
    // These touch each page of a large frame, and the stack is all there already.
    ("__chkstk __chkstk_darwin", |_| Ok(Nothing)),
};

/// A result as it goes in the general registers.
trait Soft {
    fn soft(self) -> Returned;
}

impl Soft for f64 {
    fn soft(self) -> Returned {
        Wide(self.to_bits())
    }
}

impl Soft for f32 {
    fn soft(self) -> Returned {
        Word(self.to_bits().into())
    }
}

impl Soft for bool {
    fn soft(self) -> Returned {
        Int(self.into())
    }
}

fn double(call: &mut Call) -> Outcome<f64> {
    call.wide().map(f64::from_bits)
}

fn float(call: &mut Call) -> Outcome<f32> {
    call.word().map(|bits| f32::from_bits(bits as u32))
}

/// Gives the quotient and then the remainder, in as many registers as they need.
fn divide(call: &mut Call, operand: fn(&mut Call) -> Outcome<i128>, bits: u32) -> Outcome<Returned> {
    let (a, b) = (operand(call)?, operand(call)?);
    let quotient = a.checked_div(b).ok_or_else(|| misuse("division by zero"))?;
    let both = ((a % b) as u128) << bits | u128::from(quotient as u64 & mask(bits));
    (0..bits / 16).for_each(|number| call.kernel.cpu.set_general(number, (both >> (32 * number)) as u64));
    Ok(Nothing)
}

/// GCC's `switch` for Thumb-1: the call is followed by a table of distances in halfwords, and returns to a case.
fn switch(call: &mut Call, size: usize, signed: bool) -> Outcome<Returned> {
    let (index, cpu) = (call.word()?, &mut *call.kernel.cpu);
    let link = cpu[cpu.processor.link_register()];
    let entry = cpu.memory.load((link & !1) + index * size as u64, size)?;
    let distance = if signed { sign_extend(entry, size as u32 * 8) } else { entry as i64 };
    cpu.enter(link.wrapping_add_signed(distance * 2) & mask(32));
    call.calls.unwind_to(cpu.sp());
    Ok(Nothing)
}

fn divide_128(call: &mut Call, operation: fn(u128, u128) -> u128) -> Outcome<Returned> {
    let halves = call.words::<4>()?.map(u128::from);
    let [a, b] = [0, 2].map(|low| halves[low + 1] << 64 | halves[low]);
    let result = operation(a, Some(b).filter(|&b| b != 0).ok_or_else(|| misuse("division by zero"))?);
    call.kernel.cpu.set_general(1, (result >> 64) as u64);
    Ok(Word(result as u64))
}
