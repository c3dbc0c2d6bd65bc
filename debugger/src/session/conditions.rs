//! What a breakpoint can be given besides its place: a count of hits, and a message to log.

use crate::expression::{Scope, State, Term};
use crate::inspect::brief;
use crate::{Result, error};

/// Which hits stop, counting from 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct HitCount {
    test: fn(u64, u64) -> bool,
    number: u64,
}

impl HitCount {
    pub fn parse(text: &str) -> Result<HitCount> {
        let text = text.trim();
        let (operator, digits) = text.split_at(text.find(|it: char| it.is_ascii_digit()).unwrap_or(0));
        let test: Option<fn(u64, u64) -> bool> = match operator.trim() {
            "" | "=" | "==" => Some(|hits, number| hits == number),
            ">" => Some(|hits, number| hits > number),
            ">=" => Some(|hits, number| hits >= number),
            "<" => Some(|hits, number| hits < number),
            "<=" => Some(|hits, number| hits <= number),
            "%" => Some(|hits, number| hits.is_multiple_of(number)),
            _ => None,
        };
        let count = test.zip(digits.parse().ok()).map(|(test, number)| HitCount { test, number });
        count.ok_or_else(|| error!("`{text}` is not a hit count such as `5`, `>= 5` or `% 5`"))
    }

    pub fn accepts(self, hits: u64) -> bool {
        (self.test)(hits, self.number)
    }
}

/// Text with expressions in braces, as runs of text that are each followed by a value.
#[derive(Clone, Debug)]
pub(super) struct Message(Vec<(String, Option<Term>)>);

impl Message {
    pub fn parse(mut text: &str, scope: Scope) -> Result<Message> {
        let mut runs = Vec::new();
        while let Some((before, rest)) = text.split_once('{') {
            let (inside, after) =
                rest.split_once('}').ok_or_else(|| error!("a `{{` in the message has no `}}`"))?;
            runs.push((before.to_owned(), Some(scope.term(inside)?)));
            text = after;
        }
        runs.push((text.to_owned(), None));
        Ok(Message(runs))
    }

    pub fn render(&self, state: State) -> String {
        let value = |term| brief(term, state).unwrap_or_else(|error| format!("<{error}>"));
        self.0
            .iter()
            .map(|(text, term)| text.clone() + &term.as_ref().map(value).unwrap_or_default())
            .collect()
    }
}
