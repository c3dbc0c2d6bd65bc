//! Control flow, memory, linkage and calls.

use super::{A64, ARM, Source, check, output, with_show};

#[test]
fn phis_take_their_values_all_at_once() {
    check(
        "define i32 @main() {
entry:
  br label %loop
loop:
  %a = phi i32 [ 1, %entry ], [ %b, %loop ]
  %b = phi i32 [ 2, %entry ], [ %a, %loop ]
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @show(i32 %a)
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, 3
  br i1 %done, label %end, label %loop
end:
  call void @show(i32 %i)
  ret i32 0
}",
        "1 2 1 2",
    );
}

#[test]
fn a_switch_is_the_same_by_table_and_by_comparison() {
    for far in [9, 100_000] {
        let text = format!(
            "define void @pick(i32 %n) {{
entry:
  switch i32 %n, label %end [ i32 2, label %a  i32 3, label %b  i32 5, label %a  i32 6, label %end  i32 {far}, label %b ]
a:
  br label %end
b:
  br label %end
end:
  %r = phi i32 [ 0, %entry ], [ 0, %entry ], [ 1, %a ], [ 2, %b ]
  call void @show(i32 %r)
  ret void
}}
define i32 @main() {{
{}  ret i32 0
}}",
            [-1, 2, 3, 4, 5, 6, far, far + 1].map(|n| format!("  call void @pick(i32 {n})\n")).concat()
        );
        check(&text, "0 1 2 0 1 0 2 0");
    }
}

#[test]
fn block_addresses_in_data_and_code_lead_to_their_blocks() {
    check(
        "@table = constant [2 x ptr] [ptr blockaddress(@main, %b), ptr blockaddress(@main, %e)]
define i32 @main() {
entry:
  br label %go
go:
  %to = phi ptr [ blockaddress(@main, %a), %entry ], [ %first, %a ], [ %second, %b ]
  indirectbr ptr %to, [label %a, label %b, label %c, label %d, label %e]
a:
  %first = load ptr, ptr @table
  call void @show(i32 1)
  br label %go
b:
  %n = phi i32 [ 2, %go ]
  %second = load ptr, ptr getelementptr (ptr, ptr @table, i32 1)
  call void @show(i32 %n)
  br label %go
c:
  unreachable
d:
  unreachable
e:
  ret i32 0
}",
        "1 2",
    );
}

#[test]
fn constructors_ifuncs_aliases_and_thread_locals_work() {
    check(
        "@counter = thread_local global i32 40
@pair = global [2 x i32] [i32 7, i32 8]
@second = alias i32, getelementptr (i32, ptr @pair, i32 1)
@absent = extern_weak global i32
@chosen = ifunc i32 (), ptr @choose
@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 200, ptr @late, ptr null }, { i32, ptr, ptr } { i32 101, ptr @early, ptr null }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @late, ptr null }]
define internal i32 @nine() { ret i32 9 }
define internal ptr @choose() { ret ptr @nine }
define internal void @early() { call void @show(i32 1) ret void }
define internal void @late() { call void @show(i32 2) ret void }
define i32 @main() {
  %p = call ptr @llvm.threadlocal.address(ptr @counter)
  atomicrmw add ptr %p, i32 2 seq_cst
  %n = load i32, ptr @counter
  call void @show(i32 %n)
  %s = load i32, ptr @second
  call void @show(i32 %s)
  %c = call i32 @chosen()
  call void @show(i32 %c)
  %there = icmp ne ptr @absent, null
  %a = zext i1 %there to i32
  ret i32 %a
}",
        "1 2 42 8 9 2",
    );
}

#[test]
fn variadic_functions_take_arguments_from_registers_and_the_stack() {
    let arguments: String = (1..=10).map(|n| format!(", i32 {n}, double {n}.5, i64 {n}00")).collect();
    let text = format!(
        "define void @sum(i32 %count, ...) {{
entry:
  %list = alloca [32 x i8], align 8
  %copy = alloca [32 x i8], align 8
  call void @llvm.va_start(ptr %list)
  call void @llvm.va_copy(ptr %copy, ptr %list)
  br label %loop
loop:
  %i = phi i32 [ %count, %entry ], [ %left, %loop ]
  %total = phi i32 [ 0, %entry ], [ %t3, %loop ]
  %a = va_arg ptr %copy, i32
  %b = va_arg ptr %copy, double
  %c = va_arg ptr %copy, i64
  %twice = fadd double %b, %b
  %b32 = fptosi double %twice to i32
  %c32 = trunc i64 %c to i32
  %t1 = add i32 %total, %a
  %t2 = add i32 %t1, %b32
  %t3 = add i32 %t2, %c32
  %left = sub i32 %i, 1
  %done = icmp eq i32 %left, 0
  br i1 %done, label %end, label %loop
end:
  call void @show(i32 %t3)
  call i32 @vprintf(ptr @format, ptr %list)
  ret void
}}
@format = constant [1 x i8] zeroinitializer
declare i32 @vprintf(ptr, ptr)
define i32 @main() {{
  call void (i32, ...) @sum(i32 10{arguments})
  ret i32 0
}}"
    );
    check(&text, "5675");
    for triple in ["arm64-apple-macos", "aarch64-pc-windows-msvc"] {
        assert_eq!(output(triple, &[Source::Ir(&with_show(&text))]), "5675 ");
    }
    let printing =
        text.replace("[1 x i8] zeroinitializer", "[36 x i8] c\"%d %g %ld %d %g %ld %d %g %ld %d %g\\00\"");
    for triple in ["", "target triple = \"x86_64-pc-linux-gnu\"\n"] {
        let printed = output(A64, &[Source::Ir(&with_show(&format!("{triple}{printing}")))]);
        assert_eq!(printed, "5675 1 1.5 100 2 2.5 200 3 3.5 300 4 4.5");
    }
}

#[test]
fn the_library_calls_back_and_jumps_out() {
    check(
        "@numbers = global [3 x i32] [i32 3, i32 1, i32 2]
@place = global [64 x i64] zeroinitializer
declare void @qsort(ptr, ptr, ptr, ptr)
declare i32 @setjmp(ptr) returns_twice
declare void @longjmp(ptr, i32)
define i32 @compare(ptr %a, ptr %b) {
  %x = load i32, ptr %a
  %y = load i32, ptr %b
  %order = call i32 @llvm.scmp.i32.i32(i32 %x, i32 %y)
  ret i32 %order
}
define void @leave(i32 %size) {
  %room = alloca i8, i32 %size, align 64
  call void @qsort(ptr @numbers, ptr inttoptr (i32 3 to ptr), ptr inttoptr (i32 4 to ptr), ptr @compare)
  call void @llvm.memset.p0.i32(ptr %room, i8 1, i32 %size, i1 false)
  call void @llvm.memmove.p0.p0.i32(ptr %room, ptr @numbers, i32 12, i1 false)
  %least = load i32, ptr %room
  call void @longjmp(ptr @place, i32 %least)
  unreachable
}
define i32 @main() {
  %r = call i32 @setjmp(ptr @place)
  call void @show(i32 %r)
  %first = icmp eq i32 %r, 0
  br i1 %first, label %go, label %end
go:
  call void @leave(i32 1000)
  unreachable
end:
  ret i32 0
}",
        "0 1",
    );
}

#[test]
fn the_vectorizers_intrinsics_and_annotations_work() {
    check(
        r#"@room = global [4 x i32] zeroinitializer
@note = private constant [2 x i8] c"a\00", section "llvm.metadata"
define i32 @main() {
  call void @llvm.experimental.memset.pattern.p0.i32.i32(ptr @room, i32 7, i32 3, i1 false)
  %p = call ptr @llvm.ptr.annotation.p0.p0(ptr @room, ptr @note, ptr @note, i32 1, ptr null)
  %v = load <4 x i32>, ptr %p
  %halves = call <2 x i32> @llvm.vector.partial.reduce.add(<2 x i32> <i32 100, i32 0>, <4 x i32> %v)
  %sum = call i32 @llvm.vector.reduce.add(<2 x i32> %halves)
  call void @show(i32 %sum)
  %mask = icmp eq <4 x i32> %v, zeroinitializer
  %first = call i32 @llvm.experimental.cttz.elts(<4 x i1> %mask, i1 false)
  call void @show(i32 %first)
  %last = call i32 @llvm.experimental.vector.extract.last.active(<4 x i32> <i32 1, i32 2, i32 3, i32 4>, <4 x i1> %mask, i32 9)
  call void @show(i32 %last)
  ret i32 0
}"#,
        "121 3 4",
    );
}

#[test]
fn a_musttail_call_does_not_grow_the_stack() {
    check(
        "define ptr @down(i32 %n) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %end, label %again
again:
  %less = sub i32 %n, 1
  %r = musttail call ptr @down(i32 %less)
  ret ptr %r
end:
  %sp = call ptr @llvm.stacksave()
  ret ptr %sp
}
define i32 @main() {
  %near = call ptr @down(i32 0)
  %far = call ptr @down(i32 100)
  %same = icmp eq ptr %near, %far
  %n = zext i1 %same to i32
  call void @show(i32 %n)
  ret i32 0
}",
        "1",
    );
}

#[test]
fn inline_assembly_runs_with_its_operands_and_labels() {
    let text = |add: &str, test: &str, clobber: &str| {
        with_show(&format!(
            "define i32 @main() {{
  %sum = call i32 asm \"{add}\", \"=&r,r,r,~{{{clobber}}}\"(i32 40, i32 2)
  call void @show(i32 %sum)
  %same = call i32 asm \"\", \"=r,0\"(i32 %sum)
  %out = callbr i32 asm \"{test}\", \"=r,r,!i\"(i32 %same) to label %wrong [label %right]
wrong:
  ret i32 1
right:
  call void @show(i32 %out)
  ret i32 0
}}"
        ))
    };
    let a64 =
        text("mov w19, ${1:w}; add ${0:w}, w19, ${2:w}", "mov ${0:w}, #7; cmp ${1:w}, #42; b.eq $2", "x19");
    assert_eq!(output(A64, &[Source::Ir(&a64)]), "42 7 ");
    for triple in ARM {
        assert_eq!(
            output(
                triple,
                &[Source::Ir(&text("mov r0, $1; add $0, r0, $2", "mov $0, #7; cmp $1, #42; beq $2", "r0"))]
            ),
            "42 7 "
        );
    }
}

#[test]
fn assembly_calls_ir_and_is_called_by_it() {
    let assembly = ".global main, twice
main:   stp x29, x30, [sp, #-16]!
        mov x0, #5
        bl square_twice
        sub x0, x0, #50
        ldp x29, x30, [sp], #16
        ret
twice:  add x0, x0, x0
        ret";
    let ir = "declare i64 @twice(i64)
define i64 @square_twice(i64 %n) {
  %square = mul i64 %n, %n
  %r = call i64 @twice(i64 %square)
  ret i64 %r
}";
    assert_eq!(output(A64, &[Source::Assembly(assembly), Source::Ir(ir)]), "");
}

#[test]
fn constrained_floating_point_follows_the_rounding_mode() {
    let call = |ty: &str, name: &str, arguments: &str| {
        format!("call {ty} @llvm.experimental.constrained.{name}({arguments}, metadata !\"fpexcept.strict\")")
    };
    let mode = "metadata !\"round.dynamic\"";
    let text = format!(
        "define i32 @main() strictfp {{
  call void @llvm.set.rounding(i32 2)
  %n = {}
  %third = {}
  %whole = {}
  %i = {}
  call void @show(i32 %i)
  %less = {}
  %l = zext i1 %less to i32
  call void @show(i32 %l)
  ret i32 0
}}",
        call("double", "sitofp.f64.i32", &format!("i32 7, {mode}")),
        call("double", "fdiv.f64", &format!("double %n, double 3.0, {mode}")),
        call("double", "rint.f64", &format!("double %third, {mode}")),
        call("i32", "fptosi.i32.f64", "double %whole"),
        call("i1", "fcmps.f64", "double %third, double %whole, metadata !\"olt\""),
    );
    check(&text, "3 1");
}

#[test]
fn atomics_carry_across_128_bits() {
    let steps: String = ["add ptr @v, i128 18446744073709551615", "max ptr @v, i128 -1", "nand ptr @v, i128 -1", "umin ptr @v, i128 0", "sub ptr @v, i128 1"]
        .iter()
        .enumerate()
        .map(|(n, step)| {
            format!("atomicrmw {step} seq_cst\n%h{n} = load i32, ptr getelementptr (i64, ptr @v, i32 1)\ncall void @show(i32 %h{n})\n")
        })
        .collect();
    check(&format!("@v = global i128 1\ndefine i32 @main() {{\n{steps}ret i32 0\n}}"), "1 1 -2 0 -1");
}

#[test]
fn a_large_struct_is_passed_by_value() {
    check(
        "@v = global [10000 x i32] zeroinitializer
define void @last(ptr byval([10000 x i32]) %p) {
  %first = load i32, ptr %p
  call void @show(i32 %first)
  %q = getelementptr i32, ptr %p, i32 9999
  %old = atomicrmw add ptr %q, i32 1 monotonic
  call void @show(i32 %old)
  ret void
}
define i32 @main() {
  store i32 4, ptr @v
  store i32 5, ptr getelementptr (i32, ptr @v, i32 9999)
  call void @last(ptr byval([10000 x i32]) @v)
  call void @last(ptr byval([10000 x i32]) @v)
  ret i32 0
}",
        "4 5 4 5",
    );
}

#[test]
fn inline_assembly_gives_its_flags() {
    let text = r#"define i32 @main() {
  %both = call { i32, i32 } asm "cmp ${2:w}, #3", "={@cceq},={@cchi},r"(i32 4)
  %equal = extractvalue { i32, i32 } %both, 0
  %higher = extractvalue { i32, i32 } %both, 1
  call void @show(i32 %equal)
  call void @show(i32 %higher)
  ret i32 0
}"#;
    assert_eq!(output(A64, &[Source::Ir(&with_show(text))]), "0 1 ");
}

#[test]
fn inline_assembly_gets_its_constants_and_its_frame_as_from_a_compiler() {
    let text = r#"define i32 @main() {
  %masked = call i32 asm "and ${0:w}, ${1:w}, $2", "=r,r,K"(i32 43, i32 -2)
  call void @show(i32 %masked)
  %sum = call i32 asm ".arch armv8-a; mov ${0:w}, #($1 + $2 + $3)", "=r,i,I,ir"(i1 true, i8 -1, i32 4)
  call void @show(i32 %sum)
  %crc = call i32 asm ".cfi_undefined x30; crc32b ${0:w}, wzr, wzr", "=r"()
  ret i32 %crc
}"#;
    assert_eq!(output(A64, &[Source::Ir(&with_show(text))]), "42 260 ");
}

#[test]
fn inline_assembly_measures_the_distance_between_globals() {
    check(
        r#"@before = global i8 1
@start = global i8 2, align 1
@table = global [5 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5]
@end = private global ptr @start
@low = global i32 0
@high = global i32 0
@one = constant i16 1
@two = constant i16 2, align 2
define i32 @first() { ret i32 7 }
define i32 @main() {
  %data = call i32 asm "mov $0, #(${1:c} - ${2:c})", "=r,i,i"(ptr getelementptr (i8, ptr @table, i32 4), ptr @start)
  call void @show(i32 %data)
  %zeros = call i32 asm "mov $0, #(high - low + two - one)", "=r"()
  call void @show(i32 %zeros)
  %size = call i32 asm "mov $0, #${1:c}", "=r,i"(i32 ptrtoint (ptr getelementptr (i32, ptr null, i32 3) to i32))
  call void @show(i32 %size)
  %private = call i32 asm "mov $0, #(${1:c} - ${2:c})", "=r,i,i"(ptr @end, ptr @start)
  %end = getelementptr i8, ptr @start, i32 %private
  %start = load ptr, ptr %end
  %byte = load i8, ptr %start
  %two = zext i8 %byte to i32
  call void @show(i32 %two)
  %code = call i32 asm "ldr $0, =${1:c} - ${2:c}", "=r,i,i"(ptr @first, ptr @main)
  %even = and i32 %code, -2
  %first = getelementptr i8, ptr @main, i32 %even
  %seven = call i32 %first()
  call void @show(i32 %seven)
  ret i32 0
}"#,
        "19 6 12 2 7",
    );
}

#[test]
fn constant_expressions_run_as_what_they_fold_to() {
    check(
        "@pair = global { i32, i32 } { i32 4, i32 5 }
define i32 @main() {
  %field = getelementptr { i32, i32 }, ptr @pair, i32 0, i32 sub (i32 3, i32 2)
  %five = load i32, ptr %field
  switch i32 %five, label %wrong [ i32 add (i32 2, i32 3), label %right ]
wrong:
  ret i32 1
right:
  %swapped = shufflevector <2 x i32> <i32 6, i32 7>, <2 x i32> undef,
    <2 x i32> insertelement (<2 x i32> zeroinitializer, i32 1, i32 0)
  %seven = extractelement <2 x i32> %swapped, i32 0
  call void @show(i32 %seven)
  call void @show(i32 trunc (i256 add (i256 -1, i256 9) to i32))
  call void @show(i32 extractelement (<200000000 x i32> splat (i32 9), i32 5))
  ret i32 0
}",
        "7 8 9",
    );
}

#[test]
fn module_assembly_can_give_a_global_another_name() {
    check(
        r#"module asm ".globl other; .set other, first; .set second, pair + 4; .set outside, abs"
@pair = global [2 x i32] [i32 1, i32 2]
@second = external global i32
declare i32 @other()
declare i32 @outside(i32)
define i32 @first() { ret i32 7 }
define i32 @main() {
  %a = call i32 @other()
  call void @show(i32 %a)
  %b = load i32, ptr @second
  call void @show(i32 %b)
  %c = call i32 @outside(i32 -3)
  call void @show(i32 %c)
  ret i32 0
}"#,
        "7 2 3",
    );
}

#[test]
fn only_the_compilers_own_lists_are_special() {
    check(
        r#"@llvm.mine = global i32 5
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr null, ptr null }]
@lanes = global <2 x i24> <i24 1, i24 9>
define i32 @main() {
  %a = load i32, ptr @llvm.mine
  call void @show(i32 %a)
  %lane = getelementptr <2 x i24>, ptr @lanes, i32 0, i32 1
  %b = load i24, ptr %lane, align 1
  %c = zext i24 %b to i32
  call void @show(i32 %c)
  ret i32 0
}"#,
        "5 9",
    );
}

#[test]
fn inline_assembly_may_have_the_frame_pointer() {
    for (triple, register) in [(A64, "x29"), (ARM[1], "r11")] {
        let text = format!(
            r#"define i32 @main() {{
  %kept = alloca [64 x i32]
  store i32 5, ptr %kept
  call void asm sideeffect "mov {register}, #0", "~{{{register}}}"()
  %a = load ptr, ptr %kept
  %b = getelementptr i8, ptr %a, i32 1
  %both = call {{ ptr, ptr }} asm "add $0, $0, $1", "={{{register}}},=r,0,1"(ptr %a, ptr %b)
  %sum = extractvalue {{ ptr, ptr }} %both, 0
  %n = ptrtoint ptr %sum to i32
  call void @show(i32 %n)
  ret i32 0
}}"#
        );
        assert_eq!(output(triple, &[Source::Ir(&with_show(&text))]), "11 ");
    }
}

#[test]
fn a_call_goes_by_the_attributes_of_its_callee() {
    check(
        "define void @copy(ptr sret([2 x i32]) %to, ptr byval([80 x i32]) %from) {
  %n = load i32, ptr %from
  store i32 %n, ptr %to
  store i32 0, ptr %from
  ret void
}
define i32 @main() {
  %to = alloca [2 x i32]
  %from = alloca [80 x i32]
  store i32 7, ptr %from
  call void @copy(ptr %to, ptr %from)
  %a = load i32, ptr %to
  call void @show(i32 %a)
  %b = load i32, ptr %from
  call void @show(i32 %b)
  ret i32 0
}",
        "7 7",
    );
}

#[test]
fn a_tail_call_by_the_tail_convention_takes_no_stack() {
    check(
        "define tailcc i32 @down(i32 %n) {
  %room = alloca [1000000 x i8]
  %done = icmp eq i32 %n, 0
  br i1 %done, label %end, label %more
end:
  ret i32 7
more:
  %m = sub i32 %n, 1
  %r = tail call tailcc i32 @down(i32 %m)
  ret i32 %r
}
define i32 @main() {
  %n = call tailcc i32 @down(i32 1000)
  call void @show(i32 %n)
  ret i32 0
}",
        "7",
    );
}

#[test]
fn a_tail_call_that_swaps_copies_is_refused() {
    let stop = |order: [&str; 2]| {
        let [first, second] = order.map(|name| format!("ptr byval([9 x i64]) %{name}"));
        let text = format!(
            "@v = global [9 x i64] zeroinitializer
define i32 @g({first}, {second}) {{ ret i32 0 }}
define i32 @f(ptr byval([9 x i64]) %a, ptr byval([9 x i64]) %b) {{
  %r = musttail call i32 @g({first}, {second})
  ret i32 %r
}}
define i32 @main() {{
  %r = call i32 @f(ptr @v, ptr @v)
  ret i32 %r
}}"
        );
        crate::support::run(A64, &[Source::Ir(&text)]).0
    };
    assert_eq!(stop(["a", "b"]), addend_emulator::Stop::Exited(0));
    assert!(format!("{:?}", stop(["b", "a"])).contains("moves one of its function's `byval` parameters"));
}
