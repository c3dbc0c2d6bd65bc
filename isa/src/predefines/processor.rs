//! The macros of Arm's C Language Extensions, which describe the architecture and its extensions.

use super::Macros;
use crate::{Arch, BranchProtection, Mode, Options};

pub fn define(macros: &mut Macros, options: &Options) {
    match options.target.arch {
        Arch::AArch64 => {
            macros.add("__aarch64__ __AARCH64EL__ __ARM_64BIT_STATE __ARM_ARCH_ISA_A64 __ARM_PCS_AAPCS64");
            macros.add("__ARM_ARCH=8 __ARM_ARCH_PROFILE='A' __ARM_FP=0xE __ARM_NEON __ARM_NEON_FP=0xE");
        }
        Arch::Arm => {
            macros
                .add("__arm __arm__ __ARMEL__ __ARM_32BIT_STATE __APCS_32__ __VFP_FP__ __REGISTER_PREFIX__=");
            macros.add_if(options.start_mode() == Mode::T32, "__thumb__ __THUMBEL__");
        }
    }
    branch_protection(macros, options.branch_protection);
}

fn branch_protection(macros: &mut Macros, protection: BranchProtection) {
    macros.add_if(protection.bti, "__ARM_FEATURE_BTI_DEFAULT");
    macros.add_if(protection.gcs, "__ARM_FEATURE_GCS_DEFAULT");
    if protection.pac_ret {
        let key = if protection.b_key { 2 } else { 1 };
        macros.set(
            "__ARM_FEATURE_PAC_DEFAULT",
            key | u8::from(protection.leaf) << 2 | u8::from(protection.pc) << 3,
        );
    }
}
