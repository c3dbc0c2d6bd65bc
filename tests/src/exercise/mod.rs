//! Takes any bytes through one reader and through whatever uses its result, for the fuzzers and for the seeded
//! tests of damaged input. Nothing here may panic, hang or run out of memory, whatever it is given.
//!
//! Each function says whether the input was good enough to reach the last stage.

mod editor;
mod program;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use addend_emulator::{Engine, library};
use addend_ir::Purpose;
use addend_isa::{Options, Target, custom};
use addend_linker_core::command::Command;
use addend_linker_core::image::{Image, Segment};
use addend_linker_core::script::Script;
use addend_linker_core::{Input, LinkOptions, inspect, offload};
use addend_syntax::{Diagnostic, MemoryFiles, SourceFile, SourceMap, preprocess};

use self::program::{link_and_run, run};

/// The text before the first `separator`, and the text after it.
fn split(data: &[u8], separator: u8) -> (&[u8], &[u8]) {
    data.iter().position(|&byte| byte == separator).map_or((data, &[]), |at| (&data[..at], &data[at + 1..]))
}

fn words(line: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(line).split_whitespace().map(str::to_owned).collect()
}

/// Checks that each diagnostic can be shown in its file, and says whether none is an error.
fn is_clean(file: &SourceFile, diagnostics: &[Diagnostic]) -> bool {
    for it in diagnostics {
        let edits = it.fixes.iter().flat_map(|fix| &fix.edits).map(|edit| edit.span);
        let spans = it.related.iter().map(|related| related.0).chain(edits).chain([it.span]);
        for span in spans.filter(|span| span.file == file.id) {
            assert!(file.text.get(span.range()).is_some(), "{it:?} is outside its file");
        }
    }
    !diagnostics.iter().any(Diagnostic::is_error)
}

fn assemble_and_run(file: SourceFile, options: &Options) -> bool {
    let files = MemoryFiles::from_iter([file.clone()]);
    let assembly = addend_assembler::assemble(file.clone(), options, &files);
    let indexed = addend_assembler::reassemble(file.clone(), options, &files, None, &AtomicBool::new(false));
    is_clean(&file, &indexed.expect("nothing cancels it").diagnostics);
    let is_small = assembly.object.blocks.iter().all(|block| block.content.size() < program::LARGE);
    if !is_clean(&file, &assembly.diagnostics) || !is_small {
        return false;
    }
    let _ = addend_linker_core::write_object(&assembly.object);
    let options = LinkOptions { target: assembly.object.target.clone(), ..LinkOptions::default() };
    link_and_run(&[Input::object(assembly.object)], &options, Vec::new())
}

/// A line of clang's flags, and then assembly.
pub fn assembly(data: &[u8]) -> bool {
    let (flags, text) = split(data, b'\n');
    let options = Options::parse(words(flags)).map(|parsed| parsed.0).unwrap_or_default();
    // The editor has no flags, and assembles a faulty file again for each target that it may be for.
    if flags.is_empty() {
        editor::ask("input.s", text);
    }
    assemble_and_run(SourceFile::new("input.s", text.to_vec()), &options)
}

/// Text for the C preprocessor, which can include itself as `input.S`.
pub fn preprocessor(data: &[u8]) -> bool {
    let file = SourceFile::new("input.S", data.to_vec());
    let (mut map, files) = (SourceMap::new(file.clone()), MemoryFiles::from_iter([file.clone()]));
    let result = preprocess::preprocess(&mut map, &Options::default().preprocessor_settings(), &files);
    editor::ask("input.S", data);
    is_clean(&file, &result.diagnostics)
}

/// LLVM IR.
pub fn ir(data: &[u8]) -> bool {
    let file = SourceFile::new("input.ll", data.to_vec());
    let analysis = addend_ir::analyze(file.clone());
    editor::ask("input.ll", data);
    let (true, Some(module)) = (is_clean(&file, &analysis.diagnostics), analysis.modules.first()) else {
        return false;
    };
    let (object, lacking) = module.object(&Target::default(), Purpose::Run);
    let options = LinkOptions { target: object.target.clone(), ..LinkOptions::default() };
    let inputs = [object, library::object(&options.target, true)].map(|it| Input::object(it.into()));
    is_clean(&file, &lacking) && link_and_run(&inputs, &options, vec![module.clone()])
}

/// A linker script, which lays out a small program.
pub fn script(data: &[u8]) -> bool {
    const PROGRAM: &str = ".section .vectors,\"a\"\n.quad _start\n.text\n.global _start, f\n_start: bl f\n\
        adrp x0, d\n.section .text.f,\"ax\"\nf: ret\n.section .rodata\n.byte 1\n.data\nd: .quad f\n\
        .section .tdata,\"awT\"\n.word 1\n.section .init_array.5,\"aw\"\n.quad f\n.bss\n.zero 9\n.comm c, 8";
    let (file, options) = (SourceFile::new("input.ld", data.to_vec()), Options::default());
    let files = MemoryFiles::from_iter([file.clone()]);
    let script = Script::parse(file.clone(), &options, &files);
    is_clean(&file, &script.diagnostics);
    Script::parse_versions(file, &files);
    editor::ask("input.ld", data);
    let object = addend_assembler::assemble(SourceFile::new("a.s", PROGRAM), &options, &files).object;
    let options = LinkOptions { scripts: vec![Arc::new(script)], ..LinkOptions::default() };
    link_and_run(&[Input::object(object)], &options, Vec::new())
}

/// A processor's description, a zero byte, and assembly for that processor.
pub fn description(data: &[u8]) -> bool {
    let (text, program) = split(data, 0);
    let file = SourceFile::new("input.isa", text.to_vec());
    let described = custom::read(&file);
    is_clean(&file, &described.diagnostics);
    editor::ask("input.isa", text);
    described.processor.is_some_and(|processor| {
        let _ = Image::read_for(&program.to_vec().into(), Some(processor));
        let options = Options::for_target(Target::described(processor));
        assemble_and_run(SourceFile::new("input.s", program.to_vec()), &options)
    })
}

/// A byte that picks the linker's flags, and then an ELF, COFF or PE file, or an archive.
pub fn object(data: &[u8]) -> bool {
    const FLAGS: [&str; 4] = ["--eh-frame-hdr", "--gc-sections", "-pie", "-shared"];
    let Some((&choice, bytes)) = data.split_first() else { return false };
    let file = SourceFile::new("input", bytes.to_vec());
    for part in inspect::read(&file).unwrap_or_default() {
        part.blocks().for_each(|(id, block)| drop(part.text(id, 0..block.content.size().min(256))));
    }
    if let Ok(image) = Image::read(&file.text) {
        run(&image, Vec::new(), Engine::Interpreter);
    }
    let Ok(input) = Input::read(&file) else { return false };
    let flags = vec![FLAGS[usize::from(choice) % FLAGS.len()].into()];
    let options = LinkOptions {
        target: input.target().unwrap_or_default(),
        ..Command::parse(flags).expect("the flags are known").options
    };
    link_and_run(&[input], &options, Vec::new())
}

/// Offload containers, bare or inside a binary file. What is read must survive being written.
pub fn containers(data: &[u8]) -> bool {
    let found = offload::find(&SourceFile::new("input", data.to_vec())).unwrap_or_default();
    for container in found.iter().map(|it| &it.container).filter(|it| !it.images.is_empty()) {
        let again = offload::read(&offload::write(&container.images, container.version).into());
        let images = again.expect("what was written can be read").into_iter().flat_map(|it| it.images);
        assert_eq!(images.collect::<Vec<_>>(), container.images);
    }
    !found.is_empty()
}

/// A byte that picks the target and the engine, and then machine code, which may overwrite itself.
pub fn machine_code(data: &[u8]) -> bool {
    const START: u64 = 0x1_0000;
    /// Stops every instruction set. Zeros would run as Arm code, and take long to compile.
    const UNDEFINED: [u8; 4] = [0xfe, 0xde, 0xff, 0xe7];
    const TARGETS: [(&str, u64); 6] = [
        ("aarch64-linux-gnu", 0),
        ("aarch64-none-elf", 0),
        ("arm64-apple-macos", 0),
        ("armv7a-linux-gnueabihf", 0),
        ("armv7a-linux-gnueabihf", 1),
        ("thumbv7em-none-eabi", 1),
    ];
    let Some((&choice, code)) = data.split_first() else { return false };
    let (triple, thumb_bit) = TARGETS[usize::from(choice) % TARGETS.len()];
    let mut page = UNDEFINED.repeat(1024);
    page.iter_mut().zip(code).for_each(|(byte, given)| *byte = *given);
    let segment = Segment {
        address: START,
        load_address: START,
        size: page.len() as u64,
        data: page.into(),
        read: true,
        write: true,
        execute: true,
    };
    let image = Image::new(triple.parse().expect("a known target"), START | thumb_bit);
    let engine = if choice >= 240 { Engine::Compiler } else { Engine::Interpreter };
    run(&Image { segments: vec![segment], ..image }, Vec::new(), engine)
}
