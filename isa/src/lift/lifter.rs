//! One instruction on its way to micro-operations.

use std::cell::Cell;

use super::slots::FLAGS;
use super::{Context, Lifted, Processor};
use crate::Instruction;
use crate::uop::{Builder, Trap, Value, sign_extend};

/// A function that lifts gives `None` for an instruction that is not supported.
pub(super) struct Lifter<'i> {
    pub b: Builder,
    pub form: &'i str,
    pub mnemonic: &'i str,
    pub address: u64,
    pub processor: Processor,
    pub context: Context,
    pub next_context: Context,
    instruction: Instruction<'i>,
    /// A field was asked for that the form lacks, so the operations are not to be trusted.
    mismatched: Cell<bool>,
}

impl<'i> Lifter<'i> {
    pub fn new(
        instruction: Instruction<'i>,
        address: u64,
        processor: Processor,
        context: Context,
    ) -> Lifter<'i> {
        Lifter {
            b: Builder::default(),
            form: instruction.form(),
            mnemonic: instruction.mnemonic(),
            address,
            processor,
            context,
            next_context: context,
            instruction,
            mismatched: Cell::new(false),
        }
    }

    pub fn optional(&self, name: &str) -> Option<u64> {
        self.instruction.field(name)
    }

    pub fn field(&self, name: &str) -> u64 {
        self.optional(name).unwrap_or_else(|| {
            self.mismatched.set(true);
            0
        })
    }

    /// A field of at most eight bits.
    pub fn small(&self, name: &str) -> u8 {
        self.field(name) as u8
    }

    pub fn number(&self, name: &str) -> u32 {
        self.field(name) as u32
    }

    pub fn flag(&self, name: &str) -> bool {
        self.field(name) != 0
    }

    /// A field of `bits` bits in two's complement.
    pub fn signed(&self, name: &str, bits: u32) -> u64 {
        sign_extend(self.field(name), bits) as u64
    }

    pub fn next_address(&self) -> u64 {
        self.address.wrapping_add(self.instruction.size as u64)
    }

    pub fn set_flags(&mut self, flags: Value) -> Option<()> {
        self.b.set(FLAGS, flags);
        Some(())
    }

    pub fn trap(&mut self, trap: Trap) -> Option<()> {
        self.b.trap(trap);
        Some(())
    }

    pub fn finish(self) -> Option<Lifted> {
        let ops = self.b.finish().filter(|_| !self.mismatched.get())?;
        Some(Lifted { size: self.instruction.size as u8, ops, next_context: self.next_context })
    }
}
