//! Lifts A64. Each function is named after a form of `isa/tables/a64`, or serves several alike.

mod atomic;
mod blocks;
mod eight_bit;
mod float;
mod integer;
mod memory;
mod moves;
mod pointers;
mod system;
mod vector;

use super::Lifter;
use super::slots::{general, vector};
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
        "branch_register" | "return_from_label" => integer::branch_register,
        "conditional_branch" => integer::conditional_branch,
        "compare_and_branch" => integer::compare_and_branch,
        "compare_registers_and_branch" | "compare_immediate_and_branch" => integer::compare_values_and_branch,
        "test_and_branch" => integer::test_and_branch,
        "exception" | "undefined" => integer::exception,
        "load_store_unsigned" | "load_store_signed" | "load_store_register" => memory::single,
        "load_store_pair" => memory::pair,
        "load_literal" => memory::literal,
        "load_authenticated" => memory::authenticated,
        "exclusive" => atomic::exclusive,
        "exclusive_pair" => atomic::exclusive_pair,
        "load_acquire" => atomic::load_acquire,
        "ordered_unscaled" => atomic::ordered_unscaled,
        "ordered_writeback" | "ordered_pair" => atomic::ordered_with_step,
        "ordered_lane" => atomic::ordered_lane,
        "atomic" | "unprivileged_atomic" => atomic::atomic,
        "atomic_pair" => atomic::atomic_pair,
        "read_check_write" | "read_check_compare" => atomic::read_check_write,
        "sixty_four_bytes" => atomic::sixty_four_bytes,
        "float_atomic" => atomic::float,
        "compare_and_swap" | "compare_and_swap_pair" | "unprivileged_compare_and_swap" => {
            atomic::compare_and_swap
        }
        "copy_and_set" => blocks::copy_or_set,
        "add_pointer" => pointers::add,
        "add_tags" => pointers::add_tags,
        "load_store_tags" => pointers::load_or_store_tags,
        "float_integer_of_other_size" => float::integer_of_other_size,
        "packed_lookup" => moves::packed_lookup,
        "float_move_general" => float::move_general,
        "float_immediate" => float::immediate,
        "float_one_source" => float::one_source,
        "float_two_source" | "float_three_source" => float::arithmetic,
        "float_compare" => float::compare,
        "float_conditional_compare" => float::conditional_compare,
        "float_select" => float::select,
        "float_integer" | "float_fixed" => float::integer,
        "three_same" | "three_same_extra" | "vector_logic" => vector::three_same,
        "three_different" => vector::three_different,
        "by_element" => vector::by_element,
        "two_register" => vector::two_register,
        "across_lanes" => vector::across_lanes,
        "shift_immediate" => vector::shift_immediate,
        "float_three_same" => vector::float_three_same,
        "float_two_register" => vector::float_two_register,
        "float_resize" => vector::float_resize,
        "float_across_lanes" => vector::float_across_lanes,
        "float_by_element" => vector::float_by_element,
        "complex" | "complex_by_element" => vector::complex,
        "float_widening" | "float_widening_by_element" => vector::float_widening,
        "aes" | "sha_two_register" | "sha_three_register" | "sm3_round" | "xor_and_rotate" => vector::crypto,
        "crypto_two_register" | "crypto_three_register" | "crypto_four_register" => vector::crypto,
        "copy" => moves::copy,
        "vector_immediate" => moves::immediate,
        "permute" => moves::permute,
        "vector_extract" => moves::extract,
        "table_lookup" => moves::table_lookup,
        "load_store_multiple" => moves::multiple,
        "load_store_single" => moves::single,
        "hint" | "barrier" | "wait_with_timeout" => system::hint,
        "transaction" => system::transaction,
        // A program may use these only where its system has switched them on, which ours has not.
        "guarded_stack_store"
        | "change_index"
        | "enter_index"
        | "exit_index"
        | "system_operation_pair"
        | "system_register_pair" => |l| l.trap(Trap::Privileged),
        "processor_state" => system::processor_state,
        "system_operation" => system::operation,
        "system_register" => system::register,
        // Pointers are never signed, and there is no cache to fill.
        "pointer_authentication"
        | "return_address_authentication"
        | "authenticate_from_label"
        | "range_prefetch" => |_| Some(()),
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

    fn set_v(&mut self, field: &str, value: Vector) -> Option<()> {
        self.b.set_vector(vector(self.number(field)), value);
        Some(())
    }
}
