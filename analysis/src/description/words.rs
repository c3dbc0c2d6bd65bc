//! Finds the declarations of a description, and the words in them that name something.
//!
//! It goes by the shape of each line alone, so it serves text that does not compile as well.

use std::ops::Range;

use addend_isa::custom::without_comments;

use crate::Kind;

pub struct Declaration {
    pub range: Range<usize>,
    /// Its keyword comes first.
    pub words: Vec<Word>,
}

#[derive(Clone)]
pub struct Word {
    pub range: Range<usize>,
    pub text: String,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A keyword that starts a declaration or a line.
    Keyword,
    Defines(Kind),
    /// A parameter, a `let` or a label, which only its own declaration sees.
    DefinesLocal,
    Mnemonic,
    /// Anything else: the use of a name, or a keyword within a line.
    Other,
}

const FORM_LINES: &[&str] =
    &["bits", "syntax", "alias", "accept", "where", "refuse", "let", "needs", "does", "row"];

pub fn declarations(text: &str, start: usize) -> Vec<Declaration> {
    let mut all: Vec<Declaration> = Vec::new();
    let (text, mut at, mut does_indent) = (without_comments(&text[start..]), start, None);
    for line in text.split_inclusive('\n') {
        at += line.len();
        let line = Line { text: line.trim_ascii_end(), at: at - line.len() };
        let indent = line.text.len() - line.text.trim_ascii_start().len();
        if line.text.is_empty() {
            continue;
        }
        if indent == 0 {
            all.push(Declaration { range: line.at..line.at, words: line.head() });
        }
        let Some(declaration) = all.last_mut() else { continue };
        declaration.range.end = line.at + line.text.len();
        does_indent = does_indent.filter(|does| indent > *does);
        if indent > 0 {
            let keyword = if does_indent.is_some() { "define" } else { declaration.keyword() };
            let words = line.body(keyword);
            does_indent = does_indent.or(words.first().filter(|first| first.text == "does").map(|_| indent));
            declaration.words.extend(words);
        }
    }
    all
}

impl Declaration {
    pub fn keyword(&self) -> &str {
        self.words.first().map_or("", |first| &first.text)
    }
}

struct Line<'t> {
    text: &'t str,
    at: usize,
}

/// A word, how many elements it stands in, and the bytes on either side of it.
struct Found {
    word: Word,
    depth: usize,
    before: u8,
    after: u8,
}

impl Line<'_> {
    /// The words outside sentences.
    fn scan(&self) -> Vec<Found> {
        let bytes = self.text.as_bytes();
        let byte = |at: usize| bytes.get(at).copied().unwrap_or(b' ');
        let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        let (mut found, mut at, mut depth, mut quoted) = (Vec::<Found>::new(), 0, 0usize, false);
        while at < bytes.len() {
            // Only a line's first word, a keyword or a mnemonic, has hyphens or dots in it.
            let joins = |byte: u8| is_word(byte) || found.is_empty() && b"-.".contains(&byte);
            let length =
                if is_word(byte(at)) { bytes[at..].iter().take_while(|it| joins(**it)).count() } else { 0 };
            match byte(at) {
                b'"' => quoted = !quoted,
                b'<' if !b" =<".contains(&byte(at + 1)) && byte(at.wrapping_sub(1)) != b'<' => depth += 1,
                b'>' => depth = depth.saturating_sub(1),
                first if length > 0 && !quoted && !first.is_ascii_digit() => {
                    let (range, text) =
                        (self.at + at..self.at + at + length, self.text[at..at + length].to_owned());
                    let (before, after) = (byte(at.wrapping_sub(1)), byte(at + length));
                    found.push(Found { word: Word { range, text, role: Role::Other }, depth, before, after });
                }
                _ => {}
            }
            at += length.max(1);
        }
        found
    }

    fn head(&self) -> Vec<Word> {
        let mut found = self.scan().into_iter();
        let Some(keyword) = found.next().map(|first| first.with(Role::Keyword)) else { return Vec::new() };
        let named = match keyword.text.as_str() {
            "registers" => Some(Kind::Register),
            "names" | "relocations" | "operand" | "run" => Some(Kind::Type),
            "relocation" | "feature" | "architecture" | "cpu" | "fpu" => Some(Kind::Constant),
            "define" => Some(Kind::Function),
            "pseudo" => Some(Kind::Macro),
            "form" | "format" | "processor" => Some(Kind::Section),
            _ => None,
        };
        let name = named.and_then(|kind| Some(found.next()?.with(Role::Defines(kind))));
        let equals = self.text.find('=').map_or(usize::MAX, |at| self.at + at);
        let is_parameter = |it: &Found| {
            keyword.text == "define" || keyword.text == "operand" && it.word.range.start < equals
        };
        let (parameters, rest): (Vec<_>, Vec<_>) = found.partition(is_parameter);
        let parameters = parameters.into_iter().map(|it| it.with(Role::DefinesLocal));
        let rest = contents(&keyword.text, rest);
        [keyword].into_iter().chain(name).chain(parameters).chain(rest).collect()
    }

    /// An indented line of a declaration.
    fn body(&self, keyword: &str) -> Vec<Word> {
        let mut found = self.scan();
        if !matches!(keyword, "form" | "relocation" | "calls") || found.is_empty() {
            return contents(keyword, found);
        }
        let first = found.remove(0);
        let is_row = keyword == "form" && !FORM_LINES.contains(&first.word.text.as_str());
        let rest = contents(if is_row { "row" } else { &first.word.text }, found);
        [first.with(if is_row { Role::Mnemonic } else { Role::Keyword })].into_iter().chain(rest).collect()
    }
}

impl Found {
    fn with(self, role: Role) -> Word {
        Word { role, ..self.word }
    }
}

/// The words that count among those that follow a keyword.
fn contents(keyword: &str, found: Vec<Found>) -> Vec<Word> {
    let mut previous = String::new();
    let classify = |it: Found| {
        let after_word = std::mem::replace(&mut previous, it.word.text.clone());
        let role = match keyword {
            "pseudo" | "meanings" => return None,
            "names" | "registers" | "relocations" if !b"=@".contains(&it.before) => return None,
            "syntax" | "alias" | "accept" | "operand" if it.depth == 0 => return None,
            "syntax" | "alias" | "accept" | "operand" if after_word == "as" => Role::Defines(Kind::Variable),
            "bits" | "fields" | "context" | "run" if it.word.text != "_" => Role::Defines(Kind::Variable),
            "state" => Role::Defines(Kind::Register),
            "does" | "define" if after_word == "let" => Role::DefinesLocal,
            "format" if it.after == b':' => Role::DefinesLocal,
            _ => Role::Other,
        };
        Some(it.with(role))
    };
    found.into_iter().filter_map(classify).collect()
}
