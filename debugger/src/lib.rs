//! Debugging in source terms: stepping, frames and values.
