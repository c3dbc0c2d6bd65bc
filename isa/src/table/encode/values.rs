//! Says which values an operand can take, by trying its fields. No table has to spell that out.

use std::collections::BTreeSet;

use crate::table::Head;
use crate::table::bits::{Bits, Slot};
use crate::table::names::{Name, Names};
use crate::table::program::Number;

/// Up to this many bits every value is tried. Wider fields are plain ranges, and are sampled.
const MAX_LISTED_BITS: u32 = 13;

/// The values of one number in one row.
pub struct Values {
    /// All of them, or for a wide field, its ends and those near the value that was asked for.
    pub known: BTreeSet<i64>,
    /// The distance between neighbours, where it is always the same.
    step: Option<i64>,
}

impl Values {
    pub fn of(number: &Number, head: &Head, bits: Bits, near: i64) -> Values {
        let free = number.mask() & !bits.known;
        let value = |bits: Bits| number.value(bits.value).filter(|_| head.allows(bits));
        let (known, count): (BTreeSet<i64>, _) = if free.count_ones() <= MAX_LISTED_BITS {
            let known: BTreeSet<i64> = bits.completions(free).filter_map(value).collect();
            let count = known.len() as i128;
            (known, count)
        } else {
            let single = (0..128).map(|bit| free & 1 << bit).flat_map(|bit| [bit, free ^ bit]);
            let corners = single
                .filter_map(|choice| value(Bits { value: bits.value | choice, known: bits.known | free }));
            let rounded =
                (0..63).flat_map(|low| [near >> low << low, (near >> low << low).wrapping_add(1 << low)]);
            let near = rounded.flat_map(|value| [value, value.wrapping_sub(1)]);
            let fitting = near.filter(|value| number.solve(*value, false, bits).is_some());
            (
                corners.chain(fitting).collect(),
                (1i128 << free.count_ones()) - i128::from(number.sign.is_some()),
            )
        };
        let step = known.first().zip(known.last()).and_then(|(&low, &high)| {
            let step = i64::try_from((i128::from(high) - i128::from(low)).checked_div(count - 1)?).ok()?;
            let even = i128::from(step) * (count - 1) == i128::from(high) - i128::from(low);
            (even && known.iter().all(|value| value.wrapping_sub(low).checked_rem(step) == Some(0)))
                .then_some(step)
        });
        Values { known, step }
    }

    /// Such as "a multiple of 8 from 0 to 32760". `None` for a set with no short description.
    pub fn phrase(&self) -> Option<String> {
        let (low, high) = (*self.known.first()?, *self.known.last()?);
        match self.step {
            Some(1) if self.known.len() > 2 => Some(format!("{} to {}", number(low), number(high))),
            _ if self.known.len() <= 4 => Some(either(self.known.iter().map(|value| number(*value)))),
            Some(step) if low % step == 0 => {
                Some(format!("a multiple of {step} from {} to {}", number(low), number(high)))
            }
            Some(step) => Some(format!("{} to {} in steps of {step}", number(low), number(high))),
            None => None,
        }
    }
}

/// Large numbers are easier to read in hexadecimal.
pub fn number(value: i64) -> String {
    match value {
        -0xff_ffff_ffff..-0x1_0000 => format!("-{:#x}", value.unsigned_abs()),
        -0x1_0000..=0x1_0000 => value.to_string(),
        _ => format!("{value:#x}"),
    }
}

/// "a, b or c", without repeats.
pub fn either(items: impl IntoIterator<Item = String>) -> String {
    let mut distinct: Vec<String> = Vec::new();
    for item in items {
        if !distinct.iter().any(|known| {
            known.strip_prefix(&item).is_some_and(|rest| rest.is_empty() || rest.starts_with(" or "))
        }) {
            distinct.push(item);
        }
    }
    match distinct.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => distinct.concat(),
    }
}

/// The names that a row can still take in a slot.
pub fn fitting<'n>(names: &'n Names, slot: &Slot, head: &Head, bits: Bits) -> impl Iterator<Item = &'n Name> {
    names.all.iter().filter(move |name| {
        !name.text.is_empty() && name.put(slot, bits).is_some_and(|bits| head.allows(bits))
    })
}

/// Names as a few phrases: each one, or "`z0` to `z7`" for many.
pub fn name_phrases<'n>(names: &Names, fitting: impl Iterator<Item = &'n Name>) -> Vec<String> {
    let mut fitting: Vec<&Name> = fitting.collect();
    if fitting.len() > 8 {
        let mut seen = BTreeSet::new();
        fitting.retain(|name| seen.insert(name.value));
    }
    match (&fitting[..], &names.description) {
        ([first, second, .., last], Some(_)) if fitting.len() > 4 => {
            let gap = second.value.wrapping_sub(first.value);
            let even = fitting.windows(2).all(|pair| pair[1].value.wrapping_sub(pair[0].value) == gap);
            match (even, gap) {
                (true, 1) => vec![format!("`{}` to `{}`", first.text, last.text)],
                (true, _) => vec![format!("one of `{}`, `{}` ... `{}`", first.text, second.text, last.text)],
                _ => fitting.iter().take(32).map(|name| format!("`{}`", name.text)).collect(),
            }
        }
        _ => fitting.iter().map(|name| format!("`{}`", name.text)).collect(),
    }
}
