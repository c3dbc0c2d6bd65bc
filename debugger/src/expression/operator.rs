//! The binary operators, on numbers that have a type or none.

use super::{Class, Type, Value};
use crate::{Result, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Both,
    Either,
}

#[inline]
pub(super) fn truth(holds: bool) -> Value {
    Value::Int(holds.into(), None)
}

impl Operator {
    #[inline]
    pub fn apply(self, left: Value, right: Value) -> Result<Value> {
        let (Value::Int(a, a_type), Value::Int(b, b_type)) = (left, right) else {
            return self.apply_float(left.float(), right.float());
        };
        let is_shift = matches!(self, Operator::ShiftLeft | Operator::ShiftRight);
        let common = Type::common((a, a_type), if is_shift { (0, None) } else { (b, b_type) });
        let fit =
            |number: i128| common.map_or(Value::Int(number, None), |common| common.decode(number as u128));
        let is_unsigned = common.is_some_and(|common| common.class == Class::Unsigned);
        let amount = u32::try_from(b).unwrap_or(u32::MAX);
        let (a, b) = (fit(a).int(), fit(b).int());
        Ok(fit(match self {
            Operator::Add => a.wrapping_add(b),
            Operator::Subtract => a.wrapping_sub(b),
            Operator::Multiply => a.wrapping_mul(b),
            Operator::Divide | Operator::Remainder if b == 0 => return Err(error!("division by zero")),
            Operator::Divide if is_unsigned => (a as u128 / b as u128) as i128,
            Operator::Divide => a.wrapping_div(b),
            Operator::Remainder if is_unsigned => (a as u128 % b as u128) as i128,
            Operator::Remainder => a.wrapping_rem(b),
            Operator::ShiftLeft => a.unbounded_shl(amount),
            Operator::ShiftRight if is_unsigned => (a as u128).unbounded_shr(amount) as i128,
            Operator::ShiftRight => a.unbounded_shr(amount),
            Operator::And => a & b,
            Operator::Or => a | b,
            Operator::Xor => a ^ b,
            _ if is_unsigned => return self.compare(a as u128, b as u128),
            _ => return self.compare(a, b),
        }))
    }

    fn apply_float(self, a: f64, b: f64) -> Result<Value> {
        let result = match self {
            Operator::Add => a + b,
            Operator::Subtract => a - b,
            Operator::Multiply => a * b,
            Operator::Divide => a / b,
            Operator::Remainder => a % b,
            _ => return self.compare(a, b),
        };
        Ok(Value::Float(result, Type::float(64)))
    }

    fn compare<T: PartialOrd>(self, a: T, b: T) -> Result<Value> {
        self.test(a, b).map(truth).ok_or_else(|| error!("this operator needs integers"))
    }

    /// `None` for an operator that is no comparison.
    #[inline]
    pub fn test<T: PartialOrd>(self, a: T, b: T) -> Option<bool> {
        Some(match self {
            Operator::Equal => a == b,
            Operator::NotEqual => a != b,
            Operator::Less => a < b,
            Operator::LessOrEqual => a <= b,
            Operator::Greater => a > b,
            Operator::GreaterOrEqual => a >= b,
            _ => return None,
        })
    }
}
