//! The `va_list` of each convention: starting one, and taking an argument from it.

use addend_ir::{FloatKind, Operand, Type};
use addend_isa::lift::slots;
use addend_isa::uop::{IntOp, Value};

use super::Routine;
use super::abi::{Convention, Used};
use super::emit::Emitter;
use super::frame::Home;
use crate::Fault;
use crate::memory::Memory;
use crate::x86::{self, X86};

/// Where System V's area of saved registers has its vectors, and where it ends.
const VECTORS: u64 = 48;
const END: u64 = 176;

#[derive(Clone, Copy, PartialEq, Eq)]
enum List {
    AArch64,
    SystemV,
    /// Only the address of the next argument.
    Pointer,
}

impl Routine<'_> {
    fn list(self) -> List {
        match (self.x86, self.convention) {
            (Some(x86), _) if x86.is_system_v() => List::SystemV,
            (None, Convention::AArch64) => List::AArch64,
            _ => List::Pointer,
        }
    }

    fn list_size(self) -> u64 {
        match self.list() {
            List::AArch64 => 32,
            List::SystemV => 24,
            List::Pointer => self.convention.word_size(),
        }
    }
}

impl<'a> Emitter<'a> {
    /// Saves the registers as System V does, and after them whether the caller laid its arguments out for x86-64.
    pub fn save_for_x86_list(&mut self, x86: X86, used: Used) {
        let area = self.frame.variadic_area;
        let generals = (used.system_v_base()..).map(|number| slots::general(number.max(0) as u32)).take(6);
        for (slot, offset) in generals.chain((0..16).map(slots::double)).zip((0..).step_by(8)) {
            self.store_home(Some(Home::Frame(area - offset)), slot.into());
        }
        let is_marked = self.b.int(IntOp::Equal, 64, x86::CALLER, x86.mark(self.routine.start()));
        self.store_home(Some(Home::Frame(area - END)), is_marked);
        self.b.set(x86::CALLER, 0);
    }

    pub fn start_list(&mut self, list: &'a Operand) {
        let (routine, area) = (self.routine, self.frame.variadic_area);
        let convention = routine.convention;
        if let Some(triple) = routine.view.module.foreign_triple().filter(|_| routine.x86.is_none()) {
            self.refuse(format!("defining a variadic function for `{triple}`"));
        }
        let Some(used) = routine.signature().map(|signature| signature.used) else { return };
        let (word, generals, vectors) =
            (convention.word_size(), u64::from(used.generals), u64::from(used.vectors()));
        let spilled_left = routine.spilled_registers().saturating_sub(generals * word);
        let above = self.frame.above + used.stack.next_multiple_of(word) - spilled_left;
        let stack = self.frame_address(above.wrapping_neg());
        let is_marked = routine.x86.map_or(1.into(), |_| self.load_home(Home::Frame(area - END)));
        let stack = self.b.select(is_marked, stack, x86::NO_STACK.start);
        let fields: Vec<(u8, Value)> = match routine.list() {
            List::AArch64 => vec![
                (8, stack),
                (8, self.frame_address(area - 64)),
                (8, self.frame_address(area - 64 - 128)),
                (4, (generals * 8).wrapping_sub(64).into()),
                (4, (vectors * 16).wrapping_sub(128).into()),
            ],
            List::SystemV => {
                // Of the other conventions, only AArch64's own starts with the same registers.
                let has_registers = if convention == Convention::AArch64 { 1.into() } else { is_marked };
                let next = (generals.wrapping_add_signed((-used.system_v_base()).into()) * 8).min(VECTORS);
                vec![
                    (4, self.b.select(has_registers, next, VECTORS)),
                    (4, self.b.select(has_registers, VECTORS + vectors * 16, END)),
                    (8, stack),
                    (8, self.frame_address(area)),
                ]
            }
            List::Pointer => vec![(word as u8, stack)],
        };
        let (list, mut offset) = (self.scalar(list), 0);
        for (size, value) in fields {
            self.b.store(size, value, list, offset);
            offset += u64::from(size);
        }
    }

    pub fn copy_list(&mut self, to: &'a Operand, from: &'a Operand) {
        let (to, from) = (self.scalar(to), self.scalar(from));
        for offset in (0..self.routine.list_size()).step_by(4) {
            let value = self.b.load(4, false, from, offset);
            self.b.store(4, value, to, offset);
        }
    }
}

/// Moves a list past its next argument, and gives that argument's address.
pub(super) fn next_argument(
    routine: Routine<'_>,
    memory: &mut Memory,
    list: u64,
    ty: Type,
) -> Result<u64, Fault> {
    let (kind, word) = (routine.list(), routine.convention.word_size());
    let size = routine.layout.store_size(ty).next_multiple_of(word);
    let align = if size > word && !ty.is_aggregate() { 2 * word } else { word };
    let is_float = ty.is_float() || ty.is_vector();
    let field = |offset: u64| list.wrapping_add(offset);
    // Where the list has the offset of the next saved register and what that counts from, and its limit.
    let (registers, stack_field) = match (kind, is_float) {
        (List::AArch64, false) => (Some((24, 8, 0)), 0),
        (List::AArch64, true) => (Some((28, 16, 0)), 0),
        (List::SystemV, _) if ty == Type::float(FloatKind::X87) => (None, 8),
        (List::SystemV, _) => (Some(if is_float { (4, 16, END as i64) } else { (0, 16, VECTORS as i64) }), 8),
        _ => (None, 0),
    };
    if let Some((offset_field, base_field, limit)) = registers {
        let mut offset = i64::from(memory.load(field(offset_field), 4)? as i32);
        if kind == List::AArch64 {
            offset = (offset + align as i64 - 1) & -(align as i64);
        }
        let end = offset + if is_float { size.next_multiple_of(16) } else { size } as i64;
        let address = memory.load(field(base_field), 8)?.wrapping_add_signed(offset);
        if end <= limit || kind == List::AArch64 {
            memory.store(field(offset_field), 4, end.min(limit) as u64)?;
        }
        if end <= limit {
            return Ok(address);
        }
    }
    let address = memory.load(field(stack_field), word as usize)?.wrapping_add(align - 1) & !(align - 1);
    memory.store(field(stack_field), word as usize, address.wrapping_add(size))?;
    Ok(address)
}
