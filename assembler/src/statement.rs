//! Runs text statement by statement, and tells what kind each one is.

use std::rc::Rc;
use std::sync::atomic::Ordering;

use addend_syntax::{Loc, nearest_name};

use crate::assembler::{Assembler, Stop};
use crate::directives::{Action, Directives};
use crate::labels::Assignment;
use crate::macros::Macro;
use crate::problem::{Problem, Result};
use crate::text::{Cursor, Reader, Statement, show};
use crate::{codes, limits};

/// Other targets, for saying whose a directive is.
const OTHER_TARGETS: [(&str, &str); 4] = [
    ("aarch64-linux-gnu", "AArch64"),
    ("arm-none-eabi", "32-bit Arm"),
    ("aarch64-windows-gnu", "Windows"),
    ("arm64-apple-macos", "Apple's systems"),
];

enum Kind {
    Instruction,
    Label,
    Directive(Action),
    Macro(Rc<Macro>),
    Assignment,
    /// `name .req register`.
    Alias,
    /// `LOCAL` in a macro, which its template has dealt with.
    Locals,
    Unknown,
}

impl Assembler<'_> {
    /// Runs the statements of `text`, which starts at `base` in the source map.
    pub fn run(&mut self, text: &[u8], base: u32) {
        self.run_with(text, base, |this, reader, statement, buffer| _ = this.step(reader, statement, buffer));
    }

    /// Gives `step` each statement, until the text ends or something stops the reading.
    #[inline]
    pub fn run_with(
        &mut self,
        text: &[u8],
        base: u32,
        mut step: impl FnMut(&mut Self, &mut Reader, &Statement, &mut Vec<u8>),
    ) {
        let mut reader = Reader::new(text, base, self.dialect);
        let mut buffer = Vec::new();
        while let Some(statement) = reader.next_statement() {
            step(self, &mut reader, &statement, &mut buffer);
            if self.cancel.load(Ordering::Relaxed) {
                self.stop = Some(Stop::Abandon);
            }
            match self.stop {
                None => {}
                Some(Stop::Unwind) if self.depth == 0 => self.stop = None,
                Some(_) => return,
            }
        }
        self.record_skipped();
        if reader.has_long_string {
            self.history = None;
        }
        if let Some(loc) = reader.open_comment {
            // The warning belongs to no statement, so no edit could take it away.
            self.history = None;
            self.report(Problem::warning(
                codes::UNBALANCED,
                loc,
                "this comment has no `*/`, so it hides all that follows",
            ));
        }
    }

    /// As [`Self::run`], for the text that the statement at `call` brings in.
    pub fn run_nested(&mut self, text: &[u8], base: u32, call: Loc) -> Result {
        if self.depth >= limits::NESTING {
            self.stop = Some(Stop::Unwind);
            let message =
                format!("macros, repeats and includes nest past the limit of {} levels", limits::NESTING);
            return Err(Problem::error(codes::LIMIT, call, message));
        }
        self.commit_mentions();
        self.depth += 1;
        self.run(text, base);
        self.depth -= 1;
        Ok(())
    }

    /// Runs one statement, and tells whether it is of a kind that can be read again by itself.
    #[inline]
    pub fn step(&mut self, reader: &mut Reader, statement: &Statement, buffer: &mut Vec<u8>) -> bool {
        if self.conditions.is_skipping && !self.ends_skipping(reader, statement) {
            return false;
        }
        let cursor = &mut reader.cursor(statement, buffer);
        let kind = if statement.is_label {
            Kind::Label
        } else {
            self.classify(cursor, statement.word_end - statement.start)
        };
        let is_plain = match kind {
            Kind::Instruction | Kind::Unknown | Kind::Directive(Action::Values(_)) | Kind::Macro(_) => true,
            // One that is spelled like a register changes how other statements are read.
            Kind::Label => {
                let is_register = || self.environment.mode.isa().is_register(cursor.text);
                !cursor.text.first().is_some_and(u8::is_ascii_digit)
                    && (self.history.is_none() || !is_register())
            }
            _ => false,
        };
        if !is_plain && self.history.as_mut().is_some_and(|history| history.note_other()) {
            return false;
        }
        let outcome = match kind {
            Kind::Instruction => self.instruction(cursor),
            Kind::Label => self.label(cursor),
            Kind::Directive(Action::Statement(action) | Action::Values(action)) => {
                action(self, cursor).and_then(|()| cursor.expect_end())
            }
            Kind::Directive(Action::Block(action)) => {
                action(self, cursor, reader).and_then(|()| cursor.expect_end())
            }
            Kind::Macro(called) => self.call_macro(&called, cursor),
            Kind::Assignment => self.assignment(cursor),
            Kind::Alias => self.define_alias(cursor),
            Kind::Locals => Ok(()),
            Kind::Unknown => Err(self.unknown_statement(cursor)),
        };
        self.commit_mentions();
        self.report_any(outcome);
        is_plain
    }

    /// Leaves the cursor past the first word, which ends at `word_end`.
    #[inline]
    fn classify(&mut self, cursor: &mut Cursor, word_end: usize) -> Kind {
        cursor.at = word_end;
        let (word, next) = (&cursor.text[..word_end], cursor.peek());
        let first = word.first().copied().unwrap_or(0);
        if next == b'=' {
            Kind::Assignment
        } else if let Some(called) = self.macros.get(word) {
            Kind::Macro(called)
        } else if first == b'.'
            && let Some(directive) = self.directives.get(word)
        {
            Kind::Directive(directive.action)
        } else if next == b'.' && self.defines_alias(cursor) {
            Kind::Alias
        } else if let Some(called) = self.macros.get_in_another_case(word)
            && !self.is_mnemonic(word)
        {
            Kind::Macro(called)
        } else if self.macros.is_alternate && self.depth > 0 && word.eq_ignore_ascii_case(b"local") {
            Kind::Locals
        } else if first.is_ascii_alphabetic() || first == b'_' {
            Kind::Instruction
        } else {
            Kind::Unknown
        }
    }

    fn assignment(&mut self, cursor: &mut Cursor) -> Result {
        cursor.at = 0;
        let (name, loc) = cursor.name("a symbol")?;
        cursor.expect(b'=')?;
        let how = if cursor.eat(b'=') { Assignment::Formula } else { Assignment::Variable };
        self.assign(&name, loc, cursor, how)?;
        cursor.expect_end()
    }

    #[cold]
    fn unknown_statement(&self, cursor: &mut Cursor) -> Problem {
        let word = cursor.head();
        if !word.starts_with(b".") {
            cursor.at = 0;
            return cursor.expected("a label, a directive or an instruction");
        }
        let (name, loc) = (show(word), cursor.loc(0..word.len()));
        if let Some(problem) = cursor.lookalike(0..word.len()) {
            return problem;
        }
        let unknown = Problem::error(codes::UNKNOWN_DIRECTIVE, loc, format!("`{name}` is not a directive"));
        if !self.has_time_for_advice() {
            return unknown;
        }
        let knows =
            |triple: &str| triple.parse().is_ok_and(|target| Directives::of(&target).get(word).is_some());
        if let Some((triple, owner)) = OTHER_TARGETS.iter().find(|(triple, _)| knows(triple)) {
            let message = format!(
                "`{name}` is for {owner}, such as `--target {triple}`, and the target is {}",
                self.target
            );
            return Problem::error(codes::UNKNOWN_DIRECTIVE, loc, message);
        }
        unknown.suggesting(nearest_name(
            &name,
            self.directives.iter().map(|(name, _)| name).chain(self.macros.names()),
        ))
    }

    pub fn has_time_for_advice(&self) -> bool {
        self.problems.len() < limits::ADVISED_PROBLEMS
    }
}
