//! Apple's dialect. No file is written for it, so the object is checked as it stands.

use expect_test::expect;

use crate::support::{assemble, problems, summary};

#[test]
fn a_numeric_label_takes_a_modifier() {
    let assembly = assemble("--target arm64-apple-macos", "adrp x0, 1f@PAGE\nadd x0, x0, 1f@PAGEOFF\n1: ret");
    expect![[r#"
        __TEXT,__text Plain ["ALLOC", "EXECUTE"]
          00000090 00000091 c0035fd6
          0x0 R_AARCH64_ADR_PREL_PG_HI21 __TEXT,__text+8
          0x4 R_AARCH64_ADD_ABS_LO12_NC __TEXT,__text+8"#]]
    .assert_eq(&(problems(&assembly) + &summary(&assembly.object)));
}

#[test]
fn a_modifier_may_follow_the_offset() {
    let object = |text| {
        let assembly = assemble("--target arm64-apple-macos", text);
        assert_eq!(problems(&assembly), "");
        summary(&assembly.object)
    };
    assert_eq!(object("adrp x0, _d+8@PAGE"), object("adrp x0, _d@PAGE+8"));
}

#[test]
fn a_program_for_macos() {
    let text = r#"
        .section __TEXT,__text,regular,pure_instructions
        .build_version macos, 14, 0 sdk_version 14, 2
        .globl _main            ; it's the entry
        .p2align 2
        .macro pair
        mov $0, #$1 %% mov x9, #$n
        .endmacro
_main:  .cfi_startproc
Lloh0:  adrp x0, l_text@PAGE
Lloh1:  add x0, x0, l_text@PAGEOFF
        adrp x1, _errno@GOTPAGE
        ldr x1, [x1, _errno@GOTPAGEOFF]
        ldr w2, [x2, _count@PAGEOFF + 4]
        pair x3, 1 + 2 << 1
        add.4s v0, v0, v1
        b Lloh0
        bl _puts
        .loh AdrpAdd Lloh0, Lloh1
        .cfi_endproc
        .cstring
l_text: .asciz "a;b"
        .private_extern _count
        .zerofill __DATA,__bss,_count,8,2
        .comm _shared,16,3
        .subsections_via_symbols
    "#;
    let assembly = assemble("--target arm64-apple-macos", text);
    assert_eq!(problems(&assembly), "");
    expect![[r#"
        __DATA,__bss Plain ["WRITE", "ALLOC"]
          8 zeros
        __TEXT,__cstring Plain ["ALLOC"]
          613b6200
        __TEXT,__text Plain ["ALLOC", "EXECUTE"]
          00000090 00000091 01000090 210040f9
          420040b9 c30080d2 490080d2 0084a14e
          f8ffff17 00000094
          0x0 R_AARCH64_ADR_PREL_PG_HI21 __TEXT,__cstring+0
          0x4 R_AARCH64_ADD_ABS_LO12_NC __TEXT,__cstring+0
          0x8 R_AARCH64_ADR_GOT_PAGE _errno+0
          0xc R_AARCH64_LD64_GOT_LO12_NC _errno+0
          0x10 R_AARCH64_LDST32_ABS_LO12_NC _count+4
          0x24 R_AARCH64_CALL26 _puts+0
        _count: __DATA,__bss+0 size 8 Global Data Hidden
        _errno: Undefined size 0 Global Untyped Default
        _main: __TEXT,__text+0 size 0 Global Untyped Default
        _puts: Undefined size 0 Global Untyped Default
        _shared: Common { align: 8 } size 16 Global Data Default"#]]
    .assert_eq(&summary(&assembly.object));
    assert!(addend_linker_core::write_object(&assembly.object).unwrap_err().message.contains("Mach-O"));
}

#[test]
fn a_thread_local_variable_is_plain_data_behind_its_descriptor() {
    let assembly = assemble("--target arm64-apple-macos", ".tbss _count$tlv$init, 4, 2");
    assert_eq!(summary(&assembly.object), "__DATA,__thread_bss Plain [\"WRITE\", \"ALLOC\"]\n  4 zeros");
}

#[test]
fn a_space_may_come_before_a_modifier() {
    let object = |text| summary(&assemble("--target arm64-apple-macos", text).object);
    let spaced = object("adrp x0, _a @PAGE\nadd x0, x0, _a @PAGEOFF");
    assert!(spaced.contains("R_AARCH64_ADD_ABS_LO12_NC _a+0"), "{spaced}");
    assert_eq!(spaced, object("adrp x0, _a@PAGE\nadd x0, x0, _a@PAGEOFF"));
}
