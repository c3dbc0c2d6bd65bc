//! Branches, and the `phi`s at their ends.

use addend_ir::{Block, Cells, Id, Instruction, Opcode};
use addend_isa::uop::{IntOp, Transfer, Value};

use super::emit::Emitter;
use super::frame::Layer;
use super::poison::Stop;

impl<'a> Emitter<'a> {
    pub fn branch(&mut self, id: Id<Instruction>) {
        let body = self.routine.body;
        let (it, operands) = (&body[id], body.operands(&body[id]));
        if it.opcode == Opcode::Unreachable {
            return self.stop_if(1.into(), Stop::Unreachable);
        } else if it.opcode == Opcode::Br && operands.len() == 1 {
            return self.go_on(id);
        }
        (0..self.count(operands[0].ty))
            .for_each(|index| self.check_poison(&operands[0], index, Stop::Branch));
        match (it.opcode, operands) {
            (Opcode::Br, [condition, _, other]) => {
                let (condition, other) =
                    (self.scalar(condition), body.target(other).map_or(0, |block| self.edge(id, block)));
                self.b.branch(IntOp::Equal, 64, condition, 0, other);
            }
            (Opcode::Switch, [value, _, cases @ ..]) if self.limbs(value.ty) > 1 => {
                for [case, label] in cases.as_chunks().0 {
                    self.flush();
                    let differs = self.fold(self.limbs(value.ty), Value::ZERO, |this, differs, limb| {
                        let (a, b) =
                            (this.read(value, Layer::Bits, limb), this.read(case, Layer::Bits, limb));
                        let difference = this.b.xor(64, a, b);
                        this.b.or(64, differs, difference)
                    });
                    self.b.branch(
                        IntOp::Equal,
                        64,
                        differs,
                        0,
                        body.target(label).map_or(0, |block| self.edge(id, block)),
                    );
                }
            }
            _ => return self.choose(id),
        }
        self.go_on(id);
    }

    /// A `switch` or an `indirectbr`, by its table or else by comparing with each case.
    fn choose(&mut self, id: Id<Instruction>) {
        let (routine, it) = (self.routine, &self.routine.body[id]);
        let mut value = self.scalar(&self.inputs(it)[0]);
        if it.opcode == Opcode::IndirectBr {
            let offset = self.b.sub(self.word(), value, routine.start());
            value = self.b.shr(64, offset, u64::from(Cells::SIZE.ilog2()));
        }
        let Some(table) = routine.cells().tables.get(&id) else {
            for (case, block) in routine.view.cases(it).unwrap_or_default() {
                self.b.branch(IntOp::Equal, 64, value, case, self.edge(id, block));
            }
            return if it.opcode == Opcode::Switch {
                self.go_on(id)
            } else {
                self.stop_if(1.into(), Stop::StrayBranch)
            };
        };
        let index = self.b.sub(64, value, table.first);
        let is_outside = self.b.int(IntOp::LessOrEqual(false), 64, table.len, index);
        match routine.body.target(&self.inputs(it)[1]).filter(|_| it.opcode == Opcode::Switch) {
            Some(default) => self.b.branch(IntOp::NotEqual, 64, is_outside, 0, self.edge(id, default)),
            None => self.stop_if(is_outside, Stop::StrayBranch),
        }
        let position = self.b.shl(64, index, 2);
        let offset = self.b.load(4, false, position, routine.start() + table.offset);
        if it.opcode == Opcode::IndirectBr {
            let is_unlisted = self.b.int(IntOp::Equal, 64, offset, 0);
            self.stop_if(is_unlisted, Stop::StrayBranch);
        }
        let target = self.b.add(64, offset, routine.start());
        self.b.jump(target, Transfer::Jump);
    }

    fn edge(&self, terminator: Id<Instruction>, block: Id<Block>) -> u64 {
        self.routine.start() + self.routine.cells().edge(terminator, block)
    }

    /// Goes to the first block that a terminator names.
    pub fn go_on(&mut self, terminator: Id<Instruction>) {
        let body = self.routine.body;
        if let Some((block, _)) = body.successors(body.block_of(terminator)).next() {
            self.go_to(terminator, block);
        }
    }

    /// Gives each `phi` of a block its value, and goes there.
    pub fn go_to(&mut self, terminator: Id<Instruction>, block: Id<Block>) {
        let body = self.routine.body;
        let from = body.block_of(terminator);
        for phi in body[body[block].instructions].iter().take_while(|it| it.opcode == Opcode::Phi) {
            let Some(result) = phi.result else { continue };
            let Some(position) = self.frame.incoming.get(&(result, from)) else { continue };
            let value = &body.operands(phi)[*position];
            let storage = self.frame.staged[result.index()].or(self.storage(phi));
            self.flush();
            for layer in [Layer::Bits, Layer::Poison] {
                self.fill(storage, layer, |this, index| this.read(value, layer, index));
            }
        }
        let target = self.routine.start() + self.routine.cells().block(block);
        if target != self.place.address + Cells::SIZE {
            self.b.jump(target, Transfer::Jump);
        }
    }

    /// A `phi` has its value by now, unless that was staged.
    pub fn unstage(&mut self, phi: &Instruction) {
        let Some(staged) = phi.result.and_then(|result| self.frame.staged[result.index()]) else { return };
        for layer in staged.layers() {
            self.fill(self.storage(phi), layer, |this, index| {
                staged.home(layer, index).map_or(Value::ZERO, |home| this.load_home(home))
            });
        }
    }
}
