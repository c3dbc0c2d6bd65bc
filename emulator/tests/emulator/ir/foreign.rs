//! IR for other processors, with machine code and the built-in library.

use addend_emulator::{Fault, Stop};

use super::{output, with_show};
use crate::support::{A64, Source, run};

const LINUX: &str = "x86_64-pc-linux-gnu";
const MINGW: &str = "x86_64-w64-windows-gnu";
const MSVC: &str = "x86_64-pc-windows-msvc";

fn module(triple: &str, text: &str) -> String {
    with_show(&format!("target triple = \"{triple}\"\n{text}"))
}

/// `i32 1, i32 2` and so on.
fn numbers(count: u32) -> String {
    (1..=count).map(|n| format!("i32 {n}")).collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn refusal(triple: &str, sources: &[Source]) -> String {
    match run(triple, sources).0 {
        Stop::Fault(Fault::Unsupported(what)) => what,
        stop => panic!("{stop:?}"),
    }
}

#[test]
fn x86_ir_and_assembly_agree_on_every_argument() {
    let assembly = ".global last, last_variadic, large, back
last:
last_variadic: ldr w0, [sp]; add w0, w0, w6; add w0, w0, w7; ret
large: str x0, [x8, #16]; ret
back: mov w6, #70; mov w7, #8; b own";
    let (nine, types) = (numbers(9), ["i32"; 6].join(", "));
    let text = format!(
        "declare i32 @last({types}, i32, i32, i32)
declare i32 @last_variadic(i32, ...)
declare void @large(ptr sret([3 x i64]), i64)
declare i32 @back()
define i32 @own({types}, i32 %g, i32 %h) {{
  %sum = add i32 %g, %h
  ret i32 %sum
}}
define i32 @main() {{
  %a = call i32 @last({nine})
  call void @show(i32 %a)
  %b = call i32 (i32, ...) @last_variadic({nine})
  call void @show(i32 %b)
  %result = alloca [3 x i64]
  call void @large(ptr sret([3 x i64]) %result, i64 5)
  %third = getelementptr i64, ptr %result, i64 2
  %c = load i32, ptr %third
  call void @show(i32 %c)
  %d = call i32 @back()
  call void @show(i32 %d)
  ret i32 0
}}"
    );
    for triple in [LINUX, MINGW, MSVC] {
        let sources = [Source::Ir(&module(triple, &text)), Source::Assembly(assembly)];
        assert_eq!(output(A64, &sources), "24 24 5 78 ", "{triple}");
    }
}

#[test]
fn the_library_reads_each_call_as_its_caller_meant_it() {
    // The tail call leaves a return address that is in the IR.
    let assembly = ".global from_assembly, format
from_assembly: adr x0, format; mov x1, #-1; lsr x1, x1, #31; mov x2, #1; mov x3, #2; mov x4, #3; mov x5, #4
mov x6, #5; mov x7, #6; b printf
format: .asciz \"%ld %d %d %d %d %d %d, \"";
    let text = format!(
        "@format = external global i8
declare void @from_assembly()
define i32 @main() {{
  call i32 (ptr, ...) @printf(ptr @format, i64 8589934591, {})
  call void @from_assembly()
  ret i32 0
}}",
        numbers(6)
    );
    for (triple, long) in [(LINUX, "8589934591"), (MINGW, "-1"), (MSVC, "-1")] {
        let sources = [Source::Ir(&module(triple, &text)), Source::Assembly(assembly)];
        assert_eq!(
            output(A64, &sources),
            format!("{long} 1 2 3 4 5 6, 8589934591 1 2 3 4 5 6, "),
            "{triple}"
        );
    }
}

#[test]
fn windows_passes_and_gives_large_values_through_pointers() {
    let text = r#"@format = constant [14 x i8] c"%Lg %lld %lld\00"
@square = global x86_fp80 0xK40009000000000000000
declare void @sqrtl(ptr sret(x86_fp80), ptr)
declare void @lldiv(ptr sret([2 x i64]), i64, i64)
define i32 @main() {
  %root = alloca x86_fp80
  call void @sqrtl(ptr sret(x86_fp80) %root, ptr @square)
  %both = alloca [2 x i64]
  call void @lldiv(ptr sret([2 x i64]) %both, i64 17, i64 5)
  %second = getelementptr i64, ptr %both, i64 1
  %quotient = load i64, ptr %both
  %remainder = load i64, ptr %second
  call i32 (ptr, ...) @printf(ptr @format, ptr %root, i64 %quotient, i64 %remainder)
  ret i32 0
}"#;
    assert_eq!(output(A64, &[Source::Ir(&module(MINGW, text))]), "1.5 3 2");
}

#[test]
fn a_wide_character_has_two_bytes_on_every_windows() {
    let text = r#"@format = constant [4 x i8] c"%ls\00"
@text = constant [3 x i16] [i16 104, i16 105, i16 0]
define i32 @main() {
  call i32 (ptr, ...) @printf(ptr @format, ptr @text)
  ret i32 0
}"#;
    for (host, triple) in [(A64, MSVC), (super::ARM[0], "i686-pc-windows-msvc")] {
        assert_eq!(output(host, &[Source::Ir(&module(triple, text))]), "hi", "{triple}");
    }
}

#[test]
fn rounding_modes_have_the_callers_constants_or_are_refused() {
    let text = "declare i32 @fesetround(i32)\ndefine i32 @main() {\n%r = call i32 @fesetround(i32 2048)\nret i32 %r\n}";
    assert_eq!(run(A64, &[Source::Ir(&module(LINUX, text))]).0, Stop::Exited(0));
    let (stop, _) = run(A64, &[Source::Ir(&module(MSVC, text))]);
    assert!(matches!(&stop, Stop::Fault(Fault::Library(why)) if why.contains("`<fenv.h>`")), "{stop:?}");
}

#[test]
fn assembly_can_give_x86_ir_only_the_variadic_arguments_that_fit_in_registers() {
    let text = module(
        LINUX,
        "define void @each(i32 %count, ...) {
entry:
  %list = alloca [3 x i64]
  call void @llvm.va_start(ptr %list)
  br label %loop
loop:
  %i = phi i32 [ %count, %entry ], [ %left, %loop ]
  %n = va_arg ptr %list, i32
  call void @show(i32 %n)
  %left = sub i32 %i, 1
  %done = icmp eq i32 %left, 0
  br i1 %done, label %end, label %loop
end:
  ret void
}",
    );
    let moves: String = (1..=6).map(|n| format!("mov w{n}, #{n}\n")).collect();
    let main = |count| format!(".global main\nmain: {moves}mov w0, #{count}\nbl each\nmov w0, #0\nb exit");
    assert_eq!(output(A64, &[Source::Ir(&text), Source::Assembly(&main(5))]), "1 2 3 4 5 ");
    assert!(refusal(A64, &[Source::Ir(&text), Source::Assembly(&main(6))]).contains("variadic arguments"));
}

#[test]
fn a_call_that_its_callee_could_misread_is_refused() {
    let main =
        |declared: &str, body: &str| format!("{declared}\ndefine i32 @main() {{\n{body}\nret i32 0\n}}");
    let assembly = || Source::Assembly(".global f\nf: ret");
    let indirect = main(
        "@format = constant [13 x i8] c\"%d%d%d%d%d%d\\00\"\n@pointer = global ptr @printf",
        &format!("%f = load ptr, ptr @pointer\ncall i32 (ptr, ...) %f(ptr @format, {})", numbers(6)),
    );
    let indirect = module(LINUX, &indirect);
    assert_eq!(output(A64, &[Source::Ir(&indirect)]), "123456");
    assert!(refusal(A64, &[Source::Ir(&indirect), assembly()]).contains("through a pointer"));

    let wide = |name| {
        main(
            &format!("declare x86_fp80 @{name}(x86_fp80)"),
            &format!("call x86_fp80 @{name}(x86_fp80 undef)"),
        )
    };
    assert!(refusal(A64, &[Source::Ir(&module(LINUX, &wide("f"))), assembly()]).contains("`x86_fp80`"));
    let text = module("i686-pc-linux-gnu", &wide("sqrtl"));
    assert!(refusal(super::ARM[0], &[Source::Ir(&text)]).contains("`x86_fp80`"));
}
