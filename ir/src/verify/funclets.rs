//! The pads of Windows and WebAssembly nest, and an unwind edge leaves any number of them but enters only one.

use rustc_hash::FxHashMap;

use super::Verifier;
use super::exceptions::{Leaders, unwind_label};
use crate::flow::Flow;
use crate::model::*;

/// The personalities that run each pad as a function of its own.
const FUNCLET_PERSONALITIES: [&str; 6] = [
    "__CxxFrameHandler3",
    "__C_specific_handler",
    "_except_handler3",
    "_except_handler4",
    "ProcessCLRException",
    "__gxx_wasm_personality_v0",
];

/// A pad, by the local that is its token. `None` is the function itself.
type Pad = Option<Id<Local>>;

/// How the pads nest. One that is within itself is left out.
struct Nest {
    /// Outer pads come first, and each is followed by all that it holds.
    order: Vec<Pad>,
    places: FxHashMap<Pad, usize>,
    /// By place: the place of the parent, and the first place that is outside the pad.
    parents: Vec<usize>,
    ends: Vec<usize>,
}

/// An edge by which an exception goes on.
#[derive(Clone, Copy)]
struct Exit {
    /// The place of the pad that it enters, or 0 for the caller.
    to: usize,
    at: Extent,
}

fn token(operand: &Operand) -> Pad {
    if let Value::Local(id) = operand.value { Some(id) } else { None }
}

/// Of the names after `llvm.objc.`, those that count references or take locks.
fn is_runtime_call(name: &str) -> bool {
    ["retain", "release", "autorelease", "unretained", "unsafeClaim", "storeStrong", "sync."]
        .iter()
        .any(|start| name.starts_with(start))
        || name.contains("Weak")
}

fn is_funclet(it: &Instruction) -> bool {
    it.opcode.is_pad() && it.opcode != Opcode::LandingPad
}

impl Nest {
    fn new(body: &Body) -> Nest {
        let mut children = FxHashMap::<Pad, Vec<Pad>>::default();
        for it in body.instructions.iter().filter(|it| is_funclet(it)) {
            children.entry(token(&body.operands(it)[0])).or_default().push(it.result);
        }
        let (mut order, mut parents, mut pending) = (Vec::new(), Vec::new(), vec![(None, 0)]);
        while let Some((pad, parent)) = pending.pop() {
            pending.extend(children.remove(&pad).into_iter().flatten().map(|child| (child, order.len())));
            order.push(pad);
            parents.push(parent);
        }
        let mut ends: Vec<_> = (1..=order.len()).collect();
        (1..order.len()).rev().for_each(|place| ends[parents[place]] = ends[parents[place]].max(ends[place]));
        Nest { places: order.iter().copied().zip(0..).collect(), order, parents, ends }
    }

    /// Whether `inner` is `outer` or is within it.
    fn holds(&self, outer: usize, inner: usize) -> bool {
        (outer..self.ends[outer]).contains(&inner)
    }

    fn leaves(&self, exit: Exit, pad: usize) -> bool {
        !self.holds(pad, self.parents[exit.to])
    }
}

impl Verifier<'_> {
    /// For a function whose pads and edges are each in order.
    pub(super) fn funclets(&mut self, leaders: &Leaders) {
        let body = self.body;
        if !body.instructions.iter().any(is_funclet)
            || body.instructions.iter().any(|it| it.detail == Detail::Unreadable)
        {
            return;
        }
        let (nest, known) = (Nest::new(body), self.problems.len());
        // By place: the edges that start in the pad, and for a `catchswitch`, where it unwinds to.
        let (mut exits, mut switches) = (vec![Vec::new(); nest.order.len()], vec![None; nest.order.len()]);
        for it in &body.instructions {
            let Some((from, exit)) = self.exit(&nest, leaders, it) else { continue };
            if it.opcode == Opcode::CatchSwitch {
                switches[from] = Some(exit);
            }
            // A `catchswitch` has no way to say that it never unwinds, so it may say `to caller` anywhere.
            if it.opcode != Opcode::CatchSwitch || exit.to != 0 {
                exits[from].push(exit);
            }
        }
        if self.problems.len() > known {
            return;
        }
        let mut next = vec![None; nest.order.len()];
        for place in (1..nest.order.len()).rev() {
            let (own, parent) = (std::mem::take(&mut exits[place]), nest.parents[place]);
            let mut leaving = own.into_iter().filter(|exit| nest.leaves(*exit, place));
            let Some(first) = switches[place].or(switches[parent]).or_else(|| leaving.next()) else {
                continue;
            };
            for exit in leaving.filter(|exit| exit.to != first.to && switches[place].is_none()) {
                check!(
                    self,
                    false,
                    EXCEPTION,
                    exit.at,
                    "all edges that unwind out of a pad must go to one place"
                );
                self.see(first.at, "another way out");
            }
            next[place] = Some(first).filter(|exit| exit.to != 0 && nest.parents[exit.to] == parent);
            // The edges out of a `catchpad` are those of its `catchswitch`, which speaks for them.
            if switches[parent].is_none() && (switches[place].is_none() || first.to != 0) {
                exits[parent].push(first);
            }
        }
        self.sibling_circles(&next);
    }

    /// The pad that an instruction unwinds from, and its edge.
    fn exit(&mut self, nest: &Nest, leaders: &Leaders, it: &Instruction) -> Option<(usize, Exit)> {
        let body = self.body;
        let from = match it.opcode {
            Opcode::CatchSwitch => it.result,
            Opcode::CleanupRet => token(&body.operands(it)[0]),
            Opcode::Invoke => match body.bundle(it, "funclet") {
                Some(operands) => token(operands.first()?),
                // An intrinsic that cannot throw needs no bundle.
                None if self.intrinsic_name(body.call(it)?.1).is_some() => return None,
                None => None,
            },
            _ => return None,
        };
        let from = *nest.places.get(&from)?;
        let Some(label) = unwind_label(body, it) else { return Some((from, Exit { to: 0, at: it.at })) };
        let pad = leaders[body.target(label)?.index()].filter(|pad| is_funclet(pad))?;
        let to = *nest.places.get(&pad.result)?;
        let broken = match () {
            _ if nest.holds(to, from) => "a pad cannot handle the exceptions from within itself",
            _ if !nest.holds(nest.parents[to], from) => {
                "this enters more than one pad: an `invoke` inside a pad needs a `funclet` bundle"
            }
            _ if it.opcode == Opcode::CleanupRet && nest.parents[to] == from => {
                "a `cleanupret` must leave its pad"
            }
            _ => return Some((from, Exit { to, at: label.at })),
        };
        check!(self, false, EXCEPTION, label.at, "{broken}");
        None
    }

    /// The intrinsics of Objective-C become calls, and a call inside a pad has to name that pad.
    pub(super) fn runtime_calls(&mut self, function: &Function, flow: &Flow, leaders: &Leaders) {
        let (top, body) = (self.top, self.body);
        let personality =
            top.pool[function.personality].first().and_then(|it| self.global(top.pool.bare(it)));
        if !personality
            .and_then(|it| it.name.text())
            .is_some_and(|name| FUNCLET_PERSONALITIES.contains(&name))
        {
            return;
        }
        let is_pad = |block: &Id<Block>| leaders[block.index()].is_some_and(is_funclet);
        let mut pending: Vec<_> =
            body.block_ids().filter(|it| is_pad(it) && flow.is_reachable(*it)).collect();
        let mut is_met = vec![false; body.blocks.len()];
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut is_met[block.index()], true) {
                continue;
            }
            for it in &body[body[block].instructions] {
                let name = body.call(it).and_then(|(_, callee, _)| self.intrinsic_name(callee));
                let is_call =
                    name.and_then(|name| name.strip_prefix("llvm.objc.")).is_some_and(is_runtime_call);
                let suits = !is_call || body.bundle(it, "funclet").is_some();
                check!(self, suits, EXCEPTION, it.at, "inside a pad, this call needs a `funclet` bundle");
            }
            if body.terminator(block).is_some_and(|last| last.opcode != Opcode::CatchRet) {
                pending.extend(body.successors(block).map(|(next, _)| next));
            }
        }
    }

    /// `next` is, by place, the edge to a pad with the same parent.
    fn sibling_circles(&mut self, next: &[Option<Exit>]) {
        let mut walks = vec![None; next.len()];
        for start in 0..next.len() {
            let mut place = start;
            while let (None, Some(exit)) = (walks[place], next[place]) {
                (walks[place], place) = (Some(start), exit.to);
                check!(
                    self,
                    walks[place] != Some(start),
                    EXCEPTION,
                    exit.at,
                    "these pads unwind to each other in a circle"
                );
            }
        }
    }
}
