//! `.rept`, `.irp` and `.irpc`.

use addend_syntax::{Loc, Piece, Via};

use super::arguments::Argument;
use super::template::Counters;
use super::{Body, Parameter};
use crate::assembler::Assembler;
use crate::limits;
use crate::problem::Result;
use crate::text::{Cursor, Reader, is_space};

const OPENERS: &[&str] = &[".rept", ".rep", ".irp", ".irep", ".irpc", ".irepc"];
const CLOSERS: &[&str] = &[".endr"];

impl Assembler<'_> {
    pub(super) fn repeat(&mut self, cursor: &mut Cursor, reader: &mut Reader) -> Result {
        let body = self.read_body(cursor, reader, OPENERS, CLOSERS)?;
        let count = self.number_in(cursor, "the count", 0..=i64::MAX)? as u64;
        let call = cursor.statement();
        self.commit_mentions();
        let template = body.template(false, self.dialect);
        if template.counts_rounds() {
            // Each round pays for itself, but a count that cannot be afforded is refused at once.
            let whole = count.saturating_mul(template.cost(&body, &[]));
            if whole > limits::EXPANDED_BYTES {
                self.spend(whole, call)?;
            }
            return self.expand_rounds(&body, (0..count).map(|_| Argument::default()), call);
        }
        // Every round reads the same text, so they all share one place in the source map.
        self.spend(count.saturating_mul(body.text.len() as u64 + 1).saturating_add(128), call)?;
        let whole = Piece { at: 0, from: Loc::at(body.base, 0..body.text.len()), argument: None };
        let base = self.sources.generate(body.text.len(), &[whole], Some((Via::Repeat, call)));
        self.running(|this| {
            for _ in 0..count {
                this.run_nested(&body.text, base, call)?;
                if this.stop.is_some() {
                    break;
                }
            }
            Ok(())
        })
    }

    pub(super) fn repeat_for_values(&mut self, cursor: &mut Cursor, reader: &mut Reader) -> Result {
        let body = self.body_with_parameter(cursor, reader)?;
        let mut values = self.argument_list(cursor)?;
        // After a comma, LLVM takes an empty list for no rounds, which `.irp x, \rest` relies on.
        if values.is_empty() && !cursor.text.trim_ascii_end().ends_with(b",") {
            values.push(Argument::default());
        }
        self.expand_rounds(&body, values.into_iter(), cursor.statement())
    }

    pub(super) fn repeat_for_characters(&mut self, cursor: &mut Cursor, reader: &mut Reader) -> Result {
        let body = self.body_with_parameter(cursor, reader)?;
        let (mut characters, mut is_quoted) = (Vec::new(), false);
        for at in cursor.token_start()..cursor.text.len() {
            match cursor.text[at] {
                b'"' => is_quoted = !is_quoted,
                byte if is_space(byte) && !is_quoted => {}
                _ => characters
                    .push(Argument { text: cursor.text[at..=at].into(), loc: cursor.loc(at..at + 1) }),
            }
        }
        if cursor.rest().is_empty() {
            characters.push(Argument::default());
        }
        self.expand_rounds(&body, characters.into_iter(), cursor.statement())
    }

    fn body_with_parameter(&mut self, cursor: &mut Cursor, reader: &mut Reader) -> Result<Body> {
        let mut body = self.read_body(cursor, reader, OPENERS, CLOSERS)?;
        let (name, loc) = cursor.name("the name of a parameter")?;
        cursor.eat(b',');
        body.parameters.push(Parameter::plain(&name, loc));
        self.record_parameters(&body);
        Ok(body)
    }

    fn expand_rounds<'t>(
        &mut self,
        body: &Body,
        values: impl Iterator<Item = Argument<'t>>,
        call: Loc,
    ) -> Result {
        self.running(|this| {
            for (round, value) in (0..).zip(values) {
                let counters = Counters { all: this.macros.calls, own: round };
                this.expand(body, &[value], counters, Via::Repeat, call)?;
                if this.stop.is_some() {
                    break;
                }
            }
            Ok(())
        })
    }
}
