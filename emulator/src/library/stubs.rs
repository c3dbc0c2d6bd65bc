//! The library as the linker sees it.

use addend_isa::{Arch, Mode, Os, Target};
use addend_linker_core::graph::{
    Binding, Block, BlockFlags, BlockId, Content, Definition, Object, Symbol, SymbolFlags, SymbolKind,
};
use addend_syntax::{FileId, SourceMap};
use smol_str::format_smolstr;

use super::FUNCTIONS;

const NAME: &str = "built-in-libc.o";
pub(super) const STUBS: &str = "__addend_library";
pub(super) const DATA: &str = "__addend_library_data";
pub(super) const STUB_SIZE: u64 = 8;

// Offsets in the library's data.
pub(super) const ERRNO: u64 = VARIABLES.len() as u64 * 8;
/// Where `__ctype_b_loc` and its like put the pointer that they point to.
pub(super) const TABLE_POINTERS: u64 = ERRNO + 8;
/// For the `struct tm` that `gmtime` gives, and the name of its time zone.
pub(super) const DATE: u64 = TABLE_POINTERS + 24;
pub(super) const ZONE: u64 = DATE + 56;
/// For the name that `setlocale` gives.
pub(super) const LOCALE: u64 = ZONE + 4;
/// For the text that `ctime` gives.
pub(super) const TEXT: u64 = LOCALE + 4;
/// Three tables of 384 entries of four bytes or less, which are filled when they are first asked for.
pub(super) const TABLES: u64 = TEXT + 32;
const DATA_SIZE: u64 = TABLES + 3 * 384 * 4;

/// A `FILE *` points nowhere: it is this number, plus 16 for each stream before it.
pub(super) const FIRST_STREAM: u64 = 0x100;

/// The names of each variable and its value. Each takes eight bytes.
pub(super) const VARIABLES: [(&str, u64); 9] = [
    ("stdin __stdinp", FIRST_STREAM),
    ("stdout __stdoutp", FIRST_STREAM + 16),
    ("stderr __stderrp", FIRST_STREAM + 32),
    ("__stack_chk_guard", 0x5ced_c800),
    (super::cpp::ZEROS, 0),
    ("optarg", 0),
    ("optind", 1),
    ("opterr", 1),
    ("optopt", 0),
];

/// Where one of the [`VARIABLES`] is in the library's data.
pub(super) fn offset(name: &str) -> u64 {
    VARIABLES.iter().take_while(|(own, _)| *own != name).count() as u64 * 8
}

/// What a target puts before a C name.
pub(super) fn prefix(target: &Target) -> &'static str {
    if target.os == Os::Apple { "_" } else { "" }
}

/// The library, to be linked after a program's own objects. With `start` it also has an entry point, `_start`,
/// which calls `main`.
pub fn object(target: &Target, start: bool) -> Object {
    let mode = if target.arch == Arch::Arm { target.mode() } else { Mode::A64 };
    let stub: u64 = match mode {
        // brk #0xad; ret
        Mode::A64 | Mode::Custom(_) => 0xd65f_03c0_d420_15a0,
        // bkpt #0xad; bx lr
        Mode::A32 => 0xe12f_ff1e_e120_0a7d,
        // bkpt #0xad; bx lr; nop; nop
        Mode::T32 => 0x46c0_46c0_4770_bead,
    };
    let mut data: Vec<u8> = VARIABLES.iter().flat_map(|(_, value)| value.to_le_bytes()).collect();
    data.resize(DATA_SIZE as usize, 0);
    if target.os == Os::Apple {
        data.extend(super::characters::apple_table());
    }
    let block = |name: &str, flags, bytes: Vec<u8>, mode| Block {
        name: name.into(),
        flags: BlockFlags::ALLOC | BlockFlags::RETAIN | flags,
        align: 16,
        content: Content::Bytes(bytes.into()),
        modes: vec![(0, mode)],
        ..Block::default()
    };
    let sources = SourceMap::without_text(FileId::new(NAME));
    let mut object = Object::new(NAME.to_owned(), target.clone(), sources);
    object.blocks.push(block(
        ".text",
        BlockFlags::EXECUTE,
        stub.to_le_bytes().repeat(FUNCTIONS.len()),
        Some(mode),
    ));
    object.blocks.push(block(".data", BlockFlags::WRITE, data, None));

    let mut define = |name, is_code: bool, index: usize, size| {
        object.symbols.push(Symbol {
            name,
            definition: Definition::InBlock { block: BlockId((!is_code).into()), offset: index as u64 * 8 },
            size,
            binding: Binding::Weak,
            kind: if is_code { SymbolKind::Function } else { SymbolKind::Data },
            flags: if is_code && mode == Mode::T32 { SymbolFlags::THUMB } else { SymbolFlags::empty() },
            ..Symbol::default()
        });
    };
    define(STUBS.into(), true, 0, 0);
    define(DATA.into(), false, 0, 0);
    if target.os == Os::Apple {
        define(super::characters::APPLE_TABLE.into(), false, DATA_SIZE as usize / 8, 0);
    }
    if start {
        let entry = if target.os == Os::Windows { "mainCRTStartup" } else { "_start" };
        define(entry.into(), true, super::control::START, STUB_SIZE);
    }
    let functions = FUNCTIONS.iter().enumerate().map(|(index, function)| (function.0, true, index));
    let variables = VARIABLES.iter().enumerate().map(|(index, variable)| (variable.0, false, index));
    for (names, is_code, index) in functions.chain(variables) {
        for name in names.split_terminator(' ') {
            define(format_smolstr!("{}{name}", prefix(target)), is_code, index, 8);
        }
    }
    if start && target.os == Os::Windows {
        let wanted = |name: String| Symbol { name: name.into(), binding: Binding::Weak, ..Symbol::default() };
        object.symbols.extend(super::start_up::crt_symbols().map(wanted));
    }
    object
}
