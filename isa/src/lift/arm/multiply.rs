//! Multiplication and division. Products are computed exactly in 64 bits, and then cut.

use super::data::operate;
use crate::lift::slots::FLAGS;
use crate::lift::{Context, Lifter};
use crate::uop::{IntOp, Op, Trap, Value};

impl Lifter<'_> {
    pub(super) fn signed_half(&mut self, field: &str, top: bool) -> Value {
        self.b.extract(self.r(field), u8::from(top) * 16, 16, true)
    }

    pub(super) fn signed_word(&mut self, field: &str) -> Value {
        self.b.extend(32, true, self.r(field))
    }
}

/// The product of the halves that `N` and `M` pick.
fn of_halves(l: &mut Lifter) -> Value {
    let (n, m) = (l.signed_half("Rn", l.flag("N")), l.signed_half("Rm", l.flag("M")));
    l.b.mul(64, n, m)
}

/// The sum or difference of the two products of halves. `M` swaps the halves of `Rm`.
fn dual(l: &mut Lifter, subtract: bool) -> Value {
    let [low, high] = [false, true].map(|top| {
        let (n, m) = (l.signed_half("Rn", top), l.signed_half("Rm", top != l.flag("M")));
        l.b.mul(64, n, m)
    });
    l.b.add_or_subtract(64, subtract, false, low, high)
}

fn of_words(l: &mut Lifter, signed: bool) -> Value {
    let [n, m] = ["Rn", "Rm"].map(|field| if signed { l.signed_word(field) } else { l.r(field) });
    l.b.mul(64, n, m)
}

pub(super) fn short(l: &mut Lifter) -> Option<()> {
    let name = l.mnemonic;
    let accumulates = name.contains("ml") || name == "usada8";
    let addend = if accumulates { l.signed_word("Ra") } else { Value::ZERO };
    let product = match name {
        "mul" | "mla" | "mls" => {
            let product = l.b.mul(32, l.r("Rn"), l.r("Rm"));
            let result = l.b.add_or_subtract(
                32,
                name == "mls",
                false,
                if accumulates { l.r("Ra") } else { addend },
                product,
            );
            return operate(l, "mov", l.optional("S") == Some(1), l.number("Rd"), Value::ZERO, result.into());
        }
        "smmul" | "smmla" | "smmls" => {
            let (product, addend) = (of_words(l, true), l.b.shl(64, addend, 32));
            let sum = l.b.add_or_subtract(64, name == "smmls", false, addend, product);
            let rounded = l.b.add(64, sum, l.field("M") << 31);
            let high = l.b.shr(64, rounded, 32);
            return l.set_r("Rd", high);
        }
        "usad8" | "usada8" => {
            let sum = [0, 8, 16, 24].into_iter().fold(addend, |sum, low| {
                let [n, m] = ["Rn", "Rm"].map(|field| l.b.shr(32, l.r(field), low));
                let difference = l.b.int(IntOp::AbsoluteDifference(false), 8, n, m);
                l.b.add(32, sum, difference)
            });
            return l.set_r("Rd", sum);
        }
        "smul" | "smla" => of_halves(l),
        "smulw" | "smlaw" => {
            let (n, m) = (l.signed_word("Rn"), l.signed_half("Rm", l.flag("M")));
            let product = l.b.mul(64, n, m);
            l.b.sar(64, product, 16)
        }
        "smuad" | "smlad" | "smusd" | "smlsd" => dual(l, name.ends_with("sd")),
        _ => return None,
    };
    let sum = l.b.add(64, product, addend);
    let cut = l.b.extend(32, true, sum);
    l.note_overflow(sum, cut);
    l.set_r("Rd", sum)
}

pub(super) fn long(l: &mut Lifter) -> Option<()> {
    let name = l.mnemonic;
    let product = match name {
        "smlal" if l.form == "multiply_halves_long" || l.optional("op2") == Some(2) => of_halves(l),
        "smlald" | "smlsld" => dual(l, name == "smlsld"),
        _ => of_words(l, name.starts_with('s')),
    };
    let sum = if name.ends_with("mull") {
        product
    } else {
        let high = l.b.shl(64, l.r("RdHi"), if name == "umaal" { 0 } else { 32 });
        [high, l.r("RdLo")].into_iter().fold(product, |sum, term| l.b.add(64, sum, term))
    };
    if l.optional("S") == Some(1) {
        let flags = l.b.int(IntOp::ResultFlags, 64, sum, FLAGS);
        l.set_flags(flags);
    }
    l.set_r("RdLo", sum);
    let high = l.b.shr(64, sum, 32);
    l.set_r("RdHi", high)
}

pub(super) fn divide(l: &mut Lifter) -> Option<()> {
    if l.context.0 & Context::TRAPS_DIVISION != 0 {
        let when = l.b.int(IntOp::Equal, 32, l.r("Rm"), 0);
        l.b.push(Op::Trap { when, trap: Trap::DivideByZero });
    }
    let quotient = l.b.int(IntOp::Div(!l.flag("U")), 32, l.r("Rn"), l.r("Rm"));
    l.set_r("Rd", quotient)
}
