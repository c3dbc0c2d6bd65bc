//! Completion and signature help. The line is half written, so what it needs is read from its tokens.

use addend_ir::lexer::{self, TokenKind};
use addend_ir::{
    self as ir, AttributeKey, Body, Entity, Flow, Id, LocalKind, Module, Opcode, Predicate, Type, View,
};
use addend_syntax::Span;

use super::names;
use super::outline::shortened;
use super::words::{self, Word};
use crate::{Completion, Completions, Kind, Signature, SignatureHelp};

/// The tokens of a line before the word that is being typed.
struct Line<'a> {
    start: usize,
    tokens: Vec<(TokenKind, &'a [u8])>,
}

impl<'a> Line<'a> {
    /// `None` inside a comment or a string.
    fn before(module: &'a Module, end: usize) -> Option<Line<'a>> {
        let text = &module.file.text[..end];
        let start = memchr::memrchr2(b'\n', b'\r', text).map_or(module.file.start().min(end), |at| at + 1);
        let tokens: Vec<_> = lexer::tokens(text, start).collect();
        let rest = &text[tokens.last().map_or(start, |last| last.end as usize)..];
        let tokens: Vec<_> = tokens.iter().map(|token| (token.kind, &text[token.range()])).collect();
        let is_open_string =
            |(kind, text): &(TokenKind, &[u8])| *kind == TokenKind::Invalid && text.starts_with(b"\"");
        (rest.trim_ascii().is_empty() && !tokens.iter().any(is_open_string)).then_some(Line { start, tokens })
    }

    /// The opcode, and the index of its token.
    fn opcode(&self) -> Option<(usize, Opcode)> {
        self.tokens.iter().enumerate().find_map(|(index, (_, text))| Some((index, Opcode::parse(text)?)))
    }

    /// The index of each bracket that is still open, the innermost last, with the commas since it.
    fn open_brackets(&self) -> Vec<(usize, usize)> {
        let mut open: Vec<(usize, usize)> = Vec::new();
        for (index, (kind, _)) in self.tokens.iter().enumerate() {
            match kind {
                TokenKind::Mark(b'(' | b'[' | b'{' | b'<') => open.push((index, 0)),
                TokenKind::Mark(b')' | b']' | b'}' | b'>') => _ = open.pop(),
                TokenKind::Mark(b',') => open.last_mut().into_iter().for_each(|(_, commas)| *commas += 1),
                _ => {}
            }
        }
        open
    }

    /// The tokens that end with the type which the next value must have, if a value comes next.
    fn typed(&self) -> Option<&[(TokenKind, &'a [u8])]> {
        let (mut tokens, open) = (&self.tokens[..], self.open_brackets());
        match (self.opcode(), tokens.last()?.0, &open[..]) {
            (Some((_, Opcode::Phi)), TokenKind::Mark(b','), [_]) => {
                return Some(&[(TokenKind::Word, b"label")]);
            }
            (Some((start, Opcode::Phi)), TokenKind::Mark(b'['), [_]) => {
                let is_entry = |index: &usize| {
                    tokens[*index].0 == TokenKind::Mark(b'[')
                        && tokens.get(index + 2).is_none_or(|it| it.1 != b"x")
                };
                tokens = &tokens[..(start..tokens.len()).find(is_entry)?];
            }
            (Some((_, opcode)), TokenKind::Mark(b','), [])
                if opcode.is_binary() || matches!(opcode, Opcode::ICmp | Opcode::FCmp) =>
            {
                tokens = &tokens[..tokens.len().checked_sub(2)?];
            }
            _ => {}
        }
        // An argument's attributes come between its type and its value.
        while let Some(length) = attribute_length(tokens) {
            tokens = &tokens[..tokens.len() - length];
        }
        let is_definition = tokens.len() == 1 && tokens[0].0 == TokenKind::Local;
        let ends_type = match *tokens.last()? {
            (TokenKind::Word, word) => ir::is_type_word(word),
            (kind, _) => {
                matches!(kind, TokenKind::Local | TokenKind::Mark(b'*' | b'>' | b']' | b'}' | b')'))
                    && !is_definition
            }
        };
        ends_type.then_some(tokens)
    }
}

/// How many tokens at the end make one attribute.
fn attribute_length(tokens: &[(TokenKind, &[u8])]) -> Option<usize> {
    let length = match tokens.last()?.0 {
        TokenKind::Int => 2,
        TokenKind::Mark(b')') => {
            tokens.len() + 1 - tokens.iter().rposition(|token| token.0 == TokenKind::Mark(b'('))?
        }
        _ => 1,
    };
    AttributeKey::parse(tokens.get(tokens.len().checked_sub(length)?)?.1).map(|_| length)
}

fn ends_with_type(tokens: &[(TokenKind, &[u8])], ty: Type) -> bool {
    if tokens.last().is_some_and(|last| last.0 == TokenKind::Mark(b'*')) {
        return ty.is_pointer();
    }
    let text = ty.to_string();
    let own: Vec<_> = lexer::tokens(text.as_bytes(), 0)
        .map(|token| (token.kind, &text.as_bytes()[token.range()]))
        .collect();
    tokens.ends_with(&own)
}

fn item(text: impl Into<smol_str::SmolStr>, kind: Kind, detail: impl ToString) -> Completion {
    let detail = Some(shortened(detail.to_string(), 120)).filter(|detail| !detail.is_empty());
    Completion { text: text.into(), kind, detail }
}

fn keywords(words: impl Iterator<Item = Word>, kind: Kind) -> impl Iterator<Item = Completion> {
    words.map(move |(word, summary)| item(word, kind, summary.replace('`', "")))
}

pub(super) fn complete(module: &Module, offset: u32) -> Option<Completions> {
    let text = &module.file.text[..offset as usize];
    let start = text
        .iter()
        .rposition(|byte| !byte.is_ascii_alphanumeric() && !b"-._".contains(byte))
        .map_or(0, |at| at + 1);
    let sigil = text[..start].last().copied().filter(|byte| b"%@!#$".contains(byte));
    let line = Line::before(module, start - usize::from(sigil.is_some()))?;
    let view = module.locate(offset).0;
    let named_types = |sigil: &'static str| {
        module.types.iter().map(move |it| item(format!("{sigil}{}", it.name), Kind::Type, it.ty.unnamed()))
    };
    let items = match (sigil, line.typed()) {
        (Some(b'%'), Some(typed)) => locals(view, &line, typed, ""),
        (Some(b'%'), None) if line.tokens.is_empty() => Vec::new(),
        (Some(b'%'), None) => named_types("").collect(),
        (Some(b'@'), _) => globals(module, &line, ""),
        (Some(b'!'), _) => {
            let records = ir::schema::records().iter().map(|record| item(record.name, Kind::Type, ""));
            let attached = module
                .views()
                .take(50)
                .flat_map(|view| &view.pool().attachments)
                .map(|it| item(it.kind.clone(), Kind::Keyword, ""));
            if view.body().is_some() { attached.take(10_000).collect() } else { records.collect() }
        }
        (Some(b'#'), _) => {
            let mut groups: Vec<_> = module.groups.iter().collect();
            groups.sort_by_key(|(number, _)| **number);
            let text = |group: &ir::AttributeGroup| {
                String::from_utf8_lossy(module.top_view().text(group.at)).into_owned()
            };
            groups
                .into_iter()
                .map(|(number, group)| item(number.to_string(), Kind::Macro, text(group)))
                .collect()
        }
        (Some(_), _) => {
            module.comdats.iter().map(|comdat| item(comdat.name.to_string(), Kind::Section, "")).collect()
        }
        (None, Some(typed)) if view.body().is_some() => {
            let is_pointer = ends_with_type(typed, Type::PTR);
            let is_callee = line.opcode().is_some_and(|(_, opcode)| opcode == Opcode::Call)
                && line.open_brackets().is_empty();
            let suits = |(word, _): &Word| match *word {
                "null" | "blockaddress" => is_pointer,
                "true" | "false" => ends_with_type(typed, Type::I1),
                _ => !is_callee && !ends_with_type(typed, Type::LABEL),
            };
            let constants = keywords(words::CONSTANTS.iter().copied().filter(suits), Kind::Constant);
            let globals = if is_pointer || is_callee { globals(module, &line, "@") } else { Vec::new() };
            locals(view, &line, typed, "%").into_iter().chain(constants).chain(globals).collect()
        }
        (None, _) => plain_words(view, &line)
            .into_iter()
            .chain(named_types("%").filter(|_| line.tokens.len() > 2))
            .collect(),
    };
    Some(Completions {
        replaces: Span::new(module.file.id, start..offset as usize),
        items,
        is_incomplete: false,
    })
}

/// The values that have the type and that exist at the line, the nearest first.
fn locals(view: View<'_>, line: &Line<'_>, typed: &[(TokenKind, &[u8])], sigil: &str) -> Vec<Completion> {
    let Some((body, function)) = view.body().zip(view.function()) else { return Vec::new() };
    let opcode = line.opcode().map(|(_, opcode)| opcode);
    let is_callee = matches!(opcode, Some(Opcode::Call | Opcode::Invoke))
        && line.open_brackets().is_empty()
        && !ends_with_type(typed, Type::LABEL);
    let next = body.instructions.partition_point(|it| (view.span(it.at).end as usize) < line.start);
    let exists = existing_at(body, next);
    let mut verdicts = rustc_hash::FxHashMap::default();
    let mut found: Vec<_> = (body.locals.iter().enumerate())
        .filter(|(_, it)| {
            *verdicts
                .entry(it.ty)
                .or_insert_with(|| if is_callee { it.ty.is_pointer() } else { ends_with_type(typed, it.ty) })
        })
        .filter(|(_, local)| match local.kind {
            // A `phi` takes its values at the ends of other blocks.
            LocalKind::Result(id) => opcode == Some(Opcode::Phi) || exists(id),
            LocalKind::Block(block) => {
                if block.index() == 0 {
                    opcode == Some(Opcode::Phi)
                } else {
                    local.at.start < local.at.end
                }
            }
            kind => kind == LocalKind::Parameter,
        })
        .collect();
    found.sort_by_key(|(_, local)| match local.kind {
        LocalKind::Result(id) => next.abs_diff(id.index()),
        LocalKind::Block(block) => block.index(),
        _ => usize::MAX,
    });
    let complete = |(index, local): (usize, &ir::Local)| {
        item(
            format!("{sigil}{}", local.name),
            names::kind(view.module, Entity::Local(function, Id::new(index))),
            local.ty,
        )
    };
    found.into_iter().map(complete).collect()
}

/// Tells whether a result is sure to exist just before the instruction with the index `next`.
fn existing_at(body: &Body, next: usize) -> impl Fn(Id<ir::Instruction>) -> bool {
    let flow = Flow::new(body);
    // Until a block has its terminator, a new line belongs to it and not to the block after.
    let goes_on = next.checked_sub(1).filter(|last| !body.instructions[*last].opcode.is_terminator());
    let block = Some(body.block_of(Id::new(goes_on.unwrap_or(next))))
        .filter(|block| block.index() < body.blocks.len());
    move |id| match block.filter(|block| flow.is_reachable(*block)) {
        Some(block) => flow.reaches(body, (body.block_of(id), id), block, Some(Id::new(next))),
        None => id.index() < next,
    }
}

fn globals(module: &Module, line: &Line<'_>, sigil: &str) -> Vec<Completion> {
    let is_declaration = line.tokens.first().is_some_and(|first| first.1 == b"declare");
    let is_callee =
        matches!(line.opcode(), Some((_, Opcode::Call | Opcode::Invoke))) && line.open_brackets().is_empty();
    let returns = |ty: Type| {
        line.typed().is_some_and(|typed| ends_with_type(typed, ty) || ends_with_type(typed, ty.signature().0))
    };
    let mut ids: Vec<_> = module
        .global_ids()
        .filter(|id| !is_declaration && (!is_callee || module[*id].ty.is_function()))
        .collect();
    ids.sort_by_cached_key(|id| is_callee && !returns(module[*id].ty));
    let own = ids.into_iter().map(|id| {
        item(format!("{sigil}{}", module[id].name), names::kind(module, Entity::Global(id)), module[id].ty)
    });
    let mut intrinsics: Vec<_> = ir::intrinsics::all().filter(|_| is_callee || is_declaration).collect();
    intrinsics.sort_by_key(|intrinsic| intrinsic.name);
    own.chain(
        intrinsics
            .into_iter()
            .map(|it| item(format!("{sigil}llvm.{}", it.name), Kind::Function, it.signature())),
    )
    .collect()
}

/// The keywords and types that suit a place where no value comes next.
fn plain_words(view: View<'_>, line: &Line<'_>) -> Vec<Completion> {
    let opened = line.open_brackets().last().and_then(|(index, _)| line.tokens.get(index.checked_sub(1)?));
    if let Some(record) = opened.and_then(|(_, name)| {
        ir::schema::records().iter().find(|it| name.strip_prefix(b"!") == Some(it.name.as_bytes()))
    }) {
        return record
            .fields
            .iter()
            .map(|field| {
                item(
                    format!("{}:", field.name),
                    Kind::Parameter,
                    if field.required { "required" } else { "" },
                )
            })
            .collect();
    }
    let (types, attributes) =
        (keywords(words::types(), Kind::Type), keywords(words::attributes(), Kind::Keyword));
    match (view.body(), line.opcode()) {
        (None, _) if line.tokens.is_empty() => {
            keywords(words::TOP_LEVEL.iter().copied(), Kind::Keyword).collect()
        }
        (None, _) => types
            .chain(keywords(words::linkages().chain(words::CONSTANTS.iter().copied()), Kind::Keyword))
            .chain(attributes)
            .collect(),
        (Some(_), None) => keywords(words::opcodes(), Kind::Instruction).collect(),
        (Some(_), Some((index, opcode))) => {
            let is_first = line.tokens[index + 1..].iter().all(|(_, word)| ir::Flags::parse(word).is_some());
            let allows = |(word, _): &Word| {
                ir::Flags::parse(word.as_bytes()).is_some_and(|flag| opcode.flags().contains(flag))
            };
            let compares = Predicate::ALL
                .iter()
                .filter(|it| matches!(opcode, Opcode::ICmp | Opcode::FCmp) && it.suits(opcode));
            let first = compares
                .map(|it| (it.name(), it.summary()))
                .chain(words::FLAGS.iter().copied().filter(allows))
                .filter(|_| is_first);
            let atomics = words::atomics()
                .filter(|_| matches!(opcode, Opcode::AtomicRmw | Opcode::CmpXchg | Opcode::Fence));
            let attributes =
                attributes.filter(|it| it.text == "align" || matches!(opcode, Opcode::Call | Opcode::Invoke));
            keywords(first.chain(atomics), Kind::Keyword).chain(types).chain(attributes).collect()
        }
    }
}

pub(super) fn signature_help(module: &Module, offset: u32) -> Option<SignatureHelp> {
    let line = Line::before(module, offset as usize)?;
    line.opcode()?;
    let (callee, commas) = line.open_brackets().into_iter().rev().find_map(|(index, commas)| {
        let (kind, text) = line.tokens[index.checked_sub(1)?];
        (kind == TokenKind::Global).then(|| (&text[1..], commas))
    })?;
    let name = str::from_utf8(callee).ok()?;
    let name = name.parse().map_or_else(
        |_| ir::Name::from_bytes(&ir::unescape(name.trim_matches('"').as_bytes())),
        ir::Name::Number,
    );
    let intrinsic = ir::intrinsics::find(name.text().unwrap_or_default());
    let documentation = intrinsic.map(|intrinsic| intrinsic.summary.to_owned());
    let signature = match module.find(&name).and_then(|id| module.underlying(id)).map(|id| &module[id]) {
        Some(global) => {
            let (result, _, variadic) = global.ty.signature();
            let written = global
                .function()?
                .parameters
                .iter()
                .map(|it| String::from_utf8_lossy(module.top_view().text(it.at)));
            let (mut label, mut parameters) = (format!("{result} @{name}("), Vec::new());
            for text in written.chain(variadic.then(|| "...".into())) {
                label += if parameters.is_empty() { "" } else { ", " };
                parameters.push(label.len()..label.len() + text.len());
                label += &text;
            }
            Signature { label: label + ")", parameters, documentation }
        }
        None => {
            let label = intrinsic?.signature();
            let name_start = label.find('@')?;
            let Signature { parameters, .. } = Signature::new(label[name_start..].to_owned(), None);
            let parameters = parameters
                .into_iter()
                .map(|range| range.start + name_start..range.end + name_start)
                .collect();
            Signature { label, parameters, documentation }
        }
    };
    Some(SignatureHelp {
        active_parameter: commas.min(signature.parameters.len().saturating_sub(1)),
        signatures: vec![signature],
    })
}
