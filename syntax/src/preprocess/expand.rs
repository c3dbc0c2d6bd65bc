//! Finds macro calls and rescans what they produce.
//!
//! Tokens that are yet to be scanned wait on one stack. Under each expansion lies a marker, and until
//! that is popped the macro is active and does not expand again. A list that has to be expanded by itself,
//! such as an argument, lies on an `End` token, which nothing reads past.

use super::define::{Macro, MacroId};
use super::lexer::{Kind, Token};
use super::reader::Preprocessor;
use super::{MAX_DEPTH, MAX_EXPANSION, MAX_TOTAL_EXPANSION, codes};
use crate::{Loc, Severity};

/// How often reading resumes after a call with no `)`. Each time costs a scan to the end of the file.
const MAX_RECOVERIES: u8 = 8;

#[derive(Default)]
pub struct Expander<'a> {
    /// The next token is last.
    pub pending: Vec<Token<'a>>,
    /// A space that an empty expansion left for the next token.
    owed_space: bool,
    depth: usize,
    /// Bytes produced in all, and how many of them came before the current use.
    produced: usize,
    produced_before: usize,
    /// The current use, for the message about a limit.
    origin: Loc,
    /// A call in the current use was malformed, and has been reported.
    pub failed: bool,
    recoveries: u8,
}

/// The arguments of one call.
#[derive(Default)]
pub struct Arguments<'a> {
    pub lists: Vec<Vec<Token<'a>>>,
    /// The call has nothing for `...`, not even a comma.
    pub rest_omitted: bool,
}

impl<'a> Preprocessor<'a> {
    /// Writes the expansion of `name`, a macro in running text.
    pub fn expand_in_text(&mut self, name: Token<'a>) {
        self.begin_use(name.loc());
        self.input.at_line_start = false;
        let (first_use, start) = (self.index.uses.len(), self.output.text.len());
        self.expander.pending.push(name);
        while let Some(token) = self.next_expanded() {
            self.write(token);
        }
        if std::mem::take(&mut self.expander.owed_space) {
            self.output.space(self.input.lexer.base + self.input.lexer.position as u32);
        }
        if self.expander.failed {
            self.output.discard_line();
            self.each_to_line_end(drop);
        } else if let Some(found) = self.index.uses.get_mut(first_use).filter(|found| found.loc == name.loc())
        {
            found.expansion = Some(start as u32..self.output.text.len() as u32);
        }
    }

    /// Starts the count towards the limit on one use.
    pub fn begin_use(&mut self, origin: Loc) {
        let expander = &mut self.expander;
        (expander.origin, expander.produced_before, expander.failed) = (origin, expander.produced, false);
    }

    /// Counts `len` bytes of expansion, and says whether to go on.
    pub fn charge(&mut self, len: usize) -> bool {
        let expander = &mut self.expander;
        expander.produced += len;
        let (what, limit) = match expander.produced {
            total if total - expander.produced_before > MAX_EXPANSION => {
                ("this macro expands", MAX_EXPANSION)
            }
            total if total > MAX_TOTAL_EXPANSION => ("the file's macros expand", MAX_TOTAL_EXPANSION),
            _ => return !self.stopped,
        };
        self.stop(self.expander.origin, format!("{what} past the limit of {} MiB", limit >> 20));
        false
    }

    pub fn mentions_macro(&self, tokens: &[Token]) -> bool {
        tokens.iter().any(|token| token.kind == Kind::Name && self.macros.find(token.text).is_some())
    }

    /// Expands `tokens` with nothing after them.
    pub fn expand_list(&mut self, tokens: &[Token<'a>]) -> Vec<Token<'a>> {
        self.read_list(tokens, Self::next_expanded)
    }

    /// Makes `tokens` the only ones to read, and collects what `next` makes of them.
    pub fn read_list(
        &mut self,
        tokens: &[Token<'a>],
        mut next: impl FnMut(&mut Self) -> Option<Token<'a>>,
    ) -> Vec<Token<'a>> {
        if self.expander.depth == MAX_DEPTH {
            self.stop(self.expander.origin, format!("macro calls nest past the limit of {MAX_DEPTH}"));
            return Vec::new();
        }
        let (floor, owed_space) =
            (self.expander.pending.len(), std::mem::take(&mut self.expander.owed_space));
        self.expander.depth += 1;
        self.expander.pending.push(Token::END);
        self.expander.pending.extend(tokens.iter().rev());
        let result = std::iter::from_fn(|| next(self)).collect();
        self.expander.pending.truncate(floor);
        self.expander.depth -= 1;
        self.expander.owed_space = owed_space;
        result
    }

    /// The next pending token, unexpanded.
    pub fn next_pending(&mut self) -> Option<Token<'a>> {
        loop {
            let mut token = self.expander.pending.pop_if(|token| token.kind != Kind::End && !self.stopped)?;
            if token.kind != Kind::EndOfMacro {
                token.space |= std::mem::take(&mut self.expander.owed_space);
                return Some(token);
            }
            self.macros.active[token.at as usize] = false;
            self.expander.owed_space |= token.space;
        }
    }

    /// The next pending token that is not a macro call.
    pub fn next_expanded(&mut self) -> Option<Token<'a>> {
        loop {
            let mut token = self.next_pending()?;
            let Some(id) = self.expandable(&mut token) else { return Some(token) };
            let definition = self.macros.get(id).clone();
            if let Some(builtin) = definition.builtin {
                self.expand_builtin(builtin, token);
            } else if definition.parameters.is_none() {
                self.index.note_use(id, &token);
                self.substitute(id, &token, token.loc(), Arguments::default());
            } else if self.take_open_parenthesis() {
                self.index.note_use(id, &token);
                if let Some((arguments, call)) = self.arguments(&token, &definition) {
                    self.substitute(id, &token, call, arguments);
                }
            } else {
                return Some(token);
            }
        }
    }

    /// The macro that `token` would call. Freezes it if that macro is active.
    fn expandable(&self, token: &mut Token) -> Option<MacroId> {
        if token.kind != Kind::Name || token.frozen {
            return None;
        }
        let id = self.macros.find(token.text)?;
        token.frozen = self.macros.active[id as usize];
        (!token.frozen).then_some(id)
    }

    /// Consumes a `(` if it comes next, even on a later line.
    pub fn take_open_parenthesis(&mut self) -> bool {
        let found = match self.expander.pending.iter().rfind(|token| token.kind != Kind::EndOfMacro) {
            Some(next) => next.is("("),
            None => {
                let mut lexer = self.input.lexer;
                let next = std::iter::repeat_with(|| lexer.next()).find(|token| token.kind != Kind::Newline);
                next.is_some_and(|token| token.is("("))
            }
        };
        found && self.next_in_call().is_some()
    }

    /// The next token of a call: a pending one, or else the file's. Runs the directives on the way.
    fn next_in_call(&mut self) -> Option<Token<'a>> {
        if let Some(token) = self.next_pending() {
            return Some(token);
        }
        let mut space = std::mem::take(&mut self.expander.owed_space);
        while self.expander.pending.is_empty() && !self.stopped {
            let token = self.next_in_file();
            let at_line_start = std::mem::replace(&mut self.input.at_line_start, token.kind == Kind::Newline);
            match token.kind {
                Kind::End => break,
                Kind::Newline => space = true,
                Kind::Hash if at_line_start && self.directive(token, true) => {}
                _ => return Some(Token { space: token.space || space, ..token }),
            }
        }
        None
    }

    /// Reads from after a call's `(` to its `)`, and splits at commas until there are `most` lists.
    /// Also gives the place of the whole call.
    pub fn read_call(&mut self, name: &Token, most: usize) -> Option<(Vec<Vec<Token<'a>>>, Loc)> {
        let (resume, conditionals) = (self.input.lexer, self.input.conditionals.len());
        let (mut lists, mut current, mut depth) = (Vec::new(), Vec::new(), 0usize);
        while let Some(mut token) = self.next_in_call() {
            match token.text {
                b")" if depth == 0 => {
                    lists.push(current);
                    let whole = token.at > name.at && self.map.same_text(name.at, token.at);
                    return Some((
                        lists,
                        if whole { Loc { start: name.at, end: token.at + 1 } } else { name.loc() },
                    ));
                }
                b"," if depth == 0 && lists.len() + 1 < most => {
                    lists.push(std::mem::take(&mut current));
                    continue;
                }
                b"(" => depth += 1,
                b")" => depth -= 1,
                _ => drop(self.expandable(&mut token)),
            }
            self.charge(1);
            current.push(token);
        }
        self.expander.failed = true;
        self.error(
            codes::BAD_MACRO_CALL,
            name.loc(),
            format!("the call of `{}` has no closing `)`", name.show()),
        );
        // The lines that the call swallowed are most likely good ones.
        let swallowed = self.input.lexer.position > resume.position;
        if swallowed
            && self.expander.recoveries < MAX_RECOVERIES
            && self.input.conditionals.len() >= conditionals
        {
            self.expander.recoveries += 1;
            self.input.conditionals.truncate(conditionals);
            (self.input.lexer, self.input.at_line_start) = (resume, false);
        } else if swallowed {
            self.incomplete = true;
        }
        None
    }

    fn arguments(&mut self, name: &Token, definition: &Macro) -> Option<(Arguments<'a>, Loc)> {
        let wanted = definition.parameters.as_ref().map_or(0, Vec::len);
        let (mut lists, call) =
            self.read_call(name, if definition.variadic { wanted } else { usize::MAX })?;
        let blank = lists.len() == 1 && lists[0].is_empty();
        let rest_omitted = definition.variadic && (lists.len() + 1 == wanted || wanted == 1 && blank);
        if rest_omitted || wanted == 0 && blank {
            lists.resize(wanted, Vec::new());
        }
        if lists.len() == wanted {
            return Some((Arguments { lists, rest_omitted }, call));
        }
        let (least, count) = if definition.variadic { ("at least ", wanted - 1) } else { ("", wanted) };
        let (plural, given) = (if count == 1 { "" } else { "s" }, if blank { 0 } else { lists.len() });
        let message =
            format!("`{}` takes {least}{count} argument{plural}, but is given {given}", definition.name);
        let place = definition.place.map(|(name, _)| self.map.spelling(name));
        if let Some(error) = self.report(Severity::Error, codes::BAD_MACRO_CALL, call, message) {
            error.related.extend(place.map(|span| (span, "defined here".to_owned())));
        }
        self.expander.failed = true;
        None
    }
}
