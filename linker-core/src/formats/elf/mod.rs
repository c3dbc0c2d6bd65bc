//! Little-endian ELF, in both its widths.

pub(crate) mod attributes;
mod byte_order;
mod read_contents;
mod read_linked;
mod read_object;
pub(crate) mod records;
mod write_object;

use addend_isa::{Arch, Custom, Mode, Target};
use object::read::elf::{FileHeader, Sym};
use object::{LittleEndian as LE, elf};

pub(crate) use byte_order::{in_byte_order, to_little_endian};
pub(crate) use read_contents::read_contents;
pub(crate) use read_linked::{read_image, read_shared};
pub(crate) use read_object::read_object;
pub(super) use write_object::write_object;

use super::{ReadError, text};
use crate::graph::{Binding, BlockKind, Symbol, SymbolFlags, SymbolKind, Visibility};

pub(crate) const MAGIC: &[u8] = b"\x7fELF";
pub(crate) const ARM_EXIDX: BlockKind = BlockKind::Other(0x7000_0001);
/// Build attributes, on Arm and AArch64 alike.
pub(crate) const ATTRIBUTES: BlockKind = BlockKind::Other(0x7000_0003);
pub(crate) const ARM_EABI_5: u32 = 0x0500_0000;
const VARIANT_PCS: u8 = 0x80;

const BLOCK_KINDS: [(BlockKind, elf::SectionType); 5] = [
    (BlockKind::Plain, elf::SHT_PROGBITS),
    (BlockKind::Note, elf::SHT_NOTE),
    (BlockKind::InitArray, elf::SHT_INIT_ARRAY),
    (BlockKind::FiniArray, elf::SHT_FINI_ARRAY),
    (BlockKind::PreinitArray, elf::SHT_PREINIT_ARRAY),
];

const SYMBOL_KINDS: [(SymbolKind, elf::SymbolType); 7] = [
    (SymbolKind::Untyped, elf::STT_NOTYPE),
    (SymbolKind::Data, elf::STT_OBJECT),
    (SymbolKind::Function, elf::STT_FUNC),
    (SymbolKind::Section, elf::STT_SECTION),
    (SymbolKind::File, elf::STT_FILE),
    (SymbolKind::ThreadLocal, elf::STT_TLS),
    (SymbolKind::Indirect, elf::STT_GNU_IFUNC),
];

/// In the order of their numbers.
const VISIBILITIES: [Visibility; 4] =
    [Visibility::Default, Visibility::Internal, Visibility::Hidden, Visibility::Protected];

/// The symbols that mark where code and data begin.
const MAPPING_SYMBOLS: [(Option<Mode>, &str); 4] =
    [(Some(Mode::A64), "$x"), (None, "$d"), (Some(Mode::A32), "$a"), (Some(Mode::T32), "$t")];

pub(crate) fn mapping_symbol(mode: Option<Mode>) -> &'static str {
    let mode = if matches!(mode, Some(Mode::Custom(_))) { Some(Mode::A64) } else { mode };
    MAPPING_SYMBOLS.iter().find(|(known, _)| *known == mode).map_or("$d", |(_, name)| name)
}

fn mapped_mode(name: &[u8], arch: Arch) -> Option<Option<Mode>> {
    if let (Arch::Custom(custom), [b'$', b'x', ..]) = (arch, name) {
        return Some(Some(Mode::Custom(custom)));
    }
    let ([b'$', letter] | [b'$', letter, b'.', ..]) = name else { return None };
    MAPPING_SYMBOLS.iter().find(|(_, known)| known.as_bytes()[1] == *letter).map(|(mode, _)| *mode)
}

pub(crate) fn section_type(kind: BlockKind, zero_fill: bool) -> u32 {
    match kind {
        _ if zero_fill => elf::SHT_NOBITS.0,
        BlockKind::Other(number) => number,
        _ => BLOCK_KINDS.iter().find(|(known, _)| *known == kind).map_or(0, |(_, number)| number.0),
    }
}

fn block_kind(number: elf::SectionType) -> BlockKind {
    match BLOCK_KINDS.iter().find(|(_, known)| *known == number) {
        Some((kind, _)) => *kind,
        None if number == elf::SHT_NOBITS => BlockKind::Plain,
        None => BlockKind::Other(number.0),
    }
}

/// Everything about a symbol but its definition, and its value without the Thumb bit.
fn read_symbol<S: Sym<Endian = LE>>(raw: &S, name: &[u8], arch: Arch) -> (Symbol, u64) {
    let kind =
        SYMBOL_KINDS.iter().find(|(_, known)| *known == raw.st_type()).map_or(SymbolKind::Data, |row| row.0);
    let value: u64 = raw.st_value(LE).into();
    let thumb =
        arch == Arch::Arm && matches!(kind, SymbolKind::Function | SymbolKind::Indirect) && value & 1 == 1;
    let mut flags = SymbolFlags::empty();
    flags.set(SymbolFlags::THUMB, thumb);
    flags.set(SymbolFlags::UNIQUE, raw.st_bind() == elf::STB_GNU_UNIQUE);
    flags.set(SymbolFlags::VARIANT_PCS, raw.st_other().0 & VARIANT_PCS != 0);
    flags.set(SymbolFlags::TEMPORARY, raw.st_bind() == elf::STB_LOCAL && name.starts_with(b".L"));
    let binding = match raw.st_bind() {
        elf::STB_LOCAL => Binding::Local,
        elf::STB_WEAK => Binding::Weak,
        _ => Binding::Global,
    };
    let visibility = VISIBILITIES[usize::from(raw.st_other().0 & 3)];
    let size = raw.st_size(LE).into();
    let symbol = Symbol { name: text(name), size, binding, visibility, kind, flags, ..Symbol::default() };
    (symbol, value - u64::from(thumb))
}

/// The target of a file that says nothing of itself but its architecture.
fn usual_target(arch: Arch) -> Target {
    match arch {
        Arch::AArch64 => Target::default(),
        Arch::Arm => attributes::Attributes::default().target(true),
        Arch::Custom(custom) => Target::described(custom),
    }
}

/// The architecture and the type of an ELF file, which is for `custom` if there is one.
pub(crate) fn identify(data: &[u8], custom: Option<Custom>) -> Result<(Arch, elf::FileType), ReadError> {
    let Some(header) = data.first_chunk::<20>() else {
        return Err(ReadError::corrupt("the ELF header is cut short"));
    };
    if header[5] != elf::ELFDATA2LSB.0 {
        return Err(ReadError("it is big-endian, which is not supported".into()));
    }
    let half = |at: usize| u16::from_le_bytes([header[at], header[at + 1]]);
    let arch = match (elf::Machine(half(18)), elf::FileClass(header[4])) {
        (machine, class) if let Some(custom) = custom => {
            let (own, bits) = (custom.settings.elf_machine, custom.settings.pointer_size() * 8);
            if machine.0 != own {
                return Err(ReadError(format!(
                    "its ELF machine is {}, and that of {custom:?} is {own}",
                    machine.0
                )));
            } else if (class == elf::ELFCLASS64) != (bits == 64) {
                return Err(ReadError(format!(
                    "it is not a {bits}-bit ELF file, as those of {custom:?} are"
                )));
            }
            Arch::Custom(custom)
        }
        (elf::EM_AARCH64, elf::ELFCLASS64) => Arch::AArch64,
        (elf::EM_ARM, elf::ELFCLASS32) => Arch::Arm,
        (elf::EM_AARCH64, _) => {
            return Err(ReadError("it is for AArch64's ILP32, which is not supported".into()));
        }
        (machine, _) => {
            return Err(ReadError(format!("it is for {}, not for Arm or AArch64", machine_name(machine))));
        }
    };
    Ok((arch, elf::FileType(half(16))))
}

fn machine_name(machine: elf::Machine) -> String {
    let name = match machine {
        elf::EM_X86_64 => "x86-64",
        elf::EM_386 => "x86",
        elf::EM_RISCV => "RISC-V",
        elf::EM_MIPS => "MIPS",
        elf::EM_PPC | elf::EM_PPC64 => "PowerPC",
        elf::EM_AVR => "AVR",
        elf::EM_XTENSA => "Xtensa",
        _ => return format!("the ELF machine {}", machine.0),
    };
    name.to_owned()
}

/// The header of a file of either width.
trait Header: FileHeader<Endian = LE> {}
type Header32 = elf::FileHeader32<LE>;
type Header64 = elf::FileHeader64<LE>;
impl Header for Header32 {}
impl Header for Header64 {}
