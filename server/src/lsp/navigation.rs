//! Requests that lead from one place to others.

use addend_analysis::{Role, Symbol};
use tower_lsp::lsp_types::*;

use super::convert::{View, symbol_kind};

pub fn definition(view: &View, params: &GotoDefinitionParams) -> Option<GotoDefinitionResponse> {
    let cursor = view.cursor(&params.text_document_position_params)?;
    if let Some(disassembly) = super::views::binary_definition(view, cursor) {
        return Some(GotoDefinitionResponse::Array(vec![disassembly]));
    }
    let spans = view.snapshot.definitions(cursor);
    Some(GotoDefinitionResponse::Array(spans.into_iter().filter_map(|span| view.location(span)).collect()))
}

pub fn references(view: &View, params: &ReferenceParams) -> Option<Vec<Location>> {
    let mut found = view.snapshot.references(view.cursor(&params.text_document_position)?);
    found.retain(|it| params.context.include_declaration || matches!(it.role, Role::Call | Role::Use));
    Some(found.into_iter().filter_map(|occurrence| view.location(occurrence.span)).collect())
}

pub fn highlights(view: &View, params: &DocumentHighlightParams) -> Option<Vec<DocumentHighlight>> {
    let found = view.snapshot.highlights(view.cursor(&params.text_document_position_params)?);
    let kind = |role| match role {
        Role::Definition => DocumentHighlightKind::WRITE,
        Role::Declaration => DocumentHighlightKind::TEXT,
        Role::Call | Role::Use => DocumentHighlightKind::READ,
    };
    Some(
        found
            .iter()
            .map(|it| DocumentHighlight { range: view.range(it.span), kind: Some(kind(it.role)) })
            .collect(),
    )
}

pub fn outline(view: &View, params: &DocumentSymbolParams) -> DocumentSymbolResponse {
    let outline = view.snapshot.outline(view.file(&params.text_document.uri));
    if view.session.editor().nests_symbols {
        return DocumentSymbolResponse::Nested(outline.iter().map(|symbol| nested(view, symbol)).collect());
    }
    let mut flat = Vec::new();
    let mut pending: Vec<(&Symbol, Option<&Symbol>)> =
        outline.iter().rev().map(|symbol| (symbol, None)).collect();
    while let Some((symbol, parent)) = pending.pop() {
        flat.extend(information(view, symbol, parent));
        pending.extend(symbol.children.iter().rev().map(|child| (child, Some(symbol))));
    }
    DocumentSymbolResponse::Flat(flat)
}

#[expect(deprecated, reason = "the field has to be filled in")]
fn nested(view: &View, symbol: &Symbol) -> DocumentSymbol {
    DocumentSymbol {
        name: symbol.name.to_string(),
        detail: symbol.detail.clone(),
        kind: symbol_kind(symbol.kind),
        tags: None,
        deprecated: None,
        range: view.range(symbol.span),
        selection_range: view.range(symbol.name_span),
        children: Some(symbol.children.iter().map(|child| nested(view, child)).collect()),
    }
}

#[expect(deprecated, reason = "the field has to be filled in")]
fn information(view: &View, symbol: &Symbol, parent: Option<&Symbol>) -> Option<SymbolInformation> {
    Some(SymbolInformation {
        name: symbol.name.to_string(),
        kind: symbol_kind(symbol.kind),
        tags: None,
        deprecated: None,
        location: view.location(symbol.name_span)?,
        container_name: parent.map(|parent| parent.name.to_string()),
    })
}

pub fn workspace_symbols(view: &View, params: &WorkspaceSymbolParams) -> Vec<SymbolInformation> {
    view.snapshot
        .workspace_symbols(&params.query)
        .iter()
        .filter_map(|it| information(view, it, None))
        .collect()
}

pub fn functions(view: &View, params: &CallHierarchyPrepareParams) -> Option<Vec<CallHierarchyItem>> {
    let functions = view.snapshot.functions_at(view.cursor(&params.text_document_position_params)?);
    functions.iter().map(|function| item(view, function)).collect()
}

pub fn incoming_calls(view: &View, callee: &CallHierarchyItem) -> Option<Vec<CallHierarchyIncomingCall>> {
    let calls = view.snapshot.incoming_calls(view.span(&callee.uri, callee.selection_range)?.into());
    let convert = |calls: addend_analysis::Calls| {
        Some(CallHierarchyIncomingCall {
            from: item(view, &calls.function)?,
            from_ranges: sites(view, &calls),
        })
    };
    calls.into_iter().map(convert).collect()
}

pub fn outgoing_calls(view: &View, caller: &CallHierarchyItem) -> Option<Vec<CallHierarchyOutgoingCall>> {
    let calls = view.snapshot.outgoing_calls(view.span(&caller.uri, caller.selection_range)?.into());
    let convert = |calls: addend_analysis::Calls| {
        Some(CallHierarchyOutgoingCall { to: item(view, &calls.function)?, from_ranges: sites(view, &calls) })
    };
    calls.into_iter().map(convert).collect()
}

fn sites(view: &View, calls: &addend_analysis::Calls) -> Vec<Range> {
    calls.sites.iter().map(|site| view.range(*site)).collect()
}

fn item(view: &View, function: &Symbol) -> Option<CallHierarchyItem> {
    Some(CallHierarchyItem {
        name: function.name.to_string(),
        kind: symbol_kind(function.kind),
        tags: None,
        detail: Some(function.span.file.name()),
        uri: view.session.url(function.span.file)?,
        range: view.range(function.span),
        selection_range: view.range(function.name_span),
        data: None,
    })
}

pub fn links(view: &View, params: &DocumentLinkParams) -> Vec<DocumentLink> {
    let links = view.snapshot.links(view.file(&params.text_document.uri));
    let convert = |link: addend_analysis::Link| DocumentLink {
        range: view.range(link.span),
        target: view.session.url(link.target),
        tooltip: None,
        data: None,
    };
    links.into_iter().map(convert).collect()
}
