//! Looks at every edge before there are addresses, to learn what the tables must hold.

use addend_isa::reloc::{Base, Operand, Reloc, Slot};
use addend_isa::{Arch, RelocKind};
use addend_syntax::Code;

use super::reference::{Key, Route, State, Target, is_call};
use super::symbols::{GlobalIndex, Place};
use super::tables::{SlotKey, Table};
use super::{BlockIndex, Link, SymbolRef, align_up};
use crate::codes;
use crate::graph::{BlockFlags, Edge, SymbolKind};
use crate::input::{Export, Unit};
use crate::options::OutputKind;

/// A place that the loader patches.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LoaderEdge {
    pub block: BlockIndex,
    pub offset: u64,
    pub kind: RelocKind,
    pub target: Key,
    pub addend: i64,
    pub by: Supplied,
}

/// What the record of a [`LoaderEdge`] gives the loader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Supplied {
    /// The symbol, to look up.
    Name,
    /// The address that it has in the image.
    Pointer,
    /// The address of an indirect function's resolver.
    Resolver,
    ModuleOffset,
    Nothing,
}

impl Link {
    pub(super) fn scan(&mut self) {
        for file in 0..self.files.len() as u32 {
            if !self.may_need_tables(&self.files[file as usize].unit) {
                continue;
            }
            let (unit, first) =
                (self.files[file as usize].unit.clone(), self.files[file as usize].first_block);
            for (index, block) in (first..).zip(&unit.object.blocks) {
                if self.placed(index).is_kept() && block.flags.contains(BlockFlags::ALLOC) {
                    block.edges.iter().for_each(|edge| self.scan_edge(file, index, edge));
                }
            }
        }
    }

    fn may_need_tables(&self, unit: &Unit) -> bool {
        let is_indirect = |export: &Export| {
            self.symbols
                .index(export.name)
                .is_some_and(|index| self.symbols[index].kind == SymbolKind::Indirect)
        };
        self.is_dynamic()
            || !unit.is_plain
            || self.symbols.has_indirect && unit.references.iter().chain(&unit.definitions).any(is_indirect)
    }

    #[inline]
    fn scan_edge(&mut self, file: u32, index: BlockIndex, edge: &Edge) {
        let symbol = SymbolRef { file, symbol: edge.symbol };
        let Some(row) = self.relocs.get(edge.kind) else { return };
        if !row.is_linkable {
            let message =
                format!("this {} needs {}, which the linker does not support", row.summary, row.name);
            return self.diagnostics.push(self.error_at(index, edge, codes::UNSUPPORTED_LINK, message));
        }
        self.layout.uses_static_base |= row.formula.base == Base::Segment;
        // Most edges of a static link need nothing, and finding that out is quicker than finding the target.
        if row.formula.operand == Operand::Symbol && !row.formula.uses_got() && !self.is_dynamic() {
            let global = self.symbols.globals.get(self.global_of(symbol) as usize);
            if global.map_or_else(|| self.symbol(symbol).kind, |global| global.kind) != SymbolKind::Indirect {
                return;
            }
        }
        let Some(offset) = self.output_offset(index, edge.offset) else { return };
        let target = self.target(symbol, edge.addend);
        if matches!(target.state, State::Undefined | State::Dropped) {
            return;
        }
        self.tables.uses_got |= row.formula.uses_got();
        if target.kind == SymbolKind::Indirect && !target.preemptible {
            self.tables.indirect.insert(target.key);
        }
        let problem = match row.formula.operand {
            Operand::Symbol => self.scan_address(index, offset, edge, row, &target),
            Operand::Slot(Slot::Descriptor) if self.options.target.arch == Arch::Arm => Some((
                codes::UNSUPPORTED_LINK,
                "TLS descriptors are not supported on 32-bit Arm: compile with -mtls-dialect=gnu".to_owned(),
            )),
            Operand::Slot(Slot::Descriptor) if self.relaxes(&target) => None,
            Operand::Slot(slot) => {
                self.add_slot(SlotKey {
                    slot,
                    target: target.key,
                    addend: self.slot_addend(row, edge.addend),
                });
                self.not_pic(row, &target, true, false)
            }
            Operand::ThreadOffset if !self.relaxes(&target) => Some((
                codes::RELOCATION_NOT_PIC,
                format!(
                    "the offset of {} from the thread pointer is not known until the program is loaded; \
                 use `:gottprel:` or a descriptor",
                    self.target_name(&target)
                ),
            )),
            Operand::Dynamic => {
                Some((codes::BAD_INPUT, format!("{} belongs in linked files only", row.name)))
            }
            _ => None,
        };
        if let Some((code, message)) = problem {
            self.diagnostics.push(self.with_definition(self.error_at(index, edge, code, message), &target));
        }
    }

    fn scan_address(
        &mut self,
        block: BlockIndex,
        offset: u32,
        edge: &Edge,
        row: &Reloc,
        target: &Target,
    ) -> Option<(Code, String)> {
        if let Some(route) = self.loader_route(block, row, target) {
            let kinds = self.loader_kinds();
            let (kind, by) = if route == Route::Loader {
                (kinds.address, Supplied::Name)
            } else {
                (kinds.rebase, Supplied::Pointer)
            };
            self.dynamic.patches_text |= !self.block(block).flags.contains(BlockFlags::WRITE);
            self.tables.loader_edges.push(LoaderEdge {
                block,
                offset: offset.into(),
                kind,
                target: target.key,
                addend: edge.addend,
                by,
            });
            return None;
        }
        let mut preemptible = target.preemptible && target.state != State::Absent;
        if let (Key::Global(index), true) = (target.key, target.preemptible) {
            if is_call(row) {
                self.tables.plt.insert(index);
                return None;
            }
            // A program can give a library's symbol a home of its own, which the library then uses too.
            if self.options.output != OutputKind::Shared && self.import(index).is_some() {
                preemptible = false;
                if target.is_function() {
                    self.tables.plt.insert(index);
                    self.tables.canonical.insert(index);
                } else if target.kind != SymbolKind::ThreadLocal && target.state == State::Imported {
                    self.copy(index);
                }
            }
        }
        self.not_pic(row, target, !matches!(target.state, State::Absolute | State::Absent), preemptible)
    }

    /// Why a reference that the loader will not patch cannot work, if it cannot.
    fn not_pic(
        &self,
        row: &Reloc,
        target: &Target,
        moves: bool,
        preemptible: bool,
    ) -> Option<(Code, String)> {
        // An image moves by whole pages, so an offset within a page stays true. Its `adrp` is judged instead.
        if !self.options.is_position_independent() || row.formula.base == Base::Zero && row.field.top <= 12 {
            return None;
        }
        let name = || self.target_name(target);
        let (through_got, by_distance) = match self.options.target.arch {
            Arch::AArch64 => ("`:got:` and `:got_lo12:`", "`adrp` and `add`"),
            Arch::Arm | Arch::Custom(_) => ("the GOT", "its distance from the PC"),
        };
        let message = match row.formula.base {
            Base::Zero if moves => format!(
                "this {} cannot be patched when the program is loaded; \
                 reach {} with {by_distance}, or keep its address in writable data",
                row.summary,
                name()
            ),
            _ if preemptible => format!(
                "another module may replace {} at run time; reach it through {through_got}, or make it `.hidden`",
                name()
            ),
            _ if row.formula.is_pc_relative() && !moves && target.state == State::Absolute => {
                format!(
                    "{} is a fixed address, so its distance from position-independent code is not known",
                    name()
                )
            }
            _ => return None,
        };
        Some((codes::RELOCATION_NOT_PIC, message))
    }

    fn add_slot(&mut self, key: SlotKey) {
        let Some(offset) = self.tables.add_slot(key, self.word_size(), self.is_dynamic()) else { return };
        let (kinds, block, word) = (self.loader_kinds(), self.table(Table::Got), self.word_size());
        let target = self.key_target(key.target);
        let shared = self.options.output == OutputKind::Shared;
        let patches: &[(RelocKind, Supplied)] = match key.slot {
            Slot::Address if target.preemptible => &[(kinds.got_slot, Supplied::Name)],
            Slot::Address if target.state == State::Image && self.options.is_position_independent() => {
                &[(kinds.rebase, Supplied::Pointer)]
            }
            Slot::ThreadOffset if target.preemptible => &[(kinds.thread_offset, Supplied::Name)],
            Slot::ThreadOffset if shared => &[(kinds.thread_offset, Supplied::ModuleOffset)],
            Slot::ModuleAndOffset if target.preemptible => {
                &[(kinds.module, Supplied::Name), (kinds.module_offset, Supplied::Name)]
            }
            Slot::ModuleAndOffset | Slot::Module if shared => &[(kinds.module, Supplied::Nothing)],
            Slot::Descriptor => &[(
                kinds.descriptor,
                if target.preemptible { Supplied::Name } else { Supplied::ModuleOffset },
            )],
            _ => &[],
        };
        self.dynamic.static_tls |= shared && key.slot == Slot::ThreadOffset;
        for (at, &(kind, by)) in (0..).zip(patches) {
            self.tables.loader_edges.push(LoaderEdge {
                block,
                offset: offset + at * word,
                kind,
                target: key.target,
                addend: key.addend,
                by,
            });
        }
    }

    /// Moves a library's variable into the program, with every other name that the library has for it.
    fn copy(&mut self, index: GlobalIndex) {
        let (library, symbol) = self.symbols.imports[&index];
        let contents = self.libraries[library as usize].contents.clone();
        let original = &contents.symbols[symbol as usize];
        let block = self.table(Table::Copies);
        let placed = self.placed_mut(block);
        let offset = align_up(placed.size, original.align);
        placed.size = offset.saturating_add(original.symbol.size);
        placed.align_shift = placed.align_shift.max(original.align.trailing_zeros() as u8);
        for (symbol, alias) in (0..).zip(&contents.symbols).filter(|(_, alias)| {
            alias.address == original.address && alias.symbol.kind == original.symbol.kind
        }) {
            let other = self.symbols.intern(alias.name);
            if !self.symbols[other].is_defined_here() {
                let global = &mut self.symbols[other];
                (global.place, global.kind, global.exported, global.preemptible) =
                    (Place::InBlock(block, offset), alias.symbol.kind, true, true);
                self.symbols.imports.insert(other, (library, symbol));
            }
        }
        self.libraries[library as usize].needed = true;
        let kind = self.loader_kinds().copy;
        self.tables.loader_edges.push(LoaderEdge {
            block,
            offset,
            kind,
            target: Key::Global(index),
            addend: 0,
            by: Supplied::Name,
        });
    }
}
