//! Writes a COFF object.
//!
//! A group's leader is the block that holds its signature, and its other blocks are associated with that
//! one. A weak symbol is an undefined name that falls back on a second, made-up one.

use addend_isa::reloc::Reloc;
use addend_syntax::Loc;
use object::pe;

use super::{ASSOCIATIVE, FUNCTION_TYPE, REL32, SELECTIONS, characteristics, relocation_type};
use crate::formats::{Put, Strings, WriteError, row_of, store_addend};
use crate::graph::{
    Binding, Block, BlockId, Content, Definition, Edge, Object, Symbol, SymbolFlags, SymbolId, SymbolKind,
};

const MAX_SECTIONS: usize = 0xfeff;
const MAX_ALIGN: u64 = 8192;
const RECORD: usize = 18;
const ABSOLUTE: u16 = 0xffff;
const DEBUG: u16 = 0xfffe;

pub(in crate::formats) fn write_object(object: &Object) -> Result<Vec<u8>, WriteError> {
    if object.blocks.len() > MAX_SECTIONS {
        return Err(WriteError {
            message: format!("COFF holds at most {MAX_SECTIONS} sections"),
            loc: Loc::default(),
        });
    }
    let mut writer = Writer {
        object,
        table: Vec::new(),
        names: Strings(vec![0; 4]),
        symbols: vec![None; object.symbols.len()],
        section_symbols: Vec::new(),
    };
    writer.make_symbols();
    let body_start = 20 + 40 * object.blocks.len();
    let (mut headers, mut body) = (Vec::new(), Vec::new());
    for (id, block) in object.blocks.iter().enumerate() {
        writer.write_block(BlockId(id as u32), block, &mut headers, &mut body, body_start)?;
    }
    let mut out = Vec::new();
    out.put16(pe::IMAGE_FILE_MACHINE_ARM64.0);
    out.put16(object.blocks.len() as u16);
    for word in [0, body_start + body.len(), writer.table.len() / RECORD, 0] {
        out.put32(word as u32);
    }
    let names_size = writer.names.0.len() as u32;
    writer.names.0[..4].copy_from_slice(&names_size.to_le_bytes());
    Ok([out, headers, body, writer.table, writer.names.0].concat())
}

struct Writer<'a> {
    object: &'a Object,
    table: Vec<u8>,
    names: Strings,
    /// Indices in the table, by symbol and by block.
    symbols: Vec<Option<u32>>,
    section_symbols: Vec<u32>,
}

impl Writer<'_> {
    fn record(
        &mut self,
        name: &str,
        (section, value): (u16, u64),
        kind: u16,
        class: pe::SymbolClass,
        extra: &[u8],
    ) -> u32 {
        let index = (self.table.len() / RECORD) as u32;
        match short_name(name) {
            Some(name) => self.table.extend(name),
            None => self.table.put64(u64::from(self.names.add(name)) << 32),
        }
        self.table.put32(value as u32);
        self.table.put16(section);
        self.table.put16(kind);
        self.table.extend([class.0, extra.len().div_ceil(RECORD) as u8]);
        self.table.extend(extra);
        self.table.pad(RECORD as u64);
        index
    }

    /// The block that decides whether this one is kept, and how.
    fn comdat(&self, id: BlockId) -> Option<(BlockId, u8)> {
        let block = self.object.block(id);
        if let Some(leader) = block.linked_to {
            return Some((leader, ASSOCIATIVE));
        }
        let group = &self.object.groups[block.group?.0 as usize];
        match self.object.symbol(group.signature).definition {
            Definition::InBlock { block: leader, .. } if leader != id => Some((leader, ASSOCIATIVE)),
            _ => SELECTIONS
                .iter()
                .find(|(known, _)| Some(*known) == group.selection)
                .map(|(_, number)| (id, *number)),
        }
    }

    fn make_symbols(&mut self) {
        let object = self.object;
        for (index, block) in object.blocks.iter().enumerate() {
            let comdat = self.comdat(BlockId(index as u32));
            let mut extra = Vec::new();
            extra.put32(block.content.size() as u32);
            extra.put32(block.edges.len().min(0xffff) as u32);
            extra.put32(0);
            extra.put16(comdat.map_or(index as u32, |(leader, _)| leader.0) as u16 + 1);
            extra.push(comdat.map_or(0, |(_, selection)| selection));
            let symbol =
                self.record(&block.name, (index as u16 + 1, 0), 0, pe::IMAGE_SYM_CLASS_STATIC, &extra);
            self.section_symbols.push(symbol);
            // A leader's signature is the first symbol after its section's.
            if let (Some(group), true) =
                (block.group, comdat.is_some_and(|(_, selection)| selection != ASSOCIATIVE))
            {
                self.symbol(object.groups[group.0 as usize].signature);
            }
        }
        for &(alias, fallback) in &object.fallbacks {
            let fallback = self.symbol(fallback);
            self.symbols[alias.0 as usize] = Some(self.weak(object.symbol(alias), fallback));
        }
        for (id, symbol) in object.symbols.iter().enumerate() {
            if !is_anonymous(symbol) {
                self.symbol(SymbolId(id as u32));
            }
        }
    }

    /// A symbol's index in the table, where it is added on first use.
    fn symbol(&mut self, id: SymbolId) -> u32 {
        if let Some(index) = self.symbols[id.0 as usize] {
            return index;
        }
        let symbol = self.object.symbol(id);
        let place = match symbol.definition {
            Definition::Undefined => (0, 0),
            Definition::InBlock { block, offset } => (block.0 as u16 + 1, offset),
            Definition::Absolute(value) => (ABSOLUTE, value),
            Definition::Common { align } => (0, symbol.size.max(align)),
        };
        let kind = if symbol.kind == SymbolKind::Function { FUNCTION_TYPE } else { 0 };
        let index = match symbol.binding {
            _ if symbol.kind == SymbolKind::File => {
                let name = &symbol.name.as_bytes()[..symbol.name.len().min(255 * RECORD)];
                self.record(".file", (DEBUG, 0), 0, pe::IMAGE_SYM_CLASS_FILE, name)
            }
            Binding::Local => self.record(&symbol.name, place, kind, pe::IMAGE_SYM_CLASS_STATIC, &[]),
            Binding::Global => self.record(&symbol.name, place, kind, pe::IMAGE_SYM_CLASS_EXTERNAL, &[]),
            Binding::Weak => {
                let place = if symbol.definition == Definition::Undefined { (ABSOLUTE, 0) } else { place };
                let fallback =
                    self.record(&self.fallback_name(symbol), place, kind, pe::IMAGE_SYM_CLASS_EXTERNAL, &[]);
                self.weak(symbol, fallback)
            }
        };
        self.symbols[id.0 as usize] = Some(index);
        index
    }

    fn weak(&mut self, symbol: &Symbol, fallback: u32) -> u32 {
        let extra = [fallback, pe::IMAGE_WEAK_EXTERN_SEARCH_ALIAS.0].map(u32::to_le_bytes);
        self.record(&symbol.name, (0, 0), 0, pe::IMAGE_SYM_CLASS_WEAK_EXTERNAL, extra.as_flattened())
    }

    /// Borrows a name that only this object defines, so that two objects' fallbacks do not clash.
    fn fallback_name(&self, weak: &Symbol) -> String {
        let defined =
            self.object.symbols.iter().filter_map(|symbol| match (symbol.binding, symbol.definition) {
                (Binding::Global, Definition::InBlock { block, .. }) => {
                    Some((self.object.block(block).group.is_some(), symbol))
                }
                _ => None,
            });
        let suffix = defined.min_by_key(|(shared, _)| *shared).map(|(_, symbol)| format!(".{}", symbol.name));
        format!(".weak.{}.default{}", weak.name, suffix.unwrap_or_default())
    }

    /// Stores an edge's addend in `bytes`, and returns the symbol that it is relative to.
    fn encode_edge(
        &mut self,
        bytes: &mut [u8],
        edge: &Edge,
        row: &Reloc,
        number: u16,
    ) -> Result<u32, WriteError> {
        let symbol = self.object.symbol(edge.symbol);
        let addend = edge.addend.wrapping_add(if number == REL32 { 4 } else { 0 });
        // The instruction holds an offset within a page, and its `adrp` holds the whole.
        let wraps = row.field.top == 12 && row.field.range().is_none();
        let mut store =
            |addend: i64| store_addend(bytes, edge, row, if wraps { addend & 0xfff } else { addend });
        if let Definition::InBlock { block, offset } = symbol.definition
            && is_anonymous(symbol)
            && (row.branch.is_none() || offset == 0)
            && store(addend.wrapping_add(offset as i64)).is_ok()
        {
            return Ok(self.section_symbols[block.0 as usize]);
        }
        if row.branch.is_some_and(|branch| branch.veneer) && addend != 0 {
            return Err(WriteError {
                message: "COFF cannot add an offset to the target of a branch".into(),
                loc: edge.loc,
            });
        }
        store(addend)?;
        Ok(self.symbol(edge.symbol))
    }

    fn write_block(
        &mut self,
        id: BlockId,
        block: &Block,
        headers: &mut Vec<u8>,
        body: &mut Vec<u8>,
        body_start: usize,
    ) -> Result<(), WriteError> {
        if block.align > MAX_ALIGN || block.content.size() > u32::MAX.into() {
            let message = format!("a COFF section is under 4 GiB and aligned to at most {MAX_ALIGN} bytes");
            return Err(WriteError { message, loc: block.loc });
        }
        let (start, size) = (body.len(), block.bytes().len());
        body.extend_from_slice(block.bytes());
        let many = block.edges.len() >= 0xffff;
        if many {
            body.put32(block.edges.len() as u32 + 1);
            body.extend([0; 6]);
        }
        for edge in &block.edges {
            let row = row_of(&self.object.target, edge)?;
            let missing = || WriteError {
                message: format!("COFF has no relocation for this {}", row.summary),
                loc: edge.loc,
            };
            let number = relocation_type(edge.kind).ok_or_else(missing)?;
            let symbol = self.encode_edge(&mut body[start..start + size], edge, row, number)?;
            body.put32(edge.offset);
            body.put32(symbol);
            body.put16(number);
        }

        let name =
            short_name(&block.name).or_else(|| short_name(&format!("/{}", self.names.add(&block.name))));
        headers.extend(
            name.ok_or_else(|| WriteError { message: "too many names for COFF".into(), loc: block.loc })?,
        );
        let data = if size == 0 { 0 } else { body_start + start };
        let relocations = if block.edges.is_empty() { 0 } else { body_start + start + size };
        for word in [0, 0, block.content.size() as usize, data, relocations, 0, block.edges.len().min(0xffff)]
        {
            headers.put32(word as u32);
        }
        headers.put32(
            characteristics(block.flags, matches!(block.content, Content::Zero(_)))
                | (block.align.max(1).trailing_zeros() + 1) << 20
                | if self.comdat(id).is_some() { pe::IMAGE_SCN_LNK_COMDAT.0 } else { 0 }
                | if many { pe::IMAGE_SCN_LNK_NRELOC_OVFL.0 } else { 0 },
        );
        Ok(())
    }
}

fn is_anonymous(symbol: &Symbol) -> bool {
    symbol.binding == Binding::Local && symbol.flags.contains(SymbolFlags::TEMPORARY)
        || symbol.kind == SymbolKind::Section
}

fn short_name(name: &str) -> Option<[u8; 8]> {
    let mut field = [0; 8];
    field.get_mut(..name.len())?.copy_from_slice(name.as_bytes());
    Some(field)
}
