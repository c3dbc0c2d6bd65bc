//! Which definition a name gets, and what the link makes by itself.

use super::{A64, link, start};

fn status(flags: &str, body: &str, others: &[&str]) -> i32 {
    let (main, names) = (start(body), ["b.s", "c.s", "d.s"]);
    let files: Vec<_> =
        [("a.s", main.as_str())].into_iter().chain(names.into_iter().zip(others.iter().copied())).collect();
    link(A64, flags, &files).run()
}

#[test]
fn a_strong_definition_beats_weak_ones_and_the_first_weak_one_beats_the_rest() {
    let define = |binding, value| format!("{binding} f\nf: mov x0, #{value}\nret");
    assert_eq!(status("", "bl f", &[&define(".weak", 1), &define(".global", 2), &define(".weak", 3)]), 2);
    assert_eq!(status("", "bl f", &[&define(".weak", 1), &define(".weak", 3)]), 1);
}

#[test]
fn an_undefined_weak_symbol_is_zero_and_a_call_to_it_does_nothing() {
    assert_eq!(
        status("", ".weak f\nadrp x0, :got:f\nldr x0, [x0, :got_lo12:f]\nbl f\nadd x0, x0, #7", &[]),
        7
    );
}

#[test]
fn common_symbols_take_the_largest_size_and_alignment() {
    let program = link(
        A64,
        "",
        &[
            ("a.s", &(start("") + ".comm pad, 1, 1\n.comm x, 4, 64")),
            ("b.s", ".comm x, 100, 4\n.comm after, 1, 1"),
        ],
    );
    assert_eq!(program.address("x") % 64, 0);
    assert_eq!(program.image().symbol("x").unwrap().size, 100);
    assert_eq!(program.address("after"), program.address("x") + 100);
}

#[test]
fn the_first_copy_of_a_group_is_kept() {
    let copy =
        |value| format!(".section .text.f,\"axG\",%progbits,f,comdat\n.global f\nf: mov x0, #{value}\nret");
    assert_eq!(status("", "bl f", &[&copy(4), &copy(5)]), 4);
}

#[test]
fn wrapping_redirects_references() {
    let wrapper = ".global __wrap_f\n__wrap_f: mov x0, #10\nb __real_f";
    assert_eq!(status("--wrap=f", "mov x0, #0\nbl f", &[wrapper, ".global f\nf: add x0, x0, #1\nret"]), 11);
}

#[test]
fn garbage_collection_keeps_what_is_reached_retained_or_enclosed() {
    let parts = ".section .text.used,\"ax\"\n.global used\nused: ret\n.section .text.dead,\"ax\"\n.global dead\ndead: bl nowhere\n\
        .section .data.kept,\"awR\"\n.global kept\nkept: .word 1\n.section table,\"a\"\n.word 1, 2, 3";
    let main = start("bl used\nldr x0, =__stop_table\nldr x1, =__start_table\nsub x0, x0, x1");
    let program = link(A64, "--gc-sections", &[("a.s", &main), ("b.s", parts)]);
    let image = program.image();
    assert_eq!(["used", "dead", "kept"].map(|name| image.symbol(name).is_some()), [true, false, true]);
    assert_eq!(program.run(), 12);
}

#[test]
fn equal_strings_are_shared_and_references_into_them_follow() {
    let strings = |text| format!(".section .rodata.str,\"aMS\",%progbits,1\n{text}");
    let main = start("adrp x1, .Lown+1\nldrb w0, [x1, :lo12:.Lown+1]")
        + &strings(".asciz \"first\"\n.Lown: .asciz \"shared\"");
    let program = link(A64, "", &[("b.s", &strings(".asciz \"shared\"")), ("a.s", &main)]);
    assert_eq!(program.image().section(".rodata").unwrap().data, &b"shared\0first\0"[..]);
    assert_eq!(program.run(), i32::from(b'h'));
}

#[test]
fn constructors_run_by_priority() {
    let entry = |suffix, value| format!(".section .init_array{suffix},\"aw\",%init_array\n.quad {value}\n");
    let program =
        link(A64, "", &[("a.s", &(start("") + &entry("", 3) + &entry(".1000", 2) + &entry(".200", 1)))]);
    assert_eq!(
        program.image().section(".init_array").unwrap().data,
        [1u64, 2, 3].map(u64::to_le_bytes).concat()
    );
}

#[test]
fn every_way_to_a_thread_local_variable_gives_its_offset() {
    let variables = ".section .tdata,\"awT\"\n.quad 1\n.section .tbss,\"awT\",%nobits\n.balign 32\n.global v\nv: .space 4";
    let ways = [
        "movz x0, :tprel_g0:v",
        "adrp x0, :gottprel:v\nldr x0, [x0, :gottprel_lo12:v]",
        "adrp x0, :tlsdesc:v\nldr x1, [x0, :tlsdesc_lo12:v]\nadd x0, x0, :tlsdesc_lo12:v\n.tlsdesccall v\nblr x1",
    ];
    // The template starts at the first multiple of 32 past the two words of the thread's header.
    assert_eq!(ways.map(|way| status("", way, &[variables])), [64; 3]);
}

#[test]
fn a_far_call_goes_through_a_veneer_and_comes_back() {
    let far = ".section .far,\"ax\"\n.global f\nf: add x0, x0, #3\nret";
    for flags in ["", "--pic-veneer"] {
        assert_eq!(
            status(&format!("{flags} --section-start=.far=0x20000000"), "mov x0, #0\nbl f\nbl f", &[far]),
            6
        );
    }
}

#[test]
fn a_load_at_risk_from_the_cortex_a53_erratum_is_moved() {
    let body = "b 1f\n.balign 4096\n.space 4088\n1: adrp x1, value\nldr x2, [sp]\n.global load\nload: ldr x0, [x1, :lo12:value]";
    let source = start(body) + ".data\n.balign 8\n.quad 0\nvalue: .quad 42";
    let program = link(A64, "--fix-cortex-a53-843419", &[("a.s", &source)]);
    assert_eq!(program.word_at(program.address("load")) >> 26, 0b101, "a branch stands in its place");
    assert_eq!(program.run(), 42);
}

#[test]
fn the_distance_to_an_undefined_weak_symbol_is_its_addend() {
    let source = start(".weak w\nadr x0, w\nadrp x0, w\n.word w + 8 - .");
    for flags in ["", "-Ttext=0x900000000"] {
        let program = link(A64, flags, &[("a.s", &source)]);
        let words = [0, 4, 8].map(|offset| program.word_at(program.address("_start") + offset));
        assert_eq!(words, [0x1000_0000, 0x9000_0000, 8]);
    }
}

#[test]
fn a_windows_object_gives_the_linker_directives() {
    let with = |directives: &str| {
        let source = format!(
            ".global mainCRTStartup, plain, kept\nmainCRTStartup: b fancy\nplain: ret\n.comm wide, 4\n\
             .section .text$kept, \"xr\", discard, kept\nkept: ret\n.data\n.quad wide\n\
             .section .drectve, \"yn\"\n.ascii {directives:?}\n"
        );
        link(super::WINDOWS, "--gc-sections", &[("a.s", &source)])
    };
    let program =
        with(r#" /DEFAULTLIB:"a b.lib" /alternatename:fancy=plain /INCLUDE:kept -aligncomm:"wide",8"#);
    assert_eq!(program.report(), "");
    assert_eq!(program.address("fancy"), program.address("plain"));
    assert!(program.address("kept") > program.address("plain"));
    assert_eq!(program.address("wide") % 256, 0);
    for (directives, message) in [
        ("/merge:.data=.text", "the linker directive `/merge:.data=.text` is not supported"),
        ("/include:nothing", "`nothing` is required"),
        ("/failifmismatch:a=1 /failifmismatch:a=2", "`a` is `2` here, and `1` in an earlier object"),
    ] {
        let report = with(&format!("/alternatename:fancy=plain {directives}")).report();
        assert!(report.contains(message), "{report}");
    }
}

#[test]
fn a_weak_alias_on_windows_stands_for_another_files_symbol_until_it_is_defined() {
    let alias = ("a.s", ".weak fancy\n.set fancy, plain\n");
    let plain = ("b.s", ".global mainCRTStartup, plain\nmainCRTStartup: b fancy\nplain: ret\n");
    let program = link(super::WINDOWS, "", &[alias, plain]);
    assert_eq!((&*program.report(), program.address("fancy")), ("", program.address("plain")));
    let program = link(super::WINDOWS, "", &[alias, plain, ("c.s", ".global fancy\nfancy: ret\n")]);
    assert!(program.address("fancy") > program.address("plain"));
}

#[test]
fn an_import_of_the_programs_own_function_is_a_pointer_to_it() {
    let source = ".global mainCRTStartup, f\nmainCRTStartup: adrp x0, __imp_f\nf: ret\n";
    let program = link(super::WINDOWS, "", &[("a.s", source)]);
    assert_eq!(program.report(), "");
    let file = program.linked.write(Default::default()).unwrap();
    assert!(file.as_chunks().0.contains(&program.address("f").to_le_bytes()));
}

#[test]
fn the_last_word_on_undefined_symbols_holds() {
    let fails = |flags| link(A64, flags, &[("a.s", &start("bl nothing"))]).linked.has_errors();
    assert_eq!(["", "-z undefs", "-shared -z undefs --no-undefined"].map(fails), [true, false, true]);
}

#[test]
fn the_addend_of_a_distance_to_a_slot_stays_out_of_the_slot() {
    let body = "adr x1, 1f\n ldrsw x2, [x1]\n add x1, x1, x2\n ldur x0, [x1, #-16]\n ldr x0, [x0]\n b 2f
1: .word value@GOTPCREL + 16\n2:";
    assert_eq!(status("", body, &[".data\n.global value\nvalue: .quad 42, 0, 7"]), 42);
}

#[test]
fn a_distance_in_a_word_is_signed() {
    let far = link(A64, "", &[("a.s", &start(".word far - .")), ("b.s", ".global far\nfar = 0x90000000")]);
    assert!(far.report().contains("relocation-out-of-range"), "{}", far.report());
}
