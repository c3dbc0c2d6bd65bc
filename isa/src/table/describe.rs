//! What an editor shows about a row: its sentence, its syntax, its fields and what it needs.

use smol_str::SmolStr;

use super::bits::ones;
use super::read::{alternatives, find_outside_elements, first_word};
use super::{Isa, RowId};

/// All of it is plain text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// What the instruction does, with its own operands.
    pub summary: String,
    /// Such as `add Rd, Rn, #imm`.
    pub syntax: String,
    /// The whole instruction, from its highest bit.
    pub fields: Vec<Field>,
    /// It needs one extension or architecture from each of these lists.
    pub needs: Vec<Vec<SmolStr>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Empty for bits that the form fixes.
    pub name: SmolStr,
    pub width: u32,
    pub value: u64,
}

impl Isa {
    /// Describes a row as it was used in `text` and came to `bytes`. With no operands in the text, the
    /// summary names them as the syntax does; with no bytes, there are no fields.
    pub fn describe(&self, id: RowId, text: &str, bytes: &[u8]) -> Description {
        let row = self.row(id);
        let (mnemonic, typed) = first_word(text.trim());
        let pattern = outline(self.syntax_parts(row).1);
        let (typed, named) = (split_operands(typed), pattern.replace("{,", ",{"));
        let operands = if typed.is_empty() { split_operands(&named) } else { typed };
        let clauses =
            self.head(row).into_iter().flat_map(|head| &head.need.0).filter(|clause| !clause.negated);
        let mnemonic = if mnemonic.is_empty() { self.stem(row) } else { mnemonic };
        Description {
            summary: fill(self.sentence(id).unwrap_or_default(), &operands),
            syntax: format!("{} {pattern}", mnemonic.to_ascii_lowercase()).trim_end().to_owned(),
            fields: self.fields(id, bytes).unwrap_or_default(),
            needs: clauses
                .map(|clause| self.features.members(clause.any_of).map(|(_, name)| name.into()).collect())
                .collect(),
        }
    }

    fn fields(&self, id: RowId, bytes: &[u8]) -> Option<Vec<Field>> {
        let layout = self.layout(self.form_of(self.row(id))).ok()?;
        let word = self.order.load(bytes.get(..layout.size)?);
        let named = layout
            .fields
            .iter()
            .map(|field| (field.name.clone(), u32::from(field.shift), u32::from(field.width)));
        let (mut fields, mut above) = (Vec::new(), layout.size as u32 * 8);
        for (name, shift, width) in named.chain([(SmolStr::default(), 0, 0)]) {
            let parts = [(SmolStr::default(), shift + width, above - shift - width), (name, shift, width)];
            let parts = parts.into_iter().filter(|(.., width)| *width > 0);
            fields.extend(parts.map(|(name, shift, width)| Field {
                name,
                width,
                value: (word >> shift) & ones(width),
            }));
            above = shift;
        }
        Some(fields)
    }
}

/// Puts the operands in place of `{1}`, `{2}` and so on.
fn fill(sentence: &str, operands: &[&str]) -> String {
    let mut parts = sentence.split('{');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        let (number, rest) = part.split_once('}').unwrap_or(("", part));
        let operand = number.parse::<usize>().ok().and_then(|number| operands.get(number.checked_sub(1)?));
        text + operand.map_or("its default", |operand| operand.trim_start_matches('#')) + rest
    })
}

fn split_operands(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let between = |character: char| {
        depth += i32::from("[{(".contains(character)) - i32::from("]})".contains(character));
        character == ',' && depth == 0
    };
    text.split(between).map(str::trim).filter(|operand| !operand.is_empty()).collect()
}

/// A syntax as a manual would show it, with optional parts in braces.
fn outline(syntax: &str) -> String {
    let Some((before, rest)) = syntax.split_once('<') else { return syntax.to_owned() };
    let end = find_outside_elements(rest, |byte| byte == b'>').unwrap_or(rest.len());
    let (element, after) = (&rest[..end], rest.get(end + 1..).unwrap_or_default());
    let (head, arguments) = first_word(element);
    let shown = match head {
        _ if head.starts_with('?') => format!("{{{}}}", outline(alternatives(&element[1..])[0])),
        _ if head.starts_with('|') => outline(alternatives(&element[1..])[0]),
        "imm" | "float" | "symbol" => "#imm".into(),
        "int" => "n".into(),
        "address" => "address".into(),
        "list" => format!("{{{}, ...}}", outline(arguments.split_once("of ").unwrap_or_default().1)),
        "set" | "each" => "{registers}".into(),
        "numbered" => first_word(arguments).0.replace('#', "n"),
        "space" => " ".into(),
        "where" | "refuse" | "let" | "needs" => String::new(),
        _ if head.contains('=') => String::new(),
        // `<X Rn>` is `Xn`.
        _ if head.len() == 1 && head != "T" => match arguments
            .split(|character: char| !character.is_alphanumeric())
            .find(|name| name.starts_with(char::is_uppercase))
        {
            Some(field) => format!("{head}{}", &field[1..]),
            None => head.into(),
        },
        // A suffix brings its own dot.
        _ if head.starts_with('T') => ".T".into(),
        _ => head.into(),
    };
    format!("{before}{shown}{}", outline(after))
}
