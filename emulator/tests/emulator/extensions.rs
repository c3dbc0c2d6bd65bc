//! The A64 instructions that the reference emulator is too old for, against results worked out from the manual.

use addend_emulator::{Config, Engine, Stop};

use crate::support::{A64, Source, load};

/// Runs code with `x9` pointing to the bytes 0 to 63, and compares the registers that are named.
#[track_caller]
fn check(code: &str, expected: &[(&str, u128)]) {
    let bytes: Vec<String> = (0..64).map(|byte| byte.to_string()).collect();
    let text = format!(
        ".arch armv9.6-a+lse128+lsfe+rcpc3+lsui+cpa+fprcvt+faminmax+lut+cmpbr+mops+memtag+the+ls64+gcs+rng\
         +fp8+fp8fma+fp8dot2+fp8dot4+f8f16mm+f8f32mm+f16f32dot+f16f32mm+f16mm\n\
         .global main\nmain: adr x9, bytes\n{code}\nbrk #1\n.data\n.balign 64\nbytes: .byte {}",
        bytes.join(",")
    );
    for engine in [Engine::Interpreter, Engine::Compiler] {
        let mut machine = load(A64, &[Source::Assembly(&text)], Config { engine, ..Config::default() });
        assert_eq!(machine.run(10_000), Stop::Fault(addend_emulator::Fault::Trap(1)));
        for &(name, value) in expected {
            let found = machine.register(&machine.processor().register(name).unwrap());
            assert_eq!(found, value, "{name} is {found:#x}");
        }
    }
}

#[test]
fn copies_go_in_the_direction_that_loses_nothing() {
    let copy = |to, from| {
        let stages = ["p", "m", "e"].map(|stage| format!("cpy{stage} [x0]!, [x1]!, x2!")).join("\n");
        format!("add x0, x9, #{to}; add x1, x9, #{from}; mov x2, #11\n{stages}\nldr q0, [x9]; sub x0, x0, x9")
    };
    check(&copy(0, 2), &[("v0", 0x0f0e0d0c_0b0c0b0a_09080706_05040302), ("x0", 11), ("x2", 0)]);
    check(&copy(2, 0), &[("v0", 0x0f0e0d0a_09080706_05040302_01000100), ("x0", 2), ("x2", 0)]);
    check(
        "add x0, x9, #1; mov x1, #10; mov x2, #0x1aa
         setp [x0]!, x1!, x2; setm [x0]!, x1!, x2; sete [x0]!, x1!, x2; ldr q0, [x9]",
        &[("v0", 0x0f0e0d0c_0baaaaaa_aaaaaaaa_aaaaaa00), ("x1", 0)],
    );
}

#[test]
fn comparing_branches_heed_sign_and_width() {
    let branches = [
        ("cbgt x0, x1", false),
        ("cbhi x0, x1", true),
        ("cbge x1, x1", true),
        ("cbhs w1, w0", false),
        ("cbbeq w0, w2", true),
        ("cbheq w0, w2", false),
        ("cbbgt w1, w2", true),
        ("cblt x0, #0", true),
        ("cblo x1, #5", false),
        ("cbgt w1, #4", true),
        ("cbne x1, #5", false),
    ];
    for (branch, is_taken) in branches {
        let code = format!("mov x0, #-1; mov x1, #5; mov x2, #255; mov x3, #1\n{branch}, 1f\nmov x3, #0\n1:");
        check(&code, &[("x3", is_taken.into())]);
    }
}

#[test]
fn later_atomics_give_the_old_value_and_leave_the_new() {
    check(
        "mov x0, #0xff; mov x1, #0xf00; ldsetp x0, x1, [x9]; ldr q0, [x9]",
        &[
            ("x0", 0x07060504_03020100),
            ("x1", 0x0f0e0d0c_0b0a0908),
            ("v0", 0x0f0e0d0c_0b0a0f08_07060504_030201ff),
        ],
    );
    check("mov w0, #3; ldtadd w0, w1, [x9]; ldr w2, [x9]", &[("x1", 0x03020100), ("x2", 0x03020103)]);
    check("ldr x0, [x9]; mov x1, #7; cast x0, x1, [x9]; ldr x2, [x9]", &[("x2", 7)]);
    // The sum is inexact, which these do not report.
    check(
        "fmov s0, #1.0; str s0, [x9]; mov w0, #0x33900000; fmov s1, w0; ldfadd s1, s2, [x9]; ldr s3, [x9]",
        &[("v2", 0x3f80_0000), ("v3", 0x3f80_0001), ("fpsr", 0), ("fpcr", 0)],
    );
    check("mov w0, #0x4000; fmov s0, w0; strh w0, [x9]; stbfadd h0, [x9]; ldrh w1, [x9]", &[("x1", 0x4080)]);
}

#[test]
fn ordered_accesses_push_and_pop() {
    check(
        "mov x8, x9; ldiapp w0, w1, [x9], #8; ldapr x2, [x9], #8; stilp w1, w0, [x9, #-8]!
         ldap1 {v0.d}[1], [x9]; sub x9, x9, x8",
        &[("x1", 0x07060504), ("x2", 0x0f0e0d0c_0b0a0908), ("x9", 8), ("v0", 0x03020100_07060504 << 64)],
    );
}

#[test]
fn a_signature_fills_the_top_half_and_depends_on_both_operands() {
    check(
        "mov x1, #1; mov x2, #2; pacga x3, x1, x2; pacga x4, x1, x2; pacga x5, x1, x1; pacga x6, x2, x2
         cmp x3, x4; ccmp x3, x5, #4, eq; ccmp x3, x6, #4, ne; cset x0, ne; addpt x1, x1, x2, lsl #3",
        &[("x0", 1), ("w3", 0), ("x1", 17)],
    );
}

#[test]
fn later_floating_point_and_lookups() {
    check(
        "fmov d0, #-2.5; fcvtms s1, d0; scvtf d2, s1",
        &[("v1", 0xffff_fffd), ("v2", (-3f64).to_bits().into())],
    );
    check(
        "fmov v0.2s, #-3.0; fmov v1.2s, #2.0; famax v2.2s, v0.2s, v1.2s; famin v3.2s, v0.2s, v1.2s",
        &[("s2", 0x4040_0000), ("s3", 0x4000_0000)],
    );
    check(
        "ldp q0, q1, [x9]; luti2 v2.16b, {v1.16b}, v0[1]; luti4 v3.8h, {v0.8h, v1.8h}, v1[1]",
        &[("v2", 0x10101113_10101112_10101111_10101110), ("v3", 0x03020f0e_03020d0c_03020b0a_03020908)],
    );
}

#[test]
fn eight_bit_floats_follow_fpmr() {
    // The first source is E4M3 and the second E5M2, in which these bytes are 1.5 and 2. Sums are halved.
    let run = |code: &str, expected: &[(&str, u128)]| {
        check(
            &format!("ldr x0, =0x10041; msr fpmr, x0; movi v1.16b, #0x3c; movi v2.16b, #0x40\n{code}"),
            expected,
        )
    };
    run("fmov v0.4s, #1.0; fdot v0.4s, v1.16b, v2.16b", &[("s0", 7f32.to_bits().into())]);
    run("fmov v0.4s, #1.0; fmmla v0.4s, v1.16b, v2.16b", &[("s0", 13f32.to_bits().into())]);
    run(
        "movi v0.16b, #0; mov v2.b[9], wzr; fmlalt v0.8h, v1.16b, v2.16b",
        &[("v0", 0x3e003e00_3e000000_3e003e00_3e003e00)],
    );
    run("movi v0.16b, #0; mov v2.b[9], wzr; fmlallbt v0.4s, v1.16b, v2.b[9]", &[("v0", 0)]);
    run("f1cvtl v0.8h, v1.8b; bf2cvtl2 v3.8h, v2.16b", &[("h0", 0x3a00), ("h3", 0x4000)]);
    // E4M3 has no infinity, so what is too large becomes its NaN.
    run(
        "fmov v1.4s, #-3.0; movi v2.4s, #0x44, lsl #24; fcvtn v0.8b, v1.4s, v2.4s",
        &[("v0", 0x7f7f7f7f_c4c4c4c4), ("fpsr", 0x14)],
    );
    check(
        "fmov v0.2s, #3.0; mvni v1.2s, #1; fscale v0.2s, v0.2s, v1.2s",
        &[("s0", 0.75f32.to_bits().into())],
    );
}

#[test]
fn products_of_halves_are_summed_in_pairs() {
    // The first four lanes of `v1` are 1, 2, 1 and 1, and every other lane is 1 or 3.
    let start = "fmov v1.8h, #1.0; fmov h3, #2.0; mov v1.h[1], v3.h[0]; fmov v2.8h, #3.0; movi v0.16b, #0";
    let singles =
        |values: [f32; 4]| values.iter().rfold(0, |all, value| all << 32 | u128::from(value.to_bits()));
    check(&format!("{start}; fdot v0.4s, v1.8h, v2.8h"), &[("v0", singles([9.0, 6.0, 6.0, 6.0]))]);
    check(&format!("{start}; fdot v0.4s, v2.8h, v1.2h[0]"), &[("v0", singles([9.0; 4]))]);
    check(&format!("{start}; fmmla v0.4s, v1.8h, v2.8h"), &[("v0", singles([15.0, 15.0, 12.0, 12.0]))]);
    check(&format!("{start}; fmmla v0.8h, v2.8h, v1.8h"), &[("v0", 0x46004600_46004600_46004880_46004880)]);
}

#[test]
fn checked_writes_and_long_accesses() {
    let first = 0x07060504_03020100;
    check(
        "mov x0, #1; rcwset x0, x1, [x9]; ldr x2, [x9]",
        &[("x1", first), ("x2", first + 1), ("nzcv", 2 << 28)],
    );
    check("mov x0, #1; rcwsset x0, x1, [x9]; ldr x2, [x9]", &[("x2", first), ("nzcv", 0)]);
    check(
        "mov x0, #1; rcwcas x0, xzr, [x9]; ldr x2, [x9]",
        &[("x0", first), ("x2", first), ("nzcv", 10 << 28)],
    );
    check("ld64b x0, [x9]; mov x0, x7; st64b x0, [x9]; ldr x8, [x9]", &[("x8", 0x3f3e3d3c_3b3a3938)]);
    check(
        "mov x0, x9; mov x1, #16; setgp [x0]!, x1!, xzr; setgm [x0]!, x1!, xzr; setge [x0]!, x1!, xzr; ldr q0, [x9]",
        &[("v0", 0), ("x1", 0)],
    );
}

#[test]
fn what_is_switched_off_behaves_as_the_manual_says() {
    // These are `tstart x0` and `ttest x1`.
    check("mov x1, #1; .inst 0xd5233060, 0xd5233161", &[("x0", 1 << 24), ("x1", 0)]);
    check("mov x0, #5; gcspopm x0; gcsss1 x0; mrs x1, gcspr_el0", &[("x0", 5), ("x1", 0)]);
    check("msr dit, #1; mrs x0, dit; cmp x0, x0; mrs x1, rndr", &[("x0", 1 << 24), ("nzcv", 0)]);
}
