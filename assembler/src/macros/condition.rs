//! `.if` and its kin.

use addend_isa::Format;
use addend_syntax::Loc;

use super::unopened;
use crate::assembler::Assembler;
use crate::codes;
use crate::directives::{Directive, directive};
use crate::problem::{Problem, Result};
use crate::text::{Cursor, Reader, Statement, is_name_byte, is_space, lowercase};

pub const DIRECTIVES: &[Directive] = &[
    directive(".if .ifne", "value", "Assembles what follows if the value is not zero.", |a, c| {
        a.compare(c, i64::ne)
    }),
    directive(".ifeq", "value", "Assembles what follows if the value is zero.", |a, c| a.compare(c, i64::eq)),
    directive(".ifgt", "value", "Assembles what follows if the value is above zero.", |a, c| {
        a.compare(c, i64::gt)
    }),
    directive(".ifge", "value", "Assembles what follows unless the value is below zero.", |a, c| {
        a.compare(c, i64::ge)
    }),
    directive(".iflt", "value", "Assembles what follows if the value is below zero.", |a, c| {
        a.compare(c, i64::lt)
    }),
    directive(".ifle", "value", "Assembles what follows unless the value is above zero.", |a, c| {
        a.compare(c, i64::le)
    }),
    directive(".ifdef", "symbol", "Assembles what follows if the symbol is defined by now.", |a, c| {
        a.open_condition(c, true, Assembler::is_defined)
    }),
    directive(
        ".ifndef .ifnotdef",
        "symbol",
        "Assembles what follows unless the symbol is defined by now.",
        |a, c| a.open_condition(c, false, Assembler::is_defined),
    ),
    directive(".ifb", "text", "Assembles what follows if there is no text.", |a, c| {
        a.open_condition(c, true, |_, c| Ok(c.rest().is_empty()))
    }),
    directive(".ifnb", "text", "Assembles what follows if there is some text.", |a, c| {
        a.open_condition(c, false, |_, c| Ok(c.rest().is_empty()))
    }),
    directive(".ifc", "text, text", "Assembles what follows if the texts are the same.", |a, c| {
        a.open_condition(c, true, |_, c| same_text(c))
    }),
    directive(".ifnc", "text, text", "Assembles what follows if the texts differ.", |a, c| {
        a.open_condition(c, false, |_, c| same_text(c))
    }),
    directive(
        ".ifeqs",
        "\"string\", \"string\"",
        "Assembles what follows if the strings are the same.",
        |a, c| a.open_condition(c, true, |_, c| same_string(c)),
    ),
    directive(".ifnes", "\"string\", \"string\"", "Assembles what follows if the strings differ.", |a, c| {
        a.open_condition(c, false, |_, c| same_string(c))
    }),
    directive(".elseif", "value", "Tries another condition, if those before it were false.", |a, c| {
        a.else_if(c)
    }),
    directive(
        ".else .elsec",
        "",
        "Assembles what follows if the conditions before it were false.",
        |a, c| a.otherwise(c),
    ),
    directive(".endif .endc", "", "Ends a conditional.", |a, c| a.end_if(c)),
];

#[derive(Default)]
pub struct Conditions {
    open: Vec<Condition>,
    /// Whether the innermost conditional is in a branch that is left out.
    pub is_skipping: bool,
    /// How many conditionals are open within the text that is being left out.
    skipped_depth: usize,
    /// The statements of that text so far.
    skipped: Option<Loc>,
}

struct Condition {
    loc: Loc,
    /// Whether the branches still to come are all left out.
    is_decided: bool,
    has_else: bool,
}

impl Conditions {
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    pub fn truncate(&mut self, depth: usize) {
        self.open.truncate(depth);
        (self.is_skipping, self.skipped_depth, self.skipped) = (false, 0, None);
    }

    pub fn unclosed(&self) -> Option<Problem> {
        self.open
            .last()
            .map(|it| Problem::error(codes::UNBALANCED, it.loc, "this conditional has no `.endif`"))
    }
}

impl Assembler<'_> {
    /// Looks at a statement in a branch that is left out. Tells whether it ends the branch, and has to run.
    pub fn ends_skipping(&mut self, reader: &Reader, statement: &Statement) -> bool {
        let conditions = &mut self.conditions;
        if let word @ [b'.', b'e' | b'E' | b'i' | b'I', ..] = reader.word(statement)
            && !statement.is_label
        {
            let word = lowercase(word);
            match &*word {
                // GNU as and LLVM leave out a labelled statement whole.
                b".else" | b".elsec" | b".elseif" if reader.has_label(statement) => {}
                b".endif" | b".endc" | b".else" | b".elsec" | b".elseif" if conditions.skipped_depth == 0 => {
                    self.record_skipped();
                    return true;
                }
                b".endif" | b".endc" => conditions.skipped_depth -= 1,
                // The name may be cut short by a parameter, in the body of a macro that is left out.
                [b'.', b'i', b'f', ..]
                    if word.contains(&b'\\') || DIRECTIVES.iter().any(|it| it.is_named(&word)) =>
                {
                    conditions.skipped_depth += 1;
                }
                _ => {}
            }
        }
        let loc = reader.loc(statement.start..statement.end + usize::from(statement.is_label));
        conditions.skipped.get_or_insert(loc).end = loc.end;
        false
    }

    /// Ends the run of statements that are left out.
    pub fn record_skipped(&mut self) {
        if let (Some(loc), Some(index)) = (self.conditions.skipped.take(), &mut self.index) {
            index.inactive.push(loc);
        }
    }

    fn compare(&mut self, cursor: &mut Cursor, with_zero: fn(&i64, &i64) -> bool) -> Result {
        self.open_condition(cursor, true, |this, cursor| Ok(with_zero(&this.condition(cursor)?, &0)))
    }

    fn is_defined(&mut self, cursor: &mut Cursor) -> Result<bool> {
        let (name, loc) = cursor.name("a symbol")?;
        let symbol = self.symbols.named(&name, loc);
        self.mention(symbol, loc);
        let symbol = &self.symbols[symbol];
        Ok(symbol.is_defined() || self.format == Format::Elf && self.sections.has_name(&symbol.name))
    }

    fn open_condition(
        &mut self,
        cursor: &mut Cursor,
        wanted: bool,
        test: impl FnOnce(&mut Self, &mut Cursor) -> Result<bool>,
    ) -> Result {
        self.conditions.open.push(Condition { loc: cursor.statement(), is_decided: false, has_else: false });
        let holds = test(self, cursor).map(|found| found == wanted);
        self.enter_branch(holds)
    }

    /// After an error every branch is left out: the wrong one would only bring more errors.
    fn enter_branch(&mut self, holds: Result<bool>) -> Result {
        if let Some(condition) = self.conditions.open.last_mut() {
            self.conditions.is_skipping = condition.is_decided || !matches!(holds, Ok(true));
            condition.is_decided |= !matches!(holds, Ok(false));
        }
        holds.map(drop)
    }

    fn next_branch(&mut self, cursor: &Cursor) -> Result<&mut Condition> {
        match self.conditions.open.last_mut() {
            None => Err(unopened(cursor, "`.if`")),
            Some(Condition { has_else: true, loc, .. }) => Err(Problem::error(
                codes::UNBALANCED,
                cursor.statement(),
                "this conditional already has its `.else`",
            )
            .with_related(*loc, "it starts here")),
            Some(condition) => Ok(condition),
        }
    }

    fn else_if(&mut self, cursor: &mut Cursor) -> Result {
        if self.next_branch(cursor)?.is_decided {
            cursor.rest();
            return self.enter_branch(Ok(false));
        }
        let holds = self.condition(cursor).map(|number| number != 0);
        self.enter_branch(holds)
    }

    fn otherwise(&mut self, cursor: &mut Cursor) -> Result {
        self.next_branch(cursor)?.has_else = true;
        self.enter_branch(Ok(true))
    }

    fn end_if(&mut self, cursor: &mut Cursor) -> Result {
        self.conditions.is_skipping = false;
        self.conditions.open.pop().map(drop).ok_or_else(|| unopened(cursor, "`.if`"))
    }
}

fn same_string(cursor: &mut Cursor) -> Result<bool> {
    let first = cursor.string()?;
    cursor.expect(b',')?;
    Ok(first == cursor.string()?)
}

/// The first text ends at a comma that is not in quotes, and the second at the end of the statement.
fn same_text(cursor: &mut Cursor) -> Result<bool> {
    let start = cursor.token_start();
    if cursor.byte(0) == b'\'' {
        cursor.at += cursor.text[start + 1..].iter().position(|&byte| byte == b'\'').unwrap_or(0);
    }
    while !matches!(cursor.peek(), b',' | 0) {
        match cursor.byte(0) {
            b'"' => drop(cursor.string()?),
            _ => cursor.at += 1,
        }
    }
    let first = cursor.text[start..cursor.at].trim_ascii_end();
    cursor.expect(b',')?;
    Ok(significant(first).eq(significant(cursor.rest())))
}

/// The bytes of a text without the spaces that are in no quotes and part no names.
fn significant(text: &[u8]) -> impl Iterator<Item = u8> {
    let keeps_spaces = matches!(text, [b'\'', .., b'\''] | [b'"', ..]);
    let mut last = b' ';
    text.iter().enumerate().filter_map(move |(at, &byte)| {
        if is_space(byte) && !keeps_spaces {
            return (is_name_byte(last) && text.get(at + 1).is_some_and(|&next| is_name_byte(next)))
                .then_some(b' ');
        }
        last = byte;
        Some(byte)
    })
}
