//! Binary operators, which formulas and `does` lines share: C's, in Rust's order.

use super::Read;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Either,
    Both,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Or,
    Xor,
    And,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    /// On numbers without a sign. `None` for a division by zero.
    pub fn apply(self, a: u64, b: u64) -> Option<u64> {
        let amount = u32::try_from(b).unwrap_or(u32::MAX);
        Some(match self {
            Operator::Either => (a != 0 || b != 0).into(),
            Operator::Both => (a != 0 && b != 0).into(),
            Operator::Equal => (a == b).into(),
            Operator::NotEqual => (a != b).into(),
            Operator::Less => (a < b).into(),
            Operator::LessOrEqual => (a <= b).into(),
            Operator::Greater => (a > b).into(),
            Operator::GreaterOrEqual => (a >= b).into(),
            Operator::Or => a | b,
            Operator::Xor => a ^ b,
            Operator::And => a & b,
            Operator::ShiftLeft => a.unbounded_shl(amount),
            Operator::ShiftRight => a.unbounded_shr(amount),
            Operator::Add => a.wrapping_add(b),
            Operator::Subtract => a.wrapping_sub(b),
            Operator::Multiply => a.wrapping_mul(b),
            Operator::Divide => a.checked_div(b)?,
            Operator::Remainder => a.checked_rem(b)?,
        })
    }
}

/// Each operator with how tightly it binds. A spelling comes before any that it begins with.
const OPERATORS: &[(&str, Operator, u8)] = &[
    ("||", Operator::Either, 1),
    ("&&", Operator::Both, 2),
    ("==", Operator::Equal, 3),
    ("!=", Operator::NotEqual, 3),
    ("<<", Operator::ShiftLeft, 7),
    (">>", Operator::ShiftRight, 7),
    ("<=", Operator::LessOrEqual, 3),
    (">=", Operator::GreaterOrEqual, 3),
    ("<", Operator::Less, 3),
    (">", Operator::Greater, 3),
    ("|", Operator::Or, 4),
    ("^", Operator::Xor, 5),
    ("&", Operator::And, 6),
    ("+", Operator::Add, 8),
    ("-", Operator::Subtract, 8),
    ("*", Operator::Multiply, 9),
    ("/", Operator::Divide, 9),
    ("%", Operator::Remainder, 9),
];

/// A reader of operands with operators between them.
pub trait Infix<'t> {
    type Value;

    /// What is left of the text, from its next token on.
    fn rest(&mut self) -> &mut &'t str;

    fn operand(&mut self) -> Read<'t, Self::Value>;

    /// `start` is the text from the left side on.
    fn join(&self, start: &'t str, operator: Operator, sides: [Self::Value; 2]) -> Self::Value;

    fn right_side(&mut self, binding: u8) -> Read<'t, Self::Value> {
        self.binary(binding)
    }

    /// Reads up to the first operator that binds no more tightly than `outer`.
    fn binary(&mut self, outer: u8) -> Read<'t, Self::Value> {
        let start = *self.rest();
        let mut left = self.operand()?;
        loop {
            let rest = self.rest();
            let found = OPERATORS.iter().find(|(spelling, ..)| rest.starts_with(spelling));
            let Some(&(spelling, operator, binding)) = found.filter(|(.., binding)| *binding > outer) else {
                return Ok(left);
            };
            *rest = &rest[spelling.len()..];
            let right = self.right_side(binding)?;
            left = self.join(start, operator, [left, right]);
        }
    }
}
