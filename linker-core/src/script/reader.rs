//! Parses a file and those that it includes, and leads from their nodes back to what the user wrote.

use std::path::{Path, PathBuf};

use addend_isa::Options;
use addend_syntax::preprocess::preprocess;
use addend_syntax::{Code, Diagnostic, FileId, Files, Grammar, Loc, SourceFile, SourceMap, Span};
use tree_sitter::Node;

use super::ast::{Statement, Word};
use super::{NameKind, Occurrence, Script, syntax_error};
use crate::codes;

/// GNU ld's own limit on nesting, and ours on how much a few files that include each other can make.
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_INCLUDES: usize = 1000;
const MAX_SIZE: usize = 16 << 20;

/// Where a file's text stands. It is parsed inside the block that gives it meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Context {
    Top,
    Sections,
    Body,
    Memory,
    Versions,
}

impl Context {
    fn wrapping(self) -> (&'static str, &'static str) {
        match self {
            Context::Top => ("", ""),
            Context::Sections => ("SECTIONS{", "\n}"),
            Context::Body => ("SECTIONS{s:{", "\n}}"),
            Context::Memory => ("MEMORY{", "\n}"),
            Context::Versions => ("VERSION{", "\n}"),
        }
    }
}

/// The text that the parser saw.
pub(super) struct Text {
    pub bytes: Vec<u8>,
    /// The part of `bytes` that is the file's, and where that starts in `map`.
    own: std::ops::Range<usize>,
    base: u32,
    map: SourceMap,
}

impl Text {
    fn loc(&self, range: std::ops::Range<usize>) -> Loc {
        let offset = |at: usize| at.clamp(self.own.start, self.own.end) - self.own.start;
        Loc::at(self.base, offset(range.start)..offset(range.end))
    }

    pub fn span(&self, range: std::ops::Range<usize>) -> Span {
        self.map.site(self.loc(range))
    }
}

pub(super) struct Reader<'a> {
    pub script: Script,
    options: &'a Options,
    files: &'a dyn Files,
    /// The file being read, after those that include it.
    open: Vec<Text>,
    /// How deeply the expression or pattern being read is nested.
    pub depth: usize,
}

impl Reader<'_> {
    pub fn read(file: SourceFile, context: Context, options: &Options, files: &dyn Files) -> Script {
        let (diagnostics, occurrences, includes, inputs, search_dirs, output, output_format, commands) =
            Default::default();
        let script = Script {
            file: file.id,
            diagnostics,
            occurrences,
            includes,
            inputs,
            search_dirs,
            output,
            output_format,
            commands,
        };
        let mut reader = Reader { script, options, files, open: Vec::new(), depth: 0 };
        let mut statements = Vec::new();
        reader.read_file(file, context, &mut statements);
        reader.script.commands.statements = statements;
        reader.script
    }

    fn read_file(&mut self, file: SourceFile, context: Context, out: &mut Vec<Statement>) {
        let (id, mut own, mut base) = (file.id, file.text.clone(), 0);
        let mut map = SourceMap::new(file);
        let mut complete = true;
        if self.open.is_empty() && self.options.preprocesses(id.path()) {
            let result = preprocess(&mut map, &self.options.preprocessor_settings(), self.files);
            self.script.diagnostics.extend(result.diagnostics);
            self.script.includes.extend(
                result.includes.iter().filter_map(|include| Some((map.spelling(include.loc), include.file?))),
            );
            (own, base, complete) = (result.text, result.base, !result.incomplete);
        }
        if own.len() > MAX_SIZE {
            let message = format!("the script is past the limit of {} MiB", MAX_SIZE >> 20);
            return self.error(codes::SCRIPT_SYNTAX, Span::new(id, 0..0), message);
        }
        let (before, after) = context.wrapping();
        let parse = |end: &str| {
            let bytes = [before.as_bytes(), &own, end.as_bytes(), after.as_bytes()].concat();
            (Grammar::linker_script().parse(&bytes), bytes)
        };
        let (mut tree, mut bytes) = parse("");
        // lld lets the `;` after an `INCLUDE` end the included file's last assignment.
        if tree.root_node().has_error()
            && !self.open.is_empty()
            && let mended = parse("\n;")
            && !mended.0.root_node().has_error()
        {
            (tree, bytes) = mended;
        }
        self.open.push(Text { bytes, own: before.len()..before.len() + own.len(), base, map });

        let known = self.script.diagnostics.len();
        let errors = syntax_error::find(tree.root_node(), self.text());
        self.script.diagnostics.extend(errors);
        let mut node = Some(tree.root_node());
        if context == Context::Body {
            let section = node.and_then(|root| children(children(root).next()?).next());
            node = section.and_then(|section| section.child_by_field_name("body"));
        }
        if let Some(node) = node {
            self.statements(node, context, out);
        }
        if !complete {
            self.script.diagnostics.truncate(known);
        }
        self.open.pop();
    }

    pub fn include(&mut self, node: Node<'_>, context: Context, out: &mut Vec<Statement>) -> Option<()> {
        let name = self.word(node.child_by_field_name("path")?);
        let problem = match self.find(Path::new(name.text.as_str())) {
            Some(file) if self.open.iter().any(|text| text.map.root().id == file.id) => {
                "includes itself".to_owned()
            }
            _ if self.open.len() > MAX_INCLUDE_DEPTH => {
                format!("is nested more than {MAX_INCLUDE_DEPTH} deep")
            }
            _ if self.script.includes.len() >= MAX_INCLUDES => {
                format!("is past the limit of {MAX_INCLUDES} includes")
            }
            Some(file) => {
                self.script.includes.push((name.span, file.id));
                self.read_file(file, context, out);
                return Some(());
            }
            None => "is not beside this script, in the current folder or in one given by -L or SEARCH_DIR"
                .to_owned(),
        };
        self.error(codes::MISSING_INPUT, name.span, format!("`{}` {problem}", name.text));
        None
    }

    fn find(&self, name: &Path) -> Option<SourceFile> {
        let including: FileId = self.text().map.root().id;
        let (here, beside) = (PathBuf::new(), including.path().with_file_name(""));
        let folders = [&here]
            .into_iter()
            .chain(&self.options.library_dirs)
            .chain(&self.script.search_dirs)
            .chain([&beside]);
        folders.map(|folder| folder.join(name)).find_map(|path| self.files.read(&path).ok())
    }

    fn text(&self) -> &Text {
        self.open.last().expect("nodes are read while their file is open")
    }

    pub fn span(&self, node: Node<'_>) -> Span {
        self.text().span(node.byte_range())
    }

    pub fn source(&self, node: Node<'_>) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.text().bytes[node.byte_range()])
    }

    /// A name, without its quotes if it has them.
    pub fn word(&self, node: Node<'_>) -> Word {
        let quotes = usize::from(node.kind() == "string" && node.byte_range().len() >= 2);
        let range = node.start_byte() + quotes..node.end_byte() - quotes;
        let text = self.text();
        Word {
            text: String::from_utf8_lossy(&text.bytes[range.clone()]).as_ref().into(),
            span: text.map.spelling(text.loc(range)),
        }
    }

    pub fn field(&self, node: Node<'_>, name: &str) -> Option<Word> {
        node.child_by_field_name(name).filter(|child| !child.is_missing()).map(|child| self.word(child))
    }

    pub fn uses(&mut self, word: Word, kind: NameKind) -> Word {
        let Word { text: name, span } = word.clone();
        self.script.occurrences.push(Occurrence { name, kind, span, is_definition: false, extent: span });
        word
    }

    pub fn defines(&mut self, word: Word, kind: NameKind, statement: Node<'_>) -> Word {
        let (Word { text: name, span }, extent) = (word.clone(), self.span(statement));
        self.script.occurrences.push(Occurrence { name, kind, span, is_definition: true, extent });
        word
    }

    pub fn error(&mut self, code: Code, span: Span, message: impl Into<String>) {
        self.script.diagnostics.push(Diagnostic::error(code, span, message));
    }

    /// The value that `word` has in `table`. Any other word is an error that says it is not `what`.
    pub fn one_of<T: Copy>(&mut self, word: &Word, what: &str, table: &[(&str, T)]) -> Option<T> {
        let found = table.iter().find(|(name, _)| *name == word.text).map(|(_, value)| *value);
        if found.is_none() {
            let error =
                Diagnostic::error(codes::SCRIPT_SYNTAX, word.span, format!("`{}` is not {what}", word.text));
            self.script.diagnostics.push(crate::suggest(error, word, table.iter().map(|(name, _)| *name)));
        }
        found
    }
}

/// The named children of a node, without comments.
pub(super) fn children(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let all: Vec<Node<'_>> = node.named_children(&mut node.walk()).collect();
    all.into_iter().filter(|child| !child.is_extra() || child.is_error())
}

pub(super) fn fields<'tree>(node: Node<'tree>, name: &str) -> Vec<Node<'tree>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}
