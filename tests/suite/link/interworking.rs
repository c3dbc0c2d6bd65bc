//! Arm and Thumb: the Thumb bit, changes of state, veneers, and the warnings for plain labels.

use expect_test::expect;

use super::{ARM, CORTEX_M, link};

pub fn function(state: &str, name: &str, body: &str) -> String {
    format!(
        ".syntax unified\n.{state}\n.balign 4\n.global {name}\n.type {name}, %function\n{name}:\n{body}\n"
    )
}

#[test]
fn every_branch_reaches_either_state_near_or_far_on_every_architecture() {
    let layouts = ["", "--section-start=.far=0x8000000", "--section-start=.far=0x8000000 --pic-veneer"];
    for (target, flags) in [ARM, "armv5te-linux-gnueabi", "armv4t-linux-gnueabi"]
        .into_iter()
        .flat_map(|target| layouts.map(|flags| (target, flags)))
    {
        let wide = if target == ARM { "b.w" } else { "bl" };
        let back = |call: &str| {
            if call == "b.w" {
                "b.w add_in_arm".to_owned()
            } else {
                "push {lr}\nbl add_in_arm\npop {r1}\nbx r1".to_owned()
            }
        };
        let main = function(
            "arm",
            "_start",
            "mov r0, #0\nbl add_in_arm\nbl add_in_thumb\ncmp r0, r0\nbleq add_in_thumb\nbl jump\nbl from_thumb\nmov r7, #1\nsvc #0",
        ) + &function("arm", "jump", "b add_in_thumb")
            + &function(
                "thumb",
                "from_thumb",
                &format!(
                    "push {{lr}}\nbl add_in_thumb\nbl add_in_arm\npop {{r1}}\nmov lr, r1\n{}",
                    back(wide)
                ),
            );
        let far = ".section .far, \"ax\"\n".to_owned()
            + &function("arm", "add_in_arm", "add r0, #1\nbx lr")
            + &function("thumb", "add_in_thumb", "adds r0, #16\nbx lr");
        assert_eq!(link(target, flags, &[("a.s", &main), ("b.s", &far)]).run(), 0x43, "{target} {flags}");
    }
}

#[test]
fn a_cortex_m0_veneer_keeps_every_register() {
    let main = function("thumb", "_start", "bl in_ram")
        + ".section .ram, \"ax\"\n"
        + &function("thumb", "in_ram", "bx lr");
    let program = link("thumbv6m-none-eabi", "-Ttext=0 --section-start=.ram=0x20000000", &[("a.s", &main)]);
    // bl 4; push {r0, r1}; ldr r0, [pc, #4]; str r0, [sp, #4]; pop {r0, pc}; the address
    assert_eq!(
        [0, 4, 8, 12].map(|at| program.word_at(at)),
        [0xf800_f000, 0x4801_b403, 0xbd01_9001, 0x2000_0001]
    );
}

#[test]
fn the_bit_is_set_only_where_an_address_is_handed_out() {
    let program = link(
        ARM,
        "",
        &[(
            "a.s",
            &(function("thumb", "_start", "bx lr") + ".data\n.global table\ntable: .word _start, _start + 1"),
        )],
    );
    let (start, table) = (program.linked.lookup("_start").unwrap(), program.address("table"));
    let odd = start.address.unwrap() + 1;
    assert_eq!((odd % 2, start.pointer, program.image().entry), (1, Some(odd), odd));
    assert_eq!([program.word_at(table), program.word_at(table + 4)], [odd as u32; 2]);
}

const LABELS: &str = ".syntax unified\n.global plain_thumb, plain_arm\n.thumb\nplain_thumb: bx lr\n.arm\n.balign 4\nplain_arm: bx lr";

#[test]
fn entering_a_plain_label_in_the_wrong_state_is_a_warning() {
    let main = function("arm", "_start", "bl plain_thumb\nldr r3, =plain_thumb\nblx r3")
        + &function("thumb", "other", "bl plain_arm");
    expect![[r#"
        a.s:7 `plain_thumb` warning[missing-thumb-bit]: `plain_thumb` is Thumb code but not typed as a function, so this enters it in Arm state
          b.s:4 `plain_thumb`: `plain_thumb` is defined here
          fix at b.s:4 ``: "    .type plain_thumb, %function\n"
        a.s:16 `plain_arm` warning[missing-function-type]: `plain_arm` is Arm code but not typed as a function, so this enters it in Thumb state
          b.s:7 `plain_arm`: `plain_arm` is defined here
          fix at b.s:7 ``: "    .type plain_arm, %function\n"
        a.s:8 `plain_thumb` warning[missing-thumb-bit]: `plain_thumb` is Thumb code but not typed as a function, so this address is even and a jump to it faults
          b.s:4 `plain_thumb`: `plain_thumb` is defined here
          fix at b.s:4 ``: "    .type plain_thumb, %function\n"
    "#]].assert_eq(&link(ARM, "", &[("a.s", &main), ("b.s", LABELS)]).report());
    expect![[r#"
        a.s:3 `_start` warning[missing-thumb-bit]: the entry point `_start` is Thumb code but not typed as a function, so it starts in Arm state
          fix at a.s:3 ``: "    .type _start, %function\n"
    "#]].assert_eq(&link(ARM, "", &[("a.s", ".global _start\n.thumb\n_start: nop")]).report());
    expect![[r#"
        a.s:2 `reset` warning[missing-thumb-bit]: `reset` is Thumb code but not typed as a function, so this address is even and a jump to it faults
          a.s:4 `reset`: `reset` is defined here
          fix at a.s:4 ``: "    .type reset, %function\n"
    "#]].assert_eq(&link(CORTEX_M, "", &[("a.s", ".section .vectors, \"a\"\n.word 0, reset\n.text\nreset: b reset"), ("link.ld", "SECTIONS {}")]).report());
}

#[test]
fn right_uses_of_plain_labels_are_left_alone() {
    let uses = [
        ("arm", "blx plain_thumb\nbl plain_arm\nldr r0, =plain_thumb + 1\nbx r0"),
        ("thumb", "bl plain_thumb\nblx plain_arm\nb.w plain_thumb"),
        ("thumb", "ldr r0, =plain_thumb\norr r0, #1\nbx r0"),
        ("thumb", "ldr r0, =plain_thumb\nldr r1, [r0]"),
        ("thumb", "adr r1, 1f\nldr r1, [r1]\nmov pc, r1\ncase: nop\n.balign 4\n1: .word case"),
    ];
    for (state, body) in uses {
        assert_eq!(
            link(ARM, "", &[("a.s", &function(state, "_start", body)), ("b.s", LABELS)]).report(),
            "",
            "{body}"
        );
    }
}

#[test]
fn the_unwind_index_is_sorted_and_closed() {
    let unwound = |name: &str| {
        format!(
            ".section .text.{name}, \"ax\"\n.fnstart\n{}.save {{r4, lr}}\nbx lr\n.fnend\n",
            function("arm", name, "")
        )
    };
    let source = unwound("b") + &unwound("_start") + ".section .text.a, \"ax\"\nnop";
    let program =
        link(ARM, "", &[("a.s", &source), ("link.ld", "SECTIONS { .text 0x1000 : { *(SORT(.text.*)) } }")]);
    let index = program.image().section(".ARM.exidx").unwrap().clone();
    let entry = |at: u64| ((program.word_at(at) << 1) as i32 / 2 + at as i32, program.word_at(at + 4) == 1);
    let entries: Vec<_> = (index.address..index.address + index.size).step_by(8).map(entry).collect();
    assert_eq!(entries, [(0x1000, false), (0x1004, true), (0x1008, false), (0x100c, true)]);
}

#[test]
fn objects_that_pass_floats_differently_do_not_link() {
    let hard =
        ".eabi_attribute 23, 3\n.eabi_attribute 28, 1\n".to_owned() + &function("arm", "_start", "nop");
    let codes = |other: &str| {
        let program = link("armv7a-none-eabi", "", &[("a.s", &hard), ("b.s", other)]);
        program.diagnostics.iter().map(|found| found.code.name).collect::<Vec<_>>()
    };
    assert_eq!((codes(".eabi_attribute 23, 3\nnop"), codes("nop")), (vec!["bad-input"], vec![]));
}

#[test]
fn an_arm_jump_reaches_a_thumb_function_between_two_words() {
    let main = function("arm", "_start", "bl jump\nmov r7, #1\nsvc #0") + &function("arm", "jump", "b seven");
    let other = function("thumb", "first", "nop") + ".global seven\n.thumb_func\nseven: movs r0, #7\nbx lr\n";
    let program = link(ARM, "", &[("a.s", &main), ("b.s", &other)]);
    assert_eq!((program.address("seven") % 4, program.run()), (2, 7));
}

#[test]
fn an_object_runs_with_the_convention_that_it_names() {
    let main = ".eabi_attribute Tag_ABI_VFP_args, 1\n.global main\n.type main, %function\nmain: push {r4, lr}
vmov.f64 d0, #2.0\n vmov.f64 d1, #5.0\n bl pow\n vcvt.s32.f64 s0, d0\n vmov r0, s0\n pop {r4, pc}\n";
    let project = super::with_objects(ARM, &[("main.s", main)]);
    assert_eq!(project.addend(&["run", "main.o"]).status.code(), Some(32));
}
