//! Data labels, with the types that their directives give them.

use addend_linker_core::graph::{BlockFlags, SymbolKind};
use addend_linker_core::image::ImageSymbol;
use smol_str::SmolStr;

use super::{PlacedBlock, Program};
use crate::expression::Type;

#[derive(Clone, Debug)]
pub(crate) struct Data {
    pub name: SmolStr,
    pub address: u64,
    pub size: u64,
    /// `None` where nothing says, as for `.space`.
    pub element: Option<Type>,
    pub is_text: bool,
}

impl Data {
    /// The expression that shows all of it.
    pub fn expression(&self) -> String {
        let by_size =
            if [2, 4, 8].contains(&self.size) { Type::signed(self.size as u32 * 8) } else { Type::BYTE };
        let (element, address) = (self.element.unwrap_or(by_size), self.address);
        match (self.size / element.size()).min(u32::MAX.into()) {
            count if self.is_text => format!("string[{address:#x}; {count}]"),
            0 | 1 => format!("{element}[{address:#x}]"),
            count => format!("{element}[{address:#x}; {count}]"),
        }
    }
}

impl Program {
    /// The data of the program's own source files. For a prebuilt program, all that can be written.
    pub(crate) fn data(&self) -> Vec<Data> {
        let is_shown = |symbol: &&ImageSymbol| match self.units.is_empty() {
            false => self.block_at(symbol.address).is_some(),
            true => {
                let is_writable =
                    self.section_at(symbol.address).is_some_and(|it| it.flags.contains(BlockFlags::WRITE));
                is_writable && (symbol.kind == SymbolKind::Data || !symbol.name.starts_with('_'))
            }
        };
        let own = self.image.symbols.iter().filter(|it| self.is_label(it)).filter(is_shown);
        self.buffers.iter().cloned().chain(own.filter_map(|symbol| self.data_of(symbol))).collect()
    }

    /// The data that starts at an address.
    pub(crate) fn data_at(&self, address: u64) -> Option<Data> {
        let buffer = self.buffers.iter().find(|buffer| buffer.address == address).cloned();
        buffer.or_else(|| self.data_of(self.label_at(address).filter(|label| label.address == address)?))
    }

    fn data_of(&self, symbol: &ImageSymbol) -> Option<Data> {
        let (address, section) = (symbol.address, self.section_at(symbol.address)?);
        let placed = self.block_at(address);
        let is_code =
            placed.map_or(self.mode_at(address).is_some(), |it| it.is_code(self.block(it), address));
        if is_code {
            return None;
        }
        let later = &self.image.symbols[self.image.symbols.partition_point(|it| it.address <= address)..];
        let limit = placed.map_or(section.address.saturating_add(section.size), |placed| placed.range.end);
        let mut end = later.iter().find(|it| self.is_label(it)).map_or(limit, |next| next.address.min(limit));
        let directive = self.directive(address).map(|(name, _)| name);
        // Padding, or a literal pool, before the next label is not part of it.
        let mut at = address;
        while let Some((name, next)) = self.directive(at).filter(|_| at < end) {
            end = if name.contains("align") || name == "ltorg" || name.is_empty() && at > address {
                at
            } else {
                end
            };
            at = next;
        }
        let is_text =
            directive.as_ref().is_some_and(|name| ["ascii", "asciz", "string"].contains(&name.as_str()));
        let element =
            if is_text { Some(Type::BYTE) } else { directive.and_then(|name| self.element_of(&name)) };
        let size = if symbol.size != 0 { symbol.size } else { end - address };
        Some(Data { name: symbol.name.clone(), address, size, element, is_text })
    }

    /// The name, without its dot, of the directive that made the byte at an address, and where its bytes end.
    /// The name is empty for an instruction.
    pub(crate) fn directive(&self, address: u64) -> Option<(String, u64)> {
        let placed = self.block_at(address)?;
        let (statements, index) = (&self.block(placed).statements, self.statement_index(placed, address)?);
        let text = self.spelling(placed, index)?;
        let words = text.split(|byte| byte.is_ascii_whitespace() || *byte == b'"');
        let word = words.into_iter().find(|word| !word.is_empty() && !word.ends_with(b":"))?;
        let name = String::from_utf8_lossy(word.strip_prefix(b".").unwrap_or_default()).to_lowercase();
        let end = statements
            .get(index + 1)
            .map_or(placed.range.end, |next| placed.range.start + u64::from(next.offset));
        Some((name, end))
    }

    /// The text of a statement, where it was typed.
    fn spelling(&self, placed: &PlacedBlock, index: usize) -> Option<&[u8]> {
        let sources = &self.units[placed.unit].object.sources;
        sources.text(sources.spelling(self.block(placed).statements[index].loc))
    }

    /// The first line of the statement that made the byte at an address.
    pub(crate) fn statement_text(&self, address: u64) -> Option<String> {
        let placed = self.block_at(address)?;
        let text = String::from_utf8_lossy(self.spelling(placed, self.statement_index(placed, address)?)?);
        text.lines().next().map(str::to_owned)
    }

    fn element_of(&self, directive: &str) -> Option<Type> {
        let has_short_words = self.image.target.custom().is_some_and(|it| it.settings.address_bits <= 16);
        Some(match directive {
            "byte" | "dc.b" => Type::BYTE,
            "word" if has_short_words => Type::signed(16),
            "hword" | "half" | "short" | "2byte" | "dc.w" => Type::signed(16),
            "word" | "long" | "int" | "4byte" | "dc.l" => Type::signed(32),
            "xword" | "dword" | "quad" | "8byte" => Type::signed(64),
            "octa" => Type::unsigned(128),
            "float16" => Type::float(16),
            "float" | "single" => Type::float(32),
            "double" => Type::float(64),
            _ => return None,
        })
    }
}
