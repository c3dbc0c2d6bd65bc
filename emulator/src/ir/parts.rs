//! A value of any type, as a list of numbers that each fit a slot.
//!
//! Every lane of a vector and every member of an aggregate is a part of its own, and a number that is wider
//! than 64 bits is several, the lowest first. A part is always kept zero-extended.

use addend_ir::{DataLayout, Type, TypeKind};

/// The most parts that one value may have.
pub(super) const MOST_PARTS: usize = 2048;
/// The most bytes of a `byval` argument.
const LONGEST_COPY: u64 = 512 << 10;

/// A run of bits within a value as memory holds it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub offset: u64,
    pub bits: u8,
}

/// Cuts `bits` bits from `offset` on into parts of at most `most`.
pub(super) fn split(offset: u64, bits: u64, most: u8) -> impl Iterator<Item = Part> {
    let part = move |low: u64| Part { offset: offset + low, bits: (bits - low).min(most.into()) as u8 };
    (0..bits).step_by(most.into()).map(part)
}

/// Calls `visit` with each number, pointer or vector in a value, and its offset in bits.
pub(super) fn leaves(layout: &DataLayout, ty: Type, offset: u64, visit: &mut impl FnMut(Type, u64)) {
    match ty.kind() {
        _ if layout.bits(ty) == 0 => {}
        TypeKind::Array { len, element } => (0..len)
            .for_each(|index| leaves(layout, element, offset + index * layout.size(element) * 8, visit)),
        TypeKind::Struct { fields, .. } => {
            for (field, at) in fields.iter().zip(&layout.struct_layout(ty).offsets) {
                leaves(layout, *field, offset + at * 8, visit);
            }
        }
        _ => visit(ty, offset),
    }
}

/// The parts of a type for which [`is_supported`] holds.
pub(super) fn parts(layout: &DataLayout, ty: Type) -> Vec<Part> {
    let mut parts = Vec::new();
    leaves(layout, ty, 0, &mut |leaf, offset| {
        let bits = layout.bits(leaf.scalar());
        parts.extend((0..lanes(leaf) as u64).flat_map(|lane| split(offset + lane * bits, bits, 64)));
    });
    parts
}

pub(super) fn count(layout: &DataLayout, ty: Type) -> usize {
    match ty.kind() {
        _ if layout.bits(ty) == 0 => 0,
        TypeKind::Array { len, element } => count(layout, element) * len as usize,
        TypeKind::Struct { fields, .. } => fields.iter().map(|field| count(layout, *field)).sum(),
        _ => lanes(ty) * limbs(layout, ty),
    }
}

pub(super) fn is_supported(layout: &DataLayout, ty: Type) -> bool {
    !ty.is_scalable() && layout.store_size(ty) <= 8 * MOST_PARTS as u64 && count(layout, ty) <= MOST_PARTS
}

pub(super) fn limits() -> String {
    let (value, copy) = ((8 * MOST_PARTS) >> 10, LONGEST_COPY >> 10);
    format!("the limit is {value} KiB and {MOST_PARTS} lanes and members, or {copy} KiB for `byval`")
}

/// Whether a `byval` argument can have this type.
pub(super) fn can_copy(layout: &DataLayout, ty: Type) -> bool {
    !ty.is_scalable() && layout.size(ty) <= LONGEST_COPY
}

/// One, for what is not a vector.
pub(super) fn lanes(ty: Type) -> usize {
    ty.lanes().map_or(1, |(len, _)| len as usize)
}

/// How many parts a number has, or one lane of a vector.
pub(super) fn limbs(layout: &DataLayout, ty: Type) -> usize {
    layout.bits(ty.scalar()).div_ceil(64) as usize
}

/// The index of the first part of an aggregate's member.
pub(super) fn member_start(layout: &DataLayout, ty: Type, member: usize) -> usize {
    match ty.kind() {
        TypeKind::Struct { fields, .. } => fields[..member].iter().map(|field| count(layout, *field)).sum(),
        _ => ty.member(0).map_or(0, |element| member * count(layout, element)),
    }
}

/// The member of an aggregate or the lane of a vector that a part is in, and the part's index there.
pub(super) fn member_at(layout: &DataLayout, ty: Type, mut index: usize) -> (usize, usize) {
    let TypeKind::Struct { fields, .. } = ty.kind() else {
        let each = member_start(layout, ty, 1);
        return (index / each, index % each);
    };
    let mut member = 0;
    while let Some(rest) = index.checked_sub(count(layout, fields[member])) {
        (member, index) = (member + 1, rest);
    }
    (member, index)
}
