//! The headers that come with a C compiler and not with a system. Only those of nothing but macros are of use here.

const LIMITS: &[(&str, &str)] = &[
    ("CHAR_BIT", "__CHAR_BIT__"),
    ("SCHAR_MAX", "__SCHAR_MAX__"),
    ("SCHAR_MIN", "(-__SCHAR_MAX__ - 1)"),
    ("UCHAR_MAX", "(__SCHAR_MAX__ * 2 + 1)"),
    ("SHRT_MAX", "__SHRT_MAX__"),
    ("SHRT_MIN", "(-__SHRT_MAX__ - 1)"),
    ("USHRT_MAX", "(__SHRT_MAX__ * 2 + 1)"),
    ("INT_MAX", "__INT_MAX__"),
    ("INT_MIN", "(-__INT_MAX__ - 1)"),
    ("UINT_MAX", "(__INT_MAX__ * 2U + 1)"),
    ("LONG_MAX", "__LONG_MAX__"),
    ("LONG_MIN", "(-__LONG_MAX__ - 1)"),
    ("ULONG_MAX", "(__LONG_MAX__ * 2UL + 1)"),
    ("LLONG_MAX", "__LONG_LONG_MAX__"),
    ("LLONG_MIN", "(-__LONG_LONG_MAX__ - 1)"),
    ("ULLONG_MAX", "(__LONG_LONG_MAX__ * 2ULL + 1)"),
];

const SIGNED_CHAR: &[(&str, &str)] = &[("CHAR_MIN", "SCHAR_MIN"), ("CHAR_MAX", "__SCHAR_MAX__")];
const UNSIGNED_CHAR: &[(&str, &str)] = &[("CHAR_MIN", "0"), ("CHAR_MAX", "UCHAR_MAX")];

const BOOLEANS: &[(&str, &str)] =
    &[("bool", "_Bool"), ("true", "1"), ("false", "0"), ("__bool_true_false_are_defined", "1")];

/// The name and value of each macro of `header`.
pub fn macros_of(header: &str, is_char_unsigned: bool) -> Option<Vec<(&'static str, &'static str)>> {
    match header {
        "limits.h" => Some([LIMITS, if is_char_unsigned { UNSIGNED_CHAR } else { SIGNED_CHAR }].concat()),
        "stdbool.h" => Some(BOOLEANS.to_vec()),
        _ => None,
    }
}
