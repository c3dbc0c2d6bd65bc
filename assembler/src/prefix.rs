//! SVE's `movprfx`, which is only predictable if the next instruction overwrites the same register.

use addend_syntax::Loc;
use smol_str::SmolStr;

use crate::assembler::Assembler;
use crate::codes;
use crate::instruction::words;
use crate::problem::{Problem, Result};
use crate::sections::Position;
use crate::symbols::to_name;
use crate::text::{Cursor, lowercase};

/// A `movprfx` that waits for its instruction.
#[derive(Clone)]
pub struct Prefix {
    operands: Outline,
    end: Position,
    loc: Loc,
}

#[derive(Clone)]
struct Outline {
    result: SmolStr,
    predicate: Option<SmolStr>,
}

#[inline]
pub fn is_prefix(cursor: &Cursor) -> bool {
    cursor.text.get(..7).is_some_and(|start| start.eq_ignore_ascii_case(b"movprfx"))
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
        let is_breakpoint = matches!(&*lowercase(cursor.head()), b"brk" | b"hlt");
        let Some(prefix) = prefix.filter(|_| !is_breakpoint) else { return Ok(()) };
        let Outline { result, predicate } = prefix.operands;
        let wanted = match predicate {
            _ if operands.result != result || is_prefix(cursor) => format!("overwrite `{result}`"),
            Some(predicate) if operands.predicate.as_ref() != Some(&predicate) => {
                format!("have the predicate `{predicate}/m`")
            }
            _ => return Ok(()),
        };
        let message = format!("this is unpredictable: after that `movprfx`, an instruction has to {wanted}");
        Err(Problem::warning(codes::UNPREDICTABLE, loc, message).with_related(prefix.loc, "the prefix"))
    }

    fn outline(&self, text: &[u8]) -> Outline {
        let register = |word: &[u8]| {
            self.aliases.get(word).map_or_else(|| to_name(&lowercase(word)), |alias| alias.register.clone())
        };
        let mut operands = words(text).skip(1).map(|range| register(&text[range]));
        let result = operands.next().unwrap_or_default();
        Outline { result, predicate: operands.next().filter(|name| name.starts_with('p')) }
    }
}
