//! Integer operations on one number of 1 to 64 bits. A vector applies the same ones to each lane.

/// The low `bits` bits, for 1 to 64.
#[inline(always)]
pub const fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// The low `bits` bits as a signed number, for 1 to 64.
#[inline(always)]
pub const fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// A shift whose amount is a signed byte: left if positive, right if negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shift {
    pub signed: bool,
    pub round: bool,
    /// Clamp to the signed (`true`) or unsigned range.
    pub saturate: Option<bool>,
}

/// Where an operation has a `bool`, it says that the operands are signed.
/// Comparisons give all ones or zero. Operations on one operand ignore the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    MulHigh(bool),
    /// Rounds towards zero. Dividing by zero gives zero.
    Div(bool),
    And,
    AndNot,
    Or,
    Xor,
    /// This and the next three take the amount modulo the width.
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    RotateRight,
    /// Sign-extends from the number of bits in the second operand.
    SignExtend,
    Equal,
    NotEqual,
    Less(bool),
    LessOrEqual(bool),
    /// Whether the operands have a set bit in common.
    Overlaps,
    /// Whether the bit that the second operand numbers is set. With a truth table as the first operand and
    /// flags as the second, this is any condition code.
    BitSet,
    BitClear,
    Min(bool),
    Max(bool),
    /// The four flags N, Z, C and V of an addition, as bits 3 to 0.
    AddFlags,
    SubFlags,
    /// N and Z from the first operand, with C and V kept from the flags in the second.
    ResultFlags,
    /// C from the lowest bit of the first operand, with the others kept from the flags in the second.
    CarryFlag,
    /// The same for V.
    OverflowFlag,
    /// The first operand, with its low or its high 32 bits replaced by the low ones of the second.
    SetWord {
        high: bool,
    },
    LeadingZeros,
    LeadingSignBits,
    CountOnes,
    ReverseBits,
    ReverseBytes,
    AbsoluteDifference(bool),
    HalvingAdd(bool),
    RoundingHalvingAdd(bool),
    HalvingSub(bool),
    SaturatingAdd(bool),
    SaturatingSub(bool),
    /// Adds a second operand of the opposite signedness.
    SaturatingMixedAdd(bool),
    SaturatingAbs,
    /// The high half of twice the signed product, saturated.
    DoublingMulHigh {
        round: bool,
    },
    Shift(Shift),
    /// Carry-less multiplication: the low half of the product.
    PolynomialMul,
    PolynomialMulHigh,
}

impl IntOp {
    #[inline(always)]
    pub fn apply(self, bits: u32, a: u64, b: u64) -> u64 {
        self.apply_noting(bits, a, b, &mut false)
    }

    /// Also sets `saturated` if the result was clamped.
    #[inline(always)]
    pub fn apply_noting(self, bits: u32, a: u64, b: u64, saturated: &mut bool) -> u64 {
        let (a, b) = (a & mask(bits), b & mask(bits));
        let (signed_a, signed_b) = (sign_extend(a, bits), sign_extend(b, bits));
        let wide = |signed| -> (i128, i128) {
            if signed { (signed_a.into(), signed_b.into()) } else { (a.into(), b.into()) }
        };
        let with = |signed, f: fn(i128, i128) -> i128| f(wide(signed).0, wide(signed).1);
        let all = |truth: bool| u64::from(truth).wrapping_neg();
        let top = |value: u64| value >> (bits - 1) & 1;
        let nz = |value: u64| top(value) << 3 | u64::from(value & mask(bits) == 0) << 2;
        let amount =
            (if bits.is_power_of_two() { b & u64::from(bits - 1) } else { b % u64::from(bits) }) as u32;
        let result = match self {
            IntOp::Add => a.wrapping_add(b),
            IntOp::Sub => a.wrapping_sub(b),
            IntOp::Mul => a.wrapping_mul(b),
            IntOp::MulHigh(signed) => (with(signed, i128::wrapping_mul) >> bits) as u64,
            IntOp::Div(_) if b == 0 => 0,
            IntOp::Div(true) => signed_a.wrapping_div(signed_b) as u64,
            IntOp::Div(false) => a / b,
            IntOp::And => a & b,
            IntOp::AndNot => a & !b,
            IntOp::Or => a | b,
            IntOp::Xor => a ^ b,
            IntOp::ShiftLeft => a << amount,
            IntOp::ShiftRight => a >> amount,
            IntOp::ShiftRightSigned => (signed_a >> amount) as u64,
            IntOp::RotateRight => a >> amount | a << ((bits - amount) % bits),
            IntOp::SignExtend => sign_extend(a, (b.wrapping_sub(1) % 64) as u32 + 1) as u64,
            IntOp::Equal => all(a == b),
            IntOp::NotEqual => all(a != b),
            IntOp::Less(signed) => all(if signed { signed_a < signed_b } else { a < b }),
            IntOp::LessOrEqual(signed) => all(if signed { signed_a <= signed_b } else { a <= b }),
            IntOp::Overlaps => all(a & b != 0),
            IntOp::BitSet => all(a >> amount & 1 != 0),
            IntOp::BitClear => all(a >> amount & 1 == 0),
            IntOp::Min(signed) => with(signed, i128::min) as u64,
            IntOp::Max(signed) => with(signed, i128::max) as u64,
            IntOp::AddFlags => {
                let sum = a.wrapping_add(b) & mask(bits);
                nz(sum) | u64::from(sum < a) << 1 | top((a ^ sum) & (b ^ sum))
            }
            IntOp::SubFlags => {
                let difference = a.wrapping_sub(b);
                nz(difference) | u64::from(a >= b) << 1 | top((a ^ b) & (a ^ difference))
            }
            IntOp::ResultFlags => nz(a) | b & 3,
            IntOp::CarryFlag => (a & 1) << 1 | b & 0b1101,
            IntOp::OverflowFlag => a & 1 | b & 0b1110,
            IntOp::SetWord { high: false } => a & !mask(32) | b & mask(32),
            IntOp::SetWord { high: true } => a & mask(32) | b << 32,
            IntOp::LeadingZeros => (a.leading_zeros() + bits - 64).into(),
            IntOp::LeadingSignBits => ((signed_a ^ signed_a >> 63).leading_zeros() + bits - 65).into(),
            IntOp::CountOnes => a.count_ones().into(),
            IntOp::ReverseBits => a.reverse_bits() >> (64 - bits),
            IntOp::ReverseBytes => a.swap_bytes() >> (64 - bits),
            IntOp::AbsoluteDifference(signed) => with(signed, |a, b| (a - b).abs()) as u64,
            IntOp::HalvingAdd(signed) => with(signed, |a, b| (a + b) >> 1) as u64,
            IntOp::RoundingHalvingAdd(signed) => with(signed, |a, b| (a + b + 1) >> 1) as u64,
            IntOp::HalvingSub(signed) => with(signed, |a, b| (a - b) >> 1) as u64,
            IntOp::SaturatingAdd(signed) => saturate(with(signed, |a, b| a + b), bits, signed, saturated),
            IntOp::SaturatingSub(signed) => saturate(with(signed, |a, b| a - b), bits, signed, saturated),
            IntOp::SaturatingMixedAdd(signed) => {
                saturate(wide(signed).0 + wide(!signed).1, bits, signed, saturated)
            }
            IntOp::SaturatingAbs => saturate(wide(true).0.abs(), bits, true, saturated),
            IntOp::DoublingMulHigh { round } => {
                let product = with(true, |a, b| a * b) + (i128::from(round) << bits >> 2);
                saturate(product >> (bits - 1), bits, true, saturated)
            }
            IntOp::Shift(shift) => shift.apply(bits, wide(shift.signed).0, b as i8, saturated),
            IntOp::PolynomialMul => polynomial_product(a, b) as u64,
            IntOp::PolynomialMulHigh => (polynomial_product(a, b) >> bits) as u64,
        };
        result & mask(bits)
    }

    pub fn is_commutative(self) -> bool {
        matches!(self, IntOp::Add | IntOp::Mul | IntOp::And | IntOp::Or | IntOp::Xor)
    }
}

impl Shift {
    fn apply(self, bits: u32, value: i128, amount: i8, saturated: &mut bool) -> u64 {
        let distance = u32::from(amount.unsigned_abs());
        let exact = if amount < 0 {
            // Past 65 places nothing but the sign is left, with or without rounding.
            let distance = distance.min(66);
            (value + (i128::from(self.round) << (distance - 1))) >> distance
        } else if distance >= bits {
            value.signum() << bits
        } else {
            value << distance
        };
        self.saturate.map_or(exact as u64, |signed| saturate(exact, bits, signed, saturated))
    }
}

pub(super) fn saturate(value: i128, bits: u32, signed: bool, saturated: &mut bool) -> u64 {
    let highest = i128::from(mask(bits) >> u32::from(signed));
    let clamped = value.clamp(if signed { -highest - 1 } else { 0 }, highest);
    *saturated |= clamped != value;
    clamped as u64 & mask(bits)
}

fn polynomial_product(a: u64, b: u64) -> u128 {
    let set_bits = (0..64 - b.leading_zeros()).filter(|bit| b >> bit & 1 != 0);
    set_bits.fold(0, |product, bit| product ^ u128::from(a) << bit)
}
