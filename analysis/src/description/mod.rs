//! Editor queries on a processor's description.

mod keywords;
mod words;

use addend_syntax::{FileId, Span};
use rustc_hash::FxHashMap;

use self::words::{Declaration, Role as WordRole, Word};
use crate::query::Queries;
use crate::*;

pub(crate) struct Descriptions;

/// Whether a line declares a processor or a format.
pub(crate) fn is_ours(text: &[u8]) -> bool {
    let mut lines = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).split(|byte| *byte == b'\n');
    lines.any(|line| line.starts_with(b"processor ") || line.starts_with(b"format "))
}

/// A description is small, so each question reads it afresh.
struct Text {
    file: FileId,
    text: String,
    declarations: Vec<Declaration>,
    /// The first definition of each name that all declarations see: its declaration, and its word there.
    globals: FxHashMap<String, (usize, usize)>,
}

/// A word, and the index of its declaration.
type Place<'t> = (usize, &'t Word);

impl Text {
    fn read(snapshot: &Snapshot, file: FileId) -> Option<Text> {
        let document = snapshot.document(file)?;
        let text = String::from_utf8(document.bytes().to_vec()).ok()?;
        let declarations = words::declarations(&text, document.source().start());
        let mut globals = FxHashMap::default();
        for (outer, declaration) in declarations.iter().enumerate() {
            // Nothing refers to a form or a pseudo-instruction by its name.
            let is_named = |word: &Word| matches!(word.role, WordRole::Defines(kind) if !matches!(kind, Kind::Section | Kind::Macro));
            for (inner, word) in declaration.words.iter().enumerate().filter(|(_, word)| is_named(word)) {
                globals.entry(word.text.clone()).or_insert((outer, inner));
            }
        }
        Some(Text { file, text, declarations, globals })
    }

    fn span(&self, word: &Word) -> Span {
        Span::new(self.file, word.range.clone())
    }

    fn words(&self) -> impl Iterator<Item = Place<'_>> {
        let declarations = self.declarations.iter().enumerate();
        declarations.flat_map(|(index, declaration)| declaration.words.iter().map(move |word| (index, word)))
    }

    fn at(&self, cursor: Cursor) -> Option<Place<'_>> {
        self.words().find(|(_, word)| self.span(word).touches(cursor.offset))
    }

    /// The definition in the word's own declaration if there is one, or else the first.
    fn definition<'t>(&'t self, (index, word): Place<'t>) -> Option<Place<'t>> {
        match word.role {
            WordRole::Keyword => return None,
            WordRole::Mnemonic | WordRole::Defines(Kind::Section | Kind::Macro) => {
                return Some((index, word));
            }
            _ => {}
        }
        let defines = |other: &&Word| {
            other.text == word.text
                && matches!(other.role, WordRole::DefinesLocal | WordRole::Defines(Kind::Variable))
        };
        let own = self.declarations[index].words.iter().find(defines).map(|own| (index, own));
        own.or_else(|| {
            self.globals
                .get(&word.text)
                .map(|&(outer, inner)| (outer, &self.declarations[outer].words[inner]))
        })
    }

    fn kind(&self, place: Place) -> Option<Kind> {
        match self.definition(place).map(|(_, definition)| definition.role) {
            Some(WordRole::Defines(kind)) => Some(kind),
            Some(WordRole::Mnemonic) => Some(Kind::Instruction),
            Some(_) => Some(Kind::Parameter),
            None => keyword(place.1)
                .map(|_| Kind::Keyword)
                .or((place.1.role == WordRole::Keyword).then_some(Kind::Keyword)),
        }
    }

    /// Fields of one name count as one, since an operand or a `define` sees those of any form.
    fn occurrences(&self, place: Place) -> Vec<Occurrence> {
        let Some((home, definition)) = self.definition(place) else { return Vec::new() };
        let kind = self.kind(place);
        let is_local = definition.role == WordRole::DefinesLocal;
        let same = |&(index, word): &Place| {
            word.text == definition.text && self.kind((index, word)) == kind && (!is_local || index == home)
        };
        let role = |word: &Word| match word.role {
            _ if word.range == definition.range => Role::Definition,
            WordRole::Other => Role::Use,
            _ => Role::Declaration,
        };
        self.words()
            .filter(same)
            .map(|(_, word)| Occurrence { span: self.span(word), role: role(word) })
            .collect()
    }

    fn symbol(&self, word: &Word, kind: Kind, span: Span, children: Vec<Symbol>) -> Symbol {
        Symbol {
            name: word.text.as_str().into(),
            kind,
            detail: None,
            span,
            name_span: self.span(word),
            children,
        }
    }
}

fn keyword(word: &Word) -> Option<(&'static str, &'static str)> {
    let declaration =
        keywords::find(keywords::DECLARATIONS, &word.text).filter(|_| word.role == WordRole::Keyword);
    declaration.or_else(|| keywords::find(keywords::WITHIN, &word.text))
}

impl Queries for Descriptions {
    fn name_at(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Name> {
        let text = Text::read(snapshot, cursor.file)?;
        let place = text.at(cursor)?;
        let kind = text.kind(place).filter(|kind| *kind != Kind::Keyword)?;
        Some(Name { span: text.span(place.1), text: place.1.text.as_str().into(), kind, is_linked: false })
    }

    fn occurrences(&self, snapshot: &Snapshot, cursor: Cursor) -> Vec<Occurrence> {
        Text::read(snapshot, cursor.file)
            .and_then(|text| Some(text.occurrences(text.at(cursor)?)))
            .unwrap_or_default()
    }

    fn defines(&self, snapshot: &Snapshot, file: FileId, name: &str) -> bool {
        Text::read(snapshot, file).is_some_and(|text| text.words().any(|(_, word)| word.text == name))
    }

    fn outline(&self, snapshot: &Snapshot, file: FileId) -> Vec<Symbol> {
        let Some(text) = Text::read(snapshot, file) else { return Vec::new() };
        let symbol = |declaration: &Declaration| {
            let name = declaration
                .words
                .get(1)
                .filter(|_| !["state", "fields", "context"].contains(&declaration.keyword()))?;
            let WordRole::Defines(kind) = name.role else { return None };
            let rows = declaration.words.iter().filter(|word| word.role == WordRole::Mnemonic);
            let rows =
                rows.map(|row| text.symbol(row, Kind::Instruction, text.span(row), Vec::new())).collect();
            Some(text.symbol(name, kind, Span::new(file, declaration.range.clone()), rows))
        };
        text.declarations.iter().filter_map(symbol).collect()
    }

    fn hover(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Hover> {
        let text = Text::read(snapshot, cursor.file)?;
        let place = text.at(cursor)?;
        let markdown = match text.definition(place) {
            Some((
                index,
                Word { role: WordRole::Defines(Kind::Type | Kind::Function | Kind::Constant), .. },
            )) => markdown::block("isa", &text.text[text.declarations[index].range.clone()]),
            Some((_, definition)) => {
                let document = snapshot.document(cursor.file)?;
                markdown::block(
                    "isa",
                    document.text(document.line_range(definition.range.start as u32)).trim(),
                )
            }
            None => keyword(place.1).map(|(usage, help)| {
                markdown::paragraphs([markdown::block("isa", usage), help.to_owned()])
            })?,
        };
        Some(Hover { span: text.span(place.1), markdown })
    }

    fn folds(&self, snapshot: &Snapshot, file: FileId) -> Vec<Fold> {
        let Some(Text { text, declarations, .. }) = Text::read(snapshot, file) else { return Vec::new() };
        let ranges =
            declarations.into_iter().map(|it| it.range).filter(|range| text[range.clone()].contains('\n'));
        ranges.map(|range| Fold { range, is_comment: false }).collect()
    }

    fn completions(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Completions> {
        let text = Text::read(snapshot, cursor.file)?;
        let offset = cursor.offset as usize;
        let start = text.at(cursor).map_or(offset, |(_, word)| word.range.start);
        let starts_line = text.text.get(..start)?.chars().next_back().is_none_or(|last| last == '\n');
        let keywords = if starts_line { keywords::DECLARATIONS } else { keywords::WITHIN };
        let keywords = keywords.iter().map(|(usage, help)| Completion {
            text: keywords::name(usage).into(),
            kind: Kind::Keyword,
            detail: Some((*help).to_owned()),
        });
        let home = text.declarations.iter().rposition(|declaration| declaration.range.start <= offset);
        let names = text.words().filter(|_| !starts_line).filter_map(|(index, word)| {
            let kind = match word.role {
                WordRole::DefinesLocal | WordRole::Defines(Kind::Variable) if Some(index) == home => {
                    Kind::Variable
                }
                WordRole::Defines(kind @ (Kind::Register | Kind::Type | Kind::Constant | Kind::Function)) => {
                    kind
                }
                _ => return None,
            };
            (word.range.start != start).then(|| Completion {
                text: word.text.as_str().into(),
                kind,
                detail: None,
            })
        });
        let items = names.chain(keywords).collect();
        Some(Completions { replaces: Span::new(cursor.file, start..offset), items, is_incomplete: false })
    }

    fn tokens(&self, snapshot: &Snapshot, within: Span) -> Vec<Token> {
        let Some(text) = Text::read(snapshot, within.file) else { return Vec::new() };
        let token = |place: Place| {
            let is_definition = matches!(place.1.role, WordRole::Defines(_) | WordRole::DefinesLocal);
            Some(Token { span: text.span(place.1), kind: text.kind(place)?, is_definition })
        };
        text.words().filter(|(_, word)| within.touches(word.range.start as u32)).filter_map(token).collect()
    }
}
