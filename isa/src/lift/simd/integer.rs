//! Integer operations on lanes.

use super::{Simd, ZEROS};
use crate::uop::{CryptoOp, IntOp, Shape, Shift, Value, Vector, VectorOp, mask};

/// Splits off the `s` or `u` that a mnemonic starts with.
fn sign(name: &str) -> Option<(bool, &str)> {
    name.strip_prefix('s').map(|rest| (true, rest)).or(name.strip_prefix('u').map(|rest| (false, rest)))
}

fn shift(signed: bool, round: bool, saturate: Option<bool>) -> IntOp {
    IntOp::Shift(Shift { signed, round, saturate })
}

/// The operations that need only the two sources, in their order.
fn plain(name: &str) -> Option<IntOp> {
    Some(match name {
        "add" => IntOp::Add,
        "sub" => IntOp::Sub,
        "mul" => IntOp::Mul,
        "pmul" => IntOp::PolynomialMul,
        "and" => IntOp::And,
        "bic" => IntOp::AndNot,
        "orr" => IntOp::Or,
        "eor" => IntOp::Xor,
        "cmeq" => IntOp::Equal,
        "cmtst" => IntOp::Overlaps,
        "cmlt" => IntOp::Less(true),
        "cmle" => IntOp::LessOrEqual(true),
        "sqdmulh" | "sqrdmulh" => IntOp::DoublingMulHigh { round: name == "sqrdmulh" },
        _ => match sign(name)? {
            (signed, "max") => IntOp::Max(signed),
            (signed, "min") => IntOp::Min(signed),
            (signed, "abd") => IntOp::AbsoluteDifference(signed),
            (signed, "hadd") => IntOp::HalvingAdd(signed),
            (signed, "rhadd") => IntOp::RoundingHalvingAdd(signed),
            (signed, "hsub") => IntOp::HalvingSub(signed),
            (signed, "qadd") => IntOp::SaturatingAdd(signed),
            (signed, "qsub") => IntOp::SaturatingSub(signed),
            (signed, rest @ ("shl" | "rshl" | "qshl" | "qrshl")) => {
                shift(signed, rest.contains('r'), rest.starts_with('q').then_some(signed))
            }
            _ => return None,
        },
    })
}

impl Simd<'_> {
    pub(super) fn integer_binary(&mut self, name: &str, d: Vector, n: Vector, m: Vector) -> Option<Vector> {
        let (op, a, b) = match name {
            "cmgt" | "cmhi" => (IntOp::Less(name == "cmgt"), m, n),
            "cmge" | "cmhs" => (IntOp::LessOrEqual(name == "cmge"), m, n),
            "orr" if n == m => (IntOp::Or, n, ZEROS),
            "orn" => (IntOp::Or, n, self.lanes(IntOp::Xor, m, self.constant(u64::MAX))),
            "mla" => (IntOp::Add, d, self.lanes(IntOp::Mul, n, m)),
            "mls" => (IntOp::Sub, d, self.lanes(IntOp::Mul, n, m)),
            "saba" | "uaba" => (IntOp::Add, d, self.lanes(IntOp::AbsoluteDifference(name == "saba"), n, m)),
            "bsl" => return Some(self.blend(d, n, m)),
            "bit" => return Some(self.blend(m, n, d)),
            "bif" => return Some(self.blend(m, d, n)),
            "sqrdmlah" | "sqrdmlsh" => {
                let op = VectorOp::DoublingMulAdd { subtract: name == "sqrdmlsh", shape: self.shape };
                return Some(self.b.vector(op, &[d, n, m]));
            }
            _ => (plain(name)?, n, m),
        };
        Some(self.lanes(op, a, b))
    }

    pub(super) fn integer_unary(&mut self, name: &str, d: Vector, n: Vector) -> Option<Vector> {
        let (op, a, b) = match name {
            "abs" => (IntOp::AbsoluteDifference(true), n, ZEROS),
            "neg" => (IntOp::Sub, ZEROS, n),
            "not" | "mvn" => (IntOp::Xor, n, self.constant(u64::MAX)),
            "sqabs" => (IntOp::SaturatingAbs, n, ZEROS),
            "sqneg" => (IntOp::SaturatingSub(true), ZEROS, n),
            "suqadd" | "usqadd" => (IntOp::SaturatingMixedAdd(name == "suqadd"), d, n),
            "cls" => (IntOp::LeadingSignBits, n, ZEROS),
            "clz" => (IntOp::LeadingZeros, n, ZEROS),
            "cnt" => (IntOp::CountOnes, n, ZEROS),
            "rbit" => (IntOp::ReverseBits, n, ZEROS),
            "rev16" | "rev32" | "rev64" => {
                let flipped = (name[3..].parse::<u8>().ok()? / self.shape.bits).checked_sub(1)?;
                return Some(self.shuffle(n, n, |lane| Some(lane ^ flipped)));
            }
            "saddlp" | "uaddlp" | "sadalp" | "uadalp" => {
                let [even, odd] = self.pairs(n, ZEROS);
                let mut half = self.with(Shape { lanes: self.shape.lanes / 2, ..self.shape });
                let sum = half.long(if name.starts_with('s') { "saddl" } else { "uaddl" }, d, even, odd)?;
                return Some(if name.ends_with("alp") { half.wide().lanes(IntOp::Add, d, sum) } else { sum });
            }
            _ if name.starts_with("cm") => return self.integer_binary(name, d, n, ZEROS),
            _ => return None,
        };
        Some(self.lanes(op, a, b))
    }

    /// An operation whose result has lanes of twice the shape's width. So has `n`, if the name ends in `w`.
    pub fn long(&mut self, name: &str, d: Vector, n: Vector, m: Vector) -> Option<Vector> {
        if name == "pmull" && self.shape.bits == 64 {
            return Some(
                [IntOp::PolynomialMul, IntOp::PolynomialMulHigh].map(|op| self.b.int(op, 64, n[0], m[0])),
            );
        }
        let signed = name.starts_with('s');
        let (n, m) = (if name.ends_with('w') { n } else { self.extend(signed, n) }, self.extend(signed, m));
        let (mut wide, stem) = (self.wide(), &name[..name.len() - 1]);
        if let Some(kind) = stem.strip_prefix("sqd") {
            let product = wide.lanes(IntOp::Mul, n, m);
            let doubled = wide.lanes(IntOp::SaturatingAdd(true), product, product);
            return match kind {
                "mla" => Some(wide.lanes(IntOp::SaturatingAdd(true), d, doubled)),
                "mls" => Some(wide.lanes(IntOp::SaturatingSub(true), d, doubled)),
                _ => Some(doubled),
            };
        }
        wide.integer_binary(if stem == "pmul" || stem.contains("ab") { stem } else { &stem[1..] }, d, n, m)
    }

    /// An operation on lanes of twice the shape's width, whose result has the shape. `amount` is for shifts.
    pub fn narrowing(&mut self, name: &str, amount: u8, n: Vector, m: Vector) -> Option<Vector> {
        let (bits, mut wide) = (self.shape.bits, self.wide());
        let (n, amount, round) = match name {
            "addhn" | "raddhn" => (wide.lanes(IntOp::Add, n, m), bits, name.starts_with('r')),
            "subhn" | "rsubhn" => (wide.lanes(IntOp::Sub, n, m), bits, name.starts_with('r')),
            "xtn" | "sqxtn" | "uqxtn" | "sqxtun" => (n, 0, false),
            _ if name.ends_with("shrn") || name.ends_with("shrun") => (n, amount, name.contains("rshr")),
            _ => return None,
        };
        let signed = name.starts_with("sq");
        let n = if amount == 0 { n } else { wide.shift_right(signed, round, n, amount) };
        Some(self.narrow(signed, name.contains('q').then_some(signed && !name.ends_with("un")), n))
    }

    fn shift_right(&mut self, signed: bool, round: bool, n: Vector, amount: u8) -> Vector {
        if signed || round || amount >= self.shape.bits {
            return self.lanes(
                shift(signed, round, None),
                n,
                self.constant(u64::from(amount).wrapping_neg()),
            );
        }
        let kept = self.constant(mask(self.shape.bits.into()) >> amount);
        let shifted = self.halves(|b, half| b.shr(64, n[half], u64::from(amount)));
        self.lanes(IntOp::And, shifted, kept)
    }

    pub fn shift_left(&mut self, n: Vector, amount: u8) -> Vector {
        let shifted = self.halves(|b, half| b.shl(64, n[half], u64::from(amount)));
        self.lanes(IntOp::And, shifted, self.constant(u64::MAX << amount))
    }

    /// A shift by a constant. The result of `sshll` and `ushll` has lanes of twice the shape's width.
    pub fn shift(&mut self, name: &str, amount: u8, d: Vector, n: Vector) -> Option<Vector> {
        let signed = name.starts_with('s');
        Some(match name {
            "shl" => self.shift_left(n, amount),
            "sshll" | "ushll" => {
                let extended = self.extend(signed, n);
                self.wide().shift_left(extended, amount)
            }
            "sli" => {
                let shifted = self.shift_left(n, amount);
                self.blend(self.constant(u64::MAX << amount), shifted, d)
            }
            "sri" => {
                let shifted = self.shift_right(false, false, n, amount);
                self.blend(
                    self.constant(mask(self.shape.bits.into()).unbounded_shr(amount.into())),
                    shifted,
                    d,
                )
            }
            "sqshl" | "uqshl" | "sqshlu" => {
                self.lanes(shift(signed, false, Some(name == "sqshl")), n, self.constant(amount.into()))
            }
            _ => match sign(name)?.1 {
                kind @ ("shr" | "rshr") => self.shift_right(signed, kind == "rshr", n, amount),
                kind @ ("sra" | "rsra") => {
                    let shifted = self.shift_right(signed, kind == "rsra", n, amount);
                    self.lanes(IntOp::Add, d, shifted)
                }
                _ => return None,
            },
        })
    }

    /// Adds the dot product of four bytes of `n` and of `m` to each 32-bit lane of `d`.
    pub fn dot(&mut self, name: &str, d: Vector, n: Vector, m: Vector) -> Vector {
        let signed = [
            name.starts_with('s'),
            name.starts_with("us") || name.starts_with('s') && !name.starts_with("su"),
        ];
        self.b.vector(VectorOp::Dot { signed, lanes: self.shape.lanes }, &[d, n, m])
    }

    /// For each lane of a product of two-by-two matrices, the lanes of `n` and `m` that make one of its two terms.
    pub(super) fn matrix_factors(&mut self, term: u8, n: Vector, m: Vector) -> [Vector; 2] {
        let rows = self.shuffle(n, n, |lane| Some(lane / 2 * 2 + term));
        [rows, self.shuffle(m, m, |lane| Some(lane / 4 * 4 + lane % 2 * 2 + term))]
    }

    /// Adds the product of two matrices of two rows to the four 32-bit lanes of `d`, as two dot products.
    pub fn matrix(&mut self, name: &str, d: Vector, n: Vector, m: Vector) -> Vector {
        (0..2).fold(d, |sum, half| {
            let [rows, columns] = self.matrix_factors(half, n, m);
            if name.starts_with("bf") {
                self.brain_dot(sum, rows, columns)
            } else {
                self.dot(name, sum, rows, columns)
            }
        })
    }

    pub fn crypto(&mut self, name: &str, d: Vector, n: Vector, m: Vector) -> Option<Vector> {
        let op = match name {
            "sha1h" => return Some([self.b.ror(32, n[0], 2), Value::ZERO]),
            "aese" => CryptoOp::AesEncrypt,
            "aesd" => CryptoOp::AesDecrypt,
            "aesmc" => CryptoOp::AesMix,
            "aesimc" => CryptoOp::AesUnmix,
            "sha1c" => CryptoOp::Sha1Choose,
            "sha1p" => CryptoOp::Sha1Parity,
            "sha1m" => CryptoOp::Sha1Majority,
            "sha1su0" => CryptoOp::Sha1Schedule0,
            "sha1su1" => CryptoOp::Sha1Schedule1,
            "sha256h" => CryptoOp::Sha256Hash,
            "sha256h2" => CryptoOp::Sha256Hash2,
            "sha256su0" => CryptoOp::Sha256Schedule0,
            "sha256su1" => CryptoOp::Sha256Schedule1,
            "sha512h" => CryptoOp::Sha512Hash,
            "sha512h2" => CryptoOp::Sha512Hash2,
            "sha512su0" => CryptoOp::Sha512Schedule0,
            "sha512su1" => CryptoOp::Sha512Schedule1,
            "sm3partw1" => CryptoOp::Sm3Schedule1,
            "sm3partw2" => CryptoOp::Sm3Schedule2,
            "sm4e" => CryptoOp::Sm4Encrypt,
            "sm4ekey" => CryptoOp::Sm4Key,
            _ => return None,
        };
        let ignores_d = matches!(op, CryptoOp::AesMix | CryptoOp::AesUnmix | CryptoOp::Sm4Key);
        Some(self.b.vector(VectorOp::Crypto(op), &[if ignores_d { ZEROS } else { d }, n, m]))
    }
}
