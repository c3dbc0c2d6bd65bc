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
    let tour = ["numbers", "record", "tight", "floats", "lanes", "wide", "slot"];
    for (text, names) in [(TOUR, &tour[..]), (VECTORS, &["splat", "sum", "bits", "regrouped", "addresses"])] {
        let compiled = SourceFile::new("test.o", tool("llc-22", &["-filetype=obj", "-o=-"], text).stdout);
        let compiled = Input::read(&compiled).unwrap();
        for name in names {
            assert_eq!(
                contents(&object(text), name),
                contents(compiled.as_object().unwrap(), name),
                "{name}"
            );
        }
    }
}

const VECTORS: &str = "target triple = \"aarch64-unknown-linux-gnu\"
@splat = global <3 x i16> splat (i16 258)
@sum = global <2 x i8> add (<2 x i8> <i8 1, i8 2>, <2 x i8> splat (i8 -2))
@bits = global <11 x i3> insertelement (<11 x i3> splat (i3 -3), i3 2, i32 2)
@regrouped = global <4 x i8> bitcast (<2 x i16> <i16 1, i16 -2> to <4 x i8>)
@addresses = global <2 x ptr> splat (ptr @sum)";

#[test]
fn vectors_have_their_lanes() {
    let object = object(VECTORS);
    assert_eq!(contents(&object, "splat").0, [2, 1, 2, 1, 2, 1, 0, 0]);
    assert_eq!(contents(&object, "sum").0, [0xff, 0]);
    assert_eq!(contents(&object, "bits").0, [0xad, 0xda, 0xb6, 0x6d, 1, 0, 0, 0]);
    assert_eq!(contents(&object, "regrouped").0, [1, 0, 0xfe, 0xff]);
    assert_eq!(contents(&object, "addresses").1, [0, 8].map(|offset| (offset, "sum".to_owned(), 0)));
}

#[test]
fn a_long_splat_is_filled_or_refused() {
    let (bytes, _) = contents(&object("@v = global <33554429 x i1> splat (i1 true)"), "v");
    assert_eq!(bytes, [vec![0xff; (4 << 20) - 1], vec![0x1f]].concat());
    for (splat, limit) in
        [("<4000000000 x i8> splat (i8 1)", "256 MiB"), ("<1048577 x ptr> splat (ptr @v)", "1048576")]
    {
        let (_, found) = module(&format!("@v = global {splat}")).object(&Default::default(), Purpose::Run);
        assert!(
            matches!(&found[..], [it] if it.code.name == "ir-limit" && it.message.contains(limit)),
            "{found:?}"
        );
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
