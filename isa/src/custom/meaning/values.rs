//! Gives each expression of a `does` line its meaning, its width and its sign.

use super::{Place, Value};
use crate::custom::expression::{Expression, Kind};
use crate::custom::{Settings, State, Storage};
use crate::table::Operator;
use crate::table::{Read, fault};
use crate::uop::IntOp;
use crate::{Isa, RowId};

#[derive(Clone, Copy, Debug, Default)]
pub struct Type {
    /// Known for what is stored or sliced, and unknown for the results of arithmetic.
    pub bits: Option<u8>,
    pub signed: bool,
    /// Whether it depends on more than the instruction's own bits.
    pub dynamic: bool,
}

impl Type {
    fn stored(bits: u8) -> Type {
        Type { bits: Some(bits), signed: false, dynamic: true }
    }
}

/// What the names mean inside one row.
pub struct Names<'t, 's> {
    isa: &'t Isa,
    row: RowId,
    state: &'s State,
    settings: &'s Settings,
    /// Those in scope, each with its number.
    pub locals: Vec<(&'t str, usize, Type)>,
}

fn int(op: IntOp, a: Value, b: Value) -> Value {
    Value::Int(op, Box::new([a, b]))
}

fn test(op: IntOp, a: Value, b: Value) -> Value {
    Value::Test(op, Box::new([a, b]))
}

/// 1 for anything but 0.
pub fn truth(value: Value) -> Value {
    if matches!(value, Value::Test(..)) { value } else { test(IntOp::NotEqual, value, Value::Number(0)) }
}

fn register(first: &Storage, count: usize, index: Value) -> (Place, Type) {
    (Place::Register { first: first.slot, count, index: Box::new(index) }, Type::stored(first.bits))
}

impl<'t, 's> Names<'t, 's> {
    pub fn new(isa: &'t Isa, row: RowId, state: &'s State, settings: &'s Settings) -> Self {
        Names { isa, row, state, settings, locals: Vec::new() }
    }

    /// `None` for what cannot be assigned to.
    pub fn place(&self, expression: &Expression<'t>) -> Read<'t, Option<(Place, Type)>> {
        match &expression.kind {
            Kind::Name(name) => Ok(match self.locals.iter().rfind(|(own, ..)| own == name) {
                Some(&(_, number, kind)) => Some((Place::Local(number), kind)),
                None if self.isa.operand_value(self.row, name).is_some() => None,
                None => self.state.register(name).map(|only| register(only, 1, Value::Number(0))),
            }),
            Kind::Index(parts) => match &parts[..] {
                [Expression { kind: Kind::Name(name), .. }, index] => self.element(name, index),
                _ => Ok(None),
            },
            _ => Ok(None),
        }
    }

    /// `R[d]` or `mem32[address]`.
    fn element(&self, name: &'t str, index: &Expression<'t>) -> Read<'t, Option<(Place, Type)>> {
        if let Some(file) = self.state.file(name) {
            let (value, kind) = self.value(index)?;
            if kind.dynamic {
                return fault(index.text, "a register's number has to come from the instruction's own bits");
            }
            if matches!(value, Value::Number(number) if number >= file.len() as u64) {
                return fault(index.text, format!("`{name}` has only {} registers", file.len()));
            }
            return Ok(Some(register(&file[0], file.len(), value)));
        }
        match name.strip_prefix("mem").and_then(|bits| bits.parse::<u8>().ok()) {
            Some(bits @ (8 | 16 | 32 | 64)) if bits / 8 >= self.settings.word_size => {
                let address = Box::new(self.value(index)?.0);
                Ok(Some((Place::Memory { bytes: bits / 8, address }, Type::stored(bits))))
            }
            Some(_) => {
                fault(name, "memory is read and written 8, 16, 32 or 64 bits at a time, in whole addresses")
            }
            None => Ok(None),
        }
    }

    pub fn value(&self, expression: &Expression<'t>) -> Read<'t, (Value, Type)> {
        if let Some((place, kind)) = self.place(expression)? {
            return Ok((Value::Place(place), kind));
        }
        match &expression.kind {
            Kind::Number(number) => {
                let bits = Some(number.checked_ilog2().unwrap_or(0) as u8 + 1);
                Ok((Value::Number(*number), Type { bits, ..Type::default() }))
            }
            Kind::Name(name) => self.name(name),
            Kind::Index(parts) => self.slice(&parts[0], &parts[1], &parts[parts.len() - 1]),
            Kind::Call(name, arguments) => self.call(name, arguments),
            Kind::Unary(sign, operand) => {
                let (value, Type { dynamic, .. }) = self.value(operand)?;
                let negative = Type { bits: None, signed: true, dynamic };
                Ok(match sign {
                    '-' => (int(IntOp::Sub, Value::Number(0), value), negative),
                    '~' => (int(IntOp::Xor, value, Value::Number(u64::MAX)), negative),
                    _ => (test(IntOp::Equal, value, Value::Number(0)), Type { dynamic, ..Type::stored(1) }),
                })
            }
            Kind::Binary(operator, sides) => {
                Ok(binary(*operator, self.value(&sides[0])?, self.value(&sides[1])?))
            }
        }
    }

    fn name(&self, name: &'t str) -> Read<'t, (Value, Type)> {
        if let Some(operand) = self.isa.operand_value(self.row, name) {
            let kind = Type { bits: operand.bits(), signed: operand.can_be_negative(), dynamic: false };
            return Ok((Value::Operand(operand), kind));
        }
        match name {
            "pc" | "next" => Ok((Value::Address { next: name == "next" }, Type::default())),
            _ if self.state.file(name).is_some() => {
                fault(name, format!("say which register, as in `{name}[0]`"))
            }
            _ => fault(name, format!("`{name}` is no field, operand, register or local value of this row")),
        }
    }

    fn slice(
        &self,
        of: &Expression<'t>,
        high: &Expression<'t>,
        low: &Expression<'t>,
    ) -> Read<'t, (Value, Type)> {
        let (value, kind) = self.value(of)?;
        let width = kind.bits.filter(|_| !kind.signed).unwrap_or(64);
        let (high, low) = match (&high.kind, &low.kind) {
            (Kind::Number(bit), _) if *bit >= width.into() => {
                return fault(high.text, format!("`{}` has only {width} bits", of.text));
            }
            (Kind::Number(high), Kind::Number(low)) if high >= low => (*high as u8, *low as u8),
            _ => return fault(high.text, "bits are chosen by numbers, the higher first, as in `[15:8]`"),
        };
        let shifted = if low == 0 { value } else { int(IntOp::ShiftRight, value, Value::Number(low.into())) };
        let bits = high - low + 1;
        Ok((
            Value::Extend { of: Box::new(shifted), bits, signed: false },
            Type { bits: Some(bits), signed: false, ..kind },
        ))
    }

    fn call(&self, name: &'t str, arguments: &[Expression<'t>]) -> Read<'t, (Value, Type)> {
        let sized = |argument: &Expression<'t>| match self.value(argument)? {
            (value, kind @ Type { bits: Some(bits), .. }) if !matches!(value, Value::Number(_)) => {
                Ok((Box::new(value), bits, kind))
            }
            _ => fault(
                argument.text,
                "the width of this is not known: give it one with a slice, as in `[15:0]`",
            ),
        };
        match (name, arguments) {
            ("signed", [argument]) => {
                let (of, bits, kind) = sized(argument)?;
                Ok((Value::Extend { of, bits, signed: true }, Type { signed: true, ..kind }))
            }
            ("join", [_, _, ..]) => {
                arguments.iter().try_fold((Value::Number(0), Type::default()), |(high, above), part| {
                    let (of, bits, kind) = sized(part)?;
                    let total = above.bits.unwrap_or(0) + bits;
                    if total > 64 {
                        return fault(part.text, "a value has at most 64 bits");
                    }
                    let high = int(IntOp::ShiftLeft, high, Value::Number(bits.into()));
                    let kind =
                        Type { bits: Some(total), signed: false, dynamic: above.dynamic || kind.dynamic };
                    Ok((int(IntOp::Or, high, Value::Extend { of, bits, signed: false }), kind))
                })
            }
            ("input", _) => fault(name, "`input()` is assigned straight to a register"),
            _ => fault(name, "the functions are `signed(value)` and `join(high, low, ...)`"),
        }
    }
}

fn binary(operator: Operator, (a, left): (Value, Type), (b, right): (Value, Type)) -> (Value, Type) {
    let (signed, dynamic) = (left.signed || right.signed, left.dynamic || right.dynamic);
    let number = |value, signed| (value, Type { bits: None, signed, dynamic });
    let flag = |value| (value, Type { dynamic, ..Type::stored(1) });
    match operator {
        Operator::Either => flag(int(IntOp::Or, truth(a), truth(b))),
        Operator::Both => flag(int(IntOp::And, truth(a), truth(b))),
        Operator::Equal => flag(test(IntOp::Equal, a, b)),
        Operator::NotEqual => flag(test(IntOp::NotEqual, a, b)),
        Operator::Less => flag(test(IntOp::Less(signed), a, b)),
        Operator::LessOrEqual => flag(test(IntOp::LessOrEqual(signed), a, b)),
        Operator::Greater => flag(test(IntOp::Less(signed), b, a)),
        Operator::GreaterOrEqual => flag(test(IntOp::LessOrEqual(signed), b, a)),
        Operator::Or => number(int(IntOp::Or, a, b), signed),
        Operator::Xor => number(int(IntOp::Xor, a, b), signed),
        Operator::And => number(int(IntOp::And, a, b), left.signed && right.signed),
        Operator::ShiftLeft => number(int(IntOp::ShiftLeft, a, b), left.signed),
        Operator::ShiftRight if left.signed => number(int(IntOp::ShiftRightSigned, a, b), true),
        Operator::ShiftRight => number(int(IntOp::ShiftRight, a, b), false),
        Operator::Add => number(int(IntOp::Add, a, b), signed),
        Operator::Subtract => number(int(IntOp::Sub, a, b), true),
        Operator::Multiply => number(int(IntOp::Mul, a, b), signed),
        Operator::Divide => number(int(IntOp::Div(signed), a, b), signed),
        Operator::Remainder => number(Value::Remainder { signed, sides: Box::new([a, b]) }, left.signed),
    }
}
