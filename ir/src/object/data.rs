//! Turns constants into bytes and relocations.

use std::ops::Range;

use addend_isa::reloc::{aarch64, arm};
use addend_isa::{Arch, RelocKind};
use addend_linker_core::graph::{self, BlockFlags, BlockKind, Content, Definition, Edge};
use addend_syntax::Diagnostic;

use super::bits::{pack, put, repeat};
use super::shape::Shape;
use super::sum::{Sum, Sums};
use super::{Builder, loc};
use crate::codes;
use crate::model::*;

/// The most bytes in all of a module's variables, apart from those that are mere zero fill.
pub(super) const MAX_DATA: u64 = 256 << 20;
/// The most addresses in all of a module's splats. Each takes a relocation, which is far larger than its bytes.
const MAX_SPLAT_ADDRESSES: u64 = 1 << 20;

/// A block being filled for `owner`.
struct Data {
    owner: Option<Id<Global>>,
    bytes: Vec<u8>,
    edges: Vec<Edge>,
}

impl Builder<'_> {
    pub(super) fn variable(&mut self, id: Id<Global>, value: &Operand, constant: bool) {
        let global = &self.module[id];
        let Shape { section, flags, size, align, is_fill } =
            Shape::variable(global, &self.module.pool, value, constant, &self.layout);
        if global.linkage == Linkage::Common {
            return self.define(id, Definition::Common { align }, size);
        }
        let mut data = Data { owner: Some(id), bytes: Vec::new(), edges: Vec::new() };
        if !is_fill && size > MAX_DATA - self.data_size {
            let message = format!("the module's data is past the limit of {} MiB", MAX_DATA >> 20);
            self.diagnostics.push(Diagnostic::error(codes::LIMIT, self.module.span(global.name_at), message));
        } else if !is_fill {
            self.data_size += size;
            data.bytes = vec![0; size as usize];
            self.write(&mut data, value, 0);
        }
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
        let room = &mut data.bytes[offset as usize..end as usize];
        let has_whole_bytes = ty.is_vector() && self.layout.bits(ty.scalar()).is_multiple_of(8);
        match (pool.constant(operand), ty.kind()) {
            (Some(Constant::Bytes(bytes)), _) => {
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
                Some(Constant::Aggregate(members)),
                TypeKind::Array { element, .. } | TypeKind::Vector { element, .. },
            ) if !ty.is_vector() || has_whole_bytes => {
                let stride =
                    if ty.is_vector() { self.layout.store_size(element) } else { self.layout.size(element) };
                for (member, at) in pool[*members].iter().zip((offset..end).step_by(stride.max(1) as usize)) {
                    self.write(data, member, at);
                }
            }
            (Some(Constant::Splat(lane)), _) if has_whole_bytes => {
                self.splat(data, operand, &pool[*lane], offset..end)
            }
            _ if self.layout.big_endian => self.unsupported(operand, "the data layout is big-endian"),
            _ if ty.is_vector() && pack(room, &pool.folded(operand), ty, &self.layout).is_some() => {}
            (Some(Constant::Expression(it)), _) if it.opcode == Opcode::BitCast => {
                self.write(data, &pool[it.operands][0], offset)
            }
            _ => match self.sum(operand) {
                Some(sum) if sum.is_number() => put(room, 0, self.layout.bits(ty), &sum.addend),
                sum => match sum.and_then(|sum| self.edge(data.owner, sum, operand, offset)) {
                    Some(edge) => data.edges.push(edge),
                    None => self.unsupported(operand, "no single relocation gives its value"),
                },
            },
        }
    }

    /// Works out the first lane, and copies it to the others.
    fn splat(&mut self, data: &mut Data, splat: &Operand, lane: &Operand, range: Range<u64>) {
        let (stride, known) = (self.layout.store_size(lane.ty).max(1), data.edges.len());
        self.write(data, lane, range.start);
        repeat(&mut data.bytes[range.start as usize..range.end as usize], stride as usize);
        if data.edges.len() == known {
            return;
        }
        self.splat_addresses += (range.end - range.start) / stride;
        if self.splat_addresses > MAX_SPLAT_ADDRESSES {
            let message =
                format!("the module's splats are past the limit of {MAX_SPLAT_ADDRESSES} addresses");
            return self.diagnostics.push(Diagnostic::error(
                codes::LIMIT,
                self.module.span(splat.at),
                message,
            ));
        }
        range.step_by(stride as usize).skip(1).for_each(|at| self.write(data, lane, at));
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
        Sums { view: self.module.top_view(), layout: &self.layout }.of(operand)
    }
}
