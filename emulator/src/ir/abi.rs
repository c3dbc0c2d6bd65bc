//! Where a call's arguments and result go, by the procedure call standard, as LLVM applies it to IR types.

use addend_ir::{AttributeValue, DataLayout, FloatKind, Type, TypeKind};
use addend_isa::lift::slots;
use addend_isa::uop::Slot;

use super::parts::{Part, leaves, split};
use crate::x86::X86;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Convention {
    AArch64,
    /// Packs arguments on the stack, and puts every variadic one there.
    Apple,
    /// Gives a variadic function its floating-point arguments in general registers.
    Windows,
    Arm {
        hard_float: bool,
    },
}

impl Convention {
    /// The width of a general register.
    pub fn bits(self) -> u8 {
        if matches!(self, Convention::Arm { .. }) { 32 } else { 64 }
    }

    pub fn word_size(self) -> u64 {
        u64::from(self.bits() / 8)
    }

    /// How many general registers carry arguments.
    pub fn generals(self) -> u32 {
        match self {
            Convention::Arm { .. } => 4,
            _ => 8,
        }
    }

    /// The convention of one call or function, which may name its own.
    pub fn for_call(self, named: addend_ir::Convention, variadic: bool) -> Convention {
        match (self, named.name()) {
            (Convention::Arm { .. }, name) if variadic || name == "arm_aapcscc" => {
                Convention::Arm { hard_float: false }
            }
            (Convention::Arm { .. }, "arm_aapcs_vfpcc") => Convention::Arm { hard_float: true },
            _ => self,
        }
    }
}

/// The `...` of a function.
#[derive(Clone, Copy)]
pub(super) struct Dots {
    /// How many arguments come before it.
    pub fixed: usize,
    /// Set if the rest go where x86-64's `va_list` wants them.
    pub list: Option<X86>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spot {
    General(Slot),
    /// From this bit up in a slot: of a vector register, or of any register that holds several lanes.
    Float(Slot, u8),
    /// This many bytes, at an offset from the stack pointer. For a result, the offset is in its buffer.
    Stack(u64, u8),
}

/// How one value is passed.
#[derive(Clone, Debug, Default)]
pub(super) struct Passed {
    pub pieces: Vec<(Part, Spot)>,
    pub signed: bool,
    /// For `byval`, the pieces are of what the argument points to. This is where the callee finds them, as an
    /// offset from the stack pointer, once it has put the general registers just below that.
    pub copy: Option<i64>,
}

/// A parameter or a result, with the attributes that affect how it is passed.
#[derive(Clone, Copy)]
pub(super) struct Described {
    pub ty: Type,
    signed: bool,
    is_result_pointer: bool,
    pub by_value: Option<Type>,
    align: u64,
    stack_align: Option<u64>,
}

impl Described {
    pub fn new<'a>(ty: Type, attributes: impl Iterator<Item = &'a addend_ir::Attribute>) -> Described {
        let (signed, is_result_pointer, by_value, align, stack_align) = Default::default();
        let mut this = Described { ty, signed, is_result_pointer, by_value, align, stack_align };
        for attribute in attributes {
            match (attribute.name(), &attribute.value) {
                ("signext", _) => this.signed = true,
                ("sret", _) => this.is_result_pointer = true,
                ("byval", AttributeValue::Type(ty)) => this.by_value = Some(*ty),
                ("align", AttributeValue::Numbers(bytes, _)) => this.align = (*bytes).into(),
                ("alignstack", AttributeValue::Numbers(bytes, _)) => this.stack_align = Some((*bytes).into()),
                _ => {}
            }
        }
        this
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Signature {
    pub arguments: Vec<Passed>,
    pub result: Passed,
    /// For a result that does not fit in registers: the one that points to its buffer, and the buffer's size.
    pub buffer: Option<(Slot, u64)>,
    /// What the arguments leave for variadic ones.
    pub used: Used,
    /// Whether `va_arg` would look for an argument at an address that is better aligned than the stack is.
    pub is_overaligned: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Used {
    pub generals: u32,
    /// A bit for each 32 bits of the floating-point registers.
    singles: u64,
    pub stack: u64,
    /// How many more general registers x86-64 would have taken: it has none for `sret` alone, and skips none.
    surplus: i32,
}

impl Used {
    /// The general register that stands for the first of System V's six. It may be below zero.
    pub fn system_v_base(self) -> i32 {
        -self.surplus
    }

    /// How many of AArch64's vector registers are taken.
    pub fn vectors(self) -> u32 {
        self.singles.count_ones().min(32) / 4
    }
}

impl Signature {
    pub fn new(
        convention: Convention,
        layout: &DataLayout,
        arguments: &[Described],
        result: Described,
        dots: Option<Dots>,
    ) -> Signature {
        let fresh = |dots| Placer {
            convention,
            layout,
            used: Used::default(),
            dots,
            is_variadic: false,
            is_result: false,
        };
        let (mut signature, mut placer) = (Signature::default(), Placer { is_result: true, ..fresh(None) });
        signature.result = placer.place(result);
        let in_memory = placer.used.stack > 0;
        placer = fresh(dots);
        if in_memory {
            let size = layout.store_size(result.ty).next_multiple_of(8);
            signature.result.pieces =
                split(0, size * 8, 64).map(|part| (part, Spot::Stack(part.offset / 8, 8))).collect();
            signature.buffer = Some((placer.result_pointer(), size));
        }
        for (index, argument) in arguments.iter().enumerate() {
            placer.is_variadic = dots.is_some_and(|dots| index >= dots.fixed);
            signature.is_overaligned |=
                placer.x86_list().is_some() && argument.by_value.is_some() && argument.align > 16;
            signature.arguments.push(placer.place(*argument));
        }
        Signature { used: placer.used, ..signature }
    }

    /// Where the caller keeps a result's buffer, above the arguments on its stack.
    pub fn buffer_offset(&self) -> u64 {
        self.used.stack.next_multiple_of(16)
    }
}

/// The width that a vector's lanes are passed with, if they are integers too narrow to fill a register.
fn widened_lane(ty: Type) -> Option<u8> {
    let (lanes, width) = (ty.lanes()?.0, ty.scalar().width()?);
    let wide = (64 / lanes.max(1)).max(8);
    (matches!(lanes, 2 | 4 | 8 | 16) && width < wide).then_some(wide as u8)
}

struct Placer<'a> {
    convention: Convention,
    layout: &'a DataLayout,
    used: Used,
    dots: Option<Dots>,
    is_result: bool,
    /// Whether the argument is one that `...` stands for.
    is_variadic: bool,
}

impl Placer<'_> {
    /// The system of x86-64 whose `va_list` is to find the argument.
    fn x86_list(&self) -> Option<X86> {
        self.dots.filter(|_| self.is_variadic)?.list
    }

    /// The rules for the argument. x86-64's own are most like AArch64's.
    fn rules(&self) -> Convention {
        if self.x86_list().is_some() { Convention::AArch64 } else { self.convention }
    }

    fn result_pointer(&mut self) -> Slot {
        if matches!(self.convention, Convention::Arm { .. }) {
            self.used.generals += 1;
            return slots::general(self.used.generals - 1);
        }
        self.used.surplus += 1;
        slots::general(8)
    }

    fn place(&mut self, value: Described) -> Passed {
        let mut passed = Passed { signed: value.signed, ..Passed::default() };
        if value.is_result_pointer && self.used.generals < self.convention.generals() {
            let part = Part { offset: 0, bits: self.convention.bits() };
            passed.pieces.push((part, Spot::General(self.result_pointer())));
        } else if let Some(ty) = value.by_value {
            self.place_copy(&mut passed, ty, value.align);
        } else {
            let mut found = Vec::new();
            leaves(self.layout, value.ty, 0, &mut |leaf, offset| found.push((leaf, offset)));
            if !found.is_empty() && self.is_block(value.ty, &found) {
                self.place_group(&mut passed.pieces, &found, value.stack_align);
            } else {
                found
                    .into_iter()
                    .for_each(|(leaf, offset)| self.place_leaf(&mut passed.pieces, leaf, offset));
            }
        }
        passed
    }

    /// Whether an aggregate goes wholly in consecutive registers, or else wholly on the stack.
    fn is_block(&self, ty: Type, leaves: &[(Type, u64)]) -> bool {
        let (first, bits) = (leaves[0].0, |ty| self.layout.bits(ty));
        let is_alike =
            |ty: Type| ty == first || ty.is_vector() && first.is_vector() && bits(ty) == bits(first);
        let is_narrow = first.width().is_some_and(|width| width < self.convention.bits().into());
        if !leaves.iter().all(|(leaf, _)| is_alike(*leaf) && widened_lane(*leaf).is_none()) || is_narrow {
            return false;
        }
        match self.convention {
            Convention::Arm { hard_float: true } if first.is_float() || first.is_vector() => {
                leaves.len() <= 4
            }
            _ => matches!(ty.kind(), TypeKind::Array { .. }) && leaves.iter().all(|it| it.0 == first),
        }
    }

    fn place_leaf(&mut self, pieces: &mut Vec<(Part, Spot)>, ty: Type, offset: u64) {
        let Some(wide) = widened_lane(ty) else { return self.place_group(pieces, &[(ty, offset)], None) };
        let (mut whole, bits) = (Vec::new(), self.layout.bits(ty.scalar()));
        self.place_group(&mut whole, &[(ty.with_scalar(Type::int(wide.into())), 0)], None);
        for (part, spot) in whole {
            pieces.extend((0..part.bits).step_by(wide.into()).map(|low| {
                let lane = (part.offset + u64::from(low)) / u64::from(wide);
                let spot = match spot {
                    Spot::General(slot) | Spot::Float(slot, _) => Spot::Float(slot, low),
                    Spot::Stack(at, _) => Spot::Stack(at + u64::from(low / 8), wide / 8),
                };
                (Part { offset: offset + lane * bits, bits: bits as u8 }, spot)
            }));
        }
    }

    fn place_copy(&mut self, passed: &mut Passed, ty: Type, align: u64) {
        let (word, size) = (self.convention.word_size(), self.layout.size(ty));
        let align = if align == 0 { self.layout.align(ty) } else { align }.clamp(word, 2 * word);
        let mut words = split(0, size * 8, self.convention.bits()).peekable();
        let first = self.used.generals.next_multiple_of((align / word) as u32);
        if word == 4 && first < 4 && (self.used.stack == 0 || u64::from(first) * 4 + size <= 16) {
            passed.copy = Some(i64::from(first) * 4 - 16);
            passed.pieces.extend(
                (first..4)
                    .zip(&mut words)
                    .map(|(number, part)| (part, Spot::General(slots::general(number)))),
            );
            self.used.generals = first + passed.pieces.len() as u32;
        } else {
            self.used.generals = if word == 4 { 4 } else { self.used.generals };
            self.used.stack = self.used.stack.next_multiple_of(align);
            passed.copy = Some(self.used.stack as i64);
        }
        for part in words {
            passed.pieces.push((part, Spot::Stack(self.used.stack, word as u8)));
            self.used.stack += word;
        }
    }

    fn place_group(&mut self, pieces: &mut Vec<(Part, Spot)>, group: &[(Type, u64)], align: Option<u64>) {
        let (ty, convention) = (group[0].0, self.rules());
        let is_float = (ty.is_float() || ty.is_vector())
            && convention != Convention::Arm { hard_float: false }
            && !(convention == Convention::Windows && self.dots.is_some_and(|dots| dots.list.is_none()));
        let is_in_memory = convention == Convention::Apple && self.is_variadic
            || self.x86_list().is_some_and(|x86| !x86.is_system_v())
            || convention.bits() == 64 && !self.is_result && ty == Type::float(FloatKind::X87);
        let placed = match is_float {
            _ if is_in_memory => 0,
            true => self.in_vectors(pieces, group),
            false => self.in_generals(pieces, group),
        };
        let (word, bits) = (convention.word_size(), self.layout.bits(ty));
        let natural = bits.div_ceil(8).next_power_of_two().min(2 * word);
        let is_packed = convention == Convention::Apple && !self.is_variadic;
        let unit = if is_packed || group.len() > 1 { natural.min(word) } else { word };
        let rest: Vec<_> = group
            .iter()
            .flat_map(|(_, offset)| split(*offset, bits, convention.bits()))
            .skip(placed)
            .collect();
        if placed == usize::MAX || rest.is_empty() {
            return;
        }
        let align = align.map_or(natural, |align| align.clamp(1, 2 * word));
        self.used.stack = self.used.stack.next_multiple_of(if is_packed { align } else { align.max(word) });
        for part in rest {
            pieces.push((part, Spot::Stack(self.used.stack, unit as u8)));
            self.used.stack += unit;
        }
    }

    /// Gives how many words went into registers. Only 32-bit Arm puts the rest of a value on the stack.
    fn in_generals(&mut self, pieces: &mut Vec<(Part, Spot)>, group: &[(Type, u64)]) -> usize {
        let (bits, convention) = (self.layout.bits(group[0].0), self.convention);
        let words: Vec<_> =
            group.iter().flat_map(|(_, offset)| split(*offset, bits, convention.bits())).collect();
        let is_system_v = self.x86_list().is_some();
        let is_paired = bits > convention.bits().into() && convention != Convention::Apple && !is_system_v;
        let first = self.used.generals.next_multiple_of(if is_paired { 2 } else { 1 });
        self.used.surplus -= (first - self.used.generals) as i32;
        let limit = if is_system_v {
            (self.used.system_v_base() + 6).clamp(0, 8) as u32
        } else {
            convention.generals()
        };
        let free = limit.saturating_sub(first) as usize;
        let may_split = convention.bits() == 32 && self.used.stack == 0;
        let taken = if words.len() <= free || may_split { words.len().min(free) } else { 0 };
        pieces.extend(
            (first..)
                .zip(&words[..taken])
                .map(|(number, part)| (*part, Spot::General(slots::general(number)))),
        );
        if taken == words.len() {
            self.used.generals = first + taken as u32;
        } else if !is_system_v {
            self.used.generals = convention.generals();
        }
        taken
    }

    /// Gives `usize::MAX` if the group went into registers, and else zero.
    fn in_vectors(&mut self, pieces: &mut Vec<(Part, Spot)>, group: &[(Type, u64)]) -> usize {
        let (bits, is_arm) = (self.layout.bits(group[0].0), self.convention.bits() == 32);
        let singles = if is_arm { bits.div_ceil(32).next_power_of_two().min(4) } else { 4 };
        let each = singles * bits.div_ceil(128);
        let (needed, total) = (each * group.len() as u64, if is_arm { 16 } else { 32 });
        let run = |first: u64| ((1u64 << needed) - 1) << first;
        let mut starts = (0..total).step_by(singles as usize).filter(|first| first + needed <= total);
        let Some(first) = starts.find(|first| self.used.singles & run(*first) == 0) else {
            self.used.singles = u64::MAX;
            return 0;
        };
        self.used.singles |= run(first);
        for ((_, offset), start) in group.iter().zip((first..).step_by(each as usize)) {
            for (part, single) in split(*offset, bits, 64).zip((start..).step_by(2)) {
                pieces.push((part, Spot::Float(slots::double(single as u32 / 2), single as u8 % 2 * 32)));
            }
        }
        usize::MAX
    }
}
