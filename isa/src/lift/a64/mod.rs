//! Lifts A64. Each function is named after a form of `isa/tables/a64`, or serves several alike.

mod integer;
mod memory;

use super::Lifter;
use super::slots::{FLAGS, general, vector};
use crate::uop::{Slot, Trap, Value, Vector};

pub(super) fn lift(l: &mut Lifter) -> Option<()> {
    let lift: fn(&mut Lifter) -> Option<()> = match l.form {
        "add_immediate" => integer::add_immediate,
        "add_shifted" => integer::add_shifted,
        "add_extended" => integer::add_extended,
        "add_with_carry" => integer::add_with_carry,
        "logical_shifted" => integer::logical_shifted,
        "logical_immediate" => integer::logical_immediate,
        "move_wide" => integer::move_wide,
        "pc_relative" => integer::pc_relative,
        "bitfield" => integer::bitfield,
        "extract" => integer::extract,
        "min_max_immediate" => integer::min_max_immediate,
        "rotate_into_flags" => integer::rotate_into_flags,
        "evaluate_into_flags" => integer::evaluate_into_flags,
        "conditional_compare_register" | "conditional_compare_immediate" => integer::conditional_compare,
        "conditional_select" => integer::conditional_select,
        "three_source" => integer::three_source,
        "two_source" => integer::two_source,
        "one_source" => integer::one_source,
        "branch" => integer::branch,
        "branch_register" => integer::branch_register,
        "conditional_branch" => integer::conditional_branch,
        "compare_and_branch" => integer::compare_and_branch,
        "test_and_branch" => integer::test_and_branch,
        "exception" | "undefined" => integer::exception,
        "load_store_unsigned" | "load_store_signed" | "load_store_register" => memory::single,
        "load_store_pair" => memory::pair,
        "load_literal" => memory::literal,
        "load_authenticated" => memory::authenticated,
        // Pointers are never signed, and there is no cache to fill.
        "pointer_authentication" | "range_prefetch" => |_| Some(()),
        _ => return None,
    };
    lift(l)
}

impl Lifter<'_> {
    /// The width that `sf` picks.
    fn width(&self) -> u8 {
        32 << self.small("sf")
    }

    /// The general register that a field names, where 31 is zero.
    fn x(&self, field: &str) -> Value {
        if self.field(field) == 31 { Value::ZERO } else { self.x_or_sp(field).into() }
    }

    fn x_or_sp(&self, field: &str) -> Slot {
        general(self.number(field))
    }

    fn set_x(&mut self, field: &str, value: Value) -> Option<()> {
        self.set_x_or_sp(field, false, value)
    }

    /// Register 31 is the stack pointer if `sp`, and otherwise drops the value.
    fn set_x_or_sp(&mut self, field: &str, sp: bool, value: Value) -> Option<()> {
        if sp || self.field(field) != 31 {
            self.b.set(self.x_or_sp(field), value);
        }
        Some(())
    }

    fn v(&self, field: &str) -> Vector {
        vector(self.number(field)).map(Value::Slot)
    }
}

impl Lifter<'_> {
    pub(super) fn set_flags(&mut self, flags: Value) -> Option<()> {
        self.b.set(FLAGS, flags);
        Some(())
    }

    pub(super) fn trap(&mut self, trap: Trap) -> Option<()> {
        self.b.trap(trap);
        Some(())
    }
}
