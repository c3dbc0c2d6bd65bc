//! The faults of a table that compiles: rows that overlap, bits that nothing sets, and syntax that would
//! take too long to match. The built-in tables are held against other assemblers instead.

use super::bits::ones;
use super::formula::Formula;
use super::print::{NoText, Printer};
use super::program::Op;
use super::read::{Fault, first_word};
use super::{Head, Isa, Request, Role, Row, TableError};

/// The most ways that one row may have to match a line, and that one formula may have to be solved.
const MAX_WAYS: u64 = 1 << 12;
const MAX_SOLVING: u64 = 1 << 17;

/// The most pairs of rows that are tried on sample instructions.
const MAX_TRIALS: usize = 2000;

/// Fillings for the bits that two rows both leave open.
const SAMPLES: [u64; 5] = [0, u64::MAX, 0x5555_5555_5555_5555, 0x9e37_79b9_7f4a_7c15, 0x1248_1248_8421_8421];

impl Isa {
    /// All that [`Isa::check`] finds, and if that is nothing, the faults of the table as a whole.
    pub(crate) fn lint(&self) -> Vec<TableError> {
        let mut errors = self.check();
        if errors.is_empty() {
            errors = self.locate(self.rows.iter().filter_map(|row| self.costly(row)));
        }
        if errors.is_empty() {
            let is_real = |row: &&Row| self.syntax_of(row).role == Role::Real;
            let real: Vec<_> = self
                .rows
                .iter()
                .filter(is_real)
                .filter_map(|row| Some((row, self.head(row).ok()?)))
                .collect();
            errors = self.locate(real.iter().filter_map(|(row, head)| self.uncovered(row, head)));
            errors.iter_mut().for_each(|error| error.is_warning = true);
            errors.extend(self.locate(self.overlaps(&real)));
        }
        errors
    }

    fn name_of(&self, row: &Row) -> &str {
        first_word(self.slice(row.line)).0
    }

    fn costly(&self, row: &Row) -> Option<Fault<'_>> {
        let (mnemonic, operands) = (self.mnemonic(row).ok()?, self.operand_ops(row).ok()?);
        let mut solving = 0;
        Op::visit(operands, &mut |op| match op {
            Op::Number(number) => solving = solving.max(number.formula.cost()),
            Op::List(list) => solving = solving.max(Formula::cost(&list.count)),
            _ => {}
        });
        let syntax = self.slice(self.syntax_of(row).text);
        if ways(mnemonic, true) > MAX_WAYS {
            Some(Fault::new(self.name_of(row), format!("this mnemonic has more than {MAX_WAYS} spellings")))
        } else if ways(operands, false) > MAX_WAYS {
            Some(Fault::new(syntax, format!("this syntax has more than {MAX_WAYS} ways to match")))
        } else {
            (solving > MAX_SOLVING)
                .then(|| Fault::new(syntax, "a formula here is too involved to be solved backwards"))
        }
    }

    fn uncovered(&self, row: &Row, head: &Head) -> Option<Fault<'_>> {
        let mut covered = head.fixed.known;
        for ops in [self.mnemonic(row).ok()?, self.operand_ops(row).ok()?] {
            Op::visit(ops, &mut |op| covered |= op.mask());
        }
        let fields = self.layout(self.form_of(row)).ok()?.fields.iter();
        let open = fields.filter(|field| !covered >> field.shift & u128::from(ones(field.width.into())) != 0);
        let names: Vec<_> = open.map(|field| format!("`{}`", field.name)).collect();
        let message =
            format!("nothing sets all the bits of {} here, so they are always 0", names.join(" and "));
        (!names.is_empty()).then(|| Fault::new(self.name_of(row), message))
    }

    fn overlaps(&self, rows: &[(&Row, &Head)]) -> Vec<Fault<'_>> {
        let (mut faults, mut trials) = (Vec::new(), 0..MAX_TRIALS);
        for (index, later) in rows.iter().enumerate() {
            let rivals = rows[..index].iter().filter(|earlier| earlier.0.line.start != later.0.line.start);
            let mut suspects = rivals.filter(|earlier| may_overlap(earlier.1, later.1)).zip(&mut trials);
            if let Some((earlier, word)) =
                suspects.find_map(|(earlier, _)| Some((earlier.0, self.shared_word(earlier, later)?)))
            {
                let line = self.text[..earlier.line.start as usize].matches('\n').count() + 1;
                let other = format!("`{}` on line {line}", self.name_of(earlier));
                let remedy = "tell them apart by a bit, or put the special case first";
                faults.push(Fault::new(
                    self.name_of(later.0),
                    format!("{word:#x} is both this and {other}: {remedy}"),
                ));
            }
        }
        faults
    }

    /// An instruction that is both rows, or that starts with the shorter one.
    fn shared_word(&self, a: &(&Row, &Head), b: &(&Row, &Head)) -> Option<u64> {
        let ((a_value, a_known), (b_value, b_known)) = (from_top(a.1), from_top(b.1));
        let request = Request::default();
        let of_size = |word: u64, size: usize| word >> (64 - size * 8);
        let is = |word, (row, head): &(&Row, &Head)| {
            Printer::<NoText>::print(self, row, of_size(word, head.size), &request).is_some()
        };
        let mut words = SAMPLES.iter().map(|filling| a_value | b_value | filling & !(a_known | b_known));
        words.find(|word| is(*word, a) && is(*word, b)).map(|word| of_size(word, a.1.size.max(b.1.size)))
    }
}

/// The fixed bits, moved to the top so that instructions of different lengths line up.
fn from_top(head: &Head) -> (u64, u64) {
    let shift = 64 - head.size * 8;
    ((head.fixed.value as u64) << shift, (head.fixed.known as u64) << shift)
}

/// A special case may stand above the general one, since the first row that fits wins.
fn may_overlap(earlier: &Head, later: &Head) -> bool {
    let ((a_value, a_known), (b_value, b_known)) = (from_top(earlier), from_top(later));
    let is_special_case = earlier.size == later.size && a_known != b_known && a_known & b_known == b_known;
    (a_value ^ b_value) & a_known & b_known == 0 && !is_special_case
}

/// How many paths lead through a program. With `spelling`, each name of a table counts as one.
fn ways(ops: &[Op], spelling: bool) -> u64 {
    let mut from = vec![1u64; ops.len() + 1];
    for (step, op) in ops.iter().enumerate().rev() {
        from[step] = match op {
            Op::Fork { to, .. } => from[step + 1].saturating_add(from[*to]),
            Op::Jump(to) => from[*to],
            Op::Name(names, _) if spelling => from[step + 1].saturating_mul(names.all.len() as u64),
            Op::Each(item) => from[step + 1].saturating_mul(ways(item, spelling).saturating_mul(2)),
            Op::List(list) => from[step + 1].saturating_mul(ways(&list.suffix, spelling).saturating_mul(2)),
            _ => from[step + 1],
        };
    }
    from[0]
}
