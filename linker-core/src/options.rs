//! What a link is asked to do.

use std::sync::Arc;

use addend_isa::{Arch, Format, Target};
use addend_syntax::{Severity, Span};

use crate::script::{Script, Sort};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OutputKind {
    #[default]
    Executable,
    Pie,
    Shared,
}

/// Says whether something outside the link, such as a C file, may define a name.
pub type NameFilter = Arc<dyn Fn(&str) -> bool + Send + Sync>;

#[derive(Clone, Default)]
pub struct LinkOptions {
    pub target: Target,
    pub output: OutputKind,
    /// A symbol or an address. It overrides a script's `ENTRY`.
    pub entry: Option<String>,
    pub scripts: Vec<Arc<Script>>,
    /// Where the program is declared: the place for a diagnostic that has no better one.
    pub origin: Option<Span>,
    /// The undefined names that are not errors. A link that leaves any of them has no image.
    pub may_be_undefined: Option<NameFilter>,
    /// Some inputs are missing, so sizes are lower bounds and only what is certain is reported.
    pub lower_bounds: bool,
    pub gc_sections: bool,
    /// Names to treat as used, and those among them that must also be defined.
    pub undefined: Vec<String>,
    pub required: Vec<String>,
    pub wrap: Vec<String>,
    pub allow_multiple_definition: bool,
    /// Undefined symbols count as 0, with no error.
    pub ignore_undefined: bool,
    pub layout: LayoutOptions,
    pub dynamic: DynamicOptions,
    pub contents: ContentOptions,
    pub windows: WindowsOptions,
}

#[derive(Clone, Debug, Default)]
pub struct LayoutOptions {
    pub image_base: Option<u64>,
    /// Fixed addresses for output sections, by name.
    pub section_starts: Vec<(String, u64)>,
    pub max_page_size: Option<u64>,
    pub common_page_size: Option<u64>,
    /// `-n`: segments are not aligned to pages, and the headers are not loaded.
    pub unpaged: bool,
    /// `-N`: code is writable.
    pub writable_text: bool,
    /// Code has pages to itself.
    pub separate_code: bool,
    pub no_relro: bool,
    /// With none, the stack is executable only if an input asks for that.
    pub executable_stack: Option<bool>,
    pub stack_size: u64,
    /// The order of input sections that a script does not sort.
    pub sort: Option<Sort>,
    /// How to report a section that the script does not mention.
    pub orphans: Option<Severity>,
    pub allow_overlap: bool,
    pub pic_veneers: bool,
    /// Whether Arm's exception tables point straight at types, and not through the GOT. Bare metal does.
    pub direct_type_references: Option<bool>,
    /// Work around erratum 843419 of the Cortex-A53.
    pub fix_cortex_a53: bool,
    /// Replace each `bx` that `R_ARM_V4BX` marks, since Armv4 has none.
    pub fix_v4_bx: bool,
}

#[derive(Clone, Debug, Default)]
pub struct DynamicOptions {
    /// With none, a program that uses a shared library gets the usual loader of its target.
    pub interpreter: Option<String>,
    pub soname: Option<String>,
    pub run_paths: Vec<String>,
    /// Write `DT_RPATH` and not `DT_RUNPATH`.
    pub old_run_path: bool,
    pub export_all: bool,
    /// Patterns of further names to export.
    pub exports: Vec<String>,
    /// Archives whose symbols are not exported, or `ALL`.
    pub hidden_archives: Vec<String>,
    /// A shared library's references to its own symbols, or its own functions, cannot be preempted.
    pub symbolic: bool,
    pub symbolic_functions: bool,
    /// The same, for all but the names in `exports`.
    pub only_listed_are_preemptible: bool,
    /// A shared library must define all that it uses, as a program must.
    pub no_undefined: bool,
    pub allow_text_relocations: bool,
    pub bind_now: bool,
    pub sysv_hash: bool,
    /// Further bits of `DT_FLAGS_1`.
    pub flags: u64,
}

#[derive(Clone, Debug, Default)]
pub struct ContentOptions {
    pub strip_debug: bool,
    pub strip_symbols: bool,
    pub strip_locals: bool,
    /// Merge equal strings of debug sections too, which only an output file gains from.
    pub merge_debug_strings: bool,
    pub eh_frame_header: bool,
    pub build_id: Option<BuildId>,
    /// The number that tells a UF2 boot loader which chips the file is for.
    pub uf2_family: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BuildId {
    /// This many bytes, derived from the output.
    Hash(usize),
    Fixed(Vec<u8>),
}

#[derive(Clone, Debug, Default)]
pub struct WindowsOptions {
    /// The number of a subsystem. With none, the program is a console one.
    pub subsystem: Option<u16>,
}

impl DynamicOptions {
    /// Takes in the file of `--dynamic-list`.
    pub fn add_list(&mut self, list: &Script) {
        let patterns = list.commands.versions.iter().flat_map(|version| &version.patterns);
        self.exports
            .extend(patterns.filter(|pattern| pattern.global).map(|pattern| pattern.glob.text.to_string()));
        self.only_listed_are_preemptible = true;
    }
}

impl LinkOptions {
    pub fn is_position_independent(&self) -> bool {
        self.output != OutputKind::Executable
    }

    pub(crate) fn is_windows(&self) -> bool {
        self.target.format() == Format::Coff
    }

    pub(crate) fn max_page_size(&self) -> u64 {
        let usual = if self.target.custom().is_some() { 1 } else { 0x10000 };
        if self.layout.unpaged { 1 } else { self.layout.max_page_size.unwrap_or(usual) }
    }

    pub(crate) fn common_page_size(&self) -> u64 {
        self.layout.common_page_size.unwrap_or(0x1000).min(self.max_page_size())
    }

    pub(crate) fn image_base(&self) -> u64 {
        self.layout.image_base.unwrap_or(match self.target.arch {
            _ if self.is_windows() => 0x1_4000_0000,
            _ if self.is_position_independent() => 0,
            Arch::AArch64 => 0x40_0000,
            Arch::Arm => 0x1_0000,
            Arch::Custom(custom) => custom.settings.origin,
        })
    }
}
