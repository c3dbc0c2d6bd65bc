//! Pseudo-instructions: macros that come with a processor, for text that no row fits.

use addend_syntax::{SourceFile, Span};
use smol_str::SmolStr;

use crate::Isa;
use crate::table::{Faults, Read, fault, first_word, split_sentence};

#[derive(Clone, Debug)]
pub struct Pseudo {
    pub name: SmolStr,
    /// The name and the parameters, as they would follow `.macro`.
    pub head: Span,
    pub body: Span,
    pub summary: String,
}

pub(super) fn read<'t>(isa: &'t Isa, source: &SourceFile, faults: &mut Faults<'t>) -> Vec<Pseudo> {
    let mut all: Vec<Pseudo> = Vec::new();
    for text in isa.declarations("pseudo") {
        let pseudo = faults.keep(read_one(isa, source, text, &all));
        all.extend(pseudo);
    }
    all
}

fn read_one<'t>(isa: &Isa, source: &SourceFile, text: &'t str, above: &[Pseudo]) -> Read<'t, Pseudo> {
    let Some((first_line, body)) = text.split_once('\n') else {
        return fault(text, "the instructions that it stands for go on the indented lines below");
    };
    let (head, summary) = split_sentence(first_line.trim_ascii());
    let name = first_word(head).0.to_ascii_lowercase();
    if above.iter().any(|other| other.name == name) {
        return fault(head, format!("`{name}` is declared twice"));
    }
    let (head, body) = (isa.span(source, head), isa.span(source, body));
    Ok(Pseudo { name: name.into(), head, body, summary: summary.unwrap_or_default().into() })
}
