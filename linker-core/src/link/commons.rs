//! Common symbols: zero fill that is asked for by size, with no block of its own.

use std::sync::Arc;

use super::Link;
use super::symbols::{GlobalIndex, Place};
use crate::graph::{Block, BlockFlags, BlockId, Content, Object, SymbolKind};
use crate::input::Unit;

impl Link {
    /// Gives each common symbol a block named `COMMON`, in a file named as the one that asked for it.
    pub(super) fn allocate_commons(&mut self) {
        let mut commons: Vec<(u32, GlobalIndex, Block)> = Vec::new();
        for index in self.symbols.indices().filter(|_| self.symbols.has_common) {
            let global = &self.symbols[index];
            if let (Place::Common { size, align_shift }, Some(source)) = (global.place, global.source) {
                let thread_local = global.kind == SymbolKind::ThreadLocal;
                let (name, extra) = if thread_local {
                    (".tcommon", BlockFlags::TLS)
                } else {
                    ("COMMON", BlockFlags::empty())
                };
                let flags = BlockFlags::ALLOC | BlockFlags::WRITE | extra;
                let block = Block {
                    name: name.into(),
                    flags,
                    align: 1 << align_shift,
                    content: Content::Zero(size),
                    ..Block::default()
                };
                commons.push((source.file, index, block));
            }
        }
        commons.sort_by_key(|(file, ..)| *file);
        for run in commons.chunk_by(|left, right| left.0 == right.0) {
            let owner = self.object(run[0].0);
            let mut object = Object::new(
                owner.name.clone(),
                owner.target.clone(),
                addend_syntax::SourceMap::without_text(owner.sources.root().id),
            );
            object.blocks.extend(run.iter().map(|(.., block)| block.clone()));
            let file = self.add_file(Arc::new(Unit::new(Arc::new(object))), None, None);
            for (id, (_, index, _)) in (0..).zip(run) {
                self.symbols[*index].place = Place::InBlock(self.block_index(file, BlockId(id)), 0);
            }
        }
    }
}
