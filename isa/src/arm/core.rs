//! The processor that a triple, flags and directives choose, and so which instructions there are.
//!
//! A triple leaves open every extension that its architecture allows. Naming an architecture leaves only
//! the floating-point unit open, and naming a core or a unit leaves nothing.

use smol_str::{SmolStr, format_smolstr};

use crate::{FeatureKind, FeatureTable, Features, Mode, Options, UnknownFeature};

/// All that the name of a floating-point unit settles.
const UNIT: &str = "vfp2 vfp3 fp16conv vfp4 fp-armv8 fp64 d32 neon aes sha2 crypto";
/// Extensions on top of a unit from Armv8 on.
const UNIT_EXTENSIONS: &str = "fp16 fp16fml dotprod bf16 i8mm mve.fp";

#[derive(Clone, Debug)]
pub struct ArmCore {
    table: &'static FeatureTable,
    /// Of the architecture or core.
    name: SmolStr,
    /// The unit that was named, and its features.
    fpu: Option<(SmolStr, Features)>,
    is_hard_float: bool,
    declared: Features,
    /// What nothing has asked for, and nothing has ruled out.
    open: Features,
}

impl ArmCore {
    /// The tables of both modes number their features alike, so this serves both.
    pub fn new(options: &Options) -> Result<ArmCore, UnknownFeature> {
        let mut core = ArmCore::of_triple(options);
        if let Some(name) = &options.march {
            core.set_architecture(name)?;
        }
        if let Some(name) = options.mcpu.as_ref() {
            let of_architecture = options.march.as_ref().map(|_| core.declared);
            core.set_cpu(name)?;
            core.declared = core.declared.with(of_architecture.unwrap_or_default());
        }
        if let Some(name) = options.mfpu.as_ref() {
            core.set_fpu(name)?;
        }
        Ok(core)
    }

    /// Ignores `-march`, `-mcpu` and `-mfpu`.
    pub fn of_triple(options: &Options) -> ArmCore {
        let mode = if options.start_mode() == Mode::T32 { Mode::T32 } else { Mode::A32 };
        let table = mode.isa().feature_table();
        let named = |name: &str| table.named(FeatureKind::Architecture, name);
        let is_hard_float = options.target.is_hard_float();
        let (declared, open) = match named(&format!("arm{}", options.target.version())) {
            Ok(declared) => (declared, table.allowed_beside(declared)),
            Err(_) => {
                let usual = if is_hard_float { "armv7-a" } else { "armv4t" };
                (named(usual).unwrap_or_default(), Features::ALL)
            }
        };
        let mut core = ArmCore { table, name: SmolStr::default(), fpu: None, is_hard_float, declared, open };
        core.name = core.architecture().into();
        core
    }

    /// Takes extensions too, as in `armv7e-m+fp`.
    pub fn set_architecture(&mut self, text: &str) -> Result<(), UnknownFeature> {
        self.choose(FeatureKind::Architecture, text)
    }

    pub fn set_cpu(&mut self, text: &str) -> Result<(), UnknownFeature> {
        if text == "generic" { Ok(()) } else { self.choose(FeatureKind::Cpu, text) }
    }

    fn choose(&mut self, kind: FeatureKind, text: &str) -> Result<(), UnknownFeature> {
        let mut parts = text.split('+').map(str::trim);
        let name = parts.next().unwrap_or_default();
        let own = self.table.named(kind, name)?;
        self.name = name.to_ascii_lowercase().into();
        self.declared = own.with(self.fpu.as_ref().map(|(_, unit)| *unit).unwrap_or_default());
        self.open = if kind == FeatureKind::Cpu { Features::default() } else { self.allowed_unit() };
        // GNU as keeps the unit that a hard-float triple comes with, whatever core is named.
        if self.is_hard_float && self.fpu.is_none() && !self.is_m_profile() {
            self.open = self.open.with(self.table.named(FeatureKind::Fpu, "vfpv3-d16")?);
        }
        parts.try_for_each(|change| self.extend(change))
    }

    pub fn set_fpu(&mut self, name: &str) -> Result<(), UnknownFeature> {
        if name == "auto" {
            return Ok(());
        }
        let unit = self.table.named(FeatureKind::Fpu, name)?;
        let mut replaced = self.bits(UNIT);
        if !self.table.has(unit, "fp-armv8") {
            replaced = replaced.with(self.bits(UNIT_EXTENSIONS));
        }
        if !self.declares("mve") {
            replaced = replaced.with(self.bits("fpregs"));
        }
        self.declared = self.declared.without(replaced).with(unit);
        if self.open != Features::ALL {
            self.open = self.open.without(replaced);
        }
        self.fpu = Some((name.to_ascii_lowercase().into(), unit));
        Ok(())
    }

    /// Turns an extension on, or with `no` before its name, off.
    pub fn extend(&mut self, change: &str) -> Result<(), UnknownFeature> {
        let change = change.to_ascii_lowercase();
        // What these mean depends on the architecture.
        let change = match change.as_str() {
            "fp" | "fp.sp" | "fp.dp" | "simd" => {
                let precision = if change == "fp.dp" || !self.is_m_profile() { "fp64" } else { "vfp2" };
                let width = if change == "simd" { "neon" } else { precision };
                let version = [
                    ("armv8-m.main", "fp-armv8"),
                    ("armv8", "fp-armv8"),
                    ("armv6-m", "vfp4"),
                    ("armv7", "vfp3"),
                ];
                let version =
                    version.iter().find(|(from, _)| self.declares(from)).map_or("vfp2", |found| found.1);
                let half = self.declares("armv8.1-m.main").then_some("fp16");
                return [width, version].into_iter().chain(half).try_for_each(|name| self.extend(name));
            }
            "nofp" => "novfp2",
            "nofp.dp" => "nofp64",
            "nosimd" => "noneon",
            "fp16" if !self.declares("armv8") && !self.is_m_profile() && self.open != Features::ALL => {
                "fp16conv"
            }
            other => other,
        };
        match self.table.extend(self.declared, change) {
            Ok(declared) => self.declared = declared,
            // GCC takes the name of a unit as an extension.
            Err(unknown) => {
                let unit = self.table.named(FeatureKind::Fpu, change).map_err(|_| unknown)?;
                self.declared = self.declared.with(unit);
            }
        }
        if change.starts_with("no") && self.open != Features::ALL {
            self.open = self.table.extend(self.open, change)?;
        }
        Ok(())
    }

    /// What assembles.
    pub fn accepted(&self) -> Features {
        self.declared.with(self.open)
    }

    /// What the processor is known to have, for choosing between encodings and describing the object.
    pub fn declared(&self) -> Features {
        self.declared
    }

    pub fn accepts(&self, feature: &str) -> bool {
        self.table.has(self.accepted(), feature)
    }

    pub fn declares(&self, feature: &str) -> bool {
        self.table.has(self.declared, feature)
    }

    pub fn is_m_profile(&self) -> bool {
        self.declares("armv6-m")
    }

    /// Whether the processor can run code of this mode.
    pub fn has_mode(&self, mode: Mode) -> bool {
        match mode {
            Mode::A32 => self.accepts("armv4"),
            Mode::T32 => self.accepts("armv4t") || self.is_m_profile(),
            Mode::A64 | Mode::Custom(_) => false,
        }
    }

    /// The latest that the processor has, such as `armv7e-m`.
    pub fn architecture(&self) -> &'static str {
        let all = self.table.members(self.declared).filter(|(kind, _)| *kind == FeatureKind::Architecture);
        all.last().map_or("armv4", |(_, name)| name)
    }

    /// Of the core if one was named, or else of the architecture.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// For a message about something that needs `feature`: names the unit too, if that is what lacks it.
    pub fn describe(&self, feature: &str) -> SmolStr {
        let of_unit = self.bits(UNIT).with(self.bits(UNIT_EXTENSIONS)).with(self.bits("fpregs"));
        match &self.fpu {
            Some((fpu, _)) if self.table.has(of_unit, feature) => format_smolstr!("{} with {fpu}", self.name),
            _ => self.name.clone(),
        }
    }

    fn allowed_unit(&self) -> Features {
        let others = Features::ALL.without(self.bits(UNIT).with(self.bits(UNIT_EXTENSIONS)));
        let others = others.without(self.bits("fpregs")).with(self.bits("mve.fp"));
        self.table.allowed_beside(self.declared).without(others)
    }

    fn bits(&self, names: &str) -> Features {
        names.split(' ').filter_map(|name| self.table.bit(name)).fold(Features::default(), Features::with)
    }
}
