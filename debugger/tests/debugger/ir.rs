//! LLVM IR, alone and mixed with assembly.

use addend_debugger::{Breakpoint, Event, Filter, Group, Motion};
use expect_test::expect;

use crate::explained::check;
use crate::fixture::*;

const SUM: &str = "//- sum.ll
declare i32 @twice(i32)
@last = global i32 0
define i32 @main() {
entry:
  %pair = insertvalue { i32, double } zeroinitializer, double 1.5, 1
  %lanes = add <2 x i8> <i8 1, i8 2>, <i8 2, i8 -4>
  %wrapped = add nsw i8 127, 1
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %1, %loop ]
  %0 = call i32 @twice(i32 %i)
  %1 = add i32 %sum, %0
  store i32 %1, ptr @last
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, 5
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %1
}
//- twice.s
.global twice
.type twice, %function
twice:
";

fn sum(target: &str) -> Debuggee {
    let body = if target == A64 { " add w0, w0, w0\n ret\n" } else { " add r0, r0, r0\n bx lr\n" };
    debug(target, &format!("{SUM}{body}"))
}

#[test]
fn steps_through_ir_and_into_assembly() {
    for target in [A64, ARM] {
        let mut it = sum(target);
        it.set(Breakpoint { condition: Some("%i % 4 == 3".into()), ..it.breakpoint("%0 = call") });
        it.walk(&[(Motion::Start, "%0 = call i32 @twice(i32 %i)")]);
        it.go(IN);
        assert_eq!(it.frames()[..2], ["twice", "main"]);
        assert_eq!(it.session.evaluate(1, "%sum + 1").unwrap().value, "7");
        it.go(Motion::Out);
        while it.here() != "store i32 %1, ptr @last" {
            it.go(OVER);
        }
        assert_eq!((it.number("%0"), it.number("%1"), it.number("i32[@last]")), (6, 12, 6));
        it.walk(&[(BACK, "%1 = add i32 %sum, %0")]);
        it.session.assign(0, "%0", "%0 + 100").unwrap();
        assert_eq!(it.go(Motion::Continue), Event::Exited(120));
    }
}

#[test]
fn every_line_of_a_loop_is_one_step_either_way() {
    let mut it = sum(A64);
    it.run_to("%next = add");
    let mut lines = vec![it.here()];
    for _ in 0..9 {
        it.go(OVER);
        lines.push(it.here());
    }
    expect![[r#"
        %next = add i32 %i, 1
        %done = icmp eq i32 %next, 5
        br i1 %done, label %exit, label %loop
        %i = phi i32 [ 1, %entry ], [ %next, %loop ]
        %sum = phi i32 [ 0, %entry ], [ %1, %loop ]
        %0 = call i32 @twice(i32 %i)
        %1 = add i32 %sum, %0
        store i32 %1, ptr @last
        %next = add i32 %i, 1
        %done = icmp eq i32 %next, 5"#]]
    .assert_eq(&lines.join("\n"));
    it.run_to("ret i32");
    it.walk(&[(BACK, "br i1 %done, label %exit, label %loop"), (BACK, "%done = icmp eq i32 %next, 5")]);
}

#[test]
fn values_have_their_names_and_types() {
    let mut it = sum(A64);
    it.run_to("store i32");
    assert_eq!(it.session.groups(0).unwrap()[0].1, Group::VALUES);
    let values = it.session.variables(0, &Group::VALUES, 0..100).unwrap();
    let shown =
        values.iter().map(|it| format!("{}: {} = {}\n", it.name, it.type_name.as_ref().unwrap(), it.value));
    expect![[r#"
        %pair: { i32, double } = { 0, 1.5 }
        %lanes: <2 x i8> = <3, -2>
        %wrapped: i8 = poison from `%wrapped` in `@main`, where `add nsw` overflowed, at sum.ll:7
        %i: i32 = 1
        %sum: i32 = 0
        %0: i32 = 2
        %1: i32 = 2
    "#]]
    .assert_eq(&shown.collect::<String>());
    let members = it.session.variables(0, values[0].parts.as_ref().unwrap(), 0..9).unwrap();
    assert_eq!(
        (members[1].expression.as_str(), it.value("%pair[1] * 2")),
        ("%pair[1]", "3.0 (0x4008000000000000)".into())
    );
    assert!(it.value("%wrapped + 1").starts_with("error: `%wrapped` is poison"));
    assert_eq!(it.value("%done"), "error: `%done` has no value here");
    assert_eq!(it.session.disassemble(it.session.machine().pc(), 0, 1)[0].text, "store i32 %1, ptr @last");
    it.session.go_to_last_write(0, "%1").unwrap();
    assert_eq!(it.here(), "%1 = add i32 %sum, %0");
}

#[test]
fn a_branch_on_poison_says_where_that_came_from() {
    let text = "//- main.ll
define i32 @main() {
-  %big = add nsw i32 2147483647, 1
+  %big = add i32 2147483647, 1
  %negative = icmp slt i32 %big, 0
  br i1 %negative, label %yes, label %no
yes:
  ret i32 0
no:
  ret i32 1
}
";
    check(
        A64,
        text,
        Filter::UndefinedBehavior,
        expect![[r#"
            at `br i1 %negative, label %yes, label %no`: undefined behavior: a branch on poison from `%big` in `@main`, where `add nsw` overflowed
              the poison was made at main.ll:2
        "#]],
    );
}
