//! Turns constants into bytes and relocations.

use addend_isa::reloc::{aarch64, arm};
use addend_isa::{Arch, RelocKind};
use addend_linker_core::graph::{self, BlockFlags, BlockKind, Content, Definition, Edge};
use addend_syntax::Diagnostic;
use num_bigint::BigInt;

use super::{Builder, loc};
use crate::codes;
use crate::model::*;

/// The most bytes in all of a module's variables, apart from those that are mere zero fill.
const MAX_DATA: u64 = 256 << 20;
/// The longest vector that is worked out as one number.
const MAX_PACKED_BITS: u64 = 1 << 16;

/// `plus - minus + addend`: what a constant comes to before the link.
#[derive(Clone, Default)]
struct Sum {
    plus: Option<Id<Global>>,
    minus: Option<Id<Global>>,
    addend: BigInt,
}

impl Sum {
    fn number(addend: impl Into<BigInt>) -> Sum {
        Sum { addend: addend.into(), ..Sum::default() }
    }

    fn is_number(&self) -> bool {
        self.plus.is_none() && self.minus.is_none()
    }

    fn add(self, other: Sum) -> Option<Sum> {
        let mut plus: Vec<_> = self.plus.into_iter().chain(other.plus).collect();
        let mut minus: Vec<_> = self.minus.into_iter().chain(other.minus).collect();
        minus.retain(|id| plus.iter().position(|same| same == id).map(|index| plus.remove(index)).is_none());
        (plus.len() < 2 && minus.len() < 2).then(|| Sum {
            plus: plus.pop(),
            minus: minus.pop(),
            addend: self.addend + other.addend,
        })
    }
}

/// A block being filled for `owner`.
struct Data {
    owner: Option<Id<Global>>,
    bytes: Vec<u8>,
    edges: Vec<Edge>,
}

impl Builder<'_> {
    pub(super) fn variable(&mut self, id: Id<Global>, value: &Operand, constant: bool) {
        let global = &self.module[id];
        let size = self.layout.size(global.ty);
        let align = global.align.unwrap_or_else(|| self.layout.preferred_align(global.ty));
        if global.linkage == Linkage::Common {
            return self.define(id, Definition::Common { align }, size);
        }
        let is_blank = self.module.pool.is_zero(value) || matches!(value.value, Value::Undef | Value::Poison);
        let is_fill = is_blank
            && !constant
            && global.section.as_ref().is_none_or(|name| name.contains("bss") || name.contains("noinit"));
        let mut data = Data { owner: Some(id), bytes: Vec::new(), edges: Vec::new() };
        if !is_fill && size > MAX_DATA - self.data_size {
            let message = format!("the module's data is past the limit of {} MiB", MAX_DATA >> 20);
            self.diagnostics.push(Diagnostic::error(codes::LIMIT, self.module.span(global.name_at), message));
        } else if !is_fill {
            self.data_size += size;
            data.bytes.resize(size as usize, 0);
            self.write(&mut data, value, 0);
        }
        let is_tls = global.thread_local.is_some();
        let section = match () {
            _ if is_tls => [".tdata", ".tbss"][usize::from(is_fill)],
            _ if constant => [".data.rel.ro", ".rodata"][usize::from(data.edges.is_empty())],
            _ => [".data", ".bss"][usize::from(is_fill)],
        };
        let mut flags = if is_tls { BlockFlags::TLS } else { BlockFlags::empty() };
        flags.set(BlockFlags::WRITE, section != ".rodata" && !(constant && global.section.is_some()));
        let content = if data.bytes.len() as u64 == size && !is_fill {
            Content::Bytes(data.bytes.into())
        } else {
            Content::Zero(size)
        };
        self.place(
            id,
            section,
            graph::Block { flags, align, content, edges: data.edges, ..Default::default() },
            size,
        );
    }

    /// `@llvm.global_ctors` and `@llvm.global_dtors`. Other lists named `llvm.` leave nothing in an object.
    pub(super) fn constructors(&mut self, global: &Global, list: &Operand) {
        let (section, kind) = match global.name.text() {
            Some("llvm.global_ctors") => (".init_array", BlockKind::InitArray),
            Some("llvm.global_dtors") => (".fini_array", BlockKind::FiniArray),
            _ => return,
        };
        let pool = &self.module.top.pool;
        for entry in pool.parts(list) {
            let [priority, function, ..] = pool.parts(entry) else { continue };
            // As in LLVM, a null function ends the list.
            if pool.is_zero(function) {
                break;
            }
            let align = self.layout.size(function.ty);
            let mut data = Data { owner: None, bytes: vec![0; align as usize], edges: Vec::new() };
            self.write(&mut data, function, 0);
            let name = match pool.unsigned(priority) {
                None | Some(65535) => section.into(),
                Some(priority) => format!("{section}.{priority}").into(),
            };
            let (flags, content) = (BlockFlags::ALLOC | BlockFlags::WRITE, Content::Bytes(data.bytes.into()));
            let loc = loc(self.module.span(entry.at));
            self.object.blocks.push(graph::Block {
                name,
                kind,
                flags,
                align,
                content,
                edges: data.edges,
                loc,
                ..Default::default()
            });
        }
    }

    /// Defines the aliases and ifuncs, each after the one that it is made from.
    pub(super) fn aliases(&mut self) {
        let module = self.module;
        let (mut is_met, mut chain) = (vec![false; module.globals.len()], Vec::new());
        for first in module.global_ids() {
            let mut next = Some(first);
            while let Some(id) = next.filter(|id| module[*id].is_emitted())
                && let GlobalKind::Alias(target) | GlobalKind::IFunc(target) = module[id].kind
                && !std::mem::replace(&mut is_met[id.index()], true)
            {
                let sum = self.sum(&module.pool[target]);
                next = sum.as_ref().and_then(|sum| sum.plus);
                chain.push((id, &module.pool[target], sum));
            }
            chain.drain(..).rev().for_each(|(id, target, sum)| self.alias(id, target, sum));
        }
    }

    fn alias(&mut self, id: Id<Global>, target: &Operand, sum: Option<Sum>) {
        let definition = sum.filter(|sum| sum.minus.is_none()).and_then(|sum| {
            let addend = i64::try_from(&sum.addend).ok()? as u64;
            let Some(base) = sum.plus else { return Some(Definition::Absolute(addend)) };
            match self.object.symbol(self.symbols[base.index()]?).definition {
                Definition::InBlock { block, offset } => {
                    Some(Definition::InBlock { block, offset: offset.wrapping_add(addend) })
                }
                Definition::Absolute(address) => Some(Definition::Absolute(address.wrapping_add(addend))),
                _ => None,
            }
        });
        if definition.is_none() {
            self.unsupported(target, "this is not a place in a global that the module defines");
        }
        self.define(id, definition.unwrap_or(Definition::Absolute(0)), self.layout.size(self.module[id].ty));
    }

    fn unsupported(&mut self, operand: &Operand, why: &str) {
        let message =
            format!("addend cannot lay out this constant, so its own link leaves zeros here: {why}");
        self.diagnostics.push(Diagnostic::warning(codes::UNSUPPORTED, self.module.span(operand.at), message));
    }

    fn write(&mut self, data: &mut Data, operand: &Operand, offset: u64) {
        let (pool, ty) = (&self.module.top.pool, operand.ty);
        let end = offset.saturating_add(self.layout.store_size(ty));
        // A member of the wrong type has been reported, and may not fit.
        if end > data.bytes.len() as u64
            || matches!(operand.value, Value::Zero | Value::Undef | Value::Poison | Value::Error)
        {
            return;
        }
        match (pool.constant(operand), ty.kind()) {
            (Some(Constant::Bytes(bytes)), _) => {
                let room = &mut data.bytes[offset as usize..end as usize];
                if room.len() == bytes.len() {
                    room.copy_from_slice(bytes);
                }
            }
            (Some(Constant::Aggregate(members)), TypeKind::Struct { .. }) => {
                let layout = self.layout.struct_layout(ty);
                pool[*members]
                    .iter()
                    .zip(&layout.offsets)
                    .for_each(|(member, at)| self.write(data, member, offset + at));
            }
            (
                Some(Constant::Aggregate(_) | Constant::Splat(_)),
                TypeKind::Array { element, .. } | TypeKind::Vector { element, .. },
            ) if !ty.is_vector() || self.layout.bits(element).is_multiple_of(8) => {
                let stride =
                    if ty.is_vector() { self.layout.store_size(element) } else { self.layout.size(element) };
                for (member, at) in
                    pool.parts(operand).iter().cycle().zip((offset..end).step_by(stride.max(1) as usize))
                {
                    self.write(data, member, at);
                }
            }
            _ => match self.sum(operand) {
                _ if self.layout.big_endian => self.unsupported(operand, "the data layout is big-endian"),
                Some(sum) if sum.is_number() => {
                    let bytes = low_bits(sum.addend, self.layout.bits(ty)).to_bytes_le().1;
                    data.bytes[offset as usize..end as usize]
                        .iter_mut()
                        .zip(bytes)
                        .for_each(|(place, byte)| *place = byte);
                }
                sum => match sum.and_then(|sum| self.edge(data.owner, sum, operand, offset)) {
                    Some(edge) => data.edges.push(edge),
                    None => self.unsupported(operand, "no single relocation gives its value"),
                },
            },
        }
    }

    fn edge(&mut self, owner: Option<Id<Global>>, sum: Sum, operand: &Operand, offset: u64) -> Option<Edge> {
        let is_relative = sum.minus.is_some();
        let kind: RelocKind = match (self.object.target.arch, self.layout.bits(operand.ty), is_relative) {
            _ if is_relative && sum.minus != owner => return None,
            (Arch::AArch64, 64, false) => aarch64::ABS64,
            (Arch::AArch64, 32, false) => aarch64::ABS32,
            (Arch::AArch64, 64, true) => aarch64::PREL64,
            (Arch::AArch64, 32, true) => aarch64::PREL32,
            (Arch::Arm, 32, false) => arm::ABS32,
            (Arch::Arm, 32, true) => arm::REL32,
            _ => return None,
        };
        let addend = i64::try_from(sum.addend + if is_relative { offset } else { 0 }).ok()?;
        let span = self.module.span(operand.at);
        Some(Edge {
            offset: offset as u32,
            kind,
            symbol: self.symbol(sum.plus?, span),
            addend,
            loc: loc(span),
        })
    }

    fn sum(&self, operand: &Operand) -> Option<Sum> {
        let pool = &self.module.top.pool;
        match (operand.value, pool.constant(operand)) {
            (Value::Global(id), _) => Some(Sum { plus: Some(id), ..Sum::default() }),
            (_, None | Some(Constant::Int(_) | Constant::Undeclared(_))) => {
                Some(Sum::number(pool.big_int(operand).unwrap_or_default()))
            }
            (_, Some(Constant::Float(bits))) => Some(Sum::number(*bits)),
            (_, Some(Constant::DsoLocalEquivalent(inner) | Constant::NoCfi(inner))) => {
                self.sum(&pool[*inner])
            }
            // A block has no address until code is generated, so its position stands in for one.
            (_, Some(Constant::BlockAddress { function, label, .. })) => {
                let body = self.module.body_view(pool.base_global(&pool[*function])?)?.body()?;
                let position = body.blocks.iter().position(|block| body[block.label].name == *label)?;
                self.sum(&pool[*function])?.add(Sum::number(position * 4))
            }
            (_, Some(Constant::Aggregate(_) | Constant::Splat(_))) => {
                let (len, bits) = (operand.ty.lanes()?.0, self.layout.bits(operand.ty.scalar()));
                let lanes = pool.parts(operand).iter().cycle().zip(0..u64::from(len));
                let lane = |(lane, index)| {
                    self.sum(lane)
                        .filter(Sum::is_number)
                        .map(|lane| low_bits(lane.addend, bits) << (index * bits))
                };
                (u64::from(len) * bits <= MAX_PACKED_BITS)
                    .then(|| lanes.map(lane).sum::<Option<BigInt>>())?
                    .map(Sum::number)
            }
            (_, Some(Constant::Expression(expression))) => self.fold(expression),
            _ => None,
        }
    }

    fn fold(&self, expression: &Instruction) -> Option<Sum> {
        use Opcode::*;
        let pool = &self.module.top.pool;
        let operands = &pool[expression.operands];
        let (first, second) = (self.sum(operands.first()?)?, || self.sum(operands.get(1)?));
        match expression.opcode {
            BitCast => Some(first),
            _ if expression.ty.is_vector() => None,
            Trunc | PtrToInt | PtrToAddr | IntToPtr | AddrSpaceCast if first.is_number() => {
                Some(Sum::number(low_bits(first.addend, self.layout.bits(operands[0].ty))))
            }
            Trunc | PtrToInt | PtrToAddr | IntToPtr | AddrSpaceCast => Some(first),
            GetElementPtr => first.add(Sum::number(
                self.layout.offset(pool, expression).filter(|offset| offset.scaled.is_empty())?.constant,
            )),
            Add => first.add(second()?),
            Sub => second().and_then(|Sum { plus, minus, addend }| {
                first.add(Sum { plus: minus, minus: plus, addend: -addend })
            }),
            Xor => second()
                .filter(|second| first.is_number() && second.is_number())
                .map(|second| Sum::number(first.addend ^ second.addend)),
            _ => None,
        }
    }
}

fn low_bits(value: BigInt, bits: u64) -> BigInt {
    value & ((BigInt::from(1) << bits) - 1)
}
