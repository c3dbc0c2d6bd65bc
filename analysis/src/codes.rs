//! The diagnostics that the workspace itself reports.

addend_syntax::codes! {
    /// `addend.toml` cannot be understood: it is not TOML, or it has an unknown key or a wrong value.
    /// Until it is mended, the files in its folder are checked one at a time and not linked together.
    /// A `compile_commands.json` that is not a JSON list gets this as a warning, and gives no flags.
    INVALID_CONFIGURATION = "invalid-configuration";

    /// A flag in `addend.toml` is not one that addend knows, so it has no effect.
    IGNORED_FLAG = "ignored-flag";

    /// The file is not in GNU's language for Arm: it is for another processor, assembler or linker, or it is a
    /// template that a build fills in. It is not checked, or not all of it, and keeps its outline. If the guess
    /// is wrong, give the file a `target` in `addend.toml`.
    UNKNOWN_DIALECT = "unknown-dialect";

    /// addend failed on this file, which is a fault in addend and not in the file. Please report it.
    INTERNAL_ERROR = "internal-error";

    /// A public function changes a register that belongs to its caller, and returns without restoring it.
    /// Those are `x19` to `x29` on AArch64, `r4` to `r11` on 32-bit Arm, and `d8` to `d15` on both, which 32-bit
    /// Arm also calls `s16` to `s31` and `q4` to `q7`. Save it on the stack, or use a scratch register. Local and
    /// hidden functions may keep their own conventions.
    CALLEE_SAVED_LOST = "callee-saved-lost";

    /// Code for Windows or for Apple's systems puts a value in `x18`, which belongs to the platform. Saving and
    /// restoring it does not help, since the system may use or change it in between. Use another register.
    RESERVED_REGISTER = "reserved-register";

    /// A function calls another, which overwrites the link register, and then returns through that register.
    /// It comes back to just after its own call, usually for ever. Save `x30` or `lr` before the call and
    /// restore it afterwards.
    RETURN_ADDRESS_LOST = "return-address-lost";

    /// A public function returns with the stack pointer somewhere other than where it found it. Every push or
    /// `sub sp` needs its pop or `add sp`, on every path.
    STACK_UNBALANCED = "stack-unbalanced";

    /// The stack pointer is not aligned where it has to be. On AArch64 that is 16 bytes, at a call and at any
    /// access through `sp`. On 32-bit Arm it is 8 bytes, at a call to the C library.
    STACK_MISALIGNED = "stack-misaligned";

    /// A register is read after a call to the C library, but the call is free to change it. That goes for every
    /// floating-point and vector register but `d8` to `d15`, so also for the upper halves of `v8` to `v15`. Keep the
    /// value in a callee-saved register, or on the stack.
    SCRATCH_AFTER_CALL = "scratch-after-call";

    /// Nothing stops execution before the data that follows, or before the end of the section. A return, a
    /// branch or an exit is missing.
    RUNS_INTO_DATA = "runs-into-data";
}
