//! Sends a module's assembly through the assembler, and leads what comes back into the strings.
//!
//! The `module asm` lines and then each inline statement make one text, as in a compiler's output, so a
//! macro or a label from one serves the others. To be run, a statement gets a name to be entered by, and
//! ends with a branch back to its function.

use addend_isa::{Mode, Options, Target};
use addend_linker_core::graph::{Object, SymbolId};
use addend_syntax::{Diagnostic, Loc, MemoryFiles, Severity, SourceFile, Span};
use memchr::memmem;
use rustc_hash::FxHashSet;
use smol_str::{SmolStr, format_smolstr};

use super::Purpose;
use super::loc;
use super::rooms::{self, Room};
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

    fn push_statement(
        &mut self,
        statement: &Statement,
        filled: Vec<(u8, usize)>,
        purpose: Purpose,
    ) -> Option<()> {
        let (view, template) = (statement.view, &statement.assembly.template);
        let mode = mode_directives(view.module.mode(&view.module[view.function()?], statement.target));
        let (place, is_run) = (view.span(template.at), purpose == Purpose::Run);
        self.push(&format!(".text\n{mode}.p2align 2\n"), place);
        if is_run {
            self.push(&format!("{}:\n", statement_name(view, statement.it)), place);
        }
        self.push_string(view, template, filled.into_iter());
        for exit in 0..view.body()?.labels(statement.it).count().max(1) {
            self.push(&format!("{}:\n", label(exit)), place);
            if is_run {
                self.push(&format!("b {}\n", exit_name(view, statement.it, exit)), place);
            }
        }
        Some(())
    }

    /// The text defines `tenants` itself. Any other private global is declared, since its name looks like a local label.
    fn assemble(
        &self,
        module: &Module,
        options: &Options,
        tenants: &[Id<Global>],
    ) -> addend_assembler::Assembly {
        let (words, tenants, mut bytes) = (self.words(), FxHashSet::from_iter(tenants), self.bytes.clone());
        for id in
            module.global_ids().filter(|id| module[*id].linkage == Linkage::Private && !tenants.contains(id))
        {
            let name = module.symbol_name(&module[id], options.target.format());
            if name.starts_with(".L") && words.contains(name.as_bytes()) {
                bytes.extend(format!(".weak \"{name}\"\n").bytes());
            }
        }
        let source = SourceFile { id: module.file.id, text: bytes.into() };
        addend_assembler::assemble(source, options, &MemoryFiles::default())
    }

    fn place(&self, span: Span) -> Span {
        let at = |offset: u32| self.places[(offset as usize).min(self.places.len() - 1)];
        let first = at(span.start);
        Span { end: at(span.end.saturating_sub(1)).end.max(first.end), ..first }
    }

    /// Everything in it that could be a symbol's name.
    fn words(&self) -> FxHashSet<&[u8]> {
        let plain =
            self.bytes.split(|byte| !(byte.is_ascii_alphanumeric() || b"_.$".contains(byte) || *byte > 127));
        plain.chain(self.bytes.split(|byte| *byte == b'"')).collect()
    }
}

pub(super) fn mode_directives(mode: Mode) -> &'static str {
    match mode {
        Mode::A64 | Mode::Custom(_) => "",
        Mode::A32 => ".syntax unified\n.arm\n",
        Mode::T32 => ".syntax unified\n.thumb\n",
    }
}

fn has(text: &[u8], word: &str) -> bool {
    memmem::find(text, word.as_bytes()).is_some()
}

/// A module's assembly as an object, whose locations are offsets in the module's file.
pub(crate) struct Assembled {
    pub object: Object,
    /// Each is a symbol of the object that is yet to be defined, with its base's name and its offset from that.
    pub aliases: Vec<(SymbolId, SmolStr, i64)>,
    pub rooms: Vec<Room>,
    pub diagnostics: Vec<Diagnostic>,
}

/// `None` if the module has no assembly.
pub(crate) fn assemble(module: &Module, target: &Target, purpose: Purpose) -> Option<Assembled> {
    let (mut text, mut diagnostics, mut is_whole) = (Text::default(), Vec::new(), true);
    let start = Span { file: module.file.id, start: module.range.start, end: module.range.start };
    for line in &module.assembly {
        text.push_string(module.top_view(), line, line.bytes.iter().copied().zip(0..));
    }
    let mut options = Options::for_target(target.clone());
    for view in module.views() {
        let statements: Vec<_> = statements(view, target).collect();
        let any_has = |word: &str| statements.iter().any(|it| has(&it.assembly.template.bytes, word));
        // A compiler opens the frame that such directives describe.
        let needs_frame = any_has(".cfi_") && !any_has(".cfi_startproc") && !any_has(".cfi_endproc");
        text.push(if needs_frame { ".text\n.cfi_startproc\n" } else { "" }, start);
        for statement in &statements {
            match statement.fill() {
                Ok(Some(filled)) => text.push_statement(statement, filled, purpose)?,
                // Other statements may need a label or a macro that this one defines.
                Ok(None) => is_whole &= !defines_name(&statement.assembly.template.bytes),
                Err(problem) => diagnostics.push(view.diagnostic(&problem)),
            }
        }
        text.push(if needs_frame { ".text\n.cfi_endproc\n" } else { "" }, start);
        options.any_extension |= !statements.is_empty();
    }
    if text.bytes.is_empty() && diagnostics.is_empty() {
        return None;
    }
    text.push("\n", start);
    let (mut assembly, mut tenants) = (text.assemble(module, &options, &[]), Vec::new());
    // Reserving room costs as much as the globals are large, so it waits for an error that it may cure.
    if assembly.diagnostics.iter().any(|it| it.severity == Severity::Error) {
        let reserving;
        (reserving, tenants) = rooms::reserve(module, target, purpose, &text.words());
        if !tenants.is_empty() {
            text.push(&reserving, start);
            assembly = text.assemble(module, &options, &tenants);
        }
    }
    if is_whole && !assembly.diagnostics.iter().any(|it| it.code == addend_assembler::codes::MISSING_FILE) {
        diagnostics.extend(assembly.diagnostics.into_iter().map(|diagnostic| moved(diagnostic, &text)));
    }
    // A compiler test may never be assembled, and its assembly is often made up.
    if crate::compiler_test::run_lines(&module.file.text).next().is_some() {
        diagnostics
            .iter_mut()
            .for_each(|diagnostic| diagnostic.severity = diagnostic.severity.max(Severity::Warning));
    }
    let mut object = Object::clone(&assembly.object);
    let rooms = rooms::find(module, &mut object, &tenants);
    let aliases = assembly.outside_aliases.into_iter().map(|alias| {
        object.symbols.push(alias.symbol);
        (SymbolId(object.symbols.len() as u32 - 1), alias.base, alias.offset)
    });
    let aliases = aliases.collect();
    Some(Assembled { object: relocated(object, &text), aliases, rooms, diagnostics })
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
        || [".macro", ".set", ".equ", ".req"].iter().any(|word| has(template, word))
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

fn relocated(mut object: Object, text: &Text) -> Object {
    let relocate = |at: &mut Loc| *at = loc(text.place(object.sources.site(*at)));
    for block in &mut object.blocks {
        relocate(&mut block.loc);
        block.edges.iter_mut().for_each(|edge| relocate(&mut edge.loc));
        block.statements.iter_mut().for_each(|statement| relocate(&mut statement.loc));
    }
    object.symbols.iter_mut().for_each(|symbol| relocate(&mut symbol.loc));
    object
}
