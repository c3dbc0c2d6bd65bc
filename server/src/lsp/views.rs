//! The `addend/*` requests of docs/protocol.md, and the inline values of a stop.

use std::sync::Arc;

use addend_analysis::views::{BranchKind, Choice, Line, MapRegion, MapSection, MapSymbol, MemoryMap, size};
use addend_analysis::{Cursor, Snapshot};
use addend_syntax::Span;
use serde::Deserialize;
use serde_json::{Value, json};
use tower_lsp::LspServiceBuilder;
use tower_lsp::jsonrpc::{Error, Result};
use tower_lsp::lsp_types::*;

use super::backend::Backend;
use super::convert::View;

/// A symbol's disassembly has its binary's path under this scheme, then its name with this ending.
const SCHEME: &str = "addend-disassembly";
const ENDING: &str = ".disassembly";

pub fn register(service: LspServiceBuilder<Backend>) -> LspServiceBuilder<Backend> {
    type Answer = fn(&View, Cursor) -> Option<Value>;
    let at_cursor: [(_, Answer); 5] = [
        ("addend/status", status),
        ("addend/listing", listing),
        ("addend/expandMacro", expansion),
        ("addend/memoryMap", memory_map),
        ("addend/controlFlow", control_flow),
    ];
    let service = at_cursor.into_iter().fold(service, |service, (method, answer)| {
        service.custom_method(method, move |backend: &Backend, at: TextDocumentPositionParams| {
            let session = Arc::clone(&backend.session);
            async move { session.query(move |view| answer(view, view.cursor(&at)?)).await }
        })
    });
    service.custom_method("addend/configure", configure).custom_method("addend/disassembly", disassembly)
}

fn place(view: &View, span: Option<Span>) -> Option<Location> {
    view.location(span?)
}

fn lines(view: &View, lines: &[Line]) -> Vec<Value> {
    lines.iter().map(|line| json!({ "text": line.text, "location": place(view, line.span) })).collect()
}

fn status(view: &View, cursor: Cursor) -> Option<Value> {
    let status = view.snapshot.status(cursor.file)?;
    Some(json!({
        "program": status.program,
        "programReason": status.program_reason,
        "target": status.target,
        "targetReason": status.target_reason,
        "lineComment": status.line_comment,
        "configuration": place(view, status.configuration),
        "programs": status.programs,
        "targets": status.targets,
    }))
}

fn listing(view: &View, cursor: Cursor) -> Option<Value> {
    Some(json!({ "lines": lines(view, &view.snapshot.assembly_listing(cursor)?) }))
}

fn expansion(view: &View, cursor: Cursor) -> Option<Value> {
    let expansion = view.snapshot.expansion(cursor)?;
    Some(json!({ "name": expansion.name, "expansion": expansion.text }))
}

fn memory_map(view: &View, cursor: Cursor) -> Option<Value> {
    let map = view.snapshot.memory_map(cursor.file)?;
    let symbol = |it: &MapSymbol| json!({ "name": it.name, "size": it.size, "sizeText": size(it.size), "location": place(view, it.span) });
    let section = |it: &MapSection| {
        json!({
            "name": it.name,
            "size": it.size,
            "sizeText": size(it.size),
            "location": place(view, it.span),
            "kind": it.kind,
            "offset": it.offset,
            "address": MemoryMap::address(it.address),
            "note": it.note,
            "overflows": it.overflows,
            "symbols": it.symbols.iter().map(symbol).collect::<Value>(),
        })
    };
    let region = |it: &MapRegion| {
        json!({
            "name": it.name,
            "address": MemoryMap::address(it.address),
            "length": it.length,
            "used": it.used,
            "summary": it.summary,
            "location": place(view, it.span),
            "sections": it.sections.iter().map(section).collect::<Value>(),
        })
    };
    let regions: Value = map.regions.iter().map(region).collect();
    Some(json!({ "title": map.title, "regions": regions, "lines": lines(view, &map.lines()) }))
}

fn control_flow(view: &View, cursor: Cursor) -> Option<Value> {
    let flow = view.snapshot.control_flow(cursor)?;
    let blocks = flow.blocks.iter().map(|block| {
        json!({ "label": block.label.text, "location": place(view, block.label.span), "lines": lines(view, &block.lines) })
    });
    let edges = flow.branches.iter().map(|branch| {
        let kind = match branch.kind {
            BranchKind::Always => "always",
            BranchKind::Taken => "taken",
            BranchKind::Otherwise => "otherwise",
        };
        json!({ "from": branch.from, "to": branch.to, "kind": kind, "label": branch.label })
    });
    Some(
        json!({ "title": flow.title, "blocks": blocks.collect::<Value>(), "edges": edges.collect::<Value>() }),
    )
}

pub fn inline_values(view: &View, params: &InlineValueParams) -> Option<Vec<InlineValue>> {
    let (wanted, stop) = (params.range, params.context.stopped_location);
    let stop = Some(stop).filter(|stop| (wanted.start.line..=wanted.end.line).contains(&stop.start.line))?;
    let stop = view.span(&params.text_document.uri, stop)?;
    let values = view.snapshot.inline_values(stop.into()).into_iter().map(|(span, text)| {
        InlineValueEvaluatableExpression { range: view.range(span), expression: Some(text) }.into()
    });
    Some(values.collect())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ConfigureParams {
    text_document: TextDocumentIdentifier,
    program: Option<String>,
    target: Option<String>,
}

async fn configure(backend: &Backend, params: ConfigureParams) -> Result<WorkspaceEdit> {
    let ConfigureParams { text_document, program, target } = params;
    let choice = Choice { program, target };
    let edit = move |view: &View| {
        let new = view.snapshot.configure(view.file(&text_document.uri), &choice)?;
        let uri = view.session.url(new.file).ok_or("save this file first")?;
        let create = new.replaces.is_none().then(|| {
            let create = CreateFile { uri: uri.clone(), options: None, annotation_id: None };
            DocumentChangeOperation::Op(ResourceOp::Create(create))
        });
        let edit = DocumentChangeOperation::Edit(TextDocumentEdit {
            text_document: OptionalVersionedTextDocumentIdentifier { uri, version: None },
            edits: vec![OneOf::Left(TextEdit::new(
                new.replaces.map(|span| view.range(span)).unwrap_or_default(),
                new.text,
            ))],
        });
        let changes = DocumentChanges::Operations(create.into_iter().chain([edit]).collect());
        Ok::<_, String>(WorkspaceEdit { document_changes: Some(changes), ..WorkspaceEdit::default() })
    };
    backend.session.query(edit).await?.map_err(Error::invalid_params)
}

/// Where the disassembly of the name at the cursor is, for an editor that can open one.
pub fn binary_definition(view: &View, cursor: Cursor) -> Option<Location> {
    if !view.session.editor().opens_disassembly {
        return None;
    }
    let (file, name) = view.snapshot.binary_definition(cursor)?;
    let mut url = Url::from_file_path(file.path()).ok()?;
    url.path_segments_mut().ok()?.push(&format!("{name}{ENDING}"));
    let label = Position::new(Snapshot::DISASSEMBLY_LABEL_LINE, 0);
    Some(Location::new(url.as_str().replacen("file", SCHEME, 1).parse().ok()?, Range::new(label, label)))
}

async fn disassembly(backend: &Backend, document: TextDocumentIdentifier) -> Result<Value> {
    let named = || {
        let (binary, name) =
            document.uri.as_str().strip_prefix(SCHEME)?.strip_suffix(ENDING)?.rsplit_once('/')?;
        let name = percent_encoding::percent_decode_str(name).decode_utf8().ok()?.into_owned();
        Some((Url::parse(&format!("file{binary}")).ok()?, name))
    };
    let (binary, name) =
        named().ok_or_else(|| Error::invalid_params("that is not the URI of a disassembly"))?;
    let text = backend.session.query(move |view| view.snapshot.disassembly(view.file(&binary), &name));
    Ok(json!({ "text": text.await?.map_err(Error::invalid_params)? }))
}
