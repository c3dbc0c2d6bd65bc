//! The diagnostics of the linker and of linker scripts.

addend_syntax::codes! {
    /// No input defines this name as a global symbol.
    ///
    /// A label is visible only in its own file until `.global NAME` exports it. Check the spelling, and that
    /// the file or library that defines it is among the program's sources. `.weak NAME` makes a reference
    /// optional: its address is then 0, and a call to it does nothing.
    UNDEFINED_SYMBOL = "undefined-symbol";
    /// Two inputs define the same global symbol.
    ///
    /// Rename one, drop its `.global` if only its own file uses it, or mark the default with `.weak`.
    DUPLICATE_SYMBOL = "duplicate-symbol";
    /// The target is further away, or its address larger, than the instruction or data can hold.
    ///
    /// Calls and long branches get a veneer. Others need another form: branch around a `b`, use `adrp` with
    /// `add`, or load the address with `ldr REGISTER, =NAME`.
    RELOCATION_OUT_OF_RANGE = "relocation-out-of-range";
    /// The instruction counts in units of several bytes, and the target is not a multiple of them.
    ///
    /// Put `.balign N` before the target's label, or add the low bits with `add` and then load from that.
    RELOCATION_MISALIGNED = "relocation-misaligned";
    /// The reference cannot work where the program is loaded at an address chosen at run time.
    ///
    /// Code cannot hold an absolute address: use `adrp` and `add`, or keep the address in writable data. In a
    /// shared library another module may replace a global symbol: reach it through the GOT, or make it `.hidden`.
    RELOCATION_NOT_PIC = "relocation-not-pic";
    /// The target is in a section that the link leaves out.
    ///
    /// Either `/DISCARD/` in the script matches it, or it is a copy of a COMDAT group that another file supplied.
    DISCARDED_SECTION = "discarded-section";
    /// A thread-local symbol is used as an ordinary one, or the other way round.
    ///
    /// A thread-local variable has no fixed address. Reach it with an operator such as `:tprel_lo12_nc:`,
    /// and define it in `.tdata` or `.tbss`.
    TLS_MISMATCH = "tls-mismatch";
    /// Thumb code would be entered in Arm state, which faults.
    ///
    /// A linker sets bit 0 of an address, and turns `bl` into `blx`, only for a symbol that is typed as a
    /// function. Put `.type NAME, %function` or `.thumb_func` before the label.
    MISSING_THUMB_BIT = "missing-thumb-bit";
    /// Arm code would be entered in Thumb state.
    ///
    /// A linker changes state at a call only for a symbol that is typed as a function. Put
    /// `.type NAME, %function` before the label.
    MISSING_FUNCTION_TYPE = "missing-function-type";
    /// The target of a branch is in a section that is not loaded as code.
    ///
    /// A section with a name of your own has no flags unless you give them: `.section .setup, "ax"`.
    SECTION_NOT_EXECUTABLE = "section-not-executable";
    /// The program's entry point is not defined as a global symbol.
    ///
    /// It is `_start`, unless `entry` in `addend.toml`, `-e` or `ENTRY` in the script names another.
    MISSING_ENTRY = "missing-entry";
    /// A section does not fit in its memory region.
    ///
    /// The initial values of `.data` count towards the region that `AT>` names, as well as towards RAM.
    REGION_OVERFLOW = "region-overflow";
    /// Two output sections occupy the same addresses, at run time or in the load image.
    ///
    /// Use `OVERLAY` for sections that are meant to share their run-time addresses.
    SECTION_OVERLAP = "section-overlap";
    /// The condition of an `ASSERT` in the linker script is false.
    SCRIPT_ASSERTION = "script-assertion";
    /// An assignment would move the location counter back over bytes that are already placed.
    ///
    /// Inside an output section, a plain number is an offset from the start of that section.
    LOCATION_COUNTER_BACKWARD = "location-counter-backward";
    /// The linker script cannot be read at this point.
    SCRIPT_SYNTAX = "script-syntax";
    /// The linker script can be read, but not carried out.
    ///
    /// It names a region, section or program header that does not exist, divides by zero, leaves a section
    /// with no place to go, or has addresses that depend on each other and never settle.
    SCRIPT_LAYOUT = "script-layout";
    /// One output section refers to another that `NOCROSSREFS` keeps it apart from.
    CROSS_REFERENCE = "cross-reference";
    /// A file that the link needs cannot be found.
    MISSING_INPUT = "missing-input";
    /// A binary input is truncated or corrupt, or was built for another architecture, format or ABI.
    BAD_INPUT = "bad-input";
    /// The link needs a feature that addend does not have.
    UNSUPPORTED_LINK = "unsupported-link";
}
