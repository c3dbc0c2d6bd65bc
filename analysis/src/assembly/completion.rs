//! Completion: only the instructions that the core has, and only the operands that can come next.

use std::sync::{Arc, Mutex, PoisonError};

use addend_assembler::Directives;
use addend_isa::{Arch, Features, Isa, Mode};
use addend_isa::{Encoder, FeatureKind, Request};
use addend_linker_core::graph::SymbolKind;
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::hover::PREPROCESSOR;
use super::instruction::Lenient;
use super::{Context, tree};
use crate::query::matches_loosely;
use crate::{Completion, Completions, Cursor, Kind};

/// The statement that the cursor is in, up to the cursor.
pub(super) struct Typed<'a> {
    /// The mnemonic or the directive. Empty while it is the word being typed.
    pub head: &'a [u8],
    /// From the start of `head` up to `word`.
    pub before: &'a [u8],
    pub word: &'a str,
}

impl<'a> Typed<'a> {
    /// `None` in a comment or a string.
    pub fn at(context: &'a Context, cursor: Cursor) -> Option<Typed<'a>> {
        let (offset, text) = (cursor.offset as usize, context.document.bytes());
        let tree = tree::around(&context.document, offset..offset);
        let previous = tree.root_node().descendant_for_byte_range(offset.saturating_sub(1), offset)?;
        let is_closed = previous.end_byte() == offset && text[..offset].ends_with(b"*/");
        if ["comment", "string"].contains(&previous.kind()) && !is_closed {
            return None;
        }
        let line = text.get(context.document.line_range(cursor.offset).start..offset)?;
        let (head, rest) = tree::split_statement(line);
        let start = line.len() - rest.len() - head.len();
        let word = line.len() - line.iter().rev().take_while(|byte| tree::is_word_byte(**byte)).count();
        let head = if rest.is_empty() { &[] } else { head };
        Some(Typed { head, before: &line[start.min(word)..word], word: str::from_utf8(&line[word..]).ok()? })
    }
}

fn item(text: impl Into<SmolStr>, kind: Kind, detail: Option<&str>) -> Completion {
    Completion { text: text.into(), kind, detail: detail.map(str::to_owned) }
}

fn keywords(words: &str) -> Vec<Completion> {
    words.split_whitespace().map(|word| item(word, Kind::Keyword, None)).collect()
}

pub(super) fn complete(context: &Context, cursor: Cursor) -> Option<Completions> {
    let typed = Typed::at(context, cursor)?;
    let (mode, features) = context.state(cursor.offset);
    let (isa, request) = (mode.isa(), Request { features, ..Request::default() });
    let symbols = Symbols { context, cursor, typed: typed.word };
    let mut start = cursor.offset as usize - typed.word.len();
    let head = String::from_utf8_lossy(typed.head).to_ascii_lowercase();
    let mut items = match (head.as_str(), typed.before.last()) {
        (_, Some(b'\\')) => symbols.parameters(),
        ("", Some(b'#')) => PREPROCESSOR
            .iter()
            .map(|(name, operands, _)| item(*name, Kind::Keyword, Some(operands)))
            .collect(),
        ("", _) => statements(&symbols, mode, features),
        (_, Some(b':')) if typed.before.iter().filter(|byte| **byte == b':').count() == 1 => {
            modifiers(context)
        }
        (name, _) if name.starts_with(['.', '#']) => directive_operands(&symbols, isa, name, typed.before),
        _ => {
            // An arrangement such as `.4s` is an operand of its own to the table.
            let dot = typed.word.find('.').filter(|dot| isa.is_register(&typed.word.as_bytes()[..*dot]));
            start += dot.unwrap_or(0);
            let text = [typed.before, &typed.word.as_bytes()[..dot.unwrap_or(0)]].concat();
            operands(&symbols, &text, isa, &request)
        }
    };
    if typed.head.first().or(typed.word.as_bytes().first()).is_some_and(u8::is_ascii_uppercase) {
        let built_in = items
            .iter_mut()
            .filter(|item| item.kind == Kind::Instruction || isa.is_register(item.text.as_bytes()));
        built_in.for_each(|item| item.text = item.text.to_ascii_uppercase().into());
    }
    // With nothing typed, directives and the symbols of a large file were left out.
    Some(Completions {
        replaces: context.span(start..cursor.offset as usize),
        items,
        is_incomplete: typed.word.is_empty() || typed.head.is_empty() && mode == Mode::T32,
    })
}

fn statements(symbols: &Symbols, mode: Mode, features: Features) -> Vec<Completion> {
    if symbols.typed.starts_with('.') {
        let directives = Directives::of(&symbols.context.assembly.object.target);
        let mut items: Vec<_> =
            directives.iter().map(|(name, it)| item(name, Kind::Keyword, Some(it.operands))).collect();
        items.sort_by(|a, b| a.text.cmp(&b.text));
        return items;
    }
    let mut items = symbols.own(|kind| kind == Kind::Macro);
    let all = mnemonics(mode, features);
    // Thumb's `.n` and `.w` would list nearly everything three times.
    let is_clutter =
        |name: &str| (name.ends_with(".n") || name.ends_with(".w")) && !symbols.typed.contains('.');
    let mut mnemonics: Vec<_> =
        all.iter().filter(|(name, _)| matches_loosely(symbols.typed, name) && !is_clutter(name)).collect();
    let typed = symbols.typed.to_ascii_lowercase();
    mnemonics.sort_by_cached_key(|(name, _)| (!name.starts_with(&typed), name.len()));
    items.extend(mnemonics.into_iter().map(|(name, summary)| item(name, Kind::Instruction, Some(summary))));
    items
}

/// Each mnemonic with what it does.
type Mnemonics = Arc<[(String, Arc<str>)]>;

/// Listing them compiles every row of the table, so the latest lists are kept.
fn mnemonics(mode: Mode, features: Features) -> Mnemonics {
    const KEPT: usize = 16;
    static LATEST: Mutex<Vec<((Mode, Features), Mnemonics)>> = Mutex::new(Vec::new());
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    let known = latest.iter().position(|(key, _)| *key == (mode, features));
    let list = known.map_or_else(|| describe_mnemonics(mode.isa(), features), |at| latest.remove(at).1);
    latest.insert(0, ((mode, features), Arc::clone(&list)));
    latest.truncate(KEPT);
    list
}

fn describe_mnemonics(isa: &Isa, features: Features) -> Mnemonics {
    // With its conditions and suffixes, one row has up to a hundred spellings.
    let mut summaries = FxHashMap::default();
    let describe = |(name, row)| {
        let summary = summaries.entry(row).or_insert_with(|| isa.describe(row, "", &[]).summary.into());
        (name, Arc::clone(summary))
    };
    isa.mnemonics(features).into_iter().map(describe).collect()
}

fn modifiers(context: &Context) -> Vec<Completion> {
    keywords(match context.assembly.object.target.arch {
        Arch::AArch64 => {
            "lo12: got: got_lo12: abs_g0_nc: abs_g1_nc: abs_g2_nc: abs_g3: tprel_hi12: tprel_lo12_nc: gottprel: gottprel_lo12:"
        }
        Arch::Arm => "lower16: upper16:",
        Arch::Custom(_) => "",
    })
}

fn directive_operands(symbols: &Symbols, isa: &Isa, name: &str, before: &[u8]) -> Vec<Completion> {
    let named = |kind| isa.feature_table().names(kind).map(|name| item(name, Kind::Keyword, None)).collect();
    match (name, before.contains(&b',')) {
        (".arch" | ".cpu", _) if before.contains(&b'+') => named(FeatureKind::Extension),
        (".arch", _) => named(FeatureKind::Architecture),
        (".cpu", _) => named(FeatureKind::Cpu),
        (".fpu", _) => named(FeatureKind::Fpu),
        (".arch_extension", _) => named(FeatureKind::Extension),
        (".syntax", _) => keywords("unified divided"),
        (".type", true) => keywords("function object tls_object notype gnu_indirect_function"),
        (".section" | ".pushsection", true) => keywords("progbits nobits note init_array fini_array"),
        (".section" | ".pushsection", false) => [
            symbols.own(|kind| kind == Kind::Section),
            keywords(".text .data .bss .rodata .init_array .tdata .tbss"),
        ]
        .concat(),
        (".global" | ".globl" | ".hidden" | ".type" | ".size", false) => symbols.own(is_address),
        (".macro" | ".equ" | ".set" | "#define" | "#include", false) => Vec::new(),
        _ => symbols.values(true),
    }
}

fn operands(symbols: &Symbols, text: &[u8], isa: &Isa, request: &Request) -> Vec<Completion> {
    let mut encoder = Encoder::new(isa);
    if !encoder.is_mnemonic(tree::split_statement(text).0) {
        let registers = isa.registers().map(|name| item(name, Kind::Register, None));
        return symbols
            .own(|kind| kind == Kind::Register)
            .into_iter()
            .chain(symbols.values(true))
            .chain(registers)
            .collect();
    }
    let mut lenient = Lenient { context: symbols.context, text };
    let next = encoder.complete(text, request, &mut lenient);
    let fits = |register: SmolStr| next.words.iter().any(|word| word.text == register);
    let mut items = symbols.own(|kind| kind == Kind::Register);
    items.retain(|alias| {
        addend_isa::Operands::register_alias(&lenient, alias.text.as_bytes()).is_some_and(fits)
    });
    items.extend(next.words.iter().map(|word| {
        let kind = if isa.is_register(word.text.as_bytes()) { Kind::Register } else { Kind::Keyword };
        item(word.text.clone(), kind, word.description.as_deref())
    }));
    let last = text.trim_ascii_end().last();
    let is_within_expression = last.is_some_and(|byte| b"=:+-*/|&(<>~".contains(byte));
    if next.takes_label || next.takes_number || is_within_expression {
        items.extend(symbols.values(next.takes_label || is_within_expression));
    }
    items
}

fn is_address(kind: Kind) -> bool {
    matches!(kind, Kind::Function | Kind::Label | Kind::Variable)
}

struct Symbols<'a> {
    context: &'a Context<'a>,
    cursor: Cursor,
    typed: &'a str,
}

/// More than are sent, so that the editor is told that there are more.
const ENOUGH: usize = 500;

impl Symbols<'_> {
    /// The unit's own names of these kinds, the nearest first.
    fn own(&self, is_wanted: impl Fn(Kind) -> bool) -> Vec<Completion> {
        let entities = self
            .context
            .names()
            .entities
            .iter()
            .filter(|it| is_wanted(it.kind) && matches_loosely(self.typed, &it.text));
        // A name with no definition may be the very word that is being typed.
        let mut defined: Vec<_> = entities
            .filter(|it| !it.text.starts_with(|c: char| c.is_ascii_digit()))
            .filter_map(|it| {
                Some((
                    it.definition
                        .map(|at| (at.file != self.cursor.file, at.start.abs_diff(self.cursor.offset)))?,
                    it,
                ))
            })
            .collect();
        if defined.len() > ENOUGH {
            defined.select_nth_unstable_by_key(ENOUGH, |(distance, _)| *distance);
            defined.truncate(ENOUGH);
        }
        defined.sort_by_key(|(distance, _)| *distance);
        defined.into_iter().map(|(_, entity)| item(entity.text.clone(), entity.kind, None)).collect()
    }

    fn values(&self, with_addresses: bool) -> Vec<Completion> {
        let mut items = self.own(|kind| kind == Kind::Constant || with_addresses && is_address(kind));
        let defines = self.context.assembly.preprocessed.iter().flat_map(|it| &it.macros);
        let defines = defines.filter(|it| {
            (it.span.is_some() || !self.typed.is_empty()) && matches_loosely(self.typed, &it.name)
        });
        items.extend(defines.take(ENOUGH).map(|it| item(it.name.clone(), Kind::Macro, Some(&it.body))));
        if with_addresses {
            items.extend(
                self.context
                    .snapshot
                    .visible_units(self.cursor.file)
                    .into_iter()
                    .flat_map(|unit| self.exports(unit))
                    .take(ENOUGH),
            );
        }
        items
    }

    fn exports(&self, unit: &crate::model::unit::Unit) -> Vec<Completion> {
        let arch = self.context.assembly.object.target.arch;
        let symbols = unit
            .object()
            .filter(|object| object.target.arch == arch)
            .into_iter()
            .flat_map(|object| &object.symbols);
        let global = symbols.filter(|it| crate::model::unit::is_export(it));
        let global = global.map(|it| {
            (it.name.as_str(), if it.kind == SymbolKind::Data { Kind::Variable } else { Kind::Function })
        });
        let assigned = unit.script().into_iter().flat_map(|script| crate::script::defined_symbols(script));
        let names = global
            .chain(assigned.map(|name| (name, Kind::Variable)))
            .filter(|(name, _)| matches_loosely(self.typed, name));
        names.take(ENOUGH).map(|(name, kind)| item(name, kind, Some(&unit.file().name()))).collect()
    }

    /// Those of the macros and repeats around the cursor.
    fn parameters(&self) -> Vec<Completion> {
        let (document, offset) = (&self.context.document, self.cursor.offset as usize);
        let tree = tree::around(document, offset..offset);
        let around =
            std::iter::successors(tree.root_node().descendant_for_byte_range(offset - 1, offset), |node| {
                node.parent()
            });
        let headers = around.filter_map(|node| node.child_by_field_name("header"));
        let entries =
            headers.flat_map(|header| self.context.names().within(self.context.span(header.byte_range())));
        let entities =
            entries.map(|entry| self.context.names().entity(entry)).filter(|it| it.kind == Kind::Parameter);
        entities.map(|entity| item(entity.text.clone(), Kind::Parameter, None)).collect()
    }
}
