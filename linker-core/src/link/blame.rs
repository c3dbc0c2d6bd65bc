//! Finds the line to show a fault on.
//!
//! A binary input has no lines. Its faults go to the reference that pulled it in, or to the place where
//! the user named it, and the message starts with its name.

use std::path::Path;

use addend_syntax::{Code, Diagnostic, FileId, Loc, Span};

use super::reference::{Key, Target};
use super::symbols::{Place, Rule};
use super::{BlockIndex, Link, SymbolRef};
use crate::graph::{Definition, Edge, SymbolKind};
use crate::{codes, display_name};

impl Link {
    pub fn has_text(&self, file: u32) -> bool {
        !self.object(file).sources.root().text.is_empty()
    }

    /// A file's name without its folders.
    pub fn file_name(&self, file: u32) -> String {
        let name = &self.object(file).name;
        let (path, member) =
            name.split_at(name.rfind('(').filter(|_| name.ends_with(')')).unwrap_or(name.len()));
        format!("{}{member}", Path::new(path).file_name().map_or(path.into(), |name| name.to_string_lossy()))
    }

    /// The nearest line of source among the references that led to a file.
    fn pulling_line(&self, first: Option<SymbolRef>) -> Option<Span> {
        let mut chain = std::iter::successors(first, |symbol| self.files[symbol.file as usize].pulled_by);
        let symbol = chain.find(|symbol| self.has_text(symbol.file))?;
        Some(self.object(symbol.file).sources.site(self.symbol(symbol).loc))
    }

    pub fn span_in(&self, file: u32, loc: Loc) -> Span {
        let (sources, entry) = (&self.object(file).sources, &self.files[file as usize]);
        let stand_in =
            if self.has_text(file) { None } else { self.pulling_line(entry.pulled_by).or(entry.origin) };
        stand_in.unwrap_or_else(|| sources.site(loc))
    }

    pub fn error_in(&self, file: u32, loc: Loc, code: Code, message: String) -> Diagnostic {
        if self.has_text(file) {
            return self.object(file).sources.error(code, loc, message);
        }
        Diagnostic::error(code, self.span_in(file, loc), format!("{}: {message}", self.file_name(file)))
    }

    /// An error on the operand of an edge.
    pub fn error_at(&self, index: BlockIndex, edge: &Edge, code: Code, message: String) -> Diagnostic {
        let file = self.placed(index).file;
        if self.has_text(file) {
            return self.error_in(file, edge.loc, code, message);
        }
        let within =
            self.function_at(index, edge.offset.into()).map(|name| format!(", in `{}`", display_name(name)));
        let place = format!("at {}+{:#x}{}", self.block(index).name, edge.offset, within.unwrap_or_default());
        self.error_in(file, edge.loc, code, format!("{message} ({place})"))
    }

    fn function_at(&self, index: BlockIndex, at: u64) -> Option<&str> {
        let file = self.placed(index).file;
        let holds = |symbol: &&crate::graph::Symbol| match symbol.definition {
            Definition::InBlock { block, offset } => {
                self.block_index(file, block) == index && at.wrapping_sub(offset) < symbol.size
            }
            _ => false,
        };
        self.object(file).symbols.iter().find(holds).map(|symbol| symbol.name.as_str())
    }

    /// The place for a fault of the whole program.
    pub fn program_span(&self) -> Span {
        let first_input = || self.files.first().map(|_| self.span_in(0, Loc::default()));
        self.options.origin.or_else(first_input).unwrap_or_else(|| Span::new(FileId::new(""), 0..0))
    }

    /// Reports an input that cannot be used.
    pub fn reject(
        &mut self,
        file: FileId,
        name: &str,
        origin: Option<Span>,
        pulled_by: Option<SymbolRef>,
        reason: &str,
    ) {
        let span = self.pulling_line(pulled_by).or(origin).unwrap_or(Span::new(file, 0..0));
        self.diagnostics.push(Diagnostic::error(
            codes::BAD_INPUT,
            span,
            format!("cannot link {name}: {reason}"),
        ));
    }

    /// Adds a symbol's line as a related place, if it has one.
    pub fn with_symbol(
        &self,
        error: Diagnostic,
        symbol: SymbolRef,
        message: impl Into<String>,
    ) -> Diagnostic {
        if !self.has_text(symbol.file) {
            return error;
        }
        error.with_related(self.span_in(symbol.file, self.symbol(symbol).loc), message)
    }

    /// The symbol of an object that a target is, or is another name for.
    pub fn defining_symbol(&self, target: &Target) -> Option<SymbolRef> {
        match target.key {
            Key::Local(symbol) => Some(symbol),
            Key::Global(index) => match self.symbols[index].place {
                Place::Computed(at) => self.definition(self.symbols.computed[at as usize].alias?),
                _ => self.definition(index),
            },
        }
    }

    /// Adds the definition of a target, in an object or a script, as a related place.
    pub fn with_definition(&self, error: Diagnostic, target: &Target) -> Diagnostic {
        let message = format!("{} is defined here", self.target_name(target));
        if let Key::Global(index) = target.key
            && let Place::Computed(at) = self.symbols[index].place
            && let Rule::Script { span, .. } = self.symbols.computed[at as usize].rule
        {
            return if self.is_users(span) { error.with_related(span, message) } else { error };
        }
        match self.defining_symbol(target) {
            Some(symbol) => self.with_symbol(error, symbol, message),
            None => error,
        }
    }

    /// Whether a span is outside the default script.
    pub fn is_users(&self, span: Span) -> bool {
        span.file != super::layout::default_script_file()
    }

    pub fn target_name(&self, target: &Target) -> String {
        match target.key {
            Key::Global(index) => format!("`{}`", display_name(self.symbols[index].name.as_str())),
            Key::Local(symbol) => match (self.symbol(symbol), target.block()) {
                (symbol, Some(block)) if symbol.kind == SymbolKind::Section || symbol.name.is_empty() => {
                    format!("the target in `{}`", self.block(block).name)
                }
                (symbol, _) => format!("`{}`", display_name(&symbol.name)),
            },
        }
    }

    /// Offers to put a directive on a line of its own before the label that defines `symbol`.
    pub fn with_directive_fix(
        &self,
        mut error: Diagnostic,
        symbol: SymbolRef,
        directive: &str,
    ) -> Diagnostic {
        let (sources, defined) = (&self.object(symbol.file).sources, self.symbol(symbol));
        let span = sources.site(defined.loc);
        let text = &sources.root().text;
        let (before, label) = (
            text.get(..span.start as usize).unwrap_or_default(),
            text.get(span.start as usize..).unwrap_or_default(),
        );
        let is_label = label
            .strip_prefix(defined.name.as_bytes())
            .is_some_and(|rest| rest.trim_ascii_start().starts_with(b":"));
        if is_label && span.file == sources.root().id {
            let indent = before.iter().rev().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
            let start = before.len() - indent;
            let newline = if memchr::memmem::find(&text[..text.len().min(4096)], b"\r\n").is_some() {
                "\r\n"
            } else {
                "\n"
            };
            let title = format!("Add `{directive}` in {}", self.file_name(symbol.file));
            error = error.with_fix(
                title,
                Span::new(span.file, start..start),
                format!("    {directive}{newline}"),
            );
        }
        error
    }
}
