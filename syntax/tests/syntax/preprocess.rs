use addend_syntax::preprocess::{Define, Preprocessed, Settings, first_directive, preprocess};
use addend_syntax::{MemoryFiles, SourceFile, SourceMap};

/// Preprocesses the first of `files`.
pub fn run(files: &[(&str, &str)], settings: &Settings) -> (Preprocessed, SourceMap) {
    let files: Vec<_> = files.iter().map(|(path, text)| SourceFile::new(path, text.to_string())).collect();
    let mut map = SourceMap::new(files[0].clone());
    (preprocess(&mut map, settings, &MemoryFiles::from_iter(files)), map)
}

/// The lines that are not blank, each run of blanks as one space.
pub fn lines(text: &[u8]) -> Vec<String> {
    let squeeze = |line: &str| line.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
    String::from_utf8_lossy(text).lines().map(squeeze).filter(|line| !line.is_empty()).collect()
}

#[track_caller]
fn check_files(files: &[(&str, &str)], settings: &Settings, expected: &str) {
    let (result, _) = run(files, settings);
    assert_eq!(result.diagnostics, []);
    assert_eq!(lines(&result.text).join("\n"), expected);
}

#[track_caller]
fn check(text: &str, expected: &str) {
    check_files(&[("a.S", text)], &Settings::default(), expected);
}

/// Checks that there is one diagnostic, and the text under it.
#[track_caller]
fn check_fault(text: &str, underlined: &str, message: &str) -> Preprocessed {
    let (result, _) = run(&[("a.S", text)], &Settings::default());
    let [diagnostic] = &result.diagnostics[..] else { panic!("{:#?}", result.diagnostics) };
    assert_eq!((&text[diagnostic.span.range()], diagnostic.message.as_str()), (underlined, message));
    result
}

#[test]
fn assembly_is_not_read_as_c() {
    let with_a = |text: &str| format!("#define A 1\n{text}");
    check(&with_a("# a comment\n#\nmov x0, #A // A"), "# a comment\nmov x0, #1");
    check(&with_a("$A A$ \\A \\()A 1A 0xe+A"), "$1 1$ \\1 \\()1 1A 0xe+A");
    check(&with_a("@ don't A\n.byte 'A', A, \"A\""), "@ don't A\n.byte 'A', 1, \"A\"");
    check("#define I(x) mov r0, #4; .ascii #x\nI(a \"b\")", "mov r0, #4; .ascii \"a \\\"b\\\"\"");
}

#[test]
fn a_failed_paste_keeps_both_halves() {
    check("#define P(a, b) a ## b\nP(., text) P(v0, .4s) P(1, f) P(x, :) P(,)", ".text v0.4s 1f x:");
}

#[test]
fn a_macro_is_found_anywhere_in_its_line() {
    check(
        "#define r 1\n#define _q 2\nadd x, r\nadd x, y\n  #define y 3\nadd _q, y\radd rr, r2, 4r, \"r\" /* r */\nb r",
        "add x, 1\nadd x, y\nadd 2, 3 add rr, r2, 4r, \"r\"\nb 1",
    );
}

#[test]
fn a_space_appears_only_where_tokens_would_merge() {
    check("#define V v0\n#define N 4\n#define M -\nV.s[N] .N -M N+1 x-1", "v0.s[4] . 4 - - 4 +1 x-1");
}

#[test]
fn a_macro_does_not_expand_within_itself() {
    check("#define a a b\n#define b a\n#define f(x) x f\n#define g f\na g(1)(2) f", "a a 1 f(2) f");
    check("#define f(a) a*g\n#define g(a) f(a)\nf(2)(9)", "2*9*g");
}

#[test]
fn variadic_macros() {
    check("#define G(x, ...) g x, ## __VA_ARGS__\nG(1);G(1, 2, 3)", "g 1;g 1, 2, 3");
    check("#define O(x, r...) x __VA_OPT__(: r) #__VA_OPT__(r)\nO(1) O(1, 2,3)", "1 \"\" 1 : 2,3 \"2,3\"");
}

#[test]
fn a_call_spans_lines_and_directives() {
    check("#define F(a, b) a+b\nF\n(1,\n#if 0\n2\n#else\n3\n#endif\n) end\nF\nnext", "1 +3 end\nF\nnext");
}

#[test]
fn conditions_use_c_arithmetic() {
    let truths = [
        "-1 < 0 && -1 > 0u && (1 ? -1 : 0u) > 0",
        "0x10 == 16 && 010 == 8 && 0b11 == 3 && 1ULL << 63 > 0 && -8 >> 1 == -4",
        "'A' == 65 && '\\n' == 10 && '\\x41' == '\\101'",
        "1 || 1 / 0",
        "2 + 3 * 4 == 14 && (1 | 2 ^ 3 & 4) == 3 && -7 / 2 == -3 && -7 % 2 == -1",
        "!unknown && defined __LINE__ && !defined(unknown) && __LINE__ == 1",
        "__has_include(\"a.S\") && !__has_include(<none.h>) && !__has_feature(thread_sanitizer)",
    ];
    for truth in truths {
        check(&format!("#if {truth}\nyes\n#else\nno\n#endif"), "yes");
    }
    check("#if 0\n#if bad(\n#else\n#error no\n#endif\n#elifndef A\nb\n#elif 1/0\n#endif", "b");
}

#[test]
fn files_as_they_are_really_saved() {
    check("\u{feff}#define A \\\r\n 1\r\n\x0c#  define B A \\ \n 2\r\nB lo\\\nng /* a\nb */ c", "1 2 long c");
}

#[test]
fn computed_macros_and_pragmas() {
    check("__COUNTER__ __COUNTER__ __FILE__\n#line 40 \"b\"\n__LINE__ __FILE__", "0 1 \"a.S\"\n40 \"b\"");
    check(
        "#define A 1\n#pragma push_macro(\"A\")\n#undef A\nA\n#pragma pop_macro(\"A\")\nA _Pragma(\"x\")",
        "A\n1",
    );
}

#[test]
fn headers_are_searched_in_order() {
    let settings = Settings {
        defines: vec![Define::from_flag("H(x)=<x.h>"), Define::from_flag("U"), Define::undefine("U")],
        include_dirs: vec!["one".into(), "two".into()],
        forced_includes: vec!["first.h".into()],
        ..Settings::default()
    };
    let files = [
        ("src/a.S", "#include \"h.h\"\n#include \"h.h\"\n#include H(h)\nU"),
        ("src/h.h", "#pragma once\nbeside"),
        ("one/h.h", "one\n#include_next <h.h>"),
        ("two/h.h", "two"),
        ("two/first.h", "first"),
    ];
    check_files(&files, &settings, "first\nbeside\none\ntwo\nU");
}

#[test]
fn a_missing_header_is_one_message() {
    let text = "#include \"gone.h\"\n#include \"too.h\"\n#if !HAS(x)\n#error no\n#endif\nlabel:";
    let result = check_fault(text, "\"gone.h\"", "cannot find `gone.h`: add its folder with `-I`");
    assert!(result.incomplete);
    assert_eq!(lines(&result.text), ["label:"]);
}

#[test]
fn a_bad_call_costs_only_its_line() {
    let result =
        check_fault("#define F(a) a\nx F(1, 2) y\nnext", "F(1, 2)", "`F` takes 1 argument, but is given 2");
    assert_eq!(lines(&result.text), ["next"]);
    let result = check_fault("#define F(a) a\nx F(1\nnext", "F", "the call of `F` has no closing `)`");
    assert_eq!(lines(&result.text), ["next"]);
}

#[test]
fn faults_name_their_cause() {
    check_fault("#if 1\n", "#if 1", "this conditional has no `#endif`");
    check_fault("#endif", "#endif", "`#endif` has no `#if` before it");
    check_fault("#if 1 / 0\n#endif", "/", "the condition divides by zero");
    check_fault("#error Don't  do it", "#error Don't  do it", "#error Don't  do it");
    check_fault("#define A 1\n#define A  1\n#define A 2", "A", "`A` already has a different definition");
    check_fault("#define F(a, a)", "a", "there are two parameters named `a`");
    check_fault("a /* b", "/*", "this comment has no closing `*/`");
    let advice = "if this is a comment, start it with `//`";
    let message = format!("`#include` needs a file's name, in quotes or in `<` and `>`; {advice}");
    check_fault("# include the carry", "# include the carry", &message);
}

#[test]
fn endless_input_stops_at_a_named_limit() {
    let cycle = "includes nest past the limit of 200: does `a.S` include itself with no guard?";
    check_fault("#include \"a.S\"\n#include \"a.S\"", "\"a.S\"", cycle);
    let doubling: String = (0..60).map(|level| format!("#define m{level} m{0} m{0}\n", level + 1)).collect();
    check_fault(&format!("{doubling}m0"), "m0", "this macro expands past the limit of 4 MiB");
    let nested = format!("#define F(a) a\n{}{}", "F(".repeat(1000), ")".repeat(1000));
    check_fault(&nested, "F", "macro calls nest past the limit of 200");
    let condition = format!("#if {}", "(".repeat(1000));
    check_fault(&format!("{condition}\n#endif"), &condition, "the expression nests past the limit of 200");
}

#[test]
fn a_plain_directive_is_told_from_a_comment() {
    assert_eq!(first_directive(b"# include the carry\n# define it\n# if so\nmov x0, #define"), None);
    assert_eq!(first_directive(b"nop\n #include <a.h>\n"), Some(5..19));
}

#[test]
fn no_text_panics_and_every_byte_maps_back() {
    let parts = "#define F(a,b...) ~#define A ~#if ~#else~#endif~#include ~#line ~#pragma ~\n~\n~\n~ ~F~A~a~b~(~)~,~#~##~\
                 \"~'~\\~\\\n~/*~*/~//~1~defined~__VA_OPT__(~__LINE__~__has_include~<~>~?~:~\r";
    let parts: Vec<&str> = parts.split('~').collect();
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(1..30)).map(|_| parts[random.usize(..parts.len())]).collect();
        let (result, map) = run(&[("a.S", &text)], &Settings::default());
        for at in 0..result.text.len() {
            let site = map.site(addend_syntax::Loc::at(result.base, at..result.text.len()));
            assert!(site.start <= site.end && site.end as usize <= text.len(), "{text:?}");
        }
    }
}

#[test]
fn a_name_may_have_letters_outside_ascii() {
    check("#define caf 1\n#define t 2\n#define größe 3\ncafé été größe caf\u{a0}t", "café été 3 1\u{a0}2");
}

#[test]
fn a_line_number_among_arguments_is_that_of_its_own_line() {
    check("#define F(a, b) a b __LINE__\nF(__LINE__,\n__LINE__\n)", "2 3 4");
    check("#line 9 \"dir/b.S\"\n__FILE_NAME__ __LINE__", "\"b.S\" 9");
}

#[test]
fn character_constants_have_their_values_in_c() {
    let holds =
        |before: &str, condition: &str| check(&format!("{before}#if {condition}\nyes\n#endif"), "yes");
    holds(
        "",
        r"'\e' == 27 && '\1\x2' == 0x102 && 'a\n' == 0x610a && L'é' == 0xe9 && L'\u00e9' == 0xe9 && '\377' == -1",
    );
    holds("#include <limits.h>\n", "CHAR_MAX == __SCHAR_MAX__ && (1 ? -1 : 1 / 0u) > 0");
    holds(
        "#define __CHAR_UNSIGNED__\n#define __SCHAR_MAX__ 127\n#include <limits.h>\n",
        r"'\xff' == 255 && 'a' - 'b' > 0 && CHAR_MAX == 255",
    );
}

#[test]
fn a_header_name_is_not_read_as_tokens_and_an_import_adds_nothing_to_an_include() {
    let settings = Settings { include_dirs: vec!["inc".into()], ..Settings::default() };
    check_files(
        &[("a.S", "#include <a//b.h> // why\n#import <a/b.h>"), ("inc/a/b.h", "once")],
        &settings,
        "once",
    );
}
