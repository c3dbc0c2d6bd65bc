//! How messages put names and sizes.

use std::borrow::Cow;

use addend_syntax::{Diagnostic, nearest_name};

use crate::script::Word;

/// A symbol's name as its language spells it.
pub fn display_name(name: &str) -> Cow<'_, str> {
    let rust = || {
        rustc_demangle::try_demangle(name)
            .ok()
            .filter(|_| name.starts_with("_R") || name.contains("17h"))
            .map(|name| format!("{name:#}"))
    };
    let cpp = || cpp_demangle::Symbol::new(name).ok()?.demangle(&Default::default()).ok();
    let demangled =
        if name.starts_with("_Z") || name.starts_with("_R") { rust().or_else(cpp) } else { microsoft(name) };
    demangled.map_or(name.into(), Cow::Owned)
}

/// The demangler recurses with no limit, and each digit may be a reference back that doubles the result.
fn microsoft(name: &str) -> Option<String> {
    use msvc_demangler::DemangleFlags as Flags;
    let is_modest = || name.len() <= 512 && name.bytes().filter(u8::is_ascii_digit).count() <= 18;
    let plain =
        Flags::NO_ACCESS_SPECIFIERS | Flags::NO_MEMBER_TYPE | Flags::NO_MS_KEYWORDS | Flags::NO_CLASS_TYPE;
    (name.starts_with('?') && is_modest())
        .then(|| msvc_demangler::demangle(name, Flags::llvm() | plain).ok())?
}

/// Such as `1 byte` or `1,048,576 bytes`.
pub(crate) fn byte_count(count: u64) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{} {}", groups.join(","), if count == 1 { "byte" } else { "bytes" })
}

/// Adds the name that a script's word is most likely a slip for, with a fix.
pub(crate) fn suggest<'a>(
    mut error: Diagnostic,
    word: &Word,
    known: impl IntoIterator<Item = &'a str>,
) -> Diagnostic {
    let Some(near) = nearest_name(&word.text, known) else { return error };
    error.message += &format!("; did you mean `{near}`?");
    error.with_fix(format!("Change to `{near}`"), word.span, near)
}
