//! An IR function already is a graph.

use addend_ir::Analysis;
use addend_ir::{Instruction, Opcode, View};

use super::{Branch, BranchKind, ControlFlow, FlowBlock};
use crate::views::{Line, excerpt};

pub(super) fn control_flow(analysis: &Analysis, offset: u32) -> Option<ControlFlow> {
    let module = analysis.module_at(offset)?;
    // The line of the `define` counts as part of the function.
    let index = module.bodies.partition_point(|(_, range)| range.end < offset);
    let function = module.definitions.get(index)?.0;
    let view = module.body_view(function).filter(|_| module.span(module[function].at).start <= offset)?;
    let body = view.body()?;

    let (mut blocks, mut branches) = (Vec::new(), Vec::new());
    for id in body.block_ids() {
        let lines: Vec<Line> = body[body[id].instructions].iter().map(|it| line(view, it)).collect();
        let label = &body[body[id].label];
        let place = if view.text(label.at).is_empty() {
            lines.first().and_then(|line| line.span)
        } else {
            Some(view.span(label.at))
        };
        blocks.push(FlowBlock { label: Line::new(label.name.to_string(), place), lines });

        let Some(last) = body.terminator(id) else { continue };
        let (count, start) = (body.successors(id).count(), branches.len());
        for (number, (target, _)) in body.successors(id).enumerate() {
            let (kind, label) = match (last.opcode, number) {
                (Opcode::Br, 0) if count == 2 => (BranchKind::Taken, "true".to_owned()),
                (Opcode::Br, 1) => (BranchKind::Otherwise, "false".to_owned()),
                (Opcode::Switch, 0) => (BranchKind::Otherwise, "default".to_owned()),
                (Opcode::Switch, _) => {
                    let case = body.operands(last).get(number * 2).map(|case| excerpt(view.text(case.at)));
                    (BranchKind::Taken, case.unwrap_or_default())
                }
                (Opcode::Invoke, 1) => (BranchKind::Otherwise, "unwind".to_owned()),
                _ => (BranchKind::Always, String::new()),
            };
            let branch = Branch { from: id.index(), to: target.index(), kind, label };
            // Cases in a row that share a target are one arrow.
            match branches[start..].last_mut() {
                Some(Branch { to, kind: BranchKind::Taken, label, .. })
                    if (*to, kind) == (branch.to, BranchKind::Taken) =>
                {
                    *label += &match label.len() {
                        ..20 => format!(", {}", branch.label),
                        _ if label.ends_with('…') => String::new(),
                        _ => ", …".to_owned(),
                    };
                }
                _ => branches.push(branch),
            }
        }
    }
    Some(ControlFlow { title: format!("@{}", module[function].name), blocks, branches })
}

/// Metadata would crowd out the instruction.
fn line(view: View<'_>, instruction: &Instruction) -> Line {
    let text = view.text(instruction.at);
    let attached = memchr::memmem::find(text, b", !").filter(|_| !instruction.attachments.range().is_empty());
    Line::new(excerpt(&text[..attached.unwrap_or(text.len())]), view.span(instruction.at))
}
