//! The files that a link writes.

use addend_linker_core::OutputFormat;
use expect_test::expect;
use object::{Object, ObjectSection};

use super::{CORTEX_M, Program, WINDOWS, link};

fn firmware(placement: &str) -> Program {
    let source = ".global reset\n.thumb_func\nreset: b .\nnop\n.data\n.global value\nvalue: .word 0x11223344\n.bss\n.space 64";
    let script = format!(
        "ENTRY(reset) SECTIONS {{ .text 0x0800fffe : {{ *(.text) }} .data 0x20000000 : {placement} {{ *(.data) }} }}"
    );
    link(CORTEX_M, "--uf2-family=0x57755a57", &[("a.s", source), ("link.ld", &script)])
}

#[test]
fn firmware_formats_hold_the_stored_bytes() {
    let program = firmware("AT(0x08010004)");
    let write = |format| program.linked.write(format).unwrap();
    let text = |format| String::from_utf8(write(format)).unwrap().replace('\r', "");
    assert_eq!(write(OutputFormat::Binary), [0xfe, 0xe7, 0x00, 0xbf, 0, 0, 0x44, 0x33, 0x22, 0x11]);
    expect![[r#"
        :020000040800F2
        :02FFFE00FEE71C
        :020000040801F1
        :0200000000BF3F
        :04000400443322114E
        :040000050800FFFFF1
        :00000001FF
    "#]]
    .assert_eq(&text(OutputFormat::IntelHex));
    expect![[r#"
        S0030000FC
        S3090800FFFEFEE700BF4D
        S30908010004443322113F
        S7050800FFFFF4
    "#]]
    .assert_eq(&text(OutputFormat::SRecord));
    expect![[r#"
        Sections

         Address   Stored     Size Align Name
        0800fffe 0800fffe        4     2 .text
        0800fffe 0800fffe        4     2     a.s:(.text)
        0800fffe 0800fffe                        reset
        20000000 08010004        4     1 .data
        20000000 08010004        4     1     a.s:(.data)
        20000000 08010004                        value
        20000004 08010008       40     1 .bss
        20000004 08010008       40     1     a.s:(.bss)
        00000000 00000000       1b     1 .ARM.attributes
        00000000 00000000       1b     1     a.s:(.ARM.attributes)
    "#]]
    .assert_eq(&text(OutputFormat::Map));
    let uf2 = write(OutputFormat::Uf2);
    let words = |at: usize| {
        uf2[at..at + 32].as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect::<Vec<_>>()
    };
    assert_eq!(words(512), [0x0a32_4655, 0x9e5d_5157, 0x2000, 0x0801_0000, 256, 1, 2, 0x5775_5a57]);
    assert_eq!((uf2.len(), &uf2[544..552]), (1024, &[0x00, 0xbf, 0, 0, 0x44, 0x33, 0x22, 0x11][..]));
}

#[test]
fn a_flat_file_that_spans_two_memories_is_refused() {
    expect!["`.text` is stored at 0x800fffe and `.data` at 0x20000000, too far apart for a flat file: give `.data` a load address with `AT>`, or write Intel HEX"].assert_eq(&firmware("").linked.write(OutputFormat::Binary).unwrap_err().0);
}

#[test]
fn a_windows_program_has_its_pages_and_base_relocations() {
    let source = ".global mainCRTStartup, table\nmainCRTStartup: adrp x0, table+8\nldr x0, [x0, :lo12:table+8]\nret\n.data\n.balign 8\n.space 4088\ntable: .quad 0, mainCRTStartup";
    let program = link(WINDOWS, "", &[("a.s", source)]);
    let bytes = program.linked.write(OutputFormat::Native).unwrap();
    let file = object::File::parse(&bytes[..]).unwrap();
    let data = |name| file.section_by_name(name).unwrap().data().unwrap();
    assert_eq!((file.entry(), program.address("table")), (0x1_4000_1000, 0x1_4000_2ff8));
    // The addend crosses into the next page: two pages on, at offset 0.
    assert_eq!(data(".text")[..8], [0xd000_0000u32, 0xf940_0000].map(u32::to_le_bytes).concat());
    assert_eq!(data(".reloc"), [0, 0x30, 0, 0, 12, 0, 0, 0, 0, 0xa0, 0, 0]);
}

#[test]
fn the_header_of_the_program_properties_covers_them_alone_and_embedded_data_keeps_them() {
    use object::read::elf::{ElfFile64, ProgramHeader};
    use object::{LittleEndian as LE, elf};
    let source = super::veneers::BTI_NOTE.to_owned() + &super::start("");
    let script =
        "SECTIONS { .text 0x400000 : { *(.text) } .note : { *(.note.gnu.build-id) *(.note.gnu.property) } }";
    let project =
        super::with_objects(super::A64, &[("a.s", &source), ("link.ld", script), ("blob", "bytes")]);
    super::succeed(&project, "link --build-id -T link.ld a.o -b binary blob -o program");
    let bytes = project.read("program");
    let file = ElfFile64::<LE>::parse(&bytes[..]).unwrap();
    let header = file.elf_program_headers().iter().find(|it| it.p_type(LE) == elf::PT_GNU_PROPERTY).unwrap();
    let note = [4, 16, 5, u32::from_le_bytes(*b"GNU\0"), 0xc000_0000, 4, 1, 0].map(u32::to_le_bytes).concat();
    assert_eq!(header.data(LE, &bytes[..]).unwrap(), note);
}
