//! The relocations of AArch64, from AAELF64, and those that only COFF has.
//!
//! COFF's other types compute what an ELF type does, and take that type's row.

use super::field::bits;
use super::{Base, Check, Coding, Field, Formula, Operand, Reloc, Slot, Unit};
use crate::Mode::A64;
use crate::RelocKind;

const ABSOLUTE: Formula = Formula::ABSOLUTE;
const FROM_PC: Formula = Formula::RELATIVE;
const TPREL: Formula = Formula::THREAD_OFFSET;
const DTPREL: Formula = Formula::MODULE_OFFSET;

const fn got(base: Base) -> Formula { Formula::slot(Slot::Address, base) }
const fn general(base: Base) -> Formula { Formula::slot(Slot::ModuleAndOffset, base) }
const fn local(base: Base) -> Formula { Formula::slot(Slot::Module, base) }
const fn initial(base: Base) -> Formula { Formula::slot(Slot::ThreadOffset, base) }
const fn descriptor(base: Base) -> Formula { Formula::slot(Slot::Descriptor, base) }

const SIGNED32: Field = Field::DATA32.checked(Check::Signed);
const IMM26: Field = Field::new(Unit::Word, &[bits(25, 0)], Check::Signed).scaled(4);
const IMM19: Field = Field::new(Unit::Word, &[bits(23, 5)], Check::Signed).scaled(4);
const IMM16: Field = Field::new(Unit::Word, &[bits(20, 5)], Check::Unsigned);
const IMM14: Field = Field::new(Unit::Word, &[bits(18, 5)], Check::Signed).scaled(4);
const IMM12: Field = Field::new(Unit::Word, &[bits(21, 10)], Check::Unsigned);
const ADR: Field = Field::new(Unit::Word, &[bits(23, 5), bits(30, 29)], Check::Signed);
const ADRP: Field = ADR.from_bit(12);

/// An offset below 4096 in an instruction that counts in `size` bytes.
const fn offset12(size: u8) -> Field { IMM12.scaled(size).below_bit(12) }
const fn low12(size: u8) -> Field { offset12(size).unchecked() }
const fn movz(quarter: u8) -> Field { IMM16.from_bit(16 * quarter) }
const fn movk(quarter: u8) -> Field { movz(quarter).unchecked() }
const fn movz_or_movn(quarter: u8) -> Field { movz(quarter).coded(Coding::MoveWide) }

rows! { ROWS "R_AARCH64_":
    NONE = 0, Formula::NONE, Field::NONE, "a dependency, with nothing to patch";
    NULL = 256, Formula::NONE, Field::NONE, "the older number of `R_AARCH64_NONE`";
    ABS64 = 257, ABSOLUTE, Field::DATA64, "64-bit address";
    ABS32 = 258, ABSOLUTE, Field::DATA32, "32-bit address";
    ABS16 = 259, ABSOLUTE, Field::DATA16, "16-bit address";
    PREL64 = 260, FROM_PC, Field::DATA64, "64-bit distance";
    PREL32 = 261, FROM_PC, SIGNED32, "32-bit distance";
    PREL16 = 262, FROM_PC, Field::DATA16.checked(Check::Signed), "16-bit distance";
    PLT32 = 314, FROM_PC, SIGNED32, "32-bit distance to a function";

    // Branches and PC-relative addresses
    CALL26 = 283, FROM_PC, IMM26, "`bl`", call(A64);
    JUMP26 = 282, FROM_PC, IMM26, "`b`", jump(A64);
    CONDBR19 = 280, FROM_PC, IMM19, "conditional branch", short_jump(A64);
    TSTBR14 = 279, FROM_PC, IMM14, "test and branch", short_jump(A64);
    LD_PREL_LO19 = 273, FROM_PC, IMM19, "literal load";
    ADR_PREL_LO21 = 274, FROM_PC, ADR, "`adr`";
    ADR_PREL_PG_HI21 = 275, Formula::symbol(Base::Page), ADRP, "`adrp`";
    ADR_PREL_PG_HI21_NC = 276, Formula::symbol(Base::Page), ADRP.unchecked(), "`adrp`";
    ADD_ABS_LO12_NC = 277, ABSOLUTE, low12(1), "`add` of an offset in a page";
    LDST8_ABS_LO12_NC = 278, ABSOLUTE, low12(1), "1-byte load or store";
    LDST16_ABS_LO12_NC = 284, ABSOLUTE, low12(2), "2-byte load or store";
    LDST32_ABS_LO12_NC = 285, ABSOLUTE, low12(4), "4-byte load or store";
    LDST64_ABS_LO12_NC = 286, ABSOLUTE, low12(8), "8-byte load or store";
    LDST128_ABS_LO12_NC = 299, ABSOLUTE, low12(16), "16-byte load or store";

    // Sixteen bits at a time
    MOVW_UABS_G0 = 263, ABSOLUTE, movz(0), "bits 15 to 0 of an address";
    MOVW_UABS_G0_NC = 264, ABSOLUTE, movk(0), "bits 15 to 0 of an address";
    MOVW_UABS_G1 = 265, ABSOLUTE, movz(1), "bits 31 to 16 of an address";
    MOVW_UABS_G1_NC = 266, ABSOLUTE, movk(1), "bits 31 to 16 of an address";
    MOVW_UABS_G2 = 267, ABSOLUTE, movz(2), "bits 47 to 32 of an address";
    MOVW_UABS_G2_NC = 268, ABSOLUTE, movk(2), "bits 47 to 32 of an address";
    MOVW_UABS_G3 = 269, ABSOLUTE, movz(3), "bits 63 to 48 of an address";
    MOVW_SABS_G0 = 270, ABSOLUTE, movz_or_movn(0), "bits 15 to 0 of a signed value";
    MOVW_SABS_G1 = 271, ABSOLUTE, movz_or_movn(1), "bits 31 to 16 of a signed value";
    MOVW_SABS_G2 = 272, ABSOLUTE, movz_or_movn(2), "bits 47 to 32 of a signed value";
    MOVW_PREL_G0 = 287, FROM_PC, movz_or_movn(0), "bits 15 to 0 of a distance";
    MOVW_PREL_G0_NC = 288, FROM_PC, movk(0), "bits 15 to 0 of a distance";
    MOVW_PREL_G1 = 289, FROM_PC, movz_or_movn(1), "bits 31 to 16 of a distance";
    MOVW_PREL_G1_NC = 290, FROM_PC, movk(1), "bits 31 to 16 of a distance";
    MOVW_PREL_G2 = 291, FROM_PC, movz_or_movn(2), "bits 47 to 32 of a distance";
    MOVW_PREL_G2_NC = 292, FROM_PC, movk(2), "bits 47 to 32 of a distance";
    MOVW_PREL_G3 = 293, FROM_PC, movz_or_movn(3), "bits 63 to 48 of a distance";

    // The global offset table
    MOVW_GOTOFF_G0 = 300, got(Base::Got), movz_or_movn(0), "bits 15 to 0 of a GOT slot's offset";
    MOVW_GOTOFF_G0_NC = 301, got(Base::Got), movk(0), "bits 15 to 0 of a GOT slot's offset";
    MOVW_GOTOFF_G1 = 302, got(Base::Got), movz_or_movn(1), "bits 31 to 16 of a GOT slot's offset";
    MOVW_GOTOFF_G1_NC = 303, got(Base::Got), movk(1), "bits 31 to 16 of a GOT slot's offset";
    MOVW_GOTOFF_G2 = 304, got(Base::Got), movz_or_movn(2), "bits 47 to 32 of a GOT slot's offset";
    MOVW_GOTOFF_G2_NC = 305, got(Base::Got), movk(2), "bits 47 to 32 of a GOT slot's offset";
    MOVW_GOTOFF_G3 = 306, got(Base::Got), movz_or_movn(3), "bits 63 to 48 of a GOT slot's offset";
    GOTREL64 = 307, Formula::symbol(Base::Got), Field::DATA64, "64-bit distance from the GOT";
    GOTREL32 = 308, Formula::symbol(Base::Got), SIGNED32, "32-bit distance from the GOT";
    GOT_LD_PREL19 = 309, got(Base::Place), IMM19, "literal load of a GOT slot";
    LD64_GOTOFF_LO15 = 310, got(Base::Got), IMM12.scaled(8), "load of a GOT slot";
    ADR_GOT_PAGE = 311, got(Base::Page), ADRP, "`adrp` of a GOT slot";
    LD64_GOT_LO12_NC = 312, got(Base::Zero), low12(8), "load of a GOT slot";
    LD64_GOTPAGE_LO15 = 313, got(Base::GotPage), IMM12.scaled(8), "load of a GOT slot";
    GOTPCREL32 = 315, got(Base::Place), SIGNED32, "32-bit distance to a GOT slot";

    // Thread-local storage: general dynamic
    TLSGD_ADR_PREL21 = 512, general(Base::Place), ADR, "`adr` of a TLS index";
    TLSGD_ADR_PAGE21 = 513, general(Base::Page), ADRP, "`adrp` of a TLS index";
    TLSGD_ADD_LO12_NC = 514, general(Base::Zero), low12(1), "`add` for a TLS index";
    TLSGD_MOVW_G1 = 515, general(Base::Got), movz_or_movn(1), "bits 31 to 16 of a TLS index's offset";
    TLSGD_MOVW_G0_NC = 516, general(Base::Got), movk(0), "bits 15 to 0 of a TLS index's offset";

    // Local dynamic
    TLSLD_ADR_PREL21 = 517, local(Base::Place), ADR, "`adr` of a module index";
    TLSLD_ADR_PAGE21 = 518, local(Base::Page), ADRP, "`adrp` of a module index";
    TLSLD_ADD_LO12_NC = 519, local(Base::Zero), low12(1), "`add` for a module index";
    TLSLD_MOVW_G1 = 520, local(Base::Got), movz_or_movn(1), "bits 31 to 16 of a module index's offset";
    TLSLD_MOVW_G0_NC = 521, local(Base::Got), movk(0), "bits 15 to 0 of a module index's offset";
    TLSLD_LD_PREL19 = 522, local(Base::Place), IMM19, "literal load of a module index";
    TLSLD_MOVW_DTPREL_G2 = 523, DTPREL, movz_or_movn(2), "bits 47 to 32 of a module offset";
    TLSLD_MOVW_DTPREL_G1 = 524, DTPREL, movz_or_movn(1), "bits 31 to 16 of a module offset";
    TLSLD_MOVW_DTPREL_G1_NC = 525, DTPREL, movk(1), "bits 31 to 16 of a module offset";
    TLSLD_MOVW_DTPREL_G0 = 526, DTPREL, movz_or_movn(0), "bits 15 to 0 of a module offset";
    TLSLD_MOVW_DTPREL_G0_NC = 527, DTPREL, movk(0), "bits 15 to 0 of a module offset";
    TLSLD_ADD_DTPREL_HI12 = 528, DTPREL, IMM12.from_bit(12), "bits 23 to 12 of a module offset";
    TLSLD_ADD_DTPREL_LO12 = 529, DTPREL, offset12(1), "`add` of a module offset";
    TLSLD_ADD_DTPREL_LO12_NC = 530, DTPREL, low12(1), "bits 11 to 0 of a module offset";
    TLSLD_LDST8_DTPREL_LO12 = 531, DTPREL, offset12(1), "1-byte load or store";
    TLSLD_LDST8_DTPREL_LO12_NC = 532, DTPREL, low12(1), "1-byte load or store";
    TLSLD_LDST16_DTPREL_LO12 = 533, DTPREL, offset12(2), "2-byte load or store";
    TLSLD_LDST16_DTPREL_LO12_NC = 534, DTPREL, low12(2), "2-byte load or store";
    TLSLD_LDST32_DTPREL_LO12 = 535, DTPREL, offset12(4), "4-byte load or store";
    TLSLD_LDST32_DTPREL_LO12_NC = 536, DTPREL, low12(4), "4-byte load or store";
    TLSLD_LDST64_DTPREL_LO12 = 537, DTPREL, offset12(8), "8-byte load or store";
    TLSLD_LDST64_DTPREL_LO12_NC = 538, DTPREL, low12(8), "8-byte load or store";
    TLSLD_LDST128_DTPREL_LO12 = 572, DTPREL, offset12(16), "16-byte load or store";
    TLSLD_LDST128_DTPREL_LO12_NC = 573, DTPREL, low12(16), "16-byte load or store";

    // Initial exec
    TLSIE_MOVW_GOTTPREL_G1 = 539, initial(Base::Got), movz_or_movn(1), "bits 31 to 16 of a GOT slot's offset";
    TLSIE_MOVW_GOTTPREL_G0_NC = 540, initial(Base::Got), movk(0), "bits 15 to 0 of a GOT slot's offset";
    TLSIE_ADR_GOTTPREL_PAGE21 = 541, initial(Base::Page), ADRP, "`adrp` of a thread offset";
    TLSIE_LD64_GOTTPREL_LO12_NC = 542, initial(Base::Zero), low12(8), "load of a thread offset";
    TLSIE_LD_GOTTPREL_PREL19 = 543, initial(Base::Place), IMM19, "literal load of a thread offset";

    // Local exec
    TLSLE_MOVW_TPREL_G2 = 544, TPREL, movz_or_movn(2), "bits 47 to 32 of a thread offset";
    TLSLE_MOVW_TPREL_G1 = 545, TPREL, movz_or_movn(1), "bits 31 to 16 of a thread offset";
    TLSLE_MOVW_TPREL_G1_NC = 546, TPREL, movk(1), "bits 31 to 16 of a thread offset";
    TLSLE_MOVW_TPREL_G0 = 547, TPREL, movz_or_movn(0), "bits 15 to 0 of a thread offset";
    TLSLE_MOVW_TPREL_G0_NC = 548, TPREL, movk(0), "bits 15 to 0 of a thread offset";
    TLSLE_ADD_TPREL_HI12 = 549, TPREL, IMM12.from_bit(12), "bits 23 to 12 of a thread offset";
    TLSLE_ADD_TPREL_LO12 = 550, TPREL, offset12(1), "`add` of a thread offset";
    TLSLE_ADD_TPREL_LO12_NC = 551, TPREL, low12(1), "bits 11 to 0 of a thread offset";
    TLSLE_LDST8_TPREL_LO12 = 552, TPREL, offset12(1), "1-byte load or store";
    TLSLE_LDST8_TPREL_LO12_NC = 553, TPREL, low12(1), "1-byte load or store";
    TLSLE_LDST16_TPREL_LO12 = 554, TPREL, offset12(2), "2-byte load or store";
    TLSLE_LDST16_TPREL_LO12_NC = 555, TPREL, low12(2), "2-byte load or store";
    TLSLE_LDST32_TPREL_LO12 = 556, TPREL, offset12(4), "4-byte load or store";
    TLSLE_LDST32_TPREL_LO12_NC = 557, TPREL, low12(4), "4-byte load or store";
    TLSLE_LDST64_TPREL_LO12 = 558, TPREL, offset12(8), "8-byte load or store";
    TLSLE_LDST64_TPREL_LO12_NC = 559, TPREL, low12(8), "8-byte load or store";
    TLSLE_LDST128_TPREL_LO12 = 570, TPREL, offset12(16), "16-byte load or store";
    TLSLE_LDST128_TPREL_LO12_NC = 571, TPREL, low12(16), "16-byte load or store";

    // Descriptors
    TLSDESC_LD_PREL19 = 560, descriptor(Base::Place), IMM19, "literal load of a TLS descriptor";
    TLSDESC_ADR_PREL21 = 561, descriptor(Base::Place), ADR, "`adr` of a TLS descriptor";
    TLSDESC_ADR_PAGE21 = 562, descriptor(Base::Page), ADRP, "`adrp` of a TLS descriptor";
    TLSDESC_LD64_LO12 = 563, descriptor(Base::Zero), low12(8), "load of a TLS descriptor";
    TLSDESC_ADD_LO12 = 564, descriptor(Base::Zero), low12(1), "`add` for a TLS descriptor";
    TLSDESC_OFF_G1 = 565, descriptor(Base::Got), movz_or_movn(1), "bits 31 to 16 of a descriptor's offset";
    TLSDESC_OFF_G0_NC = 566, descriptor(Base::Got), movk(0), "bits 15 to 0 of a descriptor's offset";
    TLSDESC_LDR = 567, descriptor(Base::Zero), Field::NONE, "marks the load of a TLS descriptor";
    TLSDESC_ADD = 568, descriptor(Base::Zero), Field::NONE, "marks the `add` for a TLS descriptor";
    TLSDESC_CALL = 569, descriptor(Base::Zero), Field::NONE, "marks the call through a TLS descriptor";

    // The ABI for pointer authentication, in which a loader signs pointers
    AUTH_ABS64 = 580, ABSOLUTE, Field::DATA64, "signed address", unlinkable();
    AUTH_GOT_LD_PREL19 = 588, got(Base::Place), IMM19, "literal load of a signed GOT slot", unlinkable();
    AUTH_ADR_GOT_PAGE = 590, got(Base::Page), ADRP, "`adrp` of a signed GOT slot", unlinkable();
    AUTH_LD64_GOT_LO12_NC = 591, got(Base::Zero), low12(8), "load of a signed GOT slot", unlinkable();
    AUTH_GOT_ADD_LO12_NC = 593, got(Base::Zero), low12(1), "`add` for a signed GOT slot", unlinkable();
    AUTH_GOT_ADR_PREL_LO21 = 594, got(Base::Place), ADR, "`adr` of a signed GOT slot", unlinkable();
    AUTH_TLSDESC_ADR_PAGE21 = 595, descriptor(Base::Page), ADRP, "`adrp` of a signed TLS descriptor", unlinkable();
    AUTH_TLSDESC_LD64_LO12 = 596, descriptor(Base::Zero), low12(8), "load of a signed TLS descriptor", unlinkable();
    AUTH_TLSDESC_ADD_LO12 = 597, descriptor(Base::Zero), low12(1), "`add` for a signed TLS descriptor", unlinkable();
    PATCHINST = 316, ABSOLUTE, Field::DATA32, "replaceable instruction", unlinkable();
    FUNCINIT64 = 317, ABSOLUTE, Field::DATA64, "value that a function returns at start-up", unlinkable();

    // For the loader
    COPY = 1024, Formula::DYNAMIC, Field::NONE, "copy of a shared library's data";
    GLOB_DAT = 1025, Formula::DYNAMIC, Field::DATA64, "GOT slot";
    JUMP_SLOT = 1026, Formula::DYNAMIC, Field::DATA64, "PLT slot";
    RELATIVE = 1027, Formula::DYNAMIC, Field::DATA64, "address within the image";
    TLS_DTPMOD64 = 1028, Formula::DYNAMIC, Field::DATA64, "module number";
    TLS_DTPREL64 = 1029, Formula::DYNAMIC, Field::DATA64, "module offset";
    TLS_TPREL64 = 1030, Formula::DYNAMIC, Field::DATA64, "thread offset";
    TLSDESC = 1031, Formula::DYNAMIC, Field::DATA64, "TLS descriptor";
    IRELATIVE = 1032, Formula::DYNAMIC, Field::DATA64, "address that a resolver returns";
}

const IN_SECTION: Formula = Formula::symbol(Base::Section);

rows! { COFF_ROWS "IMAGE_REL_ARM64_":
    ADDR32NB = 0x10002, Formula::symbol(Base::Image), Field::DATA32, "32-bit offset in the image";
    SECREL = 0x10008, IN_SECTION, Field::DATA32, "32-bit offset in a section";
    SECREL_LOW12A = 0x10009, IN_SECTION, low12(1), "bits 11 to 0 of an offset in a section";
    SECREL_HIGH12A = 0x1000a, IN_SECTION, IMM12.from_bit(12), "bits 23 to 12 of an offset in a section";
    SECTION = 0x1000d, Formula::new(Operand::SectionNumber, Base::Zero), Field::DATA16, "section number";
    // One COFF type, whose scale is read from the instruction.
    SECREL_LOW12L_8 = 0x10020, IN_SECTION, low12(1), "1-byte load or store";
    SECREL_LOW12L_16 = 0x10021, IN_SECTION, low12(2), "2-byte load or store";
    SECREL_LOW12L_32 = 0x10022, IN_SECTION, low12(4), "4-byte load or store";
    SECREL_LOW12L_64 = 0x10023, IN_SECTION, low12(8), "8-byte load or store";
    SECREL_LOW12L_128 = 0x10024, IN_SECTION, low12(16), "16-byte load or store";
}
