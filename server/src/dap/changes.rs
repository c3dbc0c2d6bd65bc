//! Tells the client what to ask for again after the user has changed a value.

use std::collections::VecDeque;
use std::ops::Range;

use serde_json::json;

use super::client::Client;

/// How many references are remembered. Each is a view that the user has opened.
const MOST_VIEWS: usize = 32;

/// The offsets that the client has read or written, by reference: it knows a view by the one that it opened it with.
#[derive(Default)]
pub struct MemoryViews(VecDeque<(String, Range<i64>)>);

impl MemoryViews {
    pub fn add(&mut self, reference: String, offset: i64, count: u64) {
        let mut range = offset..offset.saturating_add_unsigned(count);
        if let Some((_, old)) =
            self.0.iter().position(|it| it.0 == reference).and_then(|at| self.0.remove(at))
        {
            range = old.start.min(range.start)..old.end.max(range.end);
        }
        self.0.truncate(MOST_VIEWS - 1);
        self.0.push_front((reference, range));
    }
}

impl Client {
    /// One value is shown in several places, and a view's reference may be an expression that has moved with it.
    pub fn announce_change(&mut self) {
        if self.abilities.supports_invalidated_event {
            self.event("invalidated", json!({ "areas": ["variables"] }));
        }
        if self.abilities.supports_memory_event {
            for (reference, Range { start, end }) in self.memory_views.0.clone() {
                let body =
                    json!({ "memoryReference": reference, "offset": start, "count": end.abs_diff(start) });
                self.event("memory", body);
            }
        }
    }
}
