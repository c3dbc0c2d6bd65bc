//! Each fault is reported once, on the text that causes it, with its numbers.

use std::sync::Arc;

use addend_linker_core::{Input, LinkOptions};
use addend_syntax::{MemoryFiles, SourceFile};
use expect_test::expect;

use super::{A64, link, link_with, start};

#[test]
fn undefined_symbols_name_their_likely_cause() {
    let main = start("bl hidden\nbl prnit\nbl _ZN5audio4playEi");
    expect![[r#"
        a.s:3 `hidden` error[undefined-symbol]: `hidden` is defined in b.s but not global
          b.s:3 `hidden`: its definition
          fix at b.s:3 ``: "    .global hidden\n"
        a.s:4 `prnit` error[undefined-symbol]: `prnit` is not defined; did you mean `print`?
          fix at a.s:4 `prnit`: "print"
        a.s:5 `_ZN5audio4playEi` error[undefined-symbol]: `audio::play(int)` is not defined
    "#]]
    .assert_eq(&link(A64, "", &[("a.s", &main), ("b.s", ".global print\nprint: ret\nhidden: ret")]).report());
}

#[test]
fn every_fault_is_found_in_one_pass() {
    let main = start(
        "adrp x0, odd\nldr x0, [x0, :lo12:odd]\ntbz x0, #0, far\nadrp x0, own\nbl table\nmovz x0, :abs_g0:far",
    ) + ".global twice\ntwice:";
    let other = ".global odd, far, own, twice, table\n.space 40000\nfar:\ntwice: ret\n.data\n.balign 8\n.space 3\nodd: .quad 0\n.balign 4\ntable: ret\n.section .tdata,\"awT\"\nown: .word 0";
    expect![[r#"
        b.s:4 `twice` error[duplicate-symbol]: `twice` is also defined in a.s
          a.s:12 `twice`: the other definition
        a.s:4 `:lo12:odd` error[relocation-misaligned]: `odd` (at 0x41a003) is 3 bytes past an 8-byte boundary, which this 8-byte load or store cannot express
          b.s:8 `odd`: `odd` is defined here
          fix at b.s:8 ``: "    .balign 8\n"
        a.s:5 `far` error[relocation-out-of-range]: `far` is 40,024 bytes ahead, and this test and branch reaches 32,764 bytes
          b.s:3 `far`: `far` is defined here
        a.s:6 `own` error[tls-mismatch]: `own` is thread-local, so it has no one address; reach it from the thread pointer
          b.s:12 `own`: `own` is defined here
        a.s:7 `table` warning[section-not-executable]: `table` is in `.data`, which is not executable; put `.text` before it
          b.s:10 `table`: `table` is defined here
        a.s:8 `:abs_g0:far` error[relocation-out-of-range]: `far` comes to 0x409db8, and this field (bits 15 to 0 of an address) holds 0x0 to 0xffff
          b.s:3 `far`: `far` is defined here
    "#]].assert_eq(&link(A64, "", &[("a.s", &main), ("b.s", other)]).report());
}

#[test]
fn position_independence() {
    let source = ".global value\nadrp x0, value\n.quad local\n.data\nvalue: .quad value, local\nlocal:";
    expect![[r#"
        a.s:2 `value` error[relocation-not-pic]: another module may replace `value` at run time; reach it through `:got:` and `:got_lo12:`, or make it `.hidden`
          a.s:5 `value`: `value` is defined here
        a.s:3 `local` error[relocation-not-pic]: this 64-bit address cannot be patched when the program is loaded; reach `local` with `adrp` and `add`, or keep its address in writable data
          a.s:6 `local`: `local` is defined here
    "#]].assert_eq(&link(A64, "-shared", &[("a.s", source)]).report());
}

fn with_script(script: &str) -> String {
    let source = ".global _start\n_start: bl helper\n.space 96\n.section .extra, \"ax\"\nhelper: ret\n.data\n.space 40";
    link(A64, "", &[("a.s", source), ("link.ld", script)]).report()
}

#[test]
fn a_full_region_names_its_largest_parts() {
    expect![[r#"
        link.ld:5 `.data` error[region-overflow]: the load image of `.data` does not fit in ROM, which is 16 bytes too small; the largest parts are `.text` of a.s (100 bytes), `.data` of a.s (40 bytes), `.extra` of a.s (4 bytes)
          link.ld:1 `ROM`: ROM has 128 bytes from 0x0
          a.s:1 ``: this takes 100 bytes
          a.s:6 `.data`: this takes 40 bytes
          a.s:4 `.extra`: this takes 4 bytes
    "#]].assert_eq(&with_script(
        "MEMORY { ROM : ORIGIN = 0, LENGTH = 128\nRAM : ORIGIN = 4K, LENGTH = 1K }\nSECTIONS {\n.text : { *(.text .extra) } > ROM\n.data : { *(.data) } > RAM AT> ROM }",
    ));
}

#[test]
fn faults_of_layout() {
    let scripts = [
        "SECTIONS { .text 0 : { *(.text .extra) }\n.data 100 : { *(.data) } }",
        "SECTIONS { .text : { *(.text) . = 64; } }",
        "SECTIONS { .text : { *(.text) } /DISCARD/ : { *(.extra) } }",
        "NOCROSSREFS(.text .extra) SECTIONS { .text : { *(.text) } .extra : { *(.extra) } }",
        "ASSERT(SIZEOF(.text) <= 64, \"the code is too big\")",
        "MEMORY { FLASH : ORIGIN = 0, LENGTH = 1K } SECTIONS { .text : { *(.text) } > FLSH }",
        "a = _strat; ASSERT(_strat > 0, \"follows from the first\")",
        "a = 1 / 0; b = ADDR(.txet);",
        "a = b + 1; b = a;",
        "ENTRY(helper)",
        "SECTIONS { .text : { *(.text) } :code } PHDRS { cod PT_LOAD; }",
        "SECTIONS { .text 0xfffffffffffffff0 : { *(.text .extra .data) } }",
    ];
    expect![[r#"
        link.ld:2 `.data` error[section-overlap]: `.data` (0x64 to 0x8c) overlaps `.text` (0x0 to 0x68) by 4 bytes
          link.ld:1 `.text`: the other section
        link.ld:1 `. = 64;` error[location-counter-backward]: this moves `.` back by 36 bytes, from 0x64 to 0x40, inside `.text`
        a.s:2 `helper` error[discarded-section]: `helper` is in `.extra` of a.s, which the script discards
          a.s:5 `helper`: `helper` is defined here
        a.s:2 `helper` error[cross-reference]: `helper` is in `.extra`, which `NOCROSSREFS` keeps apart from `.text`
          a.s:5 `helper`: `helper` is defined here
        link.ld:1 `ASSERT(SIZEOF(.text) <= 64, "the code is too big")` error[script-assertion]: the code is too big (0x64 is above 0x40)
        link.ld:1 `FLSH` error[script-layout]: there is no memory region `FLSH`; did you mean `FLASH`?
          fix at link.ld:1 `FLSH`: "FLASH"
        link.ld:1 `_strat` error[undefined-symbol]: `_strat` is not defined; did you mean `_start`?
          fix at link.ld:1 `_strat`: "_start"
        link.ld:1 `_strat` error[undefined-symbol]: `_strat` is not defined; did you mean `_start`?
          fix at link.ld:1 `_strat`: "_start"
        link.ld:1 `1 / 0` error[script-layout]: this divides by zero
        link.ld:1 `.txet` error[script-layout]: there is no output section `.txet`; did you mean `.text`?
          fix at link.ld:1 `.txet`: ".text"
        link.ld:1 `b` error[script-layout]: the addresses never settle: something depends on its own value or size
        link.ld:1 `helper` warning[missing-entry]: the entry point `helper` is defined in a.s but not global
          a.s:5 `helper`: its label
          fix at a.s:5 ``: "    .global helper\n"
        link.ld:1 `code` error[script-layout]: `PHDRS` has no program header `code`; did you mean `cod`?
          fix at link.ld:1 `code`: "cod"
        link.ld:1 `.text` error[region-overflow]: `.text` at 0xfffffffffffffff0 runs past the end of the 64-bit address space
    "#]].assert_eq(&scripts.map(with_script).concat());
}

#[test]
fn a_slip_in_a_script_is_one_error() {
    let scripts = [
        "SECTIONS { .text : { start = .\n *(.text) } }",
        "SECTIONS { .text : { *(.text) }",
        "// a comment\nENTRY(_start)",
        "ENTYR(_start)",
        "MEMORY { ROM : ORIGIN = 0 }",
        "INCLUDE link.ld",
        "a = 0x1g;",
    ];
    expect![[r#"
        link.ld:2 `` error[script-syntax]: expected `;` after this assignment
          fix at link.ld:2 ``: ";"
        link.ld:1 `{` error[script-syntax]: this `{` is never closed
        link.ld:1 `//` error[script-syntax]: a linker script has no `//` comments: use `/* */`
        link.ld:1 `ENTYR` error[script-syntax]: `ENTYR` is not a linker script command; did you mean `ENTRY`?
          fix at link.ld:1 `ENTYR`: "ENTRY"
        link.ld:1 `ROM : ORIGIN = 0` error[script-syntax]: cannot read `ROM : ORIGIN = 0`: a region is `NAME (rwx) : ORIGIN = ADDRESS, LENGTH = SIZE`
        link.ld:1 `link.ld` error[missing-input]: `link.ld` includes itself
        link.ld:1 `0x1g` error[script-syntax]: `0x1g` is not a 64-bit number such as 4096, 0x1000, 1000h, 4K or 1M
    "#]].assert_eq(&scripts.map(with_script).concat());
}

#[test]
fn a_link_with_missing_inputs_reports_only_what_is_certain() {
    let options = LinkOptions {
        lower_bounds: true,
        may_be_undefined: Some(Arc::new(|name| name == "main")),
        ..LinkOptions::default()
    };
    let script = "MEMORY { ROM : ORIGIN = 0, LENGTH = 8 } SECTIONS { .text : { *(.text) } > ROM } ASSERT(SIZEOF(.data) > 0, \"no data\")";
    expect![[r#"
        a.s:4 `other` error[undefined-symbol]: `other` is not defined
        link.ld:1 `.text` error[region-overflow]: `.text` does not fit in ROM, which is at least 8 bytes too small; the largest parts are `.text` of a.s (16 bytes)
          link.ld:1 `ROM`: ROM has 8 bytes from 0x0
          a.s:1 ``: this takes 16 bytes
    "#]].assert_eq(&link_with(options.clone(), &[("a.s", &start("bl main\nbl other")), ("link.ld", script)]).report());
    let program = link_with(options, &[("a.s", &start("bl main"))]);
    assert_eq!(program.report(), "");
    assert_eq!(program.linked.image().unwrap_err().0, "`main` is not defined");
}

#[test]
fn relinking_finds_what_a_first_link_finds() {
    let mut faulty = 0;
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut reference = || {
            let offset = 4 * random.u32(..40) + u32::from(random.u8(..30) == 0);
            ["adr x0, t+@\n", "ldr w0, t+@\n", "ldr w0, [x0, :lo12:t+@]\n"][random.usize(..3)]
                .replace('@', &offset.to_string())
        };
        let body: String = (0..12).map(|_| reference()).collect();
        let source = SourceFile::new("a.s", start(&body) + ".data\nt: .space 200");
        let inputs = [Input::object(
            addend_assembler::assemble(source, &Default::default(), &MemoryFiles::default()).object,
        )];
        let mut options = LinkOptions::default();
        // Some of the references are only just within reach.
        options.layout.section_starts =
            vec![(".text".into(), 0), (".data".into(), (1 << 20) - 4 * random.u64(20..50))];
        let [first, second] = [(); 2].map(|()| addend_linker_core::link(&inputs, &options).diagnostics);
        assert_eq!(first, second, "seed {seed}");
        faulty += u32::from(!first.is_empty());
    }
    assert!((10..55).contains(&faulty), "{faulty}");
}

#[test]
fn zero_fill_on_top_of_copied_data_is_no_overlay() {
    let script =
        "SECTIONS { .text 0 : { *(.text .extra) } .data 4K : AT(1K) { *(.data) } .stack 4K : { . += 8; } }";
    assert!(
        with_script(script)
            .contains("`.stack` (0x1000 to 0x1008) overlaps `.data` (0x1000 to 0x1028) by 8 bytes")
    );
}
