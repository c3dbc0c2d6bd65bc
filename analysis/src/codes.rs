//! The diagnostics that the workspace itself reports.

addend_syntax::codes! {
    /// `addend.toml` cannot be understood: it is not TOML, or it has an unknown key or a wrong value.
    INVALID_CONFIGURATION = "invalid-configuration";
}
