//! LLVM IR as typed values: reader, verifier and data layout.
