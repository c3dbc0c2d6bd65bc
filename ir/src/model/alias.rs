//! Where aliases lead. Each chain is followed once, however many aliases it has.

use super::{Global, GlobalKind, Id, TopLevel};

/// Where following aliases from a global ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AliasEnd {
    At(Id<Global>),
    /// In a constant that points into no global.
    Nowhere,
    Circle,
}

impl TopLevel {
    /// The variable or function behind any aliases. `None` if they go in a circle or lead nowhere.
    pub fn underlying(&self, id: Id<Global>) -> Option<Id<Global>> {
        if let AliasEnd::At(end) = self.alias_ends[id.index()] { Some(end) } else { None }
    }

    /// Fills in `alias_ends`, once all has been read.
    pub(crate) fn follow_aliases(&mut self) {
        let (mut ends, mut path) = (vec![None; self.globals.len()], Vec::new());
        for mut id in self.global_ids() {
            let end = loop {
                if let Some(known) = ends[id.index()] {
                    break known;
                }
                // To come back to the path is to go in a circle.
                ends[id.index()] = Some(AliasEnd::Circle);
                path.push(id);
                let GlobalKind::Alias(aliasee) = self[id].kind else { break AliasEnd::At(id) };
                let Some(next) = self.pool.base_global(&self.pool[aliasee]) else { break AliasEnd::Nowhere };
                id = next;
            };
            path.drain(..).for_each(|id| ends[id.index()] = Some(end));
        }
        self.alias_ends = ends.into_iter().flatten().collect();
    }
}
