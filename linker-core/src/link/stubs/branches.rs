//! The forms of veneer, and which one a branch gets. Those called `PURE` hold no data.

use addend_isa::reloc::{aarch64 as a64, arm};
use addend_isa::{Mode, RelocKind};

use super::{A32, A64, BTI_C, Stub, T32, stub};
use crate::link::Link;

/// `ldr x16, 1f; br x16; 1: .quad target`
const A64_ABSOLUTE: Stub =
    stub(&[0x5800_0050, 0xd61f_0200, 0, 0], &[(8, a64::ABS64, 0)], &[(0, Some(Mode::A64)), (8, None)]);
/// `movz x16, ...`, three of `movk x16, ...`, and `br x16`
const A64_PURE: Stub = stub(
    &[0xd280_0010, 0xf2a0_0010, 0xf2c0_0010, 0xf2e0_0010, 0xd61f_0200],
    &[
        (0, a64::MOVW_UABS_G0_NC, 0),
        (4, a64::MOVW_UABS_G1_NC, 0),
        (8, a64::MOVW_UABS_G2_NC, 0),
        (12, a64::MOVW_UABS_G3, 0),
    ],
    A64,
);
/// `adrp x16, target; add x16, x16, :lo12:target; br x16`
const A64_RELATIVE: Stub = stub(
    &[0x9000_0010, 0x9100_0210, 0xd61f_0200],
    &[(0, a64::ADR_PREL_PG_HI21, 0), (4, a64::ADD_ABS_LO12_NC, 0)],
    A64,
);
/// An instruction that was moved here, and `b target` to go on after its old place.
pub(crate) const A64_DETOUR: Stub = stub(&[0, 0x1400_0000], &[(4, a64::JUMP26, 0)], A64);
/// `bti c; b target`
pub(crate) const A64_LANDING_PAD: Stub = stub(&[BTI_C, 0x1400_0000], &[(4, a64::JUMP26, 0)], A64);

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
/// `ldr pc, 1f; 1: .word target`
const V4_ABSOLUTE: Stub = stub(&[0xe51f_f004, 0], &[(4, arm::ABS32, 0)], &[(0, Some(Mode::A32)), (4, None)]);
/// `ldr ip, 1f; add pc, pc, ip; 1: .word target - . - 4`
const V4_RELATIVE: Stub =
    stub(&[0xe59f_c000, 0xe08f_f00c, 0], &[(8, arm::REL32, -4)], &[(0, Some(Mode::A32)), (8, None)]);

/// The bytes of a number, from the highest, as the first byte of an instruction in each of four words.
const fn bytewise(at: usize) -> [(usize, RelocKind, i64); 4] {
    [
        (at, arm::THM_ALU_ABS_G3, 0),
        (at + 4, arm::THM_ALU_ABS_G2_NC, 0),
        (at + 8, arm::THM_ALU_ABS_G1_NC, 0),
        (at + 12, arm::THM_ALU_ABS_G0_NC, 0),
    ]
}

/// Arm code that builds a number with `mov ip, ...` and three of `orr ip, ip, ...`, and goes on with these words.
macro_rules! through_ip {
    ($($word:literal),*) => {
        stub(&[0xe3a0_c400, 0xe38c_c800, 0xe38c_cc00, 0xe38c_c000, $($word),*], &bytewise(0), A32)
    };
}
/// `bx ip`
const OLD_ARM_PURE_ABSOLUTE: Stub = through_ip!(0xe12f_ff1c);
/// `add ip, pc, ip; bx ip`
const OLD_ARM_PURE_RELATIVE: Stub = Stub { counts_from: Some(24), ..through_ip!(0xe08f_c00c, 0xe12f_ff1c) };
/// `mov pc, ip`
const V4_PURE_ABSOLUTE: Stub = through_ip!(0xe1a0_f00c);
/// `add pc, pc, ip`
const V4_PURE_RELATIVE: Stub = Stub { counts_from: Some(24), ..through_ip!(0xe08f_f00c) };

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
/// `push {r0, r1}; ldr r0, 1f; str r0, [sp, #4]; pop {r0, pc}; 1: .word target`
const V6M_ABSOLUTE: Stub =
    stub(&[0x4801_b403, 0xbd01_9001, 0], &[(8, arm::ABS32, 0)], &[(0, Some(Mode::T32)), (8, None)]);
/// `push {r0}; ldr r0, 1f; mov ip, r0; pop {r0}; add pc, ip; nop; 1: .word target - .`
const V6M_RELATIVE: Stub = stub(
    &[0x4802_b401, 0xbc01_4684, 0x46c0_44e7, 0],
    &[(12, arm::REL32, 0)],
    &[(0, Some(Mode::T32)), (12, None)],
);
/// `lsls r0, r0, #8; adds r0, ...`
const NEXT_BYTE: u32 = 0x3000_0200;
/// `push {r0, r1}; movs r0, ...`, three more bytes, and `str r0, [sp, #4]; pop {r0, pc}`
const V6M_PURE_ABSOLUTE: Stub =
    stub(&[0x2000_b403, NEXT_BYTE, NEXT_BYTE, NEXT_BYTE, 0xbd01_9001], &bytewise(2), T32);
/// `push {r0}; movs r0, ...`, three more bytes, and `mov ip, r0; pop {r0}; add pc, ip`
const V6M_PURE_RELATIVE: Stub = Stub {
    spare: 2,
    counts_from: Some(24),
    ..stub(&[0x2000_b401, NEXT_BYTE, NEXT_BYTE, NEXT_BYTE, 0xbc01_4684, 0x44e7], &bytewise(2), T32)
};

/// What a branch asks of its veneer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Journey {
    /// The branch's instruction set.
    pub from: Mode,
    pub to_thumb: bool,
    /// The branch is in execute-only code, so the memory around it may not be readable.
    pub is_pure: bool,
}

pub(crate) fn veneer(link: &Link, Journey { from, to_thumb, is_pure }: Journey) -> Option<Stub> {
    let (platform, options) = (&link.platform, &link.options);
    let (absolute, relative) = match (from, is_pure) {
        (Mode::Custom(_), _) => return None,
        (Mode::A64, false) => (A64_ABSOLUTE, A64_RELATIVE),
        (Mode::A64, true) => (A64_PURE, A64_RELATIVE),
        (Mode::A32, _) if platform.has_movw => (ARM_ABSOLUTE, ARM_RELATIVE),
        (Mode::T32, _) if platform.has_movw => (THUMB_ABSOLUTE, THUMB_RELATIVE),
        (Mode::T32, false) if platform.m_profile => (V6M_ABSOLUTE, V6M_RELATIVE),
        (Mode::T32, true) if platform.m_profile => (V6M_PURE_ABSOLUTE, V6M_PURE_RELATIVE),
        // Only Thumb code shows that the processor has `bx`.
        (_, false) if to_thumb => (OLD_ARM_ABSOLUTE, OLD_ARM_RELATIVE),
        (_, true) if to_thumb => (OLD_ARM_PURE_ABSOLUTE, OLD_ARM_PURE_RELATIVE),
        (_, false) => (V4_ABSOLUTE, V4_RELATIVE),
        (_, true) => (V4_PURE_ABSOLUTE, V4_PURE_RELATIVE),
    };
    let moves = options.is_position_independent() || options.layout.pic_veneers || options.is_windows();
    let stub = if moves { relative } else { absolute };
    Some(Stub { leaves_thumb: from == Mode::T32 && stub.modes[0] == A32[0], ..stub })
}
