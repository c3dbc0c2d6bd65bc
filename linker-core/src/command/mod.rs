//! GNU ld's command line: what each option means. Finding and reading the files is the caller's job.

mod arguments;

use std::path::PathBuf;

use addend_isa::Target;
use addend_syntax::{Severity, SourceFile};

pub use arguments::expand;
use arguments::spellings;

use crate::options::BuildId;
use crate::script::{Sort, parse_number};
use crate::{LinkOptions, OutputFormat, OutputKind};

/// What is wrong with a command line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CommandError(pub String);

/// Options that cannot change what the program does: they tune the linker, or ask for what it does anyway.
const IGNORED: &str = "\
    ( ) start-group end-group EL X discard-locals g nostdlib relax no-relax no-undefined-version \
    undefined-version warn-section-align warn-shared-textrel warn-textrel warn-common no-warn-common \
    warn-once no-warn-mismatch no-warn-search-mismatch warn-execstack no-warn-execstack warn-rwx-segments \
    no-warn-rwx-segments no-enum-size-warning no-wchar-size-warning allow-shlib-undefined \
    no-allow-shlib-undefined no-copy-dt-needed-entries no-add-needed demangle no-demangle \
    color-diagnostics no-color-diagnostics no-threads no-fork no-keep-memory reduce-memory-overheads \
    sort-common check-sections target1-abs use-blx no-fix-cortex-a8 no-fix-arm1176 merge-exidx-entries no-merge-exidx-entries \
    apply-dynamic-relocs no-apply-dynamic-relocs d dc dp verbose cref no-omagic no-print-gc-sections \
    dynamicbase nxcompat high-entropy-va no-rosegment";
const IGNORED_WITH_VALUE: &str =
    "plugin plugin-opt flavor O rpath-link threads thread-count error-limit G compress-debug-sections";
const IGNORED_KEYWORDS: &str = "combreloc nocombreloc nopack-relative-relocs nostart-stop-gc";

/// Options that would change the result. They are listed so that `-emit-relocs` is not read as `-e mit-relocs`.
const REFUSED: &str = "\
    emit-relocs error-unresolved-symbols enable-non-contiguous-regions embedded-relocs unique \
    use-android-relr-tags long-plt load-address merge-constants mri-script Ur Tldata-segment \
    Trodata-segment";

/// The bits of `DT_FLAGS_1` that a `-z` keyword sets.
const LOADER_FLAGS: [(&str, u64); 7] = [
    ("global", 2),
    ("nodelete", 8),
    ("initfirst", 0x20),
    ("nodlopen", 0x40),
    ("origin", 0x80),
    ("interpose", 0x400),
    ("nodefaultlib", 0x800),
];

const EMULATIONS: [(&str, &str); 6] = [
    ("aarch64linux", "aarch64-linux-gnu"),
    ("aarch64elf", "aarch64-none-elf"),
    ("armelf_linux_eabi", "arm-linux-gnueabi"),
    ("armelf", "arm-none-eabi"),
    ("arm64pe", "aarch64-pc-windows-msvc"),
    ("aarch64pe", "aarch64-pc-windows-msvc"),
];

#[derive(Default)]
pub struct Command {
    pub options: LinkOptions,
    pub target: Option<Target>,
    /// The file that describes the target.
    pub description: Option<PathBuf>,
    pub entries: Vec<(Entry, State)>,
    pub library_dirs: Vec<String>,
    pub sysroot: Option<PathBuf>,
    pub output: Option<PathBuf>,
    pub format: Option<OutputFormat>,
    pub map: Option<PathBuf>,
    pub dependency_file: Option<PathBuf>,
    pub prints_memory_use: bool,
    pub prints_unused: bool,
    pub fatal_warnings: bool,
    pub no_warnings: bool,
    pub reports_json: bool,
    pub wants_help: bool,
    pub shows_version: bool,
    pub stops_after_version: bool,
    state: State,
    saved: Vec<State>,
}

/// Something that adds to the link, in its place on the command line.
pub enum Entry {
    File(String),
    Library(String),
    Script(String),
    Versions(String),
    DynamicList(String),
    /// `--defsym`, as the text of a script.
    Definition(SourceFile),
    /// A linked program, for the addresses of its symbols.
    Symbols(String),
}

/// The options that apply to the inputs after them.
#[derive(Clone, Copy, Default)]
pub struct State {
    pub whole_archive: bool,
    pub as_needed: bool,
    pub only_static: bool,
    /// `-b binary`: a file is bytes to embed.
    pub is_raw: bool,
}

fn lists(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == name)
}

pub fn output_format(name: &str) -> Option<OutputFormat> {
    Some(match name {
        "binary" => OutputFormat::Binary,
        "ihex" => OutputFormat::IntelHex,
        "srec" => OutputFormat::SRecord,
        "uf2" => OutputFormat::Uf2,
        "elf"
        | "default"
        | "elf32-littlearm"
        | "elf64-littleaarch64"
        | "elf64-aarch64"
        | "pei-aarch64-little" => OutputFormat::Native,
        _ => return None,
    })
}

/// An address on the command line is hexadecimal, with or without `0x`.
fn address(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x").trim_start_matches("0X"), 16).ok()
}

/// Reads an option's value. `None` refuses the value.
type Setter = fn(&mut Command, &str) -> Option<()>;

impl Command {
    pub fn parse(arguments: Vec<String>) -> Result<Command, CommandError> {
        let mut command = Command::default();
        command.options.contents.merge_debug_strings = true;
        let mut arguments = arguments.into_iter();
        while let Some(argument) = arguments.next() {
            if argument.len() > 1 && argument.starts_with('-') {
                command.option(&argument, &mut arguments)?;
            } else {
                command.add(Entry::File(argument));
            }
        }
        Ok(command)
    }

    fn add(&mut self, entry: Entry) {
        self.entries.push((entry, self.state));
    }

    fn option(
        &mut self,
        argument: &str,
        rest: &mut impl Iterator<Item = String>,
    ) -> Result<(), CommandError> {
        for (name, joined) in spellings(argument).take_while(|(name, _)| !lists(REFUSED, name)) {
            if joined.is_none() && self.switch(name)
                || name.len() > 1 && joined.is_some() && lists("sort-common demangle color-diagnostics", name)
            {
                return Ok(());
            }
            if let Some(set) = setter(name) {
                let value = joined.map(str::to_owned).or_else(|| rest.next());
                let value = value.ok_or_else(|| CommandError(format!("`{argument}` needs a value")))?;
                let shown =
                    if joined.is_some() { argument.to_owned() } else { format!("{argument} {value}") };
                return set(self, &value).ok_or_else(|| CommandError(format!("`{shown}` is not supported")));
            }
        }
        Err(CommandError(format!("the option `{argument}` is not supported")))
    }

    /// Applies an option that takes no value, and returns whether it is one.
    fn switch(&mut self, name: &str) -> bool {
        let LinkOptions { layout, dynamic, contents, output, .. } = &mut self.options;
        let on = !name.starts_with("no-");
        match name {
            "help" => self.wants_help = true,
            "v" | "V" => self.shows_version = true,
            "version" => (self.shows_version, self.stops_after_version) = (true, true),
            "static" | "Bstatic" | "dn" | "non_shared" => self.state.only_static = true,
            "Bdynamic" | "dy" | "call_shared" => self.state.only_static = false,
            "whole-archive" | "no-whole-archive" => self.state.whole_archive = on,
            "as-needed" | "no-as-needed" => self.state.as_needed = on,
            "push-state" => self.saved.push(self.state),
            "pop-state" => self.state = self.saved.pop().unwrap_or(self.state),
            "shared" | "Bshareable" => *output = OutputKind::Shared,
            "pie" | "pic-executable" => *output = OutputKind::Pie,
            "no-pie" if *output == OutputKind::Pie => *output = OutputKind::Executable,
            "no-pie" => {}
            "gc-sections" | "no-gc-sections" => self.options.gc_sections = on,
            "allow-multiple-definition" | "no-allow-multiple-definition" => {
                self.options.allow_multiple_definition = on
            }
            "no-undefined" => return self.keyword("defs").is_some(),
            "no-dynamic-linker" => dynamic.interpreter = Some(String::new()),
            "E" | "export-dynamic" | "no-export-dynamic" => dynamic.export_all = on,
            "Bsymbolic" => dynamic.symbolic = true,
            "Bsymbolic-functions" => dynamic.symbolic_functions = true,
            "enable-new-dtags" | "disable-new-dtags" => dynamic.old_run_path = name.starts_with('d'),
            "n" | "nmagic" => layout.unpaged = true,
            "N" | "omagic" => (layout.unpaged, layout.writable_text) = (true, true),
            "no-check-sections" => layout.allow_overlap = true,
            "fix-v4bx" => layout.fix_v4_bx = true,
            "pic-veneer" => layout.pic_veneers = true,
            "fix-cortex-a53-843419" | "no-fix-cortex-a53-843419" => layout.fix_cortex_a53 = on,
            "s" | "strip-all" => (contents.strip_debug, contents.strip_symbols) = (true, true),
            "S" | "strip-debug" => contents.strip_debug = true,
            "x" | "discard-all" => contents.strip_locals = true,
            "eh-frame-hdr" | "no-eh-frame-hdr" => contents.eh_frame_header = on,
            "build-id" => contents.build_id = Some(BuildId::Hash(20)),
            "M" | "print-map" => self.map = Some("-".into()),
            "print-memory-usage" => self.prints_memory_use = true,
            "print-gc-sections" => self.prints_unused = true,
            "fatal-warnings" | "no-fatal-warnings" => self.fatal_warnings = on,
            "w" | "no-warnings" => (self.no_warnings, self.fatal_warnings) = (true, false),
            _ => return lists(IGNORED, name),
        }
        true
    }

    fn keyword(&mut self, keyword: &str) -> Option<()> {
        let LinkOptions { layout, dynamic, .. } = &mut self.options;
        let page = |size: &str| parse_number(size).filter(|size| size.is_power_of_two() && *size <= 1 << 30);
        match keyword.split_once('=').unwrap_or((keyword, "")) {
            ("now" | "lazy", "") => dynamic.bind_now = keyword == "now",
            ("relro" | "norelro", "") => layout.no_relro = keyword == "norelro",
            ("execstack" | "noexecstack", "") => layout.executable_stack = Some(keyword == "execstack"),
            ("separate-code" | "noseparate-code", "") => layout.separate_code = keyword == "separate-code",
            ("defs" | "undefs", "") => {
                (dynamic.no_undefined, self.options.ignore_undefined) =
                    (keyword == "defs", keyword == "undefs")
            }
            ("text" | "notext" | "textoff", "") => dynamic.allow_text_relocations = keyword != "text",
            ("muldefs", "") => self.options.allow_multiple_definition = true,
            ("max-page-size", size) => layout.max_page_size = Some(page(size)?),
            ("common-page-size", size) => layout.common_page_size = Some(page(size)?),
            ("stack-size", size) => layout.stack_size = parse_number(size)?,
            _ if lists(IGNORED_KEYWORDS, keyword) => {}
            _ => dynamic.flags |= LOADER_FLAGS.iter().find(|(name, _)| *name == keyword)?.1,
        }
        Some(())
    }

    fn start_section(&mut self, name: &str, at: &str) -> Option<()> {
        self.options.layout.section_starts.push((name.to_owned(), address(at)?));
        Some(())
    }
}

fn definition((name, value): (&str, &str)) -> SourceFile {
    SourceFile::new(format!("--defsym {name}"), format!("\"{}\" = {value};", name.trim()))
}

fn build_id(style: &str) -> Option<Option<BuildId>> {
    Some(match style {
        "none" => None,
        "fast" => Some(BuildId::Hash(8)),
        "md5" => Some(BuildId::Hash(16)),
        "sha1" | "tree" => Some(BuildId::Hash(20)),
        _ => {
            let digits: Vec<u32> =
                style.strip_prefix("0x")?.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>()?;
            Some(BuildId::Fixed(
                digits
                    .chunks(2)
                    .map(|pair| pair.iter().fold(0, |byte, digit| byte << 4 | *digit as u8))
                    .collect(),
            ))
        }
    })
}

fn one_of<T: Copy>(value: &str, table: &[(&str, T)]) -> Option<T> {
    table.iter().find(|(name, _)| *name == value).map(|(_, meaning)| *meaning)
}

/// How to read the value of an option that takes one.
fn setter(name: &str) -> Option<Setter> {
    macro_rules! set {
        (|$command:ident, $value:ident| $effect:expr) => {
            |$command, $value| {
                $effect;
                Some(())
            }
        };
    }
    Some(match name {
        "o" | "output" => set!(|it, path| it.output = Some(path.into())),
        "l" | "library" => set!(|it, name| it.add(Entry::Library(name.into()))),
        "L" | "library-path" => set!(|it, path| it.library_dirs.push(path.into())),
        "sysroot" => set!(|it, path| it.sysroot = Some(path.into())),
        "T" | "script" => set!(|it, path| it.add(Entry::Script(path.into()))),
        "version-script" => set!(|it, path| it.add(Entry::Versions(path.into()))),
        "dynamic-list" => set!(|it, path| it.add(Entry::DynamicList(path.into()))),
        "R" | "just-symbols" => set!(|it, path| it.add(Entry::Symbols(path.into()))),
        "defsym" => set!(|it, text| it.add(Entry::Definition(definition(text.split_once('=')?)))),
        "b" | "format" => set!(|it, name| it.state.is_raw = one_of(name, &[("binary", true)])
            .or((output_format(name)? == OutputFormat::Native).then_some(false))?),
        "m" => set!(|it, name| it.target = Some(one_of(name, &EMULATIONS)?.parse().ok()?)),
        "target" => set!(|it, path| it.description = Some(path.into())),
        "e" | "entry" => set!(|it, name| it.options.entry = Some(name.into())),
        "u" | "undefined" => set!(|it, name| it.options.undefined.push(name.into())),
        "require-defined" => set!(|it, name| it.options.required.push(name.into())),
        "wrap" => set!(|it, name| it.options.wrap.push(name.into())),
        "unresolved-symbols" => {
            let set: Setter = set!(|it, way| it.options.ignore_undefined = one_of(
                way,
                &[
                    ("ignore-all", true),
                    ("ignore-in-object-files", true),
                    ("report-all", false),
                    ("ignore-in-shared-libs", false)
                ]
            )?);
            set
        }
        "z" => Command::keyword,
        "Ttext" => |it, at| it.start_section(".text", at),
        "Tdata" => |it, at| it.start_section(".data", at),
        "Tbss" => |it, at| it.start_section(".bss", at),
        "section-start" => |it, pair| pair.split_once('=').and_then(|(name, at)| it.start_section(name, at)),
        "Ttext-segment" => set!(|it, at| it.options.layout.image_base = Some(address(at)?)),
        "image-base" => set!(|it, at| it.options.layout.image_base = Some(parse_number(at)?)),
        "sort-section" => set!(|it, by| it.options.layout.sort =
            Some(one_of(by, &[("name", Sort::Name), ("alignment", Sort::Alignment)])?)),
        "h" | "soname" => set!(|it, name| it.options.dynamic.soname = Some(name.into())),
        "rpath" => set!(|it, path| it.options.dynamic.run_paths.push(path.into())),
        "I" | "dynamic-linker" => set!(|it, path| it.options.dynamic.interpreter = Some(path.into())),
        "export-dynamic-symbol" => set!(|it, pattern| it.options.dynamic.exports.push(pattern.into())),
        "exclude-libs" => {
            set!(|it, list| it.options.dynamic.hidden_archives.extend(list.split([',', ':']).map(Into::into)))
        }
        "hash-style" => set!(|it, style| it.options.dynamic.sysv_hash =
            one_of(style, &[("gnu", false), ("sysv", true), ("both", true)])?),
        "build-id" => set!(|it, style| it.options.contents.build_id = build_id(style)?),
        "oformat" => set!(|it, name| it.format = Some(output_format(name)?)),
        "uf2-family" => {
            set!(|it, number| it.options.contents.uf2_family = Some(parse_number(number)?.try_into().ok()?))
        }
        "subsystem" => set!(|it, name| it.options.windows.subsystem = Some(
            one_of(name, &[("native", 1), ("windows", 2), ("console", 3), ("efi_application", 10)])
                .or(name.parse().ok())?
        )),
        "Map" => set!(|it, path| it.map = Some(path.into())),
        "dependency-file" => set!(|it, path| it.dependency_file = Some(path.into())),
        "diagnostics-format" => {
            set!(|it, name| it.reports_json = one_of(name, &[("text", false), ("json", true)])?)
        }
        "target2" => set!(|it, kind| it.options.layout.direct_type_references =
            one_of(kind, &[("rel", true), ("got-rel", false)]).map(Some)?),
        "icf" | "pack-dyn-relocs" => |_, value| (value == "none").then_some(()),
        "orphan-handling" => set!(|it, way| it.options.layout.orphans = one_of(
            way,
            &[("place", None), ("warn", Some(Severity::Warning)), ("error", Some(Severity::Error))]
        )?),
        _ if lists(IGNORED_WITH_VALUE, name) => |_, _| Some(()),
        _ => return None,
    })
}
