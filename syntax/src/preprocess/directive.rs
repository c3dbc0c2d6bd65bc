//! Runs the lines that start with `#`, and skips the groups that conditionals leave out.

use super::codes;
use super::lexer::{Kind, Lexer, Token, spell};
use super::reader::Preprocessor;
use crate::{Loc, Severity};

/// An `#if` whose `#endif` is still to come.
pub struct Conditional {
    opening: Loc,
    /// Whether one of its groups has been read.
    taken: bool,
    had_else: bool,
}

/// One directive's line.
pub struct Line<'a> {
    pub name: Token<'a>,
    pub operands: Vec<Token<'a>>,
    /// From the `#` to the last operand.
    pub loc: Loc,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Opens,
    Continues,
    Closes,
    Includes,
    Other,
}

fn role(name: &[u8]) -> Option<Role> {
    Some(match name {
        b"if" | b"ifdef" | b"ifndef" => Role::Opens,
        b"elif" | b"elifdef" | b"elifndef" | b"else" => Role::Continues,
        b"endif" => Role::Closes,
        b"include" | b"include_next" | b"import" => Role::Includes,
        b"define" | b"undef" | b"error" | b"warning" | b"line" | b"pragma" | b"ident" | b"embed" => {
            Role::Other
        }
        _ => return None,
    })
}

impl<'a> Preprocessor<'a> {
    /// Runs the directive that `hash` starts. If there is none, reads nothing and returns false.
    pub fn directive(&mut self, hash: Token<'a>, in_call: bool) -> bool {
        let name = { self.input.lexer }.next();
        let Some(role) = role(name.text) else { return name.ends_line() };
        let line = self.read_line(hash);
        if !in_call {
            self.begin_use(line.loc);
        }
        match (role, name.text) {
            (Role::Includes, _) if in_call => self.malformed(&line, "cannot stand among a macro's arguments"),
            (Role::Includes, _) => self.include(&line),
            (Role::Other, b"define" | b"undef") => self.define_or_undefine(&line),
            (Role::Other, b"error") => self.user_message(Severity::Error, &line, &line.operands),
            (Role::Other, b"warning") => self.user_message(Severity::Warning, &line, &line.operands),
            (Role::Other, b"line") => self.set_line(&line),
            (Role::Other, b"pragma") => self.pragma(&line),
            (Role::Other, b"embed") => self.malformed(&line, "is not supported: use `.incbin`"),
            (Role::Other, _) => {}
            _ => self.conditional(role, line),
        }
        true
    }

    fn read_line(&mut self, hash: Token<'a>) -> Line<'a> {
        let name = self.next_in_file();
        let header = (role(name.text) == Some(Role::Includes)).then(|| self.input.lexer.angled_name());
        let mut operands = Vec::from_iter(header.flatten());
        self.each_to_line_end(|token| operands.push(token));
        let loc = Loc { start: hash.at, end: operands.last().unwrap_or(&name).loc().end };
        Line { name, operands, loc }
    }

    pub fn malformed(&mut self, line: &Line, fault: &str) {
        let advice = if line.name.space { "; if this is a comment, start it with `//`" } else { "" };
        self.error(codes::BAD_DIRECTIVE, line.loc, format!("`#{}` {fault}{advice}", line.name.show()));
    }

    /// The macro that the line names first.
    fn macro_name(&mut self, line: &Line<'a>) -> Option<Token<'a>> {
        let name =
            line.operands.first().copied().filter(|name| name.kind == Kind::Name && !name.is("defined"));
        if name.is_none() {
            self.malformed(line, "needs a macro's name");
        }
        name
    }

    /// Whether `name` is a macro. Notes the mention for the editor.
    pub fn is_defined(&mut self, name: &Token) -> bool {
        self.macros.find(name.text).inspect(|&id| self.index.note_use(id, name)).is_some()
    }

    fn define_or_undefine(&mut self, line: &Line<'a>) {
        let Some(name) = self.macro_name(line) else { return };
        if line.name.is("define") {
            self.define(name, &line.operands[1..], line.loc);
        } else if self.is_defined(&name) {
            self.macros.undefine(name.text);
        }
    }

    fn user_message(&mut self, severity: Severity, line: &Line, words: &[Token]) {
        let message = format!("#{} {}", severity.name(), spell(words));
        self.report(severity, codes::USER_MESSAGE, line.loc, message.trim_end());
    }

    fn set_line(&mut self, line: &Line<'a>) {
        let operands = self.expand_list(&line.operands);
        let Some(number) = operands.first().and_then(|number| number.show().parse::<u32>().ok()) else {
            return self.malformed(line, "needs a line number");
        };
        self.input.line_shift = i64::from(number) - self.current_line() - 1;
        if let Some(name) = operands.get(1).filter(|name| name.kind == Kind::String) {
            self.input.presumed_name = Some(name.text);
        }
    }

    /// Other pragmas speak to a C compiler, and mean nothing here.
    fn pragma(&mut self, line: &Line<'a>) {
        let quoted = |token: &Token<'a>| token.text.strip_prefix(b"\"")?.strip_suffix(b"\"");
        match &line.operands[..] {
            [word, ..] if word.is("once") => self.headers.read_once(self.input.file),
            [word, _, name, ..] if word.is("push_macro") => {
                self.macros.save(quoted(name).unwrap_or_default())
            }
            [word, _, name, ..] if word.is("pop_macro") => {
                self.macros.restore(quoted(name).unwrap_or_default())
            }
            [gcc, word, text @ ..] if gcc.is("GCC") && (word.is("error") || word.is("warning")) => {
                self.user_message(
                    if word.is("error") { Severity::Error } else { Severity::Warning },
                    line,
                    text,
                );
            }
            _ => {}
        }
    }

    /// Runs a conditional directive, and those that end the groups that it skips.
    fn conditional(&mut self, mut role: Role, mut line: Line<'a>) {
        loop {
            if role == Role::Opens {
                self.input.conditionals.push(Conditional {
                    opening: line.loc,
                    taken: false,
                    had_else: false,
                });
            }
            let Some(mut state) = self.input.conditionals.pop() else {
                return self.malformed(&line, "has no `#if` before it");
            };
            if role == Role::Closes {
                return;
            }
            if state.had_else {
                self.malformed(&line, "comes after the `#else`");
            }
            let enters = !state.taken && self.test(&line);
            state.taken |= enters;
            state.had_else |= line.name.is("else");
            self.input.conditionals.push(state);
            let start = self.next_line_start();
            if enters {
                return self.index.note_taken(start);
            }
            let (end, next) = self.skip_group();
            self.index.note_skipped(Loc { start, end: end.max(start) });
            let Some(next) = next else { return };
            (role, line) = next;
        }
    }

    fn test(&mut self, line: &Line<'a>) -> bool {
        match line.name.text {
            b"else" => true,
            b"if" | b"elif" => self.condition(line),
            name => self
                .macro_name(line)
                .is_some_and(|operand| self.is_defined(&operand) != name.ends_with(b"ndef")),
        }
    }

    fn next_line_start(&self) -> u32 {
        let lexer = &self.input.lexer;
        let rest = &lexer.text[lexer.position..];
        lexer.base + (lexer.position + if rest.starts_with(b"\r\n") { 2 } else { rest.len().min(1) }) as u32
    }

    /// Skips to the directive that ends this group. Returns where that line starts, and the directive.
    fn skip_group(&mut self) -> (u32, Option<(Role, Line<'a>)>) {
        let mut depth = 0usize;
        loop {
            let start = self.input.lexer.base + self.input.lexer.position as u32;
            let first = self.next_in_file();
            match (first.kind, role({ self.input.lexer }.next().text)) {
                (Kind::End, _) => return (first.at, None),
                (Kind::Newline, _) => continue,
                (Kind::Hash, Some(Role::Opens)) => depth += 1,
                (Kind::Hash, Some(role @ (Role::Continues | Role::Closes))) if depth == 0 => {
                    return (start, Some((role, self.read_line(first))));
                }
                (Kind::Hash, Some(Role::Closes)) => depth -= 1,
                _ => {}
            }
            self.each_to_line_end(drop);
        }
    }

    /// Reports the conditionals that are still open at the end of a file.
    pub fn close_conditionals(&mut self) {
        for conditional in std::mem::take(&mut self.input.conditionals) {
            self.error(codes::BAD_DIRECTIVE, conditional.opening, "this conditional has no `#endif`");
        }
    }
}

/// The first line of `text` that is plainly a preprocessor directive, and not a `#` comment.
pub fn first_directive(text: &[u8]) -> Option<std::ops::Range<usize>> {
    let starts_line = |hash: &usize| {
        text[..*hash]
            .iter()
            .rev()
            .find(|byte| !matches!(byte, b' ' | b'\t'))
            .is_none_or(|&byte| byte == b'\n')
    };
    memchr::memchr_iter(b'#', text).filter(starts_line).find_map(|hash| {
        let end = memchr::memchr2(b'\n', b'\r', &text[hash..]).map_or(text.len(), |len| hash + len);
        let mut lexer = Lexer { text: &text[..end], base: 0, position: hash + 1 };
        let (name, operand, next) = (lexer.next(), lexer.next(), lexer.next());
        let plain = match name.text {
            b"include" => operand.kind == Kind::String || operand.is("<"),
            b"ifdef" | b"ifndef" => operand.kind == Kind::Name && next.ends_line(),
            b"define" => !name.space && operand.kind == Kind::Name,
            b"if" => operand.is("defined") || operand.is("!") && next.is("defined"),
            _ => false,
        };
        plain.then_some(hash..end)
    })
}
