//! Reads expressions, with the precedence of GNU as or of Apple's assembler. Neither is C's.

use std::ops::RangeInclusive;

use addend_syntax::Loc;
use smol_str::SmolStr;

use super::{Expr, Node, Operator};
use crate::assembler::Assembler;
use crate::problem::{Problem, Result};
use crate::symbols::Meaning;
use crate::text::{Cursor, Dialect, is_name_byte, name_end, show};
use crate::{codes, limits};

/// GNU as 2.40, as `.gasversion.` gives it. `.ifdef` does not find that name, as in LLVM.
const GNU_VERSION: i64 = 24000;

/// What one expression has gathered so far.
#[derive(Default)]
struct Reading {
    depth: u32,
    /// Whether it is the condition of an `.if`.
    is_condition: bool,
    /// Whether it has a bitwise operator, a number with all 64 bits, or a name for a mask.
    is_mask: bool,
    /// The `PAGE` of `name@PAGE`, or the `GOT` of `name(GOT)`, in lower case.
    modifier: Option<(SmolStr, Loc)>,
}

/// An expression, and the name and place of the modifier in it.
pub type Modified = (Expr, Option<(SmolStr, Loc)>);

#[inline]
pub fn unmodified((expr, modifier): Modified) -> Result<Expr> {
    let Some((name, loc)) = modifier else { return Ok(expr) };
    Err(Problem::error(codes::BAD_OPERAND, loc, format!("the modifier `{name}` cannot be used here")))
}

impl Assembler<'_> {
    /// Reads an expression. It is a number if enough is known by now.
    #[inline]
    pub fn expression(&mut self, cursor: &mut Cursor) -> Result<Expr> {
        self.modified_expression(cursor).and_then(unmodified)
    }

    /// Reads an expression in which one symbol may have a relocation modifier after it.
    pub fn modified_expression(&mut self, cursor: &mut Cursor) -> Result<Modified> {
        Ok(self.simplified(cursor, false)?.0)
    }

    /// As [`Self::modified_expression`], for a value that nothing needs before layout.
    pub fn stored_expression(&mut self, cursor: &mut Cursor) -> Result<Modified> {
        Ok(self.simplified(cursor, true)?.0)
    }

    /// Reads an expression, and says whether it is a mask. It `can_wait` if nothing needs it before layout.
    #[inline]
    pub fn simplified(&mut self, cursor: &mut Cursor, can_wait: bool) -> Result<(Modified, bool)> {
        let (mut reading, nodes) = (Reading::default(), self.nodes.len());
        let expr = self.binary(cursor, &mut reading, 0)?;
        let expr = self.simplify(expr, can_wait);
        if let Expr::Number(_) = expr {
            self.nodes.truncate(nodes);
        }
        Ok(((expr, reading.modifier), reading.is_mask))
    }

    /// Reads an expression whose value has to be known at this point of the file.
    pub fn number(&mut self, cursor: &mut Cursor) -> Result<i64> {
        let start = cursor.token_start();
        if let Some(number) = cursor.lone_decimal() {
            return Ok(number);
        }
        match self.expression(cursor)? {
            Expr::Number(number) => Ok(number),
            expr => self.evaluate_number(expr, cursor.since(start)),
        }
    }

    /// As [`Self::number`], but names that have no value may be compared, as in `.if \register == x0`.
    /// Such a name, or a label, equals no number.
    pub fn condition(&mut self, cursor: &mut Cursor) -> Result<i64> {
        let start = cursor.token_start();
        let mut reading = Reading { is_condition: true, ..Reading::default() };
        let expr = self.binary(cursor, &mut reading, 0)?;
        let expr = unmodified((self.simplify(expr, false), reading.modifier))?;
        self.evaluate_number(expr, cursor.since(start))
    }

    /// Reads a number, which is `what` and has to be in `range`.
    pub fn number_in(&mut self, cursor: &mut Cursor, what: &str, range: RangeInclusive<i64>) -> Result<i64> {
        cursor.eat(b'#');
        let start = cursor.token_start();
        let number = self.number(cursor)?;
        if range.contains(&number) {
            return Ok(number);
        }
        let wanted = match range.into_inner() {
            (least, i64::MAX) => format!("at least {least}"),
            (least, most) => format!("from {least} to {most}"),
        };
        Err(Problem::error(
            codes::OUT_OF_RANGE,
            cursor.since(start),
            format!("{what} is {number}, but has to be {wanted}"),
        ))
    }

    /// `left operator right`, folded where that takes no search.
    pub fn combine(&mut self, operator: Operator, left: Expr, right: Expr) -> Expr {
        match (left, operator, right) {
            (Expr::Number(left), _, Expr::Number(right))
                if let Some(number) = operator.apply(left, right) =>
            {
                Expr::Number(number)
            }
            (Expr::Symbol(symbol, offset), Operator::Add, Expr::Number(number))
            | (Expr::Number(number), Operator::Add, Expr::Symbol(symbol, offset)) => {
                Expr::Symbol(symbol, offset.wrapping_add(number))
            }
            (Expr::Symbol(symbol, offset), Operator::Subtract, Expr::Number(number)) => {
                Expr::Symbol(symbol, offset.wrapping_sub(number))
            }
            _ => {
                self.nodes.push(Node { operator, left, right });
                Expr::Node(self.nodes.len() as u32 - 1)
            }
        }
    }

    fn binary(&mut self, cursor: &mut Cursor, reading: &mut Reading, above: u8) -> Result<Expr> {
        let mut left = self.unary(cursor, reading)?;
        loop {
            let end = cursor.at;
            let next = self.operator(cursor).filter(|&(operator, _)| self.precedence(operator) > above);
            let Some((operator, len)) = next else {
                cursor.at = end;
                return Ok(left);
            };
            cursor.at += len;
            reading.is_mask |= operator.is_bitwise();
            let start = cursor.token_start();
            let right = self.binary(cursor, reading, self.precedence(operator))?;
            if matches!(operator, Operator::Divide | Operator::Remainder) && right == Expr::Number(0) {
                return Err(Problem::error(codes::BAD_EXPRESSION, cursor.since(start), "division by zero"));
            }
            left = match (left, operator, right) {
                (Expr::Symbol(one, 0), Operator::Equal | Operator::NotEqual, Expr::Symbol(other, 0))
                    if reading.is_condition
                        && ![one, other].iter().any(|name| self.symbols[*name].is_defined()) =>
                {
                    self.combine(operator, Expr::Number(0), Expr::Number((one != other).into()))
                }
                (Expr::Symbol(name, 0), Operator::Equal | Operator::NotEqual, Expr::Number(_))
                | (Expr::Number(_), Operator::Equal | Operator::NotEqual, Expr::Symbol(name, 0))
                    if reading.is_condition
                        && !self.symbols[name].name.is_empty()
                        && matches!(self.symbols[name].meaning, Meaning::Undefined | Meaning::Label(_)) =>
                {
                    self.combine(operator, Expr::Number(0), Expr::Number(1))
                }
                _ => self.combine(operator, left, right),
            };
        }
    }

    /// The next operator and its length.
    #[inline]
    fn operator(&self, cursor: &mut Cursor) -> Option<(Operator, usize)> {
        use Operator::*;
        Some(match (cursor.peek(), cursor.byte(1)) {
            (b'+', _) => (Add, 1),
            (b'-', _) => (Subtract, 1),
            (b'*', _) => (Multiply, 1),
            (b'/', _) => (Divide, 1),
            (b'%', _) => (Remainder, 1),
            (b'^', _) => (Xor, 1),
            (b'<', b'<') => (ShiftLeft, 2),
            (b'>', b'>') if self.dialect == Dialect::Apple => (ShiftRightSigned, 2),
            (b'>', b'>') => (ShiftRight, 2),
            (b'<', b'=') => (LessOrEqual, 2),
            (b'>', b'=') => (GreaterOrEqual, 2),
            (b'=', b'=') => (Equal, 2),
            (b'!', b'=') | (b'<', b'>') => (NotEqual, 2),
            (b'<', _) => (Less, 1),
            (b'>', _) => (Greater, 1),
            (b'&', b'&') => (Both, 2),
            (b'|', b'|') => (Either, 2),
            (b'&', _) => (And, 1),
            (b'|', _) => (Or, 1),
            // With nothing after it, `!` asks for write-back.
            (b'!', next) if !matches!(next, 0 | b',') => (OrNot, 1),
            _ => return None,
        })
    }

    fn precedence(&self, operator: Operator) -> u8 {
        use Operator::*;
        let (gnu, apple) = match operator {
            Either => (1, 1),
            Both => (2, 1),
            Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual => (3, 3),
            Add | Subtract => (4, 5),
            Or | OrNot | And | Xor => (5, 2),
            ShiftLeft | ShiftRight | ShiftRightSigned => (6, 4),
            Multiply | Divide | Remainder => (6, 6),
        };
        if self.dialect == Dialect::Apple { apple } else { gnu }
    }

    fn unary(&mut self, cursor: &mut Cursor, reading: &mut Reading) -> Result<Expr> {
        match cursor.peek() {
            b'0'..=b'9' => self.number_or_numeric_label(cursor, reading),
            b'\'' => Ok(Expr::Number(cursor.character()?.into())),
            b'(' | b'[' | b'-' | b'+' | b'~' | b'!' => {
                deeper(cursor, reading, |cursor, reading| self.prefixed(cursor, reading))
            }
            _ => self.symbol_reference(cursor, reading),
        }
    }

    fn prefixed(&mut self, cursor: &mut Cursor, reading: &mut Reading) -> Result<Expr> {
        let prefix = cursor.byte(0);
        cursor.at += 1;
        if let b'(' | b'[' = prefix {
            let inner = self.binary(cursor, reading, 0)?;
            cursor.expect(if prefix == b'(' { b')' } else { b']' })?;
            self.modifier_suffix(cursor, reading);
            return Ok(inner);
        }
        let operand = self.unary(cursor, reading)?;
        reading.is_mask |= prefix == b'~';
        Ok(match prefix {
            b'-' => self.combine(Operator::Subtract, Expr::Number(0), operand),
            b'~' => self.complement(operand),
            b'!' => {
                let is_zero = self.combine(Operator::Equal, operand, Expr::Number(0));
                self.combine(Operator::And, is_zero, Expr::Number(1))
            }
            _ => operand,
        })
    }

    fn number_or_numeric_label(&mut self, cursor: &mut Cursor, reading: &mut Reading) -> Result<Expr> {
        let start = cursor.at;
        let digits = cursor.text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let suffix = cursor.byte(digits);
        if matches!(suffix, b'f' | b'b' | b'$') && !is_name_byte(cursor.byte(digits + 1)) {
            cursor.at += digits + 1;
            let symbol = self.numeric_reference(&cursor.text[start..cursor.at], cursor.since(start))?;
            self.modifier_suffix(cursor, reading);
            return Ok(Expr::Symbol(symbol, 0));
        }
        let number = u64::try_from(cursor.integer()?).map_err(|_| {
            let message = format!("`{}` needs more than 64 bits", show(&cursor.text[start..cursor.at]));
            Problem::error(codes::OUT_OF_RANGE, cursor.since(start), message)
        })?;
        if self.dialect == Dialect::Apple {
            self.modifier_suffix(cursor, reading);
        }
        reading.is_mask |= number >> 63 != 0;
        Ok(Expr::Number(number as i64))
    }

    fn symbol_reference(&mut self, cursor: &mut Cursor, reading: &mut Reading) -> Result<Expr> {
        let (name, loc) = cursor.name("an expression")?;
        if *name == *b"." {
            return Ok(self.structure_offset().unwrap_or_else(|| Expr::Symbol(self.label_here(loc), 0)));
        }
        if *name == *b".gasversion." {
            return Ok(Expr::Number(GNU_VERSION));
        }
        let symbol = self.symbols.named(&name, loc);
        self.mention(symbol, loc);
        self.modifier_suffix(cursor, reading);
        let entry = &mut self.symbols[symbol];
        reading.is_mask |= entry.is_mask;
        if let Some(history) = &mut self.history {
            history.use_value(entry.assigned);
        }
        match &entry.meaning {
            Meaning::Value(Expr::Number(number)) if !entry.is_weak() => Ok(Expr::Number(*number)),
            Meaning::Formula(formula) => {
                let formula = formula.clone();
                let mentions = self.mentions.len();
                let expr = deeper(cursor, reading, |_, reading| {
                    self.binary(&mut Cursor::new(&formula.text, formula.base), reading, 0)
                });
                self.mentions.truncate(mentions);
                self.spend(formula.text.len() as u64 + 64, loc)?;
                expr
            }
            _ => {
                entry.is_captured = true;
                Ok(Expr::Symbol(symbol, 0))
            }
        }
    }

    fn modifier_suffix(&self, cursor: &mut Cursor, reading: &mut Reading) {
        let mut ahead = cursor.clone();
        let opener = ahead.peek();
        if opener != b'@' && (opener != b'(' || self.dialect != Dialect::Arm) {
            return;
        }
        // Elsewhere, a space and `@` are most likely a comment that was meant for 32-bit Arm.
        if opener == b'@' && ahead.at > cursor.at && self.dialect != Dialect::Apple {
            return;
        }
        let range = ahead.at + 1..name_end(cursor.text, ahead.at + 1);
        if range.is_empty() || opener == b'(' && cursor.text.get(range.end) != Some(&b')') {
            return;
        }
        cursor.at = range.end + usize::from(opener == b'(');
        let name = show(&cursor.text[range.clone()]).to_ascii_lowercase();
        reading.modifier = Some((name.into(), cursor.loc(range)));
    }
}

fn deeper(
    cursor: &mut Cursor,
    reading: &mut Reading,
    read: impl FnOnce(&mut Cursor, &mut Reading) -> Result<Expr>,
) -> Result<Expr> {
    if reading.depth >= limits::EXPRESSION_DEPTH {
        let message =
            format!("this expression is nested past the limit of {} levels", limits::EXPRESSION_DEPTH);
        return Err(Problem::error(codes::LIMIT, cursor.statement(), message));
    }
    reading.depth += 1;
    let expr = read(cursor, reading);
    reading.depth -= 1;
    expr
}
