//! Hover and completion in `addend.toml`, from its JSON schema.
//!
//! The text is half typed more often than not, so it is read by its shape and not parsed.

use std::sync::LazyLock;

use addend_syntax::Span;
use serde_json::Value;

use crate::query::Queries;
use crate::{Completion, Completions, Cursor, Document, Hover, Kind, Snapshot, catalog, markdown};

pub(crate) struct Configurations;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../addend.schema.json")).expect("the schema is JSON")
});

/// The schema of a key of `table`.
fn property(table: &'static Value, key: &str) -> &'static Value {
    let own = &table["properties"][key];
    own["$ref"].as_str().and_then(|path| SCHEMA.pointer(&path[1..])).unwrap_or(own)
}

fn description(schema: &Value) -> Option<String> {
    schema["description"].as_str().map(str::to_owned)
}

/// Where a cursor is.
struct Place {
    /// The word that it touches.
    word: Span,
    /// The schema of the innermost table.
    table: &'static Value,
    /// The key whose value it is in.
    key: Option<String>,
    is_in_string: bool,
    is_in_header: bool,
}

impl Place {
    /// `None` in a comment.
    fn of(document: &Document, offset: usize) -> Option<Place> {
        let text = document.bytes();
        let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
        let start = offset - text.get(..offset)?.iter().rev().take_while(is_part).count();
        let word = Span::new(document.id, start..offset + text[offset..].iter().take_while(is_part).count());
        let mut place = Place { word, table: &SCHEMA, key: None, is_in_string: false, is_in_header: false };
        // For each open bracket of a value, the table and the key that it belongs to.
        let mut open: Vec<(&'static Value, Option<String>)> = Vec::new();
        let (mut name, mut quote, mut is_in_comment) = (String::new(), None, false);
        for byte in text[..start].iter().copied() {
            match byte {
                b'\n' => {
                    (quote, is_in_comment, place.is_in_header) = (None, false, false);
                    place.key = place.key.take().filter(|_| !open.is_empty());
                    name.clear();
                }
                _ if is_in_comment => {}
                _ if quote.is_some() => quote = quote.filter(|it| *it != byte),
                b'"' | b'\'' => quote = Some(byte),
                b'#' => is_in_comment = true,
                b'[' if place.key.is_none() => (place.table, place.is_in_header) = (&SCHEMA, true),
                b']' | b'.' if place.is_in_header && !name.is_empty() => {
                    place.table = &property(place.table, &std::mem::take(&mut name))["items"];
                }
                b'[' => open.push((place.table, place.key.clone())),
                b'{' => {
                    open.push((place.table, place.key.clone()));
                    place.table = &property(place.table, &place.key.take().unwrap_or_default())["items"];
                }
                b']' | b'}' => (place.table, place.key) = open.pop().unwrap_or((place.table, None)),
                b',' if open.last().is_some_and(|(table, _)| !std::ptr::eq(*table, place.table)) => {
                    place.key = None;
                }
                b'=' => place.key = Some(std::mem::take(&mut name)),
                _ if place.key.is_none() && is_part(&&byte) => name.push(byte.into()),
                _ => {}
            }
        }
        (!is_in_comment).then_some(Place { is_in_string: quote.is_some(), ..place })
    }
}

impl Queries for Configurations {
    fn hover(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Hover> {
        let document = snapshot.document(cursor.file)?;
        let place = Place::of(&document, cursor.offset as usize)?;
        let word = document.text(place.word.range());
        let help = match place.key.as_deref() {
            None => description(property(place.table, &word))?,
            Some("silence") => catalog::explain(&word)?,
            Some(_) => return None,
        };
        Some(Hover { span: place.word, markdown: markdown::paragraphs([markdown::code(&word), help]) })
    }

    fn completions(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Completions> {
        let place = Place::of(&*snapshot.document(cursor.file)?, cursor.offset as usize)?;
        let value = |text: &str| {
            let text = if place.is_in_string { text.into() } else { format!("\"{text}\"").into() };
            Completion { text, kind: Kind::Constant, detail: None }
        };
        let items = match place.key.as_deref() {
            None => {
                let keys = place.table["properties"].as_object()?.keys();
                let is_table = |key: &&String| property(place.table, key)["items"]["type"] == "object";
                let item = |key: &String| Completion {
                    text: key.into(),
                    kind: Kind::Keyword,
                    detail: description(property(place.table, key)),
                };
                keys.filter(|key| !place.is_in_header || is_table(key)).map(item).collect()
            }
            Some("silence") => catalog::all().map(|code| value(code.name)).collect(),
            Some("program") => {
                let programs = &snapshot.model().plan.config_of(cursor.file)?.programs;
                programs.iter().map(|program| value(&program.name)).collect()
            }
            Some(key) => {
                let schema = property(place.table, key);
                let choices = schema["enum"].as_array().or(schema["examples"].as_array())?;
                choices.iter().filter_map(Value::as_str).map(value).collect()
            }
        };
        Some(Completions { replaces: Span { end: cursor.offset, ..place.word }, items, is_incomplete: false })
    }
}
