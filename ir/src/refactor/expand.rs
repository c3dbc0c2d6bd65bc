//! Turns a constant expression into instructions.

use addend_syntax::{Edit, Fix, Span};
use rustc_hash::FxHashMap;

use super::rename::FreshNames;
use super::{blank_start, fix, keeps_valid, line_ending};
use crate::model::*;

/// For the expression at the cursor: expands it in this instruction, or wherever a function has it.
pub(super) fn expressions(view: View<'_>, at: Extent) -> Vec<Fix> {
    let found = view.body().and_then(|body| {
        let it = &body[body.instruction_at(at)?];
        Some((
            it,
            body.operands(it)
                .iter()
                .find(|operand| operand.at.contains(at) && body.pool.expression(operand).is_some())?,
        ))
    });
    let Some((user, operand)) = found else { return Vec::new() };
    let text = view.text(operand.at);
    let here = expanded(view, text, |it| it.at == user.at);
    let everywhere: Vec<_> = view.module.views().flat_map(|view| expanded(view, text, |_| true)).collect();
    let more = (everywhere.len() > here.len())
        .then(|| fix("Turn the constant expression into instructions at each use", everywhere));
    [fix("Turn the constant expression into instructions", here), more.flatten()]
        .into_iter()
        .flatten()
        .collect()
}

fn expanded(view: View<'_>, text: &[u8], is_wanted: impl Fn(&Instruction) -> bool) -> Vec<Edit> {
    let is_match =
        |operand: &Operand| view.pool().expression(operand).is_some() && view.text(operand.at) == text;
    let Some(body) = view.body().filter(|body| body.pool.operands.iter().any(is_match)) else {
        return Vec::new();
    };
    let mut writer = Writer { view, names: FreshNames::new(body), lines: Vec::new() };
    // A `phi` must have one value for all its edges from a block, so each place gets one copy.
    let (mut edits, mut copies) = (Vec::new(), FxHashMap::default());
    for it in body.instructions.iter().filter(|it| is_wanted(it) && !it.opcode.is_pad()) {
        let operands = body.operands(it);
        for (index, operand) in operands.iter().enumerate().filter(|(_, operand)| is_match(operand)) {
            let incoming = || body.terminator(body.target(&operands[index + 1])?);
            let Some(before) = (if it.opcode == Opcode::Phi { incoming() } else { Some(it) }) else {
                continue;
            };
            let name = copies.entry(before.at).or_insert_with(|| {
                let name = writer.value(operand);
                edits.push(writer.insertion(view.span(before.at)));
                name
            });
            edits.push(Edit { span: view.span(operand.at), text: name.clone() });
        }
    }
    if keeps_valid(view, &mut edits) { edits } else { Vec::new() }
}

struct Writer<'a> {
    view: View<'a>,
    names: FreshNames,
    lines: Vec<String>,
}

impl Writer<'_> {
    /// The text for an operand, after adding the instructions that compute it.
    fn value(&mut self, operand: &Operand) -> String {
        let pool = self.view.pool();
        let Some(it) = pool.expression(operand) else {
            return String::from_utf8_lossy(self.view.text(operand.at)).into_owned();
        };
        let mut line = it.opcode.name().to_owned();
        it.flags.words().for_each(|flag| line += &format!(" {flag}"));
        match it.detail {
            Detail::Predicate(predicate) => line += &format!(" {predicate}"),
            Detail::Indexed(ty) => line += &format!(" {ty},"),
            _ => {}
        }
        let typed = match it.opcode {
            Opcode::ICmp | Opcode::FCmp | Opcode::ExtractValue => 1,
            Opcode::InsertValue => 2,
            opcode if opcode.is_binary() => 1,
            _ => usize::MAX,
        };
        for (index, part) in pool[it.operands].iter().enumerate() {
            let (comma, value) = (if index > 0 { "," } else { "" }, self.value(part));
            line += &if index < typed {
                format!("{comma} {} {value}", part.ty)
            } else {
                format!("{comma} {value}")
            };
        }
        if it.opcode.is_cast() {
            line += &format!(" to {}", it.ty);
        }
        let name = self.names.for_result(it.opcode);
        self.lines.push(format!("%{name} = {line}"));
        format!("%{name}")
    }

    /// Puts the instructions added so far before the one at `before`, with its indentation.
    fn insertion(&mut self, before: Span) -> Edit {
        let (module, start) = (self.view.module, before.start as usize);
        let indent =
            blank_start(module, before.start).map_or(&b"  "[..], |line| &module.file.text[line..start]);
        let separator = format!("{}{}", line_ending(module), String::from_utf8_lossy(indent));
        Edit {
            span: Span::new(before.file, start..start),
            text: self.lines.drain(..).map(|line| line + &separator).collect(),
        }
    }
}
