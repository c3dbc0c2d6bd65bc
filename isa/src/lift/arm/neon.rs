//! NEON's arithmetic: finds each form's operands and its A64 name, and leaves the computing to [`Simd`].

use super::float::{D, Fields, M, N, rounding_letter};
use crate::lift::Lifter;
use crate::lift::simd::{Simd, ZEROS, expand_immediate, low};
use crate::lift::slots::double;
use crate::uop::{FloatFormat, Shape, Value, Vector};

impl Lifter<'_> {
    /// A `q` register if `full`, and else a `d` register.
    fn vector(&self, fields: Fields, full: bool) -> Vector {
        let number = self.float_number(fields, true);
        [double(number).into(), if full { double(number + 1).into() } else { Value::ZERO }]
    }

    fn set_vector(&mut self, fields: Fields, full: bool, value: Vector) -> Option<()> {
        let number = self.float_number(fields, true);
        if full {
            self.b.set_vector([double(number), double(number + 1)], value);
        } else {
            self.b.set(double(number), value[0]);
        }
        Some(())
    }

    pub(super) fn neon(&mut self, bits: u8, full: bool) -> Simd<'_> {
        Simd { b: &mut self.b, shape: Shape::filling(bits, full), standard: true }
    }
}

/// The A64 name of an integer operation.
fn integer_name(mnemonic: &str, signed: bool) -> String {
    let (name, sign) = (&mnemonic[1..], if signed { 's' } else { 'u' });
    match name {
        "cgt" if !signed => "cmhi".to_owned(),
        "cge" if !signed => "cmhs".to_owned(),
        "ceq" | "cgt" | "cge" | "cle" | "clt" => format!("cm{}", &name[1..]),
        "tst" => "cmtst".to_owned(),
        "padd" => "addp".to_owned(),
        "pmax" | "pmin" => format!("{sign}{}p", &name[1..]),
        "paddl" => format!("{sign}addlp"),
        "padal" => format!("{sign}adalp"),
        "movl" => format!("{sign}shll"),
        "movn" => "xtn".to_owned(),
        "qmovn" => format!("{sign}qxtn"),
        "qmovun" => "sqxtun".to_owned(),
        "qabs" | "qneg" | "qshlu" | "qshrun" | "qrshrun" => format!("s{name}"),
        _ if name.starts_with("qd") || name.starts_with("qrd") => format!("s{name}"),
        "add" | "sub" | "mul" | "mla" | "mls" | "and" | "bic" | "orr" | "orn" | "eor" | "bsl" | "bit"
        | "bif" | "abs" | "neg" | "mvn" | "cls" | "clz" | "cnt" | "rev16" | "rev32" | "rev64" | "sri"
        | "sli" | "shrn" | "rshrn" | "addhn" | "raddhn" | "subhn" | "rsubhn" => name.to_owned(),
        _ => format!("{sign}{name}"),
    }
}

/// The A64 name of a floating-point operation.
fn float_name(mnemonic: &str) -> String {
    match &mnemonic[1..] {
        "fma" => "fmla".to_owned(),
        "fms" => "fmls".to_owned(),
        name @ ("padd" | "pmax" | "pmin") => format!("f{}p", &name[1..]),
        name => name.strip_prefix('c').map_or_else(|| format!("f{name}"), |test| format!("fcm{test}")),
    }
}

pub(super) fn float_binary(
    simd: &mut Simd,
    mnemonic: &str,
    d: Vector,
    n: Vector,
    m: Vector,
) -> Option<Vector> {
    match mnemonic {
        "vmla" | "vmls" => Some(simd.mul_then_add(mnemonic == "vmls", d, n, m)),
        _ => simd.binary(&float_name(mnemonic), d, n, m),
    }
}

fn crypto(l: &mut Lifter, sources: [Vector; 2]) -> Option<()> {
    let (name, d) = (l.mnemonic, l.vector(D, true));
    let result = l.neon(32, true).crypto(name, d, sources[0], sources[1])?;
    l.set_vector(D, true, result)
}

pub(super) fn three_same(l: &mut Lifter) -> Option<()> {
    let (name, full, bits, signed) = (l.mnemonic, l.flag("Q"), l.size_bits(), !l.flag("U"));
    let [d, n, m] = [D, N, M].map(|fields| l.vector(fields, full));
    let result = match (l.small("opc"), l.flag("o1"), signed) {
        (12, false, _) => return crypto(l, [n, m]),
        (12, _, true) | (13.., ..) => {
            let bits = 32 >> (l.small("size") & 1);
            float_binary(&mut l.neon(bits, full), name, d, n, m)
        }
        (4 | 5, ..) => l.neon(bits, full).binary(&integer_name(name, signed), d, m, n),
        (9, true, false) => l.neon(bits, full).binary("pmul", d, n, m),
        _ => l.neon(bits, full).binary(&integer_name(name, signed), d, n, m),
    };
    l.set_vector(D, full, result?)
}

fn long(l: &mut Lifter, name: &str, bits: u8, m: Vector) -> Option<()> {
    let (d, n) = (l.vector(D, true), l.vector(N, name.ends_with('w')));
    let result = l.neon(bits, false).long(name, d, n, m)?;
    l.set_vector(D, true, result)
}

fn narrowing(l: &mut Lifter, name: &str, bits: u8, amount: u8, [n, m]: [Vector; 2]) -> Option<()> {
    let result = l.neon(bits, false).narrowing(name, amount, n, m)?;
    l.set_vector(D, false, result)
}

fn shift_long(l: &mut Lifter, name: &str, bits: u8, amount: u8) -> Option<()> {
    let m = l.vector(M, false);
    let result = l.neon(bits, false).shift(name, amount, ZEROS, m)?;
    l.set_vector(D, true, result)
}

pub(super) fn three_different(l: &mut Lifter) -> Option<()> {
    let (name, bits) = (integer_name(l.mnemonic, !l.flag("U")), l.size_bits());
    match l.small("opc") {
        4 | 6 => narrowing(l, &name, bits, 0, [l.vector(N, true), l.vector(M, true)]),
        14 => long(l, "pmull", if bits == 8 { 8 } else { 64 }, l.vector(M, false)),
        _ => long(l, &name, bits, l.vector(M, false)),
    }
}

/// The lane of 16 or 32 bits that `Vm` and `M` pick, in every lane.
fn indexed(l: &mut Lifter, bits: u8, full: bool) -> Vector {
    let (register, index) = (l.number("Vm"), l.small("M"));
    let (register, index) =
        if bits == 16 { (register & 7, index << 1 | (register >> 3) as u8) } else { (register, index) };
    l.neon(bits, full).duplicate(low(double(register).into()), index)
}

pub(super) fn by_element(l: &mut Lifter) -> Option<()> {
    let (mnemonic, bits, full, opcode) = (l.mnemonic, l.size_bits(), l.flag("U"), l.small("opc"));
    if opcode < 12 && opcode & 2 != 0 {
        let m = indexed(l, bits, false);
        return long(l, &integer_name(mnemonic, !l.flag("U")), bits, m);
    }
    let (d, n, m) = (l.vector(D, full), l.vector(N, full), indexed(l, bits, full));
    let result = match opcode {
        1 | 5 | 9 => float_binary(&mut l.neon(bits, full), mnemonic, d, n, m),
        _ => l.neon(bits, full).binary(&integer_name(mnemonic, true), d, n, m),
    };
    l.set_vector(D, full, result?)
}

/// The A64 name of a conversion to an integer if there is a rounding `mode`, and else from one.
fn conversion_name(mode: Option<&str>, unsigned: bool) -> String {
    let sign = if unsigned { 'u' } else { 's' };
    mode.map_or_else(|| format!("{sign}cvtf"), |mode| format!("fcvt{mode}{sign}"))
}

pub(super) fn shift(l: &mut Lifter) -> Option<()> {
    let (name, full, opcode) = (integer_name(l.mnemonic, !l.flag("U")), l.flag("Q"), l.small("opc"));
    let encoded = l.joined(&[("L", 1), ("imm6", 6)]) as u8;
    let bits = 1 << encoded.checked_ilog2()?;
    let (left, right, d, m) = (encoded - bits, bits - (encoded - bits), l.vector(D, full), l.vector(M, full));
    let result = match opcode {
        ..5 => l.neon(bits, full).shift(&name, right, d, m),
        5..8 => l.neon(bits, full).shift(if name == "sshl" { "shl" } else { &name }, left, d, m),
        8 | 9 => return narrowing(l, &name, bits, right, [l.vector(M, true), ZEROS]),
        10 => return shift_long(l, &name, bits, left),
        _ => {
            let name = conversion_name((opcode & 1 != 0).then_some("z"), l.flag("U"));
            l.neon(if opcode & 2 != 0 { 32 } else { 16 }, full).float_unary(&name, right, m)
        }
    };
    l.set_vector(D, full, result?)
}

pub(super) fn immediate(l: &mut Lifter) -> Option<()> {
    let (name, full, byte) = (l.mnemonic, l.flag("Q"), l.joined(&[("U", 1), ("imm3", 3), ("imm4", 4)]));
    let (d, value) = (l.vector(D, full), [expand_immediate(l.flag("op"), l.small("cmode"), byte).into(); 2]);
    let result = match name {
        "vmov" => value,
        "vmvn" => l.neon(8, full).unary("not", d, value)?,
        _ => l.neon(8, full).binary(&name[1..], d, d, value)?,
    };
    l.set_vector(D, full, result)
}

/// `vswp`, `vtrn`, `vuzp` and `vzip`, which write both of their registers.
fn permute(l: &mut Lifter) -> Option<()> {
    let (name, bits, full) = (&l.mnemonic[1..], l.size_bits(), l.flag("Q"));
    let (d, m) = (l.vector(D, full), l.vector(M, full));
    let [first, second] = match name {
        "swp" => [m, d.map(|half| l.b.copy(half).into())],
        _ => [0, 1].map(|part| l.neon(bits, full).permute(name, part, d, m)),
    };
    l.set_vector(D, full, first).and(l.set_vector(M, full, second))
}

pub(super) fn two_register(l: &mut Lifter) -> Option<()> {
    let (mnemonic, bits, full, opcode) = (l.mnemonic, l.size_bits(), l.flag("Q"), l.small("opc2"));
    let (d, m, whole, odd) = (l.vector(D, full), l.vector(M, full), l.vector(M, true), opcode & 1 != 0);
    let name = match (l.small("opc1"), opcode) {
        _ if !mnemonic.starts_with('v') => return crypto(l, [whole, ZEROS]),
        (0, _) => integer_name(mnemonic, !odd),
        (1, ..8) => integer_name(mnemonic, true),
        (1, _) | (3, 10 | 11) => float_name(mnemonic),
        (2, ..4) => return permute(l),
        (2, 4 | 5) => return narrowing(l, &integer_name(mnemonic, !full), bits, 0, [whole, ZEROS]),
        (2, 6) => return shift_long(l, "ushll", bits, bits),
        (2, 12) => {
            let to = if full { FloatFormat::Brain } else { FloatFormat::Half };
            let result = l.neon(32, true).convert(to, None, whole);
            return l.set_vector(D, false, result);
        }
        (2, 14) => {
            let result = l.neon(16, false).convert(FloatFormat::Single, None, m);
            return l.set_vector(D, true, result);
        }
        (2, _) => format!("frint{}", "nxaz-m-p".get(usize::from(opcode & 7)..)?.get(..1)?),
        (_, ..8) => conversion_name(Some(rounding_letter(opcode >> 1)), odd),
        (_, 8 | 9) => integer_name(mnemonic, false),
        _ => conversion_name((opcode & 2 != 0).then_some("z"), odd),
    };
    let result = l.neon(bits, full).unary(&name, d, m)?;
    l.set_vector(D, full, result)
}

pub(super) fn extract(l: &mut Lifter) -> Option<()> {
    let (first, full) = (l.small("imm4"), l.flag("Q"));
    let (n, m) = (l.vector(N, full), l.vector(M, full));
    let result = l.neon(8, full).shuffle(n, m, |lane| Some(first + lane));
    l.set_vector(D, full, result)
}

pub(super) fn table_lookup(l: &mut Lifter) -> Option<()> {
    let first = l.float_number(N, true);
    let table: Vec<Vector> = (0..=l.number("len")).map(|index| low(double(first + index).into())).collect();
    let (indices, fallback) = (l.vector(M, false), if l.flag("op") { l.vector(D, false) } else { ZEROS });
    let result = l.neon(8, false).look_up(&table, 8, indices, fallback);
    l.set_vector(D, false, result)
}

pub(super) fn duplicate_lane(l: &mut Lifter) -> Option<()> {
    let (size, full, m) = (l.field("imm4").trailing_zeros().min(2), l.flag("Q"), l.vector(M, false));
    let index = l.small("imm4") >> (size + 1);
    let result = l.neon(8 << size, full).duplicate(m, index);
    l.set_vector(D, full, result)
}

pub(super) fn duplicate(l: &mut Lifter) -> Option<()> {
    let (bits, full, value) = (32 >> l.joined(&[("B", 1), ("E", 1)]), l.flag("Q"), l.r("Rt"));
    let result = l.neon(bits, full).splat(value);
    l.set_vector(D, full, result)
}

pub(super) fn complex(l: &mut Lifter) -> Option<()> {
    let (name, bits, full, turns) = (l.mnemonic, 16 << l.small("S"), l.flag("Q"), l.small("rot"));
    let m = match (l.form, bits) {
        ("simd_complex", _) => l.vector(M, full),
        (_, 16) => indexed(l, 32, full),
        _ => [l.vector(M, false)[0]; 2],
    };
    let (d, n) = (l.vector(D, full), l.vector(N, full));
    let result = match name {
        "vcadd" => l.neon(bits, full).complex_add(turns, n, m),
        _ => l.neon(bits, full).complex_mul_add(turns, d, n, m),
    };
    l.set_vector(D, full, result)
}

/// `vfmal` and `vfmsl`, whose sources are half the size of their result.
fn mul_add_halves(l: &mut Lifter) -> Option<()> {
    let (subtract, full) = (l.mnemonic == "vfmsl", l.flag("Q"));
    let (d, n) = (l.vector(D, full), low(l.f(N, 32 << u8::from(full))));
    let m = match (l.flag("scalar"), full) {
        (false, _) => low(l.f(M, 32 << u8::from(full))),
        (true, true) => indexed(l, 16, false),
        (true, false) => {
            let (register, index) = (l.number("Vm") & 7, l.small("M") << 1 | l.small("Vm") >> 3);
            l.neon(16, false).duplicate(low(double(register).into()), index)
        }
    };
    let result = l.neon(32, full).mul_add_halves(subtract, d, n, m);
    l.set_vector(D, full, result)
}

pub(super) fn products(l: &mut Lifter) -> Option<()> {
    let (name, top) = (&l.mnemonic[1..], l.flag("Q"));
    if matches!(name, "fmal" | "fmsl") {
        return mul_add_halves(l);
    }
    let full = top || name == "fma";
    let m = if l.flag("scalar") {
        indexed(l, if name == "fma" { 16 } else { 32 }, full)
    } else {
        l.vector(M, full)
    };
    let (d, n) = (l.vector(D, full), l.vector(N, full));
    let mut simd = l.neon(32, full);
    let result = match name {
        "fma" => simd.mul_add_brains(top, d, n, m),
        "dot" => simd.brain_dot(d, n, m),
        "mmla" => simd.matrix("bfmmla", d, n, m),
        _ if name.ends_with("dot") => simd.dot(name, d, n, m),
        _ => simd.matrix(name, d, n, m),
    };
    l.set_vector(D, full, result)
}
