//! The diagnostics of the assembler.

addend_syntax::codes! {
    /// The line is not a label, a directive or an instruction, or an operand is cut short.
    SYNTAX = "syntax";

    /// The directive is not one of GNU as or LLVM. Check its spelling, and that it belongs to this target:
    /// `.seh_proc` is for Windows, and `.thumb` is for 32-bit Arm.
    UNKNOWN_DIRECTIVE = "unknown-directive";

    /// No instruction of this target, and no macro so far, has this name. A label needs a `:` after it, and
    /// a macro has to be defined before it is used.
    UNKNOWN_MNEMONIC = "unknown-mnemonic";

    /// An operand is of a kind that the instruction or directive does not take, or there are too many or too few.
    BAD_OPERAND = "bad-operand";

    /// No form of the instruction has room for this number. Build it in a register first, with `mov` and
    /// `movk` or with `ldr REGISTER, =VALUE`.
    BAD_IMMEDIATE = "bad-immediate";

    /// A value does not fit where it is put, or a label is too far away for the instruction that names it.
    OUT_OF_RANGE = "out-of-range";

    /// The value of an `ldr REGISTER, =VALUE` is stored at the next `.ltorg`, or else at the end of the section, and
    /// that is too far away. Put `.ltorg` nearer, where it does not run: after a branch or a return.
    LITERAL_OUT_OF_RANGE = "literal-out-of-range";

    /// The object format has no room for the offset that is added to this symbol. A COFF branch can have none:
    /// give the place a label of its own.
    ADDEND_NOT_ENCODABLE = "addend-not-encodable";

    /// A label or an instruction is not at a multiple of the size that it needs. `.balign` before it mends that.
    MISALIGNED = "misaligned";

    /// The architecture does not say what this combination of operands does, so processors may differ.
    UNPREDICTABLE = "unpredictable";

    /// The instruction belongs to an extension that `-march`, `-mcpu`, `.arch` or `.cpu` has left out. Turn it on
    /// there, or with `.arch_extension`.
    MISSING_EXTENSION = "missing-extension";

    /// The expression has no value that an object file can hold. A linker can add a number to one symbol, and
    /// subtract an address in the section that holds the value. All else has to be known to the assembler.
    BAD_EXPRESSION = "bad-expression";

    /// A name that only this file could define is not defined: a numeric or `.L` label, or a constant in a
    /// place that no linker can fill in.
    UNDEFINED_LABEL = "undefined-label";

    /// A label, macro or register alias is defined twice in one file.
    REDEFINITION = "redefinition";

    /// A directive that opens something has nothing to close it, or the other way round.
    UNBALANCED = "unbalanced";

    /// A macro's parameters are declared wrongly, or a call does not match them.
    BAD_MACRO = "bad-macro";

    /// A section is opened with other flags than before, or is given contents that it cannot hold.
    BAD_SECTION = "bad-section";

    /// An `.error`, `.warning` or `.print` directive was reached.
    USER_MESSAGE = "user-message";

    /// The file has `#include` or `#define` lines, which only the C preprocessor reads. It runs on files whose
    /// names end in a capital `.S`, and under `-x assembler-with-cpp`.
    NEEDS_PREPROCESSOR = "needs-preprocessor";

    /// Other assemblers accept this, but addend does not. The manual's page on assembly lists the gaps.
    UNSUPPORTED = "unsupported";

    /// The file of an `.include` or `.incbin` cannot be read. It is looked for beside the file that names it,
    /// in the working folder, and in each `-I` folder.
    MISSING_FILE = "missing-file";

    /// Assembly stopped at a limit, most often because a macro calls itself with no end.
    ///
    /// Macros, repeats and includes nest at most 128 deep, and expand to at most 128 MiB. Padding and
    /// `.incbin` may add 256 MiB to a file.
    LIMIT = "assembler-limit";
}
