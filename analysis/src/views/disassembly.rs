//! The definitions that only a binary input has, as text to read.

use addend_linker_core::inspect::{self, quoted};
use addend_syntax::FileId;
use smol_str::SmolStr;

use crate::model::unit::name_hash;
use crate::{Cursor, Language, Snapshot};

/// How much of one symbol is shown.
const MAX_BYTES: u64 = 256 << 10;

impl Snapshot {
    /// The line of [`Snapshot::disassembly`] that has the symbol's label.
    pub const DISASSEMBLY_LABEL_LINE: u32 = 2;

    /// The binary input that defines the name at the cursor, and the name, where no source file does.
    pub fn binary_definition(&self, cursor: Cursor) -> Option<(FileId, SmolStr)> {
        let name = self.name_at(cursor).filter(|name| name.is_linked)?.text;
        let definers = self.definers(cursor.file, &name);
        let binary = *definers.iter().find(|file| self.language(**file) == Some(Language::Binary))?;
        let mut units = self.model().units_of(cursor.file);
        let is_own = units.any(|unit| unit.interface().exports.contains(&(name_hash(&name), false)));
        let is_in_source = is_own || self.definitions(cursor).iter().any(|span| span.file != cursor.file);
        (!is_in_source).then_some((binary, name))
    }

    pub fn disassembly(&self, file: FileId, name: &str) -> Result<String, String> {
        let document = self.document(file).ok_or_else(|| format!("cannot read {}", file.name()))?;
        let parts = inspect::read(document.source())
            .map_err(|error| format!("cannot read {}: {error}", file.name()))?;
        let symbols = parts.iter().flat_map(|part| part.symbols().map(move |symbol| (part, symbol)));
        let defined =
            symbols.filter(|(_, symbol)| symbol.name == name && crate::model::unit::is_export(symbol));
        let (part, symbol) =
            { defined }.next().ok_or_else(|| format!("{} does not define `{name}`", file.name()))?;

        let folder = crate::paths::folder(file).display().to_string();
        let source = part
            .object
            .name
            .strip_prefix(&folder)
            .unwrap_or(&part.object.name)
            .trim_start_matches(['/', '\\']);
        let mut text = format!(
            "// {}: {} for {}\n\n{}:\n",
            source.escape_debug(),
            part.format,
            part.object.target,
            quoted(name)
        );
        let Some((block, range)) = part.extent(symbol) else {
            return Ok(text + &format!("// It has no bytes here: {:?}\n", symbol.definition));
        };
        let end = range.end.min(range.start.saturating_add(MAX_BYTES));
        for (index, row) in part.rows(block, range.start..end).iter().enumerate() {
            for label in row.labels.iter().filter(|_| index > 0) {
                text += &format!("{}:\n", quoted(&part.object.symbol(label.symbol).name));
            }
            row.write(&mut text);
        }
        if end < range.end {
            text +=
                &format!("// … and {} more, which `addend inspect` shows\n", super::size(range.end - end));
        }
        Ok(text)
    }
}
