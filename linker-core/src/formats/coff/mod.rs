//! COFF objects and import libraries for ARM64.
//!
//! A COFF relocation has no addend field, so the addend is whatever the patched bits hold, in a unit
//! that depends on the type. The rows of the equivalent ELF types know those units.

mod read;
mod read_pe;
mod write_object;

use addend_isa::RelocKind;
use addend_isa::reloc::aarch64 as a64;
use object::pe;

pub(crate) use read::{is_coff, read_coff};
pub(crate) use read_pe::{PE_MAGIC, read_pe};
pub(super) use write_object::write_object;

use crate::graph::{BlockFlags, Selection};

/// A COFF type and the rows that it stands for. Those of a load or store go by the size of the access.
const RELOCATIONS: [(u16, &[RelocKind]); 17] = [
    (0, &[a64::NONE]),
    (1, &[a64::ABS32]),
    (2, &[a64::ADDR32NB]),
    (BRANCH26, &[a64::JUMP26, a64::CALL26]),
    (4, &[a64::ADR_PREL_PG_HI21]),
    (5, &[a64::ADR_PREL_LO21]),
    (6, &[a64::ADD_ABS_LO12_NC]),
    (
        7,
        &[
            a64::LDST8_ABS_LO12_NC,
            a64::LDST16_ABS_LO12_NC,
            a64::LDST32_ABS_LO12_NC,
            a64::LDST64_ABS_LO12_NC,
            a64::LDST128_ABS_LO12_NC,
        ],
    ),
    (8, &[a64::SECREL]),
    (9, &[a64::SECREL_LOW12A]),
    (10, &[a64::SECREL_HIGH12A]),
    (
        11,
        &[
            a64::SECREL_LOW12L_8,
            a64::SECREL_LOW12L_16,
            a64::SECREL_LOW12L_32,
            a64::SECREL_LOW12L_64,
            a64::SECREL_LOW12L_128,
        ],
    ),
    (13, &[a64::SECTION]),
    (14, &[a64::ABS64]),
    (15, &[a64::CONDBR19]),
    (16, &[a64::TSTBR14]),
    (REL32, &[a64::PREL32]),
];
const BRANCH26: u16 = 3;
/// Measures from the end of its word, so it stores an addend 4 greater than ELF's.
const REL32: u16 = 17;

const SELECTIONS: [(Selection, u8); 5] = [
    (Selection::NoDuplicates, 1),
    (Selection::Any, 2),
    (Selection::SameSize, 3),
    (Selection::ExactMatch, 4),
    (Selection::Largest, 6),
];
const ASSOCIATIVE: u8 = 5;

const FLAGS: [(BlockFlags, pe::SectionFlags); 6] = [
    (BlockFlags::WRITE, pe::IMAGE_SCN_MEM_WRITE),
    (BlockFlags::EXECUTE, pe::IMAGE_SCN_MEM_EXECUTE),
    (BlockFlags::EXCLUDE, pe::IMAGE_SCN_LNK_REMOVE),
    (BlockFlags::COFF_DISCARDABLE, pe::IMAGE_SCN_MEM_DISCARDABLE),
    (BlockFlags::COFF_SHARED, pe::IMAGE_SCN_MEM_SHARED),
    (BlockFlags::COFF_INFO, pe::IMAGE_SCN_LNK_INFO),
];

const FUNCTION_TYPE: u16 = 0x20;

/// COFF's number for a relocation, if it has one.
pub fn relocation_type(kind: RelocKind) -> Option<u16> {
    RELOCATIONS.iter().find(|(_, kinds)| kinds.contains(&kind)).map(|(number, _)| *number)
}

/// COFF's name for a relocation.
pub(crate) fn relocation_name(kind: RelocKind) -> Option<String> {
    // By number.
    const NAMES: &str = "ABSOLUTE ADDR32 ADDR32NB BRANCH26 PAGEBASE_REL21 REL21 PAGEOFFSET_12A PAGEOFFSET_12L \
        SECREL SECREL_LOW12A SECREL_HIGH12A SECREL_LOW12L TOKEN SECTION ADDR64 BRANCH19 BRANCH14 REL32";
    Some(format!("IMAGE_REL_ARM64_{}", NAMES.split(' ').nth(relocation_type(kind)?.into())?))
}

/// The characteristics of a section, without its alignment.
pub(crate) fn characteristics(flags: BlockFlags, zero_fill: bool) -> u32 {
    let contents = match () {
        _ if flags.contains(BlockFlags::COFF_INFO) => 0,
        _ if flags.contains(BlockFlags::EXECUTE) => pe::IMAGE_SCN_CNT_CODE.0 | pe::IMAGE_SCN_MEM_READ.0,
        _ if zero_fill => pe::IMAGE_SCN_CNT_UNINITIALIZED_DATA.0 | pe::IMAGE_SCN_MEM_READ.0,
        _ => pe::IMAGE_SCN_CNT_INITIALIZED_DATA.0 | pe::IMAGE_SCN_MEM_READ.0,
    };
    FLAGS.iter().filter(|(flag, _)| flags.contains(*flag)).fold(contents, |all, (_, bits)| all | bits.0)
}
