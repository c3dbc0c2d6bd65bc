//! The diagnostics of the assembler.

addend_syntax::codes! {
    /// The line is not a label, a directive or an instruction, or an operand is cut short.
    SYNTAX = "syntax";

    /// The directive is not one of GNU as or LLVM. Check its spelling, and that it belongs to this target:
    /// `.seh_proc` is for Windows, and `.thumb` is for 32-bit Arm.
    UNKNOWN_DIRECTIVE = "unknown-directive";

    /// Other assemblers accept this, but addend does not. The manual's page on assembly lists the gaps.
    UNSUPPORTED = "unsupported";

    /// The file of an `.include` or `.incbin` cannot be read. It is looked for beside the file that names it,
    /// in the working folder, and in each `-I` folder.
    MISSING_FILE = "missing-file";
}
