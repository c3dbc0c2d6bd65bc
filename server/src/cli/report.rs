//! Prints diagnostics for every verb: as annotated source on stderr, or as JSON lines on stdout.

use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use addend_syntax::{Diagnostic, FileId, Files, LineIndex, Severity, SourceFile, Span};
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::Serialize;

use super::print::printable;

/// How many diagnostics are printed as text, the worst first. JSON has them all.
const MOST_SHOWN: usize = 1000;
/// A longer line is named but not quoted, since drawing it costs its whole length for each diagnostic.
const LONGEST_QUOTED: usize = 4000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Annotated source, on stderr
    #[default]
    Text,
    /// One object a line, on stdout
    Json,
}

/// Prints `diagnostics`, whose text is in `files`, and returns the exit status: 1 if any is an error.
pub fn report(diagnostics: &[Diagnostic], files: &dyn Files, format: Format) -> ExitCode {
    let mut sources =
        Sources { files, folder: std::env::current_dir().unwrap_or_default(), read: HashMap::new() };
    let mut shown: Vec<&Diagnostic> = diagnostics.iter().collect();
    if format == Format::Text && shown.len() > MOST_SHOWN {
        shown.sort_by_key(|diagnostic| diagnostic.severity);
        shown.truncate(MOST_SHOWN);
    }
    // A reader that has gone away, such as `head`, does not change the verdict.
    let _ = shown.iter().try_for_each(|diagnostic| match format {
        Format::Text => writeln!(anstream::stderr(), "{}\n", sources.text(diagnostic)),
        Format::Json => writeln!(io::stdout(), "{}", serde_json::to_string(&sources.json(diagnostic))?),
    });
    if let rest @ 1.. = diagnostics.len() - shown.len() {
        let _ = writeln!(io::stderr(), "note: {rest} more are past the limit of {MOST_SHOWN} that are shown");
    }
    ExitCode::from(u8::from(diagnostics.iter().any(Diagnostic::is_error)))
}

/// Lines and columns count from 1, and columns count characters. The end is just past the last one.
#[derive(Serialize)]
struct Place {
    file: String,
    line: usize,
    column: usize,
    end_line: usize,
    end_column: usize,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    place: Place,
    severity: &'static str,
    code: &'static str,
    message: &'a str,
    related: Vec<Related<'a>>,
}

#[derive(Serialize)]
struct Related<'a> {
    #[serde(flatten)]
    place: Place,
    message: &'a str,
}

struct Sources<'a> {
    files: &'a dyn Files,
    folder: PathBuf,
    read: HashMap<FileId, Source>,
}

impl Sources<'_> {
    fn get(&mut self, id: FileId) -> &Source {
        self.read.entry(id).or_insert_with(|| {
            let file = self.files.read(id.path()).unwrap_or(SourceFile { id, text: Default::default() });
            Source { name: shown_path(id.path(), &self.folder), lines: LineIndex::new(&file.text), file }
        })
    }

    fn json<'a>(&mut self, diagnostic: &'a Diagnostic) -> Json<'a> {
        let mut place = |span: Span| self.get(span.file).place(span);
        Json {
            place: place(diagnostic.span),
            severity: diagnostic.severity.name(),
            code: diagnostic.code.name,
            message: &diagnostic.message,
            related: diagnostic
                .related
                .iter()
                .map(|(span, message)| Related { place: place(*span), message })
                .collect(),
        }
    }

    fn text(&mut self, diagnostic: &Diagnostic) -> String {
        let level = match diagnostic.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Info => Level::INFO,
            Severity::Hint => Level::HELP,
        };
        let title = level.primary_title(&diagnostic.message).id(diagnostic.code.name);
        let mut groups = vec![self.annotate(Group::with_title(title), diagnostic.span)];
        for (span, message) in &diagnostic.related {
            groups.push(self.annotate(Group::with_title(note(Level::NOTE, message)), *span));
        }
        groups.extend(diagnostic.fixes.iter().map(|fix| Group::with_title(note(Level::HELP, &fix.title))));
        Renderer::styled().render(&groups)
    }

    fn annotate<'a>(&mut self, group: Group<'a>, span: Span) -> Group<'a> {
        let source = self.get(span.file);
        if span.end == 0 {
            // The file as a whole, which may be a binary one.
            return group.element(annotate_snippets::Origin::path(source.name.clone()));
        }
        if source.lines.line(source.lines.position(span.start).line).len() > LONGEST_QUOTED {
            let Place { file, line, column, .. } = source.place(span);
            return group.element(annotate_snippets::Origin::path(file).line(line).char_column(column));
        }
        let (line, text, range) = source.excerpt(span);
        let snippet = Snippet::source(text).path(source.name.clone()).line_start(line);
        group.element(snippet.annotation(AnnotationKind::Primary.span(range)))
    }
}

/// A secondary title passes control characters through, and a message can quote the user's text.
fn note<'a>(level: Level<'a>, message: &str) -> annotate_snippets::Title<'a> {
    level.secondary_title(printable(message))
}

/// `path` as the user would type it in `folder`.
pub fn shown_path(path: &Path, folder: &Path) -> String {
    path.strip_prefix(folder).unwrap_or(path).to_string_lossy().into_owned()
}

struct Source {
    name: String,
    file: SourceFile,
    lines: LineIndex,
}

impl Source {
    /// The line of `offset`, counted from 1, and its text up to there.
    fn lead(&self, offset: u32) -> (usize, String) {
        let line = self.lines.position(offset).line;
        let end = (offset as usize).min(self.file.text.len());
        let start = self.lines.line(line).start.max(self.file.start()).min(end);
        (line as usize + 1, String::from_utf8_lossy(&self.file.text[start..end]).into_owned())
    }

    fn place(&self, span: Span) -> Place {
        let ((line, lead), (end_line, end_lead)) = (self.lead(span.start), self.lead(span.end));
        let (column, end_column) = (lead.chars().count() + 1, end_lead.chars().count() + 1);
        Place { file: self.name.clone(), line, column, end_line, end_column }
    }

    /// The first line of `span`: its number, its text, and the part that the span covers.
    fn excerpt(&self, span: Span) -> (usize, String, Range<usize>) {
        let (line, mut text) = self.lead(span.start);
        let rest = self.file.text.get(span.start as usize..self.lines.line(line as u32 - 1).end);
        let rest = rest.unwrap_or_default().trim_ascii_end();
        let (covered, after) = rest.split_at(span.range().len().min(rest.len()));
        let start = text.len();
        text += &String::from_utf8_lossy(covered);
        let range = start..text.len();
        (line, text + &String::from_utf8_lossy(after), range)
    }
}
