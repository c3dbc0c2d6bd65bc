//! Expressions. Most are numbers as soon as they are read. One that depends on a later definition, or on
//! addresses that are not settled yet, is kept as a small tree and evaluated after layout.

mod evaluate;
mod mask;
mod parse;

pub use evaluate::{Term, Value};
pub use mask::narrowed;
pub use parse::{Modified, unmodified};

use crate::symbols::Sym;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Number(i64),
    /// A symbol plus a number.
    Symbol(Sym, i64),
    /// An index into the assembler's nodes.
    Node(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    operator: Operator,
    left: Expr,
    right: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    Or,
    OrNot,
    And,
    Xor,
    Add,
    Subtract,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Both,
    Either,
}

impl Operator {
    fn is_comparison(self) -> bool {
        use Operator::*;
        matches!(self, Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual)
    }

    fn is_bitwise(self) -> bool {
        matches!(self, Operator::Or | Operator::OrNot | Operator::And | Operator::Xor)
    }

    /// `None` for a division by zero. As in GNU as, a true comparison is -1.
    fn apply(self, left: i64, right: i64) -> Option<i64> {
        let shift = u32::try_from(right).unwrap_or(u32::MAX);
        Some(match self {
            Operator::Divide | Operator::Remainder if right == 0 => return None,
            Operator::Multiply => left.wrapping_mul(right),
            Operator::Divide => left.wrapping_div(right),
            Operator::Remainder => left.wrapping_rem(right),
            Operator::ShiftLeft => left.unbounded_shl(shift),
            Operator::ShiftRight => (left as u64).unbounded_shr(shift) as i64,
            Operator::ShiftRightSigned => left.unbounded_shr(shift),
            Operator::Or => left | right,
            Operator::OrNot => left | !right,
            Operator::And => left & right,
            Operator::Xor => left ^ right,
            Operator::Add => left.wrapping_add(right),
            Operator::Subtract => left.wrapping_sub(right),
            Operator::Equal => -i64::from(left == right),
            Operator::NotEqual => -i64::from(left != right),
            Operator::Less => -i64::from(left < right),
            Operator::LessOrEqual => -i64::from(left <= right),
            Operator::Greater => -i64::from(left > right),
            Operator::GreaterOrEqual => -i64::from(left >= right),
            Operator::Both => i64::from(left != 0 && right != 0),
            Operator::Either => i64::from(left != 0 || right != 0),
        })
    }
}
