//! Between byte offsets and the protocol's positions, and between the two kinds of small value.

use std::cell::Cell;
use std::collections::HashMap;

use addend_analysis::{Cursor, Document, Kind, Snapshot};
use addend_syntax::{Diagnostic, Edit, FileId, Severity, Span};
use tower_lsp::lsp_types as lsp;

use super::session::Session;

/// What a column counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    #[default]
    Utf16,
}

impl Encoding {
    pub fn width(self, text: &[u8]) -> u32 {
        match self {
            Encoding::Utf16 if !text.is_ascii() => {
                String::from_utf8_lossy(text).encode_utf16().count() as u32
            }
            _ => text.len() as u32,
        }
    }

    pub fn position(self, document: &Document, offset: u32) -> lsp::Position {
        let at = match self {
            Encoding::Utf8 => document.position(offset),
            Encoding::Utf16 => document.utf16_position(offset),
        };
        lsp::Position::new(at.line, at.column)
    }

    /// A position past the end of its line is at that end, and one past the last line is at the file's.
    pub fn offset(self, document: &Document, position: lsp::Position) -> usize {
        let (start, text) = document.line(position.line);
        let column = position.character as usize;
        if self == Encoding::Utf8 || text.is_ascii() {
            return start + column.min(text.len());
        }
        let lengths = text.utf8_chunks().flat_map(|chunk| {
            let invalid = (!chunk.invalid().is_empty()).then_some((chunk.invalid().len(), 1));
            chunk.valid().chars().map(|c| (c.len_utf8(), c.len_utf16())).chain(invalid)
        });
        let mut units = 0;
        let before = lengths.take_while(|(_, width)| {
            units += width;
            units <= column
        });
        start + before.map(|(bytes, _)| bytes).sum::<usize>()
    }
}

/// A snapshot as one editor sees it.
pub struct View<'a> {
    pub snapshot: Snapshot,
    pub session: &'a Session,
    subject: Cell<Option<FileId>>,
}

impl<'a> View<'a> {
    pub fn new(snapshot: Snapshot, session: &'a Session) -> View<'a> {
        View { snapshot, session, subject: Cell::new(None) }
    }

    /// The file that a request is about. The answer holds only for the version that was asked about.
    pub fn file(&self, url: &lsp::Url) -> FileId {
        let file = self.session.file(url);
        self.subject.set(Some(file));
        file
    }

    pub fn subject(&self) -> Option<FileId> {
        self.subject.get()
    }

    pub fn encoding(&self) -> Encoding {
        self.session.editor().encoding
    }

    pub fn cursor(&self, at: &lsp::TextDocumentPositionParams) -> Option<Cursor> {
        Some(self.span(&at.text_document.uri, lsp::Range::new(at.position, at.position))?.into())
    }

    pub fn span(&self, url: &lsp::Url, range: lsp::Range) -> Option<Span> {
        let document = self.snapshot.document(self.file(url))?;
        let [start, end] = [range.start, range.end].map(|at| self.encoding().offset(&document, at));
        Some(Span::new(document.id, start..end.max(start)))
    }

    pub fn range(&self, span: Span) -> lsp::Range {
        let Some(document) = self.snapshot.document(span.file).filter(|_| span.end > 0) else {
            return lsp::Range::default();
        };
        let [start, end] = [span.start, span.end].map(|offset| self.encoding().position(&document, offset));
        lsp::Range::new(start, end)
    }

    pub fn location(&self, span: Span) -> Option<lsp::Location> {
        Some(lsp::Location::new(self.session.url(span.file)?, self.range(span)))
    }

    pub fn text_edit(&self, edit: &Edit) -> lsp::TextEdit {
        lsp::TextEdit::new(self.range(edit.span), edit.text.clone())
    }

    pub fn workspace_edit(&self, edits: &[Edit]) -> Option<lsp::WorkspaceEdit> {
        let mut changes: HashMap<lsp::Url, Vec<lsp::TextEdit>> = HashMap::new();
        for edit in edits {
            changes.entry(self.session.url(edit.span.file)?).or_default().push(self.text_edit(edit));
        }
        Some(lsp::WorkspaceEdit::new(changes))
    }

    pub fn diagnostic(&self, diagnostic: &Diagnostic) -> lsp::Diagnostic {
        let related = diagnostic.related.iter().filter_map(|(span, message)| {
            Some(lsp::DiagnosticRelatedInformation {
                location: self.location(*span)?,
                message: message.clone(),
            })
        });
        lsp::Diagnostic {
            range: self.range(diagnostic.span),
            severity: Some(match diagnostic.severity {
                Severity::Error => lsp::DiagnosticSeverity::ERROR,
                Severity::Warning => lsp::DiagnosticSeverity::WARNING,
                Severity::Info => lsp::DiagnosticSeverity::INFORMATION,
                Severity::Hint => lsp::DiagnosticSeverity::HINT,
            }),
            code: Some(lsp::NumberOrString::String(diagnostic.code.name.to_owned())),
            source: Some("addend".to_owned()),
            message: diagnostic.message.clone(),
            related_information: (!diagnostic.related.is_empty() && !self.session.editor().refuses_related)
                .then(|| related.collect()),
            ..Default::default()
        }
    }

    /// The worst thousand, which is all that an editor shows.
    pub fn diagnostics(&self, diagnostics: &[Diagnostic]) -> Vec<lsp::Diagnostic> {
        let mut worst: Vec<&Diagnostic> = diagnostics.iter().collect();
        worst.sort_by_key(|diagnostic| diagnostic.severity);
        worst.into_iter().take(1000).map(|diagnostic| self.diagnostic(diagnostic)).collect()
    }
}

/// Only kinds from the protocol's first version, which every editor knows. So too for completions.
pub fn symbol_kind(kind: Kind) -> lsp::SymbolKind {
    match kind {
        Kind::Function | Kind::Instruction => lsp::SymbolKind::FUNCTION,
        Kind::Label | Kind::Inactive => lsp::SymbolKind::FIELD,
        Kind::Variable | Kind::Register | Kind::Parameter => lsp::SymbolKind::VARIABLE,
        Kind::Constant => lsp::SymbolKind::CONSTANT,
        Kind::Macro => lsp::SymbolKind::METHOD,
        Kind::Section | Kind::Keyword => lsp::SymbolKind::NAMESPACE,
        Kind::Region => lsp::SymbolKind::PACKAGE,
        Kind::Type => lsp::SymbolKind::CLASS,
        Kind::File => lsp::SymbolKind::FILE,
    }
}

pub fn completion_kind(kind: Kind) -> lsp::CompletionItemKind {
    match kind {
        Kind::Function => lsp::CompletionItemKind::FUNCTION,
        Kind::Label => lsp::CompletionItemKind::REFERENCE,
        Kind::Variable | Kind::Parameter => lsp::CompletionItemKind::VARIABLE,
        Kind::Constant => lsp::CompletionItemKind::VALUE,
        Kind::Macro => lsp::CompletionItemKind::METHOD,
        Kind::Register => lsp::CompletionItemKind::FIELD,
        Kind::Section | Kind::Region => lsp::CompletionItemKind::MODULE,
        Kind::Type => lsp::CompletionItemKind::CLASS,
        Kind::Instruction | Kind::Keyword | Kind::Inactive => lsp::CompletionItemKind::KEYWORD,
        Kind::File => lsp::CompletionItemKind::FILE,
    }
}
