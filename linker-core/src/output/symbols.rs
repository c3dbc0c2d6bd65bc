//! Builds the symbol table of a linked ELF file.

use addend_isa::Mode;
use smol_str::format_smolstr;

use crate::formats::Strings;
use crate::formats::elf::records::{Home, SymbolTable};
use crate::graph::{Binding, BlockFlags, Edge, Symbol, SymbolFlags, SymbolId, SymbolKind, Visibility};
use crate::link::layout::{Part, Section};
use crate::link::reference::{State, Target};
use crate::link::stubs::{self, Stub};
use crate::link::tables::Table;
use crate::link::veneers::{Purpose, Veneer};
use crate::link::{Link, SymbolRef};

impl Link {
    /// A symbol's section and value, as ELF has them.
    pub(super) fn home_of(&self, target: &Target) -> (Home, u64) {
        let section = self.section_of(target).and_then(|section| self.layout.sections.get(section as usize));
        let home = section
            .filter(|_| !self.layout.order.is_empty())
            .map_or(Home::Absolute, |section| Home::Section(section.number));
        match target.state {
            State::Image if target.kind == SymbolKind::ThreadLocal => (home, self.module_offset(target)),
            State::Image => (home, target.address),
            State::Absolute => (Home::Absolute, target.address),
            _ => (Home::Undefined, 0),
        }
    }

    pub(super) fn symbol_table(&self) -> SymbolTable {
        let mut table = SymbolTable::new(self.records(), Strings::default());
        for file in (0..self.files.len() as u32).filter(|_| !self.options.contents.strip_locals) {
            for (id, symbol) in (0..).map(SymbolId).zip(&self.object(file).symbols) {
                let is_named = !symbol.name.is_empty()
                    && symbol.kind != SymbolKind::Section
                    && !symbol.flags.contains(SymbolFlags::TEMPORARY);
                if symbol.binding == Binding::Local && is_named {
                    let (home, value) = self.home_of(&self.target(SymbolRef { file, symbol: id }, 0));
                    if home != Home::Undefined {
                        table.add(symbol, Binding::Local, home, value);
                    }
                }
            }
        }
        for section in self
            .layout
            .written()
            .filter(|section| section.flags.contains(BlockFlags::EXECUTE) || section.is_stored())
        {
            self.mark_code(section, &mut table);
        }
        // What no other module can see becomes local, and so has to come first.
        for hidden in [true, false] {
            for index in self.symbols.indices().filter(|index| self.is_hidden(*index) == hidden) {
                let target = self.global_target(index, 0);
                let is_unused =
                    !self.symbols[index].is_defined_here() && self.symbols[index].source.is_none();
                if target.state != State::Dropped && !is_unused {
                    let (symbol, (home, value)) = (self.global_symbol(index), self.home_of(&target));
                    table.add(&symbol, if hidden { Binding::Local } else { symbol.binding }, home, value);
                }
            }
        }
        table
    }

    fn is_hidden(&self, index: u32) -> bool {
        self.symbols[index].visibility >= Visibility::Hidden && self.symbols[index].is_defined_here()
    }

    /// Adds the mapping symbols of a section, and names its veneers.
    fn mark_code(&self, section: &Section, table: &mut SymbolTable) {
        let mut marks = Marks {
            table,
            section: section.number,
            current: None,
            is_code: section.flags.contains(BlockFlags::EXECUTE),
        };
        for part in &section.parts {
            let (address, size) = self.part_range(part);
            match part {
                _ if size == 0 => {}
                Part::Block(index)
                    if let Some(table @ (Table::Plt | Table::IndirectPlt)) = self.table_of(*index) =>
                {
                    if table == Table::Plt {
                        marks.stub(stubs::plt_header(self), address);
                    }
                    let count =
                        if table == Table::Plt { self.tables.plt.len() } else { self.tables.indirect.len() };
                    (0..count)
                        .for_each(|at| marks.stub(stubs::plt_entry(self), self.stub_address(table, at)));
                }
                Part::Block(index) => {
                    let block = self.block(*index);
                    if block.modes.is_empty() && !block.flags.contains(BlockFlags::EXECUTE) {
                        marks.add(None, address);
                    }
                    let within = block.modes.iter().filter(|(offset, _)| u64::from(*offset) < size);
                    within.for_each(|(offset, mode)| marks.add(*mode, address + u64::from(*offset)));
                }
                Part::Pool(index) => {
                    for veneer in &self.veneers.pools[*index as usize].veneers {
                        marks.stub(&veneer.stub, address + veneer.offset);
                        marks.table.add(
                            &self.veneer_symbol(veneer),
                            Binding::Local,
                            Home::Section(section.number),
                            address + veneer.offset,
                        );
                    }
                }
                Part::Bytes { is_padding: false, .. } => marks.add(None, address),
                Part::Bytes { .. } => {}
            }
        }
    }

    pub(super) fn veneer_symbol(&self, veneer: &Veneer) -> Symbol {
        let target = |edge: &Edge| &self.object(self.placed(veneer.block).file).symbol(edge.symbol).name;
        let name = match &veneer.purpose {
            Purpose::Branch(edge, _) => format_smolstr!("__{}_veneer", target(edge)),
            Purpose::LandingPad(edge) => format_smolstr!("__{}_landing_pad", target(edge)),
            Purpose::Detour(offset) => {
                format_smolstr!("__erratum_843419_{:x}", self.address_in(veneer.block, (*offset).into()))
            }
        };
        let flags = if veneer.stub.modes().next() == Some((0, Some(Mode::T32))) {
            SymbolFlags::THUMB
        } else {
            SymbolFlags::empty()
        };
        Symbol { name, size: veneer.stub.size(), kind: SymbolKind::Function, flags, ..Symbol::default() }
    }
}

/// Writes a mapping symbol wherever the mode changes.
struct Marks<'a> {
    table: &'a mut SymbolTable,
    section: u32,
    current: Option<Option<Mode>>,
    is_code: bool,
}

impl Marks<'_> {
    fn add(&mut self, mode: Option<Mode>, address: u64) {
        // A section with nothing but data needs none.
        self.is_code |= mode.is_some();
        if self.is_code && self.current.replace(mode) != Some(mode) {
            self.table.add_mapping(mode, self.section, address);
        }
    }

    fn stub(&mut self, stub: &Stub, address: u64) {
        stub.modes().for_each(|(offset, mode)| self.add(mode, address + u64::from(offset)));
    }
}
