//! What the processor that runs the program can be trusted with, going by what the inputs were built for.

use std::sync::LazyLock;

use addend_isa::reloc::{Formula, Reloc, Relocs, arm};
use addend_isa::{Arch, Os};

use super::{BlockIndex, Fate, Link};
use crate::codes;
use crate::formats::elf::ATTRIBUTES;
use crate::formats::elf::attributes::Attributes;
use crate::graph::{Block, BlockFlags, Object};

#[derive(Clone, Debug, Default)]
pub(crate) struct Platform {
    /// Thumb only.
    pub m_profile: bool,
    pub has_blx: bool,
    pub has_movw: bool,
    /// Whether a Thumb `bl` reaches 16 MiB, and not just 4.
    pub has_long_bl: bool,
    pub hard_float: Option<bool>,
    /// AArch64's feature bits that every input has, such as [`BTI`].
    pub features: u32,
    pub executable_stack: bool,
}

/// Every indirect branch lands on a `bti` instruction.
pub(crate) const BTI: u32 = 1;
pub(crate) const FEATURE_PROPERTY: u32 = 0xc000_0000;
const PROPERTY_NOTE: &str = ".note.gnu.property";

/// Arm's relocations, where `R_ARM_TARGET2` is a plain distance.
static DIRECT_TYPE_REFERENCES: LazyLock<Relocs> = LazyLock::new(|| {
    let direct = |row: &Reloc| {
        if row.kind == arm::TARGET2 { Reloc { formula: Formula::RELATIVE, ..*row } } else { *row }
    };
    Relocs::new(Arch::Arm.relocs().rows().iter().map(direct).collect())
});

impl Platform {
    /// Takes in an architecture version such as `v7em`.
    fn admit(&mut self, version: &str) {
        let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| version.starts_with(prefix));
        let thumb2 = !is(&["v4", "v5", "v6"]) || is(&["v6t2"]);
        self.m_profile |= version.contains('m');
        self.has_blx |= !is(&["v4"]);
        self.has_movw |= thumb2;
        self.has_long_bl |= thumb2 || version.contains('m');
    }
}

impl Link {
    /// Reads the sections that speak to the linker, and drops those that do not belong in the output.
    pub(super) fn detect_platform(&mut self) {
        let mut platform = Platform::default();
        let (mut dropped, mut described) = (Vec::new(), Vec::new());
        let strip_debug = self.options.contents.strip_debug;
        for (index, block) in self
            .kept_blocks()
            .filter(|(_, block)| !block.flags.contains(BlockFlags::ALLOC) || block.name == PROPERTY_NOTE)
        {
            if block.kind == ATTRIBUTES && self.options.target.arch == Arch::Arm {
                described.push((index, Attributes::read(block.bytes())));
            }
            let is_stack_note = block.name == ".note.GNU-stack";
            platform.executable_stack |= is_stack_note && block.flags.contains(BlockFlags::EXECUTE);
            if is_stack_note
                || is_for_linker(block)
                || self.options.is_windows()
                || strip_debug && block.name.starts_with(".debug")
            {
                dropped.push(index);
            }
        }
        dropped.into_iter().for_each(|index| self.placed_mut(index).fate = Fate::Dropped);
        match self.options.target.arch {
            Arch::AArch64 => {
                // Embedded bytes and lists of addresses have no say in what is true of the code.
                let has_say =
                    |block: &Block| block.flags.contains(BlockFlags::EXECUTE) || block.name == PROPERTY_NOTE;
                let inputs = self.files.iter().filter(|file| file.unit.object.blocks.iter().any(has_say));
                let all = inputs
                    .map(|file| features(&file.unit.object))
                    .try_fold(u32::MAX, |all, own| Some(all & own).filter(|all| *all != 0));
                platform.features = all.filter(|all| *all != u32::MAX).unwrap_or(0);
            }
            Arch::Arm => self.merge_attributes(&mut platform, &described),
            Arch::Custom(custom) if self.options.is_position_independent() => {
                let message =
                    "a program for a described processor is static: it cannot be a PIE or a shared library";
                let span = self.options.origin.unwrap_or(addend_syntax::Span::new(custom.source.id, 0..0));
                self.diagnostics.push(addend_syntax::Diagnostic::error(
                    crate::codes::BAD_INPUT,
                    span,
                    message,
                ));
            }
            Arch::Custom(_) => {}
        }
        platform.executable_stack = self.options.layout.executable_stack.unwrap_or(platform.executable_stack);
        let is_bare = platform.m_profile || self.options.target.os == Os::None;
        if self.options.target.arch == Arch::Arm
            && self.options.layout.direct_type_references.unwrap_or(is_bare)
        {
            self.relocs = &DIRECT_TYPE_REFERENCES;
        }
        self.platform = platform;
    }

    /// Whether an operating system maps the program's pages.
    pub fn is_hosted(&self) -> bool {
        self.options.target.os != Os::None && !self.platform.m_profile && self.layout.regions.is_empty()
    }

    fn merge_attributes(&mut self, platform: &mut Platform, described: &[(BlockIndex, Attributes)]) {
        let mut versions =
            described.iter().filter_map(|(_, attributes)| attributes.version_name()).peekable();
        if versions.peek().is_none() {
            platform.admit(self.options.target.version());
        }
        versions.for_each(|version| platform.admit(version));
        platform.m_profile |= self.options.target.is_m_profile();

        let conventions = described
            .iter()
            .filter_map(|(index, attributes)| Some((self.placed(*index).file, attributes.hard_float?)));
        let conventions: Vec<(u32, bool)> = conventions.collect();
        if let Some(&(first, hard)) = conventions.first() {
            platform.hard_float = Some(hard);
            if let Some(&(other, _)) = conventions.iter().find(|(_, own)| *own != hard) {
                let registers = |hard| if hard { "floating-point" } else { "core" };
                let message = format!(
                    "it passes floating-point arguments in {} registers, but {} uses {} registers",
                    registers(!hard),
                    self.file_name(first),
                    registers(hard)
                );
                self.diagnostics.push(self.error_in(other, Default::default(), codes::BAD_INPUT, message));
            }
        }
        // The output is described by the input that asks the most of the processor.
        let rank = |attributes: &Attributes| {
            let is_more_than_baseline = attributes.version_name() != Some("v6m");
            (is_more_than_baseline, attributes.version, attributes.hard_float, attributes.is_cortex_m7())
        };
        if let Some((index, _)) = described.iter().rev().max_by_key(|(_, attributes)| rank(attributes)) {
            self.placed_mut(*index).fate = Fate::Live;
        }
    }
}

fn is_for_linker(block: &Block) -> bool {
    block.kind == ATTRIBUTES
        || block.flags.contains(BlockFlags::EXCLUDE)
        || [PROPERTY_NOTE, ".gnu.warning", ".gnu.lto_", ".gnu_debuglink"]
            .iter()
            .any(|prefix| block.name.starts_with(prefix))
}

/// The feature bits in an object's property note.
fn features(object: &Object) -> u32 {
    let Some(note) = object.blocks.iter().find(|block| block.name == PROPERTY_NOTE) else { return 0 };
    let words: Vec<u32> = note.bytes().as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
    // Properties are aligned to 8 bytes, and this one holds a single word.
    words.windows(3).step_by(2).find(|words| words[..2] == [FEATURE_PROPERTY, 4]).map_or(0, |words| words[2])
}
