//! The instruction sets that are built in.

use std::sync::LazyLock;

use super::{FeatureKind, Features, Isa, UnknownFeature};
use crate::{Arch, ArmCore, Mode, Options};

macro_rules! tables {
    ($($file:literal)*) => {
        LazyLock::new(|| {
            let text = concat!($(include_str!(concat!("../../tables/", $file, ".isa"))),*);
            Isa::parse(text).expect("the built-in tables are tested")
        })
    };
}

// Where two rows fit one instruction the first wins, so the commonest come first.
static A64: LazyLock<Isa> = tables!(
    "a64/features" "a64/registers" "a64/integer" "a64/memory" "a64/branch" "a64/float"
    "a64/simd" "a64/simd-moves" "a64/simd-float" "a64/crypto" "a64/atomic" "a64/system"
    "a64/system-registers"
    "sve/operands" "sve/integer" "sve/permute" "sve/predicate" "sve/sve2" "sve/float" "sve/memory"
    "sme/tiles" "sme/array" "sme/groups"
);
static A32: LazyLock<Isa> = tables!(
    "arm/features" "arm/registers" "arm/meanings" "a32/integer" "a32/memory" "a32/system"
    "arm/float" "arm/neon" "arm/neon-memory" "arm/coprocessor"
);
static T32: LazyLock<Isa> = tables!(
    "arm/features" "arm/registers" "arm/meanings" "t32/narrow" "t32/m-profile" "t32/integer" "t32/memory" "t32/system"
    "arm/float" "arm/neon" "arm/neon-memory" "t32/mve" "t32/mve-memory" "arm/coprocessor" "t32/custom"
);

impl Mode {
    pub fn isa(self) -> &'static Isa {
        match self {
            Mode::A64 => &A64,
            Mode::A32 => &A32,
            Mode::T32 => &T32,
            Mode::Custom(custom) => &custom.design().isa,
        }
    }
}

impl Isa {
    /// What the flags allow: everything, unless they name an architecture or a core.
    pub fn features(&self, options: &Options) -> Result<Features, UnknownFeature> {
        if self.arch == Some(Arch::Arm) {
            return ArmCore::new(options).map(|core| core.accepted());
        }
        let named = |kind, name: &Option<smol_str::SmolStr>| {
            name.as_ref().map(|name| self.features.named(kind, name)).transpose()
        };
        let (architecture, cpu) =
            (named(FeatureKind::Architecture, &options.march)?, named(FeatureKind::Cpu, &options.mcpu)?);
        Ok(architecture.into_iter().chain(cpu).reduce(Features::with).unwrap_or(Features::ALL))
    }
}
