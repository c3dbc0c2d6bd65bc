//! Registers as people name them: each is a view of some bits of some slots.

use smallvec::SmallVec;
use smol_str::{SmolStr, format_smolstr};

use super::Processor;
use super::slots::{self, double, general, vector};
use crate::Custom;
use crate::uop::{Slot, mask};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterGroup {
    General,
    Vector,
    /// Flags, controls and the thread pointer.
    Special,
}

/// `bits` bits from bit `from` of a slot, shown at bit `at` of the register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Piece {
    slot: Slot,
    from: u32,
    bits: u32,
    at: u32,
}

const fn piece(slot: Slot, from: u32, bits: u32, at: u32) -> Piece {
    Piece { slot, from, bits, at }
}

const FLAGS: Piece = piece(slots::FLAGS, 0, 4, 28);
const APSR: [Piece; 3] =
    [FLAGS, piece(slots::STICKY_OVERFLOW, 0, 1, 27), piece(slots::GREATER_OR_EQUAL, 0, 4, 16)];
const IF_THEN: [Piece; 2] = [piece(Slot::CONTEXT, 8, 2, 25), piece(Slot::CONTEXT, 10, 6, 10)];
const FPCR: [Piece; 2] = [piece(Slot::FLOAT_CONTROL, 19, 1, 19), piece(Slot::FLOAT_CONTROL, 22, 5, 22)];
const FPSR: [Piece; 3] = [
    piece(Slot::FLOAT_STATUS, 0, 5, 0),
    piece(Slot::FLOAT_STATUS, 7, 1, 7),
    piece(Slot::FLOAT_STATUS, 27, 1, 27),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Register {
    pub name: SmolStr,
    pub bits: u32,
    pub group: RegisterGroup,
    pieces: SmallVec<[Piece; 2]>,
}

impl Register {
    #[inline]
    pub fn read(&self, slots: &[u64; 256]) -> u128 {
        let part = |piece: &Piece| slots[usize::from(piece.slot.0)] >> piece.from & mask(piece.bits);
        self.pieces.iter().fold(0, |value, piece| value | u128::from(part(piece)) << piece.at)
    }

    /// Changes this register's bits alone: unlike an instruction, setting `w0` keeps the top of `x0`.
    pub fn write(&self, slots: &mut [u64; 256], value: u128) {
        for piece in &self.pieces {
            let (slot, field) = (&mut slots[usize::from(piece.slot.0)], mask(piece.bits) << piece.from);
            *slot = *slot & !field | ((value >> piece.at) as u64) << piece.from & field;
        }
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.pieces.iter().map(|piece| piece.slot)
    }
}

fn described(custom: Custom, name: &str) -> Option<Register> {
    let (slot, bits, is_general) = match custom.state.register(name) {
        Some(own) => (own.slot, own.bits, own.is_general || custom.convention.stack == Some(own.slot)),
        None if name.eq_ignore_ascii_case("pc") => (Slot::PC, Processor::Custom(custom).bits(), true),
        None => return None,
    };
    // The register that always reads as zero is made of no bits, so that it cannot be set.
    let is_zero = custom.state.register(name).is_some_and(|own| own.is_zero);
    let pieces = (!is_zero).then_some(piece(slot, 0, bits.into(), 0)).into_iter().collect();
    let group = if is_general { RegisterGroup::General } else { RegisterGroup::Special };
    Some(Register { name: name.into(), bits: bits.into(), group, pieces })
}

impl Processor {
    /// Each register once, under its widest name, in the order that a debugger shows them.
    pub fn registers(self) -> Vec<Register> {
        let numbered = |prefix, count| (0..count).map(move |number| format_smolstr!("{prefix}{number}"));
        let (integers, pointers, vectors, special) = match self {
            Processor::Custom(custom) => {
                let names = custom.state.registers.iter().map(|register| register.name.as_str());
                return names.chain(["pc"]).filter_map(|name| self.register(name)).collect();
            }
            Processor::AArch64 => {
                (numbered('x', 31), "sp pc", numbered('v', 32), "nzcv fpcr fpsr fpmr tpidr_el0")
            }
            Processor::Arm => (numbered('r', 13), "sp lr pc", numbered('d', 32), "cpsr fpscr tpidruro"),
            Processor::CortexM => (
                numbered('r', 13),
                "sp lr pc",
                numbered('s', 32),
                "xpsr msp psp control primask basepri faultmask fpscr",
            ),
        };
        let words = |names: &'static str| names.split(' ').map(SmolStr::new);
        let names = integers.chain(words(pointers)).chain(vectors).chain(words(special));
        names.filter_map(|name| self.register(&name)).collect()
    }

    /// Finds any name for a register or a part of one, such as `w3`, `lr`, `s5` or `fpscr`, in either case.
    pub fn register(self, name: &str) -> Option<Register> {
        if let Processor::Custom(custom) = self {
            return described(custom, name);
        }
        let name = name.to_ascii_lowercase();
        let (group, bits, pieces) = self
            .numbered(self.alias(&name).unwrap_or(&name))
            .or_else(|| Some((RegisterGroup::Special, self.bits().into(), self.special(&name)?.into())))?;
        Some(Register { name: name.into(), bits, group, pieces })
    }

    /// The widest register that holds a slot.
    pub fn register_of(self, slot: Slot) -> Option<Register> {
        self.registers().into_iter().find(|register| register.slots().any(|own| own == slot))
    }

    fn alias(self, name: &str) -> Option<&'static str> {
        let aliases: &[(&str, &str)] = match self {
            Processor::AArch64 => &[("fp", "x29"), ("lr", "x30"), ("ip0", "x16"), ("ip1", "x17")],
            _ => &[
                ("sb", "r9"),
                ("sl", "r10"),
                ("fp", "r11"),
                ("ip", "r12"),
                ("sp", "r13"),
                ("lr", "r14"),
                ("r15", "pc"),
            ],
        };
        aliases.iter().find(|(alias, _)| *alias == name).map(|(_, real)| *real)
    }

    fn numbered(self, name: &str) -> Option<(RegisterGroup, u32, SmallVec<[Piece; 2]>)> {
        let integer = |slot, bits| Some((RegisterGroup::General, bits, [piece(slot, 0, bits, 0)][..].into()));
        let scalar =
            |slot, from, bits| Some((RegisterGroup::Vector, bits, [piece(slot, from, bits, 0)][..].into()));
        let whole = |[low, high]: [Slot; 2]| {
            Some((RegisterGroup::Vector, 128, [piece(low, 0, 64, 0), piece(high, 0, 64, 64)].into()))
        };
        let wide = self == Processor::AArch64;
        match name {
            "pc" => return integer(Slot::PC, self.bits().into()),
            "sp" => return integer(general(31), 64),
            "wsp" if wide => return integer(general(31), 32),
            _ => {}
        }
        let (prefix, digits) = name.split_at_checked(1)?;
        let number = digits.parse::<u32>().ok().filter(|number| number.to_string() == digits)?;
        match (wide, prefix, number) {
            (true, "x", ..31) => integer(general(number), 64),
            (true, "w", ..31) | (false, "r", ..15) => integer(general(number), 32),
            (true, "v" | "q", ..32) | (false, "q", ..16) => whole(vector(number)),
            (true, _, ..32) => scalar(vector(number)[0], 0, 8 << "bhsd".find(prefix)?),
            (false, "d", ..32) => scalar(double(number), 0, 64),
            (false, "s", ..32) => scalar(double(number / 2), number % 2 * 32, 32),
            _ => None,
        }
    }

    fn special(self, name: &str) -> Option<Vec<Piece>> {
        use Processor::{AArch64, Arm, CortexM};
        let low = |slot, bits| vec![piece(slot, 0, bits, 0)];
        Some(match (self, name) {
            (_, "nzcv") | (AArch64, "cpsr") => vec![FLAGS],
            (AArch64, "fpcr") => FPCR.into(),
            (AArch64, "fpmr") => low(slots::FLOAT_MODE, 64),
            (AArch64, "fpsr") => FPSR.into(),
            (AArch64, "tpidr_el0") | (Arm, "tpidrurw") => low(slots::THREAD_POINTER, self.bits().into()),
            (AArch64, "tpidrro_el0") | (Arm, "tpidruro") => {
                low(slots::READ_ONLY_THREAD_POINTER, self.bits().into())
            }
            (Arm | CortexM, "apsr") => APSR.into(),
            (Arm | CortexM, "fpscr") => [&FPCR[..], &FPSR, &[piece(slots::FLOAT_FLAGS, 0, 4, 28)]].concat(),
            (Arm, "cpsr") => {
                [&APSR[..], &IF_THEN, &[piece(Slot::CONTEXT, 0, 1, 5), piece(Slot::CONTEXT, 5, 1, 9)]]
                    .concat()
            }
            (CortexM, "xpsr") => {
                [&APSR[..], &IF_THEN, &[piece(Slot::CONTEXT, 0, 1, 24)], &low(slots::EXCEPTION, 9)].concat()
            }
            (CortexM, "ipsr") => low(slots::EXCEPTION, 9),
            (CortexM, "msp") => low(slots::MAIN_STACK, 32),
            (CortexM, "psp") => low(slots::PROCESS_STACK, 32),
            (CortexM, "msplim") => low(slots::MAIN_STACK_LIMIT, 32),
            (CortexM, "psplim") => low(slots::PROCESS_STACK_LIMIT, 32),
            (CortexM, "control") => vec![piece(slots::CONTROL, 0, 2, 0), piece(slots::FLOAT_ACTIVE, 0, 1, 2)],
            (CortexM, "primask") => low(slots::PRIMASK, 1),
            (CortexM, "faultmask") => low(slots::FAULTMASK, 1),
            (CortexM, "basepri") => low(slots::BASEPRI, 8),
            _ => return None,
        })
    }
}
