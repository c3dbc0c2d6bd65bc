//! The section, size and alignment of a global, which are known before its bytes are.

use addend_isa::Target;
use addend_linker_core::graph::BlockFlags;

use super::{Cells, Purpose, undefined_instruction};
use crate::DataLayout;
use crate::model::*;

pub(super) struct Shape {
    /// Where the global goes unless it names a section.
    pub section: &'static str,
    pub flags: BlockFlags,
    pub size: u64,
    pub align: u64,
    /// Whether it is mere zero fill.
    pub is_fill: bool,
}

impl Shape {
    /// `None` for a global that has no block.
    pub fn of(
        module: &Module,
        id: Id<Global>,
        layout: &DataLayout,
        target: &Target,
        purpose: Purpose,
    ) -> Option<Shape> {
        let global = &module[id];
        if let GlobalKind::Variable { initializer, constant } = global.kind {
            return Some(Shape::variable(global, &module.pool, &module.pool[initializer?], constant, layout));
        }
        let (view, least) =
            (module.body_view(id)?, undefined_instruction(module.mode(global, target)).len() as u64);
        let size = if purpose == Purpose::Run { Cells::of(view).size() } else { least };
        Some(Shape { size, ..Shape::function(global, least, purpose) })
    }

    /// All but the size. `least` is the size of the function's shortest instruction.
    pub fn function(global: &Global, least: u64, purpose: Purpose) -> Shape {
        let align = global.align.unwrap_or(1).max(if purpose == Purpose::Run { Cells::SIZE } else { least });
        Shape { section: ".text", flags: BlockFlags::EXECUTE, size: 0, align, is_fill: false }
    }

    pub fn variable(
        global: &Global,
        pool: &Pool,
        value: &Operand,
        constant: bool,
        layout: &DataLayout,
    ) -> Shape {
        let size = layout.size(global.ty);
        let least = if size > 16 { 16 } else { 1 };
        let align = global.align.unwrap_or_else(|| layout.preferred_align(global.ty).max(least));
        let is_blank = pool.is_zero(value) || matches!(value.value, Value::Undef | Value::Poison);
        let is_fill = is_blank
            && !constant
            && global.section.as_ref().is_none_or(|name| name.contains("bss") || name.contains("noinit"));
        let is_tls = global.thread_local.is_some();
        let section = match () {
            _ if is_tls => [".tdata", ".tbss"][usize::from(is_fill)],
            _ if constant => [".rodata", ".data.rel.ro"][usize::from(has_address(pool, value))],
            _ => [".data", ".bss"][usize::from(is_fill)],
        };
        let mut flags = if is_tls { BlockFlags::TLS } else { BlockFlags::empty() };
        flags.set(BlockFlags::WRITE, section != ".rodata" && !(constant && global.section.is_some()));
        Shape { section, flags, size, align, is_fill }
    }
}

fn has_address(pool: &Pool, value: &Operand) -> bool {
    matches!(value.value, Value::Global(_)) || pool.parts(value).iter().any(|part| has_address(pool, part))
}
