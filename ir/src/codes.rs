//! The kinds of problem that reading and verifying IR can find.

addend_syntax::codes! {
    /// The text does not follow the grammar of LLVM IR.
    ///
    /// Reading goes on at the next instruction or definition, so later errors are still found.
    SYNTAX = "ir-syntax";
    /// The text uses something that LLVM once had and LLVM 22 does not, such as most constant expressions.
    ///
    /// In a function, use the instruction of the same name: the editor offers that as a refactoring.
    REMOVED = "ir-removed";
    /// The file is LLVM bitcode, which is not read. Make text of it with `llvm-dis FILE -o OUT.ll`.
    BITCODE = "ir-bitcode";
    /// Types, constants or metadata nest more than 200 deep, an integer has more than 100,000 digits, or a module that
    /// is to be run has more than 256 MiB of data, or more than 1,048,576 addresses in splats.
    LIMIT = "ir-limit";
    /// A value, label, type, comdat or metadata node is used, and the module neither defines nor declares it.
    UNDEFINED = "ir-undefined";
    /// A name is defined twice. Each value is assigned once: give the second a new name.
    REDEFINED = "ir-redefined";
    /// Unnamed values must be numbered in rising order, though gaps are allowed.
    ///
    /// Parameters, blocks and results share one count, and one with no name written takes the next number.
    /// That includes an entry block with no label. The editor can renumber a function.
    NUMBERING = "ir-numbering";
    /// A value has a different type from the one that its use states or needs. IR converts nothing implicitly.
    TYPE = "ir-type";
    /// A constant is malformed, or does not fit its type exactly.
    CONSTANT = "ir-constant";
    /// Some path from the entry block reaches this use without passing the definition.
    ///
    /// Move the definition up, or merge the paths with a `phi`. A `phi` uses each value at the end of the
    /// block that it is paired with, and the result of an `invoke` exists only on its normal edge.
    DOMINANCE = "ir-dominance";
    /// A `phi` needs one entry for each edge into its block, and must come before other instructions.
    PHI = "ir-phi";
    /// Every block ends in one terminator, such as `br` or `ret`, and nothing branches to the entry block.
    CONTROL_FLOW = "ir-control-flow";
    /// An alignment or an atomic ordering does not suit the access.
    ACCESS = "ir-access";
    /// A call does not agree with its function type, or breaks a rule of `musttail` or of an operand bundle.
    CALL = "ir-call";
    /// An intrinsic is unknown, or is used with the wrong types or arguments. Intrinsics can only be called.
    INTRINSIC = "ir-intrinsic";
    /// An attribute is in the wrong place, on the wrong type, or in conflict with another.
    ATTRIBUTE = "ir-attribute";
    /// Exception handling is malformed. A pad comes first in its block, only unwind edges lead to it, and its
    /// function has a `personality`.
    EXCEPTION = "ir-exception";
    /// A global's linkage, visibility, storage class, comdat or initializer conflict.
    LINKAGE = "ir-linkage";
    /// An alias must lead, without a cycle, to a definition; an ifunc needs a function that returns a pointer.
    ALIAS = "ir-alias";
    /// A metadata node does not have the shape that its use needs.
    METADATA = "ir-metadata";
    /// Debug information is malformed. LLVM drops all of a module's debug information when it finds this.
    DEBUG_INFO = "ir-debug-info";
    /// The `target datalayout` string is malformed.
    DATA_LAYOUT = "ir-data-layout";
    /// The constraints of inline assembly are malformed, or do not match the call or the template.
    CONSTRAINT = "ir-constraint";
    /// A call passes other types, or uses another calling convention, than the function that another file
    /// defines. The program links, but the function reads its arguments from the wrong places.
    SIGNATURE_MISMATCH = "signature-mismatch";
    /// A constant is valid, but addend cannot turn it into bytes and relocations. `addend build` is not
    /// affected, since it leaves that to `llc`.
    UNSUPPORTED = "ir-unsupported";
}
