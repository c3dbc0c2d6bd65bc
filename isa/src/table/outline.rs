//! A row's operands as a manual would show them, with optional parts in braces.
//!
//! Named operands are spelled out. Where there is a choice, registers are listed and otherwise the first is shown.

use super::names::Name;
use super::read::{alternatives, find_outside_elements, first_word};
use super::{Isa, Row, Table, TableKind};

/// Deeper than any real operand, in case one names itself.
const MAX_DEPTH: usize = 12;

#[derive(Clone, Copy)]
struct Outliner<'a> {
    isa: &'a Isa,
    /// The parameters of the operand that is being spelled out, with their arguments.
    arguments: &'a [(&'a str, &'a str)],
    depth: usize,
}

impl Isa {
    pub(super) fn outline(&self, row: &Row) -> String {
        Outliner { isa: self, arguments: &[], depth: 0 }.sequence(self.syntax_parts(row).1)
    }
}

impl<'a> Outliner<'a> {
    fn sequence(self, mut syntax: &'a str) -> String {
        let mut shown = String::new();
        while let Some((before, rest)) = syntax.split_once('<') {
            let end = find_outside_elements(rest, |byte| byte == b'>').unwrap_or(rest.len());
            shown = shown + before + &self.element(&rest[..end]);
            syntax = rest.get(end + 1..).unwrap_or_default();
        }
        shown + syntax
    }

    fn resolve(self, word: &'a str) -> &'a str {
        self.arguments.iter().find(|(name, _)| *name == word).map_or(word, |(_, argument)| argument)
    }

    fn element(self, element: &'a str) -> String {
        let (head, arguments) = first_word(element);
        match self.resolve(head) {
            _ if head.starts_with('?') => match self.sequence(alternatives(&element[1..])[0]) {
                shown if shown.is_empty() || shown.starts_with('{') => shown,
                shown => format!("{{{shown}}}"),
            },
            _ if head.starts_with('|') => self.choice(&element[1..]),
            "imm" | "float" | "symbol" => "#imm".into(),
            "int" => "n".into(),
            "list" => {
                format!("{{{}, ...}}", self.sequence(arguments.split_once("of ").unwrap_or_default().1))
            }
            "set" | "each" => "{registers}".into(),
            "numbered" => first_word(arguments).0.replace('#', "n"),
            "space" => " ".into(),
            "text" => self.resolve(arguments).into(),
            "where" | "refuse" | "let" | "needs" => String::new(),
            _ if head.contains('=') => String::new(),
            name => match (self.isa.operands.get(name), self.isa.tables.get(name)) {
                (Some(operand), _) if self.depth < MAX_DEPTH => {
                    let given = arguments.split_whitespace().map(|word| self.resolve(word));
                    let arguments: Vec<_> =
                        self.isa.slice(operand.parameters).split_whitespace().zip(given).collect();
                    let inner = Outliner { arguments: &arguments, depth: self.depth + 1, isa: self.isa };
                    match inner.choice(self.isa.slice(operand.body)) {
                        shown if shown == "#imm" && name.contains('_') => format!("#{name}"),
                        shown => shown,
                    }
                }
                (_, Some(table)) => self.name_from(table, name, arguments),
                _ => name.into(),
            },
        }
    }

    fn choice(self, text: &'a str) -> String {
        let lines =
            text.lines().map(|line| line.trim().trim_start_matches('|')).filter(|line| !line.is_empty());
        let mut shown: Vec<String> = Vec::new();
        for choice in lines.flat_map(alternatives).map(|choice| self.sequence(choice)) {
            if !shown.contains(&choice) {
                shown.push(choice);
            }
        }
        let is_register =
            |text: &String| text.starts_with(char::is_uppercase) && text.chars().all(char::is_alphanumeric);
        match &shown[..] {
            [x, w] if x.strip_prefix('X').is_some_and(|field| w.strip_prefix('W') == Some(field)) => {
                x.replacen('X', "R", 1)
            }
            _ if shown.len() <= 4 && shown.iter().all(is_register) => shown.join("|"),
            _ => match shown.iter().find(|text| !text.is_empty()) {
                Some(first) if shown.contains(&String::new()) && !first.starts_with('{') => {
                    format!("{{{first}}}")
                }
                first => first.cloned().unwrap_or_default(),
            },
        }
    }

    /// `<X Rn>` is `Xn`, and an arrangement is `.T`.
    fn name_from(self, table: &Table, name: &str, arguments: &'a str) -> String {
        let names = self.isa.names(table).map_or(&[][..], |names| &names.all);
        let is_first = |name: &&Name| {
            names
                .iter()
                .find(|it| it.value == name.value && !it.text.is_empty())
                .is_some_and(|it| it.text == name.text)
        };
        let spelled = names.iter().take(16).filter(|name| !name.text.is_empty()).filter(is_first);
        let spelled: Vec<&str> = spelled.map(|name| name.text.as_str()).collect();
        let first = spelled.first().copied().unwrap_or_default();
        let shown = match first.trim_end_matches(|letter: char| letter.is_ascii_digit()) {
            bank if table.kind == TableKind::Registers && bank.len() < first.len() => {
                let mut words =
                    self.resolve(arguments.trim()).split(|letter: char| !letter.is_alphanumeric());
                let field = words.find(|word| word.len() > 1 && word.starts_with(char::is_uppercase));
                bank.to_uppercase() + field.map_or("n", |field| field.trim_start_matches(char::is_uppercase))
            }
            _ if spelled.len() == 1 => first.into(),
            _ if first.starts_with('.') => ".T".into(),
            _ if spelled.len() <= 4 => spelled.join("|"),
            _ => name.into(),
        };
        if names.iter().any(|name| name.text.is_empty()) { format!("{{{shown}}}") } else { shown }
    }
}
