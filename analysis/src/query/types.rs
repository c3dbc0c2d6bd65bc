//! The plain values that queries take and give. They know bytes and spans, and no protocol.

use std::ops::Range;

use addend_syntax::{FileId, Span};
use smol_str::SmolStr;

/// A cursor: a byte offset in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub file: FileId,
    pub offset: u32,
}

impl From<Span> for Cursor {
    fn from(span: Span) -> Cursor {
        Cursor { file: span.file, offset: span.start }
    }
}

/// What a name or a token is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Function,
    Label,
    Variable,
    Constant,
    Macro,
    Parameter,
    Register,
    Section,
    Region,
    Type,
    Instruction,
    Keyword,
    File,
    /// Text that a false condition leaves out.
    Inactive,
}

/// The name under a cursor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// Without any sigil or quotes, as in an [`Occurrence`].
    pub span: Span,
    pub text: SmolStr,
    pub kind: Kind,
    /// Whether it is a symbol that other files of the program can define or use.
    pub is_linked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Occurrence {
    /// The characters that a rename replaces. Where a macro built the name, they do not spell it.
    pub span: Span,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Definition,
    Declaration,
    /// A call, or a branch to another function.
    Call,
    Use,
}

/// An entry of an outline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub name: SmolStr,
    pub kind: Kind,
    pub detail: Option<String>,
    /// The whole item, which contains `name_span`.
    pub span: Span,
    pub name_span: Span,
    pub children: Vec<Symbol>,
}

/// The other end of some calls, and the places where they are made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Calls {
    pub function: Symbol,
    pub sites: Vec<Span>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hover {
    pub span: Span,
    /// Built with [`crate::markdown`], so that the user's text stays text.
    pub markdown: String,
}

impl Hover {
    pub fn plain_text(&self) -> String {
        crate::markdown::plain(&self.markdown)
    }
}

/// Lines that can be hidden: from the line after that of the start, through that of the end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fold {
    pub range: Range<usize>,
    pub is_comment: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Completions {
    /// The part of a word that has been typed, which an item replaces.
    pub replaces: Span,
    /// The most likely first.
    pub items: Vec<Completion>,
    /// Whether items were left out, so that typing more should ask again.
    pub is_incomplete: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Completion {
    pub text: SmolStr,
    pub kind: Kind,
    pub detail: Option<String>,
}

/// The forms of the instruction, macro or function being typed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignatureHelp {
    /// The best match first.
    pub signatures: Vec<Signature>,
    pub active_parameter: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub label: String,
    /// Byte ranges of `label`.
    pub parameters: Vec<Range<usize>>,
    pub documentation: Option<String>,
}

impl Signature {
    /// The parameters follow the label's first word, with commas between. A list or an address in brackets is
    /// one parameter, and a bracket before a comma only marks the rest as optional.
    pub(crate) fn new(label: String, documentation: Option<String>) -> Signature {
        let start = label.find([' ', '(']).map_or(label.len(), |at| at + 1);
        let mut parameters = Vec::from_iter(std::iter::once(start..start));
        // For each open bracket, whether it is part of a parameter.
        let mut open: Vec<bool> = Vec::new();
        for (at, character) in label.char_indices().filter(|(at, _)| *at >= start) {
            let is_nested = open.contains(&true);
            let is_part = match character {
                '[' | '{' | '(' => {
                    open.push(is_nested || !label[at + 1..].starts_with(','));
                    open.contains(&true)
                }
                ']' | '}' | ')' => open.pop() == Some(true),
                ',' if !is_nested => {
                    parameters.push(at..at);
                    false
                }
                character => character != ' ',
            };
            if let Some(last) = parameters.last_mut().filter(|_| is_part) {
                *last = if Range::is_empty(last) { at } else { last.start }..at + character.len_utf8();
            }
        }
        parameters.retain(|range| !range.is_empty());
        Signature { label, parameters, documentation }
    }
}

/// Text that is coloured by what it means. Tokens do not overlap, and ascend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub span: Span,
    pub kind: Kind,
    pub is_definition: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    pub offset: u32,
    pub label: String,
}

/// Which kinds of hint to compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(default)]
pub struct HintSettings {
    pub bytes: bool,
    pub sizes: bool,
    pub veneers: bool,
    pub regions: bool,
    pub types: bool,
}

impl Default for HintSettings {
    fn default() -> HintSettings {
        HintSettings { bytes: false, sizes: false, veneers: true, regions: true, types: true }
    }
}

/// An entry point, from which a program can be run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Runnable {
    pub span: Span,
    /// What `addend run` and the debugger take: a configured program's name, or a path.
    pub program: String,
    /// The folder in which `program` has that meaning.
    pub folder: std::path::PathBuf,
}

/// A path in the text, and the file that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    pub span: Span,
    pub target: FileId,
}

/// What a macro call turns into.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expansion {
    pub name: String,
    pub text: String,
}
