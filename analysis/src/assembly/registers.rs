//! What the procedure call standards, AAPCS64 and AAPCS32, use each register for.

use addend_isa::uop::Slot;
use addend_isa::{Arch, Custom, Os, Target};

const SAVED: &str = "A function that changes it has to restore it before it returns.";
const SCRATCH: &str = "Scratch: any call may change it.";
const LINK: &str =
    "The link register: a call puts the return address here, so a function that calls has to save it.";

pub(super) fn role(target: &Target, name: &str) -> Option<String> {
    let name = name.to_ascii_lowercase();
    match target.arch {
        Arch::AArch64 => role_64(target, &name),
        Arch::Arm => role_32(target, &name),
        Arch::Custom(custom) => described_role(custom, &name),
    }
}

fn described_role(custom: Custom, name: &str) -> Option<String> {
    let (register, convention) = (custom.state.register(name)?, &custom.convention);
    let place = |slots: &[Slot]| slots.iter().position(|slot| *slot == register.slot).map(|index| index + 1);
    let roles = [
        Some(format!("{} bits.", register.bits)),
        register.is_zero.then(|| "Always 0.".to_owned()),
        place(convention.stack.as_slice()).map(|_| "The stack pointer.".to_owned()),
        place(convention.link.as_slice()).map(|_| LINK.to_owned()),
        place(&convention.arguments).map(|number| format!("Argument {number}.")),
        place(&convention.results).map(|number| format!("Result {number}.")),
        place(&convention.saved).map(|_| SAVED.to_owned()),
    ];
    Some(roles.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

fn numbered(name: &str) -> Option<(&str, u32)> {
    let (prefix, digits) = name.split_at_checked(1)?;
    Some((prefix, digits.parse().ok()?))
}

fn role_64(target: &Target, name: &str) -> Option<String> {
    let (prefix, number) = match name {
        "sp" | "wsp" => return Some(
            "The stack pointer. It has to be a multiple of 16 at a call, and whenever it addresses memory."
                .into(),
        ),
        "xzr" | "wzr" => {
            return Some("The zero register: it reads as 0, and discards what is written to it.".into());
        }
        "fp" => ("x", 29),
        "lr" => ("x", 30),
        "ip0" => ("x", 16),
        "ip1" => ("x", 17),
        _ => numbered(name)?,
    };
    let part = match prefix {
        "w" => format!("The low 32 bits of `x{number}`; writing it clears the rest. "),
        "b" | "h" | "s" | "d" => format!("The low {} bits of `v{number}`. ", 8 << "bhsd".find(prefix)?),
        _ => String::new(),
    };
    let role = match (prefix, number) {
        ("x" | "w", 0) => format!("Argument 1, and the result. {SCRATCH}"),
        ("x" | "w", 1..8) => format!("Argument {}. {SCRATCH}", number + 1),
        ("x" | "w", 8) if target.os == Os::Linux => {
            format!("The address for a large result, and the number of a system call. {SCRATCH}")
        }
        ("x" | "w", 8) => format!("The address for a large result. {SCRATCH}"),
        ("x" | "w", 9..16) => SCRATCH.into(),
        ("x" | "w", 16 | 17) => {
            "Scratch, which a linker's veneer may change even on the way to a function.".into()
        }
        ("x" | "w", 18) if matches!(target.os, Os::Windows | Os::Apple) => {
            "Reserved by the operating system: do not use it.".into()
        }
        ("x" | "w", 18) => {
            "The platform register. It is scratch here, but Windows, Apple's systems and Android reserve it."
                .into()
        }
        ("x" | "w", 19..29) => SAVED.into(),
        ("x" | "w", 29) => format!("The frame pointer. {SAVED}"),
        ("x" | "w", 30) => LINK.into(),
        ("p", 0..16) => "An SVE predicate: one bit for each byte of a vector.".into(),
        ("b" | "h" | "s" | "d" | "q" | "v" | "z", 0..8) => {
            format!("Floating-point or vector argument {}. {SCRATCH}", number + 1)
        }
        ("b" | "h" | "s" | "d" | "q" | "v" | "z", 8..16) => {
            "A function has to preserve its low 64 bits. The rest is scratch.".into()
        }
        ("b" | "h" | "s" | "d" | "q" | "v" | "z", 16..32) => SCRATCH.into(),
        _ => return None,
    };
    Some(part + &role)
}

fn role_32(target: &Target, name: &str) -> Option<String> {
    let alias = ["sb", "sl", "fp", "ip", "sp", "lr", "pc"].iter().position(|alias| *alias == name);
    let (prefix, number) = alias.map(|index| ("r", index as u32 + 9)).or_else(|| numbered(name))?;
    // Counted in single-precision registers, which the others overlay.
    let first = number << "sdq".find(prefix).unwrap_or(0);
    Some(match (prefix, number) {
        ("r", 0) => format!("Argument 1, and the result. {SCRATCH}"),
        ("r", 1..4) => format!("Argument {}. {SCRATCH}", number + 1),
        ("r", 7) if target.os == Os::Linux => format!("The number of a system call, and Thumb's frame pointer. {SAVED}"),
        ("r", 11) => format!("The frame pointer in Arm code. {SAVED}"),
        ("r", 4..11) => SAVED.into(),
        ("r", 12) => "Scratch, which a linker's veneer may change even on the way to a function.".into(),
        ("r", 13) => "The stack pointer. It has to be a multiple of 8 at a call to a public function.".into(),
        ("r", 14) => LINK.into(),
        ("r", 15) => "The program counter. It reads as this instruction's address plus 8 in Arm code, and plus 4 in Thumb.".into(),
        ("s" | "d" | "q", _) if first < 16 && target.is_hard_float() => format!("Holds floating-point arguments and results. {SCRATCH}"),
        ("s" | "d" | "q", _) if (16..32).contains(&first) => SAVED.into(),
        ("s" | "d" | "q", _) if first < 64 => SCRATCH.into(),
        _ => return None,
    })
}

/// What a condition code tests, after a `cmp`.
pub(super) fn condition(code: &str) -> Option<&'static str> {
    Some(match code.to_ascii_lowercase().as_str() {
        "eq" => "equal (Z is set)",
        "ne" => "not equal (Z is clear)",
        "cs" | "hs" => "unsigned higher or the same (C is set)",
        "cc" | "lo" => "unsigned lower (C is clear)",
        "mi" => "negative (N is set)",
        "pl" => "positive or zero (N is clear)",
        "vs" => "signed overflow (V is set)",
        "vc" => "no signed overflow (V is clear)",
        "hi" => "unsigned higher (C is set and Z is clear)",
        "ls" => "unsigned lower or the same (C is clear or Z is set)",
        "ge" => "signed greater or equal (N equals V)",
        "lt" => "signed less (N differs from V)",
        "gt" => "signed greater (Z is clear and N equals V)",
        "le" => "signed less or equal (Z is set or N differs from V)",
        _ => return None,
    })
}
