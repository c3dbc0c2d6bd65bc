//! The lines of code that somebody else compiled, from its DWARF line tables.

use std::path::{Path, PathBuf};

use addend_analysis::paths;
use addend_linker_core::Image;
use addend_linker_core::graph::BlockFlags;
use addend_syntax::FileId;
use gimli::{ColumnType, Dwarf, EndianSlice, LittleEndian, UnitRef};
use rustc_hash::FxHashMap;

use super::lines::{Level, Place, Statement};

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// By address. Lines of files that are not on this machine are left out, and so is a damaged table's rest.
pub(super) fn statements(image: &Image, folder: &Path) -> Vec<Statement> {
    let section = |id: gimli::SectionId| {
        let data = image.section(id.name()).map_or(&[][..], |section| &section.data);
        Ok::<_, std::convert::Infallible>(Reader::new(data, LittleEndian))
    };
    let Ok(dwarf) = Dwarf::load(section);
    let (mut statements, mut headers) = (Vec::new(), dwarf.units());
    while let Ok(Some(header)) = headers.next() {
        if let Ok(unit) = dwarf.unit(header) {
            read_unit(unit.unit_ref(&dwarf), folder, &mut statements);
        }
    }
    // The lines of a function that the linker dropped are left at or near address zero.
    let code: Vec<_> = image.sections.iter().filter(|it| it.flags.contains(BlockFlags::EXECUTE)).collect();
    statements.retain(|row| code.iter().any(|it| row.range.start.wrapping_sub(it.address) < it.size));
    statements.sort_by_key(|row| row.range.start);
    statements
}

fn read_unit(unit: UnitRef<Reader>, folder: &Path, statements: &mut Vec<Statement>) {
    let Some(mut rows) = unit.line_program.clone().map(|program| program.rows()) else { return };
    let mut files: FxHashMap<u64, Option<FileId>> = FxHashMap::default();
    let (mut open, mut last_begun): (Option<(u64, Place, bool)>, Option<Place>) = (None, None);
    while let Ok(Some((header, row))) = rows.next_row() {
        let mut is_recommended = row.is_stmt();
        match open.take() {
            Some((start, place, is_start)) if start < row.address() => {
                let is_new = is_start && !last_begun.is_some_and(|last| last.is_on_line_of(place));
                last_begun = if is_new { Some(place) } else { last_begun };
                let levels = [Level { place, within: None }].into();
                statements.push(Statement { range: start..row.address(), levels, begins: (!is_new).into() });
            }
            // Of several rows at one address, the last describes the instruction.
            Some((_, _, is_start)) => is_recommended |= is_start,
            None => {}
        }
        if row.end_sequence() {
            last_begun = None;
            continue;
        }
        let find = || {
            let entry = row.file(header)?;
            let text = |name| Some(PathBuf::from(&*unit.attr_string(name).ok()?.to_string_lossy()));
            let compiled_in =
                unit.comp_dir.map(|dir| PathBuf::from(&*dir.to_string_lossy())).unwrap_or_default();
            let within = entry.directory(header).and_then(text).unwrap_or_default();
            locate(folder, &compiled_in.join(within).join(text(entry.path_name())?))
        };
        let file = *files.entry(row.file_index()).or_insert_with(find);
        let column = if let ColumnType::Column(column) = row.column() { column.get() as u32 } else { 0 };
        open = match (file, row.line()) {
            (Some(file), Some(line)) => {
                let place = Place { file, line: (line.get() - 1) as u32, column: column.saturating_sub(1) };
                Some((row.address(), place, is_recommended))
            }
            // Line zero is code that the compiler made up: it goes with the line before.
            (Some(_), None) => last_begun.map(|place| (row.address(), place, false)),
            (None, _) => None,
        };
    }
}

/// Where the file was, or for a program that was built elsewhere, the longest end of that path in `folder`.
fn locate(folder: &Path, path: &Path) -> Option<FileId> {
    let ends = (0..path.components().count())
        .map(|skipped| folder.join(path.iter().skip(skipped).collect::<PathBuf>()));
    ends.into_iter().find(|path| path.is_file()).map(paths::file_id)
}
