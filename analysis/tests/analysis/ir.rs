//! The editor on LLVM IR.

use expect_test::{Expect, expect};

use crate::fixture::{Fixture, Query, check};

const MODULE: &str = r#"//- a.ll
%node = type { i8, ptr, [2 x i16] }
@table = internal constant [2 x float] [float 0x3FB99999A0000000, float 1.0]
@other = alias float, getelementptr (float, ptr @table, i64 1)
; Counts <b>up</b>.
define i32 @_Z5counti(i32 %0, ptr %p) #0 {
  %2 = icmp eq i32 %0, -1
  br i1 %2, label %left, label %join
left:                                             ; preds = %1
  %inner = add nsw i32 %0, 1, !dbg !2
  br label %join
join:
  %field = getelementptr %node, ptr %p, i32 %0, i32 2, i64 1
  %cast = getelementptr i8, ptr @other, i64 0
  %r = call i32 @_Z5counti(i32 noundef %0, ptr %field), !dbg !2
  ret i32 %r
}
attributes #0 = { nounwind "key"="value" }
!0 = !DIFile(filename: "count.c", directory: "/elsewhere")
!1 = distinct !DISubprogram(name: "count", file: !0, line: 1, spFlags: 0)
!2 = !DILocation(line: 2, column: 5, scope: !1)
//- count.c
int count(int n) {
    return n + 1;
}
"#;

/// Asks at each place, which is text of the module with the cursor in it.
#[track_caller]
fn check_at(query: Query, places: &[&str], expected: Expect) {
    let answer = |place: &&str| {
        assert!(MODULE.contains(&place.replace("<|>", "")), "{place}");
        let answer = Fixture::new(&MODULE.replacen(&place.replace("<|>", ""), place, 1)).answer(query);
        format!("== {place}\n{}\n", answer.trim_end())
    };
    expected.assert_eq(&places.iter().map(answer).collect::<String>());
}

/// Asks with each line typed before the function's `ret`.
#[track_caller]
fn check_typing(query: Query, lines: &[&str], expected: Expect) {
    let answer = |line: &&str| {
        let answer =
            Fixture::new(&MODULE.replace("  ret i32", &format!("  {line}<|>\n  ret i32"))).answer(query);
        format!("{line} => {}\n", answer.trim_end())
    };
    expected.assert_eq(&lines.iter().map(answer).collect::<String>());
}

#[test]
fn definitions_go_through_aliases_and_to_the_source() {
    let places = [
        "eq i32 %<|>0",
        "label %le<|>ft",
        "ptr @ot<|>her",
        "@ot<|>her =",
        "%ca<|>st =",
        "1, !d<|>bg",
        "!dbg !<|>2",
        "getelementptr %no<|>de",
    ];
    check_at(
        Query::Definition,
        &places,
        expect![[r#"
        == eq i32 %<|>0
        a.ll:5 `0`
        == label %le<|>ft
        a.ll:8 `left`
        == ptr @ot<|>her
        a.ll:3 `other`
        == @ot<|>her =
        a.ll:2 `table`
        == %ca<|>st =
        a.ll:2 `table`
        == 1, !d<|>bg
        count.c:2 ``
        == !dbg !<|>2
        a.ll:20 `2`
        == getelementptr %no<|>de
        a.ll:1 `node`
    "#]],
    );
}

#[test]
fn hovers_give_types_uses_and_meaning() {
    let places = [
        "%no<|>de =",
        "@ta<|>ble =",
        "0x3F<|>B9",
        "@_Z5<|>counti",
        "%fi<|>eld =",
        "jo<|>in:",
        "-<|>1",
        "n<|>sw",
        "ic<|>mp",
        "#<|>0 {",
        "!dbg !<|>2",
        "ptr %<|>p)",
    ];
    check_at(
        Query::Hover,
        &places,
        expect![[r#"
        == %no<|>de =
        ```llvm
        %node = type { i8, ptr, [2 x i16] }
        ```

        1 use. It takes 24 bytes, aligned to 8.

        ```text
        Field  Offset  Size           Type
        0      0       1 + 7 padding  i8
        1      8       8              ptr
        2      16      4 + 4 padding  [2 x i16]
        ```
        == @ta<|>ble =
        ```llvm
        @table = internal constant [2 x float] [float 0x3FB99999A0000000, float 1.0]
        ```

        `[2 x float]`, with 1 use. It takes 8 bytes, aligned to 4. Local to this module, as C's `static`.

        ```text
        Index  Type   Value
        0      float  0.1
        1      float  1.0
        ```
        == 0x3F<|>B9
        `float 0.1`, whose bits are `0x3dcccccd`.
        == @_Z5<|>counti
        ```llvm
        define i32 @_Z5counti(i32 %0, ptr %p) #0
        ```

        `count(int)`

        Counts \<b\>up\</b\>.

        `i32 (i32, ptr)`, with 1 use.
        == %fi<|>eld =
        ```llvm
        %field = getelementptr %node, ptr %p, i32 %0, i32 2, i64 1
        ```

        `ptr`, with 1 use.

        Byte offset: `24 * %0 + 18`.
        == jo<|>in:
        ```llvm
        join:
        ```

        Reached from `%1`, `%left`. 4 instructions, 2 uses.
        == -<|>1
        `-1` = `4294967295` = `0xffffffff`
        == n<|>sw
        No signed wrap: if there is one, the result is poison.
        == ic<|>mp
        Compares integers or pointers.
        == #<|>0 {
        ```llvm
        attributes #0 = { nounwind "key"="value" }
        ```

        - `nounwind`: Never throws.

        1 use.
        == !dbg !<|>2
        Source: `count.c:2:5`, in `count`.

        ```llvm
        !2 = !DILocation(line: 2, column: 5, scope: !1)
        !1 = distinct !DISubprogram(name: "count", file: !0, line: 1, spFlags: 0)
        !0 = !DIFile(filename: "count.c", directory: "/elsewhere")
        ```

        2 uses.
        == ptr %<|>p)
        ```llvm
        ptr %p
        ```

        Parameter 2 of `@_Z5counti`: `ptr`, with 1 use.
    "#]],
    );
}

#[test]
fn hovers_explain_what_is_not_defined_in_the_module() {
    let hover = |text: &str| Fixture::new(&format!("//- a.ll\n{text}")).answer(Query::Hover);
    let cases = [
        ("declare i32 @\"?si<|>ze@List@@QEBAHH@Z\"(ptr, i32)", "`int List::size(int) const`"),
        ("define void @f() {\n  call i8 @llvm.um<|>in.i8(i8 1, i8 2)\n  ret void\n}", "The lesser of two"),
        ("@<|>v = global { i8, i32 } zeroinitializer", "1      4       4"),
        (
            "define void @f(i8 %a) {\n  call i8 asm \"\", \"=r<|>,r\"(i8 %a)\n  ret void\n}",
            "$1       r           input   i8 %a",
        ),
        ("target data<|>layout = \"E-p:32:32\"", "ptr     4     4"),
        ("@v = global i8 0, !ra<|>nge !0\n!0 = !{i8 0, i8 2}", "!0 = !{i8 0, i8 2}"),
        ("@v = global <2 x float> spl<|>at (float 0.5)", "`0x3f000000`"),
    ];
    for (text, expected) in cases {
        assert!(hover(text).contains(expected), "{text}: {}", hover(text));
    }
}

#[test]
fn a_selection_grows_from_a_token_to_the_file() {
    let fixture = Fixture::new(&MODULE.replace("noundef %0", "noundef %<|>0"));
    let snapshot = fixture.workspace.snapshot();
    let document = snapshot.document(fixture.cursor.file).unwrap();
    let start = |range| document.text(range).chars().take(8).collect::<String>();
    assert_eq!(
        snapshot.selections(fixture.cursor).into_iter().map(start).collect::<Vec<_>>(),
        ["%0", "(i32 nou", "%r = cal", "join:\n  ", "{\n  %2 =", "define i", "%node = "]
    );
}

#[test]
fn completion_offers_what_has_the_type_and_dominates() {
    let lines = [
        "%x = add i32 %",
        "%x = add i32 %r, %",
        "store i8 0, ptr ",
        "call void @f(ptr noundef align 8 %",
        "br label %",
        "br i1 ",
        "%x = phi i32 [ %",
        "%x = alloca %",
        "%x = icmp s",
        "%x = getel",
        "%x = call i32 @",
        "%x = call i32 @llvm.sma",
        "; %",
    ];
    check_typing(
        Query::Completions(4),
        &lines,
        expect![[r#"
        %x = add i32 % => r 0
        %x = add i32 %r, % => r 0
        store i8 0, ptr  => %cast %field %p null
        call void @f(ptr noundef align 8 % => cast field p
        br label % => left join
        br i1  => %2 true false zeroinitializer
        %x = phi i32 [ % => r inner 0
        %x = alloca % => node
        %x = icmp s => sgt sge slt sle
        %x = getel => getelementptr
        %x = call i32 @ => _Z5counti llvm.abs llvm.acos llvm.addressofreturnaddress
        %x = call i32 @llvm.sma => llvm.memset.element.unordered.atomic llvm.smax llvm.smul.fix.sat llvm.vector.reduce.smax
        ; % => 
    "#]],
    );
}

#[test]
fn signature_help_follows_the_arguments() {
    let lines = [
        "call i32 @_Z5counti(",
        "call i32 @_Z5counti(i32 1, ptr getelementptr (i8, ",
        "call void @llvm.memset.p0.i64(ptr %p, ",
    ];
    check_typing(
        Query::Signature,
        &lines,
        expect![[r#"
        call i32 @_Z5counti( => i32 @_Z5counti(i32 %0, ptr %p) at `i32 %0`
        call i32 @_Z5counti(i32 1, ptr getelementptr (i8,  => i32 @_Z5counti(i32 %0, ptr %p) at `ptr %p`
        call void @llvm.memset.p0.i64(ptr %p,  => void @llvm.memset(ptr, i8, iN, i1) at `i8`
    "#]],
    );
}

#[test]
fn the_outline_folds_hints_and_refactorings_follow_the_module() {
    check(
        Query::Outline,
        MODULE,
        expect![[r#"
        Type node 1
        Constant table 2
        Variable other 3
        Function _Z5counti 5-16
          Label left 8-10
          Label join 11-15
    "#]],
    );
    check(
        Query::Folds,
        MODULE,
        expect![[r#"
        5-16
        8-10
        11-15
    "#]],
    );
    check(
        Query::Hints,
        MODULE,
        expect![[r#"
        6 : i1
        9 : i32
        12 : ptr
        13 : ptr
        14 : i32
    "#]],
    );
    check_at(
        Query::Refactorings,
        &["%in<|>ner ="],
        expect![[r#"
        == %in<|>ner =
        Name the unnamed values
        Remove 2 unused values
    "#]],
    );
    check(
        Query::Tokens,
        "//- a.ll\ndefine void @f(ptr %p) {\nx:\n  store ptr @f, ptr %p\n  ret void\n}",
        expect![[r#"
            Function "@f"
            Parameter "%p"
            Label "x"
            Function "@f"
            Parameter "%p"
        "#]],
    );
}

const PROGRAM: &str = "//- main.s
.global _start
_start: bl square
    bl taken
//- lib.ll
$square = comdat any
define i64 @squ<|>are(i64 %n) comdat {
  ret i64 %n
}
define void @taken() {
  call i64 @square(i64 1)
  ret void
}
";

#[test]
fn a_global_is_followed_and_renamed_across_languages() {
    check(Query::Diagnostics, PROGRAM, expect![[""]]);
    check(
        Query::References,
        PROGRAM,
        expect![[r#"
        lib.ll:1 `square` Use
        lib.ll:2 `square` Definition
        lib.ll:6 `square` Call
        main.s:2 `square` Call
    "#]],
    );
    check(
        Query::Callers,
        PROGRAM,
        expect![[r#"
        _start: main.s:2
        taken: lib.ll:6
    "#]],
    );
    check(
        Query::Rename("power"),
        PROGRAM,
        expect![[r#"
        //- lib.ll
        $power = comdat any
        define i64 @power(i64 %n) comdat {
          ret i64 %n
        }
        define void @taken() {
          call i64 @power(i64 1)
          ret void
        }
        //- main.s
        .global _start
        _start: bl power
            bl taken
    "#]],
    );
    check(
        Query::Rename("taken"),
        PROGRAM,
        expect![[r#"
        `taken` is already defined in lib.ll
    "#]],
    );
}

#[test]
fn a_rename_keeps_apples_underscore_out_of_the_ir() {
    let files = "//- addend.toml
[[program]]\nname = \"p\"\ntarget = \"arm64-apple-macos\"\nsources = [\"main.s\", \"lib.ll\"]
//- main.s\n.global _main\n_main: b _f
//- lib.ll\ndefine void @<|>f() {\n  ret void\n}\n";
    check(
        Query::Rename("g"),
        files,
        expect![[r#"
        //- lib.ll
        define void @g() {
          ret void
        }
        //- main.s
        .global _main
        _main: b _g
    "#]],
    );
}

#[test]
fn a_local_is_renamed_within_its_function() {
    let text = "//- a.ll\ndefine i8 @f(i8, i8 %b) {\n  add i8 %<|>0, %b\n  ret i8 %2\n}\ndefine i8 @g(i8 %a) {\n  ret i8 %a\n}\n";
    check(
        Query::Rename("a"),
        text,
        expect![[r#"
        //- a.ll
        define i8 @f(i8 %a, i8 %b) {
          %2 = add i8 %a, %b
          ret i8 %2
        }
        define i8 @g(i8 %a) {
          ret i8 %a
        }
    "#]],
    );
    check(
        Query::Rename("b"),
        text,
        expect![[r#"
        `b` is already defined in a.ll
    "#]],
    );
    check(
        Query::Rename("a b"),
        text,
        expect![[r#"
        `a b` is not a valid name here
    "#]],
    );
}

#[test]
fn link_errors_are_on_the_operand() {
    check(
        Query::Diagnostics,
        &PROGRAM
            .replace("call i64 @square(i64 1)", "call void @gone()")
            .replace("$square = comdat any", "$square = comdat any\ndeclare void @gone()"),
        expect![[r#"
            lib.ll:7 error[undefined-symbol]
        "#]],
    );
}

#[test]
fn formatting_lays_lines_out_as_llvm_does() {
    assert_eq!(
        format!("//- a.ll\n{}", Fixture::new(MODULE).answer(Query::Format)),
        MODULE.split("//- count.c").next().unwrap()
    );
    let text = "//- a.ll\n  @s=constant [2 x i8] c\"a,\"  \ndefine void @f(i8 %a ,i8 %b) {\n; CHECK: a,b\n    x:\n%c=add i8 %a,%b\n#dbg_label(!0,!1)\n\tret void\n  }";
    check(
        Query::Format,
        text,
        expect![[r#"
        @s = constant [2 x i8] c"a,"
        define void @f(i8 %a, i8 %b) {
        ; CHECK: a,b
        x:
          %c = add i8 %a, %b
            #dbg_label(!0, !1)
          ret void
        }
    "#]],
    );
}

#[test]
fn every_answer_on_damaged_text_lies_within_the_file() {
    const SCRAPS: [&str; 14] =
        ["", "{", "}", "\"", "\n", "%", "@", "!", "#0", "(", "[", "é", "phi i32 ", "define "];
    let (mut rng, mut fixture) = (fastrand::Rng::with_seed(1), Fixture::new(MODULE));
    let (file, whole) = (fixture.cursor.file, std::fs::read_to_string(fixture.cursor.file.path()).unwrap());
    for _ in 0..150 {
        let start = rng.usize(..whole.len());
        let scrap = SCRAPS[rng.usize(..SCRAPS.len())];
        let text = [&whole[..start], scrap, &whole[(start + rng.usize(..30)).min(whole.len())..]].concat();
        fixture.workspace.open(file, None, &text);
        let snapshot = fixture.workspace.snapshot();
        let (all, edits) = (snapshot.document(file).unwrap().whole(), snapshot.format(file, "    ").unwrap());
        let tokens = snapshot.tokens(all);
        assert!(
            tokens.is_sorted_by(|a, b| a.span.end <= b.span.start)
                && edits.is_sorted_by(|a, b| a.span.end <= b.span.start),
            "{text}"
        );
        let mut spans: Vec<_> =
            snapshot.outline(file).iter().flat_map(|it| [it.span, it.name_span]).collect();
        for offset in [start + scrap.len(), text.floor_char_boundary(rng.usize(..=text.len()))] {
            let cursor = addend_analysis::Cursor { file, offset: offset as u32 };
            spans.extend(
                snapshot
                    .hover(cursor)
                    .map(|it| it.span)
                    .into_iter()
                    .chain(snapshot.completions(cursor).map(|it| it.replaces)),
            );
            spans.extend(
                snapshot.references(cursor).iter().map(|it| it.span).chain(snapshot.definitions(cursor)),
            );
            spans.extend(snapshot.rename(cursor, "new").iter().flatten().map(|edit| edit.span));
            assert!(snapshot.signature_help(cursor).is_none_or(|help| !help.signatures.is_empty()));
        }
        assert!(spans.iter().all(|span| span.file != file || text.get(span.range()).is_some()), "{text}");
        assert!(snapshot.folds(file).iter().all(|fold| fold.range.end <= text.len()));
        assert!(snapshot.hints(all, Default::default()).iter().all(|hint| hint.offset <= all.end));
    }
}
