//! Relocations as data.
//!
//! A row says what number a relocation asks for (its [`Formula`]) and where that number goes (its
//! [`Field`]). Reading an addend, checking a value, patching and explaining are each written once, over
//! rows. A row's range follows from its field, so the two cannot disagree.
//!
//! An addend is the ABI's `A`. On 32-bit Arm it includes the distance from an instruction to the PC that
//! it reads, so `bl f` has the addend -8: see [`Reloc::bias`].

mod direct;
mod field;
mod formula;

use std::sync::LazyLock;

pub use direct::Direct;
pub use field::{Bits, Check, Coding, Dropped, Field, Misfit, Unit};
pub use formula::{Base, Formula, Operand, Slot, Terms};

use crate::{Arch, Mode, RelocKind};

/// Declares a constant for each relocation type, and `ROWS`.
macro_rules! rows {
    ($list:ident $prefix:literal: $($name:ident = $number:literal, $formula:expr, $field:expr, $summary:literal $(, $more:ident $arguments:tt)*;)*) => {
        $(#[doc = $summary] pub const $name: RelocKind = RelocKind($number);)*
        pub(super) const $list: &[Reloc] =
            &[$(Reloc::new($name, concat!($prefix, stringify!($name)), $formula, $field, $summary)$(.$more $arguments)*),*];
    };
}

#[rustfmt::skip]
pub mod aarch64;
#[rustfmt::skip]
pub mod arm;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reloc {
    pub kind: RelocKind,
    pub name: &'static str,
    pub summary: &'static str,
    pub formula: Formula,
    pub field: Field,
    pub branch: Option<Branch>,
    /// How far ahead of the instruction the PC reads. A reference to `f + n` has the addend `n - bias`.
    pub bias: u8,
    /// Whether addend's linker applies it. The others can only be assembled and read.
    pub is_linkable: bool,
}

/// A relocation that transfers control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    /// The instruction set of the branch itself.
    pub mode: Mode,
    /// Whether it is an unconditional call, which on 32-bit Arm may change state by becoming `blx`.
    pub call: bool,
    /// Whether the ABI lets a linker send it through a veneer.
    pub veneer: bool,
}

impl Reloc {
    pub const fn new(
        kind: RelocKind,
        name: &'static str,
        formula: Formula,
        field: Field,
        summary: &'static str,
    ) -> Reloc {
        Reloc { kind, name, summary, formula, field, branch: None, bias: 0, is_linkable: true }
    }

    /// Marks an instruction of `mode` that adds its field to the PC.
    const fn reads_pc(self, mode: Mode) -> Reloc {
        let bias = match mode {
            Mode::A64 | Mode::Custom(_) => 0,
            Mode::A32 => 8,
            Mode::T32 => 4,
        };
        Reloc { bias, ..self }
    }

    const fn call(self, mode: Mode) -> Reloc {
        Reloc { branch: Some(Branch { mode, call: true, veneer: true }), ..self.reads_pc(mode) }
    }

    const fn jump(self, mode: Mode) -> Reloc {
        Reloc { branch: Some(Branch { mode, call: false, veneer: true }), ..self.reads_pc(mode) }
    }

    const fn short_jump(self, mode: Mode) -> Reloc {
        Reloc { branch: Some(Branch { mode, call: false, veneer: false }), ..self.reads_pc(mode) }
    }

    const fn unlinkable(self) -> Reloc {
        Reloc { is_linkable: false, ..self }
    }

    /// How many bytes it patches.
    #[inline]
    pub fn size(&self) -> usize {
        self.field.unit.size()
    }

    /// Checks `value`, the result of the formula, and patches it into the start of `place`.
    #[inline]
    pub fn apply(&self, place: &mut [u8], value: i64) -> Result<(), Misfit> {
        self.field.write(place, value)
    }

    /// The addend that a format without addend records keeps in the patched bits.
    pub fn implicit_addend(&self, place: &[u8]) -> Option<i64> {
        self.field.read_addend(place, self.bias)
    }

    pub fn set_implicit_addend(&self, place: &mut [u8], addend: i64) -> Result<(), Misfit> {
        self.field.write_addend(place, addend, self.bias)
    }

    /// Whether the call at `place` is a `blx`, which changes between Arm and Thumb.
    pub fn exchanges(&self, place: &[u8]) -> bool {
        self.field.unit.load(place).is_some_and(|word| self.field.coding.exchanges(word))
    }

    /// Makes the call at `place` a `blx` or a `bl`. Call it before [`Reloc::apply`].
    pub fn set_exchange(&self, place: &mut [u8], exchange: bool) {
        if let Some(word) = self.field.unit.load(place) {
            self.field.unit.store(place, self.field.coding.with_exchange(word, exchange));
        }
    }
}

/// The relocation types of one architecture.
#[derive(Debug)]
pub struct Relocs {
    rows: Vec<Reloc>,
    /// A row's index by [`Relocs::position`].
    index: Vec<u16>,
    /// By row.
    direct: Vec<Option<Direct>>,
}

impl Relocs {
    pub fn new(rows: Vec<Reloc>) -> Relocs {
        let size = rows.iter().map(|row| Relocs::position(row.kind) + 1).max().unwrap_or(0);
        let mut index = vec![u16::MAX; size];
        for (at, row) in rows.iter().enumerate() {
            index[Relocs::position(row.kind)] = at as u16;
        }
        Relocs { direct: rows.iter().map(Direct::of).collect(), rows, index }
    }

    /// Interleaves ELF's numbers with those from `0x10000` up, to keep the index small.
    #[inline]
    fn position(kind: RelocKind) -> usize {
        (kind.0 as usize & 0xffff) << 1 | usize::from(kind.0 > 0xffff)
    }

    #[inline]
    pub fn get(&self, kind: RelocKind) -> Option<&Reloc> {
        let row = self.rows.get(usize::from(*self.index.get(Relocs::position(kind))?))?;
        (row.kind == kind).then_some(row)
    }

    /// The short form of a row that [`Relocs::get`] finds, if it has one.
    #[inline(always)]
    pub fn direct(&self, kind: RelocKind) -> Option<&Direct> {
        self.direct.get(usize::from(*self.index.get(Relocs::position(kind))?))?.as_ref()
    }

    /// The row with a name such as `R_ARM_ABS32`.
    pub fn named(&self, name: &str) -> Option<&Reloc> {
        self.rows.iter().find(|row| row.name == name)
    }

    pub fn rows(&self) -> &[Reloc] {
        &self.rows
    }
}

impl Arch {
    pub fn relocs(self) -> &'static Relocs {
        static AARCH64: LazyLock<Relocs> =
            LazyLock::new(|| Relocs::new([aarch64::ROWS, aarch64::COFF_ROWS].concat()));
        static ARM: LazyLock<Relocs> = LazyLock::new(|| Relocs::new(arm::ROWS.to_vec()));
        match self {
            Arch::AArch64 => &AARCH64,
            Arch::Arm => &ARM,
            Arch::Custom(custom) => &custom.design().relocs,
        }
    }

    pub fn reloc(self, kind: RelocKind) -> Option<&'static Reloc> {
        self.relocs().get(kind)
    }
}
