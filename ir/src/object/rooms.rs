//! Lets assembly measure the distance between two globals, as it can in a compiler's output.
//!
//! An assembler knows a distance only within one of its own sections. So the text reserves room there for the
//! globals, in the module's order, and their blocks later move in.

use std::fmt::Write;

use addend_isa::{Format, Target};
use addend_linker_core::graph::{self, BlockFlags, BlockId, Content, Definition, Object};
use rustc_hash::{FxHashMap, FxHashSet};

use super::assembly::mode_directives;
use super::data::MAX_DATA;
use super::shape::Shape;
use super::{Builder, Purpose};
use crate::model::*;

/// Where the assembler has left room for a global.
pub(crate) struct Room {
    global: Id<Global>,
    block: BlockId,
    offset: u64,
}

/// The text that reserves room, and the globals that it is for: each that `words` names, and those before it in
/// its section.
pub(super) fn reserve(
    module: &Module,
    target: &Target,
    purpose: Purpose,
    words: &FxHashSet<&[u8]>,
) -> (String, Vec<Id<Global>>) {
    let (layout, format) = (module.layout_on(target), target.format());
    let (mut needed, mut tenants) = (FxHashSet::default(), Vec::new());
    for (index, global) in module.globals.iter().enumerate().rev() {
        let is_apart = global.comdat.is_some() || global.linkage == Linkage::Common;
        if !global.is_emitted() || global.is_intrinsic() || global.is_note() || is_apart {
            continue;
        }
        let (id, name) = (Id::new(index), module.symbol_name(global, format));
        let Some(shape) = Shape::of(module, id, &layout, target, purpose) else { continue };
        let Some(section) = section_directive(global, &shape, format) else { continue };
        if words.contains(name.as_bytes()) {
            needed.insert(section.clone());
        }
        if needed.contains(&section) {
            tenants.push((id, name, section, shape));
        }
    }
    let filled = tenants.iter().filter(|(.., shape)| !shape.is_fill).map(|(.., shape)| shape.size);
    if filled.fold(0, u64::saturating_add) > MAX_DATA {
        return Default::default();
    }
    // The literals of the statements stay within their reach.
    let mut text = String::from(".text\n.ltorg\n");
    for (id, name, section, shape) in tenants.iter().rev() {
        let name = name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        let _ = writeln!(text, "{section}\n.globl \"{name}\"");
        if module[*id].function().is_some() && format == Format::Elf {
            let mode = mode_directives(module.mode(&module[*id], target));
            let _ = writeln!(text, "{mode}.type \"{name}\", %function");
        }
        let _ = writeln!(text, ".balign {}\n\"{name}\": .space {}", shape.align, shape.size);
    }
    (text, tenants.into_iter().map(|(id, ..)| id).collect())
}

fn section_directive(global: &Global, shape: &Shape, format: Format) -> Option<String> {
    let name = global.section.as_deref().unwrap_or(shape.section);
    let letters = [(BlockFlags::WRITE, 'w'), (BlockFlags::EXECUTE, 'x'), (BlockFlags::TLS, 'T')];
    let letters: String = letters.iter().filter(|it| shape.flags.contains(it.0)).map(|it| it.1).collect();
    let kind = if shape.is_fill { "nobits" } else { "progbits" };
    match (format, name) {
        (_, ".text" | ".data" | ".bss") => Some(name.into()),
        (Format::Elf, _) => Some(format!(".section {name:?}, \"a{letters}\", %{kind}")),
        (Format::MachO, ".rodata") => Some(".const".into()),
        (Format::MachO, ".data.rel.ro") => Some(".const_data".into()),
        (Format::Coff, ".rodata" | ".data.rel.ro") => Some(".section .rdata, \"dr\"".into()),
        _ => None,
    }
}

/// Finds the rooms in what was assembled, and leaves their symbols for the globals to define.
pub(super) fn find(module: &Module, object: &mut Object, tenants: &[Id<Global>]) -> Vec<Room> {
    let format = object.target.format();
    let ids: FxHashMap<_, _> =
        tenants.iter().map(|id| (module.symbol_name(&module[*id], format), *id)).collect();
    let room = |symbol: &mut graph::Symbol| {
        let (global, Definition::InBlock { block, offset }) = (*ids.get(&symbol.name)?, symbol.definition)
        else {
            return None;
        };
        symbol.definition = Definition::Undefined;
        Some(Room { global, block, offset })
    };
    object.symbols.iter_mut().filter_map(room).collect()
}

impl Builder<'_> {
    /// Moves the block of each global into its room, with every symbol that is in it.
    pub(super) fn move_into(&mut self, rooms: &[Room]) {
        let (mut moved, mut hosts) = (FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
        for room in rooms {
            let definition = self.symbols[room.global.index()].map(|id| self.object.symbol(id).definition);
            let Some(Definition::InBlock { block, .. }) = definition else { continue };
            moved.insert(block, room);
            let own = &mut self.object.blocks[block.0 as usize];
            let empty =
                graph::Block { name: own.name.clone(), flags: own.flags, loc: own.loc, ..Default::default() };
            hosts.entry(room.block).or_default().push((room.offset as u32, std::mem::replace(own, empty)));
        }
        for (host, tenants) in hosts {
            merge(&mut self.object.blocks[host.0 as usize], tenants);
        }
        for symbol in self.object.symbols.iter_mut().filter(|_| !moved.is_empty()) {
            if let Definition::InBlock { block, offset } = symbol.definition
                && let Some(room) = moved.get(&block)
            {
                symbol.definition =
                    Definition::InBlock { block: room.block, offset: offset.wrapping_add(room.offset) };
            }
        }
    }
}

/// The rooms are the last things in their section, so the host's own marks end where the first begins.
fn merge(host: &mut graph::Block, mut tenants: Vec<(u32, graph::Block)>) {
    tenants.sort_by_key(|(offset, _)| *offset);
    let (first, mut bytes) = (tenants[0].0, host.bytes().to_vec());
    host.statements.retain(|statement| statement.offset < first);
    host.modes.retain(|(offset, _)| *offset < first);
    for (start, tenant) in tenants {
        bytes.iter_mut().skip(start as usize).zip(tenant.bytes()).for_each(|(place, byte)| *place = *byte);
        host.modes.extend(tenant.modes.iter().map(|(offset, mode)| (start + offset, *mode)));
        let statements = tenant.statements.iter();
        host.statements.extend(statements.map(|it| graph::Statement { offset: start + it.offset, ..*it }));
        host.edges.extend(tenant.edges.into_iter().map(|it| graph::Edge { offset: start + it.offset, ..it }));
    }
    if let Content::Bytes(_) = host.content {
        host.content = Content::Bytes(bytes.into());
    }
}
