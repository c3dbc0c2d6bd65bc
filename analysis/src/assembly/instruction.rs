//! Describes an instruction by the row of the table that it really became.

use addend_assembler::index::NameKind;
use addend_isa::lift::{self, Processor, SlotSet, slots};
use addend_isa::{
    Description, Disassembler, Encoder, Field, NoSymbols, Operands, RejectionKind, Request, Value,
};
use addend_isa::{Isa, Mode};
use addend_syntax::Span;
use smol_str::SmolStr;

use super::statements::Found;
use super::{Context, registers, tree};
use crate::markdown;

/// Reads operands without evaluating them: any expression is a value that is not known yet.
pub(super) struct Lenient<'a> {
    pub context: &'a Context<'a>,
    pub text: &'a [u8],
}

impl Operands for Lenient<'_> {
    fn register_alias(&self, name: &[u8]) -> Option<SmolStr> {
        self.context.assembly.index.names.iter().find_map(|alias| match &alias.kind {
            NameKind::RegisterAlias(register) if alias.text.as_bytes().eq_ignore_ascii_case(name) => {
                Some(register.clone())
            }
            _ => None,
        })
    }

    fn expression(&mut self, at: usize) -> Option<(Value, usize)> {
        let rest = &self.text[at..];
        let length = rest.iter().take_while(|byte| !b",]}".contains(byte)).count();
        let modifier =
            rest.strip_prefix(b":").and_then(|rest| tree::words(rest).next()).map_or("", |(_, word)| word);
        let value = Value::Symbolic { modifier: modifier.into(), id: 0 };
        (length > 0).then_some((value, at + rest[..length].trim_ascii_end().len()))
    }
}

pub(super) fn describe(context: &Context, statement: Span) -> Option<String> {
    let (mode, _) = context.state(statement.start);
    let text = context.document.text(statement.range());
    let emitted = context.emitted(statement, Found::AsTyped);
    let bytes =
        emitted.first().filter(|_| !has_error(context, statement)).map_or(&[][..], |emitted| emitted.bytes());
    let (description, becomes) =
        of_bytes(mode.isa(), &text, bytes).or_else(|| of_text(context, mode.isa(), &text))?;
    let needs = description
        .needs
        .iter()
        .map(|any| any.iter().map(|name| markdown::code(name)).collect::<Vec<_>>().join(" or "));
    let needs = needs.collect::<Vec<_>>().join(", and ");
    let facts = [
        becomes.map(|text| format!("Assembles to {}.", markdown::code(&text))),
        condition(mode.isa(), &text).map(|meaning| format!("Condition: {meaning}.")),
        effects(context, mode, bytes, &text),
        (!needs.is_empty()).then(|| format!("Needs {needs}.")),
    ];
    Some(markdown::paragraphs([
        markdown::block("asm", &description.syntax),
        markdown::text(&description.summary),
        facts.into_iter().flatten().collect::<Vec<_>>().join(" "),
        encoding(&description.fields),
    ]))
}

fn has_error(context: &Context, statement: Span) -> bool {
    context
        .unit
        .diagnostics
        .iter()
        .any(|it| it.is_error() && it.span.file == statement.file && statement.touches(it.span.start))
}

fn mnemonic(text: &str) -> &str {
    text.split_whitespace().next().unwrap_or_default()
}

/// With the instruction as disassembled, where that is not what was typed.
fn of_bytes(isa: &Isa, text: &str, bytes: &[u8]) -> Option<(Description, Option<String>)> {
    let mut request = Request::default();
    let mut encoder = Encoder::new(isa);
    let mut encoded = encoder.encode(text.as_bytes(), &request, &mut NoSymbols);
    if let Err(rejection) = &encoded
        && let RejectionKind::Context(context) = rejection.kind
    {
        request.context = context;
        encoded = encoder.encode(text.as_bytes(), &request, &mut NoSymbols);
    }
    if let Some(encoded) = encoded.ok().filter(|encoded| *encoded.bytes == *bytes) {
        return Some((isa.describe(encoded.row, text, bytes), None));
    }
    let read = Disassembler::new(isa).disassemble(bytes, &request)?;
    let is_as_typed =
        mnemonic(&read.text).eq_ignore_ascii_case(mnemonic(text)) && !text.contains(['\\', '=']);
    let description = isa.describe(read.row, if is_as_typed { text } else { &read.text }, bytes);
    Some((description, (!is_as_typed).then_some(read.text)))
}

/// For a line that made no bytes: the row that its text fits, or else the mnemonic's first.
fn of_text(context: &Context, isa: &Isa, text: &str) -> Option<(Description, Option<String>)> {
    let (mut encoder, request) = (Encoder::new(isa), Request::default());
    Some(match encoder.encode(text.as_bytes(), &request, &mut Lenient { context, text: text.as_bytes() }) {
        Ok(encoded) => (isa.describe(encoded.row, text, &[]), None),
        Err(_) => {
            let row = *encoder.complete(mnemonic(text).as_bytes(), &request, &mut NoSymbols).rows.first()?;
            (isa.describe(row, mnemonic(text), &[]), None)
        }
    })
}

/// The condition on the mnemonic, as in `b.eq` and `addne`, or in the last operand, as in `csel`.
fn condition(isa: &Isa, text: &str) -> Option<&'static str> {
    let name = mnemonic(text).to_ascii_lowercase();
    let mut parts = name.split('.');
    let base = parts.next()?;
    let suffix = base.split_at_checked(base.len().saturating_sub(2));
    // `teq` and `mls` only look conditional, and so do `adcs` and `lsls`, whose `s` sets the flags.
    let is_conditional = |(stem, _): &(&str, &str)| {
        let mut encoder = Encoder::new(isa);
        ["eq", "gt", "vc"].iter().all(|code| encoder.is_mnemonic(format!("{stem}{code}").as_bytes()))
    };
    let last_operand = text
        .rsplit([',', ' ', '\t'])
        .next()
        .filter(|_| name.starts_with("it") || name.trim_start_matches('f').starts_with('c'));
    let suffix = suffix.filter(is_conditional).map(|(_, code)| code);
    parts.chain(suffix).chain(last_operand).find_map(registers::condition)
}

fn effects(context: &Context, mode: Mode, bytes: &[u8], text: &str) -> Option<String> {
    // Inside an IT block the same bytes do something else.
    if mode == Mode::T32 && condition(mode.isa(), text).is_some() {
        return None;
    }
    let processor = Processor::of(&context.assembly.object.target);
    let effects = lift::lift(processor, bytes, 0, lift::Context::of(mode)).ok()?.effects(0);
    let all = processor.registers();
    let list = |set: SlotSet| {
        let named = all.iter().filter(|it| {
            it.group != lift::RegisterGroup::Special && it.slots().any(|slot| set.contains(slot))
        });
        let flags = set.contains(slots::FLAGS).then(|| "the flags".to_owned());
        named.map(|register| markdown::code(&register.name)).chain(flags).collect::<Vec<_>>().join(", ")
    };
    let sentences = [("Reads", list(effects.reads)), ("Writes", list(effects.writes))];
    let sentences = sentences
        .into_iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(verb, list)| format!("{verb} {list}."));
    Some(sentences.collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
}

/// The word in hexadecimal, and each field's bits under its name.
fn encoding(fields: &[Field]) -> String {
    if fields.is_empty() {
        return String::new();
    }
    let (word, width) = fields
        .iter()
        .fold((0u64, 0), |(word, width), it| (word << it.width | it.value, width + it.width as usize));
    let (mut names, mut bits) = (String::new(), String::new());
    for field in fields {
        let column = field.name.len().max(field.width as usize) + 1;
        names += &format!("{:column$}", field.name.as_str());
        bits += &format!("{:column$}", format!("{:01$b}", field.value, field.width as usize));
    }
    markdown::block(
        "text",
        &format!("{}\n{bits} {word:#0digits$x}", names.trim_end(), digits = width / 4 + 2),
    )
}
