//! Reports undefined symbols, with their likely causes.

use addend_syntax::{Diagnostic, nearest_name};
use rustc_hash::FxHashMap;

use super::reference::{Key, Target};
use super::symbols::Place;
use super::{BlockIndex, Link, SymbolRef};
use crate::graph::{Binding, Edge, SymbolId};
use crate::input::letters;
use crate::script::Word;
use crate::{codes, display_name, suggest};

/// How many uses of one name are reported, and how many names get a search for what was meant.
const MAX_USES: usize = 100;
const MAX_SEARCHES: usize = 50;

#[derive(Default)]
pub(super) struct Undefined<'a> {
    seen: FxHashMap<Key, Missing<'a>>,
    /// A name that may be defined elsewhere.
    pub excused: Option<&'a str>,
    /// The reports are only counted, so no cause is looked for.
    pub is_hasty: bool,
}

#[derive(Default)]
struct Missing<'a> {
    excused: bool,
    uses: usize,
    last_file: Option<u32>,
    local: Option<SymbolRef>,
    near: Option<&'a str>,
}

impl<'a> Undefined<'a> {
    pub fn report(
        &mut self,
        link: &'a Link,
        block: BlockIndex,
        edge: &Edge,
        target: &Target,
    ) -> Option<Diagnostic> {
        let name = match target.key {
            Key::Global(index) => link.symbols[index].name.as_str(),
            Key::Local(symbol) => &link.symbol(symbol).name,
        };
        let search = !self.is_hasty && self.seen.len() < MAX_SEARCHES;
        let missing = self.seen.entry(target.key).or_insert_with(|| {
            let excused = link.may_be_undefined(name);
            let (local, near) = if search && !excused { link.similar_symbols(name) } else { (None, None) };
            Missing { excused, local, near, ..Missing::default() }
        });
        if missing.excused {
            self.excused.get_or_insert(name);
            return None;
        }
        let file = link.placed(block).file;
        if missing.last_file.replace(file) == Some(file) && !link.has_text(file) || missing.uses == MAX_USES {
            return None;
        }
        missing.uses += 1;
        let shown = display_name(name);
        let error = |message| link.error_at(block, edge, codes::UNDEFINED_SYMBOL, message);
        Some(match (missing.local, missing.near) {
            (Some(local), _) => {
                let error =
                    error(format!("`{shown}` is defined in {} but not global", link.file_name(local.file)));
                link.with_directive_fix(
                    link.with_symbol(error, local, "its definition"),
                    local,
                    &format!(".global {name}"),
                )
            }
            (_, Some(near)) => link.with_spelling_fix(
                error(format!("`{shown}` is not defined; did you mean `{}`?", display_name(near))),
                file,
                edge,
                name,
                near,
            ),
            _ => error(format!("`{shown}` is not defined")),
        })
    }
}

impl Link {
    pub(super) fn undefined_in_script(&self, word: &Word) -> Diagnostic {
        let (name, error) =
            (&word.text, |message| Diagnostic::error(codes::UNDEFINED_SYMBOL, word.span, message));
        match self.similar_symbols(name) {
            (Some(local), _) => {
                let error =
                    error(format!("`{name}` is defined in {} but not global", self.file_name(local.file)));
                self.with_directive_fix(
                    self.with_symbol(error, local, "its definition"),
                    local,
                    &format!(".global {name}"),
                )
            }
            (None, near) => suggest(error(format!("`{name}` is not defined")), word, near),
        }
    }

    pub(super) fn may_be_undefined(&self, name: &str) -> bool {
        self.options.may_be_undefined.as_ref().is_some_and(|may_be| may_be(name))
    }

    /// A local symbol with this very name, and the defined name that it is most likely a slip for.
    pub(super) fn similar_symbols(&self, name: &str) -> (Option<SymbolRef>, Option<&str>) {
        let wanted = letters(name);
        let (mut local, mut candidates) = (None, Vec::new());
        for (file, entry) in (0..).zip(&self.files) {
            // One slip changes the set of letters by at most two.
            let close = entry
                .unit
                .letters()
                .iter()
                .enumerate()
                .filter(|(_, own)| **own != 0 && (**own ^ wanted).count_ones() <= 4);
            for (id, _) in close {
                let symbol = &entry.unit.object.symbols[id];
                if symbol.name == name && symbol.binding == Binding::Local {
                    local = local.or(Some(SymbolRef { file, symbol: SymbolId(id as u32) }));
                } else if symbol.binding != Binding::Local || self.has_text(file) {
                    candidates.push(symbol.name.as_str());
                }
            }
        }
        let scripts = self.options.scripts.iter().flat_map(|script| &script.occurrences);
        let defined =
            scripts.filter(|found| found.is_definition && found.kind == crate::script::NameKind::Symbol);
        candidates.extend(defined.map(|found| found.name.as_str()));
        (local, nearest_name(name, candidates).or_else(|| self.across_languages(name)))
    }

    /// The C++ function that a C name was meant for, or the other way round: `extern "C"` is missing.
    fn across_languages(&self, name: &str) -> Option<&str> {
        let plain = name.strip_prefix("_Z").and_then(|rest| {
            let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
            rest[digits..].get(..rest[..digits].parse().ok()?)
        });
        if let Some(index) = plain.and_then(|plain| self.symbols.find(plain)) {
            return Some(self.symbols[index].name.as_str())
                .filter(|_| self.symbols[index].place != Place::Undefined);
        }
        let mangled = format!("_Z{}{name}", name.len());
        let binaries = (0..self.files.len() as u32)
            .filter(|file| !self.has_text(*file))
            .map(|file| &self.files[file as usize].unit);
        let mut defined = binaries.flat_map(|unit| {
            unit.definitions.iter().map(|export| unit.object.symbol(export.symbol).name.as_str())
        });
        defined.find(|defined| defined.starts_with(&mangled))
    }

    fn with_spelling_fix(
        &self,
        error: Diagnostic,
        file: u32,
        edge: &Edge,
        name: &str,
        near: &str,
    ) -> Diagnostic {
        let sources = &self.object(file).sources;
        let mut span = sources.spelling(edge.loc);
        let Some(at) = sources.text(span).and_then(|text| memchr::memmem::rfind(text, name.as_bytes()))
        else {
            return error;
        };
        span.start += at as u32;
        span.end = span.start + name.len() as u32;
        error.with_fix(format!("Change to `{near}`"), span, near)
    }
}
