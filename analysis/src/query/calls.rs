//! The call hierarchy, from outlines and the occurrences that are calls.

use addend_syntax::Span;
use indexmap::IndexMap;

use super::{Calls, Cursor, Kind, Role, Symbol};
use crate::Snapshot;

impl Snapshot {
    /// The functions that the name at the cursor stands for.
    pub fn functions_at(&self, cursor: Cursor) -> Vec<Symbol> {
        let function = |definition| self.function_around(definition).filter(|it| it.name_span == definition);
        self.definitions(cursor).into_iter().filter_map(function).collect()
    }

    pub fn incoming_calls(&self, cursor: Cursor) -> Vec<Calls> {
        let calls = self.references(cursor).into_iter().filter(|occurrence| occurrence.role == Role::Call);
        group(calls.filter_map(|call| Some((self.function_around(call.span)?, call.span))))
    }

    pub fn outgoing_calls(&self, cursor: Cursor) -> Vec<Calls> {
        let Some(caller) =
            self.function_around(Span { file: cursor.file, start: cursor.offset, end: cursor.offset })
        else {
            return Vec::new();
        };
        let sites = self.queries(cursor.file).calls(self, caller.span).into_iter();
        group(sites.filter_map(|site| Some((self.functions_at(site.into()).into_iter().next()?, site))))
    }

    pub(crate) fn function_around(&self, span: Span) -> Option<Symbol> {
        let outline = self.outline(span.file);
        let mut level = &outline[..];
        loop {
            let before = level.partition_point(|symbol| symbol.span.start <= span.start);
            let symbol = level[..before].last().filter(|symbol| span.end <= symbol.span.end)?;
            if matches!(symbol.kind, Kind::Function | Kind::Macro) {
                return Some(symbol.alone());
            }
            level = &symbol.children;
        }
    }
}

fn group(calls: impl Iterator<Item = (Symbol, Span)>) -> Vec<Calls> {
    let mut groups: IndexMap<Span, Calls> = IndexMap::new();
    for (function, site) in calls {
        groups.entry(function.name_span).or_insert(Calls { function, sites: Vec::new() }).sites.push(site);
    }
    groups.into_values().collect()
}
