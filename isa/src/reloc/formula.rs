//! What number a relocation asks for, in the ABI's letters: `S` is the symbol's address, `A` the addend,
//! `P` the place being patched, and `T` is 1 for a Thumb function.

use std::fmt;

/// `((operand + A) | T) - base`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Formula {
    pub operand: Operand,
    pub base: Base,
    /// Whether the result hands out an address, and so carries `T`.
    pub thumb: bool,
}

/// What is referred to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// Nothing: the relocation only marks a dependency or an instruction.
    None,
    Symbol,
    /// The address of the symbol's slot in the global offset table.
    Slot(Slot),
    /// The address of the global offset table.
    Got,
    /// A thread-local symbol's offset from the thread pointer.
    ThreadOffset,
    /// A thread-local symbol's offset in its module's block.
    ModuleOffset,
    /// The number of the symbol's output section, from 1.
    SectionNumber,
    /// Whatever the loader supplies. Such a relocation is valid in linked output only.
    Dynamic,
}

/// What a slot of the global offset table holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Address,
    ThreadOffset,
    /// Two words for `__tls_get_addr`: the module, and the offset in its block.
    ModuleAndOffset,
    /// The same, with an offset of 0.
    Module,
    /// Two words: a function that returns the offset from the thread pointer, and its argument.
    Descriptor,
}

/// What the operand is measured from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Zero,
    Place,
    /// The place rounded down to a word, as Thumb loads read the PC.
    WordOfPlace,
    /// The place's 4 KiB page, with the operand rounded down to its own.
    Page,
    Got,
    GotPage,
    /// The start of the segment that holds the symbol.
    Segment,
    /// The start of the output section that holds the symbol.
    Section,
    /// The address that the image is loaded at.
    Image,
}

/// The numbers to put into a formula.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    /// `S`, or whatever else the formula's [`Operand`] names.
    pub operand: u64,
    pub addend: i64,
    pub thumb: bool,
    /// `P`, or the table, segment, section or image that the formula's [`Base`] names.
    pub base: u64,
}

pub(super) const PAGE: u64 = !0xfff;

impl Formula {
    pub const NONE: Formula = Formula::new(Operand::None, Base::Zero);
    pub const DYNAMIC: Formula = Formula::new(Operand::Dynamic, Base::Zero);
    pub const ABSOLUTE: Formula = Formula::new(Operand::Symbol, Base::Zero);
    pub const RELATIVE: Formula = Formula::new(Operand::Symbol, Base::Place);
    pub const THREAD_OFFSET: Formula = Formula::new(Operand::ThreadOffset, Base::Zero);
    pub const MODULE_OFFSET: Formula = Formula::new(Operand::ModuleOffset, Base::Zero);

    pub const fn new(operand: Operand, base: Base) -> Formula {
        Formula { operand, base, thumb: false }
    }

    pub const fn symbol(base: Base) -> Formula {
        Formula::new(Operand::Symbol, base)
    }

    pub const fn slot(slot: Slot, base: Base) -> Formula {
        Formula::new(Operand::Slot(slot), base)
    }

    pub const fn with_thumb_bit(self) -> Formula {
        Formula { thumb: true, ..self }
    }

    /// Whether the result is measured from the place being patched.
    pub fn is_pc_relative(self) -> bool {
        matches!(self.base, Base::Place | Base::WordOfPlace | Base::Page)
    }

    pub fn uses_got(self) -> bool {
        matches!(self.operand, Operand::Slot(_) | Operand::Got)
            || matches!(self.base, Base::Got | Base::GotPage)
    }

    /// Whether the symbol has to be thread-local.
    pub fn is_thread_local(self) -> bool {
        match self.operand {
            Operand::Slot(slot) => slot != Slot::Address,
            operand => matches!(operand, Operand::ThreadOffset | Operand::ModuleOffset),
        }
    }

    #[inline]
    pub fn evaluate(self, terms: Terms) -> i64 {
        let target = terms.operand.wrapping_add_signed(terms.addend) | u64::from(self.thumb && terms.thumb);
        let (target, base) = match self.base {
            Base::Zero => (target, 0),
            Base::WordOfPlace => (target, terms.base & !3),
            Base::Page => (target & PAGE, terms.base & PAGE),
            Base::GotPage => (target, terms.base & PAGE),
            Base::Place | Base::Got | Base::Segment | Base::Section | Base::Image => (target, terms.base),
        };
        target.wrapping_sub(base) as i64
    }

    /// The formula with its numbers filled in, such as `0x8010 + 4 - 0x8000`.
    pub fn explain(self, terms: Terms) -> String {
        let sign = if terms.addend < 0 { '-' } else { '+' };
        let sum = format!("{:#x} {sign} {}", terms.operand, terms.addend.unsigned_abs());
        self.spell(sum, if terms.thumb { "1" } else { "0" }, &format!("{:#x}", terms.base))
    }

    fn spell(self, sum: String, thumb: &str, base: &str) -> String {
        let target = if self.thumb { format!("(({sum}) | {thumb})") } else { sum };
        match self.base {
            Base::Zero if self.thumb => target[1..target.len() - 1].to_owned(),
            Base::Zero => target,
            Base::WordOfPlace => format!("{target} - ({base} & ~3)"),
            Base::Page => format!("Page({target}) - Page({base})"),
            Base::GotPage => format!("{target} - Page({base})"),
            _ => format!("{target} - {base}"),
        }
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operand = match self.operand {
            Operand::None => return f.write_str("nothing"),
            Operand::Dynamic => return f.write_str("filled in by the loader"),
            Operand::Symbol => "S",
            Operand::Slot(Slot::Address) => "GOT(S)",
            Operand::Slot(Slot::ThreadOffset) => "GOT(TPREL(S))",
            Operand::Slot(Slot::ModuleAndOffset) => "GOT(TLSIDX(S))",
            Operand::Slot(Slot::Module) => "GOT(LDM(S))",
            Operand::Slot(Slot::Descriptor) => "GOT(TLSDESC(S))",
            Operand::Got => "GOT",
            Operand::ThreadOffset => "TPREL(S)",
            Operand::ModuleOffset => "DTPREL(S)",
            Operand::SectionNumber => "Number(Section(S))",
        };
        let base = match self.base {
            Base::Zero | Base::Place | Base::WordOfPlace | Base::Page => "P",
            Base::Got | Base::GotPage => "GOT",
            Base::Segment => "B(S)",
            Base::Section => "Section(S)",
            Base::Image => "ImageBase",
        };
        f.write_str(&self.spell(format!("{operand} + A"), "T", base))
    }
}
