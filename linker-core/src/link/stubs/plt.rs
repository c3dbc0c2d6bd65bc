//! The stubs of procedure linkage tables, each of which jumps through a slot.

use addend_isa::reloc::{aarch64 as a64, arm};
use addend_isa::{Arch, Mode, RelocKind};

use super::{A64, BTI_C, Stub, stub};
use crate::link::Link;
use crate::link::platform::BTI;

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
