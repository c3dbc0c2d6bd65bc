//! Requests that help to write or change text.

use tower_lsp::jsonrpc::{Error, ErrorCode, Result};
use tower_lsp::lsp_types::*;

use super::convert::{View, completion_kind};

pub fn prepare_rename(
    view: &View,
    params: &TextDocumentPositionParams,
) -> Option<Result<PrepareRenameResponse>> {
    let prepared = view.snapshot.prepare_rename(view.cursor(params)?);
    Some(prepared.map(|(name, _)| PrepareRenameResponse::Range(view.range(name.span))).map_err(refusal))
}

pub fn rename(view: &View, params: &RenameParams) -> Option<Result<WorkspaceEdit>> {
    let edits = view.snapshot.rename(view.cursor(&params.text_document_position)?, &params.new_name);
    edits.map(|edits| view.workspace_edit(&edits)).map_err(refusal).transpose()
}

fn refusal(error: impl ToString) -> Error {
    const REQUEST_FAILED: i64 = -32803;
    Error { code: ErrorCode::ServerError(REQUEST_FAILED), message: error.to_string().into(), data: None }
}

pub fn completions(view: &View, params: &CompletionParams) -> Option<CompletionResponse> {
    let completions = view.snapshot.completions(view.cursor(&params.text_document_position)?)?;
    let range = view.range(completions.replaces);
    let items = completions.items.into_iter().enumerate().map(|(rank, item)| CompletionItem {
        label: item.text.to_string(),
        kind: Some(completion_kind(item.kind)),
        detail: item.detail,
        sort_text: Some(format!("{rank:04}")),
        text_edit: Some(TextEdit::new(range, item.text.into()).into()),
        ..Default::default()
    });
    Some(CompletionList { is_incomplete: completions.is_incomplete, items: items.collect() }.into())
}

pub fn signature_help(view: &View, params: &SignatureHelpParams) -> Option<SignatureHelp> {
    let help = view.snapshot.signature_help(view.cursor(&params.text_document_position_params)?)?;
    // An editor takes a number past the end for the first parameter.
    let last = help.signatures.first()?.parameters.len().saturating_sub(1);
    let signatures = help.signatures.into_iter().map(|signature| {
        let column = |offset: usize| view.encoding().width(&signature.label.as_bytes()[..offset]);
        let parameters = signature.parameters.iter().map(|range| ParameterInformation {
            label: match view.session.editor().takes_label_offsets {
                true => ParameterLabel::LabelOffsets([column(range.start), column(range.end)]),
                false => ParameterLabel::Simple(signature.label[range.clone()].to_owned()),
            },
            documentation: None,
        });
        SignatureInformation {
            parameters: Some(parameters.collect()),
            label: signature.label,
            documentation: signature.documentation.map(Documentation::String),
            active_parameter: None,
        }
    });
    let active_parameter = Some(help.active_parameter.min(last) as u32);
    Some(SignatureHelp { signatures: signatures.collect(), active_signature: Some(0), active_parameter })
}

pub fn actions(view: &View, params: &CodeActionParams) -> Option<CodeActionResponse> {
    let span = view
        .span(&params.text_document.uri, params.range)
        .filter(|_| !view.session.editor().lacks_action_literals)?;
    let actions = view.snapshot.fixes(span).into_iter().map(|(diagnostic, fix)| CodeAction {
        is_preferred: Some(diagnostic.fixes.first() == Some(&fix)),
        kind: Some(CodeActionKind::QUICKFIX),
        diagnostics: Some(vec![view.diagnostic(&diagnostic)]),
        edit: view.workspace_edit(&fix.edits),
        title: fix.title,
        ..Default::default()
    });
    let refactorings = view.snapshot.refactorings(span.into()).into_iter().map(|fix| CodeAction {
        kind: Some(CodeActionKind::REFACTOR_REWRITE),
        edit: view.workspace_edit(&fix.edits),
        title: fix.title,
        ..Default::default()
    });
    let is_wanted = |action: &CodeAction| {
        let kind = format!("{}.", action.kind.as_ref().map_or("", CodeActionKind::as_str));
        let covers = |wanted: &CodeActionKind| kind.starts_with(&format!("{}.", wanted.as_str()));
        params.context.only.as_ref().is_none_or(|only| only.iter().any(covers))
    };
    Some(actions.chain(refactorings).filter(is_wanted).map(CodeActionOrCommand::from).collect())
}

pub fn format(
    view: &View,
    document: &TextDocumentIdentifier,
    lines: Option<Range>,
    options: &FormattingOptions,
) -> Option<Result<Vec<TextEdit>>> {
    const WIDEST_INDENT: u32 = 64;
    let indent = match options.insert_spaces {
        true => " ".repeat(options.tab_size.clamp(1, WIDEST_INDENT) as usize),
        false => "\t".to_owned(),
    };
    let edits = match lines {
        Some(lines) => view.snapshot.format_within(view.span(&document.uri, lines)?, &indent),
        None => view.snapshot.format(view.file(&document.uri), &indent),
    };
    let edits = edits.map_err(|error| refusal(format!("this file is left as it is, since {error}")));
    Some(edits.map(|edits| edits.iter().map(|edit| view.text_edit(edit)).collect()))
}
