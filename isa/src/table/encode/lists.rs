//! Matches lists of registers: `{v0.4s, v1.4s}`, `{z0.b - z3.b}`, `{r0-r3, lr}`.

use smallvec::SmallVec;

use super::matcher::{Matcher, Problem, Progress};
use crate::table::bits::Slot;
use crate::table::names::Names;
use crate::table::program::{List, Op};

/// More registers than any list can hold.
const MAX_MEMBERS: usize = 64;

type Members = SmallVec<[u64; 8]>;

impl<'i> Matcher<'_, '_, 'i> {
    pub fn list(&mut self, op: &'i Op, list: &'i List, at: Progress) -> Option<Progress> {
        let (members, end) = self.members(op, &list.names, Some(list), at)?;
        let whole = end.at(at.token);
        let Some(bits) = self.allowed(list.count.solve(members.len() as i64, end.bits)) else {
            return self.fault(whole, end.token, || Problem::Count(&list.count));
        };
        if !members.iter().zip(0..).all(|(member, index)| *member == list.member(members[0], index)) {
            return self.fault(whole, end.token, || Problem::Spacing(list.stride));
        }
        match self.allowed(list.first.put(members[0], bits)) {
            Some(bits) => Some(Progress { bits, ..end }),
            None => Some(
                self.fault(end.at(at.token + 1), at.token + 2, || Problem::Name(&list.names, &list.first))?
                    .at(end.token),
            ),
        }
    }

    pub fn set(&mut self, op: &'i Op, names: &'i Names, slot: &'i Slot, at: Progress) -> Option<Progress> {
        let (members, end) = self.members(op, names, None, at)?;
        let mask = members
            .iter()
            .try_fold(0u64, |mask, &member| Some(mask | 1u64.checked_shl(member.try_into().ok()?)?));
        match self.allowed(mask.and_then(|mask| slot.put(mask, end.bits))) {
            Some(bits) => Some(Progress { bits, ..end }),
            None => self.fault(at, end.token, || Problem::Set(names, slot)),
        }
    }

    pub fn each(&mut self, item: &'i [Op], at: Progress) -> Option<Progress> {
        let Some(mut end) = self.steps(item, 0, at, false) else { return Some(at) };
        while self.line.is(end.token, b',') {
            end = self.steps(item, 0, end.at(end.token + 1), false)?;
        }
        Some(end)
    }

    /// GNU as does not look at the arrangement that ends a range, as in `{v0.s - v3.16b}[0]`.
    fn other_arrangement(&self, at: Progress) -> Option<Progress> {
        self.line.find(at.token, self.isa.shared_suffix_table(1)?).map(|_| at.at(at.token + 1))
    }

    fn closes_with(&self, word: &str, token: usize) -> bool {
        self.line.word(token).eq_ignore_ascii_case(word.as_bytes()) && self.line.is(token + 1, b'}')
    }

    /// The numbers of the registers between braces, with ranges written out.
    fn members(
        &mut self,
        op: &'i Op,
        names: &'i Names,
        list: Option<&'i List>,
        mut at: Progress,
    ) -> Option<(Members, Progress)> {
        if !self.line.is(at.token, b'{') {
            return self.miss(op, at).map(|at| (Members::new(), at));
        }
        let (suffix, wraps) = list.map_or((&[][..], false), |list| (&list.suffix, list.wraps));
        let last = list.and_then(|list| list.last.as_ref());
        let mut members = Members::new();
        while members.len() <= MAX_MEMBERS {
            let is_range = self.line.is(at.token, b'-');
            at.token += 1;
            let Some(name) = self.line.find(at.token, names) else {
                return self.miss(op, at).map(|at| (members, at));
            };
            if let Some(need) = &name.need {
                at = self.needs(need, at)?;
            }
            match members.last().filter(|_| is_range) {
                Some(&from) if name.value >= from => {
                    members.extend((from + 1..=name.value).take(MAX_MEMBERS))
                }
                Some(&from) if wraps => {
                    members.extend((from + 1..names.period()).chain(0..=name.value).take(MAX_MEMBERS))
                }
                Some(_) => at = self.fault(at, at.token + 1, || Problem::Backwards)?.at(at.token),
                None => members.push(name.value),
            }
            let after = at.at(at.token + 1);
            at = self
                .steps(suffix, 0, after, false)
                .or_else(|| is_range.then(|| self.other_arrangement(after))?)?;
            match self.line.word(at.token) {
                b"}" if last.is_none() => return Some((members, at.at(at.token + 1))),
                b"," if last.is_some_and(|last| self.closes_with(last, at.token + 1)) => {
                    return Some((members, at.at(at.token + 3)));
                }
                b"," | b"-" => {}
                _ => break,
            }
        }
        self.miss(op, at).map(|at| (members, at))
    }
}
