//! Completion: the values, names and keywords that can come next.

use addend_ir::lexer::TokenKind;
use addend_ir::{self as ir, Body, Entity, Flow, Id, LocalKind, Module, Opcode, Predicate, Type, View};
use addend_syntax::Span;

use super::line::{Line, ends_with_type};
use super::names;
use super::outline::shortened;
use super::words::{self, Word};
use crate::{Completion, Completions, Kind};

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
    let arch = module.target().map(|target| target.arch);
    let suits = |it: &&ir::intrinsics::Intrinsic| it.arch().is_none() || it.arch() == arch;
    let mut intrinsics: Vec<_> =
        ir::intrinsics::all().filter(|_| is_callee || is_declaration).filter(suits).collect();
    intrinsics.sort_by_key(|intrinsic| (intrinsic.arch().is_some(), intrinsic.name));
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
