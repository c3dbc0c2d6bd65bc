//! Constant expressions come to what LLVM folds them to.

use crate::support::{module, tool};

/// Each is an `i32`. `None` for one that does not fold to a number.
const EXPRESSIONS: &[(&str, Option<i128>)] = &[
    ("add nsw (i32 2147483647, i32 1)", Some(-2147483648)),
    ("sub (i32 xor (i32 5, i32 3), i32 7)", Some(-1)),
    ("xor (i32 undef, i32 undef)", Some(0)),
    ("add (i32 undef, i32 1)", None),
    ("trunc (i128 18446744073709551621 to i32)", Some(5)),
    ("bitcast (float -2.0 to i32)", Some(-0x4000_0000)),
    ("bitcast (<2 x i16> splat (i16 -1) to i32)", Some(-1)),
    ("bitcast (<2 x i16> <i16 1, i16 2> to i32)", None),
    ("ptrtoint (ptr getelementptr (i8, ptr inttoptr (i8 0 to ptr), i64 0) to i32)", Some(0)),
    ("ptrtoint (ptr getelementptr (i8, ptr null, i64 4) to i32)", None),
    ("ptrtoint (ptr addrspacecast (ptr addrspace(1) null to ptr) to i32)", None),
    (
        "ptrtoint (ptr addrspacecast (ptr addrspace(1) addrspacecast (ptr null to ptr addrspace(1)) to ptr) to i32)",
        Some(0),
    ),
    (
        "extractelement (<2 x i32> bitcast (i64 bitcast (<2 x i32> <i32 4, i32 5> to i64) to <2 x i32>), i1 true)",
        Some(5),
    ),
    ("extractelement (<2 x i32> <i32 4, i32 5>, i32 2)", None),
    ("extractelement (<3 x i32> insertelement (<3 x i32> splat (i32 1), i32 8, i8 2), i8 2)", Some(8)),
    (
        "extractelement (<1 x i32> shufflevector (<2 x i32> undef, <2 x i32> <i32 4, i32 5>, <1 x i32> <i32 3>), i8 0)",
        Some(5),
    ),
    (
        "extractelement (<2 x i32> trunc (<2 x i64> <i64 ptrtoint (ptr @v to i64), i64 -3> to <2 x i32>), i8 1)",
        Some(-3),
    ),
];

fn value(text: &str) -> Option<i128> {
    let module = module(text);
    let addend_ir::GlobalKind::Variable { initializer, .. } = module.globals[0].kind else {
        panic!("{text}")
    };
    module.pool.int(&module.pool[initializer.unwrap()])
}

#[test]
fn expressions_fold_to_their_values() {
    for (expression, expected) in EXPRESSIONS {
        assert_eq!(value(&format!("@v = global i32 {expression}")), *expected, "{expression}");
    }
}

#[test]
#[ignore = "needs opt-22"]
fn opt_takes_as_a_case_exactly_what_folds() {
    for (expression, expected) in EXPRESSIONS {
        let text = format!(
            "@v = global i8 0\ndefine void @f() {{\nswitch i32 0, label %l [ i32 {expression}, label %l ]\nl:\nret void\n}}"
        );
        let printed = String::from_utf8(tool("opt-22", &["-S"], &text).stdout).unwrap();
        let case = printed
            .lines()
            .find_map(|line| line.trim().strip_prefix("i32 ")?.split(',').next()?.parse().ok());
        assert_eq!(case, *expected, "{expression}");
    }
}

#[test]
fn a_long_vector_folds_without_its_lanes() {
    let ty = "<4000000000 x i32>";
    let sum =
        format!("add ({ty} splat (i32 1), {ty} insertelement ({ty} splat (i32 2), i32 8, i64 3999999999))");
    let lane = |index: u32| value(&format!("@v = global i32 extractelement ({ty} {sum}, i64 {index})"));
    assert_eq!([lane(0), lane(3_999_999_999)], [Some(3), Some(9)]);
}
