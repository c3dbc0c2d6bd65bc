//! What an editor shows about a row: its sentence, its syntax, its fields and what it needs.

use smol_str::SmolStr;

use super::bits::ones;
use super::read::first_word;
use super::{Isa, Need, Op, Row, RowId};

/// All of it is plain text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// What the instruction does, with its own operands.
    pub summary: String,
    /// Such as `add Rd, Rn, #imm`.
    pub syntax: String,
    /// The whole instruction, from its highest bit.
    pub fields: Vec<Field>,
    /// It needs one extension or architecture from each of these lists.
    pub needs: Vec<Vec<SmolStr>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Empty for bits that the form fixes.
    pub name: SmolStr,
    pub width: u32,
    pub value: u64,
}

impl Isa {
    /// Describes a row as it was used in `text` and came to `bytes`. With no operands in the text, the
    /// summary names them as the syntax does; with no bytes, there are no fields.
    pub fn describe(&self, id: RowId, text: &str, bytes: &[u8]) -> Description {
        let row = self.row(id);
        let (mnemonic, typed) = first_word(text.trim());
        let pattern = self.outline(row);
        let (typed, named) = (split_operands(typed), pattern.replace("{,", ",{"));
        let operands = if typed.is_empty() { split_operands(&named) } else { typed };
        let needs = self.head(row).into_iter().map(|head| &head.need).chain(self.syntax_needs(row));
        let clauses = needs.flat_map(|need| &need.0).filter(|clause| !clause.negated);
        let mnemonic = if mnemonic.is_empty() { self.stem(row) } else { mnemonic };
        Description {
            summary: fill(self.sentence(id).unwrap_or_default(), &operands),
            syntax: format!("{} {pattern}", mnemonic.to_ascii_lowercase()).trim_end().to_owned(),
            fields: self.fields(id, bytes).unwrap_or_default(),
            needs: clauses
                .map(|clause| self.features.members(clause.any_of).map(|(_, name)| name.into()).collect())
                .collect(),
        }
    }

    /// What a row's syntax needs, whichever operands are given.
    pub(super) fn syntax_needs<'i>(&'i self, row: &'i Row) -> impl Iterator<Item = &'i Need> {
        let has_any = self.syntax_of(row).rules.iter().any(|rule| self.slice(*rule).starts_with("needs"));
        let ops = has_any.then(|| self.operand_ops(row).ok()).flatten().into_iter().flatten();
        let rules = ops.skip_while(|op| !matches!(op, Op::End));
        rules.filter_map(|op| if let Op::Needs(need) = op { Some(need) } else { None })
    }

    fn fields(&self, id: RowId, bytes: &[u8]) -> Option<Vec<Field>> {
        let layout = self.layout(self.form_of(self.row(id))).ok()?;
        let word = self.order.load(bytes.get(..layout.size)?);
        let named = layout
            .fields
            .iter()
            .map(|field| (field.name.clone(), u32::from(field.shift), u32::from(field.width)));
        let (mut fields, mut above) = (Vec::new(), layout.size as u32 * 8);
        for (name, shift, width) in named.chain([(SmolStr::default(), 0, 0)]) {
            let parts = [(SmolStr::default(), shift + width, above - shift - width), (name, shift, width)];
            let parts = parts.into_iter().filter(|(.., width)| *width > 0);
            fields.extend(parts.map(|(name, shift, width)| Field {
                name,
                width,
                value: (word >> shift) & ones(width),
            }));
            above = shift;
        }
        Some(fields)
    }
}

/// Puts the operands in place of `{1}`, `{2}` and so on.
fn fill(sentence: &str, operands: &[&str]) -> String {
    let mut parts = sentence.split('{');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        let (number, rest) = part.split_once('}').unwrap_or(("", part));
        let operand = number.parse::<usize>().ok().and_then(|number| operands.get(number.checked_sub(1)?));
        text + operand.map_or("its default", |operand| operand.trim_start_matches('#')) + rest
    })
}

fn split_operands(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let between = |character: char| {
        depth += i32::from("[{(".contains(character)) - i32::from("]})".contains(character));
        character == ',' && depth == 0
    };
    text.split(between).map(str::trim).filter(|operand| !operand.is_empty()).collect()
}
