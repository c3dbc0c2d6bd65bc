//! Literal pools: the values of `ldr r, =value`, which wait for `.ltorg` or the end of their section.

use addend_syntax::Loc;
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use crate::assembler::Assembler;
use crate::expression::{Expr, Modified};
use crate::instruction::{Instruction, Operand};
use crate::problem::Result;
use crate::sections::Fill;
use crate::symbols::{Meaning, Sym};
use crate::text::Cursor;

#[derive(Clone, Default)]
pub struct Pool {
    pub entries: Vec<Literal>,
    /// How many instructions load from it.
    pub uses: usize,
    shared: FxHashMap<(Expr, u8), Sym>,
}

#[derive(Clone)]
pub struct Literal {
    label: Sym,
    value: Modified,
    /// The upper half of a value of 16 bytes.
    high: u64,
    size: u8,
    pub loc: Loc,
}

/// Where the `=` is, if the instruction's last operand starts with one.
#[inline]
pub fn literal_sign(text: &[u8]) -> Option<usize> {
    text.iter().position(|&byte| byte == b'=').filter(|&sign| text[..sign].trim_ascii_end().ends_with(b","))
}

/// The value after the `=` at `sign`, if it is one plain number, which may have 128 bits.
pub fn wide_literal(cursor: &Cursor, sign: usize) -> Option<(u128, Loc)> {
    let mut cursor = Cursor { at: sign + 1, ..*cursor };
    let start = cursor.token_start();
    cursor.integer().ok().filter(|_| cursor.at_end()).map(|number| (number, cursor.since(start)))
}

impl Assembler<'_> {
    /// Reads the value of `size` bytes after the `=` at `sign`.
    pub fn literal_value(&mut self, cursor: &mut Cursor, sign: usize, size: u8) -> Result<(Modified, Loc)> {
        cursor.at = sign + 1;
        cursor.eat(b'#');
        let start = cursor.token_start();
        let value = self.datum(cursor, size, false)?;
        cursor.expect_end()?;
        self.commit_mentions();
        Ok((value, cursor.since(start)))
    }

    /// Puts a value in the pool, and gives `assemble` the instruction with its label in place of `=value`.
    pub fn load_literal(
        &mut self,
        cursor: &Cursor,
        sign: usize,
        (value, loc): (Modified, Loc),
        size: u8,
        assemble: impl FnOnce(&mut Self, Instruction) -> Result,
    ) -> Result {
        let sign_bits = if matches!(value.0, Expr::Number(..0)) && size == 16 { u64::MAX } else { 0 };
        let high = wide_literal(cursor, sign)
            .filter(|_| size == 16)
            .map_or(sign_bits, |(number, _)| (number >> 64) as u64);
        // LLVM shares only numbers and bare names, and a pool's size moves all that follows it.
        let is_bare = || !cursor.text[sign..].iter().any(|byte| matches!(byte, b'+' | b'-'));
        let is_shared = matches!(value, (Expr::Number(_), None))
            || matches!(value, (Expr::Symbol(_, 0), None)) && is_bare();
        let label = self.add_literal(value, high, size, is_shared && high == 0, loc);
        self.with_last_operand(cursor, sign, Expr::Symbol(label, 0), assemble)
    }

    /// Gives `assemble` the instruction with `expr` in the place of its text from `start` on.
    pub fn with_last_operand(
        &mut self,
        cursor: &Cursor,
        start: usize,
        expr: Expr,
        assemble: impl FnOnce(&mut Self, Instruction) -> Result,
    ) -> Result {
        let mut text = cursor.text.to_vec();
        text[start..].fill(b'_');
        let mut instruction = self.instruction_at(&Cursor::new(&text, cursor.base));
        let modifier = SmolStr::default();
        instruction.operands.push(Operand { range: start..text.len(), expr, modifier });
        assemble(self, instruction)
    }

    fn add_literal(&mut self, value: Modified, high: u64, size: u8, is_shared: bool, loc: Loc) -> Sym {
        let key = (value.0, size);
        self.sections.section().pool.uses += 1;
        if let Some(label) = self.sections.section().pool.shared.get(&key).filter(|_| is_shared) {
            return *label;
        }
        let label = self.symbols.temporary(SmolStr::default(), loc);
        self.symbols[label].is_literal = true;
        let pool = &mut self.sections.section().pool;
        pool.entries.push(Literal { label, value, high, size, loc });
        if is_shared {
            pool.shared.insert(key, label);
        }
        label
    }

    /// Writes the current section's pool here.
    pub fn write_pool(&mut self) {
        for Literal { label, value, high, size, loc } in
            std::mem::take(&mut self.sections.section().pool).entries
        {
            self.begin(None, loc);
            let aligned = self.emit_alignment(size.into(), size.into(), Fill::ZERO, loc);
            self.symbols[label].meaning = Meaning::Label(self.sections.here());
            let stored = self.emit_modified(value, size.min(8), loc);
            if size == 16 {
                self.emit_integer(high, 8);
            }
            self.report_any(aligned.and(stored));
        }
    }

    pub fn write_all_pools(&mut self) {
        for section in 0..self.sections.all.len() {
            if !self.sections.all[section].pool.entries.is_empty() {
                self.at_end_of(section, Self::write_pool);
            }
        }
    }
}
