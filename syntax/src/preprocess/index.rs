//! What an editor needs to know of a run: macros and their uses, includes, and inactive text.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use super::Preprocessed;
use super::define::{Macro, MacroId, Macros, VA_ARGS};
use super::lexer::{Kind, Token, spell};
use crate::{FileId, Loc, SourceMap, Span};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MacroDefinition {
    pub name: SmolStr,
    /// The name in its `#define`. `None` for a macro that comes from the target or a flag.
    pub name_span: Option<Span>,
    /// The whole `#define`.
    pub span: Option<Span>,
    /// As typed, so a variadic one is `...` or `name...`. `None` for a macro without parentheses.
    pub parameters: Option<Vec<SmolStr>>,
    /// On one line. Empty for a computed macro such as `__LINE__`.
    pub body: String,
}

/// A macro's name where it is expanded, tested, undefined, or mentioned in another macro's body.
/// One place may be listed more than once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MacroUse {
    /// An index into [`Preprocessed::macros`].
    pub definition: u32,
    /// [`SourceMap::spelling`] gives the name's place in a file.
    pub loc: Loc,
    /// For an outermost use in running text: what it became, as a range of [`Preprocessed::text`].
    pub expansion: Option<Range<u32>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Include {
    /// The directive's operand.
    pub loc: Loc,
    /// `None` if it was not found.
    pub file: Option<FileId>,
}

#[derive(Default)]
pub struct Index {
    pub uses: Vec<MacroUse>,
    pub includes: Vec<Include>,
    skipped: Vec<Loc>,
    /// Where each group that was read starts.
    taken: Vec<u32>,
}

impl Index {
    pub fn note_use(&mut self, definition: MacroId, name: &Token) {
        if name.typed {
            self.uses.push(MacroUse { definition, loc: name.loc(), expansion: None });
        }
    }

    pub fn note_taken(&mut self, start: u32) {
        self.taken.push(start);
    }

    pub fn note_skipped(&mut self, group: Loc) {
        if !group.is_empty() {
            self.skipped.push(group);
        }
    }

    pub fn finish(mut self, macros: &Macros, map: &SourceMap) -> Preprocessed {
        self.note_uses_in_bodies(macros);
        // A header's guard skips all of it the second time, which does not make it inactive.
        let start = |span: Span| (span.file, span.start);
        let taken: FxHashSet<_> =
            self.taken.iter().map(|&at| start(map.spelling(Loc::at(at, 0..0)))).collect();
        let mut inactive: Vec<Span> = self.skipped.iter().map(|&group| map.spelling(group)).collect();
        inactive.retain(|&span| !taken.contains(&start(span)));
        inactive.sort_unstable();
        inactive.dedup();
        let macros = macros.all.iter().map(|definition| describe(definition, map)).collect();
        Preprocessed { macros, uses: self.uses, includes: self.includes, inactive, ..Preprocessed::default() }
    }

    /// A name in a body is taken to mean the latest definition before that body, or else the first after it.
    fn note_uses_in_bodies(&mut self, macros: &Macros) {
        let numbered = macros.all.iter().zip(0..macros.all.len() as MacroId);
        let mut meanings: FxHashMap<&[u8], MacroId> =
            numbered.clone().rev().map(|(definition, id)| (definition.name.as_bytes(), id)).collect();
        for (definition, id) in numbered {
            meanings.insert(definition.name.as_bytes(), id);
            let names =
                definition.body.iter().filter(|token| token.kind == Kind::Name && definition.place.is_some());
            self.uses.extend(names.filter_map(|name| {
                let definition = meanings.get(name.text).copied().filter(|meaning| *meaning != id)?;
                Some(MacroUse { definition, loc: name.loc(), expansion: None })
            }));
        }
    }
}

fn describe(definition: &Macro, map: &SourceMap) -> MacroDefinition {
    let parameters = definition.parameters.as_ref().map(|names| {
        let spell = |(index, name): (usize, &&[u8])| match definition.variadic && index + 1 == names.len() {
            true if *name == VA_ARGS => SmolStr::new_static("..."),
            true => format!("{}...", String::from_utf8_lossy(name)).into(),
            false => String::from_utf8_lossy(name).into(),
        };
        names.iter().enumerate().map(spell).collect()
    });
    MacroDefinition {
        name: definition.name.clone(),
        name_span: definition.place.map(|(name, _)| map.spelling(name)),
        span: definition.place.map(|(_, line)| map.spelling(line)),
        parameters,
        body: spell(&definition.body),
    }
}
