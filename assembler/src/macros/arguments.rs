//! Splits a call into arguments.
//!
//! A comma ends an argument, and so does a space unless an operator is next to it: `a + 1 b` is two.
//! Parentheses and quotes protect both. Square brackets protect only spaces, so `[x0, #8]` is two.

use std::borrow::Cow;

use addend_syntax::{Loc, nearest_name};
use smallvec::SmallVec;

use super::Macro;
use crate::assembler::Assembler;
use crate::codes;
use crate::problem::{Problem, Result};
use crate::text::{Cursor, Dialect, is_name_byte, is_space, show};

#[derive(Clone, Debug, Default)]
pub struct Argument<'t> {
    pub text: Cow<'t, [u8]>,
    pub loc: Loc,
}

pub type Arguments<'t> = SmallVec<[Argument<'t>; 12]>;

impl Argument<'_> {
    pub fn into_owned(self) -> Argument<'static> {
        Argument { text: self.text.into_owned().into(), loc: self.loc }
    }
}

impl Assembler<'_> {
    /// The value of each parameter of `called`, in order.
    pub(super) fn bind_arguments<'t>(
        &mut self,
        called: &'t Macro,
        cursor: &mut Cursor<'t>,
    ) -> Result<Arguments<'t>> {
        if called.body.has_numbered_arguments(self.dialect) {
            return self.argument_list(cursor);
        }
        let parameters = &called.body.parameters;
        let error = |loc, message: String| {
            Problem::error(codes::BAD_MACRO, loc, message)
                .with_related(called.loc, "the macro is defined here")
        };
        let mut arguments: Arguments = parameters.iter().map(|_| Argument::default()).collect();
        let mut next = 0;
        while !cursor.at_end() {
            let takes_rest = parameters.get(next).is_some_and(|it| it.takes_rest);
            let start = cursor.at;
            if let Some((name, loc)) = keyword(cursor) {
                // In `ldr =value`, as an argument, the sign belongs to the value.
                let leans_right = is_space(cursor.text[cursor.at - 2]) && !is_space(cursor.byte(0));
                match parameters.iter().position(|it| it.name.as_bytes() == name) {
                    Some(index) => next = index,
                    None if takes_rest || leans_right => cursor.at = start,
                    None => {
                        let nearest = nearest_name(&show(name), parameters.iter().map(|it| it.name.as_str()));
                        let message = format!("`{}` has no parameter called `{}`", called.name, show(name));
                        return Err(error(loc, message).suggesting(nearest));
                    }
                }
            }
            let Some(parameter) = parameters.get(next) else {
                let loc = cursor.loc(start..cursor.text.len());
                let plural = if parameters.len() == 1 { "" } else { "s" };
                let count = format!("`{}` takes {} argument{plural}", called.name, parameters.len());
                return Err(error(loc, format!("{count}, so `{}` is too much", show(cursor.rest()))));
            };
            arguments[next] = if parameter.takes_rest { rest(cursor) } else { self.argument(cursor)? };
            next += 1;
            cursor.eat(b',');
        }
        for (argument, parameter) in arguments.iter_mut().zip(parameters).filter(|(it, _)| it.text.is_empty())
        {
            if parameter.is_required {
                let message = format!("`{}` needs a value for `{}`", called.name, parameter.name);
                return Err(error(cursor.statement(), message));
            }
            *argument = Argument { text: Cow::Borrowed(&parameter.default.text), loc: parameter.default.loc };
        }
        Ok(arguments)
    }

    pub(super) fn argument_list<'t>(&mut self, cursor: &mut Cursor<'t>) -> Result<Arguments<'t>> {
        let mut arguments = Arguments::new();
        while !cursor.at_end() {
            arguments.push(self.argument(cursor)?);
            cursor.eat(b',');
        }
        Ok(arguments)
    }

    pub(super) fn argument<'t>(&mut self, cursor: &mut Cursor<'t>) -> Result<Argument<'t>> {
        let first = cursor.peek();
        let start = cursor.at;
        if self.macros.is_alternate {
            if cursor.eat(b'%') {
                let text = self.number(cursor)?.to_string().into_bytes().into();
                return Ok(Argument { text, loc: cursor.since(start) });
            }
            if first == b'<'
                && let Some(text) = bracketed(cursor)
            {
                return Ok(Argument { text: text.into(), loc: cursor.loc(start + 1..cursor.at - 1) });
            }
        }
        if first == b'"' {
            cursor.string()?;
            if !is_name_byte(cursor.byte(0)) {
                let inside =
                    if self.macros.is_alternate { start..cursor.at } else { start + 1..cursor.at - 1 };
                return Ok(Argument { text: cursor.text[inside.clone()].into(), loc: cursor.loc(inside) });
            }
            cursor.at = start;
        }
        let text = bare(cursor, self.dialect, self.macros.joins_signs)?;
        Ok(Argument { text, loc: cursor.since(start) })
    }
}

/// Takes the `name=` of a keyword argument.
fn keyword<'t>(cursor: &mut Cursor<'t>) -> Option<(&'t [u8], Loc)> {
    let start = cursor.at;
    let (name, loc) = cursor.word();
    if name.first().is_some_and(|first| !first.is_ascii_digit()) && cursor.eat(b'=') && cursor.byte(0) != b'='
    {
        return Some((name, loc));
    }
    cursor.at = start;
    None
}

fn rest<'t>(cursor: &mut Cursor<'t>) -> Argument<'t> {
    let start = cursor.token_start();
    Argument { text: cursor.rest().into(), loc: cursor.since(start) }
}

/// The text of `<...>`, in which `!` protects the next character.
fn bracketed(cursor: &mut Cursor) -> Option<Vec<u8>> {
    let (mut text, mut depth) = (Vec::new(), 0_usize);
    let mut bytes = cursor.text.iter().enumerate().skip(cursor.at + 1);
    loop {
        match bytes.next()? {
            (at, b'>') if depth == 0 => {
                cursor.at = at + 1;
                return Some(text);
            }
            (_, b'!') => text.push(*bytes.next()?.1),
            (_, &byte) => {
                depth = depth + usize::from(byte == b'<') - usize::from(byte == b'>');
                text.push(byte);
            }
        }
    }
}

/// An argument with no quotes around it. The spaces next to its operators are dropped.
fn bare<'t>(cursor: &mut Cursor<'t>, dialect: Dialect, joins_signs: bool) -> Result<Cow<'t, [u8]>> {
    let is_operator = |byte: u8| b"+-~/*=|^&!<>".contains(&byte);
    let (mut joined, mut run) = (Vec::new(), cursor.at);
    let (mut parentheses, mut brackets) = (0_usize, 0_usize);
    while cursor.at < cursor.text.len() {
        match cursor.byte(0) {
            b',' if parentheses == 0 => break,
            b'(' => parentheses += 1,
            b')' => parentheses = parentheses.saturating_sub(1),
            b'[' => brackets += 1,
            b']' => brackets = brackets.saturating_sub(1),
            b'"' => {
                cursor.string()?;
                continue;
            }
            b'\'' if cursor.at + 1 < cursor.text.len() => {
                cursor.character()?;
                continue;
            }
            byte if is_space(byte) && parentheses + brackets == 0 => {
                let end = cursor.at;
                let (before, after) = (cursor.text[end - 1], cursor.peek());
                let is_remainder = after == b'%' && is_space(cursor.byte(1)) || before == b'%';
                let joins = is_operator(before) || is_operator(after) || is_remainder || before == b'#';
                let is_by_sign = b"#{}:".contains(&after) || b"{:".contains(&before);
                if after == b',' || !joins && dialect != Dialect::Apple && !(joins_signs && is_by_sign) {
                    cursor.at = end;
                    break;
                }
                if joins {
                    joined.extend_from_slice(&cursor.text[run..end]);
                    run = cursor.at;
                }
                continue;
            }
            _ => {}
        }
        cursor.at += 1;
    }
    let last = &cursor.text[run..cursor.at];
    Ok(if joined.is_empty() { last.into() } else { [&joined, last].concat().into() })
}
