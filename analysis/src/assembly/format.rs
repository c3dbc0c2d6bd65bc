//! The formatter. It changes blanks only, and follows the style that most of the file already has.
//!
//! Blanks can matter: to a macro's arguments, to `.ifc`, and to the preprocessor's `#`. So operands are
//! respaced only in real instructions, and the result is assembled and compared before it is offered.

use std::ops::Range;

use addend_assembler::Assembly;
use addend_isa::Encoder;
use addend_syntax::{Edit, Files, SourceFile, Span};
use rustc_hash::FxHashMap;
use tree_sitter::Node;

use super::{Context, tree};
use crate::Document;
use crate::model::reads::Recorder;
use crate::query::{FormatError, Formatted, apply_edits, walk};

/// A statement or a label that starts its line, or an instruction that follows a label.
struct Statement {
    shape: Shape,
    /// The blanks before it, if it starts the line.
    indent: Option<Range<usize>>,
    is_nested: bool,
    name: Range<usize>,
    /// The blanks between the name and the operands.
    gap: Option<Range<usize>>,
    /// The commas that separate operands.
    commas: Vec<usize>,
    end: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Label,
    Directive,
    Instruction,
    MacroCall,
}

/// What stands between a mnemonic and its operands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Gap {
    Tab,
    /// The operands start this far from the start of the mnemonic, or after one space.
    Column(usize),
}

/// How many lines set the style, so that part of a huge file can be formatted without reading the rest.
const SAMPLE_LINES: u32 = 10_000;

pub(super) fn format(context: &Context, within: Range<usize>, default_indent: &str) -> Formatted {
    let document = &*context.document;
    let (text, sample_end) = (document.bytes(), document.line(SAMPLE_LINES).0);
    let mut reading = Reading::default();
    reading.add(context, document.source().start()..sample_end);
    let near = document.line_range(within.start.saturating_sub(tree::MARGIN) as u32).start;
    reading.add(context, near..within.end);
    let Reading { statements, verbatim, .. } = reading;
    let sample = &statements[..statements.partition_point(|it| it.end <= sample_end)];
    let (indent, gap) = style(text, sample, default_indent);
    let mut edits = Vec::new();
    for statement in &statements {
        let first = edits.len();
        respace(text, statement, &indent, gap, &mut |range, new| edits.extend(change(document, range, new)));
        let kept = keep_comment_column(document, statement, &edits[first..]);
        edits.extend(kept);
    }
    edits.extend(crate::query::tidy_line_ends(document, &verbatim));
    edits.retain(|edit| (within.start..=within.end).contains(&(edit.span.start as usize)));
    edits.sort_by_key(|edit| edit.span);
    (edits.is_empty() || keeps_object(context, &edits)).then_some(edits).ok_or(FormatError)
}

fn change(document: &Document, range: Range<usize>, text: &str) -> Option<Edit> {
    (document.bytes()[range.clone()] != *text.as_bytes())
        .then(|| Edit { span: Span::new(document.id, range), text: text.to_owned() })
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// What has been read of a file.
#[derive(Default)]
struct Reading {
    statements: Vec<Statement>,
    /// Where not even blanks at a line's end may go.
    verbatim: Vec<Range<usize>>,
    /// The start of the first line that is left.
    end: usize,
}

impl Reading {
    fn add(&mut self, context: &Context, range: Range<usize>) {
        const AT_ONCE: usize = 8;
        let next = |start: &usize| Some(window_end(context.document.bytes(), start + tree::MAX_WHOLE));
        self.end = self.end.max(range.start);
        while self.end < range.end {
            context.snapshot.stop_if_stale();
            let starts = std::iter::successors(Some(self.end), next).take_while(|start| *start < range.end);
            let starts: Vec<usize> = starts.take(AT_ONCE).collect();
            let windows = crate::workers::map(&starts, 2, |start| Reading::window(context, *start));
            // A window that had to grow leaves the later ones starting in the wrong place.
            for (start, window) in starts.into_iter().zip(windows) {
                if start == self.end {
                    self.statements.extend(window.statements);
                    self.verbatim.extend(window.verbatim);
                    self.end = window.end;
                }
            }
        }
    }

    /// A window ends with a line, and grows if that is within a comment or a string.
    fn window(context: &Context, start: usize) -> Reading {
        let (document, text) = (&context.document, context.document.bytes());
        let mut end = window_end(text, start + tree::MAX_WHOLE);
        let tree = loop {
            let tree = tree::of_range(text, start..end);
            let last = tree.root_node().descendant_for_byte_range(end - 1, end);
            if end == text.len() || last.is_none_or(|node| !["comment", "string"].contains(&node.kind())) {
                break tree;
            }
            end = window_end(text, end + (end - start));
        };
        let mut encoder = Encoder::new(context.state(0).0.isa());
        let (mut statements, mut verbatim) = (Vec::new(), Vec::new());
        walk(tree.root_node(), Span::new(document.id, start..end), |node| {
            let (name, written) = (tree::name(node).map(|name| name.byte_range()), &text[node.byte_range()]);
            let (is_statement, is_long) = (name.is_some(), written.contains(&b'\n'));
            statements.extend(name.and_then(|name| statement(document, node, name, &mut encoder)));
            if node.kind() == "string" || is_statement && is_long {
                verbatim.push(node.byte_range());
            }
            !is_statement || is_long || written.contains(&b'"')
        });
        Reading { statements, verbatim, end }
    }
}

fn window_end(text: &[u8], least: usize) -> usize {
    let line_ends =
        memchr::memchr_iter(b'\n', text.get(least..).unwrap_or_default()).map(|at| least + at + 1);
    line_ends.into_iter().find(|end| !text[..*end].trim_ascii_end().ends_with(b"\\")).unwrap_or(text.len())
}

fn statement(
    document: &Document,
    node: Node,
    name: Range<usize>,
    encoder: &mut Encoder,
) -> Option<Statement> {
    let text = document.bytes();
    let shape = match node.kind() {
        "label" => Shape::Label,
        "directive" => Shape::Directive,
        "instruction" if encoder.is_mnemonic(&text[name.clone()]) => Shape::Instruction,
        "instruction" => Shape::MacroCall,
        _ => return None,
    };
    let end = tree::trimmed(text, node).end;
    // What follows a `;` may be a comment.
    let follows_semicolon =
        memchr::memrchr3(b';', b'\n', b'\r', &text[..name.start]).is_some_and(|at| text[at] == b';');
    if follows_semicolon || text[name.start..end].contains(&b'\n') {
        return None;
    }
    let lead = document.line_range(name.start as u32).start..name.start;
    let operands = node.child_by_field_name("operands");
    let mut commas = Vec::new();
    let mut pending = Vec::from_iter(operands.filter(|_| shape == Shape::Instruction));
    while let Some(parent) = pending.pop() {
        for child in parent.children(&mut parent.walk()) {
            match child.kind() {
                "," => commas.push(child.start_byte()),
                "operand" => pending.push(child),
                // Parentheses may be those of a `#define` macro's call.
                "group" if text[child.start_byte()] != b'(' => pending.push(child),
                _ => {}
            }
        }
    }
    commas.sort_unstable();
    let gap = operands
        .map(|it| name.end..it.start_byte())
        .filter(|gap| !gap.is_empty() && text[gap.clone()].iter().all(is_blank));
    let is_nested = node.parent().is_some_and(|parent| parent.kind() != "source_file");
    let indent = text[lead.clone()].iter().all(is_blank).then_some(lead);
    Some(Statement { shape, indent, is_nested, name, gap, commas, end })
}

/// The commonest indent and gap of instructions. Formatting only adds to their lead, so it is idempotent.
fn style(text: &[u8], statements: &[Statement], default_indent: &str) -> (String, Gap) {
    fn commonest<T: Copy + Ord + std::hash::Hash>(values: impl Iterator<Item = T>) -> Option<(T, usize)> {
        let mut counts: FxHashMap<T, usize> = FxHashMap::default();
        values.for_each(|value| *counts.entry(value).or_default() += 1);
        counts.into_iter().max_by_key(|(value, count)| (*count, *value))
    }
    let instructions = || statements.iter().filter(|statement| statement.shape == Shape::Instruction);
    let indents =
        instructions().filter_map(|it| Some(&text[it.indent.clone()?])).filter(|indent| !indent.is_empty());
    let indent =
        commonest(indents).map_or(default_indent.into(), |(indent, _)| String::from_utf8_lossy(indent));

    let gaps = || instructions().filter_map(|it| Some((it.name.len(), &text[it.gap.clone()?])));
    let spaces = || gaps().filter(|(_, gap)| !gap.contains(&b'\t'));
    let (column, aligned) =
        commonest(spaces().filter(|(_, gap)| gap.len() > 1).map(|(name, gap)| name + gap.len()))
            .unwrap_or((0, 0));
    // A long mnemonic has one space in either style.
    let unaligned = spaces().filter(|(name, gap)| gap.len() == 1 && name + 1 < column).count();
    let gap = match spaces().count() * 2 < gaps().count() {
        true => Gap::Tab,
        false => Gap::Column(if aligned > unaligned { column } else { 0 }),
    };
    (indent.into_owned(), gap)
}

fn respace(
    text: &[u8],
    statement: &Statement,
    indent: &str,
    gap: Gap,
    set: &mut impl FnMut(Range<usize>, &str),
) {
    if let Some(old) = statement.indent.clone() {
        let is_deeper = statement.is_nested && old.len() > indent.len();
        match statement.shape {
            Shape::Label if !statement.is_nested => set(old, ""),
            Shape::Instruction if !is_deeper => set(old, indent),
            // Directives, and macros such as `function`, are often set at the margin on purpose.
            Shape::Directive | Shape::MacroCall if !statement.is_nested && !old.is_empty() => {
                set(old, indent)
            }
            _ => {}
        }
    }
    if let Some(old) = statement.gap.clone().filter(|_| statement.shape == Shape::Instruction) {
        match gap {
            Gap::Tab => set(old, "\t"),
            Gap::Column(column) => set(old, &" ".repeat(column.saturating_sub(statement.name.len()).max(1))),
        }
    }
    let mut done = statement.gap.as_ref().map_or(statement.name.end, |gap| gap.end);
    for &comma in &statement.commas {
        set(
            comma - text[done.min(comma)..comma].iter().rev().take_while(|byte| is_blank(byte)).count()
                ..comma,
            "",
        );
        // More than one space lines operands up, and stays.
        let after =
            text[comma + 1..statement.end.max(comma + 1)].iter().take_while(|byte| is_blank(byte)).count();
        if after == 0 && comma + 1 < statement.end {
            set(comma + 1..comma + 1, " ");
        }
        done = comma + 1 + after;
    }
}

/// Makes up, in the spaces before a comment, for what `edits` add to or take from its line.
fn keep_comment_column(document: &Document, statement: &Statement, edits: &[Edit]) -> Option<Edit> {
    let (line, text) = (document.line_range(statement.end as u32), document.bytes());
    let spaces = text[statement.end..line.end].iter().take_while(|byte| **byte == b' ').count();
    let is_comment = text[statement.end + spaces..line.end].first().is_some_and(|byte| b"/@".contains(byte));
    let has_tabs = text[line].contains(&b'\t') || edits.iter().any(|edit| edit.text.contains('\t'));
    let growth: isize =
        edits.iter().map(|edit| edit.text.len() as isize - edit.span.range().len() as isize).sum();
    let new = " ".repeat(spaces.saturating_add_signed(-growth).max(1));
    change(document, statement.end..statement.end + spaces, &new)
        .filter(|_| is_comment && spaces > 1 && !has_tabs)
}

/// The workspace, with one file's text replaced.
struct Replaced<'a>(Recorder<'a>, SourceFile);

impl Files for Replaced<'_> {
    fn read(&self, path: &std::path::Path) -> std::io::Result<SourceFile> {
        self.0.read(path).map(|file| if file.id == self.1.id { self.1.clone() } else { file })
    }
}

fn keeps_object(context: &Context, edits: &[Edit]) -> bool {
    let (unit, document) = (context.unit, &context.document);
    let formatted = SourceFile { id: document.id, text: apply_edits(document.bytes(), edits).into() };
    let files =
        Replaced(Recorder::new(context.snapshot, unit.file(), unit.recipe.options.target.arch), formatted);
    // Line tables have columns, which are meant to change.
    let options = addend_isa::Options { debug: false, ..unit.recipe.options.clone() };
    let assemble = |files: &dyn Files| {
        let Assembly { object, diagnostics, .. } =
            addend_assembler::assemble(files.read(unit.file().path()).ok()?, &options, files);
        let contents: Vec<_> = object.blocks.iter().map(|block| block.content.clone()).collect();
        Some((contents, addend_linker_core::write_object(&object).ok(), diagnostics.len()))
    };
    assemble(&files.0) == assemble(&files)
}
