//! Advanced SIMD arithmetic: finds each form's operands, and leaves the computing to [`Simd`].

use super::eight_bit;
use crate::lift::Lifter;
use crate::lift::simd::{Simd, ZEROS, low};
use crate::lift::slots::vector;
use crate::uop::{CryptoOp, FloatFormat, IntOp, Rounding, Shape, Value, Vector, VectorOp};

impl Lifter<'_> {
    fn is_scalar(&self) -> bool {
        self.optional("scalar") == Some(1)
    }

    /// The width of a lane that `size` gives.
    pub(super) fn lane_bits(&self) -> u8 {
        8 << self.small("size")
    }

    /// Lanes that fill the register as `Q` says, or one for a scalar.
    pub(super) fn simd(&mut self, bits: u8) -> Simd<'_> {
        let shape =
            if self.is_scalar() { Shape { bits, lanes: 1 } } else { Shape::filling(bits, self.flag("Q")) };
        Simd::new(&mut self.b, shape)
    }

    /// The narrow lanes of an instruction that widens or narrows.
    fn narrow_simd(&mut self, bits: u8) -> Simd<'_> {
        let shape = if self.is_scalar() { Shape { bits, lanes: 1 } } else { Shape::filling(bits, false) };
        Simd::new(&mut self.b, shape)
    }

    /// Whether this is the `2` version, which uses the upper half of its narrow vectors.
    fn is_upper(&self) -> bool {
        self.flag("Q") && !self.is_scalar()
    }

    fn narrow_source(&self, field: &str) -> Vector {
        low(self.v(field)[usize::from(self.is_upper())])
    }

    fn set_narrow(&mut self, result: Vector) -> Option<()> {
        self.set_v("Rd", if self.is_upper() { [self.v("Rd")[0], result[0]] } else { result })
    }

    /// The lane of `bits` bits that the fields `H`, `L` and `M` pick, in every lane of that width.
    fn indexed(&mut self, bits: u8) -> Vector {
        let (index, register) =
            (self.small("H") << 2 | self.small("L") << 1 | self.small("M"), self.number("Rm"));
        let register =
            vector(if bits == 16 { register } else { self.number("M") << 4 | register }).map(Value::Slot);
        self.simd(bits).duplicate(register, index / (bits / 16))
    }
}

fn binary(l: &mut Lifter, bits: u8, m: Vector) -> Option<()> {
    let (name, d, n) = (l.mnemonic, l.v("Rd"), l.v("Rn"));
    let result = match name {
        "sdot" | "udot" | "usdot" | "sudot" => l.simd(32).dot(name, d, n, m),
        "smmla" | "ummla" | "usmmla" => l.simd(32).matrix(name, d, n, m),
        _ => l.simd(bits).binary(name, d, n, m)?,
    };
    l.set_v("Rd", result)
}

pub(super) fn three_same(l: &mut Lifter) -> Option<()> {
    binary(l, l.optional("size").map_or(8, |size| 8 << size), l.v("Rm"))
}

fn long(l: &mut Lifter, m: Vector) -> Option<()> {
    let (name, bits, d) = (l.mnemonic, l.lane_bits(), l.v("Rd"));
    let n = if name.ends_with('w') { l.v("Rn") } else { l.narrow_source("Rn") };
    let result = l.narrow_simd(bits).long(name, d, n, m)?;
    l.set_v("Rd", result)
}

fn narrowing(l: &mut Lifter, bits: u8, amount: u8, m: Vector) -> Option<()> {
    let (name, n) = (l.mnemonic, l.v("Rn"));
    let result = l.narrow_simd(bits).narrowing(name, amount, n, m)?;
    l.set_narrow(result)
}

pub(super) fn three_different(l: &mut Lifter) -> Option<()> {
    if l.mnemonic.ends_with("hn") {
        narrowing(l, l.lane_bits(), 0, l.v("Rm"))
    } else {
        long(l, l.narrow_source("Rm"))
    }
}

pub(super) fn by_element(l: &mut Lifter) -> Option<()> {
    let bits = if l.mnemonic.ends_with("dot") { 32 } else { l.lane_bits() };
    let m = l.indexed(bits);
    if ["lal", "lsl", "ull"].iter().any(|end| l.mnemonic.ends_with(end)) {
        long(l, m)
    } else {
        binary(l, bits, m)
    }
}

fn unary(l: &mut Lifter, bits: u8) -> Option<()> {
    let (name, d, n) = (l.mnemonic, l.v("Rd"), l.v("Rn"));
    let result = l.simd(bits).unary(name, d, n)?;
    l.set_v("Rd", result)
}

fn shift_long(l: &mut Lifter, name: &str, bits: u8, amount: u8) -> Option<()> {
    let n = l.narrow_source("Rn");
    let result = l.narrow_simd(bits).shift(name, amount, ZEROS, n)?;
    l.set_v("Rd", result)
}

pub(super) fn two_register(l: &mut Lifter) -> Option<()> {
    let bits = l.lane_bits();
    match l.mnemonic {
        "xtn" | "sqxtn" | "uqxtn" | "sqxtun" => narrowing(l, bits, 0, ZEROS),
        "shll" => shift_long(l, "ushll", bits, bits),
        "rbit" => unary(l, 8),
        _ => unary(l, bits),
    }
}

/// A scalar version combines one pair.
fn reduce(l: &mut Lifter, bits: u8) -> Option<()> {
    let (name, n) = (&l.mnemonic[..l.mnemonic.len() - 1], l.v("Rn"));
    let shape = if l.is_scalar() { Shape { bits, lanes: 2 } } else { Shape::filling(bits, l.flag("Q")) };
    let mut simd = Simd::new(&mut l.b, shape);
    let result = if name.ends_with("addl") {
        let sums = simd.unary(&format!("{name}p"), ZEROS, n)?;
        simd.with(Shape { bits: bits * 2, lanes: shape.lanes / 2 }).reduce("add", sums)?
    } else {
        simd.reduce(name, n)?
    };
    l.set_v("Rd", result)
}

pub(super) fn across_lanes(l: &mut Lifter) -> Option<()> {
    reduce(l, l.lane_bits())
}

pub(super) fn shift_immediate(l: &mut Lifter) -> Option<()> {
    let (name, d, n, encoded) = (l.mnemonic, l.v("Rd"), l.v("Rn"), l.small("immh") << 3 | l.small("immb"));
    let bits = 1 << encoded.checked_ilog2()?;
    let (left, right) = (encoded - bits, bits - (encoded - bits));
    let result = match name {
        "sshll" | "ushll" => return shift_long(l, name, bits, left),
        "shl" | "sli" | "sqshl" | "uqshl" | "sqshlu" => l.simd(bits).shift(name, left, d, n),
        _ if name.ends_with('n') => return narrowing(l, bits, right, ZEROS),
        _ if name.contains("cvt") => l.simd(bits).float_unary(name, right, n),
        _ => l.simd(bits).shift(name, right, d, n),
    };
    l.set_v("Rd", result?)
}

pub(super) fn float_three_same(l: &mut Lifter) -> Option<()> {
    binary(l, [16, 32, 16, 64][usize::from(l.small("precision"))], l.v("Rm"))
}

pub(super) fn float_two_register(l: &mut Lifter) -> Option<()> {
    unary(l, if l.flag("half") { 16 } else { 32 << l.small("sz") })
}

pub(super) fn float_resize(l: &mut Lifter) -> Option<()> {
    let (bits, n, source) = (16 << l.small("sz"), l.v("Rn"), l.narrow_source("Rn"));
    let (narrow, rounding) = match l.mnemonic {
        "fcvtl" => {
            let result = l.narrow_simd(bits).convert(FloatFormat::of_bits(u32::from(bits) * 2), None, source);
            return l.set_v("Rd", result);
        }
        "fcvtn" => (FloatFormat::of_bits(bits.into()), None),
        "fcvtxn" => (FloatFormat::Single, Some(Rounding::Odd)),
        "bfcvtn" => (FloatFormat::Brain, None),
        _ => return eight_bit::widen(l),
    };
    let result = l.narrow_simd(bits).wide().convert(narrow, rounding, n);
    l.set_narrow(result)
}

pub(super) fn float_across_lanes(l: &mut Lifter) -> Option<()> {
    reduce(l, if l.flag("U") { 32 << l.small("sz") } else { 16 })
}

pub(super) fn float_by_element(l: &mut Lifter) -> Option<()> {
    let bits = l.lane_bits().max(16);
    let m = l.indexed(bits);
    binary(l, bits, m)
}

pub(super) fn complex(l: &mut Lifter) -> Option<()> {
    let (bits, d, n, turns) = (l.lane_bits(), l.v("Rd"), l.v("Rn"), l.small("rot"));
    let m = if l.form == "complex" { l.v("Rm") } else { l.indexed(bits * 2) };
    let result = match l.mnemonic {
        "fcadd" => l.simd(bits).complex_add(turns + 1, n, m),
        _ => l.simd(bits).complex_mul_add(turns, d, n, m),
    };
    l.set_v("Rd", result)
}

pub(super) fn float_widening(l: &mut Lifter) -> Option<()> {
    let (name, d, n, top) = (l.mnemonic, l.v("Rd"), l.v("Rn"), l.flag("Q"));
    let is_plain = l.form == "float_widening";
    // The instructions on eight-bit floats share some mnemonics with those on halves.
    match (name, l.small("size")) {
        ("fcvtn", _) => return eight_bit::narrow(l),
        ("fmlall", _) | ("fmlal", 3) => return eight_bit::products(l),
        ("fmmla", _) if l.flag("U") => return eight_bit::products(l),
        ("fdot", ..2) if is_plain || !l.flag("opcode") => return eight_bit::products(l),
        _ => {}
    }
    let m = if is_plain { l.v("Rm") } else { l.indexed(if name.ends_with("dot") { 32 } else { 16 }) };
    let result = match name {
        "bfdot" => l.simd(32).brain_dot(d, n, m),
        "bfmmla" => l.simd(32).matrix(name, d, n, m),
        "fdot" => l.simd(32).dot_halves(d, n, m),
        "fmmla" => l.simd(if l.small("size") == 3 { 16 } else { 32 }).matrix_of_halves(d, n, m),
        "bfmlal" => {
            let m = if is_plain { m } else { [m[0]; 2] };
            Simd::new(&mut l.b, Shape::filling(32, true)).mul_add_brains(top, d, n, m)
        }
        "fmlal" | "fmlsl" | "fmlal2" | "fmlsl2" => {
            let [n, m] = [n, m].map(|source| match (name.ends_with('2'), top) {
                (false, _) => source,
                (true, true) => low(source[1]),
                (true, false) => low(l.b.shr(64, source[0], 32)),
            });
            l.simd(32).mul_add_halves(name.starts_with("fmls"), d, n, m)
        }
        _ => return None,
    };
    l.set_v("Rd", result)
}

pub(super) fn crypto(l: &mut Lifter) -> Option<()> {
    let [d, n, m, a] = ["Rd", "Rn", "Rm", "Ra"].map(|field| l.optional(field).map_or(ZEROS, |_| l.v(field)));
    let (name, opcode, immediate) =
        (l.mnemonic, l.optional("opcode").unwrap_or(0), l.optional("imm6").or(l.optional("imm2")));
    let mut simd = Simd::new(&mut l.b, Shape::filling(64, true));
    let result = match name {
        "eor3" | "bcax" => {
            let mixed = simd.lanes(if name == "eor3" { IntOp::Xor } else { IntOp::AndNot }, m, a);
            simd.lanes(IntOp::Xor, n, mixed)
        }
        "rax1" => {
            let rotated = simd.halves(|b, half| b.ror(64, m[half], 63));
            simd.lanes(IntOp::Xor, n, rotated)
        }
        "xar" => {
            let (mixed, amount) = (simd.lanes(IntOp::Xor, n, m), immediate?);
            simd.halves(|b, half| b.ror(64, mixed[half], amount))
        }
        "sm3ss1" => {
            let [n, m, a] = [n, m, a].map(|source| l.b.shr(64, source[1], 32));
            let rotated = l.b.ror(32, n, 20);
            let sum = [m, a].into_iter().fold(rotated, |sum, term| l.b.add(32, sum, term));
            let rotated = l.b.ror(32, sum, 25);
            [Value::ZERO, l.b.shl(64, rotated, 32)]
        }
        _ if name.starts_with("sm3tt") => {
            let op = CryptoOp::Sm3Round {
                second: opcode & 2 != 0,
                late: opcode & 1 != 0,
                index: immediate? as u8,
            };
            l.b.vector(VectorOp::Crypto(op), &[d, n, m])
        }
        _ => simd.crypto(name, d, n, m)?,
    };
    l.set_v("Rd", result)
}
