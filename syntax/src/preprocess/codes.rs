//! The preprocessor's diagnostics.

crate::codes! {
    /// An `#include` names a file that is not beside the including file or in a search folder.
    ///
    /// Add the header's folder with `-I`, on the command line or under `flags` in `addend.toml`. If the
    /// build generates the header, run that step first. The file's other errors are held back until
    /// the header is found, since most of them would follow from its missing macros.
    MISSING_HEADER = "missing-header";
    /// A preprocessor directive is malformed, or an `#if` and its `#endif` do not pair up.
    ///
    /// In a preprocessed file, a comment such as `# if zero, return` or `# include the carry` is read as
    /// a directive. Write such a comment with `//`.
    BAD_DIRECTIVE = "bad-preprocessor-directive";
    /// The expression of an `#if` or `#elif` cannot be evaluated.
    ///
    /// It takes C's integer operators, `defined NAME` and `__has_include("file")`. A name that is no macro
    /// counts as 0. Assembler symbols are not visible to it: test those with `.if`.
    BAD_CONDITION = "bad-preprocessor-condition";
    /// A `#define` macro is called with the wrong number of arguments, or without its closing `)`.
    ///
    /// Only parentheses protect a comma, so `[x0, #8]` and `{r4, r5}` are two arguments each. A last
    /// parameter of `...` takes any number, as `__VA_ARGS__`.
    BAD_MACRO_CALL = "bad-preprocessor-call";
    /// A `#define` gives a macro a different body from the one that it already has.
    ///
    /// The new body is used from here on. Write `#undef NAME` first if that is meant.
    MACRO_REDEFINED = "preprocessor-redefinition";
    /// An `#error` or `#warning` line was reached.
    ///
    /// The conditions around it usually test the target or a `-D` flag. Check that the file is given the
    /// same `--target`, `-march` and `-D` flags as in its real build.
    USER_MESSAGE = "preprocessor-message";
    /// A `/*` comment has no `*/`, so it runs to the end of the file.
    UNCLOSED_COMMENT = "unclosed-c-comment";
    /// Preprocessing stopped at a limit, most often because a header includes itself without a guard.
    ///
    /// Includes, macro arguments and `#if` parentheses each nest at most 200 deep. A file may run 65,536
    /// includes, of 256 MiB in all. One use of a macro may produce 4 MiB, and all uses 64 MiB.
    LIMIT = "preprocessor-limit";
}
