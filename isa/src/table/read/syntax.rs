//! Compiles a row's syntax to a program. All is literal text but the elements, which stand in `<...>`.

use std::sync::Arc;

use super::formula::{self, expect, take};
use super::scope::Scope;
use super::{Read, fault, first_word, split_sentence};
use crate::table::Isa;
use crate::table::bits::Bits;
use crate::table::formula::Formula;
use crate::table::names::Names;
use crate::table::program::{Condition, Label, List, Number, Op, Relocations, Style};
use crate::table::word::{Key, token_length};

/// The longest program for one row, which bounds what operands that use each other can grow to.
const MAX_OPS: usize = 4096;

pub struct Compiler<'t> {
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
        Compiler { isa, ops: Vec::new() }
    }

    pub fn sequence(&mut self, mut text: &'t str, scope: &Scope<'t, '_>) -> Read<'t, ()> {
        while let Some(first) = text.chars().next() {
            if self.ops.len() > MAX_OPS {
                return fault(text, format!("this syntax grows past {MAX_OPS} steps"));
            }
            let length = match first {
                '<' => {
                    let Some(end) = find_outside_elements(&text[1..], |byte| byte == b'>') else {
                        return fault(text, "this `<` is never closed");
                    };
                    self.element(&text[1..=end], scope)?;
                    end + 2
                }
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

    /// Printing puts a space after every comma, so the program needs none.
    fn literal(&mut self, text: &str) -> usize {
        let token = &text[..token_length(text.as_bytes())];
        self.ops.push(Op::Text(Key::new(token.as_bytes()), token.into()));
        if token == "," { text.len() - text[1..].trim_ascii_start().len() } else { token.len() }
    }

    /// `#16` matches any expression with that value, and `#0.5` any spelling of it.
    fn literal_number(&mut self, text: &str) -> usize {
        let hash = usize::from(text.starts_with('#'));
        let length =
            hash + text[hash..].bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b'.').count();
        let style = if hash == 1 { Style::Immediate } else { Style::Plain };
        self.ops.push(match (text[hash..length].parse(), text[hash..length].parse()) {
            (Ok(number), _) => Op::Number(Box::new(Number {
                formula: Formula::Number(number),
                style,
                bounds: None,
                sign: None,
            })),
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
                None => {
                    Op::Name(self.table(head, scope)?, scope.slot(if rest.is_empty() { head } else { rest })?)
                }
            },
        };
        self.ops.push(op);
        Ok(())
    }

    /// With `omission`, the last part is the one that leaves the operand out.
    fn choice(&mut self, parts: &[&'t str], omission: bool, scope: &Scope<'t, '_>) -> Read<'t, ()> {
        let [first, others @ ..] = parts else { return Ok(()) };
        if others.is_empty() {
            return self.sequence(first, scope);
        }
        let fork = self.ops.len();
        self.ops.push(Op::End);
        self.sequence(first, scope)?;
        let jump = self.ops.len();
        self.ops.push(Op::End);
        self.choice(others, omission, scope)?;
        self.ops[fork] = Op::Fork { to: jump + 1, omission };
        self.ops[jump] = Op::Jump(self.ops.len());
        Ok(())
    }

    fn nested(&self, text: &'t str, scope: &Scope<'t, '_>) -> Read<'t, Vec<Op>> {
        let mut inner = Compiler::new(self.isa);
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
        let mut number =
            Number { formula: formula::read(&mut text, scope)?, style, bounds: None, sign: None };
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
                    number.bounds = Some([low, formula::read(&mut text, scope)?]);
                }
                ("sign", _) => number.sign = Some(scope.slot(value)?),
                ("ahead", Style::Label(label)) => label.ahead = amount()?.into(),
                ("rounded", Style::Label(label)) => label.rounded = amount()?.into(),
                ("with", Style::Label(label)) => {
                    label.relocations = Relocations(Some(self.table(value, scope)?))
                }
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
