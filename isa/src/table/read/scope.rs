//! What a name means inside a row: an operand's parameter, a field of the form, or the context.

use smallvec::{SmallVec, smallvec};

use super::{Read, cut, fault};
use crate::table::bits::{Bit, Bits, Slot, ones};
use crate::table::{Isa, Layout};

/// How deep operands may use each other. A description that goes deeper is most likely circular.
const MAX_DEPTH: usize = 24;

type BitList = SmallVec<[Bit; 32]>;

#[derive(Clone, Copy)]
pub struct Scope<'t, 'outer> {
    isa: &'t Isa,
    layout: &'t Layout,
    /// The operand's parameters, the text of their arguments, and the scope that the text is read in.
    call: Option<(&'t str, &'t str, &'outer Scope<'t, 'outer>)>,
    depth: usize,
}

impl<'t, 'outer> Scope<'t, 'outer> {
    pub fn new(isa: &'t Isa, layout: &'t Layout) -> Self {
        Scope { isa, layout, call: None, depth: 0 }
    }

    pub fn call(&'outer self, name: &'t str, parameters: &'t str, arguments: &'t str) -> Read<'t, Self> {
        let wanted = parameters.split_ascii_whitespace().count();
        if wanted != arguments.split_ascii_whitespace().count() {
            return fault(name, format!("`{name}` takes {wanted} arguments: {parameters}"));
        }
        if self.depth == MAX_DEPTH {
            return fault(name, format!("operands nest more than {MAX_DEPTH} deep here"));
        }
        Ok(Scope { call: Some((parameters, arguments, self)), depth: self.depth + 1, ..*self })
    }

    pub fn spend(&self, at: &'t str) -> Read<'t, ()> {
        self.isa.spend(at, 1)
    }

    /// The argument for the parameter `name`, and the scope to read it in.
    pub fn argument(&self, name: &str) -> Option<(&'t str, &'outer Scope<'t, 'outer>)> {
        let (parameters, arguments, outer) = self.call?;
        let mut pairs = parameters.split_ascii_whitespace().zip(arguments.split_ascii_whitespace());
        pairs.find(|(parameter, _)| *parameter == name).map(|(_, argument)| (argument, outer))
    }

    /// `name`, or what was passed for it.
    pub fn resolve(&self, name: &'t str) -> &'t str {
        self.argument(name).map_or(name, |(argument, outer)| outer.resolve(argument))
    }

    /// Reads `immhi:immlo`, `011:Rs`, `Rm[3:0]` or `_`.
    pub fn slot(&self, text: &'t str) -> Read<'t, Slot> {
        self.bits(text).map(|bits| Slot::new(&bits))
    }

    /// Reads `size=1x` or `size!=11`: whether it is negated, and its bits unless they can never hold.
    pub fn setting(&self, text: &'t str) -> Read<'t, (bool, Option<Bits>)> {
        let (field, Some(value)) = cut(text, b'=') else {
            return fault(text, "a setting is written `field=bits` or `field!=bits`");
        };
        let (slot, value) = (self.slot(field.trim_end_matches('!'))?, self.resolve(value));
        if slot.width as usize != value.len() && slot.mask != 0 {
            return fault(text, format!("the field has {} bits and the value {}", slot.width, value.len()));
        }
        let (value, care) = pattern(value)?;
        Ok((field.ends_with('!'), slot.put_some(value, care, Bits::default())))
    }

    /// Lowest first.
    fn bits(&self, text: &'t str) -> Read<'t, BitList> {
        let (mut bits, mut in_slice) = (BitList::new(), false);
        let joint = |character: char| {
            in_slice = character == ']' || in_slice && character != '[';
            character == ':' && !in_slice
        };
        for part in text.rsplit(joint) {
            let (name, slice) = cut(part, b'[');
            let whole = self.named_bits(name)?;
            let Some(slice) = slice.map(|slice| slice.trim_end_matches(']')) else {
                bits.extend_from_slice(&whole);
                continue;
            };
            let (high, low) = slice.split_once(':').unwrap_or((slice, slice));
            match low
                .parse()
                .ok()
                .zip(high.parse().ok())
                .and_then(|(low, high): (usize, usize)| whole.get(low..=high))
            {
                Some(sliced) => bits.extend_from_slice(sliced),
                None => return fault(part, format!("`{name}` has only {} bits", whole.len())),
            }
        }
        if !(1..=64).contains(&bits.len()) {
            return fault(text, "a value has from 1 to 64 bits");
        }
        Ok(bits)
    }

    fn named_bits(&self, name: &'t str) -> Read<'t, BitList> {
        self.spend(name)?;
        if let Some((argument, outer)) = self.argument(name) {
            return outer.bits(argument);
        }
        if let Some(field) =
            self.layout.fields.iter().chain(&self.isa.context).find(|field| field.name == name)
        {
            return Ok((field.shift..field.shift + field.width).map(Bit::At).collect());
        }
        match name {
            "_" => Ok(smallvec![Bit::Ignored; 64]),
            _ if name.bytes().all(|digit| matches!(digit, b'0' | b'1')) => {
                Ok(name.bytes().rev().map(|digit| Bit::Constant(digit == b'1')).collect())
            }
            _ => fault(name, format!("the form has no field `{name}`")),
        }
    }
}

/// Reads `01xx`: its value, and the bits that are not `x`.
pub fn pattern(text: &str) -> Read<'_, (u64, u64)> {
    if text.len() > 64 || !text.bytes().all(|digit| matches!(digit, b'0' | b'1' | b'x')) {
        return fault(text, "bits are written with 0, 1 and x");
    }
    let where_is = |wanted: u8| text.bytes().fold(0, |mask, digit| mask << 1 | u64::from(digit == wanted));
    Ok((where_is(b'1'), !(where_is(b'x') & ones(text.len() as u32))))
}
