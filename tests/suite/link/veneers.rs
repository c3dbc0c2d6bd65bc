//! What a veneer may be made of: the processor's own instructions, no data in execute-only code, and landing pads.

use addend_linker_core::Image;

use super::interworking::function;
use super::{A64, EXIT, Program, link, start};

const PURE_TEXT: &str = ".section .text.pure, \"axy\"\n";

fn veneers(image: &Image) -> Vec<(u64, u64)> {
    let named = image.symbols.iter().filter(|symbol| symbol.name.ends_with("_veneer"));
    named.map(|symbol| (symbol.address, symbol.address + symbol.size)).collect()
}

fn veneers_hold_data(image: &Image) -> bool {
    let (veneers, mut data) = (veneers(image), image.modes.iter().filter(|(_, mode)| mode.is_none()));
    assert!(!veneers.is_empty());
    data.any(|(at, _)| veneers.iter().any(|(start, end)| (start..end).contains(&at)))
}

/// Programs in execute-only code that exit with 42, each by way of veneers: a target, flags and a source.
pub fn execute_only_programs() -> Vec<(&'static str, String, String)> {
    let far = ".section .far, \"axy\"\n";
    let classic =
        function("arm", "_start", "mov r0, #2\nbl in_arm\nbl in_thumb\nbl both\nmov r7, #1\nsvc #0")
            + &function("thumb", "both", "mov r4, lr\nbl in_arm\nbl in_thumb\nbx r4")
            + far
            + &function("arm", "in_arm", "add r0, #4\nbx lr")
            + &function("thumb", "in_thumb", "adds r0, #16\nbx lr");
    let wide = start("mov x0, #2\nbl f") + far + "f: add x0, x0, #40\nret";
    let mut programs = Vec::new();
    for place in
        ["-Ttext=0x10000 --section-start=.far=0x3456789c", "-Ttext=0x3456789c --section-start=.far=0x10000"]
    {
        for flags in [place.to_owned(), format!("{place} --pic-veneer")] {
            for (target, source) in
                [("armv4t-linux-gnueabi", &classic), ("armv6-linux-gnueabi", &classic), (A64, &wide)]
            {
                programs.push((target, flags.clone(), format!("{PURE_TEXT}{source}")));
            }
        }
    }
    programs
}

/// Firmware for a Cortex-M0 that calls far ahead and far back, and exits with 0 if no register has suffered.
pub fn execute_only_firmware(flags: &str) -> Program {
    let source = ".section .vectors, \"a\"\n.word 0x20004000, reset\n".to_owned()
        + PURE_TEXT
        + &function(
            "thumb",
            "reset",
            "movs r0, #2\nmovs r1, #30\nmov r4, sp\nbl in_ram\ncmp r4, sp\nbne 1f\nsubs r0, #42\nbne 1f\n\
            movs r0, #0x18\nmovs r1, #2\nlsls r1, #16\nadds r1, #0x26\nbkpt 0xab\n1: movs r0, #0x18\nbkpt 0xab",
        )
        + &function("thumb", "in_flash", "adds r0, r1\nbx lr")
        + ".section .ram, \"axy\"\n"
        + &function("thumb", "in_ram", "push {lr}\nbl in_flash\nadds r0, #10\npop {pc}");
    let script = "ENTRY(reset) SECTIONS { .vectors 0 : { *(.vectors) } .text 0x1234 : { *(.text*) } .ram 0x20001abc : { *(.ram) } }";
    link("thumbv6m-none-eabi", flags, &[("a.s", &source), ("link.ld", script)])
}

#[test]
fn a_veneer_in_execute_only_code_holds_no_data() {
    let hosted = execute_only_programs().into_iter();
    let hosted = hosted.map(|(target, flags, source)| (link(target, &flags, &[("a.s", &source)]), 42));
    for (program, status) in hosted.chain(["", "--pic-veneer"].map(|flags| (execute_only_firmware(flags), 0)))
    {
        assert_eq!((veneers_hold_data(&program.image()), program.run()), (false, status));
    }
}

#[test]
fn execute_only_code_reaches_any_64_bit_address() {
    let source = PURE_TEXT.to_owned() + ".global _start\n_start: b f";
    let script = "f = 0xfedcba9876543210; SECTIONS { .text 0x1000 : { *(.text*) } }";
    let program = link(A64, "", &[("a.s", &source), ("link.ld", script)]);
    let quarters = [0, 4, 8, 12].map(|at| program.word_at(veneers(&program.image())[0].0 + at) >> 5 & 0xffff);
    assert_eq!(quarters, [0x3210, 0x7654, 0xba98, 0xfedc]);
}

#[test]
fn data_from_a_script_makes_execute_only_code_readable() {
    let is_readable = |data: &str| {
        let script = format!("SECTIONS {{ .text 0x10000 : {{ *(.text*) {data} }} }}");
        link(A64, "", &[("a.s", &(PURE_TEXT.to_owned() + &start(""))), ("link.ld", &script)]).image().segments
            [0]
        .read
    };
    assert_eq!([is_readable(""), is_readable("LONG(1)")], [false, true]);
}

/// A program for Armv4 that exits with 42.
pub fn without_thumb(section: &str, flags: &str, back: &str) -> Program {
    let source = format!(
        "{section}.global _start\n_start: mov r0, #2\nbl f\nmov r7, #1\nsvc #0\n.section .far, \"ax\"\nf: add r0, #40\n{back}"
    );
    link("armv4-linux-gnueabi", &format!("--section-start=.far=0x8000000 {flags}"), &[("a.s", &source)])
}

#[test]
fn a_veneer_for_armv4_has_no_bx() {
    for (section, flags) in [("", ""), ("", "--pic-veneer"), (PURE_TEXT, ""), (PURE_TEXT, "--pic-veneer")] {
        let program = without_thumb(section, flags, "mov pc, lr");
        let (start, end) = veneers(&program.image())[0];
        let has_bx = (start..end).step_by(4).any(|at| program.word_at(at) & 0x0fff_fff0 == 0x012f_ff10);
        assert_eq!((has_bx, program.run()), (false, 42), "{section} {flags}");
    }
}

#[test]
fn a_marked_bx_is_replaced_on_request() {
    let word = |flags| without_thumb("", flags, ".reloc ., R_ARM_V4BX\n.inst 0x112fff1e").word_at(0x800_0004);
    // bxne lr; movne pc, lr
    assert_eq!([word(""), word("--fix-v4bx")], [0x112f_ff1e, 0x11a0_f00e]);
}

pub const BTI_NOTE: &str = ".section .note.gnu.property, \"a\", %note\n.balign 8\n.word 4, 16, 5\n.asciz \"GNU\"\n.word 0xc0000000, 4, 1, 0\n.text\n";

/// A program that is marked for branch target identification, and exits with 63 after far calls of every kind.
pub fn guarded_program(flags: &str) -> Program {
    let calls = "bti c\nmov x0, #0\nbl bare\nbl guarded\nbl signed\nbl guarded + 12\nbl by_script\nbl tail";
    let main = format!("{BTI_NOTE}.global _start\n_start: {calls}{EXIT}tail: b bare");
    let far = BTI_NOTE.to_owned()
        + ".section .far, \"ax\"\n.global bare, guarded, signed\nbare: add x0, x0, #1\nret\nguarded: bti c\nadd x0, x0, #2\nret\n\
        add x0, x0, #8\nret\nsigned: paciasp\nadd x0, x0, #4\nautiasp\nret\n.section .last, \"ax\"\nadd x0, x0, #47\nret";
    let script = "SECTIONS { . = 0x400000 + SIZEOF_HEADERS; .note : { *(.note*) } .text : { *(.text) } \
        .far 0x20000000 : { *(.far) by_script = .; *(.last) } }";
    link(A64, flags, &[("a.s", &main), ("b.s", &far), ("link.ld", script)])
}

#[test]
fn a_veneer_keeps_branch_target_identification_by_landing_on_a_pad() {
    for flags in ["", "--pic-veneer"] {
        let program = guarded_program(flags);
        let image = program.image();
        let pads: Vec<_> = image.symbols.iter().filter(|it| it.name.ends_with("_landing_pad")).collect();
        let names: Vec<_> = pads.iter().map(|pad| pad.name.as_str()).collect();
        assert_eq!(names, ["__bare_landing_pad", "__guarded_landing_pad", "__by_script_landing_pad"]);
        assert!(pads.iter().all(|pad| program.word_at(pad.address) == 0xd503_245f));
        assert_eq!((program.word_at(image.section(".note").unwrap().address + 24), program.run()), (1, 63));
    }
}

#[test]
fn overlays_do_not_share_a_veneer() {
    let source =
        start("") + ".section .one, \"ax\"\nb f\n.section .two, \"ax\"\nb f\n.section .far, \"ax\"\nf: ret";
    let script = "SECTIONS { .text 0x1000 : { *(.text) } OVERLAY 0x2000 : AT(0x3000) { .one { *(.one) } .two { *(.two) } } \
        .far 0x20000000 : AT(0x20000000) { *(.far) } }";
    let image = link(A64, "", &[("a.s", &source), ("link.ld", script)]).image();
    assert_eq!(image.section(".one").unwrap().data, image.section(".two").unwrap().data);
    assert_eq!(veneers(&image).len(), 2);
}
