//! What the rest of a processor's description needs to know of its table.

use addend_syntax::{SourceFile, Span};

use super::bits::{Bit, Slot};
use super::program::{Number, Op, Style};
use super::{Excerpt, Isa, Role, RowId, TableKind};
use crate::{Order, RelocKind};

/// A field of an instruction, or an operand that was named with `as`.
#[derive(Clone, Debug)]
pub(crate) struct OperandValue(Source);

#[derive(Clone, Debug)]
enum Source {
    Field(Slot),
    Number(Box<Number>),
}

impl OperandValue {
    pub fn bits(&self) -> Option<u8> {
        if let Source::Field(slot) = &self.0 { Some(slot.width as u8) } else { None }
    }

    pub fn can_be_negative(&self) -> bool {
        let Source::Number(number) = &self.0 else { return false };
        let is_negative = |word| number.value(word).is_some_and(|value| value < 0);
        let mut words = (0..64).map(|bit| 1 << bit).chain([0, u64::MAX.into()]);
        !matches!(number.style, Style::Label(_)) && words.any(is_negative)
    }

    /// A label gives the address that it comes to, in the processor's own unit.
    pub fn of(&self, word: u64, address: u64, word_size: u64) -> Option<u64> {
        let number = match &self.0 {
            Source::Field(slot) => return Some(slot.read(word.into())),
            Source::Number(number) => number,
        };
        let value = number.value(word.into())?;
        Some(match &number.style {
            Style::Label(label) => {
                address.wrapping_add_signed(label.origin(address).wrapping_add(value)) / word_size
            }
            _ => value as u64,
        })
    }
}

/// A place where a row leaves an operand to a relocation.
pub(crate) struct RelocationUse<'t> {
    pub at: &'t str,
    pub row: RowId,
    pub kind: RelocKind,
    /// Of the instruction, in bytes.
    pub size: usize,
    /// Whether it is for a symbol with no modifier, which stands for the operand's whole value.
    pub is_bare: bool,
    /// `None` for a `symbol` element, which has no formula.
    pub operand: Option<UsedOperand>,
}

pub(crate) struct UsedOperand {
    pub mask: u64,
    /// For a label, how far past the instruction it counts from.
    pub ahead: Option<i64>,
    /// Some values in bytes, each with the bits that the formula gives it.
    pub samples: Vec<(i64, u64)>,
}

impl Isa {
    pub fn order(&self) -> Order {
        self.order
    }

    pub(crate) fn word_size(&self) -> u8 {
        self.word_size
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn has_rows(&self) -> bool {
        !self.rows.is_empty()
    }

    /// Where a part of the text lies in the file that it was read from.
    pub(crate) fn span(&self, source: &SourceFile, part: &str) -> Span {
        let Excerpt { start, end } = Excerpt::of(part, &self.text);
        Span::new(source.id, source.start() + start as usize..source.start() + end as usize)
    }

    /// What follows the keyword in each such declaration that the table itself has no use for.
    pub(crate) fn declarations<'t>(&'t self, keyword: &str) -> impl Iterator<Item = &'t str> {
        self.others.iter().filter(move |(own, _)| *own == keyword).map(|(_, text)| self.slice(*text))
    }

    pub(crate) fn register_names(&self, table: &str) -> Option<Vec<(&str, u64)>> {
        let table = self.tables.get(table).filter(|table| table.kind == TableKind::Registers)?;
        Some(self.names(table).ok()?.all.iter().map(|name| (name.text.as_str(), name.value)).collect())
    }

    /// The `does` lines of each row that the decoder can give, where it has any and has no fault.
    pub(crate) fn effects(&self) -> Vec<(RowId, Vec<&str>)> {
        let mut lines = vec![Vec::new(); self.rows.len()];
        for (rows, text) in &self.effects {
            lines[rows.clone()].iter_mut().for_each(|lines| lines.push(self.slice(*text)));
        }
        let is_sound = |row| self.syntax_of(row).role == Role::Real && self.operand_ops(row).is_ok();
        self.row_ids()
            .zip(lines)
            .filter(|(row, lines)| !lines.is_empty() && is_sound(self.row(*row)))
            .collect()
    }

    pub(crate) fn operand_value(&self, row: RowId, name: &str) -> Option<OperandValue> {
        let named = self.operand_ops(self.row(row)).ok()?.iter().find_map(|op| match op {
            Op::Number(number) if number.name.as_deref() == Some(name) => {
                Some(Source::Number(number.clone()))
            }
            _ => None,
        });
        let field = || {
            let fields = &self.layout(self.form_of(self.row(row))).ok()?.fields;
            let field = fields.iter().find(|field| field.name == name)?;
            let bits: Vec<Bit> = (field.shift..field.shift + field.width).map(Bit::At).collect();
            Some(Source::Field(Slot::new(&bits)))
        };
        named.or_else(field).map(OperandValue)
    }

    pub(crate) fn relocation_uses(&self) -> Vec<RelocationUse<'_>> {
        let mut uses = Vec::new();
        for row in self.row_ids() {
            let (Ok(head), Ok(ops)) = (self.head(self.row(row)), self.operand_ops(self.row(row))) else {
                continue;
            };
            let at = self.slice(self.syntax_of(self.row(row)).text);
            for op in ops {
                let (relocations, number) = match op {
                    Op::Number(number) => (&number.relocations, Some(number)),
                    Op::Symbol(relocations) => (relocations, None),
                    _ => continue,
                };
                uses.extend(relocations.0.iter().flat_map(|names| &names.all).map(|name| RelocationUse {
                    at,
                    row,
                    kind: RelocKind(name.value as u32),
                    size: head.size,
                    is_bare: name.text.is_empty(),
                    operand: number.map(|number| self.used_operand(number, head.fixed.value)),
                }));
            }
        }
        uses
    }

    fn used_operand(&self, number: &Number, fixed: u128) -> UsedOperand {
        let mask = number.mask() as u64;
        let ahead = if let Style::Label(label) = &number.style { Some(label.ahead) } else { None };
        let scale = if ahead.is_some() { 1 } else { self.word_size.into() };
        let words = (0..64).map(|bit| mask & 1 << bit).chain([mask]);
        let sample = |word: u64| Some((number.value(u128::from(word) | fixed)?.wrapping_mul(scale), word));
        UsedOperand { mask, ahead, samples: words.filter_map(sample).collect() }
    }
}
