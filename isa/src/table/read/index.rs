//! The first pass over a description: one look at each line, to note what it declares.

use std::ops::Range;

use super::{Read, fault, first_word, split_sentence};
use crate::Arch;
use crate::table::bits::CONTEXT_SHIFT;
use crate::table::features::{FeatureKind, Features, MAX_FEATURES, Relations};
use crate::table::word::Key;
use crate::table::{Excerpt, FieldPlace, Form, Isa, Operand, Role, Row, RowId, Syntax, Table, TableKind};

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
pub fn read(text: &str) -> Read<'_, Isa> {
    let isa = Isa {
        text: "".into(),
        arch: None,
        unit: 1,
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
    for declaration in declarations(text) {
        indexer.declare(declaration)?;
    }
    Ok(indexer.isa)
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
            "unit" => match rest.parse::<usize>() {
                Ok(bits @ (8 | 16 | 32 | 64)) => self.isa.unit = bits / 8,
                _ => return fault(rest, "a unit has 8, 16, 32 or 64 bits"),
            },
            "machine" => match rest {
                "aarch64" => self.isa.arch = Some(Arch::AArch64),
                "arm" => self.isa.arch = Some(Arch::Arm),
                _ => return fault(rest, "the machine is `aarch64` or `arm`"),
            },
            _ => return fault(keyword, format!("`{keyword}` does not start a declaration")),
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
        self.isa.context.push(FieldPlace { name: name.into(), shift, width });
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
        let mut lines =
            text.lines().map(str::trim_ascii).filter(|line| !line.is_empty() && !line.starts_with('#'));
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
        for line in lines {
            match first_word(line) {
                ("syntax", text) => self.syntax(Role::Real, text),
                ("alias", text) => self.syntax(Role::Alias, text),
                ("accept", text) => self.syntax(Role::Accepted, text),
                ("where" | "refuse" | "let" | "needs", _) => {
                    let rule = self.excerpt(line);
                    let syntax = self.isa.syntaxes[self.syntaxes.clone()].last_mut();
                    syntax.map_or(&mut form.rules, |syntax| &mut syntax.rules).push(rule);
                }
                ("row", row) => self.row(row)?,
                _ => self.row(line)?,
            }
        }
        self.isa.forms.push(form);
        Ok(())
    }

    fn syntax(&mut self, role: Role, text: &str) {
        if std::mem::take(&mut self.syntaxes_used) {
            self.syntaxes.start = self.syntaxes.end;
        }
        self.isa.syntaxes.push(Syntax { role, text: self.excerpt(text), rules: Vec::new() });
        self.syntaxes.end += 1;
    }

    fn row(&mut self, line: &'t str) -> Read<'t, ()> {
        if self.syntaxes.is_empty() {
            return fault(line, "a row stands under a `syntax` line");
        }
        self.syntaxes_used = true;
        let (form, excerpt) = (self.isa.forms.len() as u32, self.excerpt(line));
        let rows = self.isa.by_stem.entry(Key::new(stem(line).as_bytes())).or_default();
        for syntax in self.syntaxes.clone() {
            rows.push(RowId(self.isa.rows.len() as u32));
            let (head, mnemonic, operands) = Default::default();
            self.isa.rows.push(Row { form, syntax: syntax as u32, line: excerpt, head, mnemonic, operands });
        }
        Ok(())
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
