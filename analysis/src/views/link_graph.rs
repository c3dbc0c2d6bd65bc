//! What is in a link, what each part takes from the others, and why something is there.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use addend_linker_core::graph::{BlockFlags, BlockId, Definition, Edge, SymbolFlags, SymbolId, SymbolKind};
use addend_linker_core::{Linked, ObjectId, display_name};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::memory_map::source;
use crate::Built;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct GraphFile {
    pub name: String,
    /// How many bytes of memory it takes.
    pub size: u64,
    /// For an archive member, the symbol that brought it in.
    pub pulled_by: Option<String>,
    /// The symbols that it uses, by the file that defines them.
    pub uses: BTreeMap<String, BTreeSet<String>>,
}

/// One link of a chain of references.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Reason {
    /// A file, with the line where it has one.
    pub place: String,
    pub text: String,
}

type Node = (ObjectId, BlockId);

impl Built {
    /// In link order.
    pub fn link_graph(&self) -> Vec<GraphFile> {
        let linked = &self.linked;
        let mut sizes: FxHashMap<ObjectId, u64> = FxHashMap::default();
        let loaded =
            linked.sections().into_iter().filter(|section| section.flags.contains(BlockFlags::ALLOC));
        for block in loaded.flat_map(|section| section.blocks) {
            let size = sizes.entry(block.object).or_default();
            *size = size.saturating_add(block.size);
        }
        let files = linked.objects().map(|(id, object)| {
            let mut uses: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
            let kept = (0..).map(BlockId).zip(&object.blocks);
            for edge in kept
                .filter(|(block, _)| linked.block_address(id, *block).is_some())
                .flat_map(|(_, block)| &block.edges)
            {
                if let Some((definer, _)) =
                    linked.symbol(id, edge.symbol).defined_by.filter(|(other, _)| *other != id)
                {
                    uses.entry(self.file_name_of(definer)).or_default().insert(symbol_name(
                        linked,
                        id,
                        edge.symbol,
                    ));
                }
            }
            let pulled_by = linked.pulled_by(id).map(|(user, symbol)| symbol_name(linked, user, symbol));
            GraphFile {
                name: self.file_name_of(id),
                size: sizes.get(&id).copied().unwrap_or(0),
                pulled_by,
                uses,
            }
        });
        files.filter(|file| file.size > 0 || file.pulled_by.is_some()).collect()
    }

    /// Why a symbol, a file or an archive member is in the link. `None` if there is no such thing in it.
    pub fn why(&self, name: &str) -> Option<Vec<Reason>> {
        let linked = &self.linked;
        let local = || {
            linked.objects().find_map(|(id, object)| {
                let is_it = |it: &addend_linker_core::graph::Symbol| {
                    it.name == name && it.definition != Definition::Undefined
                };
                Some((id, SymbolId(object.symbols.iter().position(is_it)? as u32)))
            })
        };
        let symbol = linked.lookup(name).and_then(|it| it.defined_by).or_else(local);
        let is_named = |file: &str| {
            let ends = |end: &str| {
                file.strip_suffix(end).is_some_and(|rest| rest.is_empty() || rest.ends_with(['/', '\\']))
            };
            ends(name) || file.ends_with(&format!("({name})"))
        };
        let file = symbol
            .map(|(file, _)| file)
            .or_else(|| linked.objects().find(|(_, it)| is_named(&it.name)).map(|it| it.0))?;
        let wanted = symbol.and_then(|symbol| node_of(linked, symbol));
        let mut reasons = self.path_from_entry(|node| wanted.map_or(node.0 == file, |wanted| node == wanted));
        if reasons.is_empty() {
            reasons = self.pulls(file);
        }
        if let Some((object, block)) = wanted {
            let place = self.place(object, linked.object(object).symbol(symbol?.1).loc);
            let section = &linked.object(object).block(block).name;
            let fate = if linked.block_address(object, block).is_some() {
                "which is kept whole"
            } else {
                "which is left out"
            };
            reasons.push(Reason { place, text: format!("`{name}` is in this file's {section}, {fate}") });
        }
        Some(reasons)
    }

    /// The shortest chain of references from the entry point to a block that is wanted, if there is one.
    fn path_from_entry(&self, is_wanted: impl Fn(Node) -> bool) -> Vec<Reason> {
        let linked = &self.linked;
        let entry = linked.lookup(self.entry()).and_then(|it| it.defined_by);
        let Some((entry, start)) = entry.and_then(|entry| Some((entry, node_of(linked, entry)?))) else {
            return Vec::new();
        };
        let mut came_from: FxHashMap<Node, Option<(Node, &Edge)>> = FxHashMap::from_iter([(start, None)]);
        let mut pending = VecDeque::from([start]);
        let mut node = loop {
            let Some(node) = pending.pop_front() else { return Vec::new() };
            if is_wanted(node) {
                break node;
            }
            for edge in &linked.object(node.0).block(node.1).edges {
                let next = linked.symbol(node.0, edge.symbol).defined_by.and_then(|it| node_of(linked, it));
                if let Some(next) = next.filter(|next| !came_from.contains_key(next)) {
                    came_from.insert(next, Some((node, edge)));
                    pending.push_back(next);
                }
            }
        };
        let mut reasons = Vec::new();
        while let Some((user, edge)) = came_from[&node] {
            let text = format!(
                "`{}` refers to `{}`",
                user_name(linked, user, edge),
                symbol_name(linked, user.0, edge.symbol)
            );
            reasons.push(Reason { place: self.place(user.0, edge.loc), text });
            node = user;
        }
        let place = self.place(entry.0, linked.object(entry.0).symbol(entry.1).loc);
        reasons.push(Reason { place, text: format!("`{}` is the entry point", self.entry()) });
        reasons.reverse();
        reasons
    }

    /// How a file that the entry point does not lead to came in.
    fn pulls(&self, mut file: ObjectId) -> Vec<Reason> {
        let (linked, mut reasons) = (&self.linked, Vec::new());
        while let Some((user, symbol)) = linked.pulled_by(file) {
            let text =
                format!("`{}` brings in {}", symbol_name(linked, user, symbol), self.file_name_of(file));
            reasons.push(Reason { place: self.place(user, linked.object(user).symbol(symbol).loc), text });
            file = user;
        }
        let text = "this is an input of the link, though the entry point does not lead here".to_owned();
        reasons.push(Reason { place: self.file_name_of(file), text });
        reasons.reverse();
        reasons
    }

    fn file_name_of(&self, id: ObjectId) -> String {
        let name = std::path::Path::new(&self.linked.object(id).name);
        name.strip_prefix(&self.folder).unwrap_or(name).display().to_string()
    }

    fn place(&self, id: ObjectId, loc: addend_syntax::Loc) -> String {
        let line = source(self.linked.object(id), loc)
            .and_then(|span| Some(self.files.document(span.file)?.position(span.start).line));
        self.file_name_of(id) + &line.map(|line| format!(":{}", line + 1)).unwrap_or_default()
    }
}

fn symbol_name(linked: &Linked, object: ObjectId, symbol: SymbolId) -> String {
    display_name(&linked.object(object).symbol(symbol).name).into_owned()
}

fn node_of(linked: &Linked, (object, symbol): (ObjectId, SymbolId)) -> Option<Node> {
    match linked.object(object).symbol(symbol).definition {
        Definition::InBlock { block, .. } => Some((object, block)),
        _ => None,
    }
}

/// The symbol that an edge stands under, or else its section.
fn user_name(linked: &Linked, (object, home): Node, edge: &Edge) -> String {
    let object = linked.object(object);
    let named = object
        .symbols
        .iter()
        .filter(|it| it.kind != SymbolKind::Section && !it.flags.contains(SymbolFlags::TEMPORARY));
    let before = named.filter_map(|symbol| match symbol.definition {
        Definition::InBlock { block, offset } if block == home && offset <= edge.offset.into() => {
            Some((offset, &symbol.name))
        }
        _ => None,
    });
    display_name(before.max().map_or(&object.block(home).name, |(_, name)| name)).into_owned()
}
