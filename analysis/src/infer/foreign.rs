//! The words, in a file or in its path, that belong to other processors and other assemblers.

use std::sync::LazyLock;

use addend_isa::Arch;
use rustc_hash::FxHashMap;
use smol_str::StrExt;

use super::evidence::Dialect;

pub(super) const UNNAMED: &str = "another processor";

/// Mnemonics and directives that Arm's GNU syntax lacks.
const WORDS: &[(&str, &str)] = &[
    (
        "armasm",
        "area export import preserve8 require8 dcd dcb dcw endp proc rseg pubweak module public thumb code",
    ),
    ("x86", ".intel_syntax .att_syntax .code64 movq movl pushq popq leaq lea xorl retq int syscall"),
    ("x86", "%macro %define %include %if db dw dd dq resb segment bits"),
    ("RISC-V", ".option addi addiw auipc jal jalr lui ecall beqz bnez csrr csrw lw sw sd mv slli srli"),
    ("PowerPC", ".abiversion lwz stw stwu stdu mflr mtlr mtctr bctr bctrl lis"),
    (UNNAMED, "jmp jne jz jnz .functype ldi rjmp rcall reti lda sta jsr rts l32i s32i stmg lmg"),
];

/// Whose mnemonic or directive `word` is, if it is known not to be ours.
pub(super) fn owner(word: &str) -> Option<&'static str> {
    static OWNERS: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
        WORDS.iter().flat_map(|(name, words)| words.split(' ').map(|word| (word, *name))).collect()
    });
    let word = word.to_ascii_lowercase_smolstr();
    // OpenRISC's prefix, and the size suffix of the 68000, SuperH and RX.
    let has_affix = word.starts_with("l.") || word.ends_with(".l") && !word.starts_with('.');
    OWNERS.get(&*word).copied().or(has_affix.then_some(UNNAMED))
}

/// What one part of a path says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Named {
    Surely(Dialect),
    /// Arm, of either width.
    Arm,
    /// A processor's name that is also an ordinary word.
    PerhapsForeign,
}

impl Named {
    pub fn of(part: &str) -> Option<Named> {
        const ORDINARY: &str = "sh sh2 sh4 arc alpha power vax cris rx spu ve tile";
        let part = part.to_ascii_lowercase().replace("risc-v", "riscv").replace("arc_", "arcv2_");
        let words = || part.split(['-', '_', '.', ' ']);
        let named = words().filter_map(Named::of_word).min_by_key(|named| match named {
            Named::Surely(Dialect::Arm(_)) => 0,
            Named::Arm => 1,
            _ => 2,
        });
        named.or(ORDINARY.split(' ').any(|word| word == part).then_some(Named::PerhapsForeign))
    }

    fn of_word(word: &str) -> Option<Named> {
        const FAMILIES: &[(&str, &str)] = &[
            ("x86", "x86 i386 i686 amd64"),
            ("RISC-V", "riscv rv32 rv64"),
            ("PowerPC", "powerpc ppc"),
            (UNNAMED, "mips s390 sparc loongarch xtensa microblaze nios or1k openrisc m68k coldfire hppa"),
            (UNNAMED, "parisc ia64 hexagon csky msp430 rl78 rxv arcv avr z80 wasm"),
        ];
        let family = FAMILIES.iter().find(|(_, starts)| starts.split(' ').any(|it| word.starts_with(it)));
        Some(match word {
            "aarch64" | "arm64" | "a64" => Named::Surely(Dialect::Arm(Arch::AArch64)),
            "aarch32" | "arm32" | "a32" | "armv7" | "thumb" => Named::Surely(Dialect::Arm(Arch::Arm)),
            "arm" | "cortex" => Named::Arm,
            _ => Named::Surely(Dialect::Foreign(family?.0)),
        })
    }

    pub fn is_foreign(self) -> bool {
        matches!(self, Named::Surely(Dialect::Foreign(_)) | Named::PerhapsForeign)
    }
}

/// Whether a linker script says that its output is for a processor other than Arm.
pub(super) fn is_script_for_another(text: &str) -> bool {
    let commands =
        ["OUTPUT_ARCH", "OUTPUT_FORMAT"].into_iter().flat_map(|command| text.split(command).skip(1));
    let mut names = commands
        .filter_map(|rest| {
            Some(rest.trim_start().strip_prefix('(')?.split([')', ',']).next()?.trim().trim_matches('"'))
        })
        .peekable();
    // One in capitals is a macro.
    let is_another = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_lowercase())
            && !["arm", "aarch64", "binary", "ihex", "srec"].iter().any(|it| name.contains(it))
    };
    names.peek().is_some() && names.all(is_another)
}
