//! Directives about the processor: its extensions, its registers and its literal pools.

use addend_isa::{FeatureKind, Features, UnknownFeature};
use addend_syntax::Loc;

use super::{Directive, directive, for_each};
use crate::assembler::Assembler;
use crate::codes;
use crate::problem::{Problem, Result};
use crate::text::{Cursor, show};

pub const DIRECTIVES: &[Directive] = &[
    directive(".arch", "name[+extension...]", "Allows only the instructions of an architecture.", |a, c| {
        a.choose_features(c, FeatureKind::Architecture)
    }),
    directive(".cpu", "name[+extension...]", "Allows only the instructions of a core.", |a, c| {
        a.choose_features(c, FeatureKind::Cpu)
    }),
    directive(".arch_extension", "[no]name", "Turns an extension on, or off.", |a, c| a.extend_features(c)),
    directive(".req", "", "`name .req register` gives a register another name.", |_, c| {
        Err(Problem::error(codes::SYNTAX, c.statement(), "the new name comes first: `name .req register`"))
    }),
    directive(".unreq", "name", "Removes a name that `.req` gave.", |a, c| a.remove_alias(c)),
    directive(
        ".ltorg .pool",
        "",
        "Stores here the values of the `ldr r, =value` instructions so far.",
        |a, _| {
            a.write_pool();
            Ok(())
        },
    ),
];

impl Assembler<'_> {
    fn choose_features(&mut self, cursor: &mut Cursor, kind: FeatureKind) -> Result {
        if cursor.at_end() {
            return Err(cursor.expected("a name"));
        }
        let (name, loc) = cursor.spaced_field();
        let features = self.environment.mode.isa().feature_table().named(kind, &name);
        // With all of them on, a wrong name is one error and not one for each instruction.
        self.set_features(*features.as_ref().unwrap_or(&Features::ALL), cursor.statement());
        features.map(drop).map_err(|unknown| unknown_feature(unknown, &name, loc))
    }

    fn extend_features(&mut self, cursor: &mut Cursor) -> Result {
        for_each(cursor, |cursor| {
            let (name, loc) = cursor.field();
            let name = show(name);
            let features =
                self.environment.mode.isa().feature_table().extend(self.environment.features, &name);
            self.set_features(
                features.map_err(|unknown| unknown_feature(unknown, &name, loc))?,
                cursor.statement(),
            );
            Ok(())
        })
    }

    pub fn set_features(&mut self, features: Features, loc: Loc) {
        self.environment.features = features;
        self.record_state(loc);
    }

    /// Stores each value as an instruction of `size` bytes.
    pub fn raw_instructions(&mut self, cursor: &mut Cursor, size: u8) -> Result {
        self.begin_instruction(cursor.statement());
        for_each(cursor, |cursor| {
            let start = cursor.token_start();
            let value = self.expression(cursor).inspect_err(|_| self.emit_integer(0, size))?;
            self.emit_value(value, size, cursor.since(start))
        })
    }
}

/// An error on the part of `text`, which is at `loc`, that names nothing.
pub fn unknown_feature(unknown: UnknownFeature, text: &str, loc: Loc) -> Problem {
    let start = text.rfind(&unknown.name).filter(|_| text.len() == loc.len() as usize);
    let part = start.map(|start| Loc::at(loc.start, start..start + unknown.name.len()));
    Problem::error(codes::BAD_OPERAND, part.unwrap_or(loc), unknown.to_string())
        .with_replacement(part.and(unknown.nearest))
}
