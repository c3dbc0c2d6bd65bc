//! Saturation, bit fields, extensions, and the instructions that treat a register as halves or bytes.

use super::PC;
use super::data::shift_by;
use crate::lift::Lifter;
use crate::lift::slots::{GREATER_OR_EQUAL, STICKY_OVERFLOW};
use crate::uop::{IntOp, Value};

impl Lifter<'_> {
    /// Sets the Q flag if a result is not the exact one.
    pub(super) fn note_overflow(&mut self, exact: Value, result: Value) {
        let differs = self.b.int(IntOp::NotEqual, 64, exact, result);
        let flag = self.b.or(1, STICKY_OVERFLOW, differs);
        self.b.set(STICKY_OVERFLOW, flag);
    }

    /// Clamps a signed 64-bit number to the signed or unsigned range of `bits` bits.
    fn clamp(&mut self, exact: Value, bits: u8, signed: bool) -> Value {
        let highest = (1 << (bits - u8::from(signed))) - 1;
        let capped = self.b.int(IntOp::Min(true), 64, exact, highest);
        self.b.int(IntOp::Max(true), 64, capped, if signed { !highest } else { 0 })
    }

    fn clamp_noting(&mut self, exact: Value, bits: u8, signed: bool) -> Value {
        let clamped = self.clamp(exact, bits, signed);
        self.note_overflow(exact, clamped);
        clamped
    }

    /// Sets `Rd` from its lanes, each computed from the position of its lowest bit.
    fn set_lanes(&mut self, bits: u8, mut lane: impl FnMut(&mut Lifter, u8) -> Value) -> Option<()> {
        let result = (0..32).step_by(bits.into()).fold(Value::ZERO, |result, low| {
            let value = lane(self, low);
            self.b.insert(result, value, low, bits)
        });
        self.set_r("Rd", result)
    }
}

pub(super) fn saturating_add(l: &mut Lifter) -> Option<()> {
    let (m, mut n) = (l.signed_word("Rm"), l.signed_word("Rn"));
    if l.mnemonic.starts_with("qd") {
        let doubled = l.b.shl(64, n, 1);
        n = l.clamp_noting(doubled, 32, true);
    }
    let exact = l.b.add_or_subtract(64, l.mnemonic.ends_with("sub"), false, m, n);
    let result = l.clamp_noting(exact, 32, true);
    l.set_r("Rd", result)
}

pub(super) fn saturate(l: &mut Lifter) -> Option<()> {
    let (signed, bits) = (!l.flag("U"), l.small("sat_imm") + 1 - l.small("U"));
    if l.mnemonic.ends_with("16") {
        return l.set_lanes(16, |l, low| {
            let half = l.signed_half("Rn", low != 0);
            l.clamp_noting(half, bits, signed)
        });
    }
    let shifted = shift_by(l, l.r("Rn"), l.small("sh") * 2, l.imm5()).value;
    let exact = l.b.extend(32, true, shifted);
    let result = l.clamp_noting(exact, bits, signed);
    l.set_r("Rd", result)
}

pub(super) fn parallel(l: &mut Lifter) -> Option<()> {
    let kinds =
        if l.is_thumb() { "add8 add16 asx - sub8 sub16 sax" } else { "add16 asx sax sub16 add8 - - sub8" };
    let kind = kinds.split(' ').nth(l.small(if l.is_thumb() { "op1" } else { "op2" }).into())?;
    let (signed, bits, swapped) =
        (!l.flag("U"), if kind.ends_with('8') { 8 } else { 16 }, kind.ends_with('x'));
    let mut flags = None;
    l.set_lanes(bits, |l, low| {
        let subtract = if swapped { (kind == "asx") == (low == 0) } else { kind.starts_with("sub") };
        let n = l.b.extract(l.r("Rn"), low, bits, signed);
        let m = l.b.extract(l.r("Rm"), if swapped { 16 - low } else { low }, bits, signed);
        let exact = l.b.add_or_subtract(64, subtract, false, n, m);
        match l.mnemonic {
            "q" | "uq" => l.clamp(exact, bits, signed),
            "sh" | "uh" => l.b.sar(64, exact, 1),
            _ => {
                let holds = l.b.int(
                    IntOp::LessOrEqual(true),
                    64,
                    if signed || subtract { 0 } else { 1 << bits },
                    exact,
                );
                flags = Some(l.b.insert(flags.unwrap_or(Value::ZERO), holds, low / 8, bits / 8));
                exact
            }
        }
    });
    flags.into_iter().for_each(|flags| l.b.set(GREATER_OR_EQUAL, flags));
    Some(())
}

pub(super) fn select(l: &mut Lifter) -> Option<()> {
    l.set_lanes(8, |l, low| {
        let flag = l.b.and(32, GREATER_OR_EQUAL, 1 << (low / 8));
        let chosen = l.b.select(flag, l.r("Rn"), l.r("Rm"));
        l.b.shr(32, chosen, u64::from(low))
    })
}

pub(super) fn pack(l: &mut Lifter) -> Option<()> {
    let shifted = shift_by(l, l.r("Rm"), l.small("tb") * 2, l.imm5()).value;
    let (top, bottom) = if l.flag("tb") { (l.r("Rn"), shifted) } else { (shifted, l.r("Rn")) };
    let result = l.b.insert(top, bottom, 0, 16);
    l.set_r("Rd", result)
}

pub(super) fn extend(l: &mut Lifter) -> Option<()> {
    let (name, signed) = (l.mnemonic, l.mnemonic.starts_with('s'));
    let source = l
        .optional("rotate")
        .filter(|&bytes| bytes != 0)
        .map_or(l.r("Rm"), |bytes| l.b.ror(32, l.r("Rm"), bytes * 8));
    let addend = l.optional("Rn").filter(|&number| number != PC.into()).map_or(Value::ZERO, |_| l.r("Rn"));
    if name.ends_with("16") {
        return l.set_lanes(16, |l, low| {
            let (byte, half) = (l.b.extract(source, low, 8, signed), l.b.shr(32, addend, u64::from(low)));
            l.b.add(32, half, byte)
        });
    }
    let extended = l.b.extend(if name.ends_with('b') { 8 } else { 16 }, signed, source);
    let result = l.b.add(32, addend, extended);
    l.set_r("Rd", result)
}

pub(super) fn reverse(l: &mut Lifter) -> Option<()> {
    let source = l.r("Rm");
    let result = match l.mnemonic {
        "clz" => l.b.int(IntOp::LeadingZeros, 32, source, 0),
        "rbit" => l.b.int(IntOp::ReverseBits, 32, source, 0),
        "rev" => l.b.int(IntOp::ReverseBytes, 32, source, 0),
        "rev16" => l.b.swap_in_halfwords(32, source),
        _ => {
            let half = l.b.int(IntOp::ReverseBytes, 16, source, 0);
            l.b.extend(16, true, half)
        }
    };
    l.set_r("Rd", result)
}

pub(super) fn bit_field_insert(l: &mut Lifter) -> Option<()> {
    let (low, source) = (l.imm5(), if l.mnemonic == "bfc" { Value::ZERO } else { l.r("Rn") });
    let result = l.b.insert(l.r("Rd"), source, low, l.small("msb").checked_sub(low)? + 1);
    l.set_r("Rd", result)
}

pub(super) fn bit_field_extract(l: &mut Lifter) -> Option<()> {
    let result = l.b.extract(l.r("Rn"), l.imm5(), l.small("widthm1") + 1, !l.flag("U"));
    l.set_r("Rd", result)
}

pub(super) fn crc(l: &mut Lifter) -> Option<()> {
    let result = l.b.crc32(
        l.mnemonic == "crc32c",
        1 << l.optional("size").or(l.optional("op2"))?,
        l.r("Rn"),
        l.r("Rm"),
    );
    l.set_r("Rd", result)
}
