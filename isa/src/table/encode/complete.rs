//! What can come next in an unfinished instruction: whatever the rows miss at its end.

use smol_str::SmolStr;

use super::matcher::Trace;
use super::values::fitting;
use super::{Encoder, Operands, Request};
use crate::table::RowId;
use crate::table::program::{Op, Style};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Completions {
    /// Registers and keywords, in the order of the table.
    pub words: Vec<Suggestion>,
    pub takes_label: bool,
    pub takes_number: bool,
    /// The rows that the text could still become.
    pub rows: Vec<RowId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suggestion {
    pub text: SmolStr,
    pub description: Option<SmolStr>,
}

impl Encoder<'_> {
    /// `text` runs from the mnemonic up to the word that is being typed.
    pub fn complete(&mut self, text: &[u8], request: &Request, operands: &mut dyn Operands) -> Completions {
        let isa = self.isa;
        let (candidates, mut line) = self.prepare(text, operands);
        let trace = Trace::of(isa, &candidates, &mut line, request);
        let in_braces = text.iter().rfind(|byte| b"{}".contains(byte)) == Some(&b'{');
        let mut found = Completions::default();
        let mut seen = rustc_hash::FxHashSet::default();
        for miss in trace.misses.iter().filter(|miss| miss.at.token == line.last() && miss.at.fault.is_none())
        {
            if found.rows.last() != Some(&miss.row) {
                found.rows.push(miss.row);
            }
            let (words, description): (Vec<&SmolStr>, _) = match miss.op {
                Op::Text(_, word) if word.len() > 1 => (vec![word], None),
                Op::Name(names, slot) => {
                    let fitting = fitting(names, slot, miss.head, miss.at.bits);
                    let enabled = fitting
                        .filter(|name| name.need.iter().all(|need| need.unmet(request.features).is_none()));
                    (enabled.map(|name| &name.text).collect(), names.description.as_ref())
                }
                Op::List(list) if in_braces => {
                    (list.names.texts().collect(), list.names.description.as_ref())
                }
                Op::Set(names, _) if in_braces => (names.texts().collect(), names.description.as_ref()),
                Op::Number(number) => {
                    let is_label = matches!(number.style, Style::Label(_) | Style::Address);
                    found.takes_label |= is_label;
                    found.takes_number |= !is_label;
                    continue;
                }
                _ => continue,
            };
            let fresh = words.into_iter().filter(|word| seen.insert(*word));
            found.words.extend(
                fresh.map(|word| Suggestion { text: word.clone(), description: description.cloned() }),
            );
        }
        found
    }
}
