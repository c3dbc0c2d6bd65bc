//! What an edge comes to: its target, the way there, and the number that goes into its field.
//!
//! The scan, the checks, the editor and the writers all ask these functions, so they cannot disagree.

use addend_isa::reloc::{Base, Misfit, Operand, Reloc, Slot, Terms, aarch64};
use addend_isa::{Arch, Mode};

use super::symbols::{GlobalIndex, Place};
use super::tables::{SlotKey, Table};
use super::{BlockIndex, Fate, Link, NONE, SymbolRef};
use crate::graph::{BlockFlags, Definition, Edge, SymbolFlags, SymbolKind};
use crate::options::OutputKind;

/// A symbol, wherever it is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Global(GlobalIndex),
    Local(SymbolRef),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub key: Key,
    /// The real address, without the Thumb bit.
    pub address: u64,
    /// The block and the offset in it, if it is in one.
    home: BlockIndex,
    pub offset: u64,
    pub state: State,
    pub kind: SymbolKind,
    pub thumb: bool,
    pub preemptible: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// It moves with the image.
    Image,
    Absolute,
    /// The loader finds it.
    Imported,
    /// Weak and undefined: its address is 0.
    Absent,
    Undefined,
    /// Its block is left out.
    Dropped,
}

impl Target {
    #[inline]
    pub fn block(&self) -> Option<BlockIndex> {
        (self.home != NONE).then_some(self.home)
    }

    pub fn is_function(&self) -> bool {
        matches!(self.kind, SymbolKind::Function | SymbolKind::Indirect)
    }
}

/// How a reference gets to its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Direct,
    /// Through a slot of the global offset table.
    Got,
    /// Through a stub of the procedure linkage table.
    Plt,
    Veneer,
    /// The loader adds the address that the image is loaded at.
    Rebased,
    /// The loader finds the symbol and patches the place.
    Loader,
    /// The symbol is weak and undefined, so the branch goes on to the next instruction.
    Skipped,
    /// A call through a TLS descriptor that is rewritten to load a constant.
    Relaxed,
}

/// An edge with its numbers.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub row: &'static Reloc,
    pub terms: Terms,
    /// What goes into the field.
    pub value: i64,
    pub route: Route,
    /// The address of the patched bytes.
    pub place: u64,
    /// For a call on 32-bit Arm: whether it ends up as `blx`.
    pub exchange: bool,
    /// The instruction that replaces the one at the place, before it is patched.
    pub(crate) rewrite: Option<u32>,
    /// The branch cannot change to the state that its target needs.
    pub(crate) wrong_state: bool,
}

const NOP: u32 = 0xd503_201f;
const MOVZ_X0_HIGH: u32 = 0xd2a0_0000;
const MOVK_X0: u32 = 0xf280_0000;

impl Link {
    /// `addend` picks the piece, where the symbol stands for a whole block of merged strings.
    #[inline(always)]
    pub fn target(&self, symbol: SymbolRef, addend: i64) -> Target {
        let index = self.global_of(symbol);
        if index != NONE {
            return self.global_target(index, addend);
        }
        let local = self.symbol(symbol);
        let place = match local.definition {
            Definition::InBlock { block, offset } => {
                Place::InBlock(self.block_index(symbol.file, block), offset)
            }
            Definition::Absolute(value) => Place::Absolute(value),
            Definition::Undefined | Definition::Common { .. } => Place::Undefined,
        };
        self.locate(Key::Local(symbol), place, local.kind, local.flags.contains(SymbolFlags::THUMB), addend)
    }

    #[inline(always)]
    pub fn global_target(&self, index: GlobalIndex, addend: i64) -> Target {
        let global = &self.symbols[index];
        let mut target = self.locate(Key::Global(index), global.place, global.kind, global.thumb, addend);
        target.preemptible = global.preemptible;
        if target.state == State::Undefined {
            if global.weak || self.options.ignore_undefined {
                target.state = State::Absent;
            } else if global.preemptible {
                target.state = State::Imported;
            }
        }
        target
    }

    pub fn key_target(&self, key: Key) -> Target {
        match key {
            Key::Global(index) => self.global_target(index, 0),
            Key::Local(symbol) => self.target(symbol, 0),
        }
    }

    #[inline(always)]
    pub(super) fn locate(
        &self,
        key: Key,
        place: Place,
        kind: SymbolKind,
        thumb: bool,
        addend: i64,
    ) -> Target {
        let mut target = Target {
            key,
            address: 0,
            home: NONE,
            offset: 0,
            state: State::Undefined,
            kind,
            thumb,
            preemptible: false,
        };
        match place {
            Place::InBlock(block, offset) => {
                let within = if kind == SymbolKind::Section { addend } else { 0 };
                target.address =
                    self.address_in(block, offset.wrapping_add_signed(within)).wrapping_sub(within as u64);
                (target.home, target.offset) = (block, offset);
                target.state = if matches!(self.placed(block).fate, Fate::Live | Fate::Absorbed) {
                    State::Image
                } else {
                    State::Dropped
                };
            }
            Place::Absolute(value) => (target.address, target.state) = (value, State::Absolute),
            Place::Computed(at) => {
                let computed = &self.symbols.computed[at as usize];
                target.address = computed.value.get() & self.address_mask();
                target.state =
                    if computed.value.section().is_some() { State::Image } else { State::Absolute };
                if let Some(Place::InBlock(block, offset)) =
                    computed.alias.map(|other| self.symbols[other].place)
                {
                    (target.home, target.offset) = (block, offset);
                }
            }
            Place::Imported => target.state = State::Imported,
            Place::Undefined | Place::Common { .. } => {}
        }
        target
    }

    pub fn address_mask(&self) -> u64 {
        u64::MAX >> (64 - 8 * self.word_size())
    }

    /// The output section that holds a target.
    pub fn section_of(&self, target: &Target) -> Option<u32> {
        match (target.key, target.block()) {
            (_, Some(block)) => Some(self.placed(block).section).filter(|section| *section != NONE),
            (Key::Global(index), _) if let Place::Computed(at) = self.symbols[index].place => {
                self.symbols.computed[at as usize].value.section()
            }
            _ => None,
        }
    }

    /// Whether a descriptor call can load a constant, since the variable is the program's own.
    pub(super) fn relaxes(&self, target: &Target) -> bool {
        self.options.output != OutputKind::Shared && !target.preemptible
    }

    /// Whether a reference leaves its field for the loader to finish, and how.
    #[inline]
    pub(super) fn loader_route(&self, index: BlockIndex, row: &Reloc, target: &Target) -> Option<Route> {
        if !(target.preemptible || self.options.is_position_independent()) {
            return None;
        }
        let flags = self.block(index).flags;
        let is_address = row.formula.base == Base::Zero
            && row.formula.operand == Operand::Symbol
            && u64::from(row.field.top) == 8 * self.word_size()
            && row.field.low == 0;
        let writable = flags.contains(BlockFlags::WRITE)
            || self.options.dynamic.allow_text_relocations
            || self.options.layout.writable_text;
        match target.state {
            _ if !is_address || !writable || !flags.contains(BlockFlags::ALLOC) => None,
            _ if target.preemptible => Some(Route::Loader),
            State::Image => Some(Route::Rebased),
            _ => None,
        }
    }

    /// The target's stub in a procedure linkage table, if references like this one go through it.
    #[inline]
    pub fn stub_for(&self, target: &Target, is_call: bool) -> Option<u64> {
        if target.kind == SymbolKind::Indirect && !target.preemptible {
            return self
                .tables
                .indirect
                .get_index_of(&target.key)
                .map(|at| self.stub_address(Table::IndirectPlt, at));
        }
        let Key::Global(index) = target.key else { return None };
        let wanted = target.preemptible && (is_call || self.tables.canonical.contains(&index));
        wanted
            .then(|| self.tables.plt.get_index_of(&index))
            .flatten()
            .map(|at| self.stub_address(Table::Plt, at))
    }

    /// The address that the ABI hands out for a target.
    pub fn pointer_to(&self, target: &Target) -> u64 {
        self.stub_for(target, false).unwrap_or(target.address | u64::from(target.thumb))
    }

    pub fn module_offset(&self, target: &Target) -> u64 {
        if target.state == State::Image {
            target.address.wrapping_sub(self.layout.thread_locals.address)
        } else {
            0
        }
    }

    pub fn thread_offset(&self, target: &Target) -> u64 {
        self.module_offset(target).wrapping_add(self.layout.thread_locals.offset(self.word_size()))
    }

    /// Works out an edge at the address `place`, as if there were no veneers.
    #[inline(always)]
    pub fn unveneered(
        &self,
        index: BlockIndex,
        edge: &Edge,
        row: &'static Reloc,
        target: &Target,
        place: u64,
    ) -> Reference {
        let terms = Terms { operand: target.address, addend: edge.addend, thumb: target.thumb, base: place };
        let mut reference = Reference {
            row,
            terms,
            value: 0,
            route: Route::Direct,
            place,
            exchange: false,
            rewrite: None,
            wrong_state: false,
        };
        let is_simple =
            target.state == State::Image && !target.preemptible && target.kind != SymbolKind::Indirect;
        if !(is_simple && row.formula.operand == Operand::Symbol && !self.options.is_position_independent()) {
            self.find_operand(index, target, &mut reference);
        }
        match row.formula.base {
            Base::Zero | Base::Place | Base::WordOfPlace | Base::Page => {}
            Base::Got | Base::GotPage => reference.terms.base = self.table_address(Table::Got),
            Base::Segment => {
                reference.terms.base = self.layout.static_base(self.section_of(target), target.address)
            }
            Base::Section => {
                reference.terms.base = self
                    .section_of(target)
                    .map_or(0, |section| self.layout.sections[section as usize].address)
            }
            Base::Image => reference.terms.base = self.layout.start,
        }
        if self.options.target.arch == Arch::Arm
            && let Some(branch) = row.branch
        {
            reference.exchange = branch.call
                && row.exchanges(self.block(index).bytes().get(edge.offset as usize..).unwrap_or_default());
            self.choose_state(target, &mut reference);
        }
        self.finish(&mut reference);
        reference
    }

    /// Works out an edge at the address `place`.
    #[inline(always)]
    pub fn reference(
        &self,
        index: BlockIndex,
        edge: &Edge,
        row: &'static Reloc,
        target: &Target,
        place: u64,
    ) -> Reference {
        let mut reference = self.unveneered(index, edge, row, target, place);
        if row.branch.is_some()
            && let Some(veneer) = self.veneers.address_for(index, edge.offset)
        {
            reference.terms =
                Terms { operand: veneer, addend: -i64::from(row.bias), thumb: false, base: place };
            (reference.route, reference.exchange, reference.wrong_state) = (Route::Veneer, false, false);
            self.finish(&mut reference);
        }
        reference
    }

    #[inline(always)]
    fn finish(&self, reference: &mut Reference) {
        let value = reference.row.formula.evaluate(reference.terms);
        reference.value = if self.options.target.arch == Arch::Arm { i64::from(value as i32) } else { value };
    }

    fn find_operand(&self, index: BlockIndex, target: &Target, reference: &mut Reference) {
        let row = reference.row;
        let terms = &mut reference.terms;
        terms.operand = match row.formula.operand {
            Operand::Symbol => {
                reference.route = self.loader_route(index, row, target).unwrap_or(Route::Direct);
                let is_loaded = || self.block(index).flags.contains(BlockFlags::ALLOC);
                match self.stub_for(target, is_call(row)) {
                    _ if reference.route == Route::Loader => {
                        terms.thumb = false;
                        0
                    }
                    Some(stub) if is_loaded() => {
                        terms.thumb = false;
                        reference.route =
                            if reference.route == Route::Direct { Route::Plt } else { reference.route };
                        stub
                    }
                    _ if target.state == State::Absent && row.branch.is_some() => {
                        (reference.route, terms.addend) = (Route::Skipped, -i64::from(row.bias));
                        reference.place.wrapping_add(row.size() as u64)
                    }
                    // The ABI has it so, since address 0 may be out of reach.
                    _ if target.state == State::Absent && row.formula.is_pc_relative() => {
                        reference.place & if row.formula.base == Base::WordOfPlace { !3 } else { !0 }
                    }
                    _ => target.address,
                }
            }
            Operand::Slot(Slot::Descriptor) if self.relaxes(target) => {
                let (instruction, kind) = match row.kind {
                    aarch64::TLSDESC_ADR_PAGE21 | aarch64::TLSDESC_LD_PREL19 | aarch64::TLSDESC_OFF_G1 => {
                        (MOVZ_X0_HIGH, aarch64::TLSLE_MOVW_TPREL_G1)
                    }
                    aarch64::TLSDESC_LD64_LO12 | aarch64::TLSDESC_ADR_PREL21 | aarch64::TLSDESC_OFF_G0_NC => {
                        (MOVK_X0, aarch64::TLSLE_MOVW_TPREL_G0_NC)
                    }
                    _ => (NOP, aarch64::NONE),
                };
                (reference.row, reference.rewrite, reference.route) =
                    (self.relocs.get(kind).unwrap_or(row), Some(instruction), Route::Relaxed);
                self.thread_offset(target)
            }
            Operand::Slot(slot) => {
                reference.route = Route::Got;
                let addend = self.slot_addend(row, terms.addend);
                terms.addend -= addend;
                self.slot_address(SlotKey { slot, target: target.key, addend })
            }
            Operand::Got => self.table_address(Table::Got),
            Operand::ThreadOffset => self.thread_offset(target),
            Operand::ModuleOffset => self.module_offset(target),
            Operand::SectionNumber => self
                .section_of(target)
                .map_or(0, |section| self.layout.sections[section as usize].number.into()),
            Operand::None | Operand::Dynamic => 0,
        };
    }

    /// How much of an addend goes to what a GOT slot holds. The rest goes to the slot's address.
    pub fn slot_addend(&self, row: &Reloc, addend: i64) -> i64 {
        if self.options.target.arch == Arch::AArch64 && row.kind != aarch64::GOTPCREL32 { addend } else { 0 }
    }

    /// Makes a call a `bl` or a `blx`. Only a function's state is known: a branch to a label stays as written.
    fn choose_state(&self, target: &Target, reference: &mut Reference) {
        let Some(branch) = reference.row.branch else { return };
        let from_thumb = branch.mode == Mode::T32;
        if reference.route == Route::Skipped || self.platform.m_profile {
            reference.exchange = false;
        } else if reference.route == Route::Plt || target.is_function() {
            let changes = from_thumb != reference.terms.thumb;
            reference.exchange = changes && branch.call && self.platform.has_blx;
            reference.wrong_state = changes && !reference.exchange;
        }
        reference.terms.operand &= !1;
    }
}

/// Whether a stub may stand in for the target without anybody seeing its address.
pub(super) fn is_call(row: &Reloc) -> bool {
    // Exception tables name their personality routine with `R_ARM_PREL31`.
    row.branch.is_some() || matches!(row.name, "R_AARCH64_PLT32" | "R_ARM_PREL31")
}

impl Reference {
    /// Patches the bytes at the start of `place`.
    #[inline]
    pub fn patch(&self, place: &mut [u8]) -> Result<(), Misfit> {
        if let Some(instruction) = self.rewrite {
            *place.first_chunk_mut().ok_or(Misfit::Truncated)? = instruction.to_le_bytes();
        }
        if self.row.branch.is_some_and(|branch| branch.call && branch.mode != Mode::A64) {
            self.row.set_exchange(place, self.exchange);
        }
        self.row.apply(place, self.value)
    }

    #[inline]
    pub fn check(&self) -> Result<(), Misfit> {
        self.row.field.check(self.value, self.exchange)
    }
}
