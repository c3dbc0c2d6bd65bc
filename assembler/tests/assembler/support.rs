//! Assembles text, and describes the result in a form that can be compared.

use std::fmt::Write;

use addend_assembler::Assembly;
use addend_isa::Options;
use addend_linker_core::graph::{Binding, BlockFlags, Content, Definition, Object, SymbolId};
use addend_syntax::{MemoryFiles, SourceFile, Span};

pub const LINUX: &str = "aarch64-linux-gnu";

pub fn options(flags: &str) -> Options {
    Options::parse(flags.split_whitespace()).expect("valid flags").0
}

/// Assembles the first of some `(path, text)` files.
pub fn assemble_files(flags: &str, files: &[(&str, &[u8])]) -> Assembly {
    let files: Vec<_> = files.iter().map(|(path, text)| SourceFile::new(path, text.to_vec())).collect();
    addend_assembler::assemble(files[0].clone(), &options(flags), &MemoryFiles::from_iter(files))
}

pub fn assemble(flags: &str, text: &str) -> Assembly {
    assemble_files(flags, &[("test.s", text.as_bytes())])
}

/// What a linker sees: the loaded sections, their relocations, and the global symbols.
pub fn summary(object: &Object) -> String {
    let mut lines = Vec::new();
    for block in
        object.blocks.iter().filter(|it| it.flags.contains(BlockFlags::ALLOC) && it.content.size() > 0)
    {
        let group = block.group.map(|group| &object.symbol(object.groups[group.0 as usize].signature).name);
        let mut text = format!(
            "{} {:?} {:?}",
            block.name,
            block.kind,
            block.flags.iter_names().map(|it| it.0).collect::<Vec<_>>()
        );
        group.into_iter().for_each(|name| write!(text, " in {name}").unwrap());
        match &block.content {
            Content::Zero(size) => write!(text, "\n  {size} zeros").unwrap(),
            Content::Bytes(bytes) => {
                bytes.chunks(16).for_each(|row| write!(text, "\n  {}", hex(row)).unwrap())
            }
        }
        for edge in &block.edges {
            let kind = object.target.arch.reloc(edge.kind).expect("a known relocation").name;
            write!(text, "\n  {:#x} {kind} {}", edge.offset, target(object, edge.symbol, edge.addend))
                .unwrap();
        }
        lines.push(text);
    }
    for symbol in object.symbols.iter().filter(|symbol| symbol.binding != Binding::Local) {
        let place = match symbol.definition {
            Definition::InBlock { block, offset } => format!("{}+{offset}", object.block(block).name),
            other => format!("{other:?}"),
        };
        let (name, size) = (&symbol.name, symbol.size);
        lines.push(format!(
            "{name}: {place} size {size} {:?} {:?} {:?}",
            symbol.binding, symbol.kind, symbol.visibility
        ));
    }
    let name = |symbol| &object.symbol(symbol).name;
    lines.extend(object.fallbacks.iter().map(|it| format!("{} or else {}", name(it.0), name(it.1))));
    lines.sort();
    lines.join("\n")
}

fn target(object: &Object, symbol: SymbolId, addend: i64) -> String {
    let symbol = object.symbol(symbol);
    match (symbol.binding, symbol.definition) {
        (Binding::Local, Definition::InBlock { block, offset }) => {
            format!("{}{:+}", object.block(block).name, offset as i64 + addend)
        }
        (Binding::Local, Definition::Absolute(value)) => (value as i64 + addend).to_string(),
        (Binding::Local, _) => addend.to_string(),
        _ => format!("{}{addend:+}", symbol.name),
    }
}

/// In groups of four bytes.
pub fn hex(bytes: &[u8]) -> String {
    let group = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    bytes.chunks(4).map(group).collect::<Vec<_>>().join(" ")
}

/// Each diagnostic as `line: code: the text that it covers: message`, with its related places under it.
pub fn problems(assembly: &Assembly) -> String {
    let place = |span: Span| {
        let file = assembly.object.sources.file(span.file).expect("a file of the unit");
        let line = file.text[..span.start as usize].iter().filter(|&&byte| byte == b'\n').count() + 1;
        format!("{line} `{}`", String::from_utf8_lossy(&file.text[span.range()]))
    };
    let mut text = String::new();
    for it in &assembly.diagnostics {
        writeln!(text, "{} {}[{}]: {}", place(it.span), it.severity.name(), it.code.name, it.message)
            .unwrap();
        it.related
            .iter()
            .for_each(|(span, message)| writeln!(text, "  {}: {message}", place(*span)).unwrap());
    }
    text
}

/// The bytes of the first section that has any, in a file that has no problem.
pub fn bytes(assembly: &Assembly) -> String {
    assert_eq!(problems(assembly), "");
    hex(assembly
        .object
        .blocks
        .iter()
        .map(|block| block.bytes())
        .find(|bytes| !bytes.is_empty())
        .unwrap_or_default())
}

/// How many seeds a property test tries: `$ADDEND_SEEDS`, for a longer search.
pub fn seeds(usual: u64) -> u64 {
    std::env::var("ADDEND_SEEDS").map_or(usual, |count| count.parse().expect("a number"))
}
