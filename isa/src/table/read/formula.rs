//! Reads a formula.

use super::scope::Scope;
use super::{Infix, Operator, Read, fault};
use crate::table::formula::{Formula, Operation, Packing};
use crate::table::word::is_word_byte;

/// Keeps the recursion in reading and solving shallow.
const MAX_LENGTH: usize = 400;

const PACKINGS: &[(&str, Packing)] = &[
    ("signed", Packing::Signed),
    ("top", Packing::Top),
    ("below", Packing::Below),
    ("above", Packing::Above),
    ("bytemask", Packing::ByteMask),
    ("thumb", Packing::Thumb),
];

const FUNCTIONS: &[(&str, Operation)] =
    &[("wrap", Operation::Wrap), ("bitmask", Operation::Bitmask), ("rotate", Operation::Rotate)];

/// Reads one formula off the front of `text`.
pub fn read<'t>(text: &mut &'t str, scope: &Scope<'t, '_>) -> Read<'t, Formula> {
    if text.len() > MAX_LENGTH {
        return fault(text, format!("a formula has at most {MAX_LENGTH} characters"));
    }
    Reader { text, scope }.binary(0)
}

/// Takes `token` off the front of `text`, if it is there.
pub fn take(text: &mut &str, token: &str) -> bool {
    text.trim_ascii_start().strip_prefix(token).map(|rest| *text = rest.trim_ascii_start()).is_some()
}

pub fn expect<'t>(text: &mut &'t str, token: &str) -> Read<'t, ()> {
    if take(text, token) { Ok(()) } else { fault(text, format!("`{token}` is missing here")) }
}

fn fold(operation: Operation, left: Formula, right: Formula) -> Formula {
    let is_constant = matches!((&left, &right), (Formula::Number(_), Formula::Number(_)));
    let formula = Formula::Binary(operation, Box::new([left, right]));
    formula.evaluate(0).filter(|_| is_constant).map_or(formula, Formula::Number)
}

struct Reader<'r, 't, 's> {
    text: &'r mut &'t str,
    scope: &'r Scope<'t, 's>,
}

impl<'t> Infix<'t> for Reader<'_, 't, '_> {
    type Value = Formula;

    fn rest(&mut self) -> &mut &'t str {
        *self.text = self.text.trim_ascii_start();
        self.text
    }

    fn join(&self, _: &'t str, operator: Operator, [left, right]: [Formula; 2]) -> Formula {
        fold(Operation::Infix(operator), left, right)
    }

    fn operand(&mut self) -> Read<'t, Formula> {
        self.scope.spend(self.text)?;
        if take(self.text, "-") {
            return Ok(fold(Operation::Infix(Operator::Subtract), Formula::Number(0), self.operand()?));
        }
        if take(self.text, "~") {
            return Ok(fold(Operation::Infix(Operator::Xor), self.operand()?, Formula::Number(-1)));
        }
        if take(self.text, "(") {
            let inner = self.binary(0)?;
            return expect(self.text, ")").map(|()| inner);
        }
        let name = atom(self.text);
        if take(self.text, "(") {
            let call = self.call(name)?;
            return expect(self.text, ")").map(|()| call);
        }
        if let Some((mut argument, outer)) = self.scope.argument(name) {
            return read(&mut argument, outer);
        }
        let number = name
            .strip_prefix("0x")
            .map_or_else(|| name.parse().ok(), |hex| u64::from_str_radix(hex, 16).ok());
        number.map_or_else(
            || self.scope.slot(name).map(Formula::Field),
            |number| Ok(Formula::Number(number as i64)),
        )
    }
}

impl<'t> Reader<'_, 't, '_> {
    fn call(&mut self, name: &'t str) -> Read<'t, Formula> {
        if let Some((_, packing)) = PACKINGS.iter().find(|(known, _)| *known == name) {
            return Ok(Formula::Unpack(*packing, self.scope.slot(atom(self.text))?));
        }
        let Some((_, operation)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else {
            return fault(name, format!("there is no function `{name}`"));
        };
        let left = self.binary(0)?;
        expect(self.text, ",")?;
        Ok(fold(*operation, left, self.binary(0)?))
    }
}

/// A number, a name or a slot.
fn atom<'t>(text: &mut &'t str) -> &'t str {
    let rest = text.trim_ascii_start();
    let length = rest.bytes().take_while(|&byte| is_word_byte(byte) || b":[]".contains(&byte)).count();
    *text = &rest[length..];
    &rest[..length]
}
