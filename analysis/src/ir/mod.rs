//! Editor queries on LLVM IR.

use std::sync::Arc;

use addend_isa::Options;
use addend_linker_core::graph::Object;
use addend_syntax::Diagnostic;

use crate::model::program::Program;
use crate::query::Queries;

pub(crate) struct Ir;

impl Queries for Ir {}

pub(crate) fn object(_: &addend_ir::Analysis, _: &Options) -> Option<Arc<Object>> {
    None
}

pub(crate) fn check_program(_: &Program) -> Vec<Diagnostic> {
    Vec::new()
}
