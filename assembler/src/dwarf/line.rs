//! `.file` and `.loc`, which say what line of what source each instruction came from.

use std::collections::BTreeMap;

use addend_syntax::Loc;

use crate::assembler::Assembler;
use crate::codes;
use crate::directives::{Directive, directive};
use crate::expression::Expr;
use crate::problem::{Problem, Result};
use crate::sections::Position;
use crate::symbols::{Meaning, to_name};
use crate::text::Cursor;

pub const DIRECTIVES: &[Directive] = &[
    directive(
        ".file",
        "[number] [\"folder\"] \"name\"",
        "Names this file's source, or numbers one for `.loc`.",
        |a, c| a.source_file(c),
    ),
    directive(
        ".loc",
        "file line [column] [options]",
        "Says where in a source the next instruction came from.",
        |a, c| a.source_line(c),
    ),
];

const MOST_FILES: i64 = 1 << 20;

#[derive(Clone, Default)]
pub struct Lines {
    pub files: BTreeMap<u32, File>,
    pub rows: Vec<(Position, Row)>,
    /// A `.loc` that waits for its instruction.
    pub pending: Option<Row>,
    is_not_statement: bool,
    /// How many rows before the last are at its address.
    view: i64,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct File {
    pub folder: Vec<u8>,
    pub name: Vec<u8>,
    pub md5: Option<u128>,
}

#[derive(Clone, Copy, Default)]
pub struct Row {
    pub file: u32,
    pub line: u32,
    pub column: u32,
    pub discriminator: u32,
    pub isa: u8,
    pub is_not_statement: bool,
    pub starts_block: bool,
    pub ends_prologue: bool,
    pub starts_epilogue: bool,
}

#[derive(Clone, Copy)]
enum Choice {
    Block,
    Prologue,
    Epilogue,
    Statement,
    Isa,
    Discriminator,
    View,
}

const CHOICES: &[(&str, Choice)] = &[
    ("is_stmt", Choice::Statement),
    ("view", Choice::View),
    ("prologue_end", Choice::Prologue),
    ("epilogue_begin", Choice::Epilogue),
    ("discriminator", Choice::Discriminator),
    ("basic_block", Choice::Block),
    ("isa", Choice::Isa),
];

impl Assembler<'_> {
    fn source_file(&mut self, cursor: &mut Cursor) -> Result {
        if cursor.peek() == b'"' {
            self.source_names.push(to_name(&cursor.string()?));
            return Ok(());
        }
        let number = self.number_in(cursor, "the file's number", 0..=MOST_FILES)? as u32;
        let mut file = File { name: cursor.string()?, ..File::default() };
        if cursor.peek() == b'"' {
            file.folder = std::mem::replace(&mut file.name, cursor.string()?);
        }
        loop {
            if cursor.eat_keyword("md5") {
                file.md5 = Some(cursor.integer()?);
            } else if cursor.eat_keyword("source") {
                cursor.string()?;
            } else {
                break;
            }
        }
        if self.lines.files.entry(number).or_insert_with(|| file.clone()).name != file.name {
            let message = format!("the number {number} already stands for another file");
            return Err(Problem::error(codes::REDEFINITION, cursor.statement(), message));
        }
        Ok(())
    }

    fn source_line(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.token_start();
        let mut row = Row { file: self.row_number(cursor)?, ..Row::default() };
        if !self.lines.files.contains_key(&row.file) {
            let message = format!("no `.file` has given the number {}", row.file);
            return Err(Problem::error(codes::BAD_OPERAND, cursor.since(start), message));
        }
        for field in [&mut row.line, &mut row.column] {
            if cursor.peek().is_ascii_digit() {
                *field = self.row_number(cursor)?;
            }
        }
        self.place_pending_row();
        let here = self.sections.here();
        self.lines.view =
            if self.lines.rows.last().is_some_and(|last| last.0 == here) { self.lines.view + 1 } else { 0 };
        let mut has_view = false;
        while !cursor.at_end() {
            match cursor.choice("an option of `.loc`", CHOICES)? {
                Choice::Block => row.starts_block = true,
                Choice::Prologue => row.ends_prologue = true,
                Choice::Epilogue => row.starts_epilogue = true,
                Choice::Statement => self.lines.is_not_statement = self.row_number(cursor)? == 0,
                Choice::Isa => row.isa = self.row_number(cursor)? as u8,
                Choice::Discriminator => row.discriminator = self.row_number(cursor)?,
                Choice::View => {
                    has_view = true;
                    self.view(cursor)?;
                }
            }
        }
        self.lines.pending = Some(Row { is_not_statement: self.lines.is_not_statement, ..row });
        if has_view {
            self.place_pending_row();
        }
        Ok(())
    }

    /// GCC numbers the rows that share an address, so that variables can change between them.
    fn view(&mut self, cursor: &mut Cursor) -> Result {
        if cursor.eat(b'-') | cursor.eat(b'0') {
            self.lines.view = 0;
            return Ok(());
        }
        let (name, loc) = cursor.name("a symbol")?;
        let symbol = self.symbols.named(&name, loc);
        self.define(symbol, Meaning::Value(Expr::Number(self.lines.view)), loc).map(drop)
    }

    fn row_number(&mut self, cursor: &mut Cursor) -> Result<u32> {
        Ok(self.number_in(cursor, "this number", 0..=u32::MAX.into())? as u32)
    }

    #[inline]
    pub fn place_pending_row(&mut self) {
        if self.lines.pending.is_some() {
            self.lines.rows.extend(self.lines.pending.take().map(|row| (self.sections.here(), row)));
        }
    }

    /// Under `-g`, notes that the instruction that comes next was written at `loc`.
    #[inline]
    pub fn note_own_line(&mut self, loc: Loc) {
        if self.options.debug && self.index.is_none() {
            self.own_lines.push((self.sections.here(), loc));
        }
    }
}
