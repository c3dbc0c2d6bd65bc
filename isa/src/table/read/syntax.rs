//! Compiles a row's syntax to a program. All is literal text but the elements, which stand in `<...>`.

use std::sync::Arc;

use super::formula::{self, expect, take};
use super::scope::Scope;
use super::{Read, fault, first_word, split_sentence};
use crate::table::Isa;
use crate::table::Operator;
use crate::table::bits::Bits;
use crate::table::formula::{Formula, Operation};
use crate::table::names::Names;
use crate::table::program::{Condition, Label, List, Number, Op, Relocations, Style};
use crate::table::word::Key;

/// The longest program for one row, which bounds what operands that use each other can grow to.
const MAX_OPS: usize = 4096;

/// How deep elements may stand inside each other.
const MAX_NESTING: usize = 64;

pub struct Compiler<'t> {
    nesting: usize,
    isa: &'t Isa,
    pub ops: Vec<Op>,
}

/// The first byte that is `wanted` and not inside an element. A `<` before a space, `=` or `<` is an operator.
pub fn find_outside_elements(text: &str, wanted: impl Fn(u8) -> bool) -> Option<usize> {
    let (bytes, mut depth) = (text.as_bytes(), 0usize);
    (0..bytes.len()).find(|&at| {
        let found = depth == 0 && wanted(bytes[at]);
        match bytes[at] {
            b'<' if !matches!(bytes.get(at + 1), Some(b' ' | b'=' | b'<'))
                && !bytes[..at].ends_with(b"<") =>
            {
                depth += 1
            }
            b'>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        found
    })
}

/// The parts of `a | b | c`.
pub fn alternatives(mut text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while let Some(bar) = find_outside_elements(text, |byte| byte == b'|') {
        parts.push(text[..bar].trim_ascii());
        text = &text[bar + 1..];
    }
    parts.push(text.trim_ascii());
    parts
}

impl<'t> Compiler<'t> {
    pub fn new(isa: &'t Isa) -> Self {
        Compiler { nesting: 0, isa, ops: Vec::new() }
    }

    pub fn sequence(&mut self, mut text: &'t str, scope: &Scope<'t, '_>) -> Read<'t, ()> {
        while let Some(first) = text.chars().next() {
            self.check_growth(text)?;
            let length = match first {
                '<' => {
                    let Some(end) = find_outside_elements(&text[1..], |byte| byte == b'>') else {
                        return fault(text, "this `<` is never closed");
                    };
                    self.nesting += 1;
                    self.element(&text[1..=end], scope)?;
                    self.nesting -= 1;
                    end + 2
                }
                '#' if !self.isa.has_optional_hash() => self.literal(text),
                '#' | '0'..='9' => self.literal_number(text),
                _ if first.is_ascii_whitespace() => {
                    self.ops.push(Op::Space);
                    text.len() - text.trim_ascii_start().len()
                }
                _ if first.is_ascii() => self.literal(text),
                _ => return fault(text, "syntax is written in ASCII"),
            };
            text = &text[length..];
        }
        Ok(())
    }

    fn check_growth(&self, at: &'t str) -> Read<'t, ()> {
        if self.ops.len() > MAX_OPS || self.nesting > MAX_NESTING {
            return fault(
                at,
                format!("this syntax grows past {MAX_OPS} steps, or nests more than {MAX_NESTING} deep"),
            );
        }
        self.isa.spend(at, 1)
    }

    /// Printing puts a space after every comma, so the program needs none.
    fn literal(&mut self, text: &str) -> usize {
        let (key, length) = Key::of_token(text.as_bytes());
        let token = &text[..length];
        self.ops.push(Op::Text(key, token.into()));
        if token == "," { text.len() - text[1..].trim_ascii_start().len() } else { token.len() }
    }

    /// `#16` matches any expression with that value, and `#0.5` any spelling of it.
    fn literal_number(&mut self, text: &str) -> usize {
        let hash = usize::from(text.starts_with('#'));
        let length =
            hash + text[hash..].bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b'.').count();
        let style = if hash == 1 { Style::Immediate } else { Style::Plain };
        self.ops.push(match (text[hash..length].parse(), text[hash..length].parse()) {
            (Ok(number), _) => Op::Number(Box::new(Number::new(Formula::Number(number), style))),
            (_, Ok(float)) => Op::ExactFloat(float),
            _ => return self.literal(text),
        });
        length
    }

    /// Compiles what stands between `<` and `>`.
    pub fn element(&mut self, text: &'t str, scope: &Scope<'t, '_>) -> Read<'t, ()> {
        if let Some(body) = text.strip_prefix('|') {
            return self.choice(&alternatives(body), false, scope);
        }
        if let Some(body) = text.strip_prefix('?') {
            let mut parts = alternatives(body);
            if parts.len() == 1 {
                parts.push("");
            }
            return self.choice(&parts, true, scope);
        }
        let (head, mut rest) = first_word(text);
        let op = match scope.resolve(head) {
            "imm" => self.number(Style::Immediate, rest, scope)?,
            "int" => self.number(Style::Plain, rest, scope)?,
            "address" if !self.isa.has_optional_hash() => self.number(Style::Address, rest, scope)?,
            "label" => self.number(Style::Label(Label::default()), rest, scope)?,
            "float" => Op::Float(scope.slot(rest)?),
            "symbol" => Op::Symbol(Relocations(Some(self.table(rest, scope)?))),
            "list" => self.list(rest, scope)?,
            "each" => Op::Each(self.nested(rest, scope)?),
            "space" => Op::Space,
            "text" => Op::Text(Key::new(scope.resolve(rest).as_bytes()), scope.resolve(rest).into()),
            "needs" => Op::Needs(self.isa.read_need(scope.resolve(rest))?),
            "set" => Op::Set(self.table(first_word(rest).0, scope)?, scope.slot(first_word(rest).1)?),
            "numbered" => {
                let (pattern, slots) = first_word(rest);
                let slots = slots.split_ascii_whitespace().map(|slot| scope.slot(slot));
                Op::Numbered(pattern.into(), slots.collect::<Read<_>>()?)
            }
            "let" => {
                let slot;
                (slot, rest) = first_word(rest);
                expect(&mut rest, "=")?;
                Op::Let(scope.slot(slot)?, whole_formula(rest, scope)?)
            }
            keyword @ ("where" | "refuse") => {
                let (condition, message) = split_sentence(rest);
                let (formula, message) = (whole_formula(condition, scope)?, message.map(Into::into));
                if keyword == "refuse" && message.is_none() {
                    return fault(text, "`refuse` ends with its reason, in quotes");
                }
                Op::Where(Box::new(Condition { formula, refuses: keyword == "refuse", message }))
            }
            _ if head.contains('=') => self.settings(text, scope)?,
            name => match self.isa.operands.get(name) {
                Some(operand) => {
                    let inner = scope.call(head, self.isa.slice(operand.parameters), rest)?;
                    return self.choice(&alternatives(self.isa.slice(operand.body)), false, &inner);
                }
                None => self.name(head, if rest.is_empty() { head } else { rest }, scope)?,
            },
        };
        self.ops.push(op);
        Ok(())
    }

    /// With `omission`, the last part is the one that leaves the operand out.
    fn choice(&mut self, parts: &[&'t str], omission: bool, scope: &Scope<'t, '_>) -> Read<'t, ()> {
        let Some((last, others)) = parts.split_last() else { return Ok(()) };
        let mut jumps = Vec::new();
        for part in others {
            self.check_growth(part)?;
            let fork = self.ops.len();
            self.ops.push(Op::End);
            self.sequence(part, scope)?;
            jumps.push(self.ops.len());
            self.ops.push(Op::End);
            self.ops[fork] = Op::Fork { to: self.ops.len(), omission };
        }
        self.sequence(last, scope)?;
        let end = self.ops.len();
        jumps.into_iter().for_each(|jump| self.ops[jump] = Op::Jump(end));
        Ok(())
    }

    fn name(&self, table: &'t str, field: &'t str, scope: &Scope<'t, '_>) -> Read<'t, Op> {
        let (names, slot) = (self.table(table, scope)?, scope.slot(field)?);
        // Arm's tables often let a narrow field choose from the first few of a table.
        let must_fit = !self.isa.has_optional_hash() && slot.mask.count_ones() == slot.width;
        match names.all.iter().find(|name| must_fit && name.put(&slot, Bits::default()).is_none()) {
            Some(name) => {
                let fault_text = format!("`{field}` has {} bits, too few for `{}`", slot.width, name.text);
                fault(field, format!("{fault_text}; to allow only the names that fit, write `0:{field}`"))
            }
            None => Ok(Op::Name(names, slot)),
        }
    }

    fn nested(&self, text: &'t str, scope: &Scope<'t, '_>) -> Read<'t, Vec<Op>> {
        let mut inner = Compiler { nesting: self.nesting, ..Compiler::new(self.isa) };
        inner.choice(&alternatives(text), false, scope)?;
        Ok(inner.ops)
    }

    fn table(&self, name: &'t str, scope: &Scope<'t, '_>) -> Read<'t, Arc<Names>> {
        match self.isa.tables.get(scope.resolve(name)) {
            Some(table) => self.isa.used(self.isa.names(table)).cloned(),
            None => fault(name, format!("there is no operand or table `{}`", scope.resolve(name))),
        }
    }

    /// A setting of a constant argument that does not hold rules its alternative out.
    fn settings(&self, text: &'t str, scope: &Scope<'t, '_>) -> Read<'t, Op> {
        let mut all = Some(Bits::default());
        for setting in text.split_ascii_whitespace() {
            match scope.setting(setting)? {
                (true, _) => return fault(setting, "only a row can exclude a value; use `where` here"),
                (false, bits) => all = all.zip(bits).and_then(|(all, bits)| all.merge(bits)),
            }
        }
        Ok(all.map_or(Op::Fail, Op::Assign))
    }

    fn number(&self, style: Style, mut text: &'t str, scope: &Scope<'t, '_>) -> Read<'t, Op> {
        // A label is written in addresses, and the assembler counts in bytes.
        let scale = if matches!(style, Style::Label(_)) { self.isa.word_size.into() } else { 1 };
        let scaled = |formula| match scale {
            1 => formula,
            _ => Formula::Binary(
                Operation::Infix(Operator::Multiply),
                Box::new([formula, Formula::Number(scale)]),
            ),
        };
        let mut number = Number::new(scaled(formula::read(&mut text, scope)?), style);
        while !text.is_empty() {
            let (option, rest) = first_word(text);
            let (value, after_value) = first_word(rest);
            let amount =
                || scope.resolve(value).parse::<u32>().or_else(|_| fault(value, "this should be a number"));
            text = after_value;
            match (option, &mut number.style) {
                ("in", _) => {
                    text = rest;
                    let low = formula::read(&mut text, scope)?;
                    expect(&mut text, "..")?;
                    number.bounds = Some([scaled(low), scaled(formula::read(&mut text, scope)?)]);
                }
                ("known", _) => (number.is_known, text) = (true, rest),
                ("sign", _) => number.sign = Some(scope.slot(value)?),
                ("ahead", Style::Label(label)) => label.ahead = i64::from(amount()?) * scale,
                ("rounded", Style::Label(label)) => label.rounded = amount()?.into(),
                ("with", _) => number.relocations = Relocations(Some(self.table(value, scope)?)),
                ("as", _) => number.name = Some(scope.resolve(value).into()),
                ("anyname", Style::Label(label)) => (label.any_name, text) = (true, rest),
                _ => return fault(option, format!("`{option}` has no meaning here")),
            }
        }
        Ok(Op::Number(Box::new(number)))
    }

    /// Reads `2 by 8 wraps of <Z Zt>.b`.
    fn list(&self, mut text: &'t str, scope: &Scope<'t, '_>) -> Read<'t, Op> {
        let count = formula::read(&mut text, scope)?;
        let stride =
            if take(&mut text, "by") { formula::read(&mut text, scope)?.evaluate(0) } else { Some(1) };
        let wraps = take(&mut text, "wraps");
        let mut last = None;
        if take(&mut text, "then") {
            let word;
            (word, text) = first_word(text.trim_ascii_start());
            last = Some(word.into());
        }
        expect(&mut text, "of")?;
        let Some((register, suffix)) = text.strip_prefix('<').and_then(|rest| rest.split_once('>')) else {
            return fault(text, "a list's item starts with a register, as in `<V Rt>.16b`");
        };
        let (table, first) = first_word(register);
        let (names, first, suffix) =
            (self.table(table, scope)?, scope.slot(first)?, self.nested(suffix, scope)?);
        Ok(Op::List(Box::new(List {
            names,
            first,
            count,
            stride: stride.unwrap_or(1) as u64,
            wraps,
            last,
            suffix,
        })))
    }
}

fn whole_formula<'t>(mut text: &'t str, scope: &Scope<'t, '_>) -> Read<'t, Formula> {
    let formula = formula::read(&mut text, scope)?;
    if text.is_empty() { Ok(formula) } else { fault(text, "the formula should end before this") }
}
