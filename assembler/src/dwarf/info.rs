//! Under `-g`, the one compile unit that leads a debugger to the line table.

use addend_syntax::Loc;

use crate::assembler::Assembler;
use crate::sections::{Position, SectionId};

const LANGUAGE_ASSEMBLY: u64 = 0x8001;

/// One abbreviation, for a compile unit with no children. Each pair is an attribute and its form.
#[rustfmt::skip]
const ABBREVIATIONS: &[u8] = &[
    1, 0x11, 0,
    0x10, 0x17, // The line table, as an offset.
    0x11, 0x01, // The base of the ranges, as an address.
    0x55, 0x17, // The ranges, as an offset.
    0x03, 0x08, // The name, as a string.
    0x1b, 0x08, // The working folder, as a string.
    0x25, 0x08, // The producer, as a string.
    0x13, 0x05, // The language, in two bytes.
    0, 0, 0,
];

impl Assembler<'_> {
    pub(super) fn write_compile_unit(&mut self, line_table: Position, code: &[SectionId]) {
        let pointer_size = self.target.pointer_size();
        let abbreviations = self.continue_section(".debug_abbrev");
        self.emit(ABBREVIATIONS);

        let ranges = self.continue_section(".debug_ranges");
        for &section in code {
            self.emit_address(self.sections.start_of(section));
            let end = self.at_end_of(section, |this| this.sections.here());
            self.emit_address(end);
        }
        self.emit(&[0; 16][..2 * usize::from(pointer_size)]);

        self.continue_section(".debug_info");
        self.with_length(|this| {
            this.emit_integer(4, 2);
            this.emit_section_offset(abbreviations);
            this.emit(&[pointer_size, 1]);
            this.emit_section_offset(line_table);
            this.emit_integer(0, pointer_size);
            this.emit_section_offset(ranges);
            this.emit_string(this.sources.root().id.path().as_os_str().as_encoded_bytes());
            this.emit_string(std::env::current_dir().unwrap_or_default().as_os_str().as_encoded_bytes());
            this.emit_string(concat!("addend ", env!("CARGO_PKG_VERSION")).as_bytes());
            this.emit_integer(LANGUAGE_ASSEMBLY, 2);
        });
    }

    fn continue_section(&mut self, name: &str) -> Position {
        let section = self.conventional_section(name, Loc::default());
        self.sections.switch_to_end(section);
        self.sections.here()
    }
}
