//! Warns where Arm or Thumb code would be entered in the wrong state.
//!
//! A link changes state only for symbols that are typed as functions. For a plain label it does as it is
//! told, and the program faults. The mapping symbols say what the code at a label really is.

use addend_isa::Mode;
use addend_isa::reloc::{Base, arm};
use addend_syntax::{Diagnostic, Severity};

use super::reference::{Reference, Target};
use super::{BlockIndex, Link};
use crate::codes::{MISSING_FUNCTION_TYPE, MISSING_THUMB_BIT};
use crate::graph::{Block, Definition, Edge, SymbolFlags, SymbolKind};

/// How far a literal load reaches, and how many other loads may stand between it and its `bx`.
const LITERAL_REACH: usize = 4100;
const LOOKAHEAD: usize = 4;
const PC: u32 = 15;

impl Link {
    #[inline]
    pub(super) fn check_state(
        &self,
        index: BlockIndex,
        edge: &Edge,
        reference: &Reference,
        target: &Target,
    ) -> Option<Diagnostic> {
        if target.is_function() {
            return self.check_cortex_m_call(index, edge, reference, target);
        }
        let row = reference.row;
        let offset = target.offset.wrapping_add_signed(edge.addend.wrapping_add(row.bias.into()));
        let actual = self.code_at(target, offset & !1).filter(|mode| *mode != Mode::A64)?;
        let name = || self.target_name(target);
        let (code, message) = if let Some(branch) = row.branch {
            let as_written = branch.call
                && !self.platform.m_profile
                && row.exchanges(&self.block(index).bytes()[edge.offset as usize..]);
            match (actual, (branch.mode == Mode::T32) != as_written) {
                (Mode::T32, false) => (
                    MISSING_THUMB_BIT,
                    format!(
                        "{} is Thumb code but not typed as a function, so this enters it in Arm state",
                        name()
                    ),
                ),
                (Mode::A32, true) => (
                    MISSING_FUNCTION_TYPE,
                    format!(
                        "{} is Arm code but not typed as a function, so this enters it in Thumb state",
                        name()
                    ),
                ),
                _ => return None,
            }
        } else if actual == Mode::T32
            && edge.addend == 0
            && target.kind == SymbolKind::Untyped
            && row.formula.base == Base::Zero
            && self.is_code_pointer(index, edge, target)
        {
            (
                MISSING_THUMB_BIT,
                format!(
                    "{} is Thumb code but not typed as a function, so this address is even and a jump to it faults",
                    name()
                ),
            )
        } else {
            return None;
        };
        Some(self.with_type_fix(self.error_at(index, edge, code, message), target))
    }

    fn check_cortex_m_call(
        &self,
        index: BlockIndex,
        edge: &Edge,
        reference: &Reference,
        target: &Target,
    ) -> Option<Diagnostic> {
        let is_arm = self.platform.m_profile
            && !target.thumb
            && reference.row.branch.is_some()
            && self.code_at(target, target.offset) == Some(Mode::A32);
        is_arm.then(|| {
            let message = format!("{} is Arm code, which a Cortex-M cannot run", self.target_name(target));
            self.with_definition(self.error_at(index, edge, MISSING_FUNCTION_TYPE, message), target)
                .with_severity(Severity::Warning)
        })
    }

    /// A Cortex-M starts from its vector table, whatever the file's entry point says.
    pub(super) fn check_entry_state(&self, target: &Target) -> Option<Diagnostic> {
        let is_even = !self.platform.m_profile
            && !target.thumb
            && target.address & 1 == 0
            && self.code_at(target, target.offset) == Some(Mode::T32);
        let symbol = self.defining_symbol(target).filter(|_| is_even)?;
        let message = format!(
            "the entry point {} is Thumb code but not typed as a function, so it starts in Arm state",
            self.target_name(target)
        );
        let mut warning = self.with_type_fix(
            self.error_in(symbol.file, self.symbol(symbol).loc, MISSING_THUMB_BIT, message),
            target,
        );
        warning.related.retain(|(span, _)| *span != warning.span);
        Some(warning)
    }

    fn code_at(&self, target: &Target, offset: u64) -> Option<Mode> {
        let block = self.block(target.block()?);
        block.mode_at(offset).filter(|_| offset < block.content.size())
    }

    fn with_type_fix(&self, warning: Diagnostic, target: &Target) -> Diagnostic {
        let warning = self.with_definition(warning.with_severity(Severity::Warning), target);
        match self.defining_symbol(target) {
            Some(symbol) => self.with_directive_fix(
                warning,
                symbol,
                &format!(".type {}, %function", self.symbol(symbol).name),
            ),
            None => warning,
        }
    }

    /// Whether an address is one to jump to, and not the bound of something to copy or a part of a sum.
    fn is_code_pointer(&self, index: BlockIndex, edge: &Edge, target: &Target) -> bool {
        let block = self.block(index);
        let at = edge.offset as usize;
        match edge.kind {
            arm::MOVW_ABS_NC => {
                return word(block, at).is_some_and(|movw| jumps_through(block, at + 8, movw >> 12 & 15));
            }
            arm::THM_MOVW_ABS_NC => {
                return word(block, at).is_some_and(|movw| jumps_through(block, at + 8, movw >> 24 & 15));
            }
            arm::ABS32 | arm::TARGET1 => {}
            _ => return false,
        }
        let starts = (at.saturating_sub(LITERAL_REACH)..at).step_by(2);
        let mut loads = starts
            .filter_map(|start| literal_load(block, start))
            .filter(|load| load.literal == at)
            .peekable();
        if loads.peek().is_some() {
            return loads.any(|load| load.register == PC || jumps_through(block, load.next, load.register));
        }
        // What is left is an entry of a table. A compiler's jump tables name temporary labels, and a
        // label that shares its place with a function marks where a run of code starts.
        let Some(symbol) = self.defining_symbol(target) else { return false };
        let own = self.symbol(symbol);
        let is_marker = self
            .object(symbol.file)
            .symbols
            .iter()
            .any(|other| other.kind == SymbolKind::Function && other.definition == own.definition);
        !own.flags.contains(SymbolFlags::TEMPORARY)
            && matches!(own.definition, Definition::InBlock { .. })
            && !is_marker
            && !moves_to_pc(self.block(target.block().unwrap_or(index)))
    }
}

fn word(block: &Block, at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*block.bytes().get(at..)?.first_chunk()?))
}

fn halfword(block: &Block, at: usize) -> Option<u32> {
    Some(u16::from_le_bytes(*block.bytes().get(at..)?.first_chunk()?).into())
}

/// Whether Thumb code has a `mov pc, Rm`, which ignores bit 0 and so makes a table of even addresses right.
fn moves_to_pc(block: &Block) -> bool {
    let is_jump =
        |at: usize| halfword(block, at).is_some_and(|half| half & 0xff87 == 0x4687 && half != 0x46f7);
    (0..block.bytes().len()).step_by(2).any(|at| is_jump(at) && block.mode_at(at as u64) == Some(Mode::T32))
}

struct Load {
    register: u32,
    literal: usize,
    next: usize,
}

/// The `ldr Rt, [pc, #n]` at an offset.
fn literal_load(block: &Block, at: usize) -> Option<Load> {
    let (register, distance, size) = match block.mode_at(at as u64)? {
        Mode::T32 if let half @ 0x4800..0x5000 = halfword(block, at)? => {
            (half >> 8 & 7, 4 + 4 * (half & 0xff), 2)
        }
        Mode::T32 => word(block, at)
            .filter(|pair| pair & 0xffff == 0xf8df)
            .map(|pair| (pair >> 28, 4 + (pair >> 16 & 0xfff), 4))?,
        _ => word(block, at)
            .filter(|word| at.is_multiple_of(4) && word & 0x0fff_0000 == 0x059f_0000)
            .map(|word| (word >> 12 & 15, 8 + (word & 0xfff), 4))?,
    };
    Some(Load { register, literal: (at & !3) + distance as usize, next: at + size })
}

/// Whether the code at an offset goes straight on to a `bx` or `blx` of a register.
fn jumps_through(block: &Block, mut at: usize, register: u32) -> bool {
    for _ in 0..LOOKAHEAD {
        let is_jump = match block.mode_at(at as u64) {
            Some(Mode::T32) => {
                halfword(block, at).is_some_and(|half| half & 0xff7f == 0x4700 | register << 3)
            }
            _ => word(block, at).is_some_and(|word| word & 0x0fff_ffdf == 0x012f_ff10 | register),
        };
        match literal_load(block, at) {
            Some(load) if load.register != register => at = load.next,
            _ => return is_jump,
        }
    }
    false
}
