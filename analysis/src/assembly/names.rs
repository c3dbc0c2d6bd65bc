//! Every name of a unit and every place where it stands, as the user sees them.
//!
//! This joins the assembler's index and the preprocessor's, and leads each back to the text. Code that was
//! never assembled, in a false branch or a macro that nobody calls, is in neither, so its words are matched by
//! spelling: a rename must not leave them behind.

use addend_assembler::Assembly;
use addend_assembler::index::{self, NameKind};
use addend_linker_core::graph::{Binding, BlockFlags, Definition, SymbolKind};
use addend_syntax::preprocess::Preprocessed;
use addend_syntax::{FileId, Loc, SourceMap, Span, Via};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::tree;
use crate::query::walk;
use crate::{Cursor, Kind, Occurrence, Role};

pub(super) struct Names {
    /// The assembler's names by their ids, and after them the preprocessor's.
    pub entities: Vec<Entity>,
    /// By span.
    entries: Vec<Entry>,
    /// The text that conditions leave out, by span.
    pub inactive: Vec<Span>,
}

pub(super) struct Entity {
    pub text: SmolStr,
    pub kind: Kind,
    pub is_linked: bool,
    pub definition: Option<Span>,
    pub source: Source,
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    /// An index into the assembler's names.
    Assembler(u32),
    /// An index into the preprocessor's macros.
    Define(u32),
    DefineParameter,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    pub span: Span,
    pub entity: u32,
    pub role: Role,
}

impl Names {
    pub fn new(assembly: &Assembly) -> Names {
        let sources = &assembly.object.sources;
        let texts = sources.files().map(|file| (file.id, &file.text[..])).collect();
        let mut builder = Builder { assembly, sources, texts, entities: Vec::new(), entries: Vec::new() };
        builder.add_assembled();
        assembly.preprocessed.iter().for_each(|preprocessed| builder.add_defines(preprocessed));
        builder.entries.sort();
        let inactive = builder.inactive();
        builder.add_unassembled(&inactive);
        builder.find_calls();
        let Builder { entities, mut entries, .. } = builder;
        entries.sort();
        entries.dedup();
        Names { entities, entries, inactive }
    }

    pub fn entity(&self, entry: &Entry) -> &Entity {
        &self.entities[entry.entity as usize]
    }

    /// The entries that start within `span`.
    pub fn within(&self, span: Span) -> &[Entry] {
        within(&self.entries, span)
    }

    fn touching(&self, cursor: Cursor) -> impl Iterator<Item = &Entry> {
        // No name that anybody points at is longer.
        let near =
            Span { file: cursor.file, start: cursor.offset.saturating_sub(1024), end: cursor.offset + 1 };
        self.within(near).iter().filter(move |entry| {
            // The `f` or `b` is no part of a numeric label's name, but a cursor can be on it.
            let has_suffix =
                entry.role == Role::Use && self.entity(entry).text.starts_with(|c: char| c.is_ascii_digit());
            Span { end: entry.span.end + u32::from(has_suffix), ..entry.span }.touches(cursor.offset)
        })
    }

    /// Where names overlap: the innermost; of one place, a `#define`, and then what the linker sees.
    pub fn at(&self, cursor: Cursor) -> Option<(&Entry, &Entity)> {
        let rank = |(entry, entity): &(&Entry, &Entity)| {
            let is_typed = !matches!(entity.source, Source::Assembler(_)) || entity.kind == Kind::Parameter;
            (
                entry.span.end == cursor.offset,
                entry.span.range().len(),
                !is_typed,
                !entity.is_linked,
                entity.kind == Kind::Section,
            )
        };
        self.touching(cursor).map(|entry| (entry, self.entity(entry))).min_by_key(rank)
    }

    /// In a macro's body, one place can stand for a different name in each expansion. All of those count.
    pub fn occurrences(&self, cursor: Cursor) -> Vec<Occurrence> {
        let Some((at, entity)) = self.at(cursor) else { return Vec::new() };
        let same =
            self.touching(cursor).filter(|it| it.span == at.span && self.entity(it).kind == entity.kind);
        let mut is_wanted = vec![false; self.entities.len()];
        same.for_each(|entry| is_wanted[entry.entity as usize] = true);
        self.select(|entry| is_wanted[entry.entity as usize])
    }

    pub fn linked(&self, name: &str) -> Vec<Occurrence> {
        let entity = self.entities.iter().position(|entity| entity.is_linked && entity.text == name);
        entity.map(|entity| self.select(|entry| entry.entity as usize == entity)).unwrap_or_default()
    }

    fn select(&self, is_wanted: impl Fn(&Entry) -> bool) -> Vec<Occurrence> {
        self.entries
            .iter()
            .filter(|entry| is_wanted(entry))
            .map(|it| Occurrence { span: it.span, role: it.role })
            .collect()
    }
}

fn within(entries: &[Entry], span: Span) -> &[Entry] {
    let before =
        |offset| entries.partition_point(|entry| (entry.span.file, entry.span.start) < (span.file, offset));
    &entries[before(span.start)..before(span.end)]
}

struct Builder<'a> {
    assembly: &'a Assembly,
    sources: &'a SourceMap,
    texts: FxHashMap<FileId, &'a [u8]>,
    entities: Vec<Entity>,
    entries: Vec<Entry>,
}

impl<'a> Builder<'a> {
    fn text(&self, span: Span) -> &'a [u8] {
        self.texts.get(&span.file).and_then(|text| text.get(span.range())).unwrap_or_default()
    }

    fn add(&mut self, span: Span, entity: usize, role: Role) {
        if role == Role::Definition {
            self.entities[entity].definition.get_or_insert(span);
        }
        self.entries.push(Entry { span, entity: entity as u32, role });
    }

    fn add_entity(&mut self, text: &str, kind: Kind, source: Source) -> usize {
        self.entities.push(Entity { text: text.into(), kind, is_linked: false, definition: None, source });
        self.entities.len() - 1
    }

    fn add_assembled(&mut self) {
        let (index, object) = (&self.assembly.index, &self.assembly.object);
        self.entities.extend(index.names.iter().zip(0..).map(|(name, id)| {
            let symbol = name.symbol.map(|symbol| object.symbol(symbol));
            let is_linked =
                name.kind == NameKind::External || symbol.is_some_and(|it| it.binding != Binding::Local);
            let is_code = symbol.is_none_or(|symbol| match symbol.definition {
                Definition::InBlock { block, .. } => object.block(block).flags.contains(BlockFlags::EXECUTE),
                _ => false,
            });
            let kind = match (&name.kind, symbol.map(|symbol| symbol.kind)) {
                (NameKind::Label, Some(SymbolKind::Function | SymbolKind::Indirect)) => Kind::Function,
                (NameKind::Label, Some(SymbolKind::Data)) => Kind::Variable,
                (NameKind::Label, _) if !is_code => Kind::Variable,
                (NameKind::Label, _) if is_linked => Kind::Function,
                (NameKind::Label | NameKind::NumericLabel, _) => Kind::Label,
                (NameKind::Constant(_), _) => Kind::Constant,
                (NameKind::External, _) => Kind::Variable,
                (NameKind::RegisterAlias(_), _) => Kind::Register,
                (NameKind::Macro(_), _) => Kind::Macro,
                (NameKind::Parameter, _) => Kind::Parameter,
                (NameKind::Section, _) => Kind::Section,
            };
            Entity {
                text: name.text.clone(),
                kind,
                is_linked,
                definition: None,
                source: Source::Assembler(id),
            }
        }));
        self.entries.reserve(index.occurrences.len());
        for occurrence in &index.occurrences {
            let name = &index.names[occurrence.name.0 as usize];
            let mut span = self.place(occurrence.loc, &name.text);
            if name.kind == NameKind::NumericLabel {
                span.end = span.start
                    + self.text(span).iter().take_while(|byte| byte.is_ascii_digit()).count().max(1) as u32;
            }
            let role = match occurrence.role {
                index::Role::Definition => Role::Definition,
                index::Role::Declaration => Role::Declaration,
                index::Role::Use => Role::Use,
            };
            let is_label = role == Role::Definition && name.kind == NameKind::Label;
            match is_label.then(|| self.renaming_define(occurrence.loc)).flatten() {
                Some(typed) => {
                    self.add(typed, occurrence.name.0 as usize, role);
                    self.add(span, occurrence.name.0 as usize, Role::Use);
                }
                None => self.add(span, occurrence.name.0 as usize, role),
            }
        }
    }

    /// Where a label was typed under a name that a `#define` replaces, as libraries do to add a prefix.
    fn renaming_define(&self, loc: Loc) -> Option<Span> {
        let is_expanded = self.assembly.preprocessed.as_ref().is_some_and(|it| !it.uses.is_empty());
        let frames = if is_expanded { self.sources.frames(loc) } else { Vec::new() };
        let is_label = |span: Span| self.text(Span { start: span.end, end: span.end + 1, ..span }) == b":";
        frames.windows(2).rev().find_map(|pair| match &pair[0].via {
            Some(Via::Macro(name)) if self.text(pair[1].span) == name.as_bytes() => {
                Some(pair[1].span).filter(|span| is_label(*span))
            }
            _ => None,
        })
    }

    /// Where `name` was typed or, if a macro put it together, the argument that it was made from.
    fn place(&self, loc: Loc, name: &str) -> Span {
        let root = self.sources.root();
        if loc.end as usize <= root.text.len() {
            return Span { file: root.id, start: loc.start, end: loc.end };
        }
        let spelled = self.sources.spelling(loc);
        if self.text(spelled).eq_ignore_ascii_case(name.as_bytes())
            || name.starts_with(|c: char| c.is_ascii_digit())
        {
            return spelled;
        }
        let argument = |call: Span| {
            let words = tree::words(self.text(call))
                .skip(1)
                .filter(|(_, word)| word.len() > 1 && name.contains(word));
            let (at, word) = words.max_by_key(|(_, word)| word.len())?;
            Some(Span::new(call.file, call.start as usize + at..call.start as usize + at + word.len()))
        };
        self.sources
            .frames(loc)
            .iter()
            .skip(1)
            .rev()
            .find_map(|frame| argument(frame.span))
            .unwrap_or(spelled)
    }

    fn add_defines(&mut self, preprocessed: &Preprocessed) {
        let first = self.entities.len();
        for (id, definition) in preprocessed.macros.iter().enumerate() {
            let entity = self.add_entity(&definition.name, Kind::Macro, Source::Define(id as u32));
            definition.name_span.into_iter().for_each(|span| self.add(span, entity, Role::Definition));
        }
        for found in &preprocessed.uses {
            self.add(self.sources.spelling(found.loc), first + found.definition as usize, Role::Use);
        }
        for definition in &preprocessed.macros {
            let (Some(parameters), Some(name), Some(whole)) =
                (&definition.parameters, definition.name_span, definition.span)
            else {
                continue;
            };
            let rest = Span { start: name.end, ..whole };
            let names = parameters.iter().map(|it| it.trim_end_matches('.')).filter(|it| !it.is_empty());
            let entities: FxHashMap<&[u8], usize> = names
                .map(|name| {
                    (name.as_bytes(), self.add_entity(name, Kind::Parameter, Source::DefineParameter))
                })
                .collect();
            for (at, word) in tree::c_words(self.text(rest)) {
                let Some(&entity) = entities.get(word) else { continue };
                let role =
                    if self.entities[entity].definition.is_none() { Role::Definition } else { Role::Use };
                let at = rest.start as usize + at;
                self.add(Span::new(rest.file, at..at + word.len()), entity, role);
            }
        }
    }

    fn inactive(&self) -> Vec<Span> {
        // Another call of a macro may take the other branch.
        let is_plain = |loc: &&Loc| {
            self.sources.frames(**loc).iter().all(|it| matches!(it.via, None | Some(Via::Include)))
        };
        let skipped =
            self.assembly.index.inactive.iter().filter(is_plain).map(|loc| self.sources.spelling(*loc));
        let mut spans: Vec<Span> =
            skipped.chain(self.assembly.preprocessed.iter().flat_map(|it| it.inactive.clone())).collect();
        spans.sort_unstable();
        spans.dedup();
        spans
    }

    fn add_unassembled(&mut self, inactive: &[Span]) {
        let index = &self.assembly.index;
        let bodies = index.names.iter().filter_map(|name| match &name.kind {
            NameKind::Macro(signature) => {
                Some((self.sources.spelling(signature.body), Some(self.sources.spelling(name.definition?))))
            }
            _ => None,
        });
        let mut regions: Vec<(Span, Option<Span>)> =
            inactive.iter().map(|span| (*span, None)).chain(bodies).collect();
        regions.sort_unstable();
        regions.dedup();
        if regions.is_empty() {
            return;
        }
        let is_lasting = |entity: &Entity| {
            !matches!(entity.kind, Kind::Parameter | Kind::Section)
                && !entity.text.starts_with(|c: char| c.is_ascii_digit())
        };
        let by_text: FxHashMap<&[u8], usize> = self
            .entities
            .iter()
            .enumerate()
            .filter(|(_, it)| is_lasting(it))
            .map(|(id, it)| (it.text.as_bytes(), id))
            .collect();
        let mut found = Vec::new();
        for (region, macro_name) in regions {
            let Some(text) = self.texts.get(&region.file).filter(|_| region.range().len() <= tree::MAX_WHOLE)
            else {
                continue;
            };
            let header = macro_name.filter(|name| name.file == region.file && name.end <= region.start);
            let parameters = header.map_or(&[][..], |name| {
                within(&self.entries, Span { start: name.end, end: region.start, ..name })
            });
            walk(tree::of_range(text, region.range()).root_node(), region, |node| {
                let whole = Span::new(region.file, node.byte_range());
                if !["identifier", "mnemonic", "label_name", "symbol_name", "parameter"]
                    .contains(&node.kind())
                {
                    return true;
                }
                let word = self.text(whole);
                let (span, entity) = match word.strip_prefix(b"\\") {
                    Some(name) => {
                        let parameter = parameters
                            .iter()
                            .find(|it| self.entities[it.entity as usize].text.as_bytes() == name);
                        (Span { start: whole.start + 1, ..whole }, parameter.map(|it| it.entity as usize))
                    }
                    None => (whole, by_text.get(word).copied()),
                };
                let fits = |entity: &usize| {
                    node.kind() != "mnemonic"
                        || matches!(self.entities[*entity].kind, Kind::Macro | Kind::Parameter)
                };
                if let Some(entity) = entity.filter(fits).filter(|_| within(&self.entries, span).is_empty()) {
                    let role = if node.kind().ends_with("_name") { Role::Declaration } else { Role::Use };
                    found.push(Entry { span, entity: entity as u32, role });
                }
                false
            });
        }
        self.entries.extend(found);
    }

    /// Marks the uses that are calls, and takes whatever is called to be a function.
    fn find_calls(&mut self) {
        for linking in [true, false] {
            for at in 0..self.entries.len() {
                let Entry { span, entity, role } = self.entries[at];
                let entity = &mut self.entities[entity as usize];
                let can_be_called = match entity.kind {
                    Kind::Function => true,
                    Kind::Label => {
                        linking && !entity.text.starts_with(|c: char| c == '.' || c.is_ascii_digit())
                    }
                    Kind::Variable => entity.definition.is_none(),
                    _ => false,
                };
                let Some(text) = self.texts.get(&span.file).filter(|_| role == Role::Use && can_be_called)
                else {
                    continue;
                };
                let near = &text[(span.start as usize).saturating_sub(200)..span.start as usize];
                let line = near.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
                let mnemonic = tree::split_statement(line).0.to_ascii_lowercase();
                // `blt` is a branch if less than, and `bllt` a call.
                let is_call = match &mnemonic[..] {
                    b"b" | b"b.w" => !linking,
                    word => word.starts_with(b"bl") && (word.len() != 3 || word == b"blx"),
                };
                if is_call {
                    (entity.kind, self.entries[at].role) = (Kind::Function, Role::Call);
                }
            }
        }
    }
}
