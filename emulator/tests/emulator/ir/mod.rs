//! LLVM IR in the machine: alone, with machine code, and against LLVM's own tools.

mod against_llc;
mod against_lli;
mod foreign;
mod programs;
mod stops;
mod target_intrinsics;

use addend_emulator::Stop;

use crate::support::{A64, Source, load, run};

const ARM: [&str; 3] =
    ["armv7a-unknown-linux-gnueabihf", "thumbv7a-unknown-linux-gnueabihf", "armv7a-unknown-linux-gnueabi"];

/// What a program that has to exit with 0 prints.
#[track_caller]
fn output(triple: &str, sources: &[Source]) -> String {
    let (stop, printed) = run(triple, sources);
    assert_eq!(stop, Stop::Exited(0), "{triple}, after {printed:?}");
    printed
}

/// Adds `@show`, which prints an `i32` and a space.
fn with_show(text: &str) -> String {
    format!(
        r#"{text}
@show.format = private constant [4 x i8] c"%d \00"
declare i32 @printf(ptr, ...)
define internal void @show(i32 %n) {{
  call i32 (ptr, ...) @printf(ptr @show.format, i32 %n)
  ret void
}}"#
    )
}

/// Checks that a module with no triple prints the same on each target.
#[track_caller]
fn check(text: &str, expected: &str) {
    for triple in ARM.into_iter().chain([A64]) {
        assert_eq!(output(triple, &[Source::Ir(&with_show(text))]).trim_end(), expected, "{triple}");
    }
}
