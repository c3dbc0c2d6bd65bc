//! Writes `.debug_line`: from `.loc` where the file has any, or else under `-g` for the assembly text itself.
//!
//! It is version 5 if the file gives a `.file 0`, as a compiler does for DWARF 5, and otherwise version 4.

use std::collections::BTreeMap;

use addend_isa::Format;
use addend_syntax::{FileId, LineIndex, Loc, Via};
use rustc_hash::FxHashMap;

use super::line::{File, Row};
use crate::assembler::Assembler;
use crate::leb128::{push_signed, push_unsigned};
use crate::sections::{Position, SectionId};

const LINE_BASE: i64 = -5;
const LINE_RANGE: u64 = 14;
/// How many operands each standard opcode takes. The special opcodes start after them.
const OPERAND_COUNTS: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];
const OPCODE_BASE: u64 = OPERAND_COUNTS.len() as u64 + 1;

const ADVANCE_PC: u8 = 2;
const ADVANCE_LINE: u8 = 3;
const SET_FILE: u8 = 4;
const SET_COLUMN: u8 = 5;
const NEGATE_STATEMENT: u8 = 6;
const SET_BASIC_BLOCK: u8 = 7;
const SET_PROLOGUE_END: u8 = 10;
const SET_EPILOGUE_BEGIN: u8 = 11;
const SET_ISA: u8 = 12;
const END_SEQUENCE: u8 = 1;
const SET_ADDRESS: u8 = 2;
const SET_DISCRIMINATOR: u8 = 4;

impl Assembler<'_> {
    pub(super) fn write_line_table(&mut self) {
        let describes_itself = self.lines.files.is_empty() && !self.own_lines.is_empty();
        if describes_itself {
            self.rows_from_own_lines();
        }
        if self.lines.files.is_empty() || self.format == Format::MachO {
            return;
        }
        let mut sequences: BTreeMap<SectionId, Vec<(u64, Row)>> = BTreeMap::new();
        for (position, row) in std::mem::take(&mut self.lines.rows) {
            sequences
                .entry(self.sections.section_of(position))
                .or_default()
                .push((self.sections.address(position), row));
        }
        let section = self.conventional_section(".debug_line", Loc::default());
        self.sections.switch_to_end(section);
        let table = self.sections.here();
        self.with_length(|this| {
            this.write_line_header();
            for (&section, rows) in &mut sequences {
                rows.sort_by_key(|row| row.0);
                this.write_sequence(section, rows);
            }
        });
        if describes_itself {
            self.write_compile_unit(table, &sequences.into_keys().collect::<Vec<_>>());
        }
    }

    /// An instruction from a macro belongs to the line that called it, and one from a repeat to its own.
    fn rows_from_own_lines(&mut self) {
        let mut files: FxHashMap<FileId, (u32, LineIndex)> = FxHashMap::default();
        let mut last: Option<(Position, u32, u32)> = None;
        for (position, loc) in std::mem::take(&mut self.own_lines) {
            let frames = self.sources.frames(loc);
            let call = frames.iter().rposition(|frame| matches!(frame.via, Some(Via::Macro(_))));
            let span = frames[call.map_or(0, |index| index + 1)].span;
            let (file, lines) = files.entry(span.file).or_insert_with(|| {
                let number = self.lines.files.len() as u32 + 1;
                let name = span.file.path().as_os_str().as_encoded_bytes().to_vec();
                self.lines.files.insert(number, File { name, ..File::default() });
                let text = self.sources.file(span.file).map(|file| &file.text[..]);
                (number, LineIndex::new(text.unwrap_or_default()))
            });
            let line = lines.position(span.start).line + 1;
            if last
                .replace((position, *file, line))
                .is_none_or(|it| (it.0.stream, it.1, it.2) != (position.stream, *file, line))
            {
                self.lines.rows.push((position, Row { file: *file, line, ..Row::default() }));
            }
        }
    }

    fn write_line_header(&mut self) {
        let files = std::mem::take(&mut self.lines.files);
        let is_version_5 = files.contains_key(&0);
        self.emit_integer(if is_version_5 { 5 } else { 4 }, 2);
        if is_version_5 {
            self.emit(&[self.target.pointer_size(), 0]);
        }
        self.with_length(|this| {
            this.emit(&[1, 1, 1, LINE_BASE as u8, LINE_RANGE as u8, OPCODE_BASE as u8]);
            this.emit(&OPERAND_COUNTS);
            this.emit(&file_tables(&files, is_version_5));
        });
        self.lines.files = files;
    }

    fn write_sequence(&mut self, section: SectionId, rows: &[(u64, Row)]) {
        self.emit(&[0, 1 + self.target.pointer_size(), SET_ADDRESS]);
        self.emit_address(self.sections.start_of(section));
        let (mut address, mut last) = (0, Row { file: 1, line: 1, ..Row::default() });
        let mut program = Vec::new();
        for &(next, row) in rows {
            push_row(&mut program, &last, &row, next - address);
            (address, last) = (next, row);
        }
        program.push(ADVANCE_PC);
        push_unsigned(&mut program, self.sections.size(section).saturating_sub(address));
        program.extend([0, 1, END_SEQUENCE]);
        self.emit(&program);
    }
}

fn push_row(program: &mut Vec<u8>, last: &Row, row: &Row, distance: u64) {
    let settings = [
        (SET_FILE, last.file, row.file),
        (SET_COLUMN, last.column, row.column),
        (SET_ISA, last.isa.into(), row.isa.into()),
    ];
    for (opcode, _, value) in settings.into_iter().filter(|(_, old, new)| old != new) {
        program.push(opcode);
        push_unsigned(program, value.into());
    }
    if row.discriminator != 0 {
        let operand = crate::leb128::encode(row.discriminator.into(), false, 0);
        program.extend([0, 1 + operand.len() as u8, SET_DISCRIMINATOR]);
        program.extend(operand);
    }
    let flags = [
        (NEGATE_STATEMENT, last.is_not_statement != row.is_not_statement),
        (SET_BASIC_BLOCK, row.starts_block),
        (SET_PROLOGUE_END, row.ends_prologue),
        (SET_EPILOGUE_BEGIN, row.starts_epilogue),
    ];
    program.extend(flags.iter().filter(|flag| flag.1).map(|flag| flag.0));
    let mut lines = i64::from(row.line) - i64::from(last.line);
    if !(0..LINE_RANGE as i64).contains(&(lines - LINE_BASE)) {
        program.push(ADVANCE_LINE);
        push_signed(program, std::mem::take(&mut lines));
    }
    let special = OPCODE_BASE + (lines - LINE_BASE) as u64;
    match u8::try_from(special + LINE_RANGE * distance) {
        Ok(opcode) => program.push(opcode),
        Err(_) => {
            program.push(ADVANCE_PC);
            push_unsigned(program, distance);
            program.push(special as u8);
        }
    }
}

/// The folders and files of a header. Folder 0 is where the compiler ran, and only version 5 lists it.
fn file_tables(files: &BTreeMap<u32, File>, is_version_5: bool) -> Vec<u8> {
    const PATH_AS_STRING: [u8; 2] = [1, 0x08];
    const FOLDER_AS_NUMBER: [u8; 2] = [2, 0x0f];
    const MD5_AS_16_BYTES: [u8; 2] = [5, 0x1e];
    let mut folders = vec![files.get(&0).map_or(&[][..], |file| &file.folder)];
    let mut numbers = FxHashMap::from_iter([(folders[0], 0), (&[][..], 0)]);
    let has_md5 = is_version_5 && files.values().all(|file| file.md5.is_some());
    let unused = File { name: b"?".to_vec(), md5: Some(0), ..File::default() };
    let last = files.keys().next_back().copied().unwrap_or(0);
    let mut entries = Vec::new();
    for number in u32::from(!is_version_5)..=last {
        let file = files.get(&number).filter(|file| !file.name.is_empty()).unwrap_or(&unused);
        let folder = *numbers.entry(&file.folder).or_insert_with(|| {
            folders.push(&file.folder);
            folders.len() as u64 - 1
        });
        entries.extend(file.name.iter().chain(&[0]));
        push_unsigned(&mut entries, folder);
        match file.md5.filter(|_| has_md5) {
            Some(md5) => entries.extend(md5.to_be_bytes()),
            None if !is_version_5 => entries.extend([0, 0]),
            None => {}
        }
    }
    let names = folders.iter().skip(usize::from(!is_version_5)).flat_map(|folder| folder.iter().chain(&[0]));
    if !is_version_5 {
        return names.chain(&[0]).chain(&entries).chain(&[0]).copied().collect();
    }
    let mut tables = [&[1][..], &PATH_AS_STRING].concat();
    push_unsigned(&mut tables, folders.len() as u64);
    tables.extend(names);
    let formats = &[PATH_AS_STRING, FOLDER_AS_NUMBER, MD5_AS_16_BYTES][..2 + usize::from(has_md5)];
    tables.push(formats.len() as u8);
    tables.extend(formats.as_flattened());
    push_unsigned(&mut tables, u64::from(last) + 1);
    tables.extend(entries);
    tables
}
