//! Lifts A32 and T32, which mean the same and differ in where their fields are.
//!
//! A conditional instruction starts with a branch to the next one. The Thumb bit and the state of an IT block
//! are part of the [`Context`], so they are known while lifting, and an instruction that changes them says so.

mod control;
mod data;
mod float;
mod m_profile;
mod media;
mod memory;
mod multiply;
mod neon;
mod structures;

use super::slots::general;
use super::{Context, Lifter, Processor};
use crate::uop::{Slot, Transfer, Trap, Value};

const SP: u32 = 13;
const LR: u32 = 14;
const PC: u32 = 15;

type Lift = fn(&mut Lifter) -> Option<()>;

pub(super) fn lift(l: &mut Lifter) -> Option<()> {
    l.b.is_big_endian = l.context.0 & Context::BIG_ENDIAN != 0;
    let state = l.context.if_then();
    if state != 0 {
        l.change_context(l.context.with_if_then(if state & 7 == 0 {
            0
        } else {
            state & 0xe0 | state << 1 & 0x1f
        }));
    }
    let condition = if state != 0 { u64::from(state >> 4) } else { l.optional("cond").unwrap_or(14) };
    if l.form == "conditional_select" {
        return data::select(l);
    }
    if l.mnemonic == "b" {
        return control::branch_if(l, condition);
    }
    if condition < 14 && !matches!(l.mnemonic, "bkpt" | "hlt") {
        l.b.branch_if(condition ^ 1, l.next_address());
    }
    if let Some(lift) = float_form(l.form) {
        float::enter_unit(l);
        return lift(l);
    }
    // A Cortex-M has no NEON. MVE gives some of those encodings another meaning.
    let own = if l.processor == Processor::Arm { neon_form(l.form) } else { m_profile_form(l.form) };
    own.or_else(|| by_form(l.form)).or_else(|| by_mnemonic(l.mnemonic))?(l)
}

fn float_form(form: &str) -> Option<Lift> {
    Some(match form {
        "float_three" | "float_min_max" => float::arithmetic,
        "float_two" => float::two_register,
        "float_copy" => float::copy,
        "float_fixed" => float::fixed,
        "float_immediate" => float::immediate,
        "float_select" => float::select,
        "float_round" => float::round,
        "float_halves" => float::halves,
        "float_load_store" => float::load_store,
        "float_load_store_multiple" => float::multiple,
        "move_single" => float::move_single,
        "move_pair" => float::move_pair,
        "move_lane" => float::move_lane,
        "move_float_system" => float::move_system,
        _ => return None,
    })
}

fn neon_form(form: &str) -> Option<Lift> {
    Some(match form {
        "simd_three_same" => neon::three_same,
        "simd_three_different" => neon::three_different,
        "simd_scalar" => neon::by_element,
        "simd_shift" => neon::shift,
        "simd_immediate" => neon::immediate,
        "simd_two" => neon::two_register,
        "simd_extract" => neon::extract,
        "simd_table" => neon::table_lookup,
        "simd_duplicate_lane" => neon::duplicate_lane,
        "simd_duplicate" => neon::duplicate,
        "simd_complex" | "simd_complex_scalar" => neon::complex,
        "simd_products" => neon::products,
        "simd_structures" => structures::multiple,
        "simd_lane" => structures::one_lane,
        "simd_all_lanes" => structures::all_lanes,
        _ => return None,
    })
}

fn m_profile_form(form: &str) -> Option<Lift> {
    Some(match form {
        "authenticate" => m_profile::authenticate,
        "clear_multiple" => m_profile::clear_multiple,
        "shift_long" | "shift_long_register" => m_profile::shift_long,
        // Pointers are never signed, and the branch that a hint announces is still there to be taken.
        "sign_pointer" | "branch_future" => |_| Some(()),
        _ => return None,
    })
}

fn by_form(form: &str) -> Option<Lift> {
    Some(match form {
        "data_register" => data::register,
        "data_immediate" => data::immediate,
        "data_shifted_by_register" => data::shifted_by_register,
        "shift_register" => data::shift_register,
        "add_subtract_wide" => data::add_subtract_wide,
        "move_wide" => data::move_wide,
        "add_subtract_register_16" | "add_subtract_immediate3_16" => data::add_subtract_16,
        "immediate8_16" => data::immediate8_16,
        "shift_immediate_16" => data::shift_immediate_16,
        "data_16" => data::data_16,
        "high_register_16" => data::high_register_16,
        "address_16" | "adjust_stack_16" => data::address_16,
        "multiply" | "multiply_halves" | "multiply_dual" => multiply::short,
        "multiply_long" | "multiply_halves_long" | "multiply_dual_long" => multiply::long,
        "divide" => multiply::divide,
        "parallel" => media::parallel,
        "pack" => media::pack,
        "saturate" | "saturate_halves" => media::saturate,
        "extend" | "extend_16" => media::extend,
        "bit_field_insert" => media::bit_field_insert,
        "bit_field_extract" => media::bit_field_extract,
        "load_store_multiple" | "load_store_multiple_16" | "push_pop_16" => memory::multiple,
        "load_ordered" | "store_ordered" | "exclusive" | "ordered" => memory::ordered,
        "swap" => memory::swap,
        "preload_immediate" | "preload_register" | "old_nop" | "old_nop_16" => |_| Some(()),
        _ if form.starts_with("load_") => memory::single,
        "table_branch" => control::table_branch,
        "compare_and_branch_16" => control::compare_and_branch,
        "loop" => control::low_overhead_loop,
        "if_then" => control::if_then,
        "hint" | "hint_16" | "barrier" => control::hint,
        "read_status" | "read_special" => control::read_status,
        "write_status" | "write_status_immediate" | "write_special" => control::write_status,
        "change_state" | "change_state_16" => control::change_state,
        "coprocessor_transfer" => control::coprocessor,
        "coprocessor_transfer_pair" => control::counter,
        "exception_return" | "return_from_exception" | "store_return_state" => |l| l.trap(Trap::Privileged),
        "set_state" | "set_state_16" => control::set_state,
        _ => return None,
    })
}

fn by_mnemonic(mnemonic: &str) -> Option<Lift> {
    Some(match mnemonic {
        "qadd" | "qsub" | "qdadd" | "qdsub" => media::saturating_add,
        "clz" | "rev" | "rev16" | "revsh" | "rbit" => media::reverse,
        "sel" => media::select,
        "crc32" | "crc32c" => media::crc,
        "bl" | "blx" | "bx" | "bxj" => control::branch,
        "svc" | "bkpt" | "hlt" | "udf" => control::exception,
        _ => return None,
    })
}

impl Lifter<'_> {
    fn is_thumb(&self) -> bool {
        self.context.is_thumb()
    }

    /// What reading `pc` gives.
    fn pc(&self) -> u64 {
        (self.address + if self.is_thumb() { 4 } else { 8 }) & 0xffff_ffff
    }

    fn register(&self, number: u32) -> Value {
        if number == PC { self.pc().into() } else { general(number).into() }
    }

    fn r(&self, field: &str) -> Value {
        self.register(self.number(field))
    }

    /// The base of an address, for which `pc` is rounded down to a word.
    fn base(&self, number: u32) -> Value {
        if number == PC { (self.pc() & !3).into() } else { self.register(number) }
    }

    /// Several fields as one number, each given with its width.
    fn joined(&self, fields: &[(&str, u32)]) -> u64 {
        fields.iter().fold(0, |value, (name, bits)| value << bits | self.field(name))
    }

    /// The five bits of a shift's amount, which Thumb splits in two.
    fn imm5(&self) -> u8 {
        self.optional("imm5")
            .or(self.optional("lsb"))
            .unwrap_or_else(|| self.joined(&[("imm3", 3), ("imm2", 2)])) as u8
    }

    /// Writing `pc` is a jump, which in A32 may change the instruction set.
    fn set_register(&mut self, number: u32, value: Value) -> Option<()> {
        let is_register = matches!(value, Value::Slot(slot) if slot.0 < 15);
        let value = if is_register { value } else { self.b.truncate(32, value) };
        let transfer = if value == general(LR).into() { Transfer::Return } else { Transfer::Jump };
        match (number, self.is_thumb()) {
            (PC, true) => {
                let target = self.b.and(32, value, !1);
                self.b.jump(target, transfer);
            }
            (PC, false) => self.exchange(value, transfer),
            _ => {
                m_profile::check_stack_limit(self, number, value);
                self.b.set(general(number), value);
            }
        }
        Some(())
    }

    fn set_r(&mut self, field: &str, value: Value) -> Option<()> {
        self.set_register(self.number(field), value)
    }

    fn change_context(&mut self, context: Context) {
        self.next_context = context;
        self.b.set(Slot::CONTEXT, u64::from(context.0));
    }

    /// Goes to an address whose lowest bit picks Thumb.
    fn exchange(&mut self, address: Value, transfer: Transfer) {
        let (target, thumb) = (self.b.and(32, address, !1), self.b.and(32, address, 1));
        let context = self.b.or(32, thumb, u64::from(self.context.0 & Context::CONTROLS));
        self.b.set(Slot::CONTEXT, context);
        if transfer == Transfer::Call {
            self.link();
        }
        self.b.jump(target, transfer);
    }

    fn link(&mut self) {
        self.b.set(general(LR), self.next_address() | u64::from(self.is_thumb()));
    }
}
