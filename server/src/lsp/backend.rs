//! The protocol's methods. Notifications change the workspace here; each request is one line that leads to
//! its translation in `navigation`, `editing` or `display`.
//!
//! A notification runs on the read loop, so it must never wait for the editor.

use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock, PoisonError};

use addend_analysis::{HintSettings, Language, Workspace};
use serde::Deserialize;
use serde_json::Value;
use tower_lsp::jsonrpc::Result;
use tower_lsp::lsp_types::*;
use tower_lsp::{Client, LanguageServer};

use super::capabilities::{self, Editor};
use super::publisher::{self, Change};
use super::session::Session;
use super::{display, editing, navigation};

pub struct Backend {
    client: Client,
    pub(super) session: Arc<Session>,
    publisher: OnceLock<Sender<Change>>,
}

impl Backend {
    pub fn new(client: Client) -> Backend {
        Backend { client, session: Arc::default(), publisher: OnceLock::new() }
    }

    fn notify(&self, change: Change) {
        let start = || publisher::start(Arc::clone(&self.session), self.client.clone());
        let _ = self.publisher.get_or_init(start).send(change);
    }

    /// Changes an open file, and records the editor's version of it: `None` once it is closed.
    fn edit(&self, file: addend_syntax::FileId, version: Option<i32>, change: impl FnOnce(&mut Workspace)) {
        let mut workspace = self.session.workspace();
        change(&mut workspace);
        self.session.note_edit(file);
        match version {
            Some(version) => drop(self.session.versions.insert(file, version)),
            None => drop(self.session.versions.remove(&file)),
        }
        drop(workspace);
        self.notify(Change::Typed(file));
    }

    /// Looks at the disk for an editor that does not watch it, and for files outside the watched folders.
    fn look_at_disk(&self) {
        if self.session.workspace().refresh(!self.session.editor().watches_files) {
            self.notify(Change::Elsewhere);
        }
    }

    fn configure(&self, settings: &Value) {
        let settings = settings.get("addend").unwrap_or(settings);
        if let Ok(hints) = HintSettings::deserialize(&settings["hints"]) {
            *self.session.hints.lock().unwrap_or_else(PoisonError::into_inner) = hints;
        }
    }
}

fn folder_paths(folders: &[WorkspaceFolder]) -> Vec<PathBuf> {
    folders.iter().filter_map(|folder| folder.uri.to_file_path().ok()).collect()
}

#[tower_lsp::async_trait]
impl LanguageServer for Backend {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        params.process_id.into_iter().for_each(crate::watchdog::exit_with_process);
        let editor = *self.session.editor.get_or_init(|| Editor::new(params.capabilities));
        let folders = match (params.workspace_folders, params.root_uri) {
            (Some(folders), _) if !folders.is_empty() => folder_paths(&folders),
            (_, root) => root.and_then(|root| root.to_file_path().ok()).into_iter().collect(),
        };
        self.session.workspace().change_folders(&folders, &[]);
        self.configure(&params.initialization_options.unwrap_or_default());
        let server =
            ServerInfo { name: "addend".to_owned(), version: Some(env!("CARGO_PKG_VERSION").to_owned()) };
        Ok(InitializeResult { capabilities: capabilities::server(editor), server_info: Some(server) })
    }

    async fn initialized(&self, _: InitializedParams) {
        if self.session.editor().watches_files {
            let client = self.client.clone();
            tokio::spawn(
                async move { client.register_capability(vec![capabilities::watch_everything()]).await },
            );
        }
        self.notify(Change::Elsewhere);
    }

    async fn shutdown(&self) -> Result<()> {
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        let TextDocumentItem { uri, language_id, version, text } = params.text_document;
        let file = self.session.remember(uri);
        let fallback = match language_id.as_str() {
            "llvm" => Some(Language::Ir),
            "ld" | "ldscript" | "linkerscript" | "linker-script" => Some(Language::Script),
            id if id.contains("asm") || id.contains("arm") => Some(Language::Assembly),
            _ => None,
        };
        self.edit(file, Some(version), |workspace| workspace.open(file, fallback, &text));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        let file = self.session.file(&params.text_document.uri);
        let encoding = self.session.editor().encoding;
        if !self.session.versions.contains_key(&file) {
            return;
        }
        self.edit(file, Some(params.text_document.version), |workspace| {
            for change in params.content_changes {
                let range = match (change.range, workspace.open_document(file)) {
                    (Some(range), Some(document)) => {
                        encoding.offset(document, range.start)..encoding.offset(document, range.end)
                    }
                    _ => 0..usize::MAX,
                };
                workspace.edit(file, range, &change.text);
            }
        });
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        let file = self.session.file(&params.text_document.uri);
        self.edit(file, None, |workspace| workspace.close(file));
    }

    async fn did_save(&self, _: DidSaveTextDocumentParams) {
        self.look_at_disk();
    }

    async fn did_change_watched_files(&self, params: DidChangeWatchedFilesParams) {
        let paths: Vec<PathBuf> =
            params.changes.iter().filter_map(|event| event.uri.to_file_path().ok()).collect();
        if self.session.workspace().files_changed(&paths) {
            self.notify(Change::Elsewhere);
        }
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        let WorkspaceFoldersChangeEvent { added, removed } = params.event;
        self.session.workspace().change_folders(&folder_paths(&added), &folder_paths(&removed));
        self.notify(Change::Elsewhere);
    }

    async fn did_change_configuration(&self, params: DidChangeConfigurationParams) {
        self.configure(&params.settings);
        self.notify(Change::Elsewhere);
    }

    async fn diagnostic(&self, params: DocumentDiagnosticParams) -> Result<DocumentDiagnosticReportResult> {
        self.session.query(move |view| display::diagnostics(view, &params)).await
    }

    async fn goto_definition(&self, params: GotoDefinitionParams) -> Result<Option<GotoDefinitionResponse>> {
        self.session.query(move |view| navigation::definition(view, &params)).await
    }

    async fn references(&self, params: ReferenceParams) -> Result<Option<Vec<Location>>> {
        self.session.query(move |view| navigation::references(view, &params)).await
    }

    async fn document_highlight(
        &self,
        params: DocumentHighlightParams,
    ) -> Result<Option<Vec<DocumentHighlight>>> {
        self.session.query(move |view| navigation::highlights(view, &params)).await
    }

    async fn document_symbol(&self, params: DocumentSymbolParams) -> Result<Option<DocumentSymbolResponse>> {
        self.session.query(move |view| Some(navigation::outline(view, &params))).await
    }

    async fn symbol(&self, params: WorkspaceSymbolParams) -> Result<Option<Vec<SymbolInformation>>> {
        self.session.query(move |view| Some(navigation::workspace_symbols(view, &params))).await
    }

    async fn prepare_call_hierarchy(
        &self,
        params: CallHierarchyPrepareParams,
    ) -> Result<Option<Vec<CallHierarchyItem>>> {
        self.session.query(move |view| navigation::functions(view, &params)).await
    }

    async fn incoming_calls(
        &self,
        params: CallHierarchyIncomingCallsParams,
    ) -> Result<Option<Vec<CallHierarchyIncomingCall>>> {
        self.session.query(move |view| navigation::incoming_calls(view, &params.item)).await
    }

    async fn outgoing_calls(
        &self,
        params: CallHierarchyOutgoingCallsParams,
    ) -> Result<Option<Vec<CallHierarchyOutgoingCall>>> {
        self.session.query(move |view| navigation::outgoing_calls(view, &params.item)).await
    }

    async fn document_link(&self, params: DocumentLinkParams) -> Result<Option<Vec<DocumentLink>>> {
        self.session.query(move |view| Some(navigation::links(view, &params))).await
    }

    async fn prepare_rename(
        &self,
        params: TextDocumentPositionParams,
    ) -> Result<Option<PrepareRenameResponse>> {
        self.session.query(move |view| editing::prepare_rename(view, &params)).await?.transpose()
    }

    async fn rename(&self, params: RenameParams) -> Result<Option<WorkspaceEdit>> {
        self.session.query(move |view| editing::rename(view, &params)).await?.transpose()
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        self.session.query(move |view| editing::completions(view, &params)).await
    }

    async fn signature_help(&self, params: SignatureHelpParams) -> Result<Option<SignatureHelp>> {
        self.session.query(move |view| editing::signature_help(view, &params)).await
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        self.session.query(move |view| editing::actions(view, &params)).await
    }

    async fn formatting(&self, params: DocumentFormattingParams) -> Result<Option<Vec<TextEdit>>> {
        let DocumentFormattingParams { text_document, options, .. } = params;
        self.session
            .query(move |view| editing::format(view, &text_document, None, &options))
            .await?
            .transpose()
    }

    async fn range_formatting(&self, params: DocumentRangeFormattingParams) -> Result<Option<Vec<TextEdit>>> {
        let DocumentRangeFormattingParams { text_document, range, options, .. } = params;
        self.session
            .query(move |view| editing::format(view, &text_document, Some(range), &options))
            .await?
            .transpose()
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        self.session.query(move |view| display::hover(view, &params)).await
    }

    async fn folding_range(&self, params: FoldingRangeParams) -> Result<Option<Vec<FoldingRange>>> {
        self.session.query(move |view| display::folds(view, &params)).await
    }

    async fn selection_range(&self, params: SelectionRangeParams) -> Result<Option<Vec<SelectionRange>>> {
        self.session.query(move |view| display::selections(view, &params)).await
    }

    async fn semantic_tokens_full(
        &self,
        params: SemanticTokensParams,
    ) -> Result<Option<SemanticTokensResult>> {
        self.session.query(move |view| Some(display::tokens(view, &params.text_document, None)?.into())).await
    }

    async fn semantic_tokens_range(
        &self,
        params: SemanticTokensRangeParams,
    ) -> Result<Option<SemanticTokensRangeResult>> {
        self.session
            .query(move |view| Some(display::tokens(view, &params.text_document, Some(params.range))?.into()))
            .await
    }

    async fn inline_value(&self, params: InlineValueParams) -> Result<Option<Vec<InlineValue>>> {
        self.session.query(move |view| super::views::inline_values(view, &params)).await
    }

    async fn inlay_hint(&self, params: InlayHintParams) -> Result<Option<Vec<InlayHint>>> {
        self.session.query(move |view| display::hints(view, &params)).await
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        self.session.query(move |view| Some(display::lenses(view, &params))).await
    }
}
