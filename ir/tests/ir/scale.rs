//! Time is in proportion to the text, in the shapes that invite a quadratic check.

use std::time::Instant;

use addend_ir::analyze;

use crate::support::{file, problems};

/// `«...»` is repeated, with its number for `#` and the next for `^`. `$` is the count.
const SHAPES: &[(&str, &str)] = &[
    (
        "catchswitch",
        "define void @f() personality ptr null {\ninvoke void @f() to label %h$ unwind label %s
         s:\n%t = catchswitch within none [«label %h#, »label %last] unwind to caller
         «h#:\ncatchpad within %t []\nunreachable\n»h$:\nret void\nlast:\ncatchpad within %t []\nunreachable\n}",
    ),
    (
        "uses of an invoke",
        "define i32 @f() personality ptr null {\n%v = invoke i32 @f() to label %b unwind label %l
         b:\n«add i32 %v, 1\n»switch i32 0, label %b [«i32 #, label %b\n»]\nl:\nlandingpad i8 cleanup\nunreachable\n}",
    ),
    (
        "dominators",
        "define void @f() {\nswitch i32 0, label %l$ [«i32 #, label %l#\n» i32 -1, label %b0]\n«b#:\nbr label %b^\n»
         b$:\nswitch i32 0, label %l$ [«i32 #, label %l#\n»]\n«l#:\nret void\n»l$:\nret void\n}",
    ),
    (
        "block addresses",
        "define void @f() {\nret void\n«b#:\nstore ptr blockaddress(@f, %b#), ptr null\nret void\n»}",
    ),
    (
        "parameters",
        "define void @f(«i8 inreg %a#, »i8) {\nmusttail call void @f(«i8 inreg %a#, »i8 0)\nret void\n}",
    ),
    (
        "alias scopes",
        "«define void @f#() {\nstore i8 0, ptr null, !noalias !$\nret void\n}\n!# = distinct !{!#, !{!\"all\"}}\n»
         !$ = !{«!#, »!0}",
    ),
    (
        "debug scopes",
        "define void @f() !dbg !$ {\n«fence seq_cst, !dbg !DILocation(scope: !0)\n»ret void\n}
         «!# = distinct !DILexicalBlock(scope: !^)\n»!$ = distinct !DISubprogram(isDefinition: false)",
    ),
];

fn expand(shape: &str, count: usize) -> String {
    let shape = shape.replace('$', &count.to_string());
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => piece.to_owned(),
        _ => (0..count)
            .map(|n| piece.replace('#', &n.to_string()).replace('^', &(n + 1).to_string()))
            .collect(),
    };
    shape.split(['«', '»']).enumerate().map(piece).collect()
}

fn seconds(text: &str) -> f64 {
    let start = Instant::now();
    assert_eq!(problems(&analyze(file(text))), [""; 0]);
    start.elapsed().as_secs_f64()
}

#[test]
fn a_module_that_is_32_times_as_long_takes_far_less_than_1024_times_as_long() {
    for (name, shape) in SHAPES {
        let [short, long] = [500, 16_000].map(|count| expand(shape, count));
        // A busy machine can slow any one try.
        assert!((0..5).any(|_| seconds(&long) < 128.0 * seconds(&short)), "{name}");
    }
}
