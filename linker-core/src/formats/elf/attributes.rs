//! The few of Arm's build attributes that change a link: see Arm's addenda to the ABI.

use addend_isa::Target;
use object::elf::Tag_File;
use object::read::elf::AttributesSection;
use object::{LittleEndian as LE, Result};

use super::Header32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Attributes {
    /// `Tag_CPU_arch`, an index into [`VERSIONS`].
    pub version: Option<u8>,
    pub m_profile: bool,
    /// Whether floating-point arguments go in floating-point registers, where the file says.
    pub hard_float: Option<bool>,
    names_cortex_m7: bool,
    /// Whether the floating-point unit is Armv8's, which a Cortex-M calls FPv5.
    has_v8_floats: bool,
}

/// Each value of `Tag_CPU_arch`, as a triple spells it.
const VERSIONS: [&str; 23] = [
    "v4",
    "v4",
    "v4t",
    "v5t",
    "v5te",
    "v5tej",
    "v6",
    "v6kz",
    "v6t2",
    "v6k",
    "v7",
    "v6m",
    "v6m",
    "v7em",
    "v8a",
    "v8r",
    "v8m.base",
    "v8m.main",
    "v8.1a",
    "v8.2a",
    "v8.3a",
    "v8.1m.main",
    "v9a",
];

impl Attributes {
    /// Reads as much as makes sense: the section is advice, and a link can do without it.
    pub fn read(section: &[u8]) -> Attributes {
        let mut attributes = Attributes::default();
        attributes.read_from(section).ok();
        attributes
    }

    fn read_from(&mut self, section: &[u8]) -> Result<()> {
        let mut vendors = AttributesSection::<Header32>::new(LE, section)?.subsections()?;
        while let Some(vendor) = vendors.next()? {
            let mut scopes = vendor.subsubsections();
            while let Some(scope) =
                scopes.next()?.filter(|scope| vendor.vendor() == b"aeabi" && scope.tag() == Tag_File)
            {
                let mut reader = scope.attributes();
                while let Some(tag) = reader.read_tag()? {
                    let is_text = matches!(tag, 4 | 5) || tag > 32 && tag % 2 == 1;
                    let value = if is_text { 0 } else { reader.read_integer()? };
                    let text = if is_text || tag == 32 { reader.read_string()? } else { &[] };
                    match tag {
                        5 => self.names_cortex_m7 = text.eq_ignore_ascii_case(b"cortex-m7"),
                        6 => self.version = Some(value.min(VERSIONS.len() as u64 - 1) as u8),
                        7 => self.m_profile = value == u64::from(b'M'),
                        10 => self.has_v8_floats = value >= 7,
                        // Code that uses floating point and does not say how it passes it uses core registers.
                        23 if value > 0 => self.hard_float = self.hard_float.or(Some(false)),
                        28 => self.hard_float = (value < 2).then_some(value == 1),
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }

    /// The architecture version as a triple spells it, such as `v7em`.
    pub fn version_name(&self) -> Option<&'static str> {
        let name = VERSIONS[usize::from(self.version?)];
        Some(match name {
            "v7" if self.m_profile => "v7m",
            "v7" => "v7a",
            _ => name,
        })
    }

    /// GCC writes no processor's name, but no other Armv7-M processor has the M7's floating-point unit.
    pub fn is_cortex_m7(&self) -> bool {
        self.names_cortex_m7 || self.has_v8_floats && self.version_name() == Some("v7em")
    }

    pub fn target(&self, linux: bool) -> Target {
        let version = self.version_name().unwrap_or_default();
        let (state, system) = match (version.contains('m'), linux) {
            (true, _) => ("thumb", "none-eabi"),
            (false, true) => ("arm", "linux-gnueabi"),
            (false, false) => ("arm", "none-eabi"),
        };
        let float = if self.hard_float == Some(true) { "hf" } else { "" };
        format!("{state}{version}-{system}{float}").parse().expect("the triple is made of known parts")
    }
}
