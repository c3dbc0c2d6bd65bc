//! The diagnostics of a processor's description.

addend_syntax::codes! {
    /// A processor's description has a fault, so nothing can be built for that processor.
    ///
    /// Typical causes are two rows with the same bits, a field too small for its registers, a relocation
    /// that does not match its operand, and a value too wide for the register that it is assigned to.
    BAD_DESCRIPTION = "bad-description";

    /// A processor's description works, but probably not as it was meant to.
    ///
    /// A field that no operand sets is always assembled as 0, and any other value of it does not decode.
    /// Draw such bits as zeros, or give the row a setting such as `mode=00`.
    DOUBTFUL_DESCRIPTION = "doubtful-description";

    /// A linked program does not suit the executable format that it is to be written in.
    ///
    /// A value is too large for its field, a symbol or section that the format names is missing, or the
    /// program is longer than a `pad` allows.
    EXECUTABLE_FORMAT = "executable-format";
}
