//! The refactorings, each of which must leave a valid module.

use std::collections::BTreeSet;

use addend_ir::{analyze, refactor};

use crate::support::{TOUR, edited, file, module, opt_refusal};

/// Applies the refactoring with this title at the first `place`.
fn applied(text: &str, place: &str, title: &str) -> String {
    let fixes = refactor::available(&module(text), text.find(place).unwrap() as u32 + 1);
    let fix = fixes.iter().find(|fix| fix.title.contains(title)).unwrap_or_else(|| panic!("{fixes:#?}"));
    edited(text, &fix.edits)
}

/// The text after each refactoring that is offered anywhere in the tour.
fn outcomes() -> BTreeSet<String> {
    let module = module(TOUR);
    let places = addend_ir::lexer::tokens(TOUR.as_bytes(), 0).filter(|token| token.end - token.start > 1);
    places
        .flat_map(|token| refactor::available(&module, token.start + 1))
        .map(|fix| edited(TOUR, &fix.edits))
        .collect()
}

#[test]
fn every_refactoring_leaves_a_valid_module() {
    let outcomes = outcomes();
    assert!(outcomes.len() > 30);
    outcomes.iter().for_each(|text| _ = module(text));
}

#[test]
#[ignore = "needs opt-22"]
fn opt_accepts_what_every_refactoring_leaves() {
    outcomes().iter().for_each(|text| assert_eq!(opt_refusal(text), None, "{text}"));
}

#[test]
fn unnamed_values_are_renumbered_or_named() {
    let text = "define i8 @f(i8) {\n  %7 = add i8 %0, 1\n  br label %9\n9: ; preds = %1\n  ret i8 %7\n}";
    assert_eq!(applied(text, "add", "Renumber"), text.replace("%7", "%2").replace('9', "3"));
    let named = "define i8 @f(i8 %arg) {\nentry:\n  %add = add i8 %arg, 1\n  br label %bb\nbb: ; preds = %entry\n  ret i8 %add\n}";
    assert_eq!(applied(text, "add", "Name the"), named);
}

#[test]
fn a_constant_expression_in_a_phi_moves_to_the_incoming_block() {
    let text = applied(TOUR, "getelementptr inbounds (%pair", "Turn the constant");
    assert!(
        text.contains("  %gep = getelementptr inbounds %pair, ptr @record, i64 0, i32 1\n  br i1 %4"),
        "{text}"
    );
    assert!(text.contains("phi ptr [ %gep, %2 ]"));
}

#[test]
fn uses_are_replaced_and_dead_code_is_removed() {
    assert!(
        applied(TOUR, "%3 = add", "with `%0`")
            .contains("%unused = mul i32 %0, %0\n  %4 = icmp sgt i32 %0, 0")
    );
    let text = applied(TOUR, "%unused", "unused values");
    assert!(!text.contains("%unused") && !text.contains("%6") && text.contains("%8 = load"));
    assert_eq!(
        applied(TOUR, "@never_called", "unused declaration"),
        TOUR.replace("declare void @never_called()\n", "")
    );
}

#[test]
fn a_global_is_replaced_in_functions_and_initializers_and_then_removed() {
    let users =
        "@table = global [1 x ptr] [ptr @old]\ndefine void @new() {\n  call void @old()\n  ret void\n}\n";
    let old = "define internal void @old() {\n  ret void\n}\n";
    let replaced = applied(&format!("{old}{users}"), "@old", "all uses of `@old` with `@new`");
    assert_eq!(replaced, format!("{old}{}", users.replace("@old", "@new")));
    assert_eq!(applied(&replaced, "@old", "Remove the unused"), users.replace("@old", "@new"));
}

#[test]
fn a_value_that_an_intrinsic_insists_on_is_not_replaced() {
    let text = "define void @f() {\n  %slot = alloca i8\n  call void (...) @llvm.localescape(ptr %slot)\n  ret void\n}";
    let offered = refactor::available(&module(text), text.find("%slot").unwrap() as u32);
    assert!(offered.iter().all(|fix| !fix.title.starts_with("Replace")), "{offered:?}");
}

#[test]
fn neither_debug_information_nor_a_pure_call_keeps_a_value_alive() {
    let text = |line: &str, value: &str| {
        format!(
            "declare i8 @pure() speculatable\ndefine void @f() {{\n{line}    #dbg_value(i8 {value}, !0, !DIExpression(), !1)\n  ret void\n}}
!0 = !DILocalVariable(scope: !2)\n!1 = !DILocation(scope: !2)\n!2 = distinct !DISubprogram()"
        )
    };
    assert_eq!(applied(&text("  %x = call i8 @pure()\n", "%x"), "ret", "unused value"), text("", "poison"));
}

#[test]
fn a_missing_function_is_declared_with_the_type_of_its_call() {
    let text = "define void @f() {\n  call i8 (ptr, ...) @g(ptr null, i32 1)\n  ret void\n}\n";
    let fixed = edited(text, &analyze(file(text)).diagnostics[0].fixes.last().unwrap().edits);
    assert_eq!(fixed, format!("{text}\ndeclare i8 @g(ptr, ...)\n"));
    module(&fixed);
}
