//! Runs text statement by statement, and tells what kind each one is.

use std::sync::atomic::Ordering;

use addend_syntax::{Loc, nearest_name};

use crate::assembler::{Assembler, Stop};
use crate::directives::{Action, Directives};
use crate::labels::Assignment;
use crate::problem::{Problem, Result};
use crate::text::{Cursor, Reader, show};
use crate::{codes, limits};

/// Other targets, for saying whose a directive is.
const OTHER_TARGETS: [(&str, &str); 4] = [
    ("aarch64-linux-gnu", "AArch64"),
    ("arm-none-eabi", "32-bit Arm"),
    ("aarch64-windows-gnu", "Windows"),
    ("arm64-apple-macos", "Apple's systems"),
];

impl Assembler<'_> {
    /// Runs the statements of `text`, which starts at `base` in the source map.
    pub fn run(&mut self, text: &[u8], base: u32) {
        let mut reader = Reader::new(text, base, self.dialect);
        let mut buffer = Vec::new();
        while let Some(statement) = reader.next_statement() {
            if self.conditions.is_skipping && !self.ends_skipping(&reader, &statement) {
                continue;
            }
            let mut cursor = reader.cursor(&statement, &mut buffer);
            let outcome = if statement.is_label {
                self.label(&mut cursor)
            } else {
                cursor.at = statement.word_end - statement.start;
                self.statement(&mut cursor, &mut reader)
            };
            self.commit_mentions();
            self.report_any(outcome);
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
        if let Some(loc) = reader.open_comment {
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

    /// The cursor is past the first word.
    #[inline]
    fn statement(&mut self, cursor: &mut Cursor, reader: &mut Reader) -> Result {
        let word = &cursor.text[..cursor.at];
        let next = cursor.peek();
        if next == b'=' {
            return self.assignment(cursor);
        }
        if let Some(called) = self.macros.get(word) {
            return self.call_macro(&called, cursor);
        }
        if word.first() == Some(&b'.')
            && let Some(directive) = self.directives.get(word)
        {
            match directive.action {
                Action::Statement(action) => action(self, cursor)?,
                Action::Block(action) => action(self, cursor, reader)?,
            }
            return cursor.expect_end();
        }
        if next == b'.' && self.define_alias(cursor)? {
            return cursor.expect_end();
        }
        if self.macros.may_match_in_another_case(word) || !word.first().is_some_and(u8::is_ascii_alphabetic) {
            return self.unusual_statement(word, cursor);
        }
        self.instruction(cursor)
    }

    fn assignment(&mut self, cursor: &mut Cursor) -> Result {
        cursor.at = 0;
        let (name, loc) = cursor.name("a symbol")?;
        cursor.expect(b'=')?;
        let how = if cursor.eat(b'=') { Assignment::Formula } else { Assignment::Variable };
        self.assign(&name, loc, cursor, how)?;
        cursor.expect_end()
    }

    /// A statement whose first word is no directive, and no macro as it is spelled.
    fn unusual_statement(&mut self, word: &[u8], cursor: &mut Cursor) -> Result {
        if let Some(called) = self.macros.get_ignoring_case(word)
            && !self.is_mnemonic(word)
        {
            return self.call_macro(&called, cursor);
        }
        match word.first() {
            // The template has dealt with these names.
            _ if self.macros.is_alternate && self.depth > 0 && word.eq_ignore_ascii_case(b"local") => Ok(()),
            Some(b'.') => Err(self.unknown_directive(word, cursor)),
            Some(b'a'..=b'z' | b'A'..=b'Z' | b'_') => self.instruction(cursor),
            _ => {
                cursor.at = 0;
                Err(cursor.expected("a label, a directive or an instruction"))
            }
        }
    }

    #[cold]
    fn unknown_directive(&self, word: &[u8], cursor: &Cursor) -> Problem {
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

    /// A search for what was meant is slow, and one missing include can make thousands of errors.
    pub fn has_time_for_advice(&self) -> bool {
        self.problems.len() < 50
    }
}
