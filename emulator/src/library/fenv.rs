//! `<fenv.h>`. An `fenv_t` holds the bits of FPCR and FPSR in its first word, and an `fexcept_t` the exceptions.

use addend_isa::Os;
use addend_isa::uop::{FloatEnv, Slot};

use super::Returned::Int;
use super::{Call, Function, Returned, misuse};
use crate::host::Outcome;

const EXCEPTIONS: u64 = 0x1f;

pub(super) const FUNCTIONS: &[Function] = &[
    ("fegetround", |c| Ok(Int(modes(c)?[(c.kernel.cpu[Slot::FLOAT_CONTROL] >> 22 & 3) as usize]))),
    ("fesetround", |c| {
        let wanted = c.int()?;
        let Some(mode) = modes(c)?.iter().position(|&mode| mode == wanted) else { return Ok(Int(1)) };
        replace(c, Slot::FLOAT_CONTROL, FloatEnv::ROUNDING, (mode as u64) << 22)
    }),
    // What `FLT_ROUNDS` calls on Apple's systems.
    ("__fegetfltrounds", |c| Ok(Int(((c.kernel.cpu[Slot::FLOAT_CONTROL] >> 22) as i32 + 1) & 3))),
    ("feclearexcept", |c| exceptions(c).and_then(|which| replace(c, Slot::FLOAT_STATUS, which, 0))),
    ("feraiseexcept", |c| exceptions(c).and_then(|which| replace(c, Slot::FLOAT_STATUS, which, which))),
    ("fetestexcept", |c| {
        let raised = exceptions(c)? & c.kernel.cpu[Slot::FLOAT_STATUS];
        // x86 has one more exception, after the first.
        Ok(Int(if c.library.is_system_v() { raised & 1 | (raised & !1) << 1 } else { raised } as i32))
    }),
    ("fegetexceptflag", |c| {
        let (pointer, raised) = (c.word()?, exceptions(c)? & c.kernel.cpu[Slot::FLOAT_STATUS]);
        Ok(c.memory().store(pointer, 2, raised).map(|()| Int(0))?)
    }),
    ("fesetexceptflag", |c| {
        let (pointer, which) = (c.word()?, exceptions(c)?);
        let saved = c.memory().load(pointer, 2)?;
        replace(c, Slot::FLOAT_STATUS, which, saved)
    }),
    ("fegetenv", |c| save(c).map(|()| Int(0))),
    ("feholdexcept", |c| save(c).and_then(|()| replace(c, Slot::FLOAT_STATUS, EXCEPTIONS, 0))),
    ("fesetenv", |c| restore(c, 0)),
    ("feupdateenv", |c| restore(c, c.kernel.cpu[Slot::FLOAT_STATUS] & EXCEPTIONS)),
];

/// The constants for rounding to nearest, up, down and towards zero.
fn modes(call: &Call) -> Outcome<[i32; 4]> {
    Ok(if has_x86_constants(call)? { [0, 0x800, 0x400, 0xc00] } else { [0, 1 << 22, 2 << 22, 3 << 22] })
}

/// Otherwise they are Arm's. Those of Windows depend on whose headers were used.
fn has_x86_constants(call: &Call) -> Outcome<bool> {
    if call.library.os == Os::Windows {
        return Err(misuse("the built-in library lacks the constants of `<fenv.h>` for Windows"));
    }
    Ok(call.library.is_system_v())
}

/// An argument that is a set of exceptions, as the bits of FPSR.
fn exceptions(call: &mut Call) -> Outcome<u64> {
    let set = call.word()?;
    Ok(if has_x86_constants(call)? { set & 1 | set >> 1 & !1 } else { set } & EXCEPTIONS)
}

fn replace(call: &mut Call, slot: Slot, bits: u64, value: u64) -> Outcome<Returned> {
    call.kernel.cpu[slot] = call.kernel.cpu[slot] & !bits | value & bits;
    Ok(Int(0))
}

fn save(call: &mut Call) -> Outcome<()> {
    let (pointer, FloatEnv { control, status }) = (call.word()?, call.kernel.cpu.float_env());
    Ok(call.memory().store(pointer, 4, control | status)?)
}

fn restore(call: &mut Call, raised: u64) -> Outcome<Returned> {
    let (pointer, bits) = (call.word()?, call.word_size() as u32 * 8);
    let is_default = pointer == addend_isa::uop::mask(bits);
    let saved = if is_default { 0 } else { call.memory().load(pointer, 4)? };
    replace(call, Slot::FLOAT_CONTROL, FloatEnv::CONTROLS, saved)?;
    replace(call, Slot::FLOAT_STATUS, FloatEnv::STATUSES, saved | raised)
}
