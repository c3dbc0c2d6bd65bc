//! What the editor can do, and what we tell it that we can.

use tower_lsp::lsp_types::*;

use super::convert::Encoding;
use super::display;

#[derive(Clone, Copy, Debug, Default)]
pub struct Editor {
    pub encoding: Encoding,
    /// It asks for the diagnostics of open files, and can be told to ask again.
    pub pulls_diagnostics: bool,
    pub watches_files: bool,
    pub shows_progress: bool,
    pub nests_symbols: bool,
    /// It has said which formats a hover may have, and Markdown is not one.
    pub lacks_markdown: bool,
    /// It has said what it can do with code actions, and taking them as literals is not part of that.
    pub lacks_action_literals: bool,
    pub refuses_related: bool,
    pub takes_label_offsets: bool,
    pub prepares_renames: bool,
    pub refreshes_hints: bool,
    pub refreshes_lenses: bool,
    pub refreshes_tokens: bool,
    /// It can show what `addend/disassembly` gives.
    pub opens_disassembly: bool,
}

impl Editor {
    pub fn new(capabilities: ClientCapabilities) -> Editor {
        let workspace = capabilities.workspace.unwrap_or_default();
        let document = capabilities.text_document.unwrap_or_default();
        let encodings =
            capabilities.general.and_then(|general| general.position_encodings).unwrap_or_default();
        let yes = |flag: Option<bool>| flag == Some(true);
        Editor {
            encoding: if encodings.contains(&PositionEncodingKind::UTF8) {
                Encoding::Utf8
            } else {
                Encoding::Utf16
            },
            pulls_diagnostics: document.diagnostic.is_some()
                && yes(workspace.diagnostic.and_then(|it| it.refresh_support)),
            watches_files: yes(workspace.did_change_watched_files.and_then(|it| it.dynamic_registration)),
            shows_progress: yes(capabilities.window.and_then(|it| it.work_done_progress)),
            nests_symbols: yes(document
                .document_symbol
                .and_then(|it| it.hierarchical_document_symbol_support)),
            lacks_markdown: document
                .hover
                .and_then(|it| it.content_format)
                .is_some_and(|formats| !formats.contains(&MarkupKind::Markdown)),
            lacks_action_literals: document
                .code_action
                .is_some_and(|it| it.code_action_literal_support.is_none()),
            refuses_related: document
                .publish_diagnostics
                .is_some_and(|it| it.related_information == Some(false)),
            takes_label_offsets: yes(document
                .signature_help
                .and_then(|it| it.signature_information?.parameter_information?.label_offset_support)),
            prepares_renames: yes(document.rename.and_then(|it| it.prepare_support)),
            refreshes_hints: yes(workspace.inlay_hint.and_then(|it| it.refresh_support)),
            refreshes_lenses: yes(workspace.code_lens.and_then(|it| it.refresh_support)),
            opens_disassembly: capabilities.experimental.is_some_and(|it| it["addendDisassembly"] == true),
            refreshes_tokens: yes(workspace.semantic_tokens.and_then(|it| it.refresh_support)),
        }
    }
}

pub fn server(editor: Editor) -> ServerCapabilities {
    let characters = |characters: &str| Some(characters.chars().map(String::from).collect());
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::INCREMENTAL),
        save: Some(TextDocumentSyncSaveOptions::Supported(true)),
        ..Default::default()
    };
    let tokens = SemanticTokensOptions {
        legend: display::legend(),
        range: Some(true),
        full: Some(SemanticTokensFullOptions::Bool(true)),
        ..Default::default()
    };
    let diagnostics = DiagnosticOptions { inter_file_dependencies: true, ..Default::default() };
    let folders = WorkspaceFoldersServerCapabilities {
        supported: Some(true),
        change_notifications: Some(OneOf::Left(true)),
    };
    let work_done_progress_options = WorkDoneProgressOptions::default();
    ServerCapabilities {
        position_encoding: Some(match editor.encoding {
            Encoding::Utf8 => PositionEncodingKind::UTF8,
            Encoding::Utf16 => PositionEncodingKind::UTF16,
        }),
        text_document_sync: Some(sync.into()),
        diagnostic_provider: editor
            .pulls_diagnostics
            .then_some(DiagnosticServerCapabilities::Options(diagnostics)),
        workspace: Some(WorkspaceServerCapabilities {
            workspace_folders: Some(folders),
            file_operations: None,
        }),
        definition_provider: Some(OneOf::Left(true)),
        references_provider: Some(OneOf::Left(true)),
        document_highlight_provider: Some(OneOf::Left(true)),
        document_symbol_provider: Some(OneOf::Left(true)),
        workspace_symbol_provider: Some(OneOf::Left(true)),
        call_hierarchy_provider: Some(true.into()),
        document_link_provider: Some(DocumentLinkOptions {
            resolve_provider: None,
            work_done_progress_options,
        }),
        rename_provider: Some(match editor.prepares_renames {
            true => OneOf::Right(RenameOptions { prepare_provider: Some(true), work_done_progress_options }),
            false => OneOf::Left(true),
        }),
        completion_provider: Some(CompletionOptions {
            trigger_characters: characters(".\\:%@[{\"/"),
            ..Default::default()
        }),
        signature_help_provider: Some(SignatureHelpOptions {
            trigger_characters: characters(",("),
            ..Default::default()
        }),
        code_action_provider: Some(true.into()),
        document_formatting_provider: Some(OneOf::Left(true)),
        document_range_formatting_provider: Some(OneOf::Left(true)),
        hover_provider: Some(true.into()),
        folding_range_provider: Some(true.into()),
        selection_range_provider: Some(true.into()),
        semantic_tokens_provider: Some(tokens.into()),
        inline_value_provider: Some(OneOf::Left(true)),
        inlay_hint_provider: Some(OneOf::Left(true)),
        code_lens_provider: Some(CodeLensOptions { resolve_provider: None }),
        ..Default::default()
    }
}

/// Asks to hear of every file: anything can be included.
pub fn watch_everything() -> Registration {
    Registration {
        id: "files".to_owned(),
        method: "workspace/didChangeWatchedFiles".to_owned(),
        register_options: Some(serde_json::json!({ "watchers": [{ "globPattern": "**/*" }] })),
    }
}
