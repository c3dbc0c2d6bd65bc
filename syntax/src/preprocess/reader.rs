//! The preprocessor's state, and its main loop: copy text until a comment, a directive or a macro.

use bytes::Bytes;
use typed_arena::Arena;

use super::builtin::Builtins;
use super::define::Macros;
use super::directive::Conditional;
use super::expand::Expander;
use super::include::Headers;
use super::index::Index;
use super::lexer::{Kind, Lexer, Token};
use super::output::Output;
use super::splice::splice;
use super::{Preprocessed, Settings, codes};
use crate::{Code, Diagnostic, FileId, Files, Loc, Lookalike, Severity, SourceFile, SourceMap, Span};

/// How many diagnostics one unit keeps.
const MAX_DIAGNOSTICS: usize = 200;

/// Holds all the text that tokens point into.
#[derive(Default)]
pub struct Texts {
    whole: Arena<Bytes>,
    pasted: Arena<u8>,
}

/// The file being read.
pub struct Input<'a> {
    pub file: FileId,
    pub lexer: Lexer<'a>,
    /// Whether only blanks and comments have been read on this line.
    pub at_line_start: bool,
    pub conditionals: Vec<Conditional>,
    /// Which search folder it was found in, for `#include_next`.
    pub found_in: Option<usize>,
    /// What `#line` adds to line numbers, and the name that it gives the file.
    pub line_shift: i64,
    pub presumed_name: Option<&'a [u8]>,
}

impl<'a> Input<'a> {
    pub fn new(file: FileId, lexer: Lexer<'a>, found_in: Option<usize>) -> Input<'a> {
        let conditionals = Vec::new();
        Input { file, lexer, at_line_start: true, conditionals, found_in, line_shift: 0, presumed_name: None }
    }
}

pub struct Preprocessor<'a> {
    pub map: &'a mut SourceMap,
    pub settings: &'a Settings,
    pub files: &'a dyn Files,
    arena: &'a Texts,
    pub input: Input<'a>,
    pub output: Output<'a>,
    pub macros: Macros<'a>,
    pub expander: Expander<'a>,
    pub headers: Headers,
    pub builtins: Builtins,
    pub index: Index,
    diagnostics: Vec<Diagnostic>,
    /// A header is missing or a limit was reached, so later errors may be its consequences.
    pub incomplete: bool,
    /// A limit was reached, and everything is unwinding.
    pub stopped: bool,
}

impl<'a> Preprocessor<'a> {
    pub fn new(
        map: &'a mut SourceMap,
        settings: &'a Settings,
        files: &'a dyn Files,
        arena: &'a Texts,
    ) -> Preprocessor<'a> {
        Preprocessor {
            input: Input::new(map.root().id, Lexer::default(), None),
            output: Output::with_capacity(map.root().text.len()),
            map,
            settings,
            files,
            arena,
            macros: Macros::default(),
            expander: Expander::default(),
            headers: Headers::default(),
            builtins: Builtins::default(),
            index: Index::default(),
            diagnostics: Vec::new(),
            incomplete: false,
            stopped: false,
        }
    }

    pub fn run(mut self) -> Preprocessed {
        self.define_builtins();
        self.define_from_settings();
        for path in &self.settings.forced_includes {
            self.force_include(path);
        }
        self.read_file(self.map.root().clone(), 0, None);
        let base = self.map.generate(self.output.text.len(), &self.output.pieces, None);
        let mut result = self.index.finish(&self.macros, self.map);
        (result.text, result.base) = (self.output.text.into(), base);
        (result.diagnostics, result.incomplete) = (self.diagnostics, self.incomplete);
        result
    }

    /// Reads the whole of `file`, which stands at `base` in the source map.
    pub fn read_file(&mut self, file: SourceFile, base: u32, found_in: Option<usize>) {
        let mut lexer = match splice(&file.text, base) {
            Some((text, pieces)) => {
                let base = self.map.generate(text.len(), &pieces, None);
                Lexer::new(self.keep(text), base)
            }
            None => Lexer::new(self.keep(file.text.clone()), base),
        };
        lexer.position = file.start();
        let outer = std::mem::replace(&mut self.input, Input::new(file.id, lexer, found_in));
        while !self.stopped {
            let token = self.copy_plain_text();
            match token.kind {
                Kind::End => break,
                Kind::Comment => {
                    self.check_comment(&token);
                    self.output.space(token.at);
                }
                Kind::Hash if self.directive(token, false) => {}
                Kind::Hash => self.write(token),
                _ => self.expand_in_text(token),
            }
        }
        self.output.end_line(lexer.base + lexer.text.len() as u32);
        self.close_conditionals();
        self.input = outer;
    }

    /// Copies text up to the next comment, macro, `#` at the start of a line, or the end, and returns that.
    fn copy_plain_text(&mut self) -> Token<'a> {
        let (mut lexer, mut at_line_start) = (self.input.lexer, self.input.at_line_start);
        let start = lexer.position;
        let (mut last, mut after_stop) = (self.output.last, self.output.after_stop);
        let mut token = lexer.next_raw();
        let is_plain = |token: &Token, at_line_start: bool| match token.kind {
            Kind::Name => self.macros.find(token.text).is_none(),
            Kind::Hash => !at_line_start,
            kind => kind != Kind::Comment && kind != Kind::End,
        };
        if !token.space && is_plain(&token, at_line_start) && self.output.would_merge(&token) {
            self.output.space(token.at);
        }
        while is_plain(&token, at_line_start) {
            if at_line_start && token.kind != Kind::Newline {
                lexer.position += self.macros.skimmer.plain_length(&lexer.text[lexer.position..]);
            }
            at_line_start = token.kind == Kind::Newline;
            (after_stop, last) = (last.is("."), token);
            token = lexer.next_raw();
        }
        self.output.copy(&lexer.text[start..lexer.offset(&token)], lexer.base + start as u32);
        (self.output.last, self.output.after_stop) = (last, after_stop);
        (self.input.lexer, self.input.at_line_start) = (lexer, at_line_start);
        token
    }

    pub fn write(&mut self, token: Token<'a>) {
        self.input.at_line_start = false;
        self.output.token(token);
    }

    /// The next token of the file that is not a comment.
    pub fn next_in_file(&mut self) -> Token<'a> {
        let token = self.input.lexer.next();
        if token.kind != Kind::Comment {
            return token;
        }
        self.check_comment(&token);
        self.input.lexer.next()
    }

    /// Visits the tokens up to the end of the line, which is left unread.
    pub fn each_to_line_end(&mut self, mut visit: impl FnMut(Token<'a>)) {
        loop {
            let token = self.next_in_file();
            if token.ends_line() {
                self.input.lexer.position = self.input.lexer.offset(&token);
                return;
            }
            visit(token);
        }
    }

    fn check_comment(&mut self, comment: &Token) {
        if comment.is_unclosed_comment() {
            self.error(
                codes::UNCLOSED_COMMENT,
                Loc::at(comment.at, 0..2),
                "this comment has no closing `*/`",
            );
        }
    }

    /// Keeps `text` for as long as tokens live.
    pub fn keep(&self, text: impl Into<Bytes>) -> &'a [u8] {
        self.arena.whole.alloc(text.into())
    }

    /// Keeps `left` followed by `right`.
    pub fn keep_joined(&self, left: &[u8], right: &[u8]) -> &'a [u8] {
        // The byte after it keeps two such texts from looking as if they were typed side by side.
        &self.arena.pasted.alloc_extend(left.iter().chain(right).chain(b" ").copied())
            [..left.len() + right.len()]
    }

    pub fn error(&mut self, code: Code, loc: Loc, message: impl Into<String>) {
        self.report(Severity::Error, code, loc, message);
    }

    /// Adds a diagnostic and returns it, unless it is held back.
    pub fn report(
        &mut self,
        severity: Severity,
        code: Code,
        loc: Loc,
        message: impl Into<String>,
    ) -> Option<&mut Diagnostic> {
        let has_room = self.diagnostics.len() < MAX_DIAGNOSTICS
            || severity == Severity::Error && !self.diagnostics.iter().any(Diagnostic::is_error);
        if self.stopped || self.incomplete && code != codes::LIMIT || !has_room {
            return None;
        }
        let diagnostic =
            self.blame_lookalike(code, loc).unwrap_or_else(|| self.map.error(code, loc, message));
        self.diagnostics.push(diagnostic.with_severity(severity));
        self.diagnostics.last_mut()
    }

    /// The error for a pasted character that makes a directive unreadable, in the file that has it.
    fn blame_lookalike(&self, code: Code, loc: Loc) -> Option<Diagnostic> {
        let is_unreadable = [codes::BAD_DIRECTIVE, codes::BAD_CONDITION].contains(&code);
        let span = is_unreadable.then(|| self.map.spelling(loc))?;
        let file = self.map.file(span.file)?;
        let found = Lookalike::on_line(&file.text, span.start as usize, &["//", "/*"])?;
        Some(found.diagnostic(code, |range| Span::new(file.id, range)))
    }

    /// Reports that a limit was reached, and ends the run.
    pub fn stop(&mut self, loc: Loc, message: String) {
        self.error(codes::LIMIT, loc, message);
        (self.stopped, self.incomplete) = (true, true);
    }
}
