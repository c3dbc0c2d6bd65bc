//! Which relocation a piece of data gets. An instruction's comes from its table.

use addend_isa::reloc::{aarch64, arm};
use addend_isa::{Arch, Format, RelocKind, Target};
use addend_syntax::{Loc, nearest_name};
use smol_str::SmolStr;

use crate::assembler::Assembler;
use crate::codes;
use crate::expression::Expr;
use crate::fixup::{Fixup, FixupKind};
use crate::problem::{Problem, Result};
use crate::symbols::Meaning;
use crate::text::{Cursor, show};

pub fn for_data(target: &Target, size: u8, is_relative: bool) -> Option<RelocKind> {
    Some(match (target.arch, size, is_relative) {
        (Arch::AArch64, 2, false) => aarch64::ABS16,
        (Arch::AArch64, 4, false) => aarch64::ABS32,
        (Arch::AArch64, 8, false) => aarch64::ABS64,
        (Arch::AArch64, 2, true) => aarch64::PREL16,
        (Arch::AArch64, 4, true) => aarch64::PREL32,
        (Arch::AArch64, 8, true) => aarch64::PREL64,
        (Arch::Arm, 1, false) => arm::ABS8,
        (Arch::Arm, 2, false) => arm::ABS16,
        (Arch::Arm, 4, false) => arm::ABS32,
        (Arch::Arm, 4, true) => arm::REL32,
        (Arch::Custom(custom), ..) => custom.data_reloc(size.into(), is_relative)?.kind,
        _ => return None,
    })
}

/// For a value of `size` bytes with a modifier, whose name is in lower case.
pub fn for_modifier(target: &Target, name: &str, size: u8) -> Option<RelocKind> {
    Some(match (target.arch, name, size) {
        (Arch::Arm, ..) => return crate::arm::data_relocation(name, size),
        (Arch::Custom(_), ..) => return None,
        (_, "pltpcrel", 4) => aarch64::PLT32,
        (_, "plt", 4) => aarch64::ABS32,
        (_, "gotpcrel", 4) => aarch64::GOTPCREL32,
        (_, "got", 4) if target.format() == Format::MachO => aarch64::GOTPCREL32,
        (_, "funcinit", 8) => aarch64::FUNCINIT64,
        (_, "dtprel", 8) => aarch64::TLS_DTPREL64,
        (_, "imgrel", 4) if target.format() == Format::Coff => aarch64::ADDR32NB,
        (_, "secrel32", 4) if target.format() == Format::Coff => aarch64::SECREL,
        _ => return None,
    })
}

/// The relocation that fills the same field as `kind`, for `symbol - .` in place of `symbol`.
pub fn measured_from_place(target: &Target, kind: RelocKind) -> Option<RelocKind> {
    Some(match (target.arch, kind) {
        (Arch::AArch64, aarch64::ABS32) => aarch64::PLT32,
        (Arch::Arm, arm::MOVW_ABS_NC) => arm::MOVW_PREL_NC,
        (Arch::Arm, arm::MOVT_ABS) => arm::MOVT_PREL,
        (Arch::Arm, arm::THM_MOVW_ABS_NC) => arm::THM_MOVW_PREL_NC,
        (Arch::Arm, arm::THM_MOVT_ABS) => arm::THM_MOVT_PREL,
        // These are measured from the place anyway, and are written with or without the subtraction.
        _ => {
            return target
                .arch
                .reloc(kind)
                .filter(|it| it.formula.is_pc_relative() && it.formula.uses_got())
                .map(|it| it.kind);
        }
    })
}

/// For an offset from one debugging section into another, where that is not a plain address.
pub fn for_section_offset(target: &Target) -> Option<RelocKind> {
    (target.arch == Arch::AArch64 && target.format() == Format::Coff).then_some(aarch64::SECREL)
}

impl Assembler<'_> {
    /// `.reloc`.
    pub fn explicit_relocation(&mut self, cursor: &mut Cursor) -> Result {
        let place = self.expression(cursor)?;
        cursor.expect(b',')?;
        let (name, loc) = cursor.word();
        let (name, relocs) = (show(name), self.target.arch.relocs());
        let kind = match name.strip_prefix("BFD_RELOC_") {
            Some("NONE") => Some(RelocKind(0)),
            Some(bits) => bits.parse::<u8>().ok().and_then(|bits| for_data(&self.target, bits / 8, false)),
            None => relocs.named(&name).map(|row| row.kind),
        };
        let kind = kind.ok_or_else(|| {
            let nearest = nearest_name(&name, relocs.rows().iter().map(|row| row.name));
            Problem::error(codes::BAD_OPERAND, loc, format!("`{name}` is not a relocation of this target"))
                .suggesting(nearest)
        })?;
        let expr = if cursor.eat(b',') { self.expression(cursor)? } else { Expr::Number(0) };
        self.relocate_at(place, kind, expr, cursor.statement());
        Ok(())
    }

    /// Has the linker patch the bytes at `place`, which is a label plus a number or an offset in this section.
    pub fn relocate_at(&mut self, place: Expr, kind: RelocKind, expr: Expr, loc: Loc) {
        let at = self.symbols.temporary(SmolStr::default(), loc);
        (self.symbols[at].meaning, self.symbols[at].is_transparent) = (Meaning::Value(place), true);
        let position = match place {
            Expr::Symbol(symbol, _) if let Meaning::Label(position) = self.symbols[symbol].meaning => {
                position
            }
            _ => self.sections.here(),
        };
        let fixup = Fixup { position, kind: FixupKind::Explicit(kind, at), expr, loc };
        self.sections.streams[position.stream as usize].fixups.push(fixup);
    }
}
