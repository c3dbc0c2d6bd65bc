//! GNU linker scripts: from text, through the tree-sitter grammar, to commands with spans.
//!
//! A statement with a syntax error is reported and left out, and the rest is still read, so the editor
//! keeps its index while the user types. A link does not trust the layout of such a script.

pub(crate) mod ast;
mod commands;
mod expression;
pub(crate) mod glob;
mod reader;
mod sections;
mod syntax_error;

use std::path::PathBuf;

use addend_isa::Options;
use addend_syntax::{Diagnostic, FileId, Files, SourceFile, Span};
use smol_str::SmolStr;

pub use ast::{Sort, Word};
pub use expression::parse_number;
use reader::{Context, Reader};

#[derive(Clone, Debug)]
pub struct Script {
    pub file: FileId,
    /// What is wrong with the text itself. A link does not repeat these.
    pub diagnostics: Vec<Diagnostic>,
    /// Each definition and use of a name, in this file and in those that it includes.
    pub occurrences: Vec<Occurrence>,
    /// Each `INCLUDE` or `#include`, and the file that it read.
    pub includes: Vec<(Span, FileId)>,
    /// The files that `INPUT`, `GROUP` and `STARTUP` add to the link. Loading them is the caller's job.
    pub inputs: Vec<ScriptInput>,
    pub search_dirs: Vec<PathBuf>,
    /// The arguments of `OUTPUT` and `OUTPUT_FORMAT`.
    pub output: Option<Word>,
    pub output_format: Option<Word>,
    pub(crate) commands: ast::Commands,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occurrence {
    pub name: SmolStr,
    pub kind: NameKind,
    pub span: Span,
    pub is_definition: bool,
    /// The whole statement, for a definition.
    pub extent: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NameKind {
    Symbol,
    Region,
    /// An output section.
    Section,
    /// A program header.
    Segment,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScriptInput {
    /// A path, or `-lNAME`.
    pub name: Word,
    pub as_needed: bool,
    /// `STARTUP`: it goes before every other input.
    pub first: bool,
}

impl Script {
    /// Reads a script. A `.S` file is preprocessed, and `INCLUDE` searches `options.library_dirs`.
    pub fn parse(file: SourceFile, options: &Options, files: &dyn Files) -> Script {
        Reader::read(file, Context::Top, options, files)
    }

    /// Reads a file that may be a whole script, or a part that another includes in one of its blocks.
    pub fn parse_fragment(file: SourceFile, options: &Options, files: &dyn Files) -> Script {
        let whole = Script::parse(file.clone(), options, files);
        if !whole.has_syntax_error() {
            return whole;
        }
        // Nearly any list of words is a valid list of input files, so that reading needs more evidence.
        let has_wildcard = memchr::memmem::find(&file.text, b"*(").is_some() && !file.text.contains(&b'{');
        let contexts =
            [Context::Sections, Context::Memory].into_iter().chain(has_wildcard.then_some(Context::Body));
        let mut parts = contexts.map(|context| Reader::read(file.clone(), context, options, files));
        parts.find(|part| !part.has_syntax_error()).unwrap_or(whole)
    }

    /// Reads the file of `--version-script`, which is the inside of a `VERSION` command.
    pub fn parse_versions(file: SourceFile, files: &dyn Files) -> Script {
        Reader::read(file, Context::Versions, &Options::default(), files)
    }

    fn has_syntax_error(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.code == crate::codes::SCRIPT_SYNTAX)
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// The files that its input section descriptions name with no wildcard. ld links them, if they are not inputs yet.
    pub fn named_files(&self) -> Vec<&str> {
        let inserted = self.commands.insertions.iter().flat_map(|insertion| &insertion.statements);
        let bodies = self.commands.statements.iter().chain(inserted).flat_map(|statement| match statement {
            ast::Statement::Section(section) if section.name.text != ast::DISCARD => &section.body[..],
            _ => &[],
        });
        let globs = bodies.filter_map(|statement| {
            if let ast::Statement::Input(rule) = statement { Some(&rule.file.glob) } else { None }
        });
        globs
            .filter(|glob| glob.is_exact() && !glob.text.contains(':'))
            .map(|glob| glob.text.as_str())
            .collect()
    }

    /// The argument of `ENTRY`.
    pub fn entry(&self) -> Option<&Word> {
        self.commands.entry.as_ref()
    }

    /// Whether it has a `SECTIONS` command that replaces the default layout.
    pub fn lays_out(&self) -> bool {
        self.commands.lays_out
    }
}
