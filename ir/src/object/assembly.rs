//! Sends a module's assembly through the assembler, and leads what comes back into the strings.
//!
//! The `module asm` lines and then each inline statement make one text, as in a compiler's output, so a
//! macro or a label from one serves the others. To be run, a statement gets a name to be entered by, and
//! ends with a branch back to its function.

use addend_isa::{Mode, Options, Target};
use addend_linker_core::graph::Object;
use addend_syntax::{Diagnostic, Loc, MemoryFiles, Severity, SourceFile, Span};
use memchr::memmem;
use smol_str::{SmolStr, format_smolstr};

use super::Purpose;
use super::loc;
use super::template::{Statement, label};
use crate::model::*;

/// Assembly text, and for each byte, what it came from in the file.
#[derive(Default)]
struct Text {
    bytes: Vec<u8>,
    places: Vec<Span>,
}

impl Text {
    fn push(&mut self, text: &str, place: Span) {
        self.bytes.extend(text.bytes());
        self.places.resize(self.bytes.len(), place);
    }

    /// Adds bytes that each come from an offset in the unescaped `string`, and ends the line.
    fn push_string(&mut self, view: View<'_>, string: &Quoted, bytes: impl Iterator<Item = (u8, usize)>) {
        let (whole, mut written, mut places) = (view.span(string.at), view.text(string.at), Vec::new());
        while !written.is_empty() {
            let (start, len) = (whole.end - written.len() as u32, first_escaped(written).1);
            places.push(Span { start, end: start + len as u32, ..whole });
            written = &written[len..];
        }
        for (byte, offset) in bytes {
            self.bytes.push(byte);
            self.places.push(places[offset]);
        }
        self.push("\n", Span { start: whole.end, ..whole });
    }

    fn place(&self, span: Span) -> Span {
        let at = |offset: u32| self.places[(offset as usize).min(self.places.len() - 1)];
        let first = at(span.start);
        Span { end: at(span.end.saturating_sub(1)).end.max(first.end), ..first }
    }

    fn has(&self, word: &str) -> bool {
        memmem::find(&self.bytes, word.as_bytes()).is_some()
    }
}

/// The module's assembly as an object, whose locations are offsets in the module's file. `None` if it has none.
pub(crate) fn assemble(
    module: &Module,
    target: &Target,
    purpose: Purpose,
) -> Option<(Object, Vec<Diagnostic>)> {
    let (mut text, mut diagnostics, mut is_whole) = (Text::default(), Vec::new(), true);
    let start = Span { file: module.file.id, start: module.range.start, end: module.range.start };
    for line in &module.assembly {
        text.push_string(module.top_view(), line, line.bytes.iter().copied().zip(0..));
    }
    for statement in module.views().flat_map(|view| statements(view, target)) {
        let (view, template) = (statement.view, &statement.assembly.template);
        match statement.fill() {
            Ok(Some(filled)) => {
                let mode = match module.mode(&module[view.function()?], target) {
                    Mode::A64 | Mode::Custom(_) => "",
                    Mode::A32 => ".syntax unified\n.arm\n",
                    Mode::T32 => ".syntax unified\n.thumb\n",
                };
                let (place, is_run) = (view.span(template.at), purpose == Purpose::Run);
                text.push(&format!(".text\n{mode}.p2align 2\n"), place);
                if is_run {
                    text.push(&format!("{}:\n", statement_name(view, statement.it)), place);
                }
                text.push_string(view, template, filled.into_iter());
                let labels = view.body()?.labels(statement.it);
                for exit in 0..labels.count().max(1) {
                    text.push(&format!("{}:\n", label(exit)), place);
                    if is_run {
                        text.push(&format!("b {}\n", exit_name(view, statement.it, exit)), place);
                    }
                }
            }
            // Other statements may need a label or a macro that this one defines.
            Ok(None) => is_whole &= !defines_name(&template.bytes),
            Err(problem) => diagnostics.push(view.diagnostic(&problem)),
        }
    }
    if text.bytes.is_empty() && diagnostics.is_empty() {
        return None;
    }
    text.push("\n", start);
    let privates =
        module.globals.iter().filter(|global| global.linkage == Linkage::Private && text.has(".L"));
    let privates: Vec<_> = privates
        .map(|global| module.symbol_name(global, target.format()))
        .filter(|name| text.has(name))
        .collect();
    privates.iter().for_each(|name| text.push(&format!(".weak \"{name}\"\n"), start));
    let source = SourceFile { id: module.file.id, text: text.bytes.clone().into() };
    let assembly =
        addend_assembler::assemble(source, &Options::for_target(target.clone()), &MemoryFiles::default());
    if is_whole && !assembly.diagnostics.iter().any(|it| it.code == addend_assembler::codes::MISSING_FILE) {
        diagnostics.extend(assembly.diagnostics.into_iter().map(|diagnostic| moved(diagnostic, &text)));
    }
    // A compiler test may never be assembled, and its assembly is often made up.
    if crate::analysis::run_lines(&module.file.text).next().is_some() {
        diagnostics
            .iter_mut()
            .for_each(|diagnostic| diagnostic.severity = diagnostic.severity.max(Severity::Warning));
    }
    Some((relocated(&assembly.object, &text), diagnostics))
}

/// The symbol at the start of a statement's machine code.
pub(super) fn statement_name(view: View<'_>, it: &Instruction) -> SmolStr {
    format_smolstr!("inline_assembly.{}", view.span(it.at).start)
}

/// The symbol that a statement goes to at its end, which is exit 0, or for one of its labels.
pub(super) fn exit_name(view: View<'_>, it: &Instruction, exit: usize) -> SmolStr {
    format_smolstr!("{}.{exit}", statement_name(view, it))
}

fn defines_name(template: &[u8]) -> bool {
    let ends_label = |pair: &[u8]| pair[0] == b':' && pair[1].is_ascii_whitespace();
    template.ends_with(b":")
        || template.windows(2).any(ends_label)
        || [".macro", ".set", ".equ", ".req"]
            .iter()
            .any(|word| memmem::find(template, word.as_bytes()).is_some())
}

fn statements<'a>(view: View<'a>, target: &'a Target) -> impl Iterator<Item = Statement<'a>> {
    let has_assembly =
        |body: &&Body| body.pool.constants.iter().any(|constant| matches!(constant, Constant::Assembly(_)));
    let is_emitted = |_: &&Body| view.function().is_some_and(|id| view.module[id].is_emitted());
    view.body()
        .filter(has_assembly)
        .filter(is_emitted)
        .into_iter()
        .flat_map(move |body| body.instructions.iter().filter_map(move |it| Statement::of(view, target, it)))
}

/// A fix would name our stand-ins for the operands, so none is kept.
fn moved(diagnostic: Diagnostic, text: &Text) -> Diagnostic {
    let related = diagnostic.related.into_iter().map(|(span, what)| (text.place(span), what)).collect();
    Diagnostic { span: text.place(diagnostic.span), related, fixes: Vec::new(), ..diagnostic }
}

fn relocated(assembled: &Object, text: &Text) -> Object {
    let mut object = assembled.clone();
    let relocate = |at: &mut Loc| *at = loc(text.place(assembled.sources.site(*at)));
    for block in &mut object.blocks {
        relocate(&mut block.loc);
        block.edges.iter_mut().for_each(|edge| relocate(&mut edge.loc));
        block.statements.iter_mut().for_each(|statement| relocate(&mut statement.loc));
    }
    object.symbols.iter_mut().for_each(|symbol| relocate(&mut symbol.loc));
    object
}
