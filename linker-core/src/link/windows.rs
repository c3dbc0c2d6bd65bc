//! The import table of a Windows program.
//!
//! It has the slots that the loader fills, a descriptor for each DLL, a copy of the slots for the loader
//! to read, and then the names.

use addend_isa::reloc::aarch64::ABS64;
use addend_syntax::{Diagnostic, Loc, SourceMap};

use super::symbols::Global;
use super::tables::Table;
use super::{BlockIndex, Fate, Link};
use crate::codes;
use crate::formats::Put;
use crate::graph::{
    Binding, Block, BlockFlags, BlockId, Content, Definition, Edge, Object, Symbol, SymbolId,
};
use crate::input::{Import, Unit};
use crate::options::OutputKind;

const DESCRIPTOR_SIZE: u64 = 20;
const BY_ORDINAL: u64 = 1 << 63;

#[derive(Default)]
pub(crate) struct Imports {
    /// For each DLL, the blocks that stand for its slots.
    libraries: Vec<Vec<(BlockIndex, Import)>>,
}

impl Imports {
    /// The size of the slots, with the zero that ends each DLL's.
    pub fn slots_size(&self) -> u64 {
        self.libraries.iter().map(|slots| 8 * (slots.len() as u64 + 1)).sum()
    }

    pub fn descriptors_size(&self) -> u64 {
        DESCRIPTOR_SIZE * (self.libraries.len() as u64 + 1)
    }

    /// The table that stands at this offset in the image.
    pub fn bytes(&self, start: u64) -> Vec<u8> {
        let lookup = start + (self.slots_size() + self.descriptors_size()).next_multiple_of(8);
        let first_name = lookup + self.slots_size();
        let (mut slots, mut descriptors, mut names) = (Vec::new(), Vec::new(), Vec::new());
        let mut add_name = |hint: Option<u16>, name: &str| {
            let at = first_name + names.len() as u64;
            names.extend(hint.into_iter().flat_map(u16::to_le_bytes).chain(name.bytes()).chain([0]));
            names.pad(2);
            at
        };
        for library in &self.libraries {
            let own = slots.len() as u64;
            for word in [lookup + own, 0, 0, add_name(None, &library[0].1.library), start + own] {
                descriptors.put32(word as u32);
            }
            for (_, import) in library {
                slots.put64(import.name.as_ref().map_or(BY_ORDINAL | u64::from(import.ordinal), |name| {
                    add_name(Some(import.ordinal), name)
                }));
            }
            slots.put64(0);
        }
        descriptors.resize(self.descriptors_size() as usize, 0);
        descriptors.pad(8);
        [&slots[..], &descriptors, &slots, &names].concat()
    }
}

impl Link {
    /// A pointer for each `__imp_NAME` that is used although `NAME` is the program's own, and in no DLL.
    pub(super) fn local_imports(&self) -> Vec<Unit> {
        let pointer = |global: &Global| {
            let own = global.name.as_str().strip_prefix("__imp_")?;
            self.symbols.find(own).filter(|index| self.symbols[*index].is_defined_here())?;
            let user = self.object(global.source?.file);
            let sources = SourceMap::without_text(user.sources.root().id);
            let mut object = Object::new(user.name.clone(), user.target.clone(), sources);
            let start = Definition::InBlock { block: BlockId(0), offset: 0 };
            object.symbols.extend([(own, Definition::Undefined), (global.name.as_str(), start)].map(
                |(name, definition)| Symbol {
                    name: name.into(),
                    definition,
                    binding: Binding::Global,
                    ..Symbol::default()
                },
            ));
            object.blocks.push(Block {
                name: ".rdata".into(),
                flags: BlockFlags::ALLOC,
                align: 8,
                content: Content::Bytes(vec![0; 8].into()),
                edges: vec![Edge {
                    offset: 0,
                    kind: ABS64,
                    symbol: SymbolId(0),
                    addend: 0,
                    loc: Loc::default(),
                }],
                ..Block::default()
            });
            Some(Unit::new(object.into()))
        };
        self.symbols.globals.iter().filter(|global| !global.is_defined_here()).filter_map(pointer).collect()
    }

    pub(super) fn gather_imports(&mut self) {
        if !self.options.is_windows() {
            return;
        }
        if self.options.output == OutputKind::Shared {
            self.diagnostics.push(Diagnostic::error(
                codes::UNSUPPORTED_LINK,
                self.program_span(),
                "writing a DLL is not supported",
            ));
        }
        let (mut slots, mut hand_made) = (Vec::new(), None);
        for (index, block) in self.kept_blocks().filter(|(_, block)| block.name.starts_with(".idata$")) {
            match &self.files[self.placed(index).file as usize].unit.import {
                Some(import) => slots.push((index, import.clone())),
                None => hand_made = hand_made.or(Some((self.placed(index).file, block.loc))),
            }
        }
        if let Some((file, loc)) = hand_made {
            let message = "import tables in `.idata$` sections are not supported: \
                 use an import library from `lib` or `llvm-dlltool`";
            self.diagnostics.push(self.error_in(file, loc, codes::UNSUPPORTED_LINK, message.to_owned()));
        }
        slots.iter().for_each(|(index, _)| self.placed_mut(*index).fate = Fate::Absorbed);
        slots.sort_by_key(|(_, import)| (import.library.to_ascii_lowercase(), import.name.clone()));
        self.imports.libraries = slots
            .chunk_by(|left, right| left.1.library.eq_ignore_ascii_case(&right.1.library))
            .map(<[_]>::to_vec)
            .collect();
        if !slots.is_empty() {
            self.placed_mut(self.table(Table::Imports)).size = self.imports.bytes(0).len() as u64;
        }
    }

    pub(super) fn arrange_imports(&mut self) {
        let table = *self.placed(self.table(Table::Imports));
        let mut address = table.address;
        for library in &self.imports.libraries {
            for (index, _) in library {
                let placed = &mut self.blocks[*index as usize];
                (placed.address, placed.section) = (address, table.section);
                address = address.wrapping_add(8);
            }
            address = address.wrapping_add(8);
        }
    }
}
