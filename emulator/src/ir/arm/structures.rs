//! NEON's loads and stores of several vectors. IR keeps each lane apart, so these need only say where each lies.

use addend_ir::{Instruction, Operand, Type};

use crate::ir::emit::Emitter;
use crate::ir::parts::{Part, lanes};

#[derive(Clone, Copy)]
enum Arrangement {
    /// Each vector has one member of every structure.
    Interleaved,
    /// One vector after the other.
    Consecutive,
    /// One structure, in every lane.
    Replicated,
    /// One structure, in this lane.
    Lane(usize),
}

impl Arrangement {
    /// Which element in memory goes with a lane of one of `count` vectors of `len` lanes.
    fn element(self, [vector, count]: [usize; 2], [lane, len]: [usize; 2]) -> Option<usize> {
        match self {
            Arrangement::Interleaved => Some(lane * count + vector),
            Arrangement::Consecutive => Some(vector * len + lane),
            Arrangement::Replicated => Some(vector),
            Arrangement::Lane(chosen) => (lane == chosen).then_some(vector),
        }
    }
}

impl<'a> Emitter<'a> {
    pub(super) fn structure_access(&mut self, it: &'a Instruction, name: &str) -> Option<()> {
        let name = name.strip_prefix("aarch64.neon.").or(name.strip_prefix("arm.neon.v"))?;
        let arguments = self.inputs(it);
        let arrangement = match name.strip_prefix("ld").or(name.strip_prefix("st"))?.split_at_checked(1)? {
            ("1" | "2" | "3" | "4", "") => Arrangement::Interleaved,
            ("1", "x2" | "x3" | "x4") => Arrangement::Consecutive,
            (_, "r" | "dup") => Arrangement::Replicated,
            (_, "lane") => {
                let lane = arguments.iter().find(|argument| argument.ty.is_int())?;
                Arrangement::Lane(self.routine.body.pool.unsigned(lane)? as usize)
            }
            _ => return None,
        };
        let pointer = arguments.iter().find(|argument| argument.ty.is_pointer())?;
        let vectors: Vec<&Operand> = arguments.iter().filter(|argument| argument.ty.is_vector()).collect();
        let loaded = if it.ty.is_aggregate() { it.ty.member(0)? } else { it.ty };
        let ty = Some(vectors.first().map_or(loaded, |first| first.ty)).filter(|ty| ty.is_vector())?;
        let (len, bits) = (lanes(ty), Some(self.width(ty)).filter(|bits| bits % 8 == 0)?);
        let count = if it.ty == Type::VOID { vectors.len() } else { self.count(it.ty) / len };
        let part = |index: usize| {
            let element = arrangement.element([index / len, count], [index % len, len])?;
            Some(Part { offset: element as u64 * u64::from(bits), bits })
        };
        if it.ty != Type::VOID {
            self.define(it, |this, index| match (part(index), vectors.get(index / len)) {
                (None, Some(kept)) => this.lane(kept, index % len),
                (None, None) => this.unsupported("this load of one lane"),
                (Some(part), _) => this.load_part(pointer, part),
            });
            return Some(());
        }
        for (index, part) in (0..count * len).filter_map(|index| Some((index, part(index)?))) {
            let (address, value) = (self.scalar(pointer), self.lane(vectors[index / len], index % len));
            self.store_bits((address, 0), part, value);
            self.flush();
        }
        Some(())
    }
}
