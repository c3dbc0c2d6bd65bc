//! Undefined behavior, what is not supported, and what a debugger sees.

use addend_emulator::{Checks, Config, Fault, Machine, Stop};

use super::{A64, Source, load, run};

fn main_with(body: &str) -> String {
    format!("define i32 @main() {{\n{body}\nyes:\n  ret i32 1\nno:\n  ret i32 2\n}}\n")
}

fn cause(text: &str) -> String {
    match run(A64, &[Source::Ir(text)]).0 {
        Stop::Fault(fault) => fault.to_string(),
        stop => format!("{stop:?}"),
    }
}

#[test]
fn a_branch_on_poison_names_the_instruction_that_made_it() {
    let cases = [
        ("add nsw i8 127, 1", "add nsw i8 126, 1", "`add nsw` overflowed"),
        ("sub nuw i8 1, 2", "sub nuw i8 2, 2", "`sub nuw` overflowed"),
        ("mul nsw i8 -64, -2", "mul nsw i8 64, -2", "`mul nsw` overflowed"),
        ("shl i8 1, 8", "shl i8 2, 7", "`shl` shifted by the width or more"),
        ("shl nsw i8 1, 7", "shl nsw i8 -1, 7", "`shl nsw` lost a bit"),
        ("sdiv exact i8 -7, 2", "sdiv exact i8 -8, 2", "`sdiv exact` left a remainder"),
        ("or disjoint i8 3, 1", "or disjoint i8 2, 1", "a bit in common"),
        ("trunc nuw i32 256 to i8", "trunc nsw i32 -128 to i8", "`trunc nuw` overflowed"),
        ("zext nneg i4 -1 to i8", "zext nneg i4 7 to i8", "a negative value"),
        ("fptosi double 128.0 to i8", "fptosi double -128.5 to i8", "does not fit"),
        ("fptoui float -1.0 to i8", "fptoui float -0.5 to i8", "does not fit"),
        (
            "call i8 @llvm.cttz.i8(i8 0, i1 true)",
            "call i8 @llvm.cttz.i8(i8 0, i1 false)",
            "its flag rules out",
        ),
        ("select i1 true, i8 poison, i8 1", "select i1 false, i8 poison, i8 1", "the constant `poison`"),
        (
            "extractelement <2 x i8> <i8 1, i8 2>, i32 2",
            "extractelement <2 x i8> <i8 1, i8 poison>, i32 0",
            "no lane",
        ),
    ];
    let program = |source| {
        main_with(&format!(
            "%bad = {source}\n%more = xor i8 %bad, 1\n%c = icmp eq i8 %more, 99\nbr i1 %c, label %yes, label %no"
        ))
    };
    for (faulty, repaired, why) in cases {
        let message = cause(&program(faulty));
        assert!(
            message.starts_with("undefined behavior: a branch on poison from `%bad` in `@main`"),
            "{faulty}: {message}"
        );
        assert!(message.contains(why), "{faulty}: {message}");
        assert_eq!(cause(&program(repaired)), "Exited(2)", "{repaired}");
    }
}

#[test]
fn poison_goes_through_calls_and_ends_at_freeze() {
    let functions = "define i8 @next(i8 %n) {\n  %sum = add nuw i8 %n, 1\n  ret i8 %sum\n}\ndefine i8 @same(i8 %n) {\n  ret i8 %n\n}\n";
    let program = |last: &str| {
        let body = format!(
            "%a = call i8 @next(i8 255)\n%b = call i8 @same(i8 %a)\n%c = {last}\nswitch i8 %c, label %no [i8 0, label %yes]"
        );
        main_with(&body) + functions
    };
    assert!(cause(&program("add i8 %b, 0")).contains("from `%sum` in `@next`"));
    assert_eq!(cause(&program("freeze i8 %b")), "Exited(1)");
    let config = Config { checks: Checks::default(), ..Config::default() };
    assert_eq!(load(A64, &[Source::Ir(&program("add i8 %b, 0"))], config).run(1000), Stop::Exited(1));
}

#[test]
fn poison_goes_through_a_variable_whose_address_goes_nowhere() {
    let program = |more: &str| {
        main_with(&format!(
            "%v = alloca i8\n%sum = add nsw i8 127, 1\nstore i8 %sum, ptr %v\n{more}\n%x = load i8, ptr %v
            %c = icmp slt i8 %x, 0\nbr i1 %c, label %yes, label %no"
        ))
    };
    assert!(cause(&program("")).contains("a branch on poison from `%sum`"));
    assert_eq!(cause(&program("store i8 1, ptr %v")), "Exited(2)");
    assert_eq!(
        cause(&program("call void @llvm.memset.p0.i64(ptr %v, i8 -128, i64 1, i1 false)")),
        "Exited(1)"
    );
}

#[test]
fn poison_stays_in_memory_until_anything_writes_there() {
    let program = |more: &str| {
        main_with(&format!(
            "%p = call ptr @malloc(i64 8)\n%sum = add nsw i16 32767, 1\nstore i16 %sum, ptr %p\n{more}
            %x = load i16, ptr %p\n%c = icmp slt i16 %x, 0\nbr i1 %c, label %yes, label %no"
        )) + "declare ptr @malloc(i64)\ndeclare ptr @memset(ptr, i32, i64)"
    };
    let beside = "%q = getelementptr i8, ptr %p, i64 2\nstore i16 0, ptr %q";
    let added_to = "%old = load i16, ptr %p\n%new = add i16 %old, 1\nstore i16 %new, ptr %p";
    for more in ["", beside, added_to] {
        assert!(cause(&program(more)).contains("a branch on poison from `%sum`"), "{more}");
    }
    assert_eq!(cause(&program("store i16 -32768, ptr %p")), "Exited(1)");
    assert_eq!(cause(&program("call ptr @memset(ptr %p, i32 0, i64 2)")), "Exited(2)");

    let config = Config { history_limit: Some(1 << 24), ..Config::default() };
    let mut machine = load(A64, &[Source::Ir(&program(""))], config);
    let stop = machine.run(100);
    machine.travel_to(0);
    assert_eq!(machine.run(100), stop);
}

#[test]
fn poison_in_freed_memory_does_not_spoil_a_bit_field() {
    let body = "%old = call ptr @malloc(i64 4)\nstore i32 poison, ptr %old\ncall void @free(ptr %old)
        %p = call ptr @malloc(i64 4)\n%bits = load i32, ptr %p\n%set = or i32 %bits, 1
        %c = trunc i32 %set to i1\nbr i1 %c, label %yes, label %no";
    assert_eq!(cause(&(main_with(body) + "declare ptr @malloc(i64)\ndeclare void @free(ptr)")), "Exited(1)");
}

#[test]
fn other_stops_say_why() {
    let cases = [
        ("%q = udiv i32 1, 0", "a division by zero"),
        ("%q = srem i128 1, 0", "a division by zero"),
        ("%q = sdiv i8 -128, -1", "the least integer by -1"),
        ("%q = udiv <2 x i8> <i8 1, i8 1>, <i8 1, i8 poison>", "a division by poison"),
        ("unreachable\nnext:", "`unreachable` was reached"),
        ("indirectbr ptr null, [label %yes]\nnext:", "not in its list"),
        ("call void @llvm.trap()", "`@llvm.trap`"),
        ("store i8 0, ptr null", "where there is no memory"),
        (
            "%v = load <vscale x 4 x i32>, ptr null",
            "does not support a value of the type `<vscale x 4 x i32>`",
        ),
        ("%v = load [1000000 x i32], ptr null", "too large"),
        ("%v = call i64 @llvm.aarch64.sve.cntb(i32 31)", "does not support `@llvm.aarch64.sve.cntb`"),
        ("%v = call { float, float } @llvm.sincospi.f32(float 1.0)", "does not support `@llvm.sincospi`"),
        ("call void @__cxa_throw()", "unwinding"),
    ];
    for (line, expected) in cases {
        let message = cause(
            &(main_with(&format!("{line}\nbr label %yes")) + "declare extern_weak void @__cxa_throw()"),
        );
        assert!(message.contains(expected), "{line}: {message}");
    }
}

#[test]
fn endless_recursion_overflows_the_stack() {
    let text = main_with("%room = alloca [100000 x i8]\ncall i32 @main()\nbr label %yes");
    let stop = load(A64, &[Source::Ir(&text)], Config::default()).run(1_000_000);
    assert!(matches!(stop, Stop::Fault(Fault::StackOverflow { .. })), "{stop:?}");
}

fn shown(machine: &Machine, frame: Option<usize>) -> Vec<String> {
    let pc = frame.map_or(machine.pc(), |index| machine.frames()[index].call_site);
    let show =
        |local| machine.ir_value(&local, frame).map(|value| format!("{} = {}", value.name, value.text));
    machine.ir_locals(pc).into_iter().filter_map(show).collect()
}

#[test]
fn a_debugger_reads_and_sets_values_in_any_frame_and_at_any_time() {
    let text = "define i32 @main() {
  %1 = insertvalue { i128, <2 x float> } { i128 0, <2 x float> <float 1.5, float poison> }, i128 -1, 0
  %r = call i32 @inner(i8 127, double 0.25)
  ret i32 %r
}
define i32 @inner(i8 %n, double %x) {
  %sum = add nsw i8 %n, 1
  %wide = sext i8 %sum to i32
  %q = sdiv i32 100, %wide
  ret i32 %q
}";
    let mut machine =
        load(A64, &[Source::Ir(text)], Config { history_limit: Some(1 << 24), ..Config::default() });
    assert!(matches!(machine.run(1000), Stop::Fault(Fault::UndefinedBehavior { origin: Some(_), .. })));
    let poison = "poison from `%sum` in `@inner`, where `add nsw` overflowed";
    assert_eq!(
        shown(&machine, None),
        ["%n = 127", "%x = 0.25", &format!("%sum = {poison}"), &format!("%wide = {poison}")]
    );
    assert_eq!(shown(&machine, Some(machine.frames().len() - 1)), ["%1 = { -1, <1.5, poison> }"]);

    machine.travel_to(machine.frames().last().unwrap().time);
    assert_eq!(shown(&machine, None), ["%n = 127", "%x = 0.25"]);
    let parameter = machine.ir_locals(machine.pc()).remove(0);
    assert_eq!(
        machine.set_ir_value(&parameter, None, &[], "256").unwrap_err(),
        "`256` is not a value of the type `i8`"
    );
    assert_eq!(machine.set_ir_value(&parameter, None, &[], "9").unwrap().text, "9");
    assert_eq!(machine.run(1000), Stop::Exited(10));
}
