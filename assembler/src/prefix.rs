//! SVE's `movprfx`, which is only predictable before an instruction that reads and overwrites the same register.

use addend_syntax::Loc;
use smol_str::SmolStr;

use crate::assembler::Assembler;
use crate::codes;
use crate::instruction::words;
use crate::problem::{Problem, Result};
use crate::sections::Position;
use crate::symbols::to_name;
use crate::text::{Cursor, lowercase, show};

/// Parts of the mnemonics that read their result without naming it twice or merging into it.
const ACCUMULATING: [&str; 16] = [
    "mla", "mls", "madpt", "dot", "aba", "sra", "adcl", "sbcl", "clamp", "inc", "dec", "insr", "eorbt",
    "eortb", "cpy", "fcvtnt",
];

/// The starts of the mnemonics that read their result, and still take no prefix.
const UNPREFIXABLE: [&str; 8] = ["aes", "sm4e", "bfcvtnt", "fcvtlt", "fcvtxnt", "mova", "revd", "pmlal"];

/// A `movprfx` that waits for its instruction.
#[derive(Clone)]
pub struct Prefix {
    operands: Outline,
    end: Position,
    loc: Loc,
}

#[derive(Clone)]
struct Outline {
    /// The words of the operands, with registers by their own names.
    words: Vec<SmolStr>,
    /// The letter of the widest element that a vector has.
    element: Option<u8>,
}

impl Outline {
    fn word(&self, index: usize) -> &str {
        self.words.get(index).map_or("", SmolStr::as_str)
    }

    /// The governing predicate, if `/m` or `/z` follows it.
    fn predicate(&self) -> Option<&str> {
        matches!(self.word(2), "m" | "z").then(|| self.word(1))
    }
}

#[inline]
pub fn is_prefix(cursor: &Cursor) -> bool {
    cursor.text.get(..7).is_some_and(|start| start.eq_ignore_ascii_case(b"movprfx"))
}

/// For an instruction whose result is a vector. `is_tied` says that a source has to be that register too.
fn takes_prefix(name: &str, operands: &Outline, is_tied: bool) -> bool {
    let is_predicated = operands.predicate().is_some();
    match name {
        // The others are spellings of `sel`, `dup` and `mova`.
        "mov" => is_predicated && !operands.word(3).starts_with('z'),
        "fcvtnt" if is_predicated => false,
        _ if UNPREFIXABLE.iter().any(|start| name.starts_with(start)) => false,
        _ => is_tied || operands.word(2) == "m" || ACCUMULATING.iter().any(|part| name.contains(part)),
    }
}

impl Assembler<'_> {
    /// Assembles a `movprfx`, or the instruction after one. GNU as only warns of a bad pair, and so do we.
    #[cold]
    pub fn prefixed_instruction(&mut self, cursor: &Cursor) -> Result {
        let prefix = self.prefix.take().filter(|prefix| prefix.end == self.sections.here());
        self.assemble_instruction(self.instruction_at(cursor), false)?;
        let (operands, loc) = (self.outline(cursor.text), cursor.statement());
        if is_prefix(cursor) {
            self.prefix = Some(Prefix { operands: operands.clone(), end: self.sections.here(), loc });
        }
        let Some(prefix) = prefix else { return Ok(()) };
        let Some(fault) = self.fault_after(&prefix.operands, cursor, &operands) else { return Ok(()) };
        let message = format!("this is unpredictable: after that `movprfx`, {fault}");
        Err(Problem::warning(codes::UNPREDICTABLE, loc, message).with_related(prefix.loc, "the prefix"))
    }

    fn fault_after(&mut self, prefix: &Outline, cursor: &Cursor, own: &Outline) -> Option<String> {
        let (name, result) = (to_name(&lowercase(cursor.head())), prefix.word(0));
        if matches!(&*name, "brk" | "hlt") {
            return None;
        }
        if own.word(0) != result {
            return Some(format!("an instruction has to overwrite `{result}`"));
        }
        // A scalar register is the low part of the vector of its number.
        let is_result = |word: &&SmolStr| word.strip_prefix(['z', 'b', 'h', 's', 'd']) == result.get(1..);
        let uses = own.words.iter().filter(is_result).count();
        let is_tied = uses > 1 && !self.takes_another_result(cursor, result);
        if !takes_prefix(&name, own, is_tied) {
            return Some(format!("an instruction has to read its own result, as this `{name}` does not"));
        }
        if uses > 1 + usize::from(is_tied) && name != "fcvtnt" {
            return Some(format!("`{result}` cannot be another source too"));
        }
        let predicate = prefix.predicate()?;
        if own.predicate() != Some(predicate) {
            return Some(format!("an instruction has to have the predicate `{predicate}/m`"));
        }
        // The last operand of a wide shift does not count.
        let is_wide_shift = matches!(&*name, "asr" | "lsl" | "lsr") && own.element == Some(b'd');
        let element = if is_wide_shift { elements(cursor.text).next() } else { own.element };
        let wanted = prefix.element.filter(|wanted| element != Some(*wanted))?;
        Some(format!("an instruction has to work on `.{}` elements", show(&[wanted])))
    }

    fn takes_another_result(&mut self, cursor: &Cursor, result: &str) -> bool {
        let Some(range) = words(cursor.text).nth(1) else { return false };
        let other = if result == "z0" { b"z1" } else { b"z0" };
        let text = [&cursor.text[..range.start], other, &cursor.text[range.end..]].concat();
        let encoding = self.try_encode(&mut self.rewritten_instruction(cursor, &text));
        self.mentions.clear();
        encoding.is_some()
    }

    fn outline(&self, text: &[u8]) -> Outline {
        let register = |word: &[u8]| {
            self.aliases.get(word).map_or_else(|| to_name(&lowercase(word)), |alias| alias.register.clone())
        };
        Outline {
            words: words(text).skip(1).map(|range| register(&text[range])).collect(),
            element: elements(text).max_by_key(|letter| b"bhsd".iter().position(|it| it == letter)),
        }
    }
}

/// The letter after each dot.
fn elements(text: &[u8]) -> impl Iterator<Item = u8> {
    text.windows(2).filter(|pair| pair[0] == b'.').map(|pair| pair[1].to_ascii_lowercase())
}
