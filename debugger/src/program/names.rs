//! What things are called: labels, functions, constants, and the `.req` names of registers.

use addend_assembler::index::{Index, NameKind};
use addend_linker_core::graph::{BlockFlags, Object, SymbolKind};
use addend_linker_core::image::{ImageSection, ImageSymbol};
use addend_syntax::Loc;
use smol_str::SmolStr;

use super::Program;

/// The names of one source file that its object does not keep.
#[derive(Default)]
pub(super) struct Names {
    /// In the order of their definitions.
    aliases: Vec<Alias>,
    constants: Vec<(SmolStr, i64)>,
}

struct Alias {
    name: SmolStr,
    register: SmolStr,
    /// Offsets in the unit's own file: of the `.req`, and of the `.unreq` if there is one.
    from: u32,
    until: u32,
}

impl Names {
    pub fn new(object: &Object, index: &Index) -> Names {
        let (mut names, sources) = (Names::default(), &object.sources);
        let mut last_uses = vec![None; index.names.len()];
        index.occurrences.iter().for_each(|it| last_uses[it.name.0 as usize] = Some(it.loc));
        let is_unreq = |loc: &Loc| {
            let span = sources.spelling(*loc);
            let before = sources
                .files()
                .find(|it| it.id == span.file)
                .and_then(|it| it.text.get(..span.start as usize));
            let before = before.unwrap_or_default().trim_ascii_end();
            before.last_chunk::<6>().is_some_and(|word| word.eq_ignore_ascii_case(b".unreq"))
        };
        for (name, last_use) in index.names.iter().zip(last_uses) {
            match (&name.kind, name.definition) {
                (NameKind::Constant(Some(value)), _) => names.constants.push((name.text.clone(), *value)),
                (NameKind::RegisterAlias(register), Some(definition)) => names.aliases.push(Alias {
                    name: name.text.clone(),
                    register: register.clone(),
                    from: sources.site(definition).start,
                    until: last_use.filter(is_unreq).map_or(u32::MAX, |loc| sources.site(loc).end),
                }),
                _ => {}
            }
        }
        names
    }
}

impl Program {
    /// The `.req` names that hold at an address, each with its register, the latest first.
    pub(crate) fn aliases(&self, address: u64) -> Vec<(&str, &str)> {
        let Some(placed) = self.block_at(address) else { return Vec::new() };
        let (unit, index) = (&self.units[placed.unit], self.statement_index(placed, address));
        let here =
            index.map_or(0, |index| unit.object.sources.site(self.block(placed).statements[index].loc).start);
        let live = unit.names.aliases.iter().rev().filter(|alias| (alias.from..=alias.until).contains(&here));
        live.map(|alias| (alias.name.as_str(), alias.register.as_str())).collect()
    }

    pub(crate) fn alias(&self, name: &str, address: u64) -> Option<&str> {
        self.aliases(address)
            .into_iter()
            .find(|(own, _)| own.eq_ignore_ascii_case(name))
            .map(|(_, register)| register)
    }

    /// The value of an `.equ`, from the file that `address` is in before any other.
    pub(crate) fn constant(&self, name: &str, address: u64) -> Option<i64> {
        let own = self.block_at(address).map(|placed| &self.units[placed.unit]);
        let mut constants = own.into_iter().chain(&self.units).flat_map(|unit| &unit.names.constants);
        constants.find(|(own, _)| own == name).map(|(_, value)| *value)
    }

    /// The address of a label, from the file that `near` is in before any other.
    pub(crate) fn symbol(&self, name: &str, near: u64) -> Option<u64> {
        let local = || {
            let unit = self.block_at(near)?.unit;
            let (block, offset) = self.units[unit].label(name)?;
            let placed = self.blocks.iter().find(|placed| (placed.unit, placed.block) == (unit, block))?;
            Some(placed.range.start + offset)
        };
        let buffer = self.buffers.iter().find(|buffer| buffer.name == name).map(|buffer| buffer.address);
        buffer
            .or_else(|| self.image.symbol(name).filter(|it| it.global).map(|it| it.address))
            .or_else(local)
            .or_else(|| self.image.symbol(name).map(|symbol| symbol.address))
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = &str> {
        let symbols = self.image.symbols.iter().filter(|it| self.is_label(it)).map(|it| &it.name);
        self.buffers.iter().map(|it| &it.name).chain(symbols).map(SmolStr::as_str)
    }

    /// Every symbol of code with this name, with or without the underscore that Apple's targets put first.
    pub(crate) fn functions_named(&self, name: &str) -> Vec<&ImageSymbol> {
        let named = |name: String| {
            let symbols =
                self.image.symbols.iter().filter(|it| it.name == name && self.is_in_code(it.address));
            Some(symbols.collect::<Vec<_>>()).filter(|found| !found.is_empty())
        };
        named(name.to_owned()).or_else(|| named(format!("_{name}"))).unwrap_or_default()
    }

    pub(crate) fn section_at(&self, address: u64) -> Option<&ImageSection> {
        let is_loaded =
            |it: &&ImageSection| it.flags & (BlockFlags::ALLOC | BlockFlags::TLS) == BlockFlags::ALLOC;
        self.image.sections.iter().filter(is_loaded).find(|it| address.wrapping_sub(it.address) < it.size)
    }

    pub(crate) fn is_in_code(&self, address: u64) -> bool {
        self.section_at(address).is_some_and(|section| section.flags.contains(BlockFlags::EXECUTE))
    }

    /// The labels of the section that an address is in, from there backwards.
    fn labels_before(&self, address: u64) -> impl Iterator<Item = &ImageSymbol> + Clone {
        let start = self.section_at(address).map_or(u64::MAX, |section| section.address);
        let before = &self.image.symbols[..self.image.symbols.partition_point(|it| it.address <= address)];
        before.iter().rev().take_while(move |it| it.address >= start).filter(|it| self.is_label(it))
    }

    /// Among a source file's bytes only its own labels count: not a script's marker, nor a constant whose
    /// number falls there by chance.
    pub(super) fn is_label(&self, symbol: &ImageSymbol) -> bool {
        use SymbolKind::{Data, Function, Indirect, Untyped};
        matches!(symbol.kind, Untyped | Function | Data | Indirect)
            && !symbol.name.is_empty()
            && !symbol.name.starts_with('$')
            && self
                .block_at(symbol.address)
                .is_none_or(|it| self.units[it.unit].label(&symbol.name).is_some())
    }

    /// The nearest label at or before an address.
    pub(crate) fn label_at(&self, address: u64) -> Option<&ImageSymbol> {
        best_of_nearest(self.labels_before(address))
    }

    /// The function that an address is in. Hand-written ones seldom say what they are, so besides typed and
    /// global symbols, the label that was `called` counts, and any label if there is nothing else.
    pub(crate) fn function_at(&self, address: u64, called: Option<u64>) -> Option<&ImageSymbol> {
        let is_function =
            |it: &&ImageSymbol| it.kind == SymbolKind::Function || it.global || Some(it.address) == called;
        let own_start = self.block_at(address).map_or(0, |placed| placed.range.start);
        let labels = self.labels_before(address).take_while(move |it| it.address >= own_start);
        best_of_nearest(labels.filter(is_function)).or_else(|| self.label_at(address))
    }

    /// Whether a function starts here that any file may call, and so has to keep to the calling convention.
    /// Names that start with two underscores are a runtime's own.
    pub(crate) fn is_public(&self, address: u64) -> bool {
        let mut here = self.labels_before(address).take_while(|it| it.address == address);
        here.any(|it| it.global && !it.name.starts_with("__"))
    }

    /// An address as `label` or `label+8`.
    pub(crate) fn name_of(&self, address: u64) -> Option<String> {
        let buffer = self.buffers.iter().find(|it| address.wrapping_sub(it.address) < it.size.max(1));
        let label = || self.label_at(address).map(|label| (&label.name, label.address));
        let (name, start) = buffer.map(|buffer| (&buffer.name, buffer.address)).or_else(label)?;
        Some(if address == start { name.to_string() } else { format!("{name}+{}", address - start) })
    }

    /// An address of code, as its line if it has one.
    pub(crate) fn describe_code(&self, address: u64) -> String {
        self.place(address).map_or_else(|| self.describe_address(address), |place| place.to_string())
    }

    pub(crate) fn describe_address(&self, address: u64) -> String {
        self.name_of(address).map_or_else(|| format!("{address:#x}"), |name| format!("{address:#x} <{name}>"))
    }
}

/// Of the names for the first address, the one that a person would use: a variable's and not a marker's, and
/// `memcpy` and not `__memcpy`.
fn best_of_nearest<'a>(labels: impl Iterator<Item = &'a ImageSymbol>) -> Option<&'a ImageSymbol> {
    let mut labels = labels.peekable();
    let nearest = labels.peek()?.address;
    let underscores = |name: &str| name.len() - name.trim_start_matches('_').len();
    labels
        .take_while(|it| it.address == nearest)
        .min_by_key(|it| (it.size == 0, underscores(&it.name), !it.global, it.name.len()))
}
