//! Floating point on single values (VFP), and the moves between general and vector registers.

use super::PC;
use super::control::{read_system, write_system};
use super::memory::Address;
use crate::lift::simd::{Simd, conversion, low};
use crate::lift::slots::{FLOAT_FLAGS, activate_floats, double};
use crate::lift::{Context, Lifter, Processor, system_register};
use crate::uop::{FloatEnv, FloatFormat, FloatKind, FloatOp, Rounding, Shape, Slot, Trap, Value};

/// The two fields that number a register: four bits and one.
pub(super) type Fields = [&'static str; 2];
pub(super) const D: Fields = ["Vd", "D"];
pub(super) const N: Fields = ["Vn", "N"];
pub(super) const M: Fields = ["Vm", "M"];

impl Lifter<'_> {
    /// The number of a `d` register if `wide`, and else of an `s` register.
    pub(super) fn float_number(&self, [four, one]: Fields, wide: bool) -> u32 {
        let (four, one) = (self.number(four), self.number(one));
        if wide { one << 4 | four } else { four << 1 | one }
    }

    /// A `d` register, or the low `bits` of an `s` register.
    fn float_register(&mut self, number: u32, bits: u8) -> Value {
        if bits == 64 {
            return double(number).into();
        }
        self.b.extract(double(number / 2), number as u8 % 2 * 32, bits, false)
    }

    /// A result of 16 bits clears the rest of its `s` register.
    fn set_float_register(&mut self, number: u32, bits: u8, value: Value) -> Option<()> {
        let slot = double(if bits == 64 { number } else { number / 2 });
        let value = if bits == 64 { value } else { self.b.insert(slot, value, number as u8 % 2 * 32, 32) };
        self.b.set(slot, value);
        Some(())
    }

    pub(super) fn f(&mut self, fields: Fields, bits: u8) -> Value {
        self.float_register(self.float_number(fields, bits == 64), bits)
    }

    fn set_f(&mut self, fields: Fields, bits: u8, value: Value) -> Option<()> {
        self.set_float_register(self.float_number(fields, bits == 64), bits, value)
    }

    /// The width that `size` gives.
    pub(super) fn size_bits(&self) -> u8 {
        8 << self.small("size")
    }

    fn scalar(&mut self, bits: u8) -> Simd<'_> {
        Simd::new(&mut self.b, Shape { bits, lanes: 1 })
    }

    fn compute(&mut self, op: FloatOp, bits: u8, operands: &[Value]) -> Value {
        self.b.float(FloatKind::new(op, FloatFormat::of_bits(bits.into())), operands)
    }
}

/// A Cortex-M faults while its unit is off.
pub(super) fn enter_unit(l: &mut Lifter) {
    if l.context.0 & Context::FLOAT_DISABLED != 0 {
        l.b.trap(Trap::FloatDisabled);
    } else if l.processor == Processor::CortexM {
        activate_floats(&mut l.b);
    }
}

pub(super) fn arithmetic(l: &mut Lifter) -> Option<()> {
    let (name, bits) = (l.mnemonic, l.size_bits());
    let [d, n, m] = [D, N, M].map(|fields| low(l.f(fields, bits)));
    let mut simd = l.scalar(bits);
    let result = match name {
        "vnmla" | "vnmls" => {
            let d = simd.negate(d);
            simd.mul_then_add(name == "vnmla", d, n, m)
        }
        "vfnma" => simd.binary("fnmadd", d, n, m)?,
        "vfnms" => simd.binary("fnmsub", d, n, m)?,
        _ => super::neon::float_binary(&mut simd, name, d, n, m)?,
    };
    l.set_f(D, bits, result[0])
}

fn unary(l: &mut Lifter, name: &str) -> Option<()> {
    let bits = l.size_bits();
    let m = l.f(M, bits);
    let result = l.scalar(bits).float_unary(name, 0, low(m))?;
    l.set_f(D, bits, result[0])
}

fn to_integer(l: &mut Lifter, mode: &str, signed: bool) -> Option<()> {
    let (op, bits) =
        (conversion(&format!("fcvt{mode}{}", if signed { 's' } else { 'u' }), 32, 0)?, l.size_bits());
    let m = l.f(M, bits);
    let result = l.compute(op, bits, &[m]);
    l.set_f(D, 32, result)
}

pub(super) fn two_register(l: &mut Lifter) -> Option<()> {
    let (bits, op) = (l.size_bits(), l.flag("op"));
    let convert = |to| FloatOp::Convert { to, rounding: None };
    let (to_bits, result) = match (l.small("opc2"), op) {
        (0, _) => return unary(l, if op { "fabs" } else { "fmov" }),
        (1, _) => return unary(l, if op { "fsqrt" } else { "fneg" }),
        (6, _) => return unary(l, if op { "frintz" } else { "frinti" }),
        (7, false) => return unary(l, "frintx"),
        (opcode @ (12 | 13), _) => return to_integer(l, if op { "z" } else { "i" }, opcode == 13),
        (opcode @ (4 | 5), signal) => {
            let operands = [l.f(D, bits), if opcode == 4 { l.f(M, bits) } else { Value::ZERO }];
            let flags = l.compute(FloatOp::CompareFlags { signal }, bits, &operands);
            l.b.set(FLOAT_FLAGS, flags);
            return Some(());
        }
        (2, top) => {
            let m = l.f(M, 32);
            let half = l.b.extract(m, u8::from(top) * 16, 16, false);
            (bits, l.compute(convert(FloatFormat::of_bits(bits.into())), 16, &[half]))
        }
        (3, top) => {
            let (to, bits) = if bits == 16 { (FloatFormat::Brain, 32) } else { (FloatFormat::Half, bits) };
            let (d, m) = (l.f(D, 32), l.f(M, bits));
            let half = l.compute(convert(to), bits, &[m]);
            (32, l.b.insert(d, half, u8::from(top) * 16, 16))
        }
        (7, true) => {
            let (m, to_bits) = (l.f(M, bits), 96 - bits);
            (to_bits, l.compute(convert(FloatFormat::of_bits(to_bits.into())), bits, &[m]))
        }
        (8, signed) => {
            let m = l.f(M, 32);
            (bits, l.compute(FloatOp::FromInt { bits: 32, signed, scale: 0, rounding: None }, bits, &[m]))
        }
        (9, _) => {
            let m = l.f(M, 64);
            let result = l.compute(FloatOp::ToIntModular, 64, &[m]);
            let exact = l.b.shr(64, result, 32);
            let flags = l.b.shl(64, exact, 2);
            l.b.set(FLOAT_FLAGS, flags);
            (32, l.b.and(64, result, 0xffff_ffff))
        }
        _ => return None,
    };
    l.set_f(D, to_bits, result)
}

pub(super) fn copy(l: &mut Lifter) -> Option<()> {
    unary(l, "fmov")
}

pub(super) fn fixed(l: &mut Lifter) -> Option<()> {
    let (float_bits, bits, signed) = (l.size_bits(), 16u8 << l.small("sx"), !l.flag("U"));
    let scale = bits.checked_sub(l.joined(&[("imm4", 4), ("i", 1)]) as u8)?;
    let d = l.f(D, float_bits.max(32));
    let result = if l.flag("op") {
        let op = FloatOp::ToInt { bits, signed, scale, rounding: Some(Rounding::Zero) };
        let integer = l.compute(op, float_bits, &[d]);
        l.b.extend(bits, signed, integer)
    } else {
        let op = FloatOp::FromInt { bits, signed, scale, rounding: Some(Rounding::NearestEven) };
        l.compute(op, float_bits, &[d])
    };
    l.set_f(D, float_bits, result)
}

pub(super) fn immediate(l: &mut Lifter) -> Option<()> {
    let (bits, byte) = (l.size_bits(), l.joined(&[("imm4H", 4), ("imm4L", 4)]));
    l.set_f(D, bits, FloatFormat::of_bits(bits.into()).expand_immediate(byte).into())
}

pub(super) fn select(l: &mut Lifter) -> Option<()> {
    // eq, vs, ge and gt.
    let (bits, holds) = (l.size_bits(), l.b.condition([0, 6, 10, 12][usize::from(l.small("cc"))]));
    let [n, m] = [N, M].map(|fields| l.f(fields, bits));
    let chosen = l.b.select(holds, n, m);
    l.set_f(D, bits, chosen)
}

/// The letter of the rounding mode that two bits of an instruction name.
pub(super) fn rounding_letter(field: u8) -> &'static str {
    ["a", "n", "p", "m"][usize::from(field & 3)]
}

pub(super) fn round(l: &mut Lifter) -> Option<()> {
    let mode = rounding_letter(l.small("RM"));
    if l.flag("o1") { to_integer(l, mode, l.flag("op")) } else { unary(l, &format!("frint{mode}")) }
}

pub(super) fn halves(l: &mut Lifter) -> Option<()> {
    let [d, m] = [D, M].map(|fields| l.f(fields, 32));
    let result = if l.flag("op") { l.b.insert(d, m, 16, 16) } else { l.b.shr(32, m, 16) };
    l.set_f(D, 32, result)
}

/// Moves `count` registers that lie one after the other in memory.
fn transfer(
    l: &mut Lifter,
    bits: u8,
    count: u32,
    address: Address,
    (base, start): (Value, u64),
) -> Option<()> {
    let first = l.float_number(D, bits == 64);
    address.require_multiple(l, (bits / 8).min(4), (base, start));
    address.check_limit(l);
    for index in 0..count {
        let offset = start.wrapping_add(u64::from(index) * u64::from(bits / 8));
        let number = Some(first + index).filter(|&number| number < 32)?;
        if l.flag("L") {
            let value = l.b.load(bits / 8, false, base, offset);
            l.set_float_register(number, bits, value);
        } else {
            let value = l.float_register(number, bits);
            l.b.store(bits / 8, value, base, offset);
        }
    }
    address.finish(l)
}

pub(super) fn load_store(l: &mut Lifter) -> Option<()> {
    let bits = l.size_bits();
    let address = Address::of(l, (l.field("imm8") * if bits == 16 { 2 } else { 4 }).into());
    let start = address.start(l);
    transfer(l, bits, 1, address, start)
}

pub(super) fn multiple(l: &mut Lifter) -> Option<()> {
    let (wide, size) = (l.small("double"), l.field("imm8") * 4);
    let address = Address { write_back: l.flag("W"), ..Address::of(l, size.into()) };
    let start = address.start(l);
    transfer(l, 32 << wide, l.number("imm8") >> wide, address, start)
}

pub(super) fn move_single(l: &mut Lifter) -> Option<()> {
    let bits = l.size_bits();
    if l.flag("op") {
        let value = l.f(N, bits);
        return l.set_r("Rt", value);
    }
    let value = l.b.truncate(bits, l.r("Rt"));
    l.set_f(N, bits, value)
}

pub(super) fn move_pair(l: &mut Lifter) -> Option<()> {
    // A `d` register is two `s` registers, whether or not those have names.
    let first = l.float_number(M, l.flag("double")) << l.small("double");
    if !l.flag("op") && first.is_multiple_of(2) {
        let high = l.b.shl(64, l.r("Rt2"), 32);
        let both = l.b.or(64, high, l.r("Rt"));
        return l.set_float_register(first / 2, 64, both);
    }
    for (number, field) in (first..).zip(["Rt", "Rt2"]) {
        if l.flag("op") {
            let value = l.float_register(number, 32);
            l.set_r(field, value);
        } else {
            l.set_float_register(number, 32, l.r(field));
        }
    }
    Some(())
}

pub(super) fn move_lane(l: &mut Lifter) -> Option<()> {
    let (code, slot) = (l.joined(&[("opc1", 2), ("opc2", 2)]) as u8, double(l.float_number(N, true)));
    let size = if code & 8 != 0 { 0 } else { 2 - (code & 1) };
    let (bits, index) = (8 << size, (code & 7) >> size);
    if l.flag("L") {
        let value = l.b.extract(slot, index * bits, bits, !l.flag("U"));
        return l.set_r("Rt", value);
    }
    let value = l.b.insert(slot, l.r("Rt"), index * bits, bits);
    l.b.set(slot, value);
    Some(())
}

pub(super) fn move_system(l: &mut Lifter) -> Option<()> {
    const FPSCR: u32 = 1;
    let register = system_register(1, 7, l.number("reg"), 0, 0);
    match (l.number("reg"), l.flag("L")) {
        (FPSCR, true) if l.number("Rt") == PC => l.set_flags(FLOAT_FLAGS.into()),
        (FPSCR, true) => {
            let rest = l.b.or(32, Slot::FLOAT_CONTROL, Slot::FLOAT_STATUS);
            let value = l.b.insert(rest, FLOAT_FLAGS, 28, 4);
            l.set_r("Rt", value)
        }
        (FPSCR, false) => {
            let parts = [
                (FLOAT_FLAGS, l.b.shr(32, l.r("Rt"), 28)),
                (Slot::FLOAT_CONTROL, l.b.and(32, l.r("Rt"), FloatEnv::CONTROLS)),
                (Slot::FLOAT_STATUS, l.b.and(32, l.r("Rt"), FloatEnv::STATUSES)),
            ];
            parts.into_iter().for_each(|(slot, value)| l.b.set(slot, value));
            Some(())
        }
        _ if l.processor == Processor::CortexM => None,
        (_, true) => read_system(l, register, "Rt"),
        (_, false) => write_system(l, register, l.r("Rt")),
    }
}
