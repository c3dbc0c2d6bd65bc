//! Build attributes: what `.ARM.attributes` tells a linker about the processor and the calling convention.
//!
//! The tags and their values are those of Arm's addenda to the ABI.

use std::collections::BTreeMap;

use addend_isa::{ArmCore, Features, Format};
use addend_linker_core::graph::BlockKind;
use addend_syntax::Loc;

use crate::assembler::Assembler;
use crate::directives::target::unknown_feature;
use crate::directives::{Directive, directive};
use crate::leb128::push_unsigned;
use crate::problem::Result;
use crate::sections::{Attributes, SectionKey};
use crate::text::{Cursor, show};

pub const DIRECTIVES: &[Directive] = &[
    directive(
        ".eabi_attribute",
        "tag, value",
        "Records a build attribute, by its number or its `Tag_` name.",
        |a, c| a.attribute(c),
    ),
    directive(
        ".object_arch",
        "name",
        "Records an architecture in the object, whichever is in use.",
        |a, c| a.object_architecture(c),
    ),
];

#[rustfmt::skip]
const TAGS: &[(&str, u64)] = &[
    ("Tag_CPU_raw_name", 4), ("Tag_CPU_name", CPU_NAME), ("Tag_CPU_arch", CPU_ARCH), ("Tag_CPU_arch_profile", 7),
    ("Tag_ARM_ISA_use", 8), ("Tag_THUMB_ISA_use", 9), ("Tag_FP_arch", 10), ("Tag_VFP_arch", 10),
    ("Tag_WMMX_arch", 11), ("Tag_Advanced_SIMD_arch", 12), ("Tag_PCS_config", 13), ("Tag_ABI_PCS_R9_use", 14),
    ("Tag_ABI_PCS_RW_data", 15), ("Tag_ABI_PCS_RO_data", 16), ("Tag_ABI_PCS_GOT_use", 17),
    ("Tag_ABI_PCS_wchar_t", 18), ("Tag_ABI_FP_rounding", 19), ("Tag_ABI_FP_denormal", 20),
    ("Tag_ABI_FP_exceptions", 21), ("Tag_ABI_FP_user_exceptions", 22), ("Tag_ABI_FP_number_model", 23),
    ("Tag_ABI_align_needed", 24), ("Tag_ABI_align8_needed", 24), ("Tag_ABI_align_preserved", 25),
    ("Tag_ABI_align8_preserved", 25), ("Tag_ABI_enum_size", 26), ("Tag_ABI_HardFP_use", 27), ("Tag_ABI_VFP_args", 28),
    ("Tag_ABI_WMMX_args", 29), ("Tag_ABI_optimization_goals", 30), ("Tag_ABI_FP_optimization_goals", 31),
    ("Tag_compatibility", COMPATIBILITY), ("Tag_CPU_unaligned_access", 34), ("Tag_FP_HP_extension", 36),
    ("Tag_VFP_HP_extension", 36), ("Tag_ABI_FP_16bit_format", 38), ("Tag_MPextension_use", 42), ("Tag_DIV_use", 44),
    ("Tag_DSP_extension", 46), ("Tag_MVE_arch", 48), ("Tag_PAC_extension", 50), ("Tag_BTI_extension", 52),
    ("Tag_nodefaults", 64), ("Tag_also_compatible_with", 65), ("Tag_T2EE_use", 66), ("Tag_conformance", CONFORMANCE),
    ("Tag_Virtualization_use", 68), ("Tag_BTI_use", 74), ("Tag_PACRET_use", 76),
];
const CPU_NAME: u64 = 5;
const CPU_ARCH: u64 = 6;
const COMPATIBILITY: u64 = 32;
const CONFORMANCE: u64 = 67;

/// Each tag that follows from the processor, and its value for the first set of features that is there.
#[rustfmt::skip]
const IMPLIED: &[(u64, &[(&str, u64)])] = &[
    (CPU_ARCH, &[
        ("armv8.1-m.main", 21), ("armv8-m.main", 17), ("armv8-m.base", 16), ("armv7e-m", 13), ("armv9-a", 22),
        ("armv8-r", 15), ("armv8", 14), ("armv7", 10), ("armv6-m", 12), ("armv6t2", 8), ("armv6kz", 7), ("armv6k", 9),
        ("armv6", 6), ("armv5tej", 5), ("armv5te", 4), ("armv5t", 3), ("armv4t", 2), ("armv4", 1),
    ]),
    (7, &[("armv6-m", b'M' as u64), ("armv7-r", b'R' as u64), ("armv7-a", b'A' as u64)]),
    (8, &[("armv4", 1)]),
    (9, &[("armv8-m.base", 3), ("thumb2", 2), ("armv4t", 1), ("armv6-m", 1)]),
    (10, &[("fp-armv8 d32", 7), ("fp-armv8", 8), ("vfp4 d32", 5), ("vfp4", 6), ("vfp3 d32", 3), ("vfp3", 4), ("vfp2", 2)]),
    (12, &[("neon armv8.1-a", 4), ("neon fp-armv8", 3), ("neon vfp4", 2), ("neon", 1)]),
    (27, &[("fp64", 0), ("vfp2", 1)]),
    (36, &[("fp16conv", 1)]),
    (42, &[("mp", 1)]),
    (44, &[("armv8", 0), ("hwdiv-arm", 2)]),
    (46, &[("armv8-m.main dsp", 1)]),
    (48, &[("mve.fp", 2), ("mve", 1)]),
    (50, &[("pacbti", 2)]),
    (52, &[("pacbti", 2)]),
    (68, &[("sec virt", 3), ("virt", 2), ("sec", 1)]),
];

#[derive(Clone, Default)]
pub struct Explicit {
    /// Each value as it is stored.
    values: BTreeMap<u64, Vec<u8>>,
    architecture: Option<ArmCore>,
}

fn implied(core: &ArmCore, values: &[(&str, u64)]) -> Option<Vec<u8>> {
    let (_, value) =
        values.iter().find(|(features, _)| features.split(' ').all(|name| core.declares(name)))?;
    (*value != 0).then(|| vec![*value as u8])
}

/// Puts the length of the whole after `head`.
fn sized(head: &[u8], body: &[u8]) -> Vec<u8> {
    [head, &((head.len() + 4 + body.len()) as u32).to_le_bytes(), body].concat()
}

impl Assembler<'_> {
    fn attribute(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.token_start();
        let tag = match cursor.text[start..].starts_with(b"Tag_")
            && self.symbols.find(cursor.clone().word().0).is_none()
        {
            true => cursor.choice("a build attribute", TAGS)?,
            false => self.number_in(cursor, "the tag", 4..=u32::MAX.into())? as u64,
        };
        let (is_text, mut value) =
            (matches!(tag, 4 | CPU_NAME) || tag > COMPATIBILITY && tag % 2 == 1, Vec::new());
        if !is_text {
            cursor.expect(b',')?;
            push_unsigned(&mut value, self.number_in(cursor, "the value", 0..=u32::MAX.into())? as u64);
        }
        if is_text || tag == COMPATIBILITY {
            cursor.expect(b',')?;
            value.extend(cursor.string()?.iter().chain(&[0]));
        }
        self.arm.attributes.values.insert(tag, value);
        Ok(())
    }

    fn object_architecture(&mut self, cursor: &mut Cursor) -> Result {
        let ((name, loc), mut core) = (cursor.field(), self.core().clone());
        core.set_architecture(&show(name)).map_err(|unknown| unknown_feature(unknown, &show(name), loc))?;
        self.arm.attributes.architecture = Some(core);
        Ok(())
    }

    pub(super) fn write_attributes(&mut self) {
        let Explicit { values: explicit, architecture } = std::mem::take(&mut self.arm.attributes);
        let (core, mut values) = (self.core().clone(), BTreeMap::new());
        // A triple with no version says nothing of the processor, and a guess would mislead the linker.
        if core.accepted() != Features::ALL || self.target.is_hard_float() || architecture.is_some() {
            let of_tag = |tag| architecture.as_ref().filter(|_| tag == CPU_ARCH).unwrap_or(&core);
            values.extend(
                IMPLIED.iter().filter_map(|(tag, values)| Some((*tag, implied(of_tag(*tag), values)?))),
            );
            let name =
                core.name().strip_prefix("armv").map_or_else(|| core.name().to_owned(), str::to_uppercase);
            values.insert(CPU_NAME, [name.as_bytes(), &[0]].concat());
        }
        values.extend(explicit);
        if values.is_empty() || self.format != Format::Elf {
            return;
        }
        let mut tags = Vec::new();
        for (tag, value) in values.remove_entry(&CONFORMANCE).into_iter().chain(values) {
            push_unsigned(&mut tags, tag);
            tags.extend(value);
        }
        let of_vendor = sized(&[], &[b"aeabi\0", &sized(&[1], &tags)[..]].concat());
        let key = SectionKey { name: ".ARM.attributes".into(), ..SectionKey::default() };
        // A file may spell the whole section out.
        if self.sections.find(&key).is_none() {
            let attributes = Attributes { kind: BlockKind::Other(0x7000_0003), ..Attributes::default() };
            let section = self.sections.open(key, attributes, Loc::default());
            self.at_end_of(section, |this| this.emit(&[b"A", &of_vendor[..]].concat()));
        }
    }
}
