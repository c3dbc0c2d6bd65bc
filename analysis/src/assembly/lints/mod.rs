//! Flow lints: mistakes that assemble and link, and then crash.
//!
//! Each function is lifted to micro-operations and followed along every path (`function`, `run`), so the lints know no
//! instruction by name. They speak only when sure. Where paths disagree about a value it becomes unknown, and
//! a function is left alone if it jumps through a table, or takes arguments where the standard puts none.

mod function;
mod report;
mod run;
mod section;
mod standard;
mod state;
mod words;

use addend_isa::lift::Processor;
use addend_linker_core::graph::{
    Binding, Block, BlockFlags, Content, Definition, Object, Symbol, SymbolFlags, SymbolKind,
};
use addend_syntax::Diagnostic;
use rustc_hash::FxHashSet;

use self::function::Function;
use self::section::Section;
use self::standard::Standard;
use crate::{Snapshot, codes};

/// Past this much code a file is not hand-written, and following it would slow every keystroke.
const MAX_CODE: u64 = 128 << 10;

pub(super) fn check(snapshot: &Snapshot, object: &Object, processor: Processor) -> Vec<Diagnostic> {
    let is_code = |block: &&Block| block.flags.contains(BlockFlags::EXECUTE);
    let is_compiled =
        object.blocks.iter().any(|block| block.name == ".comment" || block.name == ".llvm_addrsig");
    // The lints hold code to Arm's procedure call standards.
    if is_compiled
        || object.target.custom().is_some()
        || object.blocks.iter().filter(is_code).map(|block| block.content.size()).sum::<u64>() > MAX_CODE
    {
        return Vec::new();
    }
    let standard = &Standard::of(processor, &object.target);
    let (mut diagnostics, mut pops_arguments) = (Vec::new(), false);
    for (index, block) in object.blocks.iter().enumerate().filter(|(_, block)| is_code(block)) {
        let Content::Bytes(bytes) = &block.content else { continue };
        let functions = object.symbols.iter().filter_map(|symbol| match symbol.definition {
            Definition::InBlock { block, offset } if block.0 as usize == index && is_function(symbol) => {
                Some((offset as u32, symbol))
            }
            _ => None,
        });
        let edges = block.edges.iter().map(|edge| (edge.offset, edge)).collect();
        let section = Section { object, block, bytes, standard, functions: functions.collect(), edges };
        let mut starts: Vec<u32> = section.functions.keys().copied().collect();
        let mut seen: FxHashSet<u32> = starts.iter().copied().collect();
        let mut functions = Vec::new();
        while let Some(start) = starts.pop() {
            snapshot.stop_if_stale();
            let Some(function) = Function::follow(&section, start, &FxHashSet::default()) else { continue };
            starts.extend(function.helpers.iter().filter(|helper| seen.insert(**helper)));
            functions.push((start, function));
        }
        // A global label that other code falls into is a second way in, with that code's stack.
        let joined: FxHashSet<u32> = functions.iter().filter_map(|(_, it)| it.falls_into).collect();
        // Only now is it known where the helpers start.
        for (start, function) in functions {
            snapshot.stop_if_stale();
            let has_helper = function.steps.keys().any(|offset| *offset != start && seen.contains(offset));
            let function = if has_helper { Function::follow(&section, start, &seen) } else { Some(function) };
            let Some(mut function) = function else { continue };
            function.public.take_if(|_| joined.contains(&start));
            diagnostics.extend(function.report(&mut pops_arguments));
        }
    }
    // Where one function pops its arguments, any call may move the stack pointer.
    let is_about_stack =
        |it: &Diagnostic| [codes::STACK_UNBALANCED, codes::STACK_MISALIGNED].contains(&it.code);
    diagnostics.retain(|it| !pops_arguments || !is_about_stack(it));
    crate::diagnostics::tidy(&mut diagnostics);
    diagnostics.dedup_by_key(|diagnostic| (diagnostic.span, diagnostic.code));
    diagnostics
}

fn is_function(symbol: &Symbol) -> bool {
    !symbol.flags.contains(SymbolFlags::TEMPORARY)
        && (symbol.kind == SymbolKind::Function
            || symbol.kind == SymbolKind::Untyped && symbol.binding != Binding::Local)
}
