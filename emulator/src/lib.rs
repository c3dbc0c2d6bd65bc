//! Runs linked programs, forwards and backwards.
