//! The first pass over a description: one look at each line, to note what it declares.

use std::ops::Range;

use super::{Faults, Read, content_lines, fault, first_word, split_sentence};
use crate::table::bits::CONTEXT_SHIFT;
use crate::table::features::{FeatureKind, Features, MAX_FEATURES, Relations};
use crate::table::word::Key;
use crate::table::{Excerpt, FieldPlace, Form, Isa, Operand, Role, Row, RowId, Syntax, Table, TableKind};
use crate::{Arch, Order};

/// The declarations that [`crate::custom`] reads.
const OTHERS: &[&str] = &[
    "processor",
    "elf-machine",
    "elf-flags",
    "address-bits",
    "comment",
    "addends",
    "memory",
    "origin",
    "device",
    "state",
    "zero",
    "calls",
    "relocation",
    "pseudo",
    "define",
    "format",
];

/// What a row counts for in the budget, since each is later held against all the others.
const ROW_STEPS: usize = 200;

struct Indexer<'t> {
    text: &'t str,
    isa: Isa,
    section_needs: Excerpt,
    /// The syntaxes that the next row is written in.
    syntaxes: Range<usize>,
    /// Whether a row has used them, so that the next `syntax` line starts afresh.
    syntaxes_used: bool,
}

/// Everything but the text itself, which the caller owns.
pub fn read(text: &str, budget: usize) -> (Isa, Faults<'_>) {
    let isa = Isa {
        text: "".into(),
        arch: None,
        order: Order { unit: 1, big_endian: false },
        word_size: 1,
        others: Vec::new(),
        effects: Vec::new(),
        budget: budget.into(),
        shared_suffix: None,
        all_mnemonics: Default::default(),
        features: Default::default(),
        widths: Default::default(),
        runs: Default::default(),
        meanings: Default::default(),
        context: Vec::new(),
        tables: Default::default(),
        operands: Default::default(),
        forms: Vec::new(),
        syntaxes: Vec::new(),
        rows: Vec::new(),
        by_stem: Default::default(),
        registers: Default::default(),
        decoder: Default::default(),
    };
    let mut indexer =
        Indexer { text, isa, section_needs: Excerpt::default(), syntaxes: 0..0, syntaxes_used: false };
    let mut faults = Faults::default();
    for declaration in declarations(text) {
        faults.keep(indexer.declare(declaration));
    }
    (indexer.isa, faults)
}

/// Each line that starts in the first column, with the indented lines under it.
fn declarations(text: &str) -> impl Iterator<Item = &str> {
    let after_newlines = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
    let mut start = 0;
    after_newlines
        .filter(|&at| text.as_bytes().get(at).is_some_and(|byte| !byte.is_ascii_whitespace()))
        .chain([text.len()])
        .map(move |end| text[std::mem::replace(&mut start, end)..end].trim_ascii())
        .filter(|declaration| !declaration.is_empty() && !declaration.starts_with('#'))
}

impl<'t> Indexer<'t> {
    fn excerpt(&self, part: &str) -> Excerpt {
        Excerpt::of(part, self.text)
    }

    fn declare(&mut self, declaration: &'t str) -> Read<'t, ()> {
        let (keyword, rest) = first_word(declaration);
        match keyword {
            "form" => self.form(rest)?,
            "operand" => self.operand(rest)?,
            "names" => self.table(TableKind::Names, rest)?,
            "registers" => self.table(TableKind::Registers, rest)?,
            "relocations" => self.table(TableKind::Relocations, rest)?,
            "section" => {
                self.section_needs = self.excerpt(after_needs(rest.rsplit('"').next().unwrap_or(rest)))
            }
            "feature" => self.feature(FeatureKind::Extension, rest)?,
            "architecture" => self.feature(FeatureKind::Architecture, rest)?,
            "cpu" => self.feature(FeatureKind::Cpu, rest)?,
            "fpu" => self.feature(FeatureKind::Fpu, rest)?,
            "fields" | "context" => {
                for field in rest.split_ascii_whitespace() {
                    self.field(field, keyword == "context")?;
                }
            }
            "run" => {
                let (name, parts) = first_word(rest);
                self.isa.runs.insert(name.into(), self.excerpt(parts));
            }
            "meanings" => {
                for (stems, sentence) in rest.lines().map(split_sentence) {
                    let sentence = self.excerpt(sentence.unwrap_or_default());
                    let stems = stems.split_ascii_whitespace().map(|stem| Key::new(stem.as_bytes()));
                    self.isa.meanings.extend(stems.map(|stem| (stem, sentence)));
                }
            }
            "shared-suffix" => self.isa.shared_suffix = Some(self.excerpt(rest)),
            "unit" => self.isa.order.unit = size_in_bytes(rest)?,
            "addressing" => self.isa.word_size = size_in_bytes(rest)?,
            "byte-order" if matches!(rest, "big" | "little") => self.isa.order.big_endian = rest == "big",
            "byte-order" => return fault(rest, "the byte order is `big` or `little`"),
            "machine" => match rest {
                "aarch64" => self.isa.arch = Some(Arch::AArch64),
                "arm" => self.isa.arch = Some(Arch::Arm),
                _ => return fault(rest, "the machine is `aarch64` or `arm`"),
            },
            _ => self.other(keyword, rest)?,
        }
        Ok(())
    }

    fn other(&mut self, keyword: &'t str, text: &'t str) -> Read<'t, ()> {
        let Some(known) = OTHERS.iter().find(|known| **known == keyword) else {
            return fault(keyword, format!("`{keyword}` does not start a declaration"));
        };
        self.isa.others.push((known, self.excerpt(text)));
        if keyword == "relocation" {
            // Its name also serves as a table, for a symbol with no modifier.
            let (name, rest) = first_word(text);
            self.check_unused(name)?;
            let (widths, body) = (Excerpt::default(), self.excerpt(first_word(rest).0));
            let table = Table { kind: TableKind::Relocation, widths, body, names: Default::default() };
            self.isa.tables.insert(name.into(), table);
        }
        Ok(())
    }

    fn field(&mut self, field: &'t str, in_context: bool) -> Read<'t, ()> {
        let sized = field.split_once(':').and_then(|(name, width)| Some((name, width.parse::<u8>().ok()?)));
        let Some((name, width @ 1..=64)) = sized else {
            return fault(field, "a field is written `name:width`, with at most 64 bits");
        };
        if !in_context {
            self.isa.widths.insert(name.into(), width);
            return Ok(());
        }
        let shift = self.isa.context.last().map_or(CONTEXT_SHIFT as u8, |last| last.shift + last.width);
        if shift + width > 128 {
            return fault(field, "the context has at most 64 bits");
        }
        self.isa.context.push(FieldPlace::new(name, shift, width));
        Ok(())
    }

    fn feature(&mut self, kind: FeatureKind, text: &'t str) -> Read<'t, ()> {
        let (mut names, mut relations) = (Vec::new(), Relations::default());
        let mut list: Option<&mut Features> = None;
        for word in text.split_ascii_whitespace() {
            match (word, &mut list) {
                ("implies", _) => list = Some(&mut relations.implies),
                ("has", _) => list = Some(&mut relations.has),
                ("given", _) => list = Some(&mut relations.given),
                ("allows", _) => list = Some(&mut relations.allows),
                (_, None) => names.push(word),
                (_, Some(list)) => match self.isa.features.bit(word) {
                    Some(bit) => **list = list.with(bit),
                    None => return fault(word, format!("no feature `{word}` is declared above")),
                },
            }
        }
        match self.isa.features.declare(kind, &names, relations) {
            Some(()) => Ok(()),
            None => fault(text, format!("a feature needs a name, and there can be at most {MAX_FEATURES}")),
        }
    }

    fn table(&mut self, kind: TableKind, text: &'t str) -> Read<'t, ()> {
        let (head, body) = first_word(text);
        let (name, widths) = head.split_once(':').unwrap_or((head, ""));
        self.check_unused(name)?;
        let table =
            Table { kind, widths: self.excerpt(widths), body: self.excerpt(body), names: Default::default() };
        self.isa.tables.insert(name.into(), table);
        Ok(())
    }

    fn operand(&mut self, text: &'t str) -> Read<'t, ()> {
        let Some((head, body)) = text.split_once('=') else {
            return fault(text, "an operand is written `operand name parameters = syntax`");
        };
        let (name, parameters) = first_word(head);
        self.check_unused(name)?;
        let operand = Operand { parameters: self.excerpt(parameters), body: self.excerpt(body.trim_ascii()) };
        self.isa.operands.insert(name.into(), operand);
        Ok(())
    }

    fn check_unused(&self, name: &'t str) -> Read<'t, ()> {
        if self.isa.tables.contains_key(name) || self.isa.operands.contains_key(name) {
            return fault(name, format!("`{name}` is declared twice"));
        }
        Ok(())
    }

    fn form(&mut self, text: &'t str) -> Read<'t, ()> {
        let mut lines = content_lines(text).peekable();
        let (name, rest) = first_word(lines.next().unwrap_or(text));
        let ("bits", bits) = first_word(lines.next().unwrap_or(name)) else {
            return fault(name, "a form's first line is `bits`");
        };
        let mut form = Form {
            name: self.excerpt(name),
            bits: self.excerpt(bits),
            needs: [self.section_needs, self.excerpt(after_needs(rest))],
            rules: Vec::new(),
            layout: Default::default(),
        };
        self.syntaxes = self.isa.syntaxes.len()..self.isa.syntaxes.len();
        let (first_row, first_effect) = (self.isa.rows.len(), self.isa.effects.len());
        let mut last_rows = first_row..first_row;
        while let Some(line) = lines.next() {
            match first_word(line) {
                ("does", statements) => {
                    let mut does = self.excerpt(statements);
                    while let Some(more) = lines.next_if(|next| self.indent(next) > self.indent(line)) {
                        does.end = self.excerpt(more).end;
                    }
                    self.isa.effects.push((last_rows.clone(), does));
                }
                ("syntax", text) => self.syntax(Role::Real, text),
                ("alias", text) => self.syntax(Role::Alias, text),
                ("accept", text) => self.syntax(Role::Accepted, text),
                ("where" | "refuse" | "let" | "needs", _) => {
                    let rule = self.excerpt(line);
                    let syntax = self.isa.syntaxes[self.syntaxes.clone()].last_mut();
                    syntax.map_or(&mut form.rules, |syntax| &mut syntax.rules).push(rule);
                }
                ("row", row) => last_rows = self.row(row)?,
                _ => last_rows = self.row(line)?,
            }
        }
        // A `does` above all the rows is for each of them.
        for (rows, _) in
            self.isa.effects[first_effect..].iter_mut().filter(|(rows, _)| rows.start == rows.end)
        {
            *rows = first_row..self.isa.rows.len();
        }
        self.isa.forms.push(form);
        Ok(())
    }

    fn indent(&self, line: &str) -> usize {
        let before = &self.text[..self.excerpt(line).start as usize];
        before.bytes().rev().take_while(|byte| *byte != b'\n').count()
    }

    fn syntax(&mut self, role: Role, text: &str) {
        if std::mem::take(&mut self.syntaxes_used) {
            self.syntaxes.start = self.syntaxes.end;
        }
        self.isa.syntaxes.push(Syntax {
            role,
            text: self.excerpt(text),
            rules: Vec::new(),
            operands: Default::default(),
        });
        self.syntaxes.end += 1;
    }

    fn row(&mut self, line: &'t str) -> Read<'t, Range<usize>> {
        if self.syntaxes.is_empty() {
            return fault(line, "a row stands under a `syntax` line");
        }
        self.isa.spend(line, self.syntaxes.len() * ROW_STEPS)?;
        self.syntaxes_used = true;
        let (form, excerpt) = (self.isa.forms.len() as u32, self.excerpt(line));
        let rows = self.isa.by_stem.entry(Key::new(stem(line).as_bytes())).or_default();
        for syntax in self.syntaxes.clone() {
            rows.push(RowId(self.isa.rows.len() as u32));
            let (head, mnemonic) = Default::default();
            self.isa.rows.push(Row { form, syntax: syntax as u32, line: excerpt, head, mnemonic });
        }
        Ok(self.isa.rows.len() - self.syntaxes.len()..self.isa.rows.len())
    }
}

fn size_in_bytes(bits: &str) -> Read<'_, u8> {
    match bits.parse::<u8>() {
        Ok(bits @ (8 | 16 | 32 | 64)) => Ok(bits / 8),
        _ => fault(bits, "this is 8, 16, 32 or 64 bits"),
    }
}

fn after_needs(text: &str) -> &str {
    text.trim_ascii().strip_prefix("needs").unwrap_or_default()
}

/// The fixed start of a row's mnemonic.
fn stem(line: &str) -> &str {
    &line[..line.bytes().position(|byte| byte == b'<' || byte.is_ascii_whitespace()).unwrap_or(line.len())]
}

impl Isa {
    pub(in crate::table) fn stem(&self, row: &Row) -> &str {
        stem(self.slice(row.line))
    }

    /// The row's sentence or, if it has none, its stem's meaning, or that of the nearest row with its stem.
    pub(in crate::table) fn sentence(&self, id: RowId) -> Option<&str> {
        let stem = Key::new(self.stem(self.row(id)).as_bytes());
        if let Some(meaning) = self.meanings.get(&stem) {
            return split_sentence(self.slice(self.row(id).line)).1.or(Some(self.slice(*meaning)));
        }
        let same_stem = self.by_stem.get(&stem)?;
        let (above, below) = same_stem.split_at(same_stem.partition_point(|other| *other <= id));
        above.iter().rev().chain(below).find_map(|other| split_sentence(self.slice(self.row(*other).line)).1)
    }
}
