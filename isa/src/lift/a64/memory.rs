//! Loads and stores of one register or a pair.

use super::integer::extended;
use crate::lift::Lifter;
use crate::uop::{Value, Vector, sign_extend};

/// What one register's access does.
#[derive(Clone, Copy)]
pub(super) struct Access {
    /// The logarithm of the size in bytes.
    pub scale: u8,
    pub load: bool,
    pub vector: bool,
    /// The width that a load extends the sign to.
    pub signed: Option<u8>,
}

impl Access {
    /// From the fields `size`, `V` and `opc`. A prefetch is `None`.
    pub fn of(size: u8, vector: bool, opc: u8) -> Option<Access> {
        let scale = if vector { size | (opc & 2) << 1 } else { size };
        let signed = (!vector && opc >= 2).then_some(if opc == 2 { 64 } else { 32 });
        (signed.is_none() || size < 3).then_some(Access {
            scale,
            load: opc & 1 != 0 || signed.is_some(),
            vector,
            signed,
        })
    }

    fn read(self, l: &mut Lifter, base: Value, offset: Value) -> Vector {
        let low = l.b.load(1 << self.scale.min(3), self.signed.is_some(), base, offset);
        if self.scale < 4 {
            return [l.b.truncate(self.signed.unwrap_or(64), low), Value::ZERO];
        }
        let offset = l.b.add(64, offset, 8);
        [low, l.b.load(8, false, base, offset)]
    }

    fn write(self, l: &mut Lifter, register: &str, base: Value, offset: Value) {
        let [low, high] = if self.vector { l.v(register) } else { [l.x(register), Value::ZERO] };
        l.b.store(1 << self.scale.min(3), low, base, offset);
        if self.scale == 4 {
            let offset = l.b.add(64, offset, 8);
            l.b.store(8, high, base, offset);
        }
    }

    /// Moves the registers that these fields name, which lie one after the other in memory.
    pub fn transfer(self, l: &mut Lifter, registers: &[&str], base: Value, offset: Value) -> Option<()> {
        let mut late = None;
        for (index, &register) in (0u64..).zip(registers) {
            let offset = l.b.add(64, offset, index << self.scale);
            if !self.load {
                self.write(l, register, base, offset);
                continue;
            }
            let value = self.read(l, base, offset);
            if self.vector {
                l.set_v(register, value);
            } else if l.x(register) == base {
                late = Some((register, value[0]));
            } else {
                l.set_x(register, value[0]);
            }
        }
        late.map_or(Some(()), |(register, value)| l.set_x(register, value))
    }

    /// An odd `mode` writes the address back, and mode 1 adds the offset only then.
    pub fn indexed(self, l: &mut Lifter, registers: &[&str], offset: u64, mode: u8) -> Option<()> {
        let base = l.x_or_sp("Rn");
        self.transfer(l, registers, base.into(), if mode == 1 { 0 } else { offset }.into());
        if mode & 1 != 0 {
            let address = l.b.add(64, base, offset);
            l.b.set(base, address);
        }
        Some(())
    }
}

pub(super) fn single(l: &mut Lifter) -> Option<()> {
    let Some(access) = Access::of(l.small("size"), l.flag("V"), l.small("opc")) else { return Some(()) };
    match l.form {
        "load_store_unsigned" => access.indexed(l, &["Rt"], l.field("imm12") << access.scale, 0),
        "load_store_signed" => access.indexed(l, &["Rt"], l.signed("imm9", 9), l.small("mode")),
        _ => {
            let index = extended(l, l.field("S") * u64::from(access.scale));
            access.transfer(l, &["Rt"], l.x_or_sp("Rn").into(), index)
        }
    }
}

/// The access of a pair or a literal, whose `opc` gives the size.
fn by_opc(l: &Lifter, load: bool, signed_opc: u8) -> Access {
    let (opc, vector) = (l.small("opc"), l.flag("V"));
    let signed = (!vector && opc == signed_opc).then_some(64);
    let scale = if vector { 2 + opc.min(2) } else { 2 + u8::from(opc != 0 && signed.is_none()) };
    Access { scale, load, vector, signed }
}

pub(super) fn pair(l: &mut Lifter) -> Option<()> {
    if l.mnemonic == "stgp" {
        return super::pointers::store_pair(l);
    }
    let access = by_opc(l, l.flag("L"), 1);
    access.indexed(l, &["Rt", "Rt2"], l.signed("imm7", 7) << access.scale, l.small("mode"))
}

pub(super) fn literal(l: &mut Lifter) -> Option<()> {
    if l.mnemonic == "prfm" {
        return Some(());
    }
    by_opc(l, true, 2).transfer(l, &["Rt"], l.address.into(), (l.signed("imm19", 19) << 2).into())
}

pub(super) fn authenticated(l: &mut Lifter) -> Option<()> {
    let offset = sign_extend(l.field("S") << 9 | l.field("imm9"), 10) << 3;
    Access::of(3, false, 1)?.indexed(l, &["Rt"], offset as u64, 2 + l.small("W"))
}
