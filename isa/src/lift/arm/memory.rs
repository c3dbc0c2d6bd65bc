//! Loads and stores of the general registers.

use super::data::shift_by;
use super::{LR, PC, SP};
use crate::lift::{Context, Lifter};
use crate::uop::{Transfer, Trap, Value};

/// Where an access goes: `base + offset` if `before`, and else `base`.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub base: u32,
    pub offset: Value,
    pub up: bool,
    pub before: bool,
    pub write_back: bool,
}

impl Address {
    /// By the fields `Rn`, `U`, `P` and `W`, for each of which a form may have one fixed meaning.
    pub fn of(l: &Lifter, offset: Value) -> Address {
        let fixed_base = if l.form == "load_store_stack_16" { SP } else { PC };
        let (up, before) = (l.optional("U") != Some(0), l.optional("P") != Some(0));
        let base = l.optional("Rn").map_or(fixed_base, |number| number as u32);
        Address { base, offset, up, before, write_back: !before || l.optional("W") == Some(1) }
    }

    fn moved(self, l: &mut Lifter) -> Value {
        l.b.add_or_subtract(32, !self.up, false, l.base(self.base), self.offset)
    }

    /// The first byte, as a base and a constant.
    pub fn start(self, l: &mut Lifter) -> (Value, u64) {
        match self.offset {
            _ if !self.before => (l.base(self.base), 0),
            Value::Const(offset) => (l.base(self.base), if self.up { offset } else { offset.wrapping_neg() }),
            Value::Slot(_) => (self.moved(l), 0),
        }
    }

    /// Requires an aligned address, as every access of several words does. The stack pointer is trusted.
    pub fn require_multiple(self, l: &mut Lifter, alignment: u8, (base, offset): (Value, u64)) {
        if self.base != SP && self.base != PC {
            let address = l.b.add(32, base, offset);
            l.b.require_alignment(address, alignment);
        }
    }

    /// A push that passes the stack's limit stores nothing.
    pub fn check_limit(self, l: &mut Lifter) {
        if self.write_back && !self.up {
            let moved = self.moved(l);
            super::m_profile::check_stack_limit(l, self.base, moved);
        }
    }

    pub fn finish(self, l: &mut Lifter) -> Option<()> {
        if !self.write_back {
            return Some(());
        }
        let moved = self.moved(l);
        l.set_register(Some(self.base).filter(|&base| base != PC)?, moved)
    }
}

/// Moves registers that lie one after the other in memory, and then writes the address back.
fn transfer(
    l: &mut Lifter,
    registers: &[u32],
    access: Access,
    address: Address,
    (base, start): (Value, u64),
) -> Option<()> {
    address.check_limit(l);
    let mut late = Vec::new();
    for (offset, &register) in (0..).map(|index: u64| start.wrapping_add(index * 4)).zip(registers) {
        if !access.load {
            l.b.store(access.bytes, l.register(register), base, offset);
            continue;
        }
        let value = l.b.load(access.bytes, access.signed, base, offset);
        if register == PC || register == address.base || l.register(register) == address.offset {
            late.push((register, value));
        } else {
            l.set_register(register, value);
        }
    }
    address.finish(l)?;
    for (register, value) in late {
        match register {
            PC => l.exchange(value, if address.base == SP { Transfer::Return } else { Transfer::Jump }),
            _ => l.set_register(register, value)?,
        }
    }
    Some(())
}

#[derive(Clone, Copy)]
struct Access {
    load: bool,
    bytes: u8,
    signed: bool,
}

fn offset(l: &mut Lifter, bytes: u8) -> Value {
    match l.form {
        "load_store_immediate_16" => (l.field("imm5") * u64::from(bytes)).into(),
        "load_store_stack_16" | "load_literal_16" | "load_store_dual" => (l.field("imm8") * 4).into(),
        "load_store_extra_immediate" => l.joined(&[("imm4H", 4), ("imm4L", 4)]).into(),
        _ => l.optional("imm12").or(l.optional("imm8")).map(Value::Const).unwrap_or_else(|| {
            let amount = l.optional("imm5").or(l.optional("imm2")).unwrap_or(0);
            shift_by(l, l.r("Rm"), l.optional("type").unwrap_or(0) as u8, amount as u8).value
        }),
    }
}

/// One register, or with `d` in its mnemonic, two.
pub(super) fn single(l: &mut Lifter) -> Option<()> {
    if l.mnemonic.starts_with("pl") {
        return Some(());
    }
    let suffix = l.mnemonic.get(3..)?.trim_end_matches('t');
    let bytes = if suffix.ends_with('b') {
        1
    } else if suffix.ends_with('h') {
        2
    } else {
        4
    };
    let access = Access { load: l.mnemonic.starts_with("ld"), bytes, signed: suffix.starts_with('s') };
    let offset = offset(l, bytes);
    let address = Address::of(l, offset);
    let (start, registers) = (address.start(l), pair(l, suffix == "d"));
    if suffix == "d" || l.context.0 & Context::TRAPS_UNALIGNED != 0 {
        address.require_multiple(l, bytes, start);
    }
    transfer(l, &registers, access, address, start)
}

/// `Rt`, and with `both` the register that goes with it.
fn pair(l: &Lifter, both: bool) -> Vec<u32> {
    let second = l.optional("Rt2").map_or((l.number("Rt") + 1) % 16, |number| number as u32);
    [l.number("Rt")].into_iter().chain(both.then_some(second)).collect()
}

pub(super) fn multiple(l: &mut Lifter) -> Option<()> {
    let (load, mut list) = (l.flag("L"), l.number("register_list"));
    let (base, up, before, write_back) = match (l.form, l.is_thumb()) {
        ("push_pop_16", _) => {
            list |= l.number("R") << if load { PC } else { LR };
            (SP, load, !load, true)
        }
        ("load_store_multiple_16", _) => {
            (l.number("Rn"), true, false, !load || list >> l.number("Rn") & 1 == 0)
        }
        (_, true) => (l.number("Rn"), l.small("op") == 1, l.small("op") == 2, l.flag("W")),
        (_, false) if l.flag("S") => return l.trap(Trap::Privileged),
        (_, false) => (l.number("Rn"), l.flag("U"), l.flag("P"), l.flag("W")),
    };
    let registers: Vec<u32> = (0..16).filter(|register| list >> register & 1 != 0).collect();
    let size = registers.len() as u64 * 4;
    let address = Address { base, offset: size.into(), up, before, write_back };
    let start = (l.base(base), (u64::from(up == before) * 4).wrapping_sub(if up { 0 } else { size }));
    address.require_multiple(l, 4, start);
    transfer(l, &registers, Access { load, bytes: 4, signed: false }, address, start)
}

pub(super) fn ordered(l: &mut Lifter) -> Option<()> {
    let (load, exclusive) = (l.mnemonic.starts_with("ld"), l.mnemonic.contains("ex"));
    let sizes = if l.is_thumb() { [1, 2, 4, 8] } else { [4, 8, 1, 2] };
    let size = l.optional("size").map_or(4, |size| sizes[size as usize]);
    let (registers, bytes, offset) = (pair(l, size == 8), size.min(4), l.optional("imm8").unwrap_or(0) * 4);
    let place = if offset == 0 { l.r("Rn") } else { l.b.add(32, l.r("Rn"), offset) };
    l.b.require_alignment(place, size);
    if exclusive && !load {
        let values: Vec<Value> = registers.iter().map(|&register| l.register(register)).collect();
        let status = l.b.store_exclusive(bytes, &values, place);
        return l.set_r("Rd", status);
    }
    if exclusive {
        l.b.mark_exclusive(place);
    }
    transfer(l, &registers, Access { load, bytes, signed: false }, Address::of(l, Value::ZERO), (place, 0))
}

pub(super) fn swap(l: &mut Lifter) -> Option<()> {
    let bytes = if l.flag("B") { 1 } else { 4 };
    l.b.require_alignment(l.r("Rn"), bytes);
    let old = l.b.load(bytes, false, l.r("Rn"), 0);
    l.b.store(bytes, l.r("Rt2"), l.r("Rn"), 0);
    l.set_r("Rt", old)
}
