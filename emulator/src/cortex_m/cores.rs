//! Which Cortex-M an image is for, and what sets that one apart.

use addend_linker_core::Image;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Core {
    M0,
    M3,
    M4,
    M7,
    M23,
    M33,
    M55,
}

impl Core {
    /// The usual processor of the image's architecture. The M4 and the M7 share theirs.
    pub fn of(image: &Image) -> Core {
        match image.target.version() {
            version if version.starts_with("v6") => Core::M0,
            version if version.starts_with("v8m.base") => Core::M23,
            version if version.starts_with("v8.1") => Core::M55,
            version if version.starts_with("v8") => Core::M33,
            _ if image.is_for_cortex_m7() => Core::M7,
            version if version.starts_with("v7e") => Core::M4,
            _ => Core::M3,
        }
    }

    /// What CPUID reads as.
    pub fn identity(self) -> u32 {
        match self {
            Core::M0 => 0x410c_c200,
            Core::M3 => 0x412f_c231,
            Core::M4 => 0x410f_c241,
            Core::M7 => 0x411f_c272,
            Core::M23 => 0x411c_d200,
            Core::M33 => 0x410f_d214,
            Core::M55 => 0x411f_d221,
        }
    }

    /// Such a processor faults on every unaligned access, and has four priorities.
    pub fn is_baseline(self) -> bool {
        matches!(self, Core::M0 | Core::M23)
    }

    pub fn has_bit_bands(self) -> bool {
        matches!(self, Core::M3 | Core::M4)
    }
}
