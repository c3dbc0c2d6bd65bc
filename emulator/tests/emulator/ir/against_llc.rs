//! Calls with random signatures between IR and the machine code that `llc` makes of IR, in both directions.

use std::fmt::Write;
use std::process::Command;

use fastrand::Rng;

use super::{A64, ARM, Source, output};
use crate::support::succeed;

/// Each with how many of its bytes are not padding, which come first.
const TYPES: [(&str, usize); 28] = [
    ("i8", 1),
    ("i16", 2),
    ("i32", 4),
    ("i32", 4),
    ("i64", 8),
    ("i64", 8),
    ("float", 4),
    ("float", 4),
    ("double", 8),
    ("double", 8),
    ("<2 x i32>", 8),
    ("<4 x float>", 16),
    ("[2 x i64]", 16),
    ("[3 x i32]", 12),
    ("[3 x float]", 12),
    ("[4 x double]", 32),
    ("{ i64, i32 }", 12),
    ("{ double, float }", 12),
    ("{ i32, float }", 8),
    ("[10 x i64]", 80),
    ("{ float, float, float }", 12),
    ("{ [2 x double], double }", 24),
    ("{ <2 x i32>, <2 x float> }", 16),
    ("[5 x float]", 20),
    ("<4 x i8>", 4),
    ("<2 x i16>", 4),
    ("<2 x i8>", 2),
    ("<8 x i8>", 8),
];

/// A module whose `@main` calls `@callee` with pieces of `@source`, and one whose `@callee` copies its
/// arguments to the same places in `@sink`. `@main` exits with 0 if they, and the result, arrived.
fn modules(rng: &mut Rng, is_a64: bool) -> [String; 2] {
    let (mut arguments, mut parameters, mut loads, mut stores, mut tests): (
        Vec<_>,
        Vec<_>,
        String,
        String,
        String,
    ) = Default::default();
    let count = rng.usize(1..20);
    let mut result = "";
    for index in 0..=count {
        let (ty, size) = if is_a64 && rng.u8(..12) == 0 {
            [("i128", 16), ("fp128", 16)][rng.usize(..2)]
        } else {
            TYPES[rng.usize(..TYPES.len())]
        };
        let [source, sink] =
            ["source", "sink"].map(|name| format!("getelementptr (i8, ptr @{name}, i32 {})", index * 80));
        writeln!(
            tests,
            "  %d{index} = call i32 @memcmp(ptr {source}, ptr {sink}, ptr inttoptr (i32 {size} to ptr))"
        )
        .unwrap();
        writeln!(tests, "  call void @verify(i32 %d{index}, i32 {})", index + 1).unwrap();
        if index == count {
            result = ty;
            writeln!(stores, "  %r = load {ty}, ptr {source}\n  ret {ty} %r").unwrap();
            tests.insert_str(0, &format!("  store {ty} %r, ptr {sink}\n"));
        } else if (8..=32).contains(&size) && rng.u8(..8) == 0 {
            arguments.push(format!("ptr byval({ty}) align 8 {source}"));
            parameters.push(format!("ptr byval({ty}) align 8 %p{index}"));
            writeln!(
                stores,
                "  %c{index} = load {ty}, ptr %p{index}, align 4\n  store {ty} %c{index}, ptr {sink}"
            )
            .unwrap();
        } else {
            writeln!(loads, "  %a{index} = load {ty}, ptr {source}").unwrap();
            let align = if is_a64 && ty.starts_with('[') && rng.bool() { "alignstack(16) " } else { "" };
            arguments.push(format!("{ty} {align}%a{index}"));
            parameters.push(format!("{ty} {align}%p{index}"));
            writeln!(stores, "  store {ty} %p{index}, ptr {sink}").unwrap();
        }
    }
    let bytes: String = (0..1600).map(|_| format!("\\{:02X}", rng.u8(1..0x7f))).collect();
    let (arguments, parameters) = (arguments.join(", "), parameters.join(", "));
    let caller = format!(
        "@source = global [1600 x i8] c\"{bytes}\", align 16
@sink = global [1600 x i8] zeroinitializer, align 16
declare {result} @callee({parameters})
declare i32 @memcmp(ptr, ptr, ptr)
declare void @exit(i32)
define void @verify(i32 %difference, i32 %number) nounwind {{
  %same = icmp eq i32 %difference, 0
  br i1 %same, label %good, label %bad
bad:
  call void @exit(i32 %number)
  unreachable
good:
  ret void
}}
define i32 @main() nounwind {{
{loads}  %r = call {result} @callee({arguments})
{tests}  ret i32 0
}}"
    );
    let callee = format!(
        "@source = external global i8\n@sink = external global i8\ndefine {result} @callee({parameters}) nounwind {{\n{stores}}}"
    );
    [caller, callee]
}

#[test]
#[ignore = "needs llc-22"]
fn arguments_and_results_go_where_llc_puts_them() {
    let folder = tempfile::tempdir().unwrap();
    let seeds = std::env::var("ADDEND_SEEDS").map_or(48, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let triple = [A64, ARM[0], A64, ARM[1], A64, ARM[2]][seed as usize % 6];
        let texts = modules(&mut Rng::with_seed(seed), triple == A64);
        for (compiled, interpreted) in [(&texts[0], &texts[1]), (&texts[1], &texts[0])] {
            let path = folder.path().join("module.ll");
            std::fs::write(&path, compiled).unwrap();
            let object = succeed(
                Command::new("llc-22")
                    .args(["-filetype=obj", "-o=-", "-mattr=+neon", "-mtriple", triple])
                    .arg(&path),
            );
            // This names the call that fails.
            println!(
                "seed {seed}, compiled: {}",
                compiled.lines().find(|line| line.contains("@callee")).unwrap()
            );
            assert_eq!(output(triple, &[Source::Object(&object), Source::Ir(interpreted)]), "");
        }
    }
}
