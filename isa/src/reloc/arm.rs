//! The relocations of 32-bit Arm and Thumb, from AAELF32.

use super::field::{bit, bits};
use super::{Base, Check, Coding, Dropped, Field, Formula, Operand, Reloc, Slot, Unit};
use crate::Mode::{A32, T32};
use crate::RelocKind;

const ABSOLUTE: Formula = Formula::ABSOLUTE;
const ABSOLUTE_T: Formula = ABSOLUTE.with_thumb_bit();
const FROM_PC: Formula = Formula::RELATIVE;
const FROM_PC_T: Formula = FROM_PC.with_thumb_bit();
const FROM_WORD: Formula = Formula::symbol(Base::WordOfPlace);
const FROM_SEGMENT: Formula = Formula::symbol(Base::Segment);
const FROM_SEGMENT_T: Formula = FROM_SEGMENT.with_thumb_bit();

/// Addresses wrap at 32 bits, so every value fits.
const WORD: Field = Field::DATA32.unchecked();
const UP: Coding = Coding::Magnitude { plus: 1 << 23, minus: 0 };

const BRANCH: Field = Field::new(Unit::Word, &[bits(23, 0)], Check::Signed).scaled(4).coded(Coding::ArmBranch);
const ALU: Field = Field::new(Unit::Word, &[bits(11, 0)], Check::Signed).coded(Coding::Rotated);
const LDR: Field = Field::new(Unit::Word, &[bits(11, 0)], Check::Signed).coded(UP);
const LDRH: Field = Field::new(Unit::Word, &[bits(11, 8), bits(3, 0)], Check::Signed).coded(UP);
const LDC: Field = Field::new(Unit::Word, &[bits(7, 0)], Check::Signed).scaled(4).coded(UP);
const MOVW: Field = Field::new(Unit::Word, &[bits(19, 16), bits(11, 0)], Check::None);

const fn thumb_branch(unit: Unit, parts: &'static [super::Bits]) -> Field {
    Field::new(unit, parts, Check::Signed).shifted(1, Dropped::Ignored)
}

const PAIR: Unit = Unit::HalfwordPair;
const T_BRANCH24: Field = thumb_branch(PAIR, &[bit(26), bit(13), bit(11), bits(25, 16), bits(10, 0)]).coded(Coding::ThumbBranch);
const T_BRANCH19: Field = thumb_branch(PAIR, &[bit(26), bit(11), bit(13), bits(21, 16), bits(10, 0)]);
const T_CBZ: Field = thumb_branch(Unit::Half, &[bit(9), bits(7, 3)]).checked(Check::Unsigned);
const T_MOVW: Field = Field::new(PAIR, &[bits(19, 16), bit(26), bits(14, 12), bits(7, 0)], Check::None);
const T_ADR: Field = Field::new(PAIR, &[bit(26), bits(14, 12), bits(7, 0)], Check::Signed).coded(Coding::Magnitude { plus: 0, minus: 1 << 23 | 1 << 21 });
const T_LDR: Field = Field::new(PAIR, &[bits(11, 0)], Check::Signed).coded(UP);
const T_IMM8: Field = Field::new(Unit::Half, &[bits(7, 0)], Check::None);

rows! { ROWS "R_ARM_":
    NONE = 0, Formula::NONE, Field::NONE, "a dependency, with nothing to patch";
    GNU_VTENTRY = 100, Formula::NONE, Field::NONE, "marks a use of a virtual function";
    GNU_VTINHERIT = 101, Formula::NONE, Field::NONE, "marks a table of virtual functions";
    V4BX = 40, Formula::NONE, Field::NONE, "marks a `bx`, which Armv4 lacks";
    ABS32 = 2, ABSOLUTE_T, WORD, "32-bit address";
    ABS32_NOI = 55, ABSOLUTE, WORD, "32-bit address without the Thumb bit";
    ABS16 = 5, ABSOLUTE, Field::DATA16, "16-bit address";
    ABS8 = 8, ABSOLUTE, Field::DATA8, "8-bit address";
    REL32 = 3, FROM_PC_T, WORD, "32-bit distance";
    REL32_NOI = 56, FROM_PC, WORD, "32-bit distance without the Thumb bit";
    PREL31 = 42, FROM_PC_T, Field::new(Unit::Word, &[bits(30, 0)], Check::Signed), "31-bit distance";
    SBREL32 = 9, FROM_SEGMENT_T, WORD, "32-bit offset from the static base";
    TARGET1 = 38, ABSOLUTE_T, WORD, "entry of a constructor table";
    TARGET2 = 41, Formula::slot(Slot::Address, Base::Place), WORD, "type of an exception";

    // Arm instructions
    CALL = 28, FROM_PC, BRANCH, "`bl` or `blx`", call(A32);
    JUMP24 = 29, FROM_PC, BRANCH, "`b` or conditional `bl`", jump(A32);
    PC24 = 1, FROM_PC, BRANCH, "branch", jump(A32);
    PLT32 = 27, FROM_PC, BRANCH, "branch", jump(A32);
    ABS12 = 6, ABSOLUTE, LDR, "offset of a load or store";
    MOVW_ABS_NC = 43, ABSOLUTE_T, MOVW, "`movw` of an address";
    MOVT_ABS = 44, ABSOLUTE, MOVW.from_bit(16), "`movt` of an address";
    MOVW_PREL_NC = 45, FROM_PC_T, MOVW, "`movw` of a distance";
    MOVT_PREL = 46, FROM_PC, MOVW.from_bit(16), "`movt` of a distance";
    MOVW_BREL_NC = 84, FROM_SEGMENT_T, MOVW, "`movw` of an offset from the static base";
    MOVT_BREL = 85, FROM_SEGMENT, MOVW.from_bit(16), "`movt` of an offset from the static base";
    MOVW_BREL = 86, FROM_SEGMENT_T, MOVW.checked(Check::Either), "`movw` of an offset from the static base";
    ALU_PC_G0_NC = 57, FROM_PC_T, ALU.unchecked(), "first `add` of a distance", reads_pc(A32);
    ALU_PC_G0 = 58, FROM_PC_T, ALU, "`adr`", reads_pc(A32);
    ALU_PC_G1_NC = 59, FROM_PC_T, ALU.in_group(1).unchecked(), "second `add` of a distance";
    ALU_PC_G1 = 60, FROM_PC_T, ALU.in_group(1), "second `add` of a distance";
    ALU_PC_G2 = 61, FROM_PC_T, ALU.in_group(2), "third `add` of a distance";
    LDR_PC_G0 = 4, FROM_PC, LDR, "literal load", reads_pc(A32);
    LDR_PC_G1 = 62, FROM_PC, LDR.in_group(1), "load after one `add`";
    LDR_PC_G2 = 63, FROM_PC, LDR.in_group(2), "load after two `add`s";
    LDRS_PC_G0 = 64, FROM_PC, LDRH, "halfword, signed or double literal load", reads_pc(A32);
    LDRS_PC_G1 = 65, FROM_PC, LDRH.in_group(1), "halfword, signed or double load after one `add`";
    LDRS_PC_G2 = 66, FROM_PC, LDRH.in_group(2), "halfword, signed or double load after two `add`s";
    LDC_PC_G0 = 67, FROM_PC, LDC, "floating-point literal load", reads_pc(A32);
    LDC_PC_G1 = 68, FROM_PC, LDC.in_group(1), "floating-point load after one `add`";
    LDC_PC_G2 = 69, FROM_PC, LDC.in_group(2), "floating-point load after two `add`s";
    ALU_SB_G0_NC = 70, FROM_SEGMENT_T, ALU.unchecked(), "first `add` of an offset from the static base";
    ALU_SB_G0 = 71, FROM_SEGMENT_T, ALU, "first `add` of an offset from the static base";
    ALU_SB_G1_NC = 72, FROM_SEGMENT_T, ALU.in_group(1).unchecked(), "second `add` of an offset from the static base";
    ALU_SB_G1 = 73, FROM_SEGMENT_T, ALU.in_group(1), "second `add` of an offset from the static base";
    ALU_SB_G2 = 74, FROM_SEGMENT_T, ALU.in_group(2), "third `add` of an offset from the static base";
    LDR_SB_G0 = 75, FROM_SEGMENT, LDR, "load from the static base";
    LDR_SB_G1 = 76, FROM_SEGMENT, LDR.in_group(1), "load after one `add`";
    LDR_SB_G2 = 77, FROM_SEGMENT, LDR.in_group(2), "load after two `add`s";
    LDRS_SB_G0 = 78, FROM_SEGMENT, LDRH, "halfword, signed or double load from the static base";
    LDRS_SB_G1 = 79, FROM_SEGMENT, LDRH.in_group(1), "halfword, signed or double load after one `add`";
    LDRS_SB_G2 = 80, FROM_SEGMENT, LDRH.in_group(2), "halfword, signed or double load after two `add`s";
    LDC_SB_G0 = 81, FROM_SEGMENT, LDC, "floating-point load from the static base";
    LDC_SB_G1 = 82, FROM_SEGMENT, LDC.in_group(1), "floating-point load after one `add`";
    LDC_SB_G2 = 83, FROM_SEGMENT, LDC.in_group(2), "floating-point load after two `add`s";

    // Thumb instructions
    THM_CALL = 10, FROM_PC, T_BRANCH24, "Thumb `bl` or `blx`", call(T32);
    THM_JUMP24 = 30, FROM_PC, T_BRANCH24, "32-bit Thumb branch", jump(T32);
    THM_JUMP19 = 51, FROM_PC, T_BRANCH19, "conditional 32-bit Thumb branch", jump(T32);
    THM_JUMP11 = 102, FROM_PC, thumb_branch(Unit::Half, &[bits(10, 0)]), "16-bit Thumb branch", short_jump(T32);
    THM_JUMP8 = 103, FROM_PC, thumb_branch(Unit::Half, &[bits(7, 0)]), "conditional 16-bit Thumb branch", short_jump(T32);
    THM_JUMP6 = 52, FROM_PC, T_CBZ, "`cbz` or `cbnz`", short_jump(T32);
    THM_BF12 = 137, FROM_PC, thumb_branch(PAIR, &[bit(16), bits(10, 1), bit(11)]), "`bfcsel`", short_jump(T32);
    THM_BF16 = 136, FROM_PC, thumb_branch(PAIR, &[bits(20, 16), bits(10, 1), bit(11)]), "`bf`", short_jump(T32);
    THM_BF18 = 138, FROM_PC, thumb_branch(PAIR, &[bits(22, 16), bits(10, 1), bit(11)]), "`bfl`", short_jump(T32);
    THM_ABS5 = 7, ABSOLUTE, Field::new(Unit::Half, &[bits(10, 6)], Check::Unsigned).scaled(4), "offset of a 16-bit load or store";
    THM_PC8 = 11, FROM_WORD, T_IMM8.checked(Check::Unsigned).scaled(4), "16-bit literal load or `adr`", reads_pc(T32);
    THM_PC12 = 54, FROM_WORD, T_LDR, "32-bit literal load", reads_pc(T32);
    THM_ALU_PREL_11_0 = 53, FROM_WORD.with_thumb_bit(), T_ADR, "32-bit `adr`", reads_pc(T32);
    THM_MOVW_ABS_NC = 47, ABSOLUTE_T, T_MOVW, "`movw` of an address";
    THM_MOVT_ABS = 48, ABSOLUTE, T_MOVW.from_bit(16), "`movt` of an address";
    THM_MOVW_PREL_NC = 49, FROM_PC_T, T_MOVW, "`movw` of a distance";
    THM_MOVT_PREL = 50, FROM_PC, T_MOVW.from_bit(16), "`movt` of a distance";
    THM_MOVW_BREL_NC = 87, FROM_SEGMENT_T, T_MOVW, "`movw` of an offset from the static base";
    THM_MOVT_BREL = 88, FROM_SEGMENT, T_MOVW.from_bit(16), "`movt` of an offset from the static base";
    THM_MOVW_BREL = 89, FROM_SEGMENT_T, T_MOVW.checked(Check::Either), "`movw` of an offset from the static base";
    THM_ALU_ABS_G0_NC = 132, ABSOLUTE_T, T_IMM8, "bits 7 to 0 of an address";
    THM_ALU_ABS_G1_NC = 133, ABSOLUTE, T_IMM8.from_bit(8), "bits 15 to 8 of an address";
    THM_ALU_ABS_G2_NC = 134, ABSOLUTE, T_IMM8.from_bit(16), "bits 23 to 16 of an address";
    THM_ALU_ABS_G3 = 135, ABSOLUTE, T_IMM8.from_bit(24), "bits 31 to 24 of an address";

    // The global offset table
    GOTOFF32 = 24, Formula::symbol(Base::Got).with_thumb_bit(), WORD, "distance from the GOT";
    GOTOFF12 = 98, Formula::symbol(Base::Got), LDR, "load at a distance from the GOT";
    BASE_PREL = 25, Formula::new(Operand::Got, Base::Place), WORD, "distance to the GOT";
    BASE_ABS = 31, Formula::new(Operand::Got, Base::Zero), WORD, "address of the GOT";
    GOT_BREL = 26, Formula::slot(Slot::Address, Base::Got), WORD, "offset of a GOT slot";
    GOT_BREL12 = 97, Formula::slot(Slot::Address, Base::Got), LDR, "load of a GOT slot";
    GOT_ABS = 95, Formula::slot(Slot::Address, Base::Zero), WORD, "address of a GOT slot";
    GOT_PREL = 96, Formula::slot(Slot::Address, Base::Place), WORD, "distance to a GOT slot";

    // Thread-local storage
    TLS_GD32 = 104, Formula::slot(Slot::ModuleAndOffset, Base::Place), WORD, "distance to a TLS index";
    TLS_LDM32 = 105, Formula::slot(Slot::Module, Base::Place), WORD, "distance to a module index";
    TLS_LDO32 = 106, Formula::MODULE_OFFSET, WORD, "module offset";
    TLS_IE32 = 107, Formula::slot(Slot::ThreadOffset, Base::Place), WORD, "distance to a thread offset";
    TLS_LE32 = 108, Formula::THREAD_OFFSET, WORD, "thread offset";
    TLS_GOTDESC = 90, Formula::slot(Slot::Descriptor, Base::Place), WORD, "distance to a TLS descriptor";
    TLS_CALL = 91, Formula::slot(Slot::Descriptor, Base::Zero), Field::NONE, "call through a TLS descriptor";
    THM_TLS_CALL = 93, Formula::slot(Slot::Descriptor, Base::Zero), Field::NONE, "Thumb call through a TLS descriptor";
    THM_TLS_DESCSEQ16 = 129, Formula::slot(Slot::Descriptor, Base::Zero), Field::NONE, "marks a narrow use of a TLS descriptor";
    THM_TLS_DESCSEQ32 = 130, Formula::slot(Slot::Descriptor, Base::Zero), Field::NONE, "marks a wide use of a TLS descriptor";
    TLS_DESCSEQ = 92, Formula::slot(Slot::Descriptor, Base::Zero), Field::NONE, "marks a use of a TLS descriptor";

    // For the loader
    TLS_DESC = 13, Formula::DYNAMIC, WORD, "TLS descriptor";
    TLS_DTPMOD32 = 17, Formula::DYNAMIC, WORD, "module number";
    TLS_DTPOFF32 = 18, Formula::DYNAMIC, WORD, "module offset";
    TLS_TPOFF32 = 19, Formula::DYNAMIC, WORD, "thread offset";
    COPY = 20, Formula::DYNAMIC, Field::NONE, "copy of a shared library's data";
    GLOB_DAT = 21, Formula::DYNAMIC, WORD, "GOT slot";
    JUMP_SLOT = 22, Formula::DYNAMIC, WORD, "PLT slot";
    RELATIVE = 23, Formula::DYNAMIC, WORD, "address within the image";
    IRELATIVE = 160, Formula::DYNAMIC, WORD, "address that a resolver returns";
}
