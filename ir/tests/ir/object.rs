//! A module as an object of the link graph.

use addend_ir::{Member, Purpose, check_program};
use addend_linker_core::Input;
use addend_linker_core::graph::{Binding, Definition, Object, SymbolKind};
use addend_syntax::SourceFile;

use crate::support::{TOUR, module, tool};

fn object(text: &str) -> Object {
    let (object, lacking) = module(text).object(&Default::default(), Purpose::Check);
    assert_eq!(lacking, []);
    object
}

/// The bytes of a symbol, and what its edges lead to.
fn contents(object: &Object, name: &str) -> (Vec<u8>, Vec<(u64, String, i64)>) {
    let symbol = object.symbols.iter().find(|symbol| symbol.name == name).unwrap();
    let Definition::InBlock { block, offset } = symbol.definition else { panic!("`{name}` is not defined") };
    let (block, range) = (object.block(block), offset..offset + symbol.size);
    let edges = block.edges.iter().filter(|edge| range.contains(&edge.offset.into()));
    let edges = edges.map(|edge| {
        (u64::from(edge.offset) - offset, object.symbol(edge.symbol).name.to_string(), edge.addend)
    });
    (block.bytes()[range.start as usize..range.end as usize].to_vec(), edges.collect())
}

#[test]
fn symbols_follow_linkage_and_mangling() {
    let describe = |object: &Object, name| {
        let symbol = object.symbols.iter().find(|symbol| symbol.name == name)?;
        Some((symbol.binding, symbol.kind, symbol.definition != Definition::Undefined))
    };
    let elf = object(TOUR);
    assert_eq!(describe(&elf, "shared"), Some((Binding::Weak, SymbolKind::Function, true)));
    assert_eq!(describe(&elf, ".Ltext"), Some((Binding::Local, SymbolKind::Data, true)));
    assert_eq!(describe(&elf, "slot"), Some((Binding::Global, SymbolKind::ThreadLocal, true)));
    assert_eq!(describe(&elf, "printf"), Some((Binding::Global, SymbolKind::Untyped, false)));
    assert_eq!(describe(&elf, "never_called"), None);
    let apple = object("target triple = \"arm64-apple-macos\"\n@v = global i8 1\n@\"\\01raw\" = global i8 1");
    assert!(describe(&apple, "_v").is_some() && describe(&apple, "raw").is_some());
}

#[test]
fn data_has_its_layout_and_relocations() {
    let object = object(TOUR);
    assert_eq!(contents(&object, "tight"), (vec![1, 2, 1, 0, 0], vec![]));
    assert_eq!(contents(&object, "second").0, [0xfe, 0xff]);
    assert_eq!(contents(&object, "record").1, [(8, "numbers".to_owned(), 4)]);
}

#[test]
#[ignore = "needs llc-22"]
fn data_is_what_llc_makes() {
    let compiled =
        Input::read(&SourceFile::new("test.o", tool("llc-22", &["-filetype=obj", "-o=-"], TOUR).stdout))
            .unwrap();
    for name in ["numbers", "record", "tight", "floats", "lanes", "wide", "slot"] {
        assert_eq!(contents(&object(TOUR), name), contents(compiled.as_object().unwrap(), name), "{name}");
    }
}

#[test]
fn files_must_agree_on_signatures_and_thread_local_storage() {
    let user = "@slot = external global i32\ndeclare i32 @shared(i64, i32)\ndeclare void @loop(i64)
define void @f() {\n  call i32 @shared(i64 1, i32 2)\n  call void @loop(i64 1)\n  store i32 0, ptr @slot\n  ret void\n}";
    let (modules, objects) = ([user, TOUR].map(module), [user, TOUR].map(object));
    let found =
        check_program(&[0, 1].map(|index| Member { object: &objects[index], module: Some(&modules[index]) }));
    let found: Vec<_> = found.iter().map(|it| (it.code.name, &user[it.span.range()])).collect();
    assert_eq!(found, [("signature-mismatch", "@shared"), ("tls-mismatch", "@slot")]);
}
