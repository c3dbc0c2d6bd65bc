//! A line of help for each word of the script language, and where it may stand.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Top,
    /// At the top, in `SECTIONS`, and in an output section.
    Anywhere,
    /// In `SECTIONS`, around the braces of an output section.
    Sections,
    /// Within the braces of an output section.
    Body,
    Expression,
}

use Place::*;

/// Each entry is how the word is used, which starts with the word, and what it does.
#[rustfmt::skip]
pub(super) const KEYWORDS: &[(Place, &str, &str)] = &[
    (Top, "ENTRY(symbol)", "Names the symbol at which the program starts."),
    (Top, "MEMORY { name (rwx) : ORIGIN = start, LENGTH = size }", "Declares the regions of memory that sections can be put in."),
    (Top, "SECTIONS { ... }", "Says which input sections make up each output section, and where that goes."),
    (Top, "PHDRS { name PT_LOAD; }", "Declares the segments of the ELF file, in place of the default ones."),
    (Top, "VERSION { name { global: ...; local: ...; }; }", "Says which symbols a shared library exports, and under which version."),
    (Top, "INPUT(file ...)", "Adds files to the link, as if they were on the command line."),
    (Top, "GROUP(archive ...)", "Adds archives that are searched again and again, until no member is newly needed."),
    (Top, "AS_NEEDED(library ...)", "Within `INPUT` or `GROUP`: depends on these shared libraries only if they are used."),
    (Top, "STARTUP(file)", "Adds a file to the link, before every other."),
    (Top, "SEARCH_DIR(folder)", "Adds a folder to look in for libraries and included scripts, as `-L` does."),
    (Top, "OUTPUT(file)", "Names the output file, unless `-o` does."),
    (Top, "OUTPUT_FORMAT(name)", "Names the format of the output, such as `elf32-littlearm`."),
    (Top, "OUTPUT_ARCH(name)", "Names the architecture of the output, such as `arm`."),
    (Top, "TARGET(name)", "Names the format of the inputs that follow."),
    (Top, "EXTERN(symbol ...)", "Counts these symbols as used, so that they are taken from archives and kept."),
    (Top, "REGION_ALIAS(alias, region)", "Gives a memory region a second name."),
    (Top, "NOCROSSREFS(section ...)", "Makes it an error for any of these output sections to refer to another."),
    (Top, "NOCROSSREFS_TO(section others ...)", "Makes it an error for the others to refer to the first section."),
    (Top, "INSERT AFTER section", "Adds this script's sections to the default layout, after or before that one."),
    (Top, "FORCE_COMMON_ALLOCATION", "Gives common symbols their space even in a relocatable output."),
    (Anywhere, "INCLUDE file", "Reads another script at this point."),
    (Anywhere, "PROVIDE(symbol = value)", "Defines the symbol only if something uses it and no input defines it."),
    (Anywhere, "PROVIDE_HIDDEN(symbol = value)", "As `PROVIDE`, and a shared library does not export the symbol."),
    (Anywhere, "HIDDEN(symbol = value)", "Defines a symbol that a shared library does not export."),
    (Anywhere, "ASSERT(condition, message)", "Fails the link with the message if the condition is zero."),
    (Sections, "OVERLAY address : { sections }", "Gives several sections one address to run at, and stores them one after another."),
    (Sections, "AT(address)", "Says where the section is stored, if not where it runs. `AT> region` takes the next free place there."),
    (Sections, "NOLOAD", "The section gets its addresses, but nothing is stored for it."),
    (Sections, "READONLY", "The section is not writable, whatever its inputs are."),
    (Sections, "COPY", "The section takes no memory when the program runs."),
    (Sections, "INFO", "The section takes no memory when the program runs."),
    (Sections, "SUBALIGN(bytes)", "Aligns each input section to this, in place of its own alignment."),
    (Sections, "ALIGN_WITH_INPUT", "Pads the stored copy just as the running one is padded."),
    (Sections, "ONLY_IF_RO", "Makes the section only if all of its inputs are read-only."),
    (Sections, "ONLY_IF_RW", "Makes the section only if all of its inputs are writable."),
    (Sections, "/DISCARD/ : { patterns }", "Leaves these input sections out of the program."),
    (Body, "KEEP(pattern)", "Keeps these sections under `--gc-sections`, even if nothing refers to them."),
    (Body, "SORT(pattern)", "Orders the matches by name."),
    (Body, "SORT_BY_NAME(pattern)", "Orders the matches by name."),
    (Body, "SORT_BY_ALIGNMENT(pattern)", "Orders the matches with the most aligned first, which saves padding."),
    (Body, "SORT_BY_INIT_PRIORITY(pattern)", "Orders the matches by the number that ends their names."),
    (Body, "SORT_NONE(pattern)", "Keeps the matches in input order, whatever the command line asks."),
    (Body, "REVERSE(pattern)", "Turns a sort around."),
    (Body, "EXCLUDE_FILE(file ...)", "Leaves these files out of the pattern that follows."),
    (Body, "INPUT_SECTION_FLAGS(flags)", "Matches only input sections with these ELF flags, such as `SHF_WRITE`."),
    (Body, "COMMON", "Stands for the common symbols of a file, as if they were a section."),
    (Body, "CONSTRUCTORS", "Places C++ constructors in old object formats. It does nothing in ELF."),
    (Body, "BYTE(value)", "Stores one byte here."),
    (Body, "SHORT(value)", "Stores two bytes here."),
    (Body, "LONG(value)", "Stores four bytes here."),
    (Body, "QUAD(value)", "Stores eight bytes here."),
    (Body, "SQUAD(value)", "Stores eight bytes here, sign-extended."),
    (Body, "ASCIZ \"text\"", "Stores the text and a zero byte here."),
    (Body, "FILL(pattern)", "Sets what the gaps are filled with, from here to the end of the section."),
    (Expression, "ALIGN(bytes)", "The next multiple of `bytes` from `.`; with two arguments, from the first. After a section's colon, its alignment."),
    (Expression, "ORIGIN(region)", "The first address of a memory region."),
    (Expression, "LENGTH(region)", "The size of a memory region."),
    (Expression, "ADDR(section)", "The address at which an output section runs."),
    (Expression, "LOADADDR(section)", "The address at which an output section is stored."),
    (Expression, "SIZEOF(section)", "The size of an output section."),
    (Expression, "ALIGNOF(section)", "The alignment of an output section."),
    (Expression, "SIZEOF_HEADERS", "The size of the file's ELF and program headers."),
    (Expression, "DEFINED(symbol)", "1 if the symbol is defined by this point, and otherwise 0."),
    (Expression, "ABSOLUTE(value)", "The value as a plain address, which belongs to no section."),
    (Expression, "MAX(a, b)", "The greater of the two."),
    (Expression, "MIN(a, b)", "The lesser of the two."),
    (Expression, "LOG2CEIL(value)", "The base-2 logarithm, rounded up."),
    (Expression, "NEXT(bytes)", "The next free address that is a multiple of `bytes`."),
    (Expression, "BLOCK(bytes)", "An old name for `ALIGN`."),
    (Expression, "CONSTANT(MAXPAGESIZE)", "A page size of the target: `MAXPAGESIZE` or `COMMONPAGESIZE`."),
    (Expression, "SEGMENT_START(name, default)", "The address that the command line gives this segment, or else the default."),
    (Expression, "DATA_SEGMENT_ALIGN(max, common)", "Where the writable segment starts: on a later page, at the same offset within it."),
    (Expression, "DATA_SEGMENT_RELRO_END(offset, value)", "Marks the end of what becomes read-only after relocation."),
    (Expression, "DATA_SEGMENT_END(value)", "Marks the end of the writable segment."),
];

/// The word that a usage starts with.
pub(super) fn word(usage: &str) -> &str {
    usage.split([' ', '(']).next().unwrap_or(usage)
}

pub(super) fn find(name: &str) -> Option<(&'static str, &'static str)> {
    KEYWORDS.iter().find(|(_, usage, _)| word(usage) == name).map(|(_, usage, help)| (*usage, *help))
}
