//! Gives symbols their meaning: labels, numeric labels and assignments.

use std::sync::Arc;

use addend_syntax::{Loc, nearest_name};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use crate::assembler::Assembler;
use crate::codes;
use crate::expression::{Expr, unmodified};
use crate::index::Role;
use crate::problem::{Problem, Result};
use crate::sections::Position;
use crate::symbols::{Formula, Meaning, Sym, to_name};
use crate::text::{Cursor, show};

#[derive(Clone, Default)]
pub struct NumericLabels {
    by_number: FxHashMap<u64, Neighbours>,
    /// Labels such as `1$`, which last until the next named label.
    dollars: FxHashMap<u64, Sym>,
}

/// What `1b` and `1f` mean at this point.
#[derive(Clone, Default)]
struct Neighbours {
    behind: Option<Sym>,
    ahead: Option<Sym>,
}

/// How a value is given to a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Assignment {
    /// `.set`: it may be set again.
    Variable,
    /// `.equiv`: it must be new.
    Once,
    /// `.eqv`: as `Once`, and evaluated at each use.
    Formula,
}

impl Assembler<'_> {
    /// Defines the label that is the whole of `cursor`.
    #[inline]
    pub fn label(&mut self, cursor: &mut Cursor) -> Result {
        let (symbol, loc) = if cursor.peek().is_ascii_digit() {
            (self.numeric_definition(cursor)?, cursor.statement())
        } else {
            let (name, loc) = cursor.name("a label")?;
            cursor.expect_end()?;
            if !self.numeric_labels.dollars.is_empty() {
                self.numeric_labels.dollars.clear();
            }
            let symbol = self.symbols.named(&name, loc);
            self.note_subject(symbol);
            (symbol, loc)
        };
        let meaning =
            self.structure_offset().map_or_else(|| Meaning::Label(self.sections.here()), Meaning::Value);
        let symbol = self.define(symbol, meaning, loc)?;
        self.after_label(symbol);
        Ok(())
    }

    /// Gives a meaning to a symbol that has none yet, or only a value that may be set again.
    #[inline]
    pub fn define(&mut self, mut symbol: Sym, meaning: Meaning, loc: Loc) -> Result<Sym> {
        self.record_symbol(symbol, loc, Role::Definition);
        match (&self.symbols[symbol].meaning, &meaning) {
            (Meaning::Undefined, _) => {}
            _ if self.symbols[symbol].is_fixed => return Err(self.redefinition(symbol, loc)),
            (Meaning::Value(_), _) if self.symbols[symbol].is_captured => {
                symbol = self.symbols.supersede(symbol)
            }
            (Meaning::Value(_), _) => {}
            // GNU as lets a label be repeated at the same address.
            (Meaning::Label(old), Meaning::Label(new)) if old == new => return Ok(symbol),
            _ => return Err(self.redefinition(symbol, loc)),
        }
        let entry = &mut self.symbols[symbol];
        if let Some(history) = &self.history {
            entry.assigned = match meaning {
                Meaning::Formula(_) => u32::MAX,
                Meaning::Value(Expr::Number(_)) => history.moment(),
                _ if entry.is_defined() => history.moment(),
                _ => 0,
            };
        }
        (entry.meaning, entry.loc) = (meaning, loc);
        Ok(symbol)
    }

    fn redefinition(&self, symbol: Sym, loc: Loc) -> Problem {
        let first = &self.symbols[symbol];
        let hint = if self.depth > 0 && self.sources.spelling(first.loc) == self.sources.spelling(loc) {
            ": each expansion defines it again, so use a numeric label or add `\\@` to its name"
        } else {
            ""
        };
        Problem::error(codes::REDEFINITION, loc, format!("{} is already defined{hint}", first.shown()))
            .with_related(first.loc, "first defined here")
    }

    /// A nameless label at the current position.
    pub fn label_here(&mut self, loc: Loc) -> Sym {
        self.label_at(self.sections.here(), loc)
    }

    pub fn label_at(&mut self, position: Position, loc: Loc) -> Sym {
        let symbol = self.symbols.temporary(SmolStr::default(), loc);
        self.symbols[symbol].meaning = Meaning::Label(position);
        symbol
    }

    /// Reads the value that `name` is given. `.` moves the current position.
    pub fn assign(
        &mut self,
        name: &[u8],
        loc: Loc,
        cursor: &mut Cursor,
        how: Assignment,
    ) -> Result<Option<Sym>> {
        if name == b"." {
            return self.origin(cursor).map(|()| None);
        }
        cursor.eat(b'#');
        let start = cursor.token_start();
        let (expr, is_mask) = self.value_of_name(cursor);
        let symbol = self.symbols.named(name, loc);
        if how != Assignment::Variable && self.symbols[symbol].is_defined() {
            return Err(self.redefinition(symbol, loc));
        }
        let meaning = match expr {
            Ok(_) if how == Assignment::Formula => {
                let (text, base) = (cursor.text[start..cursor.at].into(), cursor.since(start).start);
                Meaning::Formula(Arc::new(Formula { text, base }))
            }
            // A pointer that is stepped many times would otherwise make a chain as long as that.
            Ok(Expr::Symbol(own, step))
                if own == symbol
                    && let Meaning::Value(Expr::Symbol(base, offset)) = self.symbols[own].meaning =>
            {
                Meaning::Value(Expr::Symbol(base, offset.wrapping_add(step)))
            }
            Ok(expr) => Meaning::Value(expr),
            // The name still gets a value, so that its uses are not errors too.
            Err(_) => Meaning::Value(Expr::Number(0)),
        };
        let symbol = self.define(symbol, meaning, loc)?;
        self.symbols[symbol].is_fixed = how == Assignment::Once;
        self.symbols[symbol].is_mask = is_mask;
        expr.map(|_| Some(symbol))
    }

    /// Reads an expression, and says whether it is a mask.
    fn value_of_name(&mut self, cursor: &mut Cursor) -> (Result<Expr>, bool) {
        self.simplified(cursor, false)
            .map_or_else(|it| (Err(it), false), |(it, is_mask)| (unmodified(it), is_mask))
    }

    /// Gives its last value to each name from `.eqv` that was used before it was defined, or is exported.
    pub fn settle_formulas(&mut self) {
        let mut values = Vec::new();
        for symbol in self.symbols.ids() {
            let entry = &self.symbols[symbol];
            if let Meaning::Formula(formula) = &entry.meaning
                && (entry.is_captured || !entry.is_local())
            {
                let formula = formula.clone();
                values.push((symbol, self.expression(&mut Cursor::new(&formula.text, formula.base))));
                self.mentions.clear();
            }
        }
        for (symbol, value) in values {
            self.symbols[symbol].meaning = Meaning::Value(*value.as_ref().unwrap_or(&Expr::Number(0)));
            self.report_any(value.map(drop));
        }
    }

    /// The label that `1f`, `1b` or `1$` stands for.
    pub fn numeric_reference(&mut self, text: &[u8], loc: Loc) -> Result<Sym> {
        let (digits, suffix) = text.split_at(text.len() - 1);
        let number = label_number(digits, loc)?;
        let mut create = || self.symbols.temporary(to_name(digits), loc);
        let neighbours = self.numeric_labels.by_number.entry(number).or_default();
        let replayed = self.history.as_ref().and_then(|history| history.numeric_neighbours(number));
        let [behind, ahead] = replayed.unwrap_or([neighbours.behind, None]);
        let symbol = match suffix {
            b"$" => {
                self.history.iter_mut().for_each(|history| history.note_scoped_label());
                *self.numeric_labels.dollars.entry(number).or_insert_with(create)
            }
            b"f" => ahead.unwrap_or_else(|| *neighbours.ahead.get_or_insert_with(&mut create)),
            _ => behind.ok_or_else(|| {
                Problem::error(
                    codes::UNDEFINED_LABEL,
                    loc,
                    format!("there is no `{number}:` before this line"),
                )
            })?,
        };
        self.mention(symbol, loc);
        Ok(symbol)
    }

    fn numeric_definition(&mut self, cursor: &Cursor) -> Result<Sym> {
        let loc = cursor.statement();
        if let Some(digits) = cursor.text.strip_suffix(b"$") {
            self.history.iter_mut().for_each(|history| history.note_scoped_label());
            let label = self.numeric_labels.dollars.entry(label_number(digits, loc)?);
            return Ok(*label.or_insert_with(|| self.symbols.temporary(to_name(digits), loc)));
        }
        let number = label_number(cursor.text, loc)?;
        let neighbours = self.numeric_labels.by_number.entry(number).or_default();
        let symbol =
            neighbours.ahead.take().unwrap_or_else(|| self.symbols.temporary(to_name(cursor.text), loc));
        neighbours.behind = Some(symbol);
        if let Some(history) = &mut self.history {
            history.numeric_labels.push((number, symbol));
        }
        Ok(symbol)
    }

    /// The error for a symbol that this file has to define, and has not.
    #[cold]
    pub fn not_defined(&self, symbol: Sym, loc: Loc) -> Problem {
        let entry = &self.symbols[symbol];
        let name = entry.name.as_str();
        let message = match (entry.is_numeric(), self.sections.is_laid_out) {
            (true, true) => format!("there is no `{name}:` after this line"),
            (false, true) if entry.is_temporary() => format!("the local label `{name}` is not defined"),
            (false, true) => format!("`{name}` is not defined in this file, and a number is needed here"),
            (_, false) => format!("`{name}` has no value yet, and a number is needed here"),
        };
        let searches = !entry.is_numeric() && self.has_time_for_advice();
        let defined =
            self.symbols.ids().map(|id| &self.symbols[id]).filter(|it| it.is_defined() && !it.is_numeric());
        let nearest = searches.then(|| nearest_name(name, defined.map(|it| it.name.as_str()))).flatten();
        let problem = Problem::error(codes::UNDEFINED_LABEL, loc, message).suggesting(nearest);
        if loc.len() as usize == name.len() { problem } else { problem.without_fixes() }
    }
}

fn label_number(digits: &[u8], loc: Loc) -> Result<u64> {
    let next =
        |number: u64, &byte| number.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?.into());
    digits.iter().try_fold(0, next).ok_or_else(|| {
        let message =
            format!("`{}` is not a label: one that starts with a digit is a decimal number", show(digits));
        Problem::error(codes::SYNTAX, loc, message)
    })
}
