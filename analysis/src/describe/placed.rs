//! Words for what the link made of a unit: its addresses, sizes, relocations and regions.

use std::sync::Arc;

use addend_isa::Mode;
use addend_linker_core::graph::{
    Binding, BlockId, Definition, Edge, Object, SymbolFlags, SymbolId, SymbolKind,
};
use addend_linker_core::{Linked, ObjectId, Resolved, Route};
use addend_syntax::Span;

use super::{in_unit_of, size};
use crate::model::program::{Origin, Program};
use crate::model::unit::Unit;
use crate::{Snapshot, markdown};

/// A unit in the link of the first program that it is in.
pub(crate) struct Placed<'a> {
    program: &'a Program,
    linked: &'a Linked,
    /// `None` for a script.
    object: Option<(ObjectId, &'a Arc<Object>)>,
}

impl<'a> Placed<'a> {
    pub fn new(snapshot: &'a Snapshot, unit: &'a Arc<Unit>) -> Option<Placed<'a>> {
        let program = snapshot.model().programs_of(unit).next()?;
        let linked = program.linked();
        let object = unit.object().and_then(|object| Some((linked.find_object(object)?, object)));
        Some(Placed { program, linked, object })
    }

    /// A fragment's addresses would be made up.
    fn has_addresses(&self) -> bool {
        self.program.spec.origin != Origin::Fragment
    }

    fn at_least(&self) -> &'static str {
        if self.program.is_open() { "at least " } else { "" }
    }

    /// The address of a place in a block or, in a fragment, its offset.
    pub fn address(&self, block: BlockId, offset: u64) -> String {
        self.linked_address(block, offset)
            .map_or_else(|| format!("+{offset:#x}"), |address| format!("{address:#x}"))
    }

    pub fn linked_address(&self, block: BlockId, offset: u64) -> Option<u64> {
        self.linked.address_in(self.object.filter(|_| self.has_addresses())?.0, block, offset)
    }

    /// `bytes`, which stand at `offset` in a block, with the relocations that fall on them applied.
    pub fn relocated(&self, block: BlockId, offset: usize, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        let Some((id, object)) = self.object.filter(|_| self.has_addresses()) else { return bytes };
        for edge in &object.block(block).edges {
            if let Some(place) = (edge.offset as usize).checked_sub(offset).and_then(|at| bytes.get_mut(at..))
                && let Some(reference) =
                    self.linked.edge(id, block, edge).filter(|it| it.row.size() <= place.len())
            {
                // A value that does not fit has its own diagnostic.
                let _ = reference.patch(place);
            }
        }
        bytes
    }

    /// Each branch of the unit that goes through a veneer.
    pub fn veneers(&self) -> Vec<(Span, String)> {
        let Some((id, object)) = self.object.filter(|_| self.has_addresses() && self.linked.has_veneers())
        else {
            return Vec::new();
        };
        let edges = object
            .blocks
            .iter()
            .zip((0..).map(BlockId))
            .flat_map(|(block, at)| block.edges.iter().map(move |edge| (at, edge)));
        let far = edges.filter_map(|(block, edge)| {
            let reference = self.linked.edge(id, block, edge).filter(|it| it.route == Route::Veneer)?;
            Some((
                object.sources.site(edge.loc),
                format!("through a veneer at {:#x}", reference.terms.operand),
            ))
        });
        far.collect()
    }

    pub fn value(&self, name: &str) -> Option<u64> {
        self.linked.lookup(name)?.address
    }

    /// Markdown: where a global symbol is.
    pub fn named(&self, name: &str) -> Option<String> {
        Some(self.resolved(self.linked.lookup(name)?)).filter(|text| !text.is_empty())
    }

    fn resolved(&self, resolved: Resolved) -> String {
        let definer = resolved.defined_by.map(|(object, symbol)| (self.linked.object(object), symbol));
        let mut sentences = Vec::from_iter(definer.map(|(object, symbol)| declared(object, symbol)));
        if let Some(address) = resolved.address.filter(|_| self.has_addresses()) {
            let section =
                resolved.section.map(|name| format!(" in {}", markdown::code(&name))).unwrap_or_default();
            let caveat = if self.program.is_open() { ", without the inputs that addend lacks" } else { "" };
            sentences.push(format!("At `{address:#x}`{section}{caveat}."));
        }
        let address = resolved.address.filter(|_| self.has_addresses());
        sentences.extend(definer.and_then(|(object, symbol)| thumb_bit(object, symbol, address)));
        sentences.join(" ")
    }

    pub fn region_use(&self, name: &str) -> Option<String> {
        let region = self.linked.regions().into_iter().find(|region| region.name == name)?;
        let (length, unit) = in_unit_of(region.length, region.length);
        // A few bytes of a large region are not "0".
        let used = if region.used < region.length >> 6 {
            size(region.used)
        } else {
            in_unit_of(region.used, region.length).0
        };
        Some(format!("{name} {}{used} of {length} {unit}", self.at_least()))
    }

    /// Markdown.
    pub fn region(&self, name: &str) -> Option<String> {
        let region = self.linked.regions().into_iter().find(|region| region.name == name)?;
        let (end, percent) = (
            region.origin.wrapping_add(region.length),
            100.0 * region.used as f64 / region.length.max(1) as f64,
        );
        let used = format!("{}{} of {}", self.at_least(), size(region.used), size(region.length));
        Some(format!("From `{:#x}` up to `{end:#x}`. It holds {used} ({percent:.1}%).", region.origin))
    }

    pub fn section_size(&self, name: &str) -> Option<String> {
        let section = self.linked.sections().into_iter().find(|section| section.name == name)?;
        Some(format!("{}{}", self.at_least(), size(section.size)))
    }

    /// Markdown.
    pub fn output_section(&self, name: &str) -> Option<String> {
        let section = self.linked.sections().into_iter().find(|section| section.name == name)?;
        let stored = (section.load_address != section.address)
            .then(|| format!(", stored at `{:#x}`", section.load_address));
        Some(format!(
            "It has {} at `{:#x}`{}.",
            self.section_size(name)?,
            section.address,
            stored.unwrap_or_default()
        ))
    }
}

/// Markdown: for a label on Thumb code, what a pointer to it holds.
fn thumb_bit(object: &Object, id: SymbolId, address: Option<u64>) -> Option<String> {
    let symbol = object.symbol(id);
    if symbol.flags.contains(SymbolFlags::THUMB) {
        let pointer = address.map_or("that plus 1".to_owned(), |address| format!("`{:#x}`", address | 1));
        return Some(format!(
            "A pointer to it holds {pointer}: bit 0 is no part of the address, and tells `bx`, `blx` and the \
             vector table to run it as Thumb."
        ));
    }
    let Definition::InBlock { block, offset } = symbol.definition else { return None };
    (object.block(block).mode_at(offset) == Some(Mode::T32) && !symbol.flags.contains(SymbolFlags::TEMPORARY)).then(|| {
        "It labels Thumb code but is not marked `.thumb_func`, so a pointer to it has bit 0 clear and cannot be called."
            .to_owned()
    })
}

/// Markdown: what a symbol's own file says of it.
fn declared(object: &Object, id: SymbolId) -> String {
    let symbol = object.symbol(id);
    let binding = match symbol.binding {
        Binding::Local => "A local",
        Binding::Global => "A global",
        Binding::Weak => "A weak",
    };
    let thumb = if symbol.flags.contains(SymbolFlags::THUMB) { " Thumb" } else { "" };
    let kind = match symbol.kind {
        SymbolKind::Function | SymbolKind::Indirect => "function",
        SymbolKind::Data => "variable",
        SymbolKind::ThreadLocal => "thread-local variable",
        _ => "symbol",
    };
    let extent = if symbol.size > 0 { format!(" of {}", size(symbol.size)) } else { String::new() };
    match symbol.definition {
        Definition::Undefined => "Not defined in this file.".to_owned(),
        Definition::InBlock { block, offset } => {
            format!(
                "{binding}{thumb} {kind}{extent}, at offset {offset:#x} of {}.",
                markdown::code(&object.block(block).name)
            )
        }
        Definition::Absolute(_) | Definition::Common { .. } => format!("{binding} {kind}{extent}."),
    }
}

/// Markdown: a symbol of a unit, as it resolves.
pub(crate) fn symbol(snapshot: &Snapshot, unit: &Arc<Unit>, id: SymbolId) -> String {
    let placed = Placed::new(snapshot, unit);
    let resolved =
        placed.and_then(|placed| Some(placed.resolved(placed.linked.symbol(placed.object?.0, id))));
    resolved
        .filter(|text| !text.is_empty())
        .or_else(|| Some(declared(unit.object()?, id)))
        .unwrap_or_default()
}

/// Markdown: a unit's part of a section.
pub(crate) fn section(snapshot: &Snapshot, unit: &Arc<Unit>, name: &str) -> String {
    let found = unit.object().and_then(|object| {
        object.blocks.iter().zip((0..).map(BlockId)).find(|(block, _)| block.name == name)
    });
    let Some((block, id)) = found else { return String::new() };
    let address = Placed::new(snapshot, unit)
        .filter(Placed::has_addresses)
        .map(|placed| format!(", at `{}`", placed.address(id, 0)));
    format!(
        "This file puts {} in it, aligned to {}{}.",
        size(block.content.size()),
        block.align.max(1),
        address.unwrap_or_default()
    )
}

/// Markdown: a relocation's formula with its numbers, and how much of its reach is left.
pub(crate) fn relocation(
    snapshot: &Snapshot,
    unit: &Arc<Unit>,
    block: BlockId,
    edge: &Edge,
) -> Option<String> {
    let row = unit.object()?.target.arch.reloc(edge.kind)?;
    let mut text = format!("`{}`: {}. `{}`", row.name, row.summary.trim_end_matches('.'), row.formula);
    let placed = Placed::new(snapshot, unit).filter(Placed::has_addresses);
    let Some(reference) = placed.and_then(|placed| placed.linked.edge(placed.object?.0, block, edge)) else {
        return Some(text);
    };
    let (row, value) = (reference.row, reference.value);
    let signed = format!("{}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs());
    text += &format!(" = `{}` = `{signed}`.", row.formula.explain(reference.terms));
    text += match reference.route {
        Route::Veneer => " It goes through a veneer.",
        Route::Plt => " It goes through the procedure linkage table.",
        Route::Loader | Route::Rebased => " The loader completes it.",
        Route::Skipped => " The symbol is weak and undefined, so the branch is skipped.",
        Route::Direct | Route::Got | Route::Relaxed => "",
    };
    if let Some((least, most)) = row.field.range() {
        let limit = if value < 0 { least } else { most };
        text += &match (least..=most).contains(&value) {
            true => format!(
                " Of a reach of {}, {} is left.",
                size(limit.unsigned_abs()),
                size(limit.abs_diff(value))
            ),
            false => format!(" That is {} out of reach.", size(limit.abs_diff(value))),
        };
    }
    Some(text)
}
