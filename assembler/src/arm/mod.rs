//! 32-bit Arm, in its Arm and Thumb states. `machine.rs` calls the `arm_` methods here.

mod attributes;
mod blocks;
mod instruction;
mod opcodes;
mod processor;
mod pseudo;
mod references;
mod typed;
mod unwind;
mod widen;

use addend_isa::{ArmCore, Options};

pub use self::references::data_relocation;
use crate::assembler::Assembler;
use crate::directives::Directive;
use crate::problem::Problem;

/// These take the place of any general directive of the same name.
pub const DIRECTIVES: &[&[Directive]] = &[
    processor::DIRECTIVES,
    instruction::DIRECTIVES,
    references::DIRECTIVES,
    attributes::DIRECTIVES,
    unwind::DIRECTIVES,
];

#[derive(Clone, Default)]
pub struct State {
    /// `None` for any other architecture.
    core: Option<ArmCore>,
    /// Whether `.syntax` has asked for the divided syntax, if it has been met.
    is_divided: Option<bool>,
    /// Whether an instruction has shown that a file with no `.syntax` is in the divided one.
    pub must_restart_divided: bool,
    /// After such a restart, that instruction's error, which stands if the file has unified syntax too.
    unless_divided: Option<Problem>,
    is_syntax_guessed: bool,
    /// Whether `.thumb_func` waits for its label.
    is_thumb_function_next: bool,
    /// Whether `.dn` or `.qn` has been met.
    has_vector_aliases: bool,
    blocks: blocks::Blocks,
    widening: widen::Widening,
    attributes: attributes::Explicit,
    unwind: unwind::Unwind,
}

impl State {
    pub fn shift(&mut self, shift: &crate::incremental::Shift) {
        shift.locs(self.unwind.open_function_mut());
    }

    /// For reading a file again, after [`State::must_restart_divided`].
    pub fn divided(cause: Option<Problem>) -> State {
        State { is_divided: Some(true), unless_divided: cause, is_syntax_guessed: true, ..State::default() }
    }
}

impl Assembler<'_> {
    pub fn arm_before_layout(&mut self) {
        self.check_block_is_closed();
        self.settle_thumb_symbols();
    }

    pub fn arm_after_layout(&mut self) {
        self.write_attributes();
    }

    /// Outside an IT block, only the syntax has to be remembered. A guess at it depends on the whole file.
    pub fn arm_at_rest(&self) -> Option<u8> {
        let is_at_rest = !self.options.implicit_it
            && !self.arm.is_syntax_guessed
            && !self.arm.has_vector_aliases
            && !self.arm.is_thumb_function_next
            && self.arm.blocks.context.remaining() == 0;
        is_at_rest.then(|| self.arm.is_divided.map_or(2, u8::from))
    }

    pub fn arm_resume(&mut self, state: u8) {
        self.arm.is_divided = (state < 2).then_some(state == 1);
    }

    fn core(&mut self) -> &mut ArmCore {
        let options: &Options = self.options;
        self.arm.core.get_or_insert_with(|| ArmCore::of_triple(options))
    }
}
