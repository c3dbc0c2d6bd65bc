//! A fixture is several files in one string: `//- path` starts each, and `<|>` is the cursor.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use addend_analysis::{Cursor, HintSettings, Occurrence, Snapshot, Symbol, Workspace, apply_edits};
use addend_syntax::{Edit, FileId, Span};
use expect_test::Expect;
use tempfile::TempDir;

#[derive(Clone, Copy)]
pub enum Query {
    /// With the messages that this crate words itself.
    Diagnostics,
    /// The `addend.toml` that states what was inferred.
    Programs,
    Definition,
    References,
    Highlights,
    Rename(&'static str),
    Outline,
    WorkspaceSymbols(&'static str),
    Callers,
    Callees,
    Hover,
    Folds,
    Selections,
    /// The first few.
    Completions(usize),
    Signature,
    Tokens,
    Hints,
    Links,
    Runnables,
    Expansion,
    Format,
    /// Applies the first fix whose title has this text, and shows the files and what is still wrong.
    Fix(&'static str),
    /// The titles of those on offer.
    Refactorings,
}

pub struct Fixture {
    _folder: TempDir,
    pub root: PathBuf,
    pub workspace: Workspace,
    /// At the start of the first file, if the fixture has no `<|>`.
    pub cursor: Cursor,
}

impl Fixture {
    pub fn new(text: &str) -> Fixture {
        let text = if text.contains("//- ") {
            text.to_owned()
        } else {
            format!("//- a.s\n{}", text.strip_prefix('\n').unwrap_or(text))
        };
        Fixture::of_files(text.split("//- ").skip(1).map(|part| part.split_once('\n').unwrap()))
    }

    pub fn of_files<'a>(files: impl Iterator<Item = (&'a str, impl AsRef<str>)>) -> Fixture {
        let folder = TempDir::new().unwrap();
        let root = folder.path().join("project");
        let mut cursor = None;
        for (name, contents) in files {
            let contents = contents.as_ref();
            let path = root.join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, contents.replace("<|>", "")).unwrap();
            if let Some(offset) = contents.find("<|>").or(cursor.is_none().then_some(0)) {
                cursor = Some(Cursor { file: FileId::new(path), offset: offset as u32 });
            }
        }
        let (cursor, mut workspace) = (cursor.unwrap(), Workspace::default());
        workspace.change_folders(std::slice::from_ref(&root), &[]);
        workspace.open(cursor.file, None, &std::fs::read_to_string(cursor.file.path()).unwrap());
        Fixture { _folder: folder, root, workspace, cursor }
    }

    pub fn answer(&mut self, query: Query) -> String {
        let snapshot = self.workspace.snapshot();
        let (Cursor { file, .. }, cursor) = (self.cursor, self.cursor);
        let (whole, show) =
            (snapshot.document(file).unwrap().whole(), Show { snapshot: &snapshot, root: &self.root });
        let calls = |calls: Vec<addend_analysis::Calls>| {
            lines(calls.iter().map(|it| {
                format!(
                    "{}: {}",
                    it.function.name,
                    it.sites.iter().map(|site| show.place(*site)).collect::<Vec<_>>().join(", ")
                )
            }))
        };
        match query {
            Query::Diagnostics => show.diagnostics(),
            Query::Programs => snapshot.configuration(&self.root).0,
            Query::Definition => lines(snapshot.definitions(cursor).into_iter().map(|span| show.span(span))),
            Query::References => show.occurrences(snapshot.references(cursor)),
            Query::Highlights => show.occurrences(snapshot.highlights(cursor)),
            Query::Rename(name) => snapshot
                .rename(cursor, name)
                .map_or_else(|error| format!("{error}\n"), |edits| show.edited(&edits)),
            Query::Outline => show.outline(&snapshot.outline(file), 0),
            Query::WorkspaceSymbols(text) => {
                lines(snapshot.workspace_symbols(text).iter().map(|it| show.span(it.name_span)))
            }
            Query::Callers => calls(snapshot.incoming_calls(cursor)),
            Query::Callees => calls(snapshot.outgoing_calls(cursor)),
            Query::Hover => lines(snapshot.hover(cursor).map(|hover| hover.markdown)),
            Query::Folds => lines(
                snapshot
                    .folds(file)
                    .into_iter()
                    .map(|fold| show.lines(Span::new(file, fold.range)))
                    .filter(|it| it.contains('-')),
            ),
            Query::Selections => lines(
                snapshot
                    .selections(cursor)
                    .into_iter()
                    .map(|range| format!("{:?}", show.text(Span::new(file, range)))),
            ),
            Query::Completions(count) => {
                let items =
                    snapshot.completions(cursor).into_iter().flat_map(|completions| completions.items);
                items.take(count).map(|item| item.text).collect::<Vec<_>>().join(" ")
            }
            Query::Signature => lines(snapshot.signature_help(cursor).map(|help| {
                let first = &help.signatures[0];
                format!(
                    "{} at `{}`",
                    first.label,
                    &first.label[first.parameters[help.active_parameter].clone()]
                )
            })),
            Query::Tokens => lines(
                snapshot.tokens(whole).iter().map(|it| format!("{:?} {:?}", it.kind, show.text(it.span))),
            ),
            Query::Hints => {
                let hints = snapshot.hints(
                    whole,
                    HintSettings { bytes: true, sizes: true, veneers: true, regions: true, types: true },
                );
                lines(hints.iter().map(|it| {
                    format!("{} {}", show.lines(Span { start: it.offset, end: it.offset, file }), it.label)
                }))
            }
            Query::Links => lines(
                snapshot
                    .links(file)
                    .iter()
                    .map(|it| format!("{} {}", show.span(it.span), show.name(it.target))),
            ),
            Query::Runnables => lines(
                snapshot
                    .runnables(file)
                    .iter()
                    .map(|it| format!("{} {}", show.span(it.span), show.name(FileId::new(&it.program)))),
            ),
            Query::Expansion => {
                lines(snapshot.expansion(cursor).map(|it| format!("{}:\n{}", it.name, it.text)))
            }
            Query::Refactorings => lines(snapshot.refactorings(cursor).into_iter().map(|fix| fix.title)),
            Query::Format => {
                let text = show.apply(file, &snapshot.format(file, "    ").unwrap());
                self.workspace.open(file, None, &text);
                assert_eq!(
                    self.workspace.snapshot().format(file, "    "),
                    Ok(Vec::new()),
                    "formatting is idempotent"
                );
                text
            }
            Query::Fix(title) => {
                let fixes = snapshot.fixes(Span { file, start: cursor.offset, end: cursor.offset });
                let (_, fix) = fixes
                    .iter()
                    .find(|(_, fix)| fix.title.contains(title))
                    .unwrap_or_else(|| panic!("{fixes:#?}"));
                let (target, shown) = (fix.edits[0].span.file, show.edited(&fix.edits));
                self.workspace.open(target, None, &show.apply(target, &fix.edits));
                shown + &self.answer(Query::Diagnostics)
            }
        }
    }
}

#[track_caller]
pub fn check(query: Query, fixture: &str, expected: Expect) {
    expected.assert_eq(&Fixture::new(fixture).answer(query));
}

fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| line + "\n").collect()
}

struct Show<'a> {
    snapshot: &'a Snapshot,
    root: &'a Path,
}

impl Show<'_> {
    fn name(&self, file: FileId) -> String {
        file.path().strip_prefix(self.root).unwrap_or(file.path()).display().to_string().replace('\\', "/")
    }

    fn text(&self, span: Span) -> String {
        self.snapshot.document(span.file).unwrap().text(span.range()).into_owned()
    }

    /// From 1, as `3` or `3-7`.
    fn lines(&self, span: Span) -> String {
        let line = |offset| self.snapshot.document(span.file).unwrap().position(offset).line + 1;
        match (line(span.start), line(span.end)) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        }
    }

    fn place(&self, span: Span) -> String {
        format!("{}:{}", self.name(span.file), self.lines(span))
    }

    fn span(&self, span: Span) -> String {
        format!("{} `{}`", self.place(span), self.text(span))
    }

    fn occurrences(&self, mut found: Vec<Occurrence>) -> String {
        found.sort_by_key(|occurrence| (occurrence.span.file.path(), occurrence.span.start));
        lines(found.iter().map(|occurrence| format!("{} {:?}", self.span(occurrence.span), occurrence.role)))
    }

    fn diagnostics(&self) -> String {
        let mut all: Vec<_> = self.snapshot.diagnostics().values().flatten().collect();
        all.sort_by_key(|diagnostic| diagnostic.span.file.path());
        lines(all.into_iter().map(|it| {
            let message = if addend_analysis::codes::ALL.contains(&it.code) {
                format!(": {}", it.message)
            } else {
                String::new()
            };
            format!("{} {}[{}]{message}", self.place(it.span), it.severity.name(), it.code.name)
        }))
    }

    fn outline(&self, symbols: &[Symbol], depth: usize) -> String {
        symbols.iter().fold(String::new(), |mut text, symbol| {
            writeln!(
                text,
                "{}{:?} {} {}",
                "  ".repeat(depth),
                symbol.kind,
                symbol.name,
                self.lines(symbol.span)
            )
            .unwrap();
            text + &self.outline(&symbol.children, depth + 1)
        })
    }

    fn apply(&self, file: FileId, edits: &[Edit]) -> String {
        let own: Vec<Edit> = edits.iter().filter(|edit| edit.span.file == file).cloned().collect();
        String::from_utf8(apply_edits(self.snapshot.document(file).unwrap().bytes(), &own)).unwrap()
    }

    /// Each file that the edits change, as it would be after them.
    fn edited(&self, edits: &[Edit]) -> String {
        let mut files: Vec<FileId> = edits.iter().map(|edit| edit.span.file).collect();
        files.sort_by_key(|file| file.path());
        files.dedup();
        files
            .into_iter()
            .map(|file| format!("//- {}\n{}", self.name(file), self.apply(file, edits)))
            .collect()
    }
}
