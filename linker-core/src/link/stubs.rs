//! The code that the link writes itself: veneers and the entries of procedure linkage tables.
//!
//! A stub is a template with relocations of its own, all to one address.

use addend_isa::reloc::{Misfit, Relocs, Terms, aarch64 as a64, arm};
use addend_isa::{Arch, Mode, RelocKind};

use super::Link;
use super::platform::BTI;

#[derive(Debug)]
pub(crate) struct Stub {
    /// Little-endian words, so a pair of Thumb halfwords reads from the right.
    words: &'static [u32],
    /// An offset, a relocation and an addend.
    fields: &'static [(usize, RelocKind, i64)],
    pub modes: &'static [(u32, Option<Mode>)],
    /// A Thumb stub may end on a halfword.
    spare: u64,
}

const A64: &[(u32, Option<Mode>)] = &[(0, Some(Mode::A64))];
const A32: &[(u32, Option<Mode>)] = &[(0, Some(Mode::A32))];
const T32: &[(u32, Option<Mode>)] = &[(0, Some(Mode::T32))];

const fn stub(
    words: &'static [u32],
    fields: &'static [(usize, RelocKind, i64)],
    modes: &'static [(u32, Option<Mode>)],
) -> Stub {
    Stub { words, fields, modes, spare: 0 }
}

/// `ldr x16, 1f; br x16; 1: .quad target`
const A64_ABSOLUTE: Stub =
    stub(&[0x5800_0050, 0xd61f_0200, 0, 0], &[(8, a64::ABS64, 0)], &[(0, Some(Mode::A64)), (8, None)]);
/// `adrp x16, target; add x16, x16, :lo12:target; br x16`
const A64_RELATIVE: Stub = stub(
    &[0x9000_0010, 0x9100_0210, 0xd61f_0200],
    &[(0, a64::ADR_PREL_PG_HI21, 0), (4, a64::ADD_ABS_LO12_NC, 0)],
    A64,
);
/// An instruction that was moved here, and `b target` to go on after its old place.
pub(super) const A64_DETOUR: Stub = stub(&[0, 0x1400_0000], &[(4, a64::JUMP26, 0)], A64);

/// `movw ip, ...; movt ip, ...; bx ip`
const ARM_ABSOLUTE: Stub =
    stub(&[0xe300_c000, 0xe340_c000, 0xe12f_ff1c], &[(0, arm::MOVW_ABS_NC, 0), (4, arm::MOVT_ABS, 0)], A32);
/// `movw ip, ...; movt ip, ...; add ip, ip, pc; bx ip`
const ARM_RELATIVE: Stub = stub(
    &[0xe300_c000, 0xe340_c000, 0xe08c_c00f, 0xe12f_ff1c],
    &[(0, arm::MOVW_PREL_NC, -16), (4, arm::MOVT_PREL, -12)],
    A32,
);
/// `ldr ip, 1f; bx ip; 1: .word target`
const OLD_ARM_ABSOLUTE: Stub =
    stub(&[0xe59f_c000, 0xe12f_ff1c, 0], &[(8, arm::ABS32, 0)], &[(0, Some(Mode::A32)), (8, None)]);
/// `ldr ip, 1f; add ip, pc, ip; bx ip; 1: .word target - .`
const OLD_ARM_RELATIVE: Stub = stub(
    &[0xe59f_c004, 0xe08f_c00c, 0xe12f_ff1c, 0],
    &[(12, arm::REL32, 0)],
    &[(0, Some(Mode::A32)), (12, None)],
);

/// `movw ip, ...; movt ip, ...; bx ip`
const THUMB_ABSOLUTE: Stub = Stub {
    spare: 2,
    ..stub(
        &[0x0c00_f240, 0x0c00_f2c0, 0x4760],
        &[(0, arm::THM_MOVW_ABS_NC, 0), (4, arm::THM_MOVT_ABS, 0)],
        T32,
    )
};
/// `movw ip, ...; movt ip, ...; add ip, pc; bx ip`
const THUMB_RELATIVE: Stub = stub(
    &[0x0c00_f240, 0x0c00_f2c0, 0x4760_44fc],
    &[(0, arm::THM_MOVW_PREL_NC, -12), (4, arm::THM_MOVT_PREL, -8)],
    T32,
);
/// `bx pc; nop`, and then the Arm stub.
const OLD_THUMB_ABSOLUTE: Stub = stub(
    &[0x46c0_4778, 0xe59f_c000, 0xe12f_ff1c, 0],
    &[(12, arm::ABS32, 0)],
    &[(0, Some(Mode::T32)), (4, Some(Mode::A32)), (12, None)],
);
const OLD_THUMB_RELATIVE: Stub = stub(
    &[0x46c0_4778, 0xe59f_c004, 0xe08f_c00c, 0xe12f_ff1c, 0],
    &[(16, arm::REL32, 0)],
    &[(0, Some(Mode::T32)), (4, Some(Mode::A32)), (16, None)],
);
/// `push {r0, r1}; ldr r0, 1f; str r0, [sp, #4]; pop {r0, pc}; 1: .word target`
const V6M_ABSOLUTE: Stub =
    stub(&[0x4801_b403, 0xbd01_9001, 0], &[(8, arm::ABS32, 0)], &[(0, Some(Mode::T32)), (8, None)]);
/// `push {r0}; ldr r0, 1f; mov ip, r0; pop {r0}; add pc, ip; nop; 1: .word target - .`
const V6M_RELATIVE: Stub = stub(
    &[0x4802_b401, 0xbc01_4684, 0x46c0_44e7, 0],
    &[(12, arm::REL32, 0)],
    &[(0, Some(Mode::T32)), (12, None)],
);

const BTI_C: u32 = 0xd503_245f;
const NOP: u32 = 0xd503_201f;
/// `adrp x16, slot; ldr x17, [x16, :lo12:slot]; add x16, x16, :lo12:slot; br x17`
const THROUGH_SLOT: [u32; 4] = [0x9000_0010, 0xf940_0211, 0x9100_0210, 0xd61f_0220];
const fn slot_fields(at: usize) -> [(usize, RelocKind, i64); 3] {
    [(at, a64::ADR_PREL_PG_HI21, 0), (at + 4, a64::LDST64_ABS_LO12_NC, 0), (at + 8, a64::ADD_ABS_LO12_NC, 0)]
}
const A64_ENTRY: Stub = stub(&THROUGH_SLOT, &slot_fields(0), A64);
const A64_GUARDED_ENTRY: Stub = stub(
    &[BTI_C, THROUGH_SLOT[0], THROUGH_SLOT[1], THROUGH_SLOT[2], THROUGH_SLOT[3], NOP],
    &slot_fields(4),
    A64,
);
/// `bti c; stp x16, x30, [sp, #-16]!`, and on through the loader's slot.
const A64_HEADER: Stub = stub(
    &[BTI_C, 0xa9bf_7bf0, THROUGH_SLOT[0], THROUGH_SLOT[1], THROUGH_SLOT[2], THROUGH_SLOT[3], NOP, NOP],
    &slot_fields(8),
    A64,
);
/// `ldr ip, 1f; add ip, ip, pc; ldr pc, [ip]; 1: .word slot - .`
const ARM_ENTRY: Stub = stub(
    &[0xe59f_c004, 0xe08c_c00f, 0xe59c_f000, 0],
    &[(12, arm::REL32, 0)],
    &[(0, Some(Mode::A32)), (12, None)],
);
/// `push {lr}; ldr lr, 1f; add lr, pc, lr; ldr pc, [lr]; 1: .word slot - .`
const ARM_HEADER: Stub = stub(
    &[0xe52d_e004, 0xe59f_e004, 0xe08f_e00e, 0xe59e_f000, 0],
    &[(16, arm::REL32, 0)],
    &[(0, Some(Mode::A32)), (16, None)],
);

impl Stub {
    pub fn size(&self) -> u64 {
        4 * self.words.len() as u64 - self.spare
    }

    pub fn align(&self) -> u64 {
        match self.fields {
            [(_, a64::ABS64, _)] => 8,
            _ if self.modes == T32 => 2,
            _ => 4,
        }
    }

    /// Writes the stub that stands at `address`. A Thumb target is odd.
    pub fn write(&self, relocs: &Relocs, out: &mut [u8], address: u64, target: u64) -> Result<(), Misfit> {
        let out = &mut out[..self.size() as usize];
        out.iter_mut()
            .zip(self.words.iter().flat_map(|word| word.to_le_bytes()))
            .for_each(|(byte, own)| *byte = own);
        self.fields.iter().try_for_each(|&(offset, kind, addend)| {
            let row = relocs.get(kind).ok_or(Misfit::Truncated)?;
            let terms =
                Terms { operand: target, addend, thumb: false, base: address.wrapping_add(offset as u64) };
            row.apply(&mut out[offset..], row.formula.evaluate(terms))
        })
    }
}

/// The veneer for a branch of this instruction set.
pub(super) fn veneer(link: &Link, mode: Mode) -> Option<&'static Stub> {
    let (absolute, relative) = match mode {
        Mode::Custom(_) => return None,
        Mode::A64 => (&A64_ABSOLUTE, &A64_RELATIVE),
        Mode::A32 if link.platform.has_movw => (&ARM_ABSOLUTE, &ARM_RELATIVE),
        Mode::A32 => (&OLD_ARM_ABSOLUTE, &OLD_ARM_RELATIVE),
        Mode::T32 if link.platform.has_movw => (&THUMB_ABSOLUTE, &THUMB_RELATIVE),
        Mode::T32 if link.platform.m_profile => (&V6M_ABSOLUTE, &V6M_RELATIVE),
        Mode::T32 => (&OLD_THUMB_ABSOLUTE, &OLD_THUMB_RELATIVE),
    };
    let options = &link.options;
    let moves = options.is_position_independent() || options.layout.pic_veneers || options.is_windows();
    Some(if moves { relative } else { absolute })
}

pub(crate) fn plt_header(link: &Link) -> &'static Stub {
    if link.options.target.arch == Arch::AArch64 { &A64_HEADER } else { &ARM_HEADER }
}

pub(crate) fn plt_entry(link: &Link) -> &'static Stub {
    match link.options.target.arch {
        Arch::AArch64 if link.platform.features & BTI != 0 => &A64_GUARDED_ENTRY,
        Arch::AArch64 => &A64_ENTRY,
        _ => &ARM_ENTRY,
    }
}
