//! The helpers that AArch64's compilers call for atomic operations, so that the library can pick the instructions.

use addend_isa::uop::mask;

use super::Returned::Word;
use super::{Call, Function, Returned};
use crate::host::Outcome;

/// Lists an operation for each size, under the name for each ordering.
macro_rules! functions {
    ($($name:literal $body:expr;)*) => {
        &[$(
            functions!(@ $name 1 $body), functions!(@ $name 2 $body),
            functions!(@ $name 4 $body), functions!(@ $name 8 $body),
        )*]
    };
    (@ $name:literal $size:literal $body:expr) => {
        (functions!(# $name $size "relax" "acq" "rel" "acq_rel" "sync"), |c| ($body)(c, $size))
    };
    (# $name:literal $size:literal $($order:literal)*) => {
        concat!($("__aarch64_", $name, $size, "_", $order, " "),*)
    };
}

pub(super) const FUNCTIONS: &[Function] = functions! {
    "swp" |c, size| update(c, size, |_, value| value);
    "ldadd" |c, size| update(c, size, u64::wrapping_add);
    "ldclr" |c, size| update(c, size, |old, value| old & !value);
    "ldeor" |c, size| update(c, size, |old, value| old ^ value);
    "ldset" |c, size| update(c, size, |old, value| old | value);
    "cas" compare_and_swap;
};

/// Takes a value and an address, and gives what was there.
fn update(call: &mut Call, size: usize, combine: impl Fn(u64, u64) -> u64) -> Outcome<Returned> {
    let [value, address] = call.words()?;
    let old = call.memory().load(address, size)?;
    Ok(call.memory().store(address, size, combine(old, value)).map(|()| Word(old))?)
}

fn compare_and_swap(call: &mut Call, size: usize) -> Outcome<Returned> {
    let expected = call.word()? & mask(size as u32 * 8);
    update(call, size, |old, value| if old == expected { value } else { old })
}
