//! Completion and signature help in scripts. A half-typed script has no useful tree, so these read the text
//! before the cursor.

use addend_linker_core::script::NameKind;
use addend_syntax::Span;

use super::keywords::{self, KEYWORDS, Place};
use super::{kind, names};
use crate::{Completion, Completions, Cursor, Kind, Signature, SignatureHelp, Snapshot};

/// The text before the cursor without its comments, or `None` if the cursor is in one.
fn code_before(snapshot: &Snapshot, cursor: Cursor) -> Option<String> {
    let document = snapshot.document(cursor.file)?;
    let text = document.text(0..cursor.offset as usize);
    let (mut code, mut rest) = (String::new(), &*text);
    while let Some((before, comment)) = rest.split_once("/*") {
        code += before;
        code.push(' ');
        rest = comment.split_once("*/")?.1;
    }
    Some(code + rest)
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.$".contains(character)
}

fn last_word(text: &str) -> &str {
    &text[text.trim_end_matches(is_word).len()..]
}

/// The text before each bracket that is still open at the end of `code`, from the outermost in.
fn open_brackets(code: &str, open: char, close: char) -> Vec<&str> {
    let mut stack = Vec::new();
    for (at, bracket) in code.match_indices([open, close]) {
        if bracket.starts_with(open) {
            stack.push(&code[..at]);
        } else {
            stack.pop();
        }
    }
    stack
}

pub(super) fn complete(snapshot: &Snapshot, cursor: Cursor) -> Option<Completions> {
    let code = code_before(snapshot, cursor)?;
    let typed = last_word(&code);
    let before = code[..code.len() - typed.len()].trim_end();
    let statement = before.rsplit([';', '{', '}']).next().unwrap_or_default();
    let calls: Vec<&str> =
        open_brackets(statement, '(', ')').into_iter().map(|it| last_word(it.trim_end())).collect();
    let blocks = open_brackets(before, '{', '}');
    let defined = |wanted: NameKind| {
        let found = names(snapshot, cursor.file).filter(move |it| it.kind == wanted && it.is_definition);
        found
            .map(|it| Completion { text: it.name.clone(), kind: kind(it.kind), detail: None })
            .collect::<Vec<_>>()
    };
    let words = |places: &[Place]| {
        let fitting = KEYWORDS.iter().filter(|(place, ..)| places.contains(place));
        fitting
            .map(|(_, usage, _)| Completion {
                text: keywords::word(usage).into(),
                kind: Kind::Keyword,
                detail: Some((*usage).to_owned()),
            })
            .collect()
    };
    let is_in_body = blocks.len() > 1;
    let items = match calls.last().copied() {
        Some("ORIGIN" | "LENGTH" | "REGION_ALIAS") => defined(NameKind::Region),
        Some("ADDR" | "LOADADDR" | "SIZEOF" | "ALIGNOF" | "NOCROSSREFS") => defined(NameKind::Section),
        Some("ENTRY" | "EXTERN" | "DEFINED") => {
            [exported(snapshot, cursor), defined(NameKind::Symbol)].concat()
        }
        _ if statement.contains('=')
            && blocks.first().is_none_or(|it| last_word(it.trim_end()) != "MEMORY")
            || calls.contains(&"ASSERT") =>
        {
            [defined(NameKind::Symbol), words(&[Place::Expression]), exported(snapshot, cursor)].concat()
        }
        Some(_) if is_in_body => [input_sections(snapshot, cursor), words(&[Place::Body])].concat(),
        _ if before.ends_with('>') => defined(NameKind::Region),
        _ if is_in_body => words(&[Place::Body, Place::Anywhere]),
        _ => match blocks.first().map(|it| last_word(it.trim_end())) {
            None => words(&[Place::Top, Place::Anywhere]),
            Some("SECTIONS") => {
                [words(&[Place::Sections, Place::Anywhere]), defined(NameKind::Segment)].concat()
            }
            Some(_) => words(&[Place::Expression]),
        },
    };
    let offset = cursor.offset as usize;
    Some(Completions {
        replaces: Span::new(cursor.file, offset - typed.len()..offset),
        items,
        is_incomplete: false,
    })
}

fn objects(
    snapshot: &Snapshot,
    cursor: Cursor,
) -> impl Iterator<Item = &std::sync::Arc<addend_linker_core::graph::Object>> {
    snapshot.visible_units(cursor.file).into_iter().filter_map(|unit| unit.object())
}

fn exported(snapshot: &Snapshot, cursor: Cursor) -> Vec<Completion> {
    let symbols = objects(snapshot, cursor)
        .flat_map(|object| &object.symbols)
        .filter(|symbol| crate::model::unit::is_export(symbol));
    symbols
        .map(|symbol| Completion { text: symbol.name.clone(), kind: Kind::Function, detail: None })
        .collect()
}

fn input_sections(snapshot: &Snapshot, cursor: Cursor) -> Vec<Completion> {
    let blocks = objects(snapshot, cursor).flat_map(|object| &object.blocks);
    blocks.map(|block| Completion { text: block.name.clone(), kind: Kind::Section, detail: None }).collect()
}

pub(super) fn signature_help(snapshot: &Snapshot, cursor: Cursor) -> Option<SignatureHelp> {
    let code = code_before(snapshot, cursor)?;
    let statement = code.rsplit([';', '{', '}']).next()?;
    let call = open_brackets(statement, '(', ')').pop()?;
    let (usage, help) =
        keywords::find(last_word(call.trim_end())).filter(|(usage, _)| usage.contains('('))?;
    let signature = Signature::new(usage.to_owned(), Some(help.to_owned()));
    Some(SignatureHelp {
        signatures: vec![signature],
        active_parameter: statement[call.len()..].matches(',').count(),
    })
}
