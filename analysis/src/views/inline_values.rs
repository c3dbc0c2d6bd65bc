//! Which values an editor shows beside the text while the program is stopped.

use addend_syntax::Span;

use crate::{Cursor, Kind, Language, Snapshot};

impl Snapshot {
    /// The registers, or the IR values, that the line of a stop names. Other lines get none, since a value of
    /// now would be taken for the one that they saw.
    pub fn inline_values(&self, stop: Cursor) -> Vec<(Span, String)> {
        let Some(document) = self.document(stop.file) else { return Vec::new() };
        let line = Span::new(stop.file, document.line_range(stop.offset));
        let is_ir = self.language(stop.file) == Some(Language::Ir);
        let tokens = self.tokens(line).into_iter().filter(|token| line.touches(token.span.start));
        let mut values: Vec<(Span, String)> = Vec::new();
        for token in tokens.filter(|token| !token.is_definition) {
            let (mut span, before) = (token.span, &document.bytes()[..token.span.start as usize]);
            span.start -= u32::from(is_ir && before.ends_with(b"%"));
            let text = document.text(span.range()).into_owned();
            let is_value = match token.kind {
                Kind::Variable | Kind::Parameter => is_ir && text.starts_with('%'),
                kind => kind == Kind::Register,
            };
            if is_value && values.iter().all(|(_, known)| *known != text) {
                values.push((span, text));
            }
        }
        values
    }
}
