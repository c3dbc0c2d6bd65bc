//! Requests for what an editor shows on and around the text.

use std::sync::PoisonError;

use addend_analysis::Kind;
use addend_syntax::Span;
use serde_json::json;
use tower_lsp::lsp_types::*;

use super::convert::View;

/// The kinds that are coloured. Inactive text looks like a comment, which every theme dims.
const TOKEN_TYPES: &[(Kind, &str)] = &[
    (Kind::Function, "function"),
    (Kind::Label, "label"),
    (Kind::Variable, "variable"),
    (Kind::Constant, "enumMember"),
    (Kind::Macro, "macro"),
    (Kind::Parameter, "parameter"),
    (Kind::Register, "property"),
    (Kind::Section, "namespace"),
    (Kind::Region, "struct"),
    (Kind::Type, "type"),
    (Kind::Instruction, "keyword"),
    (Kind::Inactive, "comment"),
];

pub fn legend() -> SemanticTokensLegend {
    SemanticTokensLegend {
        token_types: TOKEN_TYPES.iter().map(|(_, name)| SemanticTokenType::new(name)).collect(),
        token_modifiers: vec![SemanticTokenModifier::DEFINITION],
    }
}

pub fn diagnostics(view: &View, params: &DocumentDiagnosticParams) -> DocumentDiagnosticReportResult {
    let all = view.snapshot.diagnostics();
    let items =
        view.diagnostics(all.get(&view.session.file(&params.text_document.uri)).map_or(&[], Vec::as_slice));
    let full_document_diagnostic_report = FullDocumentDiagnosticReport { result_id: None, items };
    let report =
        RelatedFullDocumentDiagnosticReport { related_documents: None, full_document_diagnostic_report };
    DocumentDiagnosticReport::Full(report).into()
}

pub fn hover(view: &View, params: &HoverParams) -> Option<Hover> {
    let hover = view.snapshot.hover(view.cursor(&params.text_document_position_params)?)?;
    let contents = HoverContents::Markup(match view.session.editor().lacks_markdown {
        true => MarkupContent { kind: MarkupKind::PlainText, value: hover.plain_text() },
        false => MarkupContent { kind: MarkupKind::Markdown, value: hover.markdown },
    });
    Some(Hover { contents, range: Some(view.range(hover.span)) })
}

pub fn folds(view: &View, params: &FoldingRangeParams) -> Option<Vec<FoldingRange>> {
    let document = view.snapshot.document(view.file(&params.text_document.uri))?;
    let line = |offset: usize| document.position(offset as u32).line;
    let folds = view.snapshot.folds(document.id).into_iter().map(|fold| FoldingRange {
        start_line: line(fold.range.start),
        end_line: line(fold.range.end.saturating_sub(1)),
        kind: fold.is_comment.then_some(FoldingRangeKind::Comment),
        ..Default::default()
    });
    Some(folds.filter(|fold| fold.start_line < fold.end_line).collect())
}

pub fn selections(view: &View, params: &SelectionRangeParams) -> Option<Vec<SelectionRange>> {
    let chain = |position: &Position| {
        let at = view.span(&params.text_document.uri, Range::new(*position, *position))?;
        let wrap = |parent: Option<_>, range| {
            Some(SelectionRange {
                range: view.range(Span::new(at.file, range)),
                parent: parent.map(Box::new),
            })
        };
        let ranges = view.snapshot.selections(at.into());
        ranges.into_iter().take(64).rev().fold(None, wrap).or_else(|| wrap(None, at.range()))
    };
    params.positions.iter().map(chain).collect()
}

pub fn tokens(
    view: &View,
    document: &TextDocumentIdentifier,
    range: Option<Range>,
) -> Option<SemanticTokens> {
    // Whole lines, so that no token is cut off.
    let (first, last) = range.map_or((0, u32::MAX), |range| (range.start.line, range.end.line));
    let end = if range.is_some_and(|range| range.end.character == 0) { 0 } else { u32::MAX };
    let within = view.span(&document.uri, Range::new(Position::new(first, 0), Position::new(last, end)))?;
    let (document, encoding) = (view.snapshot.document(within.file)?, view.encoding());
    let (mut data, mut last) = (Vec::new(), Position::default());
    for token in view.snapshot.tokens(within) {
        let Some(token_type) = TOKEN_TYPES.iter().position(|(kind, _)| *kind == token.kind) else { continue };
        // Not every editor takes a token of several lines.
        let mut offset = token.span.start;
        for line in document.bytes().get(token.span.range())?.split_inclusive(|byte| *byte == b'\n') {
            let (start, length) =
                (encoding.position(&document, offset), encoding.width(line.trim_ascii_end()));
            offset += line.len() as u32;
            if length > 0 && start >= last {
                data.push(SemanticToken {
                    delta_line: start.line - last.line,
                    delta_start: start.character - if start.line == last.line { last.character } else { 0 },
                    length,
                    token_type: token_type as u32,
                    token_modifiers_bitset: token.is_definition.into(),
                });
                last = start;
            }
        }
    }
    Some(SemanticTokens { result_id: None, data })
}

pub fn hints(view: &View, params: &InlayHintParams) -> Option<Vec<InlayHint>> {
    let within = view.span(&params.text_document.uri, params.range)?;
    let document = view.snapshot.document(within.file)?;
    let settings = *view.session.hints.lock().unwrap_or_else(PoisonError::into_inner);
    let hints = view.snapshot.hints(within, settings).into_iter().map(|hint| InlayHint {
        position: view.encoding().position(&document, hint.offset),
        label: hint.label.into(),
        kind: None,
        text_edits: None,
        tooltip: None,
        padding_left: Some(true),
        padding_right: None,
        data: None,
    });
    Some(hints.collect())
}

/// The editor's plugin provides the two commands.
pub fn lenses(view: &View, params: &CodeLensParams) -> Vec<CodeLens> {
    let runnables = view.snapshot.runnables(view.file(&params.text_document.uri));
    let lenses = runnables.iter().flat_map(|runnable| {
        [("Run", "addend.run"), ("Debug", "addend.debug")].map(|(title, command)| {
            let arguments =
                vec![json!({ "program": runnable.program, "cwd": runnable.folder.to_string_lossy() })];
            let command = Command::new(title.to_owned(), command.to_owned(), Some(arguments));
            CodeLens { range: view.range(runnable.span), command: Some(command), data: None }
        })
    });
    lenses.collect()
}
