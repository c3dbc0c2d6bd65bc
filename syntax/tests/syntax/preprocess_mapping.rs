use addend_syntax::preprocess::{Preprocessed, Settings};
use addend_syntax::{Loc, SourceMap, Span};

use crate::preprocess::run;

const HEADER: &str = "#ifndef GUARD\n#define GUARD\n#define SIZE (4 * 8)\n#define PUSH(r) \\\n  str r, [sp, #-SIZE]!\n\
                      #define NAME(x) _ ## x\n#endif\n";
const MAIN: &str = "#include \"h.h\"\n#include \"h.h\"\nNAME(main): /* c */ add x0, x0, #SIZE\n  PUSH(x1 + 2)\n\
                    #ifdef SIZE\nret\n#else\nbrk 0\n#endif\n";

fn sample() -> (Preprocessed, SourceMap) {
    run(&[("a.S", MAIN), ("h.h", HEADER)], &Settings::default())
}

fn text(span: Span) -> &'static str {
    &(if span.file.name() == "a.S" { MAIN } else { HEADER })[span.range()]
}

/// The last place of `needle` in the output.
fn find(result: &Preprocessed, needle: &str) -> Loc {
    let start = String::from_utf8_lossy(&result.text).rfind(needle).expect(needle);
    Loc::at(result.base, start..start + needle.len())
}

#[test]
fn output_leads_back_to_what_was_typed() {
    let (result, map) = sample();
    let places = |needle| (text(map.spelling(find(&result, needle))), text(map.site(find(&result, needle))));
    assert_eq!(places("add"), ("add", "add"));
    assert_eq!(places("add x0, x0, #(4 * 8)"), ("add x0, x0, #SIZE", "add x0, x0, #SIZE"));
    assert_eq!(places("_main"), ("main", "main"));
    assert_eq!(places("x1 + 2"), ("x1 + 2", "x1 + 2"));
    assert_eq!(places("sp"), ("sp", "PUSH(x1 + 2)"));
    assert_eq!(places("#-(4 * 8)"), ("#-SIZE", "PUSH(x1 + 2)"));
}

#[test]
fn nested_macros_give_a_chain() {
    let (result, map) = sample();
    let chain: Vec<_> =
        map.frames(find(&result, "4 * 8")).into_iter().map(|frame| text(frame.span)).collect();
    assert_eq!(chain, ["4 * 8", "SIZE", "PUSH(x1 + 2)"]);
}

#[test]
fn the_index_has_definitions_uses_includes_and_inactive_lines() {
    let (result, map) = sample();
    let index_of = |name| result.macros.iter().position(|definition| definition.name == name).unwrap();
    let push = &result.macros[index_of("PUSH")];
    assert_eq!((text(push.name_span.unwrap()), push.body.as_str()), ("PUSH", "str r, [sp, #-SIZE]!"));
    assert_eq!(push.parameters, Some(vec!["r".into()]));

    let uses: Vec<_> =
        result.uses.iter().filter(|found| found.definition as usize == index_of("SIZE")).collect();
    let places: Vec<_> =
        uses.iter().map(|found| map.spelling(found.loc)).map(|at| (at.file.name(), text(at))).collect();
    assert_eq!(places, [("a.S".into(), "SIZE"), ("a.S".into(), "SIZE"), ("h.h".into(), "SIZE")]);
    let expansion = uses[0].expansion.clone().unwrap();
    assert_eq!(&result.text[expansion.start as usize..expansion.end as usize], b"(4 * 8)");

    assert_eq!(text(map.spelling(result.includes[0].loc)), "\"h.h\"");
    assert_eq!(result.includes[0].file.unwrap().name(), "h.h");
    assert_eq!(result.inactive.iter().copied().map(text).collect::<Vec<_>>(), ["brk 0\n"]);
}
