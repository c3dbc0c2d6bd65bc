//! Each rule, with a module that breaks it and one that differs only in keeping it.

use addend_ir::analyze;

use crate::support::{TOUR, file, opt_refusal, problems};

/// `«wrong|right»` marks the difference. Text that has no `define` or global is the body of a function.
const CASES: &[(&str, &str)] = &[
    ("%x = «ad|add» i32 %a, 1", "ir-syntax ad"),
    ("%x = add i32 %a, «%missing|%a»", "ir-undefined %missing"),
    ("call void «@g|@f»(i32 1, ptr %p, i1 %c)", "ir-undefined @g"),
    ("«%a|%x» = add i32 1, 1", "ir-redefined %a"),
    ("%5 = add i32 1, 1\n«%4|%7» = add i32 1, 1", "ir-numbering %4"),
    ("%x = add «i64|i32» %a, 1", "ir-type %a"),
    ("%x = fadd float «0.1|0.5», 1.0", "ir-constant 0.1"),
    ("%x = add i32 «%y|%a», 1\n%y = add i32 1, 1", "ir-dominance %y"),
    (
        "br i1 %c, label %l, label %r\nl:\n%x = add i32 1, 1\nbr label %r\nr:\n%y = add i32 «%x|%a», 1",
        "ir-dominance %x",
    ),
    ("br label %l\nl:\n%x = phi i32 [ 1, %entry ]«, [ 2, %l ]|»", "ir-phi %l"),
    ("br i1 %c, label %l, label «%entry|%l»\nl:", "ir-control-flow %entry"),
    ("call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 1, i1 «%c|false»)", "ir-intrinsic %c"),
    ("@a = alias i8, ptr «@a|@v»\n@v = global i8 0", "ir-alias @a"),
    ("@v = global i32 «mul|add» (i32 1, i32 2)", "ir-removed mul"),
    ("declare void @f(«i32|ptr» nonnull)", "ir-attribute nonnull"),
    ("%x = «zext|trunc» i32 %a to i8", "ir-type"),
    ("%x = extractvalue { i8, i8 } undef, «2|1»", "ir-type"),
    ("%x = getelementptr { i8, i8 }, ptr %p, i32 0, i32 «%a|1»", "ir-type"),
    ("ret «i32 0|void»\nl:", "ir-type"),
    ("br label %l\nl:\n«%y = add i32 1, 1|»\n%x = phi i32 [ 1, %entry ]", "ir-phi"),
    ("switch i32 %a, label %l [ i32 1, label %l  i32 «1|2», label %l ]\nl:", "ir-constant 1"),
    ("%x = load atomic i32, ptr %p «release|acquire», align 4", "ir-access"),
    ("store i32 0, ptr %p, align «3|4»", "ir-access"),
    ("call void (i32, ptr, i1) @f(i32 1, ptr %p«|, i1 %c»)", "ir-call"),
    ("musttail call void @f(i32 1, ptr %p, i1 %c)«\nfence seq_cst|»", "ir-call"),
    ("call void asm \"\", \"«r,r|r»\"(i32 %a)", "ir-constraint"),
    ("%x = load i32, ptr %p, !range !{i32 1«|, i32 2»}", "ir-metadata"),
    (
        "define void @f() «|personality ptr null» {\ninvoke void @f() to label %a unwind label %b\na:\nret void\nb:\n%e = landingpad i8 cleanup\nret void\n}",
        "ir-exception",
    ),
    ("define void @f(i8 %a) «naked|» {\n%b = add i8 %a, 1\nunreachable\n}", "ir-attribute %a"),
    ("define void @f() \"target-features\"=\"«|+»neon\" {\nret void\n}", "ir-attribute"),
    ("%x = load i32, ptr %p«, !nofree !{}|»", "ir-metadata"),
    (
        "@i = ifunc void (), ptr getelementptr (i8, ptr @r, i32 «4|0»)\ndefine ptr @r() {\nret ptr null\n}",
        "ir-alias",
    ),
    ("%x = alloca i8, «addrspace(0), align 4|align 4, addrspace(0)»", "ir-syntax align"),
    ("call void @f(i32 1, ptr %p, i1 %c«, ...|»)", "ir-call @f"),
    ("define void @f(...) {\nmusttail call void (...) @f(«|...»)\nret void\n}", "ir-call @f"),
    ("call void @f(i32 1, ptr %p, i1 %c) «speculatable|cold»", "ir-attribute"),
    (
        "declare void @g()\ndefine void @f() {\ncall void @g() #0\nret void\n}\nattributes #0 = { «speculatable|cold» }",
        "ir-attribute #0",
    ),
    (
        "define void @f(i8 %a) {\nadd i8 %a, %a\nret void\nuselistorder i8 %a, { «2, |»1, 0 }\n}",
        "ir-syntax %a",
    ),
    (
        "declare void @llvm.arm.mcr(i32 immarg, i32, i32, i32, i32, i32)\ndefine void @f(i32 %a) {\ncall void @llvm.arm.mcr(i32 «%a|15», i32 0, i32 %a, i32 0, i32 0, i32 0)\nret void\n}",
        "ir-intrinsic %a",
    ),
    ("@v = global i8 0\n!0 = !DIBasicType(tag: «DW_TAG_basic_type|DW_TAG_base_type»)", "ir-syntax"),
    ("@v = global i8 0\n!0 = !DIBasicType(encoding: «DW_ATE_sined|DW_ATE_HP_float128»)", "ir-syntax"),
    ("@v = global i8 0\n!0 = !DISubrange(count: 922337203685477580«8|7»)", "ir-syntax"),
    (
        "define void @f() {\nstore i8 0, ptr null, !tbaa !{!0, !0, i64 0}\nret void\n}\n!0 = !{!\"a\", «!0|!1», i64 0}\n!1 = !{!\"root\"}",
        "ir-metadata",
    ),
    ("%s = alloca «|swifterror» ptr\ncall void %p(ptr swifterror %s)", "ir-attribute %s"),
    ("%s = alloca swifterror ptr\nstore ptr «%s, ptr %p|%p, ptr %s»", "ir-attribute %s"),
    ("@v = common global i32 «1|0»", "ir-linkage"),
    ("@v = internal «hidden|» global i32 0", "ir-linkage"),
    ("target datalayout = \"e-i32:«33|32»\"\n@v = global i8 0", "ir-data-layout"),
    (
        "target datalayout = \"p2(rom):32:8\"\n@v = addrspace(\"«ram|rom»\") global i8 0\n@w = global ptr addrspace(2) @v",
        "ir-type \"ram\"",
    ),
    ("declare void @f(ptr captures(address, «|ret: »none))", "ir-attribute none"),
    ("@v = global ptr getelementptr inrange(4, «4|8») (i8, ptr @v, i64 1)", "ir-constant"),
    ("%x = atomicrmw fadd ptr %p, <«vscale x |»2 x half> undef seq_cst", "ir-type"),
    ("%x = select i1 %c, i8 0, i8 1, !prof !{!\"«mine|unknown»\", !\"pass\"}", "ir-metadata"),
    ("%x = select i1 %c, i8 0, i8 1, !prof !{!\"unknown\"«|, !\"pass\"»}", "ir-metadata"),
    (
        "@v = global i8 0\n!0 = distinct !DICompileUnit(file: !DIFile(filename: \"a\", directory: \"\"), «language: DW_LANG_C|sourceLanguageName: DW_LNAME_C», sourceLanguageVersion: 1)",
        "ir-metadata",
    ),
    ("switch i32 %a, label %l [ i32 3, label %l  i32 add (i32 1, i32 «2|3»), label %l ]\nl:", "ir-constant"),
    ("switch i32 %a, label %l [ i32 ptrtoint (ptr «@f|null» to i32), label %l ]\nl:", "ir-constant"),
    ("%x = getelementptr { i8, i8 }, ptr %p, i32 0, i32 trunc (i64 «2|4294967297» to i32)", "ir-type"),
    ("call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 1, i1 ptrtoint (ptr «@f|null» to i1))", "ir-intrinsic"),
    ("call void @llvm.prefetch.p0(ptr %p, i32 0, i32 xor (i32 1, i32 «4|2»), i32 1)", "ir-intrinsic"),
    ("%x = load i32, ptr %p, !range !{i32 1, i32 sub (i32 «2|9», i32 1)}", "ir-metadata"),
    (
        "%x = shufflevector <2 x i8> undef, <2 x i8> undef, <2 x i32> add (<2 x i32> <i32 9, i32 «11|10»>, <2 x i32> splat (i32 -7))",
        "ir-constant",
    ),
    (
        "br i1 %c, label %l, label %l\nl:\n%x = phi i32 [ 3, %entry ], [ add (i32 1, i32 «1|2»), %entry ]",
        "ir-phi",
    ),
    ("@v = common global ptr inttoptr (i64 «1|0» to ptr)", "ir-linkage"),
    (
        "@v = «|thread_local» global i32 0\ndefine void @f() {\ncall ptr @llvm.threadlocal.address(i8* bitcast (i32* @v to i8*))\nret void\n}",
        "ir-intrinsic",
    ),
    ("%x = fadd half 0xH«1|0»3C00, 0xH0000", "ir-constant"),
    (
        "call void @llvm.masked.store.v2i8.p0(<2 x i8> undef, ptr %p, i32 «3|4», <2 x i1> undef)",
        "ir-intrinsic 3",
    ),
    ("call i32 @llvm.arm.mrc(i32 15, i32 «%a|0», i32 0, i32 0, i32 0)", "ir-intrinsic %a"),
    ("call void @llvm.aarch64.prefetch(ptr %p, i32 0, i32 «4|3», i32 0, i32 1)", "ir-intrinsic 4"),
    ("call void @llvm.aarch64.range.prefetch(ptr %p, i32 «2|1», i32 0, i64 0)", "ir-intrinsic 2"),
    (
        "call { <4 x i32>, <4 x i32>, <4 x «i16|i32»> } @llvm.aarch64.neon.ld3.v4i32.p0(ptr %p)",
        "ir-intrinsic",
    ),
    (
        "call <2 x i1> @llvm.vp.is.fpclass.v2f32(<2 x float> undef, i32 «1024|3», <2 x i1> undef, i32 2)",
        "ir-intrinsic 1024",
    ),
    (
        "declare void @llvm.mine(i8 immarg range(i8 -1, 2))\ndefine void @f() {\ncall void @llvm.mine(i8 «2|-1»)\nret void\n}",
        "ir-intrinsic 2",
    ),
    (
        "define void @f() gc \"erlang\" {\ncall i32 @llvm.experimental.gc.result.i32(token «none|undef»)\nret void\n}",
        "ir-intrinsic none",
    ),
    (
        "define void @f() «|gc \"erlang\"» {\ncall i32 @llvm.experimental.gc.result.i32(token undef)\nret void\n}",
        "ir-intrinsic",
    ),
    (r#"%x = load ptr, ptr %p, !prof !{!"VP", i32 «0|2», i64 9, i64 1, i64 9}"#, "ir-metadata"),
    ("call void %p(<«1073741825|1073741824» x i32> undef)", "ir-call"),
    ("call void %p(), !prof !{!\"VP\", i32 «3|0», i64 9, i64 1, i64 9}", "ir-metadata"),
    ("declare void @f(i8, ptr) \"vector-function-abi-variant\"=\"_ZGVnN2v«|l8»_f(g)\"", "ir-attribute"),
    (
        "@v = global i8 0\n!llvm.module.flags = !{!0«|, !1»}\n!0 = !{i32 1, !\"aarch64-elf-pauthabi-platform\", i32 1}\n!1 = !{i32 1, !\"aarch64-elf-pauthabi-version\", i32 1}",
        "ir-metadata",
    ),
    (
        "@v = global i8 0\n!kept = !{!0}\n!0 = !DIDerivedType(tag: DW_TAG_member, baseType: null, extraData: !{«|i8 1»})",
        "ir-debug-info",
    ),
    ("declare void @f(target(\"aarch64.svcount\"«, 1|»))", "ir-type"),
    ("%x = freeze target(\"«mine|aarch64.svcount»\") zeroinitializer", "ir-type zeroinitializer"),
    ("%x = alloca <2 x «target(\"spirv.Event\")|ptr»>", "ir-type"),
    ("%x = alloca [2 x target(«\"amdgcn.named.barrier\", 0|\"spirv.Event\"»)]", "ir-type"),
    ("@v = external global { target(\"«mine|spirv.Event»\") }", "ir-type @v"),
    (
        "@v = global i8 0\n@a = global ptr @v\n@b = global ptr @v\nuselistorder ptr @v, { «2, |»1, 0 }",
        "ir-syntax @v",
    ),
    (
        "define void @f(i8 %a) {\nadd i8 %a, %a\nret void\nuselistorder i8 %a, { 1, 0 }«\nl:\nret void|»\n}",
        "ir-syntax l:",
    ),
];

/// Each goes in a function that has a personality, after an `invoke` that unwinds to `%a`.
const FUNCLETS: &[&str] = &[
    "a:\n%x = cleanuppad within none []\ninvoke void @f() [ \"funclet\"(token %x) ] to label %out unwind label «%a|%b»
     b:\n%y = cleanuppad within none []\nunreachable",
    "a:\n%x = cleanuppad within none []\ninvoke void @f() «|[ \"funclet\"(token %x) ]» to label %out unwind label %b
     b:\n%y = cleanuppad within %x []\nunreachable",
    "a:\n%x = cleanuppad within none []\ncleanupret from %x unwind label %b
     b:\n%y = cleanuppad within «%x|none» []\nunreachable",
    "a:\n%x = cleanuppad within none []\ninvoke void @f() [ \"funclet\"(token %x) ] to label %c unwind label %b
     c:\ncleanupret from %x unwind «to caller|label %b»\nb:\n%y = cleanuppad within none []\nunreachable",
    "a:\n%s = catchswitch within none [ label %c ] unwind «to caller|label %b»\nc:\n%x = catchpad within %s []
     invoke void @f() [ \"funclet\"(token %x) ] to label %out unwind label %b\nb:\n%y = cleanuppad within none []\nunreachable",
    "a:\n%x = cleanuppad within none []\ncleanupret from %x unwind label %b
     b:\n%y = cleanuppad within none []\ncleanupret from %y unwind «label %a|to caller»",
    "a:\n%x = cleanuppad within none []\ncall void @llvm.objc.release(ptr null) «|[ \"funclet\"(token %x) ]»\nunreachable",
];

/// Oddities that LLVM accepts.
const ODDITIES: &[&str] = &[
    "@v = global double 0x1234567890ABCDEF1234567890ABCDEF",
    "declare void @llvm.donothing() allocsize(0)",
    "define void @f() {\ncall void bitcast (void ()* @llvm.trap to void ()*)()\nret void\n}\ndeclare void @llvm.trap()",
    "define void @f() personality ptr null {\ninvoke void @f() [ \"to\"(label %b) ] to label %a unwind label %b\na:\nret void\nb:\nlandingpad i8 cleanup\nret void\n}",
    "define void @f() {\ncall void @llvm.trap()\ncall void @llvm.trap()\nret void\n}\nuselistorder ptr @llvm.trap, { 1, 0 }",
];

fn cases() -> impl Iterator<Item = (String, &'static str)> {
    let start = "declare i32 @__CxxFrameHandler3(...)\ndefine void @f() personality ptr @__CxxFrameHandler3 {
        invoke void @f() to label %out unwind label %a\nout:\nunreachable";
    let funclets = FUNCLETS.iter().map(move |pads| (format!("{start}\n{pads}\n}}"), "ir-exception"));
    CASES.iter().map(|(case, expected)| (case.to_string(), *expected)).chain(funclets)
}

fn variants(case: &str) -> [String; 2] {
    let (before, rest) = case.split_once('«').unwrap();
    let ((wrong, right), after) =
        rest.split_once('»').map(|(both, after)| (both.split_once('|').unwrap(), after)).unwrap();
    [wrong, right].map(|middle| match format!("{before}{middle}{after}") {
        whole if ["@", "de", "target"].iter().any(|start| whole.starts_with(start)) => whole,
        body => format!("define void @f(i32 %a, ptr %p, i1 %c) {{\nentry:\n{body}\nret void\n}}\n"),
    })
}

#[test]
fn each_fault_is_one_error_and_its_repair_is_none() {
    let mut surprises = Vec::new();
    for (case, expected) in cases() {
        let [wrong, right] = variants(&case).map(|text| problems(&analyze(file(&text))));
        let is_expected =
            |found: &String| found == expected || !expected.contains(' ') && found.starts_with(expected);
        if !(wrong.len() == 1 && is_expected(&wrong[0]) && right.is_empty()) {
            surprises.push(format!("{case}: {wrong:?}, and repaired, {right:?}"));
        }
    }
    assert!(surprises.is_empty(), "{surprises:#?}");
}

#[test]
#[ignore = "needs opt-22"]
fn opt_agrees_on_each_fault_and_repair() {
    ODDITIES.iter().chain([&TOUR]).for_each(|text| assert_eq!(opt_refusal(text), None));
    for (case, _) in cases() {
        let [wrong, right] = variants(&case).map(|text| opt_refusal(&text));
        assert!(wrong.is_some() && right.is_none(), "{case}: {right:?}");
    }
}

#[test]
fn what_llvm_accepts_draws_no_error() {
    for text in ODDITIES {
        let found = analyze(file(text)).diagnostics;
        assert!(found.iter().all(|it| it.severity != addend_syntax::Severity::Error), "{found:?}");
    }
}

#[test]
fn debug_records_do_not_mix_with_debug_intrinsics() {
    let function = |name: &str, line: &str| format!("define void @{name}() {{\n{line}\nret void\n}}\n");
    let old =
        function("f", "call void @llvm.dbg.value(metadata i8 0, metadata !{}, metadata !DIExpression())");
    let new = function(
        "g",
        "#dbg_label(!DILabel(scope: !0, name: \"l\", file: null, line: 1), !DILocation(scope: !0))",
    );
    let found = |text: String| problems(&analyze(file(&(text + "!0 = distinct !DISubprogram()"))));
    assert_eq!([found(old.clone()), found(new.clone())], [[""; 0]; 2]);
    assert_eq!(found(old + &new), ["ir-intrinsic @llvm.dbg.value"]);
}

#[test]
fn every_error_is_reported_at_once() {
    let text = "define i32 @f(i32 %a) {
  %x = add i32 %a 1
  %y = add i64 %a, 1
  %z = mul i32 %x, %nowhere
  ret i32 %z
}
@v = global [2 x i8 zeroinitializer
define void @g() {
  store i8 0, ptr @v
  br label %out
}";
    let expected = [
        "ir-syntax 1",
        "ir-type %a",
        "ir-undefined %nowhere",
        "ir-syntax zeroinitializer",
        "ir-undefined %out",
    ];
    assert_eq!(problems(&analyze(file(text))), expected);
}

#[test]
fn a_missing_quote_is_one_error_though_a_string_can_have_several_lines() {
    let text = "@a = global [3 x i8] c\"a\nb\"\n!0 = !{!\"open\n!1 = !{!\"closed\", !0}\n!named = !{!1}\n";
    let found = analyze(file(text)).diagnostics;
    assert_eq!(
        found.iter().map(|it| &it.message[..]).collect::<Vec<_>>(),
        ["this string has no closing quote"]
    );
}

#[test]
fn assembly_errors_are_inside_the_string() {
    let text = r#"target triple = "aarch64-unknown-linux-gnu"
module asm "nop\0A\09mvo x0, x1"
define i64 @f(i64 %a) {
  %r = call i64 asm "add $0, $1, #99999", "=r,r"(i64 %a)
  %s = call i64 asm "mov $0, $2", "=r,r"(i64 %r)
  ret i64 %s
}"#;
    let found = problems(&analyze(file(text)));
    let underlined: Vec<_> =
        found.iter().map(|it| it.split_once(' ').unwrap().1.trim_start_matches('#')).collect();
    assert_eq!(underlined, ["mvo", "99999", "$2"]);
}
