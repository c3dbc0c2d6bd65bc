//! Answers a table's questions about the names and expressions in an instruction.

use std::ops::Range;

use addend_isa::{Format, Operands, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{Instruction, Operand};
use crate::assembler::Assembler;
use crate::expression::Expr;
use crate::problem::{Problem, Result};
use crate::symbols::Meaning;
use crate::text::{Cursor, is_name_byte, lowercase};
use crate::{apple, codes};

pub struct Reading<'r, 'a> {
    pub assembler: &'r mut Assembler<'a>,
    pub text: &'r [u8],
    pub base: u32,
    pub operands: &'r mut SmallVec<[Operand; 2]>,
    /// The fault in the last expression that could not be read.
    pub problem: Option<Problem>,
}

impl Operands for Reading<'_, '_> {
    #[inline]
    fn register_alias(&self, name: &[u8]) -> Option<SmolStr> {
        self.assembler.aliases.get(name).map(|alias| alias.register.clone())
    }

    fn is_symbol(&mut self, range: Range<usize>) -> bool {
        let (this, name) = (&mut *self.assembler, &self.text[range]);
        let symbol = this.symbols.find(name);
        this.history.iter_mut().filter(|_| symbol.is_some()).for_each(|history| history.note_look());
        symbol.is_some_and(|symbol| this.symbols[symbol].is_defined())
            || !this.encoders.is_trying && this.register_labels().contains(name)
    }

    fn expression(&mut self, at: usize) -> Option<(Value, usize)> {
        let id = match self.operands.iter().position(|operand| operand.range.start == at) {
            Some(id) => id,
            None => {
                let operand = self.assembler.operand(&mut Cursor { text: self.text, base: self.base, at });
                self.operands.push(operand.map_err(|problem| self.problem = Some(problem)).ok()?);
                self.operands.len() - 1
            }
        };
        let Operand { range, expr, modifier } = &self.operands[id];
        let value = match expr {
            Expr::Number(number) if modifier.is_empty() => Value::Number(*number),
            _ => Value::Symbolic { modifier: modifier.clone(), id: id as u32 },
        };
        Some((value, range.end))
    }
}

impl Assembler<'_> {
    /// The names of registers that start a line of this file as labels, which may be used before that line.
    fn register_labels(&self) -> &FxHashSet<Box<[u8]>> {
        self.encoders.register_labels.get_or_init(|| {
            let (text, isa) = (&self.sources.root().text, self.environment.mode.isa());
            let labels = memchr::memchr_iter(b':', text).filter_map(|end| {
                let start = end - text[..end].iter().rev().take_while(|byte| is_name_byte(**byte)).count();
                let before = text[..start].iter().rfind(|byte| !b" \t".contains(byte));
                before.is_none_or(|byte| b"\r\n".contains(byte)).then(|| &text[start..end])
            });
            labels.filter(|name| isa.is_register(name)).map(Box::from).collect()
        })
    }

    /// An expression, with a modifier before it as in `:lo12:name`, or after its symbol as in `name@PAGE`.
    fn operand(&mut self, cursor: &mut Cursor) -> Result<Operand> {
        let start = cursor.at;
        if self.target.custom().is_some() && cursor.eat(b'%') {
            let (modifier, expr) = self.percent_modifier(cursor)?;
            return Ok(Operand { range: start..cursor.at, expr, modifier });
        }
        let mut modifier = SmolStr::default();
        let is_wrapped = cursor.text[start..].starts_with(b"(:");
        cursor.at += usize::from(is_wrapped);
        if cursor.eat(b':') {
            modifier = crate::symbols::to_name(&lowercase(cursor.word().0));
            cursor.expect(b':')?;
            cursor.eat(b'#');
        }
        let (expr, suffix) = self.modified_expression(cursor)?;
        if is_wrapped {
            cursor.expect(b')')?;
        }
        if let Some((name, loc)) = suffix {
            modifier = match apple::modifier(&name) {
                Some(own) if self.format == Format::MachO => SmolStr::new_static(own),
                Some(own) => {
                    let spelling =
                        if own.is_empty() { "the bare name".to_owned() } else { format!("`:{own}:name`") };
                    let message =
                        format!("this modifier is Apple's: use {spelling}, or `--target arm64-apple-macos`");
                    return Err(Problem::error(codes::BAD_OPERAND, loc, message));
                }
                // A linker decides for itself which calls need a PLT entry.
                None if name == "plt" => modifier,
                None => name,
            };
        }
        Ok(Operand { range: start..cursor.at, expr, modifier })
    }

    /// Keeps the mentions of real symbols, not of keywords that were tried as one, and notes register aliases.
    pub(super) fn record_operands(&mut self, instruction: &Instruction, symbolic: Option<Range<usize>>) {
        if self.index.is_none() || instruction.is_rewritten {
            return self.mentions.clear();
        }
        let used = symbolic.map(|range| instruction.loc_of(range));
        let symbols = &self.symbols;
        self.mentions.retain(|&(symbol, loc)| {
            matches!(symbols[symbol].meaning, Meaning::Value(_) | Meaning::Formula(_))
                || used.is_some_and(|used| (used.start..used.end).contains(&loc.start))
        });
        if self.aliases.is_empty() {
            return;
        }
        for range in words(&instruction.text).skip(1) {
            self.record_alias_use(&instruction.text[range.clone()], instruction.loc_of(range));
        }
    }
}

/// The words that could be registers: those that do not follow a dot.
pub fn words(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let starts = (0..text.len()).filter(move |&at| {
        is_word(&text[at]) && (at == 0 || !is_word(&text[at - 1]) && text[at - 1] != b'.')
    });
    starts.map(move |start| start..start + text[start..].iter().take_while(|byte| is_word(byte)).count())
}
