//! Reads a formula, with C's operators and Rust's order of them.

use super::scope::Scope;
use super::{Read, fault};
use crate::table::formula::{Formula, Operator, Packing};
use crate::table::word::is_word_byte;

/// Keeps the recursion in reading and solving shallow.
const MAX_LENGTH: usize = 400;

/// Each operator with how tightly it binds. A spelling comes before any that it begins with.
const OPERATORS: &[(&str, Operator, u8)] = &[
    ("||", Operator::Either, 1),
    ("&&", Operator::Both, 2),
    ("==", Operator::Equal, 3),
    ("!=", Operator::NotEqual, 3),
    ("<<", Operator::ShiftLeft, 7),
    (">>", Operator::ShiftRight, 7),
    ("<=", Operator::LessOrEqual, 3),
    ("<", Operator::Less, 3),
    ("|", Operator::Or, 4),
    ("^", Operator::Xor, 5),
    ("&", Operator::And, 6),
    ("+", Operator::Add, 8),
    ("-", Operator::Subtract, 8),
    ("*", Operator::Multiply, 9),
    ("/", Operator::Divide, 9),
    ("%", Operator::Modulo, 9),
];

const PACKINGS: &[(&str, Packing)] = &[
    ("signed", Packing::Signed),
    ("top", Packing::Top),
    ("below", Packing::Below),
    ("above", Packing::Above),
    ("bytemask", Packing::ByteMask),
    ("thumb", Packing::Thumb),
];

const FUNCTIONS: &[(&str, Operator)] =
    &[("wrap", Operator::Wrap), ("bitmask", Operator::Bitmask), ("rotate", Operator::Rotate)];

/// Reads one formula off the front of `text`.
pub fn read<'t>(text: &mut &'t str, scope: &Scope<'t, '_>) -> Read<'t, Formula> {
    if text.len() > MAX_LENGTH {
        return fault(text, format!("a formula has at most {MAX_LENGTH} characters"));
    }
    binary(text, scope, 0)
}

/// Takes `token` off the front of `text`, if it is there.
pub fn take(text: &mut &str, token: &str) -> bool {
    text.trim_ascii_start().strip_prefix(token).map(|rest| *text = rest.trim_ascii_start()).is_some()
}

pub fn expect<'t>(text: &mut &'t str, token: &str) -> Read<'t, ()> {
    if take(text, token) { Ok(()) } else { fault(text, format!("`{token}` is missing here")) }
}

fn join(operator: Operator, left: Formula, right: Formula) -> Formula {
    let formula = Formula::Binary(operator, Box::new([left, right]));
    let constant = matches!(&formula, Formula::Binary(_, sides) if matches!(**sides, [Formula::Number(_), Formula::Number(_)]));
    formula.evaluate(0).filter(|_| constant).map_or(formula, Formula::Number)
}

fn binary<'t>(text: &mut &'t str, scope: &Scope<'t, '_>, outer: u8) -> Read<'t, Formula> {
    let mut left = unary(text, scope)?;
    loop {
        *text = text.trim_ascii_start();
        match OPERATORS.iter().find(|(spelling, ..)| text.starts_with(spelling)) {
            Some(&(spelling, operator, binding)) if binding > outer => {
                take(text, spelling);
                left = join(operator, left, binary(text, scope, binding)?);
            }
            _ => return Ok(left),
        }
    }
}

fn unary<'t>(text: &mut &'t str, scope: &Scope<'t, '_>) -> Read<'t, Formula> {
    scope.spend(text)?;
    if take(text, "-") {
        return Ok(join(Operator::Subtract, Formula::Number(0), unary(text, scope)?));
    }
    if take(text, "~") {
        return Ok(join(Operator::Xor, unary(text, scope)?, Formula::Number(-1)));
    }
    if take(text, "(") {
        let inner = binary(text, scope, 0)?;
        return expect(text, ")").map(|()| inner);
    }
    let name = atom(text);
    if take(text, "(") {
        let call = call(name, text, scope)?;
        return expect(text, ")").map(|()| call);
    }
    if let Some((mut argument, outer)) = scope.argument(name) {
        return read(&mut argument, outer);
    }
    let number =
        name.strip_prefix("0x").map_or_else(|| name.parse().ok(), |hex| u64::from_str_radix(hex, 16).ok());
    number.map_or_else(|| scope.slot(name).map(Formula::Field), |number| Ok(Formula::Number(number as i64)))
}

fn call<'t>(name: &'t str, text: &mut &'t str, scope: &Scope<'t, '_>) -> Read<'t, Formula> {
    if let Some((_, packing)) = PACKINGS.iter().find(|(known, _)| *known == name) {
        return Ok(Formula::Unpack(*packing, scope.slot(atom(text))?));
    }
    let Some((_, operator)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else {
        return fault(name, format!("there is no function `{name}`"));
    };
    let left = binary(text, scope, 0)?;
    expect(text, ",")?;
    Ok(join(*operator, left, binary(text, scope, 0)?))
}

/// A number, a name or a slot.
fn atom<'t>(text: &mut &'t str) -> &'t str {
    let rest = text.trim_ascii_start();
    let length = rest.bytes().take_while(|&byte| is_word_byte(byte) || b":[]".contains(&byte)).count();
    *text = &rest[length..];
    &rest[..length]
}
