//! The model that text is read into, and what is refused.

use addend_ir::{Constant, Entity, GlobalKind, Linkage, MAX_DEPTH, Name, TlsModel, Type, Usage, analyze};
use addend_syntax::{Grammar, SourceFile};

use crate::support::{TOUR, file, module, problems};

fn name(text: &str) -> Name {
    Name::Text(text.into())
}

#[test]
fn globals_keep_their_properties_and_exact_constants() {
    let module = module(TOUR);
    let global = |text| &module[module.find(&name(text)).unwrap()];
    let initializer = |text| match global(text).kind {
        GlobalKind::Variable { initializer: Some(value), .. } => &module.pool[value],
        _ => panic!("`@{text}` has no initializer"),
    };
    assert_eq!(
        (global("text").linkage, global("slot").thread_local),
        (Linkage::Private, Some(TlsModel::InitialExec))
    );
    assert_eq!(module.underlying(module.find(&name("second")).unwrap()), module.find(&name("numbers")));
    assert_eq!(module.pool.int(initializer("wide")), Some(1 - (1 << 95)));
    let floats: Vec<_> =
        module.pool.parts(initializer("floats")).iter().map(|it| module.pool.constant(it).cloned()).collect();
    let bits = [0x3e00, 0x3f80, 0x3dcc_cccd, 0xc09f_4000_0000_0000, 0x4000_8000 << 96];
    assert_eq!(floats, bits.map(|bits| Some(Constant::Float(bits))));
}

#[test]
fn the_data_layout_places_fields() {
    let module = module(TOUR);
    let layouts = module
        .types
        .iter()
        .map(|it| (module.layout.struct_layout(it.ty).offsets.clone(), module.layout.size(it.ty)));
    assert_eq!(layouts.collect::<Vec<_>>(), [(vec![0, 8], 16), (vec![0, 1], 5)]);
    assert_eq!([24, 96].map(|width| module.layout.size(Type::int(width))), [4, 16]);
}

#[test]
fn a_value_knows_its_uses() {
    let module = module(TOUR);
    let entity = module.reference_at(TOUR.find("@printf").unwrap() as u32).unwrap().entity;
    assert!(matches!(entity, Entity::Global(_)));
    assert_eq!(
        module.references(entity).iter().map(|it| it.usage).collect::<Vec<_>>(),
        [Usage::Declaration, Usage::Call]
    );
}

#[test]
fn typed_pointers_and_files_as_editors_save_them_are_read() {
    module(
        "@v = global i32 0\ndefine i8* @f(i32** %p) {\n  store i32* @v, i32** %p\n  ret i8* bitcast (i32* @v to i8*)\n}",
    );
    module(&format!("\u{feff}{}", TOUR.replace('\n', "\r\n")));
    module("");
}

#[test]
fn the_parts_of_a_split_file_are_separate_modules() {
    let text = "; RUN: split-file %s %t\n;--- a.ll\n@v = global i8 0\n;--- notes.txt\nnot IR\n;--- b.ll\n@v = global ptr @w\n";
    let analysis = analyze(file(text));
    assert_eq!(analysis.modules.len(), 2);
    assert_eq!(problems(&analysis), ["ir-undefined @w"]);
}

#[test]
fn bitcode_and_deep_nesting_are_refused() {
    let bitcode = analyze(SourceFile::new("a.ll", &b"BC\xc0\xde\x35\x14"[..]));
    assert!(bitcode.diagnostics[0].message.contains("llvm-dis"));
    for (start, open) in
        [("@v = external global ", "[1 x "), ("!0 = ", "!{"), ("@v = global ptr ", "getelementptr (i8, ptr ")]
    {
        let analysis = analyze(file(&format!("{start}{}", open.repeat(100_000))));
        let first = &analysis.diagnostics[0];
        assert!(first.code.name == "ir-limit" && first.message.contains(&MAX_DEPTH.to_string()), "{first:?}");
    }
}

#[test]
fn the_grammar_gives_functions_blocks_and_instructions() {
    let tree = Grammar::llvm().parse(TOUR.as_bytes());
    assert!(!tree.root_node().has_error());
    let offset = TOUR.find("%field =").unwrap();
    let around =
        std::iter::successors(tree.root_node().descendant_for_byte_range(offset, offset + 1), |node| {
            node.parent()
        });
    assert_eq!(
        around.map(|node| node.kind()).collect::<Vec<_>>(),
        ["local", "instruction", "block", "body", "function", "module"]
    );
}
