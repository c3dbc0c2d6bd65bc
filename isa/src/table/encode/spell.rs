//! The spellings of a row's mnemonic, such as `ldaddalb` or `addseq.w`, and the bits that each settles.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use crate::table::bits::Bits;
use crate::table::features::Need;
use crate::table::program::Op;
use crate::table::word::Key;
use crate::table::{Features, Head, Isa, Row, RowId};

/// A row that has the mnemonic.
pub struct Candidate<'i> {
    pub row: RowId,
    pub head: &'i Head,
    pub bits: Bits,
    pub need: Need,
    /// What its operands can start with, once they have been tried.
    pub initials: OnceCell<u64>,
}

impl Candidate<'_> {
    /// A quick way to rule out the rows for another kind of register.
    #[inline]
    pub fn may_start_with(&self, isa: &Isa, initial: u64) -> bool {
        let initials = || isa.operand_ops(isa.row(self.row)).map_or(0, |ops| Op::initials(ops));
        self.initials.get_or_init(initials) & initial != 0
    }
}

struct Speller<'a> {
    ops: &'a [Op],
    /// Only spellings that lead to this are followed.
    wanted: Option<&'a str>,
    found: &'a mut dyn FnMut(&str, Bits, &Need),
}

impl Speller<'_> {
    fn follow(&mut self, step: usize, text: &str, bits: Bits, need: &Need) {
        if self.wanted.is_some_and(|wanted| !wanted.starts_with(text)) {
            return;
        }
        let with = |more: &Need| Need(need.0.iter().chain(&more.0).copied().collect());
        match self.ops.get(step) {
            None if self.wanted.is_none_or(|wanted| wanted == text) => (self.found)(text, bits, need),
            Some(Op::Text(_, more)) => self.follow(step + 1, &[text, more].concat(), bits, need),
            Some(Op::Number(number)) => {
                for bits in number.formula.few_settlings(bits) {
                    if let Some(value) = number.formula.evaluate(bits.value) {
                        self.follow(step + 1, &format!("{text}{value}"), bits, need);
                    }
                }
            }
            Some(Op::Name(names, slot)) => {
                let rest = self.wanted.map(|wanted| &wanted[text.len()..]);
                for name in
                    names.all.iter().filter(|name| rest.is_none_or(|rest| rest.starts_with(&*name.text)))
                {
                    if let Some(bits) = name.put(slot, bits) {
                        let need = name.need.as_deref().map_or_else(|| need.clone(), with);
                        self.follow(step + 1, &[text, &name.text].concat(), bits, &need);
                    }
                }
            }
            Some(Op::Assign(more)) => {
                bits.merge(*more).into_iter().for_each(|bits| self.follow(step + 1, text, bits, need))
            }
            Some(Op::Needs(more)) => self.follow(step + 1, text, bits, &with(more)),
            Some(Op::Where(condition)) if condition.formula.holds(bits.value) != condition.refuses => {
                self.follow(step + 1, text, bits, need);
            }
            Some(Op::Fork { to, .. }) => {
                self.follow(step + 1, text, bits, need);
                self.follow(*to, text, bits, need);
            }
            Some(Op::Jump(to)) => self.follow(*to, text, bits, need),
            _ => {}
        }
    }
}

impl Isa {
    /// The rows for a lower-case mnemonic, in the order of the table.
    pub(super) fn candidates(&self, mnemonic: &str) -> Vec<Candidate<'_>> {
        let stems = (0..=mnemonic.len().min(64)).map(|length| Key::new(&mnemonic.as_bytes()[..length]));
        let mut rows: Vec<RowId> =
            stems.filter_map(|stem| self.by_stem.get(&stem)).flatten().copied().collect();
        rows.sort_unstable();
        let mut candidates = Vec::new();
        for row in rows {
            self.spell(self.row(row), Some(mnemonic), &mut |_, head, bits, need| {
                candidates.push(Candidate { row, head, bits, need: need.clone(), initials: OnceCell::new() });
            });
        }
        candidates
    }

    /// Every mnemonic that these features allow outside any block, each with its first row.
    pub fn mnemonics(&self, features: Features) -> BTreeMap<String, RowId> {
        let mut all = BTreeMap::new();
        let outside = crate::table::Request::default().context_bits();
        let is_allowed =
            |row: &RowId| self.syntax_needs(self.row(*row)).all(|need| need.unmet(features).is_none());
        for row in self.row_ids().filter(is_allowed) {
            self.spell(self.row(row), None, &mut |text, _, bits, need| {
                if need.unmet(features).is_none() && bits.agrees(outside) && !all.contains_key(text) {
                    all.insert(text.to_owned(), row);
                }
            });
        }
        all
    }

    /// The mnemonics outside any block, whatever the features.
    pub(super) fn all_mnemonics(&self) -> impl Iterator<Item = &str> {
        self.all_mnemonics
            .get_or_init(|| self.mnemonics(Features::ALL).into_keys().collect())
            .iter()
            .map(String::as_str)
    }

    fn spell<'i>(
        &'i self,
        row: &'i Row,
        wanted: Option<&str>,
        found: &mut dyn FnMut(&str, &'i Head, Bits, &Need),
    ) {
        if wanted.is_some_and(|wanted| wanted != self.stem(row) && !self.has_suffix(row)) {
            return;
        }
        let (Ok(head), Ok(ops)) = (self.head(row), self.mnemonic(row)) else { return };
        let found = &mut |text: &str, bits, need: &Need| {
            if head.allows(bits) {
                found(text, head, bits, need);
            }
        };
        Speller { ops, wanted, found }.follow(0, "", head.fixed, &head.need);
    }

    fn has_suffix(&self, row: &Row) -> bool {
        self.slice(row.line)[self.stem(row).len()..].starts_with('<') || !self.syntax_parts(row).0.is_empty()
    }
}
