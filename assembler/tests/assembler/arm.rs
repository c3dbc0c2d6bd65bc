//! Arm and Thumb code: against the reference assemblers, and what only addend does.

use addend_isa::Mode;
use addend_linker_core::graph::{BlockKind, Content};
use expect_test::expect;

use crate::references::{cases, compare};
use crate::support::{assemble, assemble_files, hex, summary};

const ARM: &str = "armv7a-none-eabihf";
const SHARED: &str = include_str!("cases/arm-shared.s");
const LLVM: &str = include_str!("cases/arm-llvm.s");
const GNU: &str = include_str!("cases/arm-gnu.s");

/// A file of cases, each of which starts in the unified syntax.
fn unified(file: &str) -> String {
    cases(file).map(|(name, text)| format!("//- {name}\n.syntax unified\n{text}")).collect()
}

fn code_of(flags: &str, name: &str, text: &str) -> String {
    let assembly = assemble_files(&format!("--target {flags}"), &[(name, text.as_bytes())]);
    assert_eq!(assembly.diagnostics, [], "{text}");
    match &assembly.object.blocks[0].content {
        Content::Bytes(bytes) => hex(bytes),
        Content::Zero(_) => panic!("the first section is code"),
    }
}

fn code(flags: &str, text: &str) -> String {
    code_of(flags, "test.s", text)
}

/// Each problem, after the text that it underlines.
fn problems(flags: &str, text: &str) -> String {
    let diagnostics = assemble(&format!("--target {flags}"), text).diagnostics;
    diagnostics.iter().map(|it| format!("[{}] {}\n", &text[it.span.range()], it.message)).collect()
}

#[test]
fn every_case_assembles_with_no_error() {
    for (name, text) in cases(&[SHARED, LLVM, GNU].map(unified).concat()) {
        assert_eq!(problems(ARM, text), "", "{name}");
    }
}

#[test]
#[ignore = "needs llvm-mc-22"]
fn objects_match_llvm() {
    compare(ARM, &[&unified(SHARED), &unified(LLVM)], &["llvm-mc-22", "-filetype=obj", "-triple", ARM]);
}

#[test]
#[ignore = "needs arm-none-eabi-as"]
fn objects_match_gnu_as() {
    compare(
        ARM,
        &[&unified(SHARED), &unified(GNU)],
        &["arm-none-eabi-as", "-march=armv7-a", "-mfpu=neon", "-no-pad-sections"],
    );
}

#[test]
fn a_branch_is_narrow_up_to_the_end_of_its_reach() {
    let first = |gap| code("thumbv7m-none-eabi", &format!("beq 1f\n.space {gap}\n1:"))[..8].to_owned();
    assert_eq!([first(256), first(258)], ["7fd00000", "00f08180"]);
}

#[test]
fn one_divided_instruction_makes_a_file_with_no_syntax_divided() {
    let flags = "thumbv6m-none-eabi";
    assert_eq!(code(flags, "add r0, r1\nmovs r2, #1"), "08440122");
    assert_eq!(code(flags, "add r0, r1\nmov r2, #1"), "40180122");
    let mixed = problems(flags, "mov r2, #1\nadds r0, r1\nsubs r0, r1");
    assert_eq!(mixed, "[mov] armv6-m has no `mov` that leaves the flags alone: write `movs`\n");
}

#[test]
fn implicit_blocks_join_until_a_label_a_branch_or_a_fifth_instruction() {
    let implicit = "moveq r0, #1; movne r0, #2; addeq r0, r1; moveq r1, r2; moveq r2, r3
        1: movne r0, #3; bxeq lr; moveq r0, #4; movlt r0, #5; nop; beq 1b";
    let explicit = "itett eq; moveq r0, #1; movne r0, #2; addeq r0, r1; moveq r1, r2; it eq; moveq r2, r3
        1: ite ne; movne r0, #3; bxeq lr; it eq; moveq r0, #4; it lt; movlt r0, #5; nop; beq 1b";
    assert_eq!(
        code("thumbv7m-none-eabi -Wa,-mimplicit-it=thumb", implicit),
        code("thumbv7m-none-eabi", explicit)
    );
}

#[test]
fn mthumb_leaves_a_preprocessed_file_to_choose_its_state() {
    let start = |flag: &str, name| code_of(&format!("{ARM} {flag}"), name, "bx lr");
    assert_eq!(start("-mthumb", "test.s"), "7047");
    assert_eq!(start("-mthumb", "test.S"), "1eff2fe1");
    assert_eq!(start("-Wa,-mthumb", "test.S"), "7047");
}

#[test]
fn adrl_is_two_additions() {
    let text = "back: adrl r0, ahead; adrleq r1, back; .space 0x1230; ahead:";
    assert_eq!(&code(ARM, text)[..35], "480d8fe2 380080e2 10104f02 00104102");
}

#[test]
fn a_branch_to_a_number_goes_to_that_address() {
    let assembly = assemble(
        "--target thumbv7m-none-eabi",
        ".set ROM, 0x1fff1ff1\nbl ROM\nb 0x100\nbl LATER\nb #4\nLATER = 64",
    );
    expect![[r#"
        .text Plain ["ALLOC", "EXECUTE"]
          00f000d0 00f00090 00f000d0 02e0
          0x0 R_ARM_THM_CALL 536813549
          0x4 R_ARM_THM_JUMP24 252
          0x8 R_ARM_THM_CALL 60"#]]
    .assert_eq(&summary(&assembly.object));
}

#[test]
fn each_change_between_arm_thumb_and_data_is_mapped() {
    let assembly =
        assemble(&format!("--target {ARM}"), "nop; .thumb; ldr r0, =0x12345678; nop; .ltorg; .arm; nop");
    let expected = [(0, Some(Mode::A32)), (4, Some(Mode::T32)), (8, None), (12, Some(Mode::A32))];
    assert_eq!(assembly.object.blocks[0].modes, expected);
}

#[test]
fn build_attributes_follow_the_core_and_the_directives() {
    let text = ".cpu cortex-m4\n.eabi_attribute Tag_ABI_VFP_args, 1\n.eabi_attribute 67, \"2.09\"\n.eabi_attribute 36, 0";
    let object = assemble("--target arm-none-eabi", text).object;
    let block = object.blocks.iter().find(|block| block.kind == BlockKind::Other(0x7000_0003)).unwrap();
    let expected = b"A\x2e\0\0\0aeabi\0\x01\x24\0\0\0\x432.09\0\x05cortex-m4\0\x06\x0d\x07M\x09\x02\x0a\x06\x1b\x01\x1c\x01\x24\0";
    assert_eq!(block.content, Content::Bytes(expected[..].into()));
}

#[test]
fn errors_name_the_core() {
    let text = ".syntax unified
        .cpu cortex-m0
        sdiv r0, r1, r2
        mov r0, #1
        mrs r0, basepri
        addeq r0, r1
        .arm
        .cpu cortex-m4
        .fpu fpv4-sp-d16
        vadd.f64 d0, d1, d2
        .cpu cortex-m44";
    expect![[r#"
        [sdiv] `sdiv` with these operands needs the `hwdiv` extension, which cortex-m0 lacks
        [mov] cortex-m0 has no `mov` that leaves the flags alone: write `movs`
        [mrs] `mrs` with these operands needs `armv7-m`, which cortex-m0 lacks
        [addeq] cortex-m0 has no IT blocks, so only a branch can have a condition
        [.arm] cortex-m0 runs only Thumb code
        [vadd.f64] `vadd.f64` with these operands needs the `fp64` extension, which cortex-m4 with fpv4-sp-d16 lacks
        [cortex-m44] `cortex-m44` is not a known processor; did you mean `cortex-m4`?
    "#]].assert_eq(&problems("thumbv7em-none-eabi", text));
}

#[test]
fn a_triple_leaves_open_what_its_architecture_allows() {
    let accepts = |flags: &str, text: &str| problems(flags, text).is_empty();
    assert!(accepts(ARM, "sdiv r0, r1, r2; vfma.f32 q0, q1, q2"));
    assert!(!accepts(ARM, "aese.8 q0, q1"));
    assert!(!accepts(ARM, ".fpu vfpv3-d16; vadd.f64 d16, d0, d0"));
    assert!(!accepts(ARM, ".fpu vfpv3-d16; vpush {d15-d16}"));
    assert!(!accepts(&format!("{ARM} -march=armv7-a"), "sdiv r0, r1, r2"));
    assert!(accepts(&format!("{ARM} -march=armv7-a"), ".arch_extension idiv; sdiv r0, r1, r2"));
    assert!(accepts("thumbv7em-none-eabi -march=armv7e-m+fp", "vadd.f32 s0, s0, s0"));
    assert!(!accepts("thumbv7em-none-eabi -mcpu=cortex-m4+nofp", "vadd.f32 s0, s0, s0"));
    assert!(accepts("arm-none-eabi", "aese.8 q0, q1; .thumb; mrs r0, primask; vctp.8 r0"));
}

#[test]
fn errors_in_blocks_say_which_suffix_belongs() {
    let text = "addeq r0, r1
        ite eq
        add r0, r1
        addeq r0, r1
        it ne
        cbz r0, 1f
        itt eq
        bxeq lr
        moveq r0, r1
        1: vaddt.i32 q0, q1, q2
        vpst
        vadde.i32 q0, q1, q2
        itt ne
        nopne";
    expect![[r#"
        [addeq] in Thumb code `addeq` needs `it eq` before it, or the flag `-mimplicit-it=always`
        [add] here an IT block gives the suffix `eq`: write `addeq`
        [addeq] here an IT block gives the suffix `ne`: write `addne`
        [cbz] `cbz` cannot be in an IT block
        [bxeq lr] a branch has to be the last instruction of its IT block
        [vaddt.i32] `vaddt.i32` has to be in a block that `vpt` or `vpst` opens
        [vadde.i32] here a VPT block gives the suffix `t`: write `vaddt.i32`
        [itt ne] the file ends 1 short of this block's instructions
    "#]]
    .assert_eq(&problems("thumbv8.1m.main-none-eabi", text));
}

#[test]
fn common_mistakes_are_explained() {
    let text = "vadd s0, s1, s2
        cbz r0, 1f
        1: ldrd r1, r2, [r0]
        mov r0, #0x12345678
        umull r0, r0, r1, r2
        ldr r0, =0x12345678
        .space 5000";
    expect![[r#"
        [vadd] `vadd` needs a type, as in `vadd.f32`
        [cbz] `cbz` exists only in Thumb code, after `.thumb`
        [ldrd r1, r2, [r0]] a pair starts with an even register, up to `r12`
        [#0x12345678] 0x12345678 cannot be encoded in `mov`; the nearest values that fit are 0x12000000 and 0x12400000; `ldr r, =value` loads any value
        [umull r0, r0, r1, r2] the two halves of the result need different registers
        [=0x12345678] the literal is 4996 bytes away, but this literal load reaches from -4095 to 4095: put `.ltorg` nearer, after a branch or a return
    "#]].assert_eq(&problems(ARM, text));
}

#[test]
fn a_branch_within_a_file_to_a_plain_label_of_the_other_state_is_a_warning() {
    let text = ".thumb\nbl arm\nblx arm\nb thumb\nb end\nthumb: bx lr\n.arm\narm: b thumb\nb arm\nend:";
    expect![[r#"
        [arm] `arm` is Arm code but not typed as a function, so this enters it in Thumb state
        [thumb] `thumb` is Thumb code but not typed as a function, so this enters it in Arm state
    "#]]
    .assert_eq(&problems(ARM, text));
}

#[test]
fn a_remembered_instruction_takes_each_label_for_what_it_is() {
    let warm = "nop\n".repeat(1000);
    let text = ".Lone: ldr r0, .Lone\n.Ltwo: ldr r0, .Lone\nldr r0, .Ltwo\nmov r0, #.Llater\n.Lnow = 7\nmov r0, #.Lnow\n.Llater = 9";
    let alone = code(ARM, text);
    assert_eq!(alone, "08001fe5 0c001fe5 0c001fe5 0900a0e3 0700a0e3");
    assert!(code(ARM, &(warm + text)).ends_with(&alone));
}

#[test]
fn unwind_directives_have_an_order() {
    let text = ".save {r4}
        .fnend
        .fnstart
        .pad #3
        .setfp fp, r4
        .save {r4, d8}
        .cantunwind
        .handlerdata
        .fnstart";
    expect![[r#"
        [.save {r4}] `.save` needs an `.fnstart` before it
        [.fnend] `.fnend` needs an `.fnstart` before it
        [3] the stack moves by multiples of 4
        [r4] this has to be `sp`, or the register of the last `.setfp` or `.movsp`
        [.save {r4, d8}] one instruction pushes either general registers or `d` registers
        [.handlerdata] `.handlerdata` cannot follow `.cantunwind`
        [.fnstart] `.fnstart` needs an `.fnend` before it
    "#]]
    .assert_eq(&problems(ARM, text));
}
